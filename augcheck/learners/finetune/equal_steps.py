"""Fine-tuning under equal steps: a sentence encoder, for a number of steps that no arm can change.

Two arms with one seed differ in nothing but the texts in some slots of the same batches. An arm that changes no text
gives the baseline's very weights.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from augcheck.data.corpus import Example
from augcheck.errors import require
from augcheck.learners.classifier import LinearClassifier, LinearHead, Part
from augcheck.learners.embeddings import EMBEDDING, Embeddings
from augcheck.learners.encoder import TransformerEncoder, load_encoder
from augcheck.learners.finetune import layers
from augcheck.learners.finetune.batches import Collator, Route, labelled
from augcheck.learners.finetune.pair_loss import PairModel
from augcheck.learners.finetune.slots import fill_slots
from augcheck.learners.finetune.train import Stage, train
from augcheck.learners.learner import SAMPLED_ROWS, Context, TrainingRows, sample_of, texts_of
from augcheck.learners.linear import fit_on_embeddings
from augcheck.learners.spec import LearnerSpec
from augcheck.nn.budgets import training_tokens
from augcheck.nn.encoding import Texts, Tokenised

_MOST_STORED_VALUES = 50_000_000  # 200 MB of the original rows' fixed states; more are worked out at each step


class EqualStepsLearner:
    def __init__(self, spec: LearnerSpec, context: Context) -> None:
        self._spec, self._context, self._target = spec, context, context.corpus.target
        encoder = load_encoder(spec.name, spec.hardware(), spec.hyper.max_seq_length, spec.hyper.plain)
        require(isinstance(encoder, TransformerEncoder), f"{spec.name} has no layers to train. Use frozen:{spec.name}.")
        assert isinstance(encoder, TransformerEncoder)
        encoder.require_readable(texts_of(context.corpus.train))
        self._encoder, self._top = encoder, spec.hyper.trained_layers or 0
        self._originals: list[Texts] = []  # of the last run, whose states and vectors the next may need again
        self._original_states: list[torch.Tensor] = []
        self._first_vectors: dict[Texts, np.ndarray] = {}

    def prepare(self, batches: Sequence[Sequence[Texts]]) -> None:
        encoder, originals = self._encoder, list(dict.fromkeys(batches[0]))
        texts = list(dict.fromkeys(text for batch in batches for text in batch))
        if originals != self._originals:
            self._originals, self._original_states, self._first_vectors = originals, [], {}
        rows, self._stored = encoder.tokenise(texts), None
        # By the original rows alone, so that an arm and its baseline take the same path.
        values = sum(len(row.ids) for row in rows[: len(originals)]) * encoder.body.config.hidden_size
        is_plain = encoder.plain or encoder.pools_all_layers
        if layers.is_separable(encoder.body, self._top) and not is_plain and values < _MOST_STORED_VALUES:
            self._original_states = self._original_states or self._fixed_states(rows[: len(originals)])
            self._stored = layers.StoredStates(self._original_states + self._fixed_states(rows[len(originals) :]))
            rows = [self._stored.row(number) for number in range(len(rows))]
        self._rows = dict(zip(texts, rows, strict=True))

    def _fixed_states(self, rows: Sequence[Tokenised]) -> list[torch.Tensor]:
        encoder, lower = self._encoder, layers.lower_part(self._encoder.body, self._top)
        return encoder.in_batches(rows, lambda own: encoder.states(lower, own)[-1].split([len(row.ids) for row in own]))

    def _part_to_run(self, body: Any) -> Any:
        return body if self._stored is None else self._stored.under_top_of(body, self._top)

    def _embed(self, part: Any, texts: Sequence[Texts]) -> np.ndarray:
        rows = [self._rows[text] for text in texts]
        return np.stack(
            self._encoder.in_batches(rows, lambda own: list(self._encoder.vectors(part, own)[EMBEDDING].cpu().numpy()))
        )

    def _before_training(self, texts: Sequence[Texts]) -> np.ndarray:
        """They are worked out once for all folds and arms or, of a large file's sample, for all arms of one split."""
        together = self._originals if len(self._originals) <= SAMPLED_ROWS else list(dict.fromkeys(texts))
        if together != list(self._first_vectors):
            vectors = self._embed(self._part_to_run(self._encoder.body), together)
            self._first_vectors = dict(zip(together, vectors, strict=True))
        return np.stack([self._first_vectors[text] for text in texts])

    def _head(self, rows: list[Example], vectors: np.ndarray) -> LinearHead:
        return fit_on_embeddings([np.nan_to_num(vectors)], TrainingRows(rows).weighted(self._target), self._target)

    def fit(self, rows: TrainingRows, seed: int = 0, name: str = "") -> LinearClassifier:
        spec, encoder, settings = self._spec, self._encoder, self._spec.trainer_settings()
        body = layers.trainable_copy(encoder.body, self._top)
        part, sampled = self._part_to_run(body), sample_of(rows.originals, self._target)
        first_head = self._head(sampled, self._before_training(texts_of(sampled)))
        weights = rows.class_weights(self._target).tolist()
        model = PairModel(encoder, part, first_head, self._target, weights, settings["label_smoothing_factor"])

        steps = spec.steps(len(rows.originals))
        slots = fill_slots(rows, steps * spec.batch_size, seed)
        decided = {"max_steps": steps, "train_sampling_strategy": "sequential", "label_smoothing_factor": 0.0}
        stage = Stage(labelled([self._rows[text] for text in texts_of(slots)], slots), decided)
        device = encoder.hardware.device
        collator = Collator(
            Route.PACKED, training_tokens(encoder.body, device), device, self._target, encoder.tokenizer
        )
        losses = train(model, stage, collator, spec, seed, self._context.results_dir / "logs" / name)

        sampled = sample_of(rows.originals + rows.new_rows, self._target)
        head = self._head(sampled, self._embed(part, texts_of(sampled)))
        classifier = LinearClassifier(self._target, [Part(Embeddings(encoder.with_body(body)), EMBEDDING, head)])
        is_finite = bool(losses.isfinite().all())
        classifier.facts = {
            "steps": steps,
            "epochs": round(len(slots) / len(rows.originals), 2),
            "train_loss": losses[-max(1, steps // 10) :].mean().item() if is_finite else None,
            "flags": [] if is_finite else ["loss not finite"],
            "hardware": encoder.hardware.name,
            "precision": encoder.hardware.precision,
        }
        return classifier
