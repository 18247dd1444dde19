/* Turning formulas back into nodes: Python's arithmetic on the sizes and numbers that a graph has at hand. */
#pragma once

#include "graph/builder.h"

typedef struct {
    Context *cx;
    Builder *builder;
    bool for_archive; /* which has no f32(), round() or xor */
    Table at_hand;
    struct Offer *sums; /* those at hand that may determine a symbol */

    Value arm_is_taken; /* inside an arm of a conditional that has a partial operation; else None */
    int n_replaced;     /* operands of those that are replaced where the arm is not taken */
} Arithmetic;

/* From here on `operand` is at hand, and has this value: a number, or a tensor with sizes. */
void arithmetic_offer(Arithmetic *arithmetic, Value operand, Value value);

/* The nodes from this one on have been taken back. */
void arithmetic_forget_from(Arithmetic *arithmetic, int node);

bool arithmetic_has_at_hand(Arithmetic *arithmetic, Expr e);

/* An operand for the formula, with what nodes it takes; None if it cannot be computed here. */
Value arithmetic_operand(Arithmetic *arithmetic, Expr e);

/* Adds an assert of a truth value, which carries the kind of the condition. Its message gives the text. */
void arithmetic_assert(Arithmetic *arithmetic, Value truth, ConditionKind kind, const char *text);

/* The python:: operator that computes this kind of expression, or "constant" or "symbol". A group has none. */
const char *arithmetic_operation(ExprKind kind);

/* A call of the python:: operator of that name on up to three operands. None among them gives None. */
Value arithmetic_apply(Arithmetic *arithmetic, const char *name, const Value *operands, int n);

#define APPLY(arithmetic, name, ...) \
    arithmetic_apply(arithmetic, name, (const Value[]){__VA_ARGS__}, \
                     sizeof((const Value[]){__VA_ARGS__}) / sizeof(Value))
