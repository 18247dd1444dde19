"""A recording's graph as ordinary calls from Python, which autograd and dispatch modes can follow."""

import operator
from collections.abc import Callable
from typing import Any

from torch import fx

from .. import _torch
from .._capture.attachments import Attachment
from .._capture.loops import PLAIN
from .._capture.recording import Recording
from .._convert.to_fx import flat_graph, module_of
from .._errors import ConditionError
from . import explanations
from .kernels import HostError


def _explain(recording: Recording, node: fx.Node) -> None:
    """Makes an assert raise a ConditionError that explains itself."""
    numbers = list(explanations.numbers_behind(node.args[0]))
    origins, headline = [explanations.origin_of_number(each) for each in numbers], str(node.args[1])
    kind, source = node.meta["symshape_asserts"], node.meta["symshape_source"]

    def check_guard(holds: bool, *values: Any) -> None:
        if not holds:
            facts = [f"{value} is {origin}" for origin, value in zip(origins, values, strict=True)]
            raise ConditionError(explanations.message(recording, kind, source, headline, facts))

    node.target, node.args = check_guard, (node.args[0], *numbers)


def _call(function: Callable[..., Any]) -> Callable[..., Any]:
    """FX wants a name."""
    return lambda *args: function(*args)


def _attach(graph: fx.Graph, attachments: list[Attachment]) -> None:
    [output] = graph.find_nodes(op="output")
    states: dict[int, fx.Node] = {}
    for each in attachments:
        outputs: Any = output.args[0]
        with graph.inserting_before(outputs[each.markers[0]]):
            made = graph.call_function(_call(each.attach), tuple(outputs[i] for i in each.operands))
            items = [graph.call_function(operator.getitem, (made, i)) for i in range(len(each.markers) + 1)]
        for position, value in zip(each.markers, items[1:], strict=True):
            outputs[position].replace_all_uses_with(value)
            graph.erase_node(outputs[position])
        states[each.markers[0]] = items[0]
    last: Any = output.args[0]
    output.args = (tuple(states.get(i, each) for i, each in enumerate(last)),)


class Ordinary:
    """In its `module`, a guard that fails is a ConditionError, and control flow is Python's."""

    def __init__(self, recording: Recording) -> None:
        graph = flat_graph(recording, recording.program)
        _attach(graph, recording.attachments)
        self.module = module_of(graph)
        self._guards: dict[tuple[str, int], Any] = {}  # by the name of the subgraph, and the place in it
        for path, each in self.module.named_modules():
            assert isinstance(each, fx.GraphModule)
            for node in each.graph.nodes:
                if node.meta.get("symshape_asserts"):
                    _explain(recording, node)
                    self._guards[path.rpartition(".")[2], node.meta["symshape_index"]] = node
                elif isinstance(node.target, _torch.HigherOrderOperator):
                    node.target = PLAIN[node.target.name()]
            each.recompile()

    def raise_if_guard(self, stop: HostError) -> None:
        """Raises what the module would, if the planned executor has stopped at a guard."""
        if guard := self._guards.get((stop.subgraph or "", len(stop.numbers))):
            guard.target(False, *(stop.numbers[each.meta["symshape_index"]] for each in guard.args[1:]))
