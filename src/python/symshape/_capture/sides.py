"""What a run notes, as it concerns the sides of a branch. Each side has a run of its own."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

import torch

from .._errors import UnsupportedError
from .._fake.tensor import Fake
from . import bytecode
from .gradients import GRADIENT
from .joins import Blank, Join
from .run import Run
from .script import Branch, Effects, Script, Seen
from .snapshot import Node


@dataclass
class Marks:
    """From when a side has begun."""

    first_node: int
    error: Exception | None


@dataclass
class _DroppedCopy:
    """A merge has left out a copy, or kept one that only one side makes."""

    branch: Branch
    results: set[int]  # storages
    others: set[int]


def _is_element(t: Fake) -> bool:
    return t.dim() == 0 and t.dtype is torch.int64


class Sides:
    def __init__(self, run: Run, script: Script) -> None:
        self.session, self.script, self.engine = run, script, run.engine
        self.watcher, self.inputs, self.snapshot = run.watcher, run.inputs, run.watcher.snapshot
        self.blurs_identity = False
        self._dropped: list[_DroppedCopy] = []

    # What earlier runs have read

    def seen(self) -> Seen:
        watcher = self.watcher
        return Seen(
            watcher.entered_code(),
            list(zip(self.inputs.all, self.inputs.examples, strict=True)),
            [each.holder.object for each in self.snapshot.readings if each.part is GRADIENT],
            dict(watcher.settings),
            watcher.calls_id,
            watcher.uses_locks,
        )

    def see_again(self) -> None:
        seen, watcher = self.script.seen, self.watcher
        for code, scope in seen.code:
            watcher.enter_code(code, scope)
        self.inputs.add_again(seen.inputs)
        for node in filter(None, (self.snapshot.by_id.get(id(each)) for each in seen.gradients)):
            self.snapshot.watch_once(node, GRADIENT)
        watcher.settings.update(seen.settings)
        watcher.calls_id, watcher.uses_locks = seen.calls_id, seen.uses_locks or watcher.uses_locks

    # Within a side

    def logs(self) -> list[Node]:
        return list(self.session.logs)

    def marks(self) -> Marks:
        return Marks(len(self.engine), self.session.error)

    def own_error_since(self, marks: Marks) -> Exception | None:
        return None if marks.error else self.session.error

    def has_data(self) -> bool:
        return not self.session.is_on_meta()

    def real_value_of(self, symbol: Any) -> Any:
        return self.session.real_value(self.engine.node_of(symbol))

    def note_condition(self, may_fail: bool) -> None:
        self.engine.new_guesses()
        if may_fail:
            self.session.last_fallible = len(self.engine)

    def effects_since(self, marks: Marks) -> Effects:
        run = self.session
        written = (
            {each.name for each in self.inputs.all if each.storage in writes}
            for writes in (run.first_writes, run.differentiable_writes)
        )
        return Effects(
            next(written),
            next(written),
            set(run.random_devices),
            run.last_fallible >= marks.first_node,
            run.reads_offsets,
            run.gradients.doubt,
            bool(run.extrema.may_be_ints),
        )

    def _add_effects(self, effects: Effects, marks: Marks) -> None:
        run = self.session
        for names, writes in (
            (effects.written, run.first_writes),
            (effects.written_under_autograd, run.differentiable_writes),
        ):
            for each in self.inputs.all:
                if each.name in names:
                    writes.setdefault(each.storage, marks.first_node)
        run.random_devices |= effects.random_devices
        run.reads_offsets |= effects.reads_offsets
        run.gradients.doubt = run.gradients.doubt or effects.doubt
        has_guess_on_data = any(each.depends_on_data for each in self.engine.new_guesses())
        if effects.may_fail or has_guess_on_data or run.last_fallible >= marks.first_node:
            run.last_fallible = len(self.engine)

    # Joining

    def _is_in_graph(self, fake: Fake) -> bool:
        """A dead variable may still hold one that an earlier side has made."""
        try:
            return self.engine.node_of(fake.value) >= 0
        except UnsupportedError:
            return False

    def _storages(self, things: Iterable[Any]) -> set[int]:
        return {key for each in things if type(each) is Fake for key in self.engine.storages(each.value)}

    def _blank(self, blank: Blank) -> Any:
        dtype, device, rank = blank.sort
        return self.engine.call(
            "aten.empty.memory_format", ([0] * rank,), {"dtype": dtype, "device": device}, None
        )

    def merge(self, question: Any, branch: Branch, join: Join, marks: Marks, source: str | None) -> list[Any]:
        """Closes the open side, and gives a fake tensor or a number for each of the join's pairs."""
        assert branch.first
        body = self.engine.close_body(
            [None if type(each.second) is Blank else each.second for each in join.pairs]
        )
        outputs = [
            [self._blank(each.first) if type(each.first) is Blank else each.first for each in join.pairs],
            [
                self._blank(each.second) if type(each.second) is Blank else [i]
                for i, each in enumerate(join.pairs)
            ],
        ]
        merged, drops_copy, branch.is_cond = self.engine.merge(
            question, branch.first.body, body, outputs, branch.may_drop_copies, source
        )
        results: list[Any] = self.session.wrap(merged)
        may_be_ints = self.session.extrema.may_be_ints
        if branch.first.effects.has_extrema or may_be_ints:
            may_be_ints.update((id(each), each) for each in results if type(each) is Fake and _is_element(each))
        self._add_effects(branch.first.effects, marks)
        self.blurs_identity |= join.blurs_identity and not join.is_final
        self.session.example.start_over()
        torch.clear_autocast_cache()
        stand_ins = (node.stand_in for node in self.inputs.tensors if node.stand_in is not None)
        earlier = [*filter(self._is_in_graph, join.origins.fakes()), *stand_ins]
        if drops_copy:
            others = self._storages(earlier) | {each.storage for each in self.inputs.all}
            self._dropped.append(_DroppedCopy(branch, self._storages(results), others))
        # PyTorch remembers whether a tensor is contiguous, which may only have held within the side.
        for fake in earlier if not join.is_final else ():
            self.session.renew_metadata(fake)
        return results

    # What may tell the sides apart after all

    def _keep_copies(self, dropped: _DroppedCopy) -> NoReturn:
        dropped.branch.may_drop_copies = False
        self.script.forget_after(dropped.branch)
        self.script.is_followed = True
        self.session.restart()

    def note_write(self, storages: list[int]) -> None:
        for each in self._dropped:
            if not (each.results | each.others).isdisjoint(storages):
                self._keep_copies(each)

    def note_outputs(self, outputs: list[Any]) -> None:
        for each in self._dropped:
            if each.results & self._storages(outputs):
                self._keep_copies(each)

    def need_identity(self) -> None:
        if self.blurs_identity:
            self.script.keeps_identity = True
            self.session.restart()

    def check_joins(self) -> None:
        if self.blurs_identity and any(
            bytecode.compares_identities(code) for code, _ in self.watcher.entered_code()
        ):
            self.need_identity()
