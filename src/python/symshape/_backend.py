"""Folding for the users of torch.compile and torch.export."""

import logging
import tempfile
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram

from . import _engine
from ._errors import Error
from ._graph import add_call, f32
from ._text import FIRST_LINE, Text, example_of

log = logging.getLogger("symshape")


@dataclass(frozen=True)
class Place:
    index: int


def _whole_lines(program: _engine.Program, n_before: Counter[int]) -> set[int]:
    """The statements that folding has left alone, and of which nothing but the result is used."""
    origins, places = program.origins(), [Place(i) for i in range(len(program))]
    unchanged = Counter(line for _, line, source in origins if source >= 0)
    whole = {line for line, count in unchanged.items() if count == n_before[line]}
    results = {line: i for i, (_, line, source) in enumerate(origins) if source >= 0}
    for i, (_, line, source) in enumerate(origins):
        operands = list[Any]()
        fx.node.map_aggregate(program.node(i, places)[2:4], operands.append)
        for operand in operands:
            used = origins[operand.index][1] if isinstance(operand, Place) else 0
            if used in whole and operand.index != results[used] and (source < 0 or line != used):
                whole.discard(used)
    return whole


def _switches_mode(node: fx.Node) -> bool:
    """A call such as _set_grad_enabled(False), which changes no size and so is dead to the engine."""
    return (
        node.op == "call_function"
        and example_of(node) is None
        and all(map(_switches_mode, node.all_input_nodes))
    )


def _rebuild(text: Text, program: _engine.Program, n_before: Counter[int]) -> fx.Graph:
    """A whole statement keeps its own node, with all that the engine passes over."""
    origins, old = program.origins(), {node.name: node for node in text.module.graph.nodes}
    whole, waiting = _whole_lines(program, n_before), deque(enumerate(text.statements, FIRST_LINE))
    graph, nodes = fx.Graph(), list[Any]()
    copies: dict[fx.Node, Any] = {
        node: graph.node_copy(node) for node in old.values() if node.op in ("placeholder", "get_attr")
    }
    results = {line: i for i, (_, line, source) in enumerate(origins) if source >= 0}

    def copy(node: fx.Node) -> Any:
        return (
            copies[node]
            if node in copies
            else copies.setdefault(node, graph.node_copy(node, copies.__getitem__))
        )

    def pass_on_to(line: int) -> None:
        while waiting and waiting[0][0] < line:
            if _switches_mode(node := waiting.popleft()[1]):
                copy(node)

    for i, (name, line, source) in enumerate(origins):
        _, label, *call = program.node(i, nodes)
        if not label:
            nodes.append(copies[old[name]])
            continue
        pass_on_to(line)
        if source >= 0 and line in whole:
            nodes.append(copy(text.statements[line - FIRST_LINE]) if i == results[line] else None)
        else:
            nodes.append(add_call(graph, name, label, *call))  # type: ignore[arg-type]
            if name in old:
                copies[old[name]] = nodes[-1]
    pass_on_to(FIRST_LINE + len(text.statements))
    graph.output(fx.map_arg(text.module.graph.output_node().args[0], copies.__getitem__))
    return graph


def fold_graph(module: fx.GraphModule) -> fx.GraphModule:
    """The module itself if the engine cannot follow it, or finds nothing to change."""
    try:
        text = Text(module)
        program = text.parse({})
        program.mark()
        before = program.origins()
        removed = program.fold()
    except Error as error:
        log.info("a graph is left as it is: %s", error)
        return module
    labels = {
        program.node(i, range(len(program)))[1]
        for i, (_, _, source) in enumerate(program.origins())
        if source < 0
    }
    if not removed and "aten.item.default" not in labels:
        return module
    try:
        graph = _rebuild(text, program, Counter(line for _, line, _ in before))
    except KeyError as error:
        log.info("a graph is left as it is: the engine has no value for %s", error)
        return module
    if graph.find_nodes(op="call_function", target=f32):
        log.info("a graph is left as it is: PyTorch's formulas cannot round to float32")
        return module
    log.info("removed %d reads", removed)
    return fx.GraphModule(module, graph)


def backend(
    module: fx.GraphModule, example_inputs: list[Any], options: dict[str, Any] | None = None
) -> Callable[..., Any]:
    """For torch.compile. Its options={"backend": ...} names the inner one, which is eager by default."""
    from torch._dynamo.backends.registry import lookup_backend

    inner: Callable[..., Any] = lookup_backend((options or {}).get("backend", "eager"))
    compiled: Callable[..., Any] = inner(fold_graph(module), example_inputs)
    return compiled


def fold_exported(program: ExportedProgram) -> ExportedProgram:
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before.pt2"), Path(folder, "after.pt2")
        torch.export.save(program, before)
        _engine.load(before)[0].fold_to(after)
        return torch.export.load(after)
