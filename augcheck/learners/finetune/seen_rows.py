"""Training only the rows of the word embedding that occur, with the same result as training them all."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch


class _SeenRows(torch.nn.Module):
    """An embedding table whose parameter holds only the tokens that occur in training.

    AdamW does nothing to a row without a gradient but decay it. One extra row of ones, never looked up, decays
    alike and so gives the factor for all the others.
    """

    slots: torch.Tensor

    def __init__(self, table: torch.nn.Embedding, seen: Iterable[int]) -> None:
        super().__init__()
        self.rest = table.weight.detach()  # neither parameter nor buffer: no optimiser, DDP or best copy sees it
        self.seen = torch.tensor(sorted({0, *seen}), device=self.rest.device)  # 0 fills a layout's empty places
        self.frozen = self.seen.tolist().index(table.padding_idx) if table.padding_idx in self.seen.tolist() else None
        self.weight = torch.nn.Parameter(torch.cat([self.rest[self.seen], torch.ones_like(self.rest[:1])]))
        self.register_buffer("slots", torch.full([len(self.rest)], -1, device=self.rest.device), persistent=False)
        self.slots[self.seen] = torch.arange(len(self.seen), device=self.rest.device)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        slots = self.slots[ids]
        if self.training:
            return torch.nn.functional.embedding(slots, self.weight, self.frozen)
        return torch.where(slots[..., None] >= 0, self.weight[slots], self.rest[ids] * self.weight[-1])


def applies(model: Any) -> bool:
    """Tell whether the table is an ordinary one that nothing else shares."""
    if model.config.is_encoder_decoder:
        return False
    try:
        return type(model.get_input_embeddings()) is torch.nn.Embedding
    except NotImplementedError:  # a model of characters has no table
        return False


@contextmanager
def seen_rows_only(model: Any, seen: Iterable[int]) -> Iterator[None]:
    """Spare the gradient, clipping and update of the unused vocabulary: nine tenths of BERT-tiny."""
    table = model.get_input_embeddings()
    small = _SeenRows(table, seen)
    model.set_input_embeddings(small)
    yield
    with torch.no_grad():
        if (small.weight[-1] != 1).any():  # only with weight decay; the table is mapped from disk until written
            table.weight.mul_(small.weight[-1])
        table.weight[small.seen] = small.weight[:-1]
    model.set_input_embeddings(table)
