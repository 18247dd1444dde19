"""Programs that are recorded, changed and called through the C API, against eager."""

import runpy

import pytest

from command import program
from embedding import Context, Refusal
from oracle import torch


@pytest.fixture
def cx():
    recorder = Context()
    recorder.symbol("n", 6)
    return recorder


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def saved(recorded, tmp_path):
    recorded.do("save", str(tmp_path / "saved.py"))
    return runpy.run_path(tmp_path / "saved.py")["GraphModule"]()


def test_a_recorded_program_serves_other_sizes_before_and_after_folding(cx, tmp_path):
    x, weight = cx.input("x", "[n, 4]"), cx.input("weight", "[3, 4]")
    rows = cx.apply("aten.mul", cx.apply("torch.tensor", cx.get(x, "sizes", 0)), 2)
    y = cx.apply("aten.relu", cx.apply("aten.linear", x, weight))
    recorded = cx.program(cx.apply("Tensor.view", cx.apply("torch.cat", [y, y]), [rows, -1]))
    assert "python.tensor.default" in recorded.targets()
    w = torch.randn(3, 4)
    for is_folded in (False, True):
        for n in (6, 1, 9, 9, 9):
            x = torch.randn(n, 4)
            expected = torch.nn.functional.linear(x, w).relu().repeat(2, 1)
            assert_same(recorded(x, w), expected)
        recorded.do("fold", None, None)
        assert is_folded or "python.tensor.default" not in recorded.targets()
    assert_same(saved(recorded, tmp_path)(x, w), expected)


def test_each_choice_and_range_is_checked_in_the_program_and_in_its_file(tmp_path):
    cx = Context()
    cx.symbol("n", 6, least=2, most=20)
    assert cx.choose("n % 2 == 0")  # before any input gives n
    x = cx.input("x", "[n]")
    cx.do("require", "n != 8")
    recorded = cx.program(cx.apply("aten.neg", x))
    module = saved(recorded, tmp_path)
    assert_same(recorded(torch.ones(4)), module(torch.ones(4)))
    for n in (0, 5, 8, 22):
        with pytest.raises(Refusal, match=r"n is|this program"):
            recorded(torch.ones(n))
        with pytest.raises(RuntimeError, match="this program"):
            module(torch.ones(n))


def test_what_a_rule_has_assumed_is_checked(cx):
    pieces = cx.apply("aten.split", cx.input("x", "[n]"), 4)
    recorded = cx.program(cx.make("item", pieces, 1))
    x = torch.arange(7.0)
    assert_same(recorded(x), x[4:])
    assert recorded(x).data_ptr() == x[4:].data_ptr()
    with pytest.raises(Refusal, match="assumes"):
        recorded(torch.arange(9.0))


def test_sizes_from_data_are_followed_and_guarded(cx):
    x = cx.input("x", "[n]")
    kept = cx.apply("aten.masked_select", x, cx.apply("aten.gt", x, 0))
    count = cx.get(kept, "sizes", 0)
    cx.do("observe", count, 2)
    assert cx.choose("u0 < 4")
    recorded = cx.program([cx.apply("torch.zeros", [count]), cx.apply("operator.add", count, 1), None])
    zeros, number, nothing = recorded(torch.tensor([1.0, -1, 2, 3]), n_outputs=3)
    assert (zeros.shape, number.item(), nothing) == ((3,), 4, None)
    with pytest.raises(Refusal, match="assumes u0 <= 3"):
        recorded(torch.ones(4), n_outputs=3)


def test_given_elements_are_checked(cx):
    x, sizes = cx.input("x", "[n]"), cx.input("sizes", "[2]", "int64")
    cx.do("set_elements", sizes, "[n, 3]")
    y = cx.apply("Tensor.new_ones", x, cx.apply("Tensor.tolist", sizes))
    assert cx.text(y) == "f32[n, 3]"
    recorded = cx.program(y)
    for _ in range(2):
        assert recorded(torch.ones(5), torch.tensor([5, 3])).shape == (5, 3)
        with pytest.raises(Refusal, match="assumes"):
            recorded(torch.ones(5), torch.tensor([5, 4]))
        recorded.do("fold", None, None)


def test_a_failed_call_records_nothing(cx):
    x = cx.input("x", "[n, 2]")
    before = cx.program(x).targets()
    with pytest.raises(Refusal, match="2 and 3"):
        cx.apply("aten.mm", x, cx.input("w", "[3, 3]"))
    with pytest.raises(Refusal, match="neither an input"):
        cx.apply("aten.add", x, cx.tensor("[n, 2]"))
    assert sorted(cx.program(x).targets()) == sorted([*before, "input"])


def test_a_condition_that_the_program_cannot_check_is_refused(cx):
    x = cx.input("x", "[3]")
    cx.choose("n > 2")
    with pytest.raises(Refusal, match="rests on n >= 3"):
        cx.program(x)


def test_writes_reach_the_callers_memory_until_the_program_is_functionalized(cx):
    x, y = cx.input("x", "[n]"), cx.input("y", "[n]")
    cx.apply("aten.add_", cx.apply("aten.slice", x, 0, 1), 1)
    recorded = cx.program(cx.apply("aten.mul", x, y))
    x, y = torch.zeros(3), torch.full((3,), 5.0)
    assert recorded(x, y).tolist() == [0, 5, 5] and x.tolist() == [0, 1, 1]
    assert recorded.functionalize() == "['x']"
    product, last = recorded(x, y, n_outputs=2)
    assert (product.tolist(), last.tolist(), x.tolist()) == ([0, 10, 10], [0, 2, 2], [0, 1, 1])
    with pytest.raises(Refusal, match="x and y overlap"):
        recorded(x, x, n_outputs=2)


@pytest.mark.parametrize(
    ("x", "k", "cause"),
    [
        (torch.ones(4, 2, dtype=torch.float64), 2, "x: it must be float32 of rank 2 on cpu, but is float64"),
        (torch.ones(4, 3), 2, "x: size 1 is 3, but must be 2"),
        (torch.ones(2, 4).t(), 2, "x: stride 0 is 1, but must be 2"),
        (torch.ones(6, 2), 2, "k: it is 2, but must be n, which is 3"),
        (torch.ones(4, 2), 2.0, "k: it is a number"),
        (torch.ones(0, 2), 0, "n is 0, but must be at least 1"),
    ],
)
def test_inputs_that_the_program_was_not_made_for_are_refused(cx, x, k, cause):
    recorded = cx.program(cx.apply("aten.mul", cx.input("x", "[2*n, 2]"), cx.make("input", "k", cx.value("n"))))
    assert_same(recorded(torch.ones(6, 2), torch.tensor(3)), torch.full((6, 2), 3.0))
    with pytest.raises(Refusal, match=cause):
        recorded(x, torch.tensor(k))


def test_the_counts_of_inputs_and_outputs_are_checked(cx):
    recorded = cx.program(cx.apply("aten.neg", cx.input("x", "[n]")))
    with pytest.raises(Refusal, match="takes 1 inputs, but is given 0"):
        recorded()
    with pytest.raises(Refusal, match="given 1 outputs, and not 2"):
        recorded(torch.ones(2), n_outputs=2)


def test_declared_strides_may_be_symbols(cx):
    cx.symbol("step", 3)
    recorded = cx.program(cx.apply("aten.clone", cx.input("x", "[n]", "float32", "[step]")))
    assert_same(recorded(torch.arange(8.0)[::2]), torch.arange(8.0)[::2])


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint8", "int64", "uint32", "float16", "bfloat16", "complex64", "float8_e5m2"]
)
def test_each_dtype_passes_through_dlpack(cx, dtype):
    x = torch.tensor([0, 1, 1]).to(getattr(torch, dtype))
    found = cx.program(cx.apply("aten.clone", cx.input("x", "[n]", dtype)))(x)
    assert found.dtype == x.dtype and found.tolist() == x.tolist()


def test_a_lazy_conjugate_comes_out_resolved(cx):
    recorded = cx.program(cx.apply("aten.conj", cx.input("x", "[n]", "complex64")))
    assert recorded(torch.tensor([1 + 2j])).tolist() == [1 - 2j]


def test_an_output_outlives_later_calls_and_the_program(cx):
    recorded = cx.program(cx.apply("aten.exp", cx.apply("aten.mul", cx.input("x", "[n]"), 2)))
    results = [recorded(torch.full((3,), float(i))) for i in range(4)]
    del recorded
    assert_same(torch.stack(results), (torch.arange(4.0) * 2).exp()[:, None].expand(4, 3))


def test_an_archive_brings_its_weights_and_keeps_its_buffers(tmp_path):
    class Counting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 2)
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x):
            return self.layer(x).repeat(1, (torch.tensor(x.shape[0]) + 1).item()) * self.calls.add_(1)

    model, path = Counting(), tmp_path / "model.pt2"
    shapes = ({0: torch.export.Dim("n", max=9)},)
    torch.export.save(torch.export.export(model, (torch.ones(3, 4),), dynamic_shapes=shapes), path)
    model.calls.zero_()
    loaded = Context(records=False).load(path)
    assert loaded.targets().count("stored") == 3
    for n in (3, 5, 5):
        x = torch.randn(n, 4)
        assert_same(loaded(x), model(x).detach())
        loaded.do("fold", None, None)
    with pytest.raises(Refusal, match="must be at most 9"):
        loaded(torch.ones(10, 4))
    loaded.do("save", str(tmp_path / "folded.pt2"))
    assert_same(torch.export.load(tmp_path / "folded.pt2").module()(x), model.layer(x).repeat(1, 6))
    loaded.functionalize()
    with pytest.raises(Refusal, match="no signature"):
        loaded.do("save", str(tmp_path / "folded.pt2"))


def test_a_kernels_error_names_its_node(tmp_path):
    (tmp_path / "program.py").write_text(program("x: f32[n]; i: i64[1]", "aten.index_select(x, 0, i)"))
    loaded = Context(records=False).load(tmp_path / "program.py")
    with pytest.raises(Refusal, match=r"(?s)out of .*index_select"):
        loaded(torch.ones(2), torch.tensor([7]))
    assert loaded(torch.ones(2), torch.tensor([1])).tolist() == [1]
