"""Questions about the Python code that is running: whose it is, and what its statement does."""

import contextlib
import dis
import functools
import inspect
import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType

import torch

from .. import _torch

TORCH, PACKAGE = f"{Path(torch.__file__).parent}/", f"{Path(__file__).parents[1]}/"
_SCHEDULERS = f"{TORCH}optim/lr_scheduler.py"  # It is written for plain numbers, as users' code is.

# These know symbolic numbers, and do not want them made plain.
_CHECKS = re.compile(r".*(\b|_)(assert|check)|_check_(value|index|type|with)")
_QUESTIONS = re.compile(r"(sym|statically_known|guard_or|guard_size)_.*|cond")
_REPORTS = {"debug", "info", "warn", "warning", "warning_once"}

_STATEMENT_ENDS = ("POP_TOP", "STORE_", "RETURN_", "RAISE_", "RESUME")
_CATCH_KERNEL_ERRORS = {
    "BaseException",
    "Exception",
    "IndexError",
    "LookupError",
    "RuntimeError",
    "LinAlgError",
}


def is_library(code: CodeType) -> bool:
    """Whether it is PyTorch's or symshape's, and so knows fake values from real ones."""
    file = code.co_filename
    return file.startswith((TORCH, PACKAGE, contextlib.__file__)) and not file.startswith(_SCHEDULERS)


def user_frames() -> Iterator[FrameType]:
    """Those of this thread, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not is_library(frame.f_code):
            yield frame
        frame = frame.f_back


def is_within(codes: set[int]) -> bool:
    """Whether this thread runs any of the code objects with these ids."""
    frame: FrameType | None = sys._getframe(1)
    while frame and id(frame.f_code) not in codes:
        frame = frame.f_back
    return frame is not None


def is_making_wrapper() -> bool:
    """Whether symshape's present caller is the constructor of one of PyTorch's tensor subclasses."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return is_library(frame.f_code) and frame.f_code.co_name == "__new__"


def source(frame: FrameType | None = None) -> str | None:
    """The "file:line" that the user's code is at, in or around that frame, or else the caller's."""
    frame = frame or sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith((TORCH, PACKAGE, contextlib.__file__)):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None


@functools.lru_cache(maxsize=4096)
def instructions_of(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


@functools.lru_cache(maxsize=4096)
def operations_of(code: CodeType) -> list[tuple[str, int]]:
    """The name and the argument of each of those instructions. A trace needs these of all the code that it
    enters, and dis takes ten times as long."""
    operations, extension, units = [], 0, code.co_code
    for opcode, low in zip(units[::2], units[1::2], strict=True):
        if opcode:  # 0 is room for a cache.
            operations.append((dis.opname[opcode], extension | low))
            extension = (extension | low) << 8 if opcode == dis.EXTENDED_ARG else 0
    return operations


def parameters_of(code: CodeType) -> tuple[str, ...]:
    n_starred = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + n_starred]


def is_jump(instruction: dis.Instruction) -> bool:
    return instruction.opcode in dis.hasjrel or instruction.opcode in dis.hasjabs


def _within_statement(instruction: dis.Instruction) -> bool:
    return not is_jump(instruction) and not instruction.opname.startswith(_STATEMENT_ENDS)


def statement_end(following: Iterable[dis.Instruction]) -> str:
    """The name of the instruction that ends a statement, or of a jump within it."""
    return next(itertools.dropwhile(_within_statement, following)).opname


@functools.lru_cache(maxsize=4096)
def _statement(code: CodeType, offset: int) -> tuple[list[str], str]:
    """The names that a statement has loaded up to an offset, and the instruction that ends it."""
    before = [each for each in instructions_of(code) if each.offset < offset]
    loads = itertools.takewhile(
        lambda each: _within_statement(each) or "OR_POP" in each.opname, reversed(before)
    )
    names = [each.argval for each in loads if each.opcode in dis.hasname]
    return names, statement_end(instructions_of(code)[len(before) :])


@functools.lru_cache(maxsize=4096)
def _takers_of_questions(code: CodeType) -> set[str]:
    return {name for name in code.co_names if _CHECKS.fullmatch(name) or _QUESTIONS.fullmatch(name)}


def takes_open_questions(frame: FrameType) -> bool:
    """Whether a symbolic truth value is of use here, as in torch._check(n > 4), or must be True or False."""
    code = frame.f_code
    if is_library(code):
        return True
    is_loop_test = frame.f_back and frame.f_back.f_code.co_name == _torch.LOOP_TEST
    if is_loop_test and _statement(code, frame.f_lasti)[1] == "RETURN_VALUE":
        return True
    takers = _takers_of_questions(code)
    return bool(takers) and not takers.isdisjoint(_statement(code, frame.f_lasti)[0])


def only_reports(frame: FrameType) -> bool:
    """Whether text that is made here is a message, as in torch._assert(n > 4, f"{n} is too small")."""
    if is_library(frame.f_code):
        return True
    names, end = _statement(frame.f_code, frame.f_lasti)
    return end == "POP_TOP" and any(_CHECKS.fullmatch(name) or name in _REPORTS for name in names)


@functools.lru_cache(maxsize=4096)
def catches_kernel_errors(code: CodeType) -> bool:
    """Whether it may, by a bare `except` or by one that names a class which kernels raise."""
    if not _CATCH_KERNEL_ERRORS.isdisjoint(code.co_names):
        handlers = ("CHECK_EXC_MATCH", "JUMP_IF_NOT_EXC_MATCH")
        return "suppress" in code.co_names or any(name in handlers for name, _ in operations_of(code))
    # A bare one drops the exception at once, where the others compare it first.
    start = ("PUSH_EXC_INFO", "POP_TOP") if sys.version_info >= (3, 11) else ("POP_TOP", "POP_TOP")
    return start in itertools.pairwise(name for name, _ in operations_of(code))
