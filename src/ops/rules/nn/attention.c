/* Scaled dot-product attention: [..., L, E] queries over [..., S, E] keys and [..., S, Ev] values. */
#include "ops/rules/nn/attention.h"

#include "ops/rules/nn/attention_choice.h"

/* Keys or values with each head repeated to match the queries'. */
static const Tensor *share_heads(Context *cx, const Tensor *query, const Tensor *t)
{
    Shape shape;

    require_min_rank(cx, query->rank < t->rank ? query : t, 3, "with enable_gqa, each input");
    Expr heads = query->sizes[query->rank - 3];
    if (heads != t->sizes[t->rank - 3]) {
        require_at_least(cx, t->sizes[t->rank - 3], INT(1), "the number of heads");
        divide_exactly(cx, heads, t->sizes[t->rank - 3], "the number of query heads");
    }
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

/* The CPU's fused kernel reads as many keys as there are values, without comparing the two lengths. */
static const Tensor *keys_read(Context *cx, const AttentionCall *call)
{
    const Tensor *key = call->key, *value = call->value;
    Shape shape;

    if (call->is_on_gpu || key->rank != 4 || value->rank != 4 || key->sizes[2] == value->sizes[2])
        return key;
    conditions_promote(cx, cx->doubts);
    require(cx, expr_or(cx, expr_eq(cx, key->sizes[2], value->sizes[2]), attention_is_fused(cx, call)),
            "there are %E keys for %E values", key->sizes[2], value->sizes[2]);
    return new_contiguous(cx, key, with_size(key, 2, value->sizes[2], &shape));
}

/* Without a fused kernel, the scores and their softmax are in memory together. */
static void note_scores(Context *cx, AttentionCall call, const Tensor *weights)
{
    call.is_on_gpu |= cx->gpu != 0;
    for (int i = 0; i < 2 && refine(cx, attention_is_fused(cx, &call)) == EXPR_FALSE; i++)
        tally_note_temporary(cx, new_typed(cx, weights, dtype_accumulator(weights->dtype), sizes_of(weights)));
}

/* On a GPU, FlashAttention gets copies whose widths are padded to a multiple of 8. */
static const Tensor *fused_output(Context *cx, const AttentionCall *call, AttentionKernel kernel, Ints sizes)
{
    const Tensor *query = call->query;

    if (kernel == ATTENTION_EFFICIENT)
        return new_heads_inside(cx, query, query->dtype, sizes);
    if (call->is_on_gpu &&
        !choose_usual(cx, CONDITION_LAYOUT, expr_eq(cx, expr_mod(cx, sizes.at[3], INT(8)), INT(0))))
        return new_padded(cx, query, query->dtype, sizes, 8);
    return new_like(cx, query, layout_preserved(cx, layout_new(cx, sizes, query->strides)));
}

static Ints sizes_by_query(const AttentionCall *call, Shape *shape)
{
    return with_size(call->query, call->query->rank - 1, call->value->sizes[call->value->rank - 1], shape);
}

/* Without queries or values the result is zeros, in the query's own batch. */
static bool skips_broadcasting(Context *cx, const AttentionCall *call, const Tensor *output)
{
    if (ints_identical(sizes_of(output), sizes_by_query(call, &(Shape){0})))
        return false;

    Expr queries = expr_product(cx, sizes_between(call->query, 0, call->query->rank - 1));
    Expr least = expr_min(cx, queries, numel_of(call->value));
    Expr differs = expr_not(cx, same_sizes(cx, sizes_of(output), sizes_by_query(call, &(Shape){0})));

    return choose_rare(cx, CONDITION_ASSUMED, expr_and(cx, differs, expr_eq(cx, least, INT(0))));
}

static Value scaled_dot_product_attention(Context *cx, const Call *given)
{
    AttentionCall call = attention_call(cx, given);
    const Tensor *inputs[] = {call.query, keys_read(cx, &call), call.value}, *weights;
    const Tensor *output = attend(cx, inputs, call.mask, call.is_grouped, &weights);
    bool is_masked_twice = call.mask && call.is_causal;

    require_within(cx, arg_named(given, "dropout_p").number, 0, 1, "dropout_p");
    if (skips_broadcasting(cx, &call, output))
        return tensor_value(new_contiguous(cx, output, sizes_by_query(&call, &(Shape){0})));
    if (call.modes.attention_off >> ATTENTION_MATH & 1) {
        conditions_promote(cx, cx->doubts);
        require(cx,
                expr_or(cx, expr_eq(cx, expr_mul(cx, numel_of(call.key), numel_of(output)), INT(0)),
                        attention_is_fused(cx, &call)),
                "none of the kernels that sdpa_kernel() leaves on takes these inputs");
    }
    if (cx->tally)
        note_scores(cx, call, weights);
    if (call.query->layout->row_major && !call.is_on_gpu && !is_masked_twice)
        return tensor_value(output);

    AttentionKernel kernel =
        attention_choose(cx, &call, is_masked_twice ? CONDITION_ASSUMED : CONDITION_LAYOUT);

    if (kernel == ATTENTION_MATH && is_masked_twice)
        refuse(cx, "attn_mask is given although is_causal is True");
    return tensor_value(kernel == ATTENTION_MATH ? output : fused_output(cx, &call, kernel, sizes_of(output)));
}

/* As a torch.nn.attention.SDPBackend. */
static Value attention_backend(Context *cx, const Call *given)
{
    static const int codes[] = {
        [ATTENTION_MATH] = 0, [ATTENTION_FLASH] = 1, [ATTENTION_EFFICIENT] = 2, [ATTENTION_CUDNN] = 3};
    AttentionCall call = attention_call(cx, given);

    call.is_on_gpu |= cx->gpu != 0;
    return number_value(INT(codes[attention_choose(cx, &call, CONDITION_ASSUMED)]));
}

static Value attention_math(Context *cx, const Call *call)
{
    enum { ARG_QUERY, ARG_KEY, ARG_VALUE, ARG_ATTN_MASK, ARG_IS_CAUSAL = 5, ARG_ENABLE_GQA = 8 };
    const Tensor *inputs[] = {arg_tensor(call, ARG_QUERY), arg_tensor(call, ARG_KEY),
                              arg_tensor(call, ARG_VALUE)},
                 *weights;
    const Tensor *output =
        attend(cx, inputs, arg_optional(call, ARG_ATTN_MASK), arg_flag(cx, call, ARG_ENABLE_GQA), &weights);

    if (arg_given(call, ARG_ATTN_MASK) && arg_flag(cx, call, ARG_IS_CAUSAL))
        refuse(cx, "attn_mask is given although is_causal is True");

    return tuple(cx, output, weights);
}

/* The fast paths of nn.MultiheadAttention and nn.TransformerEncoderLayer, on [B, L, E] */

/* x @ weight.T + bias, where those are the argument at `i` and the next. */
static const Tensor *project(Context *cx, const Call *call, const Tensor *x, int i)
{
    const Tensor *weight = arg_tensor(call, i), *bias = arg_tensor(call, i + 1);

    require_rank(cx, weight, 2, param_name(call, i));
    require_sizes(cx, bias, sizes_between(weight, 0, 1), param_name(call, i + 1));
    require_same_dtype(cx, weight, bias);
    return tensor_matmul(cx, x, tensor_transpose(cx, weight, 0, 1));
}

/* A mask of two dimensions is [L, L] or, with a mask_type of 1, [B, L]. Any other is as large as the weights.
 */
static void check_mask(Context *cx, const Call *call, Ints weights)
{
    enum { BY_QUERY, BY_BATCH, WHOLE }; /* the values of mask_type */
    const Tensor *mask = named_tensor(call, "mask");
    Value type = arg_named(call, "mask_type");

    if (!mask)
        return;
    if (mask->rank == 2 && type.kind == VALUE_NONE)
        refuse(cx, "a mask of 2 dimensions needs a mask_type");
    gint64 kind = mask->rank == 2 ? constant_int(cx, type.number) : WHOLE;
    Expr rows = kind == BY_BATCH ? weights.at[0] : weights.at[2];
    require_sizes(cx, mask, kind == WHOLE ? weights : INTS(rows, weights.at[3]), "the mask");
}

/* The arguments from `first` on are embed_dim, the number of heads and the two projections. Gives the output,
 * and the sizes of the attention weights. */
static const Tensor *attend_to_self(Context *cx, const Call *call, int first, Shape *weights)
{
    const Tensor *x = arg_tensor(call, 0);
    Expr width = arg_number(call, first), heads = arg_number(call, first + 1);

    require_rank(cx, x, 3, "the input");
    require_equal(cx, x->sizes[2], width, "the input's width and embed_dim");
    require_at_least(cx, heads, INT(1), "the number of heads");
    divide_exactly(cx, width, heads, "embed_dim");
    require_equal(cx, project(cx, call, x, first + 2)->sizes[2], expr_mul(cx, INT(3), width),
                  "the rows of qkv_weight and three times embed_dim");
    shape_set(cx, weights, INTS(x->sizes[0], heads, x->sizes[1], x->sizes[1]));
    check_mask(cx, call, shape_ints(weights));
    return project(cx, call, x, first + 4);
}

static Value multi_head_attention(Context *cx, const Call *call)
{
    enum { ARG_QUERY, ARG_NEED_WEIGHTS = 10, ARG_AVERAGE_ATTN_WEIGHTS };
    const Tensor *query = arg_tensor(call, ARG_QUERY);
    Shape weights;

    for (int i = 1; i < 3; i++) {
        require_sizes(cx, arg_tensor(call, i), sizes_of(query), param_name(call, i));
        require_same_dtype(cx, query, arg_tensor(call, i));
    }
    const Tensor *output = attend_to_self(cx, call, 3, &weights);
    if (!arg_flag(cx, call, ARG_NEED_WEIGHTS) ||
        !choose_usual(cx, CONDITION_ASSUMED, expr_gt(cx, numel_of(query), INT(0))))
        return tuple(cx, output, NULL);
    Ints averaged = INTS(weights.at[0], weights.at[2], weights.at[3]);
    return tuple(
        cx, output,
        new_contiguous(cx, query,
                       arg_flag(cx, call, ARG_AVERAGE_ATTN_WEIGHTS) ? averaged : shape_ints(&weights)));
}

static Value encoder_layer(Context *cx, const Call *call)
{
    const Tensor *x = arg_tensor(call, 0);
    Shape weights;

    require_sizes(cx, attend_to_self(cx, call, 1, &weights), sizes_of(x), "the result of attention");
    for (int i = 10; i < 14; i++) {
        require_sizes(cx, arg_tensor(call, i), sizes_between(x, 2, 3), param_name(call, i));
        require_dtype(cx, arg_tensor(call, i), DTYPE_BIT(x->dtype) | DTYPE_BIT(dtype_accumulator(x->dtype)),
                      param_name(call, i));
        require_same_dtype(cx, arg_tensor(call, i), arg_tensor(call, i ^ 1));
    }
    const Tensor *output = project(cx, call, project(cx, call, x, 14), 16);
    require_sizes(cx, output, sizes_of(x), "the result of the feed-forward block");
    return tensor_value(output);
}

const Row attention_rows[] = {
    {"scaled_dot_product_attention", scaled_dot_product_attention, FLOATS, LOWER, .effects = EFFECT_DROPS_OUT},
    {"symshape::attention_backend", attention_backend, .flags = NO_KERNEL},
    {"_scaled_dot_product_attention_math", attention_math, FLOATS, .effects = EFFECT_DROPS_OUT},
    {"_native_multi_head_attention", multi_head_attention, FLOATS, LOWER_ON_CPU,
     .flops = flops_of_self_attention},
    {"_transformer_encoder_layer_fwd", encoder_layer, FLOATS, .flops = flops_of_self_attention},
    {NULL},
};
