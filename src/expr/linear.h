/* Systems of linear inequalities over the integers. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { MAX_VARIABLES = 23, MAX_ROWS = 160 };

/* constant + the sum of coefs[v]*x[v] >= 0. Most rows have two or three terms, so `variables` has a bit for
 * each coefficient that is not 0, and the others are not set. */
typedef struct {
    guint32 variables;
    gint64 constant;
    gint64 coefs[MAX_VARIABLES];
} Row;

static inline gint64 row_coefficient(const Row *row, guint32 variable)
{
    return row->variables >> variable & 1 ? row->coefs[variable] : 0;
}

/* Adds a*b*x[variable]. False if that overflows. */
static inline bool row_add_term(Row *row, guint32 variable, gint64 a, gint64 b)
{
    if (__builtin_add_overflow((__int128)a * b, row_coefficient(row, variable), &row->coefs[variable]))
        return false;
    row->variables = (row->variables & ~(1U << variable)) | (guint32)(row->coefs[variable] != 0) << variable;
    return true;
}

/* True only if the rows have no integer solution. Each row operation is charged to *budget. */
bool linear_infeasible(const Row *rows, int n_rows, int *budget);
