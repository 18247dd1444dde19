"""The runs of one exploration, from the trace of the example's path to one of all paths."""

import dataclasses
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

from .capture import Call, Outcome, capture
from .plan import Plan
from .script import Script

SILENT_SECONDS, SECONDS_PER_UPDATE = 2.0, 0.2


class _Progress:
    """A line on a terminal, once exploring takes long."""

    def __init__(self) -> None:
        self._due = time.monotonic() + SILENT_SECONDS
        self._is_shown = False

    def __call__(self, script: Script) -> None:
        if time.monotonic() >= self._due and sys.stderr and sys.stderr.isatty():
            self._due, self._is_shown = time.monotonic() + SECONDS_PER_UPDATE, True
            text = f"symshape: exploring, run {script.n_runs}, {script.share_spent:.0%} of the budget"
            print(f"\r{text}\033[K", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._is_shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def _explored(call: Call, dynamic_shapes: Any, plan: Plan, script: Script) -> Outcome:
    """What fails after all sides have joined is put down to the last join."""
    while True:
        outcome, blamed = capture(call, dynamic_shapes, plan), script.last_joined()
        if outcome.recording or not blamed or script.has_ended:
            return outcome
        reason = str(outcome.error).partition("\n")[0]
        script.give_up(blamed, f"the code after it fails on what its sides give: {reason}")
        if script.is_spent:
            return outcome


def explore(call: Call, dynamic_shapes: Any, plan: Plan, only_data: bool = False) -> Outcome:
    """It is never worse than capture(), whose outcome it starts from."""
    plain = capture(call, dynamic_shapes, plan)
    if not plain.recording or not plain.recording.assumes or plain.recording.communicates or plan.is_static:
        return plain
    progress = _Progress()
    script = Script(only_data, plan.history, progress)
    script.keeps_identity = plain.compares_identities
    try:
        with warnings.catch_warnings():  # The example's have been given, and those of other sides are not due.
            warnings.simplefilter("ignore")
            outcome = _explored(
                call, dynamic_shapes, dataclasses.replace(plan, keeps_writes=False, script=script), script
            )
    finally:
        progress.close()
    found = outcome.recording
    if (
        not found
        or found.communicates
        or found.late_refusal
        or (found.wrong_gradients and not plain.recording.wrong_gradients)
    ):
        why = str(outcome.error or "another side communicates, waits for a thread, or has hooks").partition(
            "\n"
        )[0]
        plain.recording.reasons = {None: why}
        return plain
    found.n_runs = script.n_runs
    return outcome


def in_eagers_rounding(
    trace: Callable[[Call, Any, Plan], Outcome], call: Call, dynamic_shapes: Any, plan: Plan
) -> Outcome:
    """Under is_compiling() a library takes other paths, which show in gradients of 16 bits.

    This is for callers to whom a branch on data costs little.
    """
    exact_plan = dataclasses.replace(plan, says_so=False, keeps_writes=False)
    outcome = trace(call, dynamic_shapes, plan)
    if not outcome.recording or not outcome.recording.has_coarse_gradients:
        return outcome
    exact = trace(call, dynamic_shapes, exact_plan)
    return exact if exact.recording else outcome
