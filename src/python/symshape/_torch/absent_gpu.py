"""Tensors that claim to be on a GPU, on a machine that has none."""

import contextlib
import traceback
from collections.abc import Iterator
from typing import Any

import torch

from . import DispatchMode, _find

_FAKE = _find("torch._C:_TorchDispatchModeKey.FAKE")


class _Bystander(DispatchMode):
    """PyTorch initialises no device while it has a mode in FakeTensorMode's place."""

    _mode_key = _FAKE

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


def comes_of_initialising(error: Exception) -> bool:
    codes = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
    return _find("torch.cuda:_lazy_init").__code__ in codes


@contextlib.contextmanager
def pretending() -> Iterator[None]:
    """For one call of a function of PyTorch's. torch.tensor() makes its data on the CPU, and then moves it."""
    if torch._C._get_dispatch_mode(_FAKE):
        yield
        return
    lifted_only_from_cpu = torch._C._only_lift_cpu_tensors()
    _find("torch._C:_ensureCUDADeviceGuardSet")()
    torch._C._set_only_lift_cpu_tensors(True)
    # Popping a mode that nothing else refers to crashes torch 2.10.
    bystander = _Bystander()  # type: ignore[no-untyped-call]
    torch._C._set_dispatch_mode(bystander)
    try:
        yield
    finally:
        torch._C._unset_dispatch_mode(_FAKE)
        torch._C._set_only_lift_cpu_tensors(lifted_only_from_cpu)
