/* Activation functions and their gradients. */
#include "ops/rules/kernels.h"
#include "ops/rules/pointwise/elementwise.h"

#include <math.h>

static Value gelu(Context *cx, const Call *call)
{
    int after_operands = variant_of(call) & ARITY;

    require_choice(cx, arg_string(call, after_operands), "none tanh", "approximate");
    return pointwise(cx, call);
}

/* relu6 is the one without arguments. */
static Value hardtanh(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *result = pointwise(cx, call).tensor;

    if (!has_contents(self) && !dtype_is_integral(self->dtype))
        return tensor_value(result);
    const Tensor *low = number_to_tensor(cx, arg_given(call, 1) ? call->args[1] : number_value(INT(0))),
                 *high = number_to_tensor(cx, arg_given(call, 2) ? call->args[2] : number_value(INT(6)));
    return tensor_value(define_clamped(cx, result, self, low, high));
}

static Value softshrink(Context *cx, const Call *call)
{
    if (arg_number(call, 1))
        require_within(cx, arg_number(call, 1), 0, INFINITY, "lambd");
    return pointwise(cx, call);
}

static Value elu_backward(Context *cx, const Call *call)
{
    enum { ARG_GRAD_OUTPUT, ARG_ALPHA, ARG_IS_RESULT = 4, ARG_SELF_OR_RESULT };
    const Tensor *result =
        tensor_combine(cx, arg_tensor(call, ARG_GRAD_OUTPUT), arg_tensor(call, ARG_SELF_OR_RESULT));

    require_kernel(cx, result->dtype, FLOATS);
    if (arg_flag(cx, call, ARG_IS_RESULT) && arg_number(call, ARG_ALPHA))
        require_within(cx, arg_number(call, ARG_ALPHA), 0, INFINITY, "alpha, for a gradient from the result,");
    return tensor_value(result);
}

static Value leaky_relu_backward(Context *cx, const Call *call)
{
    if (arg_flag(cx, call, 3) && arg_number(call, 2))
        require_within(cx, arg_number(call, 2), 0, INFINITY, "negative_slope, for a gradient from the result,");
    return pointwise(cx, call);
}

/* Outside training it is a leaky ReLU. */
static Value rrelu_backward(Context *cx, const Call *call)
{
    enum { ARG_GRAD_OUTPUT, ARG_NOISE = 2, ARG_TRAINING = 5 };
    return arg_flag(cx, call, ARG_TRAINING) ? tensor_value(tensor_combine(cx, arg_tensor(call, ARG_NOISE),
                                                                          arg_tensor(call, ARG_GRAD_OUTPUT)))
                                            : pointwise(cx, call);
}

/* A function of self, multiplied in place by the gradient, and cast to their common dtype. */
static Value gelu_backward_by_formula(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0), *self = arg_tensor(call, 1);

    require_kernel(cx, self->dtype, ORDERED);
    require_dtype(cx, grad, ORDERED, "the gradient");
    require_broadcasts_to(cx, sizes_of(grad), sizes_of(self), "the gradient");
    return tensor_value(elementwise(cx, tensor_result_type(cx, TENSORS(self, grad)), &self, 1));
}

static Value contiguous_like(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    return tensor_value(new_same_sizes(cx, self));
}

/* The second result is a buffer for the backward pass, which CUDA leaves empty. */
static Value log_sigmoid_forward(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    if (self->device.type == DEVICE_CUDA)
        return tuple(cx, elementwise(cx, self->dtype, &self, 1), new_contiguous(cx, self, INTS(INT(0))));
    return tuple(cx, new_same_sizes(cx, self), restriding_out(cx, call, 1, new_same_sizes(cx, self)));
}

static Value log_sigmoid_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0), *self = arg_tensor(call, 1),
                 *buffer = is_on_cpu(self) ? arg_tensor(call, 2) : NULL;
    const Tensor *result = elementwise(cx, grad->dtype, TENSORS(self, buffer, grad));

    require_same_dtype(cx, grad, self);
    require_same_dtype(cx, grad, buffer);

    bool is_like_grad =
        !call->outs && choose_usual(cx, CONDITION_LAYOUT, same_sizes(cx, sizes_of(grad), sizes_of(result)));

    return tensor_value(
        is_like_grad ? new_like(cx, result,
                                layout_new(cx, sizes_of(result), layout_preserved(cx, grad->layout)->strides))
                     : result);
}

/* The mask is for each element, or for each query and key, or for each sequence and key. */
static Value masked_softmax(Context *cx, const Call *call)
{
    enum { ATTENTION, PADDING, ELEMENTS };
    const Tensor *self = arg_tensor(call, 0), *mask = arg_tensor(call, 1);
    Expr kind = arg_given(call, 3) ? arg_number(call, 3) : INT(ELEMENTS);

    require_dtype(cx, mask, BOOLS, "the mask");
    require_within(cx, kind, ATTENTION, ELEMENTS, "mask_type");
    if (arg_given(call, 2))
        arg_dim(cx, call, 2, self);
    if (self->rank == 4 && mask->rank == 2 && constant_int(cx, kind) != ELEMENTS)
        require_sizes(cx, mask, INTS(self->sizes[constant_int(cx, kind) == PADDING ? 0 : 2], self->sizes[3]),
                      "the mask");
    else
        require_sizes(cx, mask, sizes_of(self), "the mask");
    return tensor_value(new_preserved(cx, self, self->dtype));
}

static Value masked_softmax_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0);

    require_same_dtype(cx, grad, arg_tensor(call, 1));
    require_dtype(cx, arg_tensor(call, 2), BOOLS, "the mask");
    require_sizes(cx, arg_tensor(call, 2), sizes_of(grad), "the mask");
    return contiguous_like(cx, call);
}

/* The result is made like self, and only resized if the weight broadcasts that. */
static Value prelu_kernel(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *result = pointwise(cx, call).tensor;
    bool fits = choose_usual(cx, CONDITION_LAYOUT, same_sizes(cx, sizes_of(self), sizes_of(result)));

    return tensor_value(
        fits ? new_like(cx, result, layout_preserved(cx, layout_new(cx, sizes_of(result), self->strides)))
             : result);
}

static Value prelu(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *weight = arg_tensor(call, 1);
    Shape shape = {.n = self->rank};

    require_same_dtype(cx, self, weight);
    require_rank_between(cx, weight, 0, 1, "the weight");
    Expr channels = self->rank > 1 ? self->sizes[1] : INT(1);
    require(cx, expr_or(cx, expr_eq(cx, numel_of(weight), INT(1)), expr_eq(cx, numel_of(weight), channels)),
            "there are %E weights for %E channels", numel_of(weight), channels);
    for (int d = 0; d < self->rank; d++)
        shape.at[d] = d == 1 ? numel_of(weight) : INT(1);
    return tensor_value(
        elementwise(cx, self->dtype, TENSORS(self, new_contiguous(cx, self, shape_ints(&shape)))));
}

static Value prelu_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0), *self = arg_tensor(call, 1), *weight = arg_tensor(call, 2);

    require_same_dtype(cx, self, weight);
    require_same_dtype(cx, self, grad);
    const Tensor *result = elementwise(cx, self->dtype, TENSORS(self, weight, grad));
    return tuple(cx, result, new_like(cx, result, result->layout));
}

/* The two halves of a dimension, of which one gates the other. */
static const Tensor *gated_half(Context *cx, const Tensor *self, Expr dim)
{
    require_min_rank(cx, self, 1, "self");
    int d = wrap_dim(cx, dim, self->rank);
    require(cx, expr_eq(cx, expr_mod(cx, self->sizes[d], INT(2)), INT(0)), "dimension %d has the odd size %E",
            d, self->sizes[d]);
    return tensor_narrow(cx, self, d, INT(0), expr_floordiv(cx, self->sizes[d], INT(2)));
}

static Value glu(Context *cx, const Call *call)
{
    const Tensor *half = gated_half(cx, arg_tensor(call, 0), arg_number(call, 1));
    return tensor_value(elementwise(cx, half->dtype, TENSORS(half, half)));
}

static Value glu_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0), *self = arg_tensor(call, 1);

    require_same_dtype(cx, grad, self);
    require_broadcasts_to(cx, sizes_of(grad), sizes_of(gated_half(cx, self, arg_number(call, 2))),
                          "the gradient");
    return tensor_value(new_same_sizes(cx, self));
}

const Row activations_rows[] = {
    {"relu", pointwise, REALS, UNARY, OWN_DTYPE_CHECK, ELEMENT_RELU},
    {"relu6 hardtanh", hardtanh, REALS, UNARY | PRESERVES, OWN_DTYPE_CHECK},
    {"threshold", pointwise, REALS, UNARY, POINTWISE | MAY_OVERLAP},
    {"elu celu selu leaky_relu mish hardshrink hardsigmoid hardswish", pointwise, FLOATS, UNARY,
     OWN_DTYPE_CHECK},
    {"softplus", pointwise, FLOATS, UNARY, OWN_DTYPE_CHECK, F32_ON_CUDA},
    {"silu", pointwise, INEXACT, UNARY, OWN_DTYPE_CHECK},
    {"gelu", gelu, FLOATS, UNARY, OWN_DTYPE_CHECK},
    {"softshrink", softshrink, FLOATS, UNARY, OWN_DTYPE_CHECK},
    {"log_sigmoid", contiguous_like, FLOATS},
    {"log_sigmoid_forward", log_sigmoid_forward, FLOATS},
    {"prelu", prelu, FLOATS, LOWER},
    {"_prelu_kernel", prelu_kernel, FLOATS, BINARY | SAME_DTYPE, OWN_DTYPE_CHECK},
    {"glu", glu, FLOATS, .flags = CASTS_TO_OUT},
    {"_masked_softmax", masked_softmax, FLOATS},
    {"threshold_backward", pointwise, REALS, BINARY | REVERSED, POINTWISE},
    {"elu_backward", elu_backward, .flags = CASTS_TO_OUT},
    {"gelu_backward", gelu, FLOATS, BINARY, POINTWISE},
    {"sigmoid_backward tanh_backward silu_backward", pointwise, INEXACT, BINARY, POINTWISE},
    {"hardshrink_backward softshrink_backward hardsigmoid_backward hardswish_backward hardtanh_backward "
     "logit_backward "
     "mish_backward softplus_backward",
     pointwise, FLOATS, BINARY, POINTWISE},
    {"rrelu_with_noise_backward", rrelu_backward, FLOATS, BINARY | REVERSED, POINTWISE},
    {"leaky_relu_backward", leaky_relu_backward, FLOATS, BINARY | REVERSED, POINTWISE},
    {"log_sigmoid_backward", log_sigmoid_backward, FLOATS},
    {"native_dropout_backward", pointwise, INEXACT, BINARY | TO_FLOAT, POINTWISE},
    {"_prelu_kernel_backward", prelu_backward, FLOATS},
    {"_masked_softmax_backward", masked_softmax_backward, FLOATS},
    {"infinitely_differentiable_gelu_backward", gelu_backward_by_formula},
    {"glu_backward", glu_backward, FLOATS},
    {NULL},
};
