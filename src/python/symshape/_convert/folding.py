"""Folding PyTorch's own graphs.

One FX node may be several nodes to the engine. Where folding has left all of those alone, the FX node itself is
kept, and with it all that the engine passes over, such as `requires_grad=True`.
"""

import logging
import tempfile
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram

from .. import _engine, _torch
from .._capture.calls import as_call, f32
from .._errors import Error, InputError, UnsupportedError
from .._torch import aten
from .from_fx import example_of, program_of, program_of_graph
from .to_fx import add_call

log = logging.getLogger("symshape")


@dataclass(frozen=True)
class _Use:
    """The value of the engine's node with this index."""

    index: int


def _nodes_of(program: _engine.Program) -> list[_engine.Node]:
    uses = [_Use(i) for i in range(len(program))]
    return [program.node(i, uses) for i in range(len(program))]


def _is_original(node: _engine.Node) -> bool:
    return node.origin >= 0 and not node.is_edited


def _intact(before: list[_engine.Node], after: list[_engine.Node]) -> dict[int, int]:
    """For each origin that has kept all its nodes, of which only the last is used: that one's index."""
    n_before = Counter(node.origin for node in before)
    n_after = Counter(node.origin for node in after if _is_original(node))
    results = {
        node.origin: i
        for i, node in enumerate(after)
        if _is_original(node) and n_after[node.origin] == n_before[node.origin]
    }
    for user in after:
        operands = list[Any]()
        fx.node.map_aggregate((user.args, user.kwargs), operands.append)
        for use in operands:
            origin = after[use.index].origin if isinstance(use, _Use) else None
            is_own_use = _is_original(user) and user.origin == origin
            if origin in results and use.index != results[origin] and not is_own_use:
                del results[origin]
    return results


def _switches_mode(node: fx.Node) -> bool:
    """A call such as _set_grad_enabled(False), which changes no size and so is dead to the engine."""
    return (
        node.op == "call_function"
        and example_of(node) is None
        and all(map(_switches_mode, node.all_input_nodes))
    )


def _rebuild(old: fx.Graph, program: _engine.Program, intact: dict[int, int]) -> fx.Graph:
    originals, by_name = list(old.nodes), {node.name: node for node in old.nodes}
    switches = deque((origin, node) for origin, node in enumerate(originals) if _switches_mode(node))
    graph, made = fx.Graph(), list[Any]()
    copies: dict[fx.Node, Any] = {
        node: graph.node_copy(node) for node in originals if node.op in ("placeholder", "get_attr")
    }

    def copy(node: fx.Node) -> Any:
        if node not in copies:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        return copies[node]

    for i in range(len(program)):
        node = program.node(i, made)
        while switches and switches[0][0] < node.origin:
            copy(switches.popleft()[1])
        if not node.operator:
            made.append(copies[originals[node.origin]])
        elif _is_original(node) and node.origin in intact:
            made.append(copy(originals[node.origin]) if i == intact[node.origin] else None)
        else:
            made.append(add_call(graph, node, i))
            if node.name in by_name:
                copies[by_name[node.name]] = made[-1]
    for _, switch in switches:
        copy(switch)
    graph.output(fx.map_arg(old.output_node().args[0], copies.__getitem__))
    graph.set_codegen(_torch.codegen_of(old))
    return graph


def fold_graph(module: fx.GraphModule) -> fx.GraphModule:
    """The module itself if the engine cannot follow it, or finds nothing to change."""
    try:
        program = program_of_graph(module, {})
        before = _nodes_of(program)
        removed = program.fold()
    except Error as error:
        log.info("a graph is left as it is: %s", error)
        return module
    after = _nodes_of(program)
    added = {as_call(node)[0] for node in after if not _is_original(node)}
    if not removed and aten.item.default not in added:
        return module
    if f32 in added:
        log.info("a graph is left as it is: PyTorch's formulas cannot round to float32")
        return module
    try:
        graph = _rebuild(module.graph, program, _intact(before, after))
    except KeyError as error:
        log.info("a graph is left as it is: the engine has no value for %s", error)
        return module
    log.info("removed %d .item() calls", removed)
    return fx.GraphModule(module, graph)


def _fold_module(module: fx.GraphModule) -> fx.GraphModule:
    program = program_of(module)
    before = _nodes_of(program)
    program.fold()
    try:
        graph = _rebuild(module.graph, program, _intact(before, _nodes_of(program)))
    except KeyError as error:
        raise UnsupportedError(f"this graph cannot be folded, since {error} has no value") from None
    return fx.GraphModule(module, graph)


def _fold_exported(program: ExportedProgram) -> ExportedProgram:
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before.pt2"), Path(folder, "after.pt2")
        torch.export.save(program, before)
        _engine.load(before)[0].fold_to(after)
        return torch.export.load(after)


def fold_copy(program: Any) -> Any:
    if isinstance(program, ExportedProgram):
        return _fold_exported(program)
    if not isinstance(program, fx.GraphModule):
        raise InputError(
            f"fold() takes a trace, an ExportedProgram or an fx.GraphModule, not {type(program).__name__}"
        )
    return _fold_module(program)
