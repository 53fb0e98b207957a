"""Every use of a private name of transformers, accelerate or torch. tests/test_private_names.py pins each one."""

from collections.abc import Collection
from typing import Any

import torch


class PackedLinear(torch.nn.Linear):
    """A layer whose bf16 weights are laid out as a CPU's kernels read them."""

    @classmethod
    def convert(cls, layer: torch.nn.Linear) -> None:
        layer.weight = torch.nn.Parameter(torch.ops.mkldnn._reorder_linear_weight(layer.weight, None), False)
        layer.__class__ = cls

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


def was_loaded(weight: Any) -> bool:
    """Whether transformers took the weight from a file. sentence-transformers passes on no loading report."""
    return getattr(weight, "_is_hf_initialized", False)


def initialise(model: Any, names: Collection[str]) -> None:
    """Draw the parameters with these names anew, by the model's own rules, and leave all others as they are."""
    for name, parameter in model.named_parameters():
        parameter._is_hf_initialized = name not in names
    # T5 and ModernBERT state the rule for a layer at the module that holds it, so each holder gets its turn too.
    holders = {name.rsplit(".", depth)[0] for name in names for depth in range(1, name.count(".") + 1)}
    for holder in sorted(holders | {""}, key=lambda holder: (-len(holder), holder)):
        model._init_weights(model.get_submodule(holder))


def use_one_gpu(args: Any) -> None:
    """Keep Trainer from DataParallel, which would multiply the batch by the number of visible GPUs."""
    args._n_gpu = min(args.n_gpu, 1)


def mark_unprepared(model: Any) -> None:
    """Let the next Trainer wrap this model again. Accelerate gives no DDP wrapper to one that it has seen."""
    model._is_accelerate_prepared = False
