"""Turning a run that has ended into a Recording, or finding that it must be refused."""

from typing import Any

import numpy
import torch

from .._fake.stops import Refusal
from .._fake.tensor import Fake
from .._torch import TreeSpec
from . import kinds
from .attachments import Attachment
from .changes import Changes
from .effects import ReplayBuilder
from .recorder import Recorder
from .recording import Interface, Recording
from .structure import Flat, Position, flatten, is_traced

_COARSE = {torch.bfloat16, torch.float16}

Flattened = tuple[list[Any], TreeSpec | None]


def _constant(leaf: Any) -> Any:
    """An exported graph takes and gives no other objects, and a recording keeps none alive."""
    return leaf if kinds.kind_of(type(leaf)) is kinds.LEAF else None


class Summary:
    """It is made while the objects are as the run has left them."""

    def __init__(
        self, recorder: Recorder, changes: Changes, named: dict[str, Any], arguments: Flattened, result: Any
    ) -> None:
        self.recorder, self.inputs, self.changes = recorder, recorder.inputs, changes
        self.snapshot = recorder.watcher.snapshot
        self._require_all_seen()
        self._require_constants_unchanged()
        changes.add_to(recorder.plan.history)

        results = flatten(result)
        self.builder = self._replay(result, results, [])
        outputs = self.builder.outputs
        has_arrays = any(type(node.object) is numpy.ndarray for node in self.snapshot.nodes)
        recorder.arrays.require_unwritten(outputs, has_arrays)
        is_written = any(each.storage in recorder.differentiable_writes for each in self.inputs.all)
        self.needs_autograd = recorder.gradients.leave(outputs) or is_written or self.builder.has_needy_wrapper
        self.wrong_gradients = self._wrong_gradients(outputs)
        if self.needs_autograd and recorder.gradients.attachments and not self.wrong_gradients:
            recorder.need_random_state()  # A checkpoint's context holds it.
            self.builder = self._replay(result, results, recorder.gradients.attachments)
            outputs = self.builder.outputs
        self.attachments = self.builder.attachments
        self.interface = self._interface(named, arguments, results)
        self.written_places = [log.place for log in recorder.logs] + changes.places()
        self._require_writes_can_be_undone()
        recorder.extrema.check(outputs, (code for code, _ in recorder.watcher.entered_code()))
        if recorder.sides:
            recorder.sides.note_outputs(outputs)
        self.program, recorder.is_finished = recorder.engine.finish(outputs), True
        if recorder.plan.script:
            recorder.plan.script.has_ended = True
        if not recorder.plan.is_for_cost:
            self.program.fold()

    # What cannot be traced

    def _require_all_seen(self) -> None:
        """Refuses what has happened without the watcher's hearing of it."""
        watcher = self.recorder.watcher
        if place := watcher.used_numpy_generator():
            raise Refusal(f"it draws from {place}, which is NumPy's random state")
        for node in self.changes.reclassed:
            raise Refusal(f"it changes the class of {node.place}")
        for reading in self.snapshot.readings if watcher.calls_id else ():
            if any(type(item) is int and item in self.snapshot.by_id for item in reading.before):
                raise Refusal(f"it may look up an object by its id() in {reading.holder.place}")

    def _require_constants_unchanged(self) -> None:
        """A constant that the call writes to or replaces would serve no second call, so it becomes data."""
        inputs, history = self.inputs, self.recorder.plan.history
        replaced = [
            inputs.index_of(each.old) for each in self.changes.assignments() if inputs.is_input(each.old)
        ]
        changed = (inputs.all[i] for i in (*self.recorder.written_inputs(), *replaced))
        places = {each.place for each in changed if each.is_known and each.node is not None}
        if not places <= history.elements:
            history.elements |= places
            self.recorder.restart()

    def _require_writes_can_be_undone(self) -> None:
        """A backup has a tensor's elements, but not its place in autograd's graph."""
        last = self.recorder.last_fallible
        if (first := self.recorder.first_collective) is not None and first < last:
            raise Refusal("it depends on data after a collective, which could not be taken back")
        for each in self.inputs.all:
            if self.recorder.differentiable_writes.get(each.storage, last) < last:
                raise Refusal(f"it writes to {each.place} under autograd before a branch on data")

    def _wrong_gradients(self, outputs: list[Any]) -> dict[int, str]:
        doubt = self.recorder.gradients.doubt
        if not (doubt and self.needs_autograd and self.recorder.with_autograd):
            return {}
        if self.recorder.plan.is_compiling or self.builder.has_needy_wrapper:
            raise Refusal(f"{doubt}, and gradients leave the graph")
        made = ((i, each) for i, each in enumerate(outputs) if not self.inputs.is_input(each))
        return {i: doubt for i, each in made if type(each) is Fake and each.requires_grad}

    # What it takes and gives

    def _replay(self, result: Any, results: Flattened, attachments: list[Attachment]) -> ReplayBuilder:
        """The attachments come first, since a handle that is kept must lead to the real dict of hooks."""
        first_outputs = [each for each in results[0] if is_traced(each)]
        builder = ReplayBuilder(self.snapshot, first_outputs, self.recorder.watcher.calls_id)
        builder.add_attachments(attachments)
        for reading, items in self.changes.writes:
            builder.add_write(reading, items)
        for log in self.recorder.logs:
            builder.add_appends(log)
        builder.replay.result = builder.add(result, "its result")
        return builder

    def _interface(self, named: dict[str, Any], arguments: Flattened, results: Flattened) -> Interface:
        inputs, positions = self.inputs, iter(range(len(results[0])))
        taken = [
            Position(inputs.index_of(each)) if is_traced(each) else _constant(each) for each in arguments[0]
        ]
        given = [Position(next(positions)) if is_traced(each) else _constant(each) for each in results[0]]
        by_id = {id(value): name for name, value in named.items() if not is_traced(value)}
        names = [
            inputs.all[each.index].name if type(each) is Position else by_id.pop(id(leaf), f"constant_arg{i}")
            for i, (each, leaf) in enumerate(zip(taken, arguments[0], strict=True))
        ]
        replaced = {
            inputs.index_of(old): self.builder.position_of(new) if self._fits(new, old) else None
            for _, old, new in self.changes.assignments()
            if inputs.is_input(old) and Position(inputs.index_of(old)) not in taken
        }
        obstacle = "give results whose kind depends on a branch" if self.builder.has_choice else None
        if self.recorder.plan.has_subclasses and not (arguments[1] and results[1]):
            obstacle = "take or give a tensor subclass"
        return Interface(Flat(taken, arguments[1]), names, Flat(given, results[1]), replaced, obstacle)

    def _fits(self, new: Any, old: Any) -> bool:
        """Whether the one can be copied into the other."""
        if type(new) is not Fake or not isinstance(old, torch.Tensor) or new.dtype != old.dtype:
            return False
        engine = self.recorder.engine
        return engine.layout(new.value)[0] == engine.layout(self.recorder.unwrap(old))[0]

    def recording(self) -> Recording:
        recorder = self.recorder
        generators = [i for i, each in enumerate(self.inputs.all) if each.is_generator]
        return Recording(
            program=self.program,
            inputs=self.inputs.all,
            real_values=self.inputs.examples,
            symbols=self.inputs.signature.symbols,
            declared=self.inputs.signature.declared,
            interface=self.interface,
            scopes=recorder.plan.scopes.all,
            replay=self.builder.replay,
            written_places=self.written_places,
            assumes=recorder.assumes,
            reasons=recorder.plan.script.reasons if recorder.plan.script else {},
            communicates=recorder.first_collective is not None,
            may_fail=recorder.last_fallible >= 0,
            written=set(recorder.written_inputs()),
            written_early=set(recorder.written_inputs(recorder.last_fallible)),
            random_devices=recorder.devices_with_random_state(),
            generators=generators,
            sets_random_state=recorder.plan.records_random_state,
            default_dtype=torch.get_default_dtype(),
            # A back end draws random numbers in a way and an order of its own, which no saved state repeats.
            is_for_backends=not (generators or recorder.plan.records_random_state or self.attachments),
            needs_autograd=self.needs_autograd,
            has_own_leaves=self.needs_autograd and (recorder.with_autograd or self.builder.has_needy_wrapper),
            has_coarse_gradients=recorder.gradients.are_computed and bool(recorder.dtypes & _COARSE),
            attachments=self.attachments,
            wrong_gradients=self.wrong_gradients,
            late_refusal=recorder.late_refusal,
            uses_locks=recorder.watcher.uses_locks,
        )
