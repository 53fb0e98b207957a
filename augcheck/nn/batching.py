"""Batches with a bounded number of tokens, so that memory does not depend on the texts."""

from collections.abc import Iterator, Sequence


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
