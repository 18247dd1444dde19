#include "tensor/tensor.h"

#include "expr/print.h"
#include "expr/symbol.h"

void tensor_become(const Tensor *t, const Tensor *successor)
{
    if (t != successor)
        ((Tensor *)t)->successor = (Tensor *)successor;
}

/* An offset is made of strides, and a symbolic one may count a dimension as 0 that PyTorch counts as 1. */
Expr tensor_exact_offset(Context *cx, const Tensor *t)
{
    const Tensor *counted = t->storage->base;

    for (int d = 0; d < t->rank; d++)
        counted = expr_is_node(t->strides[d]) || numel_of(t) == INT(0) ? t : counted;
    if (expr_is_node(t->offset) && choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(counted), INT(0))))
        return symbol_new_size(cx, INT(0), NULL);
    return t->offset;
}

const Tensor *tensor_refresh(Context *cx, const Tensor *t)
{
    while (t->successor)
        t = t->successor;
    /* In a branch the sizes may simplify for reasons that do not outlast it. */
    if (!cx->replacements || cx->scope_depth > 0)
        return t;

    const Layout *layout = layout_current(cx, t->layout);
    Expr offset = expr_current(cx, t->offset);
    if (layout == t->layout && offset == t->offset)
        return t;
    Tensor *current = tensor_view(cx, t, layout, offset);
    current->doubts = t->doubts;
    tensor_become(t, current);
    return current;
}

bool storage_may_be(const Storage *storage, const Storage *other)
{
    for (const Storage *twin = storage->twin; twin && twin != storage; twin = twin->twin)
        if (twin == other)
            return true;
    return storage == other;
}

void tensor_may_alias(const Tensor *result, const Tensor *source)
{
    Storage *old = source->storage, *new = result->storage;

    if (storage_may_be(old, new))
        return;

    /* Exchanging two successors makes one ring of two. */
    Storage *after_old = old->twin ? old->twin : old;

    old->twin = new->twin ? new->twin : new;
    new->twin = after_old;
}

static DType promote(Context *cx, DType a, DType b)
{
    DType result = a == DTYPE_NONE ? b : dtype_promote(a, b);

    if (result == DTYPE_NONE && (a == DTYPE_BCOMPLEX32 || b == DTYPE_BCOMPLEX32))
        context_fail(cx, ERROR_UNSUPPORTED, "there is no rule for promoting bcomplex32");
    if (result == DTYPE_NONE)
        context_fail(cx, ERROR_SHAPE, "%s and %s have no common dtype", dtype_name(a), dtype_name(b));
    return result;
}

/* The weaker operand only counts if it is of a higher category. */
static DType combine_priorities(Context *cx, DType strong, DType weak)
{
    if (strong == DTYPE_NONE || weak == DTYPE_NONE)
        return MAX(strong, weak);
    if (dtype_category(weak) <= dtype_category(strong))
        return strong;
    if (dtype_is_complex(weak) && strong == DTYPE_BFLOAT16)
        context_fail(cx, ERROR_UNSUPPORTED,
                     "bfloat16 and a complex number promote to bcomplex32, which has no rules");
    if (dtype_is_complex(weak))
        return dtype_is_float(strong) ? promote(cx, DTYPE_NONE, dtype_to_complex(strong)) : weak;
    return promote(cx, strong, weak);
}

DType tensor_result_type(Context *cx, const Tensor *const *tensors, int n)
{
    DType dimensioned = DTYPE_NONE, zero_dim = DTYPE_NONE, wrapped = DTYPE_NONE;

    for (int i = 0; i < n; i++) {
        const Tensor *t = tensors[i];
        if (!t)
            continue;
        if (t->is_wrapped)
            wrapped = promote(cx, wrapped,
                              dtype_is_float(t->dtype)     ? default_float(cx)
                              : dtype_is_complex(t->dtype) ? default_complex(cx)
                                                           : t->dtype);
        else if (t->rank == 0)
            zero_dim = promote(cx, zero_dim, t->dtype);
        else if (t->dtype != dimensioned)
            dimensioned = promote(cx, dimensioned, t->dtype);
    }
    return combine_priorities(cx, dimensioned, combine_priorities(cx, zero_dim, wrapped));
}

void tensor_print(GString *out, const Tensor *t, bool in_full)
{
    g_string_append(out, dtype_table[t->dtype].short_name);
    ints_print(out, sizes_of(t));
    if (in_full) {
        ints_print(out, layout_strides(t->layout));
        g_string_append(out, device_name(t->device).text);
    }
}
