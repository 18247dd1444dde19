"""Writing small .pt2 archives without torch, also such as torch would never write."""

import io
import json
import struct
import zipfile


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
    layout = {"sizes": [size], "strides": [{"as_int": 1}], "storage_offset": {"as_int": 0}, "layout": 7}
    return {"dtype": dtype, "device": {"type": "cpu", "index": None}, **layout}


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
