/* Reading elements by tensors of indices. */
#include "ops/rules.h"
#include "tensor/summary.h"

/* Indices are often clamped, which spares the search for their extremes. */
static bool is_bounded_by(Context *cx, const Tensor *index, Expr least, Expr size)
{
    Expr lowest = tensor_least(index), highest = tensor_greatest(index);

    return lowest && highest &&
           proves(cx, expr_and(cx, expr_ge(cx, lowest, least), expr_lt(cx, highest, size)));
}

void require_indices(Context *cx, const Tensor *index, Expr least, Expr size)
{
    Snapshot snapshot = snapshot_of(index);
    Expr lowest, highest, empty = expr_eq(cx, numel_of(index), INT(0));

    require(cx, expr_or(cx, expr_gt(cx, size, INT(0)), empty), "there are indices into an empty dimension");
    if (has_contents(index) && !is_bounded_by(cx, index, least, size) &&
        snapshot_extremes(cx, &snapshot, &lowest, &highest))
        require(cx, expr_or(cx, empty, expr_and(cx, expr_ge(cx, lowest, least), expr_lt(cx, highest, size))),
                "the indices run from %E to %E, but the dimension has %E entries", lowest, highest, size);
}

/* Contents. Each dimension of the source is picked by a tensor of indices, or follows one of the result's. */

typedef struct {
    Snapshot source;
    int first, rank; /* the result's dimensions that the indices span */
    struct {
        Snapshot index; /* without a layout if the dimension follows */
        int follows;
    } dims[];
} Picked;

static Expr picked_element(Context *cx, const void *data, const Expr *index)
{
    const Picked *picked = data;
    const Layout *layout = picked->source.layout;
    Expr own[MAX_RANK];

    for (int d = 0; d < layout->rank; d++) {
        if (!picked->dims[d].index.layout) {
            own[d] = index[picked->dims[d].follows];
            continue;
        }
        own[d] = snapshot_broadcast_element(cx, &picked->dims[d].index, index + picked->first, picked->rank);
        if (!own[d])
            return NULL;
        own[d] = wrap_index(cx, own[d], layout->sizes[d]);
    }
    return snapshot_element(cx, &picked->source, own);
}

/* `indices` has one entry for each of the source's dimensions. Those that are NULL follow, in order, the
 * result's dimensions outside [first, first + rank), or with `in_step` the dimension of the same number. */
static const Tensor *define_picked(Context *cx, const Tensor *result, const Tensor *source,
                                   const Tensor *const *indices, int first, int rank, bool in_step)
{
    if (!has_contents(source))
        return result;
    Picked *picked = arena_alloc0(&cx->arena, sizeof *picked + sizeof picked->dims[0] * source->rank);
    *picked = (Picked){snapshot_of(source), first, rank};
    for (int d = 0, next = 0; d < source->rank; d++) {
        if (indices[d]) {
            picked->dims[d].index = snapshot_of(indices[d]);
            continue;
        }
        picked->dims[d].follows = in_step ? d : next < first ? next : next + rank;
        next++;
    }
    return contents_bound(cx, contents_define(cx, result, picked_element, picked), tensor_least(source),
                          tensor_greatest(source));
}

static const Tensor *define_picked_along(Context *cx, const Tensor *result, const Tensor *source, int dim,
                                         const Tensor *index, int first, bool in_step)
{
    const Tensor *indices[MAX_RANK] = {NULL};

    indices[dim] = index;
    return define_picked(cx, result, source, indices, first, index->rank, in_step);
}

/* Advanced indexing */

/* One integer tensor or NULL for each dimension. A mask stands for the positions of its true elements. */
static void expand_masks(Context *cx, const Tensor *t, Tensors indices, const Tensor **by_dim)
{
    int d = 0;

    for (int i = 0; i < indices.n; i++) {
        const Tensor *index = indices.at[i];
        int span = index && is_mask(index) ? index->rank : 1;
        require_dtype(cx, index, INDICES | BOOLS | DTYPE_BIT(DTYPE_UINT8), "an index");
        if (index && !is_on_cpu(index))
            require_same_device(cx, t, index);
        if (d + span > t->rank || indices.n > t->rank)
            refuse(cx, "there are too many indices for the sizes %I", sizes_of(t));
        if (index && is_mask(index)) {
            require_sizes(cx, index, sizes_between(t, d, d + span), "the mask");
            const Tensor *positions = tensor_nonzero(cx, index);
            for (int column = 0; column < span; column++)
                by_dim[d++] = tensor_select(cx, positions, 1, INT(column));
            continue;
        }
        if (index)
            require_indices(cx, index, expr_neg(cx, t->sizes[d]), t->sizes[d]);
        by_dim[d++] = index;
    }
    for (; d < t->rank; d++)
        by_dim[d] = NULL;
}

/* The layout of an index that is viewed with the result's rank. Even its dimensions of length 1 have a say. */
static const Layout *spread_index(Context *cx, const Tensor *index, Ints common, int first, int rank)
{
    Shape shape = {.n = rank};

    for (int d = 0; d < rank; d++)
        shape.at[d] = d >= first && d < first + common.n ? common.at[d - first] : INT(1);
    return layout_view(cx, tensor_expand(cx, index, common)->layout, shape_ints(&shape));
}

static bool is_permuted(Context *cx, const Layout *layout)
{
    int order[MAX_RANK], n = layout_stride_order(cx, layout, order);

    for (int i = 1; i < n; i++)
        if (order[i] > order[i - 1])
            return true;
    return false;
}

/* Whether a dimension that is not indexed may have length 1. In a permuted source the order of the result
 * depends on that, so it is settled first, and nothing is then asked about the number of indices, which may
 * depend on data. */
static bool may_keep_a_one(Context *cx, const Tensor *t, const Tensor *const *by_dim)
{
    bool settles = is_permuted(cx, t->layout);

    for (int d = 0; d < t->rank; d++) {
        Expr is_one = by_dim[d] ? EXPR_FALSE : expr_eq(cx, t->sizes[d], INT(1));

        if (settles ? choose(cx, CONDITION_LAYOUT, is_one) : decide(cx, is_one) != TRUTH_FALSE)
            return true;
    }
    return false;
}

/* The indices broadcast to one shape, which takes the place of their dimensions if those are adjacent, and
 * otherwise comes first. */
const Tensor *tensor_index(Context *cx, const Tensor *t, Tensors indices)
{
    const Tensor *by_dim[MAX_RANK];
    Shape common = {0}, shape = {0};
    Expr strides[MAX_RANK];
    int first = -1, last = -1, n_indexed = 0;
    bool plain = t->layout->row_major;

    expand_masks(cx, t, indices, by_dim);
    for (int d = 0; d < t->rank; d++) {
        if (!by_dim[d])
            continue;
        broadcast_into(cx, &common, sizes_of(by_dim[d]));
        plain &= by_dim[d]->layout->row_major;
        first = n_indexed++ ? first : d;
        last = d;
    }
    /* A mask without dimensions selects along none, which only a kernel with nothing to do gets past. */
    if (n_indexed == 0)
        require(cx, indices.n > 0 ? expr_eq(cx, numel_of(t), INT(0)) : EXPR_FALSE, "there is no index");
    first = last - first + 1 == n_indexed ? first : 0;
    for (int d = 0; d <= t->rank; d++) {
        for (int i = 0; d == first && i < common.n; i++) {
            shape_push(cx, &shape, common.at[i]);
            strides[shape.n - 1] = INT(0);
        }
        if (d < t->rank && !by_dim[d]) {
            shape_push(cx, &shape, t->sizes[d]);
            strides[shape.n - 1] = t->strides[d];
        }
    }

    /* The kernel is elementwise over the source, with stride 0 where it is indexed, and the indices. */
    const Layout *operands[MAX_RANK + 1];
    int n = 0;
    if (!plain)
        operands[n++] = layout_derived(cx, layout_new(cx, shape_ints(&shape), strides), t->layout);

    /* A row-major index only has a say where the source has a dimension of length 1. */
    bool may_have_ones = !plain && may_keep_a_one(cx, t, by_dim);

    for (int d = 0; d < t->rank && !plain; d++)
        if (by_dim[d] && (may_have_ones || by_dim[d]->layout->concrete || !by_dim[d]->layout->row_major))
            operands[n++] = spread_index(cx, by_dim[d], shape_ints(&common), first, shape.n);
    const Layout *layout = layout_elementwise(cx, shape_ints(&shape), operands, n);
    return define_picked(cx, new_like(cx, t, layout), t, by_dim, first, common.n, false);
}

static Value index_rule(Context *cx, const Call *call)
{
    return tensor_value(tensor_index(cx, arg_tensor(call, 0), arg_tensors(cx, call, 1)));
}

static Value index_without_masks(Context *cx, const Call *call)
{
    Tensors indices = arg_tensors(cx, call, 1);

    for (int i = 0; i < indices.n; i++)
        require_dtype(cx, indices.at[i], INDICES, "an index");
    return index_rule(cx, call);
}

/* The indices are clamped, so any value will do. */
Tensors unchecked_indices(Context *cx, Tensors indices)
{
    for (int i = 0; i < indices.n; i++) {
        require_dtype(cx, indices.at[i], INDICES, "an index");
        if (indices.at[i])
            indices.at[i] = elementwise(cx, indices.at[i]->dtype, &indices.at[i], 1);
    }
    return indices;
}

static Value masked_index(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *mask = arg_tensor(call, 1);
    Shape shape;

    require_dtype(cx, mask, BOOLS, "the mask");
    if (choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(self), INT(0)))) {
        shape_set(cx, &shape, sizes_of(self));
        for (int d = 0; d < self->rank && d < call->args[2].n; d++)
            shape.at[d] = call->args[2].items[d].kind == VALUE_TENSOR ? INT(1) : shape.at[d];
        self = new_contiguous(cx, self, shape_ints(&shape));
    }
    shape_set(cx, &shape, sizes_of(tensor_index(cx, self, unchecked_indices(cx, arg_tensors(cx, call, 2)))));
    broadcast_into(cx, &shape, sizes_of(mask));
    return tensor_value(new_contiguous(cx, self, shape_ints(&shape)));
}

/* One dimension */

const Tensor *tensor_index_select(Context *cx, const Tensor *t, int dim, const Tensor *index)
{
    Shape shape;
    const Tensor *result = new_contiguous(cx, t, with_size(t, dim, numel_of(index), &shape));

    return define_picked_along(cx, result, t, dim, tensor_at_least(cx, index, 1), dim, false);
}

static Value index_select(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *index = arg_tensor(call, 2);
    int dim = arg_dim(cx, call, 1, self);

    require_rank_between(cx, index, 0, 1, "the index");
    require_dtype(cx, index, INDICES, "the index");
    require_indices(cx, index, INT(0), size_at(self, dim));
    if (self->rank == 0)
        require_equal(cx, numel_of(index), INT(1), "for a 0-d tensor, the number of indices and 1");
    return tensor_value(tensor_index_select(cx, self, dim, index));
}

void require_index_within(Context *cx, const Tensor *index, const Tensor *t, int except, const char *what)
{
    if (MAX(index->rank, 1) != MAX(t->rank, 1))
        refuse(cx, "the index has the sizes %I and %s has %I, but they need as many dimensions",
               sizes_of(index), what, sizes_of(t));
    for (int d = 0; d < MAX(t->rank, 1); d++)
        if (d != except)
            require(cx,
                    expr_or(cx, expr_le(cx, size_at(index, d), size_at(t, d)),
                            expr_eq(cx, numel_of(index), INT(0))),
                    "the index has the sizes %I and exceeds %s, of %I, in dimension %d", sizes_of(index), what,
                    sizes_of(t), d);
}

const Tensor *tensor_gather(Context *cx, const Tensor *t, int dim, const Tensor *index)
{
    const Tensor *result = new_contiguous(cx, t, sizes_of(index));

    if (numel_of(index) == INT(0))
        return result;
    require_dtype(cx, index, INDICES, "the index");
    require_index_within(cx, index, t, dim, "the input");
    require_indices(cx, index, INT(0), size_at(t, dim));
    return t->rank == index->rank ? define_picked_along(cx, result, t, dim, index, 0, true) : result;
}

static Value gather(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    return tensor_value(tensor_gather(cx, self, arg_dim(cx, call, 1, self), arg_tensor(call, 2)));
}

const Tensor *tensor_take(Context *cx, const Tensor *t, const Tensor *index)
{
    return define_picked_along(cx, new_contiguous(cx, t, sizes_of(index)), flat_copy(cx, t), 0, index, 0,
                               false);
}

static Value take_along_dim(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *index = arg_tensor(call, 1);
    Shape shape, other;

    require_dtype(cx, index, DTYPE_BIT(DTYPE_INT64), "the index");
    if (!arg_given(call, 2))
        return tensor_value(tensor_gather(cx, tensor_view_as(cx, self, INTS(INT(-1))), 0,
                                          tensor_view_as(cx, index, INTS(INT(-1)))));
    require_min_rank(cx, self, 1, "self");
    require_rank(cx, index, self->rank, "the index");
    int dim = arg_dim(cx, call, 2, self);
    with_size(self, dim, size_at(index, dim), &shape);
    broadcast_into(cx, &shape, with_size(index, dim, size_at(index, dim), &other));
    return tensor_value(new_contiguous(cx, self, shape_ints(&shape)));
}

static Value take(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *index = arg_tensor(call, 1);

    require_dtype(cx, index, DTYPE_BIT(DTYPE_INT64), "the index");
    require_indices(cx, index, expr_neg(cx, numel_of(self)), numel_of(self));
    return tensor_value(tensor_take(cx, self, index));
}

/* Embeddings */

static Value embedding(Context *cx, const Call *call)
{
    const Tensor *weight = arg_tensor(call, 0), *indices = arg_tensor(call, 1);
    Shape shape;

    require_rank(cx, weight, 2, "the weight");
    require_dtype(cx, indices, INDICES, "the indices");
    require_indices(cx, indices, INT(0), weight->sizes[0]);
    shape_set(cx, &shape, sizes_of(indices));
    shape_push(cx, &shape, weight->sizes[1]);
    return tensor_value(define_picked_along(cx, beyond_doubt(new_contiguous(cx, weight, shape_ints(&shape))),
                                            weight, 0, indices, 0, false));
}

static Value embedding_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0), *indices = arg_tensor(call, 1);

    if (named_flag(cx, call, "sparse"))
        fail_on_sparse_gradient(cx);
    require_min_rank(cx, grad, 1, "the gradient");
    require_dtype(cx, indices, INDICES, "the indices");
    require_at_least(cx, arg_number(call, 2), INT(0), "num_weights");
    Expr width = grad->sizes[grad->rank - 1];
    require_equal(cx, numel_of(grad), expr_mul(cx, numel_of(indices), width),
                  "the gradient's elements and a row for each index");
    return tensor_value(new_contiguous(cx, grad, INTS(arg_number(call, 2), width)));
}

static Value embedding_renorm(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    require_rank(cx, self, 2, "the weight");
    require_dtype(cx, arg_tensor(call, 1), INDICES, "the indices");
    require_indices(cx, arg_tensor(call, 1), expr_neg(cx, self->sizes[0]), self->sizes[0]);
    return tensor_value(new_preserved(cx, self, self->dtype));
}

const Row indexing_rows[] = {
    {"_unsafe_index.Tensor", index_without_masks, .flags = MIXES_DEVICES},
    {"index.Tensor", index_rule, .flags = MIXES_DEVICES},
    {"_unsafe_masked_index", masked_index},
    {"index_select", index_select},
    {"gather", gather},
    {"take_along_dim", take_along_dim},
    {"take", take},
    {"embedding", embedding},
    {"embedding_backward embedding_dense_backward", embedding_backward, STANDARD},
    {"embedding_renorm", embedding_renorm, INEXACT, .flags = MAY_OVERLAP},
    {NULL},
};
