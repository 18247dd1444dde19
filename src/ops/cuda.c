#include "ops/cuda.h"

#include "ops/checks.h"

#include <stdlib.h>

typedef struct {
    const char *name;
    DTypeSet gained, lost;
} Difference;

#define D(name) DTYPE_BIT(DTYPE_##name)

#define NO_KERNEL_FOR(name) {name},
#define DTYPES_OF(stem, gained, lost)
static const Difference lacking[] = {
#include "ops/cuda_kernels.inc"
};
#undef NO_KERNEL_FOR
#undef DTYPES_OF

#define NO_KERNEL_FOR(name)
#define DTYPES_OF(stem, gained, lost) {stem, gained, lost},
static const Difference dtypes[] = {
#include "ops/cuda_kernels.inc"
};

static int compare_name(const void *name, const void *row)
{
    return strcmp(name, ((const Difference *)row)->name);
}

void cuda_describe(Operator *op)
{
    if (op->space != NAMESPACE_ATEN)
        return;

    const char *name = *op->schema.overload ? op->label + strlen("aten.") : op->stem;
    const Difference *row = bsearch(op->stem, dtypes, G_N_ELEMENTS(dtypes), sizeof *dtypes, compare_name);

    op->cuda.lacks_kernel = bsearch(name, lacking, G_N_ELEMENTS(lacking), sizeof *lacking, compare_name);
    op->cuda.gained = row ? row->gained : 0;
    op->cuda.lost = row ? row->lost : 0;
}

void cuda_refuse(Context *cx, const char *message)
{
    if (!cx->notes_lapses)
        refuse(cx, "%s", message);
    cx->lapses = arena_copy(&cx->arena, &(Lapse){cx->subject, message, cx->lapses}, sizeof(Lapse));
}

/* Whether another argument may make the kernel compute in another dtype than the first's. */
static bool may_promote(const Call *call)
{
    for (int i = 1; i < call->op->schema.n_params; i++) {
        Value arg = call->args[i];

        if (arg.kind == VALUE_DTYPE ||
            (arg.kind == VALUE_TENSOR && dtype_in(arg.tensor->dtype, INEXACT & ~call->op->cuda.lost)))
            return true;
    }
    return false;
}

void cuda_require_kernel(Context *cx, const Call *call)
{
    DType dtype = call->args[0].tensor->dtype;

    if (call->op->cuda.lacks_kernel)
        refuse(cx, "there is no kernel for CUDA");
    if (dtype_in(dtype, call->op->cuda.lost) && !may_promote(call))
        cuda_refuse(cx, arena_printf(&cx->arena, "there is no CUDA kernel for %s", dtype_name(dtype)));
}
