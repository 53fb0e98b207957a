"""What a study uses where the user named nothing: models that suit the language, the hardware and the file's size.

These choices do not depend on --time_budget, so a command with more time goes on with the same study.
"""

from collections.abc import Sequence
from typing import Any

from augcheck.data.corpus import Corpus
from augcheck.learners.finetune.arguments import PATIENCE, STEPS
from augcheck.learners.spec import FROZEN_PREFIX, STEPS_BATCH_SIZE, TFIDF, default_steps, flags_needing_trainer
from augcheck.study.arguments import BASE, PAPER, SMALL, Settings
from augcheck.study.costs import Speed, tokens_per_row

DEFAULT_FOLDS = 5
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
E5 = "intfloat/e5-small-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_MPNET = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
_SMALL_LAYER_FLOPS, _BASE_MODEL_FLOPS = 24 * 384**2, 12 * 24 * 768**2  # of one token's forward pass

# The models of the methods and of the strength metrics, by hardware and by whether the texts are English.
_OTHER_MODELS: dict[tuple[str, bool], dict[str, Any]] = {
    (SMALL, True): {
        "bert_model": "distilbert/distilbert-base-uncased",
        "lm_model": "distilbert/distilroberta-base",
        "forward_model": "google-t5/t5-small",
        "backward_model": "google/flan-t5-base",
        "sbert_model": MINILM,
        "bertscore_model": "distilbert/distilroberta-base",
        "strength_rows": 40,
    },
    (SMALL, False): {
        "bert_model": "distilbert/distilbert-base-multilingual-cased",
        "sbert_model": MULTILINGUAL_MINILM,
        "bertscore_model": "distilbert/distilbert-base-multilingual-cased",
        "strength_rows": 40,
    },
    (BASE, True): {"strength_rows": 2000},
    (BASE, False): {
        "bert_model": "google-bert/bert-base-multilingual-cased",
        "sbert_model": MULTILINGUAL_MPNET,
        "bertscore_model": "google-bert/bert-base-multilingual-cased",
        "strength_rows": 2000,
    },
}
_PLANNED_SECONDS = 520  # of the default ten minutes, what the first pass over the arms may take
_METHOD_FLOPS = {True: 2e9, False: 5e8}  # what the slow methods cost for each token, in English and otherwise


def choose_stopping(settings: Settings) -> tuple[str, str]:
    """The protocol, and the reason if it is not the default."""
    if settings.hyper.stopping:
        return settings.hyper.stopping, ""
    needing = flags_needing_trainer(settings.trainer_flags)
    if "patience" in settings.given:
        needing.insert(0, "patience")
    return (PATIENCE, f"--{needing[0]} needs it") if needing else (STEPS, "")


def choose_defaults(
    settings: Settings, corpora: Sequence[Corpus], is_english: bool, on_gpu: bool, machine: Speed
) -> dict[str, Any]:
    """`machine` is the speed of all the workers together."""
    recipe, (stopping, _) = settings.study.recipe, choose_stopping(settings)
    tier = recipe if recipe in (SMALL, BASE) else BASE if on_gpu else SMALL
    chosen: dict[str, Any] = {"stopping": stopping, "folds": DEFAULT_FOLDS if stopping == STEPS else None}
    if recipe != PAPER or not is_english:  # the paper's study keeps the scripts' own, larger models
        chosen |= _OTHER_MODELS[tier, is_english]
    if "forward_model" in settings.given:
        chosen.pop("backward_model", None)
    if settings.study.model:
        return chosen

    if tier == BASE:
        frozen, tuned = (f"{MPNET}+{E5}", MPNET) if is_english else (MULTILINGUAL_MPNET, MULTILINGUAL_MPNET)
    else:
        frozen, tuned, layers = _for_a_cpu(corpora, max(settings.study.train_fraction), is_english, machine)
        if stopping == STEPS:
            chosen["trained_layers"] = layers
    return chosen | {"model": [TFIDF, FROZEN_PREFIX + frozen, tuned]}


def _for_a_cpu(
    corpora: Sequence[Corpus], fraction: float, is_english: bool, machine: Speed
) -> tuple[str, str, int | None]:
    """The frozen encoder, the model to fine-tune, and how many of its layers: the best that the time allows."""
    rows = sum(len(corpus.train) * fraction + len(corpus.test) / 10 for corpus in corpora)
    tokens = max(map(tokens_per_row, corpora))
    sets, passes = (12, 7) if is_english else (5, 5)
    tuned, depth, top = (MINILM, 6, 3) if is_english else (MULTILINGUAL_MINILM, 12, 4)

    def fine_tuning(layers: int | None) -> float:
        steps = passes * DEFAULT_FOLDS * default_steps(round(rows * 0.8), STEPS_BATCH_SIZE, layers)
        return steps * STEPS_BATCH_SIZE * tokens * 3 * (layers or depth) * _SMALL_LAYER_FLOPS

    per_token = _METHOD_FLOPS[is_english] + sets * 12 * _SMALL_LAYER_FLOPS
    spare = _PLANNED_SECONDS * machine.flops - rows * tokens * per_token
    # A sentence encoder has never read two texts at once, so pairs need all of its layers. A file that is too large
    # for ten minutes in any case gets them too.
    has_pairs = any(corpus.columns.first for corpus in corpora)
    layers = top if fine_tuning(None) > spare > 0 and not has_pairs else None
    if sets * rows * tokens * _BASE_MODEL_FLOPS <= spare - fine_tuning(layers):
        return (f"{MPNET}+{E5}" if is_english else MULTILINGUAL_MPNET), tuned, layers
    return (E5 if is_english else MULTILINGUAL_MINILM), tuned, layers
