"""Running a recording on real values: the graph, and then the replay of its writes to Python's objects."""

import contextlib
import functools
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from .. import _engine, _torch
from .._capture.attachments import Attachment
from .._capture.backup import Backup
from .._capture.capture import Call, Outcome
from .._capture.guards import Admission, Miss
from .._capture.history import History
from .._capture.loops import PLAIN
from .._capture.recording import Recording
from .._convert.modules import refuse_gradient
from .._convert.to_fx import flat_graph, module_of
from .._errors import ConditionError
from . import explanations

Graph = Callable[..., Sequence[Any]]

# A trace changes objects that other threads' calls may have too, and then undoes that. So those wait for it.
tracing_lock: contextlib.AbstractContextManager[Any] = threading.RLock()
_NO_LOCK = contextlib.nullcontext()


class KernelError(Exception):
    """An operator has raised its `__cause__`, which the function might have caught."""


def _versions(tensors: list[torch.Tensor]) -> list[int | None]:
    return [None if t.is_inference() else _torch.version_of(t) for t in tensors]


def _guard(recording: Recording, node: fx.Node) -> None:
    """Makes an assert raise a ConditionError that explains itself."""
    numbers = list(explanations.numbers_behind(node.args[0]))
    origins, headline = [explanations.origin_of_number(each) for each in numbers], str(node.args[1])
    kind, source = node.meta["symshape_asserts"], node.meta["symshape_source"]

    def check_guard(holds: bool, *values: Any) -> None:
        if not holds:
            facts = [f"{value} is {origin}" for origin, value in zip(origins, values, strict=True)]
            raise ConditionError(explanations.message(recording, kind, source, headline, facts))

    node.target, node.args = check_guard, (node.args[0], *numbers)


def _as_it_runs(module: fx.GraphModule, recording: Recording) -> fx.GraphModule:
    """A guard that fails is a ConditionError, and control flow is Python's."""
    for each in module.modules():
        assert isinstance(each, fx.GraphModule)
        for node in each.graph.nodes:
            if node.meta.get("symshape_asserts"):
                _guard(recording, node)
            elif isinstance(node.target, _torch.HigherOrderOperator):
                node.target = PLAIN[node.target.name()]
        each.recompile()
    return module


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


class Runner:
    def __init__(self, outcome: Outcome) -> None:
        assert outcome.recording and outcome.guards
        recording = self.recording = outcome.recording
        self.guards = outcome.guards
        # If the function has held a lock while it changed state, no two calls may check and replay at once.
        self.lock = tracing_lock if recording.uses_locks and recording.written_places else _NO_LOCK

    @functools.cached_property
    def propagation(self) -> _engine.Propagation:
        return self.recording.program.propagate()

    @functools.cached_property
    def module(self) -> fx.GraphModule:
        graph = flat_graph(self.recording, self.recording.program)
        _attach(graph, self.recording.attachments)
        return _as_it_runs(module_of(graph), self.recording)

    def admit(self, call: Call) -> Admission | None:
        """Checks all that can be checked before the graph runs."""
        admission = self.guards.admit(call.root)
        return None if not admission or self.propagation.broken_condition(admission.symbols) else admission

    def misses(self, call: Call, history: History) -> list[Miss]:
        admission = self.guards.admit(call.root)
        if not admission:
            return self.guards.misses(call.root, history)
        broken = self.propagation.broken_condition(admission.symbols)
        if not broken:
            return []
        return [Miss(explanations.of_broken_size(self.recording, broken, admission.symbols))]

    def inputs(self, objects: Sequence[Any]) -> list[Any]:
        return [each.constant if each.node is None else objects[each.node] for each in self.recording.inputs]

    def records_gradients(self) -> bool:
        return self.recording.needs_autograd and torch.is_grad_enabled()

    def run_graph(self, objects: Sequence[Any], compiled: Graph | None = None) -> Sequence[Any]:
        """A ConditionError and a KernelError have left tensors and the random state as they were."""
        recording, inputs, backup = self.recording, self.inputs(objects), Backup()
        # A back end may move a write ahead of a guard.
        kept = recording.written if compiled and recording.may_fail else recording.written_early
        backup.keep_tensors(inputs[i] for i in kept)
        can_retry = recording.may_fail or bool(recording.written_places)
        late = [inputs[i] for i in recording.written - kept] if can_retry else []
        versions = _versions(late)
        if can_retry:
            backup.keep_random_states((*recording.random_devices, *(inputs[i] for i in recording.generators)))
        try:
            with torch.set_grad_enabled(self.records_gradients()), _torch.without_autocast():
                return (compiled or self.module.forward)(*inputs)
        except ConditionError:
            backup.restore()
            raise
        except Exception as error:
            is_clean = (
                can_retry
                and not recording.communicates
                and None not in versions
                and _versions(late) == versions
            )
            if not is_clean:
                raise
            backup.restore()
            if not compiled:
                raise KernelError from error
        # A back end words a failed assert in its own way. The plain graph tells whether that is what happened.
        return self.run_graph(objects)

    def finish(self, objects: Sequence[Any], outputs: Sequence[Any]) -> Any:
        for position, reason in self.recording.wrong_gradients.items():
            outputs[position].requires_grad_().register_hook(functools.partial(refuse_gradient, reason))
        with tracing_lock if self.recording.written_places else _NO_LOCK:
            return self.recording.replay(objects, outputs)
