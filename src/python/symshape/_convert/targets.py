"""The sets of operators that a program can be lowered to.

PyTorch's decompositions of reshape() and its kin choose between a view and a copy by the example. A functional
program cannot tell the two apart, so those here give a view where that holds at all sizes, and else a copy.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _engine, _torch
from .._errors import UnsupportedError
from .._torch import OpOverload, aten, compilers
from .lowering import RESHAPE_OF_VIEW, Decomposition, Kept, Lowering, Target, decomposed


def _of_arguments(function: Callable[..., Any]) -> Decomposition:
    return lambda session, /, *args, **kwargs: function(*args, **kwargs)


def _contiguous(t: Tensor, memory_format: torch.memory_format = torch.contiguous_format) -> Any:
    return aten.clone.default(t, memory_format=memory_format)


def _reshape(session: Lowering, t: Tensor, *args: Any, **kwargs: Any) -> Any:
    sizes = session.expected.sizes
    if (view := session.emit_if_unconditional(aten.view.default, t, sizes)) is not None:
        return view
    return session.wrap(session.emit(aten.view.default, (session.unwrap(_contiguous(t)), sizes), {}))


def _view_or_reshape(session: Lowering, t: Tensor, *args: Any) -> Any:
    sizes = session.expected.sizes
    if (view := session.emit_if_unconditional(aten.view.default, t, sizes)) is not None:
        return view
    return session.wrap(session.emit(aten.reshape.default, (session.unwrap(t), sizes), {}))


def _to(session: Lowering, t: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The strides are put right afterwards."""
    options = {"dtype": session.expected.dtype}
    if session.expected.device != t.device:
        options["device"] = session.expected.device
    return _torch.to_copy(t, **options) if options != {"dtype": t.dtype} else aten.clone.default(t)


def _attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """PyTorch would first choose among its fused kernels, by the sizes."""
    if attn_mask is not None and attn_mask.dtype is torch.bool:
        zero, least = (
            torch.scalar_tensor(each, dtype=query.dtype, device=query.device) for each in (0, -torch.inf)
        )
        attn_mask = torch.where(attn_mask, zero, least)
    return compilers.attention_by_steps(query, key, value, attn_mask, *args, **kwargs)[0]


def _linear(t: Tensor, weight: Tensor, bias: Any = None) -> Any:
    """PyTorch would ask whether the input is contiguous."""
    if t.dim() < 3 or weight.dim() != 2 or bias is None or bias.dim() != 1:
        return aten.linear.default.decompose(t, weight, bias)
    return torch.addmm(bias, t.flatten(0, -2), weight.t()).view(*t.shape[:-1], weight.shape[0])


def _chunk(session: Lowering, t: Tensor, chunks: int, dim: int = 0) -> Any:
    return aten.split_with_sizes.default(t, [session.number(each.sizes[dim]) for each in session.expected], dim)


def _unbind(session: Lowering, t: Tensor, dim: int = 0) -> Any:
    return [t.select(dim, i) for i in range(len(session.expected))]


def _max_pool1d(
    t: Tensor, kernel: Any, stride: Any = (), padding: Any = (0,), dilation: Any = (1,), ceil_mode: bool = False
) -> Any:
    window = ([1, *kernel], [1, *(stride or kernel)], [0, *padding], [1, *dilation])
    return aten.max_pool2d_with_indices.default(t.unsqueeze(-2), *window, ceil_mode)[0].squeeze(-2)


def _fill_diagonal(t: Tensor, value: Any, wrap: bool = False) -> Any:
    if wrap or t.dim() != 2:
        return aten.fill_diagonal_.default.decompose(t, value, wrap)
    aten.fill_.Scalar(t.diagonal(), value)
    return t


_RESHAPES = (
    *RESHAPE_OF_VIEW,
    *RESHAPE_OF_VIEW.values(),
    *(aten.flatten.using_ints, aten.unflatten.int, aten.ravel.default),
)
_CONVERSIONS = (aten.to.dtype, aten.to.device, aten.to.dtype_layout, aten.to.other, aten.type_as.default)
_OWN: dict[OpOverload, Decomposition] = {
    **dict.fromkeys(_RESHAPES, _reshape),
    **dict.fromkeys(_CONVERSIONS, _to),
    aten.linear.default: _of_arguments(_linear),
    aten.chunk.default: _chunk,
    aten.unsafe_chunk.default: _chunk,
    aten.unbind.int: _unbind,
    aten.fill_diagonal_.default: _of_arguments(_fill_diagonal),
    aten.max_pool1d.default: _of_arguments(_max_pool1d),
    aten.contiguous.default: _of_arguments(_contiguous),
    aten.item.default: _of_arguments(compilers.local_scalar_dense),
}
_QUESTIONS = (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default, aten.sym_storage_offset.default)


def _decomposition_in(table: compilers.Decompositions, func: OpOverload) -> Decomposition | None:
    if func in _OWN or func in _QUESTIONS:
        return _OWN.get(func)
    function = func.decompose if compilers.is_composite_in_python_too(func) else table.get(func)
    return function and _of_arguments(function)


@functools.cache
def _core_decomposition(func: OpOverload) -> Decomposition | None:
    if func is aten.scaled_dot_product_attention.default:
        return _of_arguments(_attention)
    is_kept = torch.Tag.core in func.tags and _torch.is_composite(func) and func not in _OWN
    return None if is_kept else _decomposition_in(compilers.core_decompositions(), func)


def _decomposition_of_write(func: OpOverload) -> Decomposition | None:
    """A composite operator need have no functional form, nor say that it writes to running statistics."""
    schema = _torch.schema_of(func)
    writes = schema.is_mutable or any(each.name == "running_mean" for each in schema.arguments)
    return _decomposition_in({}, func) if writes else None


CORE = Target(_core_decomposition, may_assume=False)
_PLAIN_WRITES = Target(_decomposition_of_write, may_assume=False)
_ANY_STRIDES = Target(dict.fromkeys(RESHAPE_OF_VIEW, _view_or_reshape).get, may_assume=False)


def inductor() -> Target:
    """Its table depends on its settings."""
    table = compilers.inductor_decompositions()
    return Target(functools.cache(functools.partial(_decomposition_in, table)), may_assume=True)


class Functional(NamedTuple):
    program: _engine.Program  # It writes to nothing.
    updated: list[int]  # the inputs whose last values follow its outputs
    kept: Kept


def functional(program: _engine.Program) -> Functional:
    program = program.copy()
    program.inline_decided_branches()
    try:
        return Functional(program, program.functionalize(), {})
    except UnsupportedError:
        program = decomposed(program, _PLAIN_WRITES)[0]
        return Functional(program, program.functionalize(), {})


def with_plain_branches(program: _engine.Program) -> Functional:
    """If it has subgraphs, it is made functional, and its conds give row-major tensors."""
    if not program.has_subgraphs():
        return Functional(program, [], {})
    program, updated, _ = functional(program)
    return Functional(decomposed(program, _ANY_STRIDES)[0] if program.has_subgraphs() else program, updated, {})


def lowered(program: _engine.Program, target: Target) -> Functional:
    """In the target's operators. A decomposition may write to tensors of its own, which takes another round."""
    updated, kept = list[int](), Kept()
    while True:
        program, more_updated, _ = functional(program)
        program, more_kept = decomposed(program, target.keeping(kept))
        updated, kept = updated + more_updated, kept | more_kept
        if not program.writes():
            return Functional(program, updated, kept)
