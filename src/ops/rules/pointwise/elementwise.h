/* What the elementwise families share: broadcasting, type promotion and TensorIterator's choice of strides. */
#pragma once

#include "ops/bind.h"
#include "ops/rules.h"

/* A row's variant is how many leading arguments are operands, plus how the result's dtype comes about. */
enum {
    UNARY = 1,
    BINARY = 2,
    TERNARY = 3,
    ARITY = 3,
    TO_FLOAT = 1 << 2,   /* integers are computed in float32 */
    TO_BOOL = 1 << 3,    /* a predicate */
    TO_REAL = 1 << 4,    /* a complex operand gives a real result */
    TO_DOUBLE = 1 << 5,  /* computed in float64 or complex128 */
    TO_COMPLEX = 1 << 6, /* real operands give a complex result */
    SAME_DTYPE = 1 << 7, /* operands are not promoted */
    PRESERVES = 1 << 8,  /* laid out as empty_like(self) */
    REVERSED = 1 << 9,   /* the first two operands swap */
};

enum {
    POINTWISE = TAKES_NUMBERS | CASTS_TO_OUT | OWN_DTYPE_CHECK | IS_ELEMENTWISE,
    BITS = INTEGERS | BOOLS | WIDE_UNSIGNED,
    COMPLEX32 = DTYPE_BIT(DTYPE_COMPLEX32),
};

/* The rule of a row that says all there is to say. */
Value pointwise(Context *cx, const Call *call);

/* Its two steps. The first fills in three operands or fewer, and gives the dtype that they are computed in. */
DType collect_operands(Context *cx, const Call *call, const Tensor **operands);
const Tensor *apply_row(Context *cx, const Call *call, const Tensor *const *operands, ElementOp op,
                        DType common);

/* The i-th argument as an operand; NULL for None. */
const Tensor *arg_operand(Context *cx, const Call *call, int i);

/* As elementwise(), but in an in-place form the operands must broadcast to the tensor that is written. */
Tensor *new_result(Context *cx, const Call *call, DType dtype, const Tensor *const *operands, int n);

/* These give a new result the contents and bounds that its operands imply, and return it. `b` is NULL for one
 * operand. */
const Tensor *define_applied(Context *cx, const Tensor *result, ElementOp op, DType dtype, const Tensor *a,
                             const Tensor *b);
const Tensor *define_selected(Context *cx, const Tensor *result, const Tensor *condition, const Tensor *then,
                              const Tensor *otherwise);

/* One of the limits may be NULL. */
const Tensor *define_clamped(Context *cx, const Tensor *result, const Tensor *t, const Tensor *low,
                             const Tensor *high);

/* The CPU converts an operand of another dtype before it orders the dimensions, and that copy is dense. */
const Tensor *converted_operand(Context *cx, const Tensor *t, DType common);
