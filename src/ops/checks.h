/* What kernels check of their arguments. `what` names the argument in the message.
 *
 * A check that cannot hold raises, so a rule has no error paths. One that may or may not hold becomes a
 * condition, so a rule is the same for concrete and symbolic sizes. */
#pragma once

#include "ops/value.h"

#define refuse(cx, ...) context_fail(cx, ERROR_SHAPE, __VA_ARGS__)

G_NORETURN static inline void fail_on_sparse_gradient(Context *cx)
{
    context_fail(cx, ERROR_UNSUPPORTED, "the gradient is sparse, and only strided tensors are supported");
}

/* Which kernels take an opaque dtype differs by device and release, so that is not called PyTorch's error. */
G_NORETURN static inline void fail_on_opaque_dtype(Context *cx, DType dtype)
{
    context_fail(cx, ERROR_UNSUPPORTED, "there is no rule for this call with %s", dtype_name(dtype));
}

void require_rank_between(Context *cx, const Tensor *t, int least, int most, const char *what);

static inline void require_rank(Context *cx, const Tensor *t, int rank, const char *what)
{
    if (G_UNLIKELY(t->rank != rank))
        require_rank_between(cx, t, rank, rank, what);
}

static inline void require_min_rank(Context *cx, const Tensor *t, int rank, const char *what)
{
    if (G_UNLIKELY(t->rank < rank))
        require_rank_between(cx, t, rank, MAX_RANK, what);
}

static inline void require_equal(Context *cx, Expr a, Expr b, const char *what)
{
    require(cx, expr_eq(cx, a, b), "%s differ: %E and %E", what, a, b);
}

static inline void require_at_least(Context *cx, Expr value, Expr least, const char *what)
{
    require(cx, expr_ge(cx, value, least), "%s must be at least %E, but is %E", what, least, value);
}

/* least <= value <= most, for an int or a float. */
void require_within(Context *cx, Expr value, double least, double most, const char *what);

/* An int or a float above 0. */
void require_positive(Context *cx, Expr value, const char *what);

static inline void require_numel(Context *cx, const Tensor *t, Expr numel, const char *what)
{
    require(cx, expr_eq(cx, numel_of(t), numel), "%s must have %E element%s, but has the sizes %I", what, numel,
            numel == INT(1) ? "" : "s", sizes_of(t));
}

Expr same_sizes(Context *cx, Ints a, Ints b);
void require_sizes(Context *cx, const Tensor *t, Ints sizes, const char *what);
void require_valid_sizes(Context *cx, Ints sizes);
void require_length(Context *cx, Ints list, int length, const char *what);

/* The sizes from dimension `from` on are not 0. */
void require_nonempty(Context *cx, const Tensor *t, int from, const char *what);

/* `b` may be NULL. */
void require_same_dtype(Context *cx, const Tensor *a, const Tensor *b);
void require_same_device(Context *cx, const Tensor *a, const Tensor *b);
void require_dtype(Context *cx, const Tensor *t, DTypeSet allowed, const char *what);
void require_kernel(Context *cx, DType dtype, DTypeSet implemented);

/* No dimension is expanded, so each element can be written on its own. */
void require_no_overlap(Context *cx, const Tensor *t);

/* For an item of a list that is written to, which PyTorch cannot resolve through a copy. */
static inline void require_resolved(Context *cx, const Tensor *t)
{
    if (is_unresolved(t))
        refuse(cx, "a tensor that is written to has a %s that is not resolved",
               t->is_conjugated ? "conjugation" : "negation");
}

/* The number can be converted to the dtype without overflow. */
void require_representable(Context *cx, Value number, DType dtype);

/* size // divisor, which must leave nothing over. */
Expr divide_exactly(Context *cx, Expr size, Expr divisor, const char *what);

/* The position of a string among these, which are separated by spaces. */
int require_choice(Context *cx, const char *given, const char *choices, const char *what);
