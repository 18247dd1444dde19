"""FX graphs in which each node has its value, as PyTorch's tools want them."""

from typing import Any

from torch import fx

from .. import _engine, _torch
from .values import Values


def subgraph_of(node: Any) -> fx.GraphModule:
    """That which a get_attr node names."""
    found: fx.GraphModule = getattr(node.graph.owning_module, node.target)
    return found


def graphs_within(graph: fx.Graph) -> list[fx.Graph]:
    """Innermost first, and the graph itself last."""
    held = (subgraph_of(node) for node in graph.find_nodes(op="get_attr"))
    inner = (each.graph for each in held if isinstance(each, fx.GraphModule))
    return [*(each for subgraph in inner for each in graphs_within(subgraph)), graph]


def inferred(node: Any) -> Any:
    """The engine's value of a node, or a constant itself."""
    return node.meta.get("symshape_value") if isinstance(node, fx.Node) else node


def infer(graph: fx.Graph, propagation: _engine.Propagation, name: str | None = None) -> None:
    """Gives the nodes of a graph from to_fx the engine's values."""
    values = propagation.values(name) if name else propagation.values()
    for node in graph.nodes:
        if "symshape_index" in node.meta:
            node.meta["symshape_value"] = values[node.meta["symshape_index"]]
        elif node.op == "get_attr" and isinstance(module := subgraph_of(node), fx.GraphModule):
            infer(module.graph, propagation, node.target)


def annotate(graph: fx.Graph, values: Values) -> None:
    """Gives each node that has been inferred its meta["val"]."""
    for node in graph.nodes:
        if "symshape_value" in node.meta:
            value, bindings = values.of_node(node.meta["symshape_value"])
            node.meta["val"] = tuple(value) if type(value) is list and not _gives_list(node) else value
            if bindings:
                node.meta["unbacked_bindings"] = bindings
        elif node.op == "get_attr" and isinstance(module := subgraph_of(node), fx.GraphModule):
            annotate(module.graph, values)


def _gives_list(node: fx.Node) -> bool:
    if isinstance(node.target, _torch.OpOverload):
        return len(_torch.schema_of(node.target).returns) == 1
    return not isinstance(node.target, _torch.HigherOrderOperator)


def finish(graph: fx.Graph) -> None:
    """Drops what the nodes hold of the engine, which cannot be copied, and compiles the subgraphs again."""
    for each in graphs_within(graph):
        for node in each.nodes:
            for key in [key for key in node.meta if key.startswith("symshape_")]:
                del node.meta[key]
        output = each.output_node()
        output.meta["val"] = fx.map_arg(output.args[0], lambda node: node.meta.get("val"))
        if each is not graph:
            each.owning_module.recompile()  # type: ignore[union-attr]
