/* The order of dimensions in memory, and how elementwise results inherit it. */
#include "tensor/layout.h"

enum { MAX_OPERANDS = 8 };

/* The sign of a - b. Where a >= b is all that can be proved it is 1, since the two are then equal only if a
 * dimension has length 1, whose place in the order does not matter. */
static int compare_weakly(Context *cx, Expr a, Expr b)
{
    if (a == b || both_small(a, b))
        return a == b ? 0 : expr_small(a) > expr_small(b) ? 1 : -1;
    if (proves(cx, expr_ge(cx, a, b)))
        return proves(cx, expr_le(cx, a, b)) ? 0 : 1;
    if (proves(cx, expr_le(cx, a, b)))
        return -1;
    if (choose(cx, CONDITION_LAYOUT, expr_gt(cx, a, b)))
        return 1;
    return choose(cx, CONDITION_LAYOUT, expr_lt(cx, a, b)) ? -1 : 0;
}

/* The order of a dense layout, as layout_stride_order() gives it, or -1. It finds each dimension by the stride
 * that it must have, which needs no inequality. */
static int strides_chain(Context *cx, const Layout *layout, int *order)
{
    guint64 placed = 0;
    Expr expected = INT(1);
    int n = 0;

    for (int d = 0; d < layout->rank; d++)
        placed |= (guint64)(layout->sizes[d] == INT(1)) << d;
    while (__builtin_popcountll(placed) < layout->rank) {
        int d = layout->rank - 1;
        while (d >= 0 && (placed >> d & 1 || layout->strides[d] != expected))
            d--;
        if (d < 0)
            return -1;
        placed |= (guint64)1 << d;
        order[n++] = d;
        expected = expr_mul(cx, expected, layout->sizes[d]);
    }
    return n;
}

int layout_stride_order(Context *cx, const Layout *layout, int *order)
{
    int n = 0;

    for (int d = layout->rank - 1; d >= 0; d--) {
        if (layout->sizes[d] == INT(1))
            continue;
        int i = n++;
        for (; i > 0 && !layout->row_major; i--) {
            Expr inner = layout->strides[order[i - 1]];
            if (proves(cx, expr_le(cx, inner, layout->strides[d])))
                break;
            if (!proves(cx, expr_ge(cx, inner, layout->strides[d])))
                return strides_chain(cx, layout, order);
            order[i] = order[i - 1];
        }
        order[i] = d;
    }
    return n;
}

bool layout_is_dense(Context *cx, const Layout *layout)
{
    if (layout->row_major || layout->numel == INT(0))
        return true;
    Expr known = memo_get(cx, MEMO_IS_DENSE, layout, NULL);
    int order[MAX_RANK];

    if (!known)
        known = memo_put(cx, MEMO_IS_DENSE, layout, NULL, expr_bool(strides_chain(cx, layout, order) >= 0));
    return known == EXPR_TRUE;
}

/* The operands' strides over the result's dimensions, 0 where they are broadcast. */
typedef struct {
    int n;
    Ints sizes;
    const Layout *layouts[MAX_OPERANDS];
    Expr strides[MAX_OPERANDS][MAX_RANK];
} Operands;

static void add_operand(Context *cx, Operands *operands, const Layout *layout)
{
    Expr *strides = operands->strides[operands->n];
    int missing = operands->sizes.n - layout->rank;

    operands->layouts[operands->n++] = layout;
    for (int d = 0; d < operands->sizes.n; d++) {
        bool spans = d >= missing && layout->sizes[d - missing] != INT(1)
                         ? choose_usual(cx, CONDITION_LAYOUT,
                                        expr_eq(cx, layout->sizes[d - missing], operands->sizes.at[d]))
                         : d >= missing && operands->sizes.at[d] == INT(1);
        strides[d] = spans ? layout->strides[d - missing] : INT(0);
    }
}

/* Positive if dimension a belongs outside b, negative if inside. The first operand with an opinion decides. */
static int compare_dims(Context *cx, const Operands *operands, int a, int b)
{
    for (int i = 0; i < operands->n; i++) {
        const Expr *strides = operands->strides[i];
        if (strides[a] == INT(0) || strides[b] == INT(0))
            continue;
        int sign = compare_weakly(cx, strides[a], strides[b]);
        if (sign != 0)
            return sign;
        Expr size = operands->sizes.at[a], other = operands->sizes.at[b];
        if (other == INT(1) ? compare_weakly(cx, size, other) > 0
                            : choose(cx, CONDITION_LAYOUT, expr_gt(cx, size, other)))
            return 1;
    }
    return 0;
}

static bool spans_everything(const Operands *operands, int i)
{
    for (int d = 0; d < operands->sizes.n; d++)
        if (operands->strides[i][d] == INT(0) && operands->sizes.at[d] != INT(1))
            return false;
    return true;
}

/* Whether no stride is less than a later one, zeros aside. Operands that are all so never reorder anything. */
static bool strides_descend(Context *cx, const Layout *layout)
{
    Expr outer = NULL;

    for (int d = 0; d < layout->rank && !layout->row_major; d++) {
        if (layout->strides[d] == INT(0))
            continue;
        if (outer && !proves(cx, expr_ge(cx, outer, layout->strides[d])))
            return false;
        outer = layout->strides[d];
    }
    return true;
}

/* Unless the first operand settles the order by itself, a dimension that turns out to have length 1 could tip
 * it: an operand that was broadcast along it then has a say. So has a later one on a dimension that the first
 * lacks. */
static bool could_tip(Context *cx, const Operands *operands)
{
    if (operands->n == 0 || (spans_everything(operands, 0) && operands->layouts[0]->rank == operands->sizes.n))
        return false;
    for (int i = 0; i < operands->n; i++)
        if (!strides_descend(cx, operands->layouts[i]))
            return true;
    return false;
}

/* The comparison is not transitive, so PyTorch's own insertion sort is the specification. */
static void sort_dims(Context *cx, const Operands *operands, int *order)
{
    int rank = operands->sizes.n;

    for (int i = 0; i < rank; i++)
        order[i] = rank - 1 - i;
    for (int i = 1; i < rank; i++) {
        for (int moving = i, j = i - 1; j >= 0; j--) {
            int sign = compare_dims(cx, operands, order[j], order[moving]), dim = order[moving];
            if (sign < 0)
                break;
            if (sign == 0)
                continue;
            order[moving] = order[j];
            order[j] = dim;
            moving = j;
        }
    }
}

static void collect(Context *cx, Operands *operands, Ints sizes, const Layout *const *layouts, int n)
{
    operands->n = 0;
    operands->sizes = sizes;
    for (int i = 0; i < n && operands->n < MAX_OPERANDS; i++)
        if (layouts[i]->rank > 0)
            add_operand(cx, operands, layouts[i]);
}

static Ints with_one_for(Context *cx, Ints list, Expr size)
{
    Expr *changed = arena_new(&cx->arena, Expr, list.n);

    for (int i = 0; i < list.n; i++)
        changed[i] = expr_substitute(cx, list.at[i], size, INT(1));
    return (Ints){changed, list.n};
}

/* Takes a size to be 1 or not, as it is at the probes, and gives the operands as they then are. */
static void settle_one(Context *cx, Operands *operands, Expr size)
{
    const Layout *layouts[MAX_OPERANDS];

    if (!expr_is_node(size) || !choose(cx, CONDITION_LAYOUT, expr_eq(cx, size, INT(1))))
        return;
    for (int i = 0; i < operands->n; i++)
        layouts[i] = layout_new(cx, with_one_for(cx, layout_sizes(operands->layouts[i]), size),
                                with_one_for(cx, layout_strides(operands->layouts[i]), size).at);
    collect(cx, operands, with_one_for(cx, operands->sizes, size), layouts, operands->n);
}

/* Those of the result that some operand has a stride for, and those that an operand is broadcast from. */
static void settle_ones(Context *cx, Operands *operands)
{
    for (int d = 0; d < operands->sizes.n; d++) {
        for (int i = 0; i < operands->n; i++) {
            const Layout *layout = operands->layouts[i];
            int own = d - (operands->sizes.n - layout->rank);

            if (operands->strides[i][d] != INT(0))
                settle_one(cx, operands, operands->sizes.at[d]);
            else if (own >= 0 && layout->sizes[own] != operands->sizes.at[d])
                settle_one(cx, operands, layout->sizes[own]);
        }
    }
}

/* A result that turns out to be contiguous too has row-major strides in its dimensions of length 1, which its
 * formulas may lack. */
static void note_inexact_ones(Context *cx, const Layout *layout)
{
    if (layout->exact_if && !layout->row_major && !holds_at_probes(expr_current(cx, layout->exact_if)))
        condition_add_format(cx, layout->exact_if);
    if (!layout->concrete && !layout->row_major &&
        layout_is_contiguous(cx, layout, FORMAT_CHANNELS_LAST) == EXPR_TRUE)
        condition_add_format(cx, expr_not(cx, layout_is_contiguous(cx, layout, FORMAT_CONTIGUOUS)));
}

static bool is_known_inexact(Context *cx, const Layout *layout)
{
    return layout->exact_if && !layout->row_major &&
           proves(cx, expr_not(cx, expr_current(cx, layout->exact_if)));
}

/* Strides of dimensions of length 1 have no say where they are broadcast, so inexact ones only matter if the
 * result has such a dimension too. */
static Expr has_no_length_one(Context *cx, Ints sizes)
{
    Expr none = EXPR_TRUE;

    for (int d = 0; d < sizes.n; d++)
        none = expr_and(cx, none, expr_ne(cx, sizes.at[d], INT(1)));
    return none;
}

static const Layout *layout_sorted(Context *cx, Ints sizes, const Layout *const *layouts, int n)
{
    Operands operands;
    int order[MAX_RANK];
    const Layout *current[MAX_OPERANDS];

    /* Broadcasting may just have shown that a size is 1. */
    n = MIN(n, MAX_OPERANDS);
    for (int i = 0; i < n; i++)
        current[i] = cx->replacements ? layout_current(cx, layouts[i]) : layouts[i];
    collect(cx, &operands,
            cx->replacements ? layout_sizes(layout_current(cx, layout_contiguous(cx, sizes))) : sizes, current,
            n);
    if (could_tip(cx, &operands)) {
        for (int i = 0; i < n; i++)
            note_inexact_ones(cx, layouts[i]);
        settle_ones(cx, &operands);
    } else if (operands.n > 0 && !spans_everything(&operands, 0)) {
        for (int d = 0; d < sizes.n; d++)
            if (proves(cx, expr_eq(cx, operands.sizes.at[d], INT(1))))
                settle_one(cx, &operands, operands.sizes.at[d]);
        /* Strides that have turned out to be inexact may tie, and so seem to descend. */
        for (int i = 0; i < n; i++)
            if (is_known_inexact(cx, layouts[i]))
                condition_add_format(cx, expr_or(cx, layouts[i]->exact_if, has_no_length_one(cx, sizes)));
    }
    sort_dims(cx, &operands, order);

    const Layout *sorted = layout_ordered(cx, sizes, order);
    for (int i = 0; i < operands.n; i++)
        if (operands.layouts[i]->exact_if && spans_everything(&operands, i))
            layout_derived(cx, sorted, operands.layouts[i]);
    return sorted;
}

const Layout *layout_preserved(Context *cx, const Layout *layout)
{
    return layout_is_dense(cx, layout) ? layout : layout_sorted(cx, layout_sizes(layout), &layout, 1);
}

static Expr all_contiguous(Context *cx, const Layout *const *operands, int n, MemoryFormat format)
{
    Expr all = EXPR_TRUE;

    for (int i = 0; i < n && all != EXPR_FALSE; i++)
        all = expr_and(cx, all, layout_is_contiguous(cx, operands[i], format));
    return all;
}

static Expr all_have_sizes(Context *cx, const Layout *const *operands, int n, Ints sizes)
{
    Expr all = EXPR_TRUE;

    for (int i = 0; i < n; i++)
        if (operands[i]->rank != sizes.n)
            return EXPR_FALSE;
    for (int i = 0; i < n; i++)
        for (int d = 0; d < sizes.n && all != EXPR_FALSE; d++)
            all = expr_and(cx, all, expr_eq(cx, operands[i]->sizes[d], sizes.at[d]));
    return all;
}

/* Channels-last operands give a result with just that format's strides, also in dimensions of length 1, and
 * later kernels take their own format from those. So it is a condition, even where no other stride would
 * change. */
static bool all_channels_last(Context *cx, const Layout *const *operands, int n, Expr contiguous)
{
    Expr all = all_contiguous(cx, operands, n, FORMAT_CHANNELS_LAST);

    return all == EXPR_TRUE || choose(cx, CONDITION_LAYOUT, expr_and(cx, all, expr_not(cx, contiguous)));
}

/* Whoever relies on the format records that the result is not contiguous too. Where the example is, its
 * dimensions of length 1 really have row-major strides. */
static const Layout *channels_last_unless(Context *cx, Ints sizes, Expr contiguous)
{
    const Layout *result = layout_in_format(cx, sizes, FORMAT_CHANNELS_LAST);

    if (expr_is_node(contiguous) && holds_at_probes(contiguous))
        layout_limit_exactness(cx, result, expr_not(cx, contiguous));
    return result;
}

/* A dimension of length 1 has the same stride as its neighbour in the order. Where the first operand's tie so,
 * a later one decides between them, and may make the result channels-last or keep it from being so. */
static void doubt_ties(Context *cx, const Layout *result, const Layout *const *operands, int n)
{
    bool may_reorder = false;

    for (int i = 0; i < n && (result->rank == 4 || result->rank == 5); i++)
        may_reorder |= !strides_descend(cx, operands[i]);
    for (int d = result->row_major; d < result->rank && may_reorder; d++)
        layout_limit_exactness(cx, result, expr_ne(cx, result->sizes[d], INT(1)));
}

const Layout *layout_elementwise(Context *cx, Ints sizes, const Layout *const *operands, int n)
{
    bool row_major = true, same_sizes = true, same_layout = true;

    for (int i = 0; i < n; i++) {
        row_major &= operands[i]->row_major;
        same_layout &= operands[i] == operands[0];
        same_sizes &= ints_identical(layout_sizes(operands[i]), sizes);
    }
    if (row_major)
        return n > 0 && same_sizes ? operands[0] : layout_contiguous(cx, sizes);
    Expr contiguous = same_sizes ? all_contiguous(cx, operands, n, FORMAT_CONTIGUOUS) : EXPR_FALSE;
    if (contiguous == EXPR_TRUE)
        return layout_contiguous(cx, sizes);
    if (same_sizes && all_channels_last(cx, operands, n, contiguous))
        return channels_last_unless(cx, sizes, contiguous);
    bool keeps = same_sizes && same_layout && layout_is_dense(cx, operands[0]);
    const Layout *result = keeps ? operands[0] : layout_sorted(cx, sizes, operands, n);

    /* Operands that turn out to be contiguous give row-major strides, also in dimensions of length 1. */
    if (contiguous != EXPR_FALSE && !result->row_major)
        layout_limit_exactness(cx, result, expr_not(cx, contiguous));
    /* So may operands that turn out not to be broadcast. */
    if (!same_sizes && !result->row_major && !result->concrete)
        layout_limit_exactness(cx, result, expr_not(cx, all_have_sizes(cx, operands, n, sizes)));
    if (!result->concrete &&
        (same_sizes ? !same_layout : result->row_major || strides_descend(cx, operands[0])))
        doubt_ties(cx, result, operands, n);
    return result;
}
