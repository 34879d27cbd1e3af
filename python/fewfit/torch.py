"""FC_Reg for a PyTorch training loop: `loss = loss + 0.1 * fc_reg(z, head.weight)`."""

from typing import Any

import torch

from ._library import ffi, invoke, lib

__all__ = ["fc_reg"]


def _address(tensor: torch.Tensor) -> Any:
    return ffi.cast("double *", tensor.data_ptr())


class _FcReg(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: torch.Tensor, weight: torch.Tensor, p: float) -> torch.Tensor:
        inputs = [t.to("cpu", torch.float64).contiguous() for t in (z, weight)]
        ctx.gradients = [torch.empty_like(t) for t in inputs]
        value = ffi.new("double *")
        try:
            sizes, addresses = (*z.shape, len(weight)), map(_address, inputs)
            outputs = map(_address, ctx.gradients)
            invoke(lib.few_fc_reg, *sizes, *addresses, p, value, *outputs, ffi.NULL)
        except FloatingPointError:  # A gradient scaler expects NaN after an overflow, and skips.
            value[0] = torch.nan
            for gradient in ctx.gradients:
                gradient.fill_(torch.nan)
        ctx.forms = [(t.device, t.dtype) for t in (z, weight)]
        # Half precision would overflow at 65504.
        dtype = torch.promote_types(torch.promote_types(z.dtype, weight.dtype), torch.float32)
        return torch.tensor(value[0], dtype=dtype, device=z.device)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        scale = grad.item()
        dz, dw = ((g * scale).to(*form) for g, form in zip(ctx.gradients, ctx.forms, strict=True))
        return dz, dw, None


def fc_reg(z: torch.Tensor, weight: torch.Tensor, p: float = 0.5) -> torch.Tensor:
    """tr(W V S^-p V' W'), where Z = U S V' over the non-zero singular values.

    `z` is a batch of representations, [batch, width], and `weight` the linear head's matrix,
    [classes, width]. The work is done in float64 on the CPU. The gradients stay finite where
    singular values meet, and are clipped where Z is almost singular.
    """
    if z.ndim != 2 or weight.ndim != 2 or z.shape[1] != weight.shape[1]:
        raise ValueError(
            "fc_reg needs z as [batch, width] and weight as [classes, width], "
            f"not {list(z.shape)} and {list(weight.shape)}"
        )
    if not (z.is_floating_point() and weight.is_floating_point()):
        raise TypeError(f"fc_reg needs floating-point tensors, not {z.dtype} and {weight.dtype}")
    return _FcReg.apply(z, weight, p)
