import json
import subprocess
import sys

import pytest
import symshape

from command import ROOT, program, report_of
from command import symshape as command

EXAMPLE = ROOT / "examples" / "pad.py"


def test_a_path_gives_the_commands_report_without_torch():
    script = f"import json, sys, symshape; print(json.dumps([symshape.propagate({str(EXAMPLE)!r}), 'torch' in sys.modules]))"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "build" / "src" / "python")
    assert json.loads(output) == [report_of(EXAMPLE), False]


def test_dims_bind_symbols():
    report = symshape.propagate(EXAMPLE, dims={"h0": 33, "h1": 5, "w0": 1, "w1": 1})
    assert report["values"]["batch"]["sizes"] == [2, 3, 64, 32]


def test_an_unreadable_path_raises(tmp_path):
    with pytest.raises(symshape.InputError, match="No such file"):
        symshape.propagate(tmp_path / "absent.py")


def test_check_gives_the_commands_verdicts(tmp_path):
    for name, recorded in [("right.py", "2*n"), ("wrong.py", "3*n")]:
        (tmp_path / name).write_text(program("x: f32[n]", f'y: "f32[{recorded}]" = x.repeat(2)\nreturn (y,)'))
    (tmp_path / "broken.pt2").write_text("no archive")
    *verdicts, _ = map(json.loads, command("check", "--json", tmp_path, status=2).stdout.splitlines())
    assert symshape.check(tmp_path) == verdicts
    assert [each["verdict"] for each in verdicts] == ["unreadable", "passed", "failed"]


@pytest.fixture(scope="module")
def exported():
    torch = pytest.importorskip("torch")

    class Canvas(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.Linear(3, 2)

        def forward(self, x):
            rows = (torch.tensor(x.shape[0]) + torch.tensor([7, 0])[0]) // 8 * 8
            return self.linear(x), x.new_zeros([rows.item(), 3])

    return torch.export.export(Canvas(), (torch.rand(5, 3),), dynamic_shapes=({0: torch.export.Dim("n")},))


def test_an_exported_program_is_propagated_and_checked_in_memory(exported):
    report = symshape.propagate(exported)
    [symbol] = report["symbols"]
    assert report["values"]["new_zeros"]["sizes"] == [f"8*(({symbol} + 7)//8)", 3]
    assert report["symbols"][symbol]["hint"] == 5
    assert symshape.propagate(exported.graph_module)["values"]["linear"]["sizes"] == [symbol, 2]
    assert [each["verdict"] for each in symshape.check(exported)] == ["passed"]


def test_an_exported_program_is_folded(exported):
    from tracing import reads, torch

    folded, x = symshape.fold(exported), torch.rand(11, 3)
    assert reads(exported.graph_module) and not reads(folded.graph_module)
    torch.testing.assert_close(folded.module()(x), exported.module()(x))


def test_control_flow_is_propagated_in_memory():
    from tracing import torch

    class Branching(torch.nn.Module):
        def forward(self, x):
            return torch.cond(x.sum() > 0, lambda t: t.repeat(2), lambda t: torch.cat([t, t]), (x,))

    report = symshape.propagate(torch.export.export(Branching(), (torch.rand(5),)))
    assert report["values"][report["outputs"][0]]["sizes"] == [10]
