"""Folding for the users of torch.compile and torch.export."""

import logging
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram

from . import _engine
from ._errors import Error
from ._graph import add_call, f32
from ._text import Text

log = logging.getLogger("symshape")


def _rebuild(
    module: fx.GraphModule, program: _engine.Program, statements: list[str | None], n_before: Counter[int]
) -> fx.Graph:
    """A statement that folding has left whole keeps its own node, with all that the engine passes over."""
    origins, old = program.origins(), {node.name: node for node in module.graph.nodes}
    whole = Counter(line for _, line, source in origins if source >= 0)
    graph, nodes, copies = fx.Graph(), list[Any](), dict[fx.Node, Any]()
    for node in module.graph.nodes:
        if node.op in ("placeholder", "get_attr"):
            copies[node] = graph.node_copy(node)
    remaining = defaultdict(int, whole)
    for i, (name, line, source) in enumerate(origins):
        original = old.get(statements[line - 1] or "") if 0 < line <= len(statements) else None
        remaining[line] -= source >= 0
        _, label, *call = program.node(i, nodes)
        if not label:
            nodes.append(copies[old[name]])
        elif source >= 0 and original and whole[line] == n_before[line]:
            if remaining[line] == 0:
                copies[original] = graph.node_copy(original, copies.__getitem__)
            nodes.append(copies.get(original))
        else:
            nodes.append(add_call(graph, name, label, *call))  # type: ignore[arg-type]
            if name in old:
                copies[old[name]] = nodes[-1]
    graph.output(fx.map_arg(module.graph.output_node().args[0], copies.__getitem__))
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
    graph = _rebuild(module, program, text.statements, Counter(line for _, line, _ in before))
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
