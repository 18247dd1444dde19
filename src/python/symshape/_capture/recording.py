"""All that a trace has found out about a call."""

import weakref
from dataclasses import dataclass
from typing import Any

import torch

from .. import _engine
from .attachments import Attachment
from .effects import Replay
from .inputs import Input
from .scopes import Scope
from .structure import Flat


@dataclass
class Interface:
    """The graph as it is exported: from the arguments' leaves to the result's, with the weights inside."""

    arguments: Flat
    argument_names: list[str]  # of those leaves
    results: Flat  # Its Positions are the first of the graph's outputs.
    replaced: dict[
        int, int | None
    ]  # each other input that the call assigns over, and the output that can be copied there
    obstacle: str | None  # what no exported graph can do, such as "give a tensor subclass"


@dataclass
class Recording:
    program: _engine.Program
    inputs: list[Input]  # the program's, in order
    real_values: list[Any]  # for each that of the example, or a weak reference to it
    symbols: dict[str, tuple[int, int, int]]  # least, most and example
    declared: set[str]  # the symbols that the user has asked to be dynamic
    interface: Interface
    scopes: list[Scope]  # by the numbers that the nodes have

    replay: Replay
    written_places: list[str]  # of what the replay changes

    assumes: bool  # It may have assumed conditions.
    reasons: dict[str | None, str]  # by source line, why they were not explored; None stands for all lines
    communicates: bool
    may_fail: bool  # The graph may raise where the function would go on, as on a branch on data.
    written: set[int]  # the inputs that it writes to
    written_early: set[int]  # those that it may have written to by then
    random_devices: set[torch.device]
    generators: list[int]  # the inputs that are such
    sets_random_state: bool
    default_dtype: torch.dtype
    is_for_backends: bool  # False if it has something that they do not take, or would get wrong

    needs_autograd: bool  # A backward pass after the call may go through it.
    has_own_leaves: bool  # It may do so although none of the graph's inputs requires grad.
    has_coarse_gradients: bool  # It has a backward pass, and floats of 16 bits.
    attachments: list[Attachment]
    wrong_gradients: dict[int, str]  # each output from which that would not be eager's, and why
    late_refusal: str | None
    uses_locks: bool
    n_runs: int = 0  # of the function, for exploring

    def examples(self) -> list[Any]:
        """None for one that is gone."""
        return [each() if type(each) is weakref.ref else each for each in self.real_values]

    def example_symbols(self) -> dict[str, Any]:
        """The value of each input symbol in the example, the floats too."""
        numbers = zip(self.inputs, self.real_values, strict=True)
        floats = {
            each.number.symbol: n
            for each, n in numbers
            if each.number and each.number.symbol and type(n) is float
        }
        return {name: example for name, (_, _, example) in self.symbols.items()} | floats

    def release_examples(self) -> None:
        self.real_values = [weakref.ref(t) if isinstance(t, torch.Tensor) else t for t in self.real_values]
