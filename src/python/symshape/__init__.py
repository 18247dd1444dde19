"""Exact symbolic shapes for PyTorch programs. torch is only imported by what needs it."""

from __future__ import annotations

import copy
import functools
import json
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _engine
from ._errors import ConditionError, Error, InputError, ShapeError, UnsupportedError

if TYPE_CHECKING:
    from torch.export import ExportedProgram
    from torch.fx import GraphModule

    from ._runtime.traced import Traced

    Source = Traced | ExportedProgram | GraphModule | str | os.PathLike[str]
    InMemory = TypeVar("InMemory", Traced, ExportedProgram, GraphModule)

__version__ = _engine.version
__all__ = [
    "ConditionError",
    "Error",
    "InputError",
    "ShapeError",
    "UnsupportedError",
    "check",
    "compile",
    "cost",
    "export",
    "fold",
    "propagate",
    "trace",
]


def _only_program(program: Source) -> _engine.Program:
    if isinstance(program, str | os.PathLike):
        programs = _engine.load(program)
        if len(programs) != 1:
            raise InputError(f"{program} holds {len(programs)} programs")
        return programs[0]
    from ._convert.from_fx import program_of
    from ._runtime.traced import Traced

    return program._copy_of_program() if isinstance(program, Traced) else program_of(program)


def propagate(
    program: Source,
    *,
    dims: Mapping[str, int] | None = None,
    dynamic: bool = False,
    trust_recorded: bool = False,
) -> dict[str, Any]:
    """The JSON report of `symshape shapes`, also for a program that fails. The keywords are its flags."""
    propagation = _only_program(program).propagate((dict(dims or {}), dynamic, trust_recorded))
    report: dict[str, Any] = json.loads(propagation.report())
    return report


def check(
    program: Source,
    *,
    dims: Mapping[str, int] | None = None,
    dynamic: bool = False,
) -> list[dict[str, Any]]:
    """The verdicts of `symshape check --json`, one for each program. A path may be a folder."""
    options = (dict(dims or {}), dynamic, False)
    if isinstance(program, str | os.PathLike):
        lines = _engine.check(program, options)
    else:
        from ._runtime.traced import Traced

        recorded = program.graph_module if isinstance(program, Traced) else program
        lines = _only_program(recorded).check(options)
    return [json.loads(line) for line in lines.split("\n") if line]


def cost(
    program: Source | Callable[..., Any],
    args: tuple[Any, ...] | None = None,
    dynamic_shapes: Any = None,
    *,
    gpu: str | None = None,
    fit: str | int | None = None,
    vary: str | None = None,
) -> dict[str, Any]:
    """What `symshape cost --json` prints. The keywords are its flags.

    A function is traced on `args`, and its tensors live as long as Python keeps them. If it is a training step,
    the figures are those of the steady state.
    """
    if (fit is None) != (vary is None):
        raise InputError("fit and vary go together")
    if isinstance(program, str | os.PathLike) and args is None and dynamic_shapes is None:
        costed = _only_program(program)
    else:
        from ._runtime.costing import program_to_cost

        costed = program_to_cost(program, args, dynamic_shapes, gpu)
    report: dict[str, Any] = json.loads(costed.cost(gpu, None if fit is None else str(fit), vary))
    return report


def fold(program: InMemory) -> InMemory:
    """A copy with its tensor-valued sizes turned into arithmetic on the input sizes, as a trace's are."""
    from ._convert.folding import fold_copy
    from ._runtime.traced import Traced

    folded: InMemory = copy.copy(program) if isinstance(program, Traced) else fold_copy(program)
    return folded


def trace(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    dynamic_shapes: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    explore: bool = False,
) -> Traced:
    """Runs a module or function on fake tensors like `args`, and gives what it did.

    `dynamic_shapes` has an entry for each argument, such as {0: "batch"}, or is what torch.export takes. With
    `explore`, the trace also has the sides of branches that the example does not take.
    """
    from ._runtime.traced import Traced

    if not isinstance(args, tuple | list):
        raise InputError(f"args must be a tuple of the arguments, not {type(args).__name__}")
    return Traced.of(function, tuple(args), dict(kwargs or {}), dynamic_shapes, explore)


def export(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    explore: bool = True,
    decompose: bool = False,
    **torch_options: Any,
) -> ExportedProgram:
    """What torch.export.export gives, for a module or a function, and with both sides of each branch.

    With `decompose`, the program is functional and in Core ATen. A warning names the conditions that remain.
    """
    from ._runtime import exporting

    exporting.check_torch_options(torch_options)
    if not isinstance(args, tuple | list):
        raise InputError(f"args must be a tuple of the arguments, not {type(args).__name__}")
    return exporting.export(function, tuple(args), dict(kwargs or {}), dynamic_shapes, explore, decompose)


def compile(
    function: Callable[..., Any] | None = None,
    backend: str | Callable[..., Any] = "inductor",
    dynamic_shapes: Any = None,
    fullgraph: bool = False,
) -> Any:
    """A stand-in for a function or a module, which traces it for a torch.compile back end. Also a decorator.

    It traces on the first call, and wherever no earlier trace's guards hold. What cannot be traced runs
    eagerly, or with `fullgraph` raises. Without `dynamic_shapes`, every size of every argument is dynamic.
    """
    if function is None:
        return functools.partial(compile, backend=backend, dynamic_shapes=dynamic_shapes, fullgraph=fullgraph)
    if not callable(function):
        raise InputError(f"a {type(function).__name__} cannot be compiled, since it cannot be called")
    from ._runtime.compiled import compile_callable

    return compile_callable(function, backend, dynamic_shapes, fullgraph)
