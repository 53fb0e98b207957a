"""Training only a model's top layers, without running the fixed ones below them again at every step."""

import copy
from collections.abc import Sequence
from typing import Any

import torch

from augcheck.nn.encoding import Tokenised

# In these families a layer needs nothing but the hidden states of the layer below.
_SEPARABLE = "bert", "roberta", "xlm-roberta"


def layers_of(body: Any) -> torch.nn.ModuleList:
    """The stack of transformer layers: the list of modules with the most weights."""
    stacks = [module for module in body.modules() if isinstance(module, torch.nn.ModuleList)]
    return max(stacks, key=lambda stack: sum(weight.numel() for weight in stack.parameters()))


def trainable_copy(body: Any, trained_layers: int | None) -> Any:
    """A copy that shares with `body` the weights which stay fixed: the embeddings and any lower layers."""
    trained = {id(weight) for layer in layers_of(body)[-(trained_layers or 0) :] for weight in layer.parameters()}
    fixed = {id(weight): weight for weight in body.parameters() if id(weight) not in trained}
    copied = copy.deepcopy(body, dict(fixed))
    for weight in copied.parameters():
        weight.requires_grad_(id(weight) not in fixed)
    return copied


def is_separable(body: Any, trained_layers: int | None) -> bool:
    config = body.config
    return (
        config.model_type in _SEPARABLE and not config.is_decoder and 0 < (trained_layers or 0) < len(layers_of(body))
    )


def _view(body: Any, layers: torch.nn.ModuleList) -> Any:
    """A model of only these layers, on the same weights."""
    view = copy.deepcopy(body, {id(weight): weight for weight in body.parameters()})
    view.encoder.layer, view.config.num_hidden_layers = layers, len(layers)
    return view


def lower_part(body: Any, trained_layers: int) -> Any:
    return _view(body, body.encoder.layer[:-trained_layers])


class StoredStates(torch.nn.Module):
    """What the fixed layers make of every token of some rows. It stands in for a model's embeddings."""

    padding_idx = 0

    def __init__(self, states: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.table = torch.cat(list(states))
        self._starts = torch.tensor([0, *map(len, states)]).cumsum(0).tolist()

    def row(self, number: int) -> Tokenised:
        """The input that gives that row's states: the places of its tokens in the table."""
        return Tokenised(list(range(self._starts[number], self._starts[number + 1])))

    def forward(self, input_ids: torch.Tensor, **unused: Any) -> torch.Tensor:
        return self.table[input_ids]

    def under_top_of(self, body: Any, trained_layers: int) -> Any:
        """A model that takes `row`s through the top layers of `body`, and trains them in place."""
        top = _view(body, body.encoder.layer[-trained_layers:])
        top.embeddings = self
        return top
