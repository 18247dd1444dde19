/* The limits that docs/limits.md states. They bound the memory, the stack and the time that a file can ask for.
 * Past one, reading or propagation ends with an error that gives its number. Thresholds at which the engine
 * merely knows less, or tries less hard, stay beside their code. */
#pragma once

#include <glib.h>

#define MIB ((guint64)1 << 20)

/* Files. An archive or a tensor file that is mapped may be of any size. */
#define MAX_TEXT_BYTES (1024 * MIB)  /* also for whatever comes through a pipe */
#define MAX_REREAD_BYTES (32 * MIB)  /* each use of a subgraph in FX text reads it again */
#define MAX_JSON_BYTES (4096 * MIB)  /* in one entry of an archive */
#define MAX_CONSTANT_BYTES (4 * MIB) /* the elements of a constant in a larger storage are not read */

/* What is unpacked from a zip file may take a multiple of the file's size, and this much more. JSON has less
 * room than tensors do, as its tree is up to twenty times its text. */
#define MAX_UNPACKED_JSON_BYTES (32 * MIB)
#define MAX_UNPACKED_TENSOR_BYTES (4096 * MIB)
enum { MAX_UNPACKED_RATIO = 200 };

/* Errors fit on a screen. What is longer than this loses its middle. */
enum {
    MAX_MESSAGE_BYTES = 1000,
    MAX_QUOTED_BYTES = 160 /* a formula, a list of sizes or a line of the program in one */
};

/* Programs */
enum {
    MAX_PROGRAMS = 10000,     /* in a file */
    MAX_NODES = 4000000,      /* in a file */
    MAX_SUBGRAPHS = 4096,     /* uses of them in one program of FX text */
    MAX_GRAPH_DEPTH = 64,     /* graphs within graphs */
    MAX_RULE_DEPTH = 64,      /* users' rules that call one another */
    MAX_NESTING = 200,        /* Python's expressions and lists */
    MAX_JSON_DEPTH = 120,     /* yajl writes no more than 128 */
    MAX_NAME_LENGTH = 1024,   /* bytes */
    MAX_NAMED_SYMBOLS = 10000 /* those that a file names */
};

/* Values */
enum {
    MAX_RANK = 64,           /* a set of dimensions is one word */
    MAX_LIST_ITEMS = 1 << 20 /* with those of the lists in it */
};

/* No real tensor has this many elements. That is not checked: it is how an int64 such as 2*n + 1 is known not
 * to wrap. */
#define MAX_REAL_ELEMENTS 0x1p43

/* Expressions. Their depth and weight bound every recursion over them. */
enum {
    MAX_SYMBOLS = 1 << 16,
    MAX_EXPR_DEPTH = 400,
    MAX_EXPR_WEIGHT = 200000,     /* parts, counting a shared one each time */
    MAX_TERMS = 1 << 14,          /* of a sum; times the weight, it fits in 32 bits */
    MAX_TERM_PAIRS = 1 << 18,     /* in multiplying two sums */
    MAX_DEGREE = 128,             /* factors of a term */
    MAX_REPLACEMENT_DEPTH = 4000, /* symbols that equations express by others, which they express by others */
    MAX_PROOF_STEPS = 6000        /* past this a question is undecided, which is no error */
};

/* One propagation, however often it enters a subgraph and whatever its operators return, and the formulas of
 * its report. Each node of the program adds to both. */
#define MAX_PROPAGATION_BYTES (1024 * MIB)
#define MAX_REPORT_BYTES (256 * MIB)
enum { EXTRA_BYTES_PER_NODE = 4096 };
