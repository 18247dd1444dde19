"""The tracer as a compiler's front end."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._dynamo.exc import TorchDynamoException
from torch.fx.experimental import _config as fx_config

from ._errors import ConditionError
from ._graph import f32
from ._inputs import ALL_DYNAMIC
from ._traced import Traced

aten = torch.ops.aten
MAX_TRACES = 64


def _host_nodes(graph: fx.Graph) -> set[fx.Node]:
    """The arithmetic on the input sizes, and the asserts on that."""
    host: set[fx.Node] = set()
    for node in graph.nodes:
        inputs = node.all_input_nodes
        if node.target is aten.sym_size.int:
            is_host = inputs[0].op == "placeholder"
        else:
            is_number = (
                not isinstance(node.target, torch._ops.OpOverload) or node.target is aten._assert_scalar.default
            )
            is_host = node.op == "call_function" and is_number and host.issuperset(inputs)
        if is_host:
            host.add(node)
    return host


def _split(graph: fx.Graph) -> Callable[..., Any]:
    """Takes from the graph the asserts that are checked before the call, and the float32 arithmetic, which
    PyTorch's own formulas cannot hold. Returns a function of the arguments that gives the results of that."""
    host, rounded = _host_nodes(graph), set[fx.Node]()
    for node in list(graph.nodes):
        if node in host and node.target is aten._assert_scalar.default:
            graph.erase_node(node)
        elif node in host and (node.target is f32 or not rounded.isdisjoint(node.all_input_nodes)):
            rounded.add(node)
    prologue, copies = fx.Graph(), dict[fx.Node, Any]()
    for node in graph.nodes:
        if node in host or node.op == "placeholder":
            copies[node] = prologue.node_copy(node, copies.__getitem__)
    crossing = [node for node in graph.nodes if node in rounded and not rounded.issuperset(node.users)]
    prologue.output([copies[node] for node in crossing])
    with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
        for node in crossing:
            node.replace_all_uses_with(graph.placeholder(f"{node.name}_given"))
    for node in reversed(graph.nodes):
        if node in host and not node.users:
            graph.erase_node(node)
    return fx.GraphModule(torch.nn.Module(), prologue) if crossing else lambda *leaves: ()


def _negate_before_reading(graph: fx.Graph) -> None:
    """torch 2.10's back ends fail on the negation of a truth value that was read from a tensor."""
    for node in graph.find_nodes(op="call_function", target=torch.sym_not):
        read = node.args[0]
        if isinstance(read, fx.Node) and read.target is aten.item.default:
            with graph.inserting_before(read):
                negated = graph.call_function(aten.logical_not.default, read.args)
                node.replace_all_uses_with(graph.call_function(aten.item.default, (negated,)))
            graph.erase_node(node)
            if not read.users:
                graph.erase_node(read)


class Compiled:
    """What symshape.compile() gives."""

    def __init__(
        self, function: Callable[..., Any], backend: str | Callable[..., Any], dynamic_shapes: Any
    ) -> None:
        self._function, self._backend = function, backend
        self._dynamic_shapes = ALL_DYNAMIC if dynamic_shapes is None else dynamic_shapes
        self._runners: list[tuple[Traced, Callable[..., Any]]] = []

    @property
    def traces(self) -> list[Traced]:
        """The traces so far, oldest first."""
        return [traced for traced, _ in self._runners]

    def _compile(self, traced: Traced) -> Callable[..., Any]:
        holder, graph = traced._build()
        prologue = _split(graph)
        _negate_before_reading(graph)
        dynamic = bool(traced._signature.symbols)
        compiled = torch.compile(
            fx.GraphModule(holder, graph).forward, backend=self._backend, dynamic=dynamic, fullgraph=True
        )

        def run(*leaves: Any) -> Any:
            with fx_config.patch(use_duck_shape=False):  # type: ignore[attr-defined]
                return compiled(*leaves, *prologue(*leaves))

        return run

    def _run(
        self, traced: Traced, runner: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        leaves = traced._admit(args, kwargs)
        try:
            return traced._run(runner, leaves)
        except RuntimeError as error:
            if isinstance(error, ConditionError | TorchDynamoException) or not traced._checks_data:
                raise
        # A back end words a failed assert in its own way. The plain graph tells whether that is what happened.
        return traced(*args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for traced, runner in self._runners:
            if traced._grad_enabled or not torch.is_grad_enabled():
                with contextlib.suppress(ConditionError):
                    return self._run(traced, runner, args, kwargs)
        if len(self._runners) == MAX_TRACES:
            warnings.warn(f"none of {MAX_TRACES} traces fits this call, so it runs uncompiled", stacklevel=2)
            return self._function(*args, **kwargs)
        traced = Traced(self._function, args, kwargs, self._dynamic_shapes)
        self._runners.append((traced, self._compile(traced)))
        try:
            return self._run(*self._runners[-1], args, kwargs)
        except ConditionError:
            # It has branched on random numbers, or an operator has guessed wrong about data.
            return self._function(*args, **kwargs)
