"""A linear head over one or more encoders, which stay as they were pretrained."""

from collections.abc import Sequence
from weakref import WeakValueDictionary

import numpy as np

from augcheck.data.class_names import require_worded_names
from augcheck.data.corpus import Example
from augcheck.learners.cache import CACHE_DIR
from augcheck.learners.classifier import EMBEDDING, LinearClassifier, LinearHead, Part, composed
from augcheck.learners.embeddings import Embeddings
from augcheck.learners.encoder import load_encoder
from augcheck.learners.learner import Context, TrainingRows, Weighted, texts_of
from augcheck.learners.linear import fit_on_embeddings, head_from_names
from augcheck.learners.spec import Kind, LearnerSpec
from augcheck.learners.views import DIFFERENCE, LAYERS
from augcheck.nn.encoding import Texts

_LOADED: WeakValueDictionary[object, Embeddings] = WeakValueDictionary()  # learners on one encoder share it


class FrozenLearner:
    def __init__(self, spec: LearnerSpec, context: Context) -> None:
        corpus, self._hardware = context.corpus, spec.hardware()
        self._target, self._cache_dir = corpus.target, context.results_dir / CACHE_DIR
        self._view = LAYERS if spec.kind is Kind.LAYERS else EMBEDDING if corpus.columns.first is None else DIFFERENCE
        self._readers = []
        for name in spec.models:
            key = name, self._hardware, spec.hyper.max_seq_length, context.results_dir.resolve()
            reader = _LOADED.get(key) or Embeddings(load_encoder(name, self._hardware, spec.hyper.max_seq_length))
            reader.encoder.require_readable(texts_of(corpus.train))
            self._readers.append(_LOADED.setdefault(key, reader))

    def prepare(self, batches: Sequence[Sequence[Texts]]) -> None:
        for reader in self._readers:
            reader.remember(batches, self._view, self._cache_dir)

    def _blocks(self, rows: Sequence[Example]) -> list[list[np.ndarray]]:
        return [reader.blocks(texts_of(rows), [self._view])[self._view] for reader in self._readers]

    def _head(self, blocks: Sequence[np.ndarray], rows: Weighted) -> LinearHead:
        return fit_on_embeddings(blocks, rows, self._target, ridge=self._view == LAYERS)

    def fit(self, rows: TrainingRows, seed: int = 0, name: str = "") -> LinearClassifier:
        weighted = rows.weighted(self._target)
        by_reader = self._blocks(weighted.examples)
        head = self._head([block for own in by_reader for block in own], weighted)
        heads = head.split([sum(block.shape[1] for block in own) for own in by_reader])
        parts = [Part(reader, self._view, head, True) for reader, head in zip(self._readers, heads, strict=True)]
        classifier = LinearClassifier(self._target, parts)
        classifier.facts = {"hardware": self._hardware.name, "precision": self._hardware.precision}
        return classifier


class NamesLearner(FrozenLearner):
    """It scores a text by its likeness to each class's name. So its errors are not those of a head fitted to rows."""

    def __init__(self, spec: LearnerSpec, context: Context) -> None:
        names = composed((None, name) for name in require_worded_names(context.corpus))
        super().__init__(spec, context)
        self._names = np.hstack([reader.encoder.embed(names)[EMBEDDING] for reader in self._readers])

    def _head(self, blocks: Sequence[np.ndarray], rows: Weighted) -> LinearHead:
        return head_from_names(np.hstack(blocks), self._names, rows, self._target)
