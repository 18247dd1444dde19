import os

import pytest

from command import COMMAND, ROOT, program, symshape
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
    (tmp_path / "program.py").write_text(program("x: f32[9]", "x.nonzero()"))
    done = symshape("run", "--device=cuda", "--cuda-graph", tmp_path / "program.py", status=2)
    assert "from its data" in done.stderr
