/* The limits on a propagation as a whole. Each loop that a program can make long allocates, be it over the
 * rounds of a subgraph or the results of an operator, so memory is the one thing to count, and the arena only
 * looks at it when it takes a new chunk. */
#include "expr/symbol.h"
#include "interp/interp.h"

static guint64 allowance(const Propagation *propagation, guint64 least)
{
    return least + EXTRA_BYTES_PER_NODE * (guint64)propagation->program->n_built;
}

static void fail_on_memory(Arena *arena)
{
    Context *cx = (Context *)((char *)arena - offsetof(Context, arena));

    context_fail(cx, ERROR_UNSUPPORTED, "propagation would take more than %d MiB of memory",
                 (int)(arena->quota / MIB));
}

bool quota_run(Propagation *propagation, void (*body)(void *data), void *data, GError **error)
{
    Arena *arena = &propagation->cx->arena;

    arena->quota = allowance(propagation, MAX_PROPAGATION_BYTES);
    arena->over_quota = fail_on_memory;

    bool finished = trap_run(&propagation->cx->trap, body, data, error);

    arena->over_quota = NULL;
    return finished;
}

/* Reports */

/* A part of a formula prints as about this much, unless it is a symbol with a longer name. */
enum { BYTES_PER_PART = 8 };

static guint64 count_parts(Value value)
{
    if (value.kind != VALUE_TENSOR)
        return value.kind == VALUE_NUMBER ? expr_weight(value.number) : 0;

    const Tensor *t = value.tensor;
    guint64 parts = expr_weight(t->offset);

    for (int d = 0; d < t->rank; d++)
        parts += expr_weight(t->sizes[d]) + expr_weight(t->strides[d]);
    return parts;
}

void quota_check_report(const Propagation *propagation)
{
    Context *cx = propagation->cx;
    guint64 limit = allowance(propagation, MAX_REPORT_BYTES), width = BYTES_PER_PART, parts = 0;
    guint64 most_formulas = (2 * MAX_RANK + 1) * (guint64)propagation->program->n_built + cx->conditions->len;

    for (guint i = 0; i < cx->symbols->len; i++)
        width = MAX(width, strlen(context_symbol(cx, i)->name));
    if (most_formulas * cx->heaviest <= limit / width)
        return;
    for (const Frame *frame = propagation->frames; frame; frame = frame->older)
        for (int i = 0; i < frame->n_done; i++)
            parts += count_parts(frame->values[i]);
    for (guint i = 0; i < cx->conditions->len; i++)
        parts += expr_weight(context_condition(cx, i)->expr);
    if (parts > limit / width)
        context_fail(cx, ERROR_UNSUPPORTED, "the formulas would take more than %d MiB to print",
                     (int)(limit / MIB));
}
