"""Stand-ins for the builtins that make a constant of a symbolic number.

They go into one module's globals for the time of a trace, and only after a line there has been seen to use that
builtin where a condition arose. The trace then starts again.
"""

import builtins
import dis
import functools
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from ._symbolic import SYMBOLIC


class NeedsStandIns(BaseException):
    def __init__(self, scope: dict[str, Any], names: set[str]) -> None:
        self.scope, self.names = scope, names


def _converter(plain: type, symbolic: type, convert: Callable[[Any], Any]) -> type:
    class Meta(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, (plain, symbolic))

        def __subclasscheck__(cls, subclass: type) -> bool:
            return issubclass(subclass, plain)

        def __eq__(cls, other: object) -> bool:
            return other is plain or other is cls

        def __hash__(cls) -> int:
            return hash(plain)

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            number = (
                args[0].item()
                if len(args) == 1 and isinstance(args[0], torch.Tensor)
                else args[0]
                if args
                else None
            )
            if isinstance(number, torch.SymBool):
                number = torch.SymInt(number.node.sym_int())
            return convert(number) if isinstance(number, SYMBOLIC) else plain(*args, **kwargs)

    return Meta(plain.__name__, (plain,), {})


def _extremum(plain: Callable[..., Any], symbolic: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def extremum(*args: Any, **kwargs: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        numbers = not kwargs and all(
            isinstance(item, int | float | torch.SymInt | torch.SymFloat) for item in items
        )
        if numbers and any(isinstance(item, SYMBOLIC) for item in items):
            return functools.reduce(symbolic, items)
        return plain(items, **kwargs)

    return extremum


def _len(sized: Any) -> Any:
    return sized.shape[0] if isinstance(sized, torch.Tensor) and sized.dim() > 0 else len(sized)


STAND_INS = {
    "int": _converter(int, torch.SymInt, torch.sym_int),
    "float": _converter(float, torch.SymFloat, torch.sym_float),
    "min": _extremum(builtins.min, torch.sym_min),
    "max": _extremum(builtins.max, torch.sym_max),
    "len": _len,
}


def check_line(frame: FrameType) -> None:
    """Raises NeedsStandIns if the frame's current line uses one of the builtins as it is."""
    if STAND_INS.keys().isdisjoint(frame.f_code.co_names):
        return
    spans = [range(start, end) for start, end, line in frame.f_code.co_lines() if line == frame.f_lineno]
    loads = (each for each in dis.get_instructions(frame.f_code) if each.opname == "LOAD_GLOBAL")
    names = {each.argval for each in loads if any(each.offset in span for span in spans)}
    if missing := names & (STAND_INS.keys() - frame.f_globals.keys()):
        raise NeedsStandIns(frame.f_globals, missing)
