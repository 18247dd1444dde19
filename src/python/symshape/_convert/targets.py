"""The sets of operators that a program can be lowered to.

PyTorch's decompositions of reshape() and its kin choose between a view and a copy by the example. A functional
program cannot tell the two apart, so those here give a view where that holds at all sizes, and else a copy.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _engine, _torch
from .._errors import UnsupportedError
from .._torch import OpOverload, aten, compilers
from .lowering import Lowering, Target, decomposed

Decomposition = Callable[..., Any]


def _with_session(decomposition: Decomposition) -> Decomposition:
    decomposition.takes_session = True  # type: ignore[attr-defined]
    return decomposition


def _contiguous(t: Tensor, memory_format: torch.memory_format = torch.contiguous_format) -> Any:
    return aten.clone.default(t, memory_format=memory_format)


@_with_session
def _reshape(session: Lowering, t: Tensor, *args: Any, **kwargs: Any) -> Any:
    sizes = session.expected.sizes
    if (view := session.emit_if_unconditional(aten.view.default, t, sizes)) is not None:
        return view
    return session.wrap(session.emit(aten.view.default, (session.unwrap(_contiguous(t)), sizes), {}))


@_with_session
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


@_with_session
def _item(session: Lowering, t: Tensor) -> Any:
    return compilers.local_scalar_dense(t)


_RESHAPES = (
    *(aten.view.default, aten.view_as.default, aten.reshape.default, aten.reshape_as.default),
    *(aten.flatten.using_ints, aten.unflatten.int, aten.ravel.default, compilers.unsafe_view),
)
_CONVERSIONS = (aten.to.dtype, aten.to.device, aten.to.dtype_layout, aten.to.other, aten.type_as.default)
_OWN: dict[OpOverload, Decomposition] = {
    **dict.fromkeys(_RESHAPES, _reshape),
    **dict.fromkeys(_CONVERSIONS, _to),
    aten.contiguous.default: _contiguous,
    aten.item.default: _item,
}
_QUESTIONS = (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default, aten.sym_storage_offset.default)


def _decomposition_in(table: compilers.Decompositions, func: OpOverload) -> Decomposition | None:
    if func in _OWN or func in _QUESTIONS:
        return _OWN.get(func)
    return func.decompose if compilers.is_composite_in_python_too(func) else table.get(func)


@functools.cache
def _core_decomposition(func: OpOverload) -> Decomposition | None:
    if func is aten.scaled_dot_product_attention.default:
        return _attention
    is_kept = torch.Tag.core in func.tags and _torch.is_composite(func) and func not in _OWN
    return None if is_kept else _decomposition_in(compilers.core_decompositions(), func)


def _statistics_decomposition(func: OpOverload) -> Decomposition | None:
    """These lead to operators whose schemas say that they write to the running statistics."""
    has_statistics = any(each.name == "running_mean" for each in _torch.schema_of(func).arguments)
    return func.decompose if has_statistics and compilers.is_composite_in_python_too(func) else None


CORE = Target(_core_decomposition, may_assume=False)
_STATISTICS = Target(_statistics_decomposition, may_assume=False)


def inductor() -> Target:
    """Its table depends on its settings."""
    table = compilers.inductor_decompositions()
    return Target(functools.cache(functools.partial(_decomposition_in, table)), may_assume=True)


def functional(program: _engine.Program) -> tuple[_engine.Program, list[int]]:
    """A program that writes to nothing, and the inputs whose last values follow its outputs."""
    program = program.copy()
    program.inline_decided_branches()
    try:
        return program, program.functionalize()
    except UnsupportedError:
        program = decomposed(program, _STATISTICS)
        return program, program.functionalize()


def lowered(program: _engine.Program, target: Target) -> tuple[_engine.Program, list[int]]:
    """The same in the target's operators. A decomposition may write to tensors of its own."""
    program, updated = functional(program)
    program = decomposed(program, target)
    while program.writes():
        program, more = functional(program)
        program, updated = decomposed(program, target), updated + more
    return program, updated
