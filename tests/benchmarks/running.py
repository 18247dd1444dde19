"""The overhead of `symshape run` beside ExportedProgram.module(), on tensors so small that little else counts."""

import re
import subprocess

import torch
from measuring import COMMAND, WORK, Table, least_seconds

torch.set_num_threads(1)
layers = [
    layer for _ in range(100) for layer in (torch.nn.Linear(4, 4), torch.nn.LayerNorm(4), torch.nn.ReLU())
]
x, path = torch.rand(2, 4), WORK / "layers.pt2"
program = torch.export.export(
    torch.nn.Sequential(*layers), (x,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
)
torch.export.save(program, path)
module = program.module()
with torch.no_grad():
    theirs = 1e6 * least_seconds(lambda: module(x), tries=500)
ours = float(
    re.search(r"least ([\d.]+) us", subprocess.check_output([COMMAND, "run", "--repeat=500", path], text=True))[
        1
    ]
)
table = Table("", "symshape run", "ExportedProgram.module()", "ratio")
table.row(
    "µs a node, kernel included",
    f"{ours / len(layers):.1f}",
    f"{theirs / len(layers):.1f}",
    table.ratio(theirs, ours),
)
