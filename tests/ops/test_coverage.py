import re
import subprocess
import sys

import pytest

from command import COMMAND, ROOT
from oracle import torch


@pytest.fixture(scope="module")
def table():
    command = [sys.executable, ROOT / "tools" / "operator_coverage.py", COMMAND]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_every_core_aten_operator_has_a_rule(table):
    if torch.__version__ >= "2.15":
        pytest.skip("the schemas are those of torch 2.14")
    ruled, core = re.search(r"Core ATen \| (\d+) \| (\d+)", table).groups()
    assert int(ruled) == int(core) > 150


def test_the_table_in_the_docs_is_current(table):
    # The Core ATen set differs between versions of torch.
    rows = [row for row in table.splitlines() if "Core" not in row or torch.__version__.startswith("2.14.")]
    assert set(rows) <= set((ROOT / "docs" / "operators.md").read_text().splitlines())
