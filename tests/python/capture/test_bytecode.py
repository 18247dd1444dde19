"""The quick reading of instructions agrees with dis."""

import argparse
import dis
import inspect

from tracing import torch  # noqa: F401

# isort: split
from symshape._capture.bytecode import uses_of  # It imports torch, without which `tracing` skips this file.
from symshape._fake.frames import operations_of


def test_operations_and_globals_are_those_of_dis():
    wide = compile("def f(): return " + ", ".join(f"g{i}.a{i}(1)" for i in range(400)), "", "exec").co_consts[0]
    methods = [each.__code__ for each in vars(argparse.ArgumentParser).values() if inspect.isfunction(each)]
    for code in (wide, *methods):
        instructions = list(dis.get_instructions(code))
        assert [name for name, _ in operations_of(code)] == [each.opname for each in instructions]
        loads = [(i, each.argval) for i, each in enumerate(instructions) if each.opname == "LOAD_GLOBAL"]
        assert [(chain.position, chain.names[0]) for chain in uses_of(code).chains] == loads
    assert [chain[:2] for chain in uses_of(wide).chains] == [((f"g{i}", f"a{i}"), True) for i in range(400)]
