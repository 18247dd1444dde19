/* Powers and power series of matrices, and matrices of powers. */
#include "ops/rules/linalg/matrices.h"

/* There is a product for each bit of the exponent after the first, and one more for each of those that is set.
 */
static void note_squarings(Context *cx, const Tensor *t, Expr rows, gint64 exponent)
{
    guint64 bits = exponent < 0 ? -(guint64)exponent : (guint64)exponent;

    if (bits > 1)
        flops_note(cx, sizes_of(t), INTS(rows, INT(62 - __builtin_clzll(bits) + __builtin_popcountll(bits))));
}

static Value matrix_power(Context *cx, const Call *call)
{
    Matrices a = as_square_matrices(cx, arg_tensor(call, 0), "the matrix");
    const Tensor *t = a.tensor;
    Expr n = arg_number(call, 1);

    /* Autocast on the CPU inverts in float32. */
    if (is_on_cpu(t) && expr_is_constant(n) && expr_value(n) < 0)
        t = a.tensor = autocast_tensor(cx, call, t, AUTOCAST_FLOAT32);
    if (!dtype_in(t->dtype, LAPACK))
        require(cx, expr_ge(cx, n, INT(0)), "a matrix of %s has no inverse to raise", dtype_name(t->dtype));
    if (choose(cx, CONDITION_LAYOUT, expr_eq(cx, n, INT(-1))))
        return tensor_value(new_column_major(cx, a, a.rows, a.rows));
    if (expr_is_constant(n) && llabs(expr_value(n)) > 1) {
        t = autocast_tensor(cx, call, t, AUTOCAST_LOWER);
        require_multipliable(cx, t, t);
    }
    if (cx->tally)
        note_squarings(cx, t, a.rows, constant_int(cx, n));
    return tensor_value(new_same_sizes(cx, t));
}

static Value matrix_exp(Context *cx, const Call *call)
{
    Matrices a = as_square_matrices(cx, arg_tensor(call, 0), "the matrix");
    const Tensor *t = a.tensor;

    /* Of a single number it is the elementwise function. */
    if (!t->layout->row_major &&
        choose(cx, t->rank > 3 ? CONDITION_ASSUMED : CONDITION_LAYOUT, expr_eq(cx, a.rows, INT(1))))
        return tensor_value(elementwise(cx, t->dtype, &t, 1));
    if (t->rank > 3 && !t->layout->row_major &&
        !choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(t), INT(0))))
        tensor_view_as(cx, t, INTS(INT(-1), a.rows, a.rows));
    return tensor_value(new_same_sizes(cx, t));
}

static Value matrix_sqrt(Context *cx, const Call *call)
{
    Matrices a = as_square_matrices(cx, arg_tensor(call, 0), "the matrix");
    return tensor_value(new_contiguous(cx, a.tensor, sizes_of(a.tensor)));
}

/* [..., n] -> [..., n, N]. Integers are multiplied up in int64. */
static Value powers_of(Context *cx, const Call *call, const Tensor *x, Expr least)
{
    Expr count = arg_given(call, 1) ? arg_number(call, 1) : x->sizes[x->rank - 1];
    Shape shape;

    require_at_least(cx, count, least, "the number of powers");
    shape_set(cx, &shape, sizes_of(x));
    shape_push(cx, &shape, count);
    return tensor_value(
        new_typed(cx, x, dtype_is_integral(x->dtype) ? DTYPE_INT64 : x->dtype, shape_ints(&shape)));
}

static Value batched_vander(Context *cx, const Call *call)
{
    return powers_of(cx, call, tensor_at_least(cx, arg_tensor(call, 0), 1), INT(2));
}

static Value vander(Context *cx, const Call *call)
{
    require_rank(cx, arg_tensor(call, 0), 1, "x");
    return powers_of(cx, call, arg_tensor(call, 0), INT(0));
}

const Row powers_rows[] = {
    {"matrix_power linalg_matrix_power", matrix_power, .flags = OUT_IS_CONTIGUOUS},
    {"matrix_exp linalg_matrix_exp", matrix_exp, INEXACT},
    {"linalg_matrix_sqrth", matrix_sqrt, LAPACK, F32_ON_BOTH},
    {"linalg_vander", batched_vander, INTEGERS | LAPACK},
    {"vander", vander, STANDARD},
    {NULL},
};
