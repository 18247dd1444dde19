/* New tensors that are joined from several others. */
#include "ops/bind.h"
#include "ops/rules.h"

typedef struct {
    int n, dim;
    Snapshot parts[];
} Joined;

static Expr joined_from(Context *cx, const Joined *joined, int first, Expr *index)
{
    Expr position = index[joined->dim];

    for (const Snapshot *part = &joined->parts[first]; part < joined->parts + joined->n; part++) {
        Expr length = part->layout->sizes[joined->dim];
        Expr inside =
            part == &joined->parts[joined->n - 1] ? EXPR_TRUE : refine(cx, expr_lt(cx, position, length));
        index[joined->dim] = position;
        Expr here = inside == EXPR_FALSE ? NULL : snapshot_element(cx, part, index);
        if (inside == EXPR_TRUE || (inside != EXPR_FALSE && !here))
            return here;
        index[joined->dim] = position = expr_sub(cx, position, length);
        if (inside == EXPR_FALSE)
            continue;
        Expr later = joined->n > 64 ? NULL : joined_from(cx, joined, (int)(part - joined->parts) + 1, index);
        return later && expr_type(later) == expr_type(here) ? expr_select(cx, inside, here, later) : NULL;
    }
    return NULL;
}

static Expr joined_element(Context *cx, const void *data, const Expr *index)
{
    const Joined *joined = data;
    Expr own[MAX_RANK];

    memcpy(own, index, sizeof(Expr) * (size_t)joined->parts[0].layout->rank);
    return joined_from(cx, joined, 0, own);
}

static const Tensor *define_joined(Context *cx, const Tensor *result, Tensors tensors, int dim)
{
    bool any_known = false;

    for (int i = 0; i < tensors.n; i++)
        any_known |= has_contents(tensors.at[i]) && tensors.at[i]->rank == result->rank;
    if (!any_known)
        return result;
    Joined *joined = arena_alloc(&cx->arena, sizeof *joined + sizeof(Snapshot) * (size_t)tensors.n);
    *joined = (Joined){0, dim};
    for (int i = 0; i < tensors.n; i++)
        if (tensors.at[i]->rank == result->rank)
            joined->parts[joined->n++] = snapshot_of(tensors.at[i]);
    return contents_define(cx, result, joined_element, joined);
}

static MemoryFormat common_format(Context *cx, Tensors tensors)
{
    for (int i = 0; i < tensors.n; i++)
        if (tensors.at[i]->layout->row_major || tensors.at[i]->rank != tensors.at[0]->rank)
            return FORMAT_CONTIGUOUS;
    for (int i = 1; i < tensors.n; i++)
        if (layout_suggest_format(cx, tensors.at[i]->layout) == FORMAT_CONTIGUOUS)
            return FORMAT_CONTIGUOUS;
    return layout_suggest_format(cx, tensors.at[0]->layout);
}

/* A tensor of sizes [0] may join tensors of any rank. */
const Tensor *tensor_cat(Context *cx, Tensors tensors, Expr dim_arg)
{
    if (tensors.n == 0)
        refuse(cx, "the list of tensors is empty");
    const Tensor *model = tensors.at[0];
    for (int i = 0; i < tensors.n; i++) {
        require_min_rank(cx, tensors.at[i], 1, "each tensor");
        if (model->rank == 1 && (tensors.at[i]->rank > 1 || model->sizes[0] == INT(0)))
            model = tensors.at[i];
    }
    int dim = model->rank == 1 && model->sizes[0] == INT(0) ? 0 : wrap_dim(cx, dim_arg, model->rank);
    Expr *lengths = arena_new(&cx->arena, Expr, tensors.n);
    for (int i = 0; i < tensors.n; i++) {
        const Tensor *t = tensors.at[i];
        Expr fits = t->rank == model->rank ? EXPR_TRUE
                    : t->rank == 1         ? expr_eq(cx, t->sizes[0], INT(0))
                                           : EXPR_FALSE;
        for (int d = 0; d < t->rank && t->rank == model->rank; d++)
            fits = d == dim ? fits : expr_and(cx, fits, expr_eq(cx, t->sizes[d], model->sizes[d]));
        require(cx, fits, "sizes %I and %I differ outside dimension %d", sizes_of(model), sizes_of(t), dim);
        lengths[i] = t->rank == model->rank ? t->sizes[dim] : INT(0);
    }
    Expr total = expr_sum(cx, (Ints){lengths, tensors.n});
    Shape shape;
    const Layout *layout =
        layout_in_format(cx, with_size(model, dim, total, &shape), common_format(cx, tensors));
    return define_joined(
        cx, tensor_new(cx, tensor_result_type(cx, tensors.at, tensors.n), model->device, layout), tensors, dim);
}

/* The tensors to be stacked, each with the new dimension. */
static Tensors raised_for_stack(Context *cx, Tensors tensors, Expr dim_arg)
{
    if (tensors.n == 0)
        refuse(cx, "the list of tensors is empty");
    int dim = wrap_dim(cx, dim_arg, tensors.at[0]->rank + 1);
    Tensors raised = {arena_new(&cx->arena, const Tensor *, tensors.n), tensors.n};

    for (int i = 0; i < tensors.n; i++) {
        require_sizes(cx, tensors.at[i], sizes_of(tensors.at[0]), "each tensor");
        raised.at[i] = tensor_unsqueeze(cx, tensors.at[i], dim);
    }
    return raised;
}

const Tensor *tensor_stack(Context *cx, Tensors tensors, Expr dim_arg)
{
    Tensors raised = raised_for_stack(cx, tensors, dim_arg);
    const Tensor *first = tensors.at[0];
    int dim = wrap_dim(cx, dim_arg, first->rank + 1);

    if (dim == first->rank || first->layout->row_major)
        return tensor_cat(cx, raised, INT(dim));

    /* Unless the new dimension is the last, the tensors are joined as they are, and that is viewed. */
    Shape shape;
    return tensor_view_as(cx, tensor_cat(cx, tensors, INT(dim)),
                          with_size(raised.at[0], dim, INT(tensors.n), &shape));
}

static Value cat(Context *cx, const Call *call)
{
    return tensor_value(tensor_cat(cx, arg_tensors(cx, call, 0), arg_number(call, 1)));
}

/* Unlike stack, _stack always gives each tensor the new dimension before it joins them. */
static Value stack_raised(Context *cx, const Call *call)
{
    Expr dim = arg_number(call, 1);

    return tensor_value(tensor_cat(cx, raised_for_stack(cx, arg_tensors(cx, call, 0), dim), dim));
}

static Value stack(Context *cx, const Call *call)
{
    return tensor_value(tensor_stack(cx, arg_tensors(cx, call, 0), arg_number(call, 1)));
}

enum { VERTICAL, HORIZONTAL, DEPTH, COLUMNS };

static Value stack_along(Context *cx, const Call *call)
{
    static const int ranks[] = {[VERTICAL] = 2, [HORIZONTAL] = 1, [DEPTH] = 3, [COLUMNS] = 1};
    Tensors tensors = arg_tensors(cx, call, 0);
    int how = variant_of(call);

    for (int i = 0; i < tensors.n; i++) {
        tensors.at[i] = tensor_at_least(cx, tensors.at[i], ranks[how]);
        if (how == COLUMNS && tensors.at[i]->rank == 1)
            tensors.at[i] = tensor_unsqueeze(cx, tensors.at[i], 1);
    }
    int dim = how == COLUMNS || how == HORIZONTAL ? tensors.n > 0 && tensors.at[0]->rank > 1 : how;
    return tensor_value(tensor_cat(cx, tensors, INT(dim)));
}

/* [..., n, ...] -> [..., chunks, the rest], after padding n to a multiple. */
static const Tensor *as_chunks(Context *cx, const Tensor *t, int dim, Expr chunks)
{
    Expr length = expr_ceildiv(cx, t->sizes[dim], chunks), padded = expr_mul(cx, length, chunks);
    Shape shape;

    bool is_kept = !t->layout->row_major && choose(cx, CONDITION_LAYOUT, expr_eq(cx, padded, t->sizes[dim]));
    Ints sizes = with_size(t, dim, padded, &shape);

    t = is_kept ? new_like(cx, t, layout_new(cx, sizes, t->strides))
                : new_like(cx, t, layout_contiguous(cx, sizes));
    shape_set(cx, &shape, sizes_between(t, 0, dim));
    shape_extend(cx, &shape,
                 INTS(chunks, expr_mul(cx, length, expr_product(cx, sizes_between(t, dim + 1, t->rank)))));
    return tensor_reshape(cx, t, shape_ints(&shape));
}

/* Each tensor is cut into chunks along a dimension, padded, and the chunks are joined flat. */
static Value chunk_cat(Context *cx, const Call *call)
{
    Tensors tensors = arg_tensors(cx, call, 0);
    Expr chunks = arg_number(call, 2);

    require_at_least(cx, chunks, INT(1), "num_chunks");
    if (tensors.n == 0)
        refuse(cx, "the list of tensors is empty");
    int dim = arg_dim(cx, call, 1, tensors.at[0]);
    for (int i = 0; i < tensors.n; i++) {
        const Tensor *t = tensors.at[i];
        require_same_dtype(cx, tensors.at[0], t);
        require_min_rank(cx, t, dim + 1, "each tensor");
        require_nonempty(cx, t, 0, "each tensor");
        if (arg_constant(cx, call, 1) < 0)
            require_rank(cx, t, tensors.at[0]->rank, "with a negative dim, each tensor");
        require(cx, same_sizes(cx, sizes_between(t, 0, dim), sizes_between(tensors.at[0], 0, dim)),
                "sizes %I and %I differ before dimension %d", sizes_of(tensors.at[0]), sizes_of(t), dim);
    }
    for (int i = 0; i < tensors.n; i++)
        tensors.at[i] = as_chunks(cx, tensors.at[i], dim, chunks);
    return tensor_value(tensor_cat(cx, tensors, INT(dim + 1)));
}

static Value block_diag(Context *cx, const Call *call)
{
    Tensors tensors = arg_tensors(cx, call, 0);
    Expr rows = INT(tensors.n == 0), columns = INT(0);
    DType dtype = tensors.n ? tensor_result_type(cx, tensors.at, tensors.n) : DTYPE_FLOAT32;

    for (int i = 0; i < tensors.n; i++) {
        require_rank_between(cx, tensors.at[i], 0, 2, "each tensor");
        const Tensor *block = tensors.at[i] = tensor_at_least(cx, tensors.at[i], 2);
        rows = expr_add(cx, rows, block->sizes[0]);
        columns = expr_add(cx, columns, block->sizes[1]);
    }
    return tensor_value(tensor_new(cx, dtype, tensors.n ? tensors.at[0]->device : CPU,
                                   layout_contiguous(cx, INTS(rows, columns))));
}

static Value cartesian_prod(Context *cx, const Call *call)
{
    Tensors tensors = arg_tensors(cx, call, 0);
    Expr rows = INT(1);

    if (tensors.n == 0)
        refuse(cx, "the list of tensors is empty");
    for (int i = 0; i < tensors.n; i++) {
        require_rank(cx, tensors.at[i], 1, "each tensor");
        require_same_dtype(cx, tensors.at[0], tensors.at[i]);
        rows = expr_mul(cx, rows, tensors.at[i]->sizes[0]);
    }
    return tensor_value(tensors.n == 1 ? tensors.at[0]
                                       : new_contiguous(cx, tensors.at[0], INTS(rows, INT(tensors.n))));
}

/* n choose r rows; each partial product is divisible by the factorial so far. */
static Value combinations(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    gint64 r = arg_constant(cx, call, 1);
    bool repeats = arg_flag(cx, call, 2);

    require_rank(cx, self, 1, "self");
    require(cx, expr_between(cx, INT(0), arg_number(call, 1), INT(MAX_RANK)), "r is %E", arg_number(call, 1));
    if (r == 0)
        return tensor_value(new_contiguous(cx, self, INTS(INT(0))));
    Expr rows = INT(1);
    for (gint64 i = 0; i < r; i++)
        rows = expr_floordiv(cx, expr_mul(cx, rows, expr_add(cx, self->sizes[0], INT(repeats ? i : -i))),
                             INT(i + 1));
    return tensor_value(new_contiguous(cx, self, INTS(expr_max(cx, rows, INT(0)), INT(r))));
}

/* Sequences of different lengths, padded to the longest and stacked. */
static Value pad_sequence(Context *cx, const Call *call)
{
    Tensors sequences = arg_tensors(cx, call, 0);
    Expr longest = INT(0);
    Shape shape;

    if (sequences.n == 0)
        refuse(cx, "the list of tensors is empty");
    require_choice(cx, arg_string(call, 3), "left right", "padding_side");
    const Tensor *first = sequences.at[0];
    for (int i = 0; i < sequences.n; i++) {
        const Tensor *t = sequences.at[i];
        require_min_rank(cx, t, 1, "each sequence");
        require_broadcasts_to(cx, sizes_of(t), with_size(first, 0, t->sizes[0], &shape), "a sequence");
        longest = expr_max(cx, longest, t->sizes[0]);
    }
    shape_set(cx, &shape,
              arg_flag(cx, call, 1) ? INTS(INT(sequences.n), longest) : INTS(longest, INT(sequences.n)));
    shape_extend(cx, &shape, sizes_between(first, 1, first->rank));
    return tensor_value(new_contiguous(cx, first, shape_ints(&shape)));
}

const Row join_rows[] = {
    {"cat concat concatenate", cat, .flags = CASTS_TO_OUT, WIDEST_ON_CPU},
    {"stack", stack, .flags = COPIES_TO_OUT, WIDEST_ON_CPU},
    {"_stack", stack_raised, .flags = CASTS_TO_OUT, WIDEST_ON_CPU},
    {"vstack row_stack", stack_along, .variant = VERTICAL, CASTS_TO_OUT},
    {"hstack", stack_along, .variant = HORIZONTAL, CASTS_TO_OUT},
    {"dstack", stack_along, .variant = DEPTH, CASTS_TO_OUT},
    {"column_stack", stack_along, .variant = COLUMNS, CASTS_TO_OUT},
    {"_chunk_cat", chunk_cat, .flags = CASTS_TO_OUT},
    {"pad_sequence", pad_sequence},
    {"block_diag", block_diag},
    {"cartesian_prod", cartesian_prod},
    {"combinations", combinations},
    {NULL},
};
