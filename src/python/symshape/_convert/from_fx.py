"""PyTorch's graphs in memory as the engine's programs. A node's origin is its place in its FX graph."""

import operator
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram

from .. import _engine, _torch
from .._capture.declarations import UNBOUNDED, can_be_constant, elements_of
from .._errors import InputError
from .values import name_of_user


def example_of(node: fx.Node) -> Any:
    return node.meta.get("val", node.meta.get("example_value"))


# Sizes


def _from_sympy(expr: Any) -> Any:
    if expr.is_Symbol:
        return name_of_user(expr.name)
    if expr.is_Integer:
        return int(expr)
    if expr.is_Rational:
        return ("Rational", expr.p, expr.q)
    if not expr.args:
        return float(expr) if expr.is_Number else bool(expr)
    return (type(expr).__name__, *map(_from_sympy, expr.args))


def _formula(size: Any) -> Any:
    return _from_sympy(size.node.expr) if isinstance(size, torch.SymInt) else size


def _numbers_of(value: Any) -> list[Any]:
    return (
        [*value.shape, *value.stride(), value.storage_offset()] if isinstance(value, torch.Tensor) else [value]
    )


def _declaration(value: Any) -> Any:
    """What PyTorch has recorded of a tensor or an int; None for anything else."""
    if not isinstance(value, torch.Tensor):
        return _formula(value) if isinstance(value, torch.SymInt) or type(value) is int else None
    if value.layout != torch.strided or value.is_nested:
        return None
    sizes, strides = ([_formula(n) for n in each] for each in (value.shape, value.stride()))
    return _engine.TensorInfo((value.dtype, value.device, sizes, strides, _formula(value.storage_offset())))


def _declare_symbols(builder: _engine.Builder, size: torch.SymInt) -> None:
    """PyTorch's least size of 2 reads as 1."""
    shape_env: Any = size.node.shape_env
    for symbol in sorted(size.node.expr.free_symbols, key=str):
        bounds = shape_env.var_to_range[symbol]
        least = int(bounds.lower) if bounds.lower.is_Integer else -UNBOUNDED - 1
        most = int(bounds.upper) if bounds.upper.is_Integer else UNBOUNDED
        example = int(examples[symbol]) if symbol in (examples := _torch.examples_of(shape_env)) else None
        builder.declare(name_of_user(symbol.name), int, 1 if least == 2 else least, most, example)


# Graphs


class _Graph:
    def __init__(self, builder: _engine.Builder, module: fx.GraphModule, constants: dict[str, Any]) -> None:
        self.builder, self.module, self.constants = builder, module, constants
        self.operands: dict[fx.Node, Any] = {}

    def _input(self, node: fx.Node, example: Any) -> _engine.Operand:
        if isinstance(example, torch.SymFloat):
            self.builder.declare(node.name, float, -UNBOUNDED - 1, UNBOUNDED, None)
            return self.builder.input(node.name)
        for size in _numbers_of(example):
            if isinstance(size, torch.SymInt):
                _declare_symbols(self.builder, size)
        constant = self.constants.get(node.name)
        is_known = type(constant) is torch.Tensor and can_be_constant(constant)
        return self.builder.input(_declaration(example), elements_of(constant) if is_known else None)  # type: ignore[arg-type]

    def _call(self, node: fx.Node) -> Any:
        builder, target = self.builder, node.target
        args, kwargs = fx.map_arg((node.args, node.kwargs), self.operands.__getitem__)
        if node.op == "call_method":
            return builder.call_method(str(target), args, dict(kwargs))
        if node.op == "call_module":
            return builder.call_function(f"self.{target}", args, dict(kwargs))
        if target in (operator.getitem, operator.setitem):
            return builder.subscript(*args)
        if target is getattr and len(args) == 2:
            return builder.attribute(*args)  # type: ignore[arg-type]
        if target in (list, tuple, torch.Size) and len(args) == 1:
            return args[0]
        if target is slice:
            return slice(*args)
        return builder.call_function(_torch.qualified_name(target), args, dict(kwargs))

    def _add(self, node: fx.Node, origin: int, is_subgraph: bool) -> Any:
        example = example_of(node)
        if node.op == "get_attr":
            example = operator.attrgetter(str(node.target))(self.module)
            if isinstance(example, fx.GraphModule):
                return _Graph(self.builder.subgraph(), example, {}).build(node.name, is_subgraph=True)
            if is_subgraph:
                raise InputError(
                    f"a subgraph has a value of its own, {node.target}, which its caller cannot give"
                )
        if node.op not in ("placeholder", "get_attr"):
            return self.builder.assign(node.name, self._call(node), origin, _declaration(example))
        if is_subgraph:
            declaration = _declaration(example)
            return self.builder.assign(node.name, self.builder.input(declaration), origin, declaration)
        if node.users and _declaration(example) is None and not isinstance(example, torch.SymFloat):
            raise InputError(f"the input {node.name} has no strided tensor or int as its meta['val']")
        return self.builder.assign(node.name, self._input(node, example), origin, None)

    def build(self, name: str, is_subgraph: bool = False) -> Any:
        *nodes, output = self.module.graph.nodes
        for origin, node in enumerate(nodes):
            self.operands[node] = self._add(node, origin, is_subgraph)
        return self.builder.finish(name, fx.map_arg(output.args[0], self.operands.__getitem__))


def program_of_graph(module: fx.GraphModule, constants: dict[str, Any]) -> _engine.Program:
    """`constants` has, by the names of their nodes, the tensors whose elements are part of the program."""
    program: _engine.Program = _Graph(_engine.Builder("graph"), module, constants).build("GraphModule")
    return program


def program_of(source: ExportedProgram | fx.GraphModule) -> _engine.Program:
    if isinstance(source, ExportedProgram):
        lifted = source.graph_signature.inputs_to_lifted_tensor_constants
        return program_of_graph(
            source.graph_module, {name: source.constants[path] for name, path in lifted.items()}
        )
    if not isinstance(source, fx.GraphModule):
        kind = type(source).__name__
        raise InputError(f"expected a trace, an ExportedProgram, an fx.GraphModule or a path, not {kind}")
    constants = {
        node.name: operator.attrgetter(str(node.target))(source)
        for node in source.graph.find_nodes(op="get_attr")
        if node.name.lstrip("_").startswith("tensor_constant")
    }
    return program_of_graph(source, constants)
