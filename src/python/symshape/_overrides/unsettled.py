"""How many results an operator gives, or how many dimensions, cannot stay open if it depends on data."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._fake.nodes import SYMBOLIC, node_of
from .._fake.session import Session


def _settle(session: Session, *numbers: Any) -> None:
    for number in numbers:
        if isinstance(number, SYMBOLIC) and session.is_unsettled(node_of(number).value):
            session.pin(node_of(number).value)


def _before_unbind(session: Session, t: Tensor, dim: int = 0) -> None:
    if -t.dim() <= dim < t.dim():
        _settle(session, t.shape[dim])


def _before_chunk(session: Session, t: Tensor, chunks: int, dim: int = 0) -> None:
    if -t.dim() <= dim < t.dim():
        size = (t.shape[dim] + chunks - 1) // max(chunks, 1)
        if isinstance(size, SYMBOLIC) and session.engine.unobserved(size):
            _settle(session, t.shape[dim])
        elif isinstance(size, SYMBOLIC):
            _settle(session, torch.sym_min((t.shape[dim] + size - 1) // torch.sym_max(size, 1), chunks))


def _before_split(session: Session, t: Tensor, size: Any, dim: int = 0) -> None:
    if not isinstance(size, list | tuple) and t.dim() > 0:
        _settle(session, (t.shape[dim] + size - 1) // torch.sym_max(size, 1))


def _before_sections(session: Session, t: Tensor, sections: Any, dim: int = 0) -> None:
    """The kernel reads a tensor of cuts itself, which leaves no node at which to check their number."""
    if isinstance(sections, Tensor) and sections.dtype is torch.int64 and sections.dim() <= 1:
        with session.dispatch_mode:
            sections = sections.tolist()
    _settle(session, sections)


def _before_squeeze(session: Session, t: Tensor, dim: Any = None) -> None:
    if dim is None:
        dim = list(range(t.dim()))
    if t.dim() > 0:
        _settle(session, *(t.shape[d] == 1 for d in (dim if isinstance(dim, list | tuple) else [dim])))


PREPARATIONS: dict[str, Callable[..., None]] = {
    "unbind": _before_unbind,
    "chunk": _before_chunk,
    "unsafe_chunk": _before_chunk,
    "split": _before_split,
    "unsafe_split": _before_split,
    **dict.fromkeys(("tensor_split", "hsplit", "vsplit", "dsplit"), _before_sections),
    "squeeze": _before_squeeze,
    "squeeze_": _before_squeeze,
}
