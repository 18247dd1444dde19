"""PyTorch's argument parser wants a constant wherever a schema says `int`, so symbolic numbers go past it."""

import functools
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType
from typing import Any

import torch
from torch import Tensor

from .. import _torch
from .._errors import UnsupportedError
from .._fake.nodes import SYMBOLIC
from .._fake.session import Session
from .._fake.tensor import Fake

_NOT_OPERATORS = {
    # These take something other than what their operator does, or give back their argument.
    *("to", "type", "new", "cuda", "cpu", "contiguous", "size", "stride", "sym_size", "as_subclass"),
    # These write to their arguments.
    *("batch_norm", "native_batch_norm", "instance_norm"),
}

# One of PyTorch's Python functions is opened if it uses one of these.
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
    """An integer tensor without dimensions counts, since it may stand for a number."""
    for arg in args:
        if isinstance(arg, Tensor):
            if _torch.rank_of(arg) == 0 and not arg.is_floating_point():
                return True
        elif isinstance(arg, SYMBOLIC) or (isinstance(arg, list | tuple) and _has_symbolic_number(arg)):
            return True
    return False


def _may_skip_parser(session: Session, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether there is a need to, and nothing between the parser and the engine has a part in the call."""
    if "out" in kwargs or kwargs.get("requires_grad") or _torch.is_any_autocast_enabled():
        return False
    if (
        _torch.count_function_modes()
        or _torch.is_transformed()
        or not _has_symbolic_number((*args, *kwargs.values()))
    ):
        return False
    return not session.with_autograd or not any(
        getattr(arg, "requires_grad", False) for arg in _torch.pytree.tree_leaves((args, kwargs))
    )


@functools.cache
def _opened(func: FunctionType) -> FunctionType | None:
    """A mode is off inside the function that it is asked about, so that one is opened if it needs overrides."""
    if func.__module__ not in ("torch.nn.functional", "torch.functional"):
        return None
    helpers = (func.__globals__.get(name) for name in func.__code__.co_names)
    names = (name for each in (func, *helpers) if type(each) is FunctionType for name in each.__code__.co_names)
    return None if _OVERRIDDEN_NAMES.isdisjoint(names) else without_asking(func)


@functools.cache
def without_asking(func: FunctionType) -> FunctionType:
    """A copy that does not ask the mode about itself, and so can be run with the mode on."""
    asking = {name: lambda *args: False for name in func.__globals__ if name.startswith("has_torch_function")}
    copy = FunctionType(
        func.__code__, func.__globals__ | asking, func.__name__, func.__defaults__, func.__closure__
    )
    copy.__kwdefaults__ = func.__kwdefaults__
    return copy


def call(session: Session, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls any function of PyTorch's that has no override of its own."""
    if type(func) is FunctionType and not _torch.count_function_modes() and (opened := _opened(func)):
        with session.function_mode:
            return opened(*args, **kwargs)
    if _torch.is_profiler_operator(func):
        with _torch.without_modes():
            return func(*args, **kwargs)
    path = _path_of(func) if isinstance(func, BuiltinFunctionType | MethodDescriptorType) else None
    if (
        not path
        or func.__name__ in session.overrides.preparations
        or not _may_skip_parser(session, args, kwargs)
    ):
        return func(*args, **kwargs)
    try:
        value = session.apply(path, args, kwargs)
    except UnsupportedError:
        return func(*args, **kwargs)
    if (argument := session.given_back(value, args)) is not None:
        return argument
    result = session.wrap(value)
    return getattr(torch.return_types, func.__name__, tuple)(result) if type(result) is list else result


def _contiguous(session: Session, t: Tensor, **kwargs: Any) -> Any:
    """PyTorch would ask whether there is anything to do."""
    if session.with_autograd and type(t) is Fake and not t.requires_grad and session.takes_general_path():
        return session.dispatch(_torch.aten.contiguous.default, (t,), kwargs)
    return session.op(_torch.aten.contiguous.default, t, **kwargs)


FUNCTIONS: dict[Any, Callable[..., Any]] = {Tensor.contiguous: _contiguous}
