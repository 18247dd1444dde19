"""pip's three ways in. Each is tried in an environment of its own, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from command import ROOT
from tracing import torch

UNOPTIMISED = "-Csetup-args=-Doptimization=0"
SCRIPT = """
import importlib.resources, torch, symshape
assert symshape.__file__.startswith(__import__("sys").prefix)
assert importlib.resources.files(symshape).joinpath("py.typed").is_file()
assert symshape.trace(torch.relu, (torch.rand(2),), ({0: "n"},))(torch.ones(3)).tolist() == [1, 1, 1]
assert torch.compile(lambda x: x + 1, backend="symshape", fullgraph=True)(torch.ones(1)).item() == 2
"""


def output_of(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "way",
    ["wheel", pytest.param("checkout", marks=pytest.mark.slow), pytest.param("git", marks=pytest.mark.slow)],
)
def test_pip_installs_the_package_and_the_command(way, tmp_path):
    scripts = tmp_path / "environment" / "bin"
    output_of(sys.executable, "-m", "venv", scripts.parent, cwd=tmp_path)
    [packages] = scripts.parent.glob("lib/python*.*/site-packages")
    (packages / "torch.pth").write_text(str(Path(torch.__file__).parents[1]))
    source = f"git+file://{ROOT}" if way == "git" else ROOT
    if way == "wheel":
        output_of(scripts / "pip", "wheel", "--no-deps", UNOPTIMISED, source, cwd=tmp_path)
        [source] = tmp_path.glob("symshape-*.whl")
    output_of(scripts / "pip", "install", "--no-deps", UNOPTIMISED, source, cwd=tmp_path)

    shutil.copy(ROOT / "examples" / "pad.py", tmp_path)
    assert "verified 19 values" in output_of(scripts / "symshape", "run", "--verify", "pad.py", cwd=tmp_path)
    output_of(scripts / "python", "-c", SCRIPT, cwd=tmp_path)
