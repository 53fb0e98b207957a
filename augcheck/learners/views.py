"""An encoder as a `Reader`: its views of a text."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from augcheck.learners.classifier import EMBEDDING
from augcheck.nn.encoding import Texts

# The other views. EMBEDDING and LAYERS read both texts of a pair together, and DIFFERENCE reads them apart.
LAYERS = "layers"  # four of its layers, each pooled in three ways
DIFFERENCE = "difference"  # how a pair's two embeddings differ, and their cosine
LARGEST_HALF = 6e4  # LAYERS is kept in half precision, whose range the first token of a decoder can exceed
_POOLED_LAYERS = 4

type Vectors = dict[str, np.ndarray]


def pooled_layers(depth: int) -> list[int]:
    """The layers of that view, counted from 1. The last is among them."""
    return sorted({round(depth * (i + 1) / _POOLED_LAYERS) for i in range(_POOLED_LAYERS)} - {0})


def encoder_inputs(texts: Sequence[Texts], view: str) -> list[Texts]:
    return [(None, text or "") for pair in texts for text in pair] if view == DIFFERENCE else list(texts)


class Views:
    def __init__(self, encoder: Any) -> None:
        self.encoder = encoder  # an `Encoder` or a `LightEncoder`

    def features(self, texts: Sequence[Texts], views: Collection[str]) -> Vectors:
        return {view: np.hstack(blocks) for view, blocks in self.blocks(texts, views).items()}

    def blocks(self, texts: Sequence[Texts], views: Collection[str]) -> dict[str, list[np.ndarray]]:
        """Each view as blocks of columns that belong together."""
        found = {}
        if EMBEDDING in views or LAYERS in views:
            vectors = self._vectors(texts, with_layers=LAYERS in views)
            found[EMBEDDING] = [vectors[EMBEDDING]]
            if LAYERS in views:
                found[LAYERS] = list(vectors[LAYERS].astype(np.float32).swapaxes(0, 1))
        if DIFFERENCE in views:
            both = self._vectors(encoder_inputs(texts, DIFFERENCE), with_layers=False)[EMBEDDING]
            first, second = both[0::2], both[1::2]
            norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1) + 1e-12
            found[DIFFERENCE] = [np.abs(first - second), first - second, ((first * second).sum(1) / norms)[:, None]]
        return found

    def _vectors(self, texts: Sequence[Texts], with_layers: bool) -> Vectors:
        return self.encoder.embed(texts, with_layers)

    def count_cut(self, texts: Sequence[Texts]) -> int:
        return self.encoder.count_cut(texts)

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
