"""What symshape.export takes from torch.export's callers, and what it tells them."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from .._capture.history import History
from .._capture.plan import Plan
from .._capture.recording import Recording
from .._capture.signature import Parameters
from .._convert.export import Options, Outcome, exported_program
from .._convert.exported import Exported
from .._errors import InputError, UnsupportedError
from . import explanations
from .examples import call_of_example, record

MAX_NAMED = 10

# There is one way of tracing, and each condition is an assert, so these change nothing.
_IDLE_OPTIONS = ("strict", "prefer_deferred_runtime_asserts_over_guards")


def check_torch_options(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if name == "preserve_module_call_signature":
            if value:
                raise UnsupportedError(
                    f"export() cannot keep the call signatures of submodules, as {name} asks"
                )
        elif name not in _IDLE_OPTIONS:
            raise TypeError(f"export() got an unexpected keyword argument {name!r}")


def _flat_shapes(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], shapes: Any
) -> Any:
    """torch.export has one entry for *args and one for **kwargs. Here each argument has its own."""
    if hasattr(shapes, "dynamic_shapes"):
        shapes = shapes.dynamic_shapes(function, args, kwargs)
    try:
        signature = inspect.signature(getattr(function, "forward", function))
        bound = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return shapes
    if isinstance(shapes, list | tuple) and len(shapes) == len(bound):
        named = dict(zip(bound, shapes, strict=True))
    elif isinstance(shapes, dict):
        named = dict(shapes)
    else:
        return shapes
    positional = Parameters(function).names(len(args))
    for name, value in bound.items():
        kind, entry = signature.parameters[name].kind, named.get(name)
        if kind is inspect.Parameter.VAR_POSITIONAL and name in named:
            if entry is not None and not _is_entry_for_each(value, entry):
                return shapes
            del named[name]
            named |= dict(zip(positional[-len(value) :], entry or (), strict=False))
        elif kind is inspect.Parameter.VAR_KEYWORD and name in named:
            if entry is not None and not (isinstance(entry, dict) and entry.keys() <= value.keys()):
                return shapes
            del named[name]
            named |= entry or {}
    return named


def _is_entry_for_each(arguments: tuple[Any, ...], entry: Any) -> bool:
    """With one argument, the entry may also be that argument's own."""
    if not isinstance(entry, list | tuple) or len(entry) != len(arguments):
        return False
    if len(arguments) > 1 or entry[0] is None:
        return True
    only = arguments[0]
    if isinstance(only, list | tuple):
        return isinstance(entry[0], list | tuple) and len(entry[0]) == len(only)
    return isinstance(entry[0], dict | list | tuple) or not isinstance(only, torch.Tensor)


def _listed(lines: list[str]) -> str:
    rest = [f"and {len(lines) - MAX_NAMED} more"] * (len(lines) > MAX_NAMED)
    return "".join(f"\n  {each}" for each in lines[:MAX_NAMED] + rest)


def _losses(recording: Recording, outcome: Outcome) -> Iterator[str]:
    """A message for each way in which the program, or an ONNX file from it, does less than the function."""
    assumed = [
        f"{each.expression} at {each.source}, because "
        + explanations.why_unexplored(recording, each.kind, each.source)
        for each in outcome.conditions
        if each.kind == "assumed"
    ]
    if assumed:
        yield (
            "the exported program asserts these assumed conditions. ONNX drops asserts, so an ONNX file is "
            f"wrong, without an error, where one is false:{_listed(assumed)}"
        )
    replaced = {recording.inputs[i].place for i in recording.interface.replaced}
    written = set(recording.written_places) - replaced
    if places := sorted(place for place in written if not place.startswith("list(")):  # Those stand for keys.
        yield f"the exported program does not make the function's writes to these objects:{_listed(places)}"
    if kept := [f"{operator} at {reason}" for operator, reason in outcome.kept.items()]:
        yield f"the exported program keeps these calls, which are not Core ATen:{_listed(kept)}"


def export(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    dynamic_shapes: Any,
    explores: bool,
    decomposes: bool,
) -> ExportedProgram:
    call = call_of_example(function, args, kwargs)
    plan = Plan(History(), is_compiling=False, keeps_writes=True, is_guarded=False)
    recording = record(call, _flat_shapes(function, args, kwargs, dynamic_shapes), plan, explores).recording
    assert recording
    exported = Exported(function, recording, recording.examples())
    outcome = exported_program(exported, list(call.arguments), Options(decomposes=decomposes))
    for message in (*explanations.pinned_sizes(recording, outcome.conditions), *_losses(recording, outcome)):
        warnings.warn(message, stacklevel=3)
    return outcome.program


def save_archive(program: ExportedProgram, path: Path) -> None:
    """A failure leaves any earlier file as it was, and a link stays one."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f"{target.stem}.{os.getpid()}.partial.pt2")
    try:
        with partial.open("wb") as file:
            torch.export.save(program, file)
        partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
