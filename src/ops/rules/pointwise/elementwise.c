#include "ops/rules/pointwise/elementwise.h"

#include "tensor/bounds.h"

enum { MAX_ARITY = 8 };

/* `in_place` is the tensor whose sizes the result must have, or NULL. */
static Tensor *new_elementwise(Context *cx, DType dtype, const Tensor *const *operands, int n,
                               const Tensor *in_place)
{
    const Layout *layouts[MAX_ARITY];
    Device device = CPU;
    Shape shape;
    int n_layouts = 0;

    shape.n = 0;
    for (int i = 0; i < n; i++) {
        const Tensor *t = operands[i];
        if (!t)
            continue;
        if (in_place)
            require_broadcasts_to(cx, sizes_of(t), sizes_of(in_place), "an operand");
        else if (n_layouts == 0 || t->layout != layouts[0])
            broadcast_into(cx, &shape, sizes_of(t));
        layouts[n_layouts++] = G_UNLIKELY(is_unresolved(t)) ? layout_preserved(cx, t->layout) : t->layout;
        device = is_on_cpu(t) ? device : t->device;
    }
    return tensor_new(cx, dtype, device,
                      in_place ? in_place->layout
                               : layout_elementwise(cx, shape_ints(&shape), layouts, n_layouts));
}

Tensor *elementwise(Context *cx, DType dtype, const Tensor *const *operands, int n)
{
    return new_elementwise(cx, dtype, operands, n, NULL);
}

Tensor *new_result(Context *cx, const Call *call, DType dtype, const Tensor *const *operands, int n)
{
    return new_elementwise(cx, dtype, operands, n, call->in_place ? call->destination : NULL);
}

/* Contents */

typedef struct {
    ElementOp op;
    DType dtype;
    int rank;
    Snapshot operands[3];
} Formula;

static Expr operand_at(Context *cx, const Formula *formula, int i, const Expr *index)
{
    return snapshot_broadcast_element(cx, &formula->operands[i], index, formula->rank);
}

static Expr applied_element(Context *cx, const void *data, const Expr *index)
{
    const Formula *formula = data;
    Expr a = operand_at(cx, formula, 0, index);
    Expr b = a && element_op_is_binary(formula->op) ? operand_at(cx, formula, 1, index) : NULL;

    return element_apply(cx, formula->op, formula->dtype, a, b);
}

enum { THEN = 1, OTHERWISE = 2 };

typedef struct {
    Context *cx;
    const Formula *formula;
    int operand;
    const Expr *index;
    Expr element;
} Arm;

static void compute_arm(void *data)
{
    Arm *arm = data;

    arm->element =
        element_cast(arm->cx, operand_at(arm->cx, arm->formula, arm->operand, arm->index), arm->formula->dtype);
}

/* An arm is computed given that it is taken, so where(n > 0, 1 / n, 0) does not assume that n is not 0. */
static Expr arm_at(Context *cx, const Formula *formula, int operand, const Expr *index, Expr taken)
{
    Arm arm = {.cx = cx, .formula = formula, .operand = operand, .index = index};
    guint32 nesting = cx->element_nesting;
    /* No condition can be stated about a bound variable. */
    Expr premise = expr_has(taken, HAS_INDEX) ? EXPR_TRUE : taken, assumed = cx->assumed;
    Scope scope = scope_enter(cx, premise);

    cx->assumed = EXPR_TRUE;
    trap_run(&cx->trap, compute_arm, &arm, NULL);
    scope_leave(cx, scope);
    cx->assumed = expr_and(cx, assumed, expr_implies(cx, premise, cx->assumed));
    cx->element_nesting = nesting;
    return arm.element;
}

static Expr selected_element(Context *cx, const void *data, const Expr *index)
{
    const Formula *formula = data;
    Expr condition = element_cast(cx, operand_at(cx, formula, 0, index), DTYPE_BOOL);

    if (!condition)
        return NULL;
    condition = refine(cx, condition);
    if (!expr_is_node(condition))
        return element_cast(cx, operand_at(cx, formula, condition == EXPR_TRUE ? THEN : OTHERWISE, index),
                            formula->dtype);

    Expr then = arm_at(cx, formula, THEN, index, condition);
    Expr otherwise = then ? arm_at(cx, formula, OTHERWISE, index, expr_not(cx, condition)) : NULL;

    return otherwise ? expr_select(cx, condition, then, otherwise) : NULL;
}

static const Tensor *define(Context *cx, const Tensor *result, ElementFunc element, ElementOp op, DType dtype,
                            const Tensor *const *operands, int n)
{
    Formula *formula = arena_new(&cx->arena, Formula, 1);

    formula->op = op;
    formula->dtype = dtype;
    formula->rank = result->rank;
    for (int i = 0; i < n; i++)
        formula->operands[i] = snapshot_of(operands[i]);
    return contents_define(cx, result, element, formula);
}

static const Tensor *with_bounds(Context *cx, const Tensor *result, Bounds bounds)
{
    /* An unsigned dtype says as much by itself. */
    if (!bounds.greatest && bounds.least == tensor_least(result))
        return result;
    return contents_bound(cx, result, bounds.least, bounds.greatest);
}

static const Tensor *define_formula(Context *cx, const Tensor *result, ElementOp op, DType dtype,
                                    const Tensor *a, const Tensor *b)
{
    if (!has_contents(a) || (b && !has_contents(b)))
        return result;
    /* CUDA divides by a CPU scalar by multiplying with its reciprocal. */
    if (op == ELEMENT_DIV && result->device.type == DEVICE_CUDA && is_on_cpu(b))
        return define_applied(cx, result, ELEMENT_MUL, dtype, a,
                              tensor_apply(cx, ELEMENT_RECIPROCAL, tensor_cast(cx, b, dtype), NULL));
    return define(cx, result, applied_element, op, dtype, (const Tensor *[]){a, b}, b ? 2 : 1);
}

const Tensor *define_applied(Context *cx, const Tensor *result, ElementOp op, DType dtype, const Tensor *a,
                             const Tensor *b)
{
    if (op == ELEMENT_UNKNOWN)
        return result;
    define_formula(cx, result, op, dtype, a, b);
    if (!dtype_in(result->dtype, INTEGERS))
        return result;
    return with_bounds(
        cx, result,
        bounds_apply(cx, op, dtype, bounds_as(cx, a, dtype), b ? bounds_as(cx, b, dtype) : (Bounds){0}));
}

const Tensor *converted_operand(Context *cx, const Tensor *t, DType common)
{
    bool changes = t && t->dtype != common && !t->layout->row_major && is_on_cpu(t);

    return changes ? new_preserved(cx, t, common) : t;
}

const Tensor *tensor_apply(Context *cx, ElementOp op, const Tensor *a, const Tensor *b)
{
    DType common = tensor_result_type(cx, TENSORS(a, b));

    if (op == ELEMENT_DIV || op == ELEMENT_RECIPROCAL || op == ELEMENT_SQRT)
        common = as_float(cx, common);
    DType dtype = op >= ELEMENT_AND || op == ELEMENT_NOT ? DTYPE_BOOL : common;
    return define_applied(
        cx, elementwise(cx, dtype, TENSORS(converted_operand(cx, a, common), converted_operand(cx, b, common))),
        op, common, a, b);
}

const Tensor *tensor_combine(Context *cx, const Tensor *a, const Tensor *b)
{
    DType common = tensor_result_type(cx, TENSORS(a, b));

    return elementwise(cx, common, TENSORS(converted_operand(cx, a, common), converted_operand(cx, b, common)));
}

const Tensor *tensor_difference(Context *cx, const Tensor *a, const Tensor *b)
{
    if (a->dtype == DTYPE_BOOL || b->dtype == DTYPE_BOOL)
        refuse(cx, "bools cannot be subtracted");
    return tensor_combine(cx, a, b);
}

const Tensor *define_selected(Context *cx, const Tensor *result, const Tensor *condition, const Tensor *then,
                              const Tensor *otherwise)
{
    DType dtype = result->dtype;

    if (!has_contents(then) && !has_contents(otherwise))
        return result;
    if (has_contents(condition))
        define(cx, result, selected_element, ELEMENT_UNKNOWN, dtype, TENSORS(condition, then, otherwise));
    if (!dtype_in(dtype, INTEGERS))
        return result;
    return with_bounds(cx, result,
                       bounds_join(cx, bounds_as(cx, then, dtype), bounds_as(cx, otherwise, dtype)));
}

/* A number that limits narrow integers does not wrap. Past the dtype's range, it either limits nothing or, on
 * the other side, is refused. */
static const Tensor *saturated_limit(Context *cx, const Tensor *limit, DType dtype, bool is_lower)
{
    if (!limit || !limit->is_wrapped || !dtype_in(dtype, INTEGERS) || dtype == DTYPE_INT64)
        return limit;
    if (wrapped_number(limit).kind == VALUE_COMPLEX) {
        require_representable(cx, wrapped_number(limit), dtype);
        return limit;
    }

    Expr value = expr_convert(cx, wrapped_number(limit).number, TYPE_INT), least = INT(dtype_min(dtype)),
         greatest = INT(dtype_max(dtype));

    require(cx, is_lower ? expr_le(cx, value, greatest) : expr_ge(cx, value, least),
            "the %s limit %E is outside the range of %s", is_lower ? "lower" : "upper", value,
            dtype_name(dtype));
    return number_to_tensor(
        cx, number_value(is_lower ? expr_max(cx, value, least) : expr_min(cx, value, greatest)));
}

const Tensor *define_clamped(Context *cx, const Tensor *result, const Tensor *t, const Tensor *low,
                             const Tensor *high)
{
    if (!has_contents(t) && !dtype_is_integral(result->dtype))
        return result;
    low = saturated_limit(cx, low, result->dtype, true);
    high = saturated_limit(cx, high, result->dtype, false);
    if (low)
        t = define_applied(cx, high ? new_like(cx, result, result->layout) : result, ELEMENT_MAX, result->dtype,
                           t, low);
    return high ? define_applied(cx, result, ELEMENT_MIN, result->dtype, t, high) : result;
}

/* Rows */

const Tensor *arg_operand(Context *cx, const Call *call, int i)
{
    Value arg = call->args[i];
    return arg.kind == VALUE_TENSOR ? arg.tensor : arg.kind == VALUE_NONE ? NULL : number_to_tensor(cx, arg);
}

static DType computation_dtype(Context *cx, const Call *call, const Tensor *const *operands, int n)
{
    int variant = variant_of(call);
    DType dtype = n == 1 && !operands[0]->is_wrapped ? operands[0]->dtype : tensor_result_type(cx, operands, n);

    for (int i = 1; i < n && variant & SAME_DTYPE; i++)
        require_same_dtype(cx, operands[0], operands[i]);
    if (variant & TO_DOUBLE)
        return dtype_is_complex(dtype) ? DTYPE_COMPLEX128 : DTYPE_FLOAT64;
    return variant & TO_FLOAT ? as_float(cx, dtype) : dtype;
}

const Tensor *apply_row(Context *cx, const Call *call, const Tensor *const *operands, ElementOp op,
                        DType common)
{
    int variant = variant_of(call), n = variant & ARITY;
    DType dtype = variant & TO_BOOL      ? DTYPE_BOOL
                  : variant & TO_REAL    ? dtype_to_real(common)
                  : variant & TO_COMPLEX ? dtype_to_complex(common)
                                         : common;

    const Tensor *read[ARITY];

    require_kernel(cx, common, call->op->row->dtypes);
    for (int i = 0; i < n; i++)
        read[i] = call->in_place ? operands[i] : converted_operand(cx, operands[i], common);

    const Tensor *result = variant & PRESERVES ? tensor_new(cx, dtype, operands[0]->device,
                                                            layout_preserved(cx, operands[0]->layout))
                                               : new_result(cx, call, dtype, read, n);
    return define_applied(cx, result, op, common, operands[0], n > 1 ? operands[1] : NULL);
}

DType collect_operands(Context *cx, const Call *call, const Tensor **operands)
{
    int variant = variant_of(call), n = variant & ARITY;

    for (int i = 0; i < n; i++)
        operands[i] = arg_operand(cx, call, variant & REVERSED && i < 2 ? 1 - i : i);
    return computation_dtype(cx, call, operands, n);
}

Value pointwise(Context *cx, const Call *call)
{
    const Tensor *operands[3] = {NULL};
    DType common = collect_operands(cx, call, operands);

    return tensor_value(apply_row(cx, call, operands, call->op->row->element, common));
}
