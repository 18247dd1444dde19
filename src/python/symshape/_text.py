"""PyTorch's graphs in memory, as the FX text that the engine reads."""

import operator
import textwrap
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.utils._dtype_abbrs import dtype_abbrs

from . import _engine
from ._errors import InputError
from ._inputs import UNBOUNDED
from ._recorder import CONSTANT_DTYPES, MAX_CONSTANT_ELEMENTS

FIRST_LINE = 3


def example_of(node: fx.Node) -> Any:
    return node.meta.get("val", node.meta.get("example_value"))


def _annotation(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        sizes, strides = (", ".join(map(str, each)) for each in (value.shape, value.stride()))
        return f': "{dtype_abbrs[value.dtype]}[{sizes}][{strides}]{value.device}"'
    if isinstance(value, torch.SymFloat):
        return ": float"
    return f': "Sym({value})"' if isinstance(value, torch.SymInt) or type(value) is int else ""


class Text:
    def __init__(self, module: fx.GraphModule) -> None:
        self.module, self.constants = module, dict[str, torch.Tensor]()
        self.statements: list[fx.Node] = []  # of the top graph, one a line from FIRST_LINE on
        self.text = self._class("GraphModule", module, self.statements)

    def _class(self, name: str, module: fx.GraphModule, statements: list[fx.Node]) -> str:
        placeholders = module.graph.find_nodes(op="placeholder")
        statements += [node for node in module.graph.nodes if node.op != "placeholder"]
        copy = fx.Graph()
        copies = {node: copy.placeholder(node.name) for node in placeholders}
        copy.output(copy.graph_copy(module.graph, copies))
        code = [
            line
            for line in copy.python_code("self").src.partition("def forward(")[2].splitlines()[1:]
            if line.strip()
        ]
        inputs = "".join(f", {node.name}{_annotation(example_of(node))}" for node in placeholders)
        lines, nested = [f"def forward(self{inputs}):"], ""
        for node, line in zip(statements, code[-len(statements) :], strict=True):
            target, _, rest = line.strip().partition(" = ")
            if node.op == "get_attr":
                value = operator.attrgetter(str(node.target))(module)
                if isinstance(value, fx.GraphModule):
                    nested += self._class(node.name, value, [])
                else:
                    self.constants[node.name] = value
                line = f"    {node.name}{_annotation(value)} = self.{node.name}"
            elif target == node.name:
                line = f"    {node.name}{_annotation(example_of(node))} = {rest}"
            lines.append(line)
        return f"class {name}(torch.nn.Module):\n" + textwrap.indent("\n".join(lines) + "\n" + nested, "    ")

    def parse(self, constants: dict[str, Any]) -> _engine.Program:
        [program] = _engine.parse("graph", self.text)
        for node in self.module.graph.find_nodes(op="placeholder"):
            example = example_of(node)
            for size in (*example.shape, *example.stride()) if isinstance(example, torch.Tensor) else [example]:
                _declare(program, size)
        for name, t in constants.items():
            is_real = type(t) is torch.Tensor and not t.is_meta
            if is_real and 0 < t.numel() <= MAX_CONSTANT_ELEMENTS and t.dtype in CONSTANT_DTYPES:
                program.fill(name, t.flatten().tolist())
        return program


def _declare(program: _engine.Program, size: Any) -> None:
    """Gives the symbols in a size their ranges and examples. PyTorch's least size of 2 reads as 1."""
    environment = size.node.shape_env if isinstance(size, torch.SymInt) else None
    for symbol in size.node.expr.free_symbols if environment else ():
        assert environment
        bounds = environment.var_to_range[symbol]
        least, most = (int(end) if end.is_Integer else None for end in (bounds.lower, bounds.upper))
        example = (getattr(environment, "backed_var_to_val", None) or environment.var_to_val).get(symbol)
        least = -UNBOUNDED - 1 if least is None else 1 if least == 2 else least
        program.declare(
            str(symbol), least, UNBOUNDED if most is None else most, None if example is None else int(example)
        )


def read(source: ExportedProgram | fx.GraphModule) -> _engine.Program:
    if isinstance(source, ExportedProgram):
        lifted = source.graph_signature.inputs_to_lifted_tensor_constants
        return Text(source.graph_module).parse({name: source.constants[path] for name, path in lifted.items()})
    if not isinstance(source, fx.GraphModule):
        raise InputError(
            f"expected an ExportedProgram, an fx.GraphModule or a path, not {type(source).__name__}"
        )
    text = Text(source)
    return text.parse(
        {name: t for name, t in text.constants.items() if name.lstrip("_").startswith("tensor_constant")}
    )
