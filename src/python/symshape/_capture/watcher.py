"""Follows the traced code call by call, and adds to the snapshot whatever that code is about to reach."""

import builtins
import contextlib
import functools
import gc
import importlib.util
import logging
import pickle
import sys
import types
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NoReturn, Protocol

import numpy
import torch
from torch.utils.hooks import RemovableHandle

from .. import _engine, _torch
from .._fake import frames
from .._fake.nodes import node_of
from .._fake.numbers import is_symbolic, pinned
from .._fake.stops import Stop
from . import bytecode, kinds, purity, stand_ins
from .kinds import ABSENT
from .snapshot import Node, Scope, Snapshot

_CACHE = type(functools.cache(abs))
_CALLERS_IN_C = frozenset(
    ("map", "starmap", "filter", "iter", "partial", "reduce", "defaultdict", "sorted", "sort")
)
_HELD = kinds.Part(purity.callables_within)
_LOG_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)


class Client(Protocol):
    """What a watcher needs of its recorder."""

    stopped: Stop | None

    def refuse(self, reason: str, source: str | None = None) -> NoReturn: ...
    def refuse_soon(self, reason: str, source: str | None = None) -> Stop: ...
    def log_for(self, node: Node) -> Any: ...
    def on_late_stand_in(self, node: Node) -> None: ...
    def on_entry(self, frame: FrameType) -> None: ...
    def on_threading(self) -> None: ...
    def on_uncached(self, code: CodeType) -> None: ...
    def on_materializing(self, materializes: bool) -> None: ...
    def follower_of(self, function: Any) -> Any: ...
    def visit_tensor(self, node: Node) -> None: ...
    def symbol_for(self, number: int | float, node: Node) -> Any: ...


def _contents_of_cache(cache: Any) -> list[Any]:
    """The arguments and the results that an lru_cache holds."""
    held = gc.get_referents(cache)
    tables = [each for each in held if type(each) is dict and each is not vars(cache)]
    if cache.cache_parameters()["maxsize"] is None:
        return [item for table in tables for pair in table.items() for item in pair]
    ours = (vars(cache), cache.__wrapped__, *tables)
    return [each for each in held if not any(each is own for own in ours)]


def _with_plain_numbers(key: Any) -> Any:
    return type(key)(map(_with_plain_numbers, key)) if type(key) in (tuple, torch.Size) else pinned(key)


def _is_unhashed(key: Any) -> bool:
    """A cache has pinned the numbers of its key, so this call has gone past it."""
    if type(key) in (tuple, torch.Size):
        return any(map(_is_unhashed, key))
    return is_symbolic(key) and node_of(key).is_symbolic()


def _is_installed_class(leaf: Any) -> bool:
    """Libraries keep hundreds of theirs in registries, and do not change them."""
    module = sys.modules.get(leaf.__module__) if isinstance(leaf, type) else None
    return bool(module and purity.is_installed(vars(module).get("__file__", "")))


def _is_plain_tuple(thing: Any) -> bool:
    return type(thing) is tuple and all(
        kinds.kind_of(type(each)) is kinds.LEAF or is_symbolic(each) for each in thing
    )


class Watcher:
    def __init__(self, client: Client, varying: set[str], uncached: set[CodeType]) -> None:
        self.client, self.uncached = client, uncached
        self.snapshot = Snapshot(self, varying)
        self.loans = stand_ins.Loans()
        self.settings: dict[Any, Callable[[], Any]] = {}  # what the code has asked, outside of any object
        self.calls_id = self.uses_locks = False
        self._functions: dict[int, list[tuple[FunctionType, Node | None]]] = {}  # by the id of their code
        self._entered: dict[int, CodeType] = {}
        self._scopes: list[dict[str, Any]] = []  # the globals of each of those
        self._visited: dict[int, Any] = {}  # leaves, by their ids
        self._open_modules: list[Node] = []  # the globals of those that the code holds as objects
        self._caches: dict[int, list[Any]] = {}  # by the id of the code that fills them
        self._filled_caches: list[Any] = []
        self._real_call = contextlib.ExitStack()
        self._numpy_generators: list[tuple[Any, bytes, str]] = []  # each with its state before, and its place
        self._outer_hook = sys.getprofile()
        self._find_caches(logging.getLoggerClass())

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        sys.setprofile(_engine.Hook(self).handle_event)
        try:
            yield
        finally:
            self.stop_watching()

    def stop_watching(self) -> None:
        self._real_call.close()
        if hasattr(self._outer_hook, "enable"):  # cProfile's is no function
            self._outer_hook.enable()  # type: ignore[union-attr]
        else:
            # Python cannot put back a hook that is only a C function, as torch.profiler's is.
            sys.setprofile(self._outer_hook if callable(self._outer_hook) else None)

    # What the hook reports

    def policy_of(self, code: CodeType) -> int:
        if code is call_watched.__code__:
            return _engine.CODE_WATCHED
        return (
            _engine.CODE_REPORTED if id(stand_ins.original_of(code)) in self._caches else purity.policy_of(code)
        )

    def enter(self, frame: FrameType) -> None:
        """Once the run is stopped, this raises nothing that would cut short a `with` block's exit."""
        if not self.client.stopped:
            self._enter(frame, stand_ins.original_of(frame.f_code))
            if self.client.stopped:
                raise self.client.stopped

    def _enter(self, frame: FrameType, code: CodeType) -> None:
        with _torch.without_torch_function():
            if code is purity.IMPORT:
                self._import(frame.f_locals["name"])
            elif code is purity.IS_LOG_ENABLED:
                logger = frame.f_locals["self"]
                self.settings[logger] = lambda: sum(map(logger.isEnabledFor, _LOG_LEVELS))
            elif code is purity.SET_MATERIALIZING:
                self.client.on_materializing(frame.f_locals["value"])
            elif purity.standard_module_of(code) == "logging":
                self._log(frame)
            elif id(code) in self._caches:
                self._fill_cache(frame, code)
            elif purity.standard_module_of(code) == "threading":
                self.client.on_threading()
            elif not str(frame.f_globals.get("__name__")).startswith("symshape."):
                self.enter_code(code, frame.f_globals)
                if sys.version_info < (3, 11):
                    # After this hook, Python writes back the cells as it last read them.
                    frame.f_locals  # noqa: B018
                self.client.on_entry(frame)

    def _log(self, frame: FrameType) -> None:
        """PyTorch's own messages are like warnings, which a trace gives once."""
        while frame.f_back and purity.standard_module_of(frame.f_code):
            frame = frame.f_back
        if not frames.is_library(frame.f_code):
            self.client.refuse("it writes to a log, or sets one up", self._outside_standard_library())

    def _fill_cache(self, frame: FrameType, code: CodeType) -> None:
        """What a cache gets outlives the trace, so it is made for real, or else the cache is cleared."""
        self._filled_caches += self._caches[id(code)]
        # Python lets a profile function assign to a frame's variables, as it lets a debugger.
        variables = frame.f_locals
        if any(map(_is_unhashed, variables.values())):
            self.client.on_uncached(code)
        for name, value in list(variables.items()):
            variables[name] = _with_plain_numbers(value)
        if not kinds.holds_fakes(list(variables.values())):
            self._real_call.enter_context(_torch.without_modes(keeps_autocast=True))

    def leave(self, frame: FrameType, result: Any) -> None:
        self._real_call.close()
        with _torch.without_torch_function():
            if id(stand_ins.original_of(frame.f_code)) in self._caches and not kinds.holds_fakes(result):
                self._watch_cached(result, frame.f_code.co_name)

    def call(self, function: Any, frame: FrameType) -> Any:
        """Returns a follower, or whether all calls of that C function are fine. pybind11 has one for many."""
        if function.__name__ in purity.FOLLOWED and (follower := self.client.follower_of(function)):
            return follower
        if function.__name__ in _torch.PURE_UNDER_TRANSFORMS and _torch.is_transformed():
            return False
        if purity.is_getter(function):
            self.settings[function] = function
        elif not purity.is_pure(function):
            name = purity.name_of(function)
            self.client.refuse(f"it calls {name}(), which a graph cannot", self._outside_standard_library())
        self.calls_id |= function is id
        self.uses_locks |= isinstance(function.__self__, purity.LOCKS)
        is_shared = type(function.__self__).__module__ == "pybind11_builtins"
        return not is_shared and function.__name__ not in ("__new__", *purity.FOLLOWED)

    @staticmethod
    def _outside_standard_library() -> str | None:
        own = (frame for frame in frames.user_frames() if not purity.standard_module_of(frame.f_code))
        return next((f"{frame.f_code.co_filename}:{frame.f_lineno}" for frame in own), None)

    # Code

    def entered_code(self) -> list[tuple[CodeType, dict[str, Any]]]:
        return list(zip(self._entered.values(), self._scopes, strict=True))

    def enter_code(self, code: CodeType, scope: dict[str, Any]) -> None:
        if id(code) in self._entered:
            return
        uses = bytecode.uses_of(code)
        self._entered[id(code)] = code
        self._scopes.append(scope)
        new_names = uses.names - self.snapshot.names
        self.snapshot.use_names(new_names)
        if id(code) not in self._functions and set(code.co_freevars) - {"__class__"}:
            self._find_hidden_closures(code)
        for function, node in list(self._functions.get(id(code), ())):
            self._watch_function(function, node)
        for chain in uses.chains:
            self._follow(chain, scope, code)
        for name, level in uses.imports:
            name = importlib.util.resolve_name("." * level + name, scope.get("__package__"))
            for module in {sys.modules.get(name), sys.modules.get(name.partition(".")[0])} - {None}:
                self.visit_leaf(module, name, None)
        for variables in list(self._open_modules):
            self._watch_variables(variables, new_names)

    def _find_hidden_closures(self, code: CodeType) -> None:
        """A function that this run has not made, and that no watched object holds, is in C's hands."""
        is_new = any(each is not code and stand_ins.contains(each, code) for each in self._entered.values())
        if not is_new and not purity.is_installed(code.co_filename):
            for each in gc.get_referrers(code):
                if type(each) is FunctionType:
                    self.visit_function(each, None)

    def _variable(self, scope: dict[str, Any], place: str, name: str) -> Any:
        value = scope.get(name, ABSENT)
        # A module in a chain is only a step on the way, and sys.modules changes with every import.
        is_passed = isinstance(value, ModuleType) or any(
            value is each for each in (sys.modules, sys.stdout, sys.stderr)
        )
        self.snapshot.watch_once(self.snapshot.fix(scope, place), kinds.entry(name), shallow=is_passed)
        return value

    def _attribute_of_module(self, module: ModuleType, name: str) -> Any:
        """One that a library lacks is a property, whose getter is watched, or is imported on first use."""
        if isinstance(module, _torch.ConfigModule) and name not in vars(module):
            self.settings[id(module), name] = functools.partial(getattr, module, name, None)
        elif name in vars(module) or not purity.is_installed(vars(module).get("__file__", "")):
            return self._variable(vars(module), module.__name__, name)
        return ABSENT

    def _follow(self, chain: bytecode.Chain, scope: dict[str, Any], code: CodeType) -> None:
        first, *attributes = chain.names
        value = self._variable(scope, "", first)
        if value is ABSENT:
            value = self._variable(vars(builtins), "", first)
        while isinstance(value, ModuleType) and attributes:
            module, name = value, attributes.pop(0)
            value = self._attribute_of_module(module, name)
        if isinstance(value, ModuleType):
            self.visit_leaf(value, first, None)
        elif type(value) is FunctionType and attributes:
            self.snapshot.watch_once(self.snapshot.fix(value, first), kinds.NAMESPACE)
        elif type(value) is FunctionType:
            self._offer_stand_ins_ahead(value)
        elif not attributes and _is_unheard_and_impure(value, chain.is_called, code):
            reason = f"it uses {'.'.join(chain.names)}, whose effects cannot be seen"
            self.client.refuse(reason, bytecode.source_of(code, first))

    def _import(self, name: str) -> None:
        """A module's own code runs once, and makes real tensors."""
        with _torch.without_modes():
            self.visit_leaf(importlib.import_module(name), name, None)

    def _offer_stand_ins_ahead(self, function: FunctionType) -> None:
        """Once it has been entered, it would take another run."""
        code = function.__code__
        is_original = stand_ins.original_of(code) is code and not frames.is_library(code)
        if is_original and stand_ins.asks_for_types(code, function.__globals__):
            stand_ins.offer(function)
            self.loans.lend_if_offered(function, code)

    def offer_stand_ins(self, code: CodeType) -> bool:
        """Returns whether another run would have them in that code."""
        if stand_ins.original_of(code) is not code:
            return False
        outer = [id(each) for each in self._entered.values() if stand_ins.contains(each, code)]
        functions = [function for key in outer for function, _ in self._functions.get(key, ())]
        for function in functions:
            stand_ins.offer(function)
        return not set(functions) <= set(self.loans.functions)

    # What the snapshot finds

    def visit_function(self, function: FunctionType, node: Node | None) -> None:
        """What it holds is only read if its code runs."""
        if node or id(function) not in self._visited:
            self._visited[id(function)] = function
            code = stand_ins.original_of(function.__code__)
            self._functions.setdefault(id(code), []).append((function, node))
            self.loans.lend_if_offered(function, code)
            if node:
                node.name = None
                if node.scope is not Scope.ARGUMENT:
                    node.place, node.scope = "", Scope.OUTSIDE
                self.snapshot.watch_once(node, kinds.CODE)
            if id(code) in self._entered:
                self._watch_function(function, node)
            elif function.__closure__ and (held := purity.callables_within(function)):
                self._watch_held(function, node, held)

    def _watch_held(self, function: FunctionType, node: Node | None, held: tuple[Any, ...]) -> None:
        if all(type(each) is FunctionType and not kinds.is_local(each) for each in held):
            for each in held:
                self.visit_function(each, None)
        else:
            with self.snapshot.in_use():
                self.snapshot.watch_once(node or self.snapshot.fix(function, function.__name__), _HELD)

    def has_run(self, function: FunctionType) -> bool:
        return id(stand_ins.original_of(function.__code__)) in self._entered

    def has_visited(self, function: FunctionType) -> bool:
        return id(function) in self._visited

    def _watch_function(self, function: FunctionType, node: Node | None) -> None:
        node = node or self.snapshot.fix(function, "")
        with self.snapshot.in_use():
            self.snapshot.watch_once(node, kinds.FUNCTION)
        if function.__closure__:
            self.snapshot.watch_once(node, kinds.closure(function.__code__.co_freevars))
        if vars(function).keys() - {"__wrapped__"} or "<locals>" in function.__qualname__:
            self.snapshot.watch_once(node, kinds.NAMESPACE)

    def visit_leaf(self, leaf: Any, place: str, name: str | None) -> None:
        if id(leaf) in self._visited:
            return
        if isinstance(leaf, property | staticmethod | classmethod | _CACHE):  # type: ignore[arg-type]
            self._visited[id(leaf)] = leaf
            self._visit_holder_of_functions(leaf, place, name)
        elif not (place.endswith("]") and _is_installed_class(leaf)):
            self.snapshot.once_named(name, lambda: self._visit_named_leaf(leaf, place))

    def _visit_holder_of_functions(self, holder: Any, place: str, name: str | None) -> None:
        held = (
            (holder.fget, holder.fset, holder.fdel) if isinstance(holder, property) else (holder.__wrapped__,)
        )
        for each in held:
            if type(each) is not FunctionType:
                self.snapshot.once_named(name, functools.partial(self.snapshot.watch_fixed, each, place))
            elif isinstance(holder, _CACHE) and each.__code__ in self.uncached:
                self._filled_caches.append(holder)
                self.snapshot.once_named(name, lambda: self._watch_cache(holder, place))
                self.visit_function(each, None)
            elif isinstance(holder, _CACHE):
                self._caches.setdefault(id(each.__code__), []).append(holder)
                self.snapshot.once_named(name, lambda: self._watch_cache(holder, place))
            else:
                self.visit_function(each, None)

    def _watch_cache(self, cache: Any, place: str) -> None:
        for each in _contents_of_cache(cache):
            self._watch_cached(each, place)

    def _watch_cached(self, thing: Any, place: str) -> None:
        if kinds.kind_of(type(thing)) not in (kinds.LEAF, kinds.OPAQUE) and not _is_plain_tuple(thing):
            self.snapshot.watch_fixed(thing, f"{place}()")

    def _visit_named_leaf(self, leaf: Any, place: str) -> None:
        if id(leaf) in self._visited:
            return
        self._visited[id(leaf)] = leaf
        if isinstance(leaf, type):
            self._watch_class(leaf)
        elif isinstance(leaf, ModuleType):
            self._open_module(leaf)
        elif isinstance(leaf, kinds.NUMPY_GENERATORS):
            self._numpy_generators.append((leaf, pickle.dumps(leaf), place))
        elif isinstance(leaf, types.BuiltinMethodType | types.MethodType):
            self._visit_named_leaf(leaf.__self__, place)
        self.uses_locks |= isinstance(leaf, purity.LOCKS)

    def _watch_class(self, cls: type) -> None:
        if kinds.is_native(cls) or kinds.kind_of(cls) is kinds.LEAF or cls.__module__.startswith("symshape."):
            return
        if cls is RemovableHandle:  # Its counter only keeps the keys of hooks apart.
            return
        attributes = self.snapshot.fix(kinds.dict_behind(vars(cls)), cls.__name__)
        attributes.is_namespace = True
        self.snapshot.watch(attributes, kinds.class_attributes(cls))
        for each in (*cls.__bases__, type(cls)):
            self._visit_named_leaf(each, each.__name__)

    def _find_caches(self, cls: type) -> None:
        """Libraries add methods such as warning_once() to loggers."""
        for value in vars(cls).values():
            if isinstance(value, _CACHE):
                self._visited[id(value)] = value
                self._caches.setdefault(id(value.__wrapped__.__code__), []).append(value)

    def _open_module(self, module: ModuleType) -> None:
        """The code holds the module, so it may read any variable that it names, and of the user's any."""
        if module.__name__.partition(".")[0] not in ("torch", "numpy", *sys.stdlib_module_names):
            variables = self.snapshot.fix(vars(module), module.__name__)
            self._open_modules.append(variables)
            self._watch_variables(variables, self.snapshot.names)
            if not purity.is_installed(vars(module).get("__file__", "")):
                settings = (name for name, value in vars(module).items() if not callable(value))
                self._watch_variables(variables, {name for name in settings if not name.startswith("__")})

    def _watch_variables(self, variables: Node, names: Any) -> None:
        is_installed = purity.is_installed(variables.object.get("__file__", ""))
        for name in variables.object.keys() & names:
            if not (is_installed and name.startswith("_")):
                self.snapshot.watch_once(variables, kinds.entry(name))

    def visit_tensor(self, node: Node) -> None:
        self.client.visit_tensor(node)

    def symbol_for(self, number: int | float, node: Node) -> Any:
        return self.client.symbol_for(number, node)

    def on_late_stand_in(self, node: Node) -> None:
        self.client.on_late_stand_in(node)

    def log_for(self, node: Node) -> Any:
        return self.client.log_for(node)

    def refuse_opaque(self, node: Node) -> None:
        users = (code for code in reversed(self._entered.values()) if node.name in bytecode.uses_of(code).names)
        source = next((bytecode.source_of(code, node.name or "") for code in users), None)
        what = f"{node.place} is a {type(node.object).__name__}"
        self.client.refuse_soon(f"{what}, whose state cannot be seen", source)

    # Afterwards

    def used_numpy_generator(self) -> str | None:
        """The place of one that has drawn numbers. It is in C that the hook does not hear of."""
        return next(
            (place for each, state, place in self._numpy_generators if pickle.dumps(each) != state), None
        )

    def close(self) -> None:
        """Takes back what the snapshot does not know of. Doing it again does no harm."""
        self.loans.end()
        for generator, state, _ in self._numpy_generators:
            before = pickle.loads(state)
            if isinstance(generator, numpy.random.Generator):
                generator.bit_generator.state = before.bit_generator.state
            else:
                generator.set_state(before.get_state(legacy=False))
        for cache in self._filled_caches:
            if kinds.holds_fakes(_contents_of_cache(cache)):
                cache.cache_clear()


def _is_unheard_and_impure(value: Any, is_called: bool, code: CodeType) -> bool:
    """The hook hears neither of a class in C that is called, nor of a function that C calls, as map() does."""
    if isinstance(value, type):
        return is_called and kinds.is_native(value) and not purity.makes_pure_objects(value)
    is_passed_on = type(value) is types.BuiltinMethodType and not is_called
    is_passed_on &= not _CALLERS_IN_C.isdisjoint(code.co_names)
    return is_passed_on and not purity.is_pure(value) and not purity.is_getter(value)


def call_watched(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """PyTorch's code is watched under this frame, and not under symshape's others."""
    return function(*args, **kwargs)
