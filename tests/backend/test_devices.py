import os
import subprocess
from pathlib import Path

import pytest

from command import COMMAND, IS_THROUGH_PYTHON, ROOT, program, symshape
from oracle import torch

safetensors = pytest.importorskip("safetensors.torch")

PAD = ROOT / "examples" / "pad.py"
NO_GPU = "this torch was built without CUDA" if torch.version.cuda is None else "there is no GPU"
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason=NO_GPU)


def test_a_program_from_a_gpu_runs_on_the_cpu(tmp_path):
    body = """
        mode = torch.amp.autocast_mode._enter_autocast('cuda', torch.bfloat16, True, None)
        y = x @ torch.ones([3, 2], device='cuda:1')
        torch.amp.autocast_mode._exit_autocast(mode)
        y.to(torch.device('cuda', 1))
    """
    (tmp_path / "program.py").write_text(program("x: f32[4, 3][3, 1]cuda:1", body))
    assert "result: bf16[4, 2]\n" in symshape("run", "--verify", "--device=cpu", tmp_path / "program.py").stdout


def test_a_model_from_the_meta_device_asks_for_a_device(tmp_path):
    with torch.device("meta"):
        exported = torch.export.export(torch.nn.Linear(3, 5), (torch.empty(2, 3),))
    torch.export.save(exported, tmp_path / "model.pt2")
    assert "--device cpu" in symshape("run", tmp_path / "model.pt2", status=2).stderr
    assert "f32[2, 5]\n" in symshape("run", "--verify", "--device=cpu", tmp_path / "model.pt2").stdout


def test_a_missing_gpu_is_named():
    done = symshape("run", "--device=cuda", PAD, status=2, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
    assert ("without CUDA" if torch.version.cuda is None else "no GPU") in done.stderr


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--device=meta", "takes cpu, cuda"),
        ("--compare=cuda", "takes cpu"),
        ("--repeat=-1", "takes a number"),
        ("--cuda-graph", "needs --device cuda"),
    ],
)
def test_unfit_flags_are_refused(flag, cause):
    assert cause in symshape("run", flag, PAD, status=2).stderr


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_running_out_of_memory_is_not_the_programs_fault(tmp_path, device):
    (tmp_path / "program.py").write_text(program("", "torch.empty([2**29, 2**29])"))
    assert "out of memory" in symshape("run", f"--device={device}", tmp_path / "program.py", status=2).stderr


def results(tmp_path, path, *flags):
    symshape("run", "--outputs", tmp_path / "out", *flags, path)
    return safetensors.load_file(tmp_path / "out")


@pytest.fixture(scope="module")
def pretence(tmp_path_factory):
    """An environment in which the CPU poses as a GPU, and the calls to it are printed."""
    if IS_THROUGH_PYTHON:
        pytest.skip("the pretence wraps the C++ back end")
    module = tmp_path_factory.mktemp("module") / "pretend_gpu.so"
    source = Path(__file__).with_name("pretend_gpu.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-I", ROOT / "src", source, "-o", module], check=True)
    real = COMMAND.with_name("symshape-torch.so")
    return {**os.environ, "SYMSHAPE_BACKEND": module, "SYMSHAPE_TOOLKIT": module, "REAL_BACKEND": real}


def test_nothing_waits_between_the_first_kernel_and_the_last(pretence):
    done = symshape("run", "--device=cuda", "--cuda-graph", "--repeat=2", PAD, env=pretence)
    calls = done.stderr.split()
    first = calls[calls.index("range") : calls.index("wait:0")]
    captured = calls[calls.index("begin_capture") + 1 : calls.index("end_capture")]
    assert first.count("range") > 10 and "aten::item" not in first
    assert [call for call in captured if call not in ("aten::alias", "range")] == [
        call for call in first if call != "range"
    ]
    assert calls[-9:] == ["start_timer", "replay", "stop_timer"] * 2 + ["wait:0", "stream:0", "close"]
    assert "cuda:0\n" in done.stdout and "timed 2 replays: median 5.0 us" in done.stdout


@pytest.mark.parametrize("toolkit", [True, False])
def test_a_kernels_fault_fails_the_run(pretence, toolkit):
    environment = {**pretence, "KERNEL_FAULT": "1"} | ({} if toolkit else {"SYMSHAPE_TOOLKIT": "absent"})
    assert "illegal memory access" in symshape("run", "--device=cuda", PAD, status=1, env=environment).stderr


def test_each_gpu_gets_a_stream_and_a_wait(tmp_path, pretence):
    (tmp_path / "program.py").write_text(program("x: f32[5]cuda:0", "x.to('cuda:1')"))
    calls = symshape("run", tmp_path / "program.py", env=pretence).stderr.split()
    assert calls[:2] == ["stream:0", "stream:1"] and calls[calls.index("wait:0") + 1] == "wait:1"


def test_a_capture_sees_the_memory_that_inputs_share(tmp_path, pretence):
    class Overlapping(torch.nn.Module):
        def __init__(self):
            super().__init__()
            whole = torch.arange(12.0)
            self.register_buffer("even", whole[2::2])
            self.register_buffer("repeated", whole[4:8].expand(2, 4))

        def forward(self, x):
            self.even.add_(x)
            return self.repeated * 1, self.even.as_strided((3,), (1,)) * 1

    path = tmp_path / "model.pt2"
    torch.export.save(torch.export.export(Overlapping(), (torch.ones(5),)), path)
    symshape("run", "--device=cuda", "--cuda-graph", "--outputs", tmp_path / "graph", path, env=pretence)
    found = safetensors.load_file(tmp_path / "graph")
    assert sorted(each.tolist() for each in found.values() if each.dim() == 2) == [[[5, 5, 7, 7]] * 2]
    torch.testing.assert_close(found, results(tmp_path, path))


def test_a_capture_starts_from_the_inputs_as_they_were(tmp_path, pretence):
    path = tmp_path / "program.py"
    path.write_text(program("x: f32[5]", "x.add_(torch.ones(5)) * 2"))
    symshape("run", "--device=cuda", "--cuda-graph", "--outputs", tmp_path / "graph", path, env=pretence)
    torch.testing.assert_close(safetensors.load_file(tmp_path / "graph"), results(tmp_path, path))


@pytest.mark.parametrize(
    ("call", "flags", "toolkit", "cause"),
    [
        ("x.nonzero()", ["--device=cuda", "--cuda-graph"], True, "data-dependent sizes"),
        ("x + 1", ["--device=cuda:2"], True, "the last GPU is cuda:1"),
        ("x.to('cuda:0').to('cuda:1')", ["--cuda-graph"], True, "it uses 2 GPUs"),
        ("x + 1", ["--device=cuda", "--repeat=1"], False, "need the CUDA Toolkit"),
    ],
)
def test_what_a_gpu_cannot_do_is_named(tmp_path, pretence, call, flags, toolkit, cause):
    (tmp_path / "program.py").write_text(program("x: f32[5]", call))
    environment = pretence if toolkit else {**pretence, "SYMSHAPE_TOOLKIT": "absent"}
    assert cause in symshape("run", *flags, tmp_path / "program.py", status=2, env=environment).stderr


@pytest.mark.parametrize(
    ("call", "is_compared"),
    [
        ("F.scaled_dot_product_attention(x, x, x)", True),
        ("F.scaled_dot_product_attention(x, x, x, dropout_p=0.5)", False),
        ("aten.dropout(x, 0.5, False)", True),
        ("aten.dropout(x, 0.5, True)", False),
        ("aten.native_dropout_backward(x, x, 2.0)", True),
        ("torch.empty_like(x)", False),
    ],
)
def test_only_results_that_must_agree_are_compared(tmp_path, call, is_compared):
    def count(body):
        (tmp_path / "program.py").write_text(program("x: f32[2, 2, 4, 8]", body))
        said = symshape("run", "--compare=cpu", tmp_path / "program.py").stdout
        return int(said.partition("compared ")[2].split()[0])

    assert count(call) == count("x.relu()") - (0 if is_compared else 1)


@needs_gpu
def test_the_padding_example_matches_the_cpu(tmp_path):
    found = results(tmp_path, PAD, "--device=cuda", "--verify", "--compare=cpu")
    torch.testing.assert_close(found, results(tmp_path, PAD))


@needs_gpu
@pytest.mark.skipif(not COMMAND.with_name("symshape-cuda.so").exists(), reason="there is no CUDA Toolkit")
def test_a_cuda_graph_gives_the_same_results(tmp_path):
    """A capture fails on any wait for the device, so this also shows that these programs have none."""
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.ReLU(True)).eval()
    torch.export.save(torch.export.export(model, (torch.rand(2, 3, 16, 16),)), tmp_path / "model.pt2")
    for path in (PAD, tmp_path / "model.pt2"):
        found = results(tmp_path, path, "--device=cuda", "--cuda-graph", "--repeat=3")
        torch.testing.assert_close(found, results(tmp_path, path), rtol=1e-2, atol=1e-2)
