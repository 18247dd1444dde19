/* What the rules of hand-written kernels share. Unlike TensorIterator's, these kernels exist for some devices
 * only, take some strides only, and keep buffers of their own. */
#pragma once

#include "expr/symbol.h"
#include "ops/rules.h"

static inline void require_gpu(Context *cx, const Tensor *t)
{
    if (is_on_cpu(t))
        refuse(cx, "there is no kernel for the CPU");
}

/* `statement` is about the strides of `t`, and `wanted` says it in words. */
static inline void require_strides(Context *cx, const Tensor *t, Expr statement, const char *what,
                                   const char *wanted)
{
    conditions_promote(cx, t->doubts);
    require(cx, statement, "%s must be %s, but has the sizes %I and the strides %I", what, wanted, sizes_of(t),
            layout_strides(t->layout));
}

static inline void require_contiguous(Context *cx, const Tensor *t, const char *what)
{
    require_strides(cx, t, layout_is_contiguous(cx, t->layout, FORMAT_CONTIGUOUS), what, "contiguous");
}

static inline Expr round_up(Context *cx, Expr size, int multiple)
{
    return expr_mul(cx, expr_ceildiv(cx, size, INT(multiple)), INT(multiple));
}

/* New, with each row padded to a multiple of elements. */
static inline const Tensor *new_padded(Context *cx, const Tensor *like, DType dtype, Ints sizes, int multiple)
{
    int last = sizes.n - 1;
    Shape padded;

    shape_set(cx, &padded, sizes);
    padded.at[last] = round_up(cx, sizes.at[last], multiple);
    return tensor_narrow(cx, new_typed(cx, like, dtype, shape_ints(&padded)), last, INT(0), sizes.at[last]);
}

/* A buffer for the backward pass. If it is used, the library behind the kernel chooses its length. */
static inline Tensor *new_workspace(Context *cx, const Tensor *like, DType dtype, bool is_used)
{
    return new_typed(cx, like, dtype, INTS(is_used ? symbol_new_size(cx, INT(0), NULL) : INT(0)));
}
