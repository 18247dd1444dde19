"""The tensors and numbers of a snapshot that become inputs of the graph.

An argument's tensor, and one whose sizes change between calls, gets a fake tensor as its stand-in. Any other
stays where it is, and becomes an input when an operator first gets it.
"""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import _engine, _torch
from .._fake.session import Session
from .declarations import can_be_constant, declaration_of, elements_of
from .history import History
from .kinds import Part
from .signature import ALL_DYNAMIC, Shape, Signature, Size, identifier
from .snapshot import Node, Scope, Snapshot

ELEMENTS = Part(lambda t: (t.numpy(force=True).tobytes(),), names=("",))


@dataclass
class Input:
    name: str
    place: str
    node: int | None  # in the snapshot; None for a constant that the trace has made
    constant: torch.Tensor | None = None  # that one
    shape: Shape | None = None  # of a tensor that had a stand-in
    number: Size | None = None
    is_known: bool = False  # The engine has its elements.
    is_generator: bool = False
    storage: int = field(default=0, repr=False)  # the engine's key


def _is_registered(node: Node) -> bool:
    """Whether it is in one of a module's tables, as parameters and buffers are, or within a tensor subclass."""
    table = node.parent
    if table and _torch.is_traceable_subclass(table.type):
        return True
    return bool(table and table.is_namespace and table.parent and table.parent.is_namespace)


def _bytes_and_layout(t: torch.Tensor) -> Any:
    elements = None if t.is_meta else t.cpu().flatten().clone().view(torch.uint8).numpy().tobytes()
    return t.dtype, t.device, t.shape, t.stride(), elements


def why_not_plain(t: torch.Tensor) -> str | None:
    cls = type(t)
    if torch.nn.parameter.is_lazy(t):
        return "a lazy module's parameter that has no sizes yet"
    if t.layout != torch.strided or t.is_nested:
        return f"a {'nested' if t.is_nested else str(t.layout).removeprefix('torch.')} tensor"
    if cls is not torch.Tensor and (
        cls.__torch_function__ is not _torch.no_torch_function
        or cls.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    ):
        return f"a {cls.__name__}, which is a subclass of Tensor"
    if t.is_quantized or t.is_conj() or t.is_neg():
        return "a quantized tensor" if t.is_quantized else "a lazily conjugated or negated tensor"
    return None


class Inputs:
    def __init__(self, session: Session, snapshot: Snapshot, signature: Signature, history: History) -> None:
        self.session, self.snapshot, self.signature, self.history = session, snapshot, signature, history
        self.all: list[Input] = []
        self.examples: list[Any] = []  # for each its real value
        self.values: list[Any] = []  # and the engine's
        self.storages: set[int] = set()  # the engine's keys
        self.tensors: list[Node] = []  # all of the snapshot's, be they inputs or not
        self.needy_wrappers: list[str] = []  # the places of the tensor subclasses that need a gradient
        self._indices: dict[int, int] = {}  # by the id of a real value and of its stand-in
        self._literals: dict[Any, _engine.Tensor] = {}  # that earlier runs have made
        self._names: set[str] = set()
        self._symbols: set[str] = set()  # that the engine has
        self._first_in_storage: dict[int, int] = {}  # by its address

    def _unique(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def _add(self, each: Input, declaration: Any, example: Any) -> Any:
        engine, index, first = self.session.engine, len(self.all), -1
        for name in [name for name in self.signature.symbols if name not in self._symbols]:
            engine.symbol(name, *self.signature.symbols[name])
            self._symbols.add(name)
        is_tensor = isinstance(example, torch.Tensor)
        if is_tensor:
            self._indices[id(example)] = index
            first = self._first_in_storage.setdefault(
                _torch.storage_address_of(example.untyped_storage()), index
            )
            each.is_known &= first == index
        elements = elements_of(example) if each.is_known else None
        value = engine.input(each.name, declaration, elements, -1 if first == index else first)
        each.storage = engine.storages(value)[0] if is_tensor else 0
        self.storages.add(each.storage)
        self.all.append(each)
        self.examples.append(example)
        self.values.append(value)
        return value

    def index_of(self, thing: Any) -> int:
        """Of a stand-in or a real tensor."""
        if id(thing) not in self._indices:
            self.adopt(thing)
        return self._indices[id(thing)]

    def is_input(self, thing: Any) -> bool:
        return id(thing) in self._indices

    def held_by(self, cls: type) -> list[Any]:
        """The engine's values of those, other than parameters, that were found in an object of that class."""

        def is_within(node: Node | None) -> bool:
            return node is not None and (issubclass(node.type, cls) or is_within(node.parent))

        inputs = zip(self.all, self.examples, self.values, strict=True)
        return [
            value
            for each, real, value in inputs
            if type(real) is torch.Tensor
            and each.node is not None
            and is_within(self.snapshot.nodes[each.node])
        ]

    # Stand-ins

    def _dims_of(self, node: Node) -> tuple[bool, Any]:
        """Whether a tensor needs a stand-in, and which of its dimensions are dynamic."""
        declared = self.signature.take_dims(node.place) if node.scope is Scope.ARGUMENT else None
        if isinstance(node.object, torch.nn.Parameter):
            return declared is not None, declared
        if node.scope is Scope.ARGUMENT and (declared is not None or self.signature.is_all_dynamic):
            return True, ALL_DYNAMIC if declared is None else declared
        changing = {d: ALL_DYNAMIC for d in self.history.sizes.get(node.place, ()) if d < node.object.dim()}
        return bool(changing) or node.scope is Scope.ARGUMENT, changing

    def visit_tensor(self, node: Node) -> None:
        real = node.object
        if why := why_not_plain(real):
            if not torch.nn.parameter.is_lazy(real):
                self.snapshot.once_named(node.name, lambda: self.session.refuse_soon(f"{node.place} is {why}"))
            return
        self.tensors.append(node)
        needs_stand_in, dims = self._dims_of(node)
        owner = (
            node.parent and self.is_input(node.parent.object) and self.all[self.index_of(node.parent.object)]
        )
        if owner and owner.shape and node.place.endswith(".grad"):
            needs_stand_in, dims = (
                True,
                [size.symbol if size.formula() == size.symbol else None for size in owner.shape.sizes],
            )
        if not needs_stand_in or not self.snapshot.gives_stand_ins:
            return
        name = self._unique(identifier(node.place))
        shape = self.signature.shape(name, real, dims)
        value = self._add(Input(name, node.place, node.index, shape=shape), shape.declaration(real), real)
        fake = self.session.fake(value)
        fake.is_detached, fake.requires_grad = not real.requires_grad, real.requires_grad
        fake.__dict__ = real.__dict__
        self._indices[id(fake)] = len(self.all) - 1
        self.snapshot.give_stand_in(node, fake)

    def visit_wrapper(self, node: Node) -> None:
        """The tensors within it are visited next."""
        if node.object.requires_grad:
            self.needy_wrappers.append(node.place)

    def symbol_for(self, number: int | float, node: Node) -> Any:
        name = self._unique(identifier(node.place))
        if type(number) is float:
            size = Size(0, name)
            self.session.engine.float_symbol(name, number)
        else:
            declared = self.signature.ints.get(node.place)
            size = declared or self.signature.size(name, int(number), ALL_DYNAMIC, is_int=True)
        if not size.symbol:
            return None
        symbol = self.session.number(
            self._add(Input(name, node.place, node.index, number=size), size.formula(), number)
        )
        self._indices[id(symbol)] = len(self.all) - 1
        return symbol if symbol is not number else None

    # Real tensors

    def adopt(self, real: torch.Tensor) -> _engine.Tensor:
        """Parameters and buffers are data. Any other small tensor is a constant, until it is seen to change."""
        if id(real) not in self._indices:
            with _torch.without_torch_function(), _torch.without_torch_dispatch():
                self._adopt(real)
        elif (shape := self.all[self._indices[id(real)]].shape) and any(size.symbol for size in shape.sizes):
            self.session.refuse(
                f"it reaches {self.all[self._indices[id(real)]].place} by a way that cannot be seen"
            )
        value: _engine.Tensor = self.values[self._indices[id(real)]]
        return value

    def _adopt(self, real: torch.Tensor, earlier: Input | None = None) -> None:
        if id(real) not in self.snapshot.by_id:
            self.snapshot.watch_fixed(real, earlier.place if earlier else f"constant{len(self.all)}")
        node = self.snapshot.by_id[id(real)]
        if why := why_not_plain(real):
            self.session.refuse(f"{node.place} is {why}")
        if id(real) in self._indices:
            return
        is_parameter = isinstance(real, torch.nn.Parameter)
        is_data = (
            is_parameter or real.requires_grad or _is_registered(node) or node.place in self.history.elements
        )
        is_known = not is_data and real.is_cpu and can_be_constant(real)
        if is_known:
            self.snapshot.watch_once(node, ELEMENTS)
        prefix = "p" if is_parameter else "c" if is_known else "b"
        name = self._unique(
            earlier.name if earlier else f"{prefix}_{identifier(node.place.removeprefix('self.'))}"
        )
        self._add(Input(name, node.place, node.index, is_known=is_known), declaration_of(real), real)

    def adopt_generator(self, given: torch.Generator) -> _engine.Tensor:
        """The dispatcher may have given it another Python object."""
        watched = (node for node in self.snapshot.nodes if isinstance(node.object, torch.Generator))
        address = _torch.address_of_generator(given)
        node = next((each for each in watched if _torch.address_of_generator(each.object) == address), None)
        if not node:
            self.session.refuse("it draws from a torch.Generator that it has made itself")
        generator = node.object
        if id(generator) not in self._indices:
            self._indices[id(generator)] = len(self.all)
            name = self._unique(identifier(node.place))
            self._add(Input(name, node.place, node.index, is_generator=True), torch.Generator, generator)
        value: _engine.Tensor = self.values[self._indices[id(generator)]]
        return value

    def has_changed_layout(self, real: torch.Tensor) -> bool:
        """Whether an operator such as t_() has changed what the engine has for it."""
        with _torch.without_torch_function():
            return self.session.engine.layout(self.adopt(real)) != [list(real.shape), list(real.stride())]

    def add_literal(self, real: torch.Tensor) -> _engine.Tensor:
        """For one that the code has just made from Python's or NumPy's data, as torch.tensor([1, 2]) does."""
        with _torch.without_modes():
            if self._literals and (known := self._literals.get(_bytes_and_layout(real))) is not None:
                return known
            copy, place = real.clone(), f"constant{len(self.all)}"
            each = Input(self._unique(f"c_{place}"), place, None, constant=copy, is_known=can_be_constant(copy))
            value: _engine.Tensor = self._add(each, declaration_of(copy), copy)
        return value

    def add_again(self, earlier: list[tuple[Input, Any]]) -> None:
        """Those of another run, under the same names. Stand-ins come back with the code that reaches them."""
        for each, real in earlier:
            if each.node is None:
                again = dataclasses.replace(each, name=self._unique(each.name))
                self._literals[_bytes_and_layout(real)] = self._add(again, declaration_of(real), real)
            elif each.is_generator:
                self.adopt_generator(real)
            elif not each.shape and not each.number:
                self._adopt(real, each)
