"""symshape.cost: a source as a program whose inputs have their roles, and whose calls their modules."""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram

from .. import _engine
from .._capture.history import History
from .._capture.plan import Plan
from .._capture.recording import Recording
from .._capture.structure import Position
from .._convert.from_fx import program_of
from .._convert.stacks import module_paths, path_of_place
from .._errors import InputError, UnsupportedError
from .examples import call_of_example, record
from .traced import Traced


def _of_recording(root: Any, recording: Recording) -> _engine.Program:
    given = {leaf.index for leaf in recording.interface.arguments.leaves if type(leaf) is Position}
    roles = [
        "user" if i in given else "parameter" if isinstance(value, torch.nn.Parameter) else "buffer"
        for i, value in enumerate(recording.examples())
    ]
    names = (path_of_place(each.place) for each in recording.inputs)
    program = recording.program.copy()
    program.describe(list(zip(roles, names, strict=True)), module_paths(root, recording.scopes))
    return program


def _of_graph(source: ExportedProgram | fx.GraphModule) -> _engine.Program:
    if isinstance(source, ExportedProgram):
        targets = {each.arg.name: each.target for each in source.graph_signature.input_specs}
    else:
        targets = {node.name: node.target for node in source.graph.find_nodes(op="get_attr")}
    parameters = {name for name, _ in source.named_parameters()} | set(
        source.graph_signature.parameters if isinstance(source, ExportedProgram) else ()
    )
    program, nodes = program_of(source), list(source.graph.nodes)
    inputs = [program.node(i, range(len(program))) for i in range(len(program))]
    weights = [targets.get(nodes[each.origin].name) for each in inputs if not each.operator]
    roles = [
        ("user", "") if not name else ("parameter" if name in parameters else "buffer", name)
        for name in weights
    ]
    stacks = (list(node.meta.get("nn_module_stack", {}).values()) for node in nodes)
    program.describe(roles, [stack[-1][0] if stack else "" for stack in stacks])
    return program


def _of_function(
    function: Callable[..., Any], args: Any, dynamic_shapes: Any, gpu: str | None
) -> _engine.Program:
    """Libraries take other paths while they are compiled. Those only serve where eager's need data."""
    if not isinstance(args, tuple | list):
        raise InputError(f"args must be a tuple of the arguments, not {type(args).__name__}")
    call = call_of_example(function, tuple(args), {})

    def recorded(says_so: bool) -> Recording:
        plan = Plan(History(), is_compiling=False, is_guarded=False, says_so=says_so, is_for_cost=True)
        plan.with_autograd, plan.gpu = torch.is_grad_enabled(), _engine.capability_of(gpu) if gpu else 0
        recording = record(call, dynamic_shapes, plan, explores=False).recording
        assert recording
        return recording

    try:
        return _of_recording(function, recorded(says_so=False))
    except UnsupportedError:
        return _of_recording(function, recorded(says_so=True))


def program_to_cost(source: Any, args: Any, dynamic_shapes: Any, gpu: str | None) -> _engine.Program:
    is_program = isinstance(source, Traced | ExportedProgram)
    if args is not None and not is_program and callable(source):
        return _of_function(source, args, dynamic_shapes, gpu)
    if args is not None or dynamic_shapes is not None:
        raise InputError("args and dynamic_shapes are for a function or a module, and args must be given")
    if isinstance(source, Traced):
        return _of_recording(source.__wrapped__, source._runner.recording)
    if isinstance(source, ExportedProgram | fx.GraphModule):
        return _of_graph(source)
    raise InputError(f"a {type(source).__name__} has no cost without args")
