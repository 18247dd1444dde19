"""Fake tensors whose operators the engine answers, and the modes that bring PyTorch's calls to it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch
from torch._ops import OpOverload
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from . import _engine, _fallback, _functions
from ._errors import ShapeError, UnsupportedError
from ._symbolic import SYMBOLIC, Node

aten = torch.ops.aten
LIBRARIES = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parent}/", contextlib.__file__)


class Fake(torch.Tensor):
    value: _engine.Value
    layout_key: int
    is_detached: bool
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, func: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        raise RuntimeError(f"{func} got a fake tensor that is left over from a trace")

    def __repr__(self, **options: Any) -> str:  # type: ignore[override]
        return f"Fake({self.dtype}, {list(self.shape)})"


@contextlib.contextmanager
def without_modes() -> Iterator[None]:
    modes = [torch._C._pop_torch_function_stack() for _ in range(torch._C._len_torch_function_stack())]
    try:
        with _disable_current_modes(), torch._C._DisableAutocast():
            yield
    finally:
        for mode in reversed(modes):
            torch._C._push_on_torch_function_stack(mode)


class DispatchMode(TorchDispatchMode):
    def __init__(self, session: Session) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.session = session

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise PyTorch imports Dynamo to wrap each call."""
        return False

    def __torch_dispatch__(self, func: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.session.dispatch(func, args, kwargs or {})


class FunctionMode(TorchFunctionMode):
    def __init__(self, session: Session) -> None:
        self.session = session

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _functions.call(self.session, func, args, kwargs or {})


class Session:
    """It records nothing; a Recorder does. Without autograd, composite operators reach the engine whole."""

    def __init__(self, engine: _engine.Tracer, with_autograd: bool = False) -> None:
        self.engine, self.with_autograd = engine, with_autograd
        self.function_mode, self.dispatch_mode = FunctionMode(self), DispatchMode(self)
        self.layouts: dict[int, list[list[Any]]] = {}
        self.is_library: dict[CodeType, bool] = {}
        engine.unwrap_with(self.unwrap)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        below = contextlib.nullcontext() if self.with_autograd else torch._C._AutoDispatchBelowADInplaceOrView()
        with below, self.function_mode, self.dispatch_mode:
            yield

    # Where the user's code is

    def user_frame(self) -> FrameType | None:
        frame: FrameType | None = sys._getframe(2)
        while frame:
            code = frame.f_code
            if code not in self.is_library:
                self.is_library[code] = code.co_filename.startswith(LIBRARIES)
            if not self.is_library[code]:
                break
            frame = frame.f_back
        return frame

    def source(self) -> str | None:
        frame = self.user_frame()
        return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None

    # Numbers

    def number(self, value: Any) -> Any:
        if type(value) is not _engine.Value:
            return value
        node = Node(self, value)
        return SYMBOLIC[node.kind](node)

    def before_guard(self, value: Any) -> None:
        """An open question about `value` is about to be answered at the example."""

    def takes_general_path(self) -> bool:
        """Whether to pass over a special case that the example is in, and so save its condition."""
        return False

    def guard(self, question: Any) -> bool:
        known = self.engine.decide(question)
        if known is not None:
            return known
        self.before_guard(question)
        return self.engine.guard(question, self.source())

    def pin(self, value: Any) -> Any:
        """The example's value, which is from now on a condition."""
        if type(value) is not _engine.Value:
            return value
        self.before_guard(value)
        example = self.engine.example(value)
        self.guard(self.engine.arithmetic("python::eq", value, example))
        return example

    def require(self, statement: Any) -> bool:
        try:
            self.engine.require(statement, self.source())
        except ShapeError:
            return False
        return True

    # Tensors

    def unwrap(self, thing: Any) -> Any:
        if type(thing) is Fake:
            return thing.value
        if isinstance(thing, SYMBOLIC):
            return thing.node.value
        return self.adopt(thing) if isinstance(thing, torch.Tensor) else None

    def adopt(self, real: torch.Tensor) -> Any:
        options = {"dtype": real.dtype, "device": real.device}
        return self.engine.call("aten.empty_strided.default", (real.shape, real.stride()), options, None)

    def fake(self, value: _engine.Value) -> Fake:
        key, dtype, device, offset = self.engine.describe(value)
        if key not in self.layouts:
            self.layouts[key] = [[self.number(n) for n in each] for each in self.engine.layout(value)]
        sizes, strides = self.layouts[key]
        fake: Fake = torch.Tensor._make_wrapper_subclass(
            Fake, sizes, strides, self.number(offset), dtype=dtype, device=device, storage_size=0
        )
        fake.value, fake.layout_key, fake.is_detached = value, key, not torch.is_grad_enabled()
        return fake

    def wrap(self, result: Any) -> Any:
        if type(result) is list:
            return [self.wrap(each) for each in result]
        if type(result) is not _engine.Value:
            return result
        return self.fake(result) if result.is_tensor else self.number(result)

    def refresh(self, written: Any) -> None:
        """An operator such as t_() may have changed its sizes."""
        for fake in written if isinstance(written, list | tuple) else [written]:
            if type(fake) is Fake and self.engine.describe(fake.value)[0] != fake.layout_key:
                now = self.fake(fake.value)
                with without_modes(), torch._C._DisableTorchDispatch():
                    fake.data = now
                fake.layout_key = now.layout_key

    # Calls

    def may_need_gradients(self) -> bool:
        return False

    def differentiating(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def note_write(self, written: Any) -> None:
        """An operator is about to write to a tensor, or to each in a list."""

    def apply(self, path: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.engine.call(path, args, kwargs, self.source())

    def op(self, func: OpOverload, *args: Any, **kwargs: Any) -> Any:
        """func(*args, **kwargs), past PyTorch's parser where that may be, since it makes constants of some numbers."""
        if self.with_autograd or torch._C._is_any_autocast_enabled():
            return func(*args, **kwargs)
        return self.dispatch(func, args, kwargs)

    def dispatch(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        path, writes, prepare = _functions.describe(func)
        if prepare:
            prepare(self, *args, **kwargs)
        written = [args[i] if i < len(args) else kwargs.get(name) for i, name in writes]
        for each in written:
            self.note_write(each)
        try:
            result = self.apply(path, args, kwargs)
        except UnsupportedError:
            if _fallback.decomposes(func):
                with self.dispatch_mode:
                    return func.decompose(*args, **kwargs)
            self.engine.register(str(func._schema), _fallback.rule_for(func, Session))
            result = self.apply(path, args, kwargs)
        for each in written:
            self.refresh(each)
        returns = func._schema.returns
        if written and returns and returns[0].alias_info:
            return written[0] if len(returns) == 1 else tuple(written[-len(returns) :])
        result = self.wrap(result)
        if type(result) is torch.SymBool and returns[0].type.kind() == "BoolType":
            return bool(result)
        return tuple(result) if len(returns) > 1 else result
