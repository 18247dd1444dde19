"""The executor's back end over Python's torch. src/backend/backend.h says what each function does."""

import builtins
import ctypes
import functools
import itertools
import math
import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch

from .. import _torch
from .._torch import OpOverload

# c10's code for a dtype is only visible where an operator takes one.
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    _DTYPES = {
        each: torch.ops.prim.dtype(torch.empty(0, dtype=each, device="meta"))
        for each in vars(torch).values()
        if isinstance(each, torch.dtype) and not str(each).startswith("torch.q")
    }
_BY_CODE = {code: dtype for dtype, code in _DTYPES.items()}
_DTYPES_OF_NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}

_this_thread = threading.local()  # It may have a `graph`.


class HostError(Exception):
    """The executor has stopped outside any kernel: at an assert, or at arithmetic that it cannot do."""

    def __init__(self, message: str, subgraph: str | None, numbers: list[Any]) -> None:
        """`numbers` has the value of each node before that one, or None."""
        super().__init__(message)
        self.subgraph, self.numbers = subgraph, numbers


def kernel_error(kind: str, message: str) -> Exception:
    """What PyTorch's bindings would make of an error in C++."""
    owner = next((each for each in (builtins, torch.linalg, torch) if hasattr(each, kind)), None)
    error: Exception = getattr(owner, kind, RuntimeError)(message)
    return error


def tensor_class() -> type:
    return torch.Tensor


@functools.cache
def _operator(name: str, overload: str) -> OpOverload:
    namespace, _, stem = name.partition("::")
    try:
        found: OpOverload = getattr(getattr(getattr(torch.ops, namespace), stem), overload or "default")
    except AttributeError:
        raise LookupError(f"this libtorch has no operator {name}{'.' * bool(overload)}{overload}") from None
    return found


def _with_tensors(function: Callable[..., Any], places: list[int | str], *args: Any, **kwargs: Any) -> Any:
    """From Python, only a few operators take a number for a tensor. These promote as the numbers would."""
    given: dict[Any, Any] = dict(enumerate(args)) | kwargs
    first = next((each for each in given.values() if isinstance(each, torch.Tensor)), None)
    for place in places:
        given[place] = torch.tensor(
            given[place], dtype=None if first is None else torch.result_type(first, given[place])
        )
    return function(*map(given.pop, range(len(args))), **given)


def _literal(data: Any, dtype: torch.dtype, device: str) -> torch.Tensor:
    """A copy from the host would wait for the GPU, and could not be captured. A fill does neither."""
    if isinstance(data, torch.Tensor):
        return data.to(device, dtype, copy=True)
    if not isinstance(data, list):
        # Going by way of the number's own dtype wraps it as a copy would.
        return torch.full((), data, dtype=_DTYPES_OF_NUMBERS[type(data)], device=device).to(dtype)
    rows = [_literal(each, dtype, device) for each in data]
    rows = [
        row.reshape(()) if isinstance(each, torch.Tensor) else row for each, row in zip(data, rows, strict=True)
    ]
    return torch.stack(rows) if rows else torch.empty(0, dtype=dtype, device=device)


def _own_names(params: list[Any], names: list[str]) -> list[str]:
    """A parameter that this version of torch has renamed goes by its place."""
    own = [each.name for each in params]
    if len(own) != len(names):
        return names
    return [new if old not in own and new not in names else old for old, new in zip(names, own, strict=True)]


@functools.cache
def prepare(name: str, overload: str, arguments: str) -> tuple[Callable[..., Any], tuple[str, ...]]:
    """Gives a function, and the keywords for its last arguments. A # marks each that is given a number."""
    if name == "python::tensor":
        return lambda data, code, device: _literal(data, _BY_CODE[code], device), ()
    operator = _operator(name, overload)
    params, function = _torch.schema_of(operator).arguments, _torch.kernel_of(operator)
    names = _own_names(params, arguments.replace("#", "").split())
    pairs = zip(names, params, strict=False)
    n_positional = len(
        list(itertools.takewhile(lambda pair: pair[0] == pair[1].name and not pair[1].kwarg_only, pairs))
    )
    tensors = {each.name for each in params if isinstance(each.type, torch.TensorType)}
    places = [
        i if i < n_positional else own
        for i, (own, given) in enumerate(zip(names, arguments.split(), strict=True))
        if given.startswith("#") and own in tensors
    ]
    if places and not _torch.takes_numbers_for_tensors(_torch.stem_of(operator)):
        function = functools.partial(_with_tensors, function, places)
    return function, tuple(names[n_positional:])


def is_structured(name: str, overload: str) -> bool:
    return _torch.is_structured(_operator(name, overload))


def from_bytes(data: bytearray) -> torch.Tensor:
    return torch.frombuffer(data, dtype=torch.uint8).clone() if data else torch.empty(0, dtype=torch.uint8)


def from_memory(address: int, code: int, device: str, sizes: list[int], strides: list[int]) -> torch.Tensor:
    """Only the executor asks for this, with a dense layout on the CPU."""
    dtype, count = _BY_CODE[code], math.prod(sizes)
    if not count:
        return torch.empty_strided(sizes, strides, dtype=dtype, device=device)
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return torch.frombuffer(memory, dtype=dtype).as_strided(sizes, strides)


def describe(t: torch.Tensor) -> tuple[Any, ...]:
    if t.layout is not torch.strided:
        raise TypeError("the result is not a strided tensor")
    return (
        _DTYPES[t.dtype],
        "cpu" if t.is_cpu else str(t.device),
        t.shape,
        t.stride(),
        t.storage_offset(),
        _torch.storage_address_of_tensor(t),
        _torch.address_of_elements(t),
        t.is_conj(),
        t.is_neg(),
        t.requires_grad,
    )


def set_autocast(device: str, dtype: int) -> None:
    torch.set_autocast_enabled(device, dtype >= 0)
    if dtype >= 0:
        torch.set_autocast_dtype(device, _BY_CODE[dtype])
    torch.clear_autocast_cache()


def seed(value: int) -> None:
    torch.manual_seed(value)


def schemas() -> str:
    return "".join(f"{each}\n" for each in _torch.all_schemas())


def count_gpus() -> int:
    return torch.cuda.device_count() if torch.backends.cuda.is_built() else -1


def set_stream(gpu: int, stream: int) -> None:
    torch.cuda.set_stream(torch.cuda.ExternalStream(stream, gpu) if stream else torch.cuda.default_stream(gpu))


def wait(gpu: int) -> None:
    torch.cuda.synchronize(gpu)


def begin_capture() -> None:
    _this_thread.graph = torch.cuda.CUDAGraph()
    _this_thread.graph.capture_begin()


def end_capture() -> None:
    _this_thread.graph.capture_end()


def replay() -> None:
    _this_thread.graph.replay()


def drop_capture() -> None:
    _this_thread.graph = None


def has_kernel(name: str, overload: str, key: str) -> bool:
    return _torch.has_kernel(f"{name}.{overload}" if overload else name, key)


def use_one_thread() -> None:
    torch.set_num_threads(1)
