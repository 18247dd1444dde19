"""FLOPs against torch.utils.flop_counter. It runs on the meta device, which has CUDA's kernels too."""

import pytest

from command import annotations, cost, statements
from oracle import evaluate, make_input, torch

flop_counter = pytest.importorskip("torch.utils.flop_counter")

DIMS = {"n": 3, "m": 16, "s": 24}
QKV = "q: f16[n, 4, m, 8]{0}; k: f16[n, {1}, s, 8]{0}; v: f16[n, {1}, s, 8]{0}"
CUDA_QKV = QKV.format("cuda", 4)
LENGTH_FIRST = "q: f16[n, m, 4, 8]cuda; k: f16[n, s, 4, 8]cuda; v: f16[n, s, 4, 8]cuda"
PACKED = "q: f16[{0}m, 4, 8]cuda; k: f16[{0}s, 4, 8]cuda; v: f16[{0}s, 4, 8]cuda; c: i32[n + 1]cuda"
RNN = "x: f32[s, n, 5]; h: f32[2, n, 7]; a: f32[{0}, 5]; b: f32[{0}, 7]"


def counted(inputs, body):
    scope = {"torch": torch}
    for name, annotation in annotations(inputs).items():
        scope[name] = make_input(annotation.removesuffix("cuda"), DIMS).to("meta")
    with flop_counter.FlopCounterMode(display=False) as mode:
        exec("\n".join(statements(body)), scope)
    return mode.get_total_flops()


def flops(inputs, body):
    return evaluate(cost(inputs, body)["flops"]["formula"], DIMS)


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("a: f32[n, m]; b: f32[m, s]", "torch.mm(a, b)"),
        ("a: f32[n, m]; b: f32[m, s]; c: f32[n, s]", "torch.mm(a, b, out=c)"),
        ("a: f32[n, m]; b: f32[m, s]; c: f32[s]", "torch.addmm(c, a, b)"),
        ("a: f32[2, n, m]; b: f32[2, m, s]; c: f32[s]", "torch.baddbmm(c, a, b) + torch.bmm(a, b)"),
        ("a: f16[n, m]cuda; b: f16[m, s]cuda", "aten.mm.dtype(a, b, torch.float32)"),
        ("a: f32[2, 1, n, m]; b: f32[5, m, s]", "a @ b"),
        ("a: f32[2, n, m]; b: f32[s, m]; c: f32[s]", "F.linear(a, b, c)"),
        ("a: f32[2, n, m]; b: f32[2, s, m]; c: f32[s, 5]", "torch.einsum('bnm,bsm->bns', a, b) @ c"),
        ("a: f32[7, n, m]; b: f32[m, s]", "torch.einsum('bnm,ms->ns', a, b)"),
        ("a: f32[2, n, m]; b: f32[m, s, n]", "torch.tensordot(a, b, ([1, 2], [2, 0]))"),
        ("a: f32[2, n, m]; b: f32[s, m]", "torch.inner(a, b)"),
        (
            "a: f8e4m3fn[n, 32]cuda; b: f8e4m3fn[16, 32]cuda; c: f32[]cuda",
            "aten._scaled_mm.default(a, b.t(), c, c, None, None, torch.bfloat16)",
        ),
        ("x: f32[4, s]; w: f32[6, 2, 3]", "F.conv1d(x, w, None, 2, 1, 2, 2)"),
        ("x: f32[n, 4, m, s]; w: f32[6, 4, 3, 2]; b: f32[6]", "F.conv2d(x, w, b, (2, 3), 1)"),
        ("x: f32[n, 4, m, s]; w: f32[8, 1, 3, 3]", "F.conv2d(x, w, None, 1, 'same', 1, 4)"),
        ("x: f32[n, 4, m, s]; w: f32[4, 3, 3, 2]", "F.conv_transpose2d(x, w, None, 2, 1, 1, 2)"),
        ("x: f32[n, 2, 5, m, s]; w: f32[2, 3, 2, 2, 2]", "F.conv_transpose3d(x, w, None, 2)"),
        (QKV.format("", 4), "F.scaled_dot_product_attention(q, k, v, is_causal=True)"),
        (QKV.format("", 2), "F.scaled_dot_product_attention(q, k, v, enable_gqa=True)"),
        ("q: f32[n, m, 8]; k: f32[s, 8]; v: f32[s, 5]", "F.scaled_dot_product_attention(q, k, v)"),
        (
            QKV.format("cuda", 2),
            "r = aten._scaled_dot_product_flash_attention.default(q, k, v)\n"
            "aten._scaled_dot_product_flash_attention_backward.default("
            "r[0], q, k, v, r[0], r[1], r[2], r[3], r[4], r[5], 0.0, False, r[6], r[7])",
        ),
        (
            "q: f16[n, 4, m, 8]cuda; k: f16[n, 4, s, 8]cuda; v: f16[n, 4, s, 16]cuda",
            "r = aten._scaled_dot_product_efficient_attention.default(q, k, v, None, True)\n"
            "aten._scaled_dot_product_efficient_attention_backward.default("
            "r[0], q, k, v, None, r[0], r[1], r[2], r[3], 0.0, [True, True, True, False])",
        ),
        (CUDA_QKV, "aten._scaled_dot_product_cudnn_attention.default(q, k, v, None, True)"),
        (
            LENGTH_FIRST,
            "r = aten._flash_attention_forward.default(q, k, v, None, None, 16, 24, 0.0, False, False)\n"
            "aten._flash_attention_backward.default("
            "r[0], q, k, v, r[0], r[1], None, None, 16, 24, 0.0, False, r[2], r[3])",
        ),
        (PACKED.format(""), "aten._flash_attention_forward.default(q, k, v, c, c, 7, 9, 0.0, False, False)"),
        (PACKED.format("1, "), "aten._efficient_attention_forward.default(q, k, v, None, c, c, 7, 9, 0.0, 0)"),
        (RNN.format(21), "aten.gru.input(x, h, [a, b, a, b], False, 1, 0.0, False, True, False)"),
        (RNN.format(28), "aten.lstm.input(x, [h, h], [a, b, a, b], False, 1, 0.0, False, True, False)"),
        (RNN.format(7), "aten.rnn_tanh_cell.default(x[0], h[0], a, b)"),
    ],
)
def test_flops_are_the_counters(inputs, body):
    assert flops(inputs, body) == counted(inputs, body) > 0


@pytest.mark.parametrize("mask", ["True, True, True", "True, False, False", "False, True, False"])
@pytest.mark.parametrize(("transposed", "groups"), [(False, 1), (False, 2), (True, 1), (True, 2)])
def test_each_gradient_of_a_convolution_takes_what_the_convolution_does(transposed, groups, mask):
    inputs = f"x: f32[n, 4, m, s]; w: f32[{'4, 3' if transposed else f'6, {4 // groups}'}, 3, 2]"
    window = f"[2, 1], [1, 0], [1, 1], {transposed}, [0, 0], {groups}"
    forward = f"aten.convolution.default(x, w, None, {window})"
    body = f"y = {forward}\naten.convolution_backward.default(y, x, w, [y.size(1)], {window}, [{mask}])"
    assert flops(inputs, body) == (1 + mask.split(", ")[:2].count("True")) * counted(inputs, forward)
    assert groups > 1 or flops(inputs, body) == counted(inputs, body)


@pytest.mark.parametrize(
    ("inputs", "body", "equivalent"),
    [
        ("a: f32[n, m]; b: f32[m]", "torch.mv(a, b)", "a @ b[:, None]"),
        ("a: f32[n, m, m]", "torch.linalg.matrix_power(a, 13)", "a @ a @ a @ a @ a @ a"),
        ("a: f32[n, m]", "torch.cov(a)", "a @ a.T"),
        ("a: f32[n, 3]; w: f32[4, 3, 3]", "torch.bilinear(a, a, w)", "a @ w.view(3, 12)"),
        ("a: f32[9, n, 3]; w: f32[2, 3, 4]", "torch.conv_tbc(a, w, w[0, 0])", "a[1:] @ w.view(2, 1, 3, 4)"),
        ("a: f32[m]", "torch.dot(a, a)", "a[None] @ a[:, None]"),
        ("a: f32[2, n, m]; b: f32[2, m, s]; c: f32[s]", "torch.addbmm(c, a, b)", "a @ b"),
        ("a: f32[n, m]; b: f32[m, s]; c: f32[n, s]", "c.addmm_(a, b)", "a @ b"),
        (
            QKV.format("", 2),
            "aten._scaled_dot_product_flash_attention_for_cpu.default(q, k, v)",
            "F.scaled_dot_product_attention(q, k, v, enable_gqa=True)",
        ),
        (
            "x: f32[n, s, 8]; w: f32[24, 8]; b: f32[24]",
            "aten._native_multi_head_attention.default(x, x, x, 8, 2, w, b, w[:8], b[:8])",
            "x @ w.t()\nF.scaled_dot_product_attention(x, x, x) @ w[:8]",
        ),
    ],
)
def test_kernels_that_the_counter_misses_take_what_their_products_do(inputs, body, equivalent):
    assert flops(inputs, body) == counted(inputs, equivalent) > 0
