/* Random numbers and dropout. */
#include "ops/rules/kernels.h"

#include <math.h>

static Value random_floats(Context *cx, const Call *call)
{
    const Tensor *result = new_by_arguments(cx, call, default_float(cx));

    require_kernel(cx, result->dtype, INEXACT);
    return tensor_value(result);
}

static Value random_normals(Context *cx, const Call *call)
{
    const Tensor *result = new_by_arguments(cx, call, default_float(cx));

    require_kernel_unless_empty(cx, result, INEXACT);
    return tensor_value(result);
}

/* There are integers from `least` up to `end`, which may be NULL, and the dtype holds them. */
static void require_integers_fit(Context *cx, DType dtype, Expr least, Expr end)
{
    Expr greatest = end ? expr_sub(cx, end, INT(1)) : least;

    require(cx, expr_le(cx, least, greatest), "there is no integer from %E up to %E", least, end);
    if (dtype_is_integral(dtype) && dtype_bytes(dtype) < 8)
        require(cx,
                expr_and(cx, expr_ge(cx, least, INT(dtype_min(dtype))),
                         expr_le(cx, greatest, INT(dtype_max(dtype)))),
                "%s cannot hold the integers from %E to %E", dtype_name(dtype), least, greatest);
    else
        require_representable(cx, number_value(greatest), dtype);
}

/* The schema's default is int64, so a dtype of None is the default float. */
static Value randint(Context *cx, const Call *call)
{
    const Tensor *result = new_by_arguments(cx, call, default_float(cx));
    Value low = arg_named(call, "low"), high = arg_named(call, "high");
    Expr least = low.kind == VALUE_NUMBER ? low.number : INT(0);

    require_kernel(cx, result->dtype, ORDERED | WIDE_UNSIGNED);
    if (high.kind == VALUE_TENSOR)
        require_equal(cx, numel_of(high.tensor), INT(1), "the number of elements of high and 1");

    Expr end =
        high.kind == VALUE_NUMBER ? high.number : element_cast(cx, tensor_peek(cx, high.tensor), DTYPE_INT64);

    if (!end)
        return tensor_value(result);
    require_integers_fit(cx, result->dtype, least, end);
    return tensor_value(contents_bound(cx, result, least, expr_sub(cx, end, INT(1))));
}

static Value randperm(Context *cx, const Call *call)
{
    Expr n = arg_number(call, 0);

    require_at_least(cx, n, INT(0), "n");
    require_kernel(cx, arg_dtype(call, DTYPE_INT64), REALS);
    const Tensor *result =
        tensor_new(cx, arg_dtype(call, DTYPE_INT64), arg_device(call, CPU), layout_contiguous(cx, INTS(n)));
    return tensor_value(contents_bound(cx, result, INT(0), expr_sub(cx, n, INT(1))));
}

/* A row's variant says which parameter of its distribution is restricted. */
enum { FREE, POSITIVE_FIRST, POSITIVE_SECOND, DEVIATION, PROBABILITY, INTERVAL };

/* Draws in the place of a tensor's elements. */
static Value draw_like(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *probabilities = arg_optional(call, 1);

    if (probabilities) {
        require_dtype(cx, probabilities, FLOATS, "p");
        require_broadcasts_to(cx, sizes_of(probabilities), sizes_of(self), "p");
    } else if (variant_of(call) == POSITIVE_FIRST || variant_of(call) == POSITIVE_SECOND) {
        int param = variant_of(call) == POSITIVE_FIRST ? 1 : 2;

        require_positive(cx, arg_number(call, param), param_name(call, param));
    } else if (variant_of(call) == DEVIATION) {
        require_within(cx, arg_number(call, 2), 0, INFINITY, "std");
    } else if (variant_of(call) == PROBABILITY) {
        require_within(cx, arg_number(call, 1), 0, 1, "p");
    } else if (variant_of(call) == INTERVAL) {
        require(cx, number_apply(cx, ELEMENT_LE, arg_number(call, 1), arg_number(call, 2)), "from is above to");
    }
    if (call->op->written_params)
        require_no_overlap(cx, self);
    return tensor_value(call->op->written_params ? contents_forget(cx, self)
                                                 : new_preserved(cx, self, self->dtype));
}

static Value geometric(Context *cx, const Call *call)
{
    Expr p = arg_number(call, 1);

    require_positive(cx, p, "p");
    require(cx, number_apply(cx, ELEMENT_LT, p, expr_real(cx, 1)), "p must be below 1, but is %E", p);
    return draw_like(cx, call);
}

static Value draw_integers(Context *cx, const Call *call)
{
    Value from = arg_named(call, "from"), to = arg_named(call, "to");

    require_integers_fit(cx, arg_tensor(call, 0)->dtype, from.kind == VALUE_NUMBER ? from.number : INT(0),
                         to.kind == VALUE_NUMBER ? to.number : NULL);
    return draw_like(cx, call);
}

static Value draw_contiguous(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    if (variant_of(call) == PROBABILITY)
        require_within(cx, arg_number(call, 1), 0, 1, "p");
    return tensor_value(new_same_sizes(cx, self));
}

/* The result starts out contiguous and as large as the first argument, and is resized if the others are larger.
 */
static Value draw_elementwise(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *operands[] = {self, arg_tensor(call, 1), arg_optional(call, 2)};
    const Tensor *result = elementwise(cx, self->dtype, operands, 3);

    for (int i = 1; i < 3; i++)
        require_same_dtype(cx, self, operands[i]);
    return tensor_value(choose_usual(cx, CONDITION_LAYOUT, same_sizes(cx, sizes_of(self), sizes_of(result)))
                            ? new_same_sizes(cx, result)
                            : result);
}

/* It takes the dtype of `out`. */
static Value bernoulli(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *model = call->outs ? call->destination : self;

    require_kernel(cx, model->dtype, ORDERED);
    return tensor_value(new_contiguous(cx, model, sizes_of(self)));
}

static Value draw_gamma(Context *cx, const Call *call)
{
    require_kernel(cx, arg_tensor(call, 0)->dtype, is_on_cpu(arg_tensor(call, 0)) ? FULL_FLOATS : FLOATS);
    return draw_contiguous(cx, call);
}

static Value normal(Context *cx, const Call *call)
{
    const Tensor *mean = arg_optional(call, 0), *deviation = arg_optional(call, 1);
    Shape shape = {0};

    if (!deviation)
        require_within(cx, arg_number(call, 1), 0, INFINITY, "std");
    if (!mean && !deviation)
        return random_normals(cx, call);

    const Tensor *model = call->outs ? call->destination : mean ? mean : deviation;

    require_dtype(cx, deviation, ORDERED, "std");
    require_kernel(cx, model->dtype, INEXACT);
    require_dtype(cx, mean, dtype_is_complex(model->dtype) ? ANY_DTYPE : ORDERED, "mean");
    for (int i = 0; i < 2; i++)
        if (arg_optional(call, i))
            broadcast_into(cx, &shape, sizes_of(arg_tensor(call, i)));
    /* Given a number for std, the kernel broadcasts the mean with `out` too. */
    if (!deviation && call->destination)
        broadcast_into(cx, &shape, sizes_of(call->destination));
    return tensor_value(new_contiguous(cx, model, shape_ints(&shape)));
}

static Value multinomial(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Expr samples = arg_number(call, 1);
    Shape shape;

    require_rank_between(cx, self, 1, 2, "the probabilities");
    require_at_least(cx, samples, INT(1), "num_samples");
    Expr categories = self->sizes[self->rank - 1];
    Expr rows = self->rank == 2 ? self->sizes[0] : INT(1);
    require_at_least(cx, categories, arg_flag(cx, call, 2) ? expr_min(cx, rows, INT(1)) : samples,
                     "the number of categories");
    const Tensor *result = new_typed(cx, self, DTYPE_INT64, with_size(self, self->rank - 1, samples, &shape));
    return tensor_value(contents_bound(cx, result, INT(0), expr_sub(cx, categories, INT(1))));
}

/* Only training writes the noise. */
static void check_noise(Context *cx, const Call *call, const Tensor *noise)
{
    require_sizes(cx, noise, sizes_of(arg_tensor(call, 0)), "noise");
    if (named_flag(cx, call, "training"))
        require_same_dtype(cx, arg_tensor(call, 0), noise);
}

static void require_rrelu_kernel(Context *cx, const Call *call)
{
    if (is_on_cpu(arg_tensor(call, 0)) && named_flag(cx, call, "training"))
        require_kernel(cx, arg_tensor(call, 0)->dtype, FULL_FLOATS | DTYPE_BIT(DTYPE_BFLOAT16));
}

static Value rrelu(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *noise = arg_optional(call, 1);
    int first = noise ? 2 : 1;

    require_rrelu_kernel(cx, call);
    if (call->op->written_params & 1)
        require_no_overlap(cx, self);
    if (noise)
        check_noise(cx, call, contents_forget(cx, noise));
    else if (arg_number(call, 1) && arg_number(call, 2))
        require(cx,
                expr_float_binary(cx, EXPR_FLOAT_LE, expr_convert(cx, arg_number(call, first), TYPE_FLOAT),
                                  expr_convert(cx, arg_number(call, first + 1), TYPE_FLOAT)),
                "lower is above upper");
    /* Outside training it is leaky_relu(), which lays out an `out` that it resizes. */
    if (call->outs && !named_flag(cx, call, "training"))
        return tensor_value(elementwise(cx, self->dtype, &self, 1));
    return tensor_value(call->op->written_params & 1 ? contents_forget(cx, self) : new_same_sizes(cx, self));
}

static Value rrelu_functional(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *noise = arg_tensor(call, 1);

    require_rrelu_kernel(cx, call);
    check_noise(cx, call, noise);
    return tuple(cx, new_preserved(cx, self, self->dtype), new_preserved(cx, noise, noise->dtype));
}

/* The input times noise, one draw for each element or with the variant for each channel. Nothing to drop gives
 * the input itself. */
static Value dropout(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);
    Expr p = arg_number(call, 1);
    Shape shape;

    require_within(cx, p, 0, 1, "p");
    if (!arg_flag(cx, call, 2) || !choose(cx, CONDITION_LAYOUT, expr_convert(cx, p, TYPE_BOOL)) ||
        numel_of(input) == INT(0))
        return call->args[0];
    if (call->in_place)
        require_no_overlap(cx, input);
    if (expr_is_constant(p) && p->real == 1)
        return tensor_value(elementwise(cx, input->dtype, TENSORS(input, new_contiguous(cx, input, NO_INTS))));
    if (!dtype_in(input->dtype, INEXACT)) {
        require(cx, expr_eq(cx, numel_of(input), INT(0)), "there is no kernel for %s",
                dtype_name(input->dtype));
        return call->args[0];
    }
    if (!variant_of(call))
        return tensor_value(
            elementwise(cx, input->dtype, TENSORS(input, new_preserved(cx, input, input->dtype))));
    require_min_rank(cx, input, 2, "the input");
    reduced_shape(input, ~(DimSet)3, true, &shape);
    return tensor_value(
        elementwise(cx, input->dtype, TENSORS(input, new_contiguous(cx, input, shape_ints(&shape)))));
}

static Value native_dropout(Context *cx, const Call *call)
{
    const Tensor *input = arg_tensor(call, 0);
    bool training = !arg_given(call, 2) || arg_flag(cx, call, 2);
    const Layout *layout = layout_preserved(cx, input->layout);

    if (is_on_cpu(input) && choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(input), INT(0))))
        return tuple(cx, input, new_like(cx, input, layout));
    const Tensor *mask = tensor_new(cx, DTYPE_BOOL, input->device, layout);
    if (!training)
        return tuple(cx, tensor_clone(cx, input, FORMAT_PRESERVE), mask);
    require_within(cx, arg_number(call, 1), 0, 1, "p");
    require_kernel(cx, input->dtype, INEXACT);
    return tuple(cx, elementwise(cx, input->dtype, TENSORS(input, mask)), mask);
}

/* CUDA's kernels from before native_dropout, whose mask is uint8. */

static Value fused_dropout(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    return tuple(cx, new_preserved(cx, self, self->dtype), new_preserved(cx, self, DTYPE_UINT8));
}

static Value masked_scale(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *mask = arg_tensor(call, 1);

    require_dtype(cx, mask, DTYPE_BIT(DTYPE_UINT8), "the mask");
    require_broadcasts_to(cx, sizes_of(mask), sizes_of(self), "the mask");
    return tensor_value(new_suggested(cx, self, sizes_of(self)));
}

const Row random_rows[] = {
    {"rand.* rand_like.*", random_floats, .effects = EFFECT_DRAWS},
    {"randn.* randn_like.*", random_normals, .effects = EFFECT_DRAWS},
    {"randint.* randint_like.*", randint, .flags = MIXES_DEVICES, .effects = EFFECT_DRAWS},
    {"randperm.*", randperm, .effects = EFFECT_DRAWS},
    {"uniform", draw_like, INEXACT, INTERVAL, .effects = EFFECT_DRAWS},
    {"normal_ normal_functional", draw_like, INEXACT, DEVIATION, .effects = EFFECT_DRAWS},
    {"exponential", draw_like, FLOATS, POSITIVE_FIRST, .effects = EFFECT_DRAWS},
    {"cauchy log_normal", draw_like, FLOATS, POSITIVE_SECOND, .effects = EFFECT_DRAWS},
    {"geometric", geometric, REALS, PROBABILITY, .effects = EFFECT_DRAWS},
    {"bernoulli.Tensor bernoulli_.float bernoulli_.Tensor", draw_like, ORDERED, PROBABILITY,
     .effects = EFFECT_DRAWS},
    {"random.*", draw_integers, ORDERED | WIDE_UNSIGNED, FREE, .effects = EFFECT_DRAWS},
    {"bernoulli.p", draw_contiguous, ORDERED, PROBABILITY, .effects = EFFECT_DRAWS},
    {"bernoulli", bernoulli, FLOATS, .effects = EFFECT_DRAWS},
    {"poisson", draw_contiguous, FLOATS, .effects = EFFECT_DRAWS},
    {"_standard_gamma", draw_gamma, .effects = EFFECT_DRAWS},
    {"_sample_dirichlet", draw_contiguous, FULL_FLOATS, .effects = EFFECT_DRAWS},
    {"binomial", draw_elementwise, FULL_FLOATS, .effects = EFFECT_DRAWS},
    {"_standard_gamma_grad _dirichlet_grad", draw_elementwise, FULL_FLOATS},
    {"normal.*", normal, .effects = EFFECT_DRAWS},
    {"multinomial", multinomial, FLOATS, .effects = EFFECT_DRAWS},
    {"rrelu rrelu_with_noise rrelu_with_noise_", rrelu, FLOATS, .effects = EFFECT_DRAWS},
    {"rrelu_with_noise_functional", rrelu_functional, FLOATS, .effects = EFFECT_DRAWS},
    {"dropout alpha_dropout", dropout, .flags = MAY_OVERLAP, .effects = EFFECT_DROPS_OUT},
    {"feature_dropout feature_alpha_dropout", dropout, .variant = true, MAY_OVERLAP,
     .effects = EFFECT_DROPS_OUT},
    {"native_dropout", native_dropout, .effects = EFFECT_DRAWS},
    {"_fused_dropout", fused_dropout, FLOATS, .effects = EFFECT_DRAWS, .flags = GPU_ONLY},
    {"_masked_scale", masked_scale, FLOATS, .flags = GPU_ONLY},
    {NULL},
};
