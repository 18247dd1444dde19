/* Products of matrices and vectors. Their results are contiguous. */
#include "ops/rules.h"
#include "ops/rules/kernels.h"
#include "tensor/identity.h"
#include "tensor/summary.h"

void require_multipliable(Context *cx, const Tensor *a, const Tensor *b)
{
    require_same_dtype(cx, a, b);
    /* Only the kernel for two vectors looks at the dtype of empty factors. */
    if ((numel_of(a) != INT(0) && numel_of(b) != INT(0)) || (a->rank == 1 && b->rank == 1))
        require_kernel(cx, a->dtype, a->device.type == DEVICE_CUDA ? INEXACT : NUMBERS);
}

static void require_factors(Context *cx, const Tensor *a, int a_rank, const Tensor *b, int b_rank)
{
    require_rank(cx, a, a_rank, "the first factor");
    require_rank(cx, b, b_rank, "the second factor");
    require_equal(cx, a->sizes[a_rank - 1], b->sizes[MAX(b_rank - 2, 0)], "inner sizes");
    if (a_rank == 3)
        require_equal(cx, a->sizes[0], b->sizes[0], "batch sizes");
    require_multipliable(cx, a, b);
}

typedef struct {
    Snapshot a, b;
    int rank;
} Factors;

static Expr product_element(Context *cx, const void *data, const Expr *index)
{
    const Factors *factors = data;
    const Layout *a = factors->a.layout, *b = factors->b.layout;
    int batch = factors->rank - (a->rank > 1) - (b->rank > 1);
    Expr in_a[MAX_RANK + 2], in_b[MAX_RANK + 2], sum = INT(0);
    DType dtype = factors->a.dtype;

    for (int d = 0; d < batch; d++)
        in_a[d] = in_b[d] = index[d];
    in_a[batch] = a->rank > 1 ? index[batch] : INT(0);
    in_b[batch + 1] = b->rank > 1 ? index[factors->rank - 1] : INT(0);
    for (gint64 k = 0; sum && k < expr_small(a->sizes[a->rank - 1]); k++) {
        in_a[batch + 1] = in_b[batch] = INT(k);
        Expr term =
            element_apply(cx, ELEMENT_MUL, dtype, snapshot_broadcast_element(cx, &factors->a, in_a, batch + 2),
                          snapshot_broadcast_element(cx, &factors->b, in_b, batch + MIN(b->rank, 2)));
        sum = element_apply(cx, ELEMENT_ADD, dtype, sum, term);
    }
    return sum;
}

/* Only for integers, whose sum does not depend on the kernel's order. */
static const Tensor *define_product(Context *cx, const Tensor *result, const Tensor *a, const Tensor *b)
{
    Expr inner = a->sizes[a->rank - 1];

    if (!has_contents(a) || !has_contents(b) || !dtype_in(a->dtype, INTEGERS) || result->dtype != a->dtype ||
        !expr_is_small(inner) || expr_small(inner) > MAX_ENUMERATED)
        return result;
    Factors factors = {snapshot_of(a), snapshot_of(b), result->rank};
    return contents_define(cx, result, product_element, arena_copy(&cx->arena, &factors, sizeof factors));
}

/* A row's variant is the ranks of the factors. */
enum { DOT = 0x11, MV = 0x21, MM = 0x22, BMM = 0x33, SUMS_BATCH = 0x100 };

/* [b, n, k] @ [b, k, m] -> [b, n, m], or the same with fewer dimensions. */
static Tensor *product(Context *cx, const Call *call, int first)
{
    const Tensor *a = arg_tensor(call, first), *b = arg_tensor(call, first + 1);
    int variant = variant_of(call);
    Shape shape;

    require_factors(cx, a, variant >> 4 & 0xf, b, variant & 0xf);
    shape_set(cx, &shape, sizes_between(a, variant & SUMS_BATCH ? 1 : 0, a->rank - 1));
    if (b->rank > 1)
        shape_push(cx, &shape, b->sizes[b->rank - 1]);
    bool has_dtype = call->op->schema.n_params > first + 2 && call->args[first + 2].kind == VALUE_DTYPE;

    return beyond_doubt(
        new_typed(cx, a, has_dtype ? call->args[first + 2].dtype : a->dtype, shape_ints(&shape)));
}

static Value multiply(Context *cx, const Call *call)
{
    return tensor_value(define_product(cx, product(cx, call, 0), arg_tensor(call, 0), arg_tensor(call, 1)));
}

/* beta*self + alpha*(a @ b) */
static Value multiply_and_add(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *result = product(cx, call, 1);

    require_broadcasts_to(cx, sizes_of(self), sizes_of(result), "what is added");
    /* addbmm copies what is added into its `out` first, which converts it. */
    if (self->dtype != result->dtype && !(call->outs && variant_of(call) & SUMS_BATCH))
        require_same_dtype(cx, self, arg_tensor(call, 1));
    /* Alone among the in-place operators, addbmm_ resizes its first argument. */
    if (call->in_place && variant_of(call) & SUMS_BATCH &&
        !choose_usual(cx, CONDITION_ASSUMED, same_sizes(cx, sizes_of(self), sizes_of(result)))) {
        result = tensor_resize(cx, self, result->layout);
        tensor_change(cx, self, result);
    }
    return tensor_value(result);
}

static Value multiply_and_activate(Context *cx, const Call *call)
{
    require_kernel(cx, arg_tensor(call, 1)->dtype, named_flag(cx, call, "use_gelu") ? FLOATS : REALS);
    return multiply_and_add(cx, call);
}

static Value int_mm(Context *cx, const Call *call)
{
    const Tensor *a = arg_tensor(call, 0), *b = arg_tensor(call, 1);

    require_rank(cx, a, 2, "the first factor");
    require_rank(cx, b, 2, "the second factor");
    require_dtype(cx, b, DTYPE_BIT(DTYPE_INT8), "the second factor");
    require_equal(cx, a->sizes[1], b->sizes[0], "inner sizes");
    require_contiguous_out(cx, call, 0, INTS(a->sizes[0], b->sizes[1]));
    return tensor_value(new_typed(cx, a, DTYPE_INT32, INTS(a->sizes[0], b->sizes[1])));
}

const Tensor *tensor_matmul(Context *cx, const Tensor *a, const Tensor *b)
{
    Shape shape;

    require_min_rank(cx, a, 1, "the first factor");
    require_min_rank(cx, b, 1, "the second factor");
    require_equal(cx, a->sizes[a->rank - 1], b->sizes[MAX(b->rank - 2, 0)], "inner sizes");
    require_multipliable(cx, a, b);
    shape_set(cx, &shape, sizes_between(a, 0, a->rank - 2));
    if (b->rank > 2)
        broadcast_into(cx, &shape, sizes_between(b, 0, b->rank - 2));
    if (a->rank > 1)
        shape_push(cx, &shape, a->sizes[a->rank - 2]);
    if (b->rank > 1)
        shape_push(cx, &shape, b->sizes[b->rank - 1]);
    if (G_UNLIKELY(cx->tally))
        flops_note(cx, shape_ints(&shape), INTS(a->sizes[a->rank - 1]));
    return define_product(cx, beyond_doubt(new_contiguous(cx, a, shape_ints(&shape))), a, b);
}

static Value matmul(Context *cx, const Call *call)
{
    return tensor_value(tensor_matmul(cx, arg_tensor(call, 0), arg_tensor(call, 1)));
}

/* A row's variant says whether the first and the last factor may be vectors. */
static Value multiply_chain(Context *cx, const Call *call)
{
    Tensors factors = arg_tensors(cx, call, 0);
    bool takes_vectors = variant_of(call);

    if (factors.n < 1 + takes_vectors)
        refuse(cx, "%d factors are too few", factors.n);
    for (int i = 0; i < factors.n; i++)
        require_rank_between(cx, factors.at[i], takes_vectors && (i == 0 || i == factors.n - 1) ? 1 : 2, 2,
                             "a factor");
    const Tensor *result = factors.n == 1 ? tensor_clone(cx, factors.at[0], FORMAT_PRESERVE) : factors.at[0];
    for (int i = 1; i < factors.n; i++)
        result = tensor_matmul(cx, result, factors.at[i]);
    return tensor_value(result);
}

/* input @ weight.T + bias */
static Value linear(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0), *weight = arg_tensor(call, 1), *bias = arg_optional(call, 2);

    require_rank_between(cx, weight, 1, 2, "the weight");
    const Tensor *result = tensor_matmul(cx, input, tensor_transpose(cx, weight, 0, weight->rank - 1));
    if (!bias)
        return tensor_value(result);
    contents_forget(cx, result);
    require_broadcasts_to(cx, sizes_of(bias), sizes_of(result), "the bias");
    if (bias->dtype == result->dtype && weight->rank == 2 && result->dtype != DTYPE_BOOL)
        return tensor_value(result);

    /* The sum is either fused with the product, as addmm(), or it is an add_(). */
    Expr are_contiguous = expr_and(cx, layout_is_contiguous(cx, input->layout, FORMAT_CONTIGUOUS),
                                   layout_is_contiguous(cx, bias->layout, FORMAT_CONTIGUOUS));
    bool is_fused =
        input->rank == 2 || (bias->rank == 1 && !call->outs && choose(cx, CONDITION_ASSUMED, are_contiguous));

    if (is_fused || !dtype_can_cast(bias->dtype, result->dtype))
        require_same_dtype(cx, input, bias);
    if (is_fused) {
        require_rank(cx, weight, 2, "a weight with a bias");
        require_kernel(cx, result->dtype, ANY_DTYPE & ~BOOLS);
    }
    return tensor_value(result);
}

static const Tensor *outer_product(Context *cx, const Tensor *a, const Tensor *b)
{
    require_rank(cx, a, 1, "the first vector");
    require_rank(cx, b, 1, "the second vector");
    return tensor_apply(cx, ELEMENT_MUL, tensor_unsqueeze(cx, a, 1), b);
}

static Value outer(Context *cx, const Call *call)
{
    return tensor_value(outer_product(cx, arg_tensor(call, 0), arg_tensor(call, 1)));
}

static Value addr(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *a = arg_tensor(call, 1), *b = arg_tensor(call, 2);
    Ints sizes = sizes_of(outer_product(cx, a, b));

    require_broadcasts_to(cx, sizes_of(self), sizes, "what is added");
    self = tensor_expand(cx, self, sizes);
    DType dtype = tensor_result_type(cx, TENSORS(self, a, b));
    for (int i = 3; i < 5; i++) {
        Category category = dtype_category(scalar_dtype(call->args[i]));
        if (category == CATEGORY_BOOL ? dtype != DTYPE_BOOL
                                      : category > CATEGORY_INT && dtype_is_integral(dtype))
            refuse(cx, "a factor is %s, but the result is %s", value_describe(call->args[i]),
                   dtype_name(dtype));
    }
    return tensor_value(elementwise(cx, dtype, TENSORS(self, tensor_unsqueeze(cx, a, 1), b)));
}

/* A dimension of length 1 is summed against any length. On the CPU, autocast reaches only the matrix product
 * inside, which a result of one element does without. */
static const Tensor *contract(Context *cx, const Call *call, const Tensor *a, const Tensor *b, Ints a_dims,
                              Ints b_dims)
{
    DimSet of_a = wrap_dims(cx, a_dims, a->rank), of_b = wrap_dims(cx, b_dims, b->rank);
    Shape shape, rest;

    require_length(cx, b_dims, a_dims.n, "dims_other");
    require_same_dtype(cx, a, b);
    require_kernel(cx, a->dtype, NUMBERS);
    for (int i = 0; i < a_dims.n; i++) {
        require_min_rank(cx, a->rank ? b : a, 1, "a tensor that is contracted");
        Expr x = a->sizes[wrap_dim(cx, a_dims.at[i], a->rank)],
             y = b->sizes[wrap_dim(cx, b_dims.at[i], b->rank)];
        require(cx, expr_or(cx, expr_eq(cx, x, y), expr_or(cx, expr_eq(cx, x, INT(1)), expr_eq(cx, y, INT(1)))),
                "contracted sizes differ: %E and %E", x, y);
    }
    reduced_shape(a, of_a, false, &shape);
    reduced_shape(b, of_b, false, &rest);
    shape_extend(cx, &shape, shape_ints(&rest));

    const Tensor *result = new_contiguous(cx, a, shape_ints(&shape));
    const Tensor *lowered = autocast_tensor(cx, call, result, AUTOCAST_LOWER);
    bool lowers = lowered != result && is_on_cpu(a) &&
                  !choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(result), INT(1)));
    return lowers ? lowered : result;
}

static Value tensordot(Context *cx, const Call *call)
{
    return tensor_value(
        contract(cx, call, arg_tensor(call, 0), arg_tensor(call, 1), arg_ints(call, 2), arg_ints(call, 3)));
}

static Value inner(Context *cx, const Call *call)
{
    const Tensor *a = arg_tensor(call, 0), *b = arg_tensor(call, 1);

    if (a->rank == 0 || b->rank == 0)
        return tensor_value(cast_for_out(cx, call, tensor_apply(cx, ELEMENT_MUL, a, b)));
    require_equal(cx, a->sizes[a->rank - 1], b->sizes[b->rank - 1], "the last sizes");
    return tensor_value(contract(cx, call, a, b, INTS(INT(-1)), INTS(INT(-1))));
}

/* Along one dimension of tensors that broadcast; but two vectors go to vdot. */
static Value vecdot(Context *cx, const Call *call)
{
    const Tensor *a = arg_tensor(call, 0), *b = arg_tensor(call, 1);

    require_same_dtype(cx, a, b);
    if (a->rank == 1 && b->rank == 1)
        return tensor_value(tensor_matmul(cx, a, b));
    const Tensor *terms = tensor_combine(cx, a, b);
    return tensor_value(
        new_reduced(cx, (Reduction){terms, (DimSet)1 << arg_dim(cx, call, 2, terms), false}, a->dtype));
}

static int first_dim_of_three(Context *cx, const Tensor *t)
{
    for (int d = 0; d < t->rank; d++)
        if (d == t->rank - 1 || choose(cx, CONDITION_ASSUMED, expr_eq(cx, t->sizes[d], INT(3))))
            return d;
    return 0;
}

static Value cross(Context *cx, const Call *call)
{
    const Tensor *a = arg_tensor(call, 0), *b = arg_tensor(call, 1);
    int dim = arg_given(call, 2) ? arg_dim(cx, call, 2, a) : first_dim_of_three(cx, a);

    require_same_dtype(cx, a, b);
    require_rank(cx, b, a->rank, "the second factor");
    require(cx, expr_and(cx, expr_eq(cx, size_at(a, dim), INT(3)), expr_eq(cx, size_at(b, dim), INT(3))),
            "the sizes %I and %I must be 3 in dimension %d", sizes_of(a), sizes_of(b), dim);
    Shape shape;
    shape_set(cx, &shape, sizes_of(a));
    broadcast_into(cx, &shape, sizes_of(b));
    return tensor_value(new_contiguous(cx, a, shape_ints(&shape)));
}

/* A product of [a0, 1, a1, 1, ...] and [1, b0, 1, b1, ...], viewed with each pair merged. */
static Value kron(Context *cx, const Call *call)
{
    const Tensor *a = arg_tensor(call, 0), *b = arg_tensor(call, 1);
    Shape merged = {0}, left = {0}, right = {0};

    for (int i = MAX(a->rank, b->rank); i > 0; i--) {
        Expr x = i <= a->rank ? a->sizes[a->rank - i] : INT(1),
             y = i <= b->rank ? b->sizes[b->rank - i] : INT(1);
        shape_extend(cx, &left, INTS(x, INT(1)));
        shape_extend(cx, &right, INTS(INT(1), y));
        shape_push(cx, &merged, expr_mul(cx, x, y));
    }
    const Tensor *spread = tensor_apply(cx, ELEMENT_MUL, tensor_view_as(cx, a, shape_ints(&left)),
                                        tensor_view_as(cx, b, shape_ints(&right)));
    /* With out=, the product is written straight to a contiguous view of that. */
    return tensor_value((call->destination ? tensor_reshape : tensor_view_as)(cx, spread, shape_ints(&merged)));
}

static Value bilinear(Context *cx, const Call *call)
{
    const Tensor *a = arg_tensor(call, 0), *b = arg_tensor(call, 1), *weight = arg_tensor(call, 2),
                 *bias = arg_optional(call, 3);
    Shape shape;

    require_min_rank(cx, a, 1, "the first input");
    require_rank(cx, weight, 3, "the weight");
    require_nonempty(cx, weight, 1, "the weight");
    require_sizes(cx, a, with_size(a, a->rank - 1, weight->sizes[1], &shape), "the first input");
    require_sizes(cx, b, with_size(a, a->rank - 1, weight->sizes[2], &shape), "the second input");
    require_same_dtype(cx, a, b);
    require_same_dtype(cx, a, weight);
    const Tensor *result = new_contiguous(cx, a, with_size(a, a->rank - 1, weight->sizes[0], &shape));
    if (cx->tally)
        flops_note(cx, sizes_of(result), sizes_between(weight, 1, 3));
    if (!bias)
        return tensor_value(result);
    require_min_rank(cx, bias, 1, "the bias");
    require_same_dtype(cx, a, bias);
    require_equal(cx, bias->sizes[0], weight->sizes[0], "the bias's and the weight's first size");
    return tensor_value(tensor_apply(cx, ELEMENT_ADD, result, bias));
}

const Row matmul_rows[] = {
    {"mm", multiply, .variant = MM, LOWER, .flops = flops_of_product},
    {"mm.dtype", multiply, .variant = MM, GPU_ONLY, .flops = flops_of_product},
    {"bmm", multiply, .variant = BMM, LOWER, .flops = flops_of_product},
    {"bmm.dtype", multiply, .variant = BMM, GPU_ONLY, .flops = flops_of_product},
    {"mv", multiply, .variant = MV, LOWER_ON_CUDA, .flops = flops_of_product},
    {"dot vdot", multiply, NUMBERS, .variant = DOT, WIDEST_ON_CUDA, .flops = flops_of_product},
    {"addmm", multiply_and_add, .variant = MM, LOWER, .flops = flops_of_added_product},
    {"addmm.dtype", multiply_and_add, .variant = MM, GPU_ONLY, .flops = flops_of_added_product},
    {"_addmm_activation", multiply_and_activate, .variant = MM, LOWER_ON_CPU, .flops = flops_of_added_product},
    {"baddbmm", multiply_and_add, .variant = BMM, LOWER, .flops = flops_of_added_product},
    {"baddbmm.dtype", multiply_and_add, .variant = BMM, GPU_ONLY, .flops = flops_of_added_product},
    {"addbmm", multiply_and_add, .variant = BMM | SUMS_BATCH, LOWER, .flops = flops_of_added_product},
    {"addmv", multiply_and_add, .variant = MV, LOWER_ON_CUDA, .flops = flops_of_added_product},
    {"_int_mm", int_mm, DTYPE_BIT(DTYPE_INT8) | DTYPE_BIT(DTYPE_UINT8), .flags = OUT_MUST_FIT,
     .flops = flops_of_product},
    {"matmul linalg_matmul", matmul, LOWER},
    {"linalg_multi_dot", multiply_chain, .variant = true, LOWER},
    {"chain_matmul", multiply_chain, LOWER},
    {"linear", linear, LOWER},
    {"outer ger", outer, .flags = CASTS_TO_OUT},
    {"addr", addr, .flags = CASTS_TO_OUT, LOWER_ON_CUDA},
    {"tensordot", tensordot, WIDEST_ON_CUDA, .flops = flops_of_tensordot},
    {"inner", inner, WIDEST_ON_CUDA, .flops = flops_of_tensordot},
    {"linalg_vecdot", vecdot, INEXACT, LOWER},
    {"cross", cross, NUMBERS, WIDEST_ON_CUDA},
    {"linalg_cross", cross, NUMBERS},
    {"kron", kron, .flags = COPIES_TO_OUT},
    {"bilinear", bilinear, NUMBERS, WIDEST_ON_CUDA},
    {NULL},
};
