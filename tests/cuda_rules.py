"""Prints, as JSON, where the rules for CUDA tensors differ from the dispatcher's kernels and OpInfo's dtypes.

This is a program of its own because importing OpInfo changes torch's global state.
"""

import contextlib
import json
import runpy
import sys
from pathlib import Path

import symshape
import torch
from symshape import _engine
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

TOOL = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "generate_cuda_kernels.py"))


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.all = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.all.append((op, args, kwargs or {}))
        return op(*args, **(kwargs or {}))


def verdict(op, args, kwargs, device, dtypes=None):
    """The error's message, or None. `dtypes` says what becomes of each."""
    tracer = _engine.Tracer()

    def declared(t):
        dtype = (dtypes or {}).get(t.dtype, t.dtype)
        info = _engine.TensorInfo((dtype, torch.device(device), list(t.shape), list(t.stride()), 0))
        return tracer.input(f"t{len(tracer)}", info)

    try:
        tracer.call(f"torch.ops.{op}", *tree_map_only(torch.Tensor, declared, (args, kwargs)), None)
    except symshape.Error as error:
        return str(error)
    finally:
        tracer.close()
    return None


def typical_call(entry, dtype):
    """The operator of the entry's own name, on the first sample whose first tensor has several elements."""
    for sample in entry.sample_inputs("cpu", dtype):
        with contextlib.suppress(Exception), torch.inference_mode(), Calls() as calls:
            entry.op(sample.input, *sample.args, **sample.kwargs)
            [(op, args, kwargs)] = calls.all
            is_own = op._opname in TOOL["stems"](entry) and "dtype" not in kwargs
            if is_own and args[0].numel() > 1 and args[0].dtype is dtype and args[0].layout is torch.strided:
                return op, args, kwargs
    return None


def dtype_differences():
    """A dtype counts if the call on the CPU agrees with OpInfo, since a sample need not suit every dtype."""
    found, n_compared = {}, 0
    for entry in TOOL["entries"]():
        on_cpu, on_cuda = entry.supported_dtypes("cpu"), entry.supported_dtypes("cuda")
        own = torch.float32 if torch.float32 in on_cpu else min(on_cpu, key=str)
        call = typical_call(entry, own)
        if not call or verdict(*call, "cpu"):
            continue
        for dtype in TOOL["DTYPES"]:
            if (verdict(*call, "cpu", {own: dtype}) is None) != (dtype in on_cpu):
                continue
            n_compared += 1
            if (verdict(*call, "cuda", {own: dtype}) is None) != (dtype in on_cuda):
                word = "refuses" if dtype in on_cuda else "takes"
                found.setdefault(f"{call[0]._opname} {word}", set()).add(str(dtype).removeprefix("torch."))
    return {key: " ".join(sorted(dtypes)) for key, dtypes in sorted(found.items())}, n_compared


def placeholder_for(param):
    """Any value of the right type serves, since the kernel is looked for before the arguments are judged."""
    kind = str(param.real_type)
    values = {"Tensor": torch.empty(1), "str": "", "float": 1.0, "bool": False, "ScalarType": torch.float32}
    if kind.startswith("Optional"):
        return None
    return [values.get(kind[5:-1], 1)] * (param.N or 1) if kind.startswith("List") else values.get(kind, 1)


def kernel_differences(labels):
    found, n_compared = [], 0
    for label in labels:
        _, stem, overload = label.split(".")
        op = getattr(getattr(torch.ops.aten, stem, None), overload, None)
        params = op._schema.arguments if op else []
        if not params or str(params[0].type) != "Tensor" or not torch._C._dispatch_has_kernel(op.name()):
            continue
        args = tuple(placeholder_for(each) for each in params if not each.kwarg_only)
        kwargs = {each.name: placeholder_for(each) for each in params if each.kwarg_only}
        takes = "no kernel for CUDA" not in (verdict(op, args, kwargs, "cuda") or "")
        n_compared += 1
        if takes != torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CUDA"):
            found.append(f"{stem}.{overload} {'taken' if takes else 'refused'}")
    return found, n_compared


if __name__ == "__main__":
    is_current = TOOL["table"]() == TOOL["TARGET"].read_text()
    labels = [each for each in sys.stdin.read().split() if each.startswith("aten.")]
    print(
        json.dumps(
            {"is_current": is_current, "dtypes": dtype_differences(), "kernels": kernel_differences(labels)}
        )
    )
