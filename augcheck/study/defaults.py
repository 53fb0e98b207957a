"""What a study uses where the user named nothing: models that suit the language, the hardware and the file's size.

These choices do not depend on --time_budget or on a measured speed, so a later command goes on with the same study.
"""

import statistics
from collections.abc import Sequence
from typing import Any

from augcheck.data.class_names import NAMES_PREFIX, worded_names
from augcheck.data.corpus import Corpus
from augcheck.learners.finetune.arguments import PATIENCE, STEPS
from augcheck.learners.spec import FROZEN_PREFIX, LAYERS_PREFIX, TFIDF
from augcheck.study.arguments import BASE, PAPER, SMALL, Settings

DEFAULT_FOLDS = 5
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
E5 = "intfloat/e5-small-v2"
PAIR_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_MPNET = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
_MOST_ROWS_FOR_LAYERS = 2_000  # their head's time grows faster than the rows, and fine-tuning takes over its work
# The most tokens in a file for which a CPU has time for an encoder of base size, and for a small one of 12 layers.
_TOKENS_FOR_BASE, _TOKENS_FOR_SMALL = 40_000, 150_000
_RATE_FOR_TOP_LAYERS = 3e-4  # three small layers bear more than a whole model does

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


def tokens_per_row(corpus: Corpus) -> float:
    sample = corpus.train[:: len(corpus.train) // 2000 + 1]
    return statistics.fmean(min(len(f"{row.first or ''}{row.text}".encode()) / 4.3 + 3, 512) for row in sample)


def choose_defaults(settings: Settings, corpora: Sequence[Corpus], is_english: bool, on_gpu: bool) -> dict[str, Any]:
    recipe = settings.study.recipe
    stopping = settings.hyper.stopping or (PATIENCE if "patience" in settings.given else STEPS)
    tier = recipe if recipe in (SMALL, BASE) else BASE if on_gpu else SMALL
    chosen: dict[str, Any] = {"stopping": stopping, "folds": DEFAULT_FOLDS if stopping == STEPS else None}
    if recipe != PAPER or not is_english:  # the paper's study keeps the scripts' own, larger models
        chosen |= _OTHER_MODELS[tier, is_english]
    if "forward_model" in settings.given:
        chosen.pop("backward_model", None)
    if not settings.study.model:
        # Under patience, models have heads of their own, and other test rows than the folds.
        is_blend = settings.given.get("blend", stopping != PATIENCE)
        chosen |= _members(corpora, max(settings.study.train_fraction), is_english, tier == BASE, is_blend)
        if stopping == PATIENCE:
            chosen |= {"trained_layers": None, "learning_rate": None}
    return chosen


def _members(
    corpora: Sequence[Corpus], fraction: float, is_english: bool, on_gpu: bool, is_blend: bool
) -> dict[str, Any]:
    """The learners to blend or to choose from: the best that a file of this size leaves time for."""
    rows = max(len(corpus.train) for corpus in corpora)
    tokens = sum((len(own.train) * fraction + len(own.test) / 10) * tokens_per_row(own) for own in corpora)
    has_time_for_base, rate = on_gpu or tokens <= _TOKENS_FOR_BASE, None
    if not is_english:
        encoders = [MULTILINGUAL_MPNET if has_time_for_base else MULTILINGUAL_MINILM]
        tuned, top_layers = (MULTILINGUAL_MPNET, None) if on_gpu else (MULTILINGUAL_MINILM, 4)
    else:
        encoders = [E5, MPNET] if has_time_for_base else [E5] if tokens <= _TOKENS_FOR_SMALL else [MINILM]
        tuned, top_layers, rate = (MPNET, None, None) if on_gpu else (encoders[0], 3, _RATE_FOR_TOP_LAYERS)
    layered = encoders if rows <= _MOST_ROWS_FOR_LAYERS else []
    if is_english and any(corpus.columns.first for corpus in corpora):
        # A sentence encoder has never read two texts at once. This model was trained to.
        encoders, layered = encoders[:1], [PAIR_MODEL] if layered else []
        tuned, top_layers, rate = PAIR_MODEL, None if on_gpu else 1, None
    frozen = [LAYERS_PREFIX + name for name in layered] + [FROZEN_PREFIX + name for name in encoders]
    if is_blend and all(map(worded_names, corpora)):
        frozen += [NAMES_PREFIX + name for name in encoders]
    return {"model": [TFIDF, *frozen, tuned], "blend": is_blend, "trained_layers": top_layers, "learning_rate": rate}
