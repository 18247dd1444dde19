"""Which module's call each operator belongs to."""

import sys
import weakref
from collections import Counter
from dataclasses import dataclass
from types import FrameType

import torch

from .. import _torch
from .._fake import frames
from .snapshot import Snapshot

_MODULE_CALL = _torch.own_call_of(torch.nn.Module).__code__


@dataclass(frozen=True)
class Scope:
    """One call of a module. Scope 0 is the whole program, and has no module."""

    parent: int
    module: "weakref.ref[torch.nn.Module] | None"
    place: str | None  # by which the traced function reaches the module
    source: str | None  # the "file:line" of the call


class Scopes:
    """They keep their numbers from run to run, since a trace may hold the nodes of several."""

    def __init__(self) -> None:
        self.all = [Scope(parent=0, module=None, place=None, source=None)]
        self.numbers: dict[tuple[int, int, int], int] = {}  # by the parent, the module's id, and its turn there


class OpenScopes:
    """Those of one run."""

    def __init__(self, scopes: Scopes, snapshot: Snapshot) -> None:
        self._scopes, self._snapshot = scopes, snapshot
        self.root: FrameType | None = None  # the frame that calls the traced function
        self._open: dict[FrameType, int] = {}  # outermost first
        self._turns = Counter[tuple[int, int]]()

    def _module_call_around(self, frame: FrameType | None) -> FrameType | None:
        while frame and frame.f_code is not _MODULE_CALL:
            frame = None if frame is self.root else frame.f_back
        return frame

    def innermost(self) -> int:
        return self._number_of(self._module_call_around(sys._getframe(1)))

    def _number_of(self, frame: FrameType | None) -> int:
        if frame is None or frame in self._open:
            while self._open and next(reversed(self._open)) is not frame:
                self._open.popitem()
            return self._open[frame] if frame else 0
        parent, module = self._number_of(self._module_call_around(frame.f_back)), frame.f_locals["self"]
        self._turns[parent, id(module)] += 1
        key, scopes = (parent, id(module), self._turns[parent, id(module)]), self._scopes
        if key not in scopes.numbers:
            scopes.numbers[key] = len(scopes.all)
            node = self._snapshot.by_id.get(id(module))
            scopes.all.append(
                Scope(parent, weakref.ref(module), node.place if node else None, frames.source(frame))
            )
        self._open[frame] = scopes.numbers[key]
        return self._open[frame]
