import io
import subprocess
import sys

import pytest

from command import COMMAND, ROOT, program, report_of, symshape
from oracle import torch

numpy = pytest.importorskip("numpy")
safetensors = pytest.importorskip("safetensors.torch")


def run(tmp_path, path, inputs, *flags, status=0):
    safetensors.save_file(inputs, tmp_path / "in.safetensors")
    files = ["--inputs", tmp_path / "in.safetensors", "--outputs", tmp_path / "out.safetensors"]
    return symshape("run", *files, *flags, path, status=status)


def outputs(tmp_path, path, inputs):
    assert "verified" in run(tmp_path, path, inputs, "--verify").stdout
    saved = safetensors.load_file(tmp_path / "out.safetensors")
    return [saved[name] for name in report_of(path)["outputs"]]


class Tensors(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model.eval()

    def forward(self, x):
        result = self.model(x)
        return result.last_hidden_state, result.pooler_output


def assert_matches_eager(tmp_path, model, example, dims, others):
    path, dynamic = tmp_path / "model.pt2", (dict.fromkeys(dims, torch.export.Dim.DYNAMIC),)
    torch.export.save(torch.export.export(Tensors(model), (example,), dynamic_shapes=dynamic), path)
    for x in others:
        with torch.no_grad():
            torch.testing.assert_close(outputs(tmp_path, path, {"x": x}), list(Tensors(model)(x)))


def test_resnet18_matches_eager_at_other_sizes(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512]
    )
    model = transformers.ResNetModel(config)
    others = [torch.rand(1, 3, 45, 97), torch.rand(3, 3, 128, 33)]
    assert_matches_eager(tmp_path, model, torch.rand(2, 3, 96, 80), (0, 2, 3), others)


def test_bert_matches_eager_at_other_sizes(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.BertConfig(
        vocab_size=100, hidden_size=32, num_hidden_layers=2, num_attention_heads=4, intermediate_size=64
    )
    others = [torch.randint(100, (1, 5)), torch.randint(100, (4, 33))]
    assert_matches_eager(tmp_path, transformers.BertModel(config), torch.randint(100, (2, 9)), (0, 1), others)


def test_the_padding_example_reads_no_tensor(tmp_path):
    path, a, b = ROOT / "examples" / "pad.py", torch.rand(3, 37, 50), torch.rand(3, 70, 33)
    expected = torch.zeros(2, 3, 96, 64)
    expected[0, :, :37, :50], expected[1, :, :70, :33] = a, b
    torch.testing.assert_close(outputs(tmp_path, path, {"a": a, "b": b}), [expected])
    assert "and 0 .item() calls" in symshape("run", path).stdout


@pytest.fixture
def write(tmp_path):
    def write(inputs, body):
        (tmp_path / "program.py").write_text(program(inputs, body))
        return tmp_path / "program.py"

    return write


def test_sizes_from_data_are_read_once(tmp_path, write):
    path = write("t: i64[2]", "first = t[0]\ntorch.ones([first, t[1], first])")
    assert "and 2 .item() calls" in run(tmp_path, path, {"t": torch.tensor([3, 4])}).stdout
    assert safetensors.load_file(tmp_path / "out.safetensors")["result"].shape == (3, 4, 3)


def test_a_run_outside_the_assumptions_is_still_right(tmp_path, write):
    [result] = outputs(tmp_path, write("x: f32[n, 3]", "x.squeeze(0) + 1"), {"x": torch.zeros(1, 3)})
    assert result.tolist() == [1, 1, 1]


def test_a_python_number_does_not_promote(tmp_path, write):
    [result] = outputs(tmp_path, write("x: f16[]", "aten.add.Tensor(x, 1.5)"), {"x": torch.tensor(1.0).half()})
    assert result.dtype == torch.float16 and result == 2.5


def test_invented_inputs_meet_the_conditions(write):
    path = write("x: f32[n]; ids: i64[k]; table: f32[3, 2]", "return (x[10:].view(7, -1).amax(1), table[ids])")
    assert "verified" in symshape("run", "--verify", path).stdout


def test_the_seed_decides_the_random_inputs(tmp_path, write):
    def result(seed):
        symshape(
            "run", f"--seed={seed}", "--outputs", tmp_path / "out", write("x: f32[9]", "x + torch.rand(9)")
        )
        return (tmp_path / "out").read_bytes()

    assert result(1) == result(1) != result(2)


@pytest.mark.parametrize(
    ("inputs", "status", "cause"),
    [
        ({"x": torch.rand(2)}, 1, "index 4 is out of range for a dimension of 2"),
        ({"x": torch.rand(5, 1)}, 2, "is given f32[5, 1]"),
        ({"x": torch.rand(5).double()}, 2, "is given f64[5]"),
        ({"y": torch.rand(5)}, 2, "y, which is no input"),
        ({}, 2, "lacks the input x"),
    ],
)
def test_unfit_inputs_name_the_cause_and_leave_no_output(tmp_path, write, inputs, status, cause):
    assert cause in run(tmp_path, write("x: f32[n]", "x[4]"), inputs, status=status).stderr
    assert not (tmp_path / "out.safetensors").exists()


def test_a_damaged_tensor_file_is_refused(tmp_path, write):
    whole = safetensors.save({"x": torch.rand(5)})
    for length in (0, 5, 20, len(whole) - 1):
        (tmp_path / "cut").write_bytes(whole[:length])
        assert (
            "cut" in symshape("run", "--inputs", tmp_path / "cut", write("x: f32[n]", "x + 1"), status=2).stderr
        )


def test_a_kernel_that_raises_is_shown_with_its_line(tmp_path, write):
    inputs = {"x": torch.rand(3), "i": torch.tensor([0, 7])}
    message = run(tmp_path, write("x: f32[n]; i: i64[2]", "x[i]"), inputs, status=1).stderr
    assert "program.py:2: error:" in message and "out of bounds" in message


def test_libtorch_prints_no_warning(write):
    assert symshape("run", write("x: f32[1]", "x.std()")).stderr == ""


def test_numpy_arrays_go_by_name_or_in_order(tmp_path, write):
    x, k = numpy.asfortranarray(numpy.arange(6, dtype="f2").reshape(2, 3)), numpy.array([True, False, True])
    numpy.save(tmp_path / "x.npy", x)
    numpy.save(tmp_path / "k.npy", k)
    numpy.save(tmp_path / "first.npy", x)
    numpy.savez_compressed(tmp_path / "named.npz", k=k, x=x)
    numpy.savez(tmp_path / "ordered.npz", x, k)
    path = write("x: f16[n, 3]; k: b8[3]", "x * k")
    for files in (["k.npy", "x.npy"], ["first.npy", "k.npy"], ["named.npz"], ["ordered.npz"]):
        symshape("run", *(f"--inputs={name}" for name in files), "--outputs=out", path, cwd=tmp_path)
        assert safetensors.load_file(tmp_path / "out")["result"].tolist() == (x * k).tolist()


@pytest.mark.parametrize(
    ("array", "length", "cause"),
    [
        (numpy.array([{}]), None, "not numbers"),
        (numpy.ones(5, ">f4"), None, "big-endian"),
        (numpy.ones(5, "f4"), 7, "cut off in its header"),
        (numpy.ones(5, "f4"), -1, "cut off in its data"),
    ],
)
def test_an_unfit_numpy_file_is_refused(tmp_path, write, array, length, cause):
    whole = io.BytesIO()
    numpy.save(whole, array)
    (tmp_path / "x.npy").write_bytes(whole.getvalue()[:length])
    assert (
        cause in symshape("run", "--inputs", tmp_path / "x.npy", write("x: f32[n]", "x + 1"), status=2).stderr
    )


def peak_megabytes(*arguments):
    """A child starts with its parent's peak, so it is measured from a Python without torch."""
    script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True);"
    script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    printed = subprocess.check_output([sys.executable, "-c", script, COMMAND, "run", *arguments], text=True)
    return int(printed.split()[-1]) / 1024, printed


def test_values_are_freed_at_their_last_use(write):
    def peak(n):
        return peak_megabytes(write("", "x = torch.ones([10000000])\n" + "x = x + 1\n" * n + "x.sum()"))[0]

    assert peak(12) - peak(2) < 40


def test_loops_and_repeats_do_not_grow(tmp_path):
    (tmp_path / "loop.py").write_text("""
class GraphModule(torch.nn.Module):
    def forward(self, n: "Sym(n)", x: "f32[3]"):
        loop = torch.ops.higher_order.while_loop(self.test, self.body, (torch.tensor(0), x), (n,))
        i = loop[0].item()
        return (i,)

    class test(torch.nn.Module):
        def forward(self, i, x, n: "Sym(n)"):
            return i < n

    class body(torch.nn.Module):
        def forward(self, i, x, n: "Sym(n)"):
            return (i + 1, x.sin())
""")
    short, _ = peak_megabytes("--dim=n=5", tmp_path / "loop.py")
    long, printed = peak_megabytes("--dim=n=40000", tmp_path / "loop.py")
    repeated, _ = peak_megabytes("--dim=n=1", "--repeat=10000", tmp_path / "loop.py")
    assert "i: Sym(40000)" in printed and max(long, repeated) - short < 10


@pytest.mark.parametrize(
    ("call", "cause"),
    [("torchvision.nms(x, x[:, 0], 0.5)", "--load"), ("_c10d_functional.all_reduce(x, 'sum', '0')", "ranks")],
)
def test_an_operator_that_cannot_be_launched_is_unsupported(write, call, cause):
    assert cause in symshape("run", write("x: f32[3, 4]", f"torch.ops.{call}"), status=3).stderr


def test_a_parameter_that_torch_renamed_is_passed_by_its_place(tmp_path):
    """torch 2.10 calls the first parameter of _pdist_backward `grad`, and 2.14 `grad_output`."""
    path = tmp_path / "program.py"
    body = "d = aten._pdist_forward.default(x)\ny = aten._pdist_backward.default(d, x, 2.0, d)\nreturn (y,)"
    path.write_text(program("x: f32[3, 2]", body))
    assert "f32[3, 2]" in symshape("run", "--verify", path).stdout
