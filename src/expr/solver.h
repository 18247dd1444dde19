#pragma once

#include "expr/facts.h"

/* Whether it can be shown, within a fixed budget, that the statement contradicts the facts. */
bool solver_refutes(Context *cx, Expr statement);

/* The cheap part of decide(). */
Truth decide_by_intervals(Context *cx, Expr statement);
