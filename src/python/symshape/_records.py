"""The report's values as the records of an archive, whose formulas are sympy's srepr."""

import ast
import contextlib
import math
from typing import Any

import torch
from torch._export.serde.serialize import _TORCH_TO_SERIALIZE_DTYPE

from ._graph import f32

_OPERATORS: dict[type, str] = {
    ast.Add: "Add({}, {})",
    ast.Sub: "Add({}, Mul(Integer(-1), {}))",
    ast.Mult: "Mul({}, {})",
    ast.FloorDiv: "FloorDiv({}, {})",
    ast.Mod: "PythonMod({}, {})",
    ast.Eq: "Equality({}, {})",
    ast.NotEq: "Unequality({}, {})",
    ast.Lt: "StrictLessThan({}, {})",
    ast.LtE: "LessThan({}, {})",
    ast.Gt: "StrictGreaterThan({}, {})",
    ast.GtE: "GreaterThan({}, {})",
}
STRIDED = 7


def number(constant: Any) -> Any:
    """JSON has no words for the floats that are not finite."""
    if isinstance(constant, float) and not math.isfinite(constant):
        return "NaN" if math.isnan(constant) else "Infinity" if constant > 0 else "-Infinity"
    return constant


def device(given: torch.device) -> dict[str, Any]:
    return {"type": given.type, "index": given.index}


class Records:
    """What sympy cannot spell becomes a symbol, the same one wherever it stands."""

    def __init__(self, examples: dict[str, int]) -> None:
        self.examples = examples
        self.kinds: dict[str, str] = {}  # of the formulas that have been values
        self.sizes: set[Any] = set()
        self.unbacked: dict[str, str] = {}
        self.known: dict[Any, dict[str, Any]] = {}

    def _opaque(self, text: str, stands_alone: bool) -> str:
        """PyTorch's loader wants to find each unbacked symbol alone in a result, so the others get another letter."""
        name = self.unbacked.setdefault(text, f"{'u' if stands_alone else 'opaque'}{len(self.unbacked)}")
        return f"Symbol('{name}', integer=True)"

    def _spell(self, tree: ast.expr, stands_alone: bool = False) -> str:
        match tree:
            case ast.Constant(int(constant)):
                return f"Integer({constant})"
            case ast.Name(name) if name in self.examples:
                return (
                    f"Symbol('{name}', integer=True, {'positive' if self.examples[name] > 0 else 'real'}=True)"
                )
            case ast.UnaryOp(ast.USub(), operand):
                return f"Mul(Integer(-1), {self._spell(operand)})"
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if (
                type(op) in _OPERATORS and self.kind(a) == self.kind(b) == "int"
            ):
                return _OPERATORS[type(op)].format(self._spell(a), self._spell(b))
            case ast.Call(ast.Name("min" | "max" as name), operands):
                return f"{name.title()}({', '.join(map(self._spell, operands))})"
        opaque = self._opaque(ast.unparse(tree), stands_alone and isinstance(tree, ast.Name))
        return f"Equality({opaque}, Integer(1))" if self.kind(tree) == "bool" else opaque

    def kind(self, tree: ast.expr) -> str:
        match tree:
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return "bool"
            case ast.Constant(constant):
                return type(constant).__name__
            case ast.Name(name):
                return self.kinds.get(name, "int")
            case (
                ast.UnaryOp(_, inner)
                | ast.IfExp(_, inner)
                | ast.Call(ast.Name("min" | "max" | "abs"), [inner, *_])
            ):
                return self.kind(inner)
            case ast.BinOp(a, op, b):
                return "float" if isinstance(op, ast.Div) or "float" in (self.kind(a), self.kind(b)) else "int"
            case ast.Call(function):
                return (
                    "int"
                    if ast.unparse(function) in ("int", "round", "math.floor", "math.ceil", "math.trunc")
                    else "float"
                )
        return "float"

    def scalar(self, value: Any, kind: str = "int") -> dict[str, Any]:
        if not isinstance(value, str):
            return {f"as_{type(value).__name__}": number(value)}
        if value not in self.known:
            tree, hint = ast.parse(value, mode="eval").body, None
            self.kinds[value] = kind
            if kind == "float":
                text = f"Symbol('zuf{len(self.known)}')"
            else:
                text = self._spell(tree, stands_alone=True)
                with contextlib.suppress(NameError):  # It depends on data.
                    hint = (
                        {"as_int": eval(value, {"math": math, "f32": f32}, self.examples)}
                        if kind == "int"
                        else None
                    )
            self.known[value] = {"as_expr": {"expr_str": text, "hint": hint}}
        return self.known[value]

    def tensor(self, value: dict[str, Any], requires_grad: bool = False) -> dict[str, Any]:
        self.sizes.update(value["sizes"])
        return {
            "dtype": int(_TORCH_TO_SERIALIZE_DTYPE[getattr(torch, value["dtype"])]),
            "sizes": [self.scalar(each) for each in value["sizes"]],
            "requires_grad": requires_grad,
            "device": device(torch.device(value["device"])),
            "strides": [self.scalar(each) for each in value["strides"]],
            "storage_offset": self.scalar(value["offset"]),
            "layout": STRIDED,
        }

    def unbacked_ranges(self) -> dict[str, Any]:
        return {
            name: {"min_val": 0 if text in self.sizes else None, "max_val": None}
            for text, name in self.unbacked.items()
        }
