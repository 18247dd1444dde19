"""The planned executor behind a trace, with both back ends. Each call gives eager's very bits."""

import concurrent.futures
import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import symshape
from symshape._runtime import native

from tracing import torch

F = torch.nn.functional
BATCH = ({0: "n"},)
OCCASIONS = 3  # The plan is written, placed and replayed.


@pytest.fixture(params=["python", "c++"], autouse=True)
def back_end(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(native, "backend", native._Native())
        native.backend._is_wanted = False
    elif os.environ.get("SYMSHAPE_THROUGH_PYTHON"):
        pytest.skip("only the back end in Python is asked for")
    else:
        for _ in range(native.CALLS_BEFORE_COMPILING):
            native.backend.note_call()
        assert native.backend.is_loaded
    with torch.no_grad():
        yield


def last_call(traced):
    return traced._runner.planned.executor.last_call()


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True, check_stride=True)


def assert_planned(function, shapes, *calls, **options):
    traced = symshape.trace(function, calls[0], shapes, **options)
    for args in calls:
        for _ in range(OCCASIONS):
            assert_same(traced(*args), function(*args))
    return traced


def layers():
    torch.manual_seed(0)
    blocks = [(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8), torch.nn.GELU()) for _ in range(6)]
    return torch.nn.Sequential(*(layer for block in blocks for layer in block)).eval()


def test_a_later_call_only_replays_and_its_intermediates_share_a_small_buffer():
    traced = assert_planned(layers(), BATCH, (torch.randn(4, 8),), (torch.randn(64, 8),))
    counts = last_call(traced)
    assert counts["replayed"] == counts["launches"] == 18 and counts["plans"] == 2
    assert 0 < counts["buffer"] <= 2 * 64 * 8 * 4


def test_convolutions_and_attention_give_eagers_bits():
    convolution = torch.nn.Sequential(
        torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU(True)
    ).eval()
    encoder = torch.nn.TransformerEncoderLayer(4, 2, 8, dropout=0.0, batch_first=True)

    def model(x):
        return encoder(convolution(x).flatten(2).transpose(1, 2)).mean(1)

    images = torch.randn(3, 3, 9, 9)
    assert_planned(model, BATCH, (images[:2],), (images,))
    assert_planned(model, BATCH, (images.contiguous(memory_format=torch.channels_last),))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (x + y) * x - y / x,
        lambda x, y: (-x).relu() * 0.1 + 3,
        lambda x, y: torch.add(x * 2, y, alpha=0.3),
        lambda x, y: torch.cat([(x * y).t(), x.t()]).contiguous() * 1,
        lambda x, y: (x[:, :1] * y[0]).sqrt() + 0.0,
    ],
)
def test_small_arithmetic_keeps_nans_infinities_and_signs(function):
    special = torch.tensor([0.0, -0.0, 1e-42, 3.3, -1e38, float("inf"), float("-inf"), float("nan")])
    x, y = special.repeat(8, 1), special.repeat(8, 1).t().contiguous()
    traced, expected = assert_planned(function, None, (x, y)), function(x, y)
    assert torch.equal(traced(x, y).signbit() | expected.isnan(), expected.signbit() | expected.isnan())


def test_a_product_with_a_conjugate_rounds_as_in_eager():
    torch.manual_seed(0)
    assert_planned(
        lambda x: torch.linalg.cholesky(x @ x.mH), None, (torch.randn(2, 3, dtype=torch.complex128),)
    )


def test_results_stay_as_they_were_given():
    def function(x):
        hidden = (x * 2).exp()
        return hidden[1:], hidden + 1, torch._lazy_clone(x.sin()), torch.arange(3)

    traced, inputs = symshape.trace(function, (torch.ones(5),)), torch.randn(5, 5)
    results = [traced(x) for x in inputs]
    results[-1][3].zero_()
    assert_same(results[:-1], [function(x) for x in inputs[:-1]])
    assert traced(inputs[0])[3].tolist() == [0, 1, 2]


def test_writes_reach_inputs_and_raise_their_versions():
    traced, x = symshape.trace(lambda x: x[1:].mul_(2).sum(), (torch.ones(3),)), torch.ones(3)
    assert [traced(x).item() for _ in range(4)] == [4, 8, 16, 32]
    assert x.tolist() == [1, 16, 16] and x._version == 4


def test_a_weight_that_changes_is_seen():
    model, x = layers(), torch.randn(4, 8)
    traced = assert_planned(model, None, (x,))
    model[0].weight.mul_(2)
    model[3].weight.data = torch.randn(8, 8)
    assert_same(traced(x), model(x))


def test_random_numbers_are_eagers():
    def function(x):
        return F.dropout(x * 2, 0.5) + torch.randint(9, x.shape)

    traced, draws = symshape.trace(function, (torch.ones(6),)), []
    for each in (traced, function):
        torch.manual_seed(0)
        draws.append([each(torch.ones(6)) for _ in range(4)])
    assert_same(*draws)


def test_a_size_from_data_splits_the_plan():
    def function(x):
        kept = (x * 2)[x > 0]
        return kept.exp().repeat(2) + 1

    calls = [(torch.tensor(each),) for each in ([1.0, -1, 2], [-1.0, -1, -2], [1.0, 1, 2], [-3.0, 1, 2])]
    counts = last_call(assert_planned(function, None, *calls))
    assert counts["replayed"] == counts["launches"] - 1


def test_both_sides_of_a_branch_are_planned():
    def function(x):
        return (x * 2).sin() if x.sum() > 0 else (x - 1).cos()[1:]

    assert last_call(assert_planned(function, BATCH, (torch.ones(3),), (-torch.ones(4),), explore=True))[
        "replayed"
    ]


def test_a_loop_replays_its_body():
    def function(x):
        return torch.while_loop(
            lambda i, y: y.sum() < 100, lambda i, y: (i + 1, y * 2 + 1), (torch.tensor(0), x)
        )

    traced = symshape.trace(function, (torch.ones(2),), BATCH)
    for x, rounds, last in [(torch.ones(2), 5, 63), (torch.ones(40), 1, 3), (torch.ones(100), 0, 1)] * 2:
        assert_same(traced(x), (torch.tensor(rounds), torch.full_like(x, last)))
    assert traced(torch.ones(2)) and last_call(traced)["replayed"] > 15


def test_the_cache_of_plans_is_bounded():
    traced = symshape.trace(lambda x: (x + 1) * 2, (torch.ones(3),), BATCH)
    for n in range(2, 200):
        assert_same(traced(torch.ones(n)), torch.full((n,), 4.0))
    assert last_call(traced)["plans"] == 32


def test_threads_share_one_trace():
    model = layers()
    traced, inputs = (
        symshape.trace(model, (torch.randn(4, 8),), BATCH),
        [torch.randn(2 + i % 3, 8) for i in range(300)],
    )
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        found = list(pool.map(torch.no_grad()(traced), inputs))
    assert_same(found, [model(x) for x in inputs])


@functools.cache
def calling_back():
    """An operator, and the list of the functions that its kernel calls."""
    functions = []

    def kernel(x: torch.Tensor) -> torch.Tensor:
        return functions.pop()(x + 1) if functions else x.clone()

    operator = torch.library.custom_op("planned_test::call_back", kernel, mutates_args=())
    operator.register_fake(torch.empty_like)
    return operator, functions


def test_a_kernel_may_call_the_same_trace():
    operator, functions = calling_back()

    def function(x):
        before = (x * 3).sin() * 2
        return (operator(before * 2) + 1) * before

    x = torch.randn(4)
    traced = assert_planned(function, None, (x,))
    functions += [function, function]
    expected = function(x)
    for _ in range(OCCASIONS):
        functions += [traced, traced]
        assert_same(traced(x), expected)


def test_a_kernels_error_is_eagers_and_leaves_the_plan_usable():
    def function(x, index):
        return F.embedding(index, x * 2) + 1

    x = torch.randn(3, 2)
    traced = assert_planned(function, None, (x, torch.tensor([1])))
    with pytest.raises(IndexError, match="index out of range in self"):
        traced(x, torch.tensor([3]))
    assert_same(traced(x, torch.tensor([2])), function(x, torch.tensor([2])))


def test_gradients_take_ordinary_calls():
    model, x = layers(), torch.randn(4, 8)
    with torch.enable_grad():
        traced = symshape.trace(model, (x,))
        for _ in range(OCCASIONS):
            assert_same(*(torch.autograd.grad(each(x).sum(), model[0].weight) for each in (traced, model)))


def test_with_gradients_enabled_it_is_planned_while_no_input_needs_one():
    def function(x):
        return (x * 2).exp()[1:]

    with torch.enable_grad():
        traced = assert_planned(function, None, (torch.ones(3),))
        assert last_call(traced)["replayed"] == 3
        x, scale = torch.zeros(3, requires_grad=True), torch.ones(2, requires_grad=True)
        assert torch.autograd.grad(traced(x).sum(), x)[0].tolist() == [0, 2, 2]
        assert torch.autograd.grad(traced(torch.zeros(3)).mul_(scale).sum(), scale)[0].tolist() == [1, 1]


def test_weights_that_need_no_gradient_here_get_none():
    model, x = torch.no_grad()(layers()), torch.randn(4, 8)
    with torch.enable_grad():
        assert not assert_planned(model, None, (x,))(x).requires_grad


def test_a_plan_from_inference_mode_serves_outside_it():
    model, x = layers(), torch.randn(2, 4, 8)

    def function(x):
        return model(x * torch.arange(8))

    traced = symshape.trace(function, (x,))
    for is_inference in (True, True, True, False, False, True):
        with torch.inference_mode(is_inference), torch.no_grad():
            found = traced(x)
            assert_same(found, function(x))
            assert found.is_inference() == is_inference


def test_it_works_without_a_compiler(back_end, request, tmp_path):
    if "c++" in request.node.name:
        pytest.skip("the other process chooses its own back end")
    script = """
        import symshape, torch
        from symshape._runtime import native
        traced = symshape.trace(lambda x: (x + 1) * 2, (torch.ones(3),))
        assert all(traced(torch.ones(3)).tolist() == [4, 4, 4] for _ in range(40))
        assert not native.backend.is_loaded and traced._runner.planned.executor.last_call()["replayed"] == 2
    """
    variables = {"CXX": "no-such-compiler", "XDG_CACHE_HOME": str(tmp_path)}
    variables["PYTHONPATH"] = str(Path(symshape.__file__).parents[1])
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], env=os.environ | variables, capture_output=True
    )
    assert done.returncode == 0 and not done.stdout, done.stderr
