/* Reductions, running sums and softmax. Their results are contiguous whatever the input's strides. */
#include "ops/bind.h"
#include "ops/rules.h"
#include "tensor/bounds.h"
#include "tensor/summary.h"

#include <math.h>

void reduced_shape(const Tensor *t, DimSet dims, bool keepdim, Shape *shape)
{
    shape->n = 0;
    for (int d = 0; d < t->rank; d++)
        if (keepdim || !dim_in(d, dims))
            shape->at[shape->n++] = dim_in(d, dims) ? INT(1) : t->sizes[d];
}

Reduction reduction_of(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Value dim = arg_role(call, ROLE_DIM);
    Ints dims = dim.kind == VALUE_NUMBER ? (Ints){&dim.number, 1} : value_ints(dim);

    return (Reduction){self, dims.n ? wrap_dims(cx, dims, self->rank) : ~(DimSet)0,
                       value_flag(cx, arg_role(call, ROLE_KEEPDIM))};
}

Tensor *new_reduced(Context *cx, Reduction reduction, DType dtype)
{
    Shape shape;

    reduced_shape(reduction.source, reduction.dims, reduction.keepdim, &shape);
    return new_typed(cx, reduction.source, dtype, shape_ints(&shape));
}

Expr reduced_count(Context *cx, Reduction reduction)
{
    Expr count = INT(1);

    for (int d = 0; d < reduction.source->rank; d++)
        count = dim_in(d, reduction.dims) ? expr_mul(cx, count, reduction.source->sizes[d]) : count;
    return count;
}

void require_something_to_reduce(Context *cx, Reduction reduction)
{
    require(cx, expr_gt(cx, reduced_count(cx, reduction), INT(0)),
            "it has no value for an empty dimension, and the sizes are %I", sizes_of(reduction.source));
}

/* Contents */

typedef enum {
    FOLD_NONE,
    FOLD_SUM,
    FOLD_PRODUCT,
    FOLD_MIN,
    FOLD_MAX,
    FOLD_ARGMIN,
    FOLD_ARGMAX,
    FOLD_ALL,
    FOLD_ANY
} Fold;

typedef struct {
    Snapshot source;
    DimSet dims;
    bool keepdim;
    bool running; /* element i folds the first i + 1 */
    Fold fold;
} Folded;

/* The elements that go into the result's element at `index`. */
static Snapshot fibre_of(Context *cx, const Folded *folded, const Expr *index)
{
    const Layout *layout = folded->source.layout;
    Snapshot fibre = folded->source;
    Expr sizes[MAX_RANK], strides[MAX_RANK];
    int n = 0;

    for (int d = 0; d < layout->rank; d++) {
        if (dim_in(d, folded->dims)) {
            sizes[n] = folded->running ? expr_add(cx, *index, INT(1)) : layout->sizes[d];
            strides[n++] = layout->strides[d];
            index += folded->keepdim;
        } else {
            fibre.offset = expr_add(cx, fibre.offset, expr_mul(cx, *index++, layout->strides[d]));
        }
    }
    fibre.layout = layout_new(cx, (Ints){sizes, n}, strides);
    return fibre;
}

static Expr fold_one_by_one(Context *cx, const Snapshot *fibre, Fold fold)
{
    const Expr *elements = snapshot_list(cx, fibre);
    Expr product = INT(1), best = NULL, position = INT(0);

    if (!elements || (fold == FOLD_PRODUCT && !dtype_is_integral(fibre->dtype)))
        return NULL;
    for (gint64 i = 0; i < expr_small(fibre->layout->numel); i++) {
        if (fold == FOLD_PRODUCT) {
            product = element_apply(cx, ELEMENT_MUL, DTYPE_INT64, product, elements[i]);
            continue;
        }
        if (!element_is_ordered(cx, elements[i]))
            return NULL;
        Expr wins = best ? number_apply(cx, fold == FOLD_ARGMAX ? ELEMENT_GT : ELEMENT_LT, elements[i], best)
                         : EXPR_TRUE;
        position = expr_select(cx, wins, INT(i), position);
        best = best ? expr_select(cx, wins, elements[i], best) : elements[i];
    }
    return fold == FOLD_PRODUCT ? product : position;
}

static Expr folded_element(Context *cx, const void *data, const Expr *index)
{
    const Folded *folded = data;
    Snapshot fibre = fibre_of(cx, folded, index);
    Expr least, greatest, empty = expr_eq(cx, fibre.layout->numel, INT(0));

    switch (folded->fold) {
    case FOLD_SUM: {
        Expr sum = snapshot_sum(cx, &fibre);

        /* A sum that was read from a tensor is an int64 already. */
        return !dtype_is_integral(fibre.dtype) || sum == snapshot_noted(cx, &fibre, NOTE_SUM)
                   ? sum
                   : element_unless_wrapped(cx, sum);
    }
    case FOLD_PRODUCT:
    case FOLD_ARGMIN:
    case FOLD_ARGMAX: return fold_one_by_one(cx, &fibre, folded->fold);
    default: break;
    }
    if (!snapshot_extremes(cx, &fibre, &least, &greatest))
        return NULL;
    switch (folded->fold) {
    case FOLD_ALL: return expr_or(cx, empty, least);
    case FOLD_ANY: return expr_and(cx, expr_not(cx, empty), greatest);
    default: return folded->fold == FOLD_MIN ? least : greatest;
    }
}

static const Tensor *define_folded(Context *cx, const Tensor *result, Reduction reduction, Fold fold,
                                   bool running)
{
    Folded folded = {snapshot_of(reduction.source), reduction.dims, reduction.keepdim, running, fold};

    if (fold == FOLD_NONE || !has_contents(reduction.source))
        return result;
    return contents_define(cx, result, folded_element, arena_copy(&cx->arena, &folded, sizeof folded));
}

/* Rules */

static DType summed_dtype(const Call *call, const Tensor *self)
{
    return arg_dtype(call, dtype_is_integral(self->dtype) ? DTYPE_INT64 : self->dtype);
}

static const Tensor *integer_sum(Context *cx, Reduction reduction)
{
    const Tensor *terms = reduction.source, *result = new_reduced(cx, reduction, DTYPE_INT64);
    Bounds bounds = bounds_of_sum(cx, terms, reduced_count(cx, reduction));

    if (numel_of(result) == INT(1))
        contents_track(cx, terms);
    define_folded(cx, result, reduction, FOLD_SUM, false);
    if (numel_of(result) == INT(1))
        contents_mark_sum(cx, result, terms);
    return contents_bound(cx, result, bounds.least, bounds.greatest);
}

static Value sum_or_prod(Context *cx, const Call *call)
{
    Reduction reduction = reduction_of(cx, call);
    DType dtype = summed_dtype(call, reduction.source);

    if (dtype == DTYPE_INT64 && dtype_is_integral(reduction.source->dtype) && variant_of(call) == FOLD_SUM)
        return tensor_value(integer_sum(cx, reduction));
    if (has_contents(reduction.source))
        reduction.source = tensor_cast(cx, reduction.source, dtype);
    return tensor_value(
        define_folded(cx, new_reduced(cx, reduction, dtype), reduction, variant_of(call), false));
}

static Value count_nonzero_rule(Context *cx, const Call *call)
{
    Reduction reduction = reduction_of(cx, call);

    reduction.source = tensor_cast(cx, reduction.source, DTYPE_BOOL);
    return tensor_value(integer_sum(cx, reduction));
}

static Value sum_to_size(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Ints sizes = arg_ints(call, 1);

    require_broadcasts_to(cx, sizes, sizes_of(self), "size");
    if (sizes.n > 0 && choose_usual(cx, CONDITION_ASSUMED, same_sizes(cx, sizes, sizes_of(self))))
        return call->args[0];
    self = is_on_cpu(self) ? self : autocast_tensor(cx, call, self, AUTOCAST_FLOAT32);
    return tensor_value(new_typed(cx, self, summed_dtype(call, self), sizes));
}

static Value mean(Context *cx, const Call *call)
{
    Reduction reduction = reduction_of(cx, call);
    DType dtype = arg_dtype(call, reduction.source->dtype);

    const Tensor *result = new_reduced(cx, reduction, dtype);

    if (call->outs && call->op->roles[ROLE_DIM] < 0 && !dtype_can_cast(reduction.source->dtype, dtype))
        refuse(cx, "a mean of %s cannot be written to a %s tensor", dtype_name(reduction.source->dtype),
               dtype_name(dtype));
    require_kernel(cx, dtype, INEXACT);
    if (!has_contents(reduction.source) || dtype != reduction.source->dtype || !variant_of(call))
        return tensor_value(result);
    return tensor_value(tensor_apply(cx, ELEMENT_DIV, define_folded(cx, result, reduction, FOLD_SUM, false),
                                     number_to_tensor(cx, number_value(reduced_count(cx, reduction)))));
}

/* nansum, and nanmean, whose row takes no integers. */
static Value without_nans(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    DType dtype = arg_dtype(call, self->dtype);

    if (is_on_cpu(self) && dtype_is_complex(self->dtype))
        refuse(cx, "the CPU has no kernel for %s", dtype_name(self->dtype));
    /* Integers have no NaN, so they are left to sum. */
    if (is_on_cpu(self) && dtype_is_complex(dtype) && !dtype_is_integral(self->dtype))
        require(cx, expr_eq(cx, numel_of(self), INT(0)), "the CPU has no kernel for %s", dtype_name(dtype));
    return call->op->row->dtypes ? mean(cx, call) : sum_or_prod(cx, call);
}

static const Tensor *extreme_values(Context *cx, Reduction reduction, Fold fold)
{
    const Tensor *source = reduction.source;

    require_something_to_reduce(cx, reduction);
    return contents_bound(cx,
                          define_folded(cx, new_reduced(cx, reduction, source->dtype), reduction, fold, false),
                          tensor_least(source), tensor_greatest(source));
}

static const Tensor *extreme_positions(Context *cx, Reduction reduction, Fold fold)
{
    require_something_to_reduce(cx, reduction);
    return contents_bound(cx,
                          define_folded(cx, new_reduced(cx, reduction, DTYPE_INT64), reduction, fold, false),
                          INT(0), expr_sub(cx, reduced_count(cx, reduction), INT(1)));
}

/* max, median and their kin: the values, and their positions if the schema has a second result. */
static Value extreme(Context *cx, const Call *call)
{
    Reduction reduction = reduction_of(cx, call);
    Fold fold = variant_of(call);
    const Tensor *values = extreme_values(cx, reduction, fold);

    if (call->op->schema.n_results == 1)
        return tensor_value(values);
    return tuple(cx, values,
                 extreme_positions(cx, reduction,
                                   fold == FOLD_MIN   ? FOLD_ARGMIN
                                   : fold == FOLD_MAX ? FOLD_ARGMAX
                                                      : fold));
}

static Value arg_extreme(Context *cx, const Call *call)
{
    return tensor_value(extreme_positions(cx, reduction_of(cx, call), variant_of(call)));
}

static Value aminmax(Context *cx, const Call *call)
{
    Reduction reduction = reduction_of(cx, call);
    return tuple(cx, extreme_values(cx, reduction, FOLD_MIN), extreme_values(cx, reduction, FOLD_MAX));
}

static Value kthvalue(Context *cx, const Call *call)
{
    Expr k = arg_number(call, 1), count = reduced_count(cx, reduction_of(cx, call));

    /* A tensor without dimensions is only copied. */
    if (arg_tensor(call, 0)->rank > 0)
        require_kernel(cx, arg_tensor(call, 0)->dtype, call->op->row->dtypes);
    require(cx, expr_between(cx, INT(1), k, count), "k is %E for a dimension of %E", k, count);
    return extreme(cx, call);
}

/* A reduction of the input's own dtype that has a value for no elements too. */
static Value same_dtype(Context *cx, const Call *call)
{
    return tensor_value(new_reduced(cx, reduction_of(cx, call), arg_tensor(call, 0)->dtype));
}

static Value all_or_any(Context *cx, const Call *call)
{
    Reduction reduction = reduction_of(cx, call);
    Value dim = arg_role(call, ROLE_DIM);
    const Tensor *model = call->outs ? call->destination : reduction.source;
    DType dtype = model->dtype == DTYPE_UINT8 ? DTYPE_UINT8 : DTYPE_BOOL;

    /* Unlike in other reductions, an empty list means no dimension. */
    if (dim.kind == VALUE_INTS && dim.n == 0)
        return tensor_value(contents_copy(cx, new_preserved(cx, reduction.source, dtype),
                                          tensor_cast(cx, reduction.source, DTYPE_BOOL)));
    if (has_contents(reduction.source))
        reduction.source = tensor_cast(cx, reduction.source, DTYPE_BOOL);
    return tensor_value(
        define_folded(cx, new_reduced(cx, reduction, dtype), reduction, variant_of(call), false));
}

/* std and var, with the mean if the schema has a second result. */
static Value spread(Context *cx, const Call *call)
{
    Reduction reduction = reduction_of(cx, call);
    DType dtype = reduction.source->dtype;
    const Tensor *result = new_reduced(cx, reduction, dtype_to_real(dtype));

    if (call->outs && is_on_cpu(result) && dtype_is_complex(call->destination->dtype) &&
        !dtype_is_complex(dtype))
        require(
            cx,
            expr_or(cx, expr_eq(cx, numel_of(result), INT(1)), expr_eq(cx, numel_of(reduction.source), INT(0))),
            "there is no kernel for a complex out");
    if (call->outs && is_on_cpu(result) && dtype_in(dtype, HALVES) &&
        dtype_in(call->destination->dtype, FULL_FLOATS | COMPLEXES))
        require(
            cx,
            expr_or(cx, expr_ne(cx, numel_of(result), INT(1)), expr_eq(cx, numel_of(reduction.source), INT(0))),
            "there is no kernel that reduces all of a %s tensor to a wider float", dtype_name(dtype));

    return call->op->schema.n_results == 1 ? tensor_value(result)
                                           : tuple(cx, result, new_reduced(cx, reduction, dtype));
}

static Value logsumexp(Context *cx, const Call *call)
{
    return tensor_value(new_reduced(cx, reduction_of(cx, call), as_float(cx, arg_tensor(call, 0)->dtype)));
}

DType norm_dtype(Context *cx, const Call *call, const Tensor *t)
{
    DType dtype = arg_dtype(call, t->dtype);

    require_kernel(cx, t->dtype, INEXACT);
    if (!dtype_in(dtype, INEXACT) || dtype_is_complex(dtype) != dtype_is_complex(t->dtype) ||
        dtype_promote(dtype, t->dtype) != dtype)
        refuse(cx, "a norm of %s cannot be computed in %s", dtype_name(t->dtype), dtype_name(dtype));
    return dtype_to_real(dtype);
}

const Tensor *vector_norm(Context *cx, Reduction reduction, Value order, DType dtype)
{
    if (order.kind == VALUE_COMPLEX)
        refuse(cx, "the order is complex");
    /* A negative or infinite order takes a minimum or a maximum. */
    double p =
        order.kind == VALUE_NUMBER ? choose_value(cx, expr_convert(cx, order.number, TYPE_FLOAT))->real : 2;
    if (p < 0 || isinf(p))
        require_something_to_reduce(cx, reduction);
    return new_reduced(cx, reduction, dtype);
}

static Value linalg_vector_norm(Context *cx, const Call *call)
{
    return tensor_value(
        vector_norm(cx, reduction_of(cx, call), call->args[1], norm_dtype(cx, call, arg_tensor(call, 0))));
}

static Value norm(Context *cx, const Call *call)
{
    require_kernel(cx, arg_dtype(call, DTYPE_FLOAT32), FLOATS);
    return linalg_vector_norm(cx, call);
}

static Value hash_tensor(Context *cx, const Call *call)
{
    require_something_to_reduce(cx, reduction_of(cx, call));
    require(cx, expr_eq(cx, arg_named(call, "mode").number, INT(0)), "the only mode is 0");
    return tensor_value(new_reduced(cx, reduction_of(cx, call), DTYPE_UINT64));
}

static Value trace(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    require_rank(cx, self, 2, "self");
    return tensor_value(new_typed(cx, self, summed_dtype(call, self), NO_INTS));
}

static Value running(Context *cx, const Call *call)
{
    Reduction reduction = reduction_of(cx, call);
    const Tensor *self = reduction.source,
                 *result = new_typed(cx, self, summed_dtype(call, self), sizes_of(self));

    if (numel_of(self) != INT(0) && self->rank > 0)
        require_kernel(cx, result->dtype, NUMBERS);
    reduction.keepdim = true;
    if (has_contents(self) && result->dtype != DTYPE_INT64)
        reduction.source = tensor_cast(cx, self, result->dtype);
    define_folded(cx, result, reduction, variant_of(call), true);
    if (result->dtype != DTYPE_INT64 || (variant_of(call) != FOLD_SUM && self->dtype != DTYPE_BOOL))
        return tensor_value(result);
    Bounds whole = bounds_of_sum(cx, self, reduced_count(cx, reduction));
    if (whole.least && proves(cx, expr_ge(cx, tensor_least(self), INT(0))))
        contents_bound(cx, result, INT(0), whole.greatest);
    return tensor_value(result);
}

static Value running_extreme(Context *cx, const Call *call)
{
    Reduction reduction = reduction_of(cx, call);
    const Tensor *self = reduction.source;

    reduction.keepdim = true;
    return tuple(cx, define_folded(cx, new_same_sizes(cx, self), reduction, variant_of(call), true),
                 new_typed(cx, self, DTYPE_INT64, sizes_of(self)));
}

enum { SAFE = 1 };

static Value softmax(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    bool widens = arg_given(call, 2) && call->args[2].kind == VALUE_NUMBER && arg_flag(cx, call, 2);
    DType dtype = widens ? DTYPE_FLOAT32 : arg_dtype(call, self->dtype);

    arg_dim(cx, call, 1, self);
    if (variant_of(call) == SAFE)
        require_kernel(cx, self->dtype, ORDERED);
    if (widens && (is_on_cpu(self) || self->dtype != DTYPE_FLOAT16))
        refuse(cx, "half_to_float is only for float16 on CUDA");
    if (numel_of(self) != INT(0))
        require_kernel(cx, dtype, call->op->row->dtypes);
    return tensor_value(beyond_doubt(new_typed(cx, self, dtype, sizes_of(self))));
}

static Value softmax_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0), *output = arg_tensor(call, 1);
    bool narrows = grad->device.type == DEVICE_CUDA && grad->dtype == DTYPE_FLOAT32 &&
                   call->args[3].dtype == DTYPE_FLOAT16;

    arg_dim(cx, call, 2, grad);
    require_same_dtype(cx, grad, output);
    require_sizes(cx, output, sizes_of(grad), "the output");
    return tensor_value(new_typed(cx, grad, narrows ? DTYPE_FLOAT16 : grad->dtype, sizes_of(grad)));
}

const Row reductions_rows[] = {
    {"sum.*", sum_or_prod, .variant = FOLD_SUM, OUT_SETS_DTYPE, F32_DTYPE_ON_CUDA},
    {"nansum", without_nans, .variant = FOLD_NONE, OUT_SETS_DTYPE},
    {"prod.*", sum_or_prod, .variant = FOLD_PRODUCT, OUT_SETS_DTYPE,
     .autocast = {AUTOCAST_FLOAT32, AUTOCAST_FLOAT32_DTYPE}},
    {"count_nonzero.*", count_nonzero_rule},
    {"sum_to_size", sum_to_size},
    {"trace", trace, NUMBERS, F32_ON_CPU},
    {"mean.*", mean, .variant = FOLD_SUM, OUT_SETS_DTYPE},
    {"nanmean", without_nans, INEXACT, .flags = OUT_SETS_DTYPE},
    {"max", extreme, ORDERED, FOLD_MAX, CASTS_TO_OUT},
    {"max.dim amax", extreme, ORDERED, FOLD_MAX},
    {"min", extreme, ORDERED, FOLD_MIN, CASTS_TO_OUT},
    {"min.dim amin", extreme, ORDERED, FOLD_MIN},
    {"median.dim nanmedian.dim", extreme, REALS, FOLD_NONE},
    {"mode", extreme, ORDERED, FOLD_NONE},
    {"kthvalue", kthvalue, REALS, FOLD_NONE, OWN_DTYPE_CHECK},
    {"median nanmedian", same_dtype, REALS},
    {"argmax", arg_extreme, REALS, FOLD_ARGMAX},
    {"argmin", arg_extreme, REALS, FOLD_ARGMIN},
    {"aminmax", aminmax, ORDERED},
    {"all.*", all_or_any, .variant = FOLD_ALL},
    {"_is_all_true", all_or_any, BOOLS, FOLD_ALL},
    {"any.*", all_or_any, .variant = FOLD_ANY},
    {"_is_any_true", all_or_any, BOOLS, FOLD_ANY},
    {"std.* var.* std_mean.* var_mean.*", spread, INEXACT, .flags = CASTS_TO_OUT},
    {"logsumexp special_logsumexp", logsumexp, .flags = CASTS_TO_OUT, F32_ON_CUDA},
    {"linalg_vector_norm", linalg_vector_norm, F32_DTYPE_ON_CUDA},
    {"norm.Scalar norm.ScalarOpt_dim", linalg_vector_norm, F32_ON_CUDA},
    {"norm.*", norm},
    {"hash_tensor", hash_tensor, ORDERED},
    {"cumsum", running, .variant = FOLD_SUM, OUT_SETS_DTYPE, F32_DTYPE_ON_CUDA},
    {"cumprod", running, .variant = FOLD_PRODUCT, OUT_SETS_DTYPE, F32_DTYPE_ON_CUDA},
    {"cummax", running_extreme, ORDERED, FOLD_MAX},
    {"cummin", running_extreme, ORDERED, FOLD_MIN},
    {"logcumsumexp _logcumsumexp", softmax, INEXACT},
    {"softmax.int log_softmax.int special_softmax special_log_softmax", softmax, FLOATS,
     .flags = OWN_DTYPE_CHECK, F32_DTYPE_ON_CUDA},
    {"_safe_softmax", softmax, FLOATS, SAFE, OWN_DTYPE_CHECK},
    {"_softmax _log_softmax", softmax, FLOATS, .flags = OWN_DTYPE_CHECK},
    {"_softmax_backward_data _log_softmax_backward_data", softmax_backward, FLOATS},
    {NULL},
};
