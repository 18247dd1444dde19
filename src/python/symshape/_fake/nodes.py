"""The node behind a torch.SymInt, SymFloat or SymBool, over the engine's expressions instead of sympy's."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, Protocol, cast

import torch

from .. import _torch
from .._engine import Expression, Tracer

SYMBOLIC = (torch.SymInt, torch.SymBool, torch.SymFloat)


class Asker(Protocol):
    """What a number needs of its session, where Python wants an answer."""

    engine: Tracer
    is_open: bool
    thread: int

    def number(self, value: Any) -> Any: ...
    def guard(self, question: Any) -> bool: ...
    def guard_or(self, question: Any, fallback: bool) -> bool: ...
    def pin(self, value: Any) -> Any: ...
    def require(self, statement: Any) -> bool: ...
    def note_settling(self, number: Any) -> None: ...
    def takes_general_path(self) -> bool: ...


def _operator(name: str) -> Callable[..., Node]:
    name = f"python::{name}"

    def apply(self: Node, *others: Node) -> Node:
        session = self.session
        return Node(session, session.engine.arithmetic(name, self.value, *[each.value for each in others]))

    return apply


def _layout_question(question: Callable[..., Any], *memory_format: torch.memory_format) -> Callable[..., Node]:
    def ask(self: Node, sizes: list[Node], strides: list[Node]) -> Node:
        layout = ([node.value for node in each] for each in (sizes, strides))
        return Node(self.session, question(self.session.engine, *layout, *memory_format))

    return ask


class Node(_torch.SymNode):
    """Its methods are those that PyTorch calls, in Python and in C++."""

    __slots__ = ("is_int", "maybe_as_int", "session", "type", "value")

    def __init__(self, session: Asker, value: Any) -> None:
        self.session, self.value = session, value
        self.type = value.type if type(value) is Expression else type(value)
        # C++ calls these for each size of each operand, so they are functions in C too.
        self.is_int = (self.type is int).__bool__
        self.maybe_as_int: Callable[[], int | None] = value.__index__ if type(value) is int else type(None)

    def wrap_int(self, constant: Any) -> Node:
        return Node(self.session, constant)

    wrap_float = wrap_bool = wrap_int

    def clone(self) -> Node:
        return self

    def is_bool(self) -> bool:
        return self.type is bool

    def is_float(self) -> bool:
        return self.type is float

    def is_nested_int(self) -> bool:
        return False

    def is_constant(self) -> bool:
        """PyTorch unwraps what says so, but only knows how for ints and bools. A ragged size insists."""
        if type(self.value) is Expression:
            return sys._getframe(1).f_code.co_filename.endswith(_torch.NESTED_INT_FILE)
        return self.type is not float

    def is_symbolic(self) -> bool:
        return type(self.value) is Expression

    def has_hint(self) -> bool:
        return not self.session.engine.unobserved(self.value)

    @property
    def hint(self) -> Any:
        return self.session.engine.example(self.value) if self.has_hint() else None

    def decide(self) -> bool | None:
        return self.session.engine.decide(self.value)

    def guard_bool(self, *place: Any) -> bool:
        return self.session.guard(self.value)

    def guard_or(self, fallback: bool) -> bool:
        return self.session.guard_or(self.value, fallback)

    def guard_int(self, *place: Any) -> Any:
        return self.session.pin(self.value)

    bool_ = guard_size_oblivious = guard_bool
    int_ = constant_int = guard_float = guard_int

    def expect_true(self, *place: Any) -> bool:
        return self.session.require(self.value)

    def statically_known_true(self, *place: Any) -> bool:
        return self.decide() is True

    def guard_or_false(self, *place: Any) -> bool:
        """PyTorch asks this where the path for False is right at all sizes, or checks that it is."""
        known = self.decide()
        if known is not None:
            return known
        return bool(self.hint) and not self.session.takes_general_path() and self.guard_bool()

    def guard_or_true(self, *place: Any) -> bool:
        return not self.sym_not().guard_or_false()

    def round(self, digits: int | None = None) -> Node:
        return (
            _operator("round")(self) if digits is None else self.wrap_float(round(self.guard_float(), digits))
        )

    def is_integer(self) -> Node:
        return self.eq(self.floor())

    def __repr__(self) -> str:
        return (
            repr(self.value)
            if self.session.is_open or not self.is_symbolic()
            else "a number of a trace that has ended"
        )

    str = __repr__

    add, sub, mul, mod, neg, pos, abs = map(_operator, ("add", "sub", "mul", "mod", "neg", "pos", "abs"))
    eq, ne, lt, le, gt, ge = map(_operator, ("eq", "ne", "lt", "le", "gt", "ge"))
    floor, ceil, trunc, lshift, rshift = map(_operator, ("floor", "ceil", "trunc", "lshift", "rshift"))
    sym_min, sym_max, sym_int, sym_float = map(_operator, ("min", "max", "int", "float"))
    sym_not, sym_ite, sym_sqrt, bitwise_xor = map(_operator, ("not_", "ite", "sqrt", "xor"))
    sym_and = and_ = bitwise_and = _operator("and_")
    sym_or = or_ = bitwise_or = _operator("or_")
    truediv = int_truediv = float_truediv = _operator("truediv")
    floordiv = int_floordiv = _operator("floordiv")
    pow = float_pow = pow_by_natural = _operator("pow")

    is_contiguous = _layout_question(Tracer.is_contiguous, torch.contiguous_format)
    is_channels_last_contiguous_2d = _layout_question(Tracer.is_contiguous, torch.channels_last)
    is_channels_last_contiguous_3d = _layout_question(Tracer.is_contiguous, torch.channels_last_3d)
    is_channels_last_strides_2d = _layout_question(Tracer.suggests_format, torch.channels_last)
    is_channels_last_strides_3d = _layout_question(Tracer.suggests_format, torch.channels_last_3d)
    is_non_overlapping_and_dense = _layout_question(Tracer.is_dense)


def node_of(number: torch.SymInt | torch.SymBool | torch.SymFloat) -> Node:
    return cast(Node, number.node)
