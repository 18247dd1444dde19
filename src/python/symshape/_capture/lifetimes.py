"""How long Python keeps each storage, and what for, as marks in a trace that is made for its cost.

A fake tensor dies where the real one would, since the same variables and the same nodes of autograd hold it.

A training step runs twice, and the second round is costed. The first only has to leave gradients and an
optimizer's state behind, so it skips its backward pass, unless that turns out to leave another state.
"""

import weakref
from collections import Counter
from collections.abc import Iterable
from typing import Any

import torch

from .. import _engine, _torch
from .._fake.tensor import Fake, Lifetime


def _leaves_under(roots: list[torch.Tensor]) -> list[torch.Tensor]:
    with _torch.without_torch_function():
        pending, seen = [each.grad_fn for each in roots], {}
    while pending:
        if (node := pending.pop()) and node not in seen:
            seen[node] = getattr(node, "variable", None)
            pending += (following for following, _ in node.next_functions)
    return [leaf for leaf in seen.values() if leaf is not None]


class Lifetimes:
    def __init__(self, engine: _engine.Tracer, may_skip_backward: bool) -> None:
        self._engine = engine
        self._may_skip_backward, self.has_skipped_backward = may_skip_backward, False
        self._alive: dict[weakref.ref[Lifetime], int] = {}  # each with the key of its storage
        self._dead: list[weakref.ref[Lifetime]] = []  # since the last call of an operator
        self._n_holders = Counter[int]()
        self._tensors: dict[int, _engine.Tensor] = {}  # one in each storage that is held
        self._parts: dict[int, str] = {}  # of those that are known to be no temporaries
        self._made_with_gradients: set[int] = set()  # since the last backward pass began
        self._older_than_step: set[int] = set()
        self._is_in_backward = False

    def follow(self, fake: Fake) -> None:
        storage = self._engine.storages(fake.value)[0]
        self._alive[weakref.ref(fake.lifetime, self._dead.append)] = storage
        self._n_holders[storage] += 1
        if storage not in self._tensors:
            self._tensors[storage] = fake.value
            if self._is_in_backward and torch.is_grad_enabled():  # Checkpointing makes it again.
                self._parts[storage] = "activations"
            elif not self._is_in_backward:
                self._made_with_gradients.add(storage)

    def _release(self, storage: int, inputs: set[int]) -> None:
        tensor, part = self._tensors.pop(storage), self._parts.pop(storage, "temporaries")
        self._made_with_gradients.discard(storage)
        if storage not in inputs:
            self._engine.call("torch.ops.symshape.release.default", (tensor, part), {}, None)

    def mark_deaths(self, inputs: set[int]) -> None:
        """`inputs` are the storages that are there throughout."""
        while self._dead:
            storage = self._alive.pop(self._dead.pop())
            self._n_holders[storage] -= 1
            if not self._n_holders[storage]:
                self._release(storage, inputs)

    def skips_backward(self, roots: Any) -> bool:
        """If so, each leaf that it would reach gets a gradient."""
        if not self._may_skip_backward:
            return False
        self.has_skipped_backward = True
        for leaf in _leaves_under(_torch.pytree.tree_leaves(roots)):
            leaf.grad = torch.empty_like(leaf) if leaf.grad is None else leaf.grad
        return True

    def begin_backward(self) -> None:
        self._parts = dict.fromkeys(self._made_with_gradients, "activations") | self._parts
        self._made_with_gradients, self._is_in_backward = set(), True

    def end_backward(self, gradients: Iterable[Any]) -> None:
        self._is_in_backward = False
        for each in gradients:
            if type(each) is Fake:
                self._parts[self._engine.storages(each.value)[0]] = "gradients"

    def begin_step(self, inputs: set[int]) -> None:
        self.mark_deaths(inputs)
        self._may_skip_backward = False
        self._older_than_step, self._made_with_gradients = set(self._tensors), set()
        self._engine.call("torch.ops.symshape.begin_step.default", (), {}, None)

    def is_steady(self, inputs: set[int]) -> bool:
        """Whether the second round has left as many storages behind as the first."""
        self.mark_deaths(inputs)
        return len(self._tensors) == len(self._older_than_step)

    def finish(self, inputs: set[int], state: Iterable[_engine.Tensor]) -> None:
        """What has lasted through a whole step is an optimizer's, as are the inputs in `state`."""
        self.mark_deaths(inputs)
        self._parts = dict.fromkeys(self._older_than_step, "optimizer_state") | self._parts
        for storage in list(self._tensors):
            self._release(storage, inputs)
        for each in state:
            self._engine.call("torch.ops.symshape.release.default", (each, "optimizer_state"), {}, None)


def gradients_of(leaves: Iterable[torch.Tensor]) -> list[Any]:
    with _torch.without_torch_function():
        return [each.grad for each in leaves if each.is_leaf]
