/* Batch, instance, layer, group and RMS normalisation. A float16 or bfloat16 input may have float32 parameters.
 */
#include "ops/rules/nn/normalization.h"
#include "ops/cuda.h"
#include "ops/rules/kernels.h"

/* The dtype of the parameters that are given, which is also that of the CPU's statistics. */
static DType parameter_dtype(Context *cx, const Tensor *input, const Tensor *const *parameters, int n)
{
    const Tensor *first = NULL;

    for (int i = 0; i < n; i++) {
        first = first ? first : parameters[i];
        if (first && is_on_cpu(input))
            require_same_dtype(cx, first, parameters[i]);
    }
    if (first && first->dtype != dtype_accumulator(input->dtype))
        require_same_dtype(cx, input, first);
    return first ? first->dtype : input->dtype;
}

/* CUDA's kernels for layers and groups take no float32 parameters for an input of 16 bits. */
static void require_unmixed_on_gpu(Context *cx, const Tensor *input, const Tensor *weight, const Tensor *bias)
{
    const Tensor *other = weight && weight->dtype != input->dtype ? weight : bias;

    if (input->device.type == DEVICE_CUDA && other && other->dtype != input->dtype)
        cuda_refuse(cx, arena_printf(&cx->arena, "on CUDA, an input of %s cannot have parameters of %s",
                                     dtype_name(input->dtype), dtype_name(other->dtype)));
}

static DType statistics_dtype(const Tensor *input, DType parameters)
{
    return is_on_cpu(input) ? parameters : dtype_accumulator(input->dtype);
}

static void require_per_channel(Context *cx, Expr channels, const Tensor *const *parameters, int n)
{
    for (int i = 0; i < n; i++)
        if (parameters[i])
            require(cx, expr_eq(cx, numel_of(parameters[i]), channels),
                    "a parameter has the sizes %I, but there are %E channels", sizes_of(parameters[i]),
                    channels);
}

/* Batch normalisation */

typedef struct {
    const Tensor *input;
    const Tensor *parameters[4]; /* weight, bias, running mean and running variance */
    bool training;
} BatchNorm;

static const Layout *batch_norm_layout(Context *cx, const Tensor *input)
{
    if (!is_on_cpu(input) || input->layout->row_major)
        return layout_preserved(cx, input->layout);
    if (choose(cx, CONDITION_LAYOUT, layout_is_contiguous(cx, input->layout, FORMAT_CONTIGUOUS)))
        return layout_contiguous(cx, sizes_of(input));
    MemoryFormat packed = input->rank == 4 ? FORMAT_CHANNELS_LAST : FORMAT_CHANNELS_LAST_3D;
    if (!choose(cx, CONDITION_LAYOUT, layout_is_contiguous(cx, input->layout, packed)))
        packed = layout_suggest_format(cx, input->layout);
    return layout_in_format(cx, sizes_of(input), packed);
}

/* The CPU's fast kernel needs this of its parameters. */
static bool are_contiguous(Context *cx, const Tensor *const *tensors, int n)
{
    for (int i = 0; i < n; i++)
        if (tensors[i] &&
            !choose(cx, CONDITION_LAYOUT, layout_is_contiguous(cx, tensors[i]->layout, FORMAT_CONTIGUOUS)))
            return false;
    return true;
}

/* The output, and the batch's mean and inverse deviation, which the CPU leaves empty unless it is training. */
static void normalize_batch(Context *cx, const BatchNorm *norm, const Tensor **results)
{
    const Tensor *input = norm->input, *mean = norm->parameters[2], *variance = norm->parameters[3];

    require_min_rank(cx, input, 2, "the input");
    require_kernel(cx, input->dtype, FLOATS);
    require_per_channel(cx, input->sizes[1], norm->parameters, 4);
    for (int i = 0; i < 4; i++)
        if (norm->parameters[i])
            require_rank(cx, norm->parameters[i], 1, "each parameter");
    if (!mean != !variance || (!mean && !norm->training))
        refuse(cx, "running_mean and running_var must both be given, or in training both be None");
    DType dtype = statistics_dtype(input, parameter_dtype(cx, input, norm->parameters, 4));
    Expr saved = norm->training || !is_on_cpu(input) ? input->sizes[1] : INT(0);

    results[0] = is_on_cpu(input) && !are_contiguous(cx, norm->parameters, 4)
                     ? new_suggested(cx, input, sizes_of(input))
                     : new_like(cx, input, batch_norm_layout(cx, input));
    results[1] = new_typed(cx, input, dtype, INTS(saved));
    results[2] = new_like(cx, results[1], results[1]->layout);
}

static void update_statistics(Context *cx, const BatchNorm *norm)
{
    for (int i = 2; i < 4 && norm->training; i++)
        if (norm->parameters[i])
            contents_forget(cx, norm->parameters[i]);
}

/* A row's variant says whether it trains, if no argument does, and which results follow the first three. */
enum { TRAINS = 1, WITH_RESERVE = 2, FUNCTIONAL = 4 };

static BatchNorm batch_norm_of(Context *cx, const Call *call)
{
    int flag = call->args[3].kind == VALUE_NUMBER ? 3 : 5;
    bool has_flag = call->op->schema.params[flag].type == PARAM_BOOL;

    return (BatchNorm){
        arg_tensor(call, 0),
        {arg_optional(call, 1), arg_optional(call, 2), arg_optional(call, 3), arg_optional(call, 4)},
        has_flag ? arg_flag(cx, call, flag) : variant_of(call) & TRAINS};
}

Value native_batch_norm(Context *cx, const Call *call)
{
    BatchNorm norm = batch_norm_of(cx, call);
    const Tensor *results[6];
    int n = 3;

    /* The functional form updates copies of the statistics. */
    for (int i = 2; i < 4 && variant_of(call) & FUNCTIONAL; i++)
        norm.parameters[i] = new_preserved(cx, norm.parameters[i], norm.parameters[i]->dtype);
    normalize_batch(cx, &norm, results);
    if (norm.training)
        require(cx, expr_gt(cx, numel_of(norm.input), INT(0)), "there is nothing to take statistics of");
    if (variant_of(call) & WITH_RESERVE)
        results[n++] = new_typed(cx, norm.input, DTYPE_UINT8, INTS(INT(0)));
    for (int i = 2; i < 4 && variant_of(call) & FUNCTIONAL; i++)
        results[n++] = norm.parameters[i];
    if (!(variant_of(call) & FUNCTIONAL))
        update_statistics(cx, &norm);
    return tensors_value(cx, results, n);
}

/* Whether it is known to be empty, or has to be for lack of a kernel. */
static bool is_empty_batch(Context *cx, const Tensor *input)
{
    Expr empty = expr_eq(cx, numel_of(input), INT(0));

    return dtype_in(input->dtype, FLOATS) ? empty == EXPR_TRUE : choose_usual(cx, CONDITION_ASSUMED, empty);
}

const Tensor *normalize_empty_batch(Context *cx, const Call *call)
{
    const Tensor *output = tensor_clone(cx, arg_tensor(call, 0), FORMAT_PRESERVE);

    for (int i = 1; i < 3; i++)
        if (arg_given(call, i))
            output = tensor_combine(cx, output, tensor_select(cx, arg_tensor(call, i), 0, INT(0)));
    return output;
}

/* Without channels it would be an empty batch, which takes the first weight and the first bias. */
static void require_channels_for_parameters(Context *cx, const Call *call, const Tensor *input)
{
    if (arg_given(call, 1) || arg_given(call, 2))
        require_positive(cx, input->sizes[1], "the number of channels");
}

static Value batch_norm(Context *cx, const Call *call)
{
    BatchNorm norm = batch_norm_of(cx, call);
    const Tensor *results[3];

    if (is_empty_batch(cx, norm.input))
        return tensor_value(normalize_empty_batch(cx, call));
    normalize_batch(cx, &norm, results);
    require_channels_for_parameters(cx, call, norm.input);
    update_statistics(cx, &norm);
    return tensor_value(batch_norm_suits_cudnn(cx, call) ? new_suggested(cx, norm.input, sizes_of(norm.input))
                                                         : results[0]);
}

static Value instance_norm(Context *cx, const Call *call)
{
    BatchNorm norm = batch_norm_of(cx, call);
    const Tensor *results[3];

    require_min_rank(cx, norm.input, 2, "the input");
    norm.input = new_contiguous(cx, norm.input, sizes_of(norm.input));
    update_statistics(cx, &norm);

    /* If the running mean lacks the weight's dtype, both statistics are used through copies that have it. */
    DType dtype = (norm.parameters[0] ? norm.parameters[0] : norm.input)->dtype;

    for (int i = 3; i >= 2 && norm.parameters[2] && norm.parameters[2]->dtype != dtype; i--)
        norm.parameters[i] = norm.parameters[i] ? tensor_cast(cx, norm.parameters[i], dtype) : NULL;
    if (is_empty_batch(cx, norm.input)) {
        if (norm.training)
            require_per_channel(cx, norm.input->sizes[1], norm.parameters + 2, 2);
        return tensor_value(
            new_typed(cx, norm.input, normalize_empty_batch(cx, call)->dtype, sizes_of(norm.input)));
    }
    normalize_batch(cx, &norm, results);
    require_channels_for_parameters(cx, call, norm.input);
    update_statistics(cx, &norm);
    return tensor_value(results[0]);
}

/* The CPU keeps the forward's layout only if the gradient is packed, and suggests the same format as the input.
 */
static const Layout *batch_norm_gradient_layout(Context *cx, const Tensor *grad, const Tensor *input)
{
    const Layout *forward = batch_norm_layout(cx, input);

    if (!is_on_cpu(input) || input->layout->row_major)
        return forward;

    MemoryFormat format = layout_suggest_format(cx, input->layout);
    MemoryFormat packed = input->rank == 4 ? FORMAT_CHANNELS_LAST : FORMAT_CHANNELS_LAST_3D;
    const Layout *suggested = layout_in_format(cx, sizes_of(input), format);
    bool keeps = forward != suggested && format == layout_suggest_format(cx, grad->layout) &&
                 choose(cx, CONDITION_LAYOUT,
                        expr_or(cx, layout_is_contiguous(cx, grad->layout, FORMAT_CONTIGUOUS),
                                layout_is_contiguous(cx, grad->layout, packed)));

    return keeps ? forward : suggested;
}

static Value batch_norm_backward(Context *cx, const Call *call)
{
    enum {
        ARG_GRAD_OUT,
        ARG_INPUT,
        ARG_WEIGHT,
        ARG_RUNNING_MEAN,
        ARG_RUNNING_VAR,
        ARG_SAVE_MEAN,
        ARG_SAVE_INVSTD,
        ARG_TRAINING,
        ARG_OUTPUT_MASK = 9
    };
    const Tensor *grad = arg_tensor(call, ARG_GRAD_OUT), *input = arg_tensor(call, ARG_INPUT);
    bool training = arg_flag(cx, call, ARG_TRAINING);
    const Tensor *parameters[] = {arg_optional(call, ARG_WEIGHT),
                                  arg_optional(call, training ? ARG_SAVE_MEAN : ARG_RUNNING_MEAN),
                                  arg_optional(call, training ? ARG_SAVE_INVSTD : ARG_RUNNING_VAR)};

    require_min_rank(cx, input, 2, "the input");
    require_sizes(cx, grad, sizes_of(input), "the gradient");
    require_same_dtype(cx, grad, input);
    require_per_channel(cx, input->sizes[1], parameters, 3);
    for (int i = 2; i < 7; i++)
        if (arg_given(call, i))
            require_rank(cx, arg_tensor(call, i), 1, param_name(call, i));
    if (is_on_cpu(input))
        parameter_dtype(cx, input,
                        TENSORS(arg_optional(call, ARG_WEIGHT), arg_optional(call, ARG_RUNNING_MEAN),
                                arg_optional(call, ARG_RUNNING_VAR), arg_optional(call, ARG_SAVE_MEAN),
                                arg_optional(call, ARG_SAVE_INVSTD)));
    DType dtype = parameter_dtype(cx, input, parameters, is_on_cpu(input) ? 3 : 1);
    return masked_results(cx, call, ARG_OUTPUT_MASK,
                          TENSORS(new_like(cx, input, batch_norm_gradient_layout(cx, grad, input)),
                                  new_typed(cx, input, dtype, INTS(input->sizes[1])),
                                  new_typed(cx, input, dtype, INTS(input->sizes[1]))));
}

/* Layer normalisation */

/* Checks the trailing sizes, and gives the sizes of the statistics: the input's, with 1 for those. */
static Ints layer_statistics(Context *cx, const Tensor *input, Ints normalized, const Tensor *weight,
                             const Tensor *bias, Shape *shape)
{
    int first = input->rank - normalized.n;

    if (normalized.n == 0)
        refuse(cx, "normalized_shape is empty");
    require(cx, first < 0 ? EXPR_FALSE : same_sizes(cx, sizes_between(input, first, input->rank), normalized),
            "the input's sizes %I must end in %I", sizes_of(input), normalized);
    if (weight)
        require_sizes(cx, weight, normalized, "the weight");
    if (bias)
        require_sizes(cx, bias, normalized, "the bias");
    reduced_shape(input, ~(DimSet)0 << first, true, shape);
    return shape_ints(shape);
}

static Value layer_norm(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0), *weight = arg_optional(call, 2), *bias = arg_optional(call, 3);
    Shape shape;
    Ints sizes = layer_statistics(cx, input, arg_ints(call, 1), weight, bias, &shape);
    DType dtype = statistics_dtype(input, parameter_dtype(cx, input, TENSORS(weight, bias)));
    const Tensor *output = beyond_doubt(new_same_sizes(cx, input));

    require_unmixed_on_gpu(cx, input, weight, bias);
    if (call->op->schema.n_results == 1)
        return tensor_value(output);
    return tuple(cx, output, new_typed(cx, input, dtype, sizes), new_typed(cx, input, dtype, sizes));
}

static Value layer_norm_backward(Context *cx, const Call *call)
{
    enum { ARG_GRAD_OUT, ARG_INPUT, ARG_NORMALIZED_SHAPE, ARG_WEIGHT = 5, ARG_BIAS, ARG_OUTPUT_MASK };
    const Tensor *grad = arg_tensor(call, ARG_GRAD_OUT), *input = arg_tensor(call, ARG_INPUT),
                 *weight = arg_optional(call, ARG_WEIGHT), *bias = arg_optional(call, ARG_BIAS);
    Shape shape;
    Expr rows = expr_product(
        cx, layer_statistics(cx, input, arg_ints(call, ARG_NORMALIZED_SHAPE), weight, bias, &shape));

    require_equal(cx, numel_of(grad), numel_of(input), "the numbers of elements of the gradient and the input");
    require_same_dtype(cx, grad, input);
    parameter_dtype(cx, input, TENSORS(weight, bias));
    for (int i = 3; i < 5; i++)
        require_equal(cx, numel_of(arg_tensor(call, i)), rows, "the numbers of statistics and of rows");
    for (int i = 3; i < 5 && is_on_cpu(input); i++)
        require_same_dtype(cx, weight ? weight : input, arg_tensor(call, i));
    for (int i = 1; i < 3 && i < call->args[ARG_OUTPUT_MASK].n; i++)
        if (!arg_given(call, ARG_WEIGHT + i - 1) && value_flag(cx, call->args[ARG_OUTPUT_MASK].items[i]))
            refuse(cx, "output_mask asks for the gradient of the %s, which is None",
                   param_name(call, ARG_WEIGHT + i - 1));
    return masked_results(
        cx, call, ARG_OUTPUT_MASK,
        TENSORS(new_same_sizes(cx, input), new_same_sizes(cx, weight), new_same_sizes(cx, bias)));
}

static Value rms_norm(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0), *weight = arg_optional(call, 2);
    Shape shape;
    const Tensor *scale = new_typed(cx, input, dtype_accumulator(input->dtype),
                                    layer_statistics(cx, input, arg_ints(call, 1), weight, NULL, &shape));
    const Tensor *output =
        (input->device.type == DEVICE_CUDA ? new_contiguous : new_suggested)(cx, input, sizes_of(input));

    return call->op->schema.n_results == 1 ? tensor_value(output) : tuple(cx, output, scale);
}

static Value rms_norm_backward(Context *cx, const Call *call)
{
    enum { ARG_GRAD_OUT, ARG_INPUT, ARG_NORMALIZED_SHAPE, ARG_WEIGHT = 4, ARG_OUTPUT_MASK };
    const Tensor *input = arg_tensor(call, ARG_INPUT), *weight = arg_optional(call, ARG_WEIGHT);
    Shape shape;

    layer_statistics(cx, input, arg_ints(call, ARG_NORMALIZED_SHAPE), weight, NULL, &shape);
    require_sizes(cx, arg_tensor(call, ARG_GRAD_OUT), sizes_of(input), "the gradient");
    return masked_results(cx, call, ARG_OUTPUT_MASK,
                          TENSORS(new_same_sizes(cx, input), new_same_sizes(cx, weight)));
}

/* Group normalisation */

static const Tensor *normalize_groups(Context *cx, const Tensor *input, Expr channels, Expr groups,
                                      const Tensor *weight, const Tensor *bias)
{
    require_at_least(cx, groups, INT(1), "the number of groups");
    require_at_least(cx, channels, INT(1), "the number of channels");
    divide_exactly(cx, channels, groups, "the number of channels");
    if (weight)
        require_sizes(cx, weight, INTS(channels), "the weight");
    if (bias)
        require_sizes(cx, bias, INTS(channels), "the bias");
    parameter_dtype(cx, input, TENSORS(weight, bias));
    require_unmixed_on_gpu(cx, input, weight, bias);
    return is_on_cpu(input) ? new_suggested(cx, input, sizes_of(input)) : new_same_sizes(cx, input);
}

static Value group_norm(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);

    require_min_rank(cx, input, 2, "the input");
    require_nonempty(cx, input, 2, "the input");
    return tensor_value(normalize_groups(cx, input, input->sizes[1], arg_number(call, 1), arg_optional(call, 2),
                                         arg_optional(call, 3)));
}

/* The arguments from `first` on are N, C, HxW and the number of groups. */
static const Tensor *normalize_flat_groups(Context *cx, const Call *call, int first, const Tensor *input,
                                           const Tensor *weight, const Tensor *bias)
{
    Ints flat = INTS(arg_number(call, first), arg_number(call, first + 1), arg_number(call, first + 2));

    require_valid_sizes(cx, flat);
    require_at_least(cx, flat.at[2], INT(1), "HxW");
    require(cx, expr_eq(cx, numel_of(input), expr_product(cx, flat)),
            "N, C and HxW are %I, but the input's sizes are %I", flat, sizes_of(input));
    return normalize_groups(cx, input, flat.at[1], arg_number(call, first + 3), weight, bias);
}

static Value native_group_norm(Context *cx, const Call *call)
{
    enum { ARG_INPUT, ARG_WEIGHT, ARG_BIAS, ARG_N, ARG_GROUP = 6 };
    const Tensor *input = arg_tensor(call, ARG_INPUT), *weight = arg_optional(call, ARG_WEIGHT),
                 *bias = arg_optional(call, ARG_BIAS);
    const Tensor *output = normalize_flat_groups(cx, call, ARG_N, input, weight, bias);
    const Tensor *mean = new_typed(cx, input, parameter_dtype(cx, input, TENSORS(weight, bias)),
                                   INTS(arg_number(call, ARG_N), arg_number(call, ARG_GROUP)));

    return tuple(cx, output, mean, new_like(cx, mean, mean->layout));
}

static Value group_norm_backward(Context *cx, const Call *call)
{
    enum { ARG_GRAD_OUT, ARG_INPUT, ARG_MEAN, ARG_WEIGHT = 4, ARG_N, ARG_GROUP = 8, ARG_OUTPUT_MASK };
    const Tensor *grad = arg_tensor(call, ARG_GRAD_OUT), *input = arg_tensor(call, ARG_INPUT),
                 *weight = arg_optional(call, ARG_WEIGHT);
    const Tensor *grad_input = normalize_flat_groups(cx, call, ARG_N, input, weight, NULL);

    require_same_dtype(cx, grad, input);
    require_equal(cx, numel_of(grad), numel_of(input), "the numbers of elements of the gradient and the input");
    /* Without a weight, the parameters' gradients have the input's dtype, and the CPU writes them in that of
     * the statistics. */
    for (int i = 1; i < call->args[ARG_OUTPUT_MASK].n && is_on_cpu(input) && !weight; i++)
        if (value_flag(cx, call->args[ARG_OUTPUT_MASK].items[i]))
            require_same_dtype(cx, input, arg_tensor(call, ARG_MEAN));
    for (int i = 2; i < 4; i++)
        require_equal(cx, numel_of(arg_tensor(call, i)),
                      expr_mul(cx, arg_number(call, ARG_N), arg_number(call, ARG_GROUP)),
                      "the numbers of statistics and of groups");
    return masked_results(cx, call, ARG_OUTPUT_MASK,
                          TENSORS(grad_input, new_same_sizes(cx, weight), new_same_sizes(cx, weight)));
}

const Row normalization_rows[] = {
    {"batch_norm", batch_norm, .effects = EFFECT_KEEPS_STATISTICS},
    {"native_batch_norm", native_batch_norm, .flags = OUT_IS_CONTIGUOUS, .effects = EFFECT_KEEPS_STATISTICS},
    {"_native_batch_norm_legit _native_batch_norm_legit.no_stats "
     "_native_batch_norm_legit_no_training",
     native_batch_norm, .flags = OUT_IS_CONTIGUOUS},
    {"_native_batch_norm_legit_functional", native_batch_norm, .variant = FUNCTIONAL},
    {"_batch_norm_no_update", native_batch_norm, .variant = WITH_RESERVE},
    {"_batch_norm_with_update", native_batch_norm, .variant = TRAINS | WITH_RESERVE, OUT_IS_CONTIGUOUS},
    {"_batch_norm_with_update_functional", native_batch_norm, .variant = TRAINS | WITH_RESERVE | FUNCTIONAL},
    {"native_batch_norm_backward batch_norm_backward", batch_norm_backward, FLOATS},
    {"instance_norm", instance_norm, .effects = EFFECT_KEEPS_STATISTICS},
    {"layer_norm native_layer_norm", layer_norm, FLOATS, F32_ON_CUDA},
    {"native_layer_norm_backward", layer_norm_backward, FLOATS},
    {"rms_norm", rms_norm, INEXACT, F32_ON_CUDA},
    {"_fused_rms_norm", rms_norm, INEXACT},
    {"_fused_rms_norm_backward", rms_norm_backward, FLOATS, .flags = GPU_ONLY},
    {"group_norm", group_norm, FLOATS, F32_ON_CUDA},
    {"native_group_norm", native_group_norm, FLOATS},
    {"native_group_norm_backward", group_norm_backward, FLOATS},
    {NULL},
};
