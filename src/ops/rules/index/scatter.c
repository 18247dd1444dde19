/* Writing elements by tensors of indices. These are the functional forms; the in-place ones derive from them.
 */
#include "ops/rules/index/positions.h"
#include "ops/rules/pointwise/elementwise.h"

/* Whether the result of a write is worth following. */
static bool is_followed(const Tensor *t, const Tensor *index, const Tensor *values)
{
    return is_enumerable(index) && (has_contents(t) || has_contents(values));
}

/* t[mask] = value, which needs no count of the mask's true elements. */
static const Tensor *put_by_mask(Context *cx, const Tensor *t, const Tensor *mask, const Tensor *value,
                                 ElementOp combine)
{
    const Tensor *result = new_preserved(cx, t, t->dtype);

    require_sizes(cx, mask, sizes_between(t, 0, mask->rank), "the mask");
    if (!has_contents(t) && !(has_contents(mask) && has_contents(value)))
        return result;
    while (mask->rank < t->rank)
        mask = tensor_unsqueeze(cx, mask, mask->rank);
    if (combine != ELEMENT_SAME)
        value = define_applied(cx, new_same_sizes(cx, t), combine, t->dtype, t, value);
    return define_selected(cx, result, mask, value, t);
}

/* Values with more dimensions than the mask picks fit only as one element. */
static bool is_one_value(Context *cx, const Tensor *t, const Tensor *mask, const Tensor *values)
{
    return numel_of(values) == INT(1) ||
           (values->rank > t->rank - mask->rank + 1 &&
            choose_usual(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(values), INT(1))));
}

const Tensor *tensor_index_put(Context *cx, const Tensor *t, Tensors indices, const Tensor *values,
                               ElementOp combine)
{
    require_same_dtype(cx, t, values);
    if (values->rank > 0 || !is_on_cpu(values))
        require_same_device(cx, t, values);
    if (indices.n == 0)
        refuse(cx, "there is no index");

    const Tensor *first = indices.at[0];
    if (indices.n == 1 && first && first->dtype == DTYPE_BOOL && MAX(first->rank, 1) <= t->rank &&
        (first->rank > 0 || combine == ELEMENT_SAME) && is_one_value(cx, t, first, values))
        return put_by_mask(cx, t, first, values, combine);

    bool followed = true;
    for (int i = 0; i < indices.n; i++)
        followed &= !indices.at[i] || is_followed(t, indices.at[i], values);
    const Tensor *targets = tensor_index(cx, followed ? own_positions(cx, t, sizes_of(t)) : t, indices);
    const Tensor *result = new_preserved(cx, t, t->dtype);
    require_broadcasts_to(cx, sizes_of(values), sizes_of(targets), "the tensor of values");
    return followed ? define_scattered(cx, result, t, targets, values, combine) : result;
}

static ElementOp accumulation(Context *cx, const Call *call)
{
    return named_flag(cx, call, "accumulate") ? ELEMENT_ADD : ELEMENT_SAME;
}

static Value index_put(Context *cx, const Call *call)
{
    return tensor_value(tensor_index_put(cx, arg_tensor(call, 0), arg_tensors(cx, call, 1), arg_tensor(call, 2),
                                         accumulation(cx, call)));
}

static Value masked_index_put(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *mask = arg_tensor(call, 1), *values = arg_tensor(call, 3);

    if (!choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(self), INT(0)))) {
        require_dtype(cx, mask, BOOLS, "the mask");
        tensor_index_put(cx, self, unchecked_indices(cx, arg_tensors(cx, call, 2)),
                         elementwise(cx, values->dtype, TENSORS(values, mask)), ELEMENT_ADD);
    }
    return tensor_value(new_preserved(cx, self, self->dtype));
}

/* How the `reduce` at 4 combines a value with an element, among these choices; the row's way if there is none.
 */
static ElementOp reduction_named(Context *cx, const Call *call, const char *choices)
{
    static const ElementOp ops[] = {ELEMENT_ADD, ELEMENT_MUL, ELEMENT_UNKNOWN, ELEMENT_MAX,
                                    ELEMENT_MIN, ELEMENT_MAX, ELEMENT_MIN};

    if (!arg_given(call, 4))
        return call->op->row->element;
    ElementOp op = ops[require_choice(cx, arg_string(call, 4), choices, "reduce")];
    return arg_given(call, 5) && !arg_flag(cx, call, 5) ? ELEMENT_UNKNOWN : op;
}

static void require_reduction_kernel(Context *cx, DType dtype, const char *reduction)
{
    bool compares = g_str_has_suffix(reduction, "max") || g_str_has_suffix(reduction, "min");

    require_kernel(cx, dtype, compares ? ORDERED : strcmp(reduction, "mean") == 0 ? NUMBERS : ANY_DTYPE);
}

static Value scatter(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *index = arg_tensor(call, 2), *source = arg_optional(call, 3);
    const Tensor *result = new_same_sizes(cx, self);
    int dim = arg_dim(cx, call, 1, self);
    ElementOp combine =
        reduction_named(cx, call, variant_of(call) ? "sum prod mean amax amin max min" : "add multiply");

    require_same_dtype(cx, self, source);
    /* A mean divides even where nothing was scattered. */
    if (variant_of(call) && strcmp(arg_string(call, 4), "mean") == 0)
        require_reduction_kernel(cx, self->dtype, "mean");
    if (numel_of(index) != INT(0)) {
        if (variant_of(call))
            require_reduction_kernel(cx, self->dtype, arg_string(call, 4));
        require_dtype(cx, index, INDICES, "the index");
        require_index_within(cx, index, self, dim, "self");
        require_indices(cx, index, INT(0), size_at(self, dim));
        if (source)
            require_index_within(cx, index, source, -1, "src");
        else
            require_representable(cx, call->args[3], self->dtype);
    }
    /* Broadcasting reads a source that is longer than the index as the kernel does, from its start. */
    source = arg_operand(cx, call, 3);
    if (is_followed(self, index, source))
        define_scattered(cx, result, self,
                         tensor_gather(cx, own_positions(cx, self, sizes_of(self)), dim, index), source,
                         combine);
    return tensor_value(result);
}

static const Tensor *define_slices(Context *cx, const Tensor *result, const Tensor *t, int dim,
                                   const Tensor *index, const Tensor *values, ElementOp combine)
{
    if (!is_followed(t, index, values))
        return result;
    const Tensor *positions = tensor_at_least(cx, own_positions(cx, t, sizes_of(t)), 1);
    return define_scattered(cx, result, t, tensor_index_select(cx, positions, dim, index), values, combine);
}

enum { ADD, COPY, REDUCE };

/* index_add, index_copy and index_reduce: slice i of the source goes to slice index[i]. */
static Value index_slices(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *index = arg_tensor(call, 2), *source = arg_tensor(call, 3);
    int dim = arg_dim(cx, call, 1, self);
    Shape shape;

    require_rank_between(cx, index, 0, 1, "the index");
    require_dtype(cx, index, variant_of(call) == COPY ? DTYPE_BIT(DTYPE_INT64) : INDICES, "the index");
    require_same_dtype(cx, self, source);
    require_indices(cx, index, INT(0), size_at(self, dim));
    if (variant_of(call) == REDUCE)
        require_choice(cx, arg_string(call, 4), "prod mean amax amin", "reduce");
    const Tensor *slices = variant_of(call) == COPY ? tensor_at_least(cx, self, 1) : self;
    source = variant_of(call) == COPY ? tensor_at_least(cx, source, 1) : source;
    require_sizes(cx, source, with_size(slices, dim, numel_of(index), &shape), "the source");
    if (source->rank == 0)
        require_equal(cx, numel_of(index), INT(1), "for a 0-d source, the number of indices and 1");
    Value alpha = arg_role(call, ROLE_ALPHA);
    bool scales = alpha.kind != VALUE_NONE && !(alpha.kind == VALUE_NUMBER && alpha.number == INT(1));
    return tensor_value(define_slices(cx, new_same_sizes(cx, self), self, dim, index, source,
                                      scales ? ELEMENT_UNKNOWN : call->op->row->element));
}

static Value index_fill(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *index = arg_tensor(call, 2), *value = arg_optional(call, 3);
    int dim = arg_dim(cx, call, 1, self);
    Expr size = size_at(self, dim);
    const Tensor *slice = self->rank > 0 ? tensor_drop_dims(cx, self, (DimSet)1 << dim) : self;

    require_rank_between(cx, index, 0, 1, "the index");
    require_dtype(cx, index, DTYPE_BIT(DTYPE_INT64), "the index");
    /* The kernel only checks an index as it fills that slice. */
    if (!choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(slice), INT(0))))
        require_indices(cx, index, expr_neg(cx, size), size);
    if (value)
        require_rank(cx, value, 0, "the value");
    else
        require_representable(cx, call->args[3], self->dtype);
    if (!dtype_is_complex(self->dtype) && dtype_is_complex(value ? value->dtype : scalar_dtype(call->args[3])))
        refuse(cx, "a complex value cannot fill a %s tensor", dtype_name(self->dtype));
    return tensor_value(define_slices(cx, new_preserved(cx, self, self->dtype), self, dim, index,
                                      arg_operand(cx, call, 3), ELEMENT_SAME));
}

static Value put(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *index = arg_tensor(call, 1), *source = arg_tensor(call, 2);

    require_dtype(cx, index, DTYPE_BIT(DTYPE_INT64), "the index");
    require_same_dtype(cx, self, source);
    require_equal(cx, numel_of(index), numel_of(source), "the numbers of indices and of values");
    require_indices(cx, index, expr_neg(cx, numel_of(self)), numel_of(self));
    const Tensor *result = new_preserved(cx, self, self->dtype);
    if (is_followed(self, index, source))
        define_scattered(cx, result, self,
                         tensor_take(cx, own_positions(cx, self, sizes_of(self)), flat_copy(cx, index)),
                         flat_copy(cx, source), accumulation(cx, call));
    return tensor_value(result);
}

static Value masked_scatter(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *mask = arg_tensor(call, 1), *source = arg_tensor(call, 2);
    Shape shape;

    require_dtype(cx, mask, BOOLS, "the mask");
    require_same_dtype(cx, self, source);
    shape_set(cx, &shape, sizes_of(self));
    if (call->in_place)
        require_broadcasts_to(cx, sizes_of(mask), sizes_of(self), "the mask");
    else
        broadcast_into(cx, &shape, sizes_of(mask));
    return tensor_value(new_contiguous(cx, self, shape_ints(&shape)));
}

static Value masked_scatter_backward(Context *cx, const Call *call)
{
    require_dtype(cx, arg_tensor(call, 1), BOOLS, "the mask");
    require_valid_sizes(cx, arg_ints(call, 2));

    Shape shape;

    shape_set(cx, &shape, sizes_of(arg_tensor(call, 0)));
    broadcast_into(cx, &shape, sizes_of(arg_tensor(call, 1)));
    return tensor_value(new_contiguous(cx, arg_tensor(call, 0), arg_ints(call, 2)));
}

const Row scatter_rows[] = {
    {"index_put", index_put, .flags = MIXES_DEVICES | MAY_OVERLAP, WIDEST_ON_CUDA},
    {"_unsafe_index_put _index_put_impl", index_put, .flags = MIXES_DEVICES | MAY_OVERLAP},
    {"_unsafe_masked_index_put_accumulate", masked_index_put},
    {"scatter.*", scatter, .element = ELEMENT_SAME},
    {"scatter_add", scatter, .element = ELEMENT_ADD, WIDEST_ON_CUDA},
    {"scatter_reduce.two", scatter, .variant = true},
    {"index_add", index_slices, .variant = ADD, .element = ELEMENT_ADD},
    {"index_copy", index_slices, .variant = COPY, .element = ELEMENT_SAME, WIDEST_ON_CPU},
    {"index_reduce", index_slices, REALS, REDUCE},
    {"index_fill.*", index_fill, .flags = MAY_OVERLAP},
    {"put", put},
    {"masked_scatter", masked_scatter},
    {"masked_scatter_backward", masked_scatter_backward},
    {NULL},
};
