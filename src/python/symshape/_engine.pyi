"""The C extension. A constant is a plain Python object on both sides."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias

import torch

version: str

Number: TypeAlias = Expression | int | bool | float

# A declared size: a number, the name of a symbol, or a function's name and operands, as ("add", "n", 1).
Formula: TypeAlias = int | float | str | tuple[Any, ...]

# dims, dynamic and trust_recorded
_Options: TypeAlias = tuple[dict[str, int], bool, bool]

class Expression:
    """A symbolic number. Equal canonical forms are equal, and it prints as reports do."""
    @property
    def type(self) -> type: ...
    @property
    def depends_on_data(self) -> bool: ...
    @property
    def symbols(self) -> list[Expression]: ...
    def evaluate(self, symbols: dict[str, Any], /) -> int | bool | float | None:
        """None if a symbol is missing, and on overflow or division by zero."""
    @property
    def range(self) -> tuple[int, int]:
        """An integer's bounds; a symbol's are those that it was made with. The ends of int64 stand for none."""
    def parts(self) -> tuple[str | None, list[Any], list[int], int]:
        """Its operation, its operands, a sum's coefficients, and the constant of a sum or a comparison.

        The operation is None where its result depends on rounding or on bits, as that of floor() does.
        """

class TensorInfo:
    """Its numbers are Formulas where Python declares it, and Numbers where the engine has inferred it."""

    dtype: torch.dtype
    device: torch.device
    sizes: list[Any]
    strides: list[Any]
    offset: Any
    # Where the engine has inferred it, keys that are equal for equal sizes and strides, for one storage, and
    # for storages that are one at some sizes.
    layout: int
    storage: int
    family: int
    def __init__(self, fields: tuple[torch.dtype, torch.device, list[Any], list[Any], Any], /) -> None: ...

class Node(tuple[Any, ...]):
    name: str
    operator: str | None  # such as "aten.add.Tensor"; None for an input
    args: list[Any]
    kwargs: dict[str, Any]
    source: str | None  # "file:line"
    asserts: Literal["required", "assumed"] | None  # for an assert that the engine has added
    origin: int  # as given to Builder.assign(); -1 for a node that a pass has made
    is_edited: bool  # a pass has changed its operator or arguments
    scope: int  # as given to Tracer.enter_scope()

class Reference:
    """In a Subgraph, the value of one of its nodes."""

    node: int

class Subgraph:
    name: str
    nodes: list[Node]
    outputs: Any  # a list, or one value

class Condition:
    kind: Literal["required", "assumed", "layout"]
    expression: Expression
    node: str
    source: str | None

class Propagation:
    """If it has failed, all but report() raise its error."""
    def report(self) -> str:
        """The JSON report."""
    def values(self, subgraph: str = ..., /) -> list[Any]:
        """Each node's, in the program or that subgraph: a TensorInfo, a Number, a constant or a list."""
    def conditions(self) -> list[Condition]: ...
    def broken_condition(self, symbols: dict[str, Any], /) -> Condition | None:
        """The first that is false at these input sizes. Those on layouts or on data are left out."""

class Program:
    def __len__(self) -> int: ...
    def node(self, index: int, known: Sequence[Any], /) -> Node:
        """In its arguments, known[i] stands for the value of node i."""
    def outputs(self, known: Sequence[Any], /) -> list[Any]: ...
    def propagate(self, options: _Options = ..., /) -> Propagation: ...
    def check(self, options: _Options, /) -> str:
        """The JSON verdict."""
    def describe(self, inputs: list[tuple[str, str]], modules: list[str], /) -> None:
        """Gives each input its role, which is "user", "parameter" or "buffer", and its name as in a state_dict.

        A call gets the module whose path is at its scope, or, if the program is no trace, at its origin.
        """
    def cost(self, gpu: str | None, fit: str | None, vary: str | None, /) -> str:
        """The JSON of `symshape cost`."""
    def fold(self) -> int:
        """Returns how many reads of tensors have become arithmetic."""
    def fold_to(self, path: str | PathLike[str], /) -> int: ...
    def writes(self) -> bool: ...
    def has_subgraphs(self) -> bool: ...
    def can_run(self) -> bool: ...
    def has_unruled(self) -> bool: ...
    def copy(self) -> Program:
        """One that the passes can change while this one stays as it is. src/transform describes them."""
    def specialize(self, symbol: str, least: int, most: int, example: int, /) -> None: ...
    def inline_decided_branches(self) -> None: ...
    def remove_unused(self) -> None: ...
    def functionalize(self) -> list[int]:
        """Returns the places of the inputs whose last values now follow the outputs."""

class Operand: ...

class Builder:
    """Makes a program, call by call. What has no meaning to the engine is reported when that is propagated."""
    def __init__(self, name: str, /) -> None: ...
    def declare(self, symbol: str, type: type, least: int, most: int, example: int | None, /) -> object: ...
    def input(
        self, declaration: TensorInfo | Formula | None, elements: list[Any] | None = None, /
    ) -> Operand: ...
    def call_function(self, path: str, args: tuple[Any, ...], kwargs: dict[str, Any], /) -> Operand: ...
    def call_method(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], /) -> Operand: ...
    def attribute(self, owner: Any, name: str, /) -> Operand: ...
    def subscript(self, owner: Any, index: Any, assigned: Any = ..., /) -> Operand: ...
    def assign(self, name: str, value: Any, origin: int, record: TensorInfo | Formula | None, /) -> Operand:
        """Ends a statement: names its value, and gives the nodes that it took their origin."""
    def subgraph(self) -> Builder: ...
    def finish(self, name: str, outputs: Any, /) -> Any:
        """The Program, or for a subgraph its Operand."""

class Tensor:
    """A tensor of a trace."""

class Tracer:
    """Makes a program too, but propagates each call as it comes."""
    def start_again(self) -> Tracer:
        """Ends this one. The next has no inputs or nodes yet, but has the rules and the bodies."""
    def configure(self, default_dtype: torch.dtype, sizes_are_apart: bool, gpu: int, /) -> None:
        """If they are, sizes that broadcast are not assumed to be equal. `gpu` is 0 or from capability_of()."""
    def unwrap_with(self, function: Callable[[Any], Any], /) -> None:
        """The function gives the Tensor or the Number for an argument that the engine does not know."""
    def register(self, schema: str, rule: Callable[[Tracer, list[Any]], Any], /) -> None: ...
    def symbol(self, name: str, least: int, most: int, example: int, /) -> Expression: ...
    def float_symbol(self, name: str, example: float, /) -> Expression: ...
    def input(
        self,
        name: str,
        declaration: TensorInfo | Formula | type,
        elements: list[Any] | None = None,
        shares_with: int = -1,
        /,
    ) -> Any:
        """`shares_with` is the place, among the inputs, of an earlier one in the same storage. A class
        declares an object that is only passed on, such as a generator."""
    def call(self, path: str, args: tuple[Any, ...], kwargs: dict[str, Any], source: str | None, /) -> Any: ...
    def take_inputs_of(self, program: Program, /) -> list[Any]:
        """Starts with another program's symbols, inputs, settings and rules. Returns the inputs."""
    def enter_scope(self, scope: int, /) -> None:
        """Gives the next nodes a number of the caller's own."""
    def is_unconditional(self) -> bool:
        """Whether the last call has required and assumed nothing new."""
    def retract(self) -> None:
        """Takes back the last call and its conditions. It must not have changed a tensor's sizes."""
    def open_body(self, premise: Any, /) -> None:
        """src/trace/bodies.h describes this and the next three."""
    def parameter(self, model: Any, is_row: bool, /) -> Any: ...
    def close_body(self, outputs: Any, /) -> int: ...
    def call_with_bodies(
        self, name: str, before: list[Any], bodies: list[int], after: list[Any], source: str | None, /
    ) -> list[Any]:
        """Calls an operator such as "higher_order::cond". Its last argument is what the bodies capture."""
    def merge(
        self,
        question: Any,
        then: int,
        otherwise: int,
        outputs: list[Any],
        may_drop_copies: bool,
        source: str | None,
        /,
    ) -> list[Any]:
        """Adds a cond of two bodies, or one that serves for both. `outputs` has a list for each, in which [i]
        is its output i. Returns the list of the results, whether a copy has been dropped, and whether a cond
        has been added."""
    def decompose(
        self, name: str, args: tuple[Any, ...], perform: Callable[[str, list[Any], dict[str, Any]], Any], /
    ) -> Any:
        """Has `perform` make each call that an operator such as "python::subscript" stands for."""
    def arithmetic(self, name: str, /, *operands: Any) -> Number: ...
    def decide(self, statement: Any, /) -> bool | None: ...
    def refined(self, statement: Any, /) -> Number:
        """As simple as the facts allow."""
    def guard(self, question: Any, source: str | None, /) -> bool: ...
    def require(self, statement: Any, source: str | None, /) -> None: ...
    def assume(self, statement: Any, source: str | None, /) -> None: ...
    def bounds(self, number: Any, /) -> list[int | None]:
        """The least and the most that it can be, if there are such."""
    def choice(self, number: Any, /) -> list[Any] | None:
        """The question and the two values of a conditional."""
    def example(self, number: Any, /) -> Any: ...
    def unobserved(self, number: Any, /) -> list[Expression]:
        """The symbols from data in a number that have no example value yet."""
    def observe(self, symbol: Expression, example: Any, /) -> None: ...
    def new_guesses(self) -> list[Expression]:
        """The assumed conditions that have arisen since the last call of this."""
    def data_size(self, least: Any, most: Any, /) -> Number: ...
    def describe(self, tensor: Tensor, /) -> list[Any]:
        """A key that is equal for equal layouts, the dtype, the device and the offset."""
    def summary(self, tensor: Tensor, /) -> str:
        """A key that is equal for tensors which rules can only tell apart by their elements and storages."""
    def has_sure_strides(self, tensor: Tensor, /) -> bool:
        """Whether they rest on no layout condition."""
    def storages(self, tensor: Tensor, /) -> list[int]:
        """A key for its storage, and one for each that is the same at some sizes."""
    def is_same(self, tensor: Any, other: Any, /) -> bool:
        """Whether they are one object, at all sizes."""
    def layout(self, tensor: Tensor, /) -> list[list[Number]]:
        """The sizes and the strides."""
    def is_contiguous(self, sizes: Any, strides: Any, format: torch.memory_format, /) -> Number: ...
    def suggests_format(self, sizes: Any, strides: Any, format: torch.memory_format, /) -> bool: ...
    def is_dense(self, sizes: Any, strides: Any, /) -> bool: ...
    def __len__(self) -> int:
        """How many nodes there are so far."""
    def node_of(self, value: Tensor | Expression, /) -> int: ...
    def node(self, index: int, known: Sequence[Any], /) -> Node: ...
    def finish(self, outputs: list[Any], /) -> Program: ...
    def close(self) -> None: ...

# extension/capture.h describes these.
READ_DICT: int
READ_SEQUENCE: int
READ_ENTRY: int
READ_LENGTH: int
READ_NAMESPACE: int
READ_FIELDS: int
READ_CALL: int
NODE_OBJECT: int
NODE_VALUE: int
NODE_EMPTY: int
NODE_UNREAD: int
NODE_FIXED: int
CODE_WATCHED: int
CODE_LIBRARY: int
CODE_TRUSTED: int
CODE_IGNORED: int
CODE_SEALED: int
CODE_REPORTED: int

class Guard:
    """Compares a graph of Python objects with the one that it was made from."""
    def __init__(
        self,
        nodes: list[tuple[Any, int]],
        readings: list[tuple[int, int, Any, tuple[Any, ...], list[int | None]]],
        absent: object,
        /,
    ) -> None:
        """A node is an object and its kind, and the first is the root. A reading is its kind, the node of its
        holder, its operand, the items that it gave, and for each item its node, or None for a leaf."""
    def check(self, root: Any, /) -> tuple[bool, Sequence[Any], list[tuple[int, int, Any, Any]]]:
        """Whether only leaves differ, the object of each node, and the misses. Each of those is the index of a
        reading, that of its item (-1 if their number differs), what was found, and the leaf or type
        expected."""

class Executor:
    """src/runtime/executor.h describes it. A native one needs load_native_backend()."""
    def __init__(self, program: Program, is_fixed: list[bool], is_native: bool, /) -> None: ...
    def run(self, inputs: Sequence[Any], /) -> Sequence[Any]: ...
    def last_call(self) -> dict[str, int]:
        """The counts of its Outcome, and the bytes of its Footprint."""

class Hook:
    def __init__(self, watcher: Any, /) -> None: ...
    def handle_event(self, frame: Any, event: str, argument: Any, /) -> Any:
        """The function for sys.setprofile()."""

def load_native_backend(path: PathLike[str], impl_of_tensor: Any, tensor_of_impl: Any, /) -> None: ...
def pick(objects: Sequence[Any], places: tuple[Any, ...], /) -> tuple[Any, ...]:
    """For each place that is an int the object with that index, and any other place itself."""

def capability_of(gpu: str, /) -> int: ...
def load(path: str | PathLike[str], /) -> list[Program]: ...
def check(path: str | PathLike[str], options: _Options, /) -> str: ...
def python_function(name: str, /) -> str | None:
    """The dotted path of what performs a python:: operator, such as "operator.add" for "add"."""

def main(argv: list[bytes], /) -> int: ...
