"""The cost of small programs, against figures that are worked out beside them."""

import functools
import json
import math
import resource

import pytest

from command import cost, cost_of, program, symshape


def at(quantity, **symbols):
    return eval(str(quantity["formula"]), {"math": math}, symbols)


def control(call, **subgraphs):
    """A module over x: f32[n, 8] and w: f32[8, 8], whose subgraphs are each (parameters, body)."""
    text = "class GraphModule(torch.nn.Module):\n"
    lines = program("x: f32[n, 8]; w: f32[8, 8]; k: i64[]", call).splitlines()
    text += "".join(f"    {line}\n" for line in lines)
    for name, (parameters, statements) in subgraphs.items():
        text += f"\n    class {name}(torch.nn.Module):\n        def forward(self, {parameters}):\n"
        text += "".join(f"            {line}\n" for line in statements.split("; "))
    return text


def cost_of_text(tmp_path, text, *flags):
    (tmp_path / "graph.py").write_text(text)
    return cost_of(tmp_path / "graph.py", *flags)


def test_a_view_is_counted_once_and_keeps_its_storage_alive():
    report = cost("x: f32[n, 4]", "a = x.sin()\nrow = a[0]\nb = x.cos()\nb.view(-1).t().sum() + row")
    assert report["peak_bytes"]["formula"] == "48*n + 4"
    assert report["input_bytes"]["formula"] == "16*n"


def test_a_value_dies_at_its_last_use_and_in_place_calls_take_nothing():
    assert cost("x: f32[n]", "x.sin().cos().exp().log()")["peak_bytes"]["formula"] == "12*n"
    assert cost("x: f32[n]", "x.sin().cos_().exp_()")["peak_bytes"]["formula"] == "8*n"


def test_an_expanded_input_takes_only_its_storage():
    assert cost("x: f32[n, 8][0, 1]", "x.t()")["peak_bytes"]["formula"] == 32


def test_an_out_that_is_resized_grows():
    assert cost("x: f32[n]", "torch.sin(x, out=torch.empty(0))")["peak_bytes"]["formula"] == "8*n"


def test_flops_past_64_bits_are_exact():
    size, inputs = 3_000_001, "a: bf16[n, n]"
    assert cost(inputs, "a @ a", f"--dim=n={size}")["flops"] == {"formula": 2 * size**3, "value": 2 * size**3}
    assert cost(f"a: bf16[{size}, {size}]", "a @ a", "--dynamic")["flops"]["value"] == 2 * size**3 > 2**64


def test_the_peak_keeps_only_the_cases_that_are_greatest_somewhere():
    body = "a = x.repeat(8)\nb = x.repeat(3)\nc = y.repeat(2)\nd = torch.cat([x, x, x, x, y])\nreturn ()"
    assert cost("x: u8[n]; y: u8[m]", body)["peak_bytes"]["formula"] == "max(8*n, 2*m) + n + m"
    body = "a = x[::2].sin()\nb = x.sum(1)\nc = x.sin()\nreturn ()"
    assert cost("x: f32[n, m]", body)["peak_bytes"]["formula"] == "8*n*m"


@pytest.mark.parametrize("sizes", [(1, 1, 1), (1, 3, 70), (5, 64, 2), (2, 33, 33)])
def test_the_peak_formula_is_the_peak_at_any_size(sizes):
    inputs = "x: f32[n, 2, h, w]; a: f32[6, 2, 3, 3]; b: f32[40, 6, 3, 3]; c: f32[90, 40, 1, 1]"
    body = (
        "F.conv2d(F.conv2d(F.conv2d(x, a, None, 2, 1).relu(), b, None, 2, 1).relu(), c, None, 2).mean((2, 3))"
    )
    dims = dict(zip("nhw", sizes, strict=True))
    bound = cost(inputs, body, *(f"--dim={name}={size}" for name, size in dims.items()))
    for field in ("peak_bytes", "flops"):
        assert at(cost(inputs, body)[field], **dims) == bound[field]["value"]


def test_a_size_from_data_stands_at_its_bound():
    report = cost("x: f32[n, 8]; m: b8[n]; w: f32[8, 2]", "x[m] @ w")
    assert report["flops"]["formula"] == "32*n" and report["upper_bound"]
    assert [size["at_most"] for size in report["data"].values()] == ["n"]


def test_a_size_that_data_shortens_takes_the_other_bound():
    body = "u = m.nonzero().size(0)\ntorch.ones(x.size(0) - u, 8) @ w"
    assert cost("x: f32[n]; m: b8[n]; w: f32[8, 2]", body)["flops"]["formula"] == "32*n"


def test_an_assert_bounds_a_size():
    body = "u = k.item()\naten._assert_scalar(2 * u <= x.size(0), 'no')\ntorch.zeros(u)"
    assert at(cost("x: u8[n]; k: i64[]", body)["peak_bytes"], n=11) == 11 + 8 + 4 * 5


def test_a_size_without_a_bound_is_said_to_have_none(tmp_path):
    report = cost_of_text(tmp_path, program("x: f32[n]; k: i64[]", "torch.zeros(k.item())"), "--dim=n=1")
    assert report["peak_bytes"] == {"formula": "4*u0 + 12", "value": None}
    assert report["data"]["u0"]["at_most"] is None
    assert "has no bound" in symshape("cost", tmp_path / "graph.py").stdout
    for flags in (["--fit=1GB", "--vary=n"], ["--plot", tmp_path / "plot.svg"]):
        assert "no bound" in symshape("cost", tmp_path / "graph.py", *flags, status=2).stderr
    assert not (tmp_path / "plot.svg").exists()


BRANCHES = {
    "once": ("x, w", "y = x @ w; return (y,)"),
    "twice": ("x, w", "y = x @ w; z = y @ w; return (z,)"),
}


def test_a_cond_costs_its_costlier_branch_unless_it_is_decided(tmp_path):
    text = control("torch.ops.higher_order.cond(x.size(0) > 4, self.once, self.twice, (x, w))[0]", **BRANCHES)
    report = cost_of_text(tmp_path, text)
    assert report["flops"]["formula"] == "256*n" and report["upper_bound"]
    assert report["peak_bytes"]["formula"] == "96*n + 264"
    decided = cost_of_text(tmp_path, text, "--dim=n=5")
    assert (decided["flops"]["value"], decided["peak_bytes"]["value"]) == (128 * 5, 64 * 5 + 264)
    assert not decided["upper_bound"]


def loop(limit):
    return control(
        "torch.ops.higher_order.while_loop(self.test, self.body, (torch.tensor(0), x), (w, k))[1]",
        test=("i, x, w, k", f"go = i < {limit}; return go"),
        body=("i, x, w, k", "j = i + 1; y = x @ w; return (j, y)"),
    )


def test_a_loop_costs_each_round_but_holds_only_two(tmp_path):
    report = cost_of_text(tmp_path, loop(5))
    assert report["flops"]["formula"] == "640*n" and not report["upper_bound"]
    assert report["peak_bytes"]["formula"] == f"96*n + {264 + 3 * 8}"


def test_a_loop_over_data_has_a_symbol_for_its_rounds(tmp_path):
    report = cost_of_text(tmp_path, loop("k"), "--dim=n=2")
    ((rounds, size),) = report["data"].items()
    assert report["flops"] == {"formula": f"256*{rounds}", "value": None} and size["at_most"] is None
    assert report["peak_bytes"]["value"] == 96 * 2 + 264 + 3 * 8


def test_an_autocast_region_makes_smaller_results(tmp_path):
    call = "torch.ops.higher_order.wrap_with_autocast('cpu', torch.bfloat16, True, None, self.twice, x, w)[0]"
    report = cost_of_text(tmp_path, control(call, twice=BRANCHES["twice"]))
    assert (report["flops"]["formula"], report["peak_bytes"]["formula"]) == ("256*n", "64*n + 264")


@pytest.mark.parametrize(
    ("inputs", "body", "budget", "size", "limit"),
    [
        ("x: f32[n]", "x.sin()", "1KiB", 128, "memory"),
        ("x: f32[n]", "x.sin()", "1023", 127, "memory"),
        ("x: f32[n]", "x.sin()", "1.5 GB", 187_500_000, "memory"),
        ("x: f32[n]", "x.view(-1, 24).sin()", "1KiB", 120, "memory"),
        ("x: f32[n]; t: f32[50]", "t.narrow(0, 0, x.size(0)) + x", "1GiB", 50, "conditions"),
        ("x: f32[n]; t: f32[50]", "t.narrow(0, 0, x.size(0) * x.size(0))", "1GiB", 7, "conditions"),
        ("x: f32[m]; y: f32[n]", "torch.dot(x, y)", "84", 10, "memory"),
        ("x: f32[n, 2]", "x.t().reshape(-1)", "31", 1, "memory"),
        ("x: f32[n]", "x.unfold(0, 9, 1).sin()", "71", None, "memory"),
    ],
)
def test_fit_gives_the_largest_size_that_fits_and_is_admitted(inputs, body, budget, size, limit):
    fit = cost(inputs, body, "--fit", budget, "--vary=n")["fit"]
    assert (fit["size"], fit["limit"]) == (size, limit)


def test_batch_is_the_first_size_where_no_symbol_has_that_name():
    fit = cost("x: f32[2, 10]", "x.sin()", "--dynamic", "--fit=800", "--vary=batch")["fit"]
    assert fit["at"] == {"x_size0": 10, "x_size1": 10} and fit["peak_bytes"] == 800


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--fit=1GiB"], "go together"),
        (["--fit=lots", "--vary=n"], "such as 24GiB"),
        (["--fit=-1GiB", "--vary=n"], "such as 24GiB"),
        (["--fit=99999999999TiB", "--vary=n"], "such as 24GiB"),
        (["--fit=1GiB", "--vary=q"], "the unbound ones are n, m"),
        (["--fit=1GiB", "--vary=n"], "--dim m="),
        (["--plot=plot.svg", "--dim=m=1"], "--dim n="),
        (["--plot=absent/plot.svg", "--dim=m=1", "--dim=n=1"], "absent/plot.svg"),
    ],
)
def test_bad_usage_of_cost_names_its_cause(tmp_path, flags, cause):
    (tmp_path / "graph.py").write_text(program("x: f32[n, m]", "x.sin()"))
    assert cause in symshape("cost", "graph.py", *flags, status=2, cwd=tmp_path).stderr


def test_a_wrong_program_and_a_miss_end_with_status_1(tmp_path):
    path = tmp_path / "graph.py"
    path.write_text(program("x: f32[n, 3]", "x @ x"))
    assert "No n fits in 1 B" in symshape("cost", path, "--fit=1", "--vary=n", status=1).stdout
    assert (
        json.loads(symshape("cost", "--json", "--dim=n=2", path, status=1).stdout)["error"]["kind"] == "shape"
    )


def test_the_peak_of_a_deep_training_step_has_few_cases_and_its_conditions(tmp_path):
    forward = [f"a{i + 1} = a{i}.relu()" for i in range(40)]
    backward = [f"g{i} = a{i}.T @ a{i + 1}" for i in reversed(range(40))]
    results = ", ".join(f"g{i}" for i in range(40))
    body = "\n".join(["x = a0.view(-1, 2, 64)", *forward, *backward, f"return ({results}, x)"])
    (tmp_path / "step.py").write_text(program("a0: f32[n, 64]", body))
    text = symshape("cost", tmp_path / "step.py").stdout
    peak = text[text.index("peak memory") :].split("\n\n")[0].splitlines()
    assert len(peak) <= 4 and "where" in peak[-1] and "(required)" in peak[-1]


def test_memory_is_linear_in_the_number_of_symbols(tmp_path):
    inputs = "; ".join(f"x{i}: f32[n{i}, 8]" for i in range(2000))
    lines = [f"y{i} = x{i}.relu().sum()" if i % 2 else f"y{i} = x{i}.relu()" for i in range(2000)]
    (tmp_path / "wide.py").write_text(program(inputs, "\n".join([*lines[::2], *lines[1::2], "return (y0,)"])))
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_AS, (300 << 20, 300 << 20))
    assert "the greatest of" in symshape("cost", tmp_path / "wide.py", preexec_fn=limit).stdout
