"""The functions that would turn a size into its example value if PyTorch were left to call them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map

from . import _indexing
from ._errors import UnsupportedError
from ._symbolic import SYMBOLIC, node_of

if TYPE_CHECKING:
    from ._session import Session

aten = torch.ops.aten
MAX_PINNED_ELEMENTS = 64
OVERRIDES: dict[Any, Callable[..., Any]] = {
    Tensor.__getitem__: _indexing.get_item,
    Tensor.__setitem__: _indexing.set_item,
}


class NeedsAutograd(BaseException):
    """The program looks at gradients, so it is traced again with autograd. No `except Exception` stops this."""


def _overrides(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(override: Callable[..., Any]) -> Callable[..., Any]:
        OVERRIDES.update(dict.fromkeys(functions, override))
        return override

    return register


# Reading elements


@_overrides(Tensor.item)
def _item(session: Session, t: Tensor) -> Any:
    return session.dispatch(aten.item.default, (t,), {})


@_overrides(Tensor.tolist)
def _tolist(session: Session, t: Tensor) -> Any:
    if t.dim() == 0:
        return _item(session, t)
    return [_tolist(session, session.op(aten.select.int, t, 0, i)) for i in range(t.shape[0])]


OVERRIDES[Tensor.__bool__] = lambda session, t: bool(_item(session, t) != 0)
OVERRIDES[Tensor.__float__] = lambda session, t: float(_item(session, t))
OVERRIDES[Tensor.__int__] = lambda session, t: int(_item(session, t))
OVERRIDES[Tensor.__index__] = lambda session, t: _item(session, t).__index__()


@_overrides(Tensor.numpy, Tensor.__array__)
def _numpy(session: Session, t: Tensor, *args: Any, **kwargs: Any) -> Any:
    """NumPy cannot be traced, so each element becomes a condition."""
    from ._session import without_modes

    if t.numel() > MAX_PINNED_ELEMENTS:
        raise UnsupportedError(f"{session.source()}: what NumPy does with a tensor cannot be traced")
    elements = tree_map(
        lambda each: session.pin(session.unwrap(each)) if isinstance(each, SYMBOLIC) else each,
        _tolist(session, t),
    )
    with without_modes():
        return torch.tensor(elements, dtype=t.dtype).numpy()


OVERRIDES[Tensor.__deepcopy__] = lambda session, t, memo: t.detach().clone()


@_overrides(Tensor.contiguous)
def _contiguous(session: Session, t: Tensor, **kwargs: Any) -> Any:
    """PyTorch would ask whether there is anything to do."""
    return session.op(aten.contiguous.default, t, **kwargs)


# Tensors of sizes


def _literal(session: Session, make: Callable[..., Tensor], data: Any, *args: Any, **kwargs: Any) -> Tensor:
    def nested(item: Any) -> Any:
        return [nested(each) for each in item] if isinstance(item, list | tuple) else item

    def stand_in(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            return torch.zeros((), dtype=leaf.dtype)
        return (0, False, 0.0)[node_of(leaf).kind] if isinstance(leaf, SYMBOLIC) else leaf

    from ._session import without_modes

    leaves = tree_leaves(nested(data))
    if isinstance(data, Tensor) or not any(isinstance(leaf, (Tensor, *SYMBOLIC)) for leaf in leaves):
        return make(data, *args, **kwargs)
    device, requires_grad = kwargs.pop("device", None), kwargs.pop("requires_grad", False)
    with without_modes():
        model = make(tree_map(stand_in, nested(data)), *args, **kwargs)
    options: dict[str, Any] = {
        "dtype": model.dtype,
        "device": model.device if device is None else torch.device(device),
    }
    elements = [
        leaf.detach().reshape(()).to(**options)
        if isinstance(leaf, Tensor)
        else session.op(aten.scalar_tensor.default, leaf, **options)
        for leaf in leaves
    ]
    result = torch.stack(elements) if model.dim() > 0 else elements[0]
    return (result.view(model.shape) if model.dim() > 1 else result).requires_grad_(requires_grad)


OVERRIDES[torch.tensor] = lambda session, *args, **kwargs: _literal(session, torch.tensor, *args, **kwargs)
OVERRIDES[torch.as_tensor] = lambda session, *args, **kwargs: _literal(
    session, torch.as_tensor, *args, **kwargs
)


@_overrides(Tensor.new_tensor)
def _new_tensor(
    session: Session, t: Tensor, data: Any, dtype: Any = None, device: Any = None, **kwargs: Any
) -> Tensor:
    return _literal(session, torch.tensor, data, dtype=dtype or t.dtype, device=device or t.device, **kwargs)


@_overrides(F.interpolate)
def _interpolate(
    session: Session,
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    n = input.dim() - 2

    def each(numbers: Any) -> list[Any]:
        numbers = numbers if isinstance(numbers, list | tuple) else [numbers] * n
        return [_item(session, number) if isinstance(number, Tensor) else number for number in numbers]

    exact = mode == "nearest-exact"
    name = f"{'_' * (exact or antialias)}upsample_{mode.replace('-', '_')}{n}d{'_aa' * antialias}"
    if size is not None or scale_factor is None or len(factors := each(scale_factor)) != n:
        return F.interpolate(
            input, size and each(size), scale_factor, mode, align_corners, recompute_scale_factor, antialias
        )
    sizes = [
        torch.sym_int(length * torch.sym_float(factor))
        for length, factor in zip(input.shape[2:], factors, strict=True)
    ]
    if (
        recompute_scale_factor
        or not hasattr(aten, name)
        or (mode.startswith("nearest") and align_corners is not None)
    ):
        return F.interpolate(input, sizes, None, mode, align_corners, None, antialias)
    corners = [] if mode.startswith("nearest") else [bool(align_corners)]
    result: Tensor = session.op(
        getattr(aten, name).default, input, sizes, *corners, *map(torch.sym_float, factors)
    )
    return result


# Autograd


def _with_autograd(func: Callable[..., Any], only_if_enabled: bool = False) -> Callable[..., Any]:
    def override(session: Session, *args: Any, **kwargs: Any) -> Any:
        from ._session import Fake

        asks_nothing = only_if_enabled and (
            type(args[0]) is not Fake or args[0].is_detached or not session.may_need_gradients()
        )
        if not session.with_autograd and not asks_nothing:
            raise NeedsAutograd
        return func(*args, **kwargs)

    return override


for _function in (Tensor.register_hook, Tensor.retain_grad):
    OVERRIDES[_function] = _with_autograd(_function)
for _getter in (getattr(Tensor, name).__get__ for name in ("requires_grad", "grad_fn")):
    OVERRIDES[_getter] = _with_autograd(_getter, only_if_enabled=True)


def _differentiating(func: Callable[..., Any]) -> Callable[..., Any]:
    def override(session: Session, *args: Any, **kwargs: Any) -> Any:
        if not session.with_autograd:
            raise NeedsAutograd
        with session.differentiating():
            return func(*args, **kwargs)

    return override


for _function in (Tensor.backward, torch.autograd.backward, torch.autograd.grad):
    OVERRIDES[_function] = _differentiating(_function)


# Everything else

# These take something other than what their operator does, or give back their argument.
_NOT_OPERATORS = {"to", "type", "new", "cuda", "cpu", "contiguous", "size", "stride", "sym_size", "as_subclass"}


_OVERRIDDEN_NAMES = {"as_tensor", "contiguous", "item", "tensor", "tolist"}


@functools.cache
def _path_of(func: Any) -> str | None:
    """How a graph would call a function of PyTorch's parser that only gives new tensors and views."""
    name = func.__name__
    if name.endswith("_") or name in _NOT_OPERATORS:
        return None
    if isinstance(func, MethodDescriptorType):
        return f"torch.Tensor.{name}"
    return f"{func.__module__}.{name}" if (func.__module__ or "").startswith("torch") else None


def _has_symbolic_number(args: Any) -> bool:
    for arg in args:
        if isinstance(arg, Tensor):
            if torch._C.TensorBase.dim(arg) == 0 and not arg.is_floating_point():
                return True
        elif isinstance(arg, SYMBOLIC) or (isinstance(arg, list | tuple) and _has_symbolic_number(arg)):
            return True
    return False


def _may_go_straight(session: Session, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if "out" in kwargs or kwargs.get("requires_grad") or torch._C._is_any_autocast_enabled():
        return False
    if torch._C._len_torch_function_stack() or not _has_symbolic_number((*args, *kwargs.values())):
        return False
    return not session.with_autograd or not any(
        getattr(arg, "requires_grad", 0) for arg in tree_leaves((args, kwargs))
    )


@functools.cache
def _opened(func: FunctionType) -> FunctionType | None:
    """A mode is off inside the function that it is asked about. This is a copy that does not ask, for one of
    PyTorch's functions that makes calls with overrides."""
    helpers = (func.__globals__.get(name) for name in func.__code__.co_names)
    names = (name for each in (func, *helpers) if type(each) is FunctionType for name in each.__code__.co_names)
    if func.__module__ not in ("torch.nn.functional", "torch.functional") or _OVERRIDDEN_NAMES.isdisjoint(
        names
    ):
        return None
    asking = {name: lambda *args: False for name in func.__globals__ if name.startswith("has_torch_function")}
    copy = FunctionType(
        func.__code__, func.__globals__ | asking, func.__name__, func.__defaults__, func.__closure__
    )
    copy.__kwdefaults__ = func.__kwdefaults__
    return copy


def call(session: Session, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """PyTorch's parser wants a constant wherever a schema says `int`, so symbolic numbers go past it."""
    if override := OVERRIDES.get(func):
        return override(session, *args, **kwargs)
    if type(func) is FunctionType and not torch._C._len_torch_function_stack() and (opened := _opened(func)):
        with session.function_mode:
            return opened(*args, **kwargs)
    path = _path_of(func) if isinstance(func, BuiltinFunctionType | MethodDescriptorType) else None
    if not path or func.__name__ in _PREPARATIONS or not _may_go_straight(session, args, kwargs):
        return func(*args, **kwargs)
    try:
        result = session.wrap(session.apply(path, args, kwargs))
    except UnsupportedError:
        return func(*args, **kwargs)
    return getattr(torch.return_types, func.__name__, tuple)(result) if type(result) is list else result


# How many results these give, or how many dimensions, cannot stay open if it depends on data.


def _settle(session: Session, *numbers: Any) -> None:
    for number in numbers:
        if isinstance(number, SYMBOLIC) and session.engine.unobserved(number):
            session.pin(node_of(number).value)


def _settle_split(session: Session, t: Tensor, size: Any, dim: int = 0) -> None:
    if not isinstance(size, list | tuple) and t.dim() > 0:
        _settle(session, (t.shape[dim] + size - 1) // torch.sym_max(size, 1))


def _settle_squeeze(session: Session, t: Tensor, dim: Any = None) -> None:
    dims = range(t.dim()) if dim is None else dim if isinstance(dim, list | tuple) else [dim]
    _settle(session, *(t.shape[d] == 1 for d in dims if t.dim() > 0))


_PREPARATIONS: dict[str, Callable[..., None]] = {
    "unbind": lambda session, t, dim=0: _settle(session, *t.shape[dim:][:1]),
    "chunk": lambda session, t, chunks, dim=0: _settle(session, *t.shape[dim:][:1]),
    "split": _settle_split,
    "squeeze": _settle_squeeze,
    "squeeze_": _settle_squeeze,
}


@functools.cache
def describe(func: OpOverload) -> tuple[str, list[tuple[int, str]], Callable[..., None] | None]:
    """An operator's path, the parameters that it writes to, and what to do before it."""
    params = enumerate(func._schema.arguments)
    writes = [(i, param.name) for i, param in params if param.alias_info and param.alias_info.is_write]
    path = "torch.ops.aten.lift_fresh_copy.default" if func is aten.lift_fresh.default else f"torch.ops.{func}"
    return path, writes, _PREPARATIONS.get(func._opname) if func.namespace == "aten" else None
