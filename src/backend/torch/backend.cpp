// The libtorch back end: boxed calls through the dispatcher. No exception leaves this file.
extern "C" {
#include "backend/backend.h"
}

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ScalarOps.h>
#include <ATen/TensorIndexing.h>
#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#ifdef WITH_CUDA_GRAPHS
#include <ATen/cuda/CUDAGraph.h>
#endif

#include <span>
#include <unordered_map>

struct RealTensor {
    at::Tensor tensor;
};

namespace
{

thread_local std::string error_message;

// libtorch would print its warnings, and a library must not.
struct Silence : c10::WarningHandler {
    void process(const c10::Warning &) override
    {
    }
} silence;

template <typename Body> bool guarded(Body body)
{
    c10::WarningUtils::WarningHandlerGuard quiet(&silence);

    try {
        body();
        return true;
    } catch (const c10::Error &error) {
        error_message = error.what_without_backtrace();
    } catch (const std::exception &error) {
        error_message = error.what();
    }
    return false;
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
at::Tensor to_tensor(const Real &value)
{
    return value.kind == REAL_TENSOR ? value.tensor->tensor
                                     : at::native::wrapped_scalar_tensor(to_scalar(value));
}

c10::IValue to_ivalue(const Real &value, const c10::TypePtr &type)
{
    if (value.kind == REAL_NONE)
        return type->kind() == c10::TypeKind::TensorType ? c10::IValue(at::Tensor()) : c10::IValue();
    switch (type->kind()) {
    case c10::TypeKind::OptionalType: return to_ivalue(value, type->containedType(0));
    case c10::TypeKind::TensorType: return to_tensor(value);
    case c10::TypeKind::DeviceObjType: return c10::Device(value.string);
    case c10::TypeKind::StringType: return value.string;
    case c10::TypeKind::ListType: {
        c10::impl::GenericList list(type->containedType(0));
        for (const Real &item : items_of(value))
            list.push_back(to_ivalue(item, type->containedType(0)));
        return list;
    }
    default: return to_scalar(value);
    }
}

Real from_ivalue(const c10::IValue &value);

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

Real from_ivalue(const c10::IValue &value)
{
    if (value.isTensor() && value.toTensor().defined())
        return {REAL_TENSOR, 0, {new RealTensor{value.toTensor()}}};
    if (value.isScalar())
        return from_scalar(value.toScalar());
    if (value.isList())
        return from_range(value.toListRef());
    if (value.isTuple())
        return from_range(value.toTupleRef().elements());
    return {};
}

// Python's own spellings

at::Tensor literal(const Real &data, const at::TensorOptions &options)
{
    if (data.kind == REAL_TENSOR)
        return data.tensor->tensor.to(options, false, true);
    // A copy from the host would wait for the GPU, and a fill does not. Going by way of the number's own dtype
    // wraps it as a copy would.
    if (data.kind != REAL_LIST && options.device().is_cuda())
        return at::full({}, to_scalar(data), options.dtype(to_scalar(data).type())).to(options);
    if (data.kind != REAL_LIST)
        return at::native::wrapped_scalar_tensor(to_scalar(data)).to(options, false, true);
    std::vector<at::Tensor> rows;
    for (const Real &item : items_of(data))
        rows.push_back(item.kind == REAL_TENSOR ? literal(item, options).reshape({}) : literal(item, options));
    return rows.empty() ? at::empty({0}, options) : at::stack(rows);
}

// The arguments are the data, the dtype and the device.
at::Tensor call_literal(std::span<const RealArgument> args)
{
    return literal(args[0].value,
                   at::dtype(static_cast<at::ScalarType>(args[1].value.integer)).device(args[2].value.string));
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

Real call_boxed(const char *name, const char *overload, std::span<const RealArgument> args)
{
    const c10::OperatorHandle &op = find_operator(name, overload);
    std::vector<c10::IValue> stack;
    size_t used = 0;

    stack.reserve(op.schema().arguments().size());
    for (const c10::Argument &param : op.schema().arguments()) {
        const RealArgument *arg = find_argument(op.schema(), stack.size(), args);
        TORCH_CHECK(arg || param.default_value(), "this libtorch needs the argument ", param.name());
        stack.push_back(arg ? to_ivalue(arg->value, param.type()) : *param.default_value());
        used += arg != nullptr;
    }
    TORCH_CHECK(used == args.size(), "this libtorch has fewer parameters: ", op.schema());
    op.callBoxed(stack);
    if (stack.size() > 1)
        return from_range(stack);
    return stack.empty() ? Real{} : from_ivalue(stack[0]);
}

bool call(const char *name, const char *overload, const RealArgument *args, int n_args, Real *result)
{
    return guarded([&] {
        at::NoGradGuard no_grad;
        std::span<const RealArgument> arguments(args, static_cast<size_t>(n_args));
        bool is_literal = std::string_view(name) == "python::tensor";
        *result = is_literal ? from_ivalue(call_literal(arguments)) : call_boxed(name, overload, arguments);
    });
}

bool from_bytes(const void *data, size_t size, Real *result)
{
    return guarded([&] {
        at::Tensor bytes = at::empty({static_cast<int64_t>(size)}, at::kByte);
        std::copy_n(static_cast<const uint8_t *>(data), size, bytes.mutable_data_ptr<uint8_t>());
        *result = from_ivalue(bytes);
    });
}

bool describe(const RealTensor *real, RealInfo *info)
{
    return guarded([&] {
        const at::Tensor &tensor = real->tensor;
        TORCH_CHECK(tensor.layout() == at::kStrided, "the result is not a strided tensor");
        *info = {static_cast<int>(tensor.scalar_type()),
                 {},
                 static_cast<int>(tensor.dim()),
                 tensor.sizes().data(),
                 tensor.strides().data(),
                 tensor.storage_offset(),
                 tensor.storage().unsafeGetStorageImpl(),
                 tensor.is_cpu() && !tensor._is_zerotensor() ? tensor.const_data_ptr() : nullptr};
        tensor.device().str().copy(info->device, sizeof info->device - 1);
    });
}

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
    BACKEND_VERSION,
    [] { return error_message.c_str(); },
    call,
    from_bytes,
    describe,
    [](RealTensor *tensor) { delete tensor; },
    set_autocast,
    [](uint64_t seed) { return guarded([&] { at::manual_seed(seed); }); },
    schemas,
    count_gpus,
    set_stream,
    wait_for,
    begin_capture,
    end_capture,
    replay,
    drop_capture,
    has_kernel,
    [] { return guarded([] { at::set_num_threads(1); }); },
};
