#include "ops/rules/linalg/matrices.h"

Matrices as_matrices(Context *cx, const Tensor *t, const char *what)
{
    require_min_rank(cx, t, 2, what);
    return (Matrices){t, sizes_between(t, 0, t->rank - 2), t->sizes[t->rank - 2], t->sizes[t->rank - 1]};
}

Matrices as_square_matrices(Context *cx, const Tensor *t, const char *what)
{
    Matrices a = as_matrices(cx, t, what);

    require(cx, expr_eq(cx, a.rows, a.columns), "%s must be square, but is %E by %E", what, a.rows, a.columns);
    a.rows = a.columns = expr_current(cx, a.rows);
    return a;
}

Matrices with_common_batch(Context *cx, Matrices a, Matrices b)
{
    Shape *batch = arena_new(&cx->arena, Shape, 1);

    shape_set(cx, batch, a.batch);
    broadcast_into(cx, batch, b.batch);
    b.batch = shape_ints(batch);
    return b;
}

Tensor *new_per_matrix(Context *cx, Matrices a, DType dtype, Ints sizes)
{
    Shape shape;

    shape_set(cx, &shape, a.batch);
    shape_extend(cx, &shape, sizes);
    return new_typed(cx, a.tensor, dtype, shape_ints(&shape));
}

Tensor *new_column_major(Context *cx, Matrices a, Expr rows, Expr columns)
{
    const Tensor *stored = new_per_matrix(cx, a, a.tensor->dtype, INTS(columns, rows));
    return new_like(cx, stored, tensor_transpose(cx, stored, a.batch.n, a.batch.n + 1)->layout);
}

static bool is_laid_out_like(Context *cx, const Tensor *a, const Tensor *b)
{
    Expr same = same_sizes(cx, sizes_of(a), sizes_of(b));

    for (int d = 0; d < a->rank && same != EXPR_FALSE; d++)
        same = expr_and(
            cx, same, expr_or(cx, expr_eq(cx, a->sizes[d], INT(1)), expr_eq(cx, a->strides[d], b->strides[d])));
    return choose_usual(cx, CONDITION_LAYOUT, same);
}

bool lapack_copies(Context *cx, const Call *call, const Tensor *const *results, int n)
{
    for (int i = 0; call->outs && i < MIN(n, call->op->schema.n_results); i++) {
        const Tensor *out = call->outs[i].tensor;

        if (results[i] && (out->dtype != results[i]->dtype ||
                           (!choose_rare(cx, CONDITION_LAYOUT, expr_eq(cx, numel_of(out), INT(0))) &&
                            !is_laid_out_like(cx, out, results[i]))))
            return true;
    }
    return false;
}

Value lapack_results(Context *cx, const Call *call, const Tensor *const *results, int n)
{
    const Tensor **copies = arena_new(&cx->arena, const Tensor *, n);
    bool are_copied = lapack_copies(cx, call, results, n);

    for (int i = 0; i < n; i++)
        copies[i] = are_copied ? new_same_sizes(cx, results[i]) : results[i];
    return leading_results(cx, call, copies, n);
}

Pivoted factor_with_pivots(Context *cx, Matrices a)
{
    return (Pivoted){new_column_major(cx, a, a.rows, a.columns),
                     new_per_matrix(cx, a, DTYPE_INT32, INTS(diagonal_length(cx, a))),
                     new_per_matrix(cx, a, DTYPE_INT32, NO_INTS)};
}
