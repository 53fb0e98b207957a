"""Logistic regression over the embeddings of one or more encoders, which stay as they were pretrained."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from augcheck.data.corpus import Example
from augcheck.io import store
from augcheck.learners.encoder import SentenceEncoder
from augcheck.learners.interface import Context, Fitted, TrainingRows
from augcheck.learners.linear import LinearHead, Scaling, embedding_c, fit_logistic
from augcheck.learners.spec import LearnerSpec
from augcheck.nn.hardware import Hardware, choose_hardware

HEAD_FILE = "head.safetensors"
Embed = Callable[[Sequence[str]], np.ndarray]


def feature_blocks(embedders: Sequence[Embed], examples: Sequence[Example]) -> list[np.ndarray]:
    """A text's embedding from each encoder. For a pair: how its two embeddings differ, and their cosine."""
    blocks = []
    for embed in embedders:
        second = embed([row.text for row in examples])
        if examples[0].first is None:
            blocks.append(second)
        else:
            first = embed([row.first or "" for row in examples])
            norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1) + 1e-12
            blocks += [np.abs(first - second), first - second, ((first * second).sum(1) / norms)[:, None]]
    return blocks


def _embed_texts(encoder: SentenceEncoder) -> Embed:
    return lambda texts: encoder.embed([Example(0, text, 0) for text in texts])


class _RunEmbeddings:
    """One encoder's vectors of a run's texts. Each batch is also kept on disk, for other runs and other workers."""

    def __init__(self, encoder: SentenceEncoder, cache_dir: Path) -> None:
        self.encoder, self._cache_dir = encoder, cache_dir
        self._vectors: dict[str, np.ndarray] = {}

    def load(self, batches: Sequence[Sequence[Example]]) -> None:
        self._vectors.clear()
        encoder = self.encoder
        setting = store.identify(encoder.name), encoder.max_length, encoder.prefix, encoder.hardware.precision
        for batch in batches:
            texts = sorted({text for row in batch for text in (row.first, row.text) if text} - self._vectors.keys())
            if not texts:
                continue
            file = self._cache_dir / f"{store.fingerprint([setting, encoder.hardware.device, texts])}.safetensors"
            self._cache_dir.mkdir(parents=True, exist_ok=True)
            with store.locked(file):
                if not file.exists():
                    with store.replacing(file) as draft:
                        save_file({"vectors": _embed_texts(encoder)(texts)}, draft)
            self._vectors.update(zip(texts, load_file(file)["vectors"], strict=True))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        return np.stack([self._vectors[text] for text in texts])


class FrozenLearner:
    def __init__(self, spec: LearnerSpec, context: Context) -> None:
        self._classes = len(context.corpus.target)
        self._hardware = choose_hardware(spec.hyper.precision, spec.trainer_flags.get("use_cpu", False))
        self._embeddings = []
        for name in spec.models:
            encoder = SentenceEncoder(name, self._hardware, spec.hyper.max_seq_length)
            encoder.require_readable(context.corpus.train)
            self._embeddings.append(_RunEmbeddings(encoder, context.results_dir / ".embeddings"))

    def begin_run(self, name: str, batches: Sequence[Sequence[Example]]) -> None:
        for embeddings in self._embeddings:
            embeddings.load(batches)

    def _features(self, examples: Sequence[Example]) -> np.ndarray:
        return np.hstack(feature_blocks(self._embeddings, examples))

    def fit(self, rows: TrainingRows, seed: int, to_predict: Sequence[Example]) -> Fitted:
        blocks = feature_blocks(self._embeddings, rows.originals)
        scaling = Scaling.of(np.hstack(blocks), [block.shape[1] for block in blocks])
        examples, weights = rows.weighted(self._classes)
        labels = [row.label for row in examples]
        scaled = scaling(self._features(examples))
        head = scaling.absorbed_into(fit_logistic(scaled, labels, weights, self._classes, embedding_c(self._classes)))

        def save(folder: Path) -> None:
            if len(blocks) == 1:
                self._embeddings[0].encoder.save(folder, head=head)
                return
            for number, embeddings in enumerate(self._embeddings):
                embeddings.encoder.save(folder / f"encoder{number}")
            save_file({"weight": np.ascontiguousarray(head.weight), "bias": head.bias}, folder / HEAD_FILE)

        logits = head(self._features(to_predict)) if to_predict else np.empty((0, self._classes))
        return Fitted(logits, save, {"hardware": self._hardware.name, "precision": self._hardware.precision})


class SavedFrozen:
    """A model over pairs or over several encoders. One over a single embedding is saved as an encoder with a head."""

    def __init__(self, folder: Path, hardware: Hardware) -> None:
        names = sorted(map(str, folder.glob("encoder[0-9]*")), key=lambda name: (len(name), name))
        self._embedders = [_embed_texts(SentenceEncoder(name, hardware)) for name in names]
        self._head = LinearHead(**load_file(folder / HEAD_FILE))

    def __call__(self, examples: Sequence[Example]) -> np.ndarray:
        return self._head(np.hstack(feature_blocks(self._embedders, examples)))
