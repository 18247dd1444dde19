"""Holds torch.compile against eager PyTorch on one program of symshape's:

    symshape fuzz --command 'python examples/compile_against_eager.py {}' --programs 100
    symshape fuzz --command 'python examples/compile_against_eager.py --backend aot_eager {}' --ops 'conv*'

Each way to fail has an exit status of its own, so that minifying keeps to one of them.
"""

import argparse
import re
import sys
import traceback
from pathlib import Path
from typing import Any

import torch

COMPILER_RAISES, RESULTS_DIFFER = 10, 11

# These leave elements undefined, or draw them in an order that a compiler may change.
UNREPEATABLE = re.compile(
    r"aten\.\w*(empty|resize|rand|normal|bernoulli|dropout|rrelu|uniform|gamma|dirichlet"
    r"|binomial|multinomial|poisson|cauchy|exponential|geometric)"
)


def copy_of(value: Any) -> Any:
    """A program may write to its inputs, so each run gets its own."""
    if not isinstance(value, torch.Tensor):
        return value
    return torch.as_strided_scatter(value, value, value.shape, value.stride())


def compare(path: Path, backend: str) -> int:
    source = path.read_text()
    try:
        # The main part would run the program on the inputs, and change them.
        script: dict[str, Any] = {"__name__": "__main__"}
        exec(compile(source.rpartition("    outputs = ")[0], path, "exec"), script)
        module, inputs = script["GraphModule"](), script["inputs"]
        expected = module(*map(copy_of, inputs))
    except (RuntimeError, IndexError):
        return 0  # Eager refuses these elements, as it does a division by zero, so there is nothing to compare.
    try:
        compiled: Any = torch.compile(module, backend=backend)
        found = compiled(*map(copy_of, inputs))
    except Exception:
        traceback.print_exc()
        return COMPILER_RAISES
    try:
        if UNREPEATABLE.search(source):
            assert [(t.dtype, t.shape) for t in found] == [(t.dtype, t.shape) for t in expected]
        else:
            torch.testing.assert_close(found, expected, rtol=2e-2, atol=1e-3, equal_nan=True)
    except AssertionError:
        traceback.print_exc()
        return RESULTS_DIFFER
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--backend", default="inductor")
    arguments = parser.parse_args()
    sys.exit(compare(arguments.program, arguments.backend))
