"""`symshape shapes` as a whole process, beside Python loading and propagating the same archive."""

import sys

import fake_tensors
import models
from measuring import COMMAND, Table, whole_process

path = models.archive("Llama")
ours, theirs = (
    whole_process(COMMAND, "shapes", path, tries=10),
    whole_process(sys.executable, fake_tensors.__file__, path),
)
table = Table("Llama, 32 layers", "symshape", "Python", "ratio")
table.row("time, ms", f"{ours[0] * 1e3:.0f}", f"{theirs[0] * 1e3:,.0f}", table.ratio(theirs[0], ours[0]))
table.row("peak memory, MB", f"{ours[1] / 1e6:.0f}", f"{theirs[1] / 1e6:,.0f}", table.ratio(theirs[1], ours[1]))
