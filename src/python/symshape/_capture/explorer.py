"""Taking both sides of the traced code's branches. docs/exploring.md describes the method.

One run records the side for True as a body, and ends where the sides meet. The next takes the side for False,
joins the two there, and goes on. So each run has one more branch behind it.

A question on sizes that each layer asks again has the same answer each time. So if it has made no difference
once, its sides are next run to the end of the call, as a wager that one of them serves for both.
"""

from __future__ import annotations

import dis
import logging
import sys
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn

from .. import _torch
from .._errors import Error, ShapeError
from .._fake import frames
from .._fake.session import FunctionMode
from .._fake.stops import Refusal, Restart
from . import kinds
from .flow import flow_of
from .joins import Join, Mismatch, replaced
from .script import SPENT, TOO_MANY_PATHS, Branch, Level, Observation, Script, Side, Site, Verdict
from .sides import Marks, Sides
from .stand_ins import original_of
from .states import Origins, Root, Roots, State, key_of

logger = logging.getLogger("symshape")

MAX_DEPTH = 32  # of branches within branches
MAX_CASES = 32  # of a number that Python needs the value of
END = Level(sys.maxsize)


@dataclass
class _Open:
    """A side that runs."""

    branch: Branch
    question: Any
    answer: bool
    source: str | None
    frames: list[FrameType]  # that of the meeting, and those around it; none if that is the end of the call
    height: int  # of the first of those
    offset: int
    origins: Origins
    parameters: tuple[Any, ...]
    marks: Marks
    n_met: int = 0  # of the branch's `inside`
    is_lost: bool = False  # An exception has passed its frame, so it cannot meet there.
    settled: list[tuple[Any, Any]] = field(default_factory=list)

    def meets_at(self, frame: FrameType | None) -> bool:
        return self.frames[:1] == [frame] and self.offset == frame.f_lasti if frame else not self.frames


def _ignore_frame(frame: FrameType, event: str, argument: Any) -> None:
    pass


def _is_raised_on_purpose(error: BaseException) -> bool:
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not last or isinstance(error, Error) or last.tb_frame.f_code.co_filename.startswith(frames.PACKAGE):
        return False
    return last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]


class Explorer:
    def __init__(self, sides: Sides, script: Script) -> None:
        self.sides, self.script = sides, script
        self.session, self.engine, self.snapshot = sides.session, sides.session.engine, sides.snapshot
        self.open: list[_Open] = []
        self.root: FrameType | None = None  # the caller of the traced function
        self._n_met = 0  # of the script's `top`
        self._outer_trace = sys.gettrace()

    def _run_again(self) -> NoReturn:
        self.script.is_followed = True
        self.session.stopped = None
        self.session.stop(Restart())

    def _meet(self, new: Any) -> Any:
        """The script's next item, which is `new` if it has none."""
        if self.open:
            items, index = self.open[-1].branch.inside, self.open[-1].n_met
            self.open[-1].n_met += 1
        else:
            items, index, self._n_met = self.script.top, self._n_met, self._n_met + 1
        if index == len(items):
            items.append(new)
        if type(items[index]) is not type(new) or getattr(items[index], "site", None) != getattr(
            new, "site", None
        ):
            self.session.refuse("two runs of the function have gone different ways")
        return items[index]

    def _frames(self) -> list[FrameType]:
        """Those of the traced code that are not within an operator, the innermost first."""
        found: list[FrameType] = []
        frame: FrameType | None = sys._getframe()
        while frame and frame is not self.root:
            if frame.f_code is FunctionMode.__torch_function__.__code__:
                found.clear()
            elif not frame.f_code.co_filename.startswith(frames.PACKAGE):
                found.append(frame)
            frame = frame.f_back
        return found

    # Questions

    def takes(self, number: Any) -> bool:
        """Whether questions about it are explored."""
        return not self.session.stopped and (number.depends_on_data or not self.script.only_data)

    def answer(self, question: Any) -> bool | None:
        """None if it is left to the example."""
        if self.open and self.open[-1].is_lost:
            self._meet_later(self.open[-1], Level(self.open[-1].height + 1))
        stack = self._frames()
        site: Site = tuple((id(original_of(each.f_code)), each.f_lasti) for each in stack)
        branch = Branch(site, END if self.session.with_autograd else self.script.levels.get(site[:1], Level()))
        if self.script.is_spent or site[:1] in self.script.history.hopeless:
            branch.verdict = Verdict(SPENT if self.script.is_spent else TOO_MANY_PATHS)
        elif len(self.open) >= MAX_DEPTH:
            branch.verdict = Verdict(f"it lies within {MAX_DEPTH} other branches, as in a loop without a bound")
        branch.question = "" if question.depends_on_data else str(question)
        if self.open and self.open[0].branch.is_wager:
            self._lose_wager(self.open[0].branch)
        if not self.open and self._n_met == len(self.script.top) and self.script.is_worth_a_wager(branch):
            branch.is_wager = branch.level is not END
        branch = self._meet(branch)
        if branch.verdict:
            return self._follow(branch.verdict, question)
        self._open(branch, question, stack)
        return self.open[-1].answer

    def _lose_wager(self, branch: Branch) -> NoReturn:
        self.script.give_up_wager(branch)
        self._run_again()

    def _follow(self, verdict: Verdict, question: Any) -> bool | None:
        source = frames.source()
        if not verdict.raises:
            self.script.reasons[source] = verdict.why
            if self.is_on_path() and self.sides.has_data():
                return None
            if len(self.open) >= MAX_DEPTH:
                self.abandon(verdict.why)
        if verdict.bad is None:
            return self.engine.guard(question, source)
        holds = self.engine.arithmetic("python::not_", question) if verdict.bad else question
        (self.engine.require if verdict.raises else self.engine.assume)(holds, source)
        self.sides.note_condition(question.depends_on_data or bool(self.open))
        return not verdict.bad

    def value_of(self, number: Any) -> Any:
        """Each value that it can have gets a side. None if there are too many."""
        if number.type is bool:
            return self.session.guard(number)
        if choice := self.engine.choice(number):  # such as a join leaves
            return self.session.pin(choice[1] if self.session.guard(choice[0]) else choice[2])
        least, most = self.engine.bounds(number) if number.type is int else (None, None)
        if least is None or most is None or most - least > MAX_CASES:
            self.script.reasons[frames.source()] = (
                f"Python needs the value of {number}, which can have more than {MAX_CASES}"
            )
            return None
        while least < most:
            middle = (least + most) // 2
            is_low = self.session.guard(self.engine.arithmetic("python::le", number, middle))
            least, most = (least, middle) if is_low else (middle + 1, most)
        return least

    # The example

    def observe(self, symbol: Any) -> None:
        observation = self._meet(Observation(kinds.ABSENT))
        if observation.value is kinds.ABSENT:
            observation.value = self.sides.real_value_of(symbol)
        self.engine.observe(symbol, observation.value)

    def _first_off_path(self) -> _Open | None:
        for each in self.open:
            if self.engine.unobserved(each.question) and not self.sides.has_data():
                return each
            for symbol in self.engine.unobserved(each.question):
                self.observe(symbol)
            if self.engine.example(each.question) != each.answer:
                return each
        return None

    def is_on_path(self) -> bool:
        """Whether the example takes the sides that are open, so that it has values for what they compute."""
        return not self._first_off_path()

    # Sides that fail

    def abandon(self, why: str, raises: bool = False) -> NoReturn:
        side = self.open[-1]
        if side.branch.is_wager:
            self._lose_wager(side.branch)
        logger.debug("%s: the side where %s is %s ends: %s", side.source, side.question, side.answer, why)
        side.branch.start_over(Verdict(why if raises else f"on its other side, {why}", side.answer, raises))
        self._run_again()

    def on_failure(self, error: BaseException) -> None:
        """It has ended the function."""
        stop = self.session.stopped
        if not self.open or isinstance(stop, Restart):
            return
        is_shape_error = isinstance(error, ShapeError) and not self.session.with_autograd
        raises = not isinstance(stop or error, Refusal) and (is_shape_error or _is_raised_on_purpose(error))
        self.abandon(str(stop or error).partition("\n")[0], raises)

    def _meet_later(self, side: _Open, level: Level) -> NoReturn:
        side.branch.start_over()
        side.branch.level = self.script.levels[side.branch.site[:1]] = level
        self._run_again()

    # Opening and closing

    def _roots(self, around: list[FrameType], variables: Any) -> dict[tuple[Any, ...], Any]:
        roots = {(Root.VARIABLE, 0, name): (variables[name],) for name in sorted(variables)}
        for height, frame in enumerate(around[1:], 1):
            roots |= {(Root.VARIABLE, height, name): (value,) for name, value in sorted(frame.f_locals.items())}
        roots |= {key_of(reading): items for reading, items in self.snapshot.changes()}
        return roots | {(Root.LOG, id(each.object)): (each.stand_in.appended,) for each in self.sides.logs()}

    def _open(self, branch: Branch, question: Any, stack: list[FrameType]) -> None:
        level, height, offset = END if branch.is_wager else branch.level, len(stack), -1
        for i in range(level.height, len(stack)):
            dead = level.dead if i == level.height else frozenset()
            if (found := flow_of(stack[i].f_code).meeting(stack[i].f_lasti, dead)) is not None:
                height, offset = i, found
                break
        around, answer = stack[height:], branch.first is None
        with _torch.without_modes(keeps_autocast=True):
            variables = dict(around[0].f_locals) if around else {}
            origins = Origins(self.snapshot, self._roots(around, variables))
        names = frames.parameters_of(around[0].f_code) if around else ()
        parameters = tuple(variables[name] for name in names if name in variables)
        self.engine.open_body(question if answer else self.engine.arithmetic("python::not_", question))
        self.open.append(
            _Open(
                branch,
                question,
                answer,
                frames.source(),
                around,
                height,
                offset,
                origins,
                parameters,
                self.sides.marks(),
            )
        )
        if around:
            # Beside a profile function, Python 3.13 only reports instructions if this comes first, and once.
            if sys.gettrace() is not _ignore_frame:
                sys.settrace(_ignore_frame)
            around[0].f_trace, around[0].f_trace_opcodes = self._on_event, True

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "exception" and argument[0] is not StopIteration:
            for each in self.open:
                each.is_lost |= each.frames[:1] == [frame]
        elif event == "opcode" and not self.session.stopped and any(each.meets_at(frame) for each in self.open):
            self._close_all(frame, frame.f_locals)
        return self._on_event

    def at_end(self, result: Any) -> Any:
        variables = {"its result": result}
        self._close_all(None, variables)
        self.sides.check_joins()
        return variables["its result"]

    def _close_all(self, frame: FrameType | None, variables: Any) -> None:
        """Sides within one that meets here end here too."""
        if self.session.stopped:
            raise self.session.stopped
        while self.open and (not frame or any(each.meets_at(frame) for each in self.open)):
            side = self.open[-1]
            host = next((each for each in reversed(self.open) if each.meets_at(frame)), None)
            if side.is_lost or not host:
                self._meet_later(side, Level(side.height + 1))
            if side is not host and side.frames[:1] != host.frames[:1]:
                self._meet_with(side, host)
            with _torch.without_modes(keeps_autocast=True):
                self._close(side, host, variables)
        if frame and not any(each.frames[:1] == [frame] for each in self.open):
            frame.f_trace_opcodes = False
        if not self.open:
            self.stop_tracing()

    def _meet_with(self, side: _Open, host: _Open) -> NoReturn:
        """It was to meet further out than a side around it, so that one must wait."""
        outward = len(host.frames) - len(side.frames)
        self._meet_later(
            host, Level(host.height + max(outward, 1), side.branch.level.dead if outward > 0 else frozenset())
        )

    def _close(self, side: _Open, host: _Open, variables: Any) -> None:
        if error := self.sides.own_error_since(side.marks):
            self.abandon(f"it catches an error that is symshape's own: {error}".partition("\n")[0])
        live = flow_of(host.frames[0].f_code).live_at(host.offset) if host.frames else variables.keys()
        roots = self._roots(host.frames, {name: variables[name] for name in live if name in variables})
        roots[Root.PARAMETERS,] = side.parameters
        state, meeting = State(self.snapshot, side.origins, roots), (len(host.frames), host.offset)
        if side.answer:
            self._finish_first(side, state, meeting)
        first = side.branch.first
        assert first
        join = Join(first.state, state, self.snapshot, side.origins, is_final=not host.frames)
        assignments = self._match(join, side, host, roots)
        if first.meeting != meeting or (join.blurs_identity and self.script.keeps_identity and host.frames):
            self._on_mismatch(side, host, (Root.PARAMETERS,))
        for number, node in reversed(side.settled):
            number.node = node
        try:
            results = self.sides.merge(side.question, side.branch, join, side.marks, side.source)
        except Error as error:
            self.abandon(str(error).partition("\n")[0])
        if side.branch.is_wager and side.branch.is_cond:
            self._lose_wager(side.branch)
        self.open.pop()
        side.branch.is_joined = True
        join.finish(results)
        for name, replacements in assignments.items():
            [variables[name]] = replaced([variables[name]], replacements, results)

    def _finish_first(self, side: _Open, state: State, meeting: tuple[int, int]) -> NoReturn:
        try:
            body = self.engine.close_body(state.outputs)
        except Error as error:
            self.abandon(str(error))
        state.forget_objects()
        side.branch.first, side.branch.inside = (
            Side(body, meeting, state, self.sides.effects_since(side.marks)),
            [],
        )
        self.script.seen = self.sides.seen()
        self._run_again()

    def _match(self, join: Join, side: _Open, host: _Open, roots: Roots) -> dict[str, Any]:
        """Returns the replacements of the meeting's own variables."""
        first, second, assignments = join.first, join.second, {}
        holders = {key[1] for key in (*first.roots, *roots) if key[0] is Root.READING}
        written = (
            each
            for each in self.snapshot.readings
            if not each.holder.index or id(each.holder.object) in holders
        )
        readings = {key_of(each): each for each in written} if holders else {}
        for key in {**roots, **first.roots}:
            try:
                if key[0] is Root.READING and key in readings:
                    reading = readings[key]
                    firsts = first.roots[key] if key in first.roots else second.describe_at_hand(reading.during)
                    replacements = join.match(firsts, second.describe(reading.now()))
                    holder = reading.holder
                    join.write_later(
                        holder.object if holder.stand_in is None else holder.stand_in,
                        reading.part,
                        replacements,
                    )
                elif key not in first.roots or key not in roots:
                    raise Mismatch
                elif any(replacements := join.match(first.roots[key], second.roots[key])):
                    if key[:2] != (Root.VARIABLE, 0):
                        raise Mismatch
                    assignments[key[2]] = replacements
            except Mismatch:
                self._on_mismatch(
                    side, host, key, readings[key].holder.place if key in readings else "its state"
                )
        return assignments

    def _on_mismatch(
        self, side: _Open, host: _Open, key: tuple[Any, ...], place: str = "its state"
    ) -> NoReturn:
        """A variable may be dead further on. What outlives the call may only differ at its end."""
        logger.debug(
            "%s: the sides of %s differ in %s",
            side.source,
            side.question,
            key[-1] if key[0] is Root.VARIABLE else place,
        )
        if side.branch.is_wager:
            self._lose_wager(side.branch)
        is_lasting = key[0] is Root.LOG or (key[0] is Root.READING and key[1])
        if is_lasting and host.frames:
            self._meet_later(host, END)
        if not host.frames:
            what = key[2] if key[0] is Root.VARIABLE else place
            side.branch.start_over(
                Verdict(f"its sides leave {what} different in more than tensors and numbers")
            )
            self._run_again()
        if key[0] is not Root.VARIABLE:
            self._meet_later(host, Level(host.height + 1))
        level = host.branch.level
        known = level.dead if key[1] == 0 and level.height == host.height else frozenset()
        self._meet_later(host, Level(host.height + key[1], known | {key[2]}))

    def note_settling(self, number: Any) -> None:
        """A pinned number takes its value for good, which only holds within the side."""
        for each in self.open[-1:]:
            each.settled.append((number, number.node))

    def stop_tracing(self) -> None:
        if sys.gettrace() is not self._outer_trace:
            sys.settrace(self._outer_trace)
