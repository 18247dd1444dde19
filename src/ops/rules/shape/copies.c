/* Copies, casts, moves between devices, and writes that set every element. */
#include "ops/bind.h"
#include "ops/rules.h"
#include "tensor/identity.h"

const Layout *layout_like(Context *cx, const Tensor *t, MemoryFormat format)
{
    return format == FORMAT_PRESERVE ? layout_preserved(cx, t->layout)
                                     : layout_in_format(cx, sizes_of(t), format);
}

static void require_convertible(Context *cx, DType from, DType to)
{
    if (from != to && dtype_is_opaque(MAX(from, to)))
        fail_on_opaque_dtype(cx, MAX(from, to));
}

static const Tensor *copy_to(Context *cx, const Tensor *t, DType dtype, Device device, MemoryFormat format)
{
    require_convertible(cx, t->dtype, dtype);
    if (t->device.type == DEVICE_META && device.type != DEVICE_META && !cx->is_trace)
        refuse(cx, "a tensor on the meta device has no data to copy");
    const Layout *layout = layout_like(cx, t, format);
    return contents_copy(cx, tensor_new(cx, dtype, device, layout), t);
}

const Tensor *tensor_clone(Context *cx, const Tensor *t, MemoryFormat format)
{
    return copy_to(cx, t, t->dtype, t->device, format);
}

const Tensor *tensor_cast(Context *cx, const Tensor *t, DType dtype)
{
    return dtype == t->dtype ? t : copy_to(cx, t, dtype, t->device, FORMAT_PRESERVE);
}

const Tensor *tensor_contiguous(Context *cx, const Tensor *t, MemoryFormat format)
{
    Expr already = layout_is_contiguous(cx, t->layout, format == FORMAT_PRESERVE ? FORMAT_CONTIGUOUS : format);
    bool keeps = choose(cx, format == FORMAT_PRESERVE ? CONDITION_ASSUMED : CONDITION_LAYOUT, already);

    if (!keeps && format == FORMAT_PRESERVE)
        refuse(cx, "preserve_format has no meaning here");
    if (keeps && !cx->doubts)
        return t;
    Tensor *result = keeps ? tensor_alias(cx, t) : (Tensor *)tensor_clone(cx, t, format);
    bool is_open = decide(cx, already) == TRUTH_UNKNOWN;
    if (t->doubts || is_open)
        tensor_may_alias(result, t);
    result->is_packed = format == FORMAT_CONTIGUOUS && !keeps;
    bool is_row_major = format == FORMAT_CONTIGUOUS && t->offset == INT(0) && !(keeps && is_open);
    return is_row_major ? beyond_doubt(result) : result;
}

static Value clone(Context *cx, const Call *call)
{
    MemoryFormat format = arg_format(call, (MemoryFormat)variant_of(call));
    Tensor *copy = (Tensor *)tensor_clone(cx, arg_tensor(call, 0), format);

    return tensor_value(format == FORMAT_PRESERVE ? copy : beyond_doubt(copy));
}

static Value negated_copy(Context *cx, const Call *call)
{
    Tensor *view = tensor_alias(cx, arg_tensor(call, 0));

    view->is_negated = !view->is_negated;
    return tensor_value(beyond_doubt((Tensor *)tensor_clone(cx, view, FORMAT_CONTIGUOUS)));
}

static Value contiguous(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    const Tensor *result = tensor_contiguous(cx, self, arg_format(call, FORMAT_CONTIGUOUS));

    return tensor_value(tensor_may_be(cx, result, self, expr_bool(result->storage == self->storage)));
}

static Value to_copy(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    return tensor_value(copy_to(cx, self, arg_dtype(call, self->dtype), arg_device(call, self->device),
                                arg_format(call, FORMAT_PRESERVE)));
}

/* The tensor itself if nothing has to change. The variant is the dtype of a method such as chalf(). */
static Value to(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *like = arg_optional(call, 1) ? arg_tensor(call, 1) : self;
    DType dtype = arg_dtype(call, variant_of(call) ? (DType)variant_of(call) : like->dtype);
    Device device = arg_device(call, like->device);
    MemoryFormat format = arg_format(call, FORMAT_PRESERVE);

    if (dtype != self->dtype || !device_equal(device, self->device) ||
        value_flag(cx, arg_role(call, ROLE_COPY)))
        return tensor_value(copy_to(cx, self, dtype, device, format));
    if (format == FORMAT_PRESERVE)
        return call->args[0];
    const Tensor *result = layout_suggest_format(cx, self->layout) == format ? tensor_alias(cx, self)
                                                                             : tensor_clone(cx, self, format);
    if (result->doubts)
        tensor_may_alias(result, self);
    return tensor_value(tensor_may_be(cx, result, self, expr_bool(result->storage == self->storage)));
}

/* The kernel then returns before its checks, which only shows where the tensor is expanded. */
static bool is_copy_onto_itself(Context *cx, const Tensor *to, const Tensor *from)
{
    return to->storage == from->storage && !to->layout->row_major && to->offset == from->offset &&
           to->dtype == from->dtype && to->is_negated == from->is_negated &&
           to->is_conjugated == from->is_conjugated && !(to->doubts | from->doubts) &&
           ints_identical(layout_strides(to->layout), layout_strides(from->layout)) &&
           choose_usual(cx, CONDITION_ASSUMED, same_sizes(cx, sizes_of(to), sizes_of(from)));
}

const Tensor *tensor_copy_into(Context *cx, const Tensor *destination, const Tensor *source)
{
    if (destination == source || is_copy_onto_itself(cx, destination, source))
        return destination;
    require_convertible(cx, source->dtype, destination->dtype);
    require_broadcasts_to(cx, sizes_of(source), sizes_of(destination), "the source");
    require_no_overlap(cx, destination);
    return contents_copy(cx, destination, source);
}

static Value copy(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    /* The CPU's kernel converts first, and then negates. */
    if (self->is_negated != arg_tensor(call, 1)->is_negated && is_on_cpu(self) && numel_of(self) != INT(0))
        require_kernel(cx, self->dtype, NUMBERS | DTYPE_BIT(DTYPE_COMPLEX32));
    return tensor_value(tensor_copy_into(cx, call->op->written_params ? self : tensor_clone_strides(cx, self),
                                         arg_tensor(call, 1)));
}

static Value fill(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *source = arg_optional(call, 1);
    const Tensor *result = call->in_place ? self : new_preserved(cx, self, self->dtype);
    Value value = arg_given(call, 1) ? call->args[1] : number_value(INT(0));

    if (source) {
        require_rank(cx, source, 0, "the value");
        require_no_overlap(cx, result);
        return tensor_value(contents_copy(cx, result, source));
    }
    require_representable(cx, value, self->dtype);
    return tensor_value(contents_fill(cx, result, value.kind == VALUE_NUMBER ? value.number : NULL));
}

/* A tensor that is resized keeps its storage, which may have grown to an extent that nothing records. */
const Tensor *tensor_resize(Context *cx, const Tensor *t, const Layout *layout)
{
    /* The formula of an offset need not hold for an empty tensor, which this one may cease to be. */
    Expr offset = t->offset;

    if (expr_is_node(offset) && proves(cx, expr_eq(cx, numel_of(t), INT(0))))
        offset = tensor_exact_offset(cx, t);
    else if (expr_is_node(offset))
        condition_add_format(cx, expr_gt(cx, numel_of(t), INT(0)));
    t->storage->is_input = true;
    t->storage->contents = NULL;
    return tensor_view(cx, t, layout, offset);
}

static Value resize(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *like = arg_optional(call, 1);
    Ints sizes = like ? sizes_of(like) : arg_ints(call, 1);
    MemoryFormat format = arg_format(call, FORMAT_CONTIGUOUS);

    require_valid_sizes(cx, sizes);
    if (like && format == FORMAT_PRESERVE)
        format = layout_suggest_format(cx, like->layout);
    if (!call->op->written_params)
        self = tensor_clone(cx, self, FORMAT_PRESERVE);
    if (!arg_given(call, 2) && ints_identical(sizes_of(self), sizes))
        return tensor_value(self);

    /* Only the strides depend on whether the sizes turn out to be the same. */
    bool keeps_strides = !arg_given(call, 2) && !self->layout->row_major &&
                         choose(cx, CONDITION_LAYOUT, same_sizes(cx, sizes_of(self), sizes));
    const Tensor *resized = tensor_resize(
        cx, self, keeps_strides ? layout_new(cx, sizes, self->strides) : layout_in_format(cx, sizes, format));
    tensor_change(cx, self, resized);
    return tensor_value(resized);
}

static Value set_source(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *source = arg_tensor(call, 1);

    require_same_dtype(cx, self, source);
    const Tensor *result = tensor_alias(cx, source);
    if (call->op->written_params)
        tensor_change(cx, self, result);
    return tensor_value(result);
}

/* The functional forms of writes through a view: a copy of self with `source` in a part of it. */

static const Tensor *copy_storage(Context *cx, const Tensor *t)
{
    Tensor *result = new_like(cx, t, t->layout);

    result->offset = t->offset;
    result->is_tentative = t->is_tentative;
    result->storage->is_input = t->storage->is_input || t != t->storage->base;
    result->storage->contents = t->storage->contents;
    return result;
}

const Tensor *tensor_clone_strides(Context *cx, const Tensor *t)
{
    if (is_unresolved(t))
        return tensor_clone(cx, t, FORMAT_PRESERVE);
    for (int d = 0; d < t->rank; d++)
        if (t->strides[d] == INT(0) && choose(cx, CONDITION_LAYOUT, expr_gt(cx, t->sizes[d], INT(1))))
            return tensor_clone(cx, t, FORMAT_PRESERVE);
    return copy_storage(cx, t);
}

static Value scatter_into(Context *cx, const Tensor *result, const Tensor *part, const Tensor *source)
{
    require_sizes(cx, source, sizes_of(part), "src");
    require_no_overlap(cx, part);
    contents_copy(cx, part, source);
    return tensor_value(result);
}

/* The result is a copy of self, or for a backward operator zeros of the given sizes. */
static const Tensor *scatter_base(Context *cx, const Call *call, const Tensor **source)
{
    const Tensor *first = arg_tensor(call, 0);

    *source = arg_optional(call, 1);
    if (*source)
        return tensor_clone_strides(cx, first);
    *source = first;
    require_valid_sizes(cx, arg_ints(call, 1));
    return contents_fill(cx, new_contiguous(cx, first, arg_ints(call, 1)), INT(0));
}

enum { SLICE, SELECT, DIAGONAL, STRIDED };

static Value view_scatter(Context *cx, const Call *call)
{
    const Tensor *source, *result = scatter_base(cx, call, &source), *part;

    if (variant_of(call) == SLICE)
        part = tensor_slice(cx, result, arg_dim(cx, call, 2, result), arg_number(call, 3), arg_number(call, 4),
                            arg_number(call, 5));
    else if (variant_of(call) == SELECT)
        part = tensor_select(cx, result, arg_dim(cx, call, 2, result), arg_number(call, 3));
    else if (variant_of(call) == DIAGONAL)
        part = tensor_diagonal(cx, result, arg_number(call, 2), arg_dim(cx, call, 3, result),
                               arg_dim(cx, call, 4, result));
    else
        part = tensor_as_strided(cx, result, arg_ints(call, 2), arg_ints(call, 3), arg_number(call, 4));
    if (source != arg_tensor(call, 0) || arg_optional(call, 1))
        return scatter_into(cx, result, part, source);
    tensor_copy_into(cx, part, source);
    return tensor_value(result);
}

/* With `wrap`, the diagonal of a tall matrix starts again after each square and one more row. */
static Value fill_diagonal(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *diagonal = self;

    require_min_rank(cx, self, 2, "self");
    require_representable(cx, call->args[1], self->dtype);
    for (int d = 1; d < self->rank && self->rank > 2; d++)
        require_equal(cx, self->sizes[0], self->sizes[d], "the sides");
    while (diagonal->rank > 1)
        diagonal = tensor_diagonal(cx, diagonal, INT(0), 0, 1);
    if (arg_flag(cx, call, 2))
        contents_forget(cx, self);
    else
        contents_fill(cx, diagonal, arg_number(call, 1));
    return call->args[0];
}

static Value lazy_clone(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    return tensor_value(is_unresolved(self) ? tensor_clone(cx, self, FORMAT_PRESERVE) : copy_storage(cx, self));
}

static Value reshape_copy(Context *cx, const Call *call)
{
    return tensor_value(
        tensor_view_as(cx, tensor_clone(cx, arg_tensor(call, 0), FORMAT_CONTIGUOUS), arg_ints(call, 1)));
}

static Value unfold_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0);
    Ints sizes = arg_ints(call, 1);

    require_valid_sizes(cx, sizes);
    require_positive(cx, arg_number(call, 4), "step");
    wrap_dim(cx, arg_number(call, 2), sizes.n);
    return tensor_value(new_contiguous(cx, grad, sizes));
}

const Row copies_rows[] = {
    {"clone", clone, .variant = FORMAT_PRESERVE, .flags = MOVES_BYTES},
    {"lift_fresh_copy", clone, .variant = FORMAT_CONTIGUOUS, .flags = MOVES_BYTES},
    {"_neg_view_copy", negated_copy, NUMBERS},
    {"_lazy_clone", lazy_clone},
    {"_reshape_copy", reshape_copy},
    {"contiguous", contiguous},
    {"_to_copy", to_copy, .flags = MOVES_BYTES | TAKES_NUMBERS},
    {"to.* type_as", to, .flags = MIXES_DEVICES | TAKES_NUMBERS},
    {"chalf", to, .variant = DTYPE_COMPLEX32},
    {"copy copy_", copy, .flags = MOVES_BYTES | MIXES_DEVICES | TAKES_NUMBERS},
    {"fill.* zero", fill, .flags = MIXES_DEVICES | MAY_OVERLAP},
    {"fill_diagonal_", fill_diagonal},
    {"resize resize_ resize_as resize_as_", resize, .flags = MIXES_DEVICES, .effects = EFFECT_UNINITIALISED},
    {"set.source_Tensor set_.source_Tensor", set_source},
    {"slice_scatter slice_backward", view_scatter, .variant = SLICE, OUT_IS_CONTIGUOUS},
    {"select_scatter select_backward", view_scatter, .variant = SELECT, OUT_IS_CONTIGUOUS},
    {"diagonal_scatter diagonal_backward", view_scatter, .variant = DIAGONAL, OUT_IS_CONTIGUOUS},
    {"as_strided_scatter", view_scatter, .variant = STRIDED, OUT_IS_CONTIGUOUS},
    {"unfold_backward", unfold_backward},
    {NULL},
};
