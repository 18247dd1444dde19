"""The engine's nodes as Python calls."""

import ctypes
import functools
import operator
import pkgutil
from collections.abc import Callable
from typing import Any

import torch

from .. import _engine, _torch
from .loops import PLAIN


def f32(x: Any) -> float:
    """Rounds as a float32 kernel does."""
    return ctypes.c_float(x).value


@functools.cache
def _function(label: str) -> Callable[..., Any] | None:
    namespace, name, _ = label.split(".")
    if namespace == "higher_order":
        return PLAIN[name]
    if namespace != "python":
        return operator.attrgetter(label)(torch.ops)  # type: ignore[no-any-return]
    if name == "f32":
        return f32
    path = _engine.python_function(name)
    return pkgutil.resolve_name(path if "." in path else f"builtins.{path}") if path else None


def as_call(node: _engine.Node) -> tuple[Callable[..., Any] | None, tuple[Any, ...]]:
    """A node's function and positional arguments. Without a function, the node is its one argument."""
    assert node.operator
    function, args = _function(node.operator), list(node.args)
    if function is getattr:
        args.append(node.operator.split(".")[1])
    elif node.operator in ("python.subscript.default", "python.assign.default") and type(args[1]) is list:
        args[1] = tuple(args[1])
    return function, tuple(args)


def _resolved(operand: Any, values: list[Any]) -> Any:
    if type(operand) is _engine.Reference:
        return values[operand.node]
    if type(operand) is slice:
        return slice(*_resolved([operand.start, operand.stop, operand.step], values))
    return [_resolved(each, values) for each in operand] if type(operand) is list else operand


def follow(subgraph: _engine.Subgraph, perform: Callable[[_engine.Node], Any], *operands: Any) -> Any:
    """Has `perform` make each of its calls, and returns a tuple of its outputs, or its only one."""
    given, values = iter(operands), list[Any]()
    for node in subgraph.nodes:
        args, kwargs = _resolved(node.args, values), {k: _resolved(v, values) for k, v in node.kwargs.items()}
        bound = _engine.Node((node.name, node.operator, args, kwargs, *node[4:]))
        values.append(perform(bound) if node.operator else next(given))
    outputs = _resolved(subgraph.outputs, values)
    return tuple(outputs) if type(outputs) is list else outputs


@functools.cache
def _scalar_parameters(function: Any) -> list[tuple[int, str]]:
    parameters = _torch.schema_of(function).arguments if isinstance(function, _torch.OpOverload) else []
    return [(i, p.name) for i, p in enumerate(parameters) if str(p.type) in ("number", "Optional[number]")]


def run(node: _engine.Node) -> Any:
    """Its arguments are real values. torch.ops takes no tensor for a Scalar, though PyTorch's functions do."""
    function, given = as_call(node)
    args, kwargs = list(given), dict(node.kwargs)
    for i, name in _scalar_parameters(function):
        if i < len(args) and isinstance(args[i], torch.Tensor):
            args[i] = args[i].item()
        elif isinstance(kwargs.get(name), torch.Tensor):
            kwargs[name] = kwargs[name].item()
    operands = (
        functools.partial(follow, each, run) if type(each) is _engine.Subgraph else each for each in args
    )
    return function(*operands, **kwargs) if function else args[0]
