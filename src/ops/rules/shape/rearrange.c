/* New tensors with the elements of one other in other places: repeated, rolled, flipped or shuffled. */
#include "ops/rules.h"
#include "ops/rules/kernels.h"

/* Along each dimension, element i comes from (scale*i + shift)//stretch, modulo the size if
 * `wraps`. */

typedef struct {
    Snapshot source;
    struct {
        Expr scale, shift, stretch;
        bool wraps;
    } dims[];
} Remap;

static Expr remapped_element(Context *cx, const void *data, const Expr *index)
{
    const Remap *remap = data;
    const Layout *layout = remap->source.layout;
    Expr own[MAX_RANK];

    for (int d = 0; d < layout->rank; d++) {
        own[d] = expr_add(cx, expr_mul(cx, remap->dims[d].scale, index[d]), remap->dims[d].shift);
        own[d] = expr_floordiv(cx, own[d], remap->dims[d].stretch);
        own[d] = remap->dims[d].wraps ? expr_mod(cx, own[d], layout->sizes[d]) : own[d];
    }
    return snapshot_element(cx, &remap->source, own);
}

/* Defines the result as a copy of `source`, of the same rank, for the caller to adjust. NULL without contents.
 */
static Remap *define_remapped(Context *cx, const Tensor *result, const Tensor *source)
{
    if (!has_contents(source) || source->rank != result->rank)
        return NULL;
    Remap *remap = arena_alloc(&cx->arena, sizeof *remap + sizeof remap->dims[0] * source->rank);
    remap->source = snapshot_of(source);
    for (int d = 0; d < source->rank; d++) {
        remap->dims[d].scale = remap->dims[d].stretch = INT(1);
        remap->dims[d].shift = INT(0);
        remap->dims[d].wraps = false;
    }
    contents_bound(cx, contents_define(cx, result, remapped_element, remap), tensor_least(source),
                   tensor_greatest(source));
    return remap;
}

static Value repeat(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Ints counts = arg_ints(call, 1);
    Shape shape;

    if (counts.n < self->rank && !variant_of(call))
        refuse(cx, "repeats %I has fewer entries than the sizes %I", counts, sizes_of(self));
    while (self->rank < counts.n)
        self = tensor_unsqueeze(cx, self, 0);
    shape_set(cx, &shape, sizes_of(self));
    require_valid_sizes(cx, counts);
    for (int i = 0, d = self->rank - counts.n; i < counts.n; i++, d++)
        shape.at[d] = expr_mul(cx, shape.at[d], counts.at[i]);

    const Tensor *result = new_contiguous(cx, self, shape_ints(&shape));
    Remap *remap = define_remapped(cx, result, self);
    for (int d = 0; remap && d < self->rank; d++)
        remap->dims[d].wraps = shape.at[d] != self->sizes[d];
    return tensor_value(result);
}

static Value repeat_each(Context *cx, const Call *call)
{
    const Tensor *self =
        arg_given(call, 2) ? arg_tensor(call, 0) : tensor_reshape(cx, arg_tensor(call, 0), INTS(INT(-1)));
    Expr count = arg_number(call, 1);
    Shape shape;

    require_min_rank(cx, self, 1, "self");
    require_at_least(cx, count, INT(0), "repeats");
    int dim = arg_given(call, 2) ? arg_dim(cx, call, 2, self) : 0;
    Expr length = expr_mul(cx, self->sizes[dim], count);
    if (arg_given(call, 3))
        require_equal(cx, arg_number(call, 3), length, "output_size and the result's length");

    const Tensor *result = new_contiguous(cx, self, with_size(self, dim, length, &shape));
    Remap *remap = define_remapped(cx, result, self);
    if (remap)
        remap->dims[dim].stretch = count;
    return tensor_value(result);
}

static const Tensor *tensor_flip(Context *cx, const Tensor *t, DimSet dims)
{
    const Tensor *result = new_preserved(cx, t, t->dtype);
    Remap *remap = define_remapped(cx, result, t);

    for (int d = 0; remap && d < t->rank; d++) {
        remap->dims[d].scale = INT(dim_in(d, dims) ? -1 : 1);
        remap->dims[d].shift = dim_in(d, dims) ? expr_sub(cx, t->sizes[d], INT(1)) : INT(0);
    }
    return result;
}

static Value flip(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    if (arg_given(call, 1))
        return tensor_value(tensor_flip(cx, self, wrap_dims(cx, arg_ints(call, 1), self->rank)));
    require_min_rank(cx, self, variant_of(call) + 1, "self");
    return tensor_value(tensor_flip(cx, self, (DimSet)1 << variant_of(call)));
}

static Value rot90(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Ints dims = arg_ints(call, 2);

    require_length(cx, dims, 2, "dims");
    require_min_rank(cx, self, 2, "self");
    DimSet both = wrap_dims(cx, dims, self->rank);
    int a = wrap_dim(cx, dims.at[0], self->rank), b = wrap_dim(cx, dims.at[1], self->rank);
    gint64 turns = floor_mod(arg_constant(cx, call, 1), 4);
    if (turns % 2 == 0)
        return tensor_value(turns ? tensor_flip(cx, self, both) : tensor_clone(cx, self, FORMAT_CONTIGUOUS));
    return tensor_value(tensor_transpose(cx, tensor_flip(cx, self, (DimSet)1 << (turns == 1 ? b : a)), a, b));
}

/* The CPU joins the two parts with cat(), which keeps channels-last unless one is empty. */
const Tensor *tensor_roll(Context *cx, const Tensor *t, Expr shift, int dim)
{
    MemoryFormat format = is_on_cpu(t) ? layout_suggest_format(cx, t->layout) : FORMAT_CONTIGUOUS;

    if (format != FORMAT_CONTIGUOUS &&
        choose(cx, CONDITION_LAYOUT, expr_eq(cx, expr_mod(cx, shift, t->sizes[dim]), INT(0))))
        format = FORMAT_CONTIGUOUS;
    const Tensor *result = new_in_format(cx, t, sizes_of(t), format);
    Remap *remap = define_remapped(cx, result, t);
    if (remap) {
        remap->dims[dim].shift = expr_neg(cx, shift);
        remap->dims[dim].wraps = true;
    }
    return result;
}

static Value roll(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Ints shifts = arg_ints(call, 1), dims = arg_ints(call, 2);

    require_length(cx, shifts, MAX(dims.n, 1), "shifts");
    if (numel_of(self) == INT(0))
        return tensor_value(tensor_clone(cx, self, FORMAT_PRESERVE));
    if (dims.n == 0) {
        const Tensor *flat =
            tensor_reshape(cx, tensor_clone(cx, self, FORMAT_CONTIGUOUS), INTS(numel_of(self)));
        return tensor_value(tensor_reshape(cx, tensor_roll(cx, flat, shifts.at[0], 0), sizes_of(self)));
    }
    require_min_rank(cx, self, 1, "self");
    for (int i = 0; i < dims.n; i++)
        self = tensor_roll(cx, self, shifts.at[i], wrap_dim(cx, dims.at[i], self->rank));
    return tensor_value(self);
}

/* Differences of neighbours, n times over. */
/* Of more rounds than this, the first ones only shorten the dimension. */
enum { MAX_DIFFERENCES = 4 };

static Value diff(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *prepended = arg_optional(call, 3),
                 *appended = arg_optional(call, 4);
    const Tensor *given[] = {prepended, self, appended}, *parts[3];
    gint64 n = arg_constant(cx, call, 1);
    int n_parts = 0;

    require_min_rank(cx, self, 1, "self");
    require_at_least(cx, arg_number(call, 1), INT(0), "n");
    int dim = n == 0 && !prepended && !appended ? 0 : arg_dim(cx, call, 2, self);
    for (int i = 0; i < 3; i++) {
        if (!given[i])
            continue;
        require_rank(cx, given[i], self->rank, "what is prepended or appended");
        parts[n_parts++] = given[i];
    }
    const Tensor *result = n_parts > 1 ? tensor_cat(cx, (Tensors){parts, n_parts}, INT(dim)) : self;
    if (n == 0 && call->outs)
        require_same_dtype(cx, self, call->outs[0].tensor);
    if (n == 0)
        return tensor_value(tensor_clone(cx, self, call->outs ? FORMAT_CONTIGUOUS : FORMAT_PRESERVE));
    gint64 rounds = MIN(n, MAX_DIFFERENCES);
    if (rounds < n)
        result = tensor_slice(cx, result, dim, expr_int(cx, n - rounds), NULL, INT(1));
    for (gint64 i = 0; i < rounds && (i == 0 || result->sizes[dim] != INT(0)); i++)
        result = tensor_apply(cx, result->dtype == DTYPE_BOOL ? ELEMENT_XOR : ELEMENT_SUB,
                              tensor_slice(cx, result, dim, INT(1), NULL, INT(1)),
                              tensor_slice(cx, result, dim, NULL, INT(-1), INT(1)));
    return tensor_value(rounds < n ? contents_forget(cx, result) : result);
}

/* Matrices and images */

typedef struct {
    Snapshot source;
    Expr diagonal;
    bool upper;
} Triangle;

static Expr triangle_element(Context *cx, const void *data, const Expr *index)
{
    const Triangle *triangle = data;
    int last = triangle->source.layout->rank - 1;
    Expr above = expr_sub(cx, index[last], index[last - 1]),
         value = snapshot_element(cx, &triangle->source, index);
    Expr kept = (triangle->upper ? expr_ge : expr_le)(cx, above, triangle->diagonal);

    return value ? expr_select(cx, kept, value, expr_convert(cx, INT(0), expr_type(value))) : NULL;
}

static Value triangle(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *result = new_same_sizes(cx, self);
    Triangle data = {snapshot_of(self), arg_number(call, 1), variant_of(call)};

    require_min_rank(cx, self, 2, "self");
    if (has_contents(self))
        contents_define(cx, result, triangle_element, arena_copy(&cx->arena, &data, sizeof data));
    return tensor_value(result);
}

static const Tensor *embed_diagonal(Context *cx, const Tensor *t, Expr offset, Expr dim1, Expr dim2)
{
    require_min_rank(cx, t, 1, "self");
    int a = wrap_dim(cx, dim1, t->rank + 1), b = wrap_dim(cx, dim2, t->rank + 1);
    Expr side = expr_add(cx, t->sizes[t->rank - 1], expr_abs(cx, offset));
    Shape shape = {0};

    for (int d = 0, next = 0; d <= t->rank; d++)
        shape_push(cx, &shape, d == a || d == b ? side : t->sizes[next++]);
    const Tensor *result = new_contiguous(cx, t, shape_ints(&shape)),
                 *diagonal = tensor_diagonal(cx, result, offset, a, b);
    if (has_contents(t)) {
        contents_fill(cx, result, INT(0));
        contents_copy(cx, diagonal, t);
    }
    return result;
}

static Value diag_embed(Context *cx, const Call *call)
{
    return tensor_value(
        embed_diagonal(cx, arg_tensor(call, 0), arg_number(call, 1), arg_number(call, 2), arg_number(call, 3)));
}

static Value diag(Context *cx, const Call *call)
{
    const Tensor *self =
        variant_of(call) ? tensor_reshape(cx, arg_tensor(call, 0), INTS(INT(-1))) : arg_tensor(call, 0);

    require_rank_between(cx, self, 1, 2, "self");
    if (self->rank == 1)
        return tensor_value(embed_diagonal(cx, self, arg_number(call, 1), INT(0), INT(1)));
    return tensor_value(
        tensor_clone(cx, tensor_diagonal(cx, self, arg_number(call, 1), 0, 1), FORMAT_CONTIGUOUS));
}

/* [c*r*r, h, w] <-> [c, h*r, w*r] */
static Value pixel_shuffle(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Expr factor = arg_number(call, 1), area = expr_mul(cx, factor, factor);
    bool inverse = variant_of(call);
    Shape shape;

    require_min_rank(cx, self, 3, "self");
    require_positive(cx, factor, "the factor");
    shape_set(cx, &shape, sizes_of(self));
    if (self->rank == 5 && is_on_cpu(self) && numel_of(self) != INT(0))
        require_not_format(cx, self, FORMAT_CHANNELS_LAST_3D, "a batch of batches");

    Expr *image = &shape.at[self->rank - 3];
    image[0] =
        inverse ? expr_mul(cx, image[0], area) : divide_exactly(cx, image[0], area, "the number of channels");
    for (int i = 1; i < 3; i++)
        image[i] = inverse ? divide_exactly(cx, image[i], factor, "a side") : expr_mul(cx, image[i], factor);
    return tensor_value(new_suggested(cx, self, shape_ints(&shape)));
}

static Value channel_shuffle(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    require_min_rank(cx, self, 3, "self");
    require_positive(cx, arg_number(call, 1), "groups");
    divide_exactly(cx, self->sizes[1], arg_number(call, 1), "the number of channels");
    return tensor_value(numel_of(self) == INT(0) ? tensor_alias(cx, self)
                                                 : new_suggested(cx, self, sizes_of(self)));
}

const Row rearrange_rows[] = {
    {"repeat", repeat},
    {"tile", repeat, .variant = true},
    {"repeat_interleave.self_int", repeat_each},
    {"flip flipud prims::rev", flip, .variant = 0},
    {"fliplr", flip, .variant = 1},
    {"rot90", rot90},
    {"roll", roll},
    {"diff", diff, .flags = CASTS_TO_OUT},
    {"tril", triangle, .variant = false, .flags = MAY_OVERLAP},
    {"triu", triangle, .variant = true, .flags = MAY_OVERLAP},
    {"diag_embed", diag_embed},
    {"diag", diag},
    {"diagflat", diag, .variant = true},
    {"pixel_shuffle", pixel_shuffle},
    {"pixel_unshuffle", pixel_shuffle, .variant = true},
    {"channel_shuffle native_channel_shuffle", channel_shuffle},
    {NULL},
};
