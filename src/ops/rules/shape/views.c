/* Views that rearrange, add or repeat dimensions. */
#include "ops/rules/kernels.h"
#include "tensor/identity.h"

/* A view under construction. */
typedef struct {
    Shape sizes;
    Expr strides[MAX_RANK];
} Geometry;

static void geometry_push(Context *cx, Geometry *geometry, Expr size, Expr stride)
{
    shape_push(cx, &geometry->sizes, size);
    geometry->strides[geometry->sizes.n - 1] = stride;
}

/* Starts with t's dimensions, less the dropped ones. */
static void geometry_init(Context *cx, Geometry *geometry, const Tensor *t, DimSet dropped)
{
    geometry->sizes.n = 0;
    for (int d = 0; d < t->rank; d++)
        if (!dim_in(d, dropped))
            geometry_push(cx, geometry, t->sizes[d], t->strides[d]);
}

static Tensor *geometry_view(Context *cx, const Geometry *geometry, const Tensor *t, Expr offset)
{
    return tensor_view(cx, t, layout_new(cx, shape_ints(&geometry->sizes), geometry->strides), offset);
}

static Value alias(Context *cx, const Call *call)
{
    return tensor_value(tensor_alias(cx, arg_tensor(call, 0)));
}

static Value same_tensor(Context *cx, const Call *call)
{
    return call->args[0];
}

/* Order */

const Tensor *tensor_permute(Context *cx, const Tensor *t, const int *order)
{
    Expr sizes[MAX_RANK], strides[MAX_RANK];

    for (int d = 0; d < t->rank; d++) {
        sizes[d] = t->sizes[order[d]];
        strides[d] = t->strides[order[d]];
    }
    return tensor_view(cx, t, layout_new(cx, (Ints){sizes, t->rank}, strides), t->offset);
}

const Tensor *tensor_transpose(Context *cx, const Tensor *t, int a, int b)
{
    int order[MAX_RANK];

    for (int d = 0; d < t->rank; d++)
        order[d] = d == a ? b : d == b ? a : d;
    return tensor_permute(cx, t, order);
}

static Value permute(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Ints dims = arg_ints(call, 1);
    int order[MAX_RANK];

    require_length(cx, dims, self->rank, "dims");
    wrap_dims(cx, dims, self->rank);
    for (int d = 0; d < self->rank; d++)
        order[d] = wrap_dim(cx, dims.at[d], self->rank);
    return tensor_value(tensor_permute(cx, self, order));
}

static Value transpose(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    return tensor_value(tensor_transpose(cx, self, arg_dim(cx, call, 1, self), arg_dim(cx, call, 2, self)));
}

enum { AT_MOST_2D = 1, NOT_1D = 2, CONJUGATES = 4 };

/* t, mT, mH and H: the last two dimensions swap. */
static Value transpose_matrices(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    int variant = variant_of(call);

    require_rank_between(cx, self, variant & NOT_1D && self->rank ? 2 : 0, variant & AT_MOST_2D ? 2 : MAX_RANK,
                         "self");
    Tensor *result = (Tensor *)tensor_transpose(cx, self, MAX(self->rank - 2, 0), MAX(self->rank - 1, 0));
    result->is_conjugated ^= variant & CONJUGATES && dtype_is_complex(self->dtype);
    return tensor_value(result);
}

static Value reverse_dims(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    int order[MAX_RANK];

    for (int d = 0; d < self->rank; d++)
        order[d] = self->rank - 1 - d;
    return tensor_value(tensor_permute(cx, self, order));
}

/* One int or a list of them. */
static Ints arg_as_ints(const Call *call, int i)
{
    return call->args[i].kind == VALUE_NUMBER ? (Ints){&call->args[i].number, 1} : arg_ints(call, i);
}

static Value movedim(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Ints from = arg_as_ints(call, 1), to = arg_as_ints(call, 2);
    DimSet moved = wrap_dims(cx, from, self->rank), taken = wrap_dims(cx, to, self->rank);
    int order[MAX_RANK], next = 0;

    require_length(cx, to, from.n, "destination");
    for (int i = 0; i < from.n; i++)
        order[wrap_dim(cx, to.at[i], self->rank)] = wrap_dim(cx, from.at[i], self->rank);
    for (int d = 0; d < self->rank; d++) {
        if (dim_in(d, taken))
            continue;
        while (dim_in(next, moved))
            next++;
        order[d] = next++;
    }
    return tensor_value(tensor_permute(cx, self, order));
}

/* Dimensions of length 1 */

const Tensor *tensor_unsqueeze(Context *cx, const Tensor *t, int dim)
{
    Geometry geometry;

    geometry.sizes.n = 0;
    for (int d = 0; d <= t->rank; d++) {
        if (d == dim)
            geometry_push(cx, &geometry, INT(1),
                          d < t->rank ? expr_mul(cx, t->sizes[d], t->strides[d]) : INT(1));
        if (d < t->rank)
            geometry_push(cx, &geometry, t->sizes[d], t->strides[d]);
    }
    return geometry_view(cx, &geometry, t, t->offset);
}

const Tensor *tensor_drop_dims(Context *cx, const Tensor *t, DimSet dims)
{
    Geometry geometry;

    geometry_init(cx, &geometry, t, dims);
    return geometry_view(cx, &geometry, t, t->offset);
}

static Value unsqueeze(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    return tensor_value(tensor_unsqueeze(cx, self, wrap_dim(cx, arg_number(call, 1), self->rank + 1)));
}

static Value squeeze(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    DimSet dims = arg_given(call, 1) ? wrap_dims(cx, arg_as_ints(call, 1), self->rank) : ~(DimSet)0;

    for (int d = 0; d < self->rank; d++)
        if (dim_in(d, dims) && !choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, self->sizes[d], INT(1))))
            dims &= ~((DimSet)1 << d);
    return tensor_value(tensor_drop_dims(cx, self, dims));
}

const Tensor *tensor_at_least(Context *cx, const Tensor *t, int rank)
{
    while (t->rank < rank)
        t = tensor_unsqueeze(cx, t, t->rank == 2 ? 2 : 0);
    return t;
}

static Value at_least(Context *cx, const Call *call)
{
    if (call->args[0].kind == VALUE_TENSOR)
        return tensor_value(tensor_at_least(cx, arg_tensor(call, 0), variant_of(call)));

    Tensors tensors = arg_tensors(cx, call, 0);
    for (int i = 0; i < tensors.n; i++)
        tensors.at[i] = tensor_at_least(cx, tensors.at[i], variant_of(call));
    return tensors_value(cx, tensors.at, tensors.n);
}

/* Broadcasting */

bool is_minus_one(Context *cx, Expr size, Ints sizes)
{
    require(cx, expr_ge(cx, size, INT(-1)), "the size %E in %I is negative", size, sizes);
    return choose_rare(cx, CONDITION_ASSUMED, expr_lt(cx, size, INT(0)));
}

/* Whether each stride is greater than the next, or spans its dimension. Zeros do not count. */
static bool strides_nest(Context *cx, const Layout *layout)
{
    Expr outer = NULL;

    for (int d = 0; d < layout->rank && !layout->row_major; d++) {
        Expr stride = layout->strides[d];

        if (stride == INT(0))
            continue;
        if (outer && !proves(cx, expr_ge(cx, outer, expr_mul(cx, stride, layout->sizes[d]))) &&
            !proves(cx, expr_gt(cx, outer, stride)))
            return false;
        outer = stride;
    }
    return true;
}

/* A dimension that is "expanded" from 1 to 1 keeps its stride. Elementwise kernels sort by that stride too, and
 * if it is out of order it can carry along another dimension, whose stride of 0 gives it no place. */
static bool ones_could_tip(Context *cx, const Tensor *t, Ints sizes)
{
    int n_expanded = 0;

    for (int d = 0, own = t->rank - sizes.n; d < sizes.n && !t->layout->row_major; d++, own++)
        n_expanded +=
            sizes.at[d] != INT(1) && (own < 0 || t->sizes[own] == INT(1) || t->strides[own] == INT(0));
    return n_expanded > 1 && !strides_nest(cx, t->layout);
}

const Tensor *tensor_expand(Context *cx, const Tensor *t, Ints sizes)
{
    Geometry geometry;
    int added = sizes.n - t->rank;
    bool is_tentative = false, may_be_expanded = false;

    if (added < 0)
        refuse(cx, "a tensor with sizes %I cannot be expanded to the fewer sizes %I", sizes_of(t), sizes);

    bool ones_matter = ones_could_tip(cx, t, sizes);

    shape_set(cx, &geometry.sizes, sizes);
    for (int d = sizes.n - 1; d >= 0; d--) {
        Expr size = d >= added ? t->sizes[d - added] : INT(1), *wanted = &geometry.sizes.at[d];
        geometry.strides[d] = d >= added ? t->strides[d - added]
                              : t->rank  ? expr_mul(cx, wanted[1], geometry.strides[d + 1])
                                         : INT(0);
        if (*wanted == size)
            continue;
        if (d < added)
            require_valid_sizes(cx, (Ints){wanted, 1});
        else if (is_minus_one(cx, *wanted, sizes))
            *wanted = size;
        Expr equal = size == INT(1) && !ones_matter ? expr_bool(*wanted == size) : expr_eq(cx, size, *wanted);
        require(cx, expr_or(cx, equal, expr_eq(cx, size, INT(1))),
                "sizes %I cannot be expanded to %I: %E is neither %E nor 1", sizes_of(t), sizes, size, *wanted);
        bool keeps = (size == INT(1) ? choose_rare : choose_usual)(cx, CONDITION_LAYOUT, equal);
        if (!keeps)
            geometry.strides[d] = INT(0);
        if (expr_is_node(equal) && (keeps || size != INT(1)) &&
            !proves(cx, keeps ? equal : expr_eq(cx, size, INT(1)))) {
            is_tentative = true;
            may_be_expanded |= keeps;
        }
    }
    Tensor *view = geometry_view(cx, &geometry, t, t->offset);
    view->is_tentative |= is_tentative;
    view->may_be_expanded |= may_be_expanded;
    /* A dimension that turns out to stay at length 1 keeps its stride. */
    for (int d = 0; d < sizes.n; d++)
        if (view->strides[d] == INT(0) && expr_is_node(view->sizes[d]))
            layout_limit_exactness(cx, view->layout, expr_ne(cx, view->sizes[d], INT(1)));
    return view;
}

static Value expand(Context *cx, const Call *call)
{
    const Tensor *other = arg_optional(call, 1);
    return tensor_value(tensor_expand(cx, arg_tensor(call, 0), other ? sizes_of(other) : arg_ints(call, 1)));
}

static Value broadcast_tensors(Context *cx, const Call *call)
{
    Tensors tensors = arg_tensors(cx, call, 0);
    Shape shape = {0};

    for (int i = 0; i < tensors.n; i++)
        broadcast_into(cx, &shape, sizes_of(tensors.at[i]));
    for (int i = 0; i < tensors.n; i++) {
        const Tensor *t = tensors.at[i];

        tensors.at[i] = tensor_may_be(cx, tensor_expand(cx, t, shape_ints(&shape)), t,
                                      same_sizes(cx, sizes_of(t), shape_ints(&shape)));
    }
    return tensors_value(cx, tensors.at, tensors.n);
}

static Value meshgrid(Context *cx, const Call *call)
{
    Tensors tensors = arg_tensors(cx, call, 0);
    bool swaps =
        arg_given(call, 1) && require_choice(cx, arg_string(call, 1), "ij xy", "indexing") && tensors.n > 1;
    Shape grid = {0}, line;

    if (tensors.n == 0)
        refuse(cx, "the list of tensors is empty");
    for (int i = 0; i < tensors.n; i++) {
        require_same_dtype(cx, tensors.at[0], tensors.at[i]);
        require_rank_between(cx, tensors.at[i], 0, 1, "each tensor");
        shape_push(cx, &grid, numel_of(tensors.at[swaps && i < 2 ? 1 - i : i]));
    }
    for (int i = 0; i < tensors.n; i++) {
        line.n = 0;
        for (int d = 0; d < tensors.n; d++)
            shape_push(cx, &line, d == (swaps && i < 2 ? 1 - i : i) ? grid.at[d] : INT(1));
        tensors.at[i] =
            tensor_expand(cx, tensor_view_as(cx, tensors.at[i], shape_ints(&line)), shape_ints(&grid));
    }
    return tensors_value(cx, tensors.at, tensors.n);
}

/* Other strides */

const Tensor *tensor_diagonal(Context *cx, const Tensor *t, Expr offset, int a, int b)
{
    Expr right = expr_max(cx, offset, INT(0)), down = expr_max(cx, expr_neg(cx, offset), INT(0));
    Geometry geometry;

    if (a == b)
        refuse(cx, "both dimensions of the diagonal are %d", a);
    Expr length = expr_min(cx, expr_sub(cx, t->sizes[a], down), expr_sub(cx, t->sizes[b], right));
    Expr skipped = expr_add(cx, expr_mul(cx, down, t->strides[a]), expr_mul(cx, right, t->strides[b]));
    geometry_init(cx, &geometry, t, (DimSet)1 << a | (DimSet)1 << b);
    geometry_push(cx, &geometry, expr_max(cx, length, INT(0)), expr_add(cx, t->strides[a], t->strides[b]));
    skipped = expr_select(cx, expr_gt(cx, length, INT(0)), skipped, INT(0));
    return geometry_view(cx, &geometry, t, expr_add(cx, t->offset, skipped));
}

static Value diagonal(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    return tensor_value(
        tensor_diagonal(cx, self, arg_number(call, 1), arg_dim(cx, call, 2, self), arg_dim(cx, call, 3, self)));
}

static Value unfold(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    int dim = arg_dim(cx, call, 1, self);
    Expr size = arg_number(call, 2), step = arg_number(call, 3);
    Geometry geometry;

    require(cx, expr_between(cx, INT(0), size, size_at(self, dim)),
            "a window of %E does not fit in a dimension of %E", size, size_at(self, dim));
    require_positive(cx, step, "step");
    geometry_init(cx, &geometry, self, 0);
    geometry_push(cx, &geometry, size, self->rank ? self->strides[dim] : INT(1));
    if (self->rank > 0) {
        geometry.sizes.at[dim] =
            expr_add(cx, expr_floordiv(cx, expr_sub(cx, self->sizes[dim], size), step), INT(1));
        geometry.strides[dim] = expr_mul(cx, self->strides[dim], step);
    }
    return tensor_value(geometry_view(cx, &geometry, self, self->offset));
}

Expr extent_of(Context *cx, const Layout *layout, Expr offset)
{
    for (int d = 0; d < layout->rank; d++)
        offset = expr_add(cx, offset, expr_mul(cx, expr_sub(cx, layout->sizes[d], INT(1)), layout->strides[d]));
    return expr_add(cx, offset, INT(1));
}

const Layout *checked_layout(Context *cx, Ints sizes, Ints strides)
{
    require_length(cx, strides, sizes.n, "stride");
    require_valid_sizes(cx, sizes);
    for (int d = 0; d < strides.n; d++)
        require_at_least(cx, strides.at[d], INT(0), "a stride");
    return layout_new(cx, sizes, strides.at);
}

const Tensor *tensor_as_strided(Context *cx, const Tensor *t, Ints sizes, Ints strides, Expr offset)
{
    const Layout *layout = checked_layout(cx, sizes, strides);
    const Tensor *base = t->storage->base;

    conditions_promote(cx, t->doubts);
    offset = offset ? offset : t->offset;
    require_at_least(cx, offset, INT(0), "storage_offset");
    if (!t->storage->is_input && base->dtype == t->dtype) {
        Expr needed = extent_of(cx, layout, offset), held = extent_of(cx, base->layout, base->offset);

        held = expr_select(cx, expr_eq(cx, numel_of(base), INT(0)), INT(0), held);
        require(cx, expr_or(cx, expr_le(cx, needed, held), expr_eq(cx, layout->numel, INT(0))),
                "the view reaches %E elements into a storage of %E", needed, held);
    }
    return tensor_view(cx, t, layout, offset);
}

static Value as_strided(Context *cx, const Call *call)
{
    return tensor_value(tensor_as_strided(cx, arg_tensor(call, 0), arg_ints(call, 1), arg_ints(call, 2),
                                          arg_given(call, 3) ? arg_number(call, 3) : NULL));
}

/* Other dtypes */

/* A stride or offset counted in elements of another width. */
static Expr rescale(Context *cx, Expr count, int from_bytes, int to_bytes, const char *what)
{
    Expr bytes = expr_mul(cx, count, INT(from_bytes));

    require(cx, expr_eq(cx, expr_mod(cx, bytes, INT(to_bytes)), INT(0)), "%s is %E, which %d does not divide",
            what, count, to_bytes / from_bytes);
    return expr_floordiv(cx, bytes, INT(to_bytes));
}

/* The last dimension of `geometry`, in t's elements, takes up the change of width. */
static const Tensor *reinterpret(Context *cx, const Tensor *t, Geometry *geometry, DType dtype)
{
    int from = dtype_bytes(t->dtype), to = dtype_bytes(dtype), last = geometry->sizes.n - 1;

    if (from != to) {
        conditions_promote(cx, t->doubts);
        require_equal(cx, geometry->strides[last], INT(1), "the last stride and 1");
        /* Rows without elements are a stride of 1 apart, whatever their formula says. */
        if (from < to && last > 0 && t->layout->row_major && geometry->strides[last - 1] == t->sizes[last])
            require_at_least(cx, t->sizes[last], INT(1), "the last size");
        geometry->sizes.at[last] = rescale(cx, geometry->sizes.at[last], from, to, "the last size");
        for (int d = 0; d < last; d++)
            geometry->strides[d] = rescale(cx, geometry->strides[d], from, to, "a stride");
    }
    Expr offset = from < to ? tensor_exact_offset(cx, t) : t->offset;
    Tensor *view = geometry_view(cx, geometry, t, rescale(cx, offset, from, to, "the offset"));
    view->dtype = dtype;
    view->is_conjugated = false;
    return view;
}

static Value view_dtype(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    DType dtype = arg_dtype(call, self->dtype);
    Geometry geometry;

    if (is_unresolved(self))
        refuse(cx, "the tensor's conjugation or negation is not resolved");
    if (dtype_bytes(dtype) != dtype_bytes(self->dtype))
        require_min_rank(cx, self, 1, "a tensor that is viewed with another width");
    geometry_init(cx, &geometry, self, 0);
    return tensor_value(reinterpret(cx, self, &geometry, dtype));
}

const Tensor *tensor_as_real(Context *cx, const Tensor *t)
{
    Geometry geometry;

    if (!dtype_is_complex(t->dtype))
        refuse(cx, "the tensor must be complex, but is %s", dtype_name(t->dtype));
    geometry_init(cx, &geometry, t, 0);
    geometry_push(cx, &geometry, INT(1), INT(1));
    return reinterpret(cx, t, &geometry, dtype_to_real(t->dtype));
}

static Value view_as_real(Context *cx, const Call *call)
{
    if (arg_tensor(call, 0)->is_conjugated)
        refuse(cx, "the tensor's conjugation is not resolved");
    return tensor_value(tensor_as_real(cx, arg_tensor(call, 0)));
}

static Value view_as_complex(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Geometry geometry;

    require_min_rank(cx, self, 1, "self");
    require_equal(cx, self->sizes[self->rank - 1], INT(2), "the last size and 2");
    geometry_init(cx, &geometry, self, 0);
    for (int d = 0; d < self->rank - 1; d++) {
        geometry.strides[d] = expr_mul(cx, expr_floordiv(cx, self->strides[d], INT(2)), INT(2));
        Expr fits = expr_or(cx, expr_eq(cx, geometry.strides[d], self->strides[d]),
                            expr_eq(cx, self->sizes[d], INT(1)));
        if (!proves(cx, fits))
            require_strides(cx, self, fits, "self", "strided by whole pairs");
    }
    const Tensor *pairs = reinterpret(cx, self, &geometry, dtype_to_complex(self->dtype));
    return tensor_value(tensor_drop_dims(cx, pairs, (DimSet)1 << (self->rank - 1)));
}

static Value real_or_imag(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    if (variant_of(call) == 0 && !dtype_is_complex(self->dtype))
        return call->args[0];
    Tensor *part = (Tensor *)tensor_select(cx, tensor_as_real(cx, self), self->rank, INT(variant_of(call)));
    part->is_negated ^= variant_of(call) == 1 && self->is_conjugated;
    return tensor_value(part);
}

const Tensor *tensor_conjugate(Context *cx, const Tensor *t)
{
    Tensor *view = tensor_alias(cx, t);

    view->is_conjugated ^= dtype_is_complex(view->dtype);
    return view;
}

static Value conjugate(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    return tensor_value(dtype_is_complex(self->dtype) ? tensor_conjugate(cx, self) : self);
}

static Value lift(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    return tensor_value(is_unresolved(self) ? tensor_clone(cx, self, FORMAT_PRESERVE) : self);
}

static Value resolve_conj(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    return tensor_value(self->is_conjugated ? tensor_clone(cx, self, FORMAT_PRESERVE) : self);
}

static Value negate(Context *cx, const Call *call)
{
    Tensor *view = tensor_alias(cx, arg_tensor(call, 0));

    if (view->dtype == DTYPE_BOOL)
        context_fail(cx, ERROR_UNSUPPORTED,
                     "a negated view of bool is not supported, as no kernel can read it");
    view->is_negated = !view->is_negated;
    return tensor_value(view);
}

static Value resolve_neg(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    return tensor_value(self->is_negated ? tensor_clone(cx, self, FORMAT_PRESERVE) : self);
}

const Row views_rows[] = {
    {"alias detach", alias},
    {"lift_fresh", same_tensor},
    {"positive", same_tensor, ANY_DTYPE & ~BOOLS},
    {"permute prims::transpose", permute},
    {"transpose.int swapaxes swapdims", transpose},
    {"t", transpose_matrices, .variant = AT_MOST_2D},
    {"mT", transpose_matrices, .variant = NOT_1D},
    {"mH adjoint", transpose_matrices, .variant = NOT_1D | CONJUGATES},
    {"matrix_H", transpose_matrices, .variant = AT_MOST_2D | NOT_1D | CONJUGATES},
    {"numpy_T", reverse_dims},
    {"movedim.* moveaxis.*", movedim},
    {"unsqueeze", unsqueeze},
    {"squeeze.*", squeeze},
    {"atleast_1d.*", at_least, .variant = 1, MIXES_DEVICES},
    {"atleast_2d.*", at_least, .variant = 2, MIXES_DEVICES},
    {"atleast_3d.*", at_least, .variant = 3, MIXES_DEVICES},
    {"expand expand_as broadcast_to", expand, .flags = MIXES_DEVICES},
    {"broadcast_tensors", broadcast_tensors, .flags = MIXES_DEVICES},
    {"meshgrid.*", meshgrid},
    {"diagonal linalg_diagonal", diagonal},
    {"unfold", unfold},
    {"as_strided _reshape_alias", as_strided},
    {"view.dtype", view_dtype},
    {"view_as_real", view_as_real},
    {"view_as_complex", view_as_complex, FULL_FLOATS | DTYPE_BIT(DTYPE_FLOAT16), F32_ON_CPU},
    {"real", real_or_imag, .variant = 0},
    {"imag", real_or_imag, .variant = 1},
    {"conj", conjugate},
    {"_conj", conjugate, COMPLEXES | DTYPE_BIT(DTYPE_COMPLEX32)},
    {"resolve_conj", resolve_conj},
    {"lift", lift},
    {"_neg_view", negate},
    {"resolve_neg", resolve_neg},
    {NULL},
};
