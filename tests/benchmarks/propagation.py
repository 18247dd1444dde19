"""Propagation beside FakeTensorMode."""

import functools

import fake_tensors
import models
import symshape
import torch
from measuring import Table, least_seconds, propagation_seconds

for symbolic in (True, False):
    table = Table(
        "symbolic sizes" if symbolic else "static sizes", "nodes", "symshape, µs", "FakeTensorMode, ms", "ratio"
    )
    for name in models.NAMES:
        path = models.archive(name)
        program, symbols = torch.export.load(path), symshape.propagate(path)["symbols"]
        ours = propagation_seconds(
            path, *(f"--dim={key}={each['hint']}" for key, each in symbols.items() if not symbolic)
        )
        theirs = least_seconds(functools.partial(fake_tensors.propagate, program, symbolic))
        table.row(
            name,
            len(program.graph.nodes),
            f"{ours * 1e6:.0f}",
            f"{theirs * 1e3:,.0f}",
            table.ratio(theirs, ours),
        )
    table.mean()
