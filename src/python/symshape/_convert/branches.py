"""Conds as PyTorch's tools take them: their operands are tensors and ints that share no memory, and their sides
give new tensors.

The copies are only right in a program that writes to nothing, and whose conds give row-major tensors.
"""

import operator
from typing import Any

import torch
from torch import fx

from .._engine import TensorInfo
from .._torch import compilers
from .annotated import inferred, subgraph_of
from .arithmetic import CPU, DTYPES, Editor, kind_of, read_instead

_KEYS_OF_NUMBERS = ("val", "symshape_value", "unbacked_bindings")


def _take_as_tensor(editor: Editor, parameter: fx.Node) -> None:
    first_call = next(node for node in parameter.graph.nodes if node.op != "placeholder")
    number = editor.call(first_call, compilers.local_scalar_dense, (), None)
    number.meta |= {key: parameter.meta.pop(key) for key in _KEYS_OF_NUMBERS if key in parameter.meta}
    parameter.replace_all_uses_with(number)
    number.args = (parameter,)
    parameter.meta["val"] = editor.values.contiguous((), DTYPES[kind_of(number)], CPU)


def _separate_operands(editor: Editor, cond: fx.Node, sides: list[fx.Graph]) -> None:
    given: Any = cond.args[3]
    operands, families = list(given), set[int]()
    for i, operand in enumerate(operands):
        value = inferred(operand)
        if type(value) is TensorInfo:
            operands[i] = editor.copy(cond, operand) if value.family in families else operand
            families.add(value.family)
        elif kind_of(operand) is not int:
            operands[i] = editor.as_tensor(cond, operand, DTYPES[kind_of(operand)])
            for side in sides:
                _take_as_tensor(editor, side.find_nodes(op="placeholder")[i])
    cond.update_arg(3, tuple(operands))


def _is_new(output: fx.Node, taken: set[int]) -> bool:
    """Whether it has a storage of its own, which it then takes."""
    value = inferred(output)
    is_new = value.storage not in taken and value.offset == 0 and not _may_be_view(output)
    taken.add(value.storage)
    return is_new


def _may_be_view(node: fx.Node) -> bool:
    """PyTorch's tools make up their own minds about reshape() and its kin."""
    source = node.args[0] if node.args else None
    return type(inferred(source)) is TensorInfo and inferred(source).family == inferred(node).family


def _renew_outputs(editor: Editor, cond: fx.Node, sides: list[fx.Graph]) -> None:
    ends = [side.output_node() for side in sides]
    outputs: list[list[Any]] = [list(end.args[0]) for end in ends]  # type: ignore[arg-type]
    parameters = ([inferred(each) for each in side.find_nodes(op="placeholder")] for side in sides)
    taken = [{each.storage for each in values if type(each) is TensorInfo} for values in parameters]
    results = list(cond.meta["val"])
    for i, pair in enumerate(zip(*outputs, strict=True)):
        if type(inferred(pair[0])) is not TensorInfo:
            dtype = DTYPES[kind_of(pair[0])]
            for k, end in enumerate(ends):
                outputs[k][i] = editor.as_tensor(end, pair[k], dtype)
            results[i] = editor.values.contiguous((), dtype, CPU)
            _read_result(editor, cond, i, results[i])
            continue
        for k, end in enumerate(ends):
            if not _is_new(pair[k], taken[k]):
                outputs[k][i] = editor.copy(end, pair[k])
    for end, each in zip(ends, outputs, strict=True):
        end.args = (tuple(each),)
    cond.meta["val"] = tuple(results)


def _read_result(editor: Editor, cond: fx.Node, position: int, value: Any) -> None:
    """A result that was a number is now a tensor, so its reader binds the symbol that it may be."""
    bindings = cond.meta.get("unbacked_bindings", {})
    own = {symbol: bindings.pop(symbol)[1:] for symbol in list(bindings) if bindings[symbol][0].idx == position}
    for user in [each for each in cond.users if each.args[1] == position]:
        read_instead(user, editor.call(user, operator.getitem, (cond, position), value))
        if own:
            user.meta["unbacked_bindings"], own = own, {}


def separate_sides(graph: fx.Graph, editor: Editor) -> None:
    for cond in graph.find_nodes(op="call_function", target=torch.ops.higher_order.cond):
        sides = [subgraph_of(each).graph for each in cond.args[1:3]]
        _renew_outputs(editor, cond, sides)
        _separate_operands(editor, cond, sides)
