/* An attempt that fails may leave nodes behind, and so may an offer. They are dead, and removed as such. */
#include "graph/arithmetic.h"

#include "expr/facts.h"
#include "expr/poly.h"
#include "expr/symbol.h"
#include "graph/partial.h"

typedef struct Offer {
    Expr e;
    Value operand;
    bool in_use; /* it is being solved for a symbol */
    struct Offer *next;
} Offer;

static bool offer_matches(const void *record, const void *e)
{
    return ((const Offer *)record)->e == e;
}

static TableSlot *find_offer(Arithmetic *arithmetic, Expr e)
{
    return table_find(&arithmetic->at_hand, &arithmetic->cx->arena, hash_mix(0, e->id), offer_matches, e);
}

bool arithmetic_has_at_hand(Arithmetic *arithmetic, Expr e)
{
    return find_offer(arithmetic, e)->record;
}

/* The first operand for a formula stays. */
static Offer *remember(Arithmetic *arithmetic, Expr e, Value operand)
{
    TableSlot *slot = find_offer(arithmetic, e);

    if (slot->record)
        return NULL;
    table_fill(&arithmetic->at_hand, slot, hash_mix(0, e->id),
               arena_copy(&arithmetic->cx->arena, &(Offer){e, operand}, sizeof(Offer)));
    return slot->record;
}

static bool has_spelling(const Arithmetic *arithmetic, Expr e)
{
    return !arithmetic->for_archive ||
           (e->kind != EXPR_F32 && e->kind != EXPR_ROUND && e->kind != EXPR_BIT_XOR &&
            e->kind != EXPR_FLOAT_FLOORDIV && e->kind != EXPR_FLOAT_MOD && !kind_is_transcendental(e->kind));
}

static bool is_computable(Arithmetic *arithmetic, Expr e)
{
    if (expr_is_constant(e) || arithmetic_has_at_hand(arithmetic, e))
        return true;
    for (int i = 0; i < e->n; i++)
        if (!is_computable(arithmetic, e->args[i]))
            return false;
    return e->kind != EXPR_SYMBOL && has_spelling(arithmetic, e);
}

void arithmetic_offer(Arithmetic *arithmetic, Value operand, Value value)
{
    const Operator *size = operator_find(arithmetic->builder->program->operators, "aten::sym_size", "int");

    /* Sizes are taken at once, since an operator such as t_() may change them later. */
    for (int d = 0; value.kind == VALUE_TENSOR && d < value.tensor->rank; d++)
        if (!is_computable(arithmetic, value.tensor->sizes[d]))
            arithmetic_offer(
                arithmetic,
                builder_call(arithmetic->builder, size, ARGUMENTS({NULL, operand}, {NULL, integer_operand(d)})),
                number_value(value.tensor->sizes[d]));
    if (value.kind != VALUE_NUMBER || expr_is_constant(value.number))
        return;

    bool tells_more = !is_computable(arithmetic, value.number);
    Offer *offer = remember(arithmetic, value.number, operand);

    if (offer && tells_more && value.number->kind == EXPR_SUM) {
        offer->next = arithmetic->sums;
        arithmetic->sums = offer;
    }
    if (offer && tells_more && expr_is_truth_of_bit(arithmetic->cx, value.number)) {
        remember(arithmetic, expr_not(arithmetic->cx, value.number), APPLY(arithmetic, "not_", operand));
        remember(arithmetic, value.number->args[0],
                 APPLY(arithmetic, "ite", operand, integer_operand(1), integer_operand(0)));
    }
}

void arithmetic_forget_from(Arithmetic *arithmetic, int node)
{
    Table old = arithmetic->at_hand;

    arithmetic->at_hand = (Table){0};
    for (guint32 i = 0; i < old.capacity; i++) {
        const Offer *offer = old.slots[i].record;

        if (offer && offer->operand.n < node)
            remember(arithmetic, offer->e, offer->operand);
    }
    while (arithmetic->sums && arithmetic->sums->operand.n >= node)
        arithmetic->sums = arithmetic->sums->next;
}

Value arithmetic_apply(Arithmetic *arithmetic, const char *name, const Value *operands, int n)
{
    Argument arguments[3];

    for (int i = 0; i < n; i++) {
        if (operands[i].kind == VALUE_NONE)
            return NONE;
        arguments[i] = (Argument){NULL, operands[i]};
    }
    return builder_python(arithmetic->builder, name, (Arguments){arguments, n});
}

void arithmetic_assert(Arithmetic *arithmetic, Value truth, ConditionKind kind, const char *text)
{
    Program *program = arithmetic->builder->program;
    const char *prefix = kind == CONDITION_REQUIRED ? "this program needs " : ASSUMED_PREFIX;
    Value message = {VALUE_STRING, .string = arena_printf(&program->arena, "%s%s", prefix, text)};

    Value added =
        builder_call(arithmetic->builder, operator_find(program->operators, "aten::_assert_scalar", ""),
                     ARGUMENTS({NULL, truth}, {NULL, message}));

    arithmetic->builder->nodes[added.n].is_guard = true;
    arithmetic->builder->nodes[added.n].guard_kind = kind;
}

static Value scaled(Arithmetic *arithmetic, Expr monomial, gint64 factor)
{
    return arithmetic_operand(arithmetic, expr_mul(arithmetic->cx, monomial, expr_int(arithmetic->cx, factor)));
}

/* Positive terms come first, so that the others are subtracted. */
static Value compute_sum(Arithmetic *arithmetic, Terms terms)
{
    Value sum = integer_operand(terms.constant);
    bool started = false;

    if (terms.n == 1 && terms.constant == 0)
        return APPLY(arithmetic, "mul", arithmetic_operand(arithmetic, terms.monomials[0]),
                     integer_operand(terms.coefs[0]));

    for (int i = 0; i < terms.n; i++) {
        if (terms.coefs[i] < 0)
            continue;

        Value term = scaled(arithmetic, terms.monomials[i], terms.coefs[i]);

        sum = started ? APPLY(arithmetic, "add", sum, term) : term;
        started = true;
    }
    for (int i = 0; i < terms.n; i++) {
        bool subtracts = terms.coefs[i] != G_MININT64;

        if (terms.coefs[i] < 0)
            sum = APPLY(arithmetic, subtracts ? "sub" : "add", sum,
                        scaled(arithmetic, terms.monomials[i], subtracts ? -terms.coefs[i] : terms.coefs[i]));
    }
    if (!started || terms.constant == 0)
        return sum;
    if (terms.constant < 0 && terms.constant != G_MININT64)
        return APPLY(arithmetic, "sub", sum, integer_operand(-terms.constant));
    return APPLY(arithmetic, "add", sum, integer_operand(terms.constant));
}

/* From a size such as 2*n + 1. */
static Value solve_for(Arithmetic *arithmetic, Expr symbol)
{
    Context *cx = arithmetic->cx;
    Value result = NONE;

    for (Offer *offer = arithmetic->sums; offer && result.kind == VALUE_NONE; offer = offer->next) {
        gint64 coef = terms_coefficient(terms_of(&offer->e), symbol);

        if (coef == 0 || offer->in_use || expr_has(offer->e, HAS_LARGE))
            continue;

        Expr rest = expr_sub(cx, offer->e, expr_mul(cx, INT(coef), symbol));

        offer->in_use = true;
        result = rest == INT(0)
                     ? offer->operand
                     : APPLY(arithmetic, "sub", offer->operand, arithmetic_operand(arithmetic, rest));
        result = coef == 1 ? result : APPLY(arithmetic, "floordiv", result, integer_operand(coef));
        offer->in_use = false;
    }
    return result;
}

/* A graph computes both arms of a conditional, and in the one that is not taken a divisor may be 0. */
static Value compute_divisor(Arithmetic *arithmetic, Expr divisor)
{
    Value operand = arithmetic_operand(arithmetic, divisor), one = integer_operand(1);
    Range range = expr_range(arithmetic->cx, divisor);

    if (range.min > 0 || range.max < 0)
        return operand;
    if (range.min == 0)
        return APPLY(arithmetic, "max", operand, one);
    return APPLY(arithmetic, "ite", APPLY(arithmetic, "eq", operand, integer_operand(0)), one, operand);
}

static Value compute_arm(Arithmetic *arithmetic, Expr arm, Value condition, bool if_true)
{
    Value outer = arithmetic->arm_is_taken;

    if (has_partial_operation(arm)) {
        Value taken = if_true ? condition : APPLY(arithmetic, "not_", condition);

        arithmetic->arm_is_taken = outer.kind == VALUE_NONE ? taken : APPLY(arithmetic, "and_", outer, taken);
    }

    Value result = arithmetic_operand(arithmetic, arm);

    arithmetic->arm_is_taken = outer;
    return result;
}

/* In an arm that is not taken, a partial operation is given 1.0, on which none raises. */
static Value compute_argument(Arithmetic *arithmetic, Expr e, int i)
{
    Value operand = arithmetic_operand(arithmetic, e->args[i]);

    if (arithmetic->arm_is_taken.kind == VALUE_NONE || partial_argument(e) != i)
        return operand;
    arithmetic->n_replaced++;
    return APPLY(arithmetic, "ite", arithmetic->arm_is_taken, operand, real_operand(1));
}

/* An archive can only truncate, so it corrects that by one where it went the wrong way. */
static Value round_by_truncating(Arithmetic *arithmetic, Expr e)
{
    Value real = arithmetic_operand(arithmetic, e->args[0]), whole = APPLY(arithmetic, "trunc", real);
    bool down = e->kind == EXPR_FLOOR;

    if (down && expr_range(arithmetic->cx, e).min >= 0)
        return whole;

    Value overshot = APPLY(arithmetic, down ? "lt" : "gt", real, APPLY(arithmetic, "float", whole));

    return APPLY(arithmetic, "ite", overshot,
                 APPLY(arithmetic, down ? "sub" : "add", whole, integer_operand(1)), whole);
}

const char *arithmetic_operation(ExprKind kind)
{
    static const char *const names[] = {
        [EXPR_CONSTANT] = "constant",
        [EXPR_SYMBOL] = "symbol",
        [EXPR_SELECT] = "ite",
        [EXPR_SUM] = "add",
        [EXPR_FLOORDIV] = "floordiv",
        [EXPR_MIN] = "min",
        [EXPR_MAX] = "max",
        [EXPR_POW] = "pow",
        [EXPR_PRODUCT] = "mul",
        [EXPR_BIT_AND] = "and_",
        [EXPR_BIT_OR] = "or_",
        [EXPR_BIT_XOR] = "xor",
        [EXPR_FLOOR] = "floor",
        [EXPR_CEIL] = "ceil",
        [EXPR_TRUNC] = "trunc",
        [EXPR_ROUND] = "round",
        [EXPR_GE] = "ge",
        [EXPR_LE] = "le",
        [EXPR_EQ] = "eq",
        [EXPR_NE] = "ne",
        [EXPR_AND] = "and_",
        [EXPR_OR] = "or_",
        [EXPR_FLOAT_LT] = "lt",
        [EXPR_FLOAT_LE] = "le",
        [EXPR_FLOAT_EQ] = "eq",
        [EXPR_NOT] = "not_",
        [EXPR_TO_FLOAT] = "float",
        [EXPR_F32] = "f32",
        [EXPR_SQRT] = "sqrt",
        [EXPR_COS] = "cos",
        [EXPR_SIN] = "sin",
        [EXPR_EXP] = "exp",
        [EXPR_LOG] = "log",
        [EXPR_FLOAT_ADD] = "add",
        [EXPR_FLOAT_SUB] = "sub",
        [EXPR_FLOAT_MUL] = "mul",
        [EXPR_FLOAT_DIV] = "truediv",
        [EXPR_FLOAT_FLOORDIV] = "floordiv",
        [EXPR_FLOAT_MOD] = "mod",
    };

    return names[kind];
}

static Value compute(Arithmetic *arithmetic, Expr e)
{
    const char *name = arithmetic_operation(e->kind);

    if (e->kind == EXPR_SYMBOL)
        return solve_for(arithmetic, e);
    if (e->kind == EXPR_SUM)
        return compute_sum(arithmetic, terms_of(&e));
    if (e->kind == EXPR_GROUP)
        return arithmetic_operand(arithmetic, e->args[0]);
    if (!has_spelling(arithmetic, e))
        return NONE;
    if (arithmetic->for_archive && (e->kind == EXPR_FLOOR || e->kind == EXPR_CEIL))
        return round_by_truncating(arithmetic, e);

    Value result = compute_argument(arithmetic, e, 0);

    if (e->kind == EXPR_SELECT) {
        Value then = compute_arm(arithmetic, e->args[1], result, true);

        return APPLY(arithmetic, "ite", result, then, compute_arm(arithmetic, e->args[2], result, false));
    }
    if (e->kind == EXPR_FLOORDIV)
        return APPLY(arithmetic, "floordiv", result, compute_divisor(arithmetic, e->args[1]));
    if (expr_is_comparison(e))
        return APPLY(arithmetic, name, result, integer_operand(e->value));
    if (e->n == 1)
        return APPLY(arithmetic, name, result);
    for (int i = 1; i < e->n; i++)
        result = APPLY(arithmetic, name, result, compute_argument(arithmetic, e, i));
    return result;
}

Value arithmetic_operand(Arithmetic *arithmetic, Expr e)
{
    if (!expr_is_node(e))
        return number_value(e);
    if (e->kind == EXPR_CONSTANT)
        return e->type == TYPE_FLOAT ? real_operand(e->real) : integer_operand(e->value);

    const Offer *offer = find_offer(arithmetic, e)->record;
    int n_replaced = arithmetic->n_replaced;
    Value operand = offer ? offer->operand : compute(arithmetic, e);

    /* With a replaced argument it is only right within its arm. */
    if (operand.kind != VALUE_NONE && arithmetic->n_replaced == n_replaced)
        remember(arithmetic, e, operand);
    return operand;
}
