/* The kernels behind scaled_dot_product_attention. The _scaled_dot_product_ operators take [B, H, L, E], and
 * the operators under them [B, L, H, E], or [rows, H, E] where the sequences differ in length. */
#include "ops/cuda.h"
#include "ops/rules/nn/attention.h"

/* A row's variant. */
enum { HEADS_FIRST, LENGTH_FIRST };

/* The inputs, all seen as [B, H, L, E]. */
typedef struct {
    const Tensor *query, *key, *value;
    bool is_ragged; /* the sequences lie end to end in a batch of one */
} Attention;

enum { BATCH, HEADS, LENGTH, WIDTH };

static Attention attention_of(Context *cx, const Call *call)
{
    int first = schema_find_param(&call->op->schema, "query");
    bool length_first = variant_of(call) == LENGTH_FIRST,
         flat = length_first && named_tensor(call, "cum_seq_q");
    const Tensor *inputs[3];

    for (int i = 0; i < 3; i++) {
        const Tensor *t = arg_tensor(call, first + i);
        /* Keys and values that lie in pages keep four dimensions. */
        bool paged = i > 0 && named_tensor(call, "block_table");
        require_rank(cx, t, flat && !paged ? 3 : 4, param_name(call, first + i));
        require_same_dtype(cx, arg_tensor(call, first), t);
        t = t->rank == 3 ? tensor_unsqueeze(cx, t, 0) : t;
        inputs[i] = length_first ? tensor_transpose(cx, t, HEADS, LENGTH) : t;
    }
    require_equal(cx, inputs[0]->sizes[WIDTH], inputs[1]->sizes[WIDTH], "the widths of query and key");
    return (Attention){inputs[0], inputs[1], inputs[2], flat};
}

static Ints output_sizes(const Attention *attention, Shape *shape)
{
    return with_size(attention->query, WIDTH, attention->value->sizes[WIDTH], shape);
}

static Ints score_sizes(const Attention *attention, Shape *shape)
{
    return with_size(attention->query, WIDTH, attention->value->sizes[LENGTH], shape);
}

static void check_gradient(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0), *query = arg_tensor(call, 1), *value = arg_tensor(call, 3);
    Shape shape;

    require_sizes(cx, grad, with_size(query, query->rank - 1, value->sizes[value->rank - 1], &shape),
                  "the gradient");
    require_same_dtype(cx, grad, query);
}

static Value results_of(Context *cx, const Value *items, int n)
{
    return list_value(arena_copy(&cx->arena, items, sizeof(Value) * (size_t)n), n);
}

#define RESULTS(cx, ...) results_of(cx, (Value[]){__VA_ARGS__}, sizeof((Value[]){__VA_ARGS__}) / sizeof(Value))

/* The CPU's kernel takes the batch from the query, the heads from the key and the length from the value, and
 * compares none of them with the other inputs'. */

/* The CPU's kernel takes each count from one operand, and reads that much of the others without a check. */
static void decline_reading_past(Context *cx, const Attention *attention)
{
    const Expr *query = attention->query->sizes, *key = attention->key->sizes, *value = attention->value->sizes;
    Expr needs[] = {
        expr_ge(cx, key[BATCH], query[BATCH]),
        expr_ge(cx, value[BATCH], query[BATCH]),
        expr_ge(cx, value[HEADS], key[HEADS]),
        expr_ge(cx, key[LENGTH], value[LENGTH]),
        expr_eq(cx, expr_mod(cx, query[HEADS], key[HEADS]), INT(0)),
    };

    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++)
        if (!choose_usual(cx, CONDITION_ASSUMED, needs[i]))
            context_fail(cx, ERROR_UNSUPPORTED,
                         "PyTorch's kernel reads past the key %I or the value %I for the query %I",
                         sizes_of(attention->key), sizes_of(attention->value), sizes_of(attention->query));
}

static Attention cpu_attention_of(Context *cx, const Call *call)
{
    Attention attention = attention_of(cx, call);
    const Tensor *query = attention.query, *mask = named_tensor(call, "attn_mask");
    Shape shape;

    require_equal(cx, query->sizes[WIDTH], attention.value->sizes[WIDTH], "the widths of query and value");
    require(cx, expr_between(cx, INT(1), attention.key->sizes[HEADS], query->sizes[HEADS]),
            "there are %E key heads for %E query heads", attention.key->sizes[HEADS], query->sizes[HEADS]);
    decline_reading_past(cx, &attention);
    require(cx, expr_not(cx, expr_convert(cx, arg_named(call, "dropout_p").number, TYPE_BOOL)),
            "this kernel has no dropout");
    require_dtype(cx, mask, DTYPE_BIT(DTYPE_FLOAT32) | DTYPE_BIT(query->dtype), "attn_mask");
    if (mask && mask->rank != 2)
        require_rank(cx, mask, 4, "attn_mask");
    if (mask)
        require_broadcasts_to(cx, sizes_of(mask), score_sizes(&attention, &shape), "attn_mask");
    return attention;
}

static Value cpu_flash(Context *cx, const Call *call)
{
    const Tensor *query = cpu_attention_of(cx, call).query;

    return tuple(cx, new_preserved(cx, query, query->dtype),
                 new_heads_inside(cx, query, dtype_accumulator(query->dtype), sizes_between(query, 0, WIDTH)));
}

static const Tensor *gradient_by_length(Context *cx, const Tensor *t)
{
    return new_heads_inside(cx, t, t->dtype, sizes_of(t));
}

static Value cpu_flash_backward(Context *cx, const Call *call)
{
    Attention attention = cpu_attention_of(cx, call);

    check_gradient(cx, call);
    return tuple(cx, gradient_by_length(cx, attention.query), gradient_by_length(cx, attention.key),
                 gradient_by_length(cx, attention.value));
}

/* CUDA */

/* Inductor gives the inputs such strides when it lowers the graph. */
static void require_packed_rows(Context *cx, const Tensor *t)
{
    Expr is_packed = expr_eq(cx, t->strides[WIDTH], INT(1));

    if (cx->notes_lapses && is_packed != EXPR_TRUE)
        cuda_refuse(cx, "the kernel needs each input to be contiguous in its last dimension");
    else
        require_strides(cx, t, is_packed, "each input", "contiguous in its last dimension");
}

static Attention cuda_attention_of(Context *cx, const Call *call)
{
    Attention attention = attention_of(cx, call);
    const Tensor *inputs[] = {attention.query, attention.key, attention.value};

    for (int i = 0; i < 3; i++)
        require_packed_rows(cx, inputs[i]);
    if (!named_tensor(call, "block_table"))
        require_equal(cx, attention.query->sizes[BATCH], attention.key->sizes[BATCH], "batch sizes");
    require(cx,
            same_sizes(cx, sizes_between(attention.key, 0, WIDTH), sizes_between(attention.value, 0, WIDTH)),
            "the key is %I and the value %I as batch, heads, length and width", sizes_of(attention.key),
            sizes_of(attention.value));
    require_at_least(cx, attention.key->sizes[HEADS], INT(1), "the number of heads");
    divide_exactly(cx, attention.query->sizes[HEADS], attention.key->sizes[HEADS], "the number of query heads");
    return attention;
}

static Value new_number(Context *cx, DType dtype, Device device)
{
    return tensor_value(tensor_new(cx, dtype, device, layout_contiguous(cx, NO_INTS)));
}

static Value length_of(const Tensor *t)
{
    return number_value(t->sizes[LENGTH]);
}

/* FlashAttention */

static Attention flash_attention_of(Context *cx, const Call *call)
{
    Attention attention = cuda_attention_of(cx, call);
    Expr width = attention.query->sizes[WIDTH];

    require_equal(cx, width, attention.value->sizes[WIDTH], "the widths of query and value");
    require(cx, expr_le(cx, width, INT(256)), "a head is %E wide, but may be at most 256", width);
    divide_exactly(cx, width, INT(8), "the width of a head");
    require_at_least(cx, attention.query->sizes[BATCH], INT(1), "the batch size");
    return attention;
}

/* The probabilities after dropout, in whole blocks, if they are asked for. */
static const Tensor *flash_debug_mask(Context *cx, const Call *call, const Attention *attention)
{
    enum { ARG_CUM_SEQ_Q = 3, ARG_MAX_Q = 5, ARG_MAX_K };
    const Tensor *query = attention->query;
    bool ragged = attention->is_ragged;

    if (!named_flag(cx, call, "return_debug_mask"))
        return new_contiguous(cx, query, INTS(INT(0)));
    require_positive(cx, arg_named(call, "dropout_p").number, "with return_debug_mask, dropout_p");
    Expr batch = ragged ? expr_sub(cx, numel_of(arg_tensor(call, ARG_CUM_SEQ_Q)), INT(1)) : query->sizes[BATCH],
         queries = ragged ? arg_number(call, ARG_MAX_Q) : query->sizes[LENGTH],
         keys = ragged ? arg_number(call, ARG_MAX_K) : attention->key->sizes[LENGTH];
    return new_contiguous(
        cx, query, INTS(batch, query->sizes[HEADS], round_up(cx, queries, 128), round_up(cx, keys, 128)));
}

static Value flash(Context *cx, const Call *call)
{
    Attention attention = flash_attention_of(cx, call);
    const Tensor *query = attention.query;
    Value output = tensor_value(new_preserved(cx, arg_tensor(call, 0), query->dtype)),
          logsumexp = tensor_value(
              new_typed(cx, query, DTYPE_FLOAT32, sizes_between(query, attention.is_ragged, WIDTH))),
          random_state = tensor_value(new_typed(cx, query, DTYPE_UINT64, INTS(INT(2)))),
          unused = new_number(cx, DTYPE_UINT64, query->device),
          mask = tensor_value(flash_debug_mask(cx, call, &attention));

    if (variant_of(call) == LENGTH_FIRST)
        return RESULTS(cx, output, logsumexp, random_state, unused, mask);
    return RESULTS(cx, output, logsumexp, NONE, NONE, length_of(query), length_of(attention.key), random_state,
                   unused, mask);
}

/* Each gradient is laid out like its input. */
static Value input_gradients(Context *cx, const Call *call)
{
    const Tensor *grads[3];

    check_gradient(cx, call);
    for (int i = 0; i < 3; i++)
        grads[i] = new_preserved(cx, arg_tensor(call, 1 + i), arg_tensor(call, 1 + i)->dtype);
    return tensors_value(cx, grads, 3);
}

static Value flash_backward(Context *cx, const Call *call)
{
    const Tensor *grad_logsumexp = named_tensor(call, "grad_logsumexp");

    flash_attention_of(cx, call);
    if (grad_logsumexp)
        require_sizes(cx, grad_logsumexp, sizes_of(named_tensor(call, "logsumexp")), "grad_logsumexp");
    return input_gradients(cx, call);
}

/* Memory-efficient attention. Its bias is expanded already, and its random state stays on the CPU. */

static Attention efficient_attention_of(Context *cx, const Call *call, const Tensor *bias)
{
    Attention attention = cuda_attention_of(cx, call);
    Shape shape;

    if (bias) {
        require_sizes(cx, bias, score_sizes(&attention, &shape), "the bias");
        require_same_dtype(cx, attention.query, bias);
    }
    return attention;
}

static Value efficient(Context *cx, const Call *call)
{
    enum { ARG_BIAS = 3, ARG_MAX_SEQLEN_Q = 6, ARG_MAX_SEQLEN_K };
    Attention attention = efficient_attention_of(cx, call, arg_optional(call, ARG_BIAS));
    const Tensor *query = attention.query, *starts = named_tensor(call, "cu_seqlens_q");
    Expr batch = query->sizes[BATCH], queries = query->sizes[LENGTH], keys = attention.key->sizes[LENGTH];
    Shape shape;

    if (starts) {
        if (!arg_given(call, ARG_MAX_SEQLEN_Q))
            refuse(cx, "cu_seqlens_q is given, but max_seqlen_q is not");
        require_equal(cx, batch, INT(1), "with cu_seqlens_q, the batch size and 1");
        batch = expr_sub(cx, numel_of(starts), INT(1));
        queries = arg_number(call, ARG_MAX_SEQLEN_Q);
        keys = arg_given(call, ARG_MAX_SEQLEN_K) ? arg_number(call, ARG_MAX_SEQLEN_K) : INT(0);
    }
    const Tensor *output = new_heads_inside(cx, query, query->dtype, output_sizes(&attention, &shape));
    Expr kept = named_flag(cx, call, "compute_log_sumexp") ? round_up(cx, queries, 32) : INT(0);
    Value logsumexp = tensor_value(new_typed(cx, query, DTYPE_FLOAT32, INTS(batch, query->sizes[HEADS], kept))),
          seed = new_number(cx, DTYPE_INT64, CPU), offset = new_number(cx, DTYPE_INT64, CPU);
    if (variant_of(call) == HEADS_FIRST)
        return RESULTS(cx, tensor_value(output), logsumexp, seed, offset);
    return RESULTS(cx, tensor_value(tensor_transpose(cx, output, HEADS, LENGTH)), logsumexp, seed, offset,
                   number_value(queries), number_value(keys));
}

static Value efficient_backward(Context *cx, const Call *call)
{
    const Tensor *bias = arg_optional(call, 4), *grads[4];
    Value mask = arg_named(call, "grad_input_mask");

    efficient_attention_of(cx, call, bias);
    check_gradient(cx, call);
    if (named_flag(cx, call, "shared_storage_dqdkdv"))
        context_fail(cx, ERROR_UNSUPPORTED, "gradients that share one storage are not supported");
    if (variant_of(call) == HEADS_FIRST && mask.n != 4)
        refuse(cx, "grad_input_mask must hold 4 bools, but holds %d", mask.n);
    for (int i = 0; i < 3; i++)
        grads[i] = variant_of(call) == HEADS_FIRST ? gradient_by_length(cx, arg_tensor(call, 1 + i))
                                                   : new_same_sizes(cx, arg_tensor(call, 1 + i));
    bool for_bias =
        value_flag(cx, variant_of(call) == HEADS_FIRST ? mask.items[3] : arg_named(call, "bias_requires_grad"));
    grads[3] = bias && for_bias ? new_padded(cx, bias, bias->dtype, sizes_of(bias), 16) : NULL;
    return tensors_value(cx, grads, 4);
}

/* cuDNN */

static Value cudnn(Context *cx, const Call *call)
{
    Attention attention = cuda_attention_of(cx, call);
    const Tensor *query = attention.query, *bias = arg_optional(call, 3), *logsumexp = NULL;
    Shape shape;

    if (bias)
        require_broadcasts_to(cx, sizes_of(bias), score_sizes(&attention, &shape), "the bias");
    if (arg_flag(cx, call, 4))
        logsumexp = new_typed(cx, query, DTYPE_FLOAT32, with_size(query, WIDTH, INT(1), &shape));
    /* The output's dimensions nest as the query's do, whatever its width. */
    const Layout *column = tensor_narrow(cx, query, WIDTH, INT(0), INT(1))->layout;
    const Tensor *output =
        new_like(cx, query, layout_elementwise(cx, output_sizes(&attention, &shape), &column, 1));
    return RESULTS(cx, tensor_value(output), tensor_value(logsumexp), NONE, NONE, length_of(query),
                   length_of(attention.key), new_number(cx, DTYPE_INT64, query->device),
                   new_number(cx, DTYPE_INT64, query->device), NONE);
}

static Value cudnn_backward(Context *cx, const Call *call)
{
    cuda_attention_of(cx, call);
    return input_gradients(cx, call);
}

enum { EFFICIENT_FLOATS = HALVES | DTYPE_BIT(DTYPE_FLOAT32) };

const Row fused_attention_rows[] = {
    {"_scaled_dot_product_flash_attention_for_cpu", cpu_flash, FLOATS, .flops = flops_of_attention,
     .effects = EFFECT_DROPS_OUT},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", cpu_flash_backward, FLOATS,
     .flops = flops_of_attention},
    {"_scaled_dot_product_flash_attention", flash, HALVES, LOWER_ON_CUDA, .flops = flops_of_attention,
     .effects = EFFECT_DROPS_OUT, .flags = GPU_ONLY},
    {"_scaled_dot_product_flash_attention_backward", flash_backward, HALVES, .flops = flops_of_attention,
     .flags = GPU_ONLY},
    {"_flash_attention_forward", flash, HALVES, LENGTH_FIRST, .flops = flops_of_attention,
     .effects = EFFECT_DROPS_OUT, .flags = GPU_ONLY},
    {"_flash_attention_backward", flash_backward, HALVES, LENGTH_FIRST, .flops = flops_of_attention,
     .flags = GPU_ONLY},
    {"_scaled_dot_product_efficient_attention", efficient, EFFICIENT_FLOATS, .flops = flops_of_attention,
     .effects = EFFECT_DROPS_OUT, .flags = GPU_ONLY},
    {"_scaled_dot_product_efficient_attention_backward", efficient_backward, EFFICIENT_FLOATS,
     .flops = flops_of_attention, .effects = EFFECT_DROPS_OUT, .flags = GPU_ONLY},
    {"_efficient_attention_forward", efficient, EFFICIENT_FLOATS, LENGTH_FIRST, .flops = flops_of_attention,
     .effects = EFFECT_DROPS_OUT, .flags = GPU_ONLY},
    {"_efficient_attention_backward", efficient_backward, EFFICIENT_FLOATS, LENGTH_FIRST,
     .flops = flops_of_attention, .flags = GPU_ONLY},
    {"_scaled_dot_product_cudnn_attention", cudnn, HALVES, .flops = flops_of_attention,
     .effects = EFFECT_DROPS_OUT, .flags = GPU_ONLY},
    {"_scaled_dot_product_cudnn_attention_backward", cudnn_backward, HALVES, .flops = flops_of_attention,
     .effects = EFFECT_DROPS_OUT, .flags = GPU_ONLY},
    {NULL},
};
