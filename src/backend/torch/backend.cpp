// The libtorch back end: boxed calls through the dispatcher. No exception leaves this file.
extern "C" {
#include "backend.h"
}

// The Python package compiles this file on the user's machine, so it includes no more than it needs.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#ifdef WITH_CUDA_GRAPHS
#include <ATen/cuda/CUDAGraph.h>
#endif

#include <algorithm>
#include <deque>
#include <span>
#include <unordered_map>

// Their header brings in every operator's.
namespace at::autocast
{
TORCH_API void set_autocast_enabled(at::DeviceType device, bool enabled);
TORCH_API void set_autocast_dtype(at::DeviceType device, at::ScalarType dtype);
TORCH_API void clear_cache();
} // namespace at::autocast

struct RealCall {
    // Each has a constant, or the register of a tensor, or else some other argument with tensors.
    struct Parameter {
        c10::IValue constant = {};
        int64_t index = -1;
        const Real *variable = nullptr;
    };

    std::optional<c10::OperatorHandle> op; // none for python::tensor
    bool is_private = false;
    c10::SmallVector<Parameter, 4> parameters;
    std::span<const RealArgument> args;
};

namespace
{

// Errors and warnings

constexpr size_t MAX_WARNINGS = 16;

thread_local std::string error_message;
thread_local const char *error_class;
thread_local std::deque<std::string> warnings;

// libtorch would print its warnings, and a library must not.
struct Collector : c10::WarningHandler {
    void process(const c10::Warning &warning) override
    {
        if (warnings.size() < MAX_WARNINGS)
            warnings.push_back(warning.msg());
    }
} collector;

const char *take_warning()
{
    thread_local std::string taken;

    if (warnings.empty())
        return nullptr;
    taken = std::move(warnings.front());
    warnings.pop_front();
    return taken.c_str();
}

template <typename Kind> bool is_a(const std::exception &error)
{
    return dynamic_cast<const Kind *>(&error);
}

const char *class_of(const std::exception &error)
{
    static const std::pair<bool (*)(const std::exception &), const char *> classes[] = {
        {is_a<c10::IndexError>, "IndexError"},
        {is_a<c10::ValueError>, "ValueError"},
        {is_a<c10::TypeError>, "TypeError"},
        {is_a<c10::NotImplementedError>, "NotImplementedError"},
        {is_a<c10::LinAlgError>, "LinAlgError"},
        {is_a<c10::OutOfMemoryError>, "OutOfMemoryError"},
        {is_a<c10::AcceleratorError>, "AcceleratorError"},
    };

    for (const auto &[matches, name] : classes)
        if (matches(error))
            return name;
    return "RuntimeError";
}

template <typename Body> bool guarded(Body body)
{
    c10::WarningUtils::WarningHandlerGuard quiet(&collector);

    try {
        body();
        return true;
    } catch (const std::exception &error) {
        const auto *own = dynamic_cast<const c10::Error *>(&error);

        error_message = own ? own->what_without_backtrace() : error.what();
        error_class = class_of(error);
    }
    return false;
}

// Values. A RealTensor is a TensorImpl, as Python's Tensor._cdata is.

using Registers = RealTensor *const *;

c10::TensorImpl *impl_of(const RealTensor *tensor)
{
    return reinterpret_cast<c10::TensorImpl *>(const_cast<RealTensor *>(tensor));
}

at::Tensor tensor_of(const RealTensor *tensor)
{
    return at::Tensor(
        c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(impl_of(tensor)));
}

Real from_tensor(at::Tensor tensor)
{
    if (!tensor.defined())
        return {};
    return {REAL_TENSOR, 0, {reinterpret_cast<RealTensor *>(tensor.unsafeReleaseTensorImpl())}};
}

bool is_tensor(const Real &value)
{
    return value.kind == REAL_TENSOR || value.kind == REAL_REGISTER;
}

std::span<const Real> items_of(const Real &value)
{
    return {value.items, static_cast<size_t>(value.n)};
}

at::Scalar to_scalar(const Real &value)
{
    switch (value.kind) {
    case REAL_INT: return value.integer;
    case REAL_BOOL: return value.integer != 0;
    case REAL_FLOAT: return value.parts[0];
    case REAL_COMPLEX: return c10::complex<double>(value.parts[0], value.parts[1]);
    default: throw std::invalid_argument("expected a number");
    }
}

// As a plain 0-d tensor, a Python number would have too much say in type promotion.
at::Tensor to_tensor(const Real &value, Registers registers)
{
    if (!is_tensor(value))
        return at::native::wrapped_scalar_tensor(to_scalar(value));
    return tensor_of(value.kind == REAL_REGISTER ? registers[value.integer] : value.tensor);
}

c10::IValue to_ivalue(const Real &value, const c10::TypePtr &type, Registers registers)
{
    if (is_tensor(value))
        return to_tensor(value, registers);
    if (value.kind == REAL_NONE)
        return type->kind() == c10::TypeKind::TensorType ? c10::IValue(at::Tensor()) : c10::IValue();
    switch (type->kind()) {
    case c10::TypeKind::OptionalType: return to_ivalue(value, type->containedType(0), registers);
    case c10::TypeKind::TensorType: return to_tensor(value, registers);
    case c10::TypeKind::DeviceObjType: return c10::Device(value.string);
    case c10::TypeKind::StringType: return value.string;
    case c10::TypeKind::ListType: {
        c10::TypePtr item_type = type->containedType(0);
        c10::impl::GenericList list(item_type);

        list.reserve(value.n);
        for (const Real &item : items_of(value))
            list.push_back(to_ivalue(item, item_type, registers));
        return list;
    }
    default: return to_scalar(value);
    }
}

Real from_ivalue(c10::IValue value);

template <typename Range> Real from_range(const Range &values)
{
    Real list{REAL_LIST, 0, {}};

    list.items = static_cast<Real *>(calloc(values.size() + 1, sizeof(Real)));
    for (const c10::IValue &value : values)
        list.items[list.n++] = from_ivalue(value);
    return list;
}

Real from_scalar(const at::Scalar &scalar)
{
    Real result{scalar.isBoolean() ? REAL_BOOL : REAL_INT, 0, {}};

    if (scalar.isIntegral(true)) {
        result.integer = scalar.toLong();
        return result;
    }
    result.kind = scalar.isComplex() ? REAL_COMPLEX : REAL_FLOAT;
    result.parts[0] = scalar.toComplexDouble().real();
    result.parts[1] = scalar.toComplexDouble().imag();
    return result;
}

Real from_ivalue(c10::IValue value)
{
    if (value.isTensor())
        return from_tensor(std::move(value).toTensor());
    if (value.isScalar())
        return from_scalar(value.toScalar());
    if (value.isList())
        return from_range(value.toListRef());
    if (value.isTuple())
        return from_range(value.toTupleRef().elements());
    return {};
}

// Python's own spellings

at::Tensor literal(const Real &data, const at::TensorOptions &options, Registers registers)
{
    if (is_tensor(data))
        return to_tensor(data, registers).to(options, false, true);
    // A copy from the host would wait for the GPU, and a fill does not. Going by way of the number's own dtype
    // wraps it as a copy would.
    if (data.kind != REAL_LIST && options.device().is_cuda())
        return at::full({}, to_scalar(data), options.dtype(to_scalar(data).type())).to(options);
    if (data.kind != REAL_LIST)
        return at::native::wrapped_scalar_tensor(to_scalar(data)).to(options, false, true);
    std::vector<at::Tensor> rows;
    for (const Real &item : items_of(data)) {
        at::Tensor row = literal(item, options, registers);
        rows.push_back(is_tensor(item) ? row.reshape({}) : row);
    }
    return rows.empty() ? at::empty({0}, options) : at::stack(rows);
}

// The arguments are the data, the dtype and the device.
at::Tensor call_literal(std::span<const RealArgument> args, Registers registers)
{
    return literal(args[0].value,
                   at::dtype(static_cast<at::ScalarType>(args[1].value.integer)).device(args[2].value.string),
                   registers);
}

// The dispatcher

// The dispatcher's own look-up builds two strings and takes a lock.
const c10::OperatorHandle &find_operator(const char *name, const char *overload)
{
    thread_local std::unordered_map<std::string, c10::OperatorHandle> known;
    thread_local std::string key;

    key.assign(name).append(*overload ? "." : "").append(overload);
    if (auto found = known.find(key); found != known.end())
        return found->second;
    std::optional<c10::OperatorHandle> op = c10::Dispatcher::singleton().findSchema({name, overload});
    TORCH_CHECK(op, BACKEND_LACKS_OPERATOR, key);
    return known.emplace(key, *op).first->second;
}

// Arguments go by name, since versions of torch add parameters. One that a version renamed goes by its place.
const RealArgument *find_argument(const c10::FunctionSchema &schema, size_t place,
                                  std::span<const RealArgument> args)
{
    for (const RealArgument &arg : args)
        if (schema.arguments()[place].name() == arg.name)
            return &arg;
    bool is_renamed = args.size() == schema.arguments().size() && !schema.arguments()[place].default_value() &&
                      !schema.argumentIndexWithName(args[place].name);
    return is_renamed ? &args[place] : nullptr;
}

bool has_tensors(const Real &value)
{
    return is_tensor(value) || (value.kind == REAL_LIST && std::ranges::any_of(items_of(value), has_tensors));
}

RealCall prepared(const char *name, const char *overload, std::span<const RealArgument> args)
{
    RealCall call;
    size_t used = 0;

    call.args = args;
    if (std::string_view(name) == "python::tensor")
        return call;

    const c10::FunctionSchema &schema = call.op.emplace(find_operator(name, overload)).schema();

    for (const c10::Argument &param : schema.arguments()) {
        const RealArgument *arg = find_argument(schema, call.parameters.size(), args);

        TORCH_CHECK(arg || param.default_value(), "this libtorch needs the argument ", param.name());
        if (arg && arg->value.kind == REAL_REGISTER)
            call.parameters.push_back({.index = arg->value.integer});
        else if (arg && has_tensors(arg->value))
            call.parameters.push_back({.variable = &arg->value});
        else
            call.parameters.push_back(
                {.constant = arg ? to_ivalue(arg->value, param.type(), nullptr) : *param.default_value()});
        used += arg != nullptr;
    }
    TORCH_CHECK(used == args.size(), "this libtorch has fewer parameters: ", schema);
    return call;
}

Real performed(const RealCall &call, Registers registers)
{
    c10::impl::ExcludeDispatchKeyGuard no_bookkeeping(
        call.is_private ? c10::autograd_dispatch_keyset_with_ADInplaceOrView : c10::DispatchKeySet());

    if (!call.op)
        return from_tensor(call_literal(call.args, registers));

    std::vector<c10::IValue> stack;

    stack.reserve(call.parameters.size());
    for (const RealCall::Parameter &parameter : call.parameters) {
        if (parameter.index >= 0)
            stack.emplace_back(tensor_of(registers[parameter.index]));
        else if (parameter.variable)
            stack.push_back(
                to_ivalue(*parameter.variable, call.op->schema().arguments()[stack.size()].type(), registers));
        else
            stack.push_back(parameter.constant);
    }
    call.op->callBoxed(stack);
    if (stack.size() > 1)
        return from_range(stack);
    return stack.empty() ? Real{} : from_ivalue(std::move(stack[0]));
}

bool call(const char *name, const char *overload, const RealArgument *args, int n_args, Real *result)
{
    return guarded([&] {
        RealCall once = prepared(name, overload, {args, static_cast<size_t>(n_args)});
        *result = performed(once, nullptr);
    });
}

bool prepare(const char *name, const char *overload, const RealArgument *args, int n_args, bool is_private,
             RealCall **call)
{
    return guarded([&] {
        *call = new RealCall(prepared(name, overload, {args, static_cast<size_t>(n_args)}));
        (*call)->is_private = is_private;
    });
}

bool perform(RealCall *call, Registers registers, Real *result)
{
    return guarded([&] { *result = performed(*call, registers); });
}

// The generator of PyTorch's sources gives a kernel under this key to each structured operator.
bool is_structured(const char *name, const char *overload)
{
    std::optional<c10::OperatorHandle> op = c10::Dispatcher::singleton().findSchema({name, overload});

    return op && op->hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutogradNonFunctional);
}

// Tensors

bool from_bytes(const void *data, size_t size, Real *result)
{
    return guarded([&] {
        at::Tensor bytes = at::empty({static_cast<int64_t>(size)}, at::kByte);
        std::copy_n(static_cast<const uint8_t *>(data), size, bytes.mutable_data_ptr<uint8_t>());
        *result = from_tensor(bytes);
    });
}

bool from_memory(const RealInfo *info, Real *result)
{
    return guarded([&] {
        at::IntArrayRef sizes(info->sizes, info->rank), strides(info->strides, info->rank);
        auto dtype = static_cast<at::ScalarType>(info->dtype);

        if (!info->data) {
            *result = from_tensor(at::detail::empty_strided_cpu(sizes, strides, dtype));
            return;
        }

        c10::Device device(info->device);

        *result = from_tensor(at::for_blob(info->data, sizes)
                                  .strides(strides)
                                  .options(at::dtype(dtype).device(device))
                                  .target_device(device)
                                  .make_tensor());
    });
}

void *locate(const RealTensor *real, const RealInfo *expected)
{
    const c10::TensorImpl *tensor = impl_of(real);
    void *data = nullptr;

    try {
        if (tensor->strides() == at::IntArrayRef(expected->strides, expected->rank))
            data = const_cast<void *>(tensor->data());
    } catch (const c10::Error &) {
        // Its storage has been freed, which the kernel will say.
    }
    return data;
}

bool describe(const RealTensor *real, RealInfo *info)
{
    return guarded([&] {
        const c10::TensorImpl *tensor = impl_of(real);

        TORCH_CHECK(tensor->layout() == at::kStrided, "the result is not a strided tensor");
        *info = {.dtype = static_cast<int>(tensor->dtype().toScalarType()),
                 .device = "cpu",
                 .rank = static_cast<int>(tensor->dim()),
                 .sizes = tensor->sizes().data(),
                 .strides = tensor->strides().data(),
                 .offset = tensor->storage_offset(),
                 .storage = tensor->storage().unsafeGetStorageImpl(),
                 .data = tensor->_is_zerotensor() ? nullptr : const_cast<void *>(tensor->data()),
                 .is_conjugated = tensor->is_conj(),
                 .is_negated = tensor->is_neg(),
                 .requires_grad = tensor->requires_grad()};
        if (!tensor->is_cpu())
            tensor->device().str().copy(info->device, sizeof info->device - 1);
    });
}

// The state of libtorch

void set_autocast(bool cuda, int dtype)
{
    at::DeviceType device = cuda ? at::kCUDA : at::kCPU;

    at::autocast::set_autocast_enabled(device, dtype >= 0);
    if (dtype >= 0)
        at::autocast::set_autocast_dtype(device, static_cast<at::ScalarType>(dtype));
    at::autocast::clear_cache();
}

const char *schemas()
{
    thread_local std::string text;
    c10::Dispatcher &dispatcher = c10::Dispatcher::singleton();

    text.clear();
    for (const c10::OperatorName &name : dispatcher.getAllOpNames())
        if (std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name))
            text.append(c10::toString(op->schema())).push_back('\n');
    return text.c_str();
}

bool has_kernel(const char *name, const char *overload, bool cuda)
{
    std::optional<c10::OperatorHandle> op = c10::Dispatcher::singleton().findSchema({name, overload});

    return op && op->hasComputedKernelForDispatchKey(cuda ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU);
}

// CUDA is reached through libtorch's hooks, so this file builds against a libtorch without it. Only CUDA
// graphs have no such hook.

int count_gpus()
{
    const at::CUDAHooksInterface &hooks = at::detail::getCUDAHooks();
    int count = 0;

    guarded([&] { count = hooks.isBuilt() ? hooks.deviceCount() : -1; });
    return count;
}

// The id of a stream that libtorch did not make is its address.
bool set_stream(int gpu, void *stream)
{
    return guarded([&] {
        c10::Device device(at::kCUDA, static_cast<c10::DeviceIndex>(gpu));
        at::globalContext().lazyInitDevice(at::kCUDA);
        c10::impl::VirtualGuardImpl cuda(at::kCUDA);
        cuda.exchangeStream(
            stream ? c10::Stream(c10::Stream::UNSAFE, device, reinterpret_cast<c10::StreamId>(stream))
                   : cuda.getDefaultStream(device));
    });
}

bool wait_for(int gpu)
{
    return guarded([&] {
        at::globalContext().lazyInitDevice(at::kCUDA);
        c10::impl::VirtualGuardImpl(at::kCUDA).synchronizeDevice(static_cast<c10::DeviceIndex>(gpu));
    });
}

#ifdef WITH_CUDA_GRAPHS

thread_local std::unique_ptr<at::cuda::CUDAGraph> graph;

bool begin_capture()
{
    return guarded([] {
        graph = std::make_unique<at::cuda::CUDAGraph>();
        graph->capture_begin();
    });
}

bool end_capture()
{
    return guarded([] { graph->capture_end(); });
}

bool replay()
{
    return guarded([] { graph->replay(); });
}

void drop_capture()
{
    guarded([] { graph.reset(); });
}

#else

constexpr std::nullptr_t begin_capture{}, end_capture{}, replay{}, drop_capture{};

#endif

} // namespace

extern "C" __attribute__((visibility("default"))) const BackendTable symshape_backend = {
    .version = BACKEND_VERSION,
    .last_error = [] { return error_message.c_str(); },
    .call = call,
    .from_bytes = from_bytes,
    .describe = describe,
    .retain = [](RealTensor *tensor) { tensor_of(tensor).unsafeReleaseTensorImpl(); },
    .release =
        [](RealTensor *tensor) {
            c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim(impl_of(tensor));
        },
    .from_memory = from_memory,
    .prepare = prepare,
    .perform = perform,
    .forget = [](RealCall *call) { delete call; },
    .is_structured = is_structured,
    .set_autocast = set_autocast,
    .seed = [](uint64_t seed) { return guarded([&] { at::manual_seed(seed); }); },
    .locate = locate,
    .move =
        [](RealTensor *tensor, void *data) {
            impl_of(tensor)->unsafe_storage().set_data_ptr_noswap({data, at::kCPU});
        },
    .last_error_class = [] { return error_class; },
    .take_warning = take_warning,
    .schemas = schemas,
    .count_gpus = count_gpus,
    .set_stream = set_stream,
    .wait = wait_for,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .replay = replay,
    .drop_capture = drop_capture,
    .has_kernel = has_kernel,
    .use_one_thread = [] { return guarded([] { at::set_num_threads(1); }); },
};
