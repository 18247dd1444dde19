/* The functional forms of operators that write to their arguments. */
#pragma once

#include "ops/operator.h"

/* It gives the results of the writing form that are no arguments, and then a new value for each argument that
 * the writing form changes. */
typedef struct {
    const Operator *op;       /* NULL if there is none */
    gint8 source[MAX_PARAMS]; /* for each of its parameters, the place in the writing form, or -1 */
    int n_own_results;        /* those before the new values */
} Functional;

Functional operator_functional(OperatorTable *table, const Operator *writing);
