"""The engine's programs as FX graphs."""

import functools
import keyword
import linecache
from typing import Any

import torch
from torch import fx

from .. import _engine, _torch
from .._capture.calls import as_call, follow
from .._capture.loops import PLAIN
from .._capture.recording import Recording


def new_graph() -> fx.Graph:
    """Its owning module holds its subgraphs and its weights."""
    return fx.Graph(torch.nn.Module())  # type: ignore[arg-type]


def module_of(graph: fx.Graph) -> fx.GraphModule:
    assert graph.owning_module is not None
    return fx.GraphModule(graph.owning_module, graph)


@functools.lru_cache(maxsize=4096)
def stack_trace(source: str) -> str:
    """A "file:line" as FX records it."""
    file, line = source.rsplit(":", 1)
    return f'  File "{file}", line {line}, in forward\n    {linecache.getline(file, int(line)).strip()}\n'


def _add_subgraph(graph: fx.Graph, subgraph: _engine.Subgraph) -> fx.Node:
    inner, indices = new_graph(), [i for i, each in enumerate(subgraph.nodes) if each.operator]
    parameters = []
    for i, each in enumerate(subgraph.nodes):
        if not each.operator:
            parameters.append(add_placeholder(inner, each.name))
            parameters[-1].meta["symshape_index"] = i
    calls = iter(indices)
    inner.output(follow(subgraph, lambda node: add_call(inner, node, next(calls)), *parameters))
    setattr(graph.owning_module, subgraph.name, module_of(inner))
    return graph.get_attr(subgraph.name)


def add_call(graph: fx.Graph, node: _engine.Node, index: int) -> Any:
    """The arguments of `node` are in terms of the graph's nodes, and `index` is its place in the engine's."""
    target, args = as_call(node)
    if not target:
        return args[0]
    if target in PLAIN.values():
        target = _torch.control_flow_operator(target.__name__)
        args = tuple(_add_subgraph(graph, each) if type(each) is _engine.Subgraph else each for each in args)
    made = graph.create_node("call_function", target, args, node.kwargs, node.name)
    made.meta["symshape_name"] = node.name  # The report's, which FX changes if it is a builtin's.
    if node.source:
        made.meta["stack_trace"] = stack_trace(node.source)
    made.meta["symshape_source"], made.meta["symshape_asserts"] = node.source, node.asserts
    made.meta["symshape_index"], made.meta["symshape_scope"] = index, node.scope
    return made


def add_placeholder(graph: fx.Graph, name: str) -> fx.Node:
    made = graph.placeholder(f"{name}_" if name == "self" or keyword.iskeyword(name) else name)
    made.target = made.name
    return made


def add_program(graph: fx.Graph, program: _engine.Program, inputs: list[fx.Node]) -> list[Any]:
    """Returns its outputs."""
    given, made = iter(inputs), list[Any]()
    for i in range(len(program)):
        node = program.node(i, made)
        made.append(add_call(graph, node, i) if node.operator else next(given))
        if not node.operator:
            made[-1].meta["symshape_index"] = i
    return program.outputs(made)


def flat_graph(recording: Recording, program: _engine.Program) -> fx.Graph:
    """From all of a trace's inputs to a tuple of all the outputs of its program, or of one made from it."""
    graph = new_graph()
    inputs = [add_placeholder(graph, each.name) for each in recording.inputs]
    graph.output(tuple(add_program(graph, program, inputs)))
    return graph
