/* Fused optimiser steps and the scaling of gradients. Each has a form that writes to its leading arguments, and
 * a functional one that returns copies of them. */
#include "ops/rules/kernels.h"

/* A tensor or a list of tensors with new elements. */
static Value renewed(Context *cx, Value arg, bool in_place)
{
    for (int i = 0; in_place && arg.kind == VALUE_LIST && i < arg.n; i++)
        require_resolved(cx, arg.items[i].tensor);
    if (arg.kind == VALUE_TENSOR)
        return tensor_value(in_place ? contents_forget(cx, arg.tensor)
                                     : new_preserved(cx, arg.tensor, arg.tensor->dtype));

    Value *items = arena_new(&cx->arena, Value, arg.n);
    for (int i = 0; i < arg.n; i++)
        items[i] = renewed(cx, arg.items[i], in_place);
    return list_value(items, arg.n);
}

static Value update(Context *cx, const Call *call)
{
    int n = call->op->schema.n_results;

    if (!call->op->written_params)
        return renewed(cx, list_value(call->args, n), false);
    for (guint32 rest = call->op->written_params; rest; rest &= rest - 1)
        renewed(cx, call->args[__builtin_ctz(rest)], true);
    return n ? call->args[0] : NONE;
}

/* A tensor that stands for one number. */
static void require_number(Context *cx, const Tensor *t, DType dtype, const char *what)
{
    require_numel(cx, t, INT(1), what);
    require_dtype(cx, t, DTYPE_BIT(dtype), what);
}

/* The kernels walk through memory. The CPU's counts the elements, and CUDA's also checks their order. */
static void require_like_parameter(Context *cx, const Tensor *t, const Tensor *parameter, const char *what)
{
    Expr same_order = EXPR_TRUE;

    if (is_on_cpu(parameter)) {
        require_same_dtype(cx, parameter, t);
        require_numel(cx, t, numel_of(parameter), what);
        return;
    }
    /* A float32 parameter may have bfloat16 moments. */
    if (parameter->dtype != DTYPE_FLOAT32 || t->dtype != DTYPE_BFLOAT16 || strcmp(what, "grads") == 0)
        require_same_dtype(cx, parameter, t);
    require_sizes(cx, t, sizes_of(parameter), what);
    for (int d = 0; d < t->rank; d++)
        same_order = expr_and(
            cx, same_order,
            expr_or(cx, expr_eq(cx, t->strides[d], parameter->strides[d]), expr_eq(cx, t->sizes[d], INT(1))));
    conditions_promote(cx, parameter->doubts);
    require_strides(cx, t, same_order, what, "laid out like their parameters");
}

/* Whether the options call for the list of state with this name. */
static bool is_in_use(Context *cx, const Call *call, const char *list)
{
    if (strcmp(list, "max_exp_avg_sqs") == 0)
        return named_flag(cx, call, "amsgrad");
    return strcmp(list, "momentum_buffer_list") != 0 ||
           choose(cx, CONDITION_ASSUMED, expr_convert(cx, arg_named(call, "momentum").number, TYPE_BOOL));
}

static Value step(Context *cx, const Call *call)
{
    Tensors parameters = arg_tensors(cx, call, 0);

    if (parameters.n == 0)
        refuse(cx, "the list of parameters is empty");
    for (int i = 0; i < parameters.n; i++)
        require_kernel(cx, parameters.at[i]->dtype, FLOATS);
    for (int list = 1; call->op->schema.params[list].is_list; list++) {
        const char *name = param_name(call, list);
        Tensors state = arg_tensors(cx, call, list);
        int n = is_in_use(cx, call, name) ? parameters.n : 0;
        if (state.n != n && (n > 0 || is_on_cpu(parameters.at[0])))
            refuse(cx, "%s must hold %d tensor%s, but holds %d", name, n, n == 1 ? "" : "s", state.n);
        for (int i = 0; i < n; i++) {
            if (strcmp(name, "state_steps") == 0)
                require_numel(cx, state.at[i], INT(1), "each step count");
            else
                require_like_parameter(cx, state.at[i], parameters.at[i], name);
        }
    }
    require_dtype(cx, named_tensor(call, "grad_scale"), DTYPE_BIT(DTYPE_FLOAT32), "grad_scale");
    require_dtype(cx, named_tensor(call, "found_inf"), DTYPE_BIT(DTYPE_FLOAT32), "found_inf");
    return update(cx, call);
}

static Value unscale(Context *cx, const Call *call)
{
    Tensors grads = arg_tensors(cx, call, 0);

    for (int i = 0; i < grads.n; i++) {
        require_kernel(cx, grads.at[i]->dtype, FLOATS);
        if (call->op->written_params)
            require_no_overlap(cx, grads.at[i]);
    }
    for (int i = 1; i < 3 && grads.n > 0; i++)
        require_number(cx, arg_tensor(call, i), DTYPE_FLOAT32, param_name(call, i));
    return update(cx, call);
}

static Value update_scale(Context *cx, const Call *call)
{
    require_number(cx, arg_tensor(call, 0), DTYPE_FLOAT32, "the scale");
    require_number(cx, arg_tensor(call, 1), DTYPE_INT32, "growth_tracker");
    require_number(cx, arg_tensor(call, 2), DTYPE_FLOAT32, "found_inf");
    return update(cx, call);
}

const Row optimizers_rows[] = {
    {"_fused_adam.* _fused_adam_ _fused_adam_.tensor_lr _fused_adamw.* _fused_adamw_ _fused_adamw_.tensor_lr",
     step},
    {"_fused_sgd.* _fused_sgd_ _fused_sgd_.tensor_lr", step},
    {"_fused_adagrad.* _fused_adagrad_ _fused_adagrad_.tensor_lr", step},
    {"_amp_foreach_non_finite_check_and_unscale _amp_foreach_non_finite_check_and_unscale_", unscale},
    {"_amp_update_scale _amp_update_scale_", update_scale},
    {NULL},
};
