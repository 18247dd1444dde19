"""The Python state that the traced code can read, as it was before that code ran.

A snapshot is a graph: its nodes are objects, and each reading holds the items of one part of a node. It grows
while the code runs, always before the code can reach what is added. Afterwards it tells what has changed, and
undoes that.
"""

import collections
import contextlib
import enum
import functools
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy
import torch

from .. import _engine, _torch
from . import kinds, purity
from .kinds import LEAF, OPAQUE, Items, Kind, Part

# A larger container may be a data set, so it is only read once some code names it.
MAX_UNNAMED_ITEMS = 1024
MAX_NODES = 200_000

_PLAIN = frozenset((str, bool, type(None), torch.dtype))
_NUMBERS = frozenset((int, float))
_ONLY_ITEM = Part(kinds.TUPLE.read, names=("",), reading=_engine.READ_SEQUENCE)
_SIZED = (dict, list, set, collections.deque, bytearray)

# Each module has a dozen of these for its hooks. They are mostly empty, and so are most of a model's objects.
_TABLES = {cls: kinds.kind_of(cls).parts[0] for cls in (dict, collections.OrderedDict, set)}


class Scope(enum.Enum):
    """How an object was first reached."""

    ARGUMENT = enum.auto()  # from the arguments, and not through a module
    MODEL = enum.auto()  # through a module, or from the callable itself
    OUTSIDE = enum.auto()  # from a global, a closure or a class


class Node:
    __slots__ = (
        "index",
        "is_namespace",
        "kind",
        "name",
        "object",
        "parent",
        "place",
        "scope",
        "stand_in",
        "type",
    )

    def __init__(self, thing: Any, kind: int, place: str, scope: Scope) -> None:
        self.object, self.kind, self.place, self.scope = thing, kind, place, scope
        self.type = type(thing)
        self.index = 0
        self.parent: Node | None = None
        self.name: str | None = None  # of the nearest attribute on the way; code must use it to get here
        self.is_namespace = False  # whether it is a dict of attributes
        self.stand_in: Any = None  # what the traced code sees instead, if anything


@dataclass(slots=True)
class Reading:
    holder: Node
    part: Part
    before: Items
    links: list[int | None]  # for each item the index of its node, or None for a leaf
    during: Items  # with the stand-ins in place

    def now(self) -> Items:
        holder = self.holder
        return self.part.read(holder.object if holder.stand_in is None else holder.stand_in)

    def with_entries(self, entries: dict[str, Any]) -> "Reading":
        """That of a dict, as if it had had these entries from the start."""

        def updated(items: Items) -> Items:
            pairs = dict(zip(items[::2], items[1::2], strict=True)) | entries
            return tuple(item for pair in pairs.items() if pair[1] is not kinds.ABSENT for item in pair)

        return Reading(self.holder, self.part, updated(self.before), [], updated(self.during))


class Visitor(Protocol):
    def visit_leaf(self, leaf: Any, place: str, name: str | None) -> None: ...
    def visit_function(self, function: types.FunctionType, node: Node | None) -> None: ...
    def has_visited(self, function: types.FunctionType) -> bool: ...
    def visit_tensor(self, node: Node) -> None:
        """It may give the node a stand-in."""

    def symbol_for(self, number: int | float, node: Node) -> Any: ...
    def on_late_stand_in(self, node: Node) -> None: ...
    def log_for(self, node: Node) -> Any: ...
    def refuse_opaque(self, node: Node) -> None: ...


def place_of(holder: str, is_namespace: bool, part: Part, items: Items, index: int) -> tuple[str, str | None]:
    """Where an item is, as "self.layers[2]", and its name if it is an attribute."""
    if part.names:
        name = part.names[index]
    elif part.reading != _engine.READ_DICT and part is not kinds.ORDERED_DICT:
        return f"{holder}[{index}]", None
    elif index % 2 == 0:
        return f"list({holder})[{index // 2}]", None
    elif type(name := items[index - 1]) is not str or not is_namespace:
        return f"{holder}[{name!r}]" if type(name) in (str, int) else f"{holder}[#{index // 2}]", None
    if not name or name in _torch.MODULE_TABLES:
        return holder, None
    return f"{holder}.{name}" if holder else name, name if part.is_named or not part.names else None


class Snapshot:
    def __init__(self, visitor: Visitor, varying: set[str]) -> None:
        self.visitor = visitor
        self.varying = varying  # the places of the numbers that get symbols
        self.nodes: list[Node] = []
        self.readings: list[Reading] = []
        self.by_id: dict[int, Node] = {}  # of objects and of their stand-ins
        self.names: set[str] = set()  # that the code has used so far
        self._unnamed: dict[str, list[Callable[[], object]]] = {}
        self._watched: set[tuple[int, Part]] = set()
        self._kinds: dict[type, Kind] = {}
        self.gives_stand_ins = True

    # Growing

    def add(self, thing: Any, kind: int, place: str, scope: Scope) -> Node:
        node = Node(thing, kind, place, scope)
        node.index = len(self.nodes)
        self.nodes.append(node)
        if kind != _engine.NODE_VALUE:
            self.by_id[id(thing)] = node
        return node

    def fix(self, thing: Any, place: str) -> Node:
        """The node of an object that the code reaches by a way of its own, as it does its globals."""
        node = self.by_id.get(id(thing)) or self.add(thing, _engine.NODE_FIXED, place, Scope.OUTSIDE)
        node.kind = _engine.NODE_FIXED
        return node

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """For what the code already holds, such as a default argument. A stand-in would come too late."""
        outer, self.gives_stand_ins = self.gives_stand_ins, False
        try:
            yield
        finally:
            self.gives_stand_ins = outer

    def watch_fixed(self, thing: Any, place: str) -> None:
        """Watches such an object, and all that it reaches."""
        with self.in_use():
            self.watch(self.fix((thing,), place), _ONLY_ITEM)

    def watch_once(self, holder: Node, part: Part, shallow: bool = False) -> None:
        """If it is shallow, the items are taken as leaves."""
        if (holder.index, part) in self._watched:
            return
        self._watched.add((holder.index, part))
        if shallow:
            items = part.read(holder.object)
            self.readings.append(Reading(holder, part, items, [None] * len(items), items))
        else:
            self.watch(holder, part)

    def watch(self, holder: Node, part: Part) -> Reading:
        """Reads a part, and what its items reach. Puts the stand-ins of the items in their places."""
        items = part.read(holder.object)
        reading = Reading(holder, part, items, [None] * len(items), items)
        self.readings.append(reading)
        has_stand_ins = False
        for index, item in enumerate(items):
            cls = type(item)
            if cls in _PLAIN or (cls in _NUMBERS and not self.varying):
                continue
            if cls is types.FunctionType and (holder.kind == _engine.NODE_FIXED or not kinds.is_local(item)):
                self.visitor.visit_function(item, None)
            elif (
                cls in _TABLES and not item and holder.kind != _engine.NODE_FIXED and id(item) not in self.by_id
            ):
                reading.links[index] = self._visit_empty_table(reading, index).index
            elif node := self._visit(reading, index):
                reading.links[index] = node.index
                has_stand_ins |= node.stand_in is not None
                if node.stand_in is not None and not self.gives_stand_ins:
                    self.visitor.on_late_stand_in(node)
        if has_stand_ins or holder.stand_in is not None:
            self._substitute(reading)
        return reading

    def use_names(self, names: Iterable[str]) -> None:
        """Code is about to run that uses these names."""
        self.names.update(names)
        for name in self._unnamed.keys() & names:
            for action in self._unnamed.pop(name):
                action()

    def once_named(self, name: str | None, action: Callable[[], object]) -> None:
        if name is None or name in self.names:
            action()
        else:
            self._unnamed.setdefault(name, []).append(action)

    def _kind_of(self, cls: type) -> Kind:
        kind = self._kinds.get(cls)
        if not kind:
            kind = self._kinds[cls] = kinds.kind_of(cls)
            if kind is not OPAQUE and kind is not LEAF:
                self.visitor.visit_leaf(cls, cls.__name__, None)
        return kind

    def _add_item(self, reading: Reading, node: Node, name: str | None) -> Node:
        holder = reading.holder
        node.parent, node.name = holder, name or holder.name
        node.is_namespace = reading.part is kinds.NAMESPACE or (
            holder.is_namespace and node.place == holder.place
        )
        if node.index >= MAX_NODES:
            raise RecursionError(f"it can reach more than {MAX_NODES} objects")
        return node

    def _visit_empty_table(self, reading: Reading, index: int) -> Node:
        table, holder = reading.before[index], reading.holder
        place, name = place_of(holder.place, holder.is_namespace, reading.part, reading.before, index)
        node = self._add_item(reading, self.add(table, _engine.NODE_OBJECT, place, holder.scope), name)
        self.readings.append(Reading(node, _TABLES[type(table)], (), [], ()))
        return node

    def _visit(self, reading: Reading, index: int) -> Node | None:
        item, holder = reading.before[index], reading.holder
        if seen := self.by_id.get(id(item)):
            return seen
        cls = type(item)
        kind = self._kind_of(cls)
        place, name = place_of(holder.place, holder.is_namespace, reading.part, reading.before, index)
        if cls in _NUMBERS and place in self.varying and self.gives_stand_ins:
            return self._visit_number(item, place, holder.scope)
        if kind is LEAF or kinds.is_constant_callable(item):
            if cls not in _NUMBERS:
                self.visitor.visit_leaf(item, place, name or holder.name)
            return None
        if holder.kind == _engine.NODE_FIXED and name and _is_bookkeeping(name, item):
            return None
        is_model = isinstance(item, torch.nn.Module) or (holder.index == 0 and index == len(reading.before) - 1)
        node = self._add_item(
            reading, self.add(item, kind.node, place, Scope.MODEL if is_model else holder.scope), name
        )
        if kind is OPAQUE or _hides_something(item):
            self.once_named(node.name, lambda: self.visitor.refuse_opaque(node))
        elif cls is types.FunctionType:
            self.visitor.visit_function(item, node)
        elif cls is list and self.gives_stand_ins and (log := self.visitor.log_for(node)) is not None:
            self.give_stand_in(node, log)
        elif _size_of(item) > MAX_UNNAMED_ITEMS:
            self.once_named(node.name, lambda: self._watch_parts(node, kind))
        else:
            self._watch_parts(node, kind)
        return node

    def _visit_number(self, number: int | float, place: str, scope: Scope) -> Node | None:
        if not -(2**62) < number < 2**62:
            return None
        node = self.add(number, _engine.NODE_VALUE, place, scope)
        symbol = self.visitor.symbol_for(number, node)
        if symbol is None:
            return None
        self.give_stand_in(node, symbol)
        return node

    def _watch_parts(self, node: Node, kind: Kind) -> None:
        if isinstance(node.object, torch.Tensor):
            self.visitor.visit_tensor(node)
        for part in kinds.parts_of(node.object, kind):
            self.watch(node, part)

    def give_stand_in(self, node: Node, stand_in: Any) -> None:
        node.stand_in = stand_in
        self.by_id[id(stand_in)] = node

    def _substitute(self, reading: Reading) -> None:
        holder, part = reading.holder, reading.part
        stand_ins = (None if link is None else self.nodes[link].stand_in for link in reading.links)
        during = tuple(
            item if each is None else each for item, each in zip(reading.before, stand_ins, strict=True)
        )
        kind = self._kind_of(type(holder.object))
        if kind.build and part is kind.parts[0]:
            self.give_stand_in(holder, kind.build(type(holder.object), during))
            during = part.read(holder.stand_in)
        elif part.write:
            reading.during = during  # first, so that an interrupt leaves nothing that undo() does not know of
            part.write(holder.object if holder.stand_in is None else holder.stand_in, during)
        reading.during = during

    # Afterwards

    def changes(self) -> list[tuple[Reading, Items]]:
        """The readings that the run has made untrue, each with the items that its part now has."""
        pairs = (
            (reading, reading.now())
            for reading in self.readings
            if reading.during or reading.holder.type not in _TABLES or reading.holder.object
        )
        return [(reading, now) for reading, now in pairs if not reading.part.are_same(now, reading.during)]

    def undo(self, changed: Iterable[Reading]) -> None:
        """Puts back what has changed, and the objects that had stand-ins. Doing it again does no harm."""
        substituted = (reading for reading in self.readings if reading.during is not reading.before)
        for reading in (*substituted, *changed):
            if reading.part.write and reading.holder.stand_in is None:
                reading.part.write(reading.holder.object, reading.before)

    def release(self) -> None:
        """Its many nodes are in a cycle with the visitor, which would be slow work for the collector."""
        vars(self).clear()


def _is_bookkeeping(name: str, value: Any) -> bool:
    """Whether a variable of a class or a module is Python's own, such as __annotations__."""
    return name == "_abc_impl" or (name.startswith("__") and name.endswith("__") and not callable(value))


def _hides_something(thing: Any) -> bool:
    """An array may hold objects, and the hook does not hear what a partial() or a defaultdict calls in C."""
    if type(thing) is numpy.ndarray:
        return bool(thing.dtype.hasobject)
    if isinstance(thing, functools.partial | collections.defaultdict):
        callee = thing.func if isinstance(thing, functools.partial) else thing.default_factory
        return type(callee) is types.BuiltinMethodType and not purity.is_pure(callee)
    return False


def _size_of(thing: Any) -> int:
    for base in _SIZED:
        if isinstance(thing, base):
            return base.__len__(thing)  # type: ignore[arg-type]
    return thing.size if type(thing) is numpy.ndarray else 0
