/* Autocast regions. They cast floating tensors other than float64, on the region's device, by the policy in the
 * operator's row. In-place and out= forms are left alone. */
#include "ops/rules.h"

static bool is_eligible(const Call *call, const Tensor *t)
{
    return call->modes.autocast[t->device.type] && dtype_is_float(t->dtype) && t->dtype != DTYPE_FLOAT64;
}

const Tensor *autocast_tensor(Context *cx, const Call *call, const Tensor *t, Autocast policy)
{
    if (!is_eligible(call, t) || (policy != AUTOCAST_LOWER && policy != AUTOCAST_FLOAT32))
        return t;
    return tensor_cast(cx, t, policy == AUTOCAST_LOWER ? call->modes.autocast[t->device.type] : DTYPE_FLOAT32);
}

static bool holds_float32(const Call *call, Value value)
{
    for (int i = 0; value.kind == VALUE_LIST && i < value.n; i++)
        if (holds_float32(call, value.items[i]))
            return true;
    return value.kind == VALUE_TENSOR && is_eligible(call, value.tensor) &&
           value.tensor->dtype == DTYPE_FLOAT32;
}

static Autocast policy_for(const Call *call, const Tensor *t)
{
    Autocast policy = is_eligible(call, t) ? call->op->row->autocast[t->device.type] : AUTOCAST_NONE;

    if (policy != AUTOCAST_WIDEST)
        return policy;
    return holds_float32(call, list_value(call->args, call->op->schema.n_params)) ? AUTOCAST_FLOAT32
                                                                                  : AUTOCAST_LOWER;
}

static Value cast_value(Context *cx, const Call *call, Value value)
{
    if (value.kind == VALUE_TENSOR)
        return tensor_value(autocast_tensor(cx, call, value.tensor, policy_for(call, value.tensor)));
    if (value.kind != VALUE_LIST)
        return value;

    Value *items = arena_new(&cx->arena, Value, value.n);
    for (int i = 0; i < value.n; i++)
        items[i] = cast_value(cx, call, value.items[i]);
    return list_value(items, value.n);
}

void autocast_arguments(Context *cx, const Call *call, Value *args)
{
    int dtype = call->op->roles[ROLE_DTYPE];

    for (int i = 0; i < call->op->schema.n_params; i++)
        args[i] = cast_value(cx, call, call->args[i]);
    if (dtype > 0 && args[dtype].kind == VALUE_NONE && args[0].kind == VALUE_TENSOR &&
        policy_for(call, args[0].tensor) == AUTOCAST_FLOAT32_DTYPE)
        args[dtype] = dtype_value(DTYPE_FLOAT32);
}
