"""A run's calls on their way to the engine, and the errors that come back."""

import traceback
from collections.abc import Callable
from typing import Any

import torch

from .. import _engine, _torch
from .._errors import Error, ShapeError
from .._fake import frames
from .._fake.numbers import pinned
from .._fake.tensor import Fake
from .._overrides.elements import as_lists
from .._torch import OpOverload, absent_gpu, aten
from .control import Control
from .errors import eager_error
from .extrema import of_elements
from .lifetimes import Lifetimes
from .plan import Plan
from .questions import Questions
from .signature import Signature

MAX_INDICES_OF_ERROR = 64
_BACKWARD = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
_DETACH = (torch.detach, torch.Tensor.detach, torch.Tensor.detach_, torch.Tensor.data.__get__)  # type: ignore[attr-defined]


class Recorder(Questions):
    def __init__(self, plan: Plan, signature: Signature) -> None:
        super().__init__(plan, signature)
        self._keeps_gradients = False
        self.control = Control(self, self.bodies, self.gradients, self._note_guesses)
        self.own_overrides = self.gradients.overrides | self.arrays.overrides
        self.own_overrides[of_elements] = self.extrema.pair
        self.own_overrides |= self.collectives.overrides
        self.own_overrides[torch.Tensor.storage_offset] = self._storage_offset
        self.own_overrides[torch.Tensor.untyped_storage] = self._storage

    # Calls

    def unwrap(self, thing: Any) -> Any:
        if type(thing) is Fake:
            return thing.value
        return (
            self.inputs.adopt_generator(thing) if isinstance(thing, torch.Generator) else super().unwrap(thing)
        )

    def adopt(self, real: torch.Tensor) -> Any:
        if _torch.is_traceable_subclass(type(real)):
            self.need_subclasses()
        if _torch.is_wrapper(real):
            self.refuse("it needs the elements of a tensor that is batched, or is of a subclass")
        return self.inputs.adopt(real)

    def need_subclasses(self) -> None:
        if not self.plan.has_subclasses:
            self.plan.has_subclasses = self.plan.with_autograd = True
            self.plan.preparation = _torch.prepare_nested_tensors
            self.restart()

    def note_subclass(self, cls: type) -> None:
        self.need_subclasses()
        if torch.is_grad_enabled() and (not _torch.is_jagged_class(cls) or self.inputs.needy_wrappers):
            self.gradients.add_doubt(f"a {cls.__name__} is computed with")

    def follow(self, fake: Fake) -> None:
        self.example.follow(fake)
        if self.lifetimes and not self.bodies.open:
            self.lifetimes.follow(fake)
        for each in self.gradients.applying[-1:]:
            each.note_made(fake)

    def takes_attachment(self) -> bool:
        if self.bodies.open:
            self.bodies.give_up()
        return not (self.explorer and self.explorer.open)

    def _storage(self, t: torch.Tensor) -> Any:
        """A wrapper such as a nested tensor asks for it, only to pass on its size."""
        if not frames.is_making_wrapper():
            self.refuse("Tensor.untyped_storage() needs a real tensor's memory")
        self.need_subclasses()
        return t.untyped_storage()

    def _storage_offset(self, t: torch.Tensor) -> Any:
        if self.bodies.open:
            self.bodies.give_up()
        self.reads_offsets = True
        self.unwrap(t)
        return t.storage_offset()

    def _is_on_wrappers(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """PyTorch must take such a call apart, down to operators on the tensors within."""
        self.need_autograd()
        if not _torch.is_transformed() and func in self.gradients.overrides:
            return False
        return any(map(_torch.is_wrapper, _torch.pytree.tree_leaves((args, kwargs))))

    def _call_on_wrappers(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A subclass detaches what it holds, and has the gradient itself. In the graph those tensors do."""
        outer, self._keeps_gradients = (
            self._keeps_gradients,
            func not in _DETACH and not _torch.is_transformed(),
        )
        try:
            return self.with_own_numbers(func(*args, **kwargs))
        finally:
            self._keeps_gradients = outer

    def note_device(self, device: torch.device) -> None:
        """A compiled function is meant to run here, and so gets eager's error for a GPU that is absent."""
        may_pretend = device.type == "cuda" and not self.plan.pretends_gpu and not self.plan.is_compiling
        if may_pretend and not torch.cuda.is_available():
            self.plan.pretends_gpu = True
            self.restart()

    def call(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self.plan.pretends_gpu:
            return self._call(func, args, kwargs)
        if func in _BACKWARD:
            self.refuse(
                "autograd cannot run a backward pass on a GPU that is absent; the meta device can stand in"
            )
        with absent_gpu.pretending():
            return self._call(func, args, kwargs)

    def _call(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.bodies.open:
            self.bodies.note_operands((args, kwargs))
        if _torch.HigherOrderOperator in type(func).__mro__:  # isinstance() is slow for an ABC.
            return self.control.call(func, args, kwargs)
        if (self.plan.has_subclasses or _torch.is_transformed()) and self._is_on_wrappers(func, args, kwargs):
            return self._call_on_wrappers(func, args, kwargs)
        if override := self.own_overrides.get(func):
            return override(*args, **kwargs)
        if not (kwargs and kwargs.get("requires_grad")):
            result = super().call(func, args, kwargs)
            if self.extrema.may_be_ints:
                self.extrema.note_call(func, (args, kwargs), result)
            return result
        self.need_autograd()
        leaf = super().call(func, args, kwargs)
        self.gradients.note_new_leaf(leaf)
        return leaf

    def dispatch(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if func is aten.lift_fresh.default and type(args[0]) is not Fake:
            return self._literal(args[0])
        is_alias = func is aten.detach.default and self._keeps_gradients
        result = super().dispatch(aten.alias.default if is_alias else func, args, kwargs)
        if func is aten.detach.default and self.with_autograd:
            result.origin = getattr(args[0], "origin", None) or self.unwrap(args[0])
        return result

    def _literal(self, real: torch.Tensor) -> Any:
        # A graph that runs twice must not write to its constants.
        fake = self.wrap(
            self.apply(f"torch.ops.{aten.lift_fresh_copy.default}", (self.inputs.add_literal(real),), {})
        )
        with _torch.without_modes():
            is_borrowed = not real.untyped_storage().resizable()
        if is_borrowed:
            self.arrays.share(real, fake)
        return fake

    def apply(self, path: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.bodies.open:
            self.bodies.note_operands((args, kwargs))
        if self.lifetimes:
            return self._apply_for_cost(self.lifetimes, path, args, kwargs)
        args, kwargs = self.gradients.operands(args, kwargs)
        if self.plan.observes_sizes and self._is_on_path():
            self._observe_sizes((args, kwargs))
        if not self.plan.is_compiling:
            self.engine.enter_scope(self.open_scopes.innermost())
        result = self._call_engine(path, args, kwargs)
        self.reads_offsets |= "as_strided" in path or ".set_" in path
        if "c10d" in path and self.first_collective is None:
            self.first_collective = len(self.engine)
        if self._catching and self.first_collective is None and frames.is_within(self._catching):
            self.last_fallible = len(self.engine)
        if _torch.may_draw(path, args, kwargs):
            tensors = (each for each in _torch.pytree.tree_leaves(result) if type(each) is _engine.Tensor)
            self.random_devices.update(self.engine.describe(each)[2] for each in tensors)
        return result

    def given_back(self, result: Any, args: tuple[Any, ...]) -> Any:
        operand = self.gradients.given_back(result)
        return super().given_back(result, args) if operand is None else operand

    def note_write(self, written: torch.Tensor, operands: tuple[Any, ...]) -> None:
        if self.arrays.is_shared(written):
            self.refuse("it writes to a tensor that shares its memory with a NumPy array")
        storages = self.engine.storages(self.unwrap(written))
        if type(written) is Fake:
            written.origin = None
        self.extrema.note_write(storages)
        if self.sides:
            self.sides.note_write(storages)
        if self.bodies.open:
            self.bodies.note_write(written, {each.storage for each in self.inputs.all})
        for storage in storages:
            self.first_writes.setdefault(storage, len(self.engine))
        if torch.is_grad_enabled() and self.gradients.may_reach(written, operands):
            for storage in storages:
                self.differentiable_writes.setdefault(storage, len(self.engine))
            if type(written) is Fake:
                written.is_detached = False

    def refresh(self, written: Any) -> None:
        if type(written) is not Fake and self.inputs.has_changed_layout(written):
            self.refuse("it changes the sizes or the strides of a tensor that is no argument")
        if self.explorer and self.sides and type(written) is Fake and self.has_new_layout(written):
            self.sides.need_identity()
            if (
                self.explorer.open
                and self.engine.node_of(written.value) < self.explorer.open[-1].marks.first_node
            ):
                self.refuse("it changes the sizes or the strides of a tensor from before the branch")
        super().refresh(written)

    # Costing

    def _apply_for_cost(self, lifetimes: Lifetimes, path: str, args: Any, kwargs: dict[str, Any]) -> Any:
        """This graph never runs, so gradients through it, its failures and its random draws do not matter."""
        self.engine.enter_scope(self.open_scopes.innermost())
        if not self.bodies.open:
            lifetimes.mark_deaths(self.inputs.storages)
        return self._call_engine(path, args, kwargs)

    def needs_second_round(self) -> bool:
        """A training step leaves state behind, so it is costed by its second round."""
        if not self.lifetimes or not self.gradients.are_computed:
            return False
        return self.lifetimes.has_skipped_backward or bool(self.watcher.snapshot.changes())

    def run_second_round(self, step: Callable[[], Any]) -> None:
        """Its result is dropped, as that of the first has been."""
        assert self.lifetimes
        self.open_scopes.innermost()
        self.lifetimes.begin_step(self.inputs.storages)
        step()
        self.open_scopes.innermost()
        if not self.lifetimes.is_steady(self.inputs.storages):
            self._stop_skipping_backward()

    def _stop_skipping_backward(self) -> None:
        if self.lifetimes and self.lifetimes.has_skipped_backward:
            self.plan.may_skip_backward = False
            self.restart()

    def finish_lifetimes(self) -> None:
        """Weights take memory whether or not they are used."""
        if self.lifetimes:
            for node in list(self.inputs.tensors):
                if isinstance(node.object, torch.nn.Parameter):
                    self.inputs.adopt(node.object)
            self.lifetimes.finish(self.inputs.storages, self.inputs.held_by(torch.optim.Optimizer))

    # Errors

    def on_error(self, error: Exception, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if absent_gpu.comes_of_initialising(error):
            self.note_device(torch.device("cuda"))
        if isinstance(error, ShapeError) and self.plan.has_eager_errors and func not in self.own_overrides:
            with self.function_mode:
                exact = eager_error(func, args, kwargs, self._few_indices)
            if exact:
                raise exact from error
        if isinstance(error, Error) or "sym" in str(error).lower() or _torch.wants_constant_sizes(error):
            self.error = self.error or error

    def _few_indices(self, t: torch.Tensor) -> Any:
        if t.is_floating_point() or t.is_complex() or t.numel() > MAX_INDICES_OF_ERROR:
            return None
        return _torch.pytree.tree_map(pinned, as_lists(self, t))

    def judge_errors(self, raised: Exception | None) -> None:
        """Starts again or refuses if the function's path may not have been eager's. `raised` has ended it."""
        if self.stopped:
            raise self.stopped
        if raised:
            self._stop_skipping_backward()
        if raised or self.error or self.random_devices:
            self.need_random_state()
        if (raised or self.error) and self.logs:
            self._give_up_logs(self.logs)
        if (raised or self.error) and self.has_generalised:
            self.plan.generalises = False
            self.restart()
        if self.error and _torch.wants_constant_sizes(self.error):
            if self.plan.is_static:
                self.refuse(
                    f"PyTorch needs a constant where a size depends on data: {str(self.error).splitlines()[0]}"
                )
            self.plan.is_static = True
            self.restart()
        passed = [frame for frame, _ in traceback.walk_tb(raised.__traceback__)] if raised else []
        if isinstance(raised, TypeError) and self._offer_stand_ins(
            *list(traceback.walk_tb(raised.__traceback__))[-1]
        ):
            self.restart()
        may_be_caught = any(
            not frames.is_library(f.f_code) and frames.catches_kernel_errors(f.f_code) for f in passed
        )
        if not self.error or (self.error is raised and not may_be_caught):
            return
        if isinstance(self.error, ShapeError) and not self.plan.has_eager_errors:
            self.plan.has_eager_errors = True
            self.restart()
        if self.error is not raised:
            self.refuse(f"it catches an error that is symshape's own: {self.error}")
