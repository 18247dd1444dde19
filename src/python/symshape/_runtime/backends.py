"""Handing a trace's graph to a torch.compile back end, without Dynamo."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .. import _engine, _torch
from .._convert import targets
from .._convert.for_backends import BackendGraph
from .._errors import Error, UnsupportedError
from .._torch import compilers
from .runner import Graph, Runner

logger = logging.getLogger("symshape")

MAX_COMPILATIONS = 16  # of one trace

Symbols = dict[str, Any]


@dataclass
class _Compilation:
    """What a back end has made of a trace, and the sizes for which that holds."""

    graph: BackendGraph
    function: Callable[..., Any]
    pinned: Symbols
    guards: Callable[..., bool] | None  # on the graph's numbers
    written: list[int]  # the inputs whose versions the back end does not count up

    def at(self, symbols: Symbols) -> Graph | None:
        if any(symbols[name] != value for name, value in self.pinned.items()):
            return None
        numbers = self.graph.numbers_at(symbols)
        if numbers is None or (self.guards and not self.guards(*numbers[: self.graph.n_ints])):
            return None

        def run(*inputs: Any) -> Sequence[Any]:
            outputs = self.function(*self.graph.arguments(numbers, inputs))
            for i in self.written:
                torch.autograd.graph.increment_version(inputs[i])
            return self.graph.results(numbers, outputs)

        return run


class Compilations:
    """Those of one trace. There is one, unless the back end's own guards ask for more."""

    def __init__(self, runner: Runner, backend: str | Callable[..., Any], name: str) -> None:
        self._runner, self._recording, self._backend, self._name = runner, runner.recording, backend, name
        self._all: list[_Compilation] = []
        self._takes_more = backend != "eager" and runner.recording.is_for_backends
        self._lock = threading.RLock()

    def graph_for(self, objects: Sequence[Any], symbols: Symbols) -> Graph | None:
        """None if the graph is to run as it is."""
        if (found := self._find(symbols)) or not self._takes_more:
            return found
        with self._lock:
            if not self._find(symbols) and self._takes_more:
                self._add(self._runner.inputs(objects), symbols)
        return self._find(symbols)

    def _find(self, symbols: Symbols) -> Graph | None:
        return next(filter(None, (each.at(symbols) for each in self._all)), None)

    def _add(self, inputs: list[Any], symbols: Symbols) -> None:
        try:
            with torch.set_grad_enabled(self._runner.records_gradients()), _torch.without_autocast():
                self._all = [*self._all, self._compile(inputs, symbols)]
        except UnsupportedError as error:
            logger.warning("the graph of %s runs as it is: %s", self._name, error)
            self._takes_more = False
        if len(self._all) == MAX_COMPILATIONS:
            logger.warning("the graph of %s runs as it is where the back end's guards fail again", self._name)
            self._takes_more = False

    def _ranges(self, symbols: Symbols) -> dict[str, tuple[int, int, int]]:
        """Inductor takes a symbol to be at least 2, so it gets any less as a constant."""
        ranges = {}
        for name, (least, most, _) in self._recording.symbols.items():
            value = symbols[name]
            if self._backend == "inductor":
                least, most = (
                    (max(least, 2), most) if value >= 2 else (value, value) if value >= 0 else (least, -1)
                )
            ranges[name] = (least, most, value)
        return ranges

    def _compile(self, inputs: list[Any], symbols: Symbols) -> _Compilation:
        ranges, program = self._ranges(symbols), self._recording.program.copy()
        for name, each in ranges.items():
            program.specialize(name, *each)
        graph, function, written = self._lowered_for_inductor(program, ranges, symbols) or self._whole(
            program, ranges, symbols, inputs
        )
        guards = graph.values.world.guards(graph.values.input_symbols.values())
        pinned = {name: value for name, (least, most, value) in ranges.items() if least == most or not guards}
        return _Compilation(graph, function, pinned, guards, written)

    def _lowered_for_inductor(self, program: _engine.Program, ranges: Any, symbols: Symbols) -> Any:
        """None where AOTAutograd has work: gradients, sizes from data, subgraphs, and results that alias."""
        if (
            self._backend != "inductor"
            or self._runner.records_gradients()
            or compilers.inductor_rewrites_whole_graphs()
        ):
            return None
        if (
            program.has_subgraphs()
            or self._recording.communicates
            or self._recording.default_dtype is not torch.float32
        ):
            return None
        if not BackendGraph.is_plain(self._recording, program):
            return None
        try:
            lowered, updated, kept = targets.lowered(program, targets.inductor())
        except Error as error:
            logger.info("the graph of %s goes through AOTAutograd: %s", self._name, error)
            return None
        if kept or not BackendGraph.is_plain(self._recording, lowered, len(updated)):
            return None
        graph = BackendGraph(self._recording, lowered, updated, ranges, symbols)
        return graph, compilers.compile_lowered(graph.module, graph.fakes(), graph.values.world.mode), updated

    def _whole(self, program: _engine.Program, ranges: Any, symbols: Symbols, inputs: list[Any]) -> Any:
        """If the back end cannot follow its sizes, writes or subgraphs, it gets functional Core ATen."""
        backend = compilers.find_backend(self._backend)
        for prepare in (targets.with_plain_branches, lambda each: targets.lowered(each, targets.CORE)):
            prepared, updated, _ = prepare(program)
            graph = BackendGraph(self._recording, prepared, updated, ranges, symbols)
            examples = graph.examples(symbols, inputs)
            try:
                with compilers.as_under_dynamo(graph.values.world.mode):
                    return graph, backend(graph.module, examples), []
            except Exception as error:
                if not (compilers.cannot_propagate(error) or prepared.writes() or prepared.has_subgraphs()):
                    raise
                failure = error
        raise UnsupportedError(f"the back end cannot follow it: {str(failure).splitlines()[0]}") from failure
