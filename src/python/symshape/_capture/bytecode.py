"""What a code object names, read from its instructions."""

import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import NamedTuple

from .._fake.frames import instructions_of, is_jump, is_library, operations_of

_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_GLOBAL_WRITES = ("STORE_GLOBAL", "DELETE_GLOBAL")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_ATTRIBUTE_WRITES = ("STORE_ATTR", "DELETE_ATTR")

# The lowest bit of their arguments is a flag, and the others select a name.
_FLAGGED = {name for name, since in (("LOAD_GLOBAL", 11), ("LOAD_ATTR", 12)) if sys.version_info >= (3, since)}


class Chain(NamedTuple):
    """A use of a global with the attributes that follow it, such as torch.nn.functional.relu."""

    names: tuple[str, ...]
    is_called: bool
    position: int  # of the global's instruction


@dataclass(frozen=True)
class Uses:
    chains: list[Chain]
    imports: list[tuple[str, int]]  # each module's name, and how many dots come before it
    names: frozenset[str]  # all that may be the name of an attribute or a variable


def _is_called_in_3_10(following: list[dis.Instruction]) -> bool:
    """Whether the instruction that takes the value on top of the stack calls it."""
    depth = 1
    for each in itertools.takewhile(lambda each: not is_jump(each), following):
        depth += dis.stack_effect(each.opcode, each.arg)
        if depth <= 1:
            return depth == 1 and each.opname.startswith("CALL_FUNCTION")
    return False


def _is_called(code: CodeType, first: int, last: int) -> bool:
    """Since 3.11 a callable has a NULL beside it, which a bit in the argument of a load asks for."""
    operations = operations_of(code)
    (load, load_flags), (end, end_flags) = operations[first], operations[last]
    if end == "LOAD_METHOD" or (end in _FLAGGED and end_flags & 1):
        return True
    if sys.version_info < (3, 11):
        return _is_called_in_3_10(instructions_of(code)[last + 1 :])
    pushes_null = load in _FLAGGED and load_flags & 1
    return bool(pushes_null) or (sys.version_info >= (3, 13) and operations[last + 1][0] == "PUSH_NULL")


def _name_in(code: CodeType, operation: str, argument: int) -> str:
    return code.co_names[argument >> (operation in _FLAGGED)]


def _chains(code: CodeType) -> Iterator[Chain]:
    operations = operations_of(code)
    for first, (operation, argument) in enumerate(operations):
        if operation in _GLOBAL_WRITES:
            yield Chain((code.co_names[argument],), False, first)
        elif operation in _GLOBAL_LOADS:
            names, last = [_name_in(code, operation, argument)], first
            while (following := operations[last + 1])[0] in (*_ATTRIBUTE_LOADS, "EXTENDED_ARG"):
                names += [_name_in(code, *following)] if following[0] != "EXTENDED_ARG" else []
                last += 1
            if following[0] in _ATTRIBUTE_WRITES:
                yield Chain((*names, _name_in(code, *following)), False, first)
            else:
                yield Chain(tuple(names), _is_called(code, first, last), first)


def _imports(code: CodeType) -> list[tuple[str, int]]:
    if all(operation != "IMPORT_NAME" for operation, _ in operations_of(code)):
        return []
    plain = [each for each in instructions_of(code) if each.opname != "EXTENDED_ARG"]
    return [(each.argval, plain[i - 2].argval) for i, each in enumerate(plain) if each.opname == "IMPORT_NAME"]


def _strings(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield from constant.split(".")
    elif isinstance(constant, tuple | frozenset):
        for each in constant:
            yield from _strings(each)


@functools.lru_cache(maxsize=4096)
def uses_of(code: CodeType) -> Uses:
    return Uses(
        chains=list(_chains(code)),
        imports=_imports(code),
        names=frozenset((*code.co_names, *code.co_freevars, *_strings(code.co_consts))),
    )


def source_of(code: CodeType, name: str) -> str:
    """The "file:line" where the code first uses a name."""
    offset = next((each.offset for each in instructions_of(code) if each.argval == name), 0)
    line = next(
        (line for start, end, line in code.co_lines() if start <= offset < end and line), code.co_firstlineno
    )
    return f"{code.co_filename}:{line}"


def with_constants(code: CodeType, constants: dict[int, object]) -> CodeType:
    """A copy that loads constants where it loaded globals. The keys are positions of instructions.

    A load of a global is followed by room for its cache, so nothing moves. Python 3.10 has no such room, and
    there only the first 256 constants are in reach.
    """
    instructions, units, pool = instructions_of(code), bytearray(code.co_code), list(code.co_consts)
    for position, constant in constants.items():
        load = instructions[position]
        start = load.offset - (2 if position and instructions[position - 1].opname == "EXTENDED_ARG" else 0)
        room = (instructions[position + 1].offset - start) // 2
        high, low = divmod(len(pool), 256)
        new = [("EXTENDED_ARG", high)] * bool(high) + [("LOAD_CONST", low)]
        if sys.version_info >= (3, 11) and load.arg is not None and load.arg & 1:
            new.insert(len(new) if sys.version_info >= (3, 13) else 0, ("PUSH_NULL", 0))
        if load.opname == "LOAD_GLOBAL" and len(new) <= room:
            new += [("NOP", 0)] * (room - len(new))
            units[start : start + 2 * room] = (byte for name, arg in new for byte in (dis.opmap[name], arg))
            pool.append(constant)
    return code.replace(co_code=bytes(units), co_consts=tuple(pool))


@functools.lru_cache(maxsize=4096)
def compares_identities(code: CodeType) -> bool:
    """Whether it may ask if two tensors are one object. `is None` and `is Color.RED` cannot."""
    if is_library(code) or (code.co_filename, code.co_name) == ("<string>", "__init__"):  # a dataclass's
        return False
    operations = [name for name, _ in operations_of(code)]
    for i in (i for i, each in enumerate(operations) if each == "IS_OP"):
        operand = next(each for each in reversed(operations[:i]) if each not in _ATTRIBUTE_LOADS)
        if operand not in ("LOAD_CONST", "LOAD_GLOBAL"):
            return True
    return False
