"""A program as a torch.compile back end takes it."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx

from .. import _engine, _torch
from .._capture.recording import Recording
from .._engine import Expression, TensorInfo
from .._errors import UnsupportedError
from .._torch import aten, compilers
from .annotated import annotate, finish, graphs_within, infer, inferred
from .arithmetic import CPU, Editor, inline_constants, make_exact, remove_unused_arithmetic
from .branches import separate_sides
from .to_fx import add_placeholder, flat_graph, module_of
from .values import Symbols, Values


def _is_known_before(value: Any) -> bool:
    """Whether it is a symbolic number that the inputs' sizes and numbers determine."""
    return type(value) is Expression and not value.depends_on_data


def _leaves(value: Any) -> list[Any]:
    return [leaf for each in value for leaf in _leaves(each)] if type(value) is list else [value]


def _reshapes_an_input(node: fx.Node) -> bool:
    """As x.t_() does."""
    if torch.Tag.inplace_view not in getattr(node.target, "tags", ()):
        return False
    while isinstance(node.target, _torch.OpOverload) and _torch.schema_of(node.target).is_mutable:
        node = node.all_input_nodes[0]
    return node.op == "placeholder"


class BackendGraph:
    """It takes the ints that its sizes are made of, then floats, each in a tensor, then the trace's tensors.

    The engine computes those numbers before each call, and checks the conditions on them. So the graph has no
    arithmetic that a back end would round otherwise, and no asserts but those on data.
    """

    def __init__(
        self,
        recording: Recording,
        program: _engine.Program,
        updated: list[int],
        ranges: Symbols,
        symbols: Mapping[str, Any],
    ) -> None:
        self._propagation, self.values = program.propagate(), Values(ranges, symbols, for_backend=True)
        self._editor, graph = Editor(self.values), flat_graph(recording, program)
        inputs = graph.find_nodes(op="placeholder")
        infer(graph, self._propagation)
        self._tensors = [i for i, node in enumerate(inputs) if type(inferred(node)) is TensorInfo]
        families = [inferred(inputs[i]).family for i in self._tensors]
        if any(families.count(inferred(inputs[i]).family) > 1 for i in recording.written):
            raise UnsupportedError("it writes to an input that shares its memory with another")
        if any(map(_reshapes_an_input, graph.nodes)):
            raise UnsupportedError("it changes the sizes or the strides of an input")
        for each in graphs_within(graph):
            inline_constants(each)
        self._known_results = self._take_out_results(graph)
        for node in graph.find_nodes(op="call_function", target=_torch.assert_scalar):
            if _is_known_before(inferred(node.args[0])):
                graph.erase_node(node)
        remove_unused_arithmetic(graph)
        annotate(graph, self.values)
        self._take_numbers_as_inputs(graph, inputs)
        for each in graphs_within(graph):
            make_exact(each, self.values)
            separate_sides(each, self._editor)
        self._write_back(graph, [inputs[i] for i in updated])
        finish(graph)
        for node in graph.nodes:
            node.meta["example_value"] = node.meta.get("val")
        self.module = module_of(graph)

    @staticmethod
    def is_plain(recording: Recording, program: _engine.Program, n_updated: int = 0) -> bool:
        """Whether it has no symbolic floats or numbers from data, and gives only new tensors."""
        values = program.propagate().values()
        for value in _leaves(values):
            numbers = value.sizes if type(value) is TensorInfo else [value]
            if any(
                type(each) is Expression and (each.depends_on_data or each.type is float) for each in numbers
            ):
                return False
        inputs = (values[i] for i in range(len(program)) if not program.node(i, values).operator)
        outputs = program.outputs(values)
        taken = {each.family for each in inputs if type(each) is TensorInfo}
        given = [each.family for each in outputs[: len(outputs) - n_updated] if type(each) is TensorInfo]
        return len(set(given)) == len(given) and taken.isdisjoint(given)

    # Making it

    def _take_out_results(self, graph: fx.Graph) -> dict[int, Any]:
        """The outputs that are constants or are known before, by their positions."""
        end = graph.output_node()
        outputs: Any = end.args[0]
        known = {
            i: inferred(each)
            for i, each in enumerate(outputs)
            if not isinstance(each, fx.Node) or _is_known_before(inferred(each))
        }
        end.args = (tuple(each for i, each in enumerate(outputs) if i not in known),)
        return known

    def _take_numbers_as_inputs(self, graph: fx.Graph, inputs: list[fx.Node]) -> None:
        first_call = next(node for node in graph.nodes if node.op != "placeholder")
        known = [node for node in graph.nodes if _is_known_before(inferred(node))]
        floats = {node for node in known if inferred(node).type is float}
        opaque = {node for node in known if node.op == "placeholder" or self.values.is_opaque(inferred(node))}
        crossing = [node for node in known if node in floats and not (floats | opaque).issuperset(node.users)]
        ints = {e: e for e in self.values.input_symbols} | {
            inferred(node): inferred(node) for node in known if node in opaque - floats
        }
        self._numbers, self.n_ints = [*ints, *map(inferred, crossing)], len(self.values.input_symbols)
        with graph.inserting_before(next(iter(graph.nodes))):
            given = {e: add_placeholder(graph, "number") for e in ints}
            held = [add_placeholder(graph, f"{node.name}_given") for node in crossing]
        for e, node in given.items():
            node.meta["val"] = self.values.as_int(e)
            node.meta["symshape_value"] = e
        for node in [each for each in known if each in opaque - floats]:
            number = given[inferred(node)]
            if inferred(node).type is bool:
                number = self._editor.call(first_call, operator.eq, (number, 1), node.meta["val"])
                number.meta["symshape_value"] = inferred(node)
            node.replace_all_uses_with(number)
        for node, t in zip(crossing, held, strict=True):
            t.meta["val"] = self.values.contiguous((), torch.float64, CPU)
            read = self._editor.call(first_call, compilers.local_scalar_dense, (t,), node.meta["val"])
            read.meta["symshape_value"] = inferred(node)
            node.replace_all_uses_with(read, lambda user: user not in floats | opaque)
        for node in reversed(known):
            if not node.users:
                graph.erase_node(node)
        for i, node in enumerate(inputs):
            if i not in self._tensors and node not in known:
                graph.erase_node(node)

    def _write_back(self, graph: fx.Graph, updated: list[fx.Node]) -> None:
        end = graph.output_node()
        outputs: Any = end.args[0]
        n_own = len(outputs) - len(updated)
        overwritten = {inferred(each).family for each in updated}
        values = [
            self._editor.copy(end, each) if inferred(each).family in overwritten else each
            for each in outputs[n_own:]
        ]
        for destination, value in zip(updated, values, strict=True):
            self._editor.call(end, aten.copy_.default, (destination, value), destination.meta["val"])
        end.args = (outputs[:n_own],)

    # Calling it

    def numbers_at(self, symbols: dict[str, Any]) -> list[Any] | None:
        """None where a condition is false that a decomposition has added, or a number has no value."""
        if self._propagation.broken_condition(symbols):
            return None
        known = (each for each in self._known_results.values() if type(each) is Expression)
        numbers = [each.evaluate(symbols) for each in (*self._numbers, *known)]
        return None if None in numbers else numbers

    def arguments(self, numbers: list[Any], inputs: Sequence[Any]) -> list[Any]:
        given = numbers[: len(self._numbers)]
        taken = (
            torch.tensor(n, dtype=torch.float64, device=CPU) if type(n) is float else int(n) for n in given
        )
        return [*taken, *(inputs[i] for i in self._tensors)]

    def results(self, numbers: list[Any], outputs: Sequence[Any]) -> Sequence[Any]:
        results, computed = list(outputs), iter(numbers[len(self._numbers) :])
        for position, value in self._known_results.items():
            results.insert(position, next(computed) if type(value) is Expression else value)
        return results

    def fakes(self) -> list[Any]:
        return [node.meta["val"] for node in self.module.graph.find_nodes(op="placeholder")]

    def examples(self, symbols: dict[str, Any], inputs: Sequence[Any]) -> list[Any]:
        """As Dynamo gives them: real tensors, which the fake mode knows, and symbolic ints."""
        numbers = [each.evaluate(symbols) for each in self._numbers]
        examples = self.arguments(numbers, inputs)
        for i, node in enumerate(self.module.graph.find_nodes(op="placeholder")):
            if isinstance(examples[i], torch.Tensor):
                node.meta["val"] = node.meta["example_value"] = self.values.world.stand_for(
                    examples[i], node.meta["val"]
                )
            else:
                examples[i] = node.meta["val"]
        return examples
