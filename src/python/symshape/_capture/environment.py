"""The state of the thread that decides what PyTorch's functions do, as parts of a snapshot's root."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import _torch
from .kinds import Items, Part

_DEVICES = ("cpu", "cuda")


def _read_autocast(root: Any) -> Items:
    if not _torch.is_any_autocast_enabled():
        return (False,) * len(_DEVICES)
    return tuple([torch.is_autocast_enabled(each) and torch.get_autocast_dtype(each) for each in _DEVICES])


def _write_autocast(root: Any, items: Sequence[Any]) -> None:
    for device, dtype in zip(_DEVICES, items, strict=True):
        torch.set_autocast_enabled(device, bool(dtype))
        if dtype:
            torch.set_autocast_dtype(device, dtype)


def function_modes() -> list[Any]:
    return [_torch.function_mode_at(i) for i in range(_torch.count_function_modes())]


def _describe_modes() -> str:
    return repr(
        [each.device if type(each) is _torch.DeviceContext else type(each) for each in function_modes()]
    )


def _read_defaults(root: Any) -> Items:
    return (
        torch.get_default_dtype(),
        _torch.is_transformed(),
        _describe_modes() if _torch.count_function_modes() else "[]",
    )


def why_untraceable() -> str | None:
    if _torch.is_transformed():
        return "it is called under a transform of torch.func"
    others = (type(each).__name__ for each in function_modes() if type(each) is not _torch.DeviceContext)
    return next((f"it is called under the mode {name}" for name in others), None)


GRAD_MODE = Part(
    lambda root: (torch.is_grad_enabled(), torch.is_inference_mode_enabled()),
    lambda root, items: torch.set_grad_enabled(items[0]),  # type: ignore[arg-type]
    names=("the grad mode", "the inference mode"),
)
AUTOCAST = Part(_read_autocast, _write_autocast, names=tuple(f"autocast on {each}" for each in _DEVICES))
DEFAULTS = Part(_read_defaults, names=("the default dtype", "being under torch.func", "the list of modes"))
PARTS = (GRAD_MODE, AUTOCAST, DEFAULTS)
