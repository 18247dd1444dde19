#include "ops/rules/nn/attention_choice.h"

enum { BATCH, HEADS, LENGTH, WIDTH };

AttentionCall attention_call(Context *cx, const Call *call)
{
    enum { ARG_QUERY, ARG_KEY, ARG_VALUE, ARG_ATTN_MASK, ARG_DROPOUT_P, ARG_IS_CAUSAL, ARG_ENABLE_GQA = 7 };

    return (AttentionCall){.query = arg_tensor(call, ARG_QUERY),
                           .key = arg_tensor(call, ARG_KEY),
                           .value = arg_tensor(call, ARG_VALUE),
                           .mask = arg_optional(call, ARG_ATTN_MASK),
                           .is_causal = arg_flag(cx, call, ARG_IS_CAUSAL),
                           .is_grouped = arg_flag(cx, call, ARG_ENABLE_GQA),
                           .drops_out = expr_convert(cx, arg_number(call, ARG_DROPOUT_P), TYPE_BOOL),
                           .is_on_gpu = !is_on_cpu(arg_tensor(call, ARG_QUERY)),
                           .modes = call->modes};
}

/* A graph that does not name its GPU is taken to be for an A100. */
static int capability(const Context *cx)
{
    return cx->gpu ? cx->gpu : 80;
}

/* What all fused kernels ask. */
static Expr are_dense_batches(Context *cx, const AttentionCall *call, bool takes_groups)
{
    const Tensor *inputs[] = {call->query, call->key, call->value};
    Expr fits = EXPR_TRUE;

    for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++) {
        const Tensor *t = inputs[i];

        fits = expr_and(cx, fits, expr_eq(cx, t->sizes[BATCH], call->query->sizes[BATCH]));
        if (!call->is_grouped || !takes_groups)
            fits = expr_and(cx, fits, expr_eq(cx, t->sizes[HEADS], call->query->sizes[HEADS]));
        fits = expr_and(cx, fits, expr_gt(cx, t->sizes[LENGTH], INT(0)));
        fits = expr_and(cx, fits, expr_eq(cx, t->strides[WIDTH], INT(1)));
    }
    return fits;
}

static Expr have_one_width(Context *cx, const AttentionCall *call)
{
    Expr width = call->query->sizes[WIDTH];

    return expr_and(cx, expr_eq(cx, call->key->sizes[WIDTH], width),
                    expr_eq(cx, call->value->sizes[WIDTH], width));
}

static Expr are_widths_within(Context *cx, const AttentionCall *call, int alignment, gint64 most)
{
    Expr widths[] = {call->query->sizes[WIDTH], call->value->sizes[WIDTH]}, fits = EXPR_TRUE;

    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++) {
        fits = expr_and(cx, fits, expr_eq(cx, expr_mod(cx, widths[i], INT(alignment)), INT(0)));
        fits = expr_and(cx, fits, expr_gt(cx, widths[i], INT(0)));
        fits = expr_and(cx, fits, most ? expr_le(cx, widths[i], INT(most)) : EXPR_TRUE);
    }
    return fits;
}

static Expr suits_cpu_flash(Context *cx, const AttentionCall *call)
{
    if (call->mask && call->mask->rank != 2 && call->mask->rank != 4)
        return EXPR_FALSE;
    return expr_and(cx, expr_not(cx, call->drops_out), have_one_width(cx, call));
}

/* Its causal mask is aligned to the last key, and the caller's to the first. */
static Expr suits_flash(Context *cx, const AttentionCall *call)
{
    if (capability(cx) < 80 || call->mask || !dtype_in(call->query->dtype, HALVES))
        return EXPR_FALSE;

    Expr fits = expr_and(cx, have_one_width(cx, call), are_widths_within(cx, call, 1, 256));

    return call->is_causal
               ? expr_and(cx, fits, expr_eq(cx, call->query->sizes[LENGTH], call->key->sizes[LENGTH]))
               : fits;
}

/* Tensor cores load 16 bytes at a time. */
static Expr suits_efficient(Context *cx, const AttentionCall *call)
{
    DType dtype = call->query->dtype;
    bool has_cores = capability(cx) >= 80 || (capability(cx) >= 70 && dtype == DTYPE_FLOAT16);

    if (dtype == DTYPE_FLOAT64 || (dtype == DTYPE_BFLOAT16 && capability(cx) < 80))
        return EXPR_FALSE;
    return are_widths_within(cx, call, has_cores ? 16 / dtype_bytes(dtype) : 1, 0);
}

static Expr suits_cudnn(Context *cx, const AttentionCall *call)
{
    if (capability(cx) < 80 || !dtype_in(call->query->dtype, HALVES) || call->key->sizes[LENGTH] == INT(1))
        return EXPR_FALSE;
    return are_widths_within(cx, call, 8, capability(cx) == 90 ? 256 : 128);
}

static Expr suits(Context *cx, const AttentionCall *call, AttentionKernel kernel)
{
    if (call->query->rank != 4 || call->key->rank != 4 || call->value->rank != 4)
        return EXPR_FALSE;

    Expr dense = are_dense_batches(cx, call, kernel != ATTENTION_EFFICIENT);

    switch (kernel) {
    case ATTENTION_FLASH:
        return expr_and(cx, dense, (call->is_on_gpu ? suits_flash : suits_cpu_flash)(cx, call));
    case ATTENTION_EFFICIENT: return expr_and(cx, dense, suits_efficient(cx, call));
    default: return expr_and(cx, dense, suits_cudnn(cx, call));
    }
}

/* The fused kernels that are tried before ATTENTION_MATH, in order. Returns how many there are.
 *
 * The CPU has one, and ignores priorities. Hopper and the Blackwell of data centres prefer cuDNN's. */
static int candidates(const Context *cx, const AttentionCall *call, AttentionKernel *kernels)
{
    bool prefers_cudnn = capability(cx) / 10 == 9 || capability(cx) / 10 == 10;
    AttentionKernel first = call->modes.attention_first == ATTENTION_FLASH && prefers_cudnn
                                ? ATTENTION_CUDNN
                                : call->modes.attention_first;
    int n = 0;

    for (int i = -1; i < N_ATTENTION_KERNELS; i++) {
        AttentionKernel kernel = i < 0 ? first : i;
        bool is_tried = call->is_on_gpu ? i != (int)first : i == ATTENTION_FLASH;

        if (!is_tried || call->modes.attention_off >> kernel & 1)
            continue;
        if (kernel == ATTENTION_MATH)
            break;
        kernels[n++] = kernel;
    }
    return n;
}

Expr attention_is_fused(Context *cx, const AttentionCall *call)
{
    AttentionKernel kernels[N_ATTENTION_KERNELS];
    Expr is_fused = EXPR_FALSE;

    for (int i = 0, n = candidates(cx, call, kernels); i < n; i++)
        is_fused = expr_or(cx, is_fused, suits(cx, call, kernels[i]));
    return is_fused;
}

AttentionKernel attention_choose(Context *cx, const AttentionCall *call, ConditionKind kind)
{
    AttentionKernel kernels[N_ATTENTION_KERNELS];

    for (int i = 0, n = candidates(cx, call, kernels); i < n; i++)
        if (choose_usual(cx, kind, suits(cx, call, kernels[i])))
            return kernels[i];
    return ATTENTION_MATH;
}
