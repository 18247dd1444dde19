/* The oracles: what a program is compared with. */
#pragma once

#include "graph/rewrite.h"
#include "reference/exec.h"

typedef enum {
    ORACLE_NONE,
    ORACLE_KERNEL,  /* a real result is not the predicted one */
    ORACLE_REFUSAL, /* only one of the engine and the kernel refuses a call */
    ORACLE_BOUND,   /* the formulas, given the sizes, differ from a propagation at those sizes */
    ORACLE_FOLD,
    ORACLE_PLAN,   /* the planned executor differs from the reference one */
    ORACLE_TEXT,   /* written and read back, it is another program */
    ORACLE_REPEAT, /* a repeated or an interleaved propagation differs from the first */
    /* These take another process to see. */
    ORACLE_CRASH,
    ORACLE_HANG,
    ORACLE_COMMAND,
} Oracle;

const char *oracle_name(Oracle oracle);

/* It holds no pointers, so processes can share it. */
typedef struct {
    Oracle oracle;
    char label[96]; /* of the operator at fault */
    char message[512];
} Finding;

/* Returns false, so that a failing check can end in one statement. `node` may be NULL. */
bool finding_set(Finding *finding, Oracle oracle, const Node *node, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Whether they seem to be the same fault. */
bool findings_alike(const Finding *a, const Finding *b);

typedef struct {
    const BackendTable *backend;

    /* Optional. The first hears of each kernel before it runs and of NULL afterwards, and the second of each
     * whose result was as predicted. */
    void (*launching)(const Operator *op, void *data);
    void (*verified)(const Operator *op, void *data);
    void *data;

    /* Optional. It asks a question in another process, which the asking may crash. A crash is a no. */
    bool (*ask_apart)(bool (*question)(void *data), void *data);

    /* Whether to leave out what seldom finds anything: `repeat`, and `fold` as text or where nothing is read.
     */
    bool is_hasty;
} Examiner;

typedef struct {
    Finding finding;
    bool is_accepted; /* the kernels ran all of it at the example sizes */
    int n_runs;       /* on kernels, at any sizes */
    int n_refusals;   /* of the engine's, that a kernel confirmed */
    int n_exempted;   /* runs that ended at one of PyTorch's own faults */
    int n_undefined;  /* runs in which a kernel refused the values of elements */
    int n_folded;     /* runs of a folded program, beside those of the original */
    int n_planned;    /* runs that the planned executor has repeated */
} Examination;

/* Applies the oracles until one objects. `example` has a value for each symbol. Fails only where the kernels
 * cannot be had. */
bool examine(const Examiner *examiner, const Program *program, const Options *example, Examination *result,
             GError **error);

/* sizes.c */

/* The sizes that a program is examined at: the example, others that its conditions admit, and some that they
 * need not. */
enum { N_SIZINGS = 3 };

/* The program with these examples, and with the ranges that its text has: a size starts at 1, or with
 * `from_zero` at 0, and an int that is no size may be any. */
Draft *with_examples(const Program *program, const Options *example, bool from_zero);

/* Whether a tensor input's sizes or strides have the symbol. */
bool names_size(const Program *program, const char *name);

/* Whether a symbol that is a size is 0 among these. */
bool has_empty_size(const Program *program, const Options *sizes);

/* `formulas` is a propagation of the program over its symbols. The result is in its arena. */
Options sizing(const Propagation *formulas, const Options *example, int index);

/* A Number for each symbol of the context, in its arena. Those of origin data are not known. */
Number *bindings_at(Context *cx, const Options *sizes);

/* Whether all conditions of a kind hold. */
Truth conditions_at(const Context *cx, ConditionKind kind, const Number *bindings);

/* consistency.c: the oracles that need no kernel. They return false with a finding. */

/* Whether the call that a propagation ended at passes once its operands' elements are forgotten, as they then
 * are. A formula need not foresee such an error, since a long tensor's elements are not known to it. */
bool is_refused_for_its_elements(const Propagation *bound);

/* Whether it is about an int that Python can hold and int64 cannot, which is a limit of the engine's. */
bool is_overflow(const GError *error);

/* `bound` is a propagation at `sizes`. */
bool check_bound(const Propagation *formulas, const Propagation *bound, const Options *sizes, Finding *finding);
bool check_repeat(const Propagation *formulas, const Propagation *bound, const Options *sizes,
                  Finding *finding);

/* Sets *reread to the program as it is after being written and read back, which leaves it without examples. */
bool check_text(const Propagation *formulas, const Propagation *bound, const Options *sizes, Program **reread,
                Finding *finding);

/* outputs.c */

/* Whether they have equal dtypes, sizes and elements. If not, the node is the subject of the other's context.
 */
bool outputs_agree(Run *original, Run *other, GError **error);

/* Whether the reference executor gives the same outputs again. */
bool repeats_its_results(Run *original);

/* planned.c: for a run that reached its end, and an executor of the same program. */
bool check_planned(Executor *executor, Run *original, Finding *finding);

/* folded.c. These return false with a finding too. */

typedef struct {
    const Propagation *unfolded; /* the original's formulas */
    Program *program;
    Propagation *formulas;
    bool is_from_text;
    int n_removed; /* reads */
} Folded;

void folded_clear(Folded *folded);

/* Both fold the program of `formulas`, which the result borrows. The second reads what `symshape fold` writes.
 */
bool fold_with_examples(const Propagation *formulas, Folded *folded, Finding *finding);
bool fold_as_text(const Propagation *formulas, Folded *folded, Finding *finding);

/* For sizes at which the original ran to its end, and for those at which the engine refuses it. */
bool check_folded(const Folded *folded, Run *original, Finding *finding);
bool check_folded_refusal(const Folded *folded, const Propagation *bound, const Options *sizes,
                          Finding *finding);
