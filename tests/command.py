"""Running the symshape command, and writing small programs for it."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMMAND = Path(os.environ.get("SYMSHAPE_COMMAND", ROOT / "build" / "symshape"))

# The command that pip installs has a back end of its own, which must pass the same tests.
IS_THROUGH_PYTHON = bool(os.environ.get("SYMSHAPE_THROUGH_PYTHON"))
LAUNCHER = [sys.executable, "-m", "symshape"] if IS_THROUGH_PYTHON else [COMMAND]


def symshape(*arguments, status=0, **options):
    """Runs the command, and fails unless it ends with that status. None allows any but a crash."""
    done = subprocess.run([*LAUNCHER, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode in ((0, 1, 2, 3) if status is None else (status,)), done.stdout + done.stderr
    return done


def report_of(path, *flags):
    return json.loads(symshape("shapes", "--json", *flags, path, status=None).stdout)


def annotations(inputs):
    """{'a': 'f32[n, 3]', 'k': 'Sym(k)'} for 'a: f32[n, 3]; k: Sym(k)'."""
    pairs = (each.split(":", 1) for each in inputs.split(";") if each.strip())
    return {name.strip(): annotation.strip() for name, annotation in pairs}


def statements(body):
    """The lines of a body, in which `aten.` and `F.` are short for torch.ops.aten and torch.nn.functional."""
    lines = textwrap.dedent(body).strip().replace("torch.ops.aten.", "aten.").splitlines()
    return [line.replace("aten.", "torch.ops.aten.").replace("F.", "torch.nn.functional.") for line in lines]


def program(inputs, body):
    """FX text. The body ends in a return statement, or else in an expression that is named `result`."""
    *lines, last = statements(body)
    lines += [last] if last.startswith("return") else [f"result = {last}", "return (result,)"]
    parameters = "".join(f', {name}: "{annotation}"' for name, annotation in annotations(inputs).items())
    return f"def forward(self{parameters}):\n" + "".join(f"    {line}\n" for line in lines)


def propagate(inputs, body, *flags):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.py")
        path.write_text(program(inputs, body))
        return report_of(path, *flags)


def sizes(report, name="result"):
    assert report["ok"], report["error"]
    return report["values"][name]["sizes"]


def conditions(report, kind):
    return [condition["expr"] for condition in report["conditions"] if condition["kind"] == kind]


def data_symbols(report):
    return [name for name, symbol in report["symbols"].items() if symbol["origin"] == "data"]


def checks(*arguments, status=None):
    """The lines of `check --json`: one for each program, and then the totals."""
    return [
        json.loads(line) for line in symshape("check", "--json", *arguments, status=status).stdout.splitlines()
    ]


def cost_of(path, *flags):
    report = json.loads(symshape("cost", "--json", *flags, path, status=None).stdout)
    assert report["ok"], report["error"]
    return report


def cost(inputs, body, *flags):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.py")
        path.write_text(program(inputs, body))
        return cost_of(path, *flags)
