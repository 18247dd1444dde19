"""A trace as an ExportedProgram. PyTorch propagates nothing for it."""

import operator
import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram, ModuleCallEntry, ModuleCallSignature
from torch.export import graph_signature as specs

from .. import _engine, _torch
from .._capture.capture import without_collector
from .._capture.structure import Position
from .._errors import UnsupportedError
from .._torch import TreeSpec, aten, compilers, pytree
from . import targets
from .annotated import annotate, finish, graphs_within, infer, inferred
from .arithmetic import Editor, inline_constants, is_arithmetic, make_exact
from .branches import separate_sides
from .exported import Exported, Kind, Weight
from .lowering import Kept
from .modules import write_back
from .stacks import add_stacks
from .to_fx import add_placeholder, add_program, new_graph
from .values import Values

_INPUT_KINDS = {
    Kind.PARAMETER: ("p", specs.InputKind.PARAMETER),
    Kind.BUFFER: ("b", specs.InputKind.BUFFER),
    Kind.CONSTANT: ("c", specs.InputKind.CONSTANT_TENSOR),
}
_ARGUMENTS: dict[type, Any] = {
    torch.SymInt: specs.SymIntArgument,
    torch.SymFloat: specs.SymFloatArgument,
    torch.SymBool: specs.SymBoolArgument,
}


@dataclass(frozen=True)
class Options:
    decomposes: bool = False
    is_for_file: bool = False  # What the call stores follows its results, and any structure can be saved.


@dataclass(frozen=True)
class Outcome:
    program: ExportedProgram
    conditions: list[_engine.Condition]
    kept: Kept


def _argument_spec(thing: Any, name: str = "") -> Any:
    if isinstance(thing, fx.Node):
        return _ARGUMENTS.get(type(thing.meta["val"]), specs.TensorArgument)(thing.name)
    if thing is not None and not isinstance(thing, int | float | str):
        raise UnsupportedError(f"an ExportedProgram cannot take or give a {type(thing).__name__}")
    return specs.ConstantArgument(name, thing)


def _can_be_saved(spec: TreeSpec) -> bool:
    try:
        pytree.treespec_dumps(spec)
    except NotImplementedError:
        return False
    return True


class _Exporter:
    def __init__(self, exported: Exported, names: list[str], options: Options) -> None:
        """`names` are those of the arguments, the positional ones first."""
        self.exported, self.recording, self.names, self.options = exported, exported.recording, names, options
        self.graph = new_graph()
        self.values = Values(self.recording.symbols, self.recording.example_symbols(), for_backend=False)
        self.editor = Editor(self.values)
        self.inputs: dict[int, fx.Node] = {}  # by their places among the program's
        self.input_specs: list[specs.InputSpec] = []
        self.weights: list[Weight] = []
        self.arguments: list[fx.Node] = []
        self.has_plain_branches = True

    def _program(self) -> targets.Functional:
        """Unless it is decomposed or has subgraphs, it keeps its writes."""
        program = self.recording.program
        if self.options.decomposes:
            return targets.lowered(program, targets.CORE)
        try:
            return targets.with_plain_branches(program)
        except UnsupportedError:
            program, self.has_plain_branches = program.copy(), False
            program.inline_decided_branches()
            return targets.Functional(program, [], {})

    # Inputs

    def _add_inputs(self) -> None:
        """The arguments are made first, so that they keep their names."""
        interface = self.exported.interface
        for name, leaf in zip(interface.argument_names, interface.arguments.leaves, strict=True):
            self.arguments.append(add_placeholder(self.graph, name))
            if type(leaf) is Position:
                self.inputs.setdefault(leaf.index, self.arguments[-1])
            else:
                self.arguments[-1].meta["val"] = leaf
        places = {weight.name: i for i, weight in self.exported.weights.items()}
        self.weights = self.exported.all_weights
        for weight in self.weights:
            prefix, kind = _INPUT_KINDS[weight.kind]
            node = add_placeholder(self.graph, f"{prefix}_{re.sub('[^a-zA-Z0-9]', '_', weight.name).lower()}")
            if self.arguments:
                self.arguments[0].prepend(node)
            if weight.name in places:
                self.inputs[places[weight.name]] = node
            else:
                node.meta["val"] = self.values.like(weight.tensor)
            persistent = weight.is_persistent if weight.kind is Kind.BUFFER else None
            self.input_specs.append(
                specs.InputSpec(kind, specs.TensorArgument(node.name), weight.name, persistent)
            )

    def _describe_arguments(self) -> None:
        for node, leaf in zip(self.arguments, self.exported.interface.arguments.leaves, strict=True):
            if type(leaf) is Position:
                node.meta.setdefault("val", self.inputs[leaf.index].meta["val"])
            is_constant = not isinstance(node.meta["val"], (torch.Tensor, *_ARGUMENTS))
            spec = _argument_spec(node.meta["val"], node.name) if is_constant else _argument_spec(node)
            self.input_specs.append(specs.InputSpec(specs.InputKind.USER_INPUT, spec, None))
        for node, weight in zip(self.graph.find_nodes(op="placeholder"), self.weights, strict=False):
            node.meta["val"].requires_grad_(weight.tensor.requires_grad)

    def _call_spec(self) -> tuple[TreeSpec, list[str]]:
        """An argument that is no pytree makes all of them flat."""
        spec = self.exported.interface.arguments.spec
        if spec and (not self.options.is_for_file or _can_be_saved(spec)):
            return spec, self.names
        return pytree.tree_structure(((0,) * len(self.arguments), {})), [each.name for each in self.arguments]

    def _locate_symbols(self, spec: TreeSpec, names: list[str]) -> None:
        """Each size gets its source, and a least value is asserted, since PyTorch checks none below 3."""
        args, kwargs = pytree.tree_unflatten(self.arguments, spec)
        first_call = next(node for node in self.graph.nodes if node.op != "placeholder")
        pending = dict(self.values.input_symbols)
        for name, argument in zip(names, (*args, *kwargs.values()), strict=True):
            for path, node in pytree.tree_flatten_with_path(argument)[0]:
                value = inferred(node)
                sizes = enumerate(value.sizes) if type(value) is _engine.TensorInfo else [(None, value)]
                for dim, size in sizes:
                    if type(size) is _engine.Expression and size in pending:
                        self.values.world.locate(pending.pop(size), (name, *path), dim)
                        self._assert_least(first_call, node, dim, size)

    def _assert_least(self, before: fx.Node, argument: fx.Node, dim: int | None, size: Any) -> None:
        least, number = self.recording.symbols[str(size)][0], self.values.number(size)
        if not (0 < least <= 2 or (dim is None and abs(least) <= 2)):
            return
        call = self.editor.call
        read = argument if dim is None else call(before, aten.sym_size.int, (argument, dim), number)
        holds = call(before, operator.ge, (read, least), self.values.at_least(number, least))
        call(before, _torch.assert_scalar, (holds, f"this program needs {size} >= {least}"), None)

    def _example_inputs(self, spec: TreeSpec) -> Any:
        """None if one is gone, or cannot be saved."""
        leaves, values = self.exported.interface.arguments.leaves, self.exported.values
        given = [values[leaf.index] for leaf in leaves if type(leaf) is Position]
        if any(
            each is None or (self.options.is_for_file and getattr(each, "is_meta", False)) for each in given
        ):
            return None
        examples = [values[leaf.index] if type(leaf) is Position else leaf for leaf in leaves]
        if self.options.is_for_file:
            examples = [each.detach().clone() if isinstance(each, torch.Tensor) else each for each in examples]
        return pytree.tree_unflatten(examples, spec)

    # Outputs

    def _results(self, outputs: list[Any]) -> tuple[list[Any], TreeSpec]:
        flat, exported = self.exported.interface.results, self.exported
        results = [outputs[leaf.index] if type(leaf) is Position else leaf for leaf in flat.leaves]
        if self.options.is_for_file:
            stored = range(exported.n_results, len(outputs))
            results += [outputs[position] for position in stored if position not in exported.updates.values()]
        spec = flat.spec
        if spec and spec.num_leaves == len(results) and (not self.options.is_for_file or _can_be_saved(spec)):
            return results, spec
        return results, pytree.tree_structure((0,) * len(results))

    def _mutation_spec(self, index: int, value: fx.Node) -> specs.OutputSpec:
        kinds, weight = specs.OutputKind, self.exported.weights.get(index)
        if not weight:
            return specs.OutputSpec(kinds.USER_INPUT_MUTATION, _argument_spec(value), self.inputs[index].name)
        kind = kinds.PARAMETER_MUTATION if weight.kind is Kind.PARAMETER else kinds.BUFFER_MUTATION
        return specs.OutputSpec(kind, _argument_spec(value), weight.name)

    def _end_with_writes(self, updated: list[int]) -> tuple[list[specs.OutputSpec], TreeSpec]:
        """A functional graph gives the inputs' new values first. Any other copies them there itself."""
        end = self.graph.output_node()
        outputs: list[Any] = list(end.args[0])  # type: ignore[arg-type]
        n_own = len(outputs) - len(updated)
        writes = dict(zip(updated, outputs[n_own:], strict=True))
        writes |= {i: outputs[position] for i, position in self.exported.updates.items()}
        results, spec = self._results(outputs[:n_own])
        mutations = []
        if self.options.decomposes:
            results, sources = self._apart_from_writes(end, writes, results)
            mutations = [self._mutation_spec(i, value) for i, value in zip(writes, sources, strict=True)]
            end.args = ((*sources, *results),)
        else:
            results = write_back(
                self.editor, end, [(self.inputs[i], value) for i, value in writes.items()], results
            )
            end.args = (tuple(results),)
        return mutations + [
            specs.OutputSpec(specs.OutputKind.USER_OUTPUT, _argument_spec(each), None) for each in results
        ], spec

    def _apart_from_writes(
        self, end: fx.Node, writes: dict[int, fx.Node], results: list[Any]
    ) -> tuple[list[Any], list[fx.Node]]:
        """The signature names each new value once, and none may lie in the memory that is then overwritten."""
        overwritten, sources = {inferred(self.inputs[i]).family for i in writes}, list[fx.Node]()
        for value in writes.values():
            is_taken = value in sources or value.op == "placeholder" or inferred(value).family in overwritten
            sources.append(self.editor.copy(end, value) if is_taken else value)
        is_overwritten = [getattr(inferred(each), "family", None) in overwritten for each in results]
        return [
            self.editor.copy(end, each) if copies else each
            for each, copies in zip(results, is_overwritten, strict=True)
        ], sources

    # The whole

    def _add_calls(self, program: _engine.Program, propagation: _engine.Propagation) -> None:
        self.graph.output(
            tuple(add_program(self.graph, program, [self.inputs[i] for i in sorted(self.inputs)]))
        )
        infer(self.graph, propagation)
        for graph in graphs_within(self.graph):
            inline_constants(graph)
        annotate(self.graph, self.values)
        for graph in graphs_within(self.graph):
            make_exact(graph, self.values)
            self._keep_symbols_apart(graph)
            if self.has_plain_branches:
                separate_sides(graph, self.editor)

    def _keep_symbols_apart(self, graph: fx.Graph) -> None:
        """torch.export.load() solves each assert for a symbol from data, and then misses that symbol where it
        is defined. So such an assert is recorded as torch.export records a solved one: of a value True."""
        for node in graph.find_nodes(op="call_function", target=_torch.assert_scalar):
            truth = node.args[0]
            if isinstance(truth, fx.Node) and self.values.lacks_example(truth.meta["val"]):
                if is_arithmetic(truth) and len(truth.users) == 1:
                    truth.meta["val"] = True
                else:
                    node.update_arg(0, self.editor.call(node, operator.and_, (truth, truth), True))

    def export(self) -> Outcome:
        if self.recording.sets_random_state:
            raise UnsupportedError(
                "an exported graph cannot hold torch.set_rng_state(), which checkpointing with dropout calls"
            )
        program, updated, kept = self._program()
        propagation = program.propagate()
        self._add_inputs()
        self._add_calls(program, propagation)
        self._describe_arguments()
        in_spec, names = self._call_spec()
        self._locate_symbols(in_spec, names)
        output_specs, out_spec = self._end_with_writes(updated)
        add_stacks(self.graph, self.exported.root, self.recording.scopes)
        finish(self.graph)
        root, is_module = self.exported.root, isinstance(self.exported.root, torch.nn.Module)
        paths = [path for path, _ in root.named_modules(remove_duplicate=False) if path] if is_module else []
        stored = {each.name: each.kind is not Kind.CONSTANT and each.is_persistent for each in self.weights}
        exported = compilers.exported_program(
            self.graph,
            specs.ExportGraphSignature(self.input_specs, output_specs),
            state_dict={each.name: each.tensor for each in self.weights if stored[each.name]},
            range_constraints=self.values.world.ranges(),
            module_call_graph=[
                ModuleCallEntry("", ModuleCallSignature([], [], in_spec, out_spec, names)),
                *map(ModuleCallEntry, paths),
            ],
            example_inputs=self._example_inputs(in_spec),
            constants={each.name: each.tensor for each in self.weights if not stored[each.name]},
            verifiers=[compilers.verifier(is_functional=self.options.decomposes)],
        )
        return Outcome(exported, propagation.conditions(), kept)


def exported_program(exported: Exported, names: list[str], options: Options) -> Outcome:
    with _torch.without_modes(), without_collector():
        return _Exporter(exported, names, options).export()
