"""Fine-tuning under equal steps: a sentence encoder and a linear head, for a number of steps that no arm can change.

Training starts from the logistic regression on the original rows and has no dropout. So two arms with one seed differ
in nothing but the texts in some slots, and an arm that changes no text gives the baseline's very weights.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from augcheck.data.corpus import Example
from augcheck.learners import layers
from augcheck.learners.encoder import SentenceEncoder
from augcheck.learners.interface import Context, Fitted, TrainingRows
from augcheck.learners.linear import LinearHead, Scaling, embedding_c, fit_logistic
from augcheck.learners.slots import fill_slots
from augcheck.learners.spec import LearnerSpec
from augcheck.nn.batching import by_length
from augcheck.nn.budgets import training_tokens
from augcheck.nn.encoding import Row
from augcheck.nn.hardware import choose_hardware

_HEAD_LEARNING_RATE = 1e-3
_MOST_STORED_VALUES = 100_000_000  # 400 MB of the fixed layers' states; a run with more works them out at each step
_MOST_ROWS_FOR_HEAD = 3_000
Texts = tuple[str | None, str]


class _Head(torch.nn.Linear):
    """A linear layer over scaled embeddings."""

    def __init__(self, start: LinearHead, scaling: Scaling, device: str) -> None:
        super().__init__(start.weight.shape[1], len(start.bias), device="meta")
        weight, bias, self._mean, self._spread = (
            torch.tensor(array, dtype=torch.float32, device=device)
            for array in (start.weight, start.bias, scaling.mean, scaling.spread)
        )
        self.weight, self.bias, self._scaling = torch.nn.Parameter(weight), torch.nn.Parameter(bias), scaling

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward((input - self._mean) / self._spread)

    def over_plain_embeddings(self) -> LinearHead:
        return self._scaling.absorbed_into(LinearHead(*(p.detach().cpu().numpy() for p in (self.weight, self.bias))))


class StepsLearner:
    def __init__(self, spec: LearnerSpec, context: Context) -> None:
        self._spec, self._classes = spec, len(context.corpus.target)
        self._hardware = choose_hardware(spec.hyper.precision, spec.trainer_flags.get("use_cpu", False))
        self._encoder = SentenceEncoder(spec.name, self._hardware, spec.hyper.max_seq_length, spec.hyper.plain)
        self._encoder.require_readable(context.corpus.train)
        self._originals: list[Example] = []  # of the last run, whose states and vectors the next may need again
        self._original_states: list[torch.Tensor] = []
        self._vectors: dict[Texts, np.ndarray] = {}

    def begin_run(self, name: str, batches: Sequence[Sequence[Example]]) -> None:
        encoder, top = self._encoder, self._spec.hyper.trained_layers or 0
        originals = list(batches[0])
        known = {_texts(row) for row in originals}
        others = list({_texts(row): row for batch in batches[1:] for row in batch if _texts(row) not in known}.values())
        if originals != self._originals:
            self._originals, self._original_states, self._vectors = originals, [], {}

        rows = encoder.tokenise([*originals, *others])
        self._rows_cut = sum(row["cut"] for row in rows[: len(originals)])
        self._stored = None
        # By the original rows alone, so that an arm and its baseline take the same path.
        values = sum(len(row["input_ids"]) for row in rows[: len(originals)]) * encoder.body.config.hidden_size
        if layers.is_separable(encoder.body, top) and not self._spec.hyper.plain and values < _MOST_STORED_VALUES / 2:
            lower = layers.lower_part(encoder.body, top)

            def states_of(some: Sequence[Row]) -> list[torch.Tensor]:
                return encoder.in_batches(some, lambda batch: encoder.token_states(lower, batch))

            self._original_states = self._original_states or states_of(rows[: len(originals)])
            self._stored = layers.StoredStates(self._original_states + states_of(rows[len(originals) :]))
            rows = [self._stored.row(number) for number in range(len(rows))]
        self._rows = dict(zip(map(_texts, [*originals, *others]), rows, strict=True))

    def _part_to_run(self, body: Any) -> Any:
        if self._stored is None:
            return body
        return self._stored.under_top_of(body, self._spec.hyper.trained_layers or 0)

    def _embed(self, part: Any, examples: Sequence[Example]) -> torch.Tensor:
        rows = [self._rows[_texts(row)] for row in examples]
        return torch.stack(self._encoder.in_batches(rows, lambda batch: self._encoder.vectors(part, batch)))

    def _first_head(self, originals: list[Example]) -> _Head:
        """The frozen learner's head, on a sample if there are many rows."""
        pretrained = self._part_to_run(self._encoder.body)
        if len(self._originals) > _MOST_ROWS_FOR_HEAD:
            sample = np.random.default_rng(0).permutation(len(originals))[:_MOST_ROWS_FOR_HEAD]
            of_each_class = {row.label: row for row in originals}.values()
            originals = sorted({*(originals[i] for i in sample), *of_each_class})
            vectors = self._embed(pretrained, originals).cpu().numpy()
        else:
            if not self._vectors:  # once for all folds and arms
                every = self._embed(pretrained, self._originals).cpu().numpy()
                self._vectors = dict(zip(map(_texts, self._originals), every, strict=True))
            vectors = np.stack([self._vectors[_texts(row)] for row in originals])
        scaling = Scaling.of(vectors, [vectors.shape[1]])
        labels = [row.label for row in originals]
        weights = TrainingRows(originals).class_weights(self._classes)[labels]
        start = fit_logistic(scaling(vectors), labels, weights, self._classes, embedding_c(self._classes))
        return _Head(start, scaling, self._hardware.device)

    def fit(self, rows: TrainingRows, seed: int, to_predict: Sequence[Example]) -> Fitted:
        head = self._first_head(rows.originals)
        body = layers.trainable_copy(self._encoder.body, self._spec.hyper.trained_layers)
        part = self._part_to_run(body)
        steps = self._spec.steps(len(rows.originals))
        batches = fill_slots(rows, steps, self._spec.trainer_flags["per_device_train_batch_size"], seed)
        losses = self._train(part, head, batches, rows.class_weights(self._classes))

        logits = np.empty((0, self._classes), np.float32)
        if to_predict:
            logits = head(self._embed(part, to_predict)).detach().cpu().numpy()

        def save(folder: Path) -> None:
            self._encoder.save(folder, body, head.over_plain_embeddings())

        is_finite = np.isfinite(losses).all() and np.isfinite(logits).all()
        facts = {
            "steps": steps,
            "epochs": round(sum(map(len, batches)) / len(rows.originals), 2),
            "train_loss": float(losses[-max(1, steps // 10) :].mean()) if is_finite else None,
            "flags": [] if is_finite else ["loss not finite"],
            "rows_at_max_length": self._rows_cut,
            "hardware": self._hardware.name,
            "precision": self._hardware.precision,
        }
        return Fitted(logits, save, facts)

    def _train(self, part: Any, head: _Head, batches: list[list[Example]], class_weights: np.ndarray) -> np.ndarray:
        """AdamW with a linear warm-up and decay. Returns each step's loss."""
        flags, device = self._spec.trainer_flags, self._hardware.device
        trained = [weight for weight in part.parameters() if weight.requires_grad]
        groups = [
            {"params": [weight for weight in trained if weight.dim() > 1], "weight_decay": flags["weight_decay"]},
            {"params": [weight for weight in trained if weight.dim() <= 1]},
            {"params": list(head.parameters()), "lr": _HEAD_LEARNING_RATE},
        ]
        optimiser = torch.optim.AdamW(groups, self._spec.hyper.learning_rate or 0.0, weight_decay=0.0, fused=True)
        warmup = flags["warmup_steps"] if flags["warmup_steps"] >= 1 else flags["warmup_steps"] * len(batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser,
            lambda step: min((step + 1) / max(warmup, 1), (len(batches) - step) / max(len(batches) - warmup, 1)),
        )
        # A first scale that does not overflow: in so short a run, every skipped step would count.
        scaler = torch.amp.GradScaler(device, init_scale=2.0**8, enabled=self._hardware.precision == "fp16")
        by_class = torch.tensor(class_weights, dtype=torch.float32, device=device)
        most_tokens = training_tokens(self._encoder.body, device)

        losses = torch.zeros(len(batches), device=device)
        for step, batch in enumerate(batches):
            rows = [self._rows[_texts(row)] for row in batch]
            for some in by_length([len(row["input_ids"]) for row in rows], most_tokens, padded=self._spec.hyper.plain):
                labels = torch.tensor([batch[i].label for i in some]).to(device, non_blocking=True)
                logits = head(self._encoder.vectors(part, [rows[i] for i in some]))
                each = torch.nn.functional.cross_entropy(
                    logits, labels, reduction="none", label_smoothing=flags["label_smoothing_factor"]
                )
                loss = (each * by_class[labels]).sum() / len(batch)
                scaler.scale(loss).backward()
                losses[step] += loss.detach()
            if flags["max_grad_norm"]:
                scaler.unscale_(optimiser)
                torch.nn.utils.clip_grad_norm_([*trained, *head.parameters()], flags["max_grad_norm"])
            scaler.step(optimiser)
            scaler.update()
            schedule.step()
            optimiser.zero_grad()
        return losses.cpu().numpy()


def _texts(row: Example) -> Texts:
    return row.first, row.text
