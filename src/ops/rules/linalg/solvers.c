/* Linear systems and inverses. */
#include "ops/rules/kernels.h"
#include "ops/rules/linalg/matrices.h"

/* The X of A @ X = B, or unless `left` of X @ A = B, which is solved as its transpose. */
static Tensor *solution(Context *cx, const Tensor *coefficients, const Tensor *right_side, bool left)
{
    Matrices a = as_square_matrices(cx, coefficients, "the matrix");
    Matrices x = with_common_batch(cx, a, as_matrices(cx, right_side, "the right-hand side"));

    require_same_dtype(cx, coefficients, right_side);
    require_equal(cx, a.rows, left ? x.rows : x.columns, "the sizes of the matrix and the right-hand side");
    return left ? new_column_major(cx, x, x.rows, x.columns)
                : new_per_matrix(cx, x, right_side->dtype, INTS(x.rows, x.columns));
}

/* A complex X @ A = B is solved by LU as its adjoint, and the solution, or the `out` for it, is left lazily
 * conjugated. */
static const Tensor *solved_by_lu(Context *cx, const Call *call, const Tensor *x, bool left)
{
    if (!left && dtype_is_complex(x->dtype) &&
        !choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(x), INT(0))))
        ((Tensor *)(call->outs ? call->outs[0].tensor : x))->is_conjugated ^= true;
    return x;
}

static Value solve(Context *cx, const Call *call)
{
    const Tensor *b = arg_tensor(call, 1), *x;
    Matrices a = as_square_matrices(cx, arg_tensor(call, 0), "the matrix");
    Pivoted lu = factor_with_pivots(cx, a);
    bool left = arg_flag(cx, call, 2);

    if (b->rank == 1 || choose(cx, CONDITION_ASSUMED, same_sizes(cx, sizes_of(b), sizes_of(lu.pivots)))) {
        if (!left)
            refuse(cx, "the right-hand side %I holds vectors, which need left=True", sizes_of(b));
        x = solution(cx, a.tensor, tensor_unsqueeze(cx, b, b->rank), left);
        x = tensor_drop_dims(cx, x, (DimSet)1 << (x->rank - 1));
        /* The last two dimensions are laid out as a matrix's, although one of them is the batch's. */
        if (x->rank > 1) {
            Matrices vectors = as_matrices(cx, x, "the solution");
            x = new_column_major(cx, vectors, vectors.rows, vectors.columns);
        }
    } else {
        x = solved_by_lu(cx, call, solution(cx, a.tensor, b, left), left);
    }
    if (call->op->schema.n_results == 4)
        return tuple(cx, x, lu.factors, lu.pivots, lu.info);
    return leading_results(cx, call, TENSORS(x, lu.info));
}

static Value solve_triangular(Context *cx, const Call *call)
{
    const Tensor *a = arg_tensor(call, 0), *b = tensor_cast(cx, arg_tensor(call, 1), a->dtype);
    Matrices x = as_matrices(cx, solution(cx, a, b, arg_flag(cx, call, 3)), "the solution");

    return tensor_value(new_column_major(cx, x, x.rows, x.columns));
}

/* The right-hand side comes first. A second result is the broadcast matrix. */
static Value solve_factored(Context *cx, const Call *call)
{
    Matrices x = as_matrices(cx, solution(cx, arg_tensor(call, 1), arg_tensor(call, 0), true), "the solution");
    return leading_results(cx, call, TENSORS(x.tensor, new_column_major(cx, x, x.rows, x.rows)));
}

static const Tensor *pivoted_solution(Context *cx, const Tensor *factors, const Tensor *pivots,
                                      const Tensor *right_side, bool left)
{
    const Tensor *x = solution(cx, factors, right_side, left);

    require_dtype(cx, pivots, DTYPE_BIT(DTYPE_INT32), "the pivots");
    require_sizes(cx, pivots, sizes_between(factors, 0, factors->rank - 1), "the pivots");
    return x;
}

static Value lu_solve(Context *cx, const Call *call)
{
    bool left = arg_flag(cx, call, 3);
    const Tensor *x = pivoted_solution(cx, arg_tensor(call, 0), arg_tensor(call, 1), arg_tensor(call, 2), left);

    return tensor_value(solved_by_lu(cx, call, x, left));
}

static Value lu_solve_right_side_first(Context *cx, const Call *call)
{
    return tensor_value(
        pivoted_solution(cx, arg_tensor(call, 1), arg_tensor(call, 2), arg_tensor(call, 0), true));
}

static Value ldl_solve(Context *cx, const Call *call)
{
    const Tensor *pivots = arg_tensor(call, 1);

    require_dtype(cx, pivots, INTEGERS, "the pivots");
    return tensor_value(pivoted_solution(cx, arg_tensor(call, 0), tensor_cast(cx, pivots, DTYPE_INT32),
                                         arg_tensor(call, 2), true));
}

/* Least squares */

typedef enum { GELS, GELSY, GELSD, GELSS } Driver;

static Driver driver_of(Context *cx, const Call *call)
{
    bool on_cuda = arg_tensor(call, 0)->device.type == DEVICE_CUDA;

    if (!arg_given(call, 3))
        return on_cuda ? GELS : GELSY;
    char *name = arena_strdup(&cx->arena, arg_string(call, 3));
    for (char *c = name; *c; c++)
        *c = g_ascii_tolower(*c);
    return require_choice(cx, name, on_cuda ? "gels" : "gels gelsy gelsd gelss", "driver");
}

/* The drivers that find the rank give residuals only if it is full, which is a fact about the data. */
static bool has_residuals(Context *cx, Matrices a, Driver driver)
{
    return driver != GELSY && choose(cx, CONDITION_ASSUMED, expr_gt(cx, a.rows, a.columns)) &&
           (driver == GELS || choose_usual(cx, CONDITION_ASSUMED, symbol_new_value(cx, TYPE_BOOL, RANGE_ALL)));
}

/* The outs get copies unless the solution's is empty or like the `room` for it, which a single matrix never is;
 * the residuals have no say. Without copies nothing is cast, and the out of a rank or of singular values that
 * the driver does not give stays as it is. */
static Value lstsq_results(Context *cx, const Call *call, const Tensor *room, const Tensor **results)
{
    bool are_copied = lapack_copies(cx, call, TENSORS(room, NULL, results[2], results[3])) ||
                      (call->outs && numel_of(call->outs[0].tensor) != INT(0) && room->rank == 2 &&
                       arg_tensor(call, 0)->rank == 2);

    for (int i = 0; i < 4; i++) {
        const Tensor *out = call->outs && !are_copied ? call->outs[i].tensor : NULL;
        DType dtype = i == 2 ? DTYPE_INT64 : dtype_to_real(room->dtype);

        if (!results[i] && call->outs && call->outs[i].tensor->dtype != dtype)
            conditions_promote(cx, cx->doubts);
        if (!results[i] && out) {
            if (i == 1 ? !dtype_can_cast(dtype, out->dtype) : out->dtype != dtype)
                refuse(cx, "an out for %s cannot be %s", dtype_name(dtype), dtype_name(out->dtype));
            results[i] = i == 1 ? new_empty(cx, out, out->dtype) : new_like(cx, out, out->layout);
            continue;
        }
        results[i] = results[i] ? results[i] : new_empty(cx, room, dtype);
        results[i] = are_copied ? new_same_sizes(cx, results[i]) : results[i];
        require_same_dtype(cx, results[i], out);
    }
    if (!are_copied)
        restriding_out(cx, call, 0, results[0]);
    return leading_results(cx, call, results, 4);
}

/* The solution, the residuals, the rank and the singular values. What the driver does not give is empty. */
static Value lstsq(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *b = arg_tensor(call, 1);
    Matrices a = as_matrices(cx, self, "the matrix");
    Driver driver = driver_of(cx, call);
    DType real = dtype_to_real(self->dtype);
    bool by_vectors = b->rank < self->rank;

    require_same_dtype(cx, self, b);
    require_rank_between(cx, b, self->rank - 1, self->rank, "the right-hand side");
    if (by_vectors) {
        require_sizes(cx, b, sizes_between(self, 0, b->rank), "a right-hand side of vectors");
        b = tensor_unsqueeze(cx, b, b->rank);
    }
    Matrices x = with_common_batch(cx, a, as_matrices(cx, b, "the right-hand side"));
    require_equal(cx, a.rows, x.rows, "the rows of the matrix and the right-hand side");

    /* The solution overwrites a copy of the right-hand side, so there is room for either. */
    const Tensor *room = new_column_major(cx, x, expr_max(cx, a.rows, a.columns), x.columns);
    room = by_vectors ? tensor_drop_dims(cx, room, (DimSet)1 << (room->rank - 1)) : room;
    const Tensor *results[] = {
        tensor_narrow(cx, room, x.batch.n, INT(0), a.columns),
        has_residuals(cx, a, driver) ? new_per_matrix(cx, x, real, INTS(x.columns)) : NULL,
        driver == GELS ? NULL : new_per_matrix(cx, a, DTYPE_INT64, NO_INTS),
        driver >= GELSD ? new_per_matrix(cx, a, real, INTS(diagonal_length(cx, a))) : NULL,
    };

    return lstsq_results(cx, call, room, results);
}

/* Inverses */

static Value inverse(Context *cx, const Call *call)
{
    Pivoted result = factor_with_pivots(cx, as_square_matrices(cx, arg_tensor(call, 0), "the matrix"));
    return leading_results(cx, call, TENSORS(result.factors, result.info));
}

static Value cholesky_inverse(Context *cx, const Call *call)
{
    return lapack_results(cx, call, TENSORS(inverse(cx, call).tensor));
}

/* The input of an operator that cuts off small singular values, with the batch widened by tensors of
 * tolerances. */
static Matrices with_tolerances(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Matrices a = as_matrices(cx, self, "the matrix");

    if (named_flag(cx, call, "hermitian"))
        require(cx, expr_or(cx, expr_eq(cx, a.rows, a.columns), expr_eq(cx, numel_of(self), INT(0))),
                "a Hermitian matrix must be square, but its sizes are %I", sizes_of(self));
    for (int i = 1; i < 3; i++) {
        const Tensor *tolerance = arg_optional(call, i);
        require_dtype(cx, tolerance, ORDERED, "a tolerance");
        if (tolerance && !choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(self), INT(0))))
            a = with_common_batch(cx, (Matrices){.batch = sizes_of(tolerance)}, a);
    }
    return a;
}

static Value pseudoinverse(Context *cx, const Call *call)
{
    Matrices a = with_tolerances(cx, call);
    const Tensor *result = new_per_matrix(cx, a, a.tensor->dtype, INTS(a.columns, a.rows));

    /* It ends in a matrix product, which an autocast region lowers. */
    return tensor_value(call->op->row->autocast[result->device.type]
                            ? result
                            : autocast_tensor(cx, call, result, AUTOCAST_LOWER));
}

static Value matrix_rank(Context *cx, const Call *call)
{
    Matrices a = with_tolerances(cx, call);
    return tensor_value(
        contents_bound(cx, new_per_matrix(cx, a, DTYPE_INT64, NO_INTS), INT(0), diagonal_length(cx, a)));
}

/* Tensors as matrices, with the dimensions before a split as rows */

static Value tensorinv(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Shape shape;

    require_within(cx, arg_number(call, 1), 1, self->rank, "ind");
    int split = (int)arg_constant(cx, call, 1);
    Ints rows = sizes_between(self, 0, split), columns = sizes_between(self, split, self->rank);
    Expr n = expr_product(cx, rows);
    require(cx, expr_eq(cx, n, expr_product(cx, columns)), "sizes %I and %I must have the same product", rows,
            columns);
    shape_set(cx, &shape, columns);
    shape_extend(cx, &shape, rows);

    /* The inverse is stored by columns, and those have the sizes of self's rows. */
    int order[MAX_RANK];
    for (int i = 0; i < self->rank; i++)
        order[i] = (columns.n - 1 - i + self->rank) % self->rank;
    return tensor_value(new_like(cx, self, layout_ordered(cx, shape_ints(&shape), order)));
}

static Value tensorsolve(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *b = arg_tensor(call, 1);
    Ints moved = arg_ints(call, 2);
    Shape shape;

    require_same_dtype(cx, self, b);
    require_min_rank(cx, self, b->rank, "self");
    reduced_shape(self, wrap_dims(cx, moved, self->rank), false, &shape);
    for (int i = 0; i < moved.n && self->rank > 0; i++)
        shape_push(cx, &shape, self->sizes[wrap_dim(cx, moved.at[i], self->rank)]);

    Ints unknowns = ints_slice(shape_ints(&shape), b->rank, shape.n);
    Expr n = expr_product(cx, unknowns);
    require_equal(cx, n, numel_of(b), "the numbers of unknowns and of equations");
    require(cx, expr_eq(cx, numel_of(self), expr_mul(cx, n, n)), "sizes %I do not hold a matrix of %E by %E",
            sizes_of(self), n, n);
    return tensor_value(new_contiguous(cx, self, unknowns));
}

const Row solvers_rows[] = {
    {"linalg_solve", solve, LAPACK, F32_ON_CPU},
    {"linalg_solve_ex _linalg_solve_ex", solve, LAPACK},
    {"linalg_solve_triangular", solve_triangular, LAPACK},
    {"triangular_solve", solve_factored, LAPACK, F32_ON_CPU},
    {"cholesky_solve", solve_factored, LAPACK, .flags = COPIES_TO_OUT, F32_ON_CPU},
    {"linalg_lu_solve", lu_solve, LAPACK},
    {"lu_solve", lu_solve_right_side_first, LAPACK, F32_ON_CPU},
    {"linalg_ldl_solve", ldl_solve, LAPACK},
    {"linalg_lstsq", lstsq, LAPACK, .flags = CASTS_TO_OUT, F32_ON_CPU},
    {"inverse linalg_inv linalg_inv_ex", inverse, LAPACK, F32_ON_CPU},
    {"cholesky_inverse", cholesky_inverse, LAPACK, .flags = CASTS_TO_OUT, F32_ON_CPU},
    {"linalg_pinv.*", pseudoinverse, LAPACK, .flags = CASTS_TO_OUT},
    {"pinverse", pseudoinverse, LAPACK, F32_ON_CPU},
    {"linalg_matrix_rank.*", matrix_rank, LAPACK, .flags = CASTS_TO_OUT, F32_ON_CPU},
    {"linalg_tensorinv", tensorinv, LAPACK, .flags = COPIES_TO_OUT, F32_ON_CPU},
    {"linalg_tensorsolve", tensorsolve, LAPACK, .flags = CASTS_TO_OUT, F32_ON_CPU},
    {NULL},
};
