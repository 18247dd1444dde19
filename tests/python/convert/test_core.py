"""export(decompose=True) gives functional Core ATen, and adds no condition."""

import warnings

import pytest
import symshape

from tracing import torch

# isort: split
import aliasing_programs  # It imports torch, without which `tracing` skips this file.

nn, F = torch.nn, torch.nn.functional
ALL = ({0: "batch", 1: "length"},)


def operators(program):
    calls = (node for module in program.graph_module.modules() for node in module.graph.nodes)
    return {node.target for node in calls if isinstance(node.target, torch._ops.OpOverload)}


def core(function, example, dynamic_shapes):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        program = symshape.export(function, example, dynamic_shapes=dynamic_shapes, decompose=True)
    others = {each for each in operators(program) if torch.Tag.core not in each.tags}
    assert others <= {torch.ops.aten._assert_scalar.default}
    return program


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.SiLU(inplace=True)),
        lambda: nn.TransformerEncoderLayer(8, 2, 16, batch_first=True),
        lambda: lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True).mT.reshape(len(x), -1),
        lambda: lambda x: torch.einsum("bld,bkd->blk", x, x).flatten(1).contiguous(),
        lambda: lambda x: F.max_pool1d(x.mT, 2, padding=1),
        lambda: lambda x: torch.stack(x.chunk(2, -1)).to(torch.float64),
    ],
    ids=["layers", "encoder", "attention", "einsum", "max_pool1d", "chunk"],
)
def test_one_graph_without_a_branch_serves_all_sizes(make):
    function = make()
    if isinstance(function, nn.Module):
        function.eval()
    program = core(function, (torch.rand(3, 5, 8),), ALL)
    assert not list(program.graph_module.children())
    for size in [(1, 1, 8), (1, 6, 8), (4, 1, 8), (2, 9, 8)]:
        x = torch.rand(size)
        torch.testing.assert_close(program.module()(x), function(x))


def test_running_statistics_become_outputs():
    model, eager, x = nn.BatchNorm1d(3), nn.BatchNorm1d(3), torch.rand(9, 3)
    program = symshape.export(
        model, (x[:4],), dynamic_shapes=({0: torch.export.Dim("n", min=2)},), decompose=True
    )
    assert set(program.graph_signature.buffers_to_mutate.values()) == set(dict(model.named_buffers()))
    assert not any(each._schema.is_mutable for each in operators(program))
    module = program.module()
    torch.testing.assert_close(module(x), eager(x))
    torch.testing.assert_close(module.state_dict(), eager.state_dict())


def test_a_size_from_data_passes_through_pooling():
    def function(x):
        return F.max_pool2d(x[x[:, 0] > 0][None], 2, padding=1, ceil_mode=True)

    program = symshape.export(function, (torch.ones(6, 4),), dynamic_shapes=({0: "n"},), decompose=True)
    x = torch.randn(20, 4).index_fill(0, torch.tensor([0]), 1)
    torch.testing.assert_close(program.module()(x), function(x))


def test_a_call_whose_decomposition_would_fix_a_size_stays_and_is_named():
    with pytest.warns(UserWarning, match=r"not Core ATen:\n  aten.kron.default at .*needs a constant for n"):
        program = symshape.export(
            lambda x: x.kron(x), (torch.rand(3),), dynamic_shapes=({0: "n"},), decompose=True
        )
    x = torch.rand(5)
    torch.testing.assert_close(program.module()(x), x.kron(x))


def test_a_write_without_a_functional_form_is_refused_by_name():
    with pytest.raises(symshape.UnsupportedError, match=r"aten\.t_\.default .* strides of an input"):
        symshape.export(lambda x: x.t_() + 1, (torch.rand(2, 3),), decompose=True)


@pytest.mark.parametrize(("subject", "first"), [("core", 0), ("export", 100), ("aot_eager", 200)])
def test_generated_writes_through_views_agree_with_eager(subject, first):
    verdicts = [aliasing_programs.judge(seed, subject) for seed in range(first, first + 40)]
    assert verdicts.count("whole") >= 30
