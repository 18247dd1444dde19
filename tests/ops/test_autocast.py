"""Autocast on the CPU, against the real kernels. test_cuda.py has CUDA's."""

import pytest

from command import propagate
from oracle import run_really, torch

INPUTS = "x: f32[3, 3]; low: bf16[3, 3]; half: f16[3, 3]; image: f32[1, 1, 3, 3]"
CONVOLVED = "image, image, None, [1, 1], [0, 0], [1, 1], False, [0, 0], 1"


@pytest.mark.parametrize(
    "call",
    [
        f"aten.convolution.default({CONVOLVED})",
        f"aten._convolution.default({CONVOLVED}, False, False, True, True)",
        f"aten._convolution.deprecated({CONVOLVED}, False, False, True)",
        "aten._addmm_activation.default(x, x, x)",
        "torch.tensordot(x, x, 1)",
        "torch.tensordot(x, x, 2)",
        "torch.tensordot(x, low, 1)",
        "torch.inner(x, x[0])",
        "torch.inner(x[0], x[0])",
        "torch.polar(low, low)",
        "torch.matrix_power(x, 3)",
        "torch.matrix_power(low, -1)",
        "torch.matrix_power(low, -2)",
        "low.sum_to_size([1, 3])",
        "torch.cat([low, x])",
        "torch.cat([x, half])",
        "torch.cat([half, x])",
    ],
)
def test_a_region_gives_the_real_dtype_or_refusal(call):
    with torch.autocast("cpu", torch.bfloat16):
        real, _ = run_really(INPUTS, call, {}, {})
    enter = "region = torch.amp.autocast_mode._enter_autocast('cpu', torch.bfloat16, True, None)"
    report = propagate(INPUTS, f"{enter}\n{call}")
    if isinstance(real, Exception):
        assert report["error"]["kind"] == "shape"
    else:
        assert report["values"]["result"]["dtype"] == real["item0"]["dtype"]
