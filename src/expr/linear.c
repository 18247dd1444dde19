/* Fourier-Motzkin elimination with integer tightening: each row is divided by the gcd of its coefficients and
 * its constant rounded down. A row that overflows or finds no room is dropped, which can only lose a proof. */
#include "expr/linear.h"

#include "base/integers.h"

typedef struct {
    int n_rows, n_variables;
    bool contradictory;
    Row rows[MAX_ROWS];
} System;

static bool parallel(const Row *a, const Row *b, int n_variables)
{
    for (int v = 0; v < n_variables; v++)
        if (a->coefs[v] != b->coefs[v])
            return false;
    return true;
}

static void insert(System *system, const Row *row)
{
    Row *tight = &system->rows[system->n_rows];
    gint64 content = 0;

    for (int v = 0; v < system->n_variables && content != 1; v++)
        content = row->coefs[v] ? gcd(row->coefs[v], content) : content;
    system->contradictory |= content == 0 && row->constant < 0;
    if (content == 0 || system->n_rows == MAX_ROWS)
        return;
    tight->constant = content == 1 ? row->constant : floor_div(row->constant, content);
    for (int v = 0; v < system->n_variables; v++)
        tight->coefs[v] = content == 1 ? row->coefs[v] : row->coefs[v] / content;
    for (Row *other = system->rows; other < tight; other++) {
        if (parallel(other, tight, system->n_variables)) {
            other->constant = MIN(other->constant, tight->constant);
            return;
        }
    }
    system->n_rows++;
}

/* The variable that makes the fewest new rows, preferring one whose elimination is exact over the integers
 * because all its lower bounds, or all its upper bounds, have a unit coefficient. -1 if none is left. */
static int best_variable(const System *system)
{
    int best = -1, best_cost = G_MAXINT;

    for (int v = 0; v < system->n_variables; v++) {
        int lower = 0, upper = 0;
        bool unit_lower = true, unit_upper = true;
        for (int r = 0; r < system->n_rows; r++) {
            gint64 coef = system->rows[r].coefs[v];
            lower += coef > 0;
            upper += coef < 0;
            unit_lower &= coef <= 1;
            unit_upper &= coef >= -1;
        }
        int cost = lower * upper - lower - upper + (unit_lower || unit_upper ? 0 : MAX_ROWS * MAX_ROWS);
        if (lower + upper > 0 && cost < best_cost) {
            best = v;
            best_cost = cost;
        }
    }
    return best;
}

/* The combination of a lower and an upper bound on a variable in which it cancels. */
static bool combine(const Row *lower, const Row *upper, int variable, int n_variables, Row *sum)
{
    __int128 a = -(__int128)upper->coefs[variable], b = lower->coefs[variable];

    if (__builtin_add_overflow(a * lower->constant, b * upper->constant, &sum->constant))
        return false;
    for (int v = 0; v < n_variables; v++)
        if (__builtin_add_overflow(a * lower->coefs[v], b * upper->coefs[v], &sum->coefs[v]))
            return false;
    return true;
}

static void eliminate(const System *from, int variable, System *to, int *budget)
{
    to->n_rows = 0;
    for (const Row *row = from->rows; row < from->rows + from->n_rows; row++)
        if (row->coefs[variable] == 0)
            to->rows[to->n_rows++] = *row;
    for (const Row *lower = from->rows; lower < from->rows + from->n_rows; lower++) {
        if (lower->coefs[variable] <= 0)
            continue;
        for (const Row *upper = from->rows; upper < from->rows + from->n_rows && !to->contradictory; upper++) {
            Row sum;
            if (upper->coefs[variable] < 0 && --*budget > 0 &&
                combine(lower, upper, variable, from->n_variables, &sum))
                insert(to, &sum);
        }
    }
}

bool linear_infeasible(const Row *rows, int n_rows, int n_variables, int *budget)
{
    System systems[2];
    int current = 0;

    for (int i = 0; i < 2; i++) {
        systems[i].n_rows = 0;
        systems[i].n_variables = n_variables;
        systems[i].contradictory = false;
    }
    for (int r = 0; r < n_rows; r++)
        insert(&systems[current], &rows[r]);
    for (*budget -= n_rows; !systems[current].contradictory && *budget > 0; current = !current) {
        int variable = best_variable(&systems[current]);
        if (variable < 0)
            return false;
        eliminate(&systems[current], variable, &systems[!current], budget);
    }
    return systems[current].contradictory;
}
