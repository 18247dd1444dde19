"""What a call returns and writes to Python's objects, as a small program that each call runs again."""

import functools
import threading
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy
import torch

from .. import _engine, _torch
from .._fake.numbers import FORMULA_MARK, is_symbolic
from .._fake.stops import Refusal
from .._fake.tensor import Fake
from . import kinds
from .attachments import Attachment
from .kinds import Items, Part
from .snapshot import Node, Reading, Snapshot

MIN_ADDRESS = 2**40  # An int this large is taken for an id(), in code that calls id().
_GRADIENT = Part(lambda t: (t.grad,), lambda t, items: setattr(t, "grad", items[0]))


@dataclass
class Replay:
    """Its values live in numbered slots. Some hold constants, and the steps fill the others."""

    constants: list[Any] = field(default_factory=list)  # what each slot holds at the start
    nodes: list[tuple[int, int]] = field(default_factory=list)  # a slot, and the node whose object it gets
    outputs: list[tuple[int, int]] = field(default_factory=list)  # a slot, and the graph's output that it gets
    steps: list[tuple[int, Callable[..., Any], list[int]]] = field(
        default_factory=list
    )  # result, function, arguments
    result: int = 0

    def __call__(self, objects: Sequence[Any], outputs: Sequence[Any]) -> Any:
        """`objects` has the object that is now in the place of each node of the snapshot."""
        if not self.steps and not self.nodes and len(self.outputs) == len(self.constants) == 1:
            return outputs[self.outputs[0][1]]
        slots = self.constants.copy()
        for slot, node in self.nodes:
            slots[slot] = objects[node]
        for slot, position in self.outputs:
            slots[slot] = outputs[position]
        for slot, function, arguments in self.steps:
            slots[slot] = function(*[slots[each] for each in arguments])
        return slots[self.result]


class Either(NamedTuple):
    """What two sides of a branch leave in one place at the end of a call, if they are not alike."""

    is_first: Any
    first: Any
    second: Any


def _pick(is_first: bool, first: Any, second: Any) -> Any:
    return first if is_first else second


def _write(part: Part, holder: Any, *items: Any) -> None:
    assert part.write
    part.write(holder, items)


def _build(build: Callable[[type, Sequence[Any]], Any], cls: type, *items: Any) -> Any:
    return build(cls, items)


def _namespace(holder: Any) -> Any:
    return kinds.NAMESPACE.read(holder)[0]


class ReplayBuilder:
    """Describes objects as the run has left them: by their nodes if they have any, and else as new ones."""

    def __init__(self, snapshot: Snapshot, outputs: list[Any], calls_id: bool) -> None:
        self.snapshot, self.calls_id = snapshot, calls_id
        self.replay = Replay()
        self.outputs = outputs  # of the graph, to which this adds
        self.attachments: list[Attachment] = []  # as the runner needs them
        self.has_needy_wrapper = self.has_choice = False
        self._positions = {id(each): i for i, each in enumerate(outputs)}
        self._slots: dict[int, tuple[int, Any]] = {}  # by the id of each object, which is kept alive

    def _slot(self, constant: Any = None) -> int:
        self.replay.constants.append(constant)
        return len(self.replay.constants) - 1

    def _step(self, function: Callable[..., Any], arguments: list[int]) -> int:
        self.replay.steps.append((self._slot(), function, arguments))
        return self.replay.steps[-1][0]

    def _remember(self, thing: Any, slot: int) -> int:
        return self._slots.setdefault(id(thing), (slot, thing))[0]

    def _node(self, index: int) -> int:
        self.replay.nodes.append((self._slot(), index))
        return self.replay.nodes[-1][0]

    def add_write(self, reading: Reading, items: Items) -> None:
        holder = reading.holder
        if not reading.part.write or reading.part is kinds.ARRAY:
            raise Refusal(
                f"it changes {holder.place}, a {type(holder.object).__name__}, in a way that is not replayed"
            )
        # An item that stays keeps its object, which for a tuple is not told by its id.
        kept = {
            id(item): link
            for item, link in zip(reading.during, reading.links, strict=False)
            if link is not None
        }
        slots = [
            self._node(kept[id(each)]) if id(each) in kept else self.add(each, holder.place) for each in items
        ]
        self._step(functools.partial(_write, reading.part), [self._node(holder.index), *slots])

    def add_attachments(self, attachments: list[Attachment]) -> None:
        """What each makes comes in the place of its first marker."""
        placed = self.attachments = [
            Attachment(
                each.attach, [*map(self.position_of, each.operands)], [*map(self.position_of, each.markers)]
            )
            for each in attachments
        ]
        states = [(old.state, new.markers[0]) for old, new in zip(attachments, placed, strict=True)]
        slots = [(state, self._remember(state, self._given(at))) for state, at in states if state is not None]
        for state, slot in slots:
            if isinstance(state, dict):
                self._fill(state, slot, (kinds.DICT,), "a hook")
            else:
                self._fill(vars(state), self._step(vars, [slot]), (kinds.DICT,), "a Function's context")

    def add_appends(self, log: Node) -> None:
        items = [self.add(each, log.place) for each in log.stand_in.appended]
        self._step(lambda real, *new: real.extend(new), [self._node(log.index), *items])

    def add(self, thing: Any, place: str) -> int:
        if id(thing) in self._slots:
            return self._slots[id(thing)][0]
        if node := self.snapshot.by_id.get(id(thing)):
            return self._remember(thing, self._node(node.index))
        if type(thing) is Fake or is_symbolic(thing):
            return self._output(thing, place)
        if type(thing) is Either:
            self.has_choice = True
            return self._step(_pick, [self.add(each, place) for each in thing])
        if _torch.is_traceable_subclass(type(thing)):
            return self._wrapper(thing, place)
        kind = kinds.kind_of(type(thing))
        if kind is kinds.LEAF or kinds.is_constant_callable(thing):
            return self._leaf(thing, place)
        if type(thing) is types.FunctionType:
            return self._function(thing, place)
        if type(thing) is numpy.ndarray and not thing.dtype.hasobject and not self._is_view_of_state(thing):
            return self._remember(thing, self._step(thing.copy("K").copy, [self._slot("K")]))
        if kind.build:
            first = [self.add(item, place) for item in kind.parts[0].read(thing)]
            made = self._step(functools.partial(_build, kind.build, type(thing)), first)
            return self._fill(thing, made, kind.parts[1:], place)
        if kind.create:
            return self._fill(thing, self._step(kind.create, [self._slot(type(thing))]), kind.parts, place)
        raise Refusal(f"it leaves a new {type(thing).__name__} in {place}, which cannot be made again")

    def _fill(self, thing: Any, slot: int, parts: Sequence[Part], place: str) -> int:
        slot = self._remember(thing, slot)
        for part in parts:
            items = part.read(thing)
            if part is kinds.NAMESPACE and self._is_new_dict(items[0]):
                if items[0]:
                    self._fill(items[0], self._step(_namespace, [slot]), (kinds.DICT,), place)
            elif items:
                self._step(functools.partial(_write, part), [slot, *(self.add(each, place) for each in items)])
        return slot

    def _is_new_dict(self, thing: Any) -> bool:
        return type(thing) is dict and id(thing) not in self._slots and id(thing) not in self.snapshot.by_id

    def _is_view_of_state(self, array: numpy.ndarray[Any, Any]) -> bool:
        watched = (node.object for node in self.snapshot.nodes if type(node.object) is numpy.ndarray)
        return array.base is not None and any(numpy.may_share_memory(array, each) for each in watched)

    def position_of(self, value: Any) -> int:
        """Among the graph's outputs."""
        if id(value) not in self._positions:
            self._positions[id(value)] = len(self.outputs)
            self.outputs.append(value)
        return self._positions[id(value)]

    def _given(self, position: int) -> int:
        self.replay.outputs.append((self._slot(), position))
        return self.replay.outputs[-1][0]

    def _output(self, value: Any, place: str) -> int:
        slot = self._given(self.position_of(value))
        if type(value) is not Fake:
            return self._remember(value, slot)
        if _torch.is_marked_as_parameter(value):
            raise Refusal(f"it leaves a new Parameter in {place}")
        has_gradient = (value.is_leaf or value.retains_grad) and value.grad is not None
        return self._fill(value, slot, (kinds.NAMESPACE, *[_GRADIENT] * has_gradient), place)

    def _needy_wrapper(self, wrapper: Any, place: str) -> int:
        """A nested tensor is a view of its values, so its gradient can go to them."""
        if not wrapper.is_nested or wrapper.is_leaf:
            raise Refusal(f"it leaves a tensor subclass that needs a gradient in {place}")
        self.has_needy_wrapper = True
        parts = [self.add(each, place) for each in _torch.parts_of_jagged(wrapper)]
        return self._remember(wrapper, self._step(torch.nested.nested_tensor_from_jagged, parts))

    def _wrapper(self, wrapper: Any, place: str) -> int:
        if wrapper.requires_grad:
            return self._needy_wrapper(wrapper, place)
        names, context = wrapper.__tensor_flatten__()
        inner = {name: getattr(wrapper, name) for name in names}
        layout = (None, None) if wrapper.is_nested else (tuple(wrapper.shape), wrapper.stride())
        parts = [self.add(each, place) for each in (inner, context, *layout)]
        return self._remember(wrapper, self._step(type(wrapper).__tensor_unflatten__, parts))

    def _leaf(self, leaf: Any, place: str) -> int:
        if type(leaf) is str and FORMULA_MARK in leaf:
            raise Refusal(f"it leaves a message with a symbolic number in {place}")
        if self.calls_id and type(leaf) is int and leaf >= MIN_ADDRESS:
            raise Refusal(f"it leaves the id() of an object in {place}")
        return self._slot(leaf)

    def _function(self, function: types.FunctionType, place: str) -> int:
        if not kinds.is_local(function) or self.snapshot.visitor.has_visited(function):
            return self._slot(function)
        make = functools.partial(_make_function, function.__code__, function.__globals__, function.__qualname__)
        made = self._step(make, [self.add(function.__closure__, place)])
        return self._fill(function, made, (kinds.FUNCTION, kinds.NAMESPACE), place)


def _make_function(code: types.CodeType, scope: dict[str, Any], qualified_name: str, closure: Any) -> Any:
    function = types.FunctionType(code, scope, qualified_name.rpartition(".")[2], None, closure)
    function.__qualname__ = qualified_name
    return function


def foreign_entries(reading: Reading, items: Items, names: set[str]) -> dict[str, Any]:
    """The attributes, among those that have changed, that another thread may have written.

    They are those that none of the traced code names. Each has its new value, or ABSENT.
    """
    is_namespace = reading.holder.is_namespace and reading.part.reading == _engine.READ_DICT
    if threading.active_count() == 1 or not is_namespace:
        return {}
    before, after = (dict(zip(each[::2], each[1::2], strict=True)) for each in (reading.during, items))
    values = {name: after.get(name, kinds.ABSENT) for name in (before.keys() | after.keys()) - names}
    return {
        name: value
        for name, value in values.items()
        if not kinds.is_same(value, before.get(name, kinds.ABSENT))
        and not kinds.holds_fakes(value)
        and not str(name).startswith(_torch.MARK_PREFIX)
    }
