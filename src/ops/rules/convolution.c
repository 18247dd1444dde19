/* Convolutions of one to three dimensions, plain and transposed, and their gradients. */
#include "ops/rules.h"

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
    require_at_least(cx, result, INT(1), "the output's size");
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

    shape_set(cx, shape, INTS(input->sizes[0], input->sizes[1] == INT(0) ? INT(0) : channels));
    for (int i = 0; i < weight->rank - 2; i++)
        shape_push(cx, shape, output_length(cx, conv, i));
    require(cx,
            expr_or(cx, expr_gt(cx, numel_of(input), INT(0)),
                    expr_eq(cx, expr_mul(cx, input->sizes[0], input->sizes[1]), INT(0))),
            "only the batch or the channels of the input may be empty, but its sizes are %I", sizes_of(input));
    return shape_ints(shape);
}

/* Channels-last if the input or the weight is. docs/operators.md lists where the back end matters. */
static MemoryFormat result_format(Context *cx, const Convolution *conv)
{
    const Tensor *input = conv->input;
    bool slow_3d =
        is_on_cpu(input) && input->rank == 5 && input->dtype != DTYPE_FLOAT32 && input->dtype != DTYPE_BFLOAT16;

    if (slow_3d || (input->device.type == DEVICE_CUDA && input->dtype == DTYPE_FLOAT64))
        return FORMAT_CONTIGUOUS;
    if (input->rank == 3)
        return conv->weight->layout->row_major
                   ? FORMAT_CONTIGUOUS
                   : layout_suggest_format(cx, tensor_unsqueeze(cx, conv->weight, 2)->layout);
    MemoryFormat format = layout_suggest_format(cx, conv->weight->layout);
    return format != FORMAT_CONTIGUOUS ? format : layout_suggest_format(cx, input->layout);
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

static const Tensor *convolve(Context *cx, const Convolution *conv, DTypeSet dtypes)
{
    Shape shape;
    Ints sizes = output_sizes(cx, conv, &shape);

    if (numel_of(conv->input) == INT(0))
        return new_typed(
            cx, conv->input,
            tensor_result_type(cx, TENSORS(conv->input, tensor_drop_dims(cx, conv->weight, ~(DimSet)0))),
            sizes);
    require_same_dtype(cx, conv->input, conv->weight);
    require_same_dtype(cx, conv->input, conv->bias);
    require_kernel(cx, conv->input->dtype, dtypes);
    if (G_UNLIKELY(cx->tally))
        flops_note_convolution(cx, conv->transposed ? sizes_of(conv->input) : sizes, conv->weight);
    return new_in(cx, conv->input, sizes, result_format(cx, conv));
}

static Value convolution(Context *cx, const Call *call)
{
    Convolution conv = {arg_tensor(call, 0),   arg_tensor(call, 1),
                        arg_optional(call, 2), arg_ints(call, 3),
                        arg_ints(call, 4),     arg_ints(call, 5),
                        arg_ints(call, 7),     arg_number(call, 8),
                        arg_flag(cx, call, 6), false};

    return tensor_value(convolve(cx, &conv, REALS));
}

/* A row's variant is its number of dimensions, negated if it is transposed. The batch dimension is optional. */
static Value conv_nd(Context *cx, const Call *call)
{
    int n = ABS(variant_of(call));
    bool transposed = variant_of(call) < 0, named = call->args[4].kind == VALUE_STRING;
    Convolution conv = {arg_tensor(call, 0),
                        arg_tensor(call, 1),
                        arg_optional(call, 2),
                        arg_ints(call, 3),
                        named ? INTS(INT(0)) : arg_ints(call, 4),
                        arg_ints(call, transposed ? 7 : 5),
                        arg_ints(call, 5),
                        arg_number(call, 6),
                        transposed,
                        named && require_choice(cx, arg_string(call, 4), "valid same", "padding")};

    require_rank_between(cx, conv.input, n + 1, n + 2, "the input");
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
    Convolution conv = {arg_tensor(call, 0),
                        arg_tensor(call, 1),
                        bias.kind == VALUE_TENSOR ? bias.tensor : NULL,
                        value_ints(arg_named(call, "stride")),
                        value_ints(arg_named(call, "padding")),
                        value_ints(arg_named(call, "dilation")),
                        value_ints(extra),
                        arg_named(call, "groups").number,
                        extra.kind != VALUE_NONE,
                        false};

    if (is_on_cpu(conv.input))
        refuse(cx, "there is no kernel for the CPU");
    const Tensor *result = convolve(cx, &conv, FLOATS);
    if (added.kind == VALUE_TENSOR)
        require_sizes(cx, added.tensor, sizes_of(result), "z");
    return tensor_value(result);
}

static Value convolution_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0);
    Convolution conv = {arg_tensor(call, 1),
                        arg_tensor(call, 2),
                        NULL,
                        arg_ints(call, 4),
                        arg_ints(call, 5),
                        arg_ints(call, 6),
                        arg_ints(call, 8),
                        arg_number(call, 9),
                        arg_flag(cx, call, 7),
                        false};
    Shape shape;

    require_sizes(cx, grad, output_sizes(cx, &conv, &shape), "the gradient");
    require_same_dtype(cx, conv.input, conv.weight);
    require_same_dtype(cx, conv.input, grad);
    MemoryFormat format = numel_of(conv.input) == INT(0) ? FORMAT_PRESERVE : result_format(cx, &conv);
    return masked_results(cx, call, 10,
                          TENSORS(new_in(cx, conv.input, sizes_of(conv.input), format),
                                  new_in(cx, conv.weight, sizes_of(conv.weight), format),
                                  new_contiguous(cx, grad, INTS(grad->sizes[1]))));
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
    return tensor_value(new_contiguous(cx, self, shape_ints(&shape)));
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
    return tensor_value(new_contiguous(cx, self, shape_ints(&shape)));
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
    {"conv_tbc", conv_tbc, NUMBERS, LOWER},
    {"conv_tbc_backward", conv_tbc_backward, NUMBERS},
    {"im2col", im2col, INEXACT | BOOLS},
    {"col2im", col2im, INEXACT | BOOLS},
    {NULL},
};
