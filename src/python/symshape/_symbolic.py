"""The node behind a torch.SymInt, SymFloat or SymBool, over the engine's expressions instead of sympy's."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
import torch.fx.experimental.sym_node  # It gives torch.SymInt its operators.

from ._engine import Value

if TYPE_CHECKING:
    from ._session import Session

INT, BOOL, FLOAT = range(3)
SYMBOLIC = (torch.SymInt, torch.SymBool, torch.SymFloat)
KINDS = {int: INT, bool: BOOL, float: FLOAT}

CONTIGUOUS_IN, SUGGESTS, DENSE = range(3)
ROW_MAJOR, CHANNELS_LAST, CHANNELS_LAST_3D = 0, 2, 3


def _operator(name: str) -> Callable[..., Node]:
    name = f"python::{name}"

    def apply(self: Node, *others: Node) -> Node:
        session = self.session
        return Node(session, session.engine.arithmetic(name, self.value, *[each.value for each in others]))

    return apply


def _layout_question(question: int, memory_format: int) -> Callable[..., Node]:
    def ask(self: Node, *lists: list[Node]) -> Node:
        values = ([node.value for node in each] for each in lists)
        return Node(self.session, self.session.engine.layout_is(question, memory_format, *values))

    return ask


class Node:
    __slots__ = ("kind", "session", "value")
    shape_env = None

    def __init__(self, session: Session, value: Any) -> None:
        self.session, self.value = session, value
        self.kind = session.engine.type_of(value) if type(value) is Value else KINDS[type(value)]

    def wrap_int(self, constant: Any) -> Node:
        return Node(self.session, constant)

    wrap_float = wrap_bool = wrap_int

    def clone(self) -> Node:
        return self

    def is_int(self) -> bool:
        return self.kind == INT

    def is_bool(self) -> bool:
        return self.kind == BOOL

    def is_float(self) -> bool:
        return self.kind == FLOAT

    def is_nested_int(self) -> bool:
        return False

    def is_constant(self) -> bool:
        """PyTorch unwraps what says so, but only knows how for ints and bools."""
        return type(self.value) is not Value and self.kind != FLOAT

    def is_symbolic(self) -> bool:
        return type(self.value) is Value

    def maybe_as_int(self) -> int | None:
        return self.value if type(self.value) is int else None

    def has_hint(self) -> bool:
        return not self.session.engine.unobserved(self.value)

    @property
    def hint(self) -> Any:
        return self.session.engine.example(self.value) if self.has_hint() else None

    def guard_bool(self, *place: Any) -> bool:
        return self.session.guard(self.value)

    def guard_int(self, *place: Any) -> Any:
        return self.session.pin(self.value)

    bool_ = guard_size_oblivious = guard_bool
    int_ = guard_float = guard_int

    def expect_true(self, *place: Any) -> bool:
        return self.session.require(self.value)

    def statically_known_true(self, *place: Any) -> bool:
        return self.session.engine.decide(self.value) is True

    def guard_or_false(self, *place: Any) -> bool:
        """PyTorch asks this where the path for False is right at all sizes, or checks that it is."""
        known = self.session.engine.decide(self.value)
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
        return self.session.engine.text(self.value)

    str = _graph_repr = __repr__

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

    is_contiguous = _layout_question(CONTIGUOUS_IN, ROW_MAJOR)
    is_channels_last_contiguous_2d = _layout_question(CONTIGUOUS_IN, CHANNELS_LAST)
    is_channels_last_contiguous_3d = _layout_question(CONTIGUOUS_IN, CHANNELS_LAST_3D)
    is_channels_last_strides_2d = _layout_question(SUGGESTS, CHANNELS_LAST)
    is_channels_last_strides_3d = _layout_question(SUGGESTS, CHANNELS_LAST_3D)
    is_non_overlapping_and_dense = _layout_question(DENSE, ROW_MAJOR)
