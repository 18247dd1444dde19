"""symshape.export gives what torch.export.export gives."""

import copy
import io
import warnings

import pytest
import symshape

from tracing import IMAGE_SIZES, images, pad_together, reads, torch

nn, Dim = torch.nn, torch.export.Dim
N = ({0: "n"},)


def reloaded(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    return torch.export.load(file)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)
        self.register_buffer("scale", torch.rand(3), persistent=False)

    def forward(self, x):
        return self.linear(x).relu() * self.scale


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks, self.unused = nn.ModuleList([Block(), Block()]), nn.Linear(1, 1)
        self.table = torch.rand(3)
        self.register_buffer("n_calls", torch.zeros(()))

    def forward(self, features, pair, *, power=1):
        self.n_calls += 1
        for block in (*self.blocks, self.blocks[0]):
            features = block(features)
        return {"y": (features + pair[0] * self.table) ** power, "rest": (pair[1] + 1, None)}


def example(n):
    return (torch.rand(n, 3), [torch.rand(n, 3), torch.rand(2)]), {"power": 2}


def shapes(batch):
    return {"features": {0: batch}, "pair": [{0: batch}, None], "power": None}


@pytest.mark.parametrize("decompose", [False, True])
def test_the_signature_is_torch_exports(decompose):
    model, dynamic_shapes = Model(), shapes(Dim("batch", min=3, max=40))
    ours = symshape.export(model, *example(4), dynamic_shapes=dynamic_shapes, decompose=decompose)
    theirs = torch.export.export(model, *example(4), dynamic_shapes=dynamic_shapes)
    theirs = theirs.run_decompositions() if decompose else theirs
    assert type(ours) is torch.export.ExportedProgram and ours.call_spec == theirs.call_spec
    assert sorted(map(str, ours.graph_signature.input_specs)) == sorted(
        map(str, theirs.graph_signature.input_specs)
    )
    assert [(each.kind, each.target) for each in ours.graph_signature.output_specs] == [
        (each.kind, each.target) for each in theirs.graph_signature.output_specs
    ]
    assert (ours.state_dict.keys(), ours.constants.keys()) == (
        theirs.state_dict.keys(),
        theirs.constants.keys(),
    )
    [(symbol, bounds)] = ours.range_constraints.items()
    assert (symbol.name, bounds.lower, bounds.upper) == ("s_batch", 3, 40)
    assert model.n_calls == 0


@pytest.mark.parametrize("decompose", [False, True])
def test_a_reloaded_program_gives_the_results_and_updates_its_buffers(decompose):
    model = Model()
    program = symshape.export(model, *example(4), dynamic_shapes=shapes("batch"), decompose=decompose)
    module = reloaded(program).module()
    for n in (1, 9):
        args, kwargs = example(n)
        torch.testing.assert_close(module(*args, **kwargs), model(*args, **kwargs))
    assert module.n_calls == 2


def test_it_unflattens_into_the_same_modules():
    model, (args, kwargs) = Model(), example(7)
    program = reloaded(symshape.export(model, *example(4), dynamic_shapes=shapes("batch")))
    unflattened = torch.export.unflatten(program)
    torch.testing.assert_close(unflattened(*args, **kwargs), model(*args, **kwargs))
    torch.testing.assert_close(unflattened.get_submodule("blocks.1")(args[0]), model.blocks[1](args[0]))


def test_each_node_has_its_value_its_modules_and_its_line():
    program = symshape.export(Model(), *example(4), dynamic_shapes=shapes("batch"))
    assert all("val" in node.meta for node in program.graph.nodes)
    linears = program.graph.find_nodes(op="call_function", target=torch.ops.aten.linear.default)
    paths = [[path for path, _ in node.meta["nn_module_stack"].values()] for node in linears]
    assert paths == [["", f"blocks.{i}", f"blocks.{i}.linear"] for i in (0, 1, 0)]
    assert str(linears[1].meta["val"].shape) == "torch.Size([s_batch, 3])"
    assert "self.linear(x).relu()" in linears[1].meta["stack_trace"]


def test_pytorch_propagates_nothing(monkeypatch):
    monkeypatch.setattr(torch._subclasses.FakeTensorMode, "dispatch", lambda *args: pytest.fail(str(args[1])))
    program = symshape.export(pad_together, images((37, 50), (20, 70)), dynamic_shapes=IMAGE_SIZES)
    assert not reads(program.graph_module)


def test_it_can_be_copied_printed_and_decomposed_by_pytorch():
    model, (args, kwargs) = Model(), example(7)
    program = symshape.export(model, *example(4), dynamic_shapes=shapes("batch"))
    assert "f32[s_batch, 3]" in str(program)
    for each in (copy.deepcopy(program), program.run_decompositions()):
        torch.testing.assert_close(each.module()(*args, **kwargs), model(*args, **kwargs))


def test_it_takes_torch_exports_ways_to_declare_sizes():
    class Sum(nn.Module):
        def forward(self, *parts, **more):
            return sum(each.sum() for each in (*parts, *more.values()))

    n, args, kwargs = Dim("n"), (torch.rand(3), torch.rand(6)), {"last": torch.rand(4)}
    collection = torch.export.ShapesCollection()
    collection[args[0]], collection[args[1]], collection[kwargs["last"]] = [n], [2 * n], [Dim.DYNAMIC]
    for declared in ({"parts": ([n], [2 * n]), "more": {"last": [Dim.AUTO]}}, collection):
        module = symshape.export(Sum(), args, kwargs, dynamic_shapes=declared, strict=False).module()
        assert module(torch.ones(5), torch.ones(10), last=torch.ones(9)) == 24


def test_a_range_is_enforced_at_both_ends():
    program = symshape.export(lambda x: x * 2, (torch.rand(4),), dynamic_shapes=({0: Dim("n", min=1, max=8)},))
    for n in (0, 9):
        with pytest.raises((RuntimeError, AssertionError)):
            reloaded(program).module()(torch.rand(n))


def doubled_if_long(x):
    return x * 2 if len(x) > 3 else x.flip(0)


def test_it_explores_unless_told_not_to_and_then_names_the_condition():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        whole = symshape.export(doubled_if_long, (torch.rand(5),), dynamic_shapes=N)
    with pytest.warns(UserWarning, match=r"ONNX drops asserts.*\n  n >= 4 at .*test_export.py"):
        one_path = symshape.export(doubled_if_long, (torch.rand(5),), dynamic_shapes=N, explore=False)
    x = torch.rand(2)
    torch.testing.assert_close(reloaded(whole).module()(x), x.flip(0))
    with pytest.raises(RuntimeError, match="n >= 4"):
        reloaded(one_path).module()(x)


@pytest.mark.parametrize("decompose", [False, True])
def test_a_view_after_a_branch_meets_the_strides_that_it_expects(decompose):
    def function(x):
        heads = (x.cos() if x.sum() > 0 else x.sin()).transpose(1, 2)
        heads = heads * 2 if len(x) > 2 else heads + 1
        return heads.transpose(1, 2).view(len(x), -1)

    program = symshape.export(function, (torch.rand(3, 4, 5),), dynamic_shapes=N, decompose=decompose)
    for x in (torch.rand(4, 4, 5), -torch.rand(2, 4, 5)):
        torch.testing.assert_close(reloaded(program).module()(x), function(x))


def test_sizes_that_float32_rounds_are_exact():
    def function(x):
        return x.new_ones((torch.tensor(len(x)) * 0.1).ceil().long())

    module = reloaded(symshape.export(function, (torch.rand(7),), dynamic_shapes=N)).module()
    assert [len(module(torch.rand(n))) for n in range(1, 200)] == [
        len(function(torch.rand(n))) for n in range(1, 200)
    ]


def test_a_size_that_chooses_by_another_choice_loads():
    function = lambda x, start: x.narrow(0, start, 2)  # noqa: E731
    program = symshape.export(
        function, (torch.rand(5), torch.tensor(1)), dynamic_shapes=(*N, None), decompose=True
    )
    assert reloaded(program).module()(torch.arange(9.0), torch.tensor(-3)).tolist() == [6, 7]


def test_a_write_to_an_object_is_named():
    log = {}
    with pytest.warns(UserWarning, match=r"does not make the function's writes.*\n  log"):
        symshape.export(lambda x: log.update(last=x + 1), (torch.rand(2),))


def test_what_it_cannot_hold_is_refused_before_a_file_is_written(tmp_path):
    generator = torch.Generator()
    traced = symshape.trace(lambda x: x + torch.rand(2, generator=generator), (torch.rand(2),))
    with pytest.raises(symshape.UnsupportedError, match=r"generator, which is a torch\.Generator"):
        traced.save(tmp_path / "model.pt2")
    with pytest.raises(symshape.InputError, match=r"torch\.onnx\.export"):
        traced.save(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="dynamic_shape"):
        symshape.export(torch.sin, (torch.rand(2),), dynamic_shape=N)


def test_a_trace_and_its_graph_module_go_to_propagate_check_and_fold():
    traced, pair = (
        symshape.trace(pad_together, images((37, 50), (20, 70)), IMAGE_SIZES),
        images((3, 4), (65, 2)),
    )
    for program in (traced, traced.graph_module):
        report = symshape.propagate(program, dims={"h0": 33, "h1": 2, "w0": 1, "w1": 5})
        assert report["values"][report["outputs"][0]]["sizes"] == [2, 3, 64, 32]
        assert [each["verdict"] for each in symshape.check(program)] == ["passed"]
        torch.testing.assert_close(symshape.fold(program)(*pair), pad_together(*pair))


def test_folding_a_graph_module_removes_its_reads():
    class Rows(nn.Module):
        def forward(self, x):
            return x.new_ones(torch.full((), x.shape[0]).mul(2).item())

    module = torch.export.export(Rows(), (torch.rand(4),), dynamic_shapes=({0: Dim.DYNAMIC},)).graph_module
    folded = symshape.fold(module)
    assert reads(module) and not reads(folded) and folded(torch.rand(7))[0].shape == (14,)
