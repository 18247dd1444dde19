"""The time of one call of a deep model on small tensors, on the device that is named."""

import re
import subprocess
import sys

import torch
from measuring import COMMAND, WORK, Table, least_seconds

device = sys.argv[1]
blocks = ((torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU()) for _ in range(50))
model, x = torch.nn.Sequential(*(layer for block in blocks for layer in block)), torch.rand(8, 64)
torch.export.save(torch.export.export(model, (x,)), WORK / "latencies.pt2")
model, x = model.to(device), x.to(device)


@torch.no_grad()
def eager():
    model(x)
    getattr(torch, device).synchronize()


def microseconds_of_run(*flags):
    command = [COMMAND, "run", f"--device={device}", "--repeat=200", *flags, WORK / "latencies.pt2"]
    return float(re.search(r"least ([\d.]+) us", subprocess.check_output(command, text=True))[1])


times = {"eager": 1e6 * least_seconds(eager, tries=200), "symshape run": microseconds_of_run()}
if device == "cuda":
    times["symshape run --cuda-graph"] = microseconds_of_run("--cuda-graph")
table = Table("", "µs", "times as fast as eager")
for name, each in times.items():
    table.row(name, f"{each:,.0f}", table.ratio(times["eager"], each))
