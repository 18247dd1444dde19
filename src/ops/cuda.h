/* Where CUDA's kernels differ from the CPU's, which the rules describe. */
#pragma once

#include "ops/call.h"

/* Fills in Operator.cuda from cuda_kernels.inc. */
void cuda_describe(Operator *op);

/* For a call whose first argument is on a GPU: refuses an overload or a dtype that CUDA has no kernel for. */
void cuda_require_kernel(Context *cx, const Call *call);

/* Something that a GPU's kernel refuses, though FakeTensor takes it, or Inductor mends it. */
typedef struct Lapse {
    const void *subject;
    const char *message;
    const struct Lapse *older;
} Lapse;

/* Refuses the call, unless the context notes lapses. */
void cuda_refuse(Context *cx, const char *message);
