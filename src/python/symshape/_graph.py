"""The engine's nodes as FX nodes, and as calls."""

import ctypes
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx


def f32(x: Any) -> float:
    """Rounds as a float32 kernel does."""
    return ctypes.c_float(x).value


_PYTHON: dict[str, Callable[..., Any]] = {
    "min": torch.sym_min, "max": torch.sym_max, "float": torch.sym_float, "int": torch.sym_int,
    "not_": torch.sym_not, "ite": torch.sym_ite, "sum": torch.sym_sum, "sqrt": torch._sym_sqrt,  # type: ignore[attr-defined]
    "floor": math.floor, "ceil": math.ceil, "trunc": math.trunc, "round": round, "bool": bool, "f32": f32,
    "tensor": torch.tensor, "interpolate": torch.nn.functional.interpolate, "concat": operator.add,
    "subscript": operator.getitem, "assign": operator.setitem, "dtype": getattr, "device": getattr,
    "size": torch.Tensor.size, "stride": torch.Tensor.stride, "dim": torch.Tensor.dim,
}  # fmt: skip


@functools.cache
def _target(label: str) -> Callable[..., Any]:
    namespace, name, overload = label.split(".")
    if namespace == "python":
        return _PYTHON.get(name) or getattr(operator, name)
    target: Callable[..., Any] = getattr(getattr(getattr(torch.ops, namespace), name), overload)
    return target


def as_call(label: str, args: list[Any]) -> tuple[Callable[..., Any] | None, tuple[Any, ...]]:
    """The function and the arguments of a node. Without a function, the node is its one argument."""
    if label == "python.identity.default":
        return None, tuple(args)
    if label in ("python.subscript.default", "python.assign.default"):
        args[1] = tuple(args[1])
    if label in ("python.dtype.default", "python.device.default"):
        args.append(label.split(".")[1])
    return _target(label), tuple(args)


def add_call(
    graph: fx.Graph, name: str, label: str, args: list[Any], kwargs: dict[str, Any], source: str | None
) -> Any:
    target, positional = as_call(label, args)
    if not target:
        return positional[0]
    node = graph.create_node("call_function", target, positional, kwargs, name)
    node.meta["symshape_name"] = name  # The report's, which FX changes if it is a builtin's.
    if source:
        file, line = source.rsplit(":", 1)
        node.meta["stack_trace"] = f'  File "{file}", line {line}, in forward\n\n'
    return node
