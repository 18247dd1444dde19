/* The same elements in the same order, with other sizes. */
#include "ops/rules.h"

/* Fills in the -1, and requires the number of elements to stay. */
static Ints infer_sizes(Context *cx, Ints wanted, Expr numel, Shape *shape)
{
    Expr known = INT(1);
    int open = -1;

    shape_set(cx, shape, wanted);
    for (int d = wanted.n - 1; d >= 0; d--) {
        if (!is_minus_one(cx, wanted.at[d], wanted))
            known = expr_mul(cx, known, wanted.at[d]);
        else if (open >= 0)
            refuse(cx, "%I has more than one -1", wanted);
        else
            open = d;
    }
    if (open >= 0) {
        require(cx, expr_gt(cx, known, INT(0)), "the -1 in %I could be anything, since another size is 0",
                wanted);
        shape->at[open] = expr_floordiv(cx, numel, known);
        known = expr_mul(cx, known, shape->at[open]);
    }
    require(cx, expr_eq(cx, known, numel), "sizes %I do not hold %E elements", wanted, numel);
    return shape_ints(shape);
}

static bool may_be_expanded(const Tensor *t)
{
    for (int d = 0; d < t->rank; d++)
        if (t->strides[d] == INT(0))
            return true;
    return t->may_be_expanded;
}

static Tensor *view_with(Context *cx, const Tensor *t, Ints sizes)
{
    const Layout *general = layout_general_view(cx, t->layout, sizes);
    Tensor *view = tensor_view(cx, t, general ? general : layout_view(cx, t->layout, sizes), t->offset);

    if (!general) {
        view->is_tentative = true;
        view->may_be_expanded = may_be_expanded(t);
    }
    return view;
}

/* Such a view suits any strides. */
static bool only_splits(Context *cx, Ints old, Ints sizes)
{
    int next = 0;

    for (int d = 0; d < old.n; d++) {
        Expr taken = INT(1);

        while (taken != old.at[d] && next < sizes.n)
            taken = expr_mul(cx, taken, sizes.at[next++]);
        if (taken != old.at[d])
            return false;
    }
    return true;
}

const Tensor *tensor_view_as(Context *cx, const Tensor *t, Ints wanted)
{
    Shape shape;
    Ints sizes = infer_sizes(cx, wanted, numel_of(t), &shape);
    Expr viewable = layout_viewable(cx, t->layout, sizes);

    /* In the other memory format the view has the same sizes or raises, which is not worth batch size 1. */
    bool is_proved = proves(cx, viewable);
    Doubts doubts = is_proved ? t->doubts & ~cx->format_doubts : t->doubts;

    if (!is_proved || (doubts && !t->is_packed && !only_splits(cx, sizes_of(t), sizes))) {
        conditions_promote(cx, doubts);
        require(cx, viewable, "sizes %I with strides %I cannot be viewed as %I; reshape would copy them",
                sizes_of(t), layout_strides(t->layout), sizes);
    }

    Tensor *result = (Tensor *)view_with(cx, t, sizes);

    result->is_packed = t->is_packed;
    return result;
}

const Tensor *tensor_reshape(Context *cx, const Tensor *t, Ints wanted)
{
    Shape shape;
    Ints sizes = infer_sizes(cx, wanted, numel_of(t), &shape);
    Expr viewable = layout_viewable(cx, t->layout, sizes);
    Tensor *result = view_with(
        cx, choose(cx, CONDITION_LAYOUT, viewable) ? t : tensor_clone(cx, t, FORMAT_CONTIGUOUS), sizes);

    if (t->doubts || decide(cx, viewable) == TRUTH_UNKNOWN)
        tensor_may_alias(result, t);
    result->may_be_expanded |= result->doubts && may_be_expanded(t);
    return result;
}

const Tensor *flat_copy(Context *cx, const Tensor *t)
{
    const Tensor *copy = tensor_clone(cx, t, FORMAT_CONTIGUOUS);
    return tensor_view(cx, copy, layout_contiguous(cx, INTS(numel_of(t))), INT(0));
}

const Tensor *tensor_flatten(Context *cx, const Tensor *t, int first, int last)
{
    Shape shape;

    if (t->rank == 0)
        return tensor_reshape(cx, t, INTS(INT(1)));
    if (first > last)
        refuse(cx, "start_dim %d comes after end_dim %d", first, last);
    if (first == last)
        return t;
    shape_set(cx, &shape, sizes_between(t, 0, first));
    shape_push(cx, &shape, expr_product(cx, sizes_between(t, first, last + 1)));
    shape_extend(cx, &shape, sizes_between(t, last + 1, t->rank));
    return tensor_reshape(cx, t, shape_ints(&shape));
}

/* A list of sizes, or a tensor that has them. */
static Ints wanted_sizes(const Call *call)
{
    return arg_optional(call, 1) ? sizes_of(arg_tensor(call, 1)) : arg_ints(call, 1);
}

static Value view(Context *cx, const Call *call)
{
    return tensor_value(tensor_view_as(cx, arg_tensor(call, 0), wanted_sizes(call)));
}

static Value reshape(Context *cx, const Call *call)
{
    return tensor_value(tensor_reshape(cx, arg_tensor(call, 0), wanted_sizes(call)));
}

static Value flatten(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    return tensor_value(tensor_flatten(cx, self, arg_dim(cx, call, 1, self), arg_dim(cx, call, 2, self)));
}

static Value ravel(Context *cx, const Call *call)
{
    const Tensor *self = tensor_contiguous(cx, arg_tensor(call, 0), FORMAT_CONTIGUOUS);
    Tensor *view = tensor_view(cx, self, layout_contiguous(cx, INTS(numel_of(self))), self->offset);

    view->is_tentative |= !proves(cx, layout_is_contiguous(cx, self->layout, FORMAT_CONTIGUOUS));
    return tensor_value(view);
}

static Value unflatten(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Shape inner, shape;

    require_min_rank(cx, self, 1, "self");
    if (call->args[2].n == 0)
        refuse(cx, "sizes is empty");
    int dim = arg_dim(cx, call, 1, self);
    shape_set(cx, &shape, sizes_between(self, 0, dim));
    shape_extend(cx, &shape, infer_sizes(cx, arg_ints(call, 2), self->sizes[dim], &inner));
    shape_extend(cx, &shape, sizes_between(self, dim + 1, self->rank));
    return tensor_value(tensor_view_as(cx, self, shape_ints(&shape)));
}

const Row reshape_rows[] = {
    {"view _unsafe_view view_as", view, .flags = MIXES_DEVICES | NEEDS_STRIDES},
    {"reshape reshape_as", reshape, .flags = MIXES_DEVICES},
    {"flatten.using_ints", flatten},
    {"ravel", ravel},
    {"unflatten.int", unflatten},
    {NULL},
};
