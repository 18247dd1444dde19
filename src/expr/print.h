/* Expressions as Python, over min, max, int, float, round, math.* and f32. Printing never raises. */
#pragma once

#include "expr/expr.h"

void expr_print(GString *out, Expr e);

/* [a, b, c] */
void ints_print(GString *out, Ints list);

/* The shortest Python literal that reads back as this value. */
void print_real(GString *out, double value);

/* The caller frees the result. */
char *expr_to_string(Expr e);
