/* Scaled dot-product attention: [..., L, E] queries over [..., S, E] keys and [..., S, Ev] values. */
#include "ops/rules.h"

/* Keys or values with each head repeated to match the queries'. */
static const Tensor *share_heads(Context *cx, const Tensor *query, const Tensor *t)
{
    Shape shape;

    require_min_rank(cx, query->rank < t->rank ? query : t, 3, "with enable_gqa, each input");
    Expr heads = query->sizes[query->rank - 3];
    require_at_least(cx, t->sizes[t->rank - 3], INT(1), "the number of heads");
    divide_exactly(cx, heads, t->sizes[t->rank - 3], "the number of query heads");
    return new_contiguous(cx, t, with_size(t, t->rank - 3, heads, &shape));
}

/* softmax(query @ key.mT + mask) @ value, and those weights. */
static const Tensor *attend(Context *cx, const Tensor *const *inputs, const Tensor *mask, bool grouped,
                            const Tensor **weights)
{
    const Tensor *query = inputs[0], *key = inputs[1], *value = inputs[2];

    for (int i = 0; i < 3; i++) {
        require_min_rank(cx, inputs[i], 2, "each input");
        require_same_dtype(cx, query, inputs[i]);
    }
    require_dtype(cx, mask, BOOLS | DTYPE_BIT(DTYPE_FLOAT32) | DTYPE_BIT(query->dtype), "attn_mask");
    if (grouped) {
        key = share_heads(cx, query, key);
        value = share_heads(cx, query, value);
    }
    *weights = tensor_matmul(cx, query, tensor_transpose(cx, key, key->rank - 2, key->rank - 1));
    if (mask)
        require_broadcasts_to(cx, sizes_of(mask), sizes_of(*weights), "attn_mask");
    return tensor_matmul(cx, *weights, value);
}

/* Whether a fused kernel takes these inputs. Its output is laid out like the query. */
static Expr is_fused(Context *cx, const Call *call, const Tensor *const *inputs, const Tensor *mask,
                     bool grouped)
{
    const Tensor *query = inputs[0];
    bool on_cpu = query->device.type == DEVICE_CPU;
    Expr fits = on_cpu ? expr_not(cx, expr_convert(cx, arg_number(call, 4), TYPE_BOOL))
                       : expr_bool(query->dtype != DTYPE_FLOAT64);

    if (mask && on_cpu && mask->rank != 2 && mask->rank != 4)
        return EXPR_FALSE;
    for (int i = 0; i < 3; i++) {
        const Tensor *t = inputs[i];
        if (t->rank != 4)
            return EXPR_FALSE;
        fits = expr_and(cx, fits, expr_eq(cx, t->sizes[0], query->sizes[0]));
        fits = expr_and(cx, fits, grouped ? EXPR_TRUE : expr_eq(cx, t->sizes[1], query->sizes[1]));
        fits = expr_and(cx, fits, expr_gt(cx, t->sizes[2], INT(0)));
        fits = expr_and(cx, fits, on_cpu ? expr_eq(cx, t->sizes[3], query->sizes[3]) : EXPR_TRUE);
        fits = expr_and(cx, fits, expr_eq(cx, t->strides[3], INT(1)));
    }
    return fits;
}

/* [B, H, L, E] that lies in memory as [B, L, H, E]. */
static const Tensor *new_heads_inside(Context *cx, const Tensor *like, DType dtype, Ints sizes)
{
    return tensor_new(cx, dtype, like->device,
                      layout_ordered(cx, sizes, sizes.n == 4 ? (int[]){3, 1, 2, 0} : (int[]){1, 2, 0}));
}

static Value scaled_dot_product_attention(Context *cx, const Call *call)
{
    const Tensor *inputs[] = {arg_tensor(call, 0), arg_tensor(call, 1), arg_tensor(call, 2)},
                 *mask = arg_optional(call, 3), *weights;
    const Tensor *query = inputs[0];
    bool grouped = arg_flag(cx, call, 7), causal = arg_flag(cx, call, 5);
    const Tensor *output = attend(cx, inputs, mask, grouped, &weights);

    require_within(cx, arg_number(call, 4), 0, 1, "dropout_p");
    if (query->layout->row_major && query->device.type == DEVICE_CPU && !(mask && causal))
        return tensor_value(output);
    if (!choose_usual(cx, mask && causal ? CONDITION_ASSUMED : CONDITION_LAYOUT,
                      is_fused(cx, call, inputs, mask, grouped))) {
        if (mask && causal)
            refuse(cx, "attn_mask is given although is_causal is True");
        return tensor_value(output);
    }
    if (query->device.type == DEVICE_CPU ||
        (!mask && query->dtype != DTYPE_FLOAT32 && ints_identical(sizes_of(output), sizes_of(query))))
        return tensor_value(new_like(cx, query, layout_preserved(cx, query->layout)));
    return tensor_value(new_heads_inside(cx, query, query->dtype, sizes_of(output)));
}

static Value attention_math(Context *cx, const Call *call)
{
    const Tensor *inputs[] = {arg_tensor(call, 0), arg_tensor(call, 1), arg_tensor(call, 2)}, *weights;
    const Tensor *output = attend(cx, inputs, arg_optional(call, 3), arg_flag(cx, call, 8), &weights);

    return tuple(cx, output, weights);
}

/* The query, key and value of a fused kernel are the three arguments from `first` on. */
static const Tensor *check_fused(Context *cx, const Call *call, int first, const Tensor *mask)
{
    const Tensor *inputs[] = {arg_tensor(call, first), arg_tensor(call, first + 1),
                              arg_tensor(call, first + 2)},
                 *weights;

    for (int i = 0; i < 3; i++)
        require_rank(cx, inputs[i], 4, "each input");
    return attend(cx, inputs, mask, true, &weights);
}

static Value flash_attention_for_cpu(Context *cx, const Call *call)
{
    const Tensor *query = arg_tensor(call, 0), *mask = arg_optional(call, 5);

    require(cx, expr_not(cx, expr_convert(cx, arg_number(call, 3), TYPE_BOOL)), "this kernel has no dropout");
    if (mask && mask->rank != 2)
        require_rank(cx, mask, 4, "attn_mask");
    require_dtype(cx, mask, DTYPE_BIT(DTYPE_FLOAT32) | DTYPE_BIT(query->dtype), "attn_mask");
    require_sizes(cx, check_fused(cx, call, 0, mask), sizes_of(query), "the output");
    return tuple(cx, new_like(cx, query, layout_preserved(cx, query->layout)),
                 new_heads_inside(cx, query, dtype_accumulator(query->dtype), sizes_between(query, 0, 3)));
}

static Value flash_attention_for_cpu_backward(Context *cx, const Call *call)
{
    const Tensor *grads[3];

    require_sizes(cx, arg_tensor(call, 0), sizes_of(check_fused(cx, call, 1, arg_optional(call, 8))),
                  "the gradient");
    require_same_dtype(cx, arg_tensor(call, 0), arg_tensor(call, 1));
    for (int i = 0; i < 3; i++)
        grads[i] = new_heads_inside(cx, arg_tensor(call, 1 + i), arg_tensor(call, 1 + i)->dtype,
                                    sizes_of(arg_tensor(call, 1 + i)));
    return tensors_value(cx, grads, 3);
}

const Row attention_rows[] = {
    {"scaled_dot_product_attention", scaled_dot_product_attention, FLOATS, LOWER},
    {"_scaled_dot_product_attention_math", attention_math, FLOATS},
    {"_scaled_dot_product_flash_attention_for_cpu", flash_attention_for_cpu, FLOATS},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", flash_attention_for_cpu_backward, FLOATS},
    {NULL},
};
