"""Draws ATen calls from torch's OpInfo database and writes what the real kernels do, a line of JSON a call.

    opinfo.py OUTPUT ENTRIES SAMPLES

It takes at most that many entries of the database and samples of each, and prints the entries that it could not
finish.

This is a program of its own because importing the database changes torch's global state, and because a kernel
that is handed sizes it does not check may crash.
"""

import contextlib
import json
import os
import random
import re
import sys
import warnings
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from oracle import DTYPES, describe, leaves
from recording import isolated

SHORT_NAMES = {getattr(torch, name): short for short, name in DTYPES.items()}
LITERALS = bool | int | float | complex | str | torch.dtype | torch.layout | torch.memory_format | None
MAX_ELEMENTS = 20000
GROUP = 25  # entries a process, since a fork takes longer than most entries

# These trust their caller for sizes or for indices, so they only get the sizes that the database gives them.
TRUSTING = re.compile(r"backward|embedding_bag|segment_reduce|ctc_loss|batch_norm|ldl_solve|lu_solve|lu_unpack")
# Errors that the elements cause: of any tensor, and of one that holds indices or a mask.
SINGULAR = re.compile(r"\] is zero|ldl_factor: Unknown error")
MISPLACED = re.compile(
    r"out of (bounds|range)|index|indices|target|class values|zerodivision|ones in mask|exceeds dimension"
    r"|allocated size does not match",
    re.I,
)


def tensors_in(call):
    return [each for each in tree_leaves(call) if isinstance(each, torch.Tensor)]


def is_plain(value):
    if not isinstance(value, torch.Tensor):
        return isinstance(value, LITERALS | torch.device)
    ordinary = value.layout == torch.strided and value.is_cpu and not (value.is_conj() or value.is_neg())
    return ordinary and value.dtype in SHORT_NAMES and value.numel() <= MAX_ELEMENTS


def copied(call, change=isolated):
    return tree_map_only(torch.Tensor, change, call)


class Capture(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        call = (args, kwargs or {})
        if op.namespace == "aten" and all(map(is_plain, tree_leaves(call))):
            self.calls.append((op, copied(call)))
        return op(*args, **call[1])


def calls_of(info, sample):
    """Composite operators whole, what they are made of, the in-place and out= forms, and the backward pass."""
    capture, arguments = Capture(), (sample.input, sample.args, sample.kwargs)

    def apply(function, **more):
        first, args, kwargs = copied(arguments)
        with capture:
            return function(first, *args, **kwargs, **more)

    with contextlib.suppress(Exception), torch.inference_mode():
        result = apply(info.op)
        apply(info.op, out=copied(result, lambda t: t.new_empty(0)))
    with contextlib.suppress(Exception), torch.inference_mode():
        apply(info.inplace_variant)
    with contextlib.suppress(Exception), capture:
        results = tensors_in(info.op(sample.input, *sample.args, **sample.kwargs))
        sum(t.real.sum() for t in results if t.requires_grad).backward()
    return capture.calls


def reordered(t):
    """Channels-last for an image or a volume, and otherwise column-major."""
    order = [0, *range(2, t.dim()), 1] if t.dim() in (4, 5) else list(reversed(range(t.dim())))
    return torch.empty_permuted(t.shape, order, dtype=t.dtype).copy_(t)


def with_gaps(t):
    return torch.stack([t, t], -1).contiguous()[..., 0]


def resized(t, sizes):
    """Contiguous, with each size replaced and the elements repeated to fill it."""
    for d, n in enumerate(t.shape):
        t = t.index_select(d, torch.arange(sizes[n]) % n) if n else t
    return t.clone(memory_format=torch.contiguous_format)


def other_sizes(call, rng):
    """Sizes that are equal stay so, which keeps most calls valid: all larger, and then one changed."""
    sizes = {n: n for t in tensors_in(call) for n in t.shape if n}
    if not sizes:
        return []
    return [{n: n + 2 for n in sizes}, sizes | {rng.choice(sorted(sizes)): rng.choice([1, 2, 7])}]


class Text(str):
    __repr__ = str.__str__


def spell(op, call, paths):
    parameters = []

    def literal(value):
        if isinstance(value, torch.Tensor):
            name, layout = f"a{len(parameters)}", f"{list(value.shape)}{list(value.stride())}"
            parameters.append(f', {name}: "{SHORT_NAMES[value.dtype]}{layout}"')
            return Text(name)
        return Text(f"torch.{value!r}") if isinstance(value, torch.device) else value

    args, kwargs = tree_map(literal, call)
    arguments = ", ".join([*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())])
    lines = [f"whole = torch.ops.{op}({arguments})", *(f"item{i} = {path}" for i, path in enumerate(paths))]
    return f"def forward(self{''.join(parameters)}):\n" + "".join(f"    {s}\n" for s in [*lines, "return ()"])


def run(op, call):
    """What the kernel does; None if it fails for the elements' sake, which no rule can foresee."""
    args, kwargs = call = copied(call)
    values = {f"a{i}": describe(t) for i, t in enumerate(tensors_in(call))}
    try:
        whole = op(*args, **kwargs)
    except torch.linalg.LinAlgError:
        return None
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        has_integers = any(not (t.is_floating_point() or t.is_complex()) for t in tensors_in(call))
        unforeseeable = SINGULAR.search(str(error)) or (has_integers and MISPLACED.search(str(error)))
        return None if unforeseeable else {"values": values, "paths": [], "error": str(error)[:200]}
    items = dict(leaves(whole, "whole"))
    if any(t.layout != torch.strided for t in tensors_in(items)):
        return None
    # Comparing NaN with itself would fail, and a float that is read from a tensor is only a symbol anyway.
    items = {path: value for path, value in items.items() if not isinstance(value, float)}
    values |= {f"item{i}": describe(value) for i, value in enumerate(items.values())}
    return {"values": values, "paths": list(items)}


def case_of(op, call, arrange, rng):
    """`arrange` lays out a contiguous tensor as the call's are; without it there are no other sizes."""
    example = run(op, call)
    if not example:
        return None
    resizes = arrange and "error" not in example and not TRUSTING.search(str(op))
    others = [
        run(op, copied(call, lambda t, sizes=sizes: arrange(resized(t, sizes))))
        for sizes in (other_sizes(call, rng) if resizes else [])
    ]
    others = [each for each in others if each and ("error" in each or each["paths"] == example["paths"])]
    return {"op": str(op), "program": spell(op, call, example["paths"]), "example": example, "others": others}


def cases_of(op, call, rng):
    tensors = tensors_in(call)
    row_major = all(t.stride() == torch.empty(t.shape, device="meta").stride() for t in tensors)
    yield case_of(op, call, (lambda t: t) if row_major else None, rng)
    if any(t.dim() > 1 and t.numel() for t in tensors) and rng.random() < 0.7:
        # The strides of a dimension of length 1 do not tell where it would lie if it were longer.
        unambiguous = all(n > 1 for t in tensors for n in t.shape)
        yield case_of(op, copied(call, reordered), reordered if unambiguous else None, rng)
    elif tensors and all(t.numel() for t in tensors):
        yield case_of(op, copied(call, with_gaps), None, rng)


def draw(info, count, output):
    """At most `count` samples in float32, or else in some dtype, and a fifth as many in another."""
    rng, seen = random.Random(info.full_name), set()
    dtypes = sorted(info.supported_dtypes("cpu") & SHORT_NAMES.keys(), key=str)
    if not dtypes:
        return
    torch.manual_seed(0)
    usual = torch.float32 if torch.float32 in dtypes else dtypes[0]
    for dtype, most in ((usual, count), (rng.choice(dtypes), (count + 4) // 5)):
        differentiable = info.supports_autograd and dtype.is_floating_point and dtype.itemsize > 1
        samples = list(info.sample_inputs("cpu", dtype, requires_grad=differentiable))
        for sample in rng.sample(samples, min(most, len(samples))):
            for op, call in calls_of(info, sample):
                if (text := spell(op, call, [])) not in seen:
                    seen.add(text)
                    output.writelines(json.dumps(case) + "\n" for case in cases_of(op, call, rng) if case)
                    output.flush()


def finishes(infos, count, path):
    """Draws in a child process, and returns whether that came to its end."""
    if os.fork() == 0:
        status = 1
        with contextlib.suppress(Exception), Path(path).open("a") as output:
            for info in infos:
                draw(info, count, output)
            status = 0
        os._exit(status)
    return os.wait()[1] == 0


def main(path, entries, count):
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # The first dispatch mode imports Dynamo, which each child would otherwise do again.
    with Capture():
        torch.zeros(1)
    infos = random.Random(0).sample(op_db, min(entries, len(op_db)))
    for start in range(0, len(infos), GROUP):
        group, length = infos[start : start + GROUP], Path(path).stat().st_size
        if not finishes(group, count, path):
            os.truncate(path, length)
            print(*(info.full_name for info in group if not finishes([info], count, path)))


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("")
    main(sys.argv[1], *map(int, sys.argv[2:]))
