"""Running a recording on real values: the graph, and then the replay of its writes to Python's objects."""

import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _engine, _torch
from .._capture.backup import Backup
from .._capture.capture import Outcome
from .._capture.guards import Admission, Miss
from .._capture.history import History
from .._convert.modules import refuse_gradient
from .._errors import ConditionError
from . import explanations
from .kernels import HostError
from .ordinary import Ordinary
from .planned import Planned, can_plan

Graph = Callable[..., Sequence[Any]]

# A trace changes objects that other threads' calls may have too, and then undoes that. So those wait for it.
tracing_lock: contextlib.AbstractContextManager[Any] = threading.RLock()
_NO_LOCK = contextlib.nullcontext()
MISSED = object()


class KernelError(Exception):
    """An operator has raised its `__cause__`, which the function might have caught."""


def _versions(tensors: list[torch.Tensor]) -> list[int | None]:
    return [None if t.is_inference() else _torch.version_of(t) for t in tensors]


class Runner:
    def __init__(self, outcome: Outcome) -> None:
        assert outcome.recording and outcome.guards
        recording = self.recording = outcome.recording
        self.guards = outcome.guards
        # If the function has held a lock while it changed state, no two calls may check and replay at once.
        self.lock = tracing_lock if recording.uses_locks and recording.written_places else _NO_LOCK
        self._places = tuple(each.constant if each.node is None else each.node for each in recording.inputs)
        self._can_retry = recording.may_fail or bool(recording.written_places)

    @functools.cached_property
    def propagation(self) -> _engine.Propagation:
        return self.recording.program.propagate()

    @functools.cached_property
    def ordinary(self) -> Ordinary:
        return Ordinary(self.recording)

    @functools.cached_property
    def planned(self) -> Planned | None:
        return Planned(self.recording) if can_plan(self.recording) else None

    def admit(self, root: list[Any]) -> Admission | None:
        """Checks all that can be checked before the graph runs."""
        admission = self.guards.admit(root)
        return None if not admission or self.propagation.broken_condition(admission[1]) else admission

    def misses(self, root: list[Any], history: History) -> list[Miss]:
        admission = self.guards.admit(root)
        if not admission:
            return self.guards.misses(root, history)
        _, symbols = admission
        broken = self.propagation.broken_condition(symbols)
        return [Miss(explanations.of_broken_size(self.recording, broken, symbols))] if broken else []

    def inputs(self, objects: Sequence[Any]) -> list[Any]:
        return list(_engine.pick(objects, self._places))

    def records_gradients(self) -> bool:
        return self.recording.needs_autograd and torch.is_grad_enabled()

    def _call(self, graph: Graph, inputs: Sequence[Any]) -> Sequence[Any]:
        with torch.set_grad_enabled(self.records_gradients()), _torch.without_autocast():
            return graph(*inputs)

    def _run_uncompiled(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Planned, unless autograd or something else has to follow its calls."""
        planned, recording = self.planned, self.recording
        may_record = torch.is_grad_enabled() and (recording.has_own_leaves or _torch.any_requires_grad(*inputs))
        if not planned or (may_record and recording.needs_autograd) or _torch.needs_ordinary_calls():
            return self._call(self.ordinary.module.forward, inputs)
        try:
            if not may_record:
                return planned.run(inputs)
            with torch.no_grad():
                return planned.run(inputs)
        except HostError as error:
            stop = error
        self.ordinary.raise_if_guard(stop)
        # Python may have an error of its own for this, or an int that is large enough.
        if recording.written or recording.random_devices or planned.has_unruled:
            raise RuntimeError(str(stop))
        return self._call(self.ordinary.module.forward, inputs)

    def run_graph(self, objects: Sequence[Any], compiled: Graph | None = None) -> Sequence[Any]:
        """A ConditionError and a KernelError have left tensors and the random state as they were."""
        recording, inputs = self.recording, _engine.pick(objects, self._places)
        if not (compiled or self._can_retry or recording.written_early):
            return self._run_uncompiled(inputs)
        # A back end may move a write ahead of a guard.
        kept, backup = (
            recording.written if compiled and recording.may_fail else recording.written_early,
            Backup(),
        )
        backup.keep_tensors(inputs[i] for i in kept)
        late = [inputs[i] for i in recording.written - kept] if self._can_retry else []
        versions = _versions(late)
        if self._can_retry:
            backup.keep_random_states((*recording.random_devices, *(inputs[i] for i in recording.generators)))
        try:
            return self._call(compiled, inputs) if compiled else self._run_uncompiled(inputs)
        except ConditionError:
            backup.restore()
            raise
        except Exception as error:
            is_clean = (
                self._can_retry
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
        recording = self.recording
        for position, reason in recording.wrong_gradients.items() if recording.wrong_gradients else ():
            outputs[position].requires_grad_().register_hook(functools.partial(refuse_gradient, reason))
        if not recording.written_places:
            return recording.replay(objects, outputs)
        with tracing_lock:
            return recording.replay(objects, outputs)

    def serve(self, root: list[Any], has_lock: bool = False) -> Any:
        """The call's result, or MISSED if it is not admitted."""
        if self.lock is not _NO_LOCK and not has_lock:
            with self.lock:
                return self.serve(root, has_lock=True)
        admission = self.admit(root)
        return self.finish(admission[0], self.run_graph(admission[0])) if admission else MISSED
