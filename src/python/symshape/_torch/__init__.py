"""Every private name of torch that symshape uses, and every difference between its versions.

The names are looked up when this module is imported, but for those in modules that are slow to import. Most of
those are in `fakes` and `compilers`.
"""

import contextlib
import functools
import operator
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch

from .._errors import UnsupportedError

OLDEST, NEWEST = "2.10", "2.16"


def _incompatible(missing: str) -> UnsupportedError:
    return UnsupportedError(
        f"torch {torch.__version__} lacks {missing}, which symshape needs; "
        f"symshape works with torch {OLDEST} to {NEWEST}"
    )


def _find(path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        raise _incompatible(path) from None


class Later:
    """A module that is slow to import, and so is imported when one of its names is first used."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := _find(f"{self._module}:{name}"))
        return found


def _attribute(name: str, sample: object) -> Callable[[Any], Any]:
    """A getter of a private attribute that objects like `sample` have."""
    if not hasattr(sample, name):
        raise _incompatible(f"{type(sample).__name__}.{name}")
    return operator.attrgetter(name)


if TYPE_CHECKING:
    from torch._ops import OpOverload as OpOverload
    from torch.utils import _pytree
    from torch.utils._python_dispatch import TorchDispatchMode as _TorchDispatchMode
    from torch.utils._pytree import TreeSpec as TreeSpec

    pytree = _pytree
else:
    OpOverload = _find("torch._ops:OpOverload")
    pytree, TreeSpec = _find("torch.utils._pytree"), _find("torch.utils._pytree:TreeSpec")
    _TorchDispatchMode = _find("torch.utils._python_dispatch:TorchDispatchMode")

# Operators

aten = torch.ops.aten
collectives = torch.ops._c10d_functional
assert_scalar = _find("torch:ops.aten._assert_scalar.default")
to_copy = _find("torch:ops.aten._to_copy.default")
assert_async = _find("torch:ops.aten._assert_async.msg")
check = _find("torch:_check")
sym_sqrt = _find("torch:_sym_sqrt")

schema_of = _attribute("_schema", assert_scalar)
stem_of = _attribute("_opname", assert_scalar)  # "add" for aten.add.Tensor
kernel_of = _attribute("_op", assert_scalar)  # what calling it calls
_full_name_of = _attribute("_name", assert_scalar)

all_schemas = _find("torch._C:_jit_get_all_schemas")
takes_numbers_for_tensors = _find("torch._C:_should_allow_numbers_as_tensors")
_COMPOSITE = _find("torch._C:DispatchKey.CompositeImplicitAutograd")
_STRUCTURED = _find("torch._C:DispatchKey.CompositeExplicitAutogradNonFunctional")
_is_registered = _find("torch._C:_dispatch_has_kernel")
_has_kernel_for_key = _find("torch._C:_dispatch_has_computed_kernel_for_dispatch_key")
_OPERATORS = (OpOverload, _find("torch._ops:OpOverloadPacket"))


HigherOrderOperator = _find("torch._ops:HigherOrderOperator")
FUNCTION_UNDER_TRANSFORM = "custom_function_call"  # the operator by which torch.func applies a Function
LOOP_TEST = "flat_cond_fn"  # the function through which torch.while_loop() calls its test
_DENSE = _find("torch._C:DispatchKey.CompositeExplicitAutograd")


def control_flow_operator(name: str) -> Any:
    _find(f"torch._higher_order_ops.{name.removesuffix('_impl')}:__name__")
    return getattr(torch.ops.higher_order, name)


def dense_flex_attention() -> Any:
    """What eager runs, but for the layout of its result."""
    return _find("torch._higher_order_ops.flex_attention:math_attention")


def dense_kernel_of(higher_order_operator: Any) -> Any:
    return higher_order_operator.py_kernels[_DENSE]


def is_composite(func: OpOverload) -> bool:
    return bool(func.has_kernel_for_dispatch_key(_COMPOSITE))


def is_structured(func: OpOverload) -> bool:
    return bool(func.has_kernel_for_dispatch_key(_STRUCTURED))


def makes_strided_nested_tensor(func: OpOverload) -> bool:
    return bool(
        stem_of(func).startswith(("_nested_tensor_from_", "_nested_from_padded", "_nested_view_from_buffer"))
    )


def is_profiler_operator(func: Any) -> bool:
    """Such as those behind record_function(), which mark a range of time and compute nothing."""
    return isinstance(func, _OPERATORS) and func.__module__.endswith(".profiler")


@functools.cache
def _drawing_overloads(path: str) -> list[OpOverload]:
    names = path.removeprefix("torch.ops.").split(".")
    namespace, name, *overload = names if path.startswith("torch.ops.") else ("aten", names[-1])
    packet = getattr(getattr(torch.ops, namespace), name, None)
    overloads = [getattr(packet, each) for each in overload or packet.overloads()] if packet else []
    is_unknown = namespace not in ("aten", "prims", "symshape")
    return [each for each in overloads if is_unknown or torch.Tag.nondeterministic_seeded in each.tags]


def may_draw(path: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether a call of torch.ops.aten.rand.default, torch.rand or the like may draw random numbers."""
    overloads = _drawing_overloads(path)
    if len(overloads) != 1:
        return bool(overloads)
    params = schema_of(overloads[0]).arguments
    given = {each.name: each.default_value for each in params} | kwargs
    given.update(zip((each.name for each in params), args, strict=False))
    rate = given.get("dropout_p", given.get("p") if "train" in given else None)
    return given.get("train") is not False and not (type(rate) is float and rate == 0)


def has_kernel(label: str, key: str) -> bool:
    return bool(_is_registered(label) and _has_kernel_for_key(label, key))


def fake_implementation(func: OpOverload) -> Callable[..., Any] | None:
    """What FakeTensor would call in Python, if anything."""
    registered = _find("torch._library.simple_registry:singleton").find(_full_name_of(func)).fake_impl.kernel
    tables = (_find(f"torch._decomp:{name}") for name in ("meta_table", "decomposition_table"))
    return registered or next((table[func] for table in tables if func in table), None)


def fake_implementation_context(context: object) -> Any:
    """A context manager that makes torch.library.get_ctx() give `context`."""
    return _find("torch._library.fake_impl:set_ctx_getter")(lambda: context)


# Tensors and modules

version_of = _attribute("_version", torch.Tensor)  # It counts the writes to a tensor and its views.
storage_address_of = _attribute("_cdata", torch.UntypedStorage)
storage_address_of_tensor = _find("torch._C:_storage_address")
IMPL_OF_TENSOR = vars(_find("torch._C:TensorBase"))["_cdata"]  # a descriptor, which gives an address
tensor_of_impl = _find("torch._C:_wrap_tensor_impl")
address_of_generator = _find("torch:Generator._cdata").__get__
parameters_of = _attribute("_parameters", torch.nn.Module())
buffers_of = _attribute("_buffers", torch.nn.Module())
make_wrapper_subclass = _find("torch:Tensor._make_wrapper_subclass")
no_torch_function = _find("torch._C:_disabled_torch_function_impl")
rank_of = _find("torch._C:TensorBase.dim")
TensorBase = _find("torch._C:TensorBase")
_TensorGuards = _find("torch._C:_dynamo.guards.TensorGuards")
_hooks_of = _attribute("_backward_hooks", torch.Tensor)
_accumulation_hooks_of = _attribute("_post_accumulate_grad_hooks", torch.Tensor)

# The attributes of a module whose entries are its attributes too.
MODULE_TABLES = frozenset(("_parameters", "_buffers", "_modules"))

# What shows where a tensor's memory is, or which tensor it is a view of.
MEMORY_ACCESSORS = [
    *(_find(f"torch:Tensor.{name}").__get__ for name in ("_base", "_version", "_cdata")),
    *(_find(f"torch:Tensor.{name}") for name in ("_is_view", "_typed_storage")),
]


# data_ptr() would end the sharing of a lazy clone, but older versions have nothing else.
address_of_elements = getattr(torch.Tensor, "const_data_ptr", torch.Tensor.data_ptr)


def base_of(t: Any) -> Any:
    """The tensor that autograd takes it to be a view of, or None."""
    return t._base


def gradient_hooks_of(t: torch.Tensor) -> tuple[Any, Any]:
    return _hooks_of(t), _accumulation_hooks_of(t)


def tensor_guard(tensors: list[torch.Tensor], sizes: list[Any], strides: list[Any]) -> Callable[..., bool]:
    """A test, in C++, of whether tensors are like these. A size or a stride that is None may be any."""
    guard: Callable[..., bool] = _TensorGuards(
        *tensors, dynamic_dims_sizes=sizes, dynamic_dims_strides=strides
    ).check
    return guard


_is_transformed_tensor = _find("torch._C:_functorch.is_functorch_wrapped_tensor")


def is_wrapper(thing: Any) -> bool:
    """Whether it is a tensor that stands for others: one of torch.func's, or of a traceable subclass."""
    if type(thing) is torch.Tensor:
        return bool(_is_transformed_tensor(thing))
    return is_traceable_subclass(type(thing))


def is_traceable_subclass(cls: type) -> bool:
    return issubclass(cls, torch.Tensor) and hasattr(cls, "__tensor_flatten__")


def is_jagged_class(cls: type) -> bool:
    return cls.__module__ == "torch.nested._internal.nested_tensor"


def parts_of_jagged(t: Any) -> tuple[Any, ...]:
    """The arguments that nested_tensor_from_jagged() makes it of."""
    return t._values, t._offsets, t._lengths, t._ragged_idx


def prepare_nested_tensors() -> None:
    """They keep a dummy, which must be made of real tensors."""
    if module := sys.modules.get("torch.nested._internal.nested_tensor"):
        module._nt_view_dummy()


def reference_of(name: str) -> Any:
    """PyTorch's implementation of an operator in Python."""
    return _find(f"torch._refs:{name}")


def allow_writes_to_view(ctx: Any) -> None:
    """Otherwise autograd forbids them if a Function has made the view."""
    ctx._is_pure_view = True


# An optimizer reads its step counts through these, unless it is being compiled.
read_step_count = _find("torch.optim.optimizer:_get_value")
stack_step_sizes = _find("torch.optim.optimizer:_stack_if_compiling")

# Each gives the types of the devices that have such kernels.
DEVICES_OF_LIST_KERNELS = [
    _find(f"torch.utils._foreach_utils:_get_{kind}_kernels_supported_devices") for kind in ("foreach", "fused")
]


def wants_constant_sizes(error: Exception) -> bool:
    """Whether it comes from C++ that takes no symbolic ones."""
    signs = (
        "with symbolic sizes/strides",
        "only concrete integers",
        "aten::size does not",
        "aten::stride does not",
    )
    return any(each in str(error) for each in signs)


def is_marked_as_parameter(t: torch.Tensor) -> bool:
    """nn.Parameter() of a tensor subclass only sets a flag."""
    return "_is_param" in vars(t)


def call_instead(module: torch.nn.Module, function: Callable[..., Any] | None) -> None:
    """Makes module(...) call the function, as Module.compile() does. None ends that."""
    if function:
        vars(module)["_compiled_call_impl"] = function
    else:
        vars(module).pop("_compiled_call_impl", None)


initialise_lazy_module = _find("torch.nn.modules.lazy:LazyModuleMixin._infer_parameters")
replaced_call_of = _attribute("_compiled_call_impl", torch.nn.Module)
own_call_of = _attribute("_call_impl", torch.nn.Module)  # forward() with its hooks

# What the watcher knows of torch

# Their state is that of the trace itself, or caches and registries, and they call nothing impure.
UNWATCHED_FILES = (
    *("compiler/", "overrides.py", "utils/_python_dispatch.py", "utils/_pytree.py", "utils/_cxx_pytree.py"),
    *("_ops.py", "_library/", "_dynamo/", "_compile.py", "fx/", "jit/", "_jit_internal.py", "_VF.py"),
    *("utils/_config_module.py", "autograd/profiler.py", "_guards.py", "_logging/", "utils/_sympy/"),
    *("_higher_order_ops/", "_functorch/", "nested/"),
)
ONE_TIME_SETUPS = ("lazy_load_decompositions",)
MARK_PREFIX = "_dynamo"  # of the attributes that such code puts on tensors
ConfigModule = _find("torch.utils._config_module:ConfigModule")
UNWATCHED_CLASSES: tuple[Any, ...] = (
    *_OPERATORS,
    HigherOrderOperator,
    TreeSpec,
    _find("torch._C:_VariableFunctionsClass"),
)
if torch.distributed.is_available():
    UNWATCHED_CLASSES += tuple(
        _find(f"torch.distributed:{each}") for each in ("ProcessGroup", "Store", "ReduceOp")
    )
DISTRIBUTED_MODULE, QUESTIONS_TO_GROUPS = "torch._C._distributed_c10d", ("rank", "size", "name")

# The __module__ and the __qualname__ of the C functions that call operators start with one of these.
OPERATOR_MODULES = (
    "torch._ops.",
    *(f"torch._C._{name}" for name in ("nn", "linalg", "fft", "special", "nested")),
)
OPERATOR_CLASSES = ("_VariableFunctionsClass.", "TensorBase.")
PURE_METHOD_OWNERS = (TensorBase, _find("torch._C:_FunctionBase"), _find("torch._C:_autograd.SavedTensor"))

# They change the state of the thread, which a trace follows, or only compute.
PURE_FUNCTIONS = frozenset(
    (
        *("_set_grad_enabled", "_set_fwd_grad_enabled", "_set_multithreading_enabled", "_log_api_usage_once"),
        *("set_autocast_enabled", "set_autocast_dtype", "set_autocast_cache_enabled", "clear_autocast_cache"),
        *("autocast_increment_nesting", "autocast_decrement_nesting", "__enter__", "__exit__", "_infer_size"),
        *("_push_on_torch_function_stack", "_pop_torch_function_stack", "_disabled_torch_function_impl"),
        *(
            "_push_saved_tensors_default_hooks",
            "_pop_saved_tensors_default_hooks",
            "unwrap_if_dead",
            "_make_saved_tensor",
            "_group_tensors_by_device_and_dtype",
            "_top_saved_tensors_default_hooks",
        ),
        *("_current_graph_task_id", "_autocast_supported_devices", "_increment_version", "_add_docstr"),
        *("_saved_tensors_hooks_disable", "_saved_tensors_hooks_enable"),
    )
)

PURE_UNDER_TRANSFORMS = ("_enter_dual_level", "_exit_dual_level")  # torch.func.jvp() calls them in pairs.

# Modes and other state of a thread

without_torch_function = _find("torch._C:DisableTorchFunction")
without_torch_dispatch = _find("torch._C:_DisableTorchDispatch")
without_autocast = _find("torch._C:_DisableAutocast")
below_autograd = _find("torch._C:_AutoDispatchBelowADInplaceOrView")
is_any_autocast_enabled = _find("torch._C:_is_any_autocast_enabled")
count_function_modes = _find("torch._C:_len_torch_function_stack")
_pop_function_mode = _find("torch._C:_pop_torch_function_stack")
_push_function_mode = _find("torch._C:_push_on_torch_function_stack")
_without_dispatch_modes = _find("torch.utils._python_dispatch:_disable_current_modes")
_is_forward_grad_enabled = _find("torch._C:_is_fwd_grad_enabled")
function_mode_at = _find("torch._C:_get_function_stack_at")
DeviceContext = _find("torch.utils._device:DeviceContext")  # the mode behind `with torch.device(...)`
_count_dispatch_modes = _find("torch._C:_len_torch_dispatch_stack")
_pop_dispatch_mode = _find("torch._C:_pop_torch_dispatch_stack")
dispatch_modes = _find("torch.utils._python_dispatch:_get_current_dispatch_mode_stack")
is_transformed = _find("torch._C:_are_functorch_transforms_active")
_pop_transform = _find("torch._C:_functorch.pop_dynamic_layer_stack")
_push_transform = _find("torch._C:_functorch.push_dynamic_layer_stack")
_count_transforms = _find("torch._C:_functorch.get_dynamic_layer_stack_depth")


_forward_ad = _find("torch.autograd.forward_ad")
any_requires_grad = _find("torch._C:_any_requires_grad")
_is_jit_tracing = _find("torch._C:_is_tracing")


def needs_ordinary_calls() -> bool:
    """Whether a dispatch mode, forward-mode AD or TorchScript's tracer follows this thread's operators."""
    return bool(_count_dispatch_modes() or _forward_ad._current_level >= 0 or _is_jit_tracing())


def count_modes() -> tuple[int, int]:
    return count_function_modes(), _count_dispatch_modes()


def pop_modes_to(n_function_modes: int, n_dispatch_modes: int) -> None:
    while count_function_modes() > n_function_modes:
        _pop_function_mode()
    while _count_dispatch_modes() > n_dispatch_modes:
        _pop_dispatch_mode(None)


@contextlib.contextmanager
def without_modes(keeps_autocast: bool = False) -> Iterator[None]:
    """Calls reach real kernels, as they are written."""
    modes = [_pop_function_mode() for _ in range(count_function_modes())]
    transforms = [_pop_transform() for _ in range(_count_transforms())]
    try:
        with _without_dispatch_modes(), contextlib.nullcontext() if keeps_autocast else without_autocast():
            yield
    finally:
        for transform in reversed(transforms):
            _push_transform(transform)
        for mode in reversed(modes):
            _push_function_mode(mode)


def is_inside_autograd_function() -> bool:
    """Its forward() runs with both kinds of gradients turned off, as otherwise only inference mode does."""
    return not _is_forward_grad_enabled() and not torch.is_inference_mode_enabled()


class DispatchMode(_TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise PyTorch imports Dynamo to wrap each call."""
        return False


class _SharedCompilingFlag:
    """In older versions one flag serves all threads, so it is set while any of them traces."""

    def __init__(self) -> None:
        self.lock, self.threads, self.before = threading.Lock(), set[int](), False

    def __enter__(self) -> None:
        with self.lock:
            if not self.threads:
                self.before = vars(torch.compiler)["_is_compiling_flag"]
            self.threads.add(threading.get_ident())
            vars(torch.compiler)["_is_compiling_flag"] = True

    def __exit__(self, *exception: object) -> None:
        """Doing it again does no harm."""
        with self.lock:
            if self.threads == {threading.get_ident()}:
                vars(torch.compiler)["_is_compiling_flag"] = self.before
            self.threads.discard(threading.get_ident())

    def __call__(self) -> "_SharedCompilingFlag":
        return self


# Makes torch.compiler.is_compiling() true. Libraries then ask less of data.
compiling: Callable[[], contextlib.AbstractContextManager[Any]] = (
    _SharedCompilingFlag()
    if hasattr(torch.compiler, "_is_compiling_flag")
    else _find("torch.compiler:_compile_session_context")
)


def without_nested_compiling() -> contextlib.AbstractContextManager[Any]:
    """A function from torch.compile() then runs as it is. Older versions do so under any dispatch mode."""
    manager = getattr(sys.modules.get("torch._dynamo.eval_frame"), "_use_eager_on_nested_compile", None)
    return manager() if manager else contextlib.nullcontext()


def stop_compiling() -> None:
    """For where Ctrl-C has cut short the exit of compiling()."""
    if isinstance(compiling, _SharedCompilingFlag):
        compiling.__exit__()


# Symbolic numbers

_find("torch.fx.experimental.sym_node")  # Importing it gives torch.SymInt its operators.


NESTED_INT_FILE = "nested_int.py"  # of the node behind a nested tensor's ragged size


class _ShapeEnv:
    """The little that statically_known_true(), guard_or_false() and their kin ask of a node's ShapeEnv."""

    def _maybe_evaluate_static(self, node: "SymNode") -> bool | None:
        return node.decide()

    def evaluate_sym_node(self, node: "SymNode", **options: Any) -> bool:
        fallback = options.get("fallback_value")
        return node.guard_bool() if fallback is None else node.guard_or(fallback)


class SymNode:
    """The private part of what PyTorch's Python expects of the node behind a SymInt."""

    __slots__ = ()
    shape_env = _ShapeEnv()
    _hint = None  # It only serves for a shortcut.
    is_Symbol, args = (
        False,
        (),
    )  # As sympy's expression, it has no symbols that PyTorch need avoid asking about.

    @property
    def expr(self) -> "SymNode":
        """In the place of sympy's expression, which PyTorch hands to the ShapeEnv."""
        return self

    def _graph_repr(self) -> str:
        return repr(self)

    def decide(self) -> bool | None:
        raise NotImplementedError

    def guard_bool(self, *place: Any) -> bool:
        raise NotImplementedError

    def guard_or(self, fallback: bool) -> bool:
        raise NotImplementedError


def examples_of(shape_env: Any) -> Any:
    """The dict of the values that PyTorch's own symbols had in the example."""
    return shape_env.backed_var_to_val if hasattr(shape_env, "backed_var_to_val") else shape_env.var_to_val


# FX, Dynamo and export

qualified_name = _find("torch.fx.node:_get_qualified_name")
codegen_of = _attribute("_codegen", torch.fx.Graph())


def take_structured_arguments(
    graph: torch.fx.Graph, names: list[str], taken: TreeSpec, given: TreeSpec
) -> None:
    """Makes the graph's code flatten its arguments and rebuild its result."""
    info = _find("torch.fx.graph:_PyTreeInfo")(names, taken, given)
    graph.set_codegen(_find("torch.fx.graph:_PyTreeCodeGen")(info))
