"""The executor's back end over Python's torch. src/backend/backend.h says what each function does."""

import functools
import threading
import warnings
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


def _plain(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return [_plain(each) for each in result]
    return result if isinstance(result, torch.Tensor | int | float | complex) else None


@functools.cache
def _operator(name: str, overload: str) -> OpOverload:
    namespace, _, stem = name.partition("::")
    try:
        found: OpOverload = getattr(getattr(getattr(torch.ops, namespace), stem), overload or "default")
    except AttributeError:
        raise LookupError(f"this libtorch has no operator {name}{'.' * bool(overload)}{overload}") from None
    return found


def _with_tensors(operator: OpOverload, args: dict[str, Any]) -> dict[str, Any]:
    """From Python, only a few operators take a number for a tensor. This one promotes as the number would."""
    if _torch.takes_numbers_for_tensors(_torch.stem_of(operator)):
        return args
    tensors = [each for each in args.values() if isinstance(each, torch.Tensor)]
    for param in _torch.schema_of(operator).arguments:
        number = args.get(param.name)
        if isinstance(number, int | float | complex) and isinstance(param.type, torch.TensorType):
            dtype = torch.result_type(tensors[0], number) if tensors else None
            args[param.name] = torch.tensor(number, dtype=dtype)
    return args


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


def _by_own_names(operator: OpOverload, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A parameter that this version of torch has renamed goes by its place."""
    params, given = _torch.schema_of(operator).arguments, dict(pairs)
    if len(params) != len(pairs):
        return given
    names = {each.name for each in params}
    return {
        param.name if name not in names and param.name not in given else name: value
        for param, (name, value) in zip(params, pairs, strict=True)
    }


def call(name: str, overload: str, pairs: list[tuple[str, Any]]) -> Any:
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if name == "python::tensor":
            data, code, device = (value for _, value in pairs)
            return _literal(data, _BY_CODE[code], device)
        operator = _operator(name, overload)
        return _plain(operator(**_with_tensors(operator, _by_own_names(operator, pairs))))


def from_bytes(data: bytearray) -> torch.Tensor:
    return torch.frombuffer(data, dtype=torch.uint8).clone() if data else torch.empty(0, dtype=torch.uint8)


def describe(t: torch.Tensor) -> tuple[int, str, tuple[int, ...], int, int, int]:
    if t.layout != torch.strided:
        raise TypeError("the result is not a strided tensor")
    address = t.data_ptr() if t.is_cpu else 0
    return (
        _DTYPES[t.dtype],
        str(t.device),
        (*t.shape, *t.stride()),
        int(t.storage_offset()),
        _torch.storage_address_of(t.untyped_storage()),
        address,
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
