"""Stand-ins for the builtins, and the few functions of modules, that would pin a symbolic number or see through
it.

They are patched into no namespace. Once a function has been seen to need them, it gets a copy of its code for
the time of a trace, which calls them where it called the originals. On plain values they do what the originals
do, so another thread that runs the function meanwhile cannot tell.
"""

import builtins
import dis
import functools
import math
import threading
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import torch

from .. import _torch
from .._fake import frames
from .._fake.nodes import node_of
from .._fake.numbers import compute, is_symbolic
from .._fake.tensor import Fake
from . import bytecode
from .extrema import of_elements
from .logs import Log


def _type_of(thing: Any) -> type:
    if is_symbolic(thing):
        return node_of(thing).type
    return {Fake: torch.Tensor, Log: list}.get(type(thing), type(thing))


def _type(*args: Any, **kwargs: Any) -> Any:
    return _type_of(args[0]) if len(args) == 1 and not kwargs else type(*args, **kwargs)


def _converter(plain: type) -> Callable[..., Any]:
    def convert(*args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or kwargs:
            return plain(*args, **kwargs)
        number = args[0].item() if type(args[0]) is Fake and args[0].numel() == 1 else args[0]
        return compute(plain.__name__, plain, number) if is_symbolic(number) else plain(number)

    return convert


def _extremum(plain: Callable[..., Any]) -> Callable[..., Any]:
    def pair(a: Any, b: Any) -> Any:
        if isinstance(a, torch.Tensor) or isinstance(b, torch.Tensor):
            return of_elements(plain, a, b)
        return compute(plain.__name__, plain, a, b) if is_symbolic(a) or is_symbolic(b) else plain(a, b)

    def extremum(*args: Any, **kwargs: Any) -> Any:
        if kwargs or not args:
            return plain(*args, **kwargs)
        items = list(args[0] if len(args) == 1 else args)
        # Among ints and floats, the result's type depends on which is chosen.
        types = {*map(_type_of, items)}
        has_formula = types == {float} or (items and types <= {int, torch.Tensor})
        return functools.reduce(pair, items) if has_formula else plain(items)

    return extremum


def _len(sized: Any, /) -> Any:
    return sized.shape[0] if type(sized) is Fake and sized.dim() > 0 else len(sized)


def _sqrt(number: Any, /) -> Any:
    return _torch.sym_sqrt(number) if is_symbolic(number) else math.sqrt(number)


def _transcendental(plain: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any) -> Any:
        is_formula = len(args) == 1 and is_symbolic(args[0]) and (plain is not math.log or args[0] > 0)
        return compute(plain.__name__, plain, *args) if is_formula else plain(*args)

    return function


def _power(base: Any, exponent: Any, /) -> Any:
    is_formula = (is_symbolic(base) or is_symbolic(exponent)) and base > 0
    return (base * 1.0) ** exponent if is_formula else math.pow(base, exponent)


def _is_traced(data: Any) -> bool:
    return (
        any(map(_is_traced, data)) if type(data) in (list, tuple) else is_symbolic(data) or type(data) is Fake
    )


def _constructor(plain: Any, dtype: torch.dtype | None) -> Callable[..., Any]:
    """For torch.LongTensor([n, 2]) and its kin, which no mode hears of."""

    def construct(*args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or kwargs or type(args[0]) not in (list, tuple) or not _is_traced(args[0]):
            return plain(*args, **kwargs)
        return torch.tensor(args[0], dtype=dtype or torch.get_default_dtype())

    return construct


_CONSTRUCTORS = {
    "Tensor": None,
    "FloatTensor": torch.float32,
    "IntTensor": torch.int32,
    "LongTensor": torch.int64,
}
_STAND_INS: dict[Any, Callable[..., Any]] = {
    type: _type,
    int: _converter(int),
    float: _converter(float),
    min: _extremum(min),
    max: _extremum(max),
    len: _len,
    math.sqrt: _sqrt,
    math.pow: _power,
    **{each: _transcendental(each) for each in (math.cos, math.sin, math.exp, math.log)},
    **{
        getattr(torch, name): _constructor(getattr(torch, name), dtype) for name, dtype in _CONSTRUCTORS.items()
    },
}
_NAMES = frozenset(each.__name__ for each in _STAND_INS)

# Which code needs them


class _Module(SimpleNamespace):
    """It stands for `math` in math.sqrt(n). A code object's constants must be hashable."""

    __hash__ = object.__hash__  # type: ignore[assignment]


def _calls(code: CodeType, scope: dict[str, Any]) -> Iterator[tuple[bytecode.Chain, Any]]:
    """Each call of something that has a stand-in, and that."""
    for chain in bytecode.uses_of(code).chains:
        if chain.is_called and chain.names[-1] in _NAMES and len(chain.names) <= 2:
            callee = scope.get(chain.names[0], vars(builtins).get(chain.names[0]))
            if len(chain.names) == 2:
                callee = vars(callee).get(chain.names[1]) if isinstance(callee, ModuleType) else None
            if any(callee is each for each in _STAND_INS):
                yield chain, callee


def would_help_at(frame: FrameType, number: int) -> bool:
    """Whether that line of the frame's code calls something that has a stand-in."""
    code = frame.f_code
    if _NAMES.isdisjoint(code.co_names):
        return False
    spans = [range(start, end) for start, end, line in code.co_lines() if line == number]
    offsets = (
        frames.instructions_of(code)[chain.position].offset for chain, _ in _calls(code, frame.f_globals)
    )
    return any(offset in span for offset in offsets for span in spans)


def _is_call_on_self(argument: dis.Instruction, following: dis.Instruction) -> bool:
    return argument.argval in ("self", "cls") and "CALL" in following.opname


def asks_for_types(code: CodeType, scope: dict[str, Any]) -> bool:
    """Whether it calls type(), other than on `self` or for the message of an exception."""
    if "type" not in code.co_names:
        return False
    positions = (chain.position for chain, callee in _calls(code, scope) if callee is type)
    return any(
        not _is_call_on_self(*following[1:3]) and frames.statement_end(following) != "RAISE_VARARGS"
        for following in (frames.instructions_of(code)[position:] for position in positions)
    )


def contains(outer: CodeType, inner: CodeType) -> bool:
    nested = (each for each in outer.co_consts if type(each) is CodeType)
    return outer is inner or any(contains(each, inner) for each in nested)


# Copies of code


class _ByIdentity:
    """A map from code objects, which themselves compare by their contents. It keeps none of them alive."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[CodeType], CodeType]] = {}

    def get(self, code: CodeType) -> CodeType | None:
        entry = self._entries.get(id(code))
        return entry[1] if entry else None

    def set(self, code: CodeType, value: CodeType) -> None:
        key = id(code)
        self._entries[key] = weakref.ref(code, lambda _: self._entries.pop(key, None)), value


_copies = _ByIdentity()  # of the code of each function that needs stand-ins
_originals: dict[
    int, "weakref.ref[CodeType]"
] = {}  # by the ids of those copies, and of the code nested in them
_lock = threading.RLock()
_borrowers: dict[FunctionType, set[object]] = {}  # the traces for which a function now has its copy


def original_of(code: CodeType) -> CodeType:
    original = _originals.get(id(code))
    return (original and original()) or code


def _copy(code: CodeType, scope: dict[str, Any]) -> CodeType:
    constants: dict[int, object] = {
        chain.position: _Module(**{chain.names[1]: _STAND_INS[callee]})
        if chain.names[1:]
        else _STAND_INS[callee]
        for chain, callee in _calls(code, scope)
    }
    copy = bytecode.with_constants(code, constants)
    nested = (_copy(each, scope) if type(each) is CodeType else each for each in copy.co_consts)
    return _as_copy_of(code, copy.replace(co_consts=tuple(nested)))


def _as_copy_of(code: CodeType, copy: CodeType) -> CodeType:
    _originals[id(copy)] = weakref.ref(code)
    weakref.finalize(copy, _originals.pop, id(copy), None)
    return copy


def offer(function: FunctionType) -> None:
    """From now on, traces give it stand-ins."""
    with _lock:
        code = original_of(function.__code__)
        if not _copies.get(code):
            _copies.set(code, _copy(code, function.__globals__))


def offer_global(function: Any, name: str, stand_in: object) -> None:
    """From now on, traces give it that in the place of one of its globals."""
    code = function.__code__
    constants = {each.position: stand_in for each in bytecode.uses_of(code).chains if each.names[0] == name}
    _copies.set(code, _as_copy_of(code, bytecode.with_constants(code, constants)))


def _redirect(*args: Any, **kwargs: Any) -> Any:
    return offer(*args, **kwargs)  # Each copy of this code has a constant in the place of that name.


def offer_replacement(function: Any, replacement: Callable[..., Any]) -> None:
    """From now on, traces call that instead. It gets a copy of the function, which has no closure, first."""
    code, template = function.__code__, _redirect.__code__
    own = FunctionType(code, function.__globals__, function.__name__, function.__defaults__)
    own.__kwdefaults__ = function.__kwdefaults__
    constants: dict[int, object] = {
        bytecode.uses_of(template).chains[0].position: functools.partial(replacement, own)
    }
    _copies.set(code, _as_copy_of(code, bytecode.with_constants(template, constants)))


class Loans:
    """The functions that have stand-ins for one trace."""

    def __init__(self) -> None:
        self.functions: list[FunctionType] = []

    def lend_if_offered(self, function: FunctionType, code: CodeType) -> None:
        if copy := _copies.get(code):
            with _lock:
                self.functions.append(function)
                _borrowers.setdefault(function, set()).add(self)
                function.__code__ = copy

    def end(self) -> None:
        with _lock:
            for function in self.functions:
                _borrowers.get(function, set()).discard(self)
                if not _borrowers.get(function):
                    function.__code__ = original_of(function.__code__)
                    _borrowers.pop(function, None)
