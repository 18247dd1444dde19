"""A trace as an ordinary GraphModule, which holds its weights."""

import functools
from typing import Any, NoReturn

import torch
from torch import fx

from .. import _torch
from .._capture.structure import Position
from .._errors import UnsupportedError
from .._torch import aten, pytree
from .annotated import annotate, finish, infer, inferred
from .arithmetic import Editor
from .exported import Exported
from .stacks import add_stacks
from .to_fx import add_placeholder, add_program, module_of, new_graph
from .values import Values


def refuse_gradient(reason: str, gradient: torch.Tensor) -> NoReturn:
    raise UnsupportedError(f"{reason}, so a backward pass through the graph would not be eager's")


def _refuse_gradients(reason: str, module: torch.nn.Module, args: Any, result: Any) -> None:
    for each in pytree.tree_leaves(result):
        if getattr(each, "grad_fn", None) is not None:
            each.register_hook(functools.partial(refuse_gradient, reason))


def write_back(
    editor: Editor, end: fx.Node, writes: list[tuple[fx.Node, fx.Node]], results: list[Any]
) -> list[Any]:
    """Copies the second of each pair into the first. What lies in the memory of those is copied before, and the
    results are returned with such copies."""
    overwritten = {inferred(destination).family for destination, _ in writes}

    @functools.cache
    def saved(node: fx.Node) -> fx.Node:
        return editor.copy(end, node) if getattr(inferred(node), "family", None) in overwritten else node

    results = [saved(each) if isinstance(each, fx.Node) else each for each in results]
    for destination, source in [(destination, saved(source)) for destination, source in writes]:
        detached = editor.call(end, aten.detach.default, (source,), source.meta["val"])
        editor.call(end, aten.copy_.default, (destination, detached), destination.meta["val"])
    return results


def graph_module(exported: Exported) -> fx.GraphModule:
    """A module from the original's arguments to the tensors of its result."""
    graph, interface, recording = new_graph(), exported.interface, exported.recording
    inputs: dict[int, fx.Node] = {}
    for name, leaf in zip(interface.argument_names, interface.arguments.leaves, strict=True):
        placeholder = add_placeholder(graph, name)
        if type(leaf) is Position:
            inputs.setdefault(leaf.index, placeholder)
    for i, weight in exported.weights.items():
        name, is_parameter = recording.inputs[i].name, isinstance(weight.tensor, torch.nn.Parameter)
        (_torch.parameters_of if is_parameter else _torch.buffers_of)(graph.owning_module)[name] = weight.tensor
        inputs[i] = graph.create_node("get_attr", name, name=name)
    program = recording.program.copy()
    program.inline_decided_branches()
    outputs = add_program(graph, program, [inputs[i] for i in sorted(inputs)])
    end, values = graph.output(None), Values(recording.symbols, recording.example_symbols(), for_backend=False)
    infer(graph, program.propagate())
    annotate(graph, values)
    writes = [(inputs[i], outputs[position]) for i, position in exported.updates.items()]
    results = write_back(Editor(values), end, writes, outputs[: exported.n_results])

    taken, given = interface.arguments.spec, interface.results.spec
    result = results[0] if given and given.is_leaf() and len(results) == 1 else tuple(results)
    args, kwargs = pytree.tree_unflatten(list(range(taken.num_leaves)), taken) if taken else ((), {})
    if taken and (kwargs or not all(isinstance(arg, int) for arg in args)):
        names = [f"arg{i}" for i in range(len(args))] + list(kwargs)
        _torch.take_structured_arguments(graph, names, taken, pytree.tree_structure(result))
        result = results
    end.args = (result,)
    add_stacks(graph, exported.root, recording.scopes)
    finish(graph)
    module = module_of(graph)
    reasons = [
        *recording.wrong_gradients.values(),
        *["it has hooks or a Function"] * bool(recording.attachments),
    ]
    if reasons:
        module.register_forward_hook(functools.partial(_refuse_gradients, reasons[0]))
    return module
