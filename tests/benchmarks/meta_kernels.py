"""Static propagation beside libtorch's Meta kernels, on the same calls. The argument is meta_kernels.cpp, built."""

import subprocess
import sys

from measuring import WORK, Table, propagation_seconds

SHAPES, ROUNDS = range(2, 52), 20
OPERANDS = {"x": "f32[4, {0}, 64]", "y": "f32[4, 64, {0}]", "m": "f32[{0}, {0}]", "rows": "i64[4, {0}, 1]"}

table, path = Table("call", "symshape, ns", "Meta kernel, ns", "ratio"), WORK / "calls.py"
for line in subprocess.check_output([sys.argv[1]], text=True).splitlines():
    theirs, call = line.split(" ", 1)
    used = {name: annotation for name, annotation in OPERANDS.items() if f"{{{name}}}" in call}
    inputs = "".join(
        f', {name}{n}: "{annotation.format(n)}"' for n in SHAPES for name, annotation in used.items()
    )
    calls = [call.format(**{name: f"{name}{n}" for name in used}) for n in SHAPES] * ROUNDS
    path.write_text(
        f"def forward(self{inputs}):\n"
        + "".join(f"    torch.ops.aten.{each}\n" for each in calls)
        + "    return ()\n"
    )
    ours = propagation_seconds(path) / len(calls) * 1e9
    table.row(call.partition(".")[0], f"{ours:.0f}", theirs, table.ratio(float(theirs), ours))
table.mean()
