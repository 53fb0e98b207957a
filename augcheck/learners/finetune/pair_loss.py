"""The model that equal steps trains: an encoder whose vectors are drawn together within a class and apart between.

SetFit gets that from sampled pairs. Here the pairs are those inside each batch, which cost no pass of their own.
"""

from collections.abc import Sequence
from typing import Any, Self

import torch

from augcheck.data.target import Target
from augcheck.learners.classifier import LinearHead
from augcheck.learners.encoder import TransformerEncoder
from augcheck.learners.finetune.batches import Part

_HEAD_SHARE = 0.2  # the weight of the head's own loss beside that on pairs


class PairModel(torch.nn.Module):
    """It has no dropout, and its head stays as it was fitted. So two arms differ in nothing but their texts."""

    def __init__(
        self,
        encoder: TransformerEncoder,
        body: Any,
        head: LinearHead,
        target: Target,
        class_weights: Sequence[float],
        smoothing: float,
    ) -> None:
        super().__init__()
        self.base_model, self._encoder, self._target, self._smoothing = body, encoder, target, smoothing
        self._weight, self._bias, self._class_weights = (
            torch.tensor(array, dtype=torch.float32, device=body.device)
            for array in (head.weight, head.bias, class_weights)
        )

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def _vectors(self, part: Part) -> torch.Tensor:
        with torch.autocast(
            self.base_model.device.type, enabled=False
        ):  # the encoder chooses what runs in half precision
            return self._encoder.vectors(self.base_model, part.rows)["embedding"]

    @torch.no_grad()
    def begin_batch(self, parts: Sequence[Part], labels: torch.Tensor) -> None:
        """A batch that goes through in several parts needs all its vectors before the first."""
        order = [place for part in parts for place in part.places]
        self._batch_vectors = torch.cat([self._vectors(part) for part in parts]) if len(parts) > 1 else None
        likeness = self._target.likeness(labels)
        is_alike = likeness > 0
        alike, unlike = is_alike & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device), ~is_alike
        self._wanted = likeness[:, order]
        self._pair_weights = (alike / alike.sum().clamp(min=1) + unlike / unlike.sum().clamp(min=1))[:, order]

    def forward(self, part: Part, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        vectors = self._vectors(part)
        with torch.autocast(vectors.device.type, enabled=False):
            others = vectors.detach() if self._batch_vectors is None else self._batch_vectors
            cosines = torch.cosine_similarity(vectors[:, None], others[None], dim=2)
            errors = (cosines - self._wanted[part.places]).square() * self._pair_weights[part.places]
            # Each pair is met once from either side, with the other side fixed, so twice this has its gradient.
            on_pairs = 2 * len(others) * errors.sum(1)
            scores = torch.nn.functional.linear(vectors, self._weight, self._bias)
            on_labels = self._target.loss(scores, labels, self._smoothing, self._class_weights)
            return {"loss": (on_pairs + _HEAD_SHARE * on_labels).mean()}
