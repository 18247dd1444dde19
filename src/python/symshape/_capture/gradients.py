"""Autograd in a trace.

A trace first does without it, so that composite operators stay whole, and starts again if the code turns out to
look at gradients. The graph has no grad mode: what happens under no_grad() happens to detached tensors.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _engine, _torch
from .._fake import frames
from .._fake.session import Session
from .._fake.tensor import Fake
from .._overrides.parser import without_asking
from . import attachments
from .attachments import Attachment
from .inputs import Inputs
from .kinds import Items, Part
from .lifetimes import Lifetimes, gradients_of

_REQUIRES_GRAD, _GRAD, _GRAD_FN, _IS_LEAF = (
    getattr(Tensor, name) for name in ("requires_grad", "grad", "grad_fn", "is_leaf")
)


def _read_gradient(t: Tensor) -> Items:
    return t.requires_grad, t.grad if t.is_leaf else None, t.is_leaf, *_torch.gradient_hooks_of(t)


def _write_gradient(t: Tensor, items: Sequence[Any]) -> None:
    if t.is_leaf:
        t.requires_grad, t.grad = items[:2]


GRADIENT = Part(_read_gradient, _write_gradient, names=("requires_grad", "grad", "is_leaf", "hooks", "hooks"))


class Gradients:
    def __init__(
        self, session: Session, inputs: Inputs, need_autograd: Callable[[], None], lifetimes: Lifetimes | None
    ) -> None:
        self.session, self.inputs, self._lifetimes = session, inputs, lifetimes
        self.need_autograd = need_autograd  # It starts the trace again, unless that has autograd.
        self.were_enabled = torch.is_grad_enabled()
        self.doubt: str | None = None  # why the graph's own backward pass would not be eager's
        self.are_computed = False
        self.attachments: list[Attachment] = []
        self.applying: list[Any] = []  # the followers of the Functions whose forward() runs
        self._may_flow, self._n_inputs_seen = False, 0
        self._nodes: dict[int, tuple[Any, Fake]] = {}  # those of autograd that the code has, and their results
        self._detached: list[tuple[Tensor, Any]] = []  # the last call's operands, each with what the graph got
        self._detached_storages: set[int] = set()  # of all such operands so far
        self._is_in_plain_backward = self._has_function = self._has_second_order = self._hooks_argument = False
        self.overrides: dict[Any, Callable[..., Any]] = {}
        self._override(self._ask, _REQUIRES_GRAD.__get__, _GRAD_FN.__get__, _IS_LEAF.__get__)
        self._override(self._access, _GRAD.__get__, _GRAD.__set__, _GRAD.__delete__)
        self._override(self._require, Tensor.requires_grad_, _REQUIRES_GRAD.__set__)
        self._override(
            self._hook, Tensor.register_hook, Tensor.retain_grad, Tensor.register_post_accumulate_grad_hook
        )
        self._override(self._differentiate, Tensor.backward, torch.autograd.backward, torch.autograd.grad)

    def _override(self, override: Callable[..., Any], *functions: Any) -> None:
        self.overrides |= {func: functools.partial(override, func) for func in functions}

    def may_flow(self) -> bool:
        """Whether any tensor so far requires a gradient."""
        with _torch.without_torch_function():
            new = self.inputs.examples[self._n_inputs_seen :]
            self._may_flow |= any(getattr(each, "requires_grad", False) for each in new)
        self._n_inputs_seen += len(new)
        return self._may_flow or bool(self.inputs.needy_wrappers)

    def may_reach(self, written: Tensor, operands: tuple[Any, ...]) -> bool:
        """Whether autograd may record an operator that writes to a tensor."""
        with _torch.without_torch_function():
            tensors = [each for each in _torch.pytree.tree_leaves(operands) if isinstance(each, Tensor)]
            if not (written.is_floating_point() or written.is_complex()):
                return False
            if self.session.with_autograd:
                return any(each.requires_grad for each in tensors)
            needs = (
                not each.is_detached and self.may_flow() if type(each) is Fake else each.requires_grad
                for each in tensors
            )
            return any(needs)

    def add_doubt(self, what: str) -> None:
        """Nothing that a backward pass computes needs a gradient, unless it has create_graph=True."""
        if not self._is_in_plain_backward:
            self.doubt = self.doubt or f"{frames.source()}: {what}"

    def attach(self, attach: Callable[..., Any], operands: list[Tensor], marked: list[Any], state: Any) -> None:
        """The `marked` fake tensors are from now on what the attachment gives."""
        self._has_function |= type(attach) is attachments.Application
        is_known = state is not None and any(state is each.state for each in self.attachments)
        if self._is_in_plain_backward or is_known:
            return
        if any(map(_torch.is_wrapper, (*operands, *marked))):
            self.add_doubt("a tensor subclass is given a gradient, a hook or a Function")
            return
        if not self.session.takes_attachment():
            self.add_doubt("a hook, a Function or a new leaf is within a branch")
            return
        values = [self.session.unwrap(each) for each in operands]
        for fake in marked:
            fake.value = self.session.engine.call("aten.alias.default", (fake.value,), {}, frames.source())
            fake.is_detached, fake.origin = False, None
            self.session.follow(fake)
        self.attachments.append(Attachment(attach, values, [each.value for each in marked], state))

    def note_function(self, arguments: list[Any]) -> None:
        with _torch.without_torch_function():
            is_needy = any(isinstance(each, Tensor) and each.requires_grad for each in arguments)
        if self.were_enabled and (is_needy or self.may_flow()):
            self.need_autograd()

    def node_hooker(self, node: Any, registration: str) -> Callable[[Any], None]:
        """What is to be given the dict that a node keeps such hooks in."""
        _, result = self._nodes.get(id(node), (None, None))
        with _torch.without_torch_function():
            if result is None or result.grad_fn is not node:
                self.session.refuse(
                    f"it calls {registration}() on a node of autograd whose result is not at hand"
                )
        return functools.partial(
            self.attach, functools.partial(attachments.node_hooks, registration), [result], [result]
        )

    def _watch(self, t: Tensor) -> bool:
        """Returns whether the tensor was there before the call."""
        snapshot = self.inputs.snapshot
        node = snapshot.by_id.get(id(t))
        if node:
            with _torch.without_torch_function():
                snapshot.watch_once(node, GRADIENT)
        return bool(node)

    # In the place of PyTorch's functions

    def _ask(self, getter: Callable[..., Any], t: Tensor) -> Any:
        if getter != _REQUIRES_GRAD.__get__ and self._watch(t) and type(t) is Fake and not self._was_leaf(t):
            self.session.refuse("it looks at the autograd graph of an argument")
        if type(t) is Fake and (not t.is_detached or self._may_be_needy_view(t)) and self.may_flow():
            self.need_autograd()
        answer = getter(t)
        if getter == _GRAD_FN.__get__ and type(t) is Fake:
            self._nodes[id(answer)] = answer, t
        return answer

    def _was_leaf(self, t: Tensor) -> bool:
        with _torch.without_torch_function():
            return bool(self.inputs.snapshot.by_id[id(t)].object.is_leaf)

    def _access(self, accessor: Callable[..., Any], t: Tensor, *value: Any) -> Any:
        self._watch(t)
        return accessor(t, *value)

    def _require(self, setter: Callable[..., Any], t: Tensor, *args: Any, **kwargs: Any) -> Any:
        self._watch(t)
        self.need_autograd()
        before, result = t.requires_grad, setter(t, *args, **kwargs)
        if t.requires_grad != before:
            self.note_new_leaf(t)
        return result

    def note_new_leaf(self, t: Tensor) -> None:
        self._may_flow = True
        if type(t) is Fake:
            t.is_detached = False
            self.attach(functools.partial(attachments.new_leaf, t.requires_grad), [t], [t], None)
        else:
            self.add_doubt("requires_grad is changed")

    def note_packing(self, hooks: Any) -> None:
        """Checkpointing gives back what was saved. Other hooks may give something else, or have effects."""
        if type(hooks).__module__ != "torch.utils.checkpoint":
            self.add_doubt("saved tensors are packed by hooks")

    def _hook(self, register: Callable[..., Any], t: Tensor, *args: Any, **kwargs: Any) -> Any:
        if self._watch(t):
            real = self.inputs.snapshot.by_id[id(t)].object
            is_free = type(t) is Fake and register is Tensor.register_hook and self.were_enabled
            if not is_free or _torch.gradient_hooks_of(real)[0] is not None:
                self.session.refuse(f"it calls {register.__name__}() on a tensor that outlives the call")
            self._hooks_argument = True
        self.need_autograd()
        handle = register(t, *args, **kwargs)
        if register is Tensor.register_hook:
            self.attach(attachments.tensor_hooks, [t], [t], handle.hooks_dict_ref())
        elif register is Tensor.retain_grad:
            self.attach(attachments.retained_gradient, [t], [t], None)
        else:
            self.add_doubt(f"{register.__name__}() is called")
        return handle

    def _differentiate(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        """The function mode stays on, for the hooks and the backward functions that this calls."""
        self.need_autograd()
        outer, self.are_computed = self._is_in_plain_backward, True
        self._require_leaves(accumulates=func is not torch.autograd.grad)
        self._has_second_order |= bool(kwargs.get("create_graph")) and not outer
        self._is_in_plain_backward |= not kwargs.get("create_graph")
        lifetimes = None if outer else self._lifetimes
        try:
            if lifetimes:
                lifetimes.begin_backward()
            with torch.autograd.set_multithreading_enabled(False), self.session.function_mode:
                skips = lifetimes and func is not torch.autograd.grad and lifetimes.skips_backward(args[0])
                result = None if skips else without_asking(func)(*args, **kwargs)
        finally:
            self._is_in_plain_backward = outer
        if lifetimes:
            lifetimes.end_backward(result or gradients_of(node.object for node in self.inputs.tensors))
        return result

    def _require_leaves(self, accumulates: bool) -> None:
        """The backward pass must end at the inputs, since what lies before them differs from call to call."""
        for place in self.inputs.needy_wrappers:
            self.session.refuse(f"its backward pass may reach {place}, which is of a tensor subclass")
        with _torch.without_torch_function():
            needy = [node for node in list(self.inputs.tensors) if node.object.requires_grad]
            for node in needy:
                t, has_stand_in = node.object, node.stand_in is not None
                if self.inputs.is_input(t) or accumulates:
                    self._watch(t)
                goes_on = not t.is_leaf and (accumulates or not has_stand_in)
                if self.inputs.is_input(t) and (goes_on or (has_stand_in and any(_torch.gradient_hooks_of(t)))):
                    self.session.refuse(f"its backward pass goes beyond {node.place}")

    # Operands

    def _detach(self, arg: Any) -> Any:
        if type(arg) in (list, tuple):
            return [self._detach(each) for each in arg]
        if not isinstance(arg, Tensor) or not (arg.is_floating_point() or arg.is_complex()):
            return arg
        if arg.is_detached if type(arg) is Fake else not arg.requires_grad:
            return arg
        value = self.session.unwrap(arg)
        if not self.applying and _torch.is_inside_autograd_function() and self.may_flow():
            self.add_doubt("a torch.autograd.Function is applied in a way that cannot be seen")
        detached = self.session.engine.call("aten.detach.default", (value,), {}, frames.source())
        self._detached.append((arg, detached))
        if not self.session.with_autograd:
            self._detached_storages.update(self.session.engine.storages(value))
        return detached

    def given_back(self, result: Any) -> Tensor | None:
        """The operand, if the last call has given back its detached form. It keeps its gradient in eager."""
        engine = self.session.engine
        for operand, detached in self._detached:
            if type(result) is _engine.Tensor and engine.is_same(result, detached):
                return operand
            for each in result if type(result) is list else [result]:
                if type(each) is _engine.Tensor and self._may_be_same(each, detached) and self.may_flow():
                    self.need_autograd()
        return None

    def _may_be_same(self, result: Any, operand: Any) -> bool:
        """A result's later storages are those that it shares only at some sizes."""
        engine = self.session.engine
        storage, (own, *others) = engine.storages(operand)[0], engine.storages(result)
        return storage in others or (storage == own and engine.describe(result) == engine.describe(operand))

    def _may_be_needy_view(self, t: Fake) -> bool:
        """Whether it may be a view that was made under no_grad() of a tensor that requires a gradient."""
        storages = self._detached_storages
        return (
            bool(storages) and t.is_detached and not storages.isdisjoint(self.session.engine.storages(t.value))
        )

    @staticmethod
    def _undetached(fake: Fake) -> Any:
        """Autograd saves a result by detaching it, and gives it its node back for the backward pass."""
        return fake.origin if fake.origin is not None and fake.grad_fn is not None else fake

    def operands(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """As the graph must get them in the present grad mode."""
        self._detached.clear()
        if self._has_second_order and torch.is_grad_enabled():
            with _torch.without_torch_function():
                args, kwargs = _torch.pytree.tree_map_only(Fake, self._undetached, (args, kwargs))
        if torch.is_grad_enabled() == self.were_enabled:
            return args, kwargs
        if not self.were_enabled:
            self.add_doubt("gradients are enabled")
            return args, kwargs
        with _torch.without_torch_function():
            return tuple(map(self._detach, args)), {name: self._detach(arg) for name, arg in kwargs.items()}

    # Afterwards

    def _keep_needy_view(self, t: Fake) -> None:
        """The graph makes such a view of a detached tensor, so it would not require a gradient there."""
        if self._may_be_needy_view(t) and self.may_flow():
            self.need_autograd()
        if t.is_detached and self.were_enabled and t.requires_grad and (base := _torch.base_of(t)) is not None:
            if (t.dtype, t.is_conj(), t.is_neg()) == (base.dtype, base.is_conj(), base.is_neg()):
                self.attach(attachments.view_without_gradient, [base, t], [t], None)
            else:
                self.add_doubt("a view that changes the elements is made under no_grad()")

    def leave(self, outputs: list[Any]) -> bool:
        """Whether a backward pass after the call may go through the graph."""
        for each in outputs:
            if type(each) is Fake:
                self._keep_needy_view(each)
        if self._has_second_order and self._has_function:
            self.add_doubt("a gradient is made with create_graph=True, after a torch.autograd.Function")
        if self.doubt and self.may_flow():
            self.need_autograd()
        if not self.session.with_autograd or self._hooks_argument:
            return self.were_enabled
        written = (node.stand_in for node in self.inputs.tensors if node.stand_in is not None)
        fakes = [each for each in outputs if type(each) is Fake and not self.inputs.is_input(each)]
        return any(each.requires_grad for each in fakes) or any(each.grad_fn for each in written)
