"""Guards beside Dynamo's, and tracing beside torch.export.export, on a small Llama of 8 layers."""

import timeit

import symshape
import torch
import transformers
from measuring import Table, least_seconds
from models import FirstResult
from symshape._capture.capture import Call
from symshape._capture.signature import Parameters
from torch._dynamo.eval_frame import _debug_get_cache_entry_list

torch.set_grad_enabled(False)
sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "vocab_size": 256}
config = transformers.LlamaConfig(num_hidden_layers=8, use_cache=False, **sizes)
model, x = FirstResult(transformers.LlamaForCausalLM(config)).eval(), torch.randint(256, (2, 9))
dynamic_shapes = (dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC),)


def microseconds(function):
    assert function()
    return min(timeit.repeat(function, number=10, repeat=100)) * 1e5


table = Table("", "symshape", "PyTorch", "ratio")

ours = least_seconds(lambda: symshape.trace(model, (x,), dynamic_shapes), tries=8)
theirs = least_seconds(lambda: torch.export.export(model, (x,), dynamic_shapes=dynamic_shapes))
table.row("tracing, ms", f"{ours * 1e3:,.0f}", f"{theirs * 1e3:,.0f}", table.ratio(theirs, ours))

torch.compile(model, backend="eager", dynamic=True, fullgraph=True)(x)
[entry] = _debug_get_cache_entry_list(FirstResult.forward.__code__)
runner, parameters = symshape.trace(model, (x,), dynamic_shapes)._runner, Parameters(model)
ours = microseconds(lambda: runner.admit(Call(model, parameters, (x,), {}).root))
theirs = microseconds(lambda: entry.guard_manager.check({"self": model, "x": x}))
table.row("guards, µs", f"{ours:,.0f}", f"{theirs:,.0f}", table.ratio(theirs, ours))
