"""PyTorch's own propagation. As a script it loads an archive and propagates it once."""

import sys

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext


def example_size(size):
    return size.node.hint if isinstance(size, torch.SymInt) else size


def propagate(program, symbolic):
    """In a new mode, as symshape does it in a new context."""
    FakeTensorMode.cache_clear()
    mode, inputs = FakeTensorMode(shape_env=ShapeEnv() if symbolic else None), []
    for node in program.graph.find_nodes(op="placeholder"):
        value = node.meta["val"]
        example = torch.empty([example_size(size) for size in value.shape], dtype=value.dtype, device="meta")
        kinds = [
            DimDynamic.DYNAMIC if isinstance(size, torch.SymInt) else DimDynamic.STATIC for size in value.shape
        ]
        inputs.append(
            mode.from_tensor(example, symbolic_context=StatelessSymbolicContext(kinds) if symbolic else None)
        )
    with mode, torch.no_grad():
        program.graph_module.forward(*inputs)


if __name__ == "__main__":
    propagate(torch.export.load(sys.argv[1]), symbolic=True)
