"""symshape.compile hands its graph to the back end itself."""

import copy
import logging

import pytest
import symshape

from tracing import torch

nn, F = torch.nn, torch.nn.functional
BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]


@pytest.fixture(autouse=True)
def no_graph_runs_as_it_is(caplog):
    yield
    warned = [each for each in caplog.get_records("call") if each.levelno >= logging.WARNING]
    assert not [each.getMessage() for each in warned if each.name == "symshape"]


def counting(graphs):
    def backend(module, example_inputs):
        graphs.append(module)
        return module.forward

    return backend


def test_one_trace_reaches_a_callable_once_with_its_shapes(monkeypatch):
    monkeypatch.setattr("torch._dynamo.convert_frame._compile", lambda *args, **kwargs: pytest.fail("Dynamo"))
    graphs, model = [], nn.Sequential(nn.Linear(3, 4), nn.GELU())
    fast = symshape.compile(model, counting(graphs))
    for n in (5, 1, 2, 90):
        x = torch.rand(n, 3)
        torch.testing.assert_close(fast(x), model(x))
    [module] = graphs
    assert isinstance(module.graph.output_node().args[0][0].meta["val"].shape[0], torch.SymInt)


def test_a_back_ends_own_guards_are_checked_on_each_call():
    limits = []

    def backend(module, example_inputs):
        length = next(each for each in example_inputs if isinstance(each, torch.SymInt))
        limits.append(is_long := bool(length > 10))
        return lambda *args: [each + is_long for each in module(*args)]

    fast = symshape.compile(lambda x: x * 0, backend)
    assert [fast(torch.rand(n))[0].item() for n in (3, 20, 5, 11, 10)] == [0, 1, 0, 1, 0]
    assert limits == [False, True] and len(fast.traces) == 1


def test_an_error_of_the_back_end_is_the_callers():
    def backend(module, example_inputs):
        raise KeyError("no lowering")

    with pytest.raises(KeyError, match="no lowering"):
        symshape.compile(torch.sin, backend)(torch.rand(2))


def writes_to_its_argument(x):
    x[:, 0].mul_(2)
    return x.sum(0), x[0]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "function",
    [
        writes_to_its_argument,
        lambda x: x.clone().unfold(0, 1, 1)[0].mul_(2),
        lambda x: x.add_(1).softmax(-1) * len(x) ** 0.5,
        lambda x: F.max_pool1d(x[x[:, 0] > 0].t()[None], 2, padding=1),
        lambda x: (x.cumsum(0) if x.sum() > 0 else -x, len(x) // 2),
        lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)),
        lambda x: x[: int(len(x) * 0.7)].flip(0),
    ],
    ids=["write", "write through windows", "float", "size from data", "branch on data", "cond", "rounded size"],
)
def test_it_compiles_what_a_trace_follows(function, backend):
    torch.manual_seed(0)
    fast = symshape.compile(function, backend, fullgraph=True)
    for n in (6, 10, 1, 3, 7, 2, 9, 30):
        x = torch.randn(n, 4).index_fill(0, torch.tensor([0]), 0.1)
        ours, eager = x.clone(), x.clone()
        torch.testing.assert_close((fast(ours), ours), (function(eager), eager))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_model_trains_and_keeps_its_statistics(backend):
    eager = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh())
    fast = symshape.compile(copy.deepcopy(eager), backend, fullgraph=True)
    for x in (torch.rand(5, 3), torch.rand(8, 3)):
        for model in (fast, eager):
            model(x).square().sum().backward()
    torch.testing.assert_close(fast.state_dict(), eager.state_dict())
    gradients = ([each.grad for each in model.parameters()] for model in (fast, eager))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_inductor_serves_inference_at_sizes_of_0_and_1():
    model = nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4), nn.ReLU(inplace=True)).requires_grad_(False)
    fast = symshape.compile(model, fullgraph=True)
    for n in (5, 1, 0, 9):
        x = torch.rand(n, 3)
        torch.testing.assert_close(fast(x), model(x))
