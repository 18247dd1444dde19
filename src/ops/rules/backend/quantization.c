/* Quantisation in plain tensors: the quantized_decomposed operators, and fake quantisation for training. */
#include "ops/rules/kernels.h"
#include "tensor/element.h"
#include "tensor/identity.h"

enum {
    QUANTIZABLE = HALVES | DTYPE_BIT(DTYPE_FLOAT32),
    QUANTIZED = (INTEGERS & ~DTYPE_BIT(DTYPE_INT64)) | DTYPE_BIT(DTYPE_UINT16) |
                DTYPE_BIT(DTYPE_FLOAT8_E4M3FN) | DTYPE_BIT(DTYPE_FLOAT8_E5M2),
};

/* quantized_decomposed. The arguments begin with the input, the scales and the zero points. */

/* A row's variant. */
enum { QUANTIZES, DEQUANTIZES };

static DType quantized_dtype(Context *cx, const Call *call)
{
    DType dtype = arg_dtype(call, DTYPE_NONE);

    require_kernel(cx, dtype, QUANTIZED);
    return dtype;
}

static void require_range_fits(Context *cx, const Call *call, DType dtype)
{
    Value least = arg_named(call, "quant_min"), greatest = arg_named(call, "quant_max");

    if (least.kind == VALUE_NUMBER && dtype_is_integral(dtype))
        require(cx,
                expr_and(cx, expr_ge(cx, least.number, INT(dtype_min(dtype))),
                         expr_le(cx, greatest.number, INT(dtype_max(dtype)))),
                "%s cannot hold the range from %E to %E", dtype_name(dtype), least.number, greatest.number);
}

static DType result_dtype(Context *cx, const Call *call)
{
    DType dtype = quantized_dtype(cx, call);

    if (variant_of(call) == DEQUANTIZES)
        return value_dtype(call->args[call->op->schema.n_params - 1], DTYPE_FLOAT32);
    require_range_fits(cx, call, dtype);
    return dtype;
}

static const Tensor *typed_input(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);

    require_dtype(cx, input, variant_of(call) == QUANTIZES ? QUANTIZABLE : DTYPE_BIT(quantized_dtype(cx, call)),
                  "the input");
    return input;
}

/* The input combined with scales and zero points that are viewed with these sizes. */
static const Tensor *rescale(Context *cx, const Call *call, const Tensor *input, Ints sizes, DType dtype)
{
    const Tensor *operands[3] = {input};

    for (int i = 1; i < 3; i++)
        operands[i] = arg_given(call, i) ? tensor_reshape(cx, arg_tensor(call, i), sizes) : NULL;
    return elementwise(cx, dtype, operands, 3);
}

static Value per_tensor(Context *cx, const Call *call)
{
    const Tensor *input = typed_input(cx, call);

    for (int i = 1; i < 5; i++)
        if (arg_optional(call, i))
            require_numel(cx, arg_tensor(call, i), INT(1), param_name(call, i));
    return tensor_value(elementwise(cx, result_dtype(cx, call), &input, 1));
}

/* One scale for each index along the axis. */
static Value rescale_channels(Context *cx, const Call *call, const Tensor *input, DType dtype)
{
    const Tensor *scales = arg_tensor(call, 1);
    Shape shape;

    require_min_rank(cx, input, 1, "the input");
    require_min_rank(cx, scales, 1, "the scales");
    reduced_shape(input, ~(DimSet)0, true, &shape);
    shape.at[arg_dim(cx, call, 3, input)] = scales->sizes[0];
    return tensor_value(rescale(cx, call, input, shape_ints(&shape), dtype));
}

static Value per_channel(Context *cx, const Call *call)
{
    require_range_fits(cx, call, quantized_dtype(cx, call));
    return rescale_channels(cx, call, typed_input(cx, call), result_dtype(cx, call));
}

static Value there_and_back(Context *cx, const Call *call)
{
    return rescale_channels(cx, call, arg_tensor(call, 0), DTYPE_FLOAT32);
}

/* A token is a row of the last dimension. */
static Value per_token(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);

    for (int i = 1; i < 3 && variant_of(call) == QUANTIZES; i++)
        require_numel(cx, arg_tensor(call, i), expr_product(cx, sizes_between(input, 0, input->rank - 1)),
                      param_name(call, i));
    return tensor_value(
        elementwise(cx, result_dtype(cx, call), TENSORS(input, arg_tensor(call, 1), arg_tensor(call, 2))));
}

/* A group is a run of columns. One that is wider than the input takes all, if each row has one scale. */
static Value per_group(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0), *scales = arg_tensor(call, 1);
    Expr group = arg_number(call, 6);

    require_rank(cx, input, 2, "the input");
    require_min_rank(cx, scales, 1, "the scales");
    require_at_least(cx, group, INT(2), "group_size");
    if (choose(cx, CONDITION_ASSUMED,
               expr_and(cx, expr_gt(cx, group, input->sizes[1]),
                        expr_eq(cx, scales->sizes[scales->rank - 1], INT(1)))))
        group = input->sizes[1];
    Expr groups = expr_mul(cx, input->sizes[0], divide_exactly(cx, input->sizes[1], group, "the row's length"));
    const Tensor *grouped = rescale(cx, call, tensor_reshape(cx, input, INTS(groups, group)),
                                    INTS(INT(-1), INT(1)), result_dtype(cx, call));
    return tensor_value(tensor_reshape(cx, grouped, sizes_of(input)));
}

static Value choose_for_tensor(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);
    Expr least = arg_number(call, 1), greatest = arg_number(call, 2);

    quantized_dtype(cx, call);
    require(cx, expr_and(cx, expr_between(cx, least, INT(0), greatest), expr_lt(cx, least, greatest)),
            "the range from %E to %E must hold 0 and another number", least, greatest);
    require_nonempty(cx, input, 0, "the input");
    return tuple(cx, new_typed(cx, input, DTYPE_FLOAT64, INTS(INT(1))),
                 new_typed(cx, input, DTYPE_INT64, INTS(INT(1))));
}

/* The variant is whether the range is symmetric about 0. */
static Value choose_for_tokens(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);
    Reduction rows = {input, (DimSet)1 << wrap_dim(cx, INT(-1), input->rank), true};
    DType own = input->dtype == DTYPE_FLOAT16 ? DTYPE_FLOAT32 : as_float(cx, input->dtype);

    require_something_to_reduce(cx, rows);
    if (!variant_of(call))
        return tuple(cx, new_reduced(cx, rows, DTYPE_FLOAT64), new_reduced(cx, rows, DTYPE_INT64));
    require_kernel(cx, quantized_dtype(cx, call), DTYPE_BIT(DTYPE_INT8));
    return tuple(cx, new_reduced(cx, rows, own), new_reduced(cx, rows, own));
}

/* Fake quantisation gives a tensor like the input, and perhaps a mask of the elements that were in range. */

static const Tensor *check_fake(Context *cx, const Call *call)
{
    const Tensor *self = named_tensor(call, "self");
    Expr least = arg_named(call, "quant_min").number, greatest = arg_named(call, "quant_max").number;
    Value zero = arg_named(call, "zero_point"), axis = arg_named(call, "axis");

    require_at_least(cx, greatest, least, "quant_max");
    if (zero.kind == VALUE_NUMBER)
        require(cx, expr_between(cx, least, zero.number, greatest),
                "the zero point %E lies outside the range from %E to %E", zero.number, least, greatest);
    if (axis.kind == VALUE_NUMBER) {
        require_within(cx, axis.number, 0, self->rank - 1, "axis");
        Ints channels = INTS(self->sizes[constant_int(cx, axis.number)]);
        require_sizes(cx, named_tensor(call, "scale"), channels, "the scale");
        require_sizes(cx, zero.tensor, channels, "the zero point");
        require_nonempty(cx, zero.tensor, 0, "the zero point");
    }
    return self;
}

static Value fake_quantize(Context *cx, const Call *call)
{
    const Tensor *self = check_fake(cx, call), *output = new_preserved(cx, self, self->dtype);

    if (call->op->schema.n_results == 1)
        return tensor_value(output);
    return tuple(cx, output, new_preserved(cx, self, DTYPE_BOOL));
}

static Value fake_quantize_tensor(Context *cx, const Call *call)
{
    for (int i = 1; i < 3 && arg_optional(call, i); i++)
        require_numel(cx, arg_tensor(call, i), INT(1), param_name(call, i));
    return fake_quantize(cx, call);
}

static Value fake_quantize_channels(Context *cx, const Call *call)
{
    require_dtype(cx, arg_tensor(call, 1), DTYPE_BIT(DTYPE_FLOAT32) | DTYPE_BIT(DTYPE_BFLOAT16), "the scale");
    require_dtype(cx, arg_tensor(call, 2),
                  DTYPE_BIT(DTYPE_INT32) | DTYPE_BIT(DTYPE_FLOAT32) | DTYPE_BIT(DTYPE_FLOAT16),
                  "the zero point");
    return fake_quantize(cx, call);
}

static Value masked_gradient(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0), *mask = arg_tensor(call, 1);

    require_dtype(cx, mask, BOOLS, "the mask");
    require_numel(cx, mask, numel_of(grad), "the mask");
    return tensor_value(elementwise(cx, grad->dtype, TENSORS(grad, mask)));
}

static Value learnable_backward(Context *cx, const Call *call)
{
    const Tensor *self = check_fake(cx, call), *scale = arg_tensor(call, 2);
    bool has_axis = arg_named(call, "axis").kind == VALUE_NUMBER;
    /* It sums over the other dimensions, and for a vector that empty list means all. */
    Ints sizes = has_axis && self->rank == 1 ? NO_INTS : INTS(has_axis ? numel_of(scale) : INT(1));

    require_sizes(cx, arg_tensor(call, 0), sizes_of(self), "the gradient");
    for (int i = 0; i < 4; i++)
        require_dtype(cx, arg_tensor(call, i),
                      DTYPE_BIT(DTYPE_FLOAT32) |
                          (self->dtype == DTYPE_BFLOAT16 ? DTYPE_BIT(DTYPE_BFLOAT16) : 0),
                      param_name(call, i));
    return tuple(cx, new_preserved(cx, self, DTYPE_FLOAT32), new_typed(cx, scale, DTYPE_FLOAT32, sizes),
                 new_typed(cx, scale, DTYPE_FLOAT32, sizes));
}

/* An observer updates its running minimum and maximum, its scale and its zero point. With one of each for every
 * row, the first call finds them empty and resizes them. */
static Value observe_and_fake_quantize(Context *cx, const Call *call)
{
    const Tensor *self = check_fake(cx, call),
                 *results[6] = {new_preserved(cx, self, self->dtype), new_preserved(cx, self, DTYPE_BOOL)};
    bool per_row = arg_flag(cx, call, 11);

    if (call->op->schema.n_results == 1 && numel_of(self) == INT(0))
        return tensor_value(results[0]);
    if (call->op->schema.n_results > 1)
        require_nonempty(cx, self, 0, "self");
    /* Only the CPU's observer needs float32. */
    Expr observes = element_cast(cx, tensor_peek(cx, arg_tensor(call, 1)), DTYPE_INT64);
    bool is_observed = observes && proves(cx, expr_ne(cx, observes, INT(0)));

    require_kernel(cx, self->dtype, is_on_cpu(self) && is_observed ? DTYPE_BIT(DTYPE_FLOAT32) : FLOATS);
    require(cx, expr_lt(cx, arg_number(call, 10), INT(self->rank)),
            "ch_axis is %E, but there are %d dimensions", arg_number(call, 10), self->rank);
    bool resizes =
        per_row && choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(arg_tensor(call, 3)), INT(0)));
    for (int i = 0; i < 4; i++) {
        const Tensor *state = arg_tensor(call, 3 + i);
        state = call->op->written_params ? contents_forget(cx, state) : new_preserved(cx, state, state->dtype);
        results[2 + i] = state;
        if (resizes) {
            Ints rows = INTS(size_at(self, arg_dim(cx, call, 10, self)));
            tensor_change(cx, state, results[2 + i] = tensor_resize(cx, state, layout_contiguous(cx, rows)));
        }
    }
    int n = call->op->schema.n_results;
    return n == 1 ? tensor_value(results[0]) : tensors_value(cx, results, n);
}

const Row quantization_rows[] = {
    {"quantized_decomposed::quantize_per_tensor.*", per_tensor, .variant = QUANTIZES, MIXES_DEVICES},
    {"quantized_decomposed::dequantize_per_tensor.*", per_tensor, .variant = DEQUANTIZES, MIXES_DEVICES},
    {"quantized_decomposed::quantize_per_channel", per_channel, .variant = QUANTIZES},
    {"quantized_decomposed::dequantize_per_channel", per_channel, .variant = DEQUANTIZES},
    {"quantized_decomposed::quantize_per_token", per_token, .variant = QUANTIZES},
    {"quantized_decomposed::dequantize_per_token", per_token, .variant = DEQUANTIZES},
    {"quantized_decomposed::quantize_per_channel_group", per_group, .variant = QUANTIZES},
    {"quantized_decomposed::dequantize_per_channel_group", per_group, .variant = DEQUANTIZES},
    {"quantized_decomposed::fake_quant_per_channel", there_and_back, FLOATS},
    {"quantized_decomposed::choose_qparams.tensor quantized_decomposed::choose_qparams_symmetric.tensor",
     choose_for_tensor, QUANTIZABLE},
    {"quantized_decomposed::choose_qparams_per_token", choose_for_tokens, REALS, true},
    {"quantized_decomposed::choose_qparams_per_token_asymmetric "
     "quantized_decomposed::_choose_qparams_per_token_asymmetric_impl",
     choose_for_tokens, REALS, false},
    {"fake_quantize_per_tensor_affine", fake_quantize_tensor, FLOATS, F32_ON_CPU},
    {"fake_quantize_per_tensor_affine.tensor_qparams fake_quantize_per_tensor_affine_cachemask "
     "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
     fake_quantize_tensor, FLOATS},
    {"fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask", fake_quantize_channels,
     FLOATS},
    {"_fake_quantize_learnable_per_tensor_affine _fake_quantize_learnable_per_channel_affine", fake_quantize,
     FLOATS},
    {"fake_quantize_per_tensor_affine_cachemask_backward fake_quantize_per_channel_affine_cachemask_backward",
     masked_gradient},
    {"_fake_quantize_learnable_per_tensor_affine_backward _fake_quantize_learnable_per_channel_affine_backward",
     learnable_backward, FLOATS},
    {"fused_moving_avg_obs_fake_quant _fused_moving_avg_obs_fq_helper "
     "_fused_moving_avg_obs_fq_helper_functional",
     observe_and_fake_quantize},
    {NULL},
};
