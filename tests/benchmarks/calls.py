"""The time of a call of a trace, guards included: on tiny tensors beside TorchScript and Static Runtime, and at
full size beside eager. The sides take turns, so that a change in the machine's speed reaches all of them."""

import models
import symshape
import torch
import transformers
from measuring import Table, least_seconds
from symshape._runtime import native


def warm(traced, x):
    for _ in range(3):
        traced(x)
    return traced


def least_in_turns(functions, x, calls, turns):
    def seconds(function):
        return least_seconds(lambda: [function(x) for _ in range(calls)], tries=1) / calls

    return [
        min(times) for times in zip(*([seconds(each) for each in functions] for _ in range(turns)), strict=True)
    ]


def on_tiny_tensors():
    blocks = ((torch.nn.Linear(32, 32), torch.nn.LayerNorm(32), torch.nn.GELU()) for _ in range(50))
    perceptron = torch.nn.Sequential(*(layer for block in blocks for layer in block)).eval()
    cases = {name: models.build_small(name) for name in ("BERT", "Llama")}
    cases["150 layers"] = perceptron, (torch.randn(2, 32),), ({0: "batch"},)
    table = Table(
        "model", "symshape, µs", "eager", "TorchScript", "Static Runtime", "ratio to the faster of those two"
    )
    for name, (model, (x,), shapes) in cases.items():
        frozen = [
            torch.jit._freeze.freeze(torch.jit._trace.trace(model, (x,), check_trace=False)) for _ in range(2)
        ]
        sides = [
            symshape.trace(model, (x,), shapes),
            model,
            frozen[0],
            torch._C._jit_to_static_module(frozen[1]._c),
        ]
        times = least_in_turns([warm(each, x) for each in sides], x, calls=10, turns=60)
        table.row(name, *(f"{1e6 * each:,.0f}" for each in times), table.ratio(min(times[2:]), times[0]))
    table.mean()


def of_one_operator():
    x, sides = torch.ones(4), [lambda x: x + 1]
    sides.insert(0, warm(symshape.trace(sides[0], (x,), ({0: "n"},)), x))
    ours, eager = least_in_turns(sides, x, calls=1000, turns=50)
    print(f"A traced x + 1 takes {1e6 * ours:.1f} µs, {ours / eager:.1f} times eager's {1e6 * eager:.1f}.\n")


def at_full_size():
    cases = {
        "ResNet-50": (transformers.ResNetModel(transformers.ResNetConfig()), torch.rand(2, 3, 224, 224)),
        "BERT": (transformers.BertModel(transformers.BertConfig()), torch.randint(1000, (2, 128))),
    }
    table = Table(
        "model", "symshape, ms", "eager, ms", "ratio", "buffer, MB", "peak in it", "peak of all intermediates"
    )
    for name, (inner, x) in cases.items():
        model = models.FirstResult(inner).eval()
        traced = warm(symshape.trace(model, (x,), ({0: "batch"},)), x)
        ours, eager = least_in_turns([traced, model], x, calls=1, turns=25)
        counts = traced._runner.planned.executor.last_call()
        sizes = (f"{counts[each] / 1e6:.1f}" for each in ("buffer", "placed", "intermediate"))
        table.row(name, f"{1e3 * ours:.0f}", f"{1e3 * eager:.0f}", f"{eager / ours:.2f}", *sizes)


torch.set_num_threads(1)
torch.set_grad_enabled(False)
for _ in range(native.CALLS_BEFORE_COMPILING):
    native.backend.note_call()
print(f"Kernels are called {'from C++' if native.backend.is_loaded else 'through Python'}.\n")
on_tiny_tensors()
of_one_operator()
at_full_size()
