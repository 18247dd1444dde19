"""PyTorch's own symbolic numbers and fake tensors, made from finished formulas without any reasoning."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from . import Later, _find, examples_of, make_wrapper_subclass, pytree, without_torch_dispatch

sympy = Later("sympy")
functions = Later("torch.utils._sympy.functions")
_shapes = Later("torch.fx.experimental.symbolic_shapes")
_fake_tensor = Later("torch._subclasses.fake_tensor")
_numbers = Later("torch.utils._sympy.numbers")
_printers = Later("torch.utils._sympy.printers")
_sources = Later("torch._dynamo.source")
_SymNode = _find("torch.fx.experimental.sym_node:SymNode")
_WRAPPERS: dict[type, Any] = {int: torch.SymInt, float: torch.SymFloat, bool: torch.SymBool}

# PyTorch's tools tell a symbol's kind by the start of its name.
SIZE_PREFIX = "s"

# Where a number is in a node's value: the item of a list, its "size", "stride" or the like, and the dimension.
Place = tuple[int | None, str | None, int]


def int_range(least: int | None, most: int | None) -> Any:
    return _shapes.ValueRanges(
        -_numbers.int_oo if least is None else least, _numbers.int_oo if most is None else most
    )


def sum_of(terms: Iterable[Any]) -> Any:
    """No two are alike. sympy.Add() would look for such, and first import a twentieth of a second's worth."""
    return _find("sympy.core.add:_unevaluated_Add")(*(each for each in terms if each != 0))


def product_of(factors: Iterable[Any]) -> Any:
    """sympy.Mul() would add exponents with sympy.Add()."""
    powers: dict[Any, int] = {}
    for each in (part for factor in factors for part in sympy.Mul.make_args(sympy.sympify(factor))):
        base, exponent = each.args if each.is_Pow and each.exp.is_Integer else (each, 1)
        powers[base] = powers.get(base, 0) + int(exponent)
    return sympy.Mul(*(base**exponent for base, exponent in powers.items()))


class FakeWorld:
    """A ShapeEnv and a FakeTensorMode."""

    def __init__(self, for_export: bool) -> None:
        self.shape_env = _shapes.ShapeEnv(allow_scalar_outputs=True, allow_dynamic_output_shape_ops=True)
        self.mode = _fake_tensor.FakeTensorMode(
            shape_env=self.shape_env, allow_non_fake_inputs=True, export=for_export
        )
        self._examples = examples_of(self.shape_env)
        self._place = _shapes.SLoc(None, "symshape")
        self._stack = _shapes.CapturedTraceback.extract()

    # Numbers

    def _declare(self, symbol: Any, bounds: Any) -> Any:
        self.shape_env.var_to_range[symbol] = bounds
        self.shape_env.var_to_range_sloc[symbol] = _shapes.ValueRangesSLoc(self._place, self._place)
        self.shape_env.var_to_stack.setdefault(symbol, self._stack)
        getattr(self.shape_env, "name_to_symbol", {})[symbol.name] = symbol
        return symbol

    def input_symbol(self, name: str, least: int | None, most: int | None, example: int) -> Any:
        sign = {} if least is None or least < 0 else {"positive" if least > 0 else "nonnegative": True}
        symbol = self._declare(sympy.Symbol(name, integer=True, **sign), int_range(least, most))
        self._examples[symbol] = sympy.Integer(example)
        self.shape_env.var_to_sources[symbol] = [_sources.ConstantSource(name)]
        self.shape_env.symbol_guard_counter[symbol] = 0
        return symbol

    def data_symbol(self, kind: type, least: int | None, most: int | None, is_bound: bool) -> Any:
        """If no value is going to be this symbol itself, it gets a name that PyTorch's loader lets pass."""
        if not is_bound:
            name = f"{'opaque_float' if kind is float else 'opaque'}{len(self.shape_env.var_to_range)}"
            symbol = sympy.Symbol(name, **{"real" if kind is float else "integer": True})
            return self._declare(
                symbol, _shapes.ValueRanges.unknown() if kind is float else int_range(least, most)
            )
        with self.shape_env.ignore_fresh_unbacked_symbols():
            if kind is float:
                return self.shape_env.create_unbacked_symfloat().node.expr
            symbol = self.shape_env.create_unbacked_symint().node.expr
        return self._declare(symbol, int_range(least, most))

    def locate(self, symbol: Any, path: Sequence[Any], dim: int | None) -> None:
        """Says which argument has a symbol, for the guards that PyTorch's tools add."""
        source = _sources.LocalSource(path[0])
        for key in path[1:]:
            if isinstance(key, pytree.GetAttrKey):
                source = _sources.AttrSource(source, key.name)
            else:
                source = _sources.GetItemSource(
                    source, key.idx if isinstance(key, pytree.SequenceKey) else key.key
                )
        if dim is not None:
            source = _sources.TensorPropertySource(source, _sources.TensorProperty.SIZE, dim)
        self.shape_env.var_to_sources[symbol] = [source]

    def number(self, formula: Any, kind: type, example: Any) -> Any:
        """`example` is None if it depends on data."""
        node = _SymNode(formula, self.shape_env, kind, kind() if example is None else example)
        node._hint = example
        return _WRAPPERS[kind](node)

    def ranges(self) -> dict[Any, Any]:
        return {symbol: each for symbol, each in self.shape_env.var_to_range.items() if symbol.is_integer}

    # Tensors

    @staticmethod
    def allocate(sizes: Any, strides: Any, offset: Any, n_bytes: Any, dtype: torch.dtype) -> Any:
        """A plain tensor on the meta device, with a storage of its own. empty_strided() would do arithmetic."""
        with without_torch_dispatch():
            cls = _fake_tensor.FakeTensor
            return make_wrapper_subclass(
                cls, sizes, strides, offset, dtype=dtype, device="meta", storage_size=n_bytes
            ).detach()

    def tensor(self, plain: Any, device: torch.device) -> Any:
        return _fake_tensor.FakeTensor(self.mode, plain, device)

    def stand_for(self, real: torch.Tensor, fake: Any) -> Any:
        """Makes the mode convert a real tensor to this fake one, which takes on its place in autograd."""
        fake.requires_grad_(real.requires_grad)
        if real.requires_grad and not real.is_leaf:
            with torch.enable_grad():
                fake = _find("torch._C:_functions.DelayedError")("a fake input has no backward pass", 1)(fake)
        if isinstance(real, torch.nn.Parameter):
            fake._is_param = True
        self.mode.fake_tensor_converter.set_tensor_memo(real, fake)
        return fake

    # Guards

    def guards(self, symbols: Iterable[Any]) -> Callable[..., bool] | None:
        """A test, on the values of these symbols, of all that has been assumed of them. None if other symbols
        have a part in that."""
        symbols = list(symbols)
        statements = [guard.expr for guard in self.shape_env.guards]
        for symbol in symbols:
            bounds = self.shape_env.var_to_range[symbol]
            statements += [sympy.Ge(symbol, bounds.lower, evaluate=False)] if bounds.lower.is_Integer else []
            statements += [sympy.Le(symbol, bounds.upper, evaluate=False)] if bounds.upper.is_Integer else []
            if symbol in self.shape_env.replacements:
                statements.append(sympy.Eq(symbol, self.shape_env.replacements[symbol], evaluate=False))
        if not all(each.free_symbols.issubset(symbols) for each in statements):
            return None
        printer = _printers.PythonPrinter()
        body = " and ".join(f"({printer.doprint(each)})" for each in statements) or "True"
        test: Callable[..., bool] = eval(
            f"lambda {', '.join(map(str, symbols))}: {body}", {**_shapes.SYMPY_INTERP, "math": math}
        )
        return test


def binding_path(place: Place, is_truth: bool) -> tuple[Any, ...]:
    """The way from a node's value to a symbol."""
    item, part, dim = place
    path: list[Any] = [] if item is None else [pytree.SequenceKey(item)]
    if part:
        path += [_shapes.CallMethodKey(part), *[pytree.SequenceKey(dim)] * (part != "storage_offset")]
    return (*path, _shapes.ConvertIntKey()) if is_truth else tuple(path)
