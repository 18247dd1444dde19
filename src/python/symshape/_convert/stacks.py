"""The nn_module_stack and the stack_trace of each node."""

import re
from collections import Counter
from typing import Any

import torch
from torch import fx

from .. import _torch
from .._capture.scopes import Scope
from .annotated import graphs_within
from .to_fx import stack_trace

Stack = dict[str, tuple[str, str]]


def path_of_place(place: str) -> str:
    """Such as layers.0.weight for self.layers['0'].weight."""
    return ".".join(re.findall(r"\w+", place.removeprefix("self.")))


def _class_name(thing: Any) -> str:
    return f"{type(thing).__module__}.{type(thing).__qualname__}"


class _Stacks:
    def __init__(self, root: Any, scopes: list[Scope]) -> None:
        self._root, self._scopes = root, scopes
        self._paths = (
            {id(each): path for path, each in root.named_modules()} if isinstance(root, torch.nn.Module) else {}
        )
        self._stacks: dict[int, Stack] = {0: {"L__self__": ("", _class_name(root))}}
        self._traces = {0: ""}
        self._n_calls = Counter[str]()

    def stack(self, number: int) -> Stack:
        """A module that is called again is told apart by a count, as in torch.export."""
        if number not in self._stacks:
            scope = self._scopes[number]
            module, stack = scope.module and scope.module(), self.stack(scope.parent)
            path = self._paths.get(
                id(module), path_of_place(scope.place) if scope.place and not self._paths else ""
            )
            if path:
                key = f"L__self__{path}" + (f"@{self._n_calls[path]}" if self._n_calls[path] else "")
                self._n_calls[path] += 1
                stack = stack | {key: (path, _class_name(module))}
            self._stacks[number] = stack
        return self._stacks[number]

    def trace(self, number: int) -> str:
        """The calls of the modules that are open."""
        if number not in self._traces:
            scope = self._scopes[number]
            self._traces[number] = self.trace(scope.parent) + (
                stack_trace(scope.source) if scope.source and scope.parent else ""
            )
        return self._traces[number]

    def common(self, a: int, b: int) -> int:
        """The innermost scope that holds both. A parent's number is less than its child's."""
        while a != b:
            a, b = self._scopes[max(a, b)].parent, min(a, b)
        return a


def module_paths(root: Any, scopes: list[Scope]) -> list[str]:
    """For each scope, that of its innermost module."""
    stacks = _Stacks(root, scopes)
    return [next(reversed(stacks.stack(number).values()))[0] for number in range(len(scopes))]


def _computes_tensors(node: fx.Node) -> bool:
    return isinstance(node.target, _torch.OpOverload) and isinstance(
        node.meta.get("val"), torch.Tensor | list | tuple
    )


def add_stacks(graph: fx.Graph, root: Any, scopes: list[Scope]) -> None:
    """Folding moves arithmetic and asserts about, but unflatten() wants each call's nodes side by side. So
    those go to the scope that holds the operators before and after them."""
    stacks = _Stacks(root, scopes)
    for each in reversed(graphs_within(graph)):
        last, waiting = 0, list[fx.Node]()
        for node in each.nodes:
            if node.op == "placeholder":
                continue
            if node.op != "output" and not _computes_tensors(node):
                is_item = (
                    node.args
                    and isinstance(node.args[0], fx.Node)
                    and _computes_tensors(node.args[0])
                    and not isinstance(node.target, _torch.OpOverload)
                )
                if is_item and not waiting:
                    node.meta["nn_module_stack"] = stacks.stack(last)
                else:
                    waiting.append(node)
                continue
            scope = node.meta.get("symshape_scope", 0)
            for other in waiting:
                other.meta["nn_module_stack"] = stacks.stack(stacks.common(last, scope))
            last, waiting = scope, []
            if node.op != "output":
                node.meta["nn_module_stack"] = stacks.stack(scope)
                node.meta["stack_trace"] = stacks.trace(scope) + node.meta.get("stack_trace", "")
