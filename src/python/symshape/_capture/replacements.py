"""Functions of PyTorch's that do something else on a thread that traces. No mode hears of them."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch

from .. import _torch
from . import stand_ins


class _Thread(threading.local):
    is_tracing = False
    is_for_gpu = False  # Its trace is costed for one.


this_thread = _Thread()


def _compile(model: Any = None, **options: Any) -> Any:
    return (lambda function: function) if model is None else model


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    torch.compile: _compile,  # The control-flow operators call it too.
    # An optimizer then corrects its bias in double precision, as it does eagerly.
    _torch.read_step_count: lambda step: step.item() if isinstance(step, torch.Tensor) else step,
    _torch.stack_step_sizes: lambda sizes: sizes,
}


def _choose(replacement: Callable[..., Any], own: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return (replacement if this_thread.is_tracing else own)(*args, **kwargs)


for _function, _replacement in FUNCTIONS.items():
    stand_ins.offer_replacement(_function, functools.partial(_choose, _replacement))


def _with_stand_ins_for_gpu(own: Callable[[], list[str]]) -> list[str]:
    """On a GPU, an optimizer takes its kernels for whole lists of tensors by default."""
    return own() + ["meta", "cpu"] * (this_thread.is_tracing and this_thread.is_for_gpu)


for _function in _torch.DEVICES_OF_LIST_KERNELS:
    stand_ins.offer_replacement(_function, _with_stand_ins_for_gpu)

ALL = (*FUNCTIONS, *_torch.DEVICES_OF_LIST_KERNELS)
