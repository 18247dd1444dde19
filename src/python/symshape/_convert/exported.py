"""A trace as it leaves symshape: a graph of the arguments alone, which holds all its other inputs."""

import enum
from dataclasses import dataclass
from typing import Any

import torch

from .._capture.recording import Recording
from .._capture.structure import Position
from .._errors import UnsupportedError
from .._torch import compilers
from .stacks import path_of_place


class Kind(enum.IntEnum):
    """In the order in which an ExportedProgram takes them."""

    PARAMETER = enum.auto()
    BUFFER = enum.auto()
    CONSTANT = enum.auto()


@dataclass
class Weight:
    name: str  # as in a state_dict
    tensor: torch.Tensor
    kind: Kind
    is_persistent: bool = True


def weights_of(root: Any) -> list[Weight]:
    """A module's own, with one for each name of a tensor that has several."""
    if not isinstance(root, torch.nn.Module):
        return []
    found = [Weight(name, t, Kind.PARAMETER) for name, t in root.named_parameters(remove_duplicate=False)]
    for path, module in root.named_modules(remove_duplicate=False):
        for name, t in module.named_buffers(recurse=False, remove_duplicate=False):
            is_persistent = name not in compilers.non_persistent_buffers_of(module)
            found.append(Weight(f"{path}.{name}" if path else name, t, Kind.BUFFER, is_persistent))
    return found


class Exported:
    def __init__(self, root: Any, recording: Recording, values: list[Any]) -> None:
        """`root` is what was traced, and `values` has a real one for each of the graph's inputs."""
        self.root, self.recording, self.interface, self.values = root, recording, recording.interface, values
        if recording.late_refusal:
            raise UnsupportedError(recording.late_refusal)
        if recording.default_dtype is not torch.float32:
            raise UnsupportedError(f"an exported graph cannot hold the default dtype {recording.default_dtype}")
        if self.interface.obstacle:
            raise UnsupportedError(f"an exported graph cannot {self.interface.obstacle}")
        self.weights: dict[int, Weight] = {}  # by their positions among the inputs
        self.updates: dict[int, int] = {}  # each weight that the call replaces, and the output that goes there
        registered = weights_of(root)
        self._names = {each.name for each in registered}
        by_id = {id(each.tensor): each for each in reversed(registered)}
        given = {leaf.index for leaf in self.interface.arguments.leaves if type(leaf) is Position}
        for i, value in enumerate(values):
            if i not in given:
                self._require_fixed(i)
                self.weights[i] = by_id.get(id(value)) or self._unregistered(i)
        others = [each for each in self.weights.values() if id(each.tensor) not in by_id]
        self.all_weights = sorted(registered + others, key=lambda each: each.kind)  # the unused ones too
        for i, output in self.interface.replaced.items():
            if output is None:
                place = recording.inputs[i].place
                raise UnsupportedError(f"an exported graph cannot replace {place} by something of another size")
            self.updates[i] = output

    def _require_fixed(self, index: int) -> None:
        each = self.recording.inputs[index]
        if each.is_generator:
            raise UnsupportedError(f"an exported graph cannot hold {each.place}, which is a torch.Generator")
        if each.number or (each.shape and any(size.symbol for size in each.shape.sizes)):
            raise UnsupportedError(
                f"an exported graph cannot hold {each.place}, which changes from call to call"
            )
        if self.values[index] is None:
            raise UnsupportedError(f"{each.place} is gone, so this trace cannot be exported")

    def _unregistered(self, index: int) -> Weight:
        """It is a module's plain attribute, or lies outside the root. Only a buffer may change."""
        each, tensor = self.recording.inputs[index], self.values[index]
        name = path_of_place(each.place)
        while name in self._names:
            name += "_"
        self._names.add(name)
        if isinstance(tensor, torch.nn.Parameter):
            return Weight(name, tensor, Kind.PARAMETER)
        changes = index in self.recording.written or index in self.interface.replaced
        has_state_dict = isinstance(self.root, torch.nn.Module)
        if changes or not (has_state_dict or each.is_known or each.node is None):
            return Weight(name, tensor, Kind.BUFFER, is_persistent=not has_state_dict)
        return Weight(name, tensor, Kind.CONSTANT)

    @property
    def n_results(self) -> int:
        return sum(type(leaf) is Position for leaf in self.interface.results.leaves)
