"""The rules against the real kernels, on calls from the installed torch's OpInfo database."""

import itertools
import json
import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from command import ROOT, symshape
from older_torch import REFERENCE
from oracle import judge, torch
from recording import symbols_of

pytest.importorskip("expecttest")

ENTRIES, SAMPLES = (10000, 10000) if os.environ.get("SYMSHAPE_SLOW") == "1" else (300, 1)
BATCH = 2000

# The rules describe the reference's kernels. Each release changes a few, so others are allowed a small share.
DRIFT = 0.005

# The operators, what the difference looks like, and why it is there.
KNOWN_DIFFERENCES = [
    ("as_strided", "out of bounds for storage", "an input's annotation does not tell how large its storage is"),
    ("_scaled_mm_v2", "expected scale_", "the scales are not checked"),
    ("fft_ihfft[2n].out", "item0", "over one dimension the kernel empties `out` again"),
    ("(fft_ifft|diff|linalg_lstsq).out", "strides", "a resized `out` can have the strides of an inner step"),
    (
        "conv_transpose3d|convolution",
        "strides",
        "PyTorch's choice of back end decides whether 3-d is channels-last",
    ),
    (
        "conv_transpose|convolution",
        "really runs",
        "oneDNN alone gives a transposed convolution an empty result",
    ),
    ("linalg_lstsq", "item1", "gelsd and gelss give residuals only at full rank, which is assumed"),
]


def reports_of(paths, *flags):
    return map(json.loads, symshape("shapes", "--json", *flags, *paths, status=None).stdout.splitlines())


def judge_run(report, run):
    """Returns whether the report speaks for the run. Strides that became symbols have their example values."""
    symbols = report.get("symbols", {})
    dims = {name: symbol["hint"] for name, symbol in symbols.items() if symbol["origin"] == "input"}
    dims |= symbols_of(report, run["values"]) if report["ok"] else {}
    return judge(report, RuntimeError(run["error"]) if "error" in run else run["values"], dims)


def judge_case(case, static, dynamic, counts):
    for report in (static, dynamic):
        assert judge_run(report, case["example"]), "an assumed condition is false at the example"
    for run in case["others"]:
        try:
            counts["at other sizes" if judge_run(dynamic, run) else "outside the assumptions"] += 1
        except AssertionError as error:
            sizes = [value["sizes"] for name, value in run["values"].items() if name.startswith("a")]
            raise AssertionError(f"at {sizes}: {error}") from None


def judged(lines, folder, counts):
    """Gives each case that differs, with how."""
    with_schema = set(symshape("ops").stdout.split() + symshape("ops", "--missing").stdout.split())
    while cases := [json.loads(line) for line in itertools.islice(lines, BATCH)]:
        paths = [folder / f"{i}.py" for i in range(len(cases))]
        for path, case in zip(paths, cases, strict=True):
            path.write_text(case["program"])
        for case, static, dynamic in zip(cases, reports_of(paths), reports_of(paths, "--dynamic"), strict=True):
            if case["op"] not in with_schema:
                counts["skipped for want of a schema"] += 1
                continue
            counts["calls"] += 1
            try:
                judge_case(case, static, dynamic, counts)
            except AssertionError as error:
                yield case, str(error).partition("\n")[0]


def is_known(case, how):
    return any(re.match(f"aten.({name})", case["op"]) and sign in how for name, sign, _ in KNOWN_DIFFERENCES)


def test_rules_agree_with_the_kernels_at_the_example_and_at_other_sizes(tmp_path, capsys):
    drawn, counts = tmp_path / "calls.jsonl", Counter()
    command = [sys.executable, ROOT / "tests" / "opinfo.py", drawn, str(ENTRIES), str(SAMPLES)]
    unfinished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    with drawn.open() as lines:
        differences = list(judged(lines, tmp_path, counts))
    faults = [f"{how}\n{case['program']}" for case, how in differences if not is_known(case, how)]
    counts["known differences"], counts["faults"] = len(differences) - len(faults), len(faults)
    with capsys.disabled():
        print(f"\nOpInfo: {dict(counts)}; unfinished: {unfinished}")

    assert counts["calls"] > 5000 and len(unfinished) < 10
    assert counts["at other sizes"] > 4 * counts["outside the assumptions"]
    allowed = 0 if torch.__version__.startswith(f"{REFERENCE}.") else DRIFT * counts["calls"]
    assert len(faults) <= allowed, "\n".join(faults[:20])
