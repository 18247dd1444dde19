import pytest

from command import conditions, propagate
from oracle import assert_agrees, assert_refused

SDPA = "aten.scaled_dot_product_attention.default"
PROJECTIONS = "qkv: f32[24, 8]; qkv_bias: f32[24]; out: f32[8, 8]; bias: f32[8]"


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        ("q: f32[b, l, e]; k: f32[b, s, f]; v: f32[b, t, 3]", ""),
        ("q: f32[b, 2, l, 4][8*l, 4, 8, 1]; k: f32[b, 2, s, 4]; v: f32[b, 2, s, 4]", "is_causal=True"),
        ("q: f32[b, h, l, 4]; k: f32[b, g, 3, 4]; v: f32[b, g, 3, 4]", "enable_gqa=True"),
        ("q: f32[2, 2, l, 4]; k: f32[2, 2, s, 4]; v: f32[2, 2, s, 4]; mask: b8[l, t]", "attn_mask=mask"),
    ],
)
def test_attention_agrees_with_the_kernels(inputs, options):
    assert_agrees(inputs, f"{SDPA}(q, k, v, {options})")


def test_only_the_fused_kernel_takes_more_keys_than_values():
    inputs = "q: f32[1, 2, 3, 4]; k: f32[1, 2, 7, 4]; v: f32[1, 2, 5, {}]"
    assert_agrees(inputs.format(4), f"{SDPA}(q, k, v)")
    assert "7 keys for 5 values" in assert_refused(inputs.format(6), f"{SDPA}(q, k, v)")


def test_the_cpu_s_kernel_and_its_backward_agree_with_the_kernels():
    assert_agrees(
        "q: f32[b, 4, l, e]; k: f32[b, 2, s, f]; v: f32[b, 2, s, f]",
        """
        both = aten._scaled_dot_product_flash_attention_for_cpu.default(q, k, v)
        y = both[0]
        sums = both[1]
        aten._scaled_dot_product_flash_attention_for_cpu_backward.default(y, q, k, v, y, sums, 0.0, False)
        """,
    )


def test_the_cpu_s_kernel_reads_as_many_heads_of_value_as_key_has():
    report = propagate(
        "q: f32[2, 4, 3, 8]; k: f32[2, 4, 5, 8]; v: f32[2, h, 5, 8]",
        "aten._scaled_dot_product_flash_attention_for_cpu.default(q, k, v)",
    )
    assert conditions(report, "assumed") == ["h >= 4"]


@pytest.mark.parametrize("options", ["", "None, False", "None, True, False", "padding, True, True, 1"])
def test_multi_head_attention_agrees_with_the_kernel(options):
    assert_agrees(
        f"x: f32[b, l, 8]; padding: b8[b, m]; {PROJECTIONS}",
        f"aten._native_multi_head_attention.default(x, x, x, 8, 2, qkv, qkv_bias, out, bias, {options})",
        count=5,
    )


def test_an_encoder_layer_keeps_its_input_s_sizes():
    assert_agrees(
        f"x: f32[b, l, 8][8, 8*b, 1]; {PROJECTIONS}; up: f32[f, 8]; up_bias: f32[f]; down: f32[8, g]",
        "aten._transformer_encoder_layer_fwd.default(x, 8, 2, qkv, qkv_bias, out, bias, True, False, 1e-5, "
        "bias, bias, bias, bias, up, up_bias, down, bias)",
    )


def test_the_heads_must_divide_the_width():
    call = "aten._native_multi_head_attention.default(x, x, x, 8, 3, qkv, qkv_bias, out, bias)"
    assert "3 does not divide" in assert_refused(f"x: f32[2, 5, 8]; {PROJECTIONS}", call)
