"""Score pairs of texts: each distinct pair once, and each original once for all its augmentations."""

__lazy_modules__ = [
    "augcheck.strength.bertscore",
    "augcheck.strength.bleu",
    "augcheck.strength.sbert",
]

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from augcheck.nn.hardware import detect
from augcheck.strength.arguments import StrengthOptions
from augcheck.strength.bertscore import BertScore
from augcheck.strength.bleu import Bleu
from augcheck.strength.sbert import SentenceCosine
from augcheck.terminal.console import progress

Pair = tuple[str, str]  # original, augmented
_CHUNK_CHARACTERS = 100_000  # bounds the embeddings in memory


class Metric(Protocol):
    perfect: float
    signature: str

    def __call__(self, pairs: Sequence[Pair]) -> list[float]: ...


def load_metric(name: str, options: StrengthOptions, precision: str) -> Metric:
    if name == "bleu":
        return Bleu()
    if name == "sbert":
        return SentenceCosine(options.sbert_model, detect(precision))
    return BertScore(options.bertscore_model, options.bertscore_layer, detect(precision))


def score(metric: Metric, pairs: Iterable[Pair]) -> dict[Pair, float]:
    """An unchanged text scores perfectly, and a blank one against any other scores 0."""
    scores: dict[Pair, float] = {}
    by_original: dict[str, list[Pair]] = defaultdict(list)
    for old, new in dict.fromkeys(pairs):
        if old == new or not (old.strip() and new.strip()):
            scores[old, new] = metric.perfect if old == new else 0.0
        else:
            by_original[old].append((old, new))
    with progress(metric.signature.partition("|")[0], sum(map(len, by_original.values()))) as advance:
        for chunk in _chunks(
            pair for old in sorted(by_original, key=lambda old: (len(old), old)) for pair in by_original[old]
        ):
            scores.update(zip(chunk, metric(chunk), strict=True))
            advance(len(chunk))
    return scores


def _chunks(pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
    chunk: list[Pair] = []
    size = 0
    for old, new in pairs:
        size += len(new) + 10
        if not chunk or chunk[-1][0] != old:  # an original is embedded once for all its copies
            size += len(old)
        chunk.append((old, new))
        if size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
