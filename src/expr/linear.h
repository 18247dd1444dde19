/* Systems of linear inequalities over the integers. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { MAX_VARIABLES = 23, MAX_ROWS = 160 };

/* constant + the sum of coefs[i]*x[i] >= 0 */
typedef struct {
    gint64 constant;
    gint64 coefs[MAX_VARIABLES];
} Row;

/* True only if the rows have no integer solution. Each row operation is charged to *budget. */
bool linear_infeasible(const Row *rows, int n_rows, int n_variables, int *budget);
