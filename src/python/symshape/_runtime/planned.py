"""A recording's graph on the planned executor."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _engine, _torch
from .._capture.recording import Recording
from . import native


def can_plan(recording: Recording) -> bool:
    """Hooks and autograd Functions are attached by Python, in the middle of the graph."""
    has_generators = any(each.is_generator for each in recording.inputs)
    return not recording.attachments and not has_generators and recording.program.can_run()


class Planned:
    """`run` takes inputs from which no gradient can flow. It raises what a kernel raises, or a HostError."""

    def __init__(self, recording: Recording) -> None:
        self._program = recording.program
        self._is_fixed = [each.shape is None for each in recording.inputs]  # Guards pin all else of those.
        self.has_unruled = self._program.has_unruled()  # C++ would lose the exception of a kernel in Python.
        self.executor = _engine.Executor(self._program, self._is_fixed, False)
        self.run: Callable[[Sequence[Any]], Sequence[Any]] = self._run_through_python

    def _run_through_python(self, inputs: Sequence[Any]) -> Sequence[Any]:
        if not self.has_unruled:
            native.backend.note_call()
        if not self.has_unruled and native.backend.is_loaded:
            self.executor = _engine.Executor(self._program, self._is_fixed, True)
            # A trace is only called in the modes that it was made in.
            self.run = self._run_without_autocast if _torch.is_any_autocast_enabled() else self.executor.run
            return self.run(inputs)
        return self._run_without_autocast(inputs)

    def _run_without_autocast(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """The graph has its casts."""
        with _torch.without_autocast():
            return self.executor.run(inputs)
