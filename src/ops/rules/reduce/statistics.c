/* Histograms and covariances. */
#include "ops/rules/kernels.h"

#include <float.h>

static void require_range(Context *cx, Expr least, Expr greatest)
{
    if (!least || !greatest)
        refuse(cx, "an end of the range is complex");
    require_within(cx, least, -DBL_MAX, DBL_MAX, "the start of the range");
    require_within(cx, greatest, -DBL_MAX, DBL_MAX, "the end of the range");
    require(cx,
            number_apply(cx, ELEMENT_LE, expr_convert(cx, least, TYPE_FLOAT),
                         expr_convert(cx, greatest, TYPE_FLOAT)),
            "the range from %E to %E runs backward", least, greatest);
}

static Value histc(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    require_kernel(cx, self->dtype, is_on_cpu(self) ? FLOATS : INTEGERS | FULL_FLOATS);
    require_at_least(cx, arg_number(call, 1), INT(1), "the number of bins");
    require_range(cx, arg_number(call, 2), arg_number(call, 3));
    return tensor_value(new_contiguous(cx, self, INTS(arg_number(call, 1))));
}

/* The CPU bins narrow floats only between edges, or in a range, that it is given. */
static void require_histogram_kernel(Context *cx, const Call *call)
{
    require_kernel(cx, arg_tensor(call, 0)->dtype,
                   call->op->schema.params[1].type == PARAM_TENSOR ||
                           arg_named(call, "range").kind != VALUE_NONE
                       ? FLOATS
                       : FULL_FLOATS);
}

/* `bins` is a number or a tensor of edges. */
static Expr count_bins(Context *cx, const Tensor *self, Value bins)
{
    if (bins.kind == VALUE_TENSOR) {
        require_same_dtype(cx, self, bins.tensor);
        require_rank(cx, bins.tensor, 1, "the edges");
    }
    Expr count = bins.kind == VALUE_TENSOR ? expr_sub(cx, bins.tensor->sizes[0], INT(1)) : bins.number;
    require_at_least(cx, count, INT(1), "the number of bins");
    return count;
}

/* NULL if there is none. */
static const Tensor *weight_of(Context *cx, const Call *call)
{
    const Tensor *weight = named_tensor(call, "weight");

    require_same_dtype(cx, arg_tensor(call, 0), weight);
    return weight;
}

/* The counts of points in `n` dimensions, followed by each dimension's edges. */
static const Tensor **count_points(Context *cx, const Call *call, int n)
{
    const Tensor *self = arg_tensor(call, 0), **results = arena_new(&cx->arena, const Tensor *, n + 1);
    Value bins = call->args[1], range = arg_named(call, "range");
    Shape shape = {0};

    require_histogram_kernel(cx, call);
    if (range.kind != VALUE_NONE && range.n != 2 * n)
        refuse(cx, "range must hold %d numbers, but holds %d", 2 * n, range.n);
    for (int i = 0; i < n; i++) {
        shape_push(cx, &shape, count_bins(cx, self, value_is_list(bins) ? value_item(bins, i) : bins));
        results[1 + i] = new_contiguous(cx, self, INTS(expr_add(cx, shape.at[i], INT(1))));
        if (range.kind != VALUE_NONE)
            require_range(cx, value_item(range, 2 * i).number, value_item(range, 2 * i + 1).number);
    }
    results[0] = new_contiguous(cx, self, shape_ints(&shape));
    return results;
}

static Value histogram(Context *cx, const Call *call)
{
    const Tensor *weight = weight_of(cx, call);

    if (weight)
        require_equal(cx, numel_of(weight), numel_of(arg_tensor(call, 0)),
                      "the numbers of weights and of points");
    return tensors_value(cx, count_points(cx, call, 1), 2);
}

enum { COUNTS = 1, EDGES = 2 };

/* The last dimension holds each point's coordinates. */
static Value histogramdd(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *weight = variant_of(call) & COUNTS ? weight_of(cx, call) : NULL;
    Value bins = call->args[1];

    require_min_rank(cx, self, 2, "self");
    if (weight)
        require_sizes(cx, tensor_at_least(cx, weight, 1), sizes_between(self, 0, self->rank - 1), "the weight");
    Expr coordinates = self->sizes[self->rank - 1];
    if (value_is_list(bins))
        require_equal(cx, INT(bins.n), coordinates, "the numbers of bins' dimensions and of coordinates");
    gint64 n = value_is_list(bins) ? bins.n : constant_int(cx, coordinates);
    if (n > MAX_RANK)
        fail_on_rank(cx);

    const Tensor **results = count_points(cx, call, (int)n);
    for (int i = 0; bins.kind == VALUE_LIST && i < n; i++)
        results[i + 1] = bins.items[i].tensor;
    Value both[] = {tensor_value(results[0]), tensors_value(cx, results + 1, (int)n)};
    return variant_of(call) == (COUNTS | EDGES) ? list_value(arena_copy(&cx->arena, both, sizeof both), 2)
                                                : both[variant_of(call) == EDGES];
}

/* [variables, observations] -> [variables, variables], squeezed. */
static Value covariance(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *frequencies = arg_optional(call, 2),
                 *weights = arg_optional(call, 3);

    require_rank_between(cx, self, 0, 2, "self");
    require_dtype(cx, frequencies, INTEGERS, "fweights");
    require_dtype(cx, weights, FLOATS, "aweights");
    self = tensor_at_least(cx, self, 2);
    for (int i = 2; i < 4; i++)
        if (arg_optional(call, i))
            require_sizes(cx, tensor_at_least(cx, arg_tensor(call, i), 1), INTS(self->sizes[1]),
                          param_name(call, i));

    if (frequencies || weights)
        require_at_least(cx, self->sizes[1], INT(1), "with weights, the number of observations");

    /* Given one kind of weights for a single observation, the kernel zeroes its operand. */
    if (!frequencies != !weights && !proves(cx, expr_ne(cx, self->sizes[1], INT(1))))
        contents_forget(cx, arg_tensor(call, 0));

    DType dtype = as_float(cx, tensor_result_type(cx, TENSORS(self, weights)));
    DType own = as_float(cx, self->dtype);

    /* The only weight of a single observation is a number, which promotes only one factor of the product. */
    if (dtype != own && !frequencies &&
        choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, self->sizes[1], INT(1)))) {
        if (dtype_promote(own, weights->dtype) != own)
            refuse(cx, "one observation of %s cannot have a %s weight", dtype_name(self->dtype),
                   dtype_name(weights->dtype));
        dtype = own;
    }

    Expr n = self->sizes[0];
    Ints sizes = choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, n, INT(1))) ? NO_INTS : INTS(n, n);
    /* It ends in a matrix product, which an autocast region lowers. */
    if (cx->tally)
        flops_note(cx, sizes_of(self), INTS(n));
    return tensor_value(autocast_tensor(cx, call, new_typed(cx, self, dtype, sizes), AUTOCAST_LOWER));
}

const Row statistics_rows[] = {
    {"histc", histc},
    {"histogram.*", histogram},
    {"histogramdd.*", histogramdd, .variant = COUNTS | EDGES},
    {"_histogramdd_from_bin_cts _histogramdd_from_bin_tensors", histogramdd, .variant = COUNTS},
    {"_histogramdd_bin_edges", histogramdd, .variant = EDGES},
    {"cov corrcoef", covariance, NUMBERS},
    {NULL},
};
