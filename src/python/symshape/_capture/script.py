"""What the runs of one exploration have found out, for the next run to follow."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import torch

from .. import _engine
from .history import History
from .states import State

# Work is counted in calls of operators, in all runs together. One takes about 0.1 ms.
MAX_WORK = 400_000
MAX_WORK_OF_BRANCH = 120_000  # with those within it
WORK_PER_RUN, OBJECTS_PER_WORK = 50, 2  # what a run costs besides, and for watching objects
MAX_SECONDS = 90  # for where calls take far longer

SPENT = "the budget for exploring is spent"
TOO_MANY_PATHS = "too many paths start at it that do not join"

Site = tuple[tuple[int, int], ...]  # the id of the code and the offset of each frame, the innermost first


@dataclass(frozen=True)
class Level:
    """Where the sides of a branch are to meet. Past the outermost frame, that is the end of the call."""

    height: int = 0  # how many frames further out
    dead: frozenset[str] = frozenset()  # variables of that frame in which the sides differ


@dataclass
class Effects:
    """What a recorder notes of a side, besides its nodes. Inputs go by their names."""

    written: set[str]
    written_under_autograd: set[str]
    random_devices: set[torch.device]
    may_fail: bool
    reads_offsets: bool
    doubt: str | None
    has_extrema: bool


@dataclass
class Side:
    body: int
    meeting: tuple[int, int]  # how deep the frame is, and the offset
    state: State
    effects: Effects


@dataclass
class Verdict:
    """A branch that stays a condition."""

    why: str
    bad: bool | None = None  # the answer whose side cannot be had
    raises: bool = False  # That side does so in eager too.


@dataclass
class Observation:
    value: Any


@dataclass
class Branch:
    site: Site
    level: Level
    first: Side | None = None  # the side for True, once it has run
    inside: list["Branch | Observation"] = field(default_factory=list)  # what the side that runs now has met
    verdict: Verdict | None = None
    is_joined: bool = False
    is_cond: bool = False  # Neither side has served for both.
    question: str = ""  # if it is about the inputs' sizes alone
    is_wager: bool = False  # It is to meet at the end of the call, in the hope that one side serves for both.
    may_drop_copies: bool = True
    work: int = 0

    def start_over(self, verdict: Verdict | None = None) -> None:
        self.first, self.inside, self.verdict, self.is_joined = None, [], verdict, False


@dataclass
class Seen:
    """What finished sides have read. A later run takes other sides, but its guards must cover these too."""

    code: list[tuple[CodeType, dict[str, Any]]] = field(default_factory=list)  # each with its globals
    inputs: list[tuple[Any, Any]] = field(default_factory=list)  # each with its real value
    gradients: list[torch.Tensor] = field(default_factory=list)
    settings: dict[Any, Any] = field(default_factory=dict)
    calls_id: bool = False
    uses_locks: bool = False


class Script:
    def __init__(self, only_data: bool, history: History, on_run: Callable[["Script"], None]) -> None:
        self.on_run = on_run
        self.only_data = only_data  # Branches on sizes alone stay conditions.
        self.keeps_identity = False  # Tensors are not merged if `is` could tell.
        self.levels: dict[Site, Level] = {}  # where such a branch has had to meet before
        self.lost_wagers: set[str] = set()  # by their questions
        self.history = history
        self.n_runs, self.work = 0, history.wasted_work
        self._start, self._seconds = time.monotonic(), 0.0
        self.clear()

    def clear(self) -> None:
        self.top: list[Branch | Observation] = []
        self.engine = _engine.Tracer()
        self.seen = Seen()
        self.reasons: dict[str | None, str] = {}  # by source line, why a branch there stays a condition
        self.has_ended = False  # Its engine has given up the program.
        self.is_followed = False  # The last run was ended for the script's sake, so that it still holds.

    @property
    def share_spent(self) -> float:
        return max(self.work / MAX_WORK, self._seconds / MAX_SECONDS)

    @property
    def is_spent(self) -> bool:
        return self.share_spent >= 1

    def note_run(self, engine: _engine.Tracer, n_objects: int) -> None:
        """It has ended unfinished, and the next takes over its bodies."""
        work = len(engine) + WORK_PER_RUN + n_objects // OBJECTS_PER_WORK
        self.work += work
        if branch := self.unfinished():
            branch.work += work
        self.engine = engine.start_again()

    def begin_run(self) -> None:
        self._seconds = time.monotonic() - self._start
        if (branch := self.unfinished()) and (self.is_spent or branch.work > MAX_WORK_OF_BRANCH):
            self.history.hopeless.add(branch.site[:1])
            self.history.wasted_work += MAX_WORK_OF_BRANCH
            self.give_up(branch, SPENT if self.is_spent else TOO_MANY_PATHS)
        self.n_runs += 1
        self.is_followed = False
        self.on_run(self)

    def forget_after(self, branch: Branch) -> None:
        """What it gives is about to change, and with that the calls that follow."""

        def cut(items: list[Branch | Observation]) -> bool:
            for i, each in enumerate(items):
                if each is branch or (type(each) is Branch and cut(each.inside)):
                    del items[i + 1 :]
                    return True
            return False

        cut(self.top)

    def give_up(self, branch: Branch, why: str) -> None:
        if branch.is_wager:
            self.give_up_wager(branch)
        else:
            self.forget_after(branch)
            branch.start_over(Verdict(why))

    def give_up_wager(self, branch: Branch) -> None:
        """It is explored again, like any other branch."""
        self.lost_wagers.add(branch.question)
        self.forget_after(branch)
        branch.start_over()
        branch.is_wager = False

    def is_worth_a_wager(self, branch: Branch) -> bool:
        """Whether its line has just asked the same in vain, as each of a model's layers may."""
        last = self.top[-1] if self.top else None
        is_repeated = type(last) is Branch and (last.site[:1], last.question) == (
            branch.site[:1],
            branch.question,
        )
        was_idle = type(last) is Branch and last.is_joined and not last.is_cond
        return is_repeated and was_idle and bool(branch.question) and branch.question not in self.lost_wagers

    def unfinished(self) -> Branch | None:
        branches = (each for each in self.top if type(each) is Branch)
        return next((each for each in branches if not each.is_joined and not each.verdict), None)

    def last_joined(self) -> Branch | None:
        return next((each for each in reversed(self.top) if type(each) is Branch and each.is_joined), None)
