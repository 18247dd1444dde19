"""torch.compile(backend="symshape")."""

from collections.abc import Callable
from typing import Any

from torch import fx

from .._convert.folding import fold_graph
from .._torch import compilers


def backend(
    module: fx.GraphModule, example_inputs: list[Any], options: dict[str, Any] | None = None
) -> Callable[..., Any]:
    """Folds the graph for another back end, which options={"backend": ...} names and is eager by default."""
    inner = compilers.find_backend((options or {}).get("backend", "eager"))
    compiled: Callable[..., Any] = inner(fold_graph(module), example_inputs)
    return compiled
