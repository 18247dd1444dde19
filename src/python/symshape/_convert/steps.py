"""The calls that a decomposition has made, kept for making them again on other tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .. import _engine
from .._torch import OpOverload


def map_values(tree: Any, change: Callable[[Any], Any]) -> Any:
    """A pytree's map, for what operators take and give, at a tenth of its cost."""
    kind = type(tree)
    if kind is dict:
        return {key: map_values(each, change) for key, each in tree.items()}
    if isinstance(tree, list | tuple):
        items = [map_values(each, change) for each in tree]
        return items if kind is list or kind is torch.Size else tuple(items)
    return change(tree)


def key_of(
    engine: _engine.Tracer, func: OpOverload, args: Any, kwargs: Any
) -> tuple[Any, list[_engine.Tensor]]:
    """A key that is equal for calls that decompose alike, and the call's tensors, each once."""
    tensors: dict[_engine.Tensor, int] = {}

    def part(each: Any) -> Any:
        kind = type(each)
        if kind is _engine.Tensor:
            return tensors.setdefault(each, len(tensors)), engine.summary(each)
        if kind is list or kind is tuple:
            return tuple(map(part, each))
        return kind, repr(each) if kind is float else each  # 1 is not True here, nor 0.0 -0.0.

    return (func, part(args), tuple(kwargs), part(tuple(kwargs.values()))), list(tensors)


class _Slot(int):
    """The place of a tensor among those of the call and of the steps so far."""


class _NotRepeatable(Exception):
    pass


def _tensors_of(result: Any) -> list[Any]:
    return (
        [t for each in result for t in _tensors_of(each)]
        if type(result) is list
        else [result] * (result is not None)
    )


@dataclass
class Steps:
    calls: list[tuple[OpOverload, Any, Any]]
    result: Any

    @classmethod
    def of(
        cls, tensors: Sequence[Any], log: Sequence[tuple[OpOverload, Any, Any, Any]], result: Any
    ) -> "Steps | None":
        """None if they involve a number from data, which would be another at the next call."""
        slots, n_slots, calls = {t: _Slot(i) for i, t in enumerate(tensors)}, len(tensors), []

        def slot(each: Any) -> Any:
            is_from_data = type(each) is _engine.Expression and each.depends_on_data
            if is_from_data or (type(each) is _engine.Tensor and each not in slots):
                raise _NotRepeatable
            return slots[each] if type(each) is _engine.Tensor else each

        try:
            for func, args, kwargs, made in log:
                calls.append((func, map_values(args, slot), map_values(kwargs, slot)))
                for t in _tensors_of(made):
                    if type(t) is not _engine.Tensor:
                        return None
                    slots[t], n_slots = _Slot(n_slots), n_slots + 1
            return cls(calls, map_values(result, slot))
        except _NotRepeatable:
            return None

    def take(self, emit: Callable[[OpOverload, Any, Any], Any], tensors: list[Any]) -> Any:
        def value(each: Any) -> Any:
            return tensors[each] if type(each) is _Slot else each

        for func, args, kwargs in self.calls:
            tensors += _tensors_of(emit(func, map_values(args, value), kwargs and map_values(kwargs, value)))
        return map_values(self.result, value)
