"""Batches with a bounded number of tokens, so that memory does not depend on the texts."""

from collections.abc import Iterator, Sequence

import numpy as np

_PASS_COST = 128  # one more pass on a CPU reads all weights again, which takes as long as this many tokens


def by_length(lengths: Sequence[int], max_tokens: int, padded: bool) -> Iterator[list[int]]:
    """The indices of `lengths` from short to long, in batches of at most `max_tokens` (or of one longer row)."""
    batch: list[int] = []
    tokens = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        tokens = lengths[index] * (len(batch) + 1) if padded else tokens + lengths[index]
        if batch and tokens > max_tokens:
            yield batch
            batch, tokens = [], lengths[index]
        batch.append(index)
    if batch:
        yield batch


def similar_lengths(lengths: Sequence[int], device: str) -> list[list[int]]:
    """Split the indices of `lengths` into groups to pad apart, where that saves more than another pass costs.

    A GPU gets one group, since launching a pass costs it more than the padding does.
    """
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    if device != "cpu":
        return [order]
    return [order[span] for span in similar_spans(np.sort(lengths), _PASS_COST)]


def similar_spans(costs: np.ndarray, overhead: int, step: int = 1, start: int = 0) -> list[slice]:
    """Split rows of rising `costs` into spans, in which every row costs as much as the last.

    A split is made, at a multiple of `step`, wherever it saves more than the `overhead` of another span.
    """
    counts = np.arange(1, len(costs) + 1)
    saved = np.where(counts % step == 0, counts * (costs[-1] - costs), 0)
    if saved.max() < overhead:
        return [slice(start, start + len(costs))]
    middle = int(saved.argmax()) + 1
    return [
        *similar_spans(costs[:middle], overhead, step, start),
        *similar_spans(costs[middle:], overhead, step, start + middle),
    ]
