#include "backend/real.h"

#include <stdlib.h>

G_STATIC_ASSERT(sizeof(Value) <= sizeof((Real){0}.other));

Real real_new_list(int n)
{
    return real_list(calloc((size_t)n + 1, sizeof(Real)), n);
}

Real real_from_constant(Value constant)
{
    Real other = {REAL_OTHER};

    switch (constant.kind) {
    case VALUE_NONE: return (Real){REAL_NONE};
    case VALUE_WIDE: return real_int(constant.wide);
    case VALUE_REAL: return (Real){REAL_FLOAT, .parts = {constant.real}};
    case VALUE_COMPLEX: return (Real){REAL_COMPLEX, .parts = {constant.parts[0], constant.parts[1]}};
    case VALUE_NUMBER:
        if (expr_type(constant.number) == TYPE_FLOAT)
            return (Real){REAL_FLOAT, .parts = {constant.number->real}};
        return expr_type(constant.number) == TYPE_INT
                   ? real_int(expr_value(constant.number))
                   : (Real){REAL_BOOL, .integer = constant.number == EXPR_TRUE};
    default: memcpy(other.other, &constant, sizeof constant); return other;
    }
}

Value real_to_other(Real real)
{
    Value value = NONE;

    if (real.kind == REAL_OTHER)
        memcpy(&value, real.other, sizeof value);
    return value;
}

static bool is_same_other(Value a, Value b)
{
    if (a.kind != b.kind)
        return false;
    switch (a.kind) {
    case VALUE_DTYPE: return a.dtype == b.dtype;
    case VALUE_DEVICE: return device_equal(a.device, b.device);
    case VALUE_FORMAT: return a.format == b.format;
    case VALUE_GRAPH: return a.graph == b.graph;
    case VALUE_STRING:
    case VALUE_OBJECT: return a.string == b.string;
    default: return true;
    }
}

/* Floats are compared by their bits, which tells 0.0 from -0.0. */
bool real_is_same(Real a, Real b)
{
    if (a.kind != b.kind)
        return false;
    if (a.kind == REAL_OTHER)
        return is_same_other(real_to_other(a), real_to_other(b));
    return a.kind == REAL_NONE ||
           memcmp(a.other, b.other, a.kind == REAL_COMPLEX ? sizeof a.parts : sizeof a.integer) == 0;
}

Real real_copy(const BackendTable *backend, Real real)
{
    if (real.kind == REAL_TENSOR)
        backend->retain(real.tensor);
    if (real.kind != REAL_LIST)
        return real;

    Real copy = real_new_list(real.n);

    for (int i = 0; i < real.n; i++)
        copy.items[i] = real_copy(backend, real.items[i]);
    return copy;
}

void real_clear(const BackendTable *backend, Real *real)
{
    if (real->kind == REAL_TENSOR)
        backend->release(real->tensor);
    for (int i = 0; real->kind == REAL_LIST && i < real->n; i++)
        real_clear(backend, &real->items[i]);
    if (real->kind == REAL_LIST)
        free(real->items);
    real->kind = REAL_NONE;
}

GError *backend_error(const BackendTable *backend)
{
    const char *whole = backend->last_error();
    g_autofree char *message = g_strndup(whole, strcspn(whole, "\n"));
    const char *on_cpu = strstr(message, "you tried to allocate");
    GError *error = NULL;

    /* Another machine may have the memory, so the program is not wrong. */
    if (on_cpu || strstr(message, "out of memory"))
        error_set(&error, ERROR_INPUT, "out of memory at these sizes; " KERNEL_PREFIX "%s",
                  on_cpu ? on_cpu : message);
    else if (g_str_has_prefix(message, BACKEND_LACKS_OPERATOR))
        error_set(&error, ERROR_UNSUPPORTED, "%s; --load LIB.so brings in a library's operators", message);
    else
        error_set(&error, ERROR_SHAPE, KERNEL_PREFIX "%s", message);
    return error;
}
