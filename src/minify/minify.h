/* Making a failing program small.
 *
 * Propagation says what every value is, so any node can be replaced by an input without running what leads to
 * it, and it says which sizes fit together, so only valid programs are ever judged. */
#pragma once

#include "formats/formats.h"
#include "interp/interp.h"

typedef struct {
    GString *text;    /* FX text, with a main part that makes inputs and runs it */
    Program *program; /* that text, read back */
    Options sizes;    /* the values of its symbols; it has none unless the failure needs them */
    int n_calls;
    gint64 largest_size; /* among its inputs' */
} Candidate;

/* The whole of a program whose inputs can be made at these sizes. It keeps its symbols. */
Candidate *candidate_of(const Program *program, const Options *sizes, GError **error);
void candidate_free(Candidate *candidate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Candidate, candidate_free)

/* Those of the sizes that a program has symbols for, in its arena. */
Options sizes_for(Program *program, const Options *sizes);

/* The given sizes, and a value for each other symbol, in the program's arena. Fails if no inputs have them. */
bool complete_sizes(Program *program, const Options *given, Options *sizes, GError **error);

typedef enum {
    JUDGED_SAME,      /* it fails as the program does */
    JUDGED_DIFFERENT, /* it passes, or fails in another way */
    JUDGED_STOP,      /* give up, and keep the best so far */
} Judgement;

typedef struct {
    /* The first candidate is the whole program. No text is judged twice. */
    Judgement (*judge)(const Candidate *candidate, void *data);

    /* If it is set, this hears of each candidate that becomes the best. */
    void (*progress)(const Candidate *best, void *data);
    void *data;

    Options sizes; /* where the program fails; other symbols are chosen as a run chooses them */
} MinifyOptions;

/* The smallest candidate that was judged the same. NULL with an input error if the whole program was not, or
 * cannot be written as text. If the program has an error, candidates may have that error too. */
Candidate *minify(const Program *program, const MinifyOptions *options, GError **error);
