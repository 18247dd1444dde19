"""How a function is to be run for a trace."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .history import History
from .scopes import Scopes
from .script import Script


@dataclass
class Plan:
    """How to run the function. A run that learns better changes this, and starts again."""

    history: History
    is_compiling: bool  # so that a refusal leads to an eager run
    keeps_writes: bool = False  # those of plain values to globals and closures
    is_guarded: bool = True  # An exported graph has no guards on Python's state.
    is_for_cost: bool = False  # The trace marks where tensors die, and has two rounds of a training step.
    may_skip_backward: bool = True  # in the first of those
    gpu: int = 0  # the compute capability that it is costed for
    says_so: bool = True  # torch.compiler.is_compiling() is true, so that libraries ask less of data.
    with_autograd: bool = False
    generalises: bool = True  # It passes over the example's special cases where PyTorch offers to.
    has_extrema: bool = True  # max() and min() of elements are formulas.
    is_static: bool = False  # Some of PyTorch's C++ takes no symbolic sizes.
    pretends_gpu: bool = False  # It has CUDA tensors, and the machine has no GPU.
    has_eager_errors: bool = False
    records_random_state: bool = False
    observes_sizes: bool = False  # It runs the example for each size from data, and not only for branches.
    has_subclasses: bool = False  # It looks for tensor subclasses in each call.
    unrolled: set[str | None] = field(default_factory=set)  # the lines whose control flow gets no subgraphs
    scopes: Scopes = field(default_factory=Scopes)
    script: Script | None = None  # if it explores
    preparation: Callable[[], None] | None = None  # for before the next run
