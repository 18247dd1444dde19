/* Weight normalisation: v * g / |v|, with one norm for each index along a dimension. */
#include "ops/rules/kernels.h"

/* A dimension of -1 does not count from the back: it asks for one norm of everything. */
static const Tensor *norms_along(Context *cx, const Tensor *v, Expr dim)
{
    bool of_all = constant_int(cx, dim) == -1;
    if (!of_all) {
        require_min_rank(cx, v, 1, "v");
        require_positive(cx, v->sizes[wrap_dim(cx, dim, v->rank)], "the number of norms");
    }

    DimSet kept = of_all ? 0 : (DimSet)1 << wrap_dim(cx, dim, v->rank);

    return new_reduced(cx, (Reduction){v, ~kept, !of_all}, dtype_to_real(v->dtype));
}

static Value norm_except_dim(Context *cx, const Call *call)
{
    const Tensor *v = arg_tensor(call, 0);

    require(cx, expr_or(cx, expr_ge(cx, arg_number(call, 1), INT(0)), expr_gt(cx, numel_of(v), INT(0))),
            "an empty tensor has no norm of a negative order");
    return tensor_value(norms_along(cx, v, arg_number(call, 2)));
}

static bool has_fused_kernel(const Tensor *v, gint64 dim)
{
    return v->rank > 0 && (dim == 0 || dim == v->rank - 1);
}

static void check_fused(Context *cx, const Tensor *v, const Tensor *g, gint64 dim)
{
    if (!has_fused_kernel(v, dim))
        refuse(cx, "dim is %E, but must be the first or the last of %d", expr_int(cx, dim), v->rank);
    require_kernel(cx, v->dtype, FLOATS);
    require_same_dtype(cx, v, g);
    require_numel(cx, g, v->sizes[dim], "g");
}

static Value weight_norm(Context *cx, const Call *call)
{
    const Tensor *v = new_same_sizes(cx, arg_tensor(call, 0)), *g = new_same_sizes(cx, arg_tensor(call, 1));
    gint64 dim = arg_constant(cx, call, 2);

    if (has_fused_kernel(v, dim) &&
        (is_on_cpu(v) || (v->dtype != DTYPE_FLOAT16 && g->dtype != DTYPE_FLOAT16))) {
        check_fused(cx, v, g, dim);
        return tensor_value(v);
    }
    const Tensor *scale = tensor_apply(cx, ELEMENT_DIV, g, norms_along(cx, v, arg_number(call, 2)));
    return tensor_value(tensor_apply(cx, ELEMENT_MUL, v, scale));
}

/* The weight, and the norms for the backward pass. */
static Value fused_weight_norm(Context *cx, const Call *call)
{
    const Tensor *v = arg_tensor(call, 0), *g = arg_tensor(call, 1);

    check_fused(cx, v, g, arg_constant(cx, call, 2));
    return tuple(cx, new_same_sizes(cx, v), tensor_new(cx, dtype_accumulator(g->dtype), g->device, g->layout));
}

/* The variant is the first argument that has to be contiguous. */
static Value weight_norm_backward(Context *cx, const Call *call)
{
    const Tensor *v = arg_tensor(call, 1), *g = arg_tensor(call, 2);

    check_fused(cx, v, g, arg_constant(cx, call, 4));
    for (int i = variant_of(call); i < 4; i++)
        require_contiguous(cx, arg_tensor(call, i), param_name(call, i));
    require_sizes(cx, arg_tensor(call, 0), sizes_of(v), "the gradient");
    if (variant_of(call) == 0) {
        require_broadcasts_to(cx, sizes_of(arg_tensor(call, 3)), sizes_of(v), "saved_norms");
        require_sizes(cx, g, sizes_of(arg_tensor(call, 3)), "saved_g");

        /* The sums over all dimensions but `dim` are divided by the norms. */
        Shape sums = {0};

        for (int d = 0; d < v->rank; d++)
            shape_push(cx, &sums, d == arg_constant(cx, call, 4) ? v->sizes[d] : INT(1));
        broadcast_into(cx, &sums, sizes_of(g));
        g = new_contiguous(cx, g, shape_ints(&sums));
    }
    return tuple(cx, new_same_sizes(cx, v), new_same_sizes(cx, g));
}

const Row weight_norm_rows[] = {
    {"norm_except_dim", norm_except_dim, INEXACT},
    {"_weight_norm", weight_norm, INEXACT},
    {"_weight_norm_interface", fused_weight_norm, FLOATS},
    {"_weight_norm_interface_backward", weight_norm_backward, FLOATS, 1},
    {"_weight_norm_differentiable_backward", weight_norm_backward, FLOATS, 0},
    {NULL},
};
