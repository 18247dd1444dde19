"""The engine's values as what PyTorch keeps in meta["val"]."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch

from .._capture.declarations import UNBOUNDED
from .._engine import Expression, TensorInfo
from .._torch.fakes import SIZE_PREFIX, FakeWorld, Place, binding_path, functions, product_of, sum_of, sympy

Symbols = Mapping[str, tuple[int, int, int]]  # for each name the least, the most and the example

# sympy and PyTorch would spend milliseconds on simplifying what is already as simple as it gets.
_BUILDERS: dict[str, Callable[..., Any]] = {
    "product": lambda *factors: product_of(factors),
    "add": operator.add,
    "sub": operator.sub,
    "div": lambda a, b: functions.FloatTrueDiv(a, b),
    "pow": lambda base, exponent: sympy.Pow(base, exponent),
    "sqrt": lambda x: functions.FloatPow(x, sympy.Float(0.5)),
    "float": lambda x: functions.ToFloat(x),
    "floordiv": lambda a, b: functions.FloorDiv(a, b, evaluate=False),
    "min": lambda *each: functions.Min(*each, evaluate=False),
    "max": lambda *each: functions.Max(*each, evaluate=False),
    "select": lambda question, then, otherwise: sympy.Piecewise(
        (then, question), (otherwise, True), evaluate=False
    ),
    "and": lambda *each: sympy.And(*each),
    "or": lambda *each: sympy.Or(*each),
}
_COMPARISONS = {"ge": "Ge", "le": "Le", "eq": "Eq", "ne": "Ne"}


def bounds_of(least: int, most: int) -> tuple[int | None, int | None]:
    return None if least < -UNBOUNDED else least, None if most == UNBOUNDED else most


def name_in_pytorch(name: str) -> str:
    """Inductor only takes a size whose name starts as PyTorch's own do."""
    return f"{SIZE_PREFIX}_{name}"


def name_of_user(name: str) -> str:
    return name.removeprefix(name_in_pytorch(""))


class Values:
    """What sympy would not compute exactly, such as int(0.3 * n), becomes a symbol of its own.

    For a back end, each such symbol that depends on no data is an input symbol, which the caller computes.
    """

    def __init__(self, symbols: Symbols, examples: Mapping[str, Any], for_backend: bool) -> None:
        self.world = FakeWorld(for_export=not for_backend)
        self._declared, self._examples, self._for_backend = symbols, dict(examples), for_backend
        self.input_symbols: dict[Expression, Any] = {}
        self._formulas: dict[Expression, Any] = {}
        self._numbers: dict[Expression, Any] = {}
        self._conditionals: dict[Expression, bool] = {}
        self._has_no_example: set[Expression] = set()
        self._layouts: dict[int, tuple[list[Any], list[Any]]] = {}
        self._extents: dict[tuple[int, Any, int], Any] = {}
        self._storages: dict[tuple[int, torch.dtype], Any] = {}  # a plain tensor in each
        self._bindings: dict[Any, tuple[Any, ...]] = {}

    # Formulas

    def is_opaque(self, e: Expression) -> bool:
        """Whether PyTorch gets a symbol in its place.

        Inductor cannot index by a conditional, and PyTorch cannot bound one that asks about another.
        """
        operation, operands, *_ = e.parts()
        if operation == "select":
            return (self._for_backend and e.type is int) or self._has_conditional(operands[0])
        return operation in (None, "symbol")

    def _has_conditional(self, e: Any) -> bool:
        if type(e) is Expression and e not in self._conditionals:
            operation, operands, *_ = e.parts()
            self._conditionals[e] = not self.is_opaque(e) and (
                operation == "select" or any(map(self._has_conditional, operands))
            )
        return type(e) is Expression and self._conditionals[e]

    def _new_symbol(self, e: Expression, place: Place | None) -> Any:
        name, bounds = str(e) if e.parts()[0] else "", (0, 1) if e.type is bool else bounds_of(*e.range)
        example = None if e.type is float or e.depends_on_data else e.evaluate(self._examples)
        if name in self._declared:
            least, most, example = self._declared[name]
            symbol = self.world.input_symbol(name_in_pytorch(name), *bounds_of(least, most), example)
            self.input_symbols[e] = symbol
        elif self._for_backend and example is not None:
            name = f"{SIZE_PREFIX}{len(self.input_symbols)}"
            symbol = self.input_symbols[e] = self.world.input_symbol(name, *bounds, int(example))
        else:
            symbol = self.world.data_symbol(e.type, *bounds, is_bound=place is not None)
            self._has_no_example.add(e)
            if place:
                self._bindings[symbol] = binding_path(place, is_truth=e.type is bool)
        return sympy.Eq(symbol, 1, evaluate=False) if e.type is bool else symbol

    def _formula(self, e: Any, place: Place | None = None) -> Any:
        """It has a place if it stands alone in a node's value."""
        if type(e) is not Expression:
            return sympy.sympify(e)
        if e in self._formulas:
            return self._formulas[e]
        operation, operands, coefficients, constant = e.parts()
        is_new_truth = (
            e.type is bool
            and operation == "ge"
            and operands[0].range == (0, 1)
            and operands[0] not in self._formulas
        )
        if is_new_truth and place and self.is_opaque(operands[0]):
            made = self._new_symbol(e, place)
            self._formulas[operands[0]] = made.lhs
            self._has_no_example.add(operands[0])
        elif operation is None or self.is_opaque(e):
            made = self._new_symbol(e, place)
        else:
            formulas = [self._formula(each) for each in operands]
            if any(type(each) is Expression and each in self._has_no_example for each in operands):
                self._has_no_example.add(e)
            if operation == "sum":
                made = sum_of([*map(operator.mul, coefficients, formulas), sympy.Integer(constant)])
            elif operation in _COMPARISONS:
                made = getattr(sympy, _COMPARISONS[operation])(formulas[0], constant, evaluate=False)
            else:
                made = _BUILDERS[operation](*formulas)
        self._formulas[e] = made
        return made

    def number(self, e: Any, place: Place | None = None) -> Any:
        if type(e) is not Expression:
            return e
        if e not in self._numbers:
            formula = self._formula(e, place)
            example = None if e in self._has_no_example else e.evaluate(self._examples)
            self._numbers[e] = self.world.number(formula, e.type, example)
        return self._numbers[e]

    @staticmethod
    def lacks_example(number: Any) -> bool:
        return type(number) is not bool and number.node.hint is None

    def as_int(self, e: Expression) -> Any:
        """An input symbol that stands for a truth value is 0 or 1."""
        if e.type is not bool:
            return self.number(e)
        return self.world.number(self.input_symbols[e], int, int(bool(e.evaluate(self._examples))))

    def at_least(self, number: Any, least: int) -> Any:
        return self.world.number(sympy.Ge(number.node.expr, least, evaluate=False), bool, True)

    def bit(self, truth: Any) -> Any:
        """1 or 0, for a SymBool."""
        formula = _BUILDERS["select"](truth.node.expr, sympy.Integer(1), sympy.Integer(0))
        return self.world.number(formula, int, None if truth.node.hint is None else int(truth.node.hint))

    # Tensors

    def _extent(self, info: TensorInfo) -> Any:
        """How many bytes its storage needs."""
        key = (info.layout, info.offset, info.dtype.itemsize)
        if key not in self._extents:
            numbers = [*info.sizes, *info.strides, info.offset]
            examples = [self._example(each) for each in numbers]
            example = None if None in examples else max(_span(examples), 0) * info.dtype.itemsize
            if any(type(each) is Expression for each in numbers):
                formulas = [self._formula(each) for each in numbers]
                is_dense = example is not None and _span(examples) == math.prod(examples[: len(info.sizes)])
                span = product_of(formulas[: len(info.sizes)]) if is_dense else _span(formulas)
                example = self.world.number(span * info.dtype.itemsize, int, example)
            self._extents[key] = example
        return self._extents[key]

    def _example(self, e: Any) -> Any:
        return self._numbers[e].node.hint if type(e) is Expression else e

    def tensor(self, info: TensorInfo, item: int | None = None) -> Any:
        if info.layout not in self._layouts:
            self._layouts[info.layout] = (
                [self.number(each, (item, "size", d)) for d, each in enumerate(info.sizes)],
                [self.number(each, (item, "stride", d)) for d, each in enumerate(info.strides)],
            )
        geometry = (*self._layouts[info.layout], self.number(info.offset, (item, "storage_offset", 0)))
        if (base := self._storages.get((info.storage, info.dtype))) is not None:
            return self.world.tensor(base.as_strided(*geometry), info.device)
        base = self._storages[info.storage, info.dtype] = self.world.allocate(
            *geometry, self._extent(info), info.dtype
        )
        return self.world.tensor(base, info.device)

    def like(self, t: torch.Tensor) -> Any:
        """For a weight that the program does not use."""
        geometry = (t.shape, t.stride(), t.storage_offset(), t.untyped_storage().nbytes())
        return self.world.tensor(self.world.allocate(*geometry, t.dtype), t.device)

    def contiguous(self, sizes: Any, dtype: torch.dtype, device: torch.device) -> Any:
        strides = [math.prod(sizes[d + 1 :]) for d in range(len(sizes))]
        n_bytes = math.prod(sizes) * dtype.itemsize
        return self.world.tensor(self.world.allocate(sizes, strides, 0, n_bytes, dtype), device)

    def of_node(self, value: Any) -> tuple[Any, dict[Any, Any]]:
        """Its meta["val"], and its meta["unbacked_bindings"]."""
        self._bindings = {}
        if type(value) is list:
            return [self._single(each, item) for item, each in enumerate(value)], self._bindings
        return self._single(value, None), self._bindings

    def _single(self, value: Any, item: int | None) -> Any:
        if type(value) is list:
            return [self._single(each, None) for each in value]
        return self.tensor(value, item) if type(value) is TensorInfo else self.number(value, (item, None, 0))


def _span(numbers: list[Any]) -> Any:
    """How many elements of a storage the sizes, the strides and the offset in the list reach over."""
    rank = len(numbers) // 2
    return sum((numbers[d] - 1) * numbers[rank + d] for d in range(rank)) + numbers[-1] + 1
