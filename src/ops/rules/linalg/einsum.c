/* Einstein summation. Every operand is viewed over the same axes: the result's first, then those that are
 * summed, with size 1 where it lacks one. Operands are then contracted in pairs, and the last pair leaves its
 * strides. */
#include "ops/rules.h"

enum { N_LETTERS = 52, ELLIPSIS = N_LETTERS };

/* Letters are numbered A to Z, then a to z. */
typedef struct {
    int n;
    bool has_ellipsis;
    guint8 labels[MAX_RANK + 1];
} Term;

typedef struct {
    int rank, result_rank;
    int ellipsis_rank;
    int axis_of[N_LETTERS + 1]; /* of the ellipsis, its first; -1 for a label that is not used */
} Axes;

static char letter_of(int label)
{
    return (char)(label < 26 ? 'A' + label : 'a' + label - 26);
}

/* Reads up to a comma, an arrow or the end, and gives that place. */
static const char *parse_term(Context *cx, const char *equation, const char *at, Term *term)
{
    term->n = 0;
    term->has_ellipsis = false;
    for (; *at && *at != ',' && !g_str_has_prefix(at, "->"); at++) {
        if (*at == ' ')
            continue;
        if (term->n > MAX_RANK)
            fail_on_rank(cx);
        if (g_ascii_isalpha(*at)) {
            term->labels[term->n++] = (guint8)(*at < 'a' ? *at - 'A' : *at - 'a' + 26);
        } else if (g_str_has_prefix(at, "...") && !term->has_ellipsis) {
            term->labels[term->n++] = ELLIPSIS;
            term->has_ellipsis = true;
            at += 2;
        } else {
            refuse(cx, "\"%s\" has neither a letter nor a term's only ellipsis at \"%s\"", equation, at);
        }
    }
    return at;
}

static void add_axis(Context *cx, Axes *axes, int label)
{
    axes->axis_of[label] = axes->rank;
    axes->rank += label == ELLIPSIS ? axes->ellipsis_rank : 1;
    if (axes->rank > MAX_RANK)
        fail_on_rank(cx);
}

/* Without an arrow, the result has the ellipsis and then the letters that appear once. */
static void parse_result(Context *cx, const char *equation, const char *at, const int *uses, Term *result)
{
    if (*at) {
        if (*parse_term(cx, equation, at + strlen("->"), result))
            refuse(cx, "\"%s\" has more than one result", equation);
        return;
    }
    *result = (Term){1, true, {ELLIPSIS}};
    for (int label = 0; label < N_LETTERS; label++)
        if (uses[label] == 1)
            result->labels[result->n++] = (guint8)label;
}

static void parse_equation(Context *cx, const char *equation, Tensors operands, Term *terms, Axes *axes)
{
    int uses[N_LETTERS + 1] = {0};
    const char *at = equation;
    Term result;

    *axes = (Axes){0};
    for (int i = 0; i < operands.n; i++) {
        at = parse_term(cx, equation, at + (i > 0), &terms[i]);
        if ((*at == ',') != (i < operands.n - 1))
            refuse(cx, "\"%s\" does not have one term for each of %d operands", equation, operands.n);
        int letters = terms[i].n - terms[i].has_ellipsis;
        require_rank_between(cx, operands.at[i], letters, terms[i].has_ellipsis ? MAX_RANK : letters,
                             "an operand");
        axes->ellipsis_rank = MAX(axes->ellipsis_rank, operands.at[i]->rank - letters);
        for (int j = 0; j < terms[i].n; j++)
            uses[terms[i].labels[j]]++;
    }
    parse_result(cx, equation, at, uses, &result);

    memset(axes->axis_of, -1, sizeof axes->axis_of);
    for (int j = 0; j < result.n; j++) {
        int label = result.labels[j];
        if (label != ELLIPSIS && (!uses[label] || axes->axis_of[label] >= 0))
            refuse(cx, "the result of \"%s\" has the subscript %s %s", equation, (char[]){letter_of(label), 0},
                   uses[label] ? "twice" : "of no operand");
        add_axis(cx, axes, label);
    }
    axes->result_rank = axes->rank;
    if (!result.has_ellipsis)
        add_axis(cx, axes, ELLIPSIS);
    for (int label = 0; label < N_LETTERS; label++)
        if (uses[label] && axes->axis_of[label] < 0)
            add_axis(cx, axes, label);
}

/* A repeated subscript takes a diagonal. */
static const Tensor *view_over_axes(Context *cx, const Tensor *t, const Term *term, const Axes *axes)
{
    Expr sizes[MAX_RANK], strides[MAX_RANK];
    DimSet seen = 0;

    for (int axis = 0; axis < axes->rank; axis++)
        sizes[axis] = strides[axis] = INT(1);
    for (int j = 0, d = 0; j < term->n; j++) {
        int label = term->labels[j], span = label == ELLIPSIS ? t->rank - term->n + 1 : 1;
        int axis = axes->axis_of[label] + (label == ELLIPSIS ? axes->ellipsis_rank - span : 0);
        for (; span > 0; span--, axis++, d++) {
            if (dim_in(axis, seen))
                require(cx, expr_eq(cx, sizes[axis], t->sizes[d]),
                        "the repeated subscript %s has the sizes %E and %E", (char[]){letter_of(label), 0},
                        sizes[axis], t->sizes[d]);
            sizes[axis] = t->sizes[d];
            strides[axis] = expr_add(cx, dim_in(axis, seen) ? strides[axis] : INT(0), t->strides[d]);
            seen |= (DimSet)1 << axis;
        }
    }
    return tensor_view(cx, t, layout_new(cx, (Ints){sizes, axes->rank}, strides), t->offset);
}

/* Contraction */

/* Those of the axes in which t's size is not 1. */
static DimSet chosen_long(Context *cx, ConditionKind kind, const Tensor *t, DimSet axes)
{
    DimSet set = 0;

    for (int axis = 0; axis < t->rank; axis++)
        if (dim_in(axis, axes) && choose(cx, kind, expr_ne(cx, t->sizes[axis], INT(1))))
            set |= (DimSet)1 << axis;
    return set;
}

static DimSet possibly_long(Context *cx, const Tensor *t)
{
    DimSet set = 0;

    for (int axis = 0; axis < t->rank; axis++)
        set |= (DimSet)!proves(cx, expr_eq(cx, t->sizes[axis], INT(1))) << axis;
    return set;
}

static const Tensor *summed(Context *cx, const Tensor *t, DimSet axes)
{
    return axes ? new_reduced(cx, (Reduction){t, axes, true},
                              dtype_is_integral(t->dtype) ? DTYPE_INT64 : t->dtype)
                : t;
}

/* A batched matrix product is stored as [batch, rows, columns]: the axes of both operands, those of `a` alone,
 * and all others. The operands swap if every column's axis comes before the rows'. An axis of size 1 counts as
 * a column, which can only tip that where the last of the axes outside the batch is a row's. */
static const Layout *product_layout(Context *cx, const Tensor *a, const Tensor *b, DimSet contracted,
                                    Ints sizes)
{
    DimSet kept = (~(DimSet)0 >> (MAX_RANK - sizes.n)) & ~contracted;
    DimSet in_a = possibly_long(cx, a) & kept, in_b = possibly_long(cx, b) & kept;

    if ((in_b & ~in_a) && (in_a & ~in_b) > (kept & ~in_a)) {
        in_a = chosen_long(cx, CONDITION_LAYOUT, a, kept);
        in_b = chosen_long(cx, CONDITION_LAYOUT, b, kept);
    }
    DimSet rows = in_a & ~in_b, columns = kept & ~in_a;
    bool swaps = (rows & -rows) > columns;
    DimSet groups[] = {swaps ? rows : columns, contracted, swaps ? columns : rows, in_a & in_b};
    int order[MAX_RANK], n = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
        for (int axis = sizes.n - 1; axis >= 0; axis--)
            if (dim_in(axis, groups[i]))
                order[n++] = axis;
    return layout_ordered(cx, sizes, order);
}

/* Sums a * b over those of the `free` axes that are longer than 1. A matrix product takes no mixed dtypes, is
 * lowered by autocast and does not widen integers, so then more than the layout depends on which those are. */
static const Tensor *contract_pair(Context *cx, const Call *call, const Tensor *a, const Tensor *b, DimSet free)
{
    bool keeps_dtype = a->dtype == b->dtype && dtype_in(a->dtype, INEXACT | DTYPE_BIT(DTYPE_INT64)) &&
                       autocast_tensor(cx, call, a, AUTOCAST_LOWER) == a;
    ConditionKind kind = keeps_dtype ? CONDITION_LAYOUT : CONDITION_ASSUMED;
    DimSet in_a = chosen_long(cx, kind, a, free), in_b = chosen_long(cx, kind, b, free);
    Shape shape;

    a = summed(cx, a, in_a & ~in_b);
    b = summed(cx, b, in_b & ~in_a);
    if (!(in_a & in_b)) {
        const Tensor *product = tensor_combine(cx, a, b);
        reduced_shape(product, free, true, &shape);
        return new_like(cx, product, layout_new(cx, shape_ints(&shape), product->strides));
    }
    a = autocast_tensor(cx, call, a, AUTOCAST_LOWER);
    b = autocast_tensor(cx, call, b, AUTOCAST_LOWER);
    require_multipliable(cx, a, b);
    if (G_UNLIKELY(cx->tally))
        flops_note(cx, sizes_of(tensor_combine(cx, a, b)), NO_INTS);
    shape_set(cx, &shape, sizes_of(a));
    broadcast_into(cx, &shape, sizes_of(b));
    for (int axis = 0; axis < shape.n; axis++)
        shape.at[axis] = dim_in(axis, free) ? INT(1) : shape.at[axis];
    return new_like(cx, a, product_layout(cx, a, b, in_a & in_b, shape_ints(&shape)));
}

static const Tensor *take_operand(Tensors *operands, int i)
{
    const Tensor *t = operands->at[i];

    memmove(operands->at + i, operands->at + i + 1, sizeof t * (size_t)(--operands->n - i));
    return t;
}

/* From left to right, or by the pairs of positions in `path`, where each result goes to the end of the list. */
static const Tensor *contract_all(Context *cx, const Call *call, Tensors operands, Ints path,
                                  DimSet summed_axes)
{
    for (const Expr *pair = path.at; operands.n > 1; pair = pair ? pair + 2 : NULL) {
        gint64 i = pair ? constant_int(cx, pair[0]) : 0, j = pair ? constant_int(cx, pair[1]) : 1;
        if (i == j || MIN(i, j) < 0 || MAX(i, j) >= operands.n)
            refuse(cx, "the path contracts operands %E and %E of %d", pair[0], pair[1], operands.n);
        const Tensor *b = take_operand(&operands, (int)MAX(i, j)), *a = take_operand(&operands, (int)MIN(i, j));

        DimSet free = summed_axes;
        for (int k = 0; k < operands.n; k++)
            free &= ~possibly_long(cx, operands.at[k]);
        int place = pair ? operands.n : 0;
        memmove(operands.at + place + 1, operands.at + place, sizeof a * (size_t)(operands.n++ - place));
        operands.at[place] = contract_pair(cx, call, a, b, free);
    }
    return operands.at[0];
}

static Value einsum(Context *cx, const Call *call)
{
    Tensors operands = arg_tensors(cx, call, 1);
    Term *terms = arena_new(&cx->arena, Term, operands.n);
    Shape common = {0};
    Axes axes;

    if (operands.n == 0)
        refuse(cx, "the list of tensors is empty");
    if (arg_given(call, 2))
        require_length(cx, arg_ints(call, 2), operands.n == 1 ? 1 : 2 * (operands.n - 1), "path");
    parse_equation(cx, arg_string(call, 0), operands, terms, &axes);
    for (int i = 0; i < operands.n; i++) {
        operands.at[i] = view_over_axes(cx, operands.at[i], &terms[i], &axes);
        broadcast_into(cx, &common, sizes_of(operands.at[i]));
    }

    DimSet summed_axes = axes.rank > axes.result_rank ? ~(DimSet)0 << axes.result_rank : 0;
    const Tensor *result = operands.n == 1 ? summed(cx, operands.at[0], summed_axes)
                                           : contract_all(cx, call, operands, arg_ints(call, 2), summed_axes);
    return tensor_value(tensor_drop_dims(cx, result, summed_axes));
}

/* The product of three tensors, each given axes of size 1, summed over some axes. */
static Value trilinear(Context *cx, const Call *call)
{
    enum { ARG_I1, ARG_EXPAND1 = 3, ARG_SUMDIM = 6, ARG_UNROLL_DIM };
    const Tensor *first = arg_tensor(call, ARG_I1);
    int rank = first->rank + call->args[ARG_EXPAND1].n;
    Shape common = {0}, sizes = {.n = rank}; /* each of the result's is that of the last operand to have one */
    DimSet had = 0;

    if (rank > MAX_RANK)
        fail_on_rank(cx);
    for (int i = 0; i < 3; i++) {
        const Tensor *t = arg_tensor(call, i);
        DimSet added = wrap_dims(cx, arg_ints(call, 3 + i), rank);
        require_rank(cx, t, rank - call->args[3 + i].n, "an operand");
        require_multipliable(cx, first, t);
        for (int axis = 0; axis < rank; axis++)
            t = dim_in(axis, added) ? tensor_unsqueeze(cx, t, axis) : t;
        broadcast_into(cx, &common, sizes_of(t));
        for (int axis = 0; axis < rank; axis++)
            sizes.at[axis] = !dim_in(axis, added) ? t->sizes[axis]
                             : dim_in(axis, had)  ? sizes.at[axis]
                                                  : INT(0);
        had |= ~added;
    }
    require_within(cx, arg_number(call, ARG_UNROLL_DIM), 0, rank - 1, "unroll_dim");
    DimSet summed = wrap_dims(cx, arg_ints(call, ARG_SUMDIM), rank);
    for (int axis = 0; axis < rank; axis++)
        if (dim_in(axis, had & ~summed) && axis != arg_constant(cx, call, ARG_UNROLL_DIM))
            require_equal(cx, sizes.at[axis], common.at[axis], "the sizes of the result and of the product");
    if (cx->tally)
        flops_note(cx, shape_ints(&common), NO_INTS);
    Reduction reduction = {new_contiguous(cx, first, shape_ints(&sizes)), summed, false};
    return tensor_value(new_reduced(cx, reduction, first->dtype));
}

const Row einsum_rows[] = {
    {"einsum", einsum, LOWER_ON_CUDA},
    {"_trilinear", trilinear},
    {NULL},
};
