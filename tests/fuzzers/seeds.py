"""Writes the fuzzers' seeds: seeds.py FOLDER. They come from the examples, the tests and the operators' schemas."""

import ast
import io
import json
import random
import re
import struct
import sys
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from command import ROOT, program

DECLARATION = re.compile(r"\w+: (\w+\[|Sym\()")


def strings_in(tree):
    return [
        node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]


def calls_in(tree, declarations):
    """Pairs each call with the nearest declaration of inputs: in its tuple, else in its test, else in its file."""
    children = list(ast.iter_child_nodes(tree))
    declarations = [text for text in strings_in(tree) if DECLARATION.match(text)] or declarations
    if isinstance(tree, ast.Constant) and isinstance(tree.value, str) and declarations:
        if re.search(r"\w[(\[]", tree.value) and not DECLARATION.match(tree.value):
            yield declarations[0], tree.value
    for child in children:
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
        "Tensor": "x", "int": "1", "SymInt": "2", "float": "0.5", "Scalar": "2", "bool": "False", "str": "'mean'",
        "ScalarType": "torch.float32", "Device": "'cpu'",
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


def reference(name):
    return {"as_sym_int": {"as_name": name}} if name[0] == "s" else {"as_tensor": {"name": name}}


def node(target, output, **inputs):
    """A string is the name of a value, and starts with s if that is an integer."""
    return {
        "target": target if "operator" in target else f"torch.ops.{target}",
        "inputs": [
            {"name": name, "arg": reference(arg) if isinstance(arg, str) else arg}
            for name, arg in inputs.items()
        ],
        "outputs": [reference(output) if isinstance(output, str) else output],
        "metadata": {"stack_trace": 'File "model.py", line 3, in forward\n    y = f(x)'},
        "name": output if isinstance(output, str) else "call",
    }


def meta(dtype, size):
    one, device = {"as_int": 1}, {"type": "cpu", "index": None}
    offset = {"as_int": 0}
    return dict(dtype=dtype, sizes=[size], strides=[one], storage_offset=offset, device=device, layout=7)


def graph(inputs, nodes, output):
    n = {"as_expr": {"expr_str": "Symbol('s0', positive=True, integer=True)", "hint": {"as_int": 5}}}
    return {
        "inputs": [reference(name) for name in inputs],
        "outputs": [reference(output)],
        "nodes": nodes,
        "tensor_values": {"x": meta(7, n), "c": meta(5, {"as_int": 2}), "y": meta(7, n)},
        "sym_int_values": {"s": n},
    }


def model(*nodes):
    """The archive's entries: a program from a vector x and a constant c to y, and that constant."""
    specs = [{"user_input": {}}, {"tensor_constant": {"tensor_constant_name": "c"}}]
    root = {
        "graph_module": {"graph": graph(["x", "c"], nodes, "y"), "signature": {"input_specs": specs}},
        "range_constraints": {"s0": {"min_val": 2, "max_val": 64}},
        "schema_version": {"major": 8},
    }
    return {
        "m/models/model.json": json.dumps(root).encode(),
        "m/data/constants/model_constants_config.json": b'{"config": {"c": {"path_name": "tensor_0"}}}',
        "m/data/constants/tensor_0": struct.pack("<2q", 3, 4),
        "m/archive_format": b"pt2",
    }


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return out.getvalue()


def subgraph(name, *nodes):
    return {"as_graph": {"name": name, "graph": graph(["x"], nodes, "y")}}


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
