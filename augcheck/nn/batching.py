"""Batches with a bounded number of tokens, so that memory does not depend on the texts."""

from collections.abc import Iterator, Sequence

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

    def split(group: list[int]) -> list[list[int]]:
        longest = lengths[group[-1]]
        saved, size = max(((longest - lengths[index]) * size, size) for size, index in enumerate(group, 1))
        if saved < _PASS_COST:
            return [group]
        return split(group[:size]) + split(group[size:])

    return split(order)
