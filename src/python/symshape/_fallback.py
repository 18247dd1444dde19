"""Operators without a rule borrow the fake implementation that is registered with PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map

from . import _engine
from ._errors import UnsupportedError
from ._symbolic import node_of

if TYPE_CHECKING:
    from ._session import Session


class Context:
    """What torch.library.get_ctx() gives a fake implementation."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def new_dynamic_size(self, *, min: Any = 0, max: Any = None) -> Any:
        return self.session.number(self.session.engine.data_size(min, max))

    create_unbacked_symint = new_dynamic_size


def decomposes(func: OpOverload) -> bool:
    return bool(func.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd))


def _python_implementation(func: OpOverload) -> Callable[..., Any] | None:
    registered = torch._library.simple_registry.singleton.find(func._name).fake_impl.kernel
    return registered or torch._decomp.meta_table.get(func) or torch._decomp.decomposition_table.get(func)


def _on_meta(func: OpOverload, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """A kernel in C++ takes constants, so the sizes become conditions."""
    from ._session import without_modes

    def constant(arg: Any) -> Any:
        if isinstance(arg, torch.Tensor):
            sizes, strides = [int(n) for n in arg.shape], [int(n) for n in arg.stride()]
            return torch.empty_strided(sizes, strides, dtype=arg.dtype, device="meta")
        return node_of(arg).guard_int() if isinstance(arg, torch.SymInt | torch.SymFloat) else arg

    with without_modes():
        try:
            return func(*tree_map(constant, args), **tree_map(constant, kwargs))
        except NotImplementedError as error:
            raise UnsupportedError(f"{func} has neither a rule nor a fake implementation") from error


def rule_for(func: OpOverload, make_session: type[Session]) -> Callable[[_engine.Tracer, list[Any]], Any]:
    def rule(engine: _engine.Tracer, values: list[Any]) -> Any:
        from ._session import without_modes

        session, implementation = make_session(engine), _python_implementation(func)
        with without_modes(), session.active():
            given = list(zip(func._schema.arguments, session.wrap(values), strict=True))
            args = [value for param, value in given if not param.kwarg_only]
            kwargs = {param.name: value for param, value in given if param.kwarg_only}
            with torch._library.fake_impl.set_ctx_getter(lambda: Context(session)):
                result = implementation(*args, **kwargs) if implementation else _on_meta(func, args, kwargs)
            devices = [arg.device for arg in tree_leaves(args) if isinstance(arg, torch.Tensor)]

            def on_device(t: Any) -> Any:
                if not isinstance(t, torch.Tensor) or not t.is_meta or not devices:
                    return t
                return torch.empty_strided(t.shape, t.stride(), dtype=t.dtype, device=devices[0])

            return tree_map(on_device, result)

    return rule
