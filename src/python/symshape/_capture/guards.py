"""Whether a trace serves a call: the snapshot's objects, its tensors' metadata, and the sizes' ranges."""

import enum
import math
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

import torch

from .. import _engine, _torch
from . import environment, kinds
from .checks import COUNT, Checks
from .gradients import GRADIENT
from .history import History
from .inputs import ELEMENTS, Inputs
from .snapshot import place_of


@dataclass
class Miss:
    """A difference between a call and the example."""

    reason: str
    place: str = ""
    is_incidental: bool = False  # It is nothing that a caller declares: a layout, aliasing, or the grad mode.


class Memory(enum.Enum):
    """How much a graph rests on where its inputs are."""

    IGNORED = enum.auto()
    SHARING = enum.auto()  # It writes, so it matters which inputs overlap.
    OFFSETS = enum.auto()


# The object of each of the snapshot's nodes, and the values of the symbols, which other calls may share.
Admission = tuple[Sequence[Any], dict[str, Any]]

MAX_REMEMBERED_LAYOUTS = 256


@dataclass(frozen=True)
class _Tensor:
    """What is kept of one for saying how another differs."""

    node: int
    place: str
    dtype: torch.dtype
    device: torch.device
    sizes: list[Any]

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.sizes))}] on {self.device}"


def _stable_settings(getters: list[Callable[[], Any]]) -> list[tuple[Callable[[], Any], Any]]:
    """Those that need no argument, and give the same twice, each with what it gives."""
    settings = []
    for getter in getters:
        try:
            if kinds.is_same(value := getter(), getter()):
                settings.append((getter, value))
        except (TypeError, RuntimeError):
            continue
    return settings


def _brief(thing: Any) -> str:
    if kinds.kind_of(type(thing)) is kinds.LEAF and type(thing) is not CodeType:
        return reprlib.repr(thing)
    return f"a {type(thing).__name__}"


class Guards:
    """It keeps none of the example's objects alive. It is made when the state is as it was before the trace."""

    def __init__(
        self, inputs: Inputs, checks: Checks, getters: list[Callable[[], Any]], memory: Memory
    ) -> None:
        self._guard, self._readings = checks.guard, checks.readings
        self._outlives_code = checks.outlives_code
        self._settings = _stable_settings(getters)
        self._ranges = dict(inputs.signature.symbols)
        self._shaped = [each for each in inputs.all if each.shape]
        self._numbers = [each for each in inputs.all if each.number]
        self._shaped_nodes = tuple(each.node for each in self._shaped)
        self._bound: dict[tuple[Any, ...], dict[str, Any]] = {}  # the symbols, by the layouts of those tensors
        self._guard_tensors(inputs)
        located = zip(inputs.all, inputs.examples, strict=True)
        tensors = {each.node: t for each, t in located if each.node is not None and isinstance(t, torch.Tensor)}
        self._stored = list(tensors) if memory is not Memory.IGNORED else []
        self._offsets_matter = memory is Memory.OFFSETS
        self._memory = self._memory_of(list(tensors.values())) if self._stored else None

    def _guard_tensors(self, inputs: Inputs) -> None:
        shapes = {each.node: each.shape for each in self._shaped}
        self._tensors, sizes, strides = list[_Tensor](), [], []
        for node in inputs.tensors:
            t, shape = node.object, shapes.get(node.index)
            declared = shape.sizes if shape else list(t.shape)
            self._tensors.append(_Tensor(node.index, node.place, t.dtype, t.device, declared))
            sizes.append([None] * t.dim() if shape else declared)
            strides.append([None] * t.dim() if shape else list(t.stride()))
        self._tensor_nodes = tuple(each.node for each in self._tensors)
        self._are_alike = _torch.tensor_guard([node.object for node in inputs.tensors], sizes, strides)

    def _memory_of(self, tensors: list[torch.Tensor]) -> list[tuple[int, Any]]:
        """For each the first that has its storage, and its offset there if that matters."""
        firsts: dict[int, int] = {}
        owners = [
            firsts.setdefault(_torch.storage_address_of(t.untyped_storage()), i) for i, t in enumerate(tensors)
        ]
        shared = {owner for i, owner in enumerate(owners) if owner != i}
        pairs = zip(owners, tensors, strict=True)
        return [
            (owner, t.storage_offset() if self._offsets_matter or owner in shared else 0) for owner, t in pairs
        ]

    # Checking

    def admit(self, root: list[Any]) -> Admission | None:
        is_whole, objects, misses = self._guard.check(root)
        if not is_whole or (misses and not all(map(self._is_harmless, misses))):
            return None
        if not self._are_alike(*_engine.pick(objects, self._tensor_nodes)):
            return None
        layouts: tuple[Any, ...] = ()
        for t in _engine.pick(objects, self._shaped_nodes):
            layouts += (t.shape, t.stride())
        symbols = None if self._numbers else self._bound.get(layouts)
        if symbols is None:
            if self._bind(objects, symbols := {}):
                return None
            if len(self._bound) >= MAX_REMEMBERED_LAYOUTS:
                self._bound.clear()
            self._bound[layouts] = symbols
        if (self._stored or self._settings) and self._check_surroundings(objects):
            return None
        return objects, symbols

    def _is_harmless(self, miss: tuple[int, int, Any, Any]) -> bool:
        reading, item, found, expected = miss
        if item >= 0 and kinds.is_same(found, expected):
            return True
        if self._readings[reading].part is COUNT:
            return self._outlives_code and bool(found < expected)
        return self._outlives_code and found is kinds.ABSENT and type(expected) is FunctionType

    def _bind(self, objects: Sequence[Any], symbols: dict[str, Any]) -> Miss | None:
        for each in self._shaped:
            assert each.shape and each.node is not None
            t = objects[each.node]
            if not each.shape.bind_sizes(t, symbols):
                return self._unlike(self._tensors[self._tensor_nodes.index(each.node)], t)
            if not each.shape.bind_strides(t, symbols):
                return Miss(f"{each.place} has the strides {list(t.stride())}", each.place, is_incidental=True)
        for each in self._numbers:
            assert each.number and each.number.symbol and each.node is not None
            number = objects[each.node]
            if type(number) is float and math.isfinite(number):
                symbols[each.number.symbol] = number
            elif type(number) is float or not each.number.bind(number, symbols):
                return Miss(f"{each.place} is {number}, but was traced as {each.number}", each.place)
        for name, (least, most, _) in self._ranges.items():
            if not least <= symbols.get(name, least) <= most:
                return Miss(f"{name} is {symbols[name]}, outside the range that it was traced for")
        return None

    def _check_surroundings(self, objects: Sequence[Any]) -> Miss | None:
        if self._stored and self._memory_of([objects[node] for node in self._stored]) != self._memory:
            return Miss("its tensors share their memory in another way", is_incidental=True)
        for getter, value in self._settings:
            if not kinds.is_same(getter(), value):
                return Miss(f"a setting that it reads was {value!r}, and is {getter()!r}")
        return None

    # Explaining

    def misses(self, root: list[Any], history: History) -> list[Miss]:
        """How a call that is not admitted differs. Values that have changed are added to the history."""
        is_whole, objects, found = self._guard.check(root)
        found = [each for each in found if not self._is_harmless(each)]
        misses = [self._explain(objects, *each, history) for each in found]
        if not is_whole:
            return misses
        for expected in self._tensors:
            t = objects[expected.node]
            if (
                (t.dtype, t.device) != (expected.dtype, expected.device)
                or t.is_nested
                or t.dim() != len(expected.sizes)
            ):
                misses.append(self._unlike(expected, t))
            elif changed := {d for d, n in enumerate(expected.sizes) if type(n) is int and n != t.shape[d]}:
                history.sizes.setdefault(expected.place, set()).update(changed)
                misses.append(self._unlike(expected, t))
        if not misses and not self._are_alike(*_engine.pick(objects, self._tensor_nodes)):
            return [Miss("a tensor has other strides, or differs in requires_grad", is_incidental=True)]
        return misses or [
            miss for miss in [self._bind(objects, {}) or self._check_surroundings(objects)] if miss
        ]

    @staticmethod
    def _unlike(expected: _Tensor, t: torch.Tensor) -> Miss:
        found = f"{t.dtype}{'' if t.is_nested else list(t.shape)} on {t.device}"
        return Miss(f"{expected.place} is {found}, but was traced as {expected}", expected.place)

    def _explain(
        self, objects: Sequence[Any], reading: int, item: int, found: Any, expected: Any, history: History
    ) -> Miss:
        holder, holder_place, is_namespace, part = self._readings[reading]
        if part is COUNT:
            return Miss(f"{holder_place} has gained or lost attributes", holder_place)
        if item < 0 and not holder_place:
            return Miss("the arguments have another structure than the example's")
        if item < 0:
            return Miss(
                f"{holder_place} has gained or lost {'attributes' if is_namespace else 'items'}", holder_place
            )
        place, _ = place_of(holder_place, is_namespace, part, part.read(objects[holder]), item)
        if part is ELEMENTS:
            history.elements.add(place)
            return Miss(f"{place} is a constant of the trace, and has been written to", place)
        if type(found) is expected and isinstance(found, dict | set) and found:
            return Miss(f"{place} has gained items", place)
        if type(found) is expected or (
            isinstance(found, torch.Tensor)
            and isinstance(expected, type)
            and issubclass(expected, torch.Tensor)
        ):
            return Miss(
                f"{place} is the same object as another in one call, but not in both", place, is_incidental=True
            )
        if type(found) is type(expected) and type(found) in (int, float):
            history.numbers.add(place)
        was = (
            f"a {expected.__name__}"
            if isinstance(expected, type) and not isinstance(found, type)
            else _brief(expected)
        )
        return Miss(
            f"{place or 'a function'} is {_brief(found)}, but was traced as {was}",
            place,
            part in (environment.GRAD_MODE, GRADIENT),
        )
