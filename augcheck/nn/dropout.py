"""Dropout that is quick on a CPU, where torch draws one random number per element on a single thread."""

import numpy as np
import torch

_LEVELS = 2**16


def dropout(x: torch.Tensor, p: float) -> torch.Tensor:
    """Each 64-bit draw decides four elements, so the rate is `p` to within 1/131072. Follows torch's seed."""
    if not 0 < p < 1 or x.device.type != "cpu":
        return torch.nn.functional.dropout(x, p) if p else x
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-x.numel() // 4))
    threshold = round(p * _LEVELS)
    keep = torch.from_numpy((bits.view(np.uint16)[: x.numel()] >= threshold).view(np.uint8)).view(x.shape)
    return _Masked.apply(x, keep, _LEVELS / (_LEVELS - threshold))


class _Masked(torch.autograd.Function):
    """x * keep * scale, storing one byte per element. The scale stays out of the mask, where bf16 would round it."""

    @staticmethod
    def forward(ctx, x: torch.Tensor, keep: torch.Tensor, scale: float) -> torch.Tensor:  # type: ignore[no-untyped-def]
        ctx.keep, ctx.scale = keep, scale
        return keep.to(x.dtype).mul_(x).mul_(scale)

    @staticmethod
    def backward(ctx, grad: torch.Tensor) -> tuple[torch.Tensor, None, None]:  # type: ignore[no-untyped-def]
        return ctx.keep.to(grad.dtype).mul_(grad).mul_(ctx.scale), None, None


class Dropout(torch.nn.Dropout):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return dropout(input, self.p) if self.training else input
