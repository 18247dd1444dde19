/* Results for people and for programs. */
#pragma once

#include "expr/symbol.h"
#include "interp/interp.h"

/* Drops the implied conditions, after which the propagation can only be reported on. */
void report_prepare(Propagation *propagation);

/* The program with annotations, then its symbols and conditions. */
void report_text(GString *out, const Propagation *propagation);

/* An Annotator whose data is the propagation. */
void report_annotate(GString *out, const Graph *graph, int node, void *propagation);

/* Where each size of the named value comes from. False if there is no such value. */
bool report_why(GString *out, const Propagation *propagation, const char *name);

/* One line, for a success or a failure. */
void report_json(GString *out, const Propagation *propagation);
void report_json_unread(GString *out, const char *path, const GError *error);

/* The propagation's error, as a compiler would give it. */
void report_error(GString *out, const Propagation *propagation);

/* describe.c: what the reports have in common. */

/* f32[n, 3] or Sym(n), and nothing for other values. Strides and the device are added unless they are the usual
 * ones. */
void describe_value(GString *out, Value value);

/* "model.py:38" */
void describe_place(GString *out, const Program *program, const Node *node);

/* "an input", or "made by view at model.py:38" */
void describe_maker(GString *out, const Program *program, const Node *node);

/* "size 0 of x", or "from nonzero at model.py:38" */
void describe_symbol_source(GString *out, const Propagation *propagation, const Symbol *symbol);

/* "mm" for aten.mm.default. The caller frees it. */
char *describe_operator(const Operator *op);

/* A symbol's declared range, narrowed for one of origin data by the conditions that are required of it alone.
 */
Range symbol_reported_range(const Context *cx, const Symbol *symbol);

/* Adds the symbols in a value that the array lacks. */
void collect_symbols(GPtrArray *symbols, Value value);

/* The symbols worth listing: all of the inputs, and those of origin data that something mentions. */
GPtrArray *reported_symbols(const Propagation *propagation);
