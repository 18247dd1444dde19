/* Views of a part of one dimension, and the operators that cut a dimension into such parts. */
#include "expr/evaluate.h"
#include "ops/bind.h"
#include "ops/rules.h"

static const Tensor *part_of(Context *cx, const Tensor *t, int dim, Expr start, Expr length, Expr step)
{
    Expr strides[MAX_RANK];
    Shape shape;

    memcpy(strides, t->strides, sizeof(Expr) * t->rank);
    strides[dim] = expr_mul(cx, strides[dim], step);
    return tensor_view(cx, t, layout_new(cx, with_size(t, dim, length, &shape), strides),
                       expr_add(cx, t->offset, expr_mul(cx, start, t->strides[dim])));
}

Expr wrap_index(Context *cx, Expr index, Expr size)
{
    Expr negative = expr_lt(cx, index, INT(0));
    return negative == EXPR_FALSE ? index : expr_select(cx, negative, expr_add(cx, index, size), index);
}

/* An end of a slice as a position in [0, size]. */
static Expr clamp_end(Context *cx, Expr end, Expr size)
{
    /* No size reaches 2^62, and graphs write an open end as the largest integer. */
    if (expr_is(end, EXPR_CONSTANT))
        return end->value > 0 ? size : INT(0);
    Truth negative = decide(cx, expr_lt(cx, end, INT(0)));
    Expr from_back = negative == TRUTH_FALSE ? NULL : expr_max(cx, expr_add(cx, end, size), INT(0));
    Expr from_front = negative == TRUTH_TRUE ? NULL : expr_min(cx, end, size);
    if (negative == TRUTH_UNKNOWN)
        return expr_select(cx, expr_ge(cx, end, INT(0)), from_front, from_back);
    return from_front ? from_front : from_back;
}

static bool has_clamp(Expr e)
{
    for (int i = 0; expr_is_node(e) && i < e->n; i++)
        if (has_clamp(e->args[i]))
            return true;
    return expr_is(e, EXPR_MIN) || expr_is(e, EXPR_MAX);
}

/* The length of [start:end] without clamping each end first, so that it names `size` once and does not double
 * with each slice of a slice. NULL if the sign of an end is open. */
static Expr span_at_once(Context *cx, Expr size, Expr start, Expr end)
{
    if (end && expr_is(end, EXPR_CONSTANT) && end->value > 0)
        end = NULL;
    if ((start && expr_has(start, HAS_LARGE)) || (end && expr_has(end, HAS_LARGE)))
        return NULL;
    Truth starts_from_back = start ? decide(cx, expr_lt(cx, start, INT(0))) : TRUTH_FALSE;
    Truth ends_from_back = end ? decide(cx, expr_lt(cx, end, INT(0))) : TRUTH_TRUE;

    if (starts_from_back == TRUTH_UNKNOWN || ends_from_back == TRUTH_UNKNOWN)
        return NULL;
    Expr first = expr_add(cx, start ? start : INT(0), starts_from_back == TRUTH_TRUE ? size : INT(0));
    Expr last = expr_add(cx, end ? end : INT(0), ends_from_back == TRUTH_TRUE ? size : INT(0));
    Expr span = expr_sub(cx, last, first);

    if (starts_from_back == TRUTH_TRUE)
        span = expr_min(cx, span, ends_from_back == TRUTH_TRUE ? last : expr_min(cx, last, size));
    if (ends_from_back == TRUTH_FALSE)
        span = expr_min(cx, span, expr_sub(cx, size, first));
    return expr_max(cx, span, INT(0));
}

static Expr lighter(Expr usual, Expr other)
{
    return other && expr_weight(other) < expr_weight(usual) ? other : usual;
}

/* size - max(size - 512, 0) is min(512, size), which names the size once. NULL unless `start` is a maximum. */
static Expr span_after_maximum(Context *cx, Expr size, Expr start)
{
    if (!expr_is(start, EXPR_MAX) || !proves(cx, expr_between(cx, INT(0), start, size)))
        return NULL;
    Expr span = expr_sub(cx, size, start->args[0]);

    for (int i = 1; i < start->n; i++)
        span = expr_min(cx, span, expr_sub(cx, size, start->args[i]));
    return span;
}

static Expr span_by_sign(Context *cx, Expr size, Expr start, Expr end);

/* The length of [start:end]. `first` and `last` are those ends clamped, as whose difference neighbouring slices
 * of a plain size add up. */
static Expr span_of(Context *cx, Expr size, Expr start, Expr end, Expr first, Expr last)
{
    Expr plain = expr_max(cx, expr_sub(cx, last, first), INT(0));

    if (expr_weight(plain) <= expr_weight(size) + 2 || !has_clamp(plain))
        return plain;
    bool is_tail = start && expr_range(cx, start).max < 0, is_clamped = has_clamp(size);

    if (is_clamped && start && !end)
        plain = lighter(plain, span_after_maximum(cx, size, start));
    if (!is_tail && !is_clamped && !expr_is(plain, EXPR_MAX))
        return plain;
    Expr span = span_at_once(cx, size, start, end);

    return lighter(plain, span || !is_clamped ? span : span_by_sign(cx, size, start, end));
}

/* The statement that an end counts from the front, if that is open; else NULL. */
static Expr open_sign(Context *cx, Expr end)
{
    Expr from_front = end && !expr_has(end, HAS_LARGE) ? expr_ge(cx, end, INT(0)) : EXPR_TRUE;

    return decide(cx, from_front) == TRUTH_UNKNOWN ? from_front : NULL;
}

static Expr span_given(Context *cx, Expr size, Expr start, Expr end, Expr question, bool answer)
{
    Scope scope = scope_enter(cx, answer ? question : expr_not(cx, question));

    size = expr_substitute(cx, size, question, expr_bool(answer));
    Expr first = start ? clamp_end(cx, start, size) : INT(0), last = end ? clamp_end(cx, end, size) : size;
    Expr span = span_of(cx, size, start, end, first, last);

    scope_leave(cx, scope);
    return span;
}

/* Each slice by an int input asks for its sign again, so the size is taken apart by that question, which is
 * then asked once. NULL if no sign is open. */
static Expr span_by_sign(Context *cx, Expr size, Expr start, Expr end)
{
    Expr question = open_sign(cx, start) ? open_sign(cx, start) : open_sign(cx, end);

    if (!question)
        return NULL;
    Expr from_front = span_given(cx, size, start, end, question, true);

    return expr_select(cx, question, from_front, span_given(cx, size, start, end, question, false));
}

const Tensor *tensor_slice(Context *cx, const Tensor *t, int dim, Expr start, Expr end, Expr step)
{
    require_min_rank(cx, t, 1, "a tensor that is sliced");
    require_at_least(cx, step, INT(1), "the step");

    Expr size = t->sizes[dim];
    Expr first = start ? clamp_end(cx, start, size) : INT(0), last = end ? clamp_end(cx, end, size) : size;
    if (first == INT(0) && last == size && step == INT(1))
        return tensor_alias(cx, t);
    Expr span = span_of(cx, size, start, end, first, last);
    if (expr_is(step, EXPR_CONSTANT))
        return part_of(cx, t, dim, first, expr_min(cx, span, INT(1)), INT(1));
    return part_of(cx, t, dim, first, step == INT(1) ? span : expr_ceildiv(cx, span, step), step);
}

const Tensor *tensor_narrow(Context *cx, const Tensor *t, int dim, Expr start, Expr length)
{
    require_at_least(cx, length, INT(0), "the length");
    require(cx, expr_le(cx, expr_add(cx, start, length), t->sizes[dim]),
            "%E elements from %E on do not fit in a dimension of %E", length, start, t->sizes[dim]);
    return part_of(cx, t, dim, start, length, INT(1));
}

const Tensor *tensor_select(Context *cx, const Tensor *t, int dim, Expr index)
{
    require_min_rank(cx, t, 1, "a tensor that is indexed");
    Expr size = t->sizes[dim];
    require(cx, expr_and(cx, expr_ge(cx, index, expr_neg(cx, size)), expr_lt(cx, index, size)),
            "index %E is out of range for a dimension of %E", index, size);

    Tensor *view = (Tensor *)tensor_drop_dims(cx, t, (DimSet)1 << dim);
    view->offset = expr_add(cx, t->offset, expr_mul(cx, wrap_index(cx, index, size), t->strides[dim]));
    return view;
}

static Value slice(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    return tensor_value(tensor_slice(cx, self, arg_dim(cx, call, 1, self), arg_number(call, 2),
                                     arg_number(call, 3), arg_number(call, 4)));
}

static Value select_rule(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    return tensor_value(tensor_select(cx, self, arg_dim(cx, call, 1, self), arg_number(call, 2)));
}

/* The CPU's narrow_copy writes a block of memory from the first element of `out` on, whatever lies there. */
static void decline_strided_out(Context *cx, const Tensor *out, Ints sizes)
{
    Expr is_scattered = expr_and(cx, same_sizes(cx, sizes_of(out), sizes),
                                 expr_not(cx, layout_is_contiguous(cx, out->layout, FORMAT_CONTIGUOUS)));

    conditions_promote(cx, out->doubts);
    if (choose(cx, CONDITION_ASSUMED, is_scattered))
        context_fail(cx, ERROR_UNSUPPORTED, "out has the strides %I, which PyTorch's kernel ignores",
                     layout_strides(out->layout));
}

static Value narrow(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *start_tensor = arg_optional(call, 2);

    require_min_rank(cx, self, 1, "self");
    if (start_tensor) {
        require_rank(cx, start_tensor, 0, "start");
        require_dtype(cx, start_tensor, INTEGERS, "start");
    }
    int dim = arg_dim(cx, call, 1, self);
    Expr start = start_tensor ? tensor_read(cx, start_tensor) : arg_number(call, 2), size = self->sizes[dim];
    require(cx, expr_between(cx, expr_neg(cx, size), start, size),
            "start %E is out of range for a dimension of %E", start, size);

    const Tensor *result = tensor_narrow(cx, self, dim, wrap_index(cx, start, size), arg_number(call, 3));

    if (call->outs && is_on_cpu(self))
        decline_strided_out(cx, call->outs[0].tensor, sizes_of(result));
    return tensor_value(result);
}

/* Pieces */

/* How many results there are cannot stay symbolic. Without an example size, the number that the program goes on
 * to use is the best guess. The caller records the condition. */
static int guess_count(Context *cx, const Call *call, Expr count)
{
    Number probe = number_int(call->n_unpacked);

    if ((!expr_has(count, HAS_UNHINTED) || call->n_unpacked == 0 ||
         decide(cx, expr_eq(cx, count, INT(call->n_unpacked))) == TRUTH_FALSE) &&
        !expr_evaluate(count, NULL, &probe))
        probe = number_int(1);
    probe.integer = nearest_possible(cx, count, probe.integer);
    if (probe.integer > MAX_LIST_ITEMS)
        context_fail(cx, ERROR_UNSUPPORTED, "there would be more than %d results", MAX_LIST_ITEMS);
    return (int)MAX(probe.integer, 0);
}

static void assume_count(Context *cx, Expr statement, Expr count)
{
    if (!condition_add(cx, CONDITION_ASSUMED, statement))
        context_fail(cx, ERROR_UNSUPPORTED, "the number of results is %E, which has no example value", count);
}

static Tensors new_pieces(Context *cx, gint64 n)
{
    if (n > MAX_LIST_ITEMS)
        context_fail(cx, ERROR_UNSUPPORTED, "there would be more than %d results", MAX_LIST_ITEMS);
    return (Tensors){arena_new(&cx->arena, const Tensor *, n), (int)n};
}

/* Without an example, a program that only takes some items needs no guess at how many there are: the result is
 * cut short after the last that it takes. One that seems to unpack them all is believed if it can be, which
 * makes the last piece's formula shorter. `is_unpacked` says that there are exactly n_unpacked. */
static bool leaves_count_open(Context *cx, const Call *call, bool has_example, Expr is_unpacked)
{
    if (call->item_use == ITEMS_ANY || call->op->form != FORM_PLAIN || has_example)
        return false;
    return call->item_use == ITEMS_SOME || !condition_add(cx, CONDITION_ASSUMED, is_unpacked);
}

static Value unbind(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    require_min_rank(cx, self, 1, "self");
    int dim = arg_dim(cx, call, 1, self);
    Expr count = self->sizes[dim], taken = INT(call->n_unpacked);
    bool is_open = leaves_count_open(cx, call, !expr_has(count, HAS_UNHINTED), expr_eq(cx, count, taken));
    Tensors pieces = new_pieces(cx, is_open ? call->n_unpacked : guess_count(cx, call, count));

    if (is_open)
        require(cx, expr_ge(cx, count, taken), "there are %E results, so there is no item %d", count,
                pieces.n - 1);
    else
        assume_count(cx, expr_eq(cx, count, INT(pieces.n)), count);
    for (int i = 0; i < pieces.n; i++)
        pieces.at[i] = tensor_select(cx, self, dim, INT(i));
    return tensors_value(cx, pieces.at, pieces.n);
}

/* n pieces of one length, the last of which ends at `end`. */
static Value cut_evenly(Context *cx, const Tensor *t, int dim, Expr length, gint64 n, Expr end)
{
    Tensors pieces = new_pieces(cx, n);

    for (int i = 0; i < pieces.n; i++) {
        Expr start = expr_mul(cx, length, INT(i));
        pieces.at[i] = part_of(cx, t, dim, start, i < pieces.n - 1 ? length : expr_sub(cx, end, start), INT(1));
    }
    return tensors_value(cx, pieces.at, pieces.n);
}

static Expr fits_in_pieces(Context *cx, Expr size, Expr length, gint64 n)
{
    return expr_le(cx, size, expr_mul(cx, length, INT(n)));
}

static Expr fills_pieces(Context *cx, Expr size, Expr length, gint64 n)
{
    return expr_and(cx, expr_not(cx, fits_in_pieces(cx, size, length, n - 1)),
                    fits_in_pieces(cx, size, length, n));
}

/* How many pieces a dimension that is not empty gives. */
static int assume_pieces(Context *cx, const Call *call, Expr size, Expr length)
{
    Expr count = expr_ceildiv(cx, size, length);
    int n = guess_count(cx, call, count);

    assume_count(cx, fills_pieces(cx, size, length, n), count);
    return n;
}

static int split_dim(Context *cx, const Call *call)
{
    require_min_rank(cx, arg_tensor(call, 0), 1, "self");
    return arg_dim(cx, call, 2, arg_tensor(call, 0));
}

static Value split(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    int dim = split_dim(cx, call);
    Expr length = arg_number(call, 1), size = self->sizes[dim];

    require_at_least(cx, length, INT(0), "split_size");
    require(cx, expr_or(cx, expr_gt(cx, length, INT(0)), expr_eq(cx, size, INT(0))),
            "split_size is 0 for a dimension of %E", size);

    int n = call->n_unpacked;
    bool has_example = !expr_has(size, HAS_UNHINTED) && !expr_has(length, HAS_UNHINTED);

    if (leaves_count_open(cx, call, has_example, fills_pieces(cx, size, length, n))) {
        if (n > 1)
            require(cx, expr_not(cx, fits_in_pieces(cx, size, length, n - 1)),
                    "a dimension of %E has no piece %d of the length %E", size, n - 1, length);
        return cut_evenly(cx, self, dim, length, n, expr_min(cx, size, expr_mul(cx, length, INT(n))));
    }
    bool is_one = choose_rare(cx, CONDITION_ASSUMED, fits_in_pieces(cx, size, length, 1));

    return cut_evenly(cx, self, dim, length, is_one ? 1 : assume_pieces(cx, call, size, length), size);
}

static Value chunk(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    int dim = split_dim(cx, call);
    gint64 n = arg_constant(cx, call, 1);

    require_at_least(cx, arg_number(call, 1), INT(1), "chunks");

    Expr size = self->sizes[dim], length = expr_ceildiv(cx, size, expr_int(cx, n));

    /* The first piece has the full length however many there are. */
    if (call->n_unpacked == 1 && leaves_count_open(cx, call, !expr_has(size, HAS_UNHINTED), EXPR_FALSE))
        return cut_evenly(cx, self, dim, length, 1, length);
    if (choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, size, INT(0))))
        return cut_evenly(cx, self, dim, length, n, size);
    if (!expr_has(size, HAS_UNHINTED) || n > MAX_LIST_ITEMS)
        return cut_evenly(cx, self, dim, length, assume_pieces(cx, call, size, length), size);
    /* In general there are as many pieces as were asked for, and only a short dimension gives fewer. */
    n = MIN(n, expr_range(cx, size).max);
    while (n > 1 && choose_rare(cx, CONDITION_ASSUMED, fits_in_pieces(cx, size, length, n - 1)))
        n--;
    return cut_evenly(cx, self, dim, length, n, size);
}

static Value split_with_sizes(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    int dim = split_dim(cx, call);
    Ints lengths = arg_ints(call, 1);
    Tensors pieces = new_pieces(cx, lengths.n);
    Expr start = INT(0);

    require_valid_sizes(cx, lengths);
    for (int i = 0; i < lengths.n; i++) {
        pieces.at[i] = part_of(cx, self, dim, start, lengths.at[i], INT(1));
        start = expr_add(cx, start, lengths.at[i]);
    }
    require(cx, expr_eq(cx, start, self->sizes[dim]), "the lengths %I add up to %E, not to %E", lengths, start,
            self->sizes[dim]);
    return tensors_value(cx, pieces.at, pieces.n);
}

enum { BY_COUNT, BY_LENGTH, BY_LENGTHS };

/* PyTorch does not know these for views, so a lazy conj() or neg() is carried out first. */
static Value unsafe_split(Context *cx, const Call *call)
{
    static const Rule safe[] = {[BY_COUNT] = chunk, [BY_LENGTH] = split, [BY_LENGTHS] = split_with_sizes};
    const Tensor *self = arg_tensor(call, 0);
    Call resolved = *call;

    resolved.args =
        (Value[]){tensor_value(is_unresolved(self) ? tensor_clone(cx, self, FORMAT_PRESERVE) : self),
                  call->args[1], call->args[2]};
    return safe[variant_of(call)](cx, &resolved);
}

/* The first size % sections pieces are one longer, so piece i has (size + sections - 1 - i)//sections elements.
 */
static Value split_in_sections(Context *cx, const Tensor *t, int dim, Expr sections)
{
    require_at_least(cx, sections, INT(1), "the number of sections");
    Tensors pieces = new_pieces(cx, constant_int(cx, sections));
    Expr start = INT(0);

    for (int i = 0; i < pieces.n; i++) {
        Expr length = expr_floordiv(cx, expr_add(cx, t->sizes[dim], INT(pieces.n - 1 - i)), INT(pieces.n));
        pieces.at[i] = part_of(cx, t, dim, start, length, INT(1));
        start = expr_add(cx, start, length);
    }
    /* True by construction, but hard to find out again when the pieces are joined. */
    if (decide(cx, expr_eq(cx, start, t->sizes[dim])) == TRUTH_UNKNOWN)
        facts_add(cx, expr_eq(cx, start, t->sizes[dim]));
    return tensors_value(cx, pieces.at, pieces.n);
}

static Value split_at(Context *cx, const Tensor *t, int dim, Ints cuts)
{
    Tensors pieces = new_pieces(cx, (gint64)cuts.n + 1);

    for (int i = 0; i < pieces.n; i++)
        pieces.at[i] =
            tensor_slice(cx, t, dim, i ? cuts.at[i - 1] : NULL, i < cuts.n ? cuts.at[i] : NULL, INT(1));
    return tensors_value(cx, pieces.at, pieces.n);
}

static Value tensor_split(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0), *cuts = arg_optional(call, 1);
    int dim = split_dim(cx, call);

    if (!cuts)
        return arg_number(call, 1) ? split_in_sections(cx, self, dim, arg_number(call, 1))
                                   : split_at(cx, self, dim, arg_ints(call, 1));
    require_dtype(cx, cuts, DTYPE_BIT(DTYPE_INT64), "the tensor of indices");
    require_rank_between(cx, cuts, 0, 1, "the tensor of indices");
    if (!is_on_cpu(cuts))
        refuse(cx, "the tensor of indices must be on the CPU");
    if (cuts->rank == 0) {
        Expr sections = tensor_read(cx, cuts);
        /* The probe of a number from data is large, and each piece would make the next one's offset longer. */
        bool is_open = expr_is(sections, EXPR_SYMBOL) && expr_has(sections, HAS_DATA) &&
                       expr_has(sections, HAS_UNHINTED) && call->n_unpacked == 0 &&
                       decide(cx, expr_eq(cx, sections, INT(2))) != TRUTH_FALSE;

        assume_count(cx, expr_eq(cx, sections, INT(is_open ? 2 : guess_count(cx, call, sections))), sections);
        return split_in_sections(cx, self, dim, expr_current(cx, sections));
    }
    int n = guess_count(cx, call, expr_add(cx, cuts->sizes[0], INT(1))) - 1;
    assume_count(cx, expr_eq(cx, cuts->sizes[0], INT(n)), cuts->sizes[0]);
    Expr *positions = arena_new(&cx->arena, Expr, n);
    for (int i = 0; i < n; i++)
        positions[i] = tensor_read(cx, tensor_select(cx, cuts, 0, INT(i)));
    return split_at(cx, self, dim, (Ints){positions, n});
}

/* vsplit, hsplit and dsplit, along the dimension that the variant gives. */
static Value split_along(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    int dim = variant_of(call);
    Expr sections = arg_number(call, 1);

    require_min_rank(cx, self, dim == 1 ? 1 : MAX(dim + 1, 2), "self");
    dim = MIN(dim, self->rank - 1);
    if (!sections)
        return split_at(cx, self, dim, arg_ints(call, 1));
    require_at_least(cx, sections, INT(1), "the number of sections");
    require(cx, expr_eq(cx, expr_mod(cx, self->sizes[dim], sections), INT(0)), "%E does not divide %E",
            sections, self->sizes[dim]);
    return split_in_sections(cx, self, dim, sections);
}

const Row slices_rows[] = {
    {"slice.Tensor", slice},
    {"select.int", select_rule},
    {"narrow", narrow},
    {"narrow.Tensor", narrow, .flags = MIXES_DEVICES, .effects = EFFECT_READS_DATA},
    {"unbind.int", unbind, .flags = OUT_IS_CONTIGUOUS},
    {"split.Tensor", split, .flags = OUT_MUST_FIT | CASTS_TO_OUT},
    {"split_with_sizes split.sizes", split_with_sizes},
    {"chunk", chunk},
    {"unsafe_chunk", unsafe_split, .variant = BY_COUNT},
    {"unsafe_split.Tensor", unsafe_split, .variant = BY_LENGTH, .flags = OUT_MUST_FIT | CASTS_TO_OUT},
    {"unsafe_split_with_sizes", unsafe_split, .variant = BY_LENGTHS},
    {"tensor_split.*", tensor_split, .flags = MIXES_DEVICES, .effects = EFFECT_READS_DATA | EFFECT_READS_LIST},
    {"vsplit.*", split_along, .variant = 0},
    {"hsplit.*", split_along, .variant = 1},
    {"dsplit.*", split_along, .variant = 2},
    {NULL},
};
