"""A session: the modes that bring PyTorch's calls to the engine, and the fake values that come back."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NoReturn

import torch
from torch.overrides import TorchFunctionMode

from .. import _engine, _torch
from .._errors import ShapeError, UnsupportedError
from .._torch import OpOverload, aten
from . import frames
from .nodes import SYMBOLIC, Node, node_of
from .numbers import WRAPPERS, Bool, for_caller, is_symbolic
from .stops import Refusal, Stop
from .tensor import Fake

# Only symshape's code runs under an operator, and a profile hook halves its speed. From Python 3.12 on it does
# not, and each change of the hook instruments all code again.
_PAUSES_HOOK = sys.version_info < (3, 12)
_RUN_OTHER_CODE = frozenset((FunctionType, _torch.HigherOrderOperator))

Rule = Callable[[_engine.Tracer, list[Any]], Any]


@dataclass(frozen=True)
class Overrides:
    """What a session does above the dispatcher. But for the last, each callable takes the session first."""

    functions: Mapping[Any, Callable[..., Any]]  # each in the place of one of PyTorch's, with its arguments
    call_other: Callable[[Session, Any, tuple[Any, ...], dict[str, Any]], Any]
    preparations: Mapping[str, Callable[..., None]]  # by name, what comes before an ATen operator
    borrow_rule: Callable[[OpOverload, Overrides], Rule]  # for an operator that the engine does not know


@dataclass(frozen=True)
class _Operator:
    path: str
    aten_name: str  # empty in another namespace
    written: list[tuple[int, str]]  # the place and the name of each parameter that it writes to
    statistics: list[int]  # the places of those that it updates in training, though its schema does not say so
    training: int | None  # the place of that flag
    returns: list[Any]
    is_composite: bool  # Only such an operator can give back its argument, as contiguous() may.


@functools.cache
def _operator(func: OpOverload) -> _Operator:
    schema = _torch.schema_of(func)
    params = list(enumerate(schema.arguments))
    return _Operator(
        path=f"torch.ops.{aten.lift_fresh_copy.default if func is aten.lift_fresh.default else func}",
        aten_name=_torch.stem_of(func) if func.namespace == "aten" else "",
        written=[(i, param.name) for i, param in params if param.alias_info and param.alias_info.is_write],
        statistics=[
            i
            for i, param in params
            if param.name in ("running_mean", "running_var") and "backward" not in schema.name
        ],
        training=next((i for i, param in params if param.name in ("training", "use_input_stats")), None),
        returns=schema.returns,
        is_composite=_torch.is_composite(func),
    )


def _for_parser(number: Any) -> Any:
    """PyTorch's parser takes its own class faster than a subclass."""
    return torch.SymInt(number.node) if is_symbolic(number) else number


def _tensors_in(arguments: list[Any]) -> list[torch.Tensor]:
    lists = (each if isinstance(each, list | tuple) else [each] for each in arguments)
    return [t for each in lists for t in each if t is not None]


def _takes(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _own_hook() -> Any:
    """A profiler's hook is left alone: one that is written in C could not be put back."""
    hook = sys.getprofile()
    return hook if type(getattr(hook, "__self__", None)) is _engine.Hook else None


class DispatchMode(_torch.DispatchMode):
    def __init__(self, session: Session) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.session = session

    def __torch_dispatch__(self, func: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for cls in types:
            if cls is not Fake and _torch.is_traceable_subclass(cls):
                self.session.note_subclass(cls)
                return NotImplemented
        hook = _own_hook() if _PAUSES_HOOK else None
        try:
            if hook:
                sys.setprofile(None)
            return self.session.dispatch(func, args, kwargs or {})
        finally:
            if hook:
                sys.setprofile(hook)


class FunctionMode(TorchFunctionMode):
    def __init__(self, session: Session) -> None:
        self.session = session

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        session, kwargs = self.session, kwargs or {}
        if not session.is_open:  # Ctrl-C has cut short PyTorch's own handling of its stack of modes.
            return func(*args, **kwargs)
        is_unwatched = (
            _PAUSES_HOOK and not session.with_autograd and _RUN_OTHER_CODE.isdisjoint(type(func).__mro__)
        )
        hook = _own_hook() if is_unwatched else None
        try:
            if hook:
                sys.setprofile(None)
            result = session.call(func, args, kwargs)
        except Exception as error:
            session.on_error(error, func, args, kwargs)
            raise
        finally:
            if hook:
                sys.setprofile(hook)
        if type(result) in SYMBOLIC:  # PyTorch has made it
            result = session.with_own_numbers(result)
        return for_caller(result, sys._getframe(1)) if type(result) is Bool else result


class Session:
    """It records nothing; a Recorder does. Without autograd, composite operators reach the engine whole."""

    def __init__(self, engine: _engine.Tracer, overrides: Overrides, with_autograd: bool = False) -> None:
        self.engine, self.overrides, self.with_autograd = engine, overrides, with_autograd
        self.function_mode, self.dispatch_mode = FunctionMode(self), DispatchMode(self)
        self.layouts: dict[
            int, tuple[torch.Size, tuple[Any, ...]]
        ] = {}  # sizes and strides, by Fake.layout_key
        self._parsed_layouts: dict[int, list[list[Any]]] = {}
        self.is_open, self.thread = True, threading.get_ident()
        self.follows_example = False
        self.dtypes: set[torch.dtype] = set()  # of the fake tensors so far
        self.devices: set[torch.device] = set()  # likewise
        self.stopped: Stop | None = None  # It is kept, since a bare `except` may swallow it.
        engine.unwrap_with(self.unwrap)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        below = contextlib.nullcontext() if self.with_autograd else _torch.below_autograd()
        with below, self.function_mode, self.dispatch_mode:
            yield

    def is_intercepting(self) -> bool:
        """False while real kernels run."""
        return self.dispatch_mode in _torch.dispatch_modes()

    def stop(self, stop: Stop) -> NoReturn:
        self.stopped = self.stopped or stop
        raise self.stopped

    def refuse_soon(self, reason: str, source: str | None = None) -> Stop:
        """For where raising would leave something half done."""
        source = source or frames.source()
        self.stopped = self.stopped or Refusal(f"{source}: {reason}" if source else reason)
        return self.stopped

    def refuse(self, reason: str, source: str | None = None) -> NoReturn:
        raise self.refuse_soon(reason, source)

    # Numbers

    def number(self, value: Any) -> Any:
        if type(value) is not _engine.Expression:
            return value
        return WRAPPERS[value.type](Node(self, value))

    def with_own_numbers(self, result: Any) -> Any:
        """For sizes or strides that PyTorch has made."""
        if type(result) in (torch.Size, tuple) and any(type(each) is torch.SymInt for each in result):
            return type(result)([self.with_own_numbers(each) for each in result])
        is_ours = type(result) in SYMBOLIC and type(result.node) is Node
        return self.number(result.node.value) if is_ours else result

    def note_settling(self, number: Any) -> None:
        """It is about to take its pinned value for good."""

    def is_unsettled(self, number: Any) -> bool:
        """Whether a rule could not go by the example, or should not."""
        return bool(self.engine.unobserved(number))

    def takes_general_path(self) -> bool:
        """Whether to pass over a special case that the example is in, and so save its condition."""
        return False

    @contextlib.contextmanager
    def following_example(self) -> Iterator[None]:
        """No general path is taken within this."""
        outer, self.follows_example = self.follows_example, True
        try:
            yield
        finally:
            self.follows_example = outer

    def guard(self, question: Any) -> bool:
        known = self.engine.decide(question)
        if known is not None:
            return known
        return self.engine.guard(question, frames.source())

    def guard_or(self, question: Any, fallback: bool) -> bool:
        """For Python code that offers an answer to go by where the question is open."""
        return self.guard(question)

    def pin(self, value: Any) -> Any:
        """The example's value, which is from now on a condition."""
        if type(value) is not _engine.Expression:
            return value
        example = self.engine.example(value)
        self.guard(self.engine.arithmetic("python::eq", value, example))
        return example

    def require(self, statement: Any) -> bool:
        try:
            self.engine.require(statement, frames.source())
        except ShapeError:
            return False
        return True

    # Tensors

    def unwrap(self, thing: Any) -> Any:
        if type(thing) is Fake:
            return thing.value
        if is_symbolic(thing):
            return node_of(thing).value
        return self.adopt(thing) if isinstance(thing, torch.Tensor) else None

    def adopt(self, real: torch.Tensor) -> Any:
        options = {"dtype": real.dtype, "device": real.device}
        return self.engine.call("aten.empty_strided.default", (real.shape, real.stride()), options, None)

    def fake(self, value: _engine.Tensor) -> Fake:
        key, dtype, device, offset = self.engine.describe(value)
        self.dtypes.add(dtype)
        if device not in self.devices:
            self.devices.add(device)
            self.note_device(device)
        if key not in self.layouts:
            sizes, strides = ([self.number(n) for n in each] for each in self.engine.layout(value))
            self.layouts[key] = torch.Size(sizes), tuple(strides)
            self._parsed_layouts[key] = [[_for_parser(n) for n in each] for each in (sizes, strides)]
        fake: Fake = _torch.make_wrapper_subclass(
            Fake, *self._parsed_layouts[key], self.number(offset), dtype=dtype, device=device, storage_size=0
        )
        fake.value, fake.layout_key, fake.is_detached = value, key, not torch.is_grad_enabled()
        fake.origin = None
        self.follow(fake)
        return fake

    def wrap(self, result: Any) -> Any:
        if type(result) is list:
            return [self.wrap(each) for each in result]
        return self.fake(result) if type(result) is _engine.Tensor else self.number(result)

    def refresh(self, written: Any) -> None:
        """An operator such as t_() may have changed its sizes."""
        if type(written) is Fake and self.has_new_layout(written):
            self.renew_metadata(written)

    def has_new_layout(self, fake: Fake) -> bool:
        return bool(self.engine.describe(fake.value)[0] != fake.layout_key)

    def renew_metadata(self, fake: Fake) -> None:
        now = self.fake(fake.value)
        with _torch.without_modes(), _torch.without_torch_dispatch():
            fake.data = now
        fake.layout_key = now.layout_key

    # Calls

    def note_write(self, written: torch.Tensor, operands: tuple[Any, ...]) -> None:
        """An operator is about to write to a tensor."""

    def follow(self, fake: Fake) -> None:
        """It is new, or stands for another node than before."""

    def takes_attachment(self) -> bool:
        """Whether something can be hung on autograd's graph here."""
        return True

    def note_device(self, device: torch.device) -> None:
        """The first fake tensor on it is about to be made."""

    def note_subclass(self, cls: type) -> None:
        """An operator is about to go to the __torch_dispatch__() of a tensor subclass."""

    def on_error(self, error: Exception, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """A call of one of PyTorch's functions is about to raise in the traced code."""

    def call(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if override := self.overrides.functions.get(func):
            try:
                return override(self, *args, **kwargs)
            except TypeError:
                # An argument that the override does not know is PyTorch's to judge.
                if _takes(override, (self, *args), kwargs):
                    raise
        return self.overrides.call_other(self, func, args, kwargs)

    def apply(self, path: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.engine.call(path, args, kwargs, frames.source())

    def op(self, func: OpOverload, *args: Any, **kwargs: Any) -> Any:
        """Calls func, if possible past PyTorch's parser, which makes constants of some numbers."""
        if self.with_autograd or _torch.is_any_autocast_enabled():
            return func(*args, **kwargs)
        return self.dispatch(func, args, kwargs)

    def dispatch(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        operator = _operator(func)
        if operator.aten_name in self.overrides.preparations:
            self.overrides.preparations[operator.aten_name](self, *args, **kwargs)
        written = [args[i] if i < len(args) else kwargs.get(name) for i, name in operator.written]
        targets = _tensors_in(written) if written else []
        for each in targets:
            self.note_write(each, args)
        if operator.statistics and (operator.training is None or args[operator.training]):
            for each in _tensors_in([args[i] for i in operator.statistics]):
                self.note_write(each, ())
        try:
            result = self.apply(operator.path, args, kwargs)
        except UnsupportedError as error:
            if "no example value" in str(error):  # PyTorch's own rule would guess.
                raise
            if _torch.makes_strided_nested_tensor(func):
                self.refuse("it makes a strided nested tensor")
            if operator.is_composite:
                with self.dispatch_mode:
                    return func.decompose(*args, **kwargs)
            self.engine.register(str(_torch.schema_of(func)), self.overrides.borrow_rule(func, self.overrides))
            result = self.apply(operator.path, args, kwargs)
        for each in targets:
            self.refresh(each)
        if operator.is_composite and not written and (argument := self.given_back(result, args)) is not None:
            return argument
        return self._returned(operator.returns, result, written)

    def given_back(self, result: Any, args: tuple[Any, ...]) -> Any:
        """The argument that the last call's result is, or None."""
        is_candidate = type(result) is _engine.Tensor and args and isinstance(args[0], torch.Tensor)
        return args[0] if is_candidate and self.engine.is_same(result, args[0]) else None

    def _returned(self, returns: list[Any], result: Any, written: list[Any]) -> Any:
        """The engine's result as the dispatcher wants it."""
        if written and returns and returns[0].alias_info:
            return written[0] if len(returns) == 1 else tuple(written[-len(returns) :])
        result = self.wrap(result)
        if type(result) is Bool and returns[0].type.kind() == "BoolType":
            return bool(result)
        return tuple(result) if len(returns) > 1 else result
