/* All the state of one propagation. Contexts share nothing, so each may live on its own thread. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "expr/node.h"

/* A set of layout conditions, one bit each. The last bit stands for all that come after the first 63. */
typedef guint64 Doubts;

typedef struct {
    guint64 tag;
    const void *a, *b;
    const void *result;
} MemoEntry;

enum { MEMO_SIZE = 512 };

struct Context {
    Arena arena;
    Trap trap;

    Table exprs;
    guint32 heaviest;                  /* the greatest weight among them */
    Table layouts, elements;           /* interned by src/tensor */
    guint32 n_layout_changes;          /* how often src/tensor has narrowed where a layout is exact */
    guint32 element_nesting;           /* how deep src/tensor is in computing an element */
    const struct Identity *identities; /* the newest pair of tensors that may be one object */
    MemoEntry memo[MEMO_SIZE];

    GPtrArray *symbols; /* of Symbol, in order of creation */
    GHashTable *names;  /* the names that symbols have taken */
    guint32 n_data_symbols;

    guint32 epoch;        /* changes whenever the facts do */
    guint32 replacements; /* how many symbols facts have solved for */
    bool probes_fit;      /* the symbols' probes satisfy every fact */
    bool examples_run;    /* the example sizes are those of a real call, so what they break is an error */
    guint8 default_dtype; /* torch's, as a DType; 0 for float32 */
    guint8 gpu;           /* the compute capability, as 90 for sm_90, that all tensors are costed for; or 0 */
    bool is_trace; /* the tracer made it; the meta device then stands in for a real one, and may be read */
    bool sizes_are_apart; /* a user has named each input symbol, so two are not meant to be one */
    guint32 scope_depth;
    struct Undo *undo;

    GArray *conditions;   /* of Condition */
    guint32 n_doubts;     /* how many layout conditions there are */
    Expr premise;         /* what the enclosing branches take for granted */
    Expr assumed;         /* what the current operator has assumed */
    Doubts doubts;        /* the layout conditions that the current operator's strides rest on */
    Doubts format_doubts; /* those that only condition_add_format() has recorded */
    const void *subject;  /* what new symbols and conditions are attributed to: a Node, to the interpreter */

    const struct Guess *guesses; /* the newest */
    const struct Turned *turned; /* guesses that are not to be made */
    Doubts promoted;             /* the layout conditions that have become assumed ones */

    guint32 gained_dtypes;      /* a DTypeSet that the current operator's kernel takes on CUDA alone */
    bool notes_lapses;          /* see ops/cuda.h */
    const struct Lapse *lapses; /* the newest */

    struct Tally *tally; /* where src/ops notes FLOPs; NULL unless a pass counts them */
};

Context *context_new(void);
void context_free(Context *cx);

/* Makes the context as good as new, but for its arena, in which everything stays. */
void context_restart(Context *cx);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Context, context_free)

/* Raises to the enclosing trap_run(&cx->trap, ...). The format takes %s, %d, %g, and %E for an Expr and %I for
 * an Ints, so that a message costs nothing until it is needed. */
G_NORETURN void context_fail(Context *cx, ErrorKind kind, const char *format, ...);
G_NORETURN void context_fail_valist(Context *cx, ErrorKind kind, const char *format, va_list args);

/* The memo is a cache of pure functions of two words. Those from MEMO_FLOORDIV on also depend on the facts. */
typedef enum {
    MEMO_ADD,
    MEMO_SUB,
    MEMO_MUL,
    MEMO_FLOORDIV,
    MEMO_MIN,
    MEMO_MAX,
    MEMO_GE,
    MEMO_EQ,
    MEMO_DECIDE,
    MEMO_REFINE,
    MEMO_CURRENT,
    MEMO_LAYOUT, /* the first of those that src/tensor defines */
} MemoFunction;

static inline guint64 memo_tag(const Context *cx, int function)
{
    return (function >= MEMO_FLOORDIV ? (guint64)cx->epoch << 8 : 0) | (guint64)(function + 1);
}

static inline MemoEntry *memo_entry(Context *cx, int function, const void *a, const void *b)
{
    guint64 hash = hash_mix((guintptr)a + (guint64)function, (guintptr)b << 17);
    return &cx->memo[(hash >> 40) % MEMO_SIZE];
}

/* NULL if the result is not there. */
static inline void *memo_get(Context *cx, int function, const void *a, const void *b)
{
    const MemoEntry *entry = memo_entry(cx, function, a, b);
    return entry->tag == memo_tag(cx, function) && entry->a == a && entry->b == b ? (void *)entry->result
                                                                                  : NULL;
}

/* Returns the result. */
static inline void *memo_put(Context *cx, int function, const void *a, const void *b, const void *result)
{
    *memo_entry(cx, function, a, b) = (MemoEntry){memo_tag(cx, function), a, b, result};
    return (void *)result;
}
