"""seeds.py FOLDER writes the fuzzers' seeds, from the examples, the tests and the operators' schemas."""

import ast
import json
import random
import re
import struct
import sys
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from archives import model, node, subgraph, zipped
from command import ROOT, program

DECLARATION = re.compile(r"\w+: (\w+\[|Sym\()")


def strings_in(tree):
    return [
        node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]


def calls_in(tree, declarations):
    """Pairs each call with the nearest declaration of inputs: in its tuple, its test or its file."""
    declarations = [text for text in strings_in(tree) if DECLARATION.match(text)] or declarations
    text = tree.value if isinstance(tree, ast.Constant) and isinstance(tree.value, str) else ""
    if declarations and re.search(r"\w[(\[]", text) and not DECLARATION.match(text):
        yield declarations[0], text
    for child in ast.iter_child_nodes(tree):
        yield from calls_in(child, declarations)


def texts_of_tests():
    for path in sorted(ROOT.glob("tests/*/test_*.py")):
        tree = ast.parse(path.read_text())
        yield from (text for text in strings_in(tree) if "def forward(" in text)
        for inputs, body in calls_in(tree, []):
            if all(":" in each for each in inputs.split(";") if each.strip()):
                yield program(inputs, body)


def texts_of_schemas():
    """One call of each operator, with arguments of the right types. Mutation finds the right values."""
    chosen = random.Random(0)
    literals = {
        "Tensor": "x", "int": "1", "SymInt": "2", "float": "0.5", "Scalar": "2", "bool": "False",
        "str": "'mean'", "ScalarType": "torch.float32", "Device": "'cpu'",
    }  # fmt: skip
    for name, overload, parameters in re.findall(
        r'^"(\w+::\w+)\.?(\w*)\((.*)\) ->', (ROOT / "src/ops/schemas.inc").read_text(), re.M
    ):
        if "!" in parameters or "_foreach" in name:
            continue
        inputs, arguments = [], []
        sizes = chosen.choice(["n, 4", "2, 4, n", "2, 4, n, 6"])
        for kind, is_list, each in re.findall(
            r"(\w+)(?:\([^)]*\))?\??(\[\d*\])?\?? (\w+)(?=,|$|=)", parameters
        ):
            value = literals.get(kind, "None")
            if kind == "Tensor":
                value = f"t{len(inputs)}"
                inputs.append(f"{value}: {'i64' if 'ind' in each else 'f32'}[{sizes}]")
            arguments.append(f"{each}=[{value}, {value}]" if is_list else f"{each}={value}")
        target = f"torch.ops.{name.replace('::', '.')}.{overload or 'default'}"
        yield program("; ".join(inputs), f"{target}({', '.join(arguments)})")


def texts():
    yield from (path.read_text() for path in sorted(ROOT.glob("examples/*.py")))
    yield from texts_of_tests()
    yield from texts_of_schemas()


def sizes():
    for path in sorted(ROOT.glob("tests/expr/*.c")):
        yield from re.findall(r'"([^"\n]*[-+*/][^"\n]*)"', path.read_text())
    yield "Add(Mul(Integer(2), Symbol('s0', positive=True, integer=True)), FloorDiv(s1, 3), Mod(s0, 4))"
    yield "Piecewise((Max(1, s0, s1), Eq(s0, 2)), (CeilDiv(s0, 7), True)) + ModularIndexing(s0, 2, 5)"
    yield "TruncToInt(Float('0.5')*ToFloat(s0)) + RoundToInt(IntTrueDiv(s0, 3)) + PowByNatural(2, s1)"
    yield "math.ceil(math.sqrt(zf0*n)) + (n << 2 ^ m >> 1 | n & 7) if not n < m and n != 3 else -abs(~n)"


def archives():
    pieces, operands = {"as_tensors": [{"name": "a"}, {"name": "b"}]}, {"as_tensors": [{"name": "x"}]}
    size = node("aten.sym_size.int", "s", self="x", dim={"as_int": 0})
    branch = subgraph("branch", node("aten.add.Tensor", "y", self="x", other={"as_float": 0.5}))
    options = {"dtype": {"as_scalar_type": 7}, "device": {"as_device": {"type": "cuda", "index": 0}}}
    for entries in [
        model(node("aten.mul.Tensor", "y", self="x", other={"as_complex": {"real": 1, "imag": "NaN"}})),
        model(
            node("aten.unbind.int", pieces, self="c"),
            node("aten.item.default", "s1", self="b"),
            size,
            node("_operator.add", "s2", a="s", b="s1"),
            node("aten.new_ones.default", "y", self="x", size={"as_sym_ints": [{"as_name": "s2"}]}, **options),
        ),
        model(
            size,
            node(
                "aten.scalar_tensor.default", "t", s="s", dtype={"as_scalar_type": 5}, layout={"as_layout": 7}
            ),
            node("aten.item.default", "s1", self="t"),
            node("aten.pad.default", "y", self="x", pad={"as_sym_ints": [{"as_int": 0}, {"as_name": "s1"}]}),
        ),
        model(size, node("higher_order.cond", "y", pred="s", then=branch, otherwise=branch, operands=operands)),
        model(node("higher_order.wrap_with_set_grad_enabled", "y", on={"as_bool": True}, body=branch, x="x")),
        model(node("mine.twice.default", "y", x="x", mode={"as_string": "a"}, how={"as_memory_format": 1})),
    ]:
        yield b"\n".join(entries.values())
        yield zipped(entries)


def tensors():
    header = {"__metadata__": {"a": "b"}, "x": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
    header["y"] = {"dtype": "BOOL", "shape": [], "data_offsets": [24, 25]}
    text = json.dumps(header).encode().ljust(256)
    yield struct.pack("<Q", len(text)) + text + bytes(25)
    text = b"{'descr': '<i8', 'fortran_order': False, 'shape': (2, 3), }".ljust(118)
    arrays = [b"\x93NUMPY\1\0" + struct.pack("<H", 118), b"\x93NUMPY\2\0" + struct.pack("<I", 118)]
    arrays = [start + text + bytes(48) for start in arrays]
    yield from arrays
    for method in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED:
        yield zipped({"x.npy": arrays[0], "arr_0.npy": arrays[1]}, method)


if __name__ == "__main__":
    for target, seeds in {"text": texts, "size": sizes, "archive": archives, "tensors": tensors}.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for i, seed in enumerate(dict.fromkeys(seeds())):
            (folder / f"{i:05}").write_bytes(seed if isinstance(seed, bytes) else seed.encode(errors="replace"))
