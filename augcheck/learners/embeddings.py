"""An encoder as a `Reader`: its views of a text."""

__lazy_modules__ = ["augcheck.learners.encoder"]

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from augcheck.learners import cache
from augcheck.learners.classifier import EMBEDDING
from augcheck.learners.encoder import Encoder
from augcheck.nn.encoding import Texts

# The other views. EMBEDDING and LAYERS read both texts of a pair together, and DIFFERENCE reads them apart.
LAYERS = "layers"  # four of its layers, each pooled in three ways
DIFFERENCE = "difference"  # how a pair's two embeddings differ, and their cosine

type Vectors = dict[str, np.ndarray]


def encoder_inputs(texts: Sequence[Texts], view: str) -> list[Texts]:
    return [(None, text or "") for pair in texts for text in pair] if view == DIFFERENCE else list(texts)


class Embeddings:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._remembered: dict[Texts, Vectors] = {}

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
        names = [EMBEDDING, LAYERS] if with_layers else [EMBEDDING]
        if all(names[-1] in self._remembered.get(text, ()) for text in texts):
            return {name: np.stack([self._remembered[text][name] for text in texts]) for name in names}
        return self.encoder.embed(texts, with_layers)

    def remember(self, batches: Sequence[Sequence[Texts]], view: str, cache_dir: Path) -> None:
        """Hold these texts' vectors in place of any others. Each batch is also kept on disk, for other workers."""
        self._remembered = {}
        for batch in batches:
            if texts := sorted(set(encoder_inputs(batch, view)) - self._remembered.keys(), key=_by_text):
                vectors = cache.embed(self.encoder, texts, view == LAYERS, cache_dir)
                for row, text in enumerate(texts):
                    self._remembered[text] = {name: values[row] for name, values in vectors.items()}

    def count_cut(self, texts: Sequence[Texts]) -> int:
        return self.encoder.count_cut(texts)

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)


def _by_text(texts: Texts) -> tuple[str, str]:
    return texts[1], texts[0] or ""
