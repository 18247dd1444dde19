"""Tracing a call: watch it run on fake tensors, take the difference in Python's state, and undo that."""

import contextlib
import contextvars
import dataclasses
import gc
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from .. import _engine, _torch
from .._errors import UnsupportedError
from .._fake.stops import Refusal, Restart
from . import bytecode, environment, kinds, random_state, replacements
from .changes import Changes
from .checks import Checks
from .guards import Guards, Memory
from .plan import Plan
from .recorder import Recorder
from .recording import Recording
from .replacements import this_thread
from .signature import Parameters, Signature
from .snapshot import Scope
from .structure import flatten
from .summary import Summary
from .watcher import call_watched


def root_of(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """What guards start from. An object that is both an argument and in the model counts as an argument."""
    return [tuple(kwargs), *args, *kwargs.values(), function] if kwargs else [(), *args, function]


@dataclass
class Call:
    function: Callable[..., Any]
    parameters: Parameters
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __post_init__(self) -> None:
        self.kwargs = self.parameters.in_order(self.kwargs)
        self.root = root_of(self.function, self.args, self.kwargs)

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(zip(self.parameters.names(len(self.args)), self.args, strict=True)) | self.kwargs


@dataclass
class Outcome:
    """One of `recording` and `error` is there."""

    recording: Recording | None = None
    objects: list[Any] = dataclasses.field(default_factory=list)  # of the snapshot's nodes, for the first run
    is_reusable: bool = True
    compares_identities: bool = False  # Its code may ask whether two tensors are one object.
    error: Exception | None = None
    guards: Guards | None = None  # under which the recording, or the refusal, holds for another call
    modules: list[torch.nn.Module] = dataclasses.field(default_factory=list)  # the outermost that it can reach


class _Attempt:
    """One run of the function."""

    def __init__(self, call: Call, dynamic_shapes: Any, plan: Plan) -> None:
        if hasattr(dynamic_shapes, "dynamic_shapes"):
            dynamic_shapes = dynamic_shapes.dynamic_shapes(call.function, call.args, call.kwargs)
        self.call, self.plan = call, plan
        self.signature = Signature(call.arguments, dynamic_shapes, plan.is_static)
        self.recorder = Recorder(plan, self.signature)
        self.snapshot = self.recorder.watcher.snapshot
        self.n_modes = _torch.count_modes()
        self.changes: Changes | None = None
        self.has_run = False

    # Running

    def _watch_arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Returns them with their stand-ins."""
        call, snapshot = self.call, self.snapshot
        names = ("", *call.arguments, "self")
        root = snapshot.add(list(call.root), _engine.NODE_OBJECT, "", Scope.ARGUMENT)
        snapshot.use_names(names)
        for part in environment.PARTS:
            snapshot.watch(root, part)
        snapshot.watch(root, dataclasses.replace(kinds.LIST, names=names))
        self.signature.require_all_taken()
        values = root.object[1:-1]
        self.function = root.object[-1]
        return tuple(values[: len(call.args)]), dict(zip(call.kwargs, values[len(call.args) :], strict=True))

    def _run(self) -> Any:
        recorder = self.recorder
        try:
            args, kwargs = self._watch_arguments()
        except RecursionError as error:
            raise UnsupportedError(
                f"its arguments and state are too many, or nested too deeply: {error}"
            ) from None
        if recorder.stopped:
            raise recorder.stopped
        self.arguments = flatten((args, kwargs))
        for function in (*random_state.FUNCTIONS, *replacements.ALL):
            recorder.watcher.visit_function(function, None)
        if why := environment.why_untraceable():
            recorder.refuse(why)
        self.has_run = True
        recorder.open_scopes.root = sys._getframe()
        explorer = recorder.explorer
        if explorer:
            explorer.root = sys._getframe()
            explorer.sides.see_again()
        try:
            with (
                _torch.compiling() if self.plan.says_so else contextlib.nullcontext(),
                _torch.without_nested_compiling(),
                recorder.active(),
                recorder.watcher.watching(),
            ):
                result = call_watched(self.function, args, kwargs)
                if recorder.needs_second_round():
                    result = None
                    recorder.run_second_round(lambda: call_watched(self.function, args, kwargs))
                recorder.finish_lifetimes()
                result = explorer.at_end(result) if explorer else result
        except (Exception, Refusal) as error:
            if explorer:
                explorer.on_failure(error)
            if isinstance(error, Exception):
                recorder.judge_errors(error)
            raise
        recorder.judge_errors(None)
        return result

    def _find_changes(self) -> Changes:
        if not self.changes:
            _torch.pop_modes_to(*self.n_modes)
            self.recorder.example.close()
            self.changes = Changes(self.snapshot)
        return self.changes

    def _clean_up(self) -> None:
        """It is done twice if Ctrl-C interrupts it."""
        this_thread.is_tracing, random_state.current.state = False, None
        self.recorder.watcher.stop_watching()
        if self.recorder.explorer:
            self.recorder.explorer.stop_tracing()
        _torch.stop_compiling()
        self._find_changes().undo()
        self.recorder.watcher.close()
        self.recorder.close()

    def outcome(self) -> Outcome:
        summary = refusal = None
        try:
            this_thread.is_tracing, random_state.current.state = True, self.recorder.random_state
            this_thread.is_for_gpu = bool(self.plan.gpu)
            result = self._run()
            summary = Summary(self.recorder, self._find_changes(), self.call.arguments, self.arguments, result)
        except Refusal as stop:
            refusal = UnsupportedError(str(stop))
        except Exception as error:
            if not isinstance(error, UnsupportedError) or not self.has_run:
                return Outcome(error=error)
            refusal = error
        finally:
            try:
                self._clean_up()
            except KeyboardInterrupt:
                self._clean_up()
                raise
        guards, changes = self._guards(summary) if self.plan.is_guarded else None, self._find_changes()
        if not summary:
            return Outcome(error=refusal, guards=guards, modules=self._outermost_modules())
        if self.plan.keeps_writes:
            changes.redo_plain_writes_outside()
        objects, codes = [node.object for node in self.snapshot.nodes], self.recorder.watcher.entered_code()
        compares = self.recorder.assumes and any(bytecode.compares_identities(code) for code, _ in codes)
        return Outcome(summary.recording(), objects, changes.are_certain, compares, guards=guards)

    # Once the state is as it was

    def _guards(self, summary: Summary | None) -> Guards:
        recorder, watcher = self.recorder, self.recorder.watcher
        replayed = {node for _, node in summary.builder.replay.nodes} if summary else set()
        checks = Checks(self.snapshot, replayed, watcher.has_run, outlives_code=not self.plan.is_compiling)
        memory = Memory.SHARING if recorder.written_inputs() else Memory.IGNORED
        getters = list(watcher.settings.values())
        return Guards(recorder.inputs, checks, getters, Memory.OFFSETS if recorder.reads_offsets else memory)

    def _outermost_modules(self) -> list[torch.nn.Module]:
        modules = [node.object for node in self.snapshot.nodes if isinstance(node.object, torch.nn.Module)]
        inner = {child for module in modules for child in module.children()}
        return [module for module in modules if module not in inner]


@contextlib.contextmanager
def without_collector() -> Iterator[None]:
    """It runs other code's finalizers, and would only search in vain among what a trace is making."""
    collects = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if collects:
            gc.enable()


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Some of PyTorch's C++ turns Ctrl-C into another error."""
    interrupts = []
    is_main = threading.current_thread() is threading.main_thread()
    handles = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler

    def interrupt(*signal_and_frame: Any) -> None:
        interrupts.append(KeyboardInterrupt())
        raise interrupts[-1]

    try:
        if handles:
            signal.signal(signal.SIGINT, interrupt)
        yield
    finally:
        if handles:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if interrupts:
            raise interrupts[0]


def capture(call: Call, dynamic_shapes: Any, plan: Plan) -> Outcome:
    """Whatever the outcome, the state is as it was, but for what the plan's `keeps_writes` keeps."""
    with without_collector(), _interruptible():
        while True:
            if plan.script:
                plan.script.begin_run()
            attempt = _Attempt(call, dynamic_shapes, plan)
            try:
                return contextvars.copy_context().run(attempt.outcome)
            except Restart:
                if plan.script and not plan.script.is_followed:
                    plan.script.clear()
                if plan.preparation:
                    plan.preparation()
                    plan.preparation = None
            finally:
                attempt.recorder.release()
