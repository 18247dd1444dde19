"""One run of the user's function on fake tensors: its parts, what it notes, and what the watcher tells it."""

from types import CodeType, FrameType
from typing import Any, NoReturn

import torch

from .. import _engine, _torch
from .._fake import frames
from .._fake.numbers import is_symbolic, pinned, settle
from .._fake.session import Session
from .._fake.stops import Restart
from .._fake.tensor import Fake
from .._overrides import GPU_OVERRIDES, OVERRIDES
from . import stand_ins
from .arrays import Arrays
from .backup import RandomSource
from .bodies import Bodies
from .collectives import Collectives
from .example import Example
from .extrema import Extrema
from .functions import follower_of
from .gradients import Gradients
from .inputs import Inputs
from .lifetimes import Lifetimes
from .logs import Log
from .plan import Plan
from .random_state import RandomState
from .scopes import OpenScopes
from .signature import Signature
from .snapshot import Node
from .watcher import Watcher


class Run(Session):
    def __init__(self, plan: Plan, signature: Signature) -> None:
        engine = plan.script.engine if plan.script else _engine.Tracer()
        super().__init__(engine, GPU_OVERRIDES if plan.gpu else OVERRIDES, plan.with_autograd)
        self.engine.configure(torch.get_default_dtype(), signature.are_all_named(), plan.gpu)
        self.lifetimes = Lifetimes(engine, plan.may_skip_backward) if plan.is_for_cost else None
        self.plan = plan
        self.watcher = Watcher(self, plan.history.numbers | signature.ints.keys(), plan.history.uncached)
        self.inputs = Inputs(self, self.watcher.snapshot, signature, plan.history)
        self.example = Example(self.engine, self.inputs.examples)
        self.gradients = Gradients(self, self.inputs, self.need_autograd, self.lifetimes)
        self.bodies = Bodies(self, self.watcher.snapshot, plan.unrolled)
        self.arrays = Arrays(self)
        self.extrema = Extrema(self, plan.has_extrema, self._give_up_extrema)
        self.collectives = Collectives(self, self.watcher.settings)
        self.random_state = RandomState(self, plan.records_random_state, self.need_random_state)

        self.open_scopes = OpenScopes(plan.scopes, self.watcher.snapshot)

        self.logs: list[Node] = []
        self.has_generalised = self.reads_offsets = False
        self.late_refusal: str | None = None  # It is raised when the trace is called.
        # By the engine's key of a storage, the node that first writes there.
        self.first_writes: dict[int, int] = {}
        self.differentiable_writes: dict[int, int] = {}  # the same, for writes that autograd records
        self.random_devices: set[torch.device] = set()
        self.first_collective: int | None = None  # No call can be taken back from that node on.
        self.last_fallible = -1  # the last node after whose failure the function would go on
        self._catching: set[int] = set()  # the ids of the user's code that may catch a kernel's error
        self.error: Exception | None = None  # the first one that eager would not have raised in that form
        self.assumes = self.is_finished = False

    def restart(self) -> NoReturn:
        self.stop(Restart())

    def need_autograd(self) -> None:
        if not self.with_autograd:
            self.plan.with_autograd = True
            self.restart()

    def _give_up_extrema(self) -> None:
        self.plan.has_extrema = False
        self.restart()

    def need_random_state(self) -> None:
        if self.random_state.is_used and not self.plan.records_random_state:
            self.plan.records_random_state = True
            self.restart()

    # What the watcher reports

    def on_entry(self, frame: FrameType) -> None:
        if frame.f_code is _torch.initialise_lazy_module.__code__:
            self._initialise(**{name: frame.f_locals[name] for name in ("module", "args", "kwargs")})
        if frame.f_code is torch.autograd.graph.saved_tensors_hooks.__enter__.__code__:
            self.gradients.note_packing(frame.f_locals["self"])
        if frame.f_code is torch.autocast.__init__.__code__ and self.lifetimes:
            self._require_autocast_applies(frame.f_locals)
        if frames.is_library(frame.f_code):
            return
        if frames.catches_kernel_errors(frame.f_code):
            self._catching.add(id(frame.f_code))
        if stand_ins.asks_for_types(frame.f_code, frame.f_globals) and self.watcher.offer_stand_ins(
            frame.f_code
        ):
            self.restart()

    def _require_autocast_applies(self, arguments: dict[str, Any]) -> None:
        if arguments["enabled"] and arguments["device_type"] == "cuda" and self.is_on_meta():
            self.refuse("autocast does nothing on the meta device, so the cost would be that of full precision")

    def _initialise(self, module: torch.nn.Module, args: Any, kwargs: Any) -> None:
        """A lazy module makes its parameters for real, between this run and the next."""
        if self.plan.script:
            self.refuse("a lazy module is called")
        if self.random_devices:
            self.refuse("a lazy module draws its parameters after other random numbers")

        def real(thing: Any) -> Any:
            if type(thing) is not Fake:
                return pinned(thing)
            value = self.real_value(self.engine.node_of(thing.value))
            with _torch.without_modes():
                return value.clone()

        real_args, real_kwargs = _torch.pytree.tree_map(real, (args, kwargs))
        self.plan.preparation = lambda: _torch.initialise_lazy_module(module, module, real_args, real_kwargs)
        self.restart()

    def on_uncached(self, code: CodeType) -> None:
        if code not in self.plan.history.uncached:
            self.plan.history.uncached.add(code)
            self.restart()

    def on_threading(self) -> None:
        reason = "it starts or waits for a thread, which a graph cannot"
        if self.plan.is_compiling:
            self.refuse(reason)
        self.late_refusal = self.late_refusal or f"{frames.source()}: {reason}"

    def follower_of(self, function: Any) -> Any:
        return follower_of(function, self.gradients)

    def on_materializing(self, materializes: bool) -> None:
        for each in self.gradients.applying[-1:]:
            each.materializes_gradients = materializes

    def visit_tensor(self, node: Node) -> None:
        if type(node.object) is Fake:
            self.refuse_soon(f"{node.place} is a fake tensor of another trace")
        elif _torch.is_traceable_subclass(type(node.object)):
            self.inputs.visit_wrapper(node)
        else:
            self.inputs.visit_tensor(node)

    def log_for(self, node: Node) -> Log | None:
        if not self.plan.history.logs.get(node.place):
            return None
        self.logs.append(node)
        return Log(node.object, lambda: self._give_up_logs([node]))

    def on_late_stand_in(self, node: Node) -> None:
        """The code holds the object itself, as well as its stand-in."""
        if node in self.logs:
            self._give_up_logs([node])
        self.refuse_soon(f"{node.place} is also a default argument, or is held by a cache")

    def _give_up_logs(self, nodes: list[Node]) -> None:
        self.plan.history.logs |= {node.place: False for node in nodes}
        self.restart()

    def symbol_for(self, number: int | float, node: Node) -> Any:
        return self.inputs.symbol_for(number, node)

    def _offer_stand_ins(self, frame: FrameType, line: int) -> bool:
        return stand_ins.would_help_at(frame, line) and self.watcher.offer_stand_ins(frame.f_code)

    # What the nodes so far have done

    def written_inputs(self, before: float = float("inf")) -> list[int]:
        """Those that a node before that one writes to."""
        inputs = enumerate(self.inputs.all)
        return [i for i, each in inputs if self.first_writes.get(each.storage, before) < before]

    def devices_with_random_state(self) -> set[torch.device]:
        """Those whose random state the nodes so far may change."""
        return self.random_devices | ({torch.device("cpu")} if self.plan.records_random_state else set())

    def random_sources(self) -> list[RandomSource]:
        generators = (each for each in self.inputs.examples if isinstance(each, torch.Generator))
        return [*self.devices_with_random_state(), *generators]

    def is_on_meta(self) -> bool:
        with _torch.without_torch_function():
            return any(getattr(example, "is_meta", False) for example in self.inputs.examples)

    def real_value(self, node: int) -> Any:
        if self.first_collective is not None:
            self.refuse("it branches on data after a collective, which could not be taken back")
        written = [self.inputs.examples[i] for i in self.written_inputs()]
        try:
            return self.example.value_of(node, written, self.random_sources())
        except Exception as error:
            self.refuse(f"an operator before this line raises on the example's data: {error}")

    # The end

    def close(self) -> None:
        self.is_open = False
        for node in self.inputs.snapshot.nodes:
            if is_symbolic(node.stand_in):
                settle(node.stand_in, node.object)
        if self.plan.script and not self.is_finished:
            self.is_finished = True
            self.plan.script.note_run(self.engine, len(self.watcher.snapshot.nodes))
        self.engine.close()
        self.example.close()
        torch.clear_autocast_cache()

    def release(self) -> None:
        """A fake tensor holds its session through C++, where the collector would not find the cycle."""
        self.inputs.snapshot.release()
        for name in vars(self).keys() - {"engine", "is_open", "thread"}:
            delattr(self, name)
