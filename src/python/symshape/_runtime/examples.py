"""Recording the call that a user gives as an example."""

from collections.abc import Callable
from typing import Any

import torch

from .. import _torch
from .._capture.capture import Call, Outcome, capture
from .._capture.exploration import explore, in_eagers_rounding
from .._capture.plan import Plan
from .._capture.replacements import this_thread
from .._capture.signature import Parameters, dimension_order
from .._errors import UnsupportedError


def _general_example(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """An example that gives one tensor twice, or a slice of another, is meant to stand for any tensors."""
    seen: set[int] = set()

    def general(t: torch.Tensor) -> torch.Tensor:
        is_special = (
            t.layout == torch.strided and not t.is_nested and (id(t) in seen or dimension_order(t) is None)
        )
        seen.add(id(t))
        return (
            t.detach().clone(memory_format=torch.contiguous_format).requires_grad_(t.requires_grad)
            if is_special
            else t
        )

    leaves, spec = _torch.pytree.tree_flatten((args, kwargs))
    others = [general(leaf) if type(leaf) is torch.Tensor else leaf for leaf in leaves]
    is_same = all(new is old for new, old in zip(others, leaves, strict=True))
    return (args, kwargs) if is_same else _torch.pytree.tree_unflatten(others, spec)


def call_of_example(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    if this_thread.is_tracing:
        raise UnsupportedError("trace() or export() is called by a function that is being traced")
    return Call(function, Parameters(function), *_general_example(args, kwargs))


def record(call: Call, dynamic_shapes: Any, plan: Plan, explores: bool) -> Outcome:
    """It has a recording, or else its error is raised."""
    outcome = (
        in_eagers_rounding(explore, call, dynamic_shapes, plan)
        if explores
        else capture(call, dynamic_shapes, plan)
    )
    if outcome.error:
        raise outcome.error
    return outcome
