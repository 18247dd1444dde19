"""The tracer as a compiler's front end: a cache of traces, and the function itself where none can be had."""

import functools
import logging
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .._capture.capture import Call, Outcome, capture
from .._capture.exploration import explore, in_eagers_rounding
from .._capture.guards import Guards
from .._capture.history import History
from .._capture.kinds import Wrapper
from .._capture.plan import Plan
from .._capture.recording import Recording
from .._capture.replacements import this_thread
from .._capture.signature import ALL_DYNAMIC, Parameters
from .._capture.watcher import call_watched
from .._errors import ConditionError, InputError, UnsupportedError
from .._torch import compilers
from .backends import Compilations
from .budget import Budget
from .runner import MISSED, KernelError, Runner, tracing_lock
from .submodules import Submodules
from .traced import Traced

logger = logging.getLogger("symshape")

MAX_TRACES = 64
MISSES_BEFORE_EXPLORING = 3  # on data, of the traces that a call has tried


@dataclass(eq=False)
class _Entry:
    traced: Traced
    runner: Runner
    compilations: Compilations
    is_explored: bool
    n_misses: int = 0  # on data

    def run_graph(self, objects: Sequence[Any], symbols: dict[str, Any]) -> Sequence[Any]:
        return self.runner.run_graph(objects, self.compilations.graph_for(objects, symbols))


class Compiled(Wrapper):
    """What symshape.compile() gives."""

    def __init__(
        self,
        function: Callable[..., Any],
        backend: str | Callable[..., Any],
        dynamic_shapes: Any,
        fullgraph: bool,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._backend, self._dynamic_shapes, self._fullgraph = backend, dynamic_shapes, fullgraph
        self._name = getattr(function, "__qualname__", type(function).__name__)
        self._parameters = Parameters(function)
        self._history, self._budget = History(), Budget()
        self._traces: list[Traced] = []
        self._entries: list[_Entry] = []  # the one that has served last comes first
        self._refusals: list[Guards] = []
        self._reasons: set[str] = set()
        self._submodules = Submodules(lambda call: Compiled(call, backend, None, False))

    @property
    def traces(self) -> list[Traced]:
        """The traces that it keeps, oldest first."""
        return list(self._traces)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        is_method = instance is not None and isinstance(self.__wrapped__, types.FunctionType)
        return types.MethodType(self, instance) if is_method else self

    def __reduce__(self) -> Any:
        return Compiled, (self.__wrapped__, self._backend, self._dynamic_shapes, self._fullgraph)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if this_thread.is_tracing:
            return call_watched(self.__wrapped__, args, kwargs)
        if not self._fullgraph and self._budget.skips_call():
            return self.__wrapped__(*args, **kwargs)
        try:
            result = self._call_graph(Call(self.__wrapped__, self._parameters, args, kwargs))
        except (KernelError, ConditionError) as error:
            if self._fullgraph:
                raise error.__cause__ or error from None
            logger.info("%s runs eagerly for this call: %s", self._name, error.__cause__ or error)
            result = MISSED
        if result is not MISSED:
            return result
        with self._submodules.compiled():
            return self.__wrapped__(*args, **kwargs)

    def _call_graph(self, call: Call) -> Any:
        failed: dict[_Entry, str] = {}
        result = self._serve(call, failed)
        if result is not MISSED or self._is_refused(call):
            return result
        with tracing_lock:
            # Another thread may have made the trace meanwhile.
            if (result := self._serve(call, failed)) is not MISSED:
                return result
            entry, objects = self._trace(call, failed)
            if not entry:
                return MISSED
            return entry.runner.finish(
                objects, entry.run_graph(objects, entry.runner.recording.example_symbols())
            )

    # Traces that it has

    def _serve(self, call: Call, failed: dict[_Entry, str]) -> Any:
        """`failed` gets each entry whose guard on data fails, with the message."""
        for entry in () if self._should_explore(failed) else self._entries:
            with entry.runner.lock:
                admission = entry not in failed and entry.runner.admit(call.root)
                if not admission:
                    continue
                try:
                    outputs = entry.run_graph(*admission)
                except ConditionError as error:
                    failed[entry] = str(error)
                    entry.n_misses += 1
                    if self._should_explore(failed):
                        break
                    continue
                self._budget.note_hit()
                if entry is not self._entries[0]:
                    self._entries = [entry, *(each for each in self._entries if each is not entry)]
                return entry.runner.finish(admission[0], outputs)
        return MISSED

    @staticmethod
    def _should_explore(failed: dict[_Entry, str]) -> bool:
        """Exploring would only repeat a trace that has been explored."""
        n_misses = sum(entry.n_misses for entry in failed)
        return n_misses >= MISSES_BEFORE_EXPLORING and not any(entry.is_explored for entry in failed)

    def _is_refused(self, call: Call) -> bool:
        return any(guards.admit(call.root) for guards in self._refusals)

    # New traces

    def _say_why(self, call: Call, failed: dict[_Entry, str]) -> str:
        """This also adds what has changed to the history."""
        misses = [entry.runner.misses(call.root, self._history) for entry in self._entries]
        misses += [guards.misses(call.root, self._history) for guards in self._refusals]
        reasons = (*failed.values(), *(each[0].reason for each in misses if each))
        return reasons[0] if reasons else "the last call could not be traced"

    def _trace(self, call: Call, failed: dict[_Entry, str]) -> tuple[_Entry | None, list[Any]]:
        is_first = not self._entries and not self._refusals
        if not self._fullgraph and not self._budget.takes_trace():
            if self._budget.has_just_run_out():
                logger.warning(
                    "%s runs eagerly, since its traces keep missing: %s",
                    self._name,
                    self._say_why(call, failed),
                )
            return None, []
        if not is_first:
            logger.info("%s is traced again: %s", self._name, self._say_why(call, failed))
        if self._backend != "eager":
            compilers.import_backends()
        dynamic_shapes = ALL_DYNAMIC if self._dynamic_shapes is None else self._dynamic_shapes
        explores = self._should_explore(failed)
        outcome = self._capture(call, dynamic_shapes, explores)
        if not outcome.recording:
            self._fall_back(call, outcome)
            return None, []
        outcome.recording.release_examples()
        runner = Runner(outcome)
        entry = _Entry(
            Traced(call, dynamic_shapes, runner, self._history),
            runner,
            Compilations(runner, self._backend, self._name),
            explores,
        )
        if explores:
            self._retire(call, outcome.recording)
        if outcome.is_reusable:
            self._entries = [entry, *self._entries][:MAX_TRACES]
            kept = {id(each.traced) for each in self._entries}
            self._traces = [each for each in (*self._traces, entry.traced) if id(each) in kept]
        return entry, outcome.objects

    def _retire(self, call: Call, explored: Recording) -> None:
        """The other traces for such calls go if it has all paths. If not, they are not explored again."""
        alike = [each for each in self._entries if each.runner.admit(call.root)]
        for each in alike:
            each.is_explored = True
        if not explored.reasons:
            self._entries = [each for each in self._entries if each not in alike]

    def _capture(self, call: Call, dynamic_shapes: Any, explores: bool) -> Outcome:
        trace = functools.partial(explore, only_data=True) if explores else capture
        plan = Plan(self._history, is_compiling=True)
        if self._backend == "eager":  # Any other rounds in its own way.
            return in_eagers_rounding(trace, call, dynamic_shapes, plan)
        return trace(call, dynamic_shapes, plan)

    def _fall_back(self, call: Call, outcome: Outcome) -> None:
        assert outcome.error
        if self._fullgraph or (isinstance(outcome.error, InputError) and self._dynamic_shapes is not None):
            raise outcome.error
        if outcome.guards:
            self._refusals = [outcome.guards, *self._refusals][:MAX_TRACES]
            self._submodules.add(outcome.modules, self.__wrapped__, call.root[1])
        is_news = isinstance(outcome.error, UnsupportedError) and str(outcome.error) not in self._reasons
        self._reasons.add(str(outcome.error))
        level = logging.WARNING if is_news else logging.INFO
        logger.log(level, "%s runs eagerly: %s", self._name, outcome.error)


def _stand_in_for(module: torch.nn.Module, compiled: Compiled) -> torch.nn.Module:
    """A module of a subclass, with the very same attributes, whose calls go to `compiled`."""
    cls = type(module)

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A slice of a Sequential is of this class too.
        return compiled(*args, **kwargs) if vars(self) is vars(module) else cls.__call__(self, *args, **kwargs)

    def reduce(self: Any, protocol: Any) -> Any:
        return compile_callable, compiled.__reduce__()[1]

    members = {"__call__": call, "__reduce_ex__": reduce, "traces": property(lambda self: compiled.traces)}
    subclass = types.new_class(
        cls.__name__, (cls,), exec_body=lambda body: body.update(members, __module__=cls.__module__)
    )
    stand_in: torch.nn.Module = object.__new__(subclass)
    object.__setattr__(stand_in, "__dict__", vars(module))
    return stand_in


def compile_callable(function: Callable[..., Any], *options: Any) -> Any:
    compiled = Compiled(function, *options)
    return _stand_in_for(function, compiled) if isinstance(function, torch.nn.Module) else compiled
