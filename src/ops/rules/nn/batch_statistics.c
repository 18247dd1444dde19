/* Batch normalisation as the GPU libraries do it, and in the pieces that SyncBatchNorm puts collectives
 * between. */
#include "ops/rules/kernels.h"
#include "ops/rules/nn/normalization.h"

/* The arguments in [first, last] that are given have one element for each channel. */
static void require_channels(Context *cx, const Call *call, const Tensor *input, int first, int last)
{
    require_min_rank(cx, input, 2, "the input");
    for (int i = first; i <= last; i++)
        if (arg_given(call, i))
            require_numel(cx, arg_tensor(call, i), input->sizes[1], param_name(call, i));
}

static const Tensor *new_per_channel(Context *cx, const Tensor *input, DType dtype)
{
    require_min_rank(cx, input, 2, "the input");
    return new_typed(cx, input, dtype, sizes_between(input, 1, 2));
}

/* The running mean and variance are the arguments at `first` and after it. */
static void update_running(Context *cx, const Call *call, int first)
{
    require_channels(cx, call, arg_tensor(call, 0), first, first + 1);
    for (int i = first; i < first + 2; i++)
        if (arg_given(call, i))
            contents_forget(cx, arg_tensor(call, i));
}

/* cuDNN and MIOpen */

/* A result like the input, which must be dense in the format that it suggests. */
static const Tensor *new_library_result(Context *cx, const Tensor *input, const Tensor *weight)
{
    MemoryFormat format = layout_suggest_format(cx, input->layout);

    require_rank_between(cx, input, 2, 5, "the input");
    require_dtype(cx, weight, DTYPE_BIT(dtype_accumulator(input->dtype)), "the weight");
    require_strides(cx, input, layout_is_contiguous(cx, input->layout, format), "the input",
                    "contiguous or channels-last");
    return new_in_format(cx, input, sizes_of(input), format);
}

/* The output, the mean and inverse deviation, which are empty unless it is training, and cuDNN's reserve. */
static void normalize_by_library(Context *cx, const Call *call, const Tensor *input, const Tensor **results)
{
    const Tensor *weight = arg_tensor(call, 1);
    bool training = arg_flag(cx, call, 5);

    if (!arg_given(call, 2))
        refuse(cx, "the bias is None");
    native_batch_norm(cx, call);
    results[0] = new_library_result(cx, input, weight);
    for (int i = 1; i < 3; i++)
        results[i] = new_contiguous(cx, weight, INTS(training ? input->sizes[1] : INT(0)));
    /* Only the kernel for channels-last halves keeps anything. */
    results[3] = new_workspace(cx, input, DTYPE_UINT8,
                               training && dtype_in(input->dtype, HALVES) && !results[0]->layout->row_major);
}

static Value library_batch_norm(Context *cx, const Call *call)
{
    const Tensor *results[4];

    normalize_by_library(cx, call, arg_tensor(call, 0), results);
    return tensors_value(cx, results, call->op->schema.n_results);
}

static Value library_batch_norm_backward(Context *cx, const Call *call)
{
    enum { ARG_INPUT, ARG_GRAD_OUTPUT, ARG_WEIGHT, ARG_SAVE_MEAN = 5, ARG_SAVE_VAR };
    const Tensor *input = arg_tensor(call, ARG_INPUT), *grad = arg_tensor(call, ARG_GRAD_OUTPUT),
                 *weight = arg_tensor(call, ARG_WEIGHT);

    if (!arg_given(call, ARG_SAVE_MEAN) || !arg_given(call, ARG_SAVE_VAR))
        refuse(cx, "save_mean and save_var must both be given");
    require_channels(cx, call, input, 2, 6);
    require_sizes(cx, grad, sizes_of(input), "the gradient");
    require_same_dtype(cx, grad, input);
    return tuple(cx, new_library_result(cx, input, weight), new_same_sizes(cx, weight),
                 new_same_sizes(cx, weight));
}

bool batch_norm_suits_cudnn(Context *cx, const Call *call)
{
    enum { ARG_INPUT, ARG_WEIGHT, ARG_BIAS, ARG_TRAINING = 5, ARG_CUDNN_ENABLED = 8 };
    const Tensor *input = arg_tensor(call, ARG_INPUT), *weight = arg_optional(call, ARG_WEIGHT);

    return input->device.type == DEVICE_CUDA && arg_flag(cx, call, ARG_CUDNN_ENABLED) && input->rank >= 3 &&
           input->dtype != DTYPE_BFLOAT16 && weight && arg_given(call, ARG_BIAS) &&
           weight->dtype == dtype_accumulator(input->dtype) &&
           choose_usual(cx, CONDITION_ASSUMED,
                        expr_le(cx, input->sizes[0], INT(arg_flag(cx, call, ARG_TRAINING) ? 880801 : 65535)));
}

static DType accumulated_dtype(const Tensor *t)
{
    if (dtype_in(t->dtype, INTEGERS))
        return DTYPE_INT64;
    return is_on_cpu(t) && dtype_to_real(t->dtype) == DTYPE_FLOAT32 ? dtype_promote(t->dtype, DTYPE_FLOAT64)
                                                                    : dtype_accumulator(t->dtype);
}

/* The results of cudnn_batch_norm, and the number of the back end: 0 for the native one and 1 for cuDNN. */
static Value batch_norm_with_back_end(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0), *results[4];
    bool is_empty = choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(input), INT(0))),
         by_cudnn = !is_empty && batch_norm_suits_cudnn(cx, call);
    Value *items = arena_new(&cx->arena, Value, 5);

    if (is_empty) {
        results[0] = normalize_empty_batch(cx, call);
        for (int i = 1; i < 3; i++)
            results[i] = new_per_channel(cx, input, accumulated_dtype(input));
        results[3] = new_workspace(cx, input, DTYPE_UINT8, false);
    } else if (by_cudnn) {
        normalize_by_library(cx, call, new_suggested(cx, input, sizes_of(input)), results);
    } else {
        Value native = native_batch_norm(cx, call);
        for (int i = 0; i < 3; i++)
            results[i] = native.items[i].tensor;
        results[3] = new_workspace(cx, input, DTYPE_UINT8, false);
    }
    for (int i = 0; i < 4; i++)
        items[i] = tensor_value(results[i]);
    items[4] = number_value(INT(by_cudnn));
    return list_value(items, 5);
}

/* SyncBatchNorm */

static Value statistics_in(Context *cx, const Tensor *input, DType dtype)
{
    return tuple(cx, new_per_channel(cx, input, dtype), new_per_channel(cx, input, dtype));
}

static Value local_statistics(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);

    return statistics_in(cx, input, dtype_accumulator(input->dtype));
}

static Value update_statistics(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0), *mean = arg_optional(call, 1);

    update_running(cx, call, 1);
    require_nonempty(cx, input, 0, "the input");
    for (int i = 1; i < 3; i++) {
        if (arg_given(call, i))
            require_rank(cx, arg_tensor(call, i), 1, param_name(call, i));
        require_dtype(cx, arg_optional(call, i),
                      DTYPE_BIT(input->dtype) | DTYPE_BIT(dtype_accumulator(input->dtype)),
                      param_name(call, i));
    }
    if (mean)
        require_same_dtype(cx, mean, arg_optional(call, 2));
    return statistics_in(cx, input,
                         is_on_cpu(input) ? (mean ? mean : input)->dtype : dtype_accumulator(input->dtype));
}

/* From the [processes, channels] statistics of all processes. */
static Value gather_statistics(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0), *means = arg_tensor(call, 1), *counts = arg_optional(call, 7);

    require_rank(cx, means, 2, "mean");
    require_sizes(cx, arg_tensor(call, 2), sizes_of(means), "invstd");
    update_running(cx, call, 3);
    require_equal(cx, means->sizes[1], input->sizes[1], "the channels of mean and of the input");
    if (counts)
        require_sizes(cx, counts, sizes_between(means, 0, 1), "counts");
    return local_statistics(cx, call);
}

static Value normalize_elements(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);

    require_channels(cx, call, input, 1, 4);
    return tensor_value(new_preserved(cx, input, input->dtype));
}

/* The arguments are the gradient, the input, and up to `last` tensors with an element for each channel. */
static const Tensor *check_gradient(Context *cx, const Call *call, int last)
{
    const Tensor *grad = arg_tensor(call, 0), *input = arg_tensor(call, 1);

    require_sizes(cx, grad, sizes_of(input), "the gradient");
    require_same_dtype(cx, grad, input);
    require_channels(cx, call, input, 2, last);
    return input;
}

/* The kernels for channels-last also take [batch, channels], and need both tensors in that form. */
static bool runs_channels_last(Context *cx, const Call *call)
{
    for (int i = 0; i < 2; i++) {
        const Tensor *t = arg_tensor(call, i);
        MemoryFormat format = t->rank == 2 ? FORMAT_CONTIGUOUS : layout_suggest_format(cx, t->layout);
        if ((t->rank != 2 && format == FORMAT_CONTIGUOUS) ||
            !choose(cx, CONDITION_ASSUMED, layout_is_contiguous(cx, t->layout, format)))
            return false;
    }
    return true;
}

/* sum(dy) and sum(dy * (x - mean)), and the gradients of the weight and the bias. The kernel for channels-last
 * computes all four whatever the flags ask for. */
static Value reduce_gradient(Context *cx, const Call *call)
{
    const Tensor *input = check_gradient(cx, call, 4), *mean = arg_tensor(call, 2),
                 *weight = arg_optional(call, 4), *results[4];
    bool all = runs_channels_last(cx, call);

    for (int i = 0; i < 4; i++) {
        const Tensor *like = i < 2 ? mean : weight;
        results[i] = !all && !arg_flag(cx, call, 4 + MAX(i, 1)) ? NULL
                     : like                                     ? new_per_channel(cx, input, like->dtype)
                                                                : new_contiguous(cx, mean, INTS(INT(0)));
    }
    return tensors_value(cx, results, 4);
}

static Value gradient_elements(Context *cx, const Call *call)
{
    enum { ARG_COUNT = 7 };
    const Tensor *input = check_gradient(cx, call, 6);

    require_dtype(cx, arg_tensor(call, ARG_COUNT), DTYPE_BIT(DTYPE_INT32), "count");
    return tensor_value(runs_channels_last(cx, call) ? new_preserved(cx, input, input->dtype)
                                                     : new_same_sizes(cx, input));
}

const Row batch_statistics_rows[] = {
    {"cudnn_batch_norm miopen_batch_norm", library_batch_norm, FLOATS, .flags = GPU_ONLY,
     .effects = EFFECT_KEEPS_STATISTICS},
    {"cudnn_batch_norm_backward miopen_batch_norm_backward", library_batch_norm_backward, FLOATS,
     .flags = GPU_ONLY},
    {"_batch_norm_impl_index", batch_norm_with_back_end, .effects = EFFECT_KEEPS_STATISTICS},
    {"batch_norm_stats", local_statistics, FLOATS, .flags = GPU_ONLY},
    {"batch_norm_update_stats", update_statistics, FLOATS, .effects = EFFECT_KEEPS_STATISTICS},
    {"batch_norm_gather_stats batch_norm_gather_stats_with_counts", gather_statistics, FLOATS,
     .effects = EFFECT_KEEPS_STATISTICS, .flags = GPU_ONLY},
    {"batch_norm_elemt", normalize_elements, FLOATS, .flags = GPU_ONLY},
    {"batch_norm_backward_reduce", reduce_gradient, FLOATS, .flags = GPU_ONLY},
    {"batch_norm_backward_elemt", gradient_elements, FLOATS, .flags = GPU_ONLY},
    {NULL},
};
