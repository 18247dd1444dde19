"""A finished trace."""

import contextlib
import functools
import json
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch.fx.graph import _PyTreeCodeGen, _PyTreeInfo
from torch.utils import _pytree as pytree

from ._errors import ConditionError
from ._graph import add_call, f32
from ._inputs import Signature
from ._recorder import Recording, record
from ._structure import TRACED, flatten, unflatten

ASSERTED = ("this program needs ", "this program assumes ")


def _autocast_state() -> list[Any]:
    return [
        torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) for device in ("cpu", "cuda")
    ]


class Traced:
    """What symshape.trace() gives. Call it as you would the original."""

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any
    ) -> None:
        self._signature = Signature(function, args, kwargs, dynamic_shapes)
        self._recording: Recording = record(function, self._signature, flatten((args, kwargs))[0])
        self._recording.program.fold()
        self._grad_enabled, self._autocast = torch.is_grad_enabled(), _autocast_state()
        self._training = [module.training for module in self._recording.modules]

    def _build(self) -> tuple[torch.nn.Module, fx.Graph]:
        """A graph from all the arguments' leaves to a flat tuple, and the holder of its weights."""
        graph, holder, program = fx.Graph(), torch.nn.Module(), self._recording.program
        placeholders = [(each, graph.placeholder(each.name)) for each in self._signature.inputs]
        given = (placeholder for each, placeholder in placeholders if each.is_traced)
        weights, nodes = iter(self._recording.inputs), []
        for i in range(len(program)):
            name, label, *call = program.node(i, nodes)
            if label:
                nodes.append(add_call(graph, name, label, *call))  # type: ignore[arg-type]
            elif weight := next(weights):
                is_parameter = isinstance(weight.tensor, torch.nn.Parameter)
                (holder._parameters if is_parameter else holder._buffers)[name] = weight.tensor  # type: ignore[assignment]
                nodes.append(graph.create_node("get_attr", name, name=name))
            else:
                nodes.append(next(given))
        graph.output(tuple(program.outputs(nodes)))
        return holder, graph

    @functools.cached_property
    def _flat_module(self) -> fx.GraphModule:
        return fx.GraphModule(*self._build())

    @functools.cached_property
    def graph_module(self) -> fx.GraphModule:
        """An ordinary module of ATen calls. It takes the original's arguments, and gives the tensors of its result."""
        holder, graph = self._build()
        output, structure = graph.output_node(), self._signature.structure
        results = pytree.tree_leaves(output.args[0])[: self._recording.leaves.count(TRACED)]
        result = (
            results[0] if self._recording.structure.spec.is_leaf() and len(results) == 1 else tuple(results)
        )
        output.args = (result,)
        args, kwargs = pytree.tree_unflatten(list(range(structure.spec.num_leaves)), structure.spec)
        if not any(structure.objects) and (kwargs or not all(isinstance(arg, int) for arg in args)):
            names = [f"arg{i}" for i in range(len(args))] + list(kwargs)
            graph.set_codegen(_PyTreeCodeGen(_PyTreeInfo(names, structure.spec, pytree.tree_structure(result))))
            output.args = (results,)
        return fx.GraphModule(holder, graph)

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        """The JSON report of the folded graph, whose conditions have the `source` line that they arose in."""
        program = self._recording.program
        report: dict[str, Any] = json.loads(program.report(({}, False, False)))
        calls = (program.node(i, range(len(program))) for i in range(len(program)))
        assumptions = {
            name
            for name, label, args, _, _ in calls
            if label == "aten._assert_scalar.default" and args[1].startswith(ASSERTED[1])
        }
        for condition in report["conditions"]:
            if condition["node"] in assumptions:
                condition["kind"] = "assumed"
        return report

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an archive for torch.export.load if the name ends in .pt2, and else FX text."""
        from ._archive import write_archive

        if Path(path).suffix == ".pt2":
            write_archive(Path(path), self._signature, self._recording)
        else:
            self._recording.program.fold_to(path)

    # Running

    @functools.cached_property
    def _conditions(self) -> list[tuple[dict[str, Any], Any]]:
        """Each that can raise or mislead, and its code; None for one that has to wait for data."""
        data = {name for name, symbol in self.report["symbols"].items() if symbol["origin"] == "data"}
        compiled = [
            (each, compile(each["expr"], "<condition>", "eval"))
            for each in self.report["conditions"]
            if each["kind"] != "layout"
        ]
        return [(each, code if data.isdisjoint(code.co_names) else None) for each, code in compiled]

    @property
    def _checks_data(self) -> bool:
        return not all(code for _, code in self._conditions)

    def _admit(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The arguments' leaves, if all that can be checked beforehand holds."""
        leaves, symbols = self._signature.bind(args, kwargs)
        if self._training != [module.training for module in self._recording.modules]:
            raise ConditionError("a module has changed between training and evaluation")
        if self._autocast != _autocast_state():
            raise ConditionError("it was traced under another autocast")
        for weight in self._recording.inputs:
            if weight and weight.version is not None and weight.version != weight.tensor._version:
                raise ConditionError(
                    f"a constant with the sizes {list(weight.tensor.shape)} has been written to"
                )
        for condition, code in self._conditions:
            with contextlib.suppress(ZeroDivisionError):
                if not code or eval(code, {"math": math, "f32": f32}, symbols):
                    continue
            raise ConditionError(
                f"{condition.get('source', 'the trace')}: {condition['expr']} is false at {symbols}"
            )
        return leaves

    @contextlib.contextmanager
    def _undoing_writes(self, leaves: list[Any]) -> Iterator[None]:
        """A condition on data can fail after the graph has updated a buffer."""
        weights = [weight.tensor for weight in self._recording.inputs if weight]
        tensors = [t for t in (*leaves, *weights) if isinstance(t, torch.Tensor)]
        may_write = self._recording.writes and self._checks_data
        kept = [
            (t, t.detach().clone())
            for t in tensors
            if may_write and (self._recording.differentiates or not t.requires_grad)
        ]
        try:
            yield
        except RuntimeError as error:
            for t, before in kept:
                t.data.copy_(before)
            said = str(error).partition("\n")[0]
            if not said.startswith(ASSERTED):
                raise
            sources = [each.get("source") for each, _ in self._conditions if said.endswith(f" {each['expr']}")]
            raise ConditionError(f"{sources[0] if sources else 'the trace'}: {said}") from None

    def _laid_out(self, leaves: list[Any]) -> list[Any]:
        return [each.laid_out(leaf) for each, leaf in zip(self._signature.inputs, leaves, strict=True)]

    def _run(self, module: Callable[..., Any], leaves: list[Any]) -> Any:
        given = self._laid_out(leaves)
        copies = [
            (leaf, copy, copy._version) for leaf, copy in zip(leaves, given, strict=True) if copy is not leaf
        ]
        grad_mode = torch.is_grad_enabled() and not self._recording.differentiates
        with self._undoing_writes(given), torch.set_grad_enabled(grad_mode), torch._C._DisableAutocast():
            outputs = iter(module(*given))
        for leaf, copy, version in copies:
            if copy._version != version:
                leaf.copy_(copy)
        result = [next(outputs) if leaf is TRACED else leaf for leaf in self._recording.leaves]
        for t, gradient in zip(self._recording.gradients, outputs, strict=True):
            t.grad = gradient
        return unflatten(result, self._recording.structure)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Raises ConditionError outside the trace's conditions."""
        return self._run(self._flat_module.forward, self._admit(args, kwargs))
