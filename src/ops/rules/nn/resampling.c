/* Interpolation to other sizes, and sampling at a grid of positions. */
#include "ops/rules.h"

/* A row's variant is its number of resampled dimensions, with these flags. */
enum {
    DIMS = 3,
    FOLLOWS_FORMAT = 4, /* a gradient keeps the memory format */
    SEES_IMAGES = 8,    /* see upsampled_format() */
};

enum { PIXELS = FLOATS | DTYPE_BIT(DTYPE_UINT8) };

static Ints resampled_sizes(Context *cx, int n, Ints input, Ints output, Shape *shape)
{
    require_length(cx, input, n + 2, "the input's size");
    require_length(cx, output, n, "output_size");
    for (int i = 0; i < n; i++)
        require(cx, expr_and(cx, expr_gt(cx, input.at[2 + i], INT(0)), expr_gt(cx, output.at[i], INT(0))),
                "sizes %I cannot be resampled to %I", input, output);
    shape_set(cx, shape, ints_slice(input, 0, 2));
    shape_extend(cx, shape, output);
    return shape_ints(shape);
}

/* A decoded image, permuted to [C, H, W] and unsqueezed, has a batch stride that hides its channels-last order.
 * The CPU's uint8 filters see through that. */
static MemoryFormat upsampled_format(Context *cx, const Call *call, const Tensor *input)
{
    MemoryFormat format = layout_suggest_format(cx, input->layout);

    if (format != FORMAT_CONTIGUOUS || !(variant_of(call) & SEES_IMAGES) || input->dtype != DTYPE_UINT8 ||
        !is_on_cpu(input) || input->layout->row_major ||
        !choose(cx, CONDITION_LAYOUT, expr_eq(cx, input->sizes[0], INT(1))))
        return format;

    Expr strides[4] = {INT(1), input->strides[1], input->strides[2], input->strides[3]};
    for (int d = 1; d < 4; d++)
        strides[0] = expr_max(cx, strides[0], expr_mul(cx, strides[d], input->sizes[d]));
    return layout_suggest_format(cx, layout_new(cx, sizes_of(input), strides));
}

static Expr scaled_size(Context *cx, Expr size, Expr factor)
{
    return expr_convert(cx, expr_float_binary(cx, EXPR_FLOAT_MUL, expr_convert(cx, size, TYPE_FLOAT), factor),
                        TYPE_INT);
}

static Value upsample(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);
    int n = variant_of(call) & DIMS;
    Value factors = call->args[call->op->schema.n_params - 1];
    Ints output = arg_ints(call, 1);
    Expr scaled[3];
    Shape shape;

    require_rank(cx, input, n + 2, "the input");
    require_at_least(cx, input->sizes[1], INT(1), "the number of channels");
    if (arg_given(call, 1) == (factors.kind == VALUE_LIST))
        refuse(cx, "exactly one of output_size and scale_factors must be given");
    if (factors.kind == VALUE_LIST) {
        if (factors.n != n)
            refuse(cx, "there are %d scale factors for %d dimensions", factors.n, n);
        for (int i = 0; i < n; i++)
            scaled[i] = scaled_size(cx, input->sizes[2 + i], factors.items[i].number);
        output = (Ints){scaled, n};
    }
    Ints sizes = resampled_sizes(cx, n, sizes_of(input), output, &shape);
    return tensor_value(new_in_format(cx, input, sizes, upsampled_format(cx, call, input)));
}

/* The CPU copies an input that has the output's size already, whatever its dtype. */
static Value upsample_filtered(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);
    Value result = upsample(cx, call);

    if (!is_on_cpu(input))
        require_kernel(cx, input->dtype, PIXELS);
    else if (!dtype_in(input->dtype, PIXELS & ~HALVES))
        require(cx, same_sizes(cx, sizes_of(input), sizes_of(result.tensor)), "there is no kernel for %s",
                dtype_name(input->dtype));
    return result;
}

/* Only the CPU has this filter. Unlike the others, it checks a positive scale against the output's size. */
static Value upsample_by_area(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0), *result = upsample_filtered(cx, call).tensor;

    if (input->device.type == DEVICE_CUDA)
        refuse(cx, "there is no kernel for CUDA");
    for (int d = 2; d < 4; d++) {
        Value scale = arg_named(call, d == 2 ? "scales_h" : "scales_w");

        if (scale.kind == VALUE_NUMBER &&
            !choose(cx, CONDITION_ASSUMED,
                    expr_float_binary(cx, EXPR_FLOAT_LE, scale.number, expr_real(cx, 0))))
            require_equal(cx, result->sizes[d], scaled_size(cx, input->sizes[d], scale.number),
                          "the output's size and the input's size times the scale");
    }
    return tensor_value(result);
}

static Value upsample_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0);
    Shape shape;

    if (is_on_cpu(grad) && g_str_has_suffix(call->op->schema.name, "_aa_backward"))
        require_kernel(cx, grad->dtype, FULL_FLOATS);
    require_sizes(cx, grad,
                  resampled_sizes(cx, variant_of(call) & DIMS, arg_ints(call, 2), arg_ints(call, 1), &shape),
                  "the gradient");
    return tensor_value(
        (variant_of(call) & FOLLOWS_FORMAT ? new_suggested : new_contiguous)(cx, grad, arg_ints(call, 2)));
}

/* [N, C, ...] sampled at [N, ..., n] gives [N, C, ...] with the grid's sides. The input is at `first`. */
static Ints sampled_sizes(Context *cx, const Call *call, int first, Shape *shape)
{
    const Tensor *input = arg_tensor(call, first), *grid = arg_tensor(call, first + 1);
    int n = variant_of(call);

    require_rank_between(cx, input, n ? n + 2 : 4, n ? n + 2 : 5, "the input");
    require_rank(cx, grid, input->rank, "the grid");
    require_same_dtype(cx, input, grid);
    require_equal(cx, input->sizes[0], grid->sizes[0], "batch sizes");
    require_equal(cx, grid->sizes[grid->rank - 1], INT(input->rank - 2),
                  "the grid's last size and the number of sampled dimensions");
    require_nonempty(cx, input, 2, "the input");
    if (schema_find_param(&call->op->schema, "interpolation_mode") >= 0)
        require_within(cx, arg_number(call, first + 2), 0, 2, "interpolation_mode");
    shape_set(cx, shape, sizes_between(input, 0, 2));
    shape_extend(cx, shape, sizes_between(grid, 1, grid->rank - 1));
    return shape_ints(shape);
}

static Value grid_sampler(Context *cx, const Call *call)
{
    Shape shape;
    return tensor_value(new_contiguous(cx, arg_tensor(call, 0), sampled_sizes(cx, call, 0, &shape)));
}

static Value grid_sampler_backward(Context *cx, const Call *call)
{
    enum { ARG_GRAD_OUTPUT, ARG_INPUT, ARG_GRID, ARG_OUTPUT_MASK = 6 };
    const Tensor *input = arg_tensor(call, ARG_INPUT), *grid = arg_tensor(call, ARG_GRID);
    Shape shape;

    require_sizes(cx, arg_tensor(call, ARG_GRAD_OUTPUT), sampled_sizes(cx, call, 1, &shape), "the gradient");
    require_same_dtype(cx, arg_tensor(call, ARG_GRAD_OUTPUT), input);
    bool wants_input =
        call->args[ARG_OUTPUT_MASK].n > 0 && value_flag(cx, call->args[ARG_OUTPUT_MASK].items[0]);
    return tuple(cx, wants_input ? new_same_sizes(cx, input) : NULL, new_same_sizes(cx, grid));
}

/* [N, C, ...] -> [N, ..., n] */
static Ints grid_sizes(Context *cx, Ints size, Shape *shape)
{
    if (size.n != 4)
        require_length(cx, size, 5, "size");
    require_valid_sizes(cx, size);
    shape_set(cx, shape, INTS(size.at[0]));
    shape_extend(cx, shape, ints_slice(size, 2, size.n));
    shape_push(cx, shape, INT(size.n - 2));
    return shape_ints(shape);
}

/* The position along a side of length 1 is made by a factory that lacks the narrow floats. */
static void require_grid_kernel(Context *cx, const Tensor *t, Ints sizes)
{
    for (int d = 1; d < sizes.n - 1 && dtype_in(t->dtype, HALVES); d++)
        require_at_least(cx, sizes.at[d], INT(2), "in a narrow float, each side of the grid");
}

static Value affine_grid(Context *cx, const Call *call)
{
    const Tensor *theta = arg_tensor(call, 0);
    Shape shape;
    Ints sizes = grid_sizes(cx, arg_ints(call, 1), &shape);

    require_sizes(cx, theta, INTS(sizes.at[0], INT(sizes.n - 2), INT(sizes.n - 1)), "theta");
    require_grid_kernel(cx, theta, sizes);
    return tensor_value(new_contiguous(cx, theta, sizes));
}

static Value affine_grid_backward(Context *cx, const Call *call)
{
    const Tensor *grad = arg_tensor(call, 0);
    Shape shape;
    Ints sizes = grid_sizes(cx, arg_ints(call, 1), &shape);

    require_sizes(cx, grad, sizes, "the gradient");
    require_grid_kernel(cx, grad, sizes);
    return tensor_value(tensor_transpose(
        cx, new_contiguous(cx, grad, INTS(sizes.at[0], INT(sizes.n - 1), INT(sizes.n - 2))), 1, 2));
}

/* cuDNN's operators for images, with align_corners=True */

static Value cudnn_grid_sampler_backward(Context *cx, const Call *call)
{
    enum { ARG_SELF, ARG_GRID, ARG_GRAD_OUTPUT };
    Shape shape;

    require_sizes(cx, arg_tensor(call, ARG_GRAD_OUTPUT), sampled_sizes(cx, call, 0, &shape), "the gradient");
    return tuple(cx, new_same_sizes(cx, arg_tensor(call, ARG_SELF)),
                 new_same_sizes(cx, arg_tensor(call, ARG_GRID)));
}

/* From theta to the grid, or with a variant of 1 from the grid's gradient to theta's. */
static Value cudnn_affine_grid(Context *cx, const Call *call)
{
    enum { ARG_N = 1, ARG_H = 3, ARG_W };
    Ints theta = INTS(arg_number(call, ARG_N), INT(2), INT(3)),
         grid = INTS(arg_number(call, ARG_N), arg_number(call, ARG_H), arg_number(call, ARG_W), INT(2));

    require_sizes(cx, arg_tensor(call, 0), variant_of(call) ? grid : theta, param_name(call, 0));
    return tensor_value(new_contiguous(cx, arg_tensor(call, 0), variant_of(call) ? theta : grid));
}

const Row resampling_rows[] = {
    {"upsample_nearest1d.* _upsample_nearest_exact1d.*", upsample, PIXELS, 1, F32_ON_CUDA},
    {"upsample_linear1d.*", upsample, FLOATS, 1, F32_ON_CUDA},
    {"upsample_nearest2d.* _upsample_nearest_exact2d.*", upsample, PIXELS, 2, F32_ON_CUDA},
    {"upsample_bilinear2d.* upsample_bicubic2d.*", upsample, PIXELS, 2 | SEES_IMAGES, F32_ON_CUDA},
    {"_upsample_bilinear2d_aa.* _upsample_bicubic2d_aa.*", upsample_filtered, ANY_DTYPE, 2 | SEES_IMAGES,
     F32_ON_CUDA},
    {"_upsample_lanczos2d_aa.*", upsample_filtered, ANY_DTYPE, 2 | SEES_IMAGES},
    {"_upsample_inter_area2d.*", upsample_by_area, ANY_DTYPE, 2 | SEES_IMAGES},
    {"upsample_nearest3d.* _upsample_nearest_exact3d.*", upsample, PIXELS, 3, F32_ON_CUDA},
    {"upsample_trilinear3d.*", upsample, FLOATS, 3, F32_ON_CUDA},
    {"upsample_nearest1d_backward _upsample_nearest_exact1d_backward upsample_linear1d_backward",
     upsample_backward, FLOATS, 1},
    {"upsample_nearest2d_backward _upsample_nearest_exact2d_backward upsample_bilinear2d_backward "
     "_upsample_bilinear2d_aa_backward",
     upsample_backward, FLOATS, 2 | FOLLOWS_FORMAT},
    {"upsample_bicubic2d_backward _upsample_bicubic2d_aa_backward _upsample_lanczos2d_aa_backward",
     upsample_backward, FLOATS, 2},
    {"upsample_nearest3d_backward _upsample_nearest_exact3d_backward", upsample_backward, FLOATS, 3},
    {"upsample_trilinear3d_backward", upsample_backward, FLOATS, 3 | FOLLOWS_FORMAT},
    {"grid_sampler", grid_sampler, FLOATS, 0, .autocast = {AUTOCAST_FLOAT32, AUTOCAST_WIDEST}},
    {"grid_sampler_2d", grid_sampler, FLOATS, 2, F32_ON_CPU},
    {"grid_sampler_3d", grid_sampler, FLOATS, 3, F32_ON_CPU},
    {"grid_sampler_2d_backward", grid_sampler_backward, FLOATS, 2},
    {"grid_sampler_3d_backward", grid_sampler_backward, FLOATS, 3},
    {"cudnn_grid_sampler", grid_sampler, FLOATS, 2, GPU_ONLY},
    {"cudnn_grid_sampler_backward", cudnn_grid_sampler_backward, FLOATS, 2, GPU_ONLY},
    {"cudnn_affine_grid_generator", cudnn_affine_grid, FLOATS, 0, GPU_ONLY},
    {"cudnn_affine_grid_generator_backward", cudnn_affine_grid, FLOATS, 1, GPU_ONLY},
    {"affine_grid_generator", affine_grid, NUMBERS},
    {"affine_grid_generator_backward", affine_grid_backward, NUMBERS},
    {NULL},
};
