"""Files that no PyTorch writes, of the kinds that the fuzzers have found faults with."""

import json

import pytest

from archives import model, node, zipped
from command import propagate, symshape

MODEL = "m/models/model.json"


@pytest.mark.parametrize(
    "argument", [{"as_tensor": [1, 1]}, {"as_new_kind": 1}, {"as_tensors": [{"name": "x"}]}]
)
def test_an_input_without_a_name_must_be_a_literal(argument, tmp_path):
    entries = model(node("aten.relu.default", "y", self="x"))
    root = json.loads(entries[MODEL])
    root["graph_module"]["graph"]["inputs"][1] = argument
    (tmp_path / "m.pt2").write_bytes(zipped({**entries, MODEL: json.dumps(root)}))
    assert "must be a literal" in symshape("shapes", tmp_path / "m.pt2", status=2).stderr


def test_a_folded_call_that_an_archive_cannot_hold_is_refused(tmp_path):
    size, dtype = {"as_tensors": [{"name": "t"}]}, {"as_scalar_type": 5}
    ones = node("aten.new_ones.default", "y", self="x", size=size, dtype=dtype)
    (tmp_path / "m.pt2").write_bytes(zipped(model(node("aten.sum.default", "t", self="c"), ones)))
    done = symshape("fold", tmp_path / "m.pt2", "-o", tmp_path / "out.pt2", status=3)
    assert "the arguments of y cannot be written" in done.stderr
    assert not (tmp_path / "out.pt2").exists()


def test_a_graph_may_have_no_node(tmp_path):
    (tmp_path / "m.py").write_text("def forward(self):\n    return ()\n")
    assert symshape("fold", tmp_path / "m.py").stdout.endswith("def forward(self):\n        return ()\n")


def test_a_device_index_does_not_wrap():
    report = propagate("x: f32[2]", "x.to(device(type='cuda', index=256))")
    assert "index is out of range" in report["error"]["message"]
