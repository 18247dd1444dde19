"""What differs on CUDA. There may be no GPU, so the reference is FakeTensorMode, or else PyTorch's source."""

import json
import re

import pytest

from command import annotations, program, propagate, report_of, sizes, statements, symshape
from oracle import describe, leaves, make_input, torch

FakeTensorMode = pytest.importorskip("torch._subclasses.fake_tensor").FakeTensorMode

IMAGE = "[2, 4, 6, 6][144, 1, 24, 4]cuda"  # channels-last
HEADS = "q: bf16[2, 4, 40, 16][2560, 16, 64, 1]cuda; k: bf16[2, 4, 24, 16]cuda"


def fake_values(inputs, body):
    """The tensors and numbers in the last line's result, by the expressions that pick them."""
    *lines, last = statements(body)
    names, mode = {"torch": torch}, FakeTensorMode()
    for name, annotation in annotations(inputs).items():
        layout, device = re.fullmatch(r"(.*\])(.*)", annotation).groups()
        like = make_input(layout, {})
        with mode:
            names[name] = torch.empty_strided(
                like.shape, like.stride(), dtype=like.dtype, device=device or "cpu"
            )
    with mode:
        exec("\n".join([*lines, f"whole = {last}"]), names)
    return dict(leaves(names["whole"], "whole"))


def assert_like_fake(inputs, body):
    *lines, last = statements(body)
    fake = fake_values(inputs, body)
    items = [f"item{i} = {path}" for i, path in enumerate(fake)]
    report = propagate(inputs, "\n".join([*lines, f"whole = {last}", *items, "return ()"]))
    assert report["ok"], report["error"]
    for i, (path, value) in enumerate(fake.items()):
        ours, theirs = report["values"][f"item{i}"], describe(value)
        for key in ("scalar", "dtype", "sizes"):
            assert ours.get(key) == theirs.get(key), path
        if "sizes" in theirs:
            long = [d for d, size in enumerate(value.shape) if size > 1]
            assert [ours["strides"][d] for d in long] == [value.stride(d) for d in long], path
            # FakeTensorMode leaves some small results on the meta device.
            assert value.device.type == "meta" or ours["device"] == str(value.device), path


def result_of(inputs, body):
    report = propagate(inputs, body)
    assert report["ok"], report["error"]
    return report["values"]["result"]


def refusal_of(inputs, body):
    error = propagate(inputs, body)["error"]
    assert error["kind"] == "shape"
    return error["message"]


@pytest.mark.parametrize(
    "call",
    [
        "aten.add.Tensor(x, number)",
        "aten.mul.Tensor(number, x)",
        "aten.where.self(aten.gt.Scalar(x, 0), number, x)",
        "aten.index.Tensor(x, [index])",
        "aten.sum.default(x)",
        "aten.new_zeros.default(x, [2])",
        "aten._to_copy.default(x, device=torch.device('cpu'))",
        "aten.zeros_like.default(index, device=x.device)",
        "torch.ops.prims.device_put.default(index, x.device)",
    ],
)
def test_results_stay_on_the_device_beside_cpu_numbers_and_indices(call):
    assert_like_fake("x: f32[2, 3]cuda:0; number: f64[]; index: i64[2]", call)


@pytest.mark.parametrize(
    ("inputs", "call"),
    [
        ("a: f32[1]cuda:0; b: f32[1]", "aten.add.Tensor(a, b)"),
        ("a: f32[]cuda:0; b: f32[2]", "aten.add.Tensor(a, b)"),
        ("a: f32[2, 2]cuda:0; b: f32[2, 2]cuda:1", "aten.mm.default(a, b)"),
        ("a: f32[2]cuda:0; b: f32[2]", "aten.cat.default([a, b])"),
    ],
)
def test_mixed_devices_are_refused(inputs, call):
    assert "devices differ: cuda:0 and" in refusal_of(inputs, call)


def test_a_copy_crosses_devices():
    assert result_of("a: f32[2]cuda:1; b: f32[2]", "aten.copy_.default(a, b)")["device"] == "cuda:1"


def test_integers_have_no_matrix_product():
    assert "no CUDA kernel for int64" in refusal_of("a: i64[2, 2]cuda", "aten.mm.default(a, a)")


@pytest.mark.parametrize(
    "call",
    [
        "aten.conv2d.default(x, w)",
        "aten.cudnn_convolution.default(x, w, [0, 0], [1, 1], [1, 1], 1, False, False, True)",
        "aten.cudnn_convolution_relu.default(x, w, None, [1, 1], [0, 0], [1, 1], 1)",
    ],
)
@pytest.mark.parametrize(("dtype", "strides"), [("f16", [128, 1, 32, 8]), ("f64", [128, 16, 4, 1])])
def test_cudnn_follows_channels_last_except_in_float64(call, dtype, strides):
    assert result_of(f"x: {dtype}{IMAGE}; w: {dtype}[8, 4, 3, 3]cuda", call)["strides"] == strides


def test_cudnn_s_transposed_convolution_grows_the_image():
    call = (
        "aten.cudnn_convolution_transpose.default(x, w, [1, 1], [1, 0], [2, 2], [1, 1], 1, False, False, True)"
    )
    assert sizes(propagate("x: f32[n, 4, h, 6]cuda; w: f32[4, 8, 3, 3]cuda", call)) == ["n", 8, "2*h", 11]


@pytest.mark.parametrize(
    "call",
    [
        "aten._fused_dropout.default(x, 0.5)",
        "aten.cudnn_batch_norm.default(x, w, w, w, w, False, 0.1, 1e-5)",
        "aten.miopen_batch_norm.default(x, w, w, w, w, True, 0.1, 1e-5)",
        "aten.cudnn_batch_norm_backward.default(x, x, w, w, w, w, w, 1e-5, w)",
        "aten._thnn_fused_lstm_cell.default(gates, gates, state, bias, bias)",
        "aten._thnn_fused_lstm_cell_backward_impl.default(state, None, state, state, gates, True)",
    ],
)
def test_kernels_that_only_a_gpu_has(call):
    cell = "gates: f32[2, 12]cuda; state: f32[2, 3]cuda; bias: f32[12]cuda"
    assert_like_fake(f"x: f32{IMAGE}; w: f32[4]cuda; {cell}", call)


@pytest.mark.parametrize(
    "call",
    [
        "aten._scaled_dot_product_flash_attention.default(q, k, k)",
        "aten._scaled_dot_product_efficient_attention.default(q, k, k, None, True)[:2]",
        "aten._scaled_dot_product_efficient_attention.default(q, k, k, None, False)[:2]",
        "aten._scaled_dot_product_cudnn_attention.default(q, k, k, None, True)",
        "aten._scaled_dot_product_cudnn_attention.default(q, k, aten.slice.Tensor(k, 3, 0, 8), None, True)",
        "aten._flash_attention_forward.default(q, q, q, None, None, 4, 4, 0.0, False, False)",
        "aten._efficient_attention_forward.default(q, q, q, None, None, None, None, None, 0.0, 0, True)[:2]",
    ],
)
def test_attention_kernels(call):
    assert_like_fake(HEADS, call)


def test_sequences_of_different_lengths_lie_end_to_end():
    assert_like_fake(
        "q: f16[50, 4, 16]cuda; starts: i32[4]cuda",
        "aten._flash_attention_forward.default(q, q, q, starts, starts, 20, 20, 0.0, False, False)",
    )


@pytest.mark.parametrize(
    ("kernel", "forward", "backward"),
    [
        ("flash", "", "y, r[1], r[2], r[3], 40, 24, 0.0, False, r[6], r[7]"),
        ("efficient", "bias, True", "bias, y, r[1], r[2], r[3], 0.0, [True, True, True, True]"),
        ("efficient", "None, True", "None, y, r[1], r[2], r[3], 0.0, [True, True, True, False]"),
        ("cudnn", "None, True", "y, r[1], r[6], r[7], None, None, None, 40, 24, 0.0, False"),
    ],
)
def test_attention_backward_takes_what_its_forward_left_undefined(kernel, forward, backward):
    assert_like_fake(
        f"{HEADS}; bias: bf16[2, 4, 40, 24]cuda",
        f"""
        r = aten._scaled_dot_product_{kernel}_attention.default(q, k, k, {forward})
        y = r[0]
        aten._scaled_dot_product_{kernel}_attention_backward.default(y, q, k, k, {backward})
        """,
    )


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("q: f32[1, 2, 3, 8]cuda; k: f32[1, 2, 3, 8]cuda", "no kernel for float32"),
        ("q: f16[1, 2, 3, 12]cuda; k: f16[1, 2, 3, 12]cuda", "8 does not divide"),
        ("q: f16[1, 4, 3, 8]cuda; k: f16[1, 3, 3, 8]cuda", "3 does not divide"),
        ("q: f16[1, 2, 3, 8][48, 24, 1, 3]cuda; k: f16[1, 2, 3, 8]cuda", "contiguous in its last dimension"),
    ],
)
def test_flash_attention_refuses_what_it_has_no_kernel_for(inputs, message):
    assert message in refusal_of(inputs, "aten._scaled_dot_product_flash_attention.default(q, k, k)")


AUTOCAST = """
class Model(torch.nn.Module):
    def forward(self, x: "f32[2, 4, 4]{device}", low: "bf16[2, 4, 4]{device}"):
        cast = torch.ops.higher_order.wrap_with_autocast('cuda', torch.bfloat16, True, None, self.body, x, low)
        result = cast[0]
        return (result,)

    class body(torch.nn.Module):
        def forward(self, x: "f32[2, 4, 4]{device}", low: "bf16[2, 4, 4]{device}"):
            y = torch.ops.aten.{call}
            return (y,)
"""


@pytest.mark.parametrize(
    ("device", "call", "dtype"),
    [
        ("cuda", "bmm.default(x, low)", "bfloat16"),
        ("cuda", "scaled_dot_product_attention.default(x, low, x)", "bfloat16"),
        ("cuda", "gru_cell.default(x[0], x[0], x[0].repeat([3, 1]), x[0].repeat([3, 1]))", "bfloat16"),
        ("cuda", "rnn_tanh.input(x, x[:1], [x[0], x[0]], False, 1, 0.0, False, False, False)[0]", "float16"),
        ("cuda", "exp.default(low)", "float32"),
        ("cuda", "layer_norm.default(low, [4])", "float32"),
        ("cuda", "softmax.int(low, 1)", "float32"),
        ("cuda", "sum.dim_IntList(low, [1], dtype=torch.float16)", "float16"),
        ("cuda", "dot.default(low[0, 0], x[0, 0])", "float32"),
        ("cuda", "tensordot.default(x, low, [2], [1])", "float32"),
        ("cuda", "inner.default(x, x)", "float32"),
        ("cuda", "sum_to_size.default(low, [4])", "float32"),
        ("cuda", "bmm.dtype(x, x, torch.float32)", "float32"),
        ("cuda", "_addmm_activation.default(x[0], x[0], x[0])", "float32"),
        ("cuda", "norm.ScalarOpt_dtype(low, 2, dtype=torch.bfloat16)", "bfloat16"),
        ("cuda", "relu.default(low)", "bfloat16"),
        ("cuda", "bmm.default(x.double(), x.double())", "float64"),
        ("cpu", "bmm.default(x, x)", "float32"),
    ],
)
def test_autocast_casts_by_the_operator_s_policy(tmp_path, device, call, dtype):
    path = tmp_path / "program.py"
    path.write_text(AUTOCAST.format(device=device, call=call))
    report = report_of(path)
    assert report["ok"], report["error"]
    assert report["values"]["result"]["dtype"] == dtype


@pytest.mark.parametrize(
    ("inputs", "call", "cause"),
    [
        ("x: f32[3]cuda", "aten.histogram.bin_ct(x, 2)[0]", "no kernel for CUDA"),
        ("x: i64[1, 1, 4, 4]cuda", "F.max_pool2d(x, 2)", "no CUDA kernel for int64"),
        ("x: f16[2, 4]cuda; w: f32[4]cuda", "aten.group_norm(x, 2, w, w)", "cannot have parameters of float32"),
        ("a: f32[]; b: f32[]cuda", "aten.mul.out(b, b, out=a)", "devices differ"),
    ],
)
def test_what_only_the_cpu_takes_is_refused(inputs, call, cause):
    assert cause in refusal_of(inputs, call)
    assert propagate(inputs.replace("cuda", ""), call)["ok"]


@pytest.mark.parametrize(
    ("inputs", "call", "dtype"), [("b8[2, 2]", "x.trace()", "int64"), ("i32[9]", "x.histc(3)", "int32")]
)
def test_what_only_cuda_takes_is_taken(inputs, call, dtype):
    assert result_of(f"x: {inputs}cuda", call)["dtype"] == dtype
    assert "no kernel" in refusal_of(f"x: {inputs}", call)


@pytest.mark.parametrize(
    ("inputs", "options", "strides"),
    [
        ("q: f32[2, 4, 8, 8]cuda; k: f32[2, 4, 5, 8]cuda", "", [256, 8, 32, 1]),
        ("q: f32[2, 4, 8, 6]cuda; k: f32[2, 4, 5, 6]cuda", "", [192, 48, 6, 1]),
        ("q: f16[2, 4, 8, 8]cuda; k: f16[2, 4, 5, 8]cuda", "", [256, 64, 8, 1]),
        ("q: f16[2, 4, 8, 8]cuda; k: f16[2, 4, 5, 8]cuda", ", is_causal=True", [256, 8, 32, 1]),
        ("q: f16[2, 4, 8, 6]cuda; k: f16[2, 4, 5, 6]cuda", "", [256, 64, 8, 1]),
        ("q: f32[2, 4, 8, 8]cuda; k: f32[2, 2, 5, 8]cuda", ", enable_gqa=True", [256, 64, 8, 1]),
    ],
    ids=["efficient", "unaligned", "flash", "causal and not square", "padded", "grouped"],
)
def test_attention_has_the_strides_of_the_kernel_that_takes_it(inputs, options, strides):
    assert result_of(inputs, f"F.scaled_dot_product_attention(q, k, k{options})")["strides"] == strides


def test_cudnns_batch_norm_gives_a_contiguous_result():
    call = "aten.batch_norm(x.mT, w, w, w, w, False, 0.1, 1e-5, {})"
    strides = [
        result_of("x: f32[2, 5, 4]cuda; w: f32[4]cuda", call.format(on))["strides"] for on in (True, False)
    ]
    assert strides == [[20, 5, 1], [20, 1, 4]]


def test_cudnns_sampler_and_grid_have_the_native_ones_sizes():
    body = "g = aten.cudnn_affine_grid_generator(theta, 2, 3, 7, 5)\naten.cudnn_grid_sampler(x, g)"
    assert result_of("x: f32[2, 3, h, w]cuda; theta: f32[2, 2, 3]cuda", body)["sizes"] == [2, 3, 7, 5]


@pytest.mark.parametrize(
    ("inputs", "statement", "note"),
    [
        (
            "x: bf16[2, 4]cuda:0; w: f32[4]cuda:0",
            'y: "bf16[2, 4]" = aten.layer_norm(x, [4], w, w)',
            "parameters",
        ),
        (
            "q: bf16[1, 2, 8, 8][128, 64, 1, 8]cuda:0",
            'y: "f32[1, 2, 8]" = aten._scaled_dot_product_flash_attention(q, q, q)[1]',
            "contiguous in its last dimension",
        ),
        (
            "q: f32[1, 2, 8, 8]cuda:0",
            'y: "i64[][]cuda:0" = aten._scaled_dot_product_efficient_attention(q, q, q, None, True)[2]',
            "leaves it on the CPU",
        ),
    ],
)
def test_check_tolerates_what_fake_tensors_record_with_a_note(inputs, statement, note, tmp_path):
    (tmp_path / "graph.py").write_text(program(inputs, f"{statement}\nreturn (y,)"))
    [finding] = json.loads(symshape("check", "--json", tmp_path / "graph.py").stdout.splitlines()[0])[
        "findings"
    ]
    assert finding["kind"] == "tolerated" and note in finding["message"]
