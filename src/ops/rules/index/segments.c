/* Reductions over consecutive runs: bags of embeddings, and segments of a tensor. */
#include "ops/rules/kernels.h"
#include "tensor/summary.h"

typedef enum { BAG_SUM, BAG_MEAN, BAG_MAX } BagMode;

static BagMode bag_mode(Context *cx, const Call *call)
{
    Expr mode = arg_named(call, "mode").number;

    require_within(cx, mode, BAG_SUM, BAG_MAX, "mode");
    return (BagMode)constant_int(cx, mode);
}

/* A size is about to depend on that stride, which the formulas may have wrong if its dimension has length 1. */
static void rely_on_last_stride(Context *cx, const Tensor *t)
{
    conditions_promote(cx, t->doubts);
    if (t->layout->exact_if)
        choose_usual(cx, CONDITION_ASSUMED, t->layout->exact_if);
    if (!t->layout->row_major)
        choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, t->sizes[t->rank - 1], INT(1)));
}

/* The CPU's fastest kernel sums dense rows, none of them padding, and does not note each index's bag. */
static bool skips_bag_numbers(Context *cx, const Tensor *weight, const Tensor *scales, Expr pads)
{
    if (!is_on_cpu(weight) || weight->dtype == DTYPE_FLOAT64)
        return false;
    Expr dense = expr_and(cx, expr_eq(cx, weight->strides[1], INT(1)),
                          scales ? expr_eq(cx, scales->strides[0], INT(1)) : EXPR_TRUE);
    rely_on_last_stride(cx, weight);
    if (scales)
        rely_on_last_stride(cx, scales);
    return choose(cx, CONDITION_ASSUMED, expr_and(cx, dense, expr_not(cx, pads)));
}

/* A row's variant. The public operator takes a padding index from either end, or None. */
enum { FOR_BACKWARD = 1, PUBLIC = 2 };

static Expr has_padding(Context *cx, const Call *call)
{
    enum { ARG_WEIGHT, ARG_PADDING_IDX = 8 };
    Expr rows = arg_tensor(call, ARG_WEIGHT)->sizes[0],
         index = arg_given(call, ARG_PADDING_IDX) ? arg_number(call, ARG_PADDING_IDX) : NULL;

    if (variant_of(call) == PUBLIC && index)
        require(cx, expr_and(cx, expr_ge(cx, index, expr_neg(cx, rows)), expr_lt(cx, index, rows)),
                "padding_idx is %E, but the weight has %E rows", index, rows);
    return variant_of(call) == PUBLIC ? expr_bool(index) : expr_ge(cx, index, INT(0));
}

/* The bags; and for the backward pass each index's bag, each bag's size, and where each maximum came from. */
static Value embedding_bag(Context *cx, const Call *call)
{
    enum { ARG_WEIGHT, ARG_INDICES, ARG_OFFSETS, ARG_PER_SAMPLE_WEIGHTS = 6, ARG_INCLUDE_LAST_OFFSET };
    const Tensor *weight = arg_tensor(call, ARG_WEIGHT), *indices = arg_tensor(call, ARG_INDICES),
                 *offsets = arg_tensor(call, ARG_OFFSETS), *scales = arg_optional(call, ARG_PER_SAMPLE_WEIGHTS);
    BagMode mode = bag_mode(cx, call);

    require_rank(cx, weight, 2, "the weight");
    require_rank_between(cx, indices, 1, 2, "the indices");
    require_rank(cx, offsets, 1, "the offsets");
    DType dtype = dtype_promote(indices->dtype, offsets->dtype);
    if (!dtype_in(dtype, INDICES))
        refuse(cx, "the indices and offsets must be int32 or int64, but are %s and %s",
               dtype_name(indices->dtype), dtype_name(offsets->dtype));
    require_indices(cx, indices, INT(0), weight->sizes[0]);
    if (scales) {
        if (mode != BAG_SUM)
            refuse(cx, "per_sample_weights are only for sums");
        require_same_dtype(cx, weight, scales);
        require_sizes(cx, scales, INTS(numel_of(indices)), "per_sample_weights");
    }
    Expr bags = expr_sub(cx, offsets->sizes[0], INT(arg_flag(cx, call, ARG_INCLUDE_LAST_OFFSET))),
         pads = has_padding(cx, call);
    require_at_least(cx, bags, INT(0), "the number of bags");

    bool on_cpu = is_on_cpu(weight);
    Expr numbered = mode == BAG_SUM && skips_bag_numbers(cx, weight, scales, pads) ? INT(0) : indices->sizes[0];
    Expr sized = on_cpu && (mode != BAG_SUM || variant_of(call) == FOR_BACKWARD) ? bags : offsets->sizes[0];
    /* The public operator is FOR_BACKWARD if the weight needs a gradient, which a program does not say. */
    if (on_cpu && variant_of(call) == PUBLIC && sized != bags) {
        Expr open = symbol_new_size(cx, bags, sized);

        sized = choose_usual(cx, CONDITION_ASSUMED, expr_eq(cx, open, sized)) ? sized : bags;
    }
    Ints sizes = INTS(bags, weight->sizes[1]);
    return tuple(cx, new_contiguous(cx, weight, sizes), new_typed(cx, indices, dtype, INTS(numbered)),
                 new_typed(cx, indices, dtype, INTS(sized)),
                 new_typed(cx, indices, dtype, mode == BAG_MAX ? sizes : INTS(on_cpu ? sized : INT(0))));
}

static Value embedding_bag_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0);
    Expr rows = arg_named(call, "num_weights").number;

    if (named_flag(cx, call, "sparse"))
        fail_on_sparse_gradient(cx);
    require_rank(cx, grad, 2, "the gradient");
    require_dtype(cx, arg_tensor(call, 1), INDICES, "the indices");
    if (variant_of(call) == PUBLIC)
        require_contiguous(cx, arg_tensor(call, 1), "the indices");
    bag_mode(cx, call);
    require_at_least(cx, rows, INT(0), "num_weights");
    return tensor_value(new_contiguous(cx, grad, INTS(rows, grad->sizes[1])));
}

static Value sample_weights_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0), *weight = arg_tensor(call, 1), *indices = arg_tensor(call, 2);

    if (bag_mode(cx, call) != BAG_SUM)
        refuse(cx, "per_sample_weights are only for sums");
    require_rank(cx, grad, 2, "the gradient");
    require_rank(cx, weight, 2, "the weight");
    require_rank(cx, indices, 1, "the indices");
    require_dtype(cx, indices, INDICES, "the indices");
    require_contiguous(cx, indices, "the indices");
    if (numel_of(arg_tensor(call, 4)) != INT(0))
        require_sizes(cx, arg_tensor(call, 4), sizes_of(indices), "offset2bag");
    require_same_dtype(cx, grad, weight);
    require_equal(cx, grad->sizes[1], weight->sizes[1], "the widths of the gradient and the weight");
    return tensor_value(new_contiguous(cx, grad, sizes_of(indices)));
}

/* Segments lie along `axis`. Their offsets, or else their lengths, span the dimensions up to that one. */
static Ints segmented_sizes(Context *cx, const Call *call, const Tensor *data, Shape *shape)
{
    Value offsets = arg_named(call, "offsets"),
          given = offsets.kind == VALUE_TENSOR ? offsets : arg_named(call, "lengths");
    int axis = wrap_dim(cx, arg_named(call, "axis").number, data->rank);

    require_choice(cx, arg_named(call, "reduce").string, "sum mean prod max amax min amin", "reduce");
    if (given.kind == VALUE_NONE)
        refuse(cx, "lengths and offsets are both None");
    const Tensor *bounds = given.tensor;
    require_dtype(cx, bounds, INDICES, "the lengths or offsets");
    require_rank(cx, bounds, axis + 1, "the lengths or offsets");
    require_min_rank(cx, data, bounds->rank, "the data");
    Expr count = expr_sub(cx, bounds->sizes[axis], INT(offsets.kind == VALUE_TENSOR));
    require_at_least(cx, count, INT(0), "the number of segments");
    return with_size(data, axis, count, shape);
}

static Value segment_reduce(Context *cx, const Call *call)
{
    enum { ARG_DATA, ARG_LENGTHS = 2, ARG_INDICES, ARG_OFFSETS, ARG_UNSAFE = 6 };
    const Tensor *data = arg_tensor(call, ARG_DATA), *lengths = arg_optional(call, ARG_LENGTHS);
    Shape shape;

    if (arg_given(call, ARG_INDICES))
        refuse(cx, "segments cannot be given by indices");
    Ints sizes = segmented_sizes(cx, call, data, &shape);
    if (!arg_given(call, ARG_OFFSETS) && !arg_flag(cx, call, ARG_UNSAFE)) {
        Snapshot snapshot = snapshot_of(lengths);
        Expr total = lengths->rank == 1 && has_contents(lengths) ? snapshot_sum(cx, &snapshot) : NULL;
        require_nonempty(cx, lengths, 0, "lengths");
        if (total)
            require_equal(cx, total, data->sizes[0], "the sum of the lengths and the data's length");
    }
    return tensor_value(new_contiguous(cx, data, sizes));
}

static Value segment_reduce_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0), *data = arg_tensor(call, 2);
    Shape shape;

    require_same_dtype(cx, grad, data);
    require_sizes(cx, grad, segmented_sizes(cx, call, data, &shape), "the gradient");
    return tensor_value(new_same_sizes(cx, data));
}

const Row segments_rows[] = {
    {"embedding_bag.*", embedding_bag, FLOATS, PUBLIC},
    {"_embedding_bag", embedding_bag, FLOATS, FOR_BACKWARD},
    {"_embedding_bag_forward_only", embedding_bag, FLOATS},
    {"_embedding_bag_backward", embedding_bag_backward, FLOATS, PUBLIC},
    {"_embedding_bag_dense_backward", embedding_bag_backward, FLOATS},
    {"_embedding_bag_per_sample_weights_backward", sample_weights_backward, FLOATS},
    {"segment_reduce", segment_reduce, FLOATS},
    {"_segment_reduce_backward", segment_reduce_backward, FLOATS},
    {NULL},
};
