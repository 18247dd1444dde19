/* Writing elements by tensors of indices. These are the functional forms; the in-place ones derive from them.
 */
#include "ops/rules.h"
#include "tensor/summary.h"

static const Tensor *new_preserved(Context *cx, const Tensor *t)
{
    return new_like(cx, t, layout_preserved(cx, t->layout));
}

/* Leading dimensions of length 1 do not count against the values. */
const Tensor *without_leading_ones(Context *cx, const Tensor *values, int rank)
{
    while (values->rank > rank && choose_usual(cx, CONDITION_ASSUMED, expr_eq(cx, values->sizes[0], INT(1))))
        values = tensor_drop_dims(cx, values, 1);
    return values;
}

void check_index_put(Context *cx, const Tensor *t, Tensors indices, const Tensor *values)
{
    require_same_dtype(cx, t, values);
    if (values->rank > 0 || values->device.type != DEVICE_CPU)
        require_same_device(cx, t, values);
    if (indices.n == 0)
        refuse(cx, "there is no index");

    /* One value needs no count of a mask's true elements. */
    const Tensor *mask =
        indices.n == 1 && indices.at[0] && indices.at[0]->dtype == DTYPE_BOOL ? indices.at[0] : NULL;
    if (mask && numel_of(values) == INT(1) && mask->rank <= t->rank)
        require_sizes(cx, mask, sizes_between(t, 0, mask->rank), "the mask");
    else
        require_broadcasts_to(cx, sizes_of(values), sizes_of(tensor_index(cx, t, indices)),
                              "the tensor of values");
}

static Value index_put(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    check_index_put(cx, self, arg_tensors(cx, call, 1), arg_tensor(call, 2));
    return tensor_value(new_preserved(cx, self));
}

static Value masked_index_put(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *mask = arg_tensor(call, 1), *values = arg_tensor(call, 3);

    if (numel_of(self) != INT(0)) {
        require_dtype(cx, mask, BOOLS, "the mask");
        check_index_put(cx, self, unchecked_indices(cx, arg_tensors(cx, call, 2)),
                        elementwise(cx, values->dtype, TENSORS(values, mask)));
    }
    return tensor_value(new_preserved(cx, self));
}

static Value scatter(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *index = arg_tensor(call, 2), *source = arg_optional(call, 3);
    int dim = arg_dim(cx, call, 1, self);

    require_same_dtype(cx, self, source);
    if (arg_given(call, 4))
        require_choice(cx, arg_string(call, 4),
                       variant_of(call) ? "sum prod mean amax amin max min" : "add multiply", "reduce");
    if (numel_of(index) != INT(0)) {
        require_dtype(cx, index, INDICES, "the index");
        require_index_within(cx, index, self, dim, "self");
        require_indices(cx, index, INT(0), size_at(self, dim));
        if (source)
            require_index_within(cx, index, source, -1, "src");
        else
            require_representable(cx, call->args[3], self->dtype);
    }
    return tensor_value(new_contiguous(cx, self, sizes_of(self)));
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
    return tensor_value(new_contiguous(cx, self, sizes_of(self)));
}

static Value index_fill(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *index = arg_tensor(call, 2), *value = arg_optional(call, 3);
    Expr size = size_at(self, arg_dim(cx, call, 1, self));

    require_rank_between(cx, index, 0, 1, "the index");
    require_dtype(cx, index, DTYPE_BIT(DTYPE_INT64), "the index");
    require_indices(cx, index, expr_neg(cx, size), size);
    if (value)
        require_rank(cx, value, 0, "the value");
    else
        require_representable(cx, call->args[3], self->dtype);
    if (!dtype_is_complex(self->dtype) && dtype_is_complex(value ? value->dtype : scalar_dtype(call->args[3])))
        refuse(cx, "a complex value cannot fill a %s tensor", dtype_name(self->dtype));
    return tensor_value(new_preserved(cx, self));
}

static Value put(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *index = arg_tensor(call, 1), *source = arg_tensor(call, 2);

    require_dtype(cx, index, DTYPE_BIT(DTYPE_INT64), "the index");
    require_same_dtype(cx, self, source);
    require_equal(cx, numel_of(index), numel_of(source), "the numbers of indices and of values");
    require_indices(cx, index, expr_neg(cx, numel_of(self)), numel_of(self));
    return tensor_value(new_preserved(cx, self));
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
    return tensor_value(new_contiguous(cx, arg_tensor(call, 0), arg_ints(call, 2)));
}

const Row scatter_rows[] = {
    {"index_put _unsafe_index_put _index_put_impl", index_put, .flags = MIXES_DEVICES | MAY_OVERLAP,
     WIDEST_ON_CUDA},
    {"_unsafe_masked_index_put_accumulate", masked_index_put},
    {"scatter.*", scatter},
    {"scatter_add", scatter, WIDEST_ON_CUDA},
    {"scatter_reduce.two", scatter, .variant = true},
    {"index_add", index_slices, .variant = ADD},
    {"index_copy", index_slices, .variant = COPY, WIDEST_ON_CPU},
    {"index_reduce", index_slices, REALS, REDUCE},
    {"index_fill.*", index_fill, .flags = MAY_OVERLAP},
    {"put", put},
    {"masked_scatter", masked_scatter},
    {"masked_scatter_backward", masked_scatter_backward},
    {NULL},
};
