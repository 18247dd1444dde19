/* Derivatives and integrals of sampled functions. */
#include "ops/bind.h"
#include "ops/rules.h"

/* Stands for any function of neighbours that lie `distance` apart. */
static const Tensor *of_neighbours(Context *cx, const Tensor *t, int dim, int distance)
{
    return tensor_combine(cx, tensor_slice(cx, t, dim, NULL, INT(-distance), INT(1)), NULL);
}

/* A vector as a tensor of this rank that lies along one dimension. */
static const Tensor *along(Context *cx, const Tensor *vector, int dim, int rank)
{
    Shape shape = {.n = rank};

    for (int d = 0; d < rank; d++)
        shape.at[d] = d == dim ? vector->sizes[0] : INT(1);
    return new_contiguous(cx, vector, shape_ints(&shape));
}

/* Central differences, between one-sided ones at the ends. `spacing` is a number, coordinates or None. */
static const Tensor *derivative(Context *cx, const Tensor *t, int dim, Value spacing, Expr least)
{
    require_kernel(cx, t->dtype, NUMBERS);
    require_at_least(cx, t->sizes[dim], least, "the number of samples");
    const Tensor *inside = of_neighbours(cx, t, dim, 2);
    if (spacing.kind == VALUE_TENSOR) {
        require_rank(cx, spacing.tensor, 1, "the coordinates");
        require_dtype(cx, spacing.tensor, NUMBERS, "the coordinates");
        require_at_least(cx, spacing.tensor->sizes[0], least, "the number of coordinates");
        const Tensor *steps = along(cx, of_neighbours(cx, spacing.tensor, 0, 2), dim, t->rank);
        inside = tensor_combine(cx, tensor_cast(cx, steps, as_float(cx, steps->dtype)), inside);
    } else if (spacing.kind != VALUE_NONE) {
        inside = tensor_combine(cx, inside, number_to_tensor(cx, spacing));
    }
    /* The ends are divided by a single step, which promotes only to the samples' own width. */
    if (dtype_in(t->dtype, HALVES) && dtype_is_complex(inside->dtype) && is_on_cpu(t))
        require_kernel(cx, DTYPE_COMPLEX32, NUMBERS);
    const Tensor *end =
        elementwise(cx, as_float(cx, inside->dtype), TENSORS(tensor_narrow(cx, t, dim, INT(0), INT(1))));
    /* These are sums of several terms, and a sum may find that dimensions of length 1 make it contiguous. */
    end = least == INT(3) ? tensor_combine(cx, end, end) : end;
    inside = spacing.kind == VALUE_TENSOR ? tensor_combine(cx, inside, inside) : inside;
    return tensor_cat(cx, (Tensors){(const Tensor *[]){end, inside, end}, 3}, INT(dim));
}

static Value gradient(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *results[MAX_RANK];
    Value dim = arg_role(call, ROLE_DIM), spacing = arg_named(call, "spacing");
    Ints dims = dim.kind == VALUE_NUMBER ? (Ints){&dim.number, 1} : value_ints(dim);
    Expr edge_order = arg_named(call, "edge_order").number;
    int n = dim.kind == VALUE_NONE ? self->rank : dims.n;

    wrap_dims(cx, dims, self->rank);
    require_min_rank(cx, self, MIN(n, 1), "self");
    require_within(cx, edge_order, 1, 2, "edge_order");
    if (value_is_list(spacing) && spacing.n != n)
        refuse(cx, "there are %d spacings for %d dimensions", spacing.n, n);
    for (int i = 0; i < n; i++)
        results[i] = derivative(cx, self, dim.kind == VALUE_NONE ? i : wrap_dim(cx, dims.at[i], self->rank),
                                value_is_list(spacing) ? value_item(spacing, i) : spacing,
                                expr_add(cx, edge_order, INT(1)));
    return tensors_value(cx, results, n);
}

/* The area between each two neighbouring samples. The positions are a tensor, or a number apart. */
static const Tensor *trapezoids(Context *cx, const Call *call, int dim)
{
    const Tensor *y = arg_tensor(call, 0), *x = arg_optional(call, 1), *areas = of_neighbours(cx, y, dim, 1);

    require_kernel(cx, y->dtype, NUMBERS);
    require_dtype(cx, x, NUMBERS, "x");
    if (!x && (!arg_number(call, 1) || expr_type(arg_number(call, 1)) == TYPE_BOOL))
        refuse(cx, "dx is %s, but must be a real number", value_describe(call->args[1]));
    if (x && x->rank == 1) {
        require_equal(cx, x->sizes[0], y->sizes[dim], "the numbers of positions and of samples");
        x = along(cx, x, dim, y->rank);
    }
    while (x && x->rank < y->rank)
        x = tensor_unsqueeze(cx, x, 0);
    return x ? tensor_combine(cx, areas, of_neighbours(cx, x, dim, 1)) : areas;
}

enum { CUMULATIVE = 1 };

static Value trapezoid(Context *cx, const Call *call)
{
    const Tensor *y = arg_tensor(call, 0);

    require_min_rank(cx, y, 1, "y");
    int dim = arg_dim(cx, call, 2, y);
    DimSet summed = variant_of(call) == CUMULATIVE ? 0 : (DimSet)1 << dim;
    /* The integral over no samples is zeros like y, whatever the positions are. */
    bool may_differ = arg_optional(call, 1) || dtype_is_integral(y->dtype) || y->sizes[dim] == INT(0);
    if (summed && may_differ && choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, y->sizes[dim], INT(0))))
        return tensor_value(new_reduced(cx, (Reduction){y, summed, false}, y->dtype));

    const Tensor *areas = trapezoids(cx, call, dim);
    return tensor_value(new_reduced(cx, (Reduction){areas, summed, false}, as_float(cx, areas->dtype)));
}

const Row calculus_rows[] = {
    {"gradient.*", gradient, (NUMBERS | BOOLS) & ~DTYPE_BIT(DTYPE_UINT8)},
    {"trapezoid.* trapz.*", trapezoid, F32_ON_CUDA},
    {"cumulative_trapezoid.*", trapezoid, .variant = CUMULATIVE, F32_ON_CUDA},
    {NULL},
};
