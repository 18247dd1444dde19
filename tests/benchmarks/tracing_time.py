"""symshape.trace, up to its fx.GraphModule, beside torch.export.export with the same dynamic sizes."""

import models
import symshape
import torch
from measuring import Table, least_seconds


def compare(table, name):
    model, args, dynamic_shapes = models.build(name)
    ours = least_seconds(lambda: symshape.trace(model, args, dynamic_shapes).graph_module)
    theirs = least_seconds(lambda: torch.export.export(model, args, dynamic_shapes=dynamic_shapes), tries=2)
    table.row(name, f"{ours * 1e3:,.0f}", f"{theirs * 1e3:,.0f}", table.ratio(theirs, ours))


table = Table("model", "symshape.trace, ms", "torch.export.export, ms", "ratio")
for name in models.NAMES:
    compare(table, name)
table.mean()
