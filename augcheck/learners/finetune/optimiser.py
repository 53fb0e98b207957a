"""Trainer's clipping and AdamW for a CPU, where a step is bound by how often it passes over the weights in memory.

Autocast rounds each weight to bf16 at every pass and widens its gradient again, and clipping rewrites each gradient.
Here all of that happens to one weight at a time, during its update, while it is in the cache.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn import Parameter
from torch.optim.adamw import adamw
from transformers.pytorch_utils import Conv1D

type Masters = Mapping[torch.Tensor, torch.Tensor]  # the float32 weight behind each working copy


def is_adamw(trainer_flags: Mapping[str, Any]) -> bool:
    return trainer_flags.get("optim") in (None, "adamw_torch", "adamw_torch_fused")


@contextmanager
def working_copies(modules: Iterable[Any]) -> Iterator[Masters]:
    """Within this block each trained linear layer has its `weight` in bf16, and the true one as `master`."""
    layers = [layer for layer in modules if type(layer) in (torch.nn.Linear, Conv1D) and layer.weight.requires_grad]
    for layer in layers:
        layer.master = layer.weight.requires_grad_(False)
        layer.weight = Parameter(layer.master.bfloat16())
    try:
        yield {layer.weight: layer.master for layer in layers}
    finally:
        for layer in layers:
            layer.weight = layer.master.requires_grad_(True)
            del layer.master


class ClippedAdamW(torch.optim.AdamW):
    def __init__(self, groups: Any, masters: Masters, **options: Any) -> None:
        super().__init__(groups, **options)
        self._masters, self._excess = masters, torch.ones(())

    def clip(self, weights: Iterable[Parameter], max_norm: float) -> torch.Tensor:
        """As `clip_grad_norm_`, but the gradients are divided only as the next step reads them."""
        norm = torch.stack([weight.grad.norm().float() for weight in weights if weight.grad is not None]).norm()
        self._excess = ((norm + 1e-6) / max_norm).clamp(min=1)
        return norm

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, group)

    def _update(self, weight: Parameter, gradient: torch.Tensor, group: dict[str, Any]) -> None:
        master, state = self._masters.get(weight, weight), self.state[weight]
        if not state:
            state.update(exp_avg=torch.zeros_like(master), exp_avg_sq=torch.zeros_like(master), step=torch.zeros(()))
        adamw(
            [master],
            [gradient.float()],
            [state["exp_avg"]],
            [state["exp_avg_sq"]],
            [],
            [state["step"]],
            fused=True,
            grad_scale=self._excess,
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            eps=group["eps"],
            weight_decay=group["weight_decay"],
            amsgrad=False,
            maximize=False,
        )
        if master is not weight:
            weight.copy_(master)
