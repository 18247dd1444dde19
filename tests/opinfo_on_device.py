"""Compares the rules with a device's real kernels, on the calls that OpInfo's samples make.

    opinfo_on_device.py DEVICE SECONDS

It goes round the entries, a sample at a time, for that long, and prints each operator that differs once.
"""

import collections
import contextlib
import itertools
import sys
import time
import warnings

import symshape
import torch
from symshape import _engine
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DTYPES = (torch.float32, torch.bfloat16, torch.int64, torch.complex64, torch.bool)


def is_plain(t):
    return t.layout is torch.strided and not (t.is_conj() or t.is_neg() or t.is_nested or t.is_quantized)


def difference(tracer, predicted, real):
    """A size from data fits any, and strides only matter on dimensions that are longer than 1."""
    (sizes, strides), (_, dtype, device, _) = tracer.layout(predicted), tracer.describe(predicted)
    known = [d for d, size in enumerate(sizes) if type(size) is int]
    if (dtype, device, len(sizes)) != (real.dtype, real.device, real.dim()) or any(
        sizes[d] != real.shape[d] for d in known
    ):
        return f"{dtype}{sizes} on {device} is really {real.dtype}{list(real.shape)} on {real.device}"
    long = [d for d in known if sizes[d] > 1 and type(strides[d]) is int and real.numel()]
    if any(strides[d] != real.stride(d) for d in long):
        return f"the strides {strides} are predicted, and {list(real.stride())} are real"
    return None


class Comparing(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts, self.differences = collections.Counter(), {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        call, tracer = (args, kwargs or {}), _engine.Tracer()
        if op.namespace != "aten" or not all(is_plain(t) for t in tree_leaves(call) if torch.is_tensor(t)):
            return op(*args, **call[1])

        def declared(t):
            info = (t.dtype, t.device, list(t.shape), list(t.stride()), t.storage_offset())
            return tracer.input(f"t{len(tracer)}", _engine.TensorInfo(info))

        with contextlib.closing(tracer):
            try:
                predicted = tracer.call(f"torch.ops.{op}", *tree_map_only(torch.Tensor, declared, call), None)
            except symshape.Error as error:
                predicted = error
            real = op(*args, **call[1])
            self.judge(op, tracer, predicted, real)
        return real

    def judge(self, op, tracer, predicted, real):
        if isinstance(predicted, symshape.UnsupportedError):
            self.counts["unsupported"] += 1
            return
        if tracer.new_guesses():  # The prediction is for elements that the rule has not seen.
            self.counts["assumed"] += 1
            return
        pairs = zip(tree_leaves(predicted), tree_leaves(real), strict=False)
        found = [difference(tracer, a, b) for a, b in pairs if type(a) is _engine.Tensor and torch.is_tensor(b)]
        found += [f"it is refused: {predicted}".splitlines()[0]] * isinstance(predicted, symshape.Error)
        message = next(filter(None, found), None)
        self.counts["differ" if message else "agree"] += 1
        if message:
            self.differences.setdefault(str(op), message)


def samples_of(entry, device):
    for dtype in (each for each in DTYPES if each in entry.supported_dtypes(device)):
        yield from itertools.islice(entry.sample_inputs(device, dtype), 6)


def main(device, seconds):
    warnings.simplefilter("ignore")
    comparing, end = Comparing(), time.monotonic() + float(seconds)
    pending = collections.deque((entry, samples_of(entry, device)) for entry in op_db)
    while pending and time.monotonic() < end:
        entry, samples = pending.popleft()
        # An entry ends with its samples, or at one that this machine cannot make or run.
        with contextlib.suppress(Exception):
            sample = next(samples)
            with torch.inference_mode(), comparing:
                entry.op(sample.input, *sample.args, **sample.kwargs)
            pending.append((entry, samples))
    for op, message in sorted(comparing.differences.items()):
        print(f"{op}: {message}")
    print(f"calls: {dict(comparing.counts)}; {len(pending)} of {len(op_db)} entries had more samples")
    return bool(comparing.differences) or not comparing.counts["agree"]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
