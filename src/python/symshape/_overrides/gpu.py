"""What PyTorch's C++ chooses for a tensor on a GPU, in a trace that is costed for one."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend

from .._fake.session import Session
from .._torch import aten, compilers

FLASH_ALIGNMENT = 8


def _as_bias(mask: Tensor | None, query: Tensor) -> Tensor | None:
    if mask is None or mask.dtype is not torch.bool:
        return mask
    zero, least = (
        torch.scalar_tensor(each, dtype=query.dtype, device=query.device) for each in (0, -torch.inf)
    )
    return torch.where(mask, zero, least)


def _attention(
    session: Session,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    inputs, options = (query, key, value), (dropout_p, bool(is_causal))
    question = (*inputs, attn_mask, *options), {"enable_gqa": enable_gqa}
    backend = SDPBackend(session.apply("torch.ops.symshape.attention_backend.default", *question))
    bias = _as_bias(attn_mask, query)
    is_trained = torch.is_grad_enabled() and any(each.requires_grad for each in inputs)
    if backend == SDPBackend.FLASH_ATTENTION:
        width = query.shape[-1]
        if padding := -width % FLASH_ALIGNMENT:
            padded = (aten.constant_pad_nd(each, (0, padding)) for each in inputs)
            return compilers.flash_attention(*padded, *options)[0].narrow(-1, 0, width)
        return compilers.flash_attention(*inputs, *options)[0]
    if backend == SDPBackend.EFFICIENT_ATTENTION:
        bias = bias if bias is None else bias.expand(*query.shape[:-1], key.shape[-2])
        return compilers.efficient_attention(*inputs, bias, is_trained, *options)[0]
    if backend == SDPBackend.CUDNN_ATTENTION:
        return compilers.cudnn_attention(*inputs, bias, is_trained, *options)[0]
    return compilers.attention_by_steps(*inputs, bias, *options, enable_gqa=enable_gqa)[0]


def _dropout(
    session: Session, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Any:
    """The fused kernel keeps a mask of bools."""
    if training and 0 < p < 1 and not inplace:
        return aten.native_dropout.default(input, p, True)[0]
    return functional.dropout(input, p, training, inplace)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    functional.scaled_dot_product_attention: _attention,
    functional.dropout: _dropout,
}
