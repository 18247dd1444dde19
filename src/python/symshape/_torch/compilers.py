"""The ways into torch.export, PyTorch's decompositions and the back ends of torch.compile."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram

from . import _COMPOSITE, Later, OpOverload, _find, aten, is_composite

_compile_fx = Later("torch._inductor.compile_fx")
_guards = Later("torch._guards")

Decompositions = Mapping[Any, Callable[..., Any]]

python_dispatcher = _find("torch._dispatch.python:enable_python_dispatcher")
local_scalar_dense = aten._local_scalar_dense.default
unsafe_view = aten._unsafe_view.default
flash_attention = aten._scaled_dot_product_flash_attention.default
efficient_attention = aten._scaled_dot_product_efficient_attention.default
cudnn_attention = aten._scaled_dot_product_cudnn_attention.default
attention_by_steps = aten._scaled_dot_product_attention_math.default


@functools.cache
def core_decompositions() -> Decompositions:
    """Those of run_decompositions(), but for the composite operators, which carry their own."""
    table: Decompositions = _find("torch._decomp:_core_aten_decompositions_post_autograd")()
    return table


def inductor_decompositions() -> Decompositions:
    table: Decompositions = _find("torch._inductor.decomposition:select_decomp_table")()
    return table


def is_composite_in_python_too(func: OpOverload) -> bool:
    return _COMPOSITE in func.py_kernels or is_composite(func)


def verifier(is_functional: bool) -> Any:
    return _find(f"torch._export.verifier:{'Verifier' if is_functional else 'TrainingIRVerifier'}")


def exported_program(graph: fx.Graph, signature: Any, **parts: Any) -> ExportedProgram:
    """Its constructor would generate and compile the graph's Python, which few of its users ever call."""
    empty = fx.Graph()
    empty.output(())
    program = ExportedProgram(torch.nn.Module(), empty, type(signature)([], []), **parts)
    program._graph_module = _find("torch.fx._lazy_graph_module:_LazyGraphModule")(graph.owning_module, graph)
    program._graph_signature = signature
    _find("torch.export.exported_program:_common_getitem_elimination_pass")(
        program.graph_module, signature, program.module_call_graph
    )
    program.validate()
    return program


def non_persistent_buffers_of(module: torch.nn.Module) -> set[str]:
    return module._non_persistent_buffers_set


# Back ends


def find_backend(backend: str | Callable[..., Any]) -> Callable[..., Any]:
    found: Callable[..., Any] = _find("torch._dynamo.backends.registry:lookup_backend")(backend)
    return found


def import_backends() -> None:
    """That patches torch's classes, which would fail the guards of a trace that came before."""
    _find("torch._dynamo:config")


@contextlib.contextmanager
def as_under_dynamo(mode: Any) -> Iterator[None]:
    """A back end finds its FakeTensorMode and its ShapeEnv here."""
    with (
        _find("torch._dynamo.utils:get_metrics_context")(),
        _guards.tracing(_guards.TracingContext(mode)),
    ):
        yield


def inductor_rewrites_whole_graphs() -> bool:
    """Whether its settings ask for a step that comes before compile_lowered() starts."""
    config = _find("torch._inductor:config")
    return bool(config.freezing or config.cpp_wrapper or config.fx_wrapper or config.pre_grad_custom_pass)


def compile_lowered(module: fx.GraphModule, fakes: list[Any], mode: Any) -> Callable[..., Any]:
    """Inductor's own part, for a functional graph of its operators in which each node has its value."""
    takes_graph = "gm" in _compile_fx.create_compiler_config_extra.__code__.co_varnames
    with (
        as_under_dynamo(mode),
        _find("torch._inductor.virtualized:V").set_fake_mode(mode),
        _find("torch.fx._lazy_graph_module:_use_lazy_graph_module")(True),
        python_dispatcher(),
    ):
        _find("torch._inductor.codegen.common:init_backend_registration")()
        compiled = _compile_fx.compile_fx_forward(
            module,
            fakes,
            num_orig_model_outputs=len(module.graph.output_node().args[0]),  # type: ignore[arg-type]
            num_example_inputs=len(fakes),
            compiler_config_extra=_compile_fx.create_compiler_config_extra(
                module if takes_graph else _compile_fx.config
            ),
            is_inference=True,
        )
    return lambda *args: compiled(list(args))


def cannot_propagate(error: BaseException | None) -> bool:
    """Whether the error, or one behind it, says that FakeTensor cannot follow a valid graph."""
    fake_tensor, shapes = Later("torch._subclasses.fake_tensor"), Later("torch.fx.experimental.symbolic_shapes")
    kinds = (
        shapes.GuardOnDataDependentSymNode,
        shapes.PendingUnbackedSymbolNotFound,
        fake_tensor.DataDependentOutputException,
        fake_tensor.DynamicOutputShapeException,
        fake_tensor.UnsupportedOperatorException,
    )
    while error and not isinstance(error, kinds):
        error = error.__cause__ or error.__context__
    return error is not None
