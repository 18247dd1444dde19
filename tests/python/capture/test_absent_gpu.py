"""Code that moves to a GPU traces on a machine that has none."""

import pytest
import symshape

from tracing import torch

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
EXAMPLE = ((torch.ones(2, 4),), ({0: "n"},))
layer = torch.nn.Linear(4, 3)


@pytest.mark.parametrize(
    ("function", "device", "sizes"),
    [
        (lambda x: x.to("cuda:1", torch.half)[:, [0, 1]], "cuda:1", ["n", 2]),
        (lambda x: torch.nn.functional.linear(x.cuda(), layer.weight.cuda()).relu(), "cuda:0", ["n", 3]),
        (
            lambda x: torch.tensor([1.0, 2.0], device="cuda") + torch.zeros(3, 1, device="cuda"),
            "cuda:0",
            [3, 2],
        ),
        (lambda x: x.cuda().new_tensor([1, 2]).cpu(), "cpu", [2]),
    ],
)
def test_it_traces(function, device, sizes):
    report = symshape.trace(function, *EXAMPLE).report
    result = report["values"][report["outputs"][0]]
    assert (result["device"], result["sizes"]) == (device, sizes)
    with pytest.raises((RuntimeError, AssertionError), match=r"NVIDIA|CUDA"):
        function(torch.ones(2, 4))


def test_a_backward_pass_is_refused():
    with pytest.raises(symshape.UnsupportedError, match="backward pass on a GPU"):
        symshape.trace(lambda x: (x.cuda() @ layer.weight.cuda().T).sum().backward(), *EXAMPLE)


def test_a_compiled_function_takes_eagers_way_round_the_missing_gpu():
    def function(x):
        try:
            return x.cuda()
        except (RuntimeError, AssertionError):
            return x + 1

    assert symshape.compile(function, "eager")(torch.ones(1)).tolist() == [2]
