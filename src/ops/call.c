/* What all operators have in common, and the forms that are derived from a functional rule. */
#include "ops/call.h"
#include "ops/arguments.h"
#include "ops/bind.h"
#include "ops/checks.h"
#include "ops/cuda.h"
#include "ops/rules/shape/shape.h"
#include "tensor/contents.h"
#include "tensor/identity.h"
#include "tensor/overlap.h"

/* A GPU's kernel takes a CPU tensor without dimensions as a number, which it cannot write to. */
static void check_device(Context *cx, const Tensor *t, bool is_written, const Tensor **first)
{
    if (t->rank == 0 && t->device.type == DEVICE_CPU && !is_written)
        return;
    if (!*first)
        *first = t;
    require_same_device(cx, *first, t);
}

static void check_devices(Context *cx, const Call *call)
{
    const Tensor *first = NULL;

    for (guint32 rest = call->op->tensor_params; rest; rest &= rest - 1) {
        Value arg = call->args[__builtin_ctz(rest)];
        bool is_written = call->op->written_params & rest & -rest;

        if (arg.kind == VALUE_TENSOR)
            check_device(cx, arg.tensor, is_written, &first);
        for (int i = 0; arg.kind == VALUE_LIST && i < arg.n; i++)
            if (arg.items[i].kind == VALUE_TENSOR)
                check_device(cx, arg.items[i].tensor, is_written, &first);
    }
}

static void require_gpu(Context *cx, const Call *call)
{
    for (int i = 0; i < call->op->schema.n_params; i++) {
        if (call->args[i].kind != VALUE_TENSOR)
            continue;
        if (is_on_cpu(call->args[i].tensor) && !cx->gpu)
            refuse(cx, "there is no kernel for the CPU");
        return;
    }
}

static bool may_give_opaque(const Operator *op)
{
    return op->row->flags & (MOVES_BYTES | NO_KERNEL) ||
           (op->schema.results[0].is_aliased && !op->written_params);
}

static bool starts_on_gpu(const Call *call)
{
    return call->op->tensor_params & 1 && call->args[0].kind == VALUE_TENSOR &&
           call->args[0].tensor->device.type == DEVICE_CUDA;
}

static Value apply_rule(Context *cx, const Call *call)
{
    const Row *row = call->op->row;

    cx->gained_dtypes = 0;
    if (starts_on_gpu(call)) {
        cuda_require_kernel(cx, call);
        cx->gained_dtypes = call->op->cuda.gained;
    }
    if (G_UNLIKELY(row->flags & GPU_ONLY))
        require_gpu(cx, call);
    if (row->dtypes && !(row->flags & OWN_DTYPE_CHECK))
        require_kernel(cx, arg_tensor(call, 0)->dtype, row->dtypes);

    Value result = row->rule(cx, call);

    if (result.kind == VALUE_TENSOR && G_UNLIKELY(dtype_is_opaque(result.tensor->dtype)) &&
        !may_give_opaque(call->op))
        fail_on_opaque_dtype(cx, result.tensor->dtype);
    return result;
}

/* The call of a derived form's base. */
static Call base_call(Context *cx, const Call *call, Value *args)
{
    const Operator *base = call->op->base;
    Call result = *call;

    for (int i = 0; i < base->schema.n_params; i++) {
        const Param *param = &base->schema.params[i];
        int source = call->op->source[i];
        args[i] = source >= 0 ? call->args[source] : bind_argument(cx, base, param, param->default_value, NULL);
    }
    result.op = base;
    result.args = args;
    return result;
}

static Value apply_form(Context *cx, const Call *call);

static void require_writable(Context *cx, unsigned flags, const Tensor *result, const Tensor *destination)
{
    if (flags & CASTS_TO_OUT ? !dtype_can_cast(result->dtype, destination->dtype)
                             : result->dtype != destination->dtype)
        refuse(cx, "a %s result cannot be written to a %s tensor", dtype_name(result->dtype),
               dtype_name(destination->dtype));
    if (!(flags & MAY_OVERLAP))
        require_no_overlap(cx, destination);
}

/* Whether the kernel may read an element of an argument after it has written to it. */
static bool is_overwritten(Context *cx, const Call *call, Value arg, const Tensor *destination)
{
    for (int i = 0; arg.kind == VALUE_LIST && i < arg.n; i++)
        if (is_overwritten(cx, call, arg.items[i], destination))
            return true;
    if (arg.kind != VALUE_TENSOR ||
        (call->op->row->flags & IS_ELEMENTWISE && tensors_coincide(arg.tensor, destination)))
        return false;
    return tensors_may_overlap(cx, arg.tensor, destination);
}

/* Gives `destination` the contents of the functional call's result, if the kernel is sure to leave those. */
static Value write_result(Context *cx, const Call *call, const Tensor *result, const Tensor *destination)
{
    for (int i = call->in_place; has_contents(result) && i < call->op->schema.n_params; i++)
        if (is_overwritten(cx, call, call->args[i], destination))
            return tensor_value(contents_forget(cx, destination));
    return tensor_value(contents_copy(cx, destination, result));
}

static Value apply_in_place(Context *cx, const Call *call)
{
    Value args[MAX_PARAMS];
    Call base = base_call(cx, call, args);
    const Tensor *self = arg_tensor(call, 0);
    int dtype = base.op->roles[ROLE_DTYPE];

    base.destination = self;
    base.in_place = true;
    /* A kernel writes to a copy of a lazily negated or conjugated tensor, which copy_() then writes back. */
    if (self->is_negated || self->is_conjugated)
        require_no_overlap(cx, self);
    if (dtype >= 0 && args[dtype].kind == VALUE_NONE)
        args[dtype] = dtype_value(self->dtype);
    const Tensor *result = apply_form(cx, &base).tensor;
    if (result == self || result == self->successor)
        return tensor_value(result);
    require_sizes(cx, self, sizes_of(result), "the tensor written in place");
    require_writable(cx, call->op->row->flags, result, self);
    return write_result(cx, &base, result, self);
}

static Value apply_in_place_view(Context *cx, const Call *call)
{
    Value args[MAX_PARAMS];
    Call base = base_call(cx, call, args);
    Value view = apply_form(cx, &base);

    tensor_change(cx, arg_tensor(call, 0), view.tensor);
    return view;
}

/* An `out` of other sizes is resized, and then usually laid out as a new result would be. It has the result's
 * sizes in either case, so only its strides depend on whether it had them before. */
static const Tensor *fit_out(Context *cx, unsigned flags, const Tensor *out, const Tensor *result)
{
    Ints sizes = sizes_of(result);

    if (ints_identical(sizes_of(out), sizes))
        return out;
    Expr fits = refine(cx, same_sizes(cx, sizes_of(out), sizes));
    bool is_open = expr_is_node(fits) && !(out->layout->row_major && result->layout->row_major);
    const Layout *layout;

    if (is_open ? choose_usual(cx, CONDITION_LAYOUT, fits) : fits == EXPR_TRUE)
        layout = layout_new(cx, sizes, out->strides);
    else
        layout = flags & OUT_IS_CONTIGUOUS || is_unresolved(out) ? layout_contiguous(cx, sizes)
                                                                 : layout_preserved(cx, result->layout);
    if (fits == EXPR_TRUE)
        return tensor_view(cx, out, layout, out->offset);

    Tensor *resized = (Tensor *)tensor_resize(cx, out, layout);
    resized->is_tentative |= is_open;
    tensor_change(cx, out, resized);
    return resized;
}

/* An elementwise kernel looks for an overlap first, and resizes no `out` that is also an operand. */
static void check_before_resizing(Context *cx, const Call *call, const Tensor *out, const Tensor *result)
{
    if (!(call->op->row->flags & MAY_OVERLAP))
        require_no_overlap(cx, out);
    for (int i = 0; i < call->op->schema.n_params; i++)
        if (call->args[i].kind == VALUE_TENSOR && call->args[i].tensor == out)
            require_sizes(cx, out, sizes_of(result), "an operand that is also out");
}

static Value write_out(Context *cx, const Call *call, unsigned flags, Value result, const Tensor *out)
{
    if (result.kind != VALUE_TENSOR)
        refuse(cx, "a result that is None cannot be written to out");
    const Tensor *t = result.tensor;
    if (flags & OUT_MUST_FIT)
        require_sizes(cx, out, sizes_of(t), "out");
    if (flags & IS_ELEMENTWISE)
        check_before_resizing(cx, call, out, t);
    out = fit_out(cx, flags, out, t);
    require_writable(cx, flags, t, out);
    return write_result(cx, call, t, out);
}

static Value write_outs(Context *cx, const Call *call, unsigned flags, Value result, Value out)
{
    if (out.kind == VALUE_TENSOR)
        return write_out(cx, call, flags, result,
                         out.tensor->successor ? tensor_current(cx, out.tensor) : out.tensor);
    if (result.n != out.n)
        refuse(cx, "out holds %d tensors for %d results", out.n, result.n);

    Value *items = arena_new(&cx->arena, Value, out.n);
    for (int i = 0; i < out.n; i++)
        items[i] = write_outs(cx, call, flags, result.items[i], out.items[i]);
    return list_value(items, out.n);
}

static Value apply_out(Context *cx, const Call *call)
{
    Value args[MAX_PARAMS];
    Call base = base_call(cx, call, args);
    const Operator *op = call->op;
    int n = base.op->schema.n_results, dtype = base.op->roles[ROLE_DTYPE], device = base.op->roles[ROLE_DEVICE];
    const Value *outs = call->args + op->schema.n_params - n;
    unsigned flags = op->schema.is_generated ? OUT_IS_CONTIGUOUS : op->row->flags;

    base.destination = outs->kind == VALUE_TENSOR ? outs->tensor : NULL;
    if (base.destination && dtype >= 0 && args[dtype].kind != VALUE_NONE && flags & OUT_SETS_DTYPE &&
        args[dtype].dtype != base.destination->dtype)
        refuse(cx, "dtype is %s, but out is %s", dtype_name(args[dtype].dtype),
               dtype_name(base.destination->dtype));
    if (base.destination && dtype >= 0 && (op->source[dtype] < 0 || flags & OUT_SETS_DTYPE))
        args[dtype] = dtype_value(base.destination->dtype);
    if (base.destination && device >= 0)
        args[device] = (Value){VALUE_DEVICE, .device = base.destination->device};

    base.outs = op->schema.is_generated ? NULL : outs;

    Value written = write_outs(cx, &base, flags, apply_form(cx, &base), n == 1 ? *outs : list_value(outs, n));
    return op->schema.n_results > 0 ? written : NONE;
}

static Value copy_of(Context *cx, Value view)
{
    if (view.kind == VALUE_TENSOR)
        return tensor_value(tensor_clone(cx, view.tensor, FORMAT_CONTIGUOUS));

    Value *items = arena_new(&cx->arena, Value, view.n);
    for (int i = 0; i < view.n; i++)
        items[i] = copy_of(cx, view.items[i]);
    return list_value(items, view.n);
}

static Value apply_copy(Context *cx, const Call *call)
{
    Value args[MAX_PARAMS];
    Call base = base_call(cx, call, args);

    /* A copy can be made whatever the strides are. */
    if (base.op->row->flags & NEEDS_STRIDES)
        args[0] = copy_of(cx, args[0]);
    return copy_of(cx, apply_form(cx, &base));
}

/* The argument for the i-th of n calls, out of one that may be a list or a tensor of numbers. */
static Value foreach_item(Context *cx, const Param *param, Value arg, int i, int n)
{
    if (arg.kind == VALUE_LIST && arg.n != n)
        refuse(cx, "the lists hold %d and %d items", n, arg.n);
    if (arg.kind == VALUE_LIST)
        return arg.items[i];
    if (arg.kind != VALUE_TENSOR)
        return arg;
    require_sizes(cx, arg.tensor, param->type == PARAM_TENSOR ? NO_INTS : INTS(INT(n)), param->name);
    return param->type == PARAM_TENSOR ? arg : tensor_to_number(cx, tensor_select(cx, arg.tensor, 0, INT(i)));
}

static Value apply_foreach(Context *cx, const Call *call)
{
    Value lists[MAX_PARAMS], args[MAX_PARAMS];
    Call base = base_call(cx, call, lists);
    int n = 0;

    for (int p = base.op->schema.n_params - 1; p >= 0; p--)
        n = lists[p].kind == VALUE_LIST ? lists[p].n : n;
    if (n == 0)
        refuse(cx, "the list of tensors is empty");
    Value *results = arena_new(&cx->arena, Value, n);
    base.args = args;
    for (int i = 0; i < n; i++) {
        for (int p = 0; p < base.op->schema.n_params; p++)
            args[p] = foreach_item(cx, &base.op->schema.params[p], lists[p], i, n);
        if (call->op->written_params)
            require_resolved(cx, args[0].tensor);
        results[i] = operator_apply(cx, &base);
    }
    return call->op->schema.n_results > 0 ? list_value(results, n) : NONE;
}

static Value apply_form(Context *cx, const Call *call)
{
    switch (call->op->form) {
    case FORM_IN_PLACE: return apply_in_place(cx, call);
    case FORM_IN_PLACE_VIEW: return apply_in_place_view(cx, call);
    case FORM_OUT: return apply_out(cx, call);
    case FORM_COPY: return apply_copy(cx, call);
    case FORM_FOREACH: return apply_foreach(cx, call);
    default: return apply_rule(cx, call);
    }
}

Value operator_apply(Context *cx, const Call *call)
{
    const Operator *op = call->op;

    if (op->tensor_params && op->form != FORM_FOREACH && !(op->row->flags & MIXES_DEVICES))
        check_devices(cx, call);
    if (G_UNLIKELY(op->cuda.lacks_kernel) && starts_on_gpu(call))
        cuda_require_kernel(cx, call);
    if (op->form != FORM_PLAIN)
        return apply_form(cx, call);
    if (G_LIKELY(!call->modes.autocast[DEVICE_CPU] && !call->modes.autocast[DEVICE_CUDA]))
        return apply_rule(cx, call);

    Value args[MAX_PARAMS];
    Call cast = *call;
    autocast_arguments(cx, call, args);
    cast.args = args;
    return apply_rule(cx, &cast);
}
