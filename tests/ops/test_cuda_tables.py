"""The rules for CUDA tensors, beside the dispatcher's CUDA kernels and OpInfo's CUDA dtypes."""

import json
import os
import subprocess
import sys

import pytest

from command import ROOT, symshape
from older_torch import REFERENCE
from oracle import torch

pytest.importorskip("symshape")
pytest.importorskip("expecttest")
pytestmark = pytest.mark.skipif(
    not torch.backends.cuda.is_built() or not torch.__version__.startswith(f"{REFERENCE}."),
    reason=f"the table is that of a CUDA build of torch {REFERENCE}",
)

INTEGERS = "int16 int32 int64 int8 uint8"
DTYPES_THAT_DIFFER = {
    # The rules are right. OpInfo only tests this operator on the CPU, and the indices must be there.
    "_scaled_dot_product_flash_attention_for_cpu refuses": "bfloat16 float16 float32 float64",
    "tensor_split refuses": f"bfloat16 bool complex128 complex64 float16 float32 float64 {INTEGERS}",
    # OpInfo only counts a dtype if all its samples run, so the kernels may take these calls.
    "div takes": "complex32",
    "inner takes": INTEGERS,
    "ldexp takes": "complex32",
    "scatter_reduce takes": "bool",
    "stft takes": "float16",
}

# Each has a kernel for every device, which calls the functional form. That has none for CUDA.
KERNELS_THAT_DIFFER = [
    *(f"_histogramdd_{each}.out refused" for each in ("bin_edges", "from_bin_cts", "from_bin_tensors")),
    *("mkldnn_rnn_layer.out refused", "mkldnn_rnn_layer_backward.out refused"),
]


def test_only_the_listed_differences_remain():
    command = [sys.executable, ROOT / "tests" / "cuda_rules.py"]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    found = json.loads(subprocess.check_output(command, input=symshape("ops").stdout, text=True, env=env))
    (dtypes, n_dtypes), (kernels, n_overloads) = found["dtypes"], found["kernels"]
    assert found["is_current"], "run tools/generate_cuda_kernels.py"
    assert dtypes == DTYPES_THAT_DIFFER and kernels == KERNELS_THAT_DIFFER
    assert n_dtypes > 7000 and n_overloads > 2000
