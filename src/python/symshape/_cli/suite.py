"""python -m symshape check: compares traces of a suite of models with their real runs."""

import argparse
import copy
import importlib
import inspect
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import fx

from .. import _engine
from .._capture.structure import flatten
from .._errors import UnsupportedError
from .._runtime.traced import Traced

VERDICTS = ("passed", "failed", "unsupported", "unreadable", "not implemented", "failed in eager")


class Verdict(Exception):
    """A word of VERDICTS, and why."""


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().partition("\n")[0]


def model_names(suite: str) -> Iterator[str]:
    """The modules of a package that is given by its name or its folder; or just the one, if that is a model."""
    path = Path(suite).resolve()
    if path.exists():
        root = path.parent
        while (root / "__init__.py").exists():
            root = root.parent
        sys.path.insert(0, str(root))
        suite = ".".join(path.relative_to(root).with_suffix("").parts)
    module: Any
    try:
        module = importlib.import_module(suite)
    except Exception:
        module = None  # Checking it says why.
    if not hasattr(module, "__path__") or hasattr(module, "Model") or hasattr(module, "get_module"):
        yield suite
    else:
        yield from (f"{suite}.{each.name}" for each in pkgutil.iter_modules(module.__path__))


def _load(name: str, mode: str, device: str) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    try:
        source = importlib.import_module(name)
        make: Callable[..., Any] = getattr(source, "Model", None) or source.get_module
    except Exception as error:
        raise Verdict("unreadable", _first_line(error)) from error
    offered = {"test": mode, "device": device, "jit": False}
    try:
        made = make(**{key: offered[key] for key in inspect.signature(make).parameters if key in offered})
        module, inputs = made.get_module() if hasattr(made, "get_module") else made
    except Exception as error:
        raise Verdict(
            "not implemented" if isinstance(error, NotImplementedError) else "failed in eager",
            _first_line(error),
        ) from error
    if isinstance(module, torch.nn.Module):
        module.train(mode == "train")
    if isinstance(inputs, dict):
        return module, (), inputs
    return module, (inputs,) if isinstance(inputs, torch.Tensor) else tuple(inputs), {}


class Step(torch.nn.Module):
    """The tensors of a model's result, and in training the gradients of their sum."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *args: Any, **kwargs: Any) -> list[torch.Tensor]:
        results = [leaf for leaf in flatten(self.model(*args, **kwargs))[0] if isinstance(leaf, torch.Tensor)]
        sums = [t.sum() for t in results if torch.is_grad_enabled() and t.requires_grad]
        weights = [each for each in self.parameters() if each.requires_grad] if sums else []
        gradients = torch.autograd.grad(sums, weights, allow_unused=True) if weights else ()
        return results + [each for each in gradients if each is not None]


class Verifier(fx.Interpreter):
    """Runs a trace, and compares each real tensor with the inferred one."""

    def __init__(self, traced: Traced) -> None:
        super().__init__(traced._runner.ordinary.module)
        program, self.extra_traceback, self.n_verified = traced._runner.recording.program, False, 0
        names = (program.node(i, range(len(program))).name for i in range(len(program)))
        self.inferred = dict(zip(names, traced._runner.propagation.values(), strict=True))
        self.symbols: dict[str, Any] = {}

    def _bind(self, inferred: Any, real: Any) -> None:
        """A symbol gets its value where it first stands alone."""
        if isinstance(inferred, _engine.Expression) and inferred.symbols == [inferred]:
            self.symbols.setdefault(str(inferred), real)

    def _agrees(self, inferred: Any, real: int) -> bool:
        self._bind(inferred, real)
        if not isinstance(inferred, _engine.Expression):
            return bool(inferred == real)
        is_open = any(str(symbol) not in self.symbols for symbol in inferred.symbols)
        return is_open or inferred.evaluate(self.symbols) == real

    def run_node(self, n: fx.Node) -> Any:
        real, inferred = super().run_node(n), self.inferred.get(n.meta.get("symshape_name", ""))
        self._bind(inferred, real)
        if isinstance(inferred, _engine.TensorInfo):
            same_kind = real.dtype == inferred.dtype and real.dim() == len(inferred.sizes)
            if not same_kind or not all(map(self._agrees, inferred.sizes, real.shape)):
                found, expected = f"{real.dtype}{list(real.shape)}", f"{inferred.dtype}{inferred.sizes}"
                raise Verdict("failed", f"{n.name} is {found}, but is inferred as {expected}")
            self.n_verified += 1
        return real


def check_model(name: str, mode: str, device: str) -> str:
    """Says what was verified, or raises a Verdict."""
    model, args, kwargs = _load(name, mode, device)
    step = Step(model)
    with torch.set_grad_enabled(mode == "train"):
        try:
            torch.manual_seed(0)
            eager = [
                (t.dtype, t.shape) for t in copy.deepcopy(step)(*copy.deepcopy(args), **copy.deepcopy(kwargs))
            ]
        except Exception as error:
            raise Verdict("failed in eager", _first_line(error)) from error
        try:
            torch.manual_seed(0)
            traced = Traced.of(step, args, kwargs, None)
            verifier = Verifier(traced)
            with torch.no_grad():
                ours = [(t.dtype, t.shape) for t in verifier.run(*traced._runner.recording.examples())]
        except Verdict:
            raise
        except Exception as error:
            raise Verdict(
                "unsupported" if isinstance(error, UnsupportedError) else "failed", _first_line(error)
            ) from error
    if ours != eager:
        raise Verdict("failed", "the trace's results have other dtypes or sizes than eager's")
    borrowed = sorted({each["operator"] for each in traced.report.get("trusted", [])})
    return f"{verifier.n_verified} tensors agree" + (
        f"; without a rule: {', '.join(borrowed)}" if borrowed else ""
    )


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m symshape check",
        description="Run models that offer TorchBench's get_module(), and compare their traces with that.",
    )
    parser.add_argument(
        "suite", nargs="+", help="a model's file, or a package of models by its folder or its name"
    )
    parser.add_argument("--device", default="cpu", help="where the models are asked to be")
    options = parser.parse_args(arguments)
    totals = Counter[str]()
    for name in (name for suite in options.suite for name in model_names(suite)):
        for mode in ("eval", "train"):
            try:
                verdict, why = "passed", check_model(name, mode, options.device)
            except Verdict as outcome:
                verdict, why = outcome.args
            totals[verdict] += 1
            print(f"{verdict}: {name} ({mode}): {why}", flush=True)
    print(f"{totals.total()} runs: " + ", ".join(f"{totals[verdict]} {verdict}" for verdict in VERDICTS))
    if totals["passed"] == totals.total() > 0:
        return 0
    return 3 if totals["unsupported"] else 2 if totals["unreadable"] else 1
