/* Finding the graphs in a text. Everything around them, such as imports, prose or a traceback, is passed over.
 */
#pragma once

#include "base/arena.h"

typedef struct {
    const char *start; /* its first character that is not blank */
    int indent;
} Line;

typedef struct Function {
    const char *class_name;        /* NULL for a bare function */
    const struct Function *parent; /* the forward() of the enclosing class; NULL for a program */
    int first_line, end_line;      /* indices; the first holds `def` */
    struct Function *next;
} Function;

typedef struct {
    const char *source; /* with plain line ends, and without a byte-order mark */
    const Line *lines;
    int n_lines;
    const Function *functions; /* each forward(), in order */
} Outline;

Outline outline_new(Arena *arena, const char *text, size_t length);
