"""Prints the table of docs/operators.md: how many overloads have a rule.

Usage: operator_coverage.py [SYMSHAPE]
"""

import subprocess
import sys
from collections.abc import Iterable

import torch


def listed(command: str, *flags: str) -> set[str]:
    return set(
        subprocess.run([command, "ops", *flags], capture_output=True, text=True, check=True).stdout.split()
    )


def is_core(label: str) -> bool:
    namespace, name, overload = label.split(".")
    op = getattr(getattr(getattr(torch.ops, namespace), name, None), overload, None)
    return op is not None and torch.Tag.core in op.tags


def row(title: str, labels: Iterable[str], ruled: set[str]) -> str:
    group = set(labels)
    return f"| {title} | {len(group & ruled)} | {len(group)} |"


def main(command: str = "build/symshape") -> None:
    ruled = listed(command)
    known = ruled | listed(command, "--missing")
    registered = (name.replace("::", ".") for name in torch._C._dispatch_get_all_op_names())
    labels = (name if name.count(".") == 2 else f"{name}.default" for name in registered)
    print("| operators | overloads with a rule | overloads |\n|---|--:|--:|")
    print(row("Core ATen", filter(is_core, labels), ruled))
    for namespace in sorted({label.split(".")[0] for label in known}, key=lambda name: name.lstrip("_")):
        print(row(f"`{namespace}`", (label for label in known if label.startswith(f"{namespace}.")), ruled))


if __name__ == "__main__":
    main(*sys.argv[1:])
