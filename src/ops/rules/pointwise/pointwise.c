/* Elementwise arithmetic, logic and the functions of analysis. */
#include "ops/rules/kernels.h"
#include "ops/rules/pointwise/elementwise.h"

/* self + alpha*other, and the same for subtraction. */
static Value add_or_sub(Context *cx, const Call *call)
{
    const Tensor *operands[3] = {NULL};
    DType common = collect_operands(cx, call, operands);
    ElementOp op = call->op->row->element;
    Value alpha = arg_role(call, ROLE_ALPHA);

    if (op == ELEMENT_SUB && (operands[0]->dtype == DTYPE_BOOL || operands[1]->dtype == DTYPE_BOOL))
        refuse(cx, "bools cannot be subtracted");
    if (alpha.kind != VALUE_NUMBER || alpha.number != INT(1)) {
        Category category = dtype_category(scalar_dtype(alpha));
        if (category == CATEGORY_BOOL ? common != DTYPE_BOOL
                                      : category > MAX(dtype_category(common), CATEGORY_INT))
            refuse(cx, "alpha is %s, but the result is %s", value_describe(alpha), dtype_name(common));
        /* Whether a kernel fuses the multiplication and the addition of floats is up to its compiler. */
        if (dtype_is_integral(common) && has_contents(operands[1]))
            operands[1] = define_applied(cx, tensor_new(cx, common, operands[1]->device, operands[1]->layout),
                                         ELEMENT_MUL, common, operands[1], number_to_tensor(cx, alpha));
        else
            op = ELEMENT_UNKNOWN;
    }
    return tensor_value(apply_row(cx, call, operands, op, common));
}

static const Tensor *divide_rounding(Context *cx, const Call *call, const Tensor *const *operands, ElementOp op,
                                     DType common)
{
    const Tensor *result = apply_row(cx, call, operands, op, common);

    if (dtype_is_integral(common) && is_on_cpu(result) && numel_of(operands[1]) == INT(1)) {
        Expr divisor = element_cast(cx, tensor_peek(cx, operands[1]), common);
        if (divisor)
            require(cx, expr_or(cx, expr_ne(cx, divisor, INT(0)), expr_eq(cx, numel_of(result), INT(0))),
                    "integer division by zero");
    }
    return result;
}

static Value remainder_like(Context *cx, const Call *call)
{
    const Tensor *operands[3] = {NULL};
    DType common = collect_operands(cx, call, operands);

    return tensor_value(divide_rounding(cx, call, operands, call->op->row->element, common));
}

static Value div_with_mode(Context *cx, const Call *call)
{
    const Tensor *operands[3] = {NULL};
    DType common = collect_operands(cx, call, operands);
    const char *mode = arg_string(call, 2);

    if (!mode)
        return tensor_value(apply_row(cx, call, operands, ELEMENT_DIV, as_float(cx, common)));
    require_kernel(cx, common, REALS);
    ElementOp op =
        require_choice(cx, mode, "trunc floor", "rounding_mode") ? ELEMENT_FLOOR_DIV : ELEMENT_TRUNC_DIV;
    return tensor_value(divide_rounding(cx, call, operands, op, common));
}

static Value power(Context *cx, const Call *call)
{
    const Tensor *operands[3] = {NULL};
    DType common = collect_operands(cx, call, operands);
    Expr exponent = arg_number(call, 1);

    if (call->args[0].kind != VALUE_TENSOR)
        require_kernel(cx, common, call->op->row->dtypes);
    if (call->args[0].kind != VALUE_TENSOR)
        return tensor_value(define_applied(cx, new_typed(cx, operands[1], common, sizes_of(operands[1])),
                                           ELEMENT_POW, common, operands[0], operands[1]));
    if (exponent && expr_type(exponent) == TYPE_INT && dtype_is_integral(operands[0]->dtype))
        require(cx, expr_ge(cx, exponent, INT(0)), "integers cannot be raised to the negative power %E",
                exponent);
    if (call->args[1].kind == VALUE_TENSOR)
        return tensor_value(apply_row(cx, call, operands, ELEMENT_POW, common));
    return tensor_value(define_applied(cx, new_result(cx, call, common, operands, 1), ELEMENT_POW, common,
                                       operands[0], operands[1]));
}

/* A number to a tensor's power is contiguous, as in power(). */
static Value float_power(Context *cx, const Call *call)
{
    Value result = pointwise(cx, call);

    return call->args[0].kind == VALUE_TENSOR ? result : tensor_value(new_same_sizes(cx, result.tensor));
}

/* A complex operand's angles are copied to a real result, and so are its magnitudes to a real `out`. */
static Value polar_coordinate(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *out = call->outs ? call->outs[0].tensor : NULL;
    const Tensor *result = pointwise(cx, call).tensor;
    bool is_angle = variant_of(call) & TO_FLOAT, is_direct = out && dtype_is_complex(out->dtype);

    if (!dtype_is_complex(self->dtype) || !(out || is_angle))
        return tensor_value(result);
    if (is_direct && !is_angle)
        require_same_dtype(cx, self, out);
    return tensor_value(cast_for_out(cx, call, is_direct ? result : new_same_sizes(cx, result)));
}

/* Integers are copied to `out`, and left alone in place. */
static Value nan_to_num(Context *cx, const Call *call)
{
    if (call->in_place && dtype_is_integral(arg_tensor(call, 0)->dtype))
        return call->args[0];

    Value result = pointwise(cx, call);

    return call->outs && dtype_is_integral(result.tensor->dtype)
               ? tensor_value(new_same_sizes(cx, result.tensor))
               : result;
}

static Value square(Context *cx, const Call *call)
{
    const Tensor *operands[3] = {arg_tensor(call, 0)};
    DType dtype = operands[0]->dtype == DTYPE_BOOL ? DTYPE_INT64 : operands[0]->dtype;

    return tensor_value(apply_row(cx, call, operands, ELEMENT_SQUARE, dtype));
}

/* clamp(self, min, max), where either bound may be missing. Number bounds have no say in the layout. */
static const Tensor *clamp_between(Context *cx, const Call *call, const Tensor *low, const Tensor *high)
{
    const Tensor *self = arg_tensor(call, 0);
    DType dtype = tensor_result_type(cx, TENSORS(self, low, high));

    if (!low && !high)
        refuse(cx, "min and max are both None");
    bool by_numbers = (low ? low : high)->is_wrapped;
    require_kernel(cx, dtype, by_numbers || (low && high) ? REALS : ORDERED);
    const Tensor *operands[] = {self, low, high};

    for (int i = 0; i < 3 && !call->in_place; i++)
        operands[i] = converted_operand(cx, operands[i], dtype);

    const Tensor *result = new_result(cx, call, dtype, operands, by_numbers ? 1 : 3);
    return define_clamped(cx, result, self, low, high);
}

static Value clamp(Context *cx, const Call *call)
{
    ElementOp only = call->op->row->element;

    return tensor_value(
        clamp_between(cx, call, only == ELEMENT_MIN ? NULL : arg_operand(cx, call, 1),
                      only == ELEMENT_MAX ? NULL : arg_operand(cx, call, only == ELEMENT_MIN ? 1 : 2)));
}

static Value where(Context *cx, const Call *call)
{
    const Tensor *condition = arg_tensor(call, 0), *then = arg_operand(cx, call, 1),
                 *otherwise = arg_operand(cx, call, 2);
    DType dtype = tensor_result_type(cx, TENSORS(then, otherwise));

    require_dtype(cx, condition, BOOLS | DTYPE_BIT(DTYPE_UINT8), "the condition");
    const Tensor *result =
        elementwise(cx, dtype, TENSORS(tensor_cast(cx, condition, DTYPE_BOOL), then, otherwise));
    return tensor_value(define_selected(cx, result, condition, then, otherwise));
}

static Value masked_fill(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *mask = arg_tensor(call, 1), *value = arg_operand(cx, call, 2);
    Shape shape;

    require_dtype(cx, mask, BOOLS, "the mask");
    require_rank(cx, value, 0, "the value");
    if (value->is_wrapped && call->args[2].kind != VALUE_TENSOR)
        require_representable(cx, call->args[2], self->dtype);
    shape_set(cx, &shape, sizes_of(self));
    if (call->in_place)
        require_broadcasts_to(cx, sizes_of(mask), sizes_of(self), "the mask");
    else
        broadcast_into(cx, &shape, sizes_of(mask));
    return tensor_value(
        define_selected(cx, beyond_doubt(new_contiguous(cx, self, shape_ints(&shape))), mask, value, self));
}

static Value lerp(Context *cx, const Call *call)
{
    const Tensor *start = arg_tensor(call, 0), *end = arg_tensor(call, 1), *weight = arg_optional(call, 2);

    require_same_dtype(cx, start, end);
    if (weight && weight->rank > 0) {
        require_same_dtype(cx, start, weight);
        require_same_dtype(cx, start, call->destination);
    }
    if (!weight)
        require_representable(cx, call->args[2], dtype_accumulator(start->dtype));
    DType dtype = tensor_result_type(cx, TENSORS(start, end, weight));
    require_kernel(cx, dtype, INEXACT);
    return tensor_value(new_result(cx, call, dtype, TENSORS(start, end, weight)));
}

static Value addcmul_or_div(Context *cx, const Call *call)
{
    bool divides = call->op->row->dtypes == INEXACT;

    if (divides && dtype_is_integral(arg_tensor(call, 1)->dtype) &&
        dtype_is_integral(arg_tensor(call, 2)->dtype))
        refuse(cx, "it does not divide integers");
    Value result = pointwise(cx, call);
    require_representable(cx, call->args[3], dtype_accumulator(result.tensor->dtype));
    return result;
}

/* self * 2**other */
static Value ldexp_rule(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *other = arg_tensor(call, 1);

    bool has_own_kernel =
        dtype_is_float(self->dtype) && (!call->outs || call->outs[0].tensor->dtype == self->dtype);

    if (has_own_kernel)
        require_kernel(cx, other->dtype, ANY_DTYPE & ~BOOLS);
    if (has_own_kernel && dtype_category(other->dtype) == CATEGORY_INT)
        return tensor_value(new_result(cx, call, self->dtype, TENSORS(self, other)));
    bool narrow = self->dtype == DTYPE_FLOAT32 || dtype_is_integral(self->dtype);
    const Tensor *two =
        narrow ? number_to_tensor(cx, number_value(expr_real(cx, 2))) : new_contiguous(cx, self, NO_INTS);
    DType dtype = tensor_result_type(cx, TENSORS(two, other));

    require_kernel(cx, dtype, is_on_cpu(self) ? NUMBERS : ANY_DTYPE);

    const Tensor *scale =
        narrow ? new_typed(cx, other, dtype, sizes_of(other)) : elementwise(cx, dtype, TENSORS(two, other));
    return tensor_value(
        new_result(cx, call, tensor_result_type(cx, TENSORS(self, scale)), TENSORS(self, scale)));
}

static Value frexp_rule(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    const Layout *layout = layout_preserved(cx, self->layout);

    /* An `out` that is resized follows the other one. */
    for (int i = 0; call->outs && i < 2; i++)
        if (ints_identical(sizes_of(call->outs[i].tensor), sizes_of(self)))
            layout = elementwise(cx, self->dtype, TENSORS(call->outs[i].tensor, self))->layout;
    return tuple(cx, new_like(cx, self, layout), tensor_new(cx, DTYPE_INT32, self->device, layout));
}

static Value polygamma(Context *cx, const Call *call)
{
    int n = call->args[0].kind == VALUE_TENSOR;
    const Tensor *self = arg_tensor(call, 1 - n);

    require_at_least(cx, arg_number(call, n), INT(0), "n");
    const Tensor *result =
        apply_row(cx, call, (const Tensor *[3]){self}, ELEMENT_UNKNOWN, as_float(cx, self->dtype));
    if (n == 0)
        return tensor_value(result);
    require_same_dtype(cx, self, result);
    return tensor_value(contents_forget(cx, self));
}

static Value mvlgamma(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    require_at_least(cx, arg_number(call, 1), INT(1), "p");
    return tensor_value(new_typed(cx, self, as_float(cx, self->dtype), sizes_of(self)));
}

/* A real operand is its own conjugate, and has no imaginary part to be infinite or zero. */
static Value conj_physical(Context *cx, const Call *call)
{
    return dtype_is_complex(arg_tensor(call, 0)->dtype) ? pointwise(cx, call) : call->args[0];
}

const Row pointwise_rows[] = {
    /* Arithmetic */
    {"add.*", add_or_sub, STANDARD | COMPLEX32, BINARY, POINTWISE, ELEMENT_ADD},
    {"sub.* subtract.*", add_or_sub, NUMBERS | COMPLEX32, BINARY, POINTWISE, ELEMENT_SUB},
    {"rsub.*", add_or_sub, NUMBERS, BINARY | REVERSED, POINTWISE, ELEMENT_SUB},
    {"mul.* multiply.*", pointwise, ANY_DTYPE, BINARY, POINTWISE, ELEMENT_MUL},
    {"div.* divide.* true_divide.*", pointwise, INEXACT, BINARY | TO_FLOAT, POINTWISE, ELEMENT_DIV},
    {"div.Tensor_mode div.Scalar_mode divide.Tensor_mode divide.Scalar_mode", div_with_mode, NUMBERS, BINARY,
     POINTWISE},
    {"floor_divide.*", remainder_like, REALS, BINARY, POINTWISE, ELEMENT_FLOOR_DIV},
    {"remainder.*", remainder_like, REALS, BINARY, POINTWISE, ELEMENT_MOD},
    {"fmod.*", remainder_like, REALS, BINARY, POINTWISE, ELEMENT_FMOD},
    {"pow.*", power, NUMBERS, BINARY, POINTWISE, F32_ON_CUDA},
    {"float_power.*", float_power, INEXACT, BINARY | TO_DOUBLE, OWN_DTYPE_CHECK},
    {"square", square, NUMBERS, UNARY, POINTWISE, F32_ON_CUDA},
    {"neg negative", pointwise, NUMBERS | COMPLEX32, UNARY, OWN_DTYPE_CHECK, ELEMENT_NEG},
    {"abs absolute", polar_coordinate, NUMBERS | COMPLEX32, UNARY | TO_REAL, OWN_DTYPE_CHECK, ELEMENT_ABS},
    {"sign", pointwise, ORDERED, UNARY, OWN_DTYPE_CHECK, ELEMENT_SIGN},
    {"sgn", pointwise, STANDARD, UNARY, OWN_DTYPE_CHECK, ELEMENT_SIGN},
    {"floor", pointwise, REALS | WIDE_UNSIGNED, UNARY, OWN_DTYPE_CHECK, ELEMENT_FLOOR},
    {"ceil", pointwise, REALS | WIDE_UNSIGNED, UNARY, OWN_DTYPE_CHECK, ELEMENT_CEIL},
    {"trunc fix", pointwise, REALS | WIDE_UNSIGNED, UNARY, OWN_DTYPE_CHECK, ELEMENT_TRUNC},
    {"round", pointwise, REALS | WIDE_UNSIGNED, UNARY, OWN_DTYPE_CHECK, ELEMENT_ROUND},
    {"round.decimals special_round frac", pointwise, FLOATS, UNARY, OWN_DTYPE_CHECK},
    {"gcd", pointwise, INTEGERS, BINARY, POINTWISE, ELEMENT_GCD},
    {"lcm", pointwise, INTEGERS, BINARY, POINTWISE, ELEMENT_LCM},
    {"maximum max.other", pointwise, ORDERED, BINARY, POINTWISE, ELEMENT_MAX},
    {"minimum min.other", pointwise, ORDERED, BINARY, POINTWISE, ELEMENT_MIN},
    {"fmax fmin", pointwise, ORDERED, BINARY, POINTWISE},
    {"clamp clip", clamp, REALS, .flags = OWN_DTYPE_CHECK},
    {"clamp_min", clamp, REALS, .flags = OWN_DTYPE_CHECK, ELEMENT_MAX},
    {"clamp_max", clamp, REALS, .flags = OWN_DTYPE_CHECK, ELEMENT_MIN},
    {"clamp.* clip.*", clamp, REALS, .flags = POINTWISE},
    {"clamp_min.*", clamp, REALS, .flags = POINTWISE, ELEMENT_MAX},
    {"clamp_max.*", clamp, REALS, .flags = POINTWISE, ELEMENT_MIN},
    {"addcmul", addcmul_or_div, NUMBERS, TERNARY, POINTWISE, WIDEST_ON_CUDA},
    {"addcdiv", addcmul_or_div, INEXACT, TERNARY, POINTWISE, WIDEST_ON_CUDA},
    {"lerp.*", lerp, .flags = CASTS_TO_OUT},
    {"ldexp.Tensor", ldexp_rule, .flags = CASTS_TO_OUT},
    {"frexp.Tensor", frexp_rule, FLOATS},
    {"heaviside", pointwise, ORDERED, BINARY | SAME_DTYPE, OWN_DTYPE_CHECK},
    {"hypot nextafter igamma igammac special_gammainc special_gammaincc logaddexp2", pointwise, FLOATS, BINARY,
     POINTWISE},
    {"logaddexp", pointwise, INEXACT, BINARY, POINTWISE},
    {"nan_to_num", nan_to_num, ANY_DTYPE, UNARY | PRESERVES, OWN_DTYPE_CHECK},

    /* Bits, logic and comparisons */
    {"bitwise_and.* __and__.*", pointwise, BITS, BINARY, POINTWISE, ELEMENT_BIT_AND},
    {"bitwise_or.* __or__.*", pointwise, BITS, BINARY, POINTWISE, ELEMENT_BIT_OR},
    {"bitwise_xor.* __xor__.*", pointwise, BITS, BINARY, POINTWISE, ELEMENT_BIT_XOR},
    {"bitwise_not", pointwise, INTEGERS | BOOLS, UNARY, OWN_DTYPE_CHECK, ELEMENT_INVERT},
    {"bitwise_left_shift.* __lshift__.*", pointwise, INTEGERS, BINARY, POINTWISE, ELEMENT_SHIFT_LEFT},
    {"bitwise_right_shift.* __rshift__.*", pointwise, INTEGERS, BINARY, POINTWISE, ELEMENT_SHIFT_RIGHT},
    {"logical_and", pointwise, STANDARD, BINARY | TO_BOOL, POINTWISE, ELEMENT_AND},
    {"logical_or", pointwise, STANDARD, BINARY | TO_BOOL, POINTWISE, ELEMENT_OR},
    {"logical_xor", pointwise, STANDARD, BINARY | TO_BOOL, POINTWISE, ELEMENT_XOR},
    {"logical_not", pointwise, STANDARD, UNARY | TO_BOOL, POINTWISE, ELEMENT_NOT},
    {"eq.*", pointwise, ANY_DTYPE, BINARY | TO_BOOL, POINTWISE, ELEMENT_EQ},
    {"ne.* not_equal.*", pointwise, ANY_DTYPE, BINARY | TO_BOOL, POINTWISE, ELEMENT_NE},
    {"lt.* less.*", pointwise, ORDERED, BINARY | TO_BOOL, POINTWISE, ELEMENT_LT},
    {"le.* less_equal.*", pointwise, ORDERED, BINARY | TO_BOOL, POINTWISE, ELEMENT_LE},
    {"gt.* greater.*", pointwise, ORDERED, BINARY | TO_BOOL, POINTWISE, ELEMENT_GT},
    {"ge.* greater_equal.*", pointwise, ORDERED, BINARY | TO_BOOL, POINTWISE, ELEMENT_GE},
    {"isnan isinf isfinite isreal", pointwise, ANY_DTYPE, UNARY | TO_BOOL, OWN_DTYPE_CHECK},
    {"isposinf isneginf signbit", pointwise, ORDERED | WIDE_UNSIGNED, UNARY | TO_BOOL, OWN_DTYPE_CHECK},
    {"isclose", pointwise, ANY_DTYPE, BINARY | TO_BOOL | SAME_DTYPE, OWN_DTYPE_CHECK},
    {"where.self where.Scalar where.ScalarSelf where.ScalarOther", where},
    {"masked_fill.*", masked_fill, .flags = MAY_OVERLAP},

    /* Complex numbers */
    {"complex", pointwise, FULL_FLOATS | DTYPE_BIT(DTYPE_FLOAT16), BINARY | SAME_DTYPE | TO_COMPLEX,
     OWN_DTYPE_CHECK},
    {"polar", pointwise, FULL_FLOATS | DTYPE_BIT(DTYPE_FLOAT16), BINARY | SAME_DTYPE | TO_COMPLEX,
     OWN_DTYPE_CHECK, F32_ON_CPU},
    {"angle", polar_coordinate, INEXACT, UNARY | TO_FLOAT | TO_REAL, POINTWISE},
    {"conj_physical", conj_physical, ANY_DTYPE, UNARY | PRESERVES, OWN_DTYPE_CHECK},
    {"_conj_physical", pointwise, STANDARD | COMPLEX32, UNARY | PRESERVES, OWN_DTYPE_CHECK},

    /* Functions of real analysis */
    {"sqrt", pointwise, INEXACT, UNARY | TO_FLOAT, POINTWISE, ELEMENT_SQRT},
    {"reciprocal", pointwise, INEXACT, UNARY | TO_FLOAT, POINTWISE, ELEMENT_RECIPROCAL, F32_ON_CUDA},
    {"acos arccos asin arcsin cosh sinh tan exp expm1 special_expm1 log log10 log2 log1p special_log1p rsqrt",
     pointwise, INEXACT, UNARY | TO_FLOAT, POINTWISE, F32_ON_CUDA},
    {"acosh arccosh asinh arcsinh atan arctan atanh arctanh cos sin tanh exp2 special_exp2 sigmoid "
     "special_expit sinc "
     "special_sinc",
     pointwise, INEXACT, UNARY | TO_FLOAT, POINTWISE},
    {"erfinv special_erfinv", pointwise, FLOATS, UNARY | TO_FLOAT, POINTWISE, F32_ON_CUDA},
    {"erf special_erf erfc special_erfc lgamma special_gammaln digamma special_digamma special_psi i0 "
     "special_i0 "
     "special_i0e special_i1 special_i1e logit special_logit special_entr",
     pointwise, FLOATS, UNARY | TO_FLOAT, POINTWISE},
    {"special_ndtr", pointwise, FLOATS, UNARY | TO_FLOAT, POINTWISE | OUT_IS_CONTIGUOUS},
    {"deg2rad rad2deg", pointwise, FLOATS, UNARY | TO_FLOAT | PRESERVES, POINTWISE},
    {"special_airy_ai special_bessel_j0 special_bessel_j1 special_bessel_y0 special_bessel_y1 special_erfcx "
     "special_log_ndtr special_ndtri special_modified_bessel_i0 special_modified_bessel_i1 "
     "special_modified_bessel_k0 "
     "special_modified_bessel_k1 special_scaled_modified_bessel_k0 special_scaled_modified_bessel_k1 "
     "special_spherical_bessel_j0",
     pointwise, FULL_FLOATS, UNARY | TO_FLOAT, POINTWISE},
    {"atan2 arctan2", pointwise, FLOATS, BINARY | TO_FLOAT, POINTWISE, WIDEST_ON_CUDA},
    {"copysign.* xlogy.* special_xlogy.* special_xlog1py.*", pointwise, FLOATS, BINARY | TO_FLOAT, POINTWISE},
    {"special_zeta.* special_chebyshev_polynomial_t.* special_chebyshev_polynomial_u.* "
     "special_chebyshev_polynomial_v.* "
     "special_chebyshev_polynomial_w.* special_shifted_chebyshev_polynomial_t.* "
     "special_shifted_chebyshev_polynomial_u.* "
     "special_shifted_chebyshev_polynomial_v.* special_shifted_chebyshev_polynomial_w.* "
     "special_hermite_polynomial_h.* "
     "special_hermite_polynomial_he.* special_laguerre_polynomial_l.* special_legendre_polynomial_p.*",
     pointwise, FULL_FLOATS, BINARY | TO_FLOAT, POINTWISE},
    {"polygamma polygamma_ special_polygamma", polygamma, FLOATS, UNARY, POINTWISE},
    {"mvlgamma special_multigammaln", mvlgamma, REALS | WIDE_UNSIGNED, .flags = CASTS_TO_OUT},

    {NULL},
};
