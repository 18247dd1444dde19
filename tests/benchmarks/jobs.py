"""The first export or compilation of a small model, beside PyTorch's own way to the same result.

Each time is the CPU time of a process of its own, which has done the same job for one layer before. So it
leaves out imports and the C++ compiler.
"""

import multiprocessing
import os
import time

os.environ["TORCHINDUCTOR_FORCE_DISABLE_CACHES"] = os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

import models
import symshape
import torch
from measuring import Table


def exporter(export, **options):
    return lambda model, args, shapes: export(model, args, dynamic_shapes=shapes, **options)


their_export = exporter(torch.export.export)
JOBS = {
    "one path": (exporter(symshape.export, explore=False), their_export),
    "all paths": (exporter(symshape.export), their_export),
    "Core ATen": (
        exporter(symshape.export, explore=False, decompose=True),
        lambda *example: their_export(*example).run_decompositions(),
    ),
    "Inductor": (
        lambda model, args, shapes: symshape.compile(model)(*args),
        lambda model, args, shapes: torch.compile(model, dynamic=True)(*args),
    ),
}
EXAMPLES = {name: models.build_small(name) for name in models.SMALL_NAMES}


@torch.no_grad()
def seconds(job, side, name):
    work = JOBS[job][side]
    layer = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.LayerNorm(4))
    work(layer, (torch.ones(3, 4),), ({0: torch.export.Dim.DYNAMIC},))
    start = time.process_time()
    work(*EXAMPLES[name])
    return time.process_time() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for job in JOBS:
            table = Table(job, "symshape, ms", "PyTorch, ms", "ratio")
            for name in EXAMPLES:
                tries = range(1 if job == "Inductor" else 3)
                ours, theirs = (min(pool.apply(seconds, (job, side, name)) for _ in tries) for side in (0, 1))
                table.row(name, f"{ours * 1e3:,.0f}", f"{theirs * 1e3:,.0f}", table.ratio(theirs, ours))
            table.mean()
