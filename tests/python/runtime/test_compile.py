import math

import pytest
import symshape

from tracing import images, pad_together, reads, torch

# isort: split
from symshape._runtime.dynamo import backend  # It imports torch, without which `tracing` skips this file.

max_size = torch.tensor([800, 1216])


def canvas(images):
    return images[0].new_full([len(images)] + list(images[0].shape[:-2]) + list(max_size), 0.5)  # noqa: RUF005


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch._dynamo.reset()


def watching(graphs, inner):
    def compiler(module, example_inputs):
        graphs.append(module)
        return torch._dynamo.lookup_backend(inner)(module, example_inputs)

    return compiler


def test_the_back_end_takes_sizes_from_a_global_tensor():
    compiled = torch.compile(canvas, backend=backend, fullgraph=True, options={"backend": "aot_eager"})
    arguments = list(images((4, 5), (6, 7)))
    torch.testing.assert_close(compiled(arguments), canvas(arguments))


def test_the_back_end_folds_reads():
    def function(x):
        rows = (torch.tensor(x.shape[0]) + 7) // 8 * 8
        ones = x.new_ones([rows.item(), 2])
        with torch.no_grad():
            ones[:1] += (x.data + x).sum() * round(x.shape[0] * 0.3)
        return ones

    graphs = []
    compiled = torch.compile(
        function,
        backend=backend,
        fullgraph=True,
        dynamic=True,
        options={"backend": watching(graphs, "aot_eager")},
    )
    for n in (5, 17):
        x = torch.ones(n, requires_grad=True)
        torch.testing.assert_close(compiled(x), function(x))
        assert not compiled(x).requires_grad
    [graph] = graphs
    assert "item" not in [node.target for node in graph.graph.nodes] and not reads(graph)


@pytest.mark.parametrize("inner", ["aot_eager", "inductor"])
def test_padding_compiles_to_one_graph_without_a_read(inner, monkeypatch, tmp_path):
    # On a hit in its cache, torch 2.10 guards on the outcome of each max(), and so compiles again.
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    graphs = []
    compiled = symshape.compile(pad_together, backend=watching(graphs, inner))
    for sizes in [((37, 50), (20, 70)), ((64, 9), (65, 33)), ((5, 100), (90, 7))]:
        arguments = images(*sizes)
        torch.testing.assert_close(compiled(*arguments), pad_together(*arguments))
    assert len(compiled.traces) == len(graphs) == 1
    assert not reads(graphs[0])


@pytest.mark.parametrize("inner", ["eager", "aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_it_traces_again_where_a_condition_fails(inner):
    def function(x):
        return x * 2 if x.shape[0] > 4 else x.flip(0) if x.sum() > 0 else x

    compiled = symshape.compile(function, backend=inner)
    for x, n_traces in [
        (torch.rand(6), 1),
        (torch.rand(9), 1),
        (torch.rand(3), 2),
        (-torch.rand(3), 3),
        (torch.rand(4), 3),
    ]:
        torch.testing.assert_close(compiled(x), function(x))
        assert len(compiled.traces) == n_traces


def test_float32_sizes_round_as_the_kernels_do():
    def function(x):
        return x.new_ones((torch.tensor(x.shape[0]) * 0.1).ceil().long())

    compiled = symshape.compile(function, backend="aot_eager")
    for n in (25, 30, 50, 70):
        assert compiled(torch.rand(n)).shape == function(torch.rand(n)).shape
    assert len(compiled.traces) == 1


def test_a_compiled_model_trains():
    model, x = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.GELU()), torch.rand(5, 3)
    gradients = [
        torch.autograd.grad(f(x).sum(), list(model.parameters()))
        for f in (symshape.compile(model, "aot_eager"), model)
    ]
    torch.testing.assert_close(*gradients)


def test_a_float_that_changes_reaches_the_back_end_once_and_comes_back_exact():
    graphs, state = [], {"rate": 0.1}

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def step(x):
        state["rate"] *= math.cos(state["rate"])
        return x.add(x, alpha=state["rate"])

    fast, rate = symshape.compile(step, backend, fullgraph=True), 0.1
    for _ in range(12):
        rate *= math.cos(rate)
        torch.testing.assert_close(fast(torch.ones(2)), torch.full((2,), 1 + rate))
    assert state["rate"] == rate and len(graphs) == 2
