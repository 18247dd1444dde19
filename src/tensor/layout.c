#include "tensor/layout.h"

const char *format_name(MemoryFormat format)
{
    static const char *const names[] = {"contiguous_format", "preserve_format", "channels_last",
                                        "channels_last_3d"};
    return names[format];
}

void fail_on_rank(Context *cx)
{
    context_fail(cx, ERROR_UNSUPPORTED, "a tensor has more than %d dimensions", MAX_RANK);
}

/* The stride of the next dimension outward. An empty dimension counts as one element. */
static Expr next_stride(Context *cx, Expr stride, Expr size)
{
    return size == INT(0) ? stride : expr_mul(cx, stride, size);
}

/* NULL strides stand for row-major ones, so that the commonest layout is found without computing them. */
typedef struct {
    Ints sizes;
    const Expr *strides;
} LayoutKey;

static inline bool layout_matches(const void *record, const void *data)
{
    const Layout *layout = record;
    const LayoutKey *key = data;

    return ints_identical(layout_sizes(layout), key->sizes) &&
           (key->strides ? ints_identical(layout_strides(layout), (Ints){key->strides, layout->rank})
                         : layout->row_major);
}

static Layout *layout_build(Context *cx, const LayoutKey *key)
{
    int rank = key->sizes.n;
    Layout *layout = arena_alloc(&cx->arena, sizeof *layout + 2 * sizeof(Expr) * (size_t)rank);
    Expr *strides = layout->sizes + rank, dense = INT(1);
    bool empty = false;

    *layout = (Layout){.rank = rank, .concrete = true, .row_major = true, .strides = strides};
    for (int d = rank - 1; d >= 0; d--) {
        layout->sizes[d] = key->sizes.at[d];
        strides[d] = key->strides ? key->strides[d] : dense;
        layout->concrete &= both_small(layout->sizes[d], strides[d]);
        layout->row_major &= strides[d] == dense;
        empty |= layout->sizes[d] == INT(0);
        dense = next_stride(cx, dense, layout->sizes[d]);
    }
    layout->numel = empty ? INT(0) : dense;
    return layout;
}

/* Nearly every rule looks a layout up, so the words are only combined, and mixed once at the end. */
static inline guint64 layout_hash(LayoutKey key)
{
    enum { PRIME = 1000000007 };
    guint64 hash = (guint64)key.sizes.n;

    for (int d = 0; d < key.sizes.n; d++)
        hash = hash * PRIME + (guintptr)key.sizes.at[d] + (key.strides ? (guintptr)key.strides[d] << 21 : 0);
    return hash_mix(0, hash);
}

G_GNUC_NO_INLINE static const Layout *layout_add(Context *cx, LayoutKey key, TableSlot *slot, guint64 hash)
{
    if (key.sizes.n > MAX_RANK)
        fail_on_rank(cx);

    Layout *layout = layout_build(cx, &key);
    if (!key.strides || !layout->row_major) {
        table_fill(&cx->layouts, slot, hash, layout);
        return layout;
    }
    /* Row-major strides that were spelled out: a second entry leads to the one layout. */
    const Layout *canonical = layout_contiguous(cx, key.sizes);
    table_fill(&cx->layouts, table_find(&cx->layouts, &cx->arena, hash, layout_matches, &key), hash,
               (void *)canonical);
    return canonical;
}

/* Each caller gets a copy, in which it is known whether there are strides. */
__attribute__((always_inline)) static inline const Layout *layout_intern(Context *cx, LayoutKey key)
{
    guint64 hash = layout_hash(key);
    TableSlot *slot = table_find(&cx->layouts, &cx->arena, hash, layout_matches, &key);

    return slot->record ? slot->record : layout_add(cx, key, slot, hash);
}

const Layout *layout_new(Context *cx, Ints sizes, const Expr *strides)
{
    return layout_intern(cx, (LayoutKey){sizes, sizes.n ? strides : NULL});
}

const Layout *layout_contiguous(Context *cx, Ints sizes)
{
    return layout_intern(cx, (LayoutKey){sizes, NULL});
}

const Layout *layout_ordered(Context *cx, Ints sizes, const int *order)
{
    Expr strides[MAX_RANK], stride = INT(1);

    for (int i = 0; i < sizes.n; i++) {
        strides[order[i]] = stride;
        stride = next_stride(cx, stride, sizes.at[order[i]]);
    }
    return layout_new(cx, sizes, strides);
}

static int format_rank(MemoryFormat format)
{
    return format == FORMAT_CHANNELS_LAST ? 4 : 5;
}

/* The i-th dimension from the inside. */
static int format_dim(MemoryFormat format, int rank, int i)
{
    if (format == FORMAT_CONTIGUOUS)
        return rank - 1 - i;
    return i == 0 ? 1 : i == rank - 1 ? 0 : rank - i;
}

const Layout *layout_in_format(Context *cx, Ints sizes, MemoryFormat format)
{
    int order[5];

    if (format == FORMAT_CONTIGUOUS)
        return layout_contiguous(cx, sizes);
    if (format == FORMAT_PRESERVE)
        context_fail(cx, ERROR_SHAPE, "preserve_format has no meaning here");
    if (sizes.n != format_rank(format))
        context_fail(cx, ERROR_SHAPE, "%s needs %d dimensions, but the sizes are %I", format_name(format),
                     format_rank(format), sizes);
    for (int i = 0; i < sizes.n; i++)
        order[i] = format_dim(format, sizes.n, i);
    return layout_ordered(cx, sizes, order);
}

const Layout *layout_current(Context *cx, const Layout *layout)
{
    const Layout *current = layout->concrete ? layout : memo_get(cx, MEMO_CURRENT_LAYOUT, layout, NULL);
    Expr sizes[MAX_RANK], strides[MAX_RANK];

    if (!current) {
        for (int d = 0; d < layout->rank; d++) {
            sizes[d] = expr_current(cx, layout->sizes[d]);
            strides[d] = expr_current(cx, layout->strides[d]);
        }
        current = memo_put(cx, MEMO_CURRENT_LAYOUT, layout, NULL,
                           layout_new(cx, (Ints){sizes, layout->rank}, strides));
    }
    return layout_derived(cx, current, layout);
}

void layout_limit_exactness(Context *cx, const Layout *layout, Expr statement)
{
    if (layout->concrete || !expr_is_node(statement))
        return;

    Expr narrowed = layout->exact_if ? expr_and(cx, layout->exact_if, statement) : statement;

    cx->n_layout_changes += narrowed != layout->exact_if;
    ((Layout *)layout)->exact_if = narrowed;
}

Expr layout_is_contiguous(Context *cx, const Layout *layout, MemoryFormat format)
{
    if (format == FORMAT_CONTIGUOUS && layout->row_major)
        return EXPR_TRUE;
    if (format != FORMAT_CONTIGUOUS && layout->rank != format_rank(format))
        return EXPR_FALSE;
    Expr result = memo_get(cx, MEMO_IS_CONTIGUOUS, layout, INT(format)), expected = INT(1);
    if (result)
        return result;

    result = EXPR_TRUE;
    for (int i = 0; i < layout->rank && result != EXPR_FALSE; i++) {
        int d = format_dim(format, layout->rank, i);
        Expr fits = expr_eq(cx, layout->strides[d], expected);
        if (fits != EXPR_TRUE)
            result = expr_and(cx, result, expr_or(cx, expr_eq(cx, layout->sizes[d], INT(1)), fits));
        expected = expr_mul(cx, expected, layout->sizes[d]);
    }
    if (format == FORMAT_CONTIGUOUS)
        result = expr_or(cx, result, expr_eq(cx, layout->numel, INT(0)));
    return memo_put(cx, MEMO_IS_CONTIGUOUS, layout, INT(format), result);
}

/* Whether the strides grow in the format's order. Where a tensor of one element a sample fits both formats,
 * PyTorch takes it to be contiguous. */
static Expr strides_suggest(Context *cx, const Layout *layout, MemoryFormat format)
{
    Expr result = expr_and(cx, expr_ne(cx, layout->strides[1], INT(0)), expr_ne(cx, layout->numel, INT(0)));
    Expr least = INT(0);

    for (int i = 0; i < layout->rank && result != EXPR_FALSE; i++) {
        int d = format_dim(format, layout->rank, i);
        result = expr_and(cx, result, expr_ge(cx, layout->strides[d], least));
        if (d == 0)
            result = expr_and(cx, result, expr_ne(cx, least, layout->strides[1]));
        least = expr_mul(cx, layout->strides[d], layout->sizes[d]);
    }
    return result;
}

/* The statement that two dimensions longer than 1 are out of the format's order, which rules it out whatever
 * the other strides are. */
static Expr long_dims_rule_out(Context *cx, const Layout *layout, MemoryFormat format)
{
    Expr result = EXPR_FALSE;

    for (int i = 0; i < layout->rank; i++) {
        for (int j = i + 1; j < layout->rank && result != EXPR_TRUE; j++) {
            int inner = format_dim(format, layout->rank, i), outer = format_dim(format, layout->rank, j);

            if (proves(cx, expr_le(cx, layout->strides[outer], layout->strides[inner])))
                result = expr_or(cx, result,
                                 expr_and(cx, expr_gt(cx, layout->sizes[inner], INT(1)),
                                          expr_gt(cx, layout->sizes[outer], INT(1))));
        }
    }
    return result;
}

MemoryFormat layout_suggest_format(Context *cx, const Layout *layout)
{
    MemoryFormat format = layout->rank == 4 ? FORMAT_CHANNELS_LAST : FORMAT_CHANNELS_LAST_3D;

    if (layout->rank != format_rank(format))
        return FORMAT_CONTIGUOUS;
    if (layout->exact_if)
        condition_add_format(cx, expr_or(cx, layout->exact_if, long_dims_rule_out(cx, layout, format)));
    if (layout->row_major || !choose(cx, CONDITION_LAYOUT, strides_suggest(cx, layout, format)))
        return FORMAT_CONTIGUOUS;
    /* If it is contiguous as well, the answer rests on strides of dimensions of length 1, which only hold for
     * the case that this records. */
    choose(cx, CONDITION_LAYOUT, layout_is_contiguous(cx, layout, FORMAT_CONTIGUOUS));
    return format;
}
