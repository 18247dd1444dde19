import textwrap

import pytest

from command import conditions, data_symbols, report_of, sizes, symshape


@pytest.fixture
def write(tmp_path):
    """Writes a module whose forward() has these inputs and body, with a subgraph for each keyword."""

    def write(inputs, body, **subgraphs):
        def function(parameters, lines):
            return (
                f"def forward(self, {parameters}):\n"
                + textwrap.indent(lines.replace("; ", "\n"), "    ")
                + "\n"
            )

        text = function(inputs, body)
        for name, (parameters, lines) in subgraphs.items():
            text += f"class {name}(torch.nn.Module):\n" + textwrap.indent(function(parameters, lines), "    ")
        path = tmp_path / "program.py"
        path.write_text("class GraphModule(torch.nn.Module):\n" + textwrap.indent(text, "    "))
        return path

    return write


def cond(write, predicate, then, otherwise, after="pass_through = result"):
    body = (
        f"both = torch.ops.higher_order.cond({predicate}, self.yes, self.no, (x,)); result = both[0]; {after}"
    )
    return write(
        'x: "f32[n]"',
        body + "; return (result,)",
        yes=("x", f"return ({then},)"),
        no=("x", f"return ({otherwise},)"),
    )


def test_a_branch_may_assume_its_own_condition(write):
    report = report_of(cond(write, "x.size(0) >= 4", "x[3:4]", "x[:1]"))
    assert sizes(report) == [1] and not report["conditions"]


def test_a_branch_leaks_no_fact(write):
    report = report_of(cond(write, "x.size(0) >= 4", "x[3]", "x[0]", after="later = x[:4]"))
    assert sizes(report, "later") == ["min(n, 4)"]


def test_a_condition_in_a_branch_is_an_implication(write):
    report = report_of(cond(write, "x.size(0) >= 4", "x.view(2, -1).sum()", "x.sum()"))
    assert conditions(report, "required") == ["n <= 3 or n%2 == 0"]


@pytest.mark.parametrize("n", [2, 9])
def test_differing_results_merge(write, n):
    path = cond(write, "x.size(0) > 5", "x[:5] + 1", "x.repeat(2)")
    assert eval(sizes(report_of(path))[0], {"n": n}) == (5 if n > 5 else 2 * n)


def test_results_that_differ_by_data_merge_over_one_symbol(write):
    report = report_of(cond(write, "x.sum() > 0", "x.new_ones(3)", "x.new_ones(7)"))
    assert sizes(report) == ["3 if u0 >= 1 else 7"]


def test_a_decided_condition_selects_its_branch(write):
    report = report_of(cond(write, "torch.tensor(x.size(0)) > 0", "x.new_ones(3)", "x.view(0, 0, 5)"))
    assert sizes(report) == [3] and not report["conditions"]


def test_a_branch_that_always_fails_must_not_be_taken(write):
    report = report_of(cond(write, "x.size(0) > 5", "x.new_ones(2) @ x.new_ones(3)", "x.sum()"))
    assert conditions(report, "required") == ["n <= 5"]


def test_branches_of_other_dtypes_are_refused(write):
    assert "dtypes differ" in report_of(cond(write, "x.sum() > 0", "x + 1", "x.double()"))["error"]["message"]


def loop(write, test, step):
    loop = "torch.ops.higher_order.while_loop(self.test, self.step, (torch.tensor(0), x), ())"
    body = f"last = {loop}; result = last[1]"
    return write(
        'x: "f32[n, 3]"',
        body + "; return (result,)",
        test=("i, x", f"return {test}"),
        step=("i, x", f"return (i + 1, {step})"),
    )


def test_a_loop_of_known_length_is_followed(write):
    assert sizes(report_of(loop(write, "i < 3", "torch.cat([x, x])"))) == ["8*n", 3]


def test_a_loop_on_data_keeps_the_sizes_that_it_does_not_change(write):
    report = report_of(loop(write, "x.sum() < 100", "torch.cat([x, x.abs() + 1])"))
    assert sizes(report)[0] in data_symbols(report) and sizes(report)[1] == 3


@pytest.mark.parametrize(
    ("dtype", "enabled", "expected"), [("torch.bfloat16", True, "bfloat16"), ("None", False, "float32")]
)
def test_an_autocast_region_ends_with_its_subgraph(write, dtype, enabled, expected):
    body = (
        f"inner = torch.ops.higher_order.wrap_with_autocast('cpu', {dtype}, {enabled}, False, self.region, x)"
    )
    path = write(
        'x: "f32[n, n]"',
        body + "; inside = inner[0]; outside = x @ x; return (inside,)",
        region=("x", "return (x @ x,)"),
    )
    values = report_of(path)["values"]
    assert (values["inside"]["dtype"], values["outside"]["dtype"]) == (expected, "float32")


def test_real_kernels_take_the_same_paths(write):
    pytest.importorskip("torch")
    for n in (2, 9):
        symshape("run", "--verify", f"--dim=n={n}", cond(write, "x.size(0) > 5", "x[:5] + 1", "x.repeat(2)"))
    grown = symshape(
        "run", "--verify", "--dim=n=1", loop(write, "x.abs().sum() < 100", "torch.cat([x, x.abs() + 1])")
    )
    assert "result: f32[32, 3]" in grown.stdout or "result: f32[16, 3]" in grown.stdout
