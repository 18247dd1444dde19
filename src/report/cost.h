/* A cost for people and for programs. Its propagation holds no error. `fit` may be NULL. */
#pragma once

#include "analysis/cost.h"

void report_cost_text(GString *out, const Cost *cost, const Fit *fit);

/* One line, whose fields docs/cost.md describes. */
void report_cost_json(GString *out, const Cost *cost, const Fit *fit);

/* An SVG of the live memory along the program, at the example sizes. Fails
 * with an input error where that is no number. */
bool report_cost_plot(GString *out, const Cost *cost, GError **error);

/* quantities.c: what these have in common. */

typedef enum { UNIT_FLOPS, UNIT_BYTES } Unit;

/* Three digits and a unit, as in "1.25 GiB" or "310 TFLOP". */
void describe_quantity(GString *out, Wide value, Unit unit);

/* One amount, or max() of the cases, with `separator` between them, plus the base. */
void describe_maximum(GString *out, const Maximum *maximum, const char *separator);

/* The input symbols that are bound or have an example, with those values, in order. */
GArray *example_dims(const Cost *cost);

/* "batch=2, seq=128" */
void describe_example(GString *out, const Cost *cost);
