"""How Python's objects are read, written and made.

An object has parts, such as a dict's items and an instance's slots, and a part is a flat tuple of items.
Guarding, undoing and replaying need nothing else. A leaf has no parts that matter. An opaque object has some
that are hidden.
"""

import collections
import contextvars
import dataclasses
import datetime
import decimal
import enum
import functools
import gc
import itertools
import logging
import operator
import pathlib
import random
import re
import struct
import threading
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy
import torch

from .. import _engine, _torch
from .._fake.nodes import SYMBOLIC, node_of
from .._fake.numbers import is_symbolic
from .._fake.tensor import Fake
from . import wrappers
from .logs import Log
from .stand_ins import original_of

Items = tuple[Any, ...]


class _Absent:
    def __repr__(self) -> str:
        return "absent"


ABSENT = _Absent()  # the item of a slot, a cell or an entry that is empty


@dataclasses.dataclass(frozen=True, eq=False)
class Part:
    read: Callable[[Any], Items]
    write: Callable[[Any, Sequence[Any]], None] | None = None
    names: tuple[str, ...] = ()  # of the items, if they are attributes; "" for one that stands for its holder
    reading: int = _engine.READ_CALL  # how a guard reads it
    is_named: bool = False  # Code must use an item's name to get at it.
    is_immutable: bool = False
    key: Any = None  # the operand of READ_ENTRY and READ_FIELDS
    is_computed: bool = False  # Each reading makes new tuples, lists and dicts.

    def are_same(self, items: Items, others: Items) -> bool:
        if not self.is_computed:
            return are_same(items, others)
        (leaves, spec), (other_leaves, other_spec) = map(_torch.pytree.tree_flatten, (items, others))
        return spec == other_spec and are_same(tuple(leaves), tuple(other_leaves))


@dataclasses.dataclass(frozen=True, eq=False)
class Kind:
    parts: tuple[Part, ...] = ()
    create: Callable[[Any], Any] | None = None  # an empty one of a class
    build: Callable[[Any, Sequence[Any]], Any] | None = (
        None  # one of a class, whose first part cannot be written
    )
    node: int = _engine.NODE_OBJECT


LEAF, OPAQUE = Kind(), Kind()


class Wrapper:
    """A callable of symshape's. To a trace it is its `__wrapped__`, whatever else it keeps."""

    __wrapped__: Callable[..., Any]


# Parts


def _base_of(holder: dict[Any, Any]) -> Any:
    """An OrderedDict keeps its order apart from its items."""
    return collections.OrderedDict if isinstance(holder, collections.OrderedDict) else dict


def _read_dict(holder: dict[Any, Any]) -> Items:
    if not dict.__len__(holder):
        return ()
    return tuple(itertools.chain.from_iterable(_base_of(holder).items(holder)))


def _write_dict(holder: dict[Any, Any], items: Sequence[Any]) -> None:
    """An entry that stays is never missing, since the dict may be a module's attributes."""
    base, wanted = _base_of(holder), dict(zip(items[::2], items[1::2], strict=True))
    for key in [key for key in base.keys(holder) if key not in wanted]:
        base.__delitem__(holder, key)
    for key, value in wanted.items():
        base.__setitem__(holder, key, value)
    if not all(map(is_same, base.keys(holder), wanted)):
        for key, value in wanted.items():
            base.__delitem__(holder, key)
            base.__setitem__(holder, key, value)


def _write_entry(key: str, holder: dict[str, Any], items: Sequence[Any]) -> None:
    if items[0] is ABSENT:
        holder.pop(key, None)
    else:
        holder[key] = items[0]


@functools.lru_cache(maxsize=4096)
def entry(key: str) -> Part:
    """One variable of a module."""
    write = functools.partial(_write_entry, key)
    return Part(
        lambda holder: (dict.get(holder, key, ABSENT),), write, (key,), _engine.READ_ENTRY, True, key=key
    )


def class_attributes(cls: type) -> Part:
    """The part of a class's dict, which only the class may write to."""

    def write(holder: dict[str, Any], items: Sequence[Any]) -> None:
        wanted = dict(zip(items[::2], items[1::2], strict=True))
        for name in holder.keys() - wanted.keys():
            type.__delattr__(cls, name)
        for name, value in wanted.items():
            if holder.get(name, ABSENT) is not value:
                type.__setattr__(cls, name, value)

    return Part(_read_dict, write, reading=_engine.READ_DICT)


def _refilled(base: Any, fill: Callable[[Any, Sequence[Any]], None]) -> Part:
    def write(holder: Any, items: Sequence[Any]) -> None:
        base.clear(holder)
        fill(holder, items)

    return Part(lambda holder: tuple(base.__iter__(holder)), write)


def _get_or_absent(descriptor: Any, holder: Any) -> Any:
    try:
        return descriptor.__get__(holder)
    except (AttributeError, ValueError):
        return ABSENT


def _fields(descriptors: Sequence[Any], names: tuple[str, ...] = (), is_named: bool = False) -> Part:
    """The part that descriptors in C give, such as those of slots."""

    def write(holder: Any, items: Sequence[Any]) -> None:
        for descriptor, item in zip(descriptors, items, strict=True):
            if _get_or_absent(descriptor, holder) is not item:
                descriptor.__delete__(holder) if item is ABSENT else descriptor.__set__(holder, item)

    def read(holder: Any) -> Items:
        return tuple([_get_or_absent(each, holder) for each in descriptors])

    own = tuple(each.__name__ for each in descriptors)
    return Part(read, write, names or own, _engine.READ_FIELDS, is_named, key=tuple(descriptors))


def _attributes(cls: type, *attributes: str, names: tuple[str, ...] = ()) -> Part:
    """Two or more attributes of a class in C that are always there."""
    part = _fields([vars(cls)[each] for each in attributes], names)
    return dataclasses.replace(part, read=operator.attrgetter(*attributes))


def _write_array(holder: Any, items: Sequence[Any]) -> None:
    holder[...] = numpy.frombuffer(items[-1], holder.dtype).reshape(holder.shape)


@functools.lru_cache(maxsize=4096)
def closure(names: tuple[str, ...]) -> Part:
    return Part(operator.attrgetter("__closure__"), names=names, is_named=True, is_immutable=True)


def _set_variable(variable: contextvars.ContextVar[Any], items: Sequence[Any]) -> None:
    """None can be unset, but a trace runs in a context of its own."""
    if items[0] is not ABSENT:
        variable.set(items[0])


DICT = Part(_read_dict, _write_dict, reading=_engine.READ_DICT)
ORDERED_DICT = Part(_read_dict, _write_dict)
LIST = Part(
    lambda holder: tuple(list.__iter__(holder)),
    lambda holder, items: list.__setitem__(holder, slice(None), items),
    reading=_engine.READ_SEQUENCE,
)
TUPLE = Part(lambda holder: tuple(tuple.__iter__(holder)), reading=_engine.READ_SEQUENCE, is_immutable=True)
NAMESPACE = Part(
    lambda holder: (object.__getattribute__(holder, "__dict__"),),
    lambda holder, items: object.__setattr__(holder, "__dict__", items[0]),
    names=("",),
    reading=_engine.READ_NAMESPACE,
)
CELL = _fields([types.CellType.cell_contents], ("",))  # type: ignore[arg-type]
ARRAY = Part(
    lambda a: (a.dtype, repr((a.shape, a.strides)), a.tobytes()), _write_array, ("dtype", "shape", "data")
)
CODE = _attributes(types.FunctionType, "__code__", "__name__")
FUNCTION = _attributes(types.FunctionType, "__code__", "__defaults__", "__kwdefaults__", names=("", "", ""))

# Kinds

_VALUE = _engine.NODE_VALUE


def _container(base: Any, *parts: Part) -> Kind:
    return Kind(parts, create=base.__new__)


# By the class in C that an object's class derives from.
_NATIVE: dict[type, Kind] = {
    object: _container(object),
    dict: _container(dict, DICT),
    collections.OrderedDict: _container(collections.OrderedDict, DICT),
    collections.defaultdict: _container(
        collections.defaultdict, DICT, _fields([vars(collections.defaultdict)["default_factory"]])
    ),
    list: _container(list, LIST),
    set: _container(set, _refilled(set, set.update)),
    bytearray: _container(bytearray, _refilled(bytearray, bytearray.extend)),
    collections.deque: Kind(
        (
            Part(lambda holder: (holder.maxlen,), names=("maxlen",)),
            _refilled(collections.deque, collections.deque.extend),
        ),
        build=lambda cls, items: cls((), items[0]),
    ),
    types.SimpleNamespace: _container(types.SimpleNamespace),
    types.CellType: Kind((CELL,), create=lambda cls: cls()),
    threading.local: Kind((Part(lambda holder: (holder.__dict__,), names=("",)),)),
    contextvars.ContextVar: Kind(
        (Part(lambda variable: (variable.get(ABSENT),), _set_variable, ("",)),), node=_engine.NODE_FIXED
    ),
    numpy.ndarray: Kind((ARRAY,)),
    tuple: Kind((TUPLE,), build=tuple.__new__, node=_VALUE),
    slice: Kind(
        (_attributes(slice, "start", "stop", "step"),), build=lambda cls, items: cls(*items), node=_VALUE
    ),
    types.FunctionType: Kind((FUNCTION,)),
    types.MethodType: Kind(
        (_attributes(types.MethodType, "__func__", "__self__", names=("__func__", "")),),
        build=lambda cls, items: cls(*items),
        node=_VALUE,
    ),
    types.BuiltinMethodType: Kind(
        (_attributes(types.BuiltinMethodType, "__self__", "__name__"),),
        build=lambda cls, items: getattr(*items),
        node=_VALUE,
    ),
    functools.partial: Kind(
        (_attributes(functools.partial, "func", "args", "keywords"),),
        build=lambda cls, items: cls(items[0], *items[1], **items[2]),
    ),
    weakref.ref: Kind(
        (Part(lambda ref: (weakref.ref.__call__(ref), ref.__callback__), names=("", "__callback__")),),
        build=lambda cls, items: weakref.ref.__new__(cls, *items),
        node=_VALUE,
    ),
    types.MappingProxyType: Kind(
        (Part(lambda proxy: (dict_behind(proxy),), names=("",)),),
        build=lambda cls, items: cls(*items),
        node=_VALUE,
    ),
    _torch.TensorBase: Kind(),
    torch.Generator: Kind((Part(lambda generator: (generator.device,), names=("device",)),)),
}
_WRAPPER = Kind((Part(lambda wrapper: (wrapper.__wrapped__,), names=("",)),))

NUMPY_GENERATORS = (numpy.random.RandomState, numpy.random.Generator)

# One of these may be replaced by another that is equal.
_VALUES = (
    *(int, float, complex, str, bytes, frozenset, range, decimal.Decimal, pathlib.PurePath, re.Pattern),
    *(datetime.date, datetime.time, datetime.timedelta, numpy.generic, numpy.dtype),
    *(torch.device, torch.finfo, torch.iinfo),
)
# These never change, or only through calls that the watcher hears of.
_IDENTITIES = (
    *(type(None), type(...), type(NotImplemented), _Absent, type, types.ModuleType, types.CodeType, enum.Enum),
    *(property, staticmethod, classmethod, type(functools.cache(abs)), types.GenericAlias, types.UnionType),
    *(types.WrapperDescriptorType, types.MethodDescriptorType, types.ClassMethodDescriptorType),
    *(types.GetSetDescriptorType, types.MemberDescriptorType, type(collections.namedtuple("_", "a").a)),  # type: ignore[attr-defined]
    *(operator.attrgetter, operator.itemgetter, operator.methodcaller, struct.Struct, random.Random),
    *(type(threading.Lock()), type(threading.RLock()), threading.Thread, logging.Logger, logging.Handler),
    *(numpy.ufunc, type(numpy.sum), numpy.finfo, numpy.iinfo, *NUMPY_GENERATORS),
    *(
        torch.dtype,
        torch.layout,
        torch.memory_format,
        torch.qscheme,
        *_torch.UNWATCHED_CLASSES,
    ),
)
_LEAVES = frozenset((*_VALUES, *_IDENTITIES, Log))  # issubclass() would search the subclasses of any ABC here.
_TYPING_MODULES = ("typing", "typing_extensions", "__future__")
_IMMUTABLE_TYPE = 1 << 8  # a flag that Python's own classes lack


def dict_behind(proxy: Any) -> Any:
    [mapping] = gc.get_referents(proxy)
    return mapping


def is_native(cls: type) -> bool:
    """Whether it is written in C, so that its instances may keep state where Python cannot see it."""
    if any(each.__module__ == "pybind11_builtins" for each in cls.__mro__):
        return True
    new = vars(cls).get("__new__")
    return bool(cls.__flags__ & _IMMUTABLE_TYPE) or (
        type(new) is types.BuiltinMethodType and new.__self__ is cls
    )


def _slots(cls: type) -> list[Any]:
    own = (each for each in cls.__mro__ if not is_native(each))
    return [value for each in own for value in vars(each).values() if type(value) is types.MemberDescriptorType]


def _find_kind(cls: type) -> Kind:
    is_pybind_enum = type(cls) is not type and "__entries" in vars(cls)
    if not _LEAVES.isdisjoint(cls.__mro__) or cls.__module__ in _TYPING_MODULES or is_pybind_enum:
        return LEAF
    if issubclass(cls, Wrapper):
        return _WRAPPER
    if _torch.is_traceable_subclass(cls):
        return Kind((Part(wrappers.flattened, is_computed=True),), build=wrappers.unflattened)
    base = next(each for each in cls.__mro__ if is_native(each))
    if issubclass(base, tuple) and base is not tuple:  # torch.Size, and the results of torch.max() and its kin
        return Kind((TUPLE,), build=lambda cls, items: cls(items), node=_VALUE)
    kind = _NATIVE.get(base)
    if not kind or issubclass(cls, SYMBOLIC):
        return OPAQUE
    parts = kind.parts
    if slots := _slots(cls):
        parts += (_fields(slots, is_named=True),)
    # Every module has a dozen OrderedDicts, whose own attributes nobody uses.
    if cls.__dictoffset__ and cls is not collections.OrderedDict and base is not threading.local:
        parts += (NAMESPACE,)
    node = _engine.NODE_OBJECT if kind.node == _VALUE and parts != kind.parts else kind.node
    return Kind(parts, kind.create, kind.build, node)


_kinds: "weakref.WeakKeyDictionary[type, Kind]" = weakref.WeakKeyDictionary()


def kind_of(cls: type) -> Kind:
    kind = _kinds.get(cls)
    if not kind:
        kind = _kinds[cls] = _find_kind(cls)
    return kind


def parts_of(thing: Any, kind: Kind) -> tuple[Part, ...]:
    if isinstance(thing, collections.OrderedDict) and dict.__len__(thing) > 1:
        return (ORDERED_DICT, *kind.parts[1:])
    return kind.parts


def is_same(a: Any, b: Any) -> bool:
    """Whether code cannot tell two objects apart, unless by their addresses."""
    if type(a) is type(b) is types.CodeType:
        return original_of(a) is original_of(b)
    if a is b or type(a) is not type(b) or not issubclass(type(a), _VALUES):
        return a is b
    return bool(a == b) if isinstance(a, int | str | bytes) else repr(a) == repr(b)


def are_same(items: Items, others: Items) -> bool:
    return len(items) == len(others) and (
        all(map(operator.is_, items, others)) or all(map(is_same, items, others))
    )


def is_constant_callable(thing: Any) -> bool:
    """A function in C is a leaf, unless it is a method of an object that has parts, as `log.append` is."""
    if type(thing) is types.MethodType:
        return isinstance(thing.__self__, NUMPY_GENERATORS)
    if type(thing) is not types.BuiltinMethodType:
        return False
    kind = kind_of(type(thing.__self__))
    return kind is LEAF or (
        kind is OPAQUE and type(thing.__self__).__module__ in ("builtins", "pybind11_builtins")
    )


def is_local(function: types.FunctionType) -> bool:
    """Whether another call may bring a new function that does the same."""
    return function.__closure__ is not None or "<locals>" in function.__qualname__


def holds_fakes(thing: Any) -> bool:
    """Whether a fake tensor or a symbolic number can be reached from it."""
    seen, pending = {}, [thing]
    while pending:
        each = pending.pop()
        if type(each) is Fake or (is_symbolic(each) and node_of(each).is_symbolic()):
            return True
        if id(each) not in seen:
            seen[id(each)] = each
            pending += [item for part in kind_of(type(each)).parts for item in part.read(each)]
    return False
