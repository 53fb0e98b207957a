"""The fast path: the plain model's logits and gradients, without the work that cannot affect them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from transformers.activations import ACT2FN, NewGELUActivation
from transformers.loss.loss_utils import ForSequenceClassificationLoss
from transformers.modeling_outputs import SequenceClassifierOutput

from augcheck.learners.finetune.arguments import NEED_OWN_FORWARD
from augcheck.learners.finetune.batches import Part, Route
from augcheck.nn import families, packed
from augcheck.nn.dropout import Dropout
from augcheck.nn.encoding import ids_and_types


def choose_route(config: Any, plain: bool, trainer_flags: Iterable[str]) -> Route:
    if plain or any(name.startswith(NEED_OWN_FORWARD) for name in trainer_flags):
        return Route.PLAIN
    return Route.PACKED if families.has_walk(config) else Route.GROUPED


@contextmanager
def installed(model: Any, route: Route) -> Iterator[None]:
    """Give the model quicker modules of the same meaning. On the packed route it takes a `Part` within this block."""
    if route is not Route.PLAIN:
        for module in list(model.modules()):
            if type(module) is torch.nn.Dropout:
                module.__class__ = Dropout
            for name, child in module.named_children():
                if type(child) is NewGELUActivation:
                    setattr(module, name, ACT2FN["gelu_pytorch_tanh"])  # the same formula as one kernel
    if route is Route.PACKED:
        model.forward = MethodType(_forward, model)
    try:
        yield
    finally:
        vars(model).pop("forward", None)


def _forward(model: Any, part: Part, labels: torch.Tensor | None = None) -> SequenceClassifierOutput:
    logits = _head(model, _pooled(model, part))
    loss = None if labels is None else ForSequenceClassificationLoss(labels, logits, model.config)
    return SequenceClassifierOutput(loss=loss, logits=logits)


def _pooled(model: Any, part: Part) -> torch.Tensor:
    """Return the one vector of each row that the model's head reads."""
    config, (ids, types) = model.config, ids_and_types(part.rows)
    if config.model_type == "modernbert" and config.classifier_pooling == "mean":
        states = packed.encode(model.base_model, ids, types)
        lengths = torch.tensor([len(row) for row in ids])
        shares = torch.diag(1 / lengths).repeat_interleave(lengths, dim=1).to(states.device, non_blocking=True)
        with torch.autocast(states.device.type, enabled=False):
            return shares @ states.float()
    read_at = [0] * len(ids)
    if config.model_type == "gpt2":
        read_at = [_last_that_is_not(config.pad_token_id, row) for row in ids]
    return packed.encode(model.base_model, ids, types, read_at)


def _last_that_is_not(pad_id: int, row: list[int]) -> int:
    return next((position for position in reversed(range(len(row))) if row[position] != pad_id), 0)


def _head(model: Any, pooled: torch.Tensor) -> torch.Tensor:
    match model.config.model_type:
        case "gpt2":
            return model.score(pooled)
        case "bert":
            return model.classifier(model.dropout(model.bert.pooler(pooled[:, None])))
        case "distilbert":
            return model.classifier(model.dropout(model.pre_classifier(pooled).relu()))
        case "deberta-v2":
            return model.classifier(model.dropout(model.pooler(pooled[:, None])))
        case "modernbert":
            return model.classifier(model.drop(model.head(pooled)))
        case _:  # RoBERTa and MPNet
            return model.classifier(pooled[:, None])
