/* The values that back ends take and give. */
#pragma once

#include "backend/backend.h"
#include "ops/value.h"

#include <math.h>

/* How an error starts if a kernel has refused a call. */
#define KERNEL_PREFIX "libtorch: "

static inline Real real_tensor(RealTensor *tensor)
{
    return (Real){REAL_TENSOR, .tensor = tensor};
}

static inline Real real_int(gint64 value)
{
    return (Real){REAL_INT, .integer = value};
}

/* It borrows the items. */
static inline Real real_list(Real *items, int n)
{
    return (Real){REAL_LIST, n, .items = items};
}

/* A list of n Nones, which real_clear() frees. */
Real real_new_list(int n);

static inline bool real_is_number(Real real)
{
    return real.kind >= REAL_INT && real.kind <= REAL_COMPLEX;
}

static inline gint64 real_count(const RealInfo *info)
{
    gint64 count = 1;

    for (int d = 0; d < info->rank; d++)
        if (info->sizes[d] == 0 || __builtin_mul_overflow(count, info->sizes[d], &count))
            return 0;
    return count;
}

static inline bool real_is_on_cpu(const RealInfo *info)
{
    return strcmp(info->device, "cpu") == 0;
}

/* Whether they are equal, or both NaN. */
static inline bool reals_alike(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

/* For a literal of a program, or a constant of a context, that is no tensor and has no items. What is not a
 * number keeps its kind, as a REAL_OTHER. */
Real real_from_constant(Value constant);

/* What a REAL_OTHER stands for; None for any other kind. */
Value real_to_other(Real real);

/* For two that are neither tensors nor lists: whether no program could tell them apart. */
bool real_is_same(Real a, Real b);

/* The copy owns its lists, and a reference to each tensor. */
Real real_copy(const BackendTable *backend, Real real);

/* Frees what it owns, and leaves None. */
void real_clear(const BackendTable *backend, Real *real);

/* The first line of this thread's last error, as an error of the right kind. */
GError *backend_error(const BackendTable *backend);
