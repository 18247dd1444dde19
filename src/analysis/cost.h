/* What a program costs: FLOPs, the bytes of its weights, and the bytes that are live as it runs.
 *
 * A storage is live from the call that makes it to the last use of any tensor in it, and the program's inputs
 * are live throughout. In a trace that is made for its cost, the last use is where Python lets go. Every amount
 * here is over the input sizes, but for symbols of origin data that have no bound; the others stand at their
 * bounds. */
#pragma once

#include "analysis/amount.h"
#include "interp/interp.h"

/* What a storage is for. Only a trace's marks tell the last four apart. */
typedef enum {
    PART_WEIGHTS,
    PART_INPUTS,
    PART_GRADIENTS,
    PART_OPTIMIZER_STATE,
    PART_ACTIVATIONS,
    PART_TEMPORARIES,
    N_PARTS,
} Part;

/* As in "optimizer_state". */
extern const char *const part_names[N_PARTS];

/* The instant at which a call has made its results and still holds its arguments. */
typedef struct {
    const Node *node;
    int module;
    Wide live; /* at the example sizes; -1 if that is no number */
} Moment;

/* A storage that a call made. It is live in the moments [born, died). */
typedef struct {
    const char *name; /* of the first value in it that has one */
    const Tensor *tensor;
    int module;
    Part part;
    Amount bytes;
    int born, died;
} Block;

/* A module's part includes its descendants', so the first is the whole program's. */
typedef struct {
    Amount flops, parameters;
    Maximum peak; /* of all that is live while it runs */
} ModuleCost;

/* A symbol of origin data that an amount depends on. */
typedef struct {
    const Symbol *symbol;
    Expr ceiling;   /* NULL if it has none */
    bool is_rounds; /* it counts the rounds of a loop */
} DataSize;

typedef struct {
    Propagation *propagation; /* if it holds an error, the rest means nothing */
    ModuleCost *modules;      /* one for each of Program.modules */
    Amount buffers, inputs;   /* constants count as buffers */
    Amount parts[N_PARTS];    /* of what is live at cost_peak_moment(), if there is one */
    GArray *moments, *blocks; /* in the order in which the program runs */
    GArray *data_sizes;
    GArray *dims;  /* that the options bound, each name once */
    bool is_bound; /* the real cost may be less, as it depends on data or on a branch */
} Cost;

/* The cost borrows the program and the names of the options' dims. */
Cost *cost_of(const Program *program, const Options *options);
void cost_free(Cost *cost);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cost, cost_free)

static inline const Moment *cost_moment(const Cost *cost, guint index)
{
    return &g_array_index(cost->moments, Moment, index);
}

/* The first moment at which most is live at the example sizes; -1 if there is none or that is not known. */
int cost_peak_moment(const Cost *cost);

/* Sets an input error that says why the peak is no number, and returns false. */
bool cost_explain_unknown(const Cost *cost, GError **error);

/* From "sm_90", for Program.gpu. Storages are then rounded up as CUDA's caching allocator does. */
bool gpu_parse(const char *text, guint8 *capability, GError **error);

/* fit.c */

/* From "24GiB", "1.5 GB" or "4096". */
bool budget_parse(const char *text, gint64 *bytes, GError **error);

typedef enum { LIMIT_MEMORY, LIMIT_CONDITIONS } Limit;

typedef struct {
    const char *name;
    gint64 budget;
    bool found;
    gint64 size; /* the largest that fits; else the least that is admitted */
    Limit limit; /* what rules out the larger ones */
    Cost *cost;  /* at that size */
} Fit;

/* Finds the largest value of the input symbol fit->name that the required and assumed conditions admit, and at
 * which the peak is within fit->budget bytes. The other symbols keep their examples. The peak is taken not to
 * fall as the size grows. `cost` was made with these options. */
bool cost_fit(const Cost *cost, const Options *options, Fit *fit, GError **error);

void fit_clear(Fit *fit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fit, fit_clear)
