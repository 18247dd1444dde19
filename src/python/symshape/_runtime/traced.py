"""A finished trace."""

import functools
import json
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import fx

from .. import _engine
from .._capture.capture import Call, root_of
from .._capture.guards import Miss
from .._capture.history import History
from .._capture.kinds import Wrapper
from .._capture.plan import Plan
from .._capture.replacements import this_thread
from .._capture.watcher import call_watched
from .._convert import modules
from .._convert.export import Options, exported_program
from .._convert.exported import Exported
from .._errors import ConditionError, InputError, UnsupportedError
from . import explanations
from .display import Overview
from .examples import call_of_example, record
from .exporting import save_archive
from .runner import MISSED, KernelError, Runner, tracing_lock

MAX_VARIANTS = 16


class Traced(Wrapper):
    """What symshape.trace() gives. Call it as you would the original."""

    def __init__(self, call: Call, dynamic_shapes: Any, runner: Runner, history: History) -> None:
        self.__wrapped__, self._parameters = call.function, call.parameters
        self._argument_names = list(call.arguments)
        self._dynamic_shapes, self._history = dynamic_shapes, history
        self._runner = runner
        self._variants: list[Runner] = []  # for calls that differ in what no caller declares
        self._runners = [runner]  # all that a call may use
        self._example: Call | None = None
        self._is_reusable, self._explores = True, False

    @classmethod
    def of(
        cls,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        dynamic_shapes: Any,
        explores: bool = False,
    ) -> "Traced":
        call, plan = (
            call_of_example(function, args, kwargs),
            Plan(History(), is_compiling=False, keeps_writes=True),
        )
        outcome = record(call, dynamic_shapes, plan, explores)
        traced = cls(call, dynamic_shapes, Runner(outcome), plan.history)
        traced._example, traced._is_reusable, traced._explores = call, outcome.is_reusable, explores
        traced._runners *= outcome.is_reusable
        if (recording := traced._runner.recording).declared:
            for message in explanations.pinned_sizes(recording, traced._runner.propagation.conditions()):
                warnings.warn(message, stacklevel=3)
        return traced

    # What it is

    def _copy_of_program(self) -> _engine.Program:
        return self._runner.recording.program.copy()

    def _exported(self) -> Exported:
        """With the weights that the model has now, if it still has their places."""
        recording = self._runner.recording
        admission = self._example and self._runner.guards.admit(self._example.root)
        return Exported(
            self.__wrapped__,
            recording,
            self._runner.inputs(admission[0]) if admission else recording.examples(),
        )

    @functools.cached_property
    def graph_module(self) -> fx.GraphModule:
        """An ordinary module of ATen calls, from the original's arguments to the tensors of its result."""
        return modules.graph_module(self._exported())

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        """The JSON report of the folded graph, whose conditions also explain themselves."""
        report: dict[str, Any] = json.loads(self._runner.propagation.report())
        if report["ok"]:
            explanations.annotate(report, self._runner.recording, self._runner.propagation.conditions())
        return report

    def _overview(self) -> Overview:
        name = getattr(self.__wrapped__, "__qualname__", type(self.__wrapped__).__name__)
        return Overview(name, self._runner.recording, self.report)

    def __repr__(self) -> str:
        return self._overview().text()

    def _repr_html_(self) -> str:
        return self._overview().html()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an archive for torch.export.load if the name ends in .pt2, and else FX text."""
        suffix = Path(path).suffix.lower()
        if suffix == ".onnx":
            raise InputError(
                f"save() does not write ONNX; torch.onnx.export(symshape.export(...), f={str(path)!r}) does"
            )
        if suffix == ".pt2":
            save_archive(
                exported_program(self._exported(), self._argument_names, Options(is_for_file=True)).program,
                Path(path),
            )
        elif (dtype := self._runner.recording.default_dtype) is not torch.float32:
            raise UnsupportedError(f"FX text cannot hold the default dtype {dtype}")
        else:
            self._runner.recording.program.fold_to(path)

    # Running

    def _is_expected(self, miss: Miss) -> bool:
        """Whether it is incidental, or comes of what earlier calls have written."""
        written = (place for each in (self._runner, *self._variants) for place in each.recording.written_places)
        return miss.is_incidental or any(
            miss.place == place or miss.place.startswith((f"{place}.", f"{place}[")) for place in written
        )

    def _trace_variant(self, call: Call) -> tuple[Runner, list[Any]]:
        explanations = [each.misses(call.root, self._history) for each in (self._runner, *self._variants)]
        if not any(all(map(self._is_expected, misses)) for misses in explanations):
            raise ConditionError(next(miss.reason for miss in explanations[0] if not self._is_expected(miss)))
        try:
            outcome = record(
                call, self._dynamic_shapes, Plan(self._history, is_compiling=False), self._explores
            )
        except InputError as error:
            raise ConditionError(str(error)) from None
        runner = Runner(outcome)
        runner.recording.release_examples()
        if outcome.is_reusable:
            self._variants = [runner, *self._variants][:MAX_VARIANTS]
            self._runners = [self._runner] * self._is_reusable + self._variants
        return runner, outcome.objects

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Raises ConditionError outside the trace's conditions."""
        if this_thread.is_tracing:
            return call_watched(self.__wrapped__, args, kwargs)
        if self._runner.recording.late_refusal:
            raise UnsupportedError(self._runner.recording.late_refusal)
        try:
            root = root_of(self.__wrapped__, args, kwargs and self._parameters.in_order(kwargs))
            for runner in self._runners:
                if (result := runner.serve(root)) is not MISSED:
                    return result
            with tracing_lock:
                runner, objects = self._trace_variant(Call(self.__wrapped__, self._parameters, args, kwargs))
                return runner.finish(objects, runner.run_graph(objects))
        except KernelError as error:
            raise error.__cause__ or error from None
