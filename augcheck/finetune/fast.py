"""The fast path: the plain model's logits and gradients, without the work that cannot affect them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from transformers.activations import ACT2FN
from transformers.modeling_outputs import SequenceClassifierOutput

from augcheck.finetune.batches import Part
from augcheck.nn import packed
from augcheck.nn.dropout import Dropout

# These work through the model's own forward pass.
_NEED_PLAIN = ("activation_checkpointing", "gradient_checkpointing", "neftune", "torch_compile", "use_liger")


def applies(config: Any, trainer_flags: Iterable[str]) -> bool:
    return packed.supports(config) and not any(name.startswith(_NEED_PLAIN) for name in trainer_flags)


def install(model: Any) -> None:
    """From here on the model takes a `Part`. Its weights keep their names, so it saves as an ordinary model."""
    for module in model.modules():
        if type(module) is torch.nn.Dropout:
            module.__class__ = Dropout
    if model.config.model_type == "gpt2" and model.config.activation_function == "gelu_new":
        for block in model.base_model.h:
            block.mlp.act = ACT2FN["gelu_pytorch_tanh"]  # the same formula as one kernel
    model.forward = MethodType(_forward, model)


def _forward(model: Any, part: Part, labels: torch.Tensor | None = None) -> SequenceClassifierOutput:
    base, family = model.base_model, model.config.model_type
    read_at = [len(row) - 1 if family == "gpt2" else 0 for row in part.ids]
    hidden = packed.encode(base, part.ids, part.types, read_at)
    if family == "gpt2":
        logits = model.score(hidden)
    elif family == "bert":
        logits = model.classifier(model.dropout(base.pooler(hidden[:, None])))
    else:
        logits = model.classifier(hidden[:, None])
    loss = None if labels is None else torch.nn.functional.cross_entropy(logits, labels)
    return SequenceClassifierOutput(loss=loss, logits=logits)


class _SeenRows(torch.nn.Module):
    """An embedding table whose parameter holds only the tokens that occur in training.

    AdamW does nothing to a row without a gradient but decay it. One extra row of ones, never looked up, decays
    alike and so gives the factor for all the others.
    """

    slots: torch.Tensor

    def __init__(self, table: torch.nn.Embedding, seen: Iterable[int]) -> None:
        super().__init__()
        self.rest = table.weight.detach()  # neither parameter nor buffer: no optimiser, DDP or best copy sees it
        self.seen = torch.tensor(sorted({0, *seen}), device=self.rest.device)  # 0 is packing's filler
        self.frozen = self.seen.tolist().index(table.padding_idx) if table.padding_idx in self.seen.tolist() else None
        self.weight = torch.nn.Parameter(torch.cat([self.rest[self.seen], torch.ones_like(self.rest[:1])]))
        self.register_buffer("slots", torch.full([len(self.rest)], -1, device=self.rest.device), persistent=False)
        self.slots[self.seen] = torch.arange(len(self.seen), device=self.rest.device)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        slots = self.slots[ids]
        if self.training:
            return torch.nn.functional.embedding(slots, self.weight, self.frozen)
        return torch.where(slots[..., None] >= 0, self.weight[slots], self.rest[ids] * self.weight[-1])


@contextmanager
def seen_rows_only(model: Any, seen: Iterable[int]) -> Iterator[None]:
    """Spare the gradient, clipping and update of the unused vocabulary: nine tenths of BERT-tiny. For AdamW only."""
    table = model.get_input_embeddings()
    small = _SeenRows(table, seen)
    model.set_input_embeddings(small)
    yield
    with torch.no_grad():
        if (small.weight[-1] != 1).any():  # only with weight decay; the table is mapped from disk until written
            table.weight.mul_(small.weight[-1])
        table.weight[small.seen] = small.weight[:-1]
    model.set_input_embeddings(table)
