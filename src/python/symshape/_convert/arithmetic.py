"""Arithmetic on sizes in a form that each of PyTorch's tools computes exactly.

An archive has no floor() or float32, sympy rearranges floats, and ONNX has Python's floats in 32 bits and
rounds a quotient of ints toward zero. So floats that decide an int or a branch are computed in float64 tensors.
"""

import math
import operator
from typing import Any

import torch
from torch import fx

from .. import _torch
from .._capture.calls import f32
from .._engine import Expression
from .._torch import aten, compilers
from .annotated import inferred
from .values import Values

CPU = torch.device("cpu")
FLOAT64_DIGITS, MAX_FLOAT32_EXPONENT = 53, 126
DTYPES: dict[type, torch.dtype] = {int: torch.int64, float: torch.float64, bool: torch.bool}

_ON_TENSORS: dict[Any, Any] = {
    operator.add: aten.add.Tensor,
    operator.sub: aten.sub.Tensor,
    operator.mul: aten.mul.Tensor,
    operator.truediv: aten.div.Tensor,
    operator.floordiv: aten.floor_divide.default,
    operator.mod: aten.remainder.Tensor,
    operator.pow: aten.pow.Tensor_Tensor,
    operator.neg: aten.neg.default,
    operator.abs: aten.abs.default,
    operator.xor: aten.bitwise_xor.Tensor,
    operator.lt: aten.lt.Tensor,
    operator.le: aten.le.Tensor,
    operator.gt: aten.gt.Tensor,
    operator.ge: aten.ge.Tensor,
    operator.eq: aten.eq.Tensor,
    operator.ne: aten.ne.Tensor,
    torch.sym_min: aten.minimum.default,
    torch.sym_max: aten.maximum.default,
    torch.sym_ite: aten.where.self,
    _torch.sym_sqrt: aten.sqrt.default,
    math.floor: aten.floor.default,
    math.ceil: aten.ceil.default,
    round: aten.round.default,
    math.cos: aten.cos.default,
    math.sin: aten.sin.default,
    math.exp: aten.exp.default,
    math.log: aten.log.default,
}
_CONVERSIONS = (f32, torch.sym_float, torch.sym_int, math.trunc)
_NOT_IN_ARCHIVES = (f32, operator.abs, operator.xor, math.cos, math.sin, math.exp, math.log)


def kind_of(number: Any) -> type:
    value = inferred(number)
    return value.type if type(value) is Expression else type(value)


def is_arithmetic(node: fx.Node) -> bool:
    is_operator = isinstance(node.target, _torch.OpOverload | _torch.HigherOrderOperator)
    return node.op == "call_function" and not is_operator and node.target is not operator.getitem


def remove_unused_arithmetic(graph: fx.Graph) -> None:
    for node in reversed(graph.nodes):
        is_needed = node.users or "unbacked_bindings" in node.meta
        if not is_needed and (is_arithmetic(node) or node.target is aten.sym_size.int):
            graph.erase_node(node)


class Editor:
    """Adds calls to an annotated graph, each before a node and with its source line."""

    def __init__(self, values: Values) -> None:
        self.values = values

    def call(self, before: fx.Node, target: Any, args: tuple[Any, ...], value: Any, **kwargs: Any) -> fx.Node:
        with before.graph.inserting_before(before):
            made = before.graph.call_function(target, args, kwargs)
        made.meta |= {key: before.meta[key] for key in ("stack_trace", "symshape_scope") if key in before.meta}
        made.meta["val"] = value
        return made

    def copy(self, before: fx.Node, t: fx.Node) -> fx.Node:
        fake = t.meta["val"]
        value = self.values.contiguous(fake.shape, fake.dtype, fake.device)
        return self.call(before, aten.clone.default, (t,), value, memory_format=torch.contiguous_format)

    def scalar(
        self, before: fx.Node, target: Any, args: tuple[Any, ...], of: torch.dtype, **kwargs: Any
    ) -> fx.Node:
        """A call that gives a tensor of that dtype without dimensions."""
        return self.call(before, target, args, self.values.contiguous((), of, CPU), **kwargs)

    def as_tensor(self, before: fx.Node, number: Any, dtype: torch.dtype) -> fx.Node:
        if dtype is torch.bool and isinstance(number, fx.Node):
            bit = self.call(before, torch.sym_ite, (number, 1, 0), self.values.bit(number.meta["val"]))
            return self.scalar(before, aten.ne.Scalar, (self.as_tensor(before, bit, torch.int64), 0), dtype)
        if type(number) is float and math.isfinite(number) and f32(number) != number:
            return self._exact_constant(before, number)
        return self.scalar(before, aten.scalar_tensor.default, (number,), dtype, dtype=dtype, device=CPU)

    def _exact_constant(self, before: fx.Node, number: float) -> fx.Node:
        """ONNX would round it to float32, so it is an int64 times powers of two that float32 holds."""
        fraction, exponent = math.frexp(number)
        digits = self.as_tensor(before, int(math.ldexp(fraction, FLOAT64_DIGITS)), torch.int64)
        result, exponent = self.cast(before, digits, torch.float64), exponent - FLOAT64_DIGITS
        while exponent:
            step = max(-MAX_FLOAT32_EXPONENT, min(exponent, MAX_FLOAT32_EXPONENT))
            factor = self.as_tensor(before, math.ldexp(1, step), torch.float64)
            result = self.scalar(before, aten.mul.Tensor, (result, factor), torch.float64)
            exponent -= step
        return result

    def cast(self, before: fx.Node, t: fx.Node, dtype: torch.dtype) -> fx.Node:
        return (
            t if t.meta["val"].dtype is dtype else self.scalar(before, _torch.to_copy, (t,), dtype, dtype=dtype)
        )


def read_instead(node: fx.Node, t: fx.Node) -> None:
    node.target, node.args = compilers.local_scalar_dense, (t,)


class _Rewriter(Editor):
    def __init__(self, values: Values) -> None:
        super().__init__(values)
        self._tensors: dict[fx.Node, fx.Node] = {}

    def _operand(self, before: fx.Node, number: Any, dtype: torch.dtype) -> fx.Node:
        if number in self._tensors:
            return self.cast(before, self._tensors[number], dtype)
        if isinstance(number, fx.Node) and kind_of(number) is float and is_arithmetic(number):
            return self._computed(number)
        return self.as_tensor(before, number, dtype)

    def _computed(self, node: fx.Node) -> fx.Node:
        """The value of an arithmetic node as a tensor."""
        kind, kinds = kind_of(node), [kind_of(each) for each in node.args]
        common = torch.float64 if float in (kind, *kinds) else DTYPES[kind]
        dtypes = [torch.bool if (node.target, i) == (torch.sym_ite, 0) else common for i in range(len(kinds))]
        operands = tuple(
            self._operand(node, each, dtype) for each, dtype in zip(node.args, dtypes, strict=True)
        )
        if node.target in _CONVERSIONS:
            result = self.cast(node, operands[0], torch.float32) if node.target is f32 else operands[0]
        else:
            result = self.scalar(
                node, _ON_TENSORS[node.target], operands, torch.bool if kind is bool else common
            )
        self._tensors[node] = self.cast(node, result, DTYPES[kind])
        return self._tensors[node]

    def _needs_tensors(self, node: fx.Node) -> bool:
        has_float = any(kind_of(each) is float for each in node.args)
        is_exact_remainder = node.target in (operator.floordiv, operator.mod) and has_float
        return (
            node.target in _NOT_IN_ARCHIVES or is_exact_remainder or (has_float and kind_of(node) is not float)
        )

    def _round_down(self, node: fx.Node) -> None:
        """The remainder has the divisor's sign everywhere, and without it the quotient is whole."""
        dividend, divisor = node.args
        ranges = [
            value.range if type(value := inferred(each)) is Expression else (value, value) for each in node.args
        ]
        if min(least for least, _ in ranges) >= 0:
            return
        a, b = (each.meta["val"] if isinstance(each, fx.Node) else each for each in node.args)
        whole = node.meta["val"] * b
        rest = self.call(node, operator.mod, (dividend, divisor), a - whole)
        node.args = (self.call(node, operator.sub, (dividend, rest), whole), divisor)

    def rewrite(self, graph: fx.Graph) -> None:
        reads = []
        for node in [each for each in graph.nodes if is_arithmetic(each)]:
            if type(inferred(node)) is not Expression:
                continue
            if self._needs_tensors(node):
                reads.append((node, self._tensors.get(node) or self._computed(node)))
            elif node.target is operator.floordiv:
                self._round_down(node)
        for node in graph.find_nodes(op="call_function", target=_torch.sym_sqrt):
            node.target, node.args = operator.pow, (node.args[0], 0.5)
        for node, t in reads:
            read_instead(node, t)
        remove_unused_arithmetic(graph)


def _takes_number_as_tensor(node: fx.Node) -> None:
    """ONNX converts add.Tensor of a size, but not add.Scalar."""
    target = node.target
    if isinstance(target, _torch.OpOverload) and len(node.args) > 1 and isinstance(node.args[1], fx.Node):
        stem, (*_, overload) = _torch.stem_of(target), str(target).split(".")
        if overload.startswith("Scalar") and _torch.takes_numbers_for_tensors(stem):
            packet = target.overloadpacket
            node.target = getattr(packet, overload.replace("Scalar", "Tensor"), None) or packet.default


def _replace_uses(node: fx.Node, constant: Any) -> None:
    for user in list(node.users):
        user.args, user.kwargs = fx.map_arg(
            (user.args, user.kwargs), lambda each: constant if each is node else each
        )


def inline_constants(graph: fx.Graph) -> None:
    """A number that has turned out to be a constant takes the place of its node."""
    for node in graph.nodes:
        if type(value := inferred(node)) in (int, float, bool) and node.op != "get_attr":
            _replace_uses(node, value)
    for node in graph.find_nodes(op="call_function", target=_torch.assert_scalar):
        if node.args[0] is True:
            graph.erase_node(node)
    remove_unused_arithmetic(graph)


def make_exact(graph: fx.Graph, values: Values) -> None:
    for node in graph.nodes:
        _takes_number_as_tensor(node)
    _Rewriter(values).rewrite(graph)
