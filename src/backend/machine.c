#include "backend/machine.h"

#include "ops/bind.h"
#include "ops/checks.h"

typedef struct {
    RealTensor *real;
    int holders;
} Handle;

Machine *machine_new(Context *cx, const BackendTable *backend)
{
    Machine *machine = g_new0(Machine, 1);
    machine->cx = cx;
    machine->backend = backend;
    machine->handles = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return machine;
}

void machine_free(Machine *machine)
{
    GHashTableIter iterator;
    void *handle;

    for (g_hash_table_iter_init(&iterator, machine->handles); g_hash_table_iter_next(&iterator, NULL, &handle);)
        machine->backend->release(((Handle *)handle)->real);
    g_hash_table_unref(machine->handles);
    real_clear(machine->backend, &machine->pending);
    arena_clear(&machine->scratch);
    g_free(machine);
}

static void check(Machine *machine, bool succeeded)
{
    if (succeeded)
        return;
    machine->has_kernel_error = true;
    trap_raise_error(&machine->cx->trap, backend_error(machine->backend));
}

/* Lifetimes */

static Handle *handle_of(Machine *machine, const Tensor *t)
{
    Handle *handle = g_hash_table_lookup(machine->handles, t);

    if (!handle)
        context_fail(machine->cx, ERROR_MISMATCH, "a tensor with the sizes %I has no real counterpart",
                     sizes_of(t));
    return handle;
}

static void add_holders(Machine *machine, Value value, int change)
{
    for (int i = 0; value_has_items(value) && i < value.n; i++)
        add_holders(machine, value.items[i], change);
    if (value.kind != VALUE_TENSOR)
        return;
    Handle *handle = handle_of(machine, value.tensor);
    handle->holders += change;
    if (handle->holders == 0) {
        machine->backend->release(handle->real);
        g_hash_table_remove(machine->handles, value.tensor);
    }
}

void machine_hold(Machine *machine, Value value)
{
    add_holders(machine, value, 1);
}

void machine_drop(Machine *machine, Value value)
{
    add_holders(machine, value, -1);
}

/* To the back end */

/* A kernel takes a dtype, a device and their kin as an int or a string. */
static Real for_kernel(Machine *machine, Value value)
{
    switch (value.kind) {
    case VALUE_STRING: return (Real){REAL_STRING, .string = value.string};
    case VALUE_DEVICE:
        return (Real){REAL_STRING, .string = arena_strdup(&machine->scratch, device_name(value.device).text)};
    case VALUE_DTYPE: return real_int(dtype_table[value.dtype].c10);
    case VALUE_FORMAT: return real_int(value.format);
    case VALUE_STRIDED: return real_int(0);
    default: return (Real){REAL_NONE};
    }
}

static Real convert(Machine *machine, Value value, bool is_for_kernel)
{
    if (value.kind == VALUE_TENSOR && value.tensor->is_wrapped)
        value = wrapped_number(value.tensor);
    if (value.kind == VALUE_TENSOR)
        return real_tensor(handle_of(machine, value.tensor)->real);
    if (value.kind == VALUE_NUMBER && (!value.number || !expr_is_constant(value.number)))
        context_fail(machine->cx, ERROR_UNSUPPORTED, "an argument has no value when the kernel is launched");
    if (value_is_list(value)) {
        Real *items = arena_new(&machine->scratch, Real, value.n);

        for (int i = 0; i < value.n; i++)
            items[i] = convert(machine, value_item(value, i), is_for_kernel);
        return real_list(items, value.n);
    }
    if (value_has_items(value) && !is_for_kernel)
        context_fail(machine->cx, ERROR_UNSUPPORTED, "%s cannot be kept as a value", value_describe(value));

    Real real = real_from_constant(value);

    return real.kind == REAL_OTHER && is_for_kernel ? for_kernel(machine, value) : real;
}

Real machine_lend(Machine *machine, Value value)
{
    return convert(machine, value, false);
}

static void call(Machine *machine, const char *name, const char *overload, const RealArgument *args, int n,
                 Real *result)
{
    check(machine, machine->backend->call(name, overload, args, n, result));
    if (machine->listener.launched)
        machine->listener.launched(machine->listener.data, name, overload, args, n, *result);
}

void machine_launch(Machine *machine, const char *name, const char *overload, const NamedValue *args, int n)
{
    RealArgument reals[MAX_PARAMS];

    for (int i = 0; i < n; i++)
        reals[i] = (RealArgument){args[i].name, convert(machine, args[i].value, true)};
    real_clear(machine->backend, &machine->pending);
    call(machine, name, overload, reals, n, &machine->pending);
}

static void offer(Machine *machine, Machine *owner, Value value, Real *real)
{
    const Handle *handle =
        value.kind == VALUE_TENSOR ? g_hash_table_lookup(owner->handles, value.tensor) : NULL;

    if (handle) {
        call(machine, "aten::alias", "", &(RealArgument){"self", real_tensor(handle->real)}, 1, real);
    } else if (value_is_list(value)) {
        *real = real_new_list(value.n);
        for (int i = 0; i < value.n; i++)
            offer(machine, owner, value_item(value, i), &real->items[i]);
    } else {
        *real = convert(machine, value, false);
    }
}

void machine_offer(Machine *machine, Machine *owner, Value value)
{
    real_clear(machine->backend, &machine->pending);
    offer(machine, owner, value, &machine->pending);
}

/* From the back end */

Tensor *machine_describe(Machine *machine, const RealTensor *real, const void **storage)
{
    Context *cx = machine->cx;
    Expr sizes[MAX_RANK], strides[MAX_RANK];
    RealInfo info;
    Device device;

    check(machine, machine->backend->describe(real, &info));
    if (machine->listener.described)
        machine->listener.described(machine->listener.data, real, &info);
    if (info.rank > MAX_RANK)
        fail_on_rank(cx);
    if (dtype_from_c10(info.dtype) == DTYPE_NONE || !device_parse(info.device, &device))
        context_fail(cx, ERROR_UNSUPPORTED, "a real tensor has the unknown dtype %d or device %s", info.dtype,
                     info.device);
    for (int d = 0; d < info.rank; d++) {
        sizes[d] = expr_int(cx, info.sizes[d]);
        strides[d] = expr_int(cx, info.strides[d]);
    }
    Tensor *t =
        tensor_new(cx, dtype_from_c10(info.dtype), device, layout_new(cx, (Ints){sizes, info.rank}, strides));
    t->offset = expr_int(cx, info.offset);
    t->storage->is_input = true;
    t->is_conjugated = info.is_conjugated;
    t->is_negated = info.is_negated;
    *storage = info.storage;
    return t;
}

const void *machine_storage(Machine *machine, const Tensor *t)
{
    RealInfo info;

    check(machine, machine->backend->describe(handle_of(machine, t)->real, &info));
    return info.storage;
}

/* A size that depended on data is known now, also to whatever else has it. */
static void learn(Context *cx, Expr predicted, Expr real)
{
    if (expr_type(predicted) == TYPE_INT && expr_type(real) == TYPE_INT &&
        decide(cx, expr_eq(cx, predicted, real)) == TRUTH_UNKNOWN)
        facts_add(cx, expr_eq(cx, predicted, real));
}

static const Tensor *adopt_tensor(Machine *machine, Real *real, const Tensor *predicted)
{
    const void *storage;
    Tensor *exact = machine_describe(machine, real->tensor, &storage);
    bool taken = predicted && g_hash_table_contains(machine->handles, predicted);
    bool right = predicted && predicted->layout == exact->layout && predicted->offset == exact->offset &&
                 predicted->dtype == exact->dtype && device_equal(predicted->device, exact->device);

    if (right && taken &&
        (handle_of(machine, predicted)->real == real->tensor || machine_storage(machine, predicted) == storage))
        return predicted;
    if (predicted && !(right && !taken)) {
        for (int d = 0; d < predicted->rank && predicted->rank == exact->rank; d++)
            learn(machine->cx, predicted->sizes[d], exact->sizes[d]);
        /* A write through it may reach the storage that was predicted. */
        if (predicted != predicted->storage->base || taken)
            tensor_may_alias(exact, predicted);
    }
    const Tensor *adopted = right && !taken ? predicted : exact;
    g_hash_table_insert(machine->handles, (Tensor *)adopted,
                        g_memdup2(&(Handle){.real = real->tensor, .holders = 0}, sizeof(Handle)));
    *real = (Real){REAL_NONE};
    return adopted;
}

static Value adopt(Machine *machine, Real *real, Value predicted)
{
    Context *cx = machine->cx;

    switch (real->kind) {
    case REAL_TENSOR:
        return tensor_value(
            adopt_tensor(machine, real, predicted.kind == VALUE_TENSOR ? predicted.tensor : NULL));
    case REAL_INT:
        return predicted.kind == VALUE_DTYPE ? dtype_value(dtype_from_c10(real->integer))
                                             : number_value(expr_int(cx, real->integer));
    case REAL_BOOL: return number_value(expr_bool(real->integer));
    case REAL_FLOAT: return number_value(expr_real(cx, real->parts[0]));
    case REAL_COMPLEX:
        return (Value){VALUE_COMPLEX, .parts = arena_copy(&cx->arena, real->parts, sizeof real->parts)};
    case REAL_LIST: {
        Value *items = arena_new(&cx->arena, Value, real->n);
        for (int i = 0; i < real->n; i++)
            items[i] = adopt(machine, &real->items[i],
                             value_is_list(predicted) && i < predicted.n ? value_item(predicted, i) : NONE);
        return list_value(items, real->n);
    }
    default: return real_to_other(*real);
    }
}

Value machine_adopt(Machine *machine, Value predicted)
{
    Value value = adopt(machine, &machine->pending, predicted);

    real_clear(machine->backend, &machine->pending);
    return value;
}

Value machine_take(Machine *machine, Value predicted)
{
    Value value = machine_adopt(machine, predicted);

    machine_hold(machine, value);
    return value;
}

Value machine_receive(Machine *machine, Real real)
{
    real_clear(machine->backend, &machine->pending);
    machine->pending = real_copy(machine->backend, real);
    return machine_take(machine, NONE);
}

Value machine_call_named(Machine *machine, const char *name, const char *overload, const NamedValue *args,
                         int n)
{
    machine_launch(machine, name, overload, args, n);
    return machine_take(machine, NONE);
}

const Tensor *machine_from_bytes(Machine *machine, const void *data, size_t size, DType dtype)
{
    check(machine,
          machine->backend->from_bytes(data, size - size % (size_t)dtype_bytes(dtype), &machine->pending));
    Value bytes = machine_take(machine, NONE);
    Value typed =
        size > 0 ? machine_call(machine, "aten::view", "dtype", {"self", bytes}, {"dtype", dtype_value(dtype)})
                 : machine_call(machine, "aten::_to_copy", "", {"self", bytes}, {"dtype", dtype_value(dtype)});
    machine_drop(machine, bytes);
    return typed.tensor;
}

const void *machine_bytes(Machine *machine, const Tensor *t, DType dtype, Value *copy)
{
    *copy = machine_call(machine, "aten::_to_copy", "", {"self", tensor_value(t)},
                         {"dtype", dtype_value(dtype)}, {"device", {VALUE_DEVICE, .device = CPU}},
                         {"memory_format", {VALUE_FORMAT, .format = FORMAT_CONTIGUOUS}});

    RealInfo info;

    check(machine, machine->backend->describe(handle_of(machine, copy->tensor)->real, &info));
    return info.data;
}
