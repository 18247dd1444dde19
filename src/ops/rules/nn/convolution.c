/* Convolutions of one to three dimensions, plain and transposed, and their gradients. */
#include "ops/rules.h"
#include "ops/rules/kernels.h"

typedef struct {
    const Tensor *input, *weight, *bias;
    Ints stride, padding, dilation, output_padding;
    Expr groups;
    bool transposed;
    bool keeps_size; /* padding="same" */
} Convolution;

Expr per_dim(Context *cx, Ints list, int i, int n, const char *what)
{
    if (list.n != 1 && list.n != n)
        refuse(cx, "%s must hold 1 or %d numbers, but is %I", what, n, list);
    return list.at[list.n == 1 ? 0 : i];
}

Expr window_span(Context *cx, Expr kernel, Expr dilation)
{
    return expr_add(cx, expr_mul(cx, dilation, expr_sub(cx, kernel, INT(1))), INT(1));
}

static Expr output_length(Context *cx, const Convolution *conv, int i)
{
    int n = conv->weight->rank - 2;
    Expr length = conv->input->sizes[2 + i], stride = per_dim(cx, conv->stride, i, n, "stride");
    Expr padding = per_dim(cx, conv->padding, i, n, "padding"),
         dilation = per_dim(cx, conv->dilation, i, n, "dilation");
    Expr span = window_span(cx, conv->weight->sizes[2 + i], dilation),
         both_sides = expr_mul(cx, INT(2), padding);

    require_at_least(cx, stride, INT(1), "the stride");
    require_at_least(cx, padding, INT(0), "the padding");
    require_at_least(cx, dilation, INT(1), "the dilation");
    require_at_least(cx, conv->weight->sizes[2 + i], INT(1), "the kernel's size");
    if (conv->keeps_size) {
        require(cx, expr_eq(cx, stride, INT(1)), "padding=\"same\" needs a stride of 1, not %E", stride);
        require_at_least(cx, length, INT(1), "each side of the input");
        return length;
    }
    if (!conv->transposed) {
        Expr padded = expr_add(cx, length, both_sides);
        require(cx, expr_ge(cx, padded, span), "a kernel that spans %E does not fit in a padded input of %E",
                span, padded);
        return expr_add(cx, expr_floordiv(cx, expr_sub(cx, padded, span), stride), INT(1));
    }
    Expr extra = per_dim(cx, conv->output_padding, i, n, "output_padding");
    require(cx, expr_and(cx, expr_ge(cx, extra, INT(0)), expr_lt(cx, extra, expr_max(cx, stride, dilation))),
            "output_padding is %E, but must be below the stride or the dilation", extra);
    Expr result = expr_add(cx, expr_mul(cx, expr_sub(cx, length, INT(1)), stride),
                           expr_sub(cx, expr_add(cx, span, extra), both_sides));
    require(cx,
            expr_or(cx, expr_gt(cx, result, INT(0)),
                    expr_and(cx, expr_eq(cx, result, INT(0)), expr_eq(cx, numel_of(conv->input), INT(0)))),
            "the output's size must be at least 1, but is %E", result);
    return result;
}

static Ints output_sizes(Context *cx, const Convolution *conv, Shape *shape)
{
    const Tensor *input = conv->input, *weight = conv->weight;

    require_rank_between(cx, weight, 3, 5, "the weight");
    require_rank(cx, input, weight->rank, "the input");
    require_at_least(cx, conv->groups, INT(1), "groups");
    require(cx,
            expr_and(cx, expr_ge(cx, weight->sizes[0], conv->groups),
                     expr_eq(cx, expr_mod(cx, weight->sizes[0], conv->groups), INT(0))),
            "the weight's first size is %E, which is no multiple of %E groups", weight->sizes[0], conv->groups);
    Expr grouped = expr_mul(cx, weight->sizes[1], conv->groups);
    Expr channels = conv->transposed ? grouped : weight->sizes[0];
    require_equal(cx, input->sizes[1], conv->transposed ? weight->sizes[0] : grouped,
                  "the input's and the weight's channels");
    if (conv->bias)
        require_sizes(cx, conv->bias, INTS(channels), "the bias");

    bool has_channels = choose_usual(cx, CONDITION_ASSUMED, expr_ne(cx, input->sizes[1], INT(0)));

    shape_set(cx, shape, INTS(input->sizes[0], has_channels ? channels : INT(0)));
    for (int i = 0; i < weight->rank - 2; i++)
        shape_push(cx, shape, output_length(cx, conv, i));
    require(cx,
            expr_or(cx, expr_gt(cx, numel_of(input), INT(0)),
                    expr_eq(cx, expr_mul(cx, input->sizes[0], input->sizes[1]), INT(0))),
            "only the batch or the channels of the input may be empty, but its sizes are %I", sizes_of(input));
    return shape_ints(shape);
}

/* The format of a signal as an image of one row. */
static MemoryFormat row_format(Context *cx, const Tensor *t)
{
    return t->layout->row_major ? FORMAT_CONTIGUOUS
                                : layout_suggest_format(cx, tensor_unsqueeze(cx, t, 2)->layout);
}

/* oneDNN declines a transposed convolution whose output_padding reaches its stride. */
static Expr padding_suits_onednn(Context *cx, const Convolution *conv)
{
    int n = conv->weight->rank - 2;
    Expr suits = EXPR_TRUE;

    for (int i = 0; i < n && conv->transposed; i++)
        suits = expr_and(cx, suits,
                         expr_lt(cx, per_dim(cx, conv->output_padding, i, n, "output_padding"),
                                 per_dim(cx, conv->stride, i, n, "stride")));
    return suits;
}

/* oneDNN takes a float32 volume if there is enough to do. The CPU's own kernels for volumes lack channels-last.
 */
static bool is_for_onednn(Context *cx, const Convolution *conv)
{
    enum { MOST_ELEMENTS_WITHOUT = 20480 };
    const Tensor *input = conv->input, *weight = conv->weight;
    Expr wide = expr_gt(cx, expr_min(cx, weight->sizes[3], weight->sizes[4]), INT(3));
    Expr large = expr_gt(cx, expr_product(cx, sizes_between(input, 0, 4)), INT(MOST_ELEMENTS_WITHOUT));
    Expr suits =
        expr_or(cx, expr_gt(cx, expr_max(cx, conv->groups, input->sizes[0]), INT(1)), expr_or(cx, wide, large));

    return choose(cx, CONDITION_LAYOUT, expr_and(cx, suits, padding_suits_onednn(cx, conv)));
}

/* Without oneDNN, each group's channels are copied out and convolved alone. A copy that has one element a
 * sample counts as contiguous, so the format is lost unless the weight has been rearranged for it. */
static bool groups_lose_format(Context *cx, const Convolution *conv)
{
    const Tensor *input = conv->input;
    const Tensor *weight = input->rank == 3 ? tensor_unsqueeze(cx, conv->weight, 2) : conv->weight;
    Expr sample = expr_product(cx, sizes_between(input, 1, input->rank));
    Expr is_plain = expr_or(cx, layout_is_contiguous(cx, weight->layout, FORMAT_CHANNELS_LAST),
                            expr_eq(cx, numel_of(weight), weight->sizes[0]));
    Expr lacks_onednn = dtype_in(dtype_to_real(input->dtype), HALVES | DTYPE_BIT(DTYPE_FLOAT32))
                            ? expr_not(cx, padding_suits_onednn(cx, conv))
                            : EXPR_TRUE;
    Expr has_single_elements = expr_and(cx, expr_eq(cx, sample, conv->groups),
                                        expr_gt(cx, expr_min(cx, conv->groups, input->sizes[0]), INT(1)));

    return is_on_cpu(input) &&
           choose_rare(cx, CONDITION_LAYOUT,
                       expr_and(cx, lacks_onednn, expr_and(cx, is_plain, has_single_elements)));
}

/* The CPU's kernels make both operands contiguous in the chosen format, and then choose again. A copy of
 * filters of one element no longer counts as channels-last, and an input that needs no copy is left to decide.
 */
static MemoryFormat format_from_weight(Context *cx, const Convolution *conv)
{
    const Tensor *input = conv->input, *weight = conv->weight;
    MemoryFormat format =
        weight->rank == 3 ? row_format(cx, weight) : layout_suggest_format(cx, weight->layout);

    if (format != FORMAT_CHANNELS_LAST || !is_on_cpu(input) || conv->transposed)
        return format;

    Expr has_single_elements =
        expr_and(cx, expr_eq(cx, conv->groups, INT(1)), expr_eq(cx, numel_of(weight), weight->sizes[0]));
    Expr is_copied = expr_not(cx, layout_is_contiguous(cx, weight->layout, FORMAT_CONTIGUOUS));
    Expr is_input_kept =
        input->rank == 3 ? EXPR_TRUE : layout_is_contiguous(cx, input->layout, FORMAT_CONTIGUOUS);

    return choose_rare(cx, CONDITION_LAYOUT,
                       expr_and(cx, has_single_elements, expr_and(cx, is_copied, is_input_kept)))
               ? FORMAT_CONTIGUOUS
               : format;
}

/* Channels-last if the input or the weight is. docs/operators.md lists where the back end matters. */
static MemoryFormat result_format(Context *cx, const Convolution *conv)
{
    const Tensor *input = conv->input;
    bool slow_3d = is_on_cpu(input) && input->rank == 5 && dtype_to_real(input->dtype) != DTYPE_FLOAT32 &&
                   input->dtype != DTYPE_BFLOAT16;

    if (slow_3d || (input->device.type == DEVICE_CUDA && input->dtype == DTYPE_FLOAT64))
        return FORMAT_CONTIGUOUS;
    if (input->rank == 3) {
        /* The input is made contiguous, which leaves the strides of dimensions of length 1 as they are. */
        bool is_padded =
            !input->layout->row_major && conv->keeps_size &&
            choose(cx, CONDITION_LAYOUT,
                   expr_eq(cx,
                           expr_mod(cx, window_span(cx, conv->weight->sizes[2], conv->dilation.at[0]), INT(2)),
                           INT(0)));
        bool is_kept = !input->layout->row_major && !is_padded && !dtype_is_complex(input->dtype) &&
                       choose(cx, CONDITION_LAYOUT, layout_is_contiguous(cx, input->layout, FORMAT_CONTIGUOUS));
        MemoryFormat format = format_from_weight(cx, conv);

        return format == FORMAT_CONTIGUOUS && is_kept && !groups_lose_format(cx, conv) ? row_format(cx, input)
                                                                                       : format;
    }
    MemoryFormat format = format_from_weight(cx, conv);
    if (format == FORMAT_CONTIGUOUS) {
        format = layout_suggest_format(cx, input->layout);
        if (format == FORMAT_CHANNELS_LAST && groups_lose_format(cx, conv))
            return FORMAT_CONTIGUOUS;
    }
    return format == FORMAT_CHANNELS_LAST_3D && is_on_cpu(input) &&
                   dtype_to_real(input->dtype) == DTYPE_FLOAT32 && !is_for_onednn(cx, conv)
               ? FORMAT_CONTIGUOUS
               : format;
}

/* One dimension is convolved as an image of one row, so it too can be channels-last. */
static const Tensor *new_in(Context *cx, const Tensor *like, Ints sizes, MemoryFormat format)
{
    if (format == FORMAT_PRESERVE)
        return new_preserved(cx, like, like->dtype);
    if (sizes.n == 3 && format != FORMAT_CONTIGUOUS)
        return new_like(cx, like, layout_ordered(cx, sizes, (int[]){1, 2, 0}));
    return new_in_format(cx, like, sizes, format);
}

/* An empty input is multiplied by the weight's first element, or by all if it has none. */
static const Tensor *convolve_nothing(Context *cx, const Convolution *conv, Ints sizes)
{
    bool has_channels = !proves(cx, expr_eq(cx, conv->input->sizes[1], INT(0)));
    const Tensor *factor = has_channels ? tensor_drop_dims(cx, conv->weight, ~(DimSet)0) : conv->weight;

    if (has_channels)
        require_nonempty(cx, conv->weight, 0, "the weight");

    DType dtype = tensor_result_type(cx, TENSORS(conv->input, factor));

    if (conv->bias && !dtype_can_cast(conv->bias->dtype, dtype))
        refuse(cx, "a %s bias cannot be added to a %s result", dtype_name(conv->bias->dtype),
               dtype_name(dtype));
    return new_typed(cx, conv->input, dtype, sizes);
}

/* Among integers, the kernels for transposed and dilated convolutions have only int64. */
static void require_integer_kernel(Context *cx, const Convolution *conv)
{
    DType dtype = conv->input->dtype;

    if (dtype_in(dtype, INTEGERS) && dtype != DTYPE_INT64)
        require(cx, conv->transposed ? EXPR_FALSE : expr_eq(cx, expr_product(cx, conv->dilation), INT(1)),
                "there is no transposed or dilated kernel for %s", dtype_name(dtype));
}

static const Tensor *convolve(Context *cx, const Convolution *conv, DTypeSet dtypes)
{
    Shape shape;
    Ints sizes = output_sizes(cx, conv, &shape);

    /* Only for an empty input may the dtypes differ, or the result have no channels. */
    DType dtype = conv->input->dtype;
    bool is_odd =
        conv->weight->dtype != dtype || (conv->bias && conv->bias->dtype != dtype) || sizes.at[1] == INT(0);

    if (numel_of(conv->input) == INT(0) ||
        (is_odd && choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(conv->input), INT(0)))))
        return convolve_nothing(cx, conv, sizes);
    require_nonempty(cx, conv->weight, 0, "the weight");
    require_same_dtype(cx, conv->input, conv->weight);
    require_same_dtype(cx, conv->input, conv->bias);
    require_kernel(cx, conv->input->dtype, dtypes);
    require_integer_kernel(cx, conv);
    if (G_UNLIKELY(cx->tally))
        flops_note_convolution(cx, conv->transposed ? sizes_of(conv->input) : sizes, conv->weight);
    return new_in(cx, conv->input, sizes, result_format(cx, conv));
}

static Value convolution(Context *cx, const Call *call)
{
    enum {
        ARG_INPUT,
        ARG_WEIGHT,
        ARG_BIAS,
        ARG_STRIDE,
        ARG_PADDING,
        ARG_DILATION,
        ARG_TRANSPOSED,
        ARG_OUTPUT_PADDING,
        ARG_GROUPS
    };
    Convolution conv = {.input = arg_tensor(call, ARG_INPUT),
                        .weight = arg_tensor(call, ARG_WEIGHT),
                        .bias = arg_optional(call, ARG_BIAS),
                        .stride = arg_ints(call, ARG_STRIDE),
                        .padding = arg_ints(call, ARG_PADDING),
                        .dilation = arg_ints(call, ARG_DILATION),
                        .output_padding = arg_ints(call, ARG_OUTPUT_PADDING),
                        .groups = arg_number(call, ARG_GROUPS),
                        .transposed = arg_flag(cx, call, ARG_TRANSPOSED),
                        .keeps_size = false};

    require_valid_sizes(cx, conv.output_padding);
    return tensor_value(convolve(cx, &conv, REALS));
}

/* A row's variant is its number of dimensions, negated if it is transposed. The batch dimension is optional. */
static Value conv_nd(Context *cx, const Call *call)
{
    enum { ARG_INPUT, ARG_WEIGHT, ARG_BIAS, ARG_STRIDE, ARG_PADDING, ARG_DILATION, ARG_GROUPS };
    enum { ARG_OUTPUT_PADDING = 5, ARG_TRANSPOSED_DILATION = 7 }; /* of conv_transpose */
    int n = ABS(variant_of(call));
    bool transposed = variant_of(call) < 0, named = call->args[ARG_PADDING].kind == VALUE_STRING;
    Convolution conv = {
        .input = arg_tensor(call, ARG_INPUT),
        .weight = arg_tensor(call, ARG_WEIGHT),
        .bias = arg_optional(call, ARG_BIAS),
        .stride = arg_ints(call, ARG_STRIDE),
        .padding = named ? INTS(INT(0)) : arg_ints(call, ARG_PADDING),
        .dilation = arg_ints(call, transposed ? ARG_TRANSPOSED_DILATION : ARG_DILATION),
        .output_padding = arg_ints(call, ARG_OUTPUT_PADDING),
        .groups = arg_number(call, ARG_GROUPS),
        .transposed = transposed,
        .keeps_size = named && require_choice(cx, arg_string(call, ARG_PADDING), "valid same", "padding")};

    require_rank_between(cx, conv.input, n + 1, n + 2, "the input");
    if (!transposed && !named)
        require_same_dtype(cx, conv.input, conv.bias);
    if (dtype_is_complex(conv.input->dtype))
        require_same_dtype(cx, conv.input, conv.weight);
    if (conv.input->rank == n + 2)
        return tensor_value(convolve(cx, &conv, NUMBERS));
    conv.input = tensor_unsqueeze(cx, conv.input, 0);
    return tensor_value(tensor_drop_dims(cx, convolve(cx, &conv, NUMBERS), 1));
}

/* The kernels of cuDNN and MIOpen, some with a sum and a ReLU fused in, each order their arguments differently.
 */
static Value library_convolution(Context *cx, const Call *call)
{
    Value bias = arg_named(call, "bias"), extra = arg_named(call, "output_padding"),
          added = arg_named(call, "z");
    Convolution conv = {.input = arg_tensor(call, 0),
                        .weight = arg_tensor(call, 1),
                        .bias = bias.kind == VALUE_TENSOR ? bias.tensor : NULL,
                        .stride = value_ints(arg_named(call, "stride")),
                        .padding = value_ints(arg_named(call, "padding")),
                        .dilation = value_ints(arg_named(call, "dilation")),
                        .output_padding = value_ints(extra),
                        .groups = arg_named(call, "groups").number,
                        .transposed = extra.kind != VALUE_NONE,
                        .keeps_size = false};

    if (is_on_cpu(conv.input))
        refuse(cx, "there is no kernel for the CPU");
    const Tensor *result = convolve(cx, &conv, FLOATS);
    if (added.kind == VALUE_TENSOR)
        require_sizes(cx, added.tensor, sizes_of(result), "z");
    return tensor_value(result);
}

static Value convolution_backward(Context *cx, const Call *call)
{
    enum {
        ARG_GRAD_OUTPUT,
        ARG_INPUT,
        ARG_WEIGHT,
        ARG_BIAS_SIZES,
        ARG_STRIDE,
        ARG_PADDING,
        ARG_DILATION,
        ARG_TRANSPOSED,
        ARG_OUTPUT_PADDING,
        ARG_GROUPS,
        ARG_OUTPUT_MASK
    };
    const Tensor *grad = arg_tensor(call, ARG_GRAD_OUTPUT);
    Convolution conv = {.input = arg_tensor(call, ARG_INPUT),
                        .weight = arg_tensor(call, ARG_WEIGHT),
                        .bias = NULL,
                        .stride = arg_ints(call, ARG_STRIDE),
                        .padding = arg_ints(call, ARG_PADDING),
                        .dilation = arg_ints(call, ARG_DILATION),
                        .output_padding = arg_ints(call, ARG_OUTPUT_PADDING),
                        .groups = arg_number(call, ARG_GROUPS),
                        .transposed = arg_flag(cx, call, ARG_TRANSPOSED),
                        .keeps_size = false};
    Shape shape;

    require_sizes(cx, grad, output_sizes(cx, &conv, &shape), "the gradient");
    require_same_dtype(cx, conv.input, conv.weight);
    require_same_dtype(cx, conv.input, grad);
    /* For an empty input the weight's gradient has the weight's strides. */
    Expr is_empty = expr_eq(cx, numel_of(conv.input), INT(0));
    MemoryFormat format = numel_of(conv.input) == INT(0) ? FORMAT_PRESERVE : result_format(cx, &conv);

    if (format != FORMAT_PRESERVE &&
        new_in(cx, conv.weight, sizes_of(conv.weight), format)->layout != conv.weight->layout &&
        choose_rare(cx, CONDITION_LAYOUT, is_empty))
        format = FORMAT_PRESERVE;
    require(cx, expr_or(cx, is_empty, expr_gt(cx, numel_of(conv.weight), INT(0))), "the weight is empty: %I",
            sizes_of(conv.weight));
    /* A result without channels says nothing of the bias. */
    Ints bias_sizes = grad->sizes[1] == INT(0) && arg_given(call, ARG_BIAS_SIZES)
                          ? arg_ints(call, ARG_BIAS_SIZES)
                          : sizes_between(grad, 1, 2);

    return masked_results(cx, call, ARG_OUTPUT_MASK,
                          TENSORS(new_in(cx, conv.input, sizes_of(conv.input), format),
                                  new_in(cx, conv.weight, sizes_of(conv.weight), format),
                                  new_contiguous(cx, grad, bias_sizes)));
}

/* The kernel views that many time steps of `t` as the rows of one matrix. */
static void require_steps_merge(Context *cx, const Tensor *t, Expr steps)
{
    if (choose_usual(cx, CONDITION_ASSUMED, expr_gt(cx, steps, INT(0))))
        tensor_view_as(cx, tensor_narrow(cx, t, 0, INT(0), steps),
                       INTS(expr_mul(cx, steps, t->sizes[1]), t->sizes[2]));
}

/* [time, batch, in] with [width, in, out] -> [time', batch, out]. The input is the argument at `first`. */
static const Tensor *convolve_over_time(Context *cx, const Call *call, int first)
{
    const Tensor *input = arg_tensor(call, first), *weight = arg_tensor(call, first + 1),
                 *bias = arg_tensor(call, first + 2);

    require_rank(cx, input, 3, "the input");
    require_rank(cx, weight, 3, "the weight");
    require_same_dtype(cx, input, weight);
    require_equal(cx, input->sizes[2], weight->sizes[1], "the input's and the weight's channels");
    require_sizes(cx, bias, INTS(weight->sizes[2]), "the bias");
    Expr padded = expr_add(cx, input->sizes[0], expr_mul(cx, INT(2), arg_number(call, first + 3)));
    Expr steps = expr_add(cx, expr_sub(cx, padded, weight->sizes[0]), INT(1));
    require_at_least(cx, steps, INT(0), "the number of time steps");
    require_steps_merge(cx, input, expr_min(cx, steps, input->sizes[0]));
    return new_contiguous(cx, input, INTS(steps, input->sizes[1], weight->sizes[2]));
}

static Value conv_tbc(Context *cx, const Call *call)
{
    return tensor_value(convolve_over_time(cx, call, 0));
}

static Value conv_tbc_backward(Context *cx, const Call *call)
{
    const Tensor *gradients[3];

    require_sizes(cx, arg_tensor(call, 0), sizes_of(convolve_over_time(cx, call, 1)), "the gradient");
    require_same_dtype(cx, arg_tensor(call, 0), arg_tensor(call, 1));
    require_steps_merge(cx, arg_tensor(call, 0),
                        expr_min(cx, arg_tensor(call, 0)->sizes[0], arg_tensor(call, 1)->sizes[0]));
    for (int i = 0; i < 3; i++)
        gradients[i] = new_contiguous(cx, arg_tensor(call, 1 + i), sizes_of(arg_tensor(call, 1 + i)));
    return tensors_value(cx, gradients, 3);
}

/* Sliding blocks as columns */

/* How many windows fit; the kernel, dilation, padding and stride are the four arguments from `first` on. */
static Expr count_blocks(Context *cx, const Call *call, int first, Ints image)
{
    static const char *const names[] = {"kernel_size", "dilation", "padding", "stride"};
    Expr count = INT(1);

    for (int i = 0; i < 2; i++) {
        Expr window[4];
        for (int k = 0; k < 4; k++) {
            require_length(cx, arg_ints(call, first + k), 2, names[k]);
            window[k] = arg_ints(call, first + k).at[i];
            require_at_least(cx, window[k], INT(k != 2), names[k]);
        }
        Expr room = expr_sub(cx, expr_add(cx, image.at[i], expr_mul(cx, INT(2), window[2])),
                             window_span(cx, window[0], window[1]));
        require(cx, expr_ge(cx, room, INT(0)), "no window fits in an image of %I", image);
        count = expr_mul(cx, count, expr_add(cx, expr_floordiv(cx, room, window[3]), INT(1)));
    }
    return count;
}

/* Without a batch, `out` is resized to have one and back. */
static Value new_columns_or_image(Context *cx, const Call *call, Ints sizes, bool has_batch)
{
    const Tensor *result = new_contiguous(cx, arg_tensor(call, 0), sizes);

    return tensor_value(has_batch ? result : restriding_out(cx, call, 0, result));
}

static Value im2col(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Shape shape;

    require_rank_between(cx, self, 3, 4, "the input");
    require_nonempty(cx, self, self->rank - 3, "the input");
    Expr blocks = count_blocks(cx, call, 1, sizes_between(self, self->rank - 2, self->rank));
    shape_set(cx, &shape, sizes_between(self, 0, self->rank - 3));
    shape_extend(cx, &shape,
                 INTS(expr_mul(cx, self->sizes[self->rank - 3], expr_product(cx, arg_ints(call, 1))), blocks));
    return new_columns_or_image(cx, call, shape_ints(&shape), self->rank == 4);
}

static Value col2im(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Ints image = arg_ints(call, 1);
    Shape shape;

    require_rank_between(cx, self, 2, 3, "the input");
    require_nonempty(cx, self, self->rank - 2, "the input");
    require_length(cx, image, 2, "output_size");
    require_valid_sizes(cx, image);
    require_equal(cx, self->sizes[self->rank - 1], count_blocks(cx, call, 2, image),
                  "the numbers of columns and of windows");
    shape_set(cx, &shape, sizes_between(self, 0, self->rank - 2));
    shape_push(cx, &shape,
               divide_exactly(cx, self->sizes[self->rank - 2], expr_product(cx, arg_ints(call, 2)),
                              "a column's length"));
    shape_extend(cx, &shape, image);
    return new_columns_or_image(cx, call, shape_ints(&shape), self->rank == 3);
}

const Row convolution_rows[] = {
    {"convolution _convolution", convolution, LOWER_ON_CUDA},
    {"_convolution.deprecated", convolution, LOWER},
    {"conv1d.*", conv_nd, .variant = 1, LOWER},
    {"conv2d.*", conv_nd, .variant = 2, LOWER},
    {"conv3d.*", conv_nd, .variant = 3, LOWER},
    {"conv_transpose1d", conv_nd, .variant = -1, LOWER},
    {"conv_transpose2d.input", conv_nd, .variant = -2, LOWER},
    {"conv_transpose3d.input", conv_nd, .variant = -3, LOWER},
    {"cudnn_convolution cudnn_convolution_transpose", library_convolution, LOWER_ON_CUDA},
    {"cudnn_convolution_relu cudnn_convolution_add_relu miopen_convolution miopen_convolution_transpose "
     "miopen_convolution_relu miopen_convolution_add_relu miopen_depthwise_convolution",
     library_convolution},
    {"convolution_backward", convolution_backward, FLOATS, .flops = flops_of_convolution_backward},
    {"conv_tbc", conv_tbc, NUMBERS, LOWER, .flops = flops_of_time_first_convolution},
    {"conv_tbc_backward", conv_tbc_backward, NUMBERS, .flops = flops_of_time_first_convolution},
    {"im2col", im2col, INEXACT | BOOLS},
    {"col2im", col2im, INEXACT | BOOLS},
    {NULL},
};
