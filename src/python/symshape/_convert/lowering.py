"""Decomposing a program into a smaller set of operators, by making its calls again for a new tracer.

The decompositions are PyTorch's own, and run on symshape's fake tensors. The steps that one takes are kept, and
serve for each later call with the same sizes, strides and constants.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .. import _engine, _torch
from .._capture.calls import as_call, follow
from .._errors import Error, ShapeError, UnsupportedError
from .._fake.session import Session
from .._fake.stops import Stop
from .._overrides import OVERRIDES
from .._torch import OpOverload, aten, compilers
from .steps import Steps, key_of, map_values

# It takes the Lowering, and then the operator's arguments.
Decomposition = Callable[..., Any]

# The operators of calls that stay whole, as their decompositions have failed or would fix a size, and why.
Kept = dict[OpOverload, str]

# A functional program cannot tell these apart, and the second takes any strides.
RESHAPE_OF_VIEW = {
    aten.view.default: aten.reshape.default,
    aten.view_as.default: aten.reshape_as.default,
    compilers.unsafe_view: aten.reshape.default,
}


@dataclass(frozen=True)
class Target:
    """A set of operators."""

    decomposition_of: Callable[[OpOverload], Decomposition | None]  # None for one that is in the set
    may_assume: bool  # of the input sizes; else a decomposition that asks about them becomes a cond

    def keeping(self, kept: Kept) -> "Target":
        return Target(lambda func: None if func in kept else self.decomposition_of(func), self.may_assume)


@dataclass
class Expected:
    """What the call that is being decomposed gives, for one of its tensors."""

    sizes: list[Any]
    strides: list[Any] | None  # None if they rest on a layout condition
    dtype: torch.dtype
    device: torch.device


class _Undecided(Stop):
    def __init__(self, question: Any) -> None:
        self.question = question


@functools.cache
def _path_of(func: OpOverload) -> str:
    return f"torch.ops.{func}"


class Lowering(Session):
    def __init__(self, target: Target) -> None:
        super().__init__(_engine.Tracer(), OVERRIDES)
        self.target = target
        self.kept: Kept = {}
        self.expected: Any = None  # an Expected, or a list of them
        self._source: str | None = None
        self._memo: dict[Any, Steps] = {}
        self._log: list[tuple[OpOverload, Any, Any, Any]] = []  # the calls of the present decomposition
        self._n_branches = 0
        self._has_changed_strides = False

    # What decompositions ask

    def takes_general_path(self) -> bool:
        return not self.target.may_assume

    def guard_or(self, question: Any, fallback: bool) -> bool:
        known = self.engine.decide(question)
        if known is None and self.target.may_assume and not question.depends_on_data:
            return self.guard(question)
        return fallback if known is None else known

    def guard(self, question: Any) -> bool:
        if (known := self.engine.decide(question)) is not None:
            return known
        if self.target.may_assume and not question.depends_on_data:
            return self.engine.guard(question, self._source)
        self.stop(_Undecided(question))

    def pin(self, value: Any) -> Any:
        if type(value) is not _engine.Expression:
            return value
        least, most = self.engine.bounds(value) if value.type is int else (0, 1)
        if least is not None and least == most:
            return least
        if not self.target.may_assume or value.depends_on_data:
            raise UnsupportedError(f"PyTorch's decomposition needs a constant for {value}")
        return super().pin(value)

    def require(self, statement: Any) -> bool:
        try:
            self.engine.require(statement, self._source)
        except ShapeError:
            return False
        return True

    def adopt(self, real: torch.Tensor) -> Any:
        """A decomposition has made it of Python's numbers."""
        with _torch.without_modes():
            elements = real.flatten().tolist()
        options = {"dtype": real.dtype, "device": real.device}
        pieces = [self.lower(aten.full.default, ([1], each), options) for each in elements]
        return self.lower(
            aten.view.default, (self.lower(aten.cat.default, (pieces,), {}), list(real.shape)), {}
        )

    def dispatch(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if func is aten.lift_fresh.default:
            return self.wrap(self.unwrap(args[0]))
        outer, schema = self.expected, _torch.schema_of(func)
        result = self.lower(func, *map_values((args, kwargs), self._unwrapped))
        self.expected = outer
        given = dict(zip((each.name for each in schema.arguments), args, strict=False)) | kwargs
        written = [
            given.get(each.name) for each in schema.arguments if each.alias_info and each.alias_info.is_write
        ]
        for each in written:
            self.refresh(each)
        return self._returned(schema.returns, result, written)

    def _unwrapped(self, thing: Any) -> Any:
        value = self.unwrap(thing)
        return thing if value is None else value

    # Calls, on the engine's values

    def emit(self, func: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        try:
            result = self.engine.call(_path_of(func), tuple(args), kwargs, self._source)
        except UnsupportedError:
            self.engine.register(str(_torch.schema_of(func)), self.overrides.borrow_rule(func, self.overrides))
            result = self.engine.call(_path_of(func), tuple(args), kwargs, self._source)
        self._log.append((func, args, kwargs, result))
        return result

    def emit_if_unconditional(self, func: OpOverload, *args: Any) -> Any:
        """None, and nothing is recorded, if the call does not hold at all sizes."""
        try:
            result = self.emit(func, map_values(args, self._unwrapped), {})
        except ShapeError:
            return None
        if self.engine.is_unconditional():
            return self.wrap(result)
        self._retract()
        return None

    def _retract(self) -> None:
        self.engine.retract()
        self._log.pop()

    def lower(self, func: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        decomposition = self.target.decomposition_of(func)
        if not decomposition:
            return self.emit(func, args, kwargs)
        key, tensors = key_of(self.engine, func, args, kwargs)
        if steps := self._memo.get(key):
            return steps.take(self.emit, tensors)
        first, n_branches = len(self._log), self._n_branches
        result = self._on_both_sides(functools.partial(self._decompose, decomposition, func, args, kwargs))
        if n_branches == self._n_branches and (steps := Steps.of(tensors, self._log[first:], result)):
            self._memo[key] = steps
        return result

    def _expectation(self, value: Any) -> Any:
        if type(value) is list:
            return [self._expectation(each) for each in value]
        if type(value) is not _engine.Tensor:
            return None
        (sizes, strides), (_, dtype, device, _) = self.engine.layout(value), self.engine.describe(value)
        return Expected(sizes, strides if self.engine.has_sure_strides(value) else None, dtype, device)

    def _decompose(self, decomposition: Decomposition, func: OpOverload, args: Any, kwargs: Any) -> Any:
        expected = None
        if not _torch.schema_of(func).is_mutable:
            whole = self.emit(RESHAPE_OF_VIEW.get(func, func), args, kwargs)
            is_idle = (
                type(whole) is _engine.Tensor
                and type(args[0]) is _engine.Tensor
                and self.engine.is_same(whole, args[0])
            )
            expected = self._expectation(whole)
            self._retract()
            if is_idle:
                return args[0]
        self.expected = expected
        fake_args, fake_kwargs = map_values((args, kwargs), self.wrap)
        with self.dispatch_mode:
            result = decomposition(self, *fake_args, **fake_kwargs)
        if self.stopped:
            raise self.stopped
        if result is NotImplemented:
            return self.emit(func, args, kwargs)
        return self._conformed(map_values(result, self._unwrapped), expected)

    def _conformed(self, result: Any, expected: Any) -> Any:
        """With the kernel's dtype and strides, on which later views and the caller may rely."""
        if isinstance(result, list | tuple):
            each_expected = (
                expected if type(expected) is list and len(expected) == len(result) else [None] * len(result)
            )
            return list(map(self._conformed, result, each_expected))
        if type(result) is not _engine.Tensor or not expected or expected.strides is None:
            return result
        sizes, strides = self.engine.layout(result)
        long_dims = [d for d, size in enumerate(expected.sizes) if size != 1]
        if sizes != expected.sizes or 0 in sizes or all(strides[d] == expected.strides[d] for d in long_dims):
            return result
        if not self.engine.is_dense(expected.sizes, expected.strides):
            return result
        order = self._order_of(expected)
        permuted = self.lower(aten.permute.default, (result, order), {})
        packed = self.lower(aten.contiguous.default, (permuted,), {})
        return self.lower(aten.permute.default, (packed, [order.index(d) for d in range(len(order))]), {})

    def _order_of(self, dense: Expected) -> list[int]:
        """Its dimensions, outermost first."""
        assert dense.strides
        order = [d for d, size in enumerate(dense.sizes) if size == 1]
        span: Any = 1
        while len(order) < len(dense.sizes):
            inner = next(d for d, stride in enumerate(dense.strides) if d not in order and stride == span)
            order.append(inner)
            span = self.engine.arithmetic("python::mul", span, dense.sizes[inner])
        return order[::-1]

    # Subgraphs

    def _body(self, premise: Any, work: Callable[[], Any]) -> tuple[int, Any]:
        """What holds in it need not hold outside, so it has steps and fake layouts of its own."""
        outer, self._memo = self._memo, dict(self._memo)
        self._n_branches += 1
        self.engine.open_body(premise)
        outputs: Any = []
        try:
            outputs = work()
        finally:
            number, self._memo = self.engine.close_body(outputs), outer
        return number, outputs

    def _row_major(self, value: Any) -> Any:
        """PyTorch's tools only take a cond whose sides agree in the order of their strides. The copy is made
        here, so that the calls after it are lowered for the strides that they will meet."""
        if type(value) is not _engine.Tensor:
            return value
        sizes, strides = self.engine.layout(value)
        is_row_major = self.engine.is_contiguous(sizes, strides, torch.contiguous_format)
        if self.engine.has_sure_strides(value) and self.engine.decide(is_row_major):
            return value
        self._has_changed_strides = True
        return self.emit(aten.clone.default, (value,), {"memory_format": torch.contiguous_format})

    def _on_both_sides(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except _Undecided as stop:
            question, self.stopped = stop.question, None
        if self.target.may_assume:
            raise UnsupportedError(f"PyTorch's decomposition asks whether {question}, which depends on data")
        premises, results = (question, self.engine.arithmetic("python::not_", question)), list[Any]()

        def side() -> list[Any]:
            results.append(self._on_both_sides(work))
            return [self._row_major(each) for each in _as_list(results[-1]) if each is not None]

        bodies = []
        for premise, opposite in (premises, premises[::-1]):
            try:
                bodies.append(self._body(premise, side))
            except (Error, RuntimeError, ValueError, IndexError):
                self.engine.assume(opposite, self._source)
                return self._on_both_sides(work)
        choices = [[[i] for i in range(len(outputs))] for _, outputs in bodies]
        merged = iter(self.engine.merge(question, bodies[0][0], bodies[1][0], choices, True, self._source)[0])
        items = [None if each is None else next(merged) for each in _as_list(results[0])]
        return items if type(results[0]) is list else items[0]

    def _follow(self, subgraph: _engine.Subgraph, operands: Sequence[Any]) -> Any:
        outputs = follow(subgraph, self.perform, *operands)
        return list(outputs) if type(outputs) is tuple else outputs

    def _cond(self, predicate: Any, then: Any, otherwise: Any, operands: Sequence[Any]) -> Any:
        premise = self.engine.arithmetic("python::ne", predicate, 0)
        if (known := self.engine.decide(premise)) is not None:
            return self._follow(then if known else otherwise, operands)

        def outputs_of(side: _engine.Subgraph) -> Any:
            return map_values(self._follow(side, operands), self._row_major)

        source, opposite = self._source, self.engine.arithmetic("python::not_", premise)
        sides = ((premise, then), (opposite, otherwise))
        bodies = [self._body(holds, functools.partial(outputs_of, side))[0] for holds, side in sides]
        return self.engine.call_with_bodies("higher_order::cond", [premise], bodies, [], source)

    def _loop(self, name: str, args: Sequence[Any]) -> Any:
        """Its arguments are its subgraphs, lists of what they get anew in each round, and what they capture."""
        subgraphs = [each for each in args if type(each) is _engine.Subgraph]
        *varying, captured = args[len(subgraphs) :]
        source = self._source

        def round_of(subgraph: _engine.Subgraph) -> Any:
            are_rows = [name != "while_loop" and each is varying[-1] for each in varying]
            given = [
                self.engine.parameter(each, rows)
                for models, rows in zip(varying, are_rows, strict=True)
                for each in models
            ]
            return self._follow(subgraph, [*given, *captured])

        bodies = [self._body(True, functools.partial(round_of, each))[0] for each in subgraphs]
        return self.engine.call_with_bodies(f"higher_order::{name}", [], bodies, varying, source)

    # Nodes

    def perform(self, node: _engine.Node) -> Any:
        """Its arguments are values of the new tracer."""
        assert node.operator
        (function, args), (namespace, name, _) = as_call(node), node.operator.split(".")
        self._source = node.source
        self.engine.enter_scope(node.scope)
        if function is None or function is operator.getitem:
            return function(*args) if function else args[0]
        if namespace == "python":
            return self.engine.arithmetic(f"python::{name}", *args)
        if namespace == "higher_order":
            return self._cond(*args) if name == "cond" else self._loop(name, args)
        if node.asserts:
            (self.engine.require if node.asserts == "required" else self.engine.assume)(args[0], node.source)
            return None
        assert isinstance(function, OpOverload)
        if self._has_changed_strides and name.startswith("as_strided"):
            raise UnsupportedError(
                f"{node.source or node.name}: {name}() follows a branch whose results lose their strides"
            )
        try:
            return self.lower(function, args, node.kwargs)
        except (RuntimeError, ValueError, IndexError) as error:
            if not self.target.decomposition_of(function):
                raise
            self.stopped = None
            self.kept.setdefault(function, f"{node.source or node.name}: {str(error).splitlines()[0]}")
            return self.emit(function, args, node.kwargs)
        finally:
            self._log.clear()


def _as_list(result: Any) -> list[Any]:
    return result if type(result) is list else [result]


def decomposed(program: _engine.Program, target: Target) -> tuple[_engine.Program, Kept]:
    session = Lowering(target)
    try:
        with _torch.without_modes(), _torch.below_autograd(), compilers.python_dispatcher(), torch.no_grad():
            inputs, values = iter(session.engine.take_inputs_of(program)), list[Any]()
            for i in range(len(program)):
                node = program.node(i, values)
                values.append(session.perform(node) if node.operator else next(inputs))
            result = session.engine.finish(program.outputs(values))
    finally:
        session.is_open = False
        session.engine.close()
    result.remove_unused()
    return result, session.kept
