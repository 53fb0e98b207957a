"""An encoder that holds the vectors of a run's texts, so that its folds need not embed them again."""

__lazy_modules__ = ["augcheck.learners.encoder"]

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from augcheck.learners import cache
from augcheck.learners.classifier import EMBEDDING
from augcheck.learners.encoder import Encoder
from augcheck.learners.views import LAYERS, Vectors, Views, encoder_inputs
from augcheck.nn.encoding import Texts


class Embeddings(Views):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self._remembered: dict[Texts, Vectors] = {}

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


def _by_text(texts: Texts) -> tuple[str, str]:
    return texts[1], texts[0] or ""
