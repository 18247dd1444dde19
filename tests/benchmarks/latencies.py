"""The time of one call of a deep model on small tensors, on the device that is named."""

import re
import subprocess
import sys

import symshape
import torch
from measuring import COMMAND, WORK, Table, least_seconds

device = sys.argv[1]
blocks = ((torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU()) for _ in range(50))
model, x = torch.nn.Sequential(*(layer for block in blocks for layer in block)), torch.rand(8, 64)
torch.export.save(torch.export.export(model, (x,)), WORK / "latencies.pt2")
model, x = model.to(device), x.to(device)


@torch.no_grad()
def microseconds_of_call(function):
    def call():
        function(x)
        getattr(torch, device).synchronize()

    return 1e6 * least_seconds(call, tries=200)


def microseconds_of_run(*flags):
    command = [COMMAND, "run", f"--device={device}", "--repeat=200", *flags, WORK / "latencies.pt2"]
    return float(re.search(r"least ([\d.]+) us", subprocess.check_output(command, text=True))[1])


with torch.no_grad():
    traced = symshape.trace(model, (x,))
times = {
    "eager": microseconds_of_call(model),
    "planned, from Python": microseconds_of_call(traced),
    "symshape run": microseconds_of_run(),
}
if device == "cuda":
    times["symshape run --cuda-graph"] = microseconds_of_run("--cuda-graph")
table = Table("", "µs", "times as fast as eager")
for name, each in times.items():
    table.row(name, f"{each:,.0f}", table.ratio(times["eager"], each))
