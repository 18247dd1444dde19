"""trace(..., explore=True)."""

import contextlib
import io
import itertools
import sys
import warnings

import pytest
import symshape

from tracing import assert_compiles, assert_traces, conditions, described, torch

# isort: split
from branching_programs import judge  # It imports torch, without which `tracing` skips this file.

N = ({0: "n"},)
INPUTS = [torch.arange(n * 2.0).view(n, 2).cos() * scale for n in (4, 1, 2, 9) for scale in (1, -3, 0)]


def explored(function, dynamic_shapes=N):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return symshape.trace(function, (INPUTS[0].clone(),), dynamic_shapes, explore=True)


def assert_serves_all(function, dynamic_shapes=N):
    traced = explored(function, dynamic_shapes)
    assert not conditions(traced, "assumed")
    for x in INPUTS:
        found, expected = (described((each(given := x.clone()), given), {}) for each in (traced, function))
        assert found == expected
    return traced


def count_conds(traced):
    graphs = (each.graph for each in traced.graph_module.modules())
    return sum(getattr(node.target, "__name__", "") == "cond" for graph in graphs for node in graph.nodes)


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_generated_programs_do_what_they_do_eagerly(first):
    assert [judge(seed) for seed in range(first, first + 30)].count("whole") >= 28


def test_sides_that_differ_in_sizes_writes_and_returns():
    def function(x):
        if x.sum() < 0:
            x.neg_()
            x = x[x[:, 0] > 1]
        if x.shape[0] == 0:
            return x.new_ones(1, 2), True
        return x / x.shape[0], False

    assert_serves_all(function)


def test_results_of_different_kinds():
    def function(x):
        if x.sum() == 0:
            return {"found": None}
        return {"found": (x.squeeze(0), "some") if x.max() > 1 else x.long().sum()}

    with pytest.raises(symshape.UnsupportedError, match="depends on a branch"):
        assert_serves_all(function).graph_module(INPUTS[0])


def test_an_attribute_that_one_side_gives_another_kind():
    class Tracker:
        def __init__(self):
            self.best, self.mode = 0, "idle"

        def __call__(self, x):
            if x.max() > 1:
                self.best, self.mode = x.max(), "busy"
            return x + 1

    traced = explored(tracker := Tracker())
    traced(INPUTS[0])
    assert (type(tracker.best), tracker.mode) == (int, "idle")
    traced(INPUTS[0] * 5)
    assert (tracker.best.item(), tracker.mode) == (5, "busy") and not conditions(traced, "assumed")


def test_independent_branches_take_a_run_each():
    def function(x):
        for i in range(20):
            x = x.sin() * i if x.max() > 0.5 else x + 1
        return x

    traced = assert_serves_all(function)
    assert count_conds(traced) == 20 and traced._runner.recording.n_runs == 21


def test_sides_meet_where_the_variables_that_they_differ_in_are_dead():
    def function(x):
        for _ in range(8):
            mode = "max" if x.sum() > 0 else None
            extra = [x.amax(0)] if mode else []
            x = sum(extra, x).cos()
        return x

    assert count_conds(assert_serves_all(function)) == 8


@pytest.mark.parametrize("make", [iter, lambda items: (each for each in items), enumerate])
def test_an_iterator_that_one_side_advances_is_no_join(make):
    def function(x):
        numbers = make([1, 20, 300])
        if x.sum() > 0:
            next(numbers)
        return x + len(list(numbers))

    assert_serves_all(function)


def test_a_value_on_the_interpreters_stack_is_no_join():
    def mode_of(x):
        with torch.no_grad():
            mode = "up" if x.sum() > 0 else "down"
            return mode + "!"

    assert_serves_all(lambda x: x + len(mode_of(x)) + len([1 for row in (x, -x) if row.max() > 1]))


def test_an_object_that_only_a_caller_holds_is_part_of_the_state():
    def note(items, x):
        if x.sum() > 0:
            items.append(x)
        x = x + 1
        return len(x)

    def function(x):
        return x * sum(map(len, sorted([[]], key=lambda items: note(items, x))))

    assert_serves_all(function)


def test_a_tensor_that_is_another_on_one_side_alone():
    def function(x):
        y = x if x.sum() > 0 else x.clone()
        y[0] = 5
        return x + (y is x)

    assert_serves_all(function)


def test_a_number_that_is_pinned_in_a_side_is_free_after_it():
    def function(x):
        n = x.shape[0]
        if n <= 2:
            x = x + {1: 10, 2: 20}[n]
        return x * n

    assert_serves_all(function)


def test_a_side_whose_error_is_caught_further_out():
    def check(x):
        if x.sum() < 0:
            raise ValueError
        return x + 1

    def function(x):
        with contextlib.suppress(ValueError):
            x = check(x)
        return x * 2

    assert_serves_all(function)


def test_a_side_that_serves_for_both_stands_alone():
    def function(x):
        first = x[:1] if x.shape[0] > 1 else x
        if x.shape[0] % 4:
            x = torch.nn.functional.pad(x, (0, 0, 0, -x.shape[0] % 4))
        return x * first

    assert count_conds(assert_serves_all(function)) == 0


@pytest.mark.parametrize("use", [lambda x: x, lambda x: x.add_(1) * 2])
def test_a_copy_on_one_side_stays_where_it_can_be_told(use):
    def function(x):
        if x.shape[0] % 4:
            x = torch.nn.functional.pad(x, (0, 0, 0, -x.shape[0] % 4))
        return use(x)

    assert count_conds(assert_serves_all(function)) == 1


def test_a_merged_number_whose_value_is_needed_has_a_side_for_each():
    def function(x):
        rate = 0.25 if x.sum() > 0 else 100.0
        return x + len(str(rate))

    assert_serves_all(function)


def test_each_number_of_chunks_has_a_side():
    assert_serves_all(lambda x: torch.stack([each.sum() for each in x.chunk(3)]))


@pytest.mark.parametrize(
    "read",
    [
        lambda x, k: torch.arange(k).cos(),
        lambda x, k: torch.full((2,), k),
        lambda x, k: x.add(x, alpha=k),
    ],
)
def test_a_branch_may_rest_on_a_tensor_that_was_read_as_a_number(read):
    assert_serves_all(lambda x: x + 1 if read(x, (x > 0).sum()).sum() > 2 else x * 2)


def test_a_bounded_loop_serves_each_count():
    def function(x):
        return torch.stack([row * i for i, row in enumerate(x)])

    assert_serves_all(function, ({0: torch.export.Dim("n", min=1, max=9)},))


def test_a_loop_without_a_bound_stays_a_condition():
    def function(x):
        while x.abs().max() > 0.9:
            x = x / 2
        return x

    traced = explored(function)
    torch.testing.assert_close(traced(INPUTS[0] * 1000), function(INPUTS[0] * 1000))
    with pytest.raises(symshape.ConditionError, match="loop without a bound"):
        traced(INPUTS[0] * 1e20)


def test_what_another_side_reads_is_guarded():
    settings = {"gain": 2}

    def amplify(x):
        return x * settings["gain"]

    traced = explored(lambda x: x if x.sum() > -9 else amplify(x))
    assert torch.equal(traced(-torch.ones(9, 2)), torch.full((9, 2), -2.0))
    settings["gain"] = 3
    with pytest.raises(symshape.ConditionError, match="gain"):
        traced(-torch.ones(9, 2))


def test_a_side_with_an_effect_on_the_world_is_not_run(capsys):
    def function(x):
        if x.isnan().any():
            warnings.warn("not a number", stacklevel=1)
            print("diverged")
        if x.shape[0] > 8:
            raise ValueError
        return x + 1

    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        traced = symshape.trace(function, (INPUTS[0],), N, explore=True)
    assert not given and not capsys.readouterr().out and "n <= 8" in conditions(traced, "required")
    with pytest.raises(symshape.ConditionError, match=r"on its other side.*print"):
        traced(torch.full((1, 2), torch.nan))


def test_sides_that_leave_lasting_objects_different_stay_a_condition():
    notes = []

    def function(x):
        if x.sum() > 9:
            notes.append("large")
        return x * 2 if x.shape[0] > 2 else x

    traced = explored(function)
    torch.testing.assert_close(traced(INPUTS[3]), INPUTS[3])
    with pytest.raises(symshape.ConditionError, match="its sides leave"):
        traced(torch.ones(9, 2))
    assert not notes


def test_paths_that_never_join_end_with_the_budget(monkeypatch):
    monkeypatch.setattr("symshape._capture.script.MAX_WORK_OF_BRANCH", 3000)

    def function(x):
        signs = ""
        for i in range(30):
            signs += "+" if x[0, 0] * i > 9 else "-"
        return x * signs.count("+")

    traced = explored(function)
    torch.testing.assert_close(traced(INPUTS[0]), function(INPUTS[0]))
    assert "too many paths" in traced.report["conditions"][0]["why"]


def test_a_backward_pass_has_both_sides():
    def function(x):
        x = x.detach().requires_grad_()
        y = x.exp() if x.sum() > 0 else x * x
        return torch.autograd.grad(y.sum(), x)[0]

    assert_serves_all(function)


def test_compile_ends_with_one_graph_for_all_outcomes():
    def function(*xs):
        return [x + 1 if x.sum() > 0 else x * 2 for x in xs]

    calls = [
        lambda _, signs=signs: tuple(torch.ones(2) * sign for sign in signs)
        for signs in itertools.product((1, -1), repeat=4)
    ]
    assert_compiles(lambda: (function, None), *calls, traces=1)


def test_progress_is_shown_on_a_terminal_alone(monkeypatch):
    monkeypatch.setattr("symshape._capture.exploration.SILENT_SECONDS", 0)
    for is_terminal in (True, False):
        monkeypatch.setattr(
            sys, "stderr", type("Stream", (io.StringIO,), {"isatty": lambda _, t=is_terminal: t})()
        )
        explored(lambda x: x if x.sum() > 0 else -x)
        assert ("exploring, run 1" in sys.stderr.getvalue()) == is_terminal


# Branches that need no exploring


def test_max_and_min_of_elements_are_formulas():
    def function(x, box):
        start, end = max(box[0], 0), min(box[1] + 1, x.shape[0])
        return x[start:end] + (end - start), torch.zeros(max(end - start, 1))

    boxes = ((INPUTS[9], torch.tensor(box)) for box in ([2, 5], [-4, 3], [1, 20]))
    assert_traces(function, (*N, None), *boxes)


@pytest.mark.parametrize("use", [lambda n: n, lambda n: (n + 1) / 3, lambda n: isinstance(n * 2, int)])
def test_the_max_of_an_element_is_an_int_where_that_shows(use):
    calls = (lambda _, n=n: (torch.tensor([n]),) for n in (3, -3))
    assert_compiles(lambda: (lambda box: use(max(box[0], 0)), None), *calls)


def test_views_of_a_contiguous_copy_serve_one_row():
    assert_traces(
        lambda x: x[:, 1:].contiguous().view(-1).view(1, -1), N, (torch.rand(4, 3),), (torch.rand(1, 3),)
    )


def test_sizes_with_different_names_broadcast_either_way():
    pairs = ((torch.rand(n, 3), torch.rand(m, 3)) for n, m in ((4, 4), (1, 5), (6, 1), (1, 1)))
    assert_traces(lambda x, y: (x * y).flatten()[2:], ({0: "n"}, {0: "m"}), *pairs)


def layered(n_layers, differs_at):
    def function(x):
        for layer in range(n_layers):
            is_causal = len(x) > 1 and layer == differs_at
            x = x.cumsum(0) + 1 if is_causal else x * 0.5 + layer
        return x

    return function


def test_a_question_that_each_layer_asks_in_vain_takes_no_more_runs_for_more_layers():
    traces = [symshape.trace(layered(n, None), (torch.rand(3),), ({0: "n"},), explore=True) for n in (3, 30)]
    assert traces[0]._runner.recording.n_runs == traces[1]._runner.recording.n_runs
    assert not list(traces[1].graph_module.children())
    torch.testing.assert_close(traces[1](torch.ones(1)), layered(30, None)(torch.ones(1)))


def test_a_layer_in_which_the_answer_matters_still_gets_a_cond_of_its_own():
    function = layered(6, differs_at=4)
    traced = symshape.trace(function, (torch.rand(3),), ({0: "n"},), explore=True)
    for x in (torch.rand(1), torch.rand(5)):
        torch.testing.assert_close(traced(x), function(x))
    sides = list(traced.graph_module.children())
    assert len(sides) == 2 and all(len(side.graph.nodes) < 6 for side in sides)
