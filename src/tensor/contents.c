#include "tensor/contents.h"

#include "expr/symbol.h"
#include "tensor/element.h"
#include "tensor/magnitude.h"
#include "tensor/overlap.h"

/* Bounds on the work of one read. Past them an element is not known. */
enum { MAX_VERSIONS = 256, MAX_ELEMENT_NESTING = 256, MAX_ELEMENT_WEIGHT = 4000, MAX_ALTERNATIVES = 8 };

struct Contents {
    ElementFunc element; /* NULL if the region's elements are not known */
    const void *data;
    const Layout *layout; /* with offset, the region that this version covers */
    Expr offset;
    const Contents *under; /* the version before, for the rest; NULL if this one covers everything */
    Expr least, greatest;
    const Snapshot *sum_of;
    DType dtype;
    guint16 versions;
};

static Contents *contents_new(Context *cx, const Tensor *t, ElementFunc element, const void *data)
{
    Contents *contents = arena_new(&cx->arena, Contents, 1);

    *contents = (Contents){element, data, t->layout, t->offset, .dtype = t->dtype};
    return contents;
}

bool has_formula(const Tensor *t)
{
    return has_contents(t) && t->storage->contents->element;
}

static bool covers_storage(Context *cx, const Tensor *t)
{
    const Tensor *base = t->storage->base;

    return !t->storage->is_input && t->dtype == base->dtype && t->offset == INT(0) &&
           numel_of(t) == numel_of(base) && layout_is_dense(cx, t->layout) && layout_is_dense(cx, base->layout);
}

const Tensor *contents_define(Context *cx, const Tensor *t, ElementFunc element, const void *data)
{
    Storage *storage = t->storage;
    const Contents *old = storage->contents;

    if (t->is_negated)
        element = NULL;
    if (storage->twin || t->is_tentative) {
        for (Storage *twin = storage->twin; twin && twin != storage; twin = twin->twin)
            twin->contents = NULL;
        storage->contents = NULL;
        return t;
    }
    if (old && (old->dtype != t->dtype || old->versions == MAX_VERSIONS))
        old = NULL;
    bool covers = (element || old) && covers_storage(cx, t);
    if (!element && (covers || !old)) {
        storage->contents = NULL;
        return t;
    }
    Contents *contents = contents_new(cx, t, element, data);
    if (!covers) {
        contents->under = old ? old : contents_new(cx, t, NULL, NULL);
        contents->versions = contents->under->versions + 1;
    }
    storage->contents = contents;
    return t;
}

/* Gives a storage of which nothing is known a version, for what is learnt of it to belong to. */
static Contents *current_version(Context *cx, const Tensor *t)
{
    if (!has_contents(t))
        t->storage->contents = contents_new(cx, t, NULL, NULL);
    return (Contents *)t->storage->contents;
}

const Tensor *contents_track(Context *cx, const Tensor *t)
{
    current_version(cx, t);
    return t;
}

const Tensor *contents_bound(Context *cx, const Tensor *t, Expr least, Expr greatest)
{
    if ((least || greatest) && dtype_category(t->dtype) == CATEGORY_INT) {
        current_version(cx, t)->least = least;
        current_version(cx, t)->greatest = greatest;
    }
    return t;
}

const Tensor *contents_mark_sum(Context *cx, const Tensor *t, const Tensor *terms)
{
    current_version(cx, terms);
    Snapshot snapshot = snapshot_of(terms);
    current_version(cx, t)->sum_of = arena_copy(&cx->arena, &snapshot, sizeof snapshot);
    return t;
}

/* Whether the storage has contents, and `t` shows the elements as they are stored. */
static bool shows_contents(const Tensor *t)
{
    return has_contents(t) && t->storage->contents->dtype == t->dtype && !t->is_negated;
}

Expr tensor_least(const Tensor *t)
{
    if (shows_contents(t) && t->storage->contents->least)
        return t->storage->contents->least;
    return dtype_is_integral(t->dtype) && !dtype_table[t->dtype].is_signed ? INT(0) : NULL;
}

Expr tensor_greatest(const Tensor *t)
{
    if (shows_contents(t) && t->storage->contents->greatest)
        return t->storage->contents->greatest;
    return t->dtype == DTYPE_BOOL ? INT(1) : NULL;
}

const Tensor *contents_forget(Context *cx, const Tensor *t)
{
    return has_contents(t) || t->storage->twin ? contents_define(cx, t, NULL, NULL) : t;
}

static Expr filled_element(Context *cx, const void *data, const Expr *index)
{
    return (Expr)data;
}

const Tensor *contents_fill(Context *cx, const Tensor *t, Expr value)
{
    return contents_define(cx, t, value ? filled_element : NULL, value);
}

Expr tensor_fill_value(const Tensor *t)
{
    const Contents *contents = t->storage->contents;
    bool filled = shows_contents(t) && contents->element == filled_element && !contents->under;

    return filled ? (Expr)contents->data : NULL;
}

typedef struct {
    Snapshot source;
    int rank;
} Copy;

static Expr copied_element(Context *cx, const void *data, const Expr *index)
{
    const Copy *copy = data;
    return snapshot_broadcast_element(cx, &copy->source, index, copy->rank);
}

/* Whether what a copy leaves may depend on the order in which it goes through the elements. */
static bool order_matters(Context *cx, const Tensor *t, const Tensor *source)
{
    if (numel_of(source) == INT(1) && source->dtype == t->dtype && !source->is_negated)
        return false;
    return layout_may_overlap(cx, t->layout) ||
           (!tensors_coincide(t, source) && tensors_may_overlap(cx, t, source));
}

const Tensor *contents_copy(Context *cx, const Tensor *t, const Tensor *source)
{
    bool counts =
        source->dtype == DTYPE_BOOL && t == t->storage->base && !t->storage->is_input && !t->storage->twin;

    if (!has_contents(source))
        return contents_bound(cx, contents_forget(cx, t), counts ? INT(0) : NULL, counts ? INT(1) : NULL);
    if (order_matters(cx, t, source))
        return contents_forget(cx, t);
    Copy copy = {snapshot_of(source), t->rank};
    Expr least = tensor_least(source), greatest = tensor_greatest(source);
    contents_define(cx, t, copied_element, arena_copy(&cx->arena, &copy, sizeof copy));
    if (has_formula(t) && !t->storage->contents->under &&
        (t->dtype == source->dtype || t->dtype == DTYPE_INT64))
        contents_bound(cx, t, least, greatest);
    return t;
}

typedef struct {
    const Layout *layout;
    const Expr *elements;
} List;

static Expr listed_element(Context *cx, const void *data, const Expr *index)
{
    const List *list = data;
    Expr position = layout_position(cx, list->layout, INT(0), index);
    gint64 n = expr_small(list->layout->numel);

    if (expr_is_small(position))
        return expr_small(position) >= 0 && expr_small(position) < n ? list->elements[expr_small(position)]
                                                                     : NULL;
    if (n == 0 || n > MAX_ALTERNATIVES || expr_has(position, HAS_INDEX))
        return NULL;

    Expr element = list->elements[0];
    for (gint64 i = 1; i < n; i++) {
        if (!element || !list->elements[i] || expr_type(element) != expr_type(list->elements[i]))
            return NULL;
        element = expr_select(cx, expr_eq(cx, position, INT(i)), list->elements[i], element);
    }
    return element;
}

const Tensor *contents_list(Context *cx, const Tensor *t, const Expr *elements)
{
    if (numel_of(t) == INT(1))
        return contents_fill(cx, t, elements[0]);
    List list = {layout_contiguous(cx, sizes_of(t)), elements};
    return contents_define(cx, t, listed_element, arena_copy(&cx->arena, &list, sizeof list));
}

/* An element that has been computed or read, or a note. It holds wherever the premise does. */
typedef struct {
    const Contents *contents;
    const Layout *layout; /* of the tensor that a note is about */
    Expr position, note, premise;
    const Expr *index; /* the only way to the position for which the value holds; NULL if any will do */
    Expr value;
} Known;

static Known element_key(const Contents *contents, Expr position)
{
    return (Known){.contents = contents, .position = position, .note = INT(NOTE_ELEMENT)};
}

static bool known_matches(const void *record, const void *key)
{
    const Known *a = record, *b = key;

    if (memcmp(a, b, offsetof(Known, index)) != 0)
        return false;
    if (!a->index || !b->index)
        return a->index == b->index;
    return memcmp(a->index, b->index, sizeof(Expr) * (size_t)a->contents->layout->rank) == 0;
}

static TableSlot *find_known(Context *cx, Known *key, Expr premise, guint64 *hash)
{
    key->premise = premise;
    *hash = hash_mix(hash_mix((guintptr)key->contents, (guintptr)key->position), (guintptr)premise);
    return table_find(&cx->elements, &cx->arena, *hash, known_matches, key);
}

static Expr recall(Context *cx, Known key)
{
    guint64 hash;
    const Known *known = find_known(cx, &key, EXPR_TRUE, &hash)->record;

    if (!known && cx->premise != EXPR_TRUE)
        known = find_known(cx, &key, cx->premise, &hash)->record;
    return known ? expr_current(cx, known->value) : NULL;
}

static void remember(Context *cx, Known key, Expr value)
{
    guint64 hash;
    TableSlot *slot = find_known(cx, &key, cx->premise, &hash);

    if (!slot->record && key.index)
        key.index = arena_copy(&cx->arena, key.index, sizeof(Expr) * (size_t)key.contents->layout->rank);
    if (!slot->record)
        table_fill(&cx->elements, slot, hash, arena_copy(&cx->arena, &key, sizeof key));
    ((Known *)slot->record)->value = value;
}

/* Sums and counts do not depend on how the elements are arranged, and for a bool tensor they are the same. */
static Known note_key(Context *cx, const Snapshot *snapshot, Note note)
{
    const Layout *layout = snapshot->layout;

    if (note != NOTE_RUNS && layout_is_dense(cx, layout))
        layout = layout_contiguous(cx, INTS(layout->numel));
    if (note == NOTE_NONZERO && snapshot->dtype == DTYPE_BOOL)
        note = NOTE_SUM;
    return (Known){.contents = snapshot->contents,
                   .layout = layout,
                   .position = snapshot->offset,
                   .note = INT(2 * (note * N_DTYPES + snapshot->dtype) + snapshot->is_negated)};
}

void tensor_note(Context *cx, const Tensor *t, Note note, Expr value)
{
    current_version(cx, t);
    Snapshot snapshot = snapshot_of(t);
    remember(cx, note_key(cx, &snapshot, note), value);
}

Expr snapshot_noted(Context *cx, const Snapshot *snapshot, Note note)
{
    return snapshot->contents ? recall(cx, note_key(cx, snapshot, note)) : NULL;
}

static bool divides_by_formula(Expr quotient)
{
    for (int i = 0; expr_is(quotient, EXPR_SUM) && i < quotient->n; i++)
        if (divides_by_formula(quotient->args[i]))
            return true;
    return expr_is(quotient, EXPR_FLOORDIV) && !expr_is_constant(quotient->args[1]);
}

/* Finds the index of a position in a version's region. Returns the statement that it lies there, or NULL if the
 * region's strides are too tangled to tell. */
static Expr locate(Context *cx, const Contents *contents, Expr position, Expr *index)
{
    const Layout *layout = contents->layout;
    int order[MAX_RANK], n = layout_stride_order(cx, layout, order);
    Expr rest = expr_sub(cx, position, contents->offset), inside = EXPR_TRUE;

    if (n < 0)
        return NULL;
    if (layout->numel == INT(0))
        return EXPR_FALSE;
    for (int d = 0; d < layout->rank; d++)
        index[d] = INT(0);
    for (int i = n - 1; i >= 0; i--) {
        Expr stride = layout->strides[order[i]], last = expr_sub(cx, layout->sizes[order[i]], INT(1));
        Expr extent = i ? expr_mul(cx, layout->strides[order[i - 1]], layout->sizes[order[i - 1]]) : INT(1);
        /* Equal strides leave the order open, and only one order gives an index within the sizes. */
        if (stride != extent && !proves(cx, expr_ge(cx, stride, extent)))
            return NULL;
        /* An empty region's stride may be 0, and a formula has to have a value there too. */
        if (divides_by_formula(expr_floordiv(cx, rest, stride)))
            stride = expr_max(cx, stride, INT(1));
        index[order[i]] = expr_floordiv(cx, rest, stride);
        rest = expr_mod(cx, rest, stride);
        if (contents->under)
            inside = expr_and(cx, inside, expr_between(cx, INT(0), index[order[i]], last));
    }
    return contents->under ? refine(cx, expr_and(cx, inside, expr_eq(cx, rest, INT(0)))) : EXPR_TRUE;
}

static Expr element_at(Context *cx, const Contents *contents, Expr position, const Expr *index);

static bool is_huge(Expr element)
{
    return expr_type(element) == TYPE_INT && expr_is_constant(element) &&
           magnitude(expr_value(element)) > SAFE_MAGNITUDE;
}

static Expr compute_element(Context *cx, const Contents *contents, Expr position, const Expr *index)
{
    Expr located[MAX_RANK], inside = index ? EXPR_TRUE : locate(cx, contents, position, located);
    Expr value = NULL;

    if (!inside)
        return NULL;
    if (inside != EXPR_FALSE) {
        value = contents->element ? contents->element(cx, contents->data, index ? index : located) : NULL;
        value = element_cast(cx, value, contents->dtype);
        if (!value || inside == EXPR_TRUE)
            return value;
    }
    Expr older = contents->under ? element_at(cx, contents->under, position, NULL) : NULL;
    if (!older || !value)
        return older;
    /* Arithmetic on a choice with a huge arm could overflow, also where the other arm is taken. */
    return is_huge(value) || is_huge(older) ? NULL : expr_select(cx, inside, value, older);
}

/* `index` is the position's index in the region if the caller knows it, else NULL. In an arm of a conditional
 * that is not taken it may be out of range, so what it gives is not remembered as the position's element. */
static Expr element_at(Context *cx, const Contents *contents, Expr position, const Expr *index)
{
    Known key = element_key(contents, position);
    Expr value = recall(cx, key);

    if (value || (!contents->element && !contents->under) || cx->element_nesting == MAX_ELEMENT_NESTING)
        return value;
    key.index = index;
    if (index && (value = recall(cx, key)))
        return value;
    cx->element_nesting++;
    value = compute_element(cx, contents, position, index);
    cx->element_nesting--;
    if (!value || expr_weight(value) > MAX_ELEMENT_WEIGHT)
        return NULL;
    remember(cx, key, value);
    return value;
}

/* The element before any lazy negation. */
static Expr stored_element(Context *cx, const Snapshot *snapshot, const Expr *index)
{
    const Contents *contents = snapshot->contents;

    if (!contents || contents->dtype != snapshot->dtype)
        return NULL;
    if (contents->element == filled_element && !contents->under)
        return element_cast(cx, expr_current(cx, (Expr)contents->data), contents->dtype);
    if (snapshot->is_tentative)
        return NULL;
    bool same_region = contents->layout == snapshot->layout && contents->offset == snapshot->offset;
    return element_at(cx, contents, layout_position(cx, snapshot->layout, snapshot->offset, index),
                      same_region ? index : NULL);
}

Expr snapshot_element(Context *cx, const Snapshot *snapshot, const Expr *index)
{
    Expr element = stored_element(cx, snapshot, index);

    return snapshot->is_negated ? element_apply(cx, ELEMENT_NEG, snapshot->dtype, element, NULL) : element;
}

Expr snapshot_broadcast_element(Context *cx, const Snapshot *snapshot, const Expr *index, int rank)
{
    const Layout *layout = snapshot->layout;
    Expr own[MAX_RANK];

    /* Clamping leaves an index that fits, and sends any index into a dimension of length 1 to 0. */
    for (int d = 0; d < layout->rank; d++) {
        int from = d + rank - layout->rank;
        own[d] = from < 0 ? INT(0) : expr_min(cx, index[from], expr_sub(cx, layout->sizes[d], INT(1)));
    }
    return snapshot_element(cx, snapshot, own);
}

typedef struct {
    Context *cx;
    const Snapshot *snapshot;
    const Expr *index;
    Expr value;
} Peek;

static void peek(void *data)
{
    Peek *request = data;
    request->value = snapshot_element(request->cx, request->snapshot, request->index);
}

Expr contents_peek(Context *cx, const Snapshot *snapshot, const Expr *index)
{
    Peek request = {cx, snapshot, index, NULL};
    guint32 nesting = cx->element_nesting;

    if (snapshot->contents && !trap_run(&cx->trap, peek, &request, NULL))
        cx->element_nesting = nesting;
    return request.value;
}

Expr tensor_peek(Context *cx, const Tensor *t)
{
    Snapshot snapshot = snapshot_of(t);
    Expr origin[MAX_RANK];

    for (int d = 0; d < t->rank; d++)
        origin[d] = INT(0);
    return contents_peek(cx, &snapshot, origin);
}

void tensor_learn(Context *cx, const Tensor *t, Expr value)
{
    const Contents *contents = current_version(cx, t);
    Expr index[MAX_RANK];

    if (t->is_negated)
        value = element_apply(cx, ELEMENT_NEG, t->dtype, value, NULL);
    if (contents->dtype != t->dtype || t->is_tentative || !value)
        return;
    remember(cx, element_key(contents, t->offset), value);
    /* Also under the oldest version that the element has not changed since, so that all later ones see it. */
    while (contents->under && locate(cx, contents, t->offset, index) == EXPR_FALSE)
        contents = contents->under;
    remember(cx, element_key(contents, t->offset), value);
    if (contents->sum_of)
        remember(cx, note_key(cx, contents->sum_of, NOTE_SUM), value);
}

Expr tensor_read(Context *cx, const Tensor *t)
{
    Expr value = tensor_peek(cx, t), least = tensor_least(t), greatest = tensor_greatest(t);

    if (value)
        return value;
    if (element_type(t->dtype) == TYPE_INT)
        value = symbol_new_size(cx, least ? least : expr_int(cx, dtype_min(t->dtype)),
                                greatest ? greatest : expr_int(cx, dtype_max(t->dtype)));
    else
        value = symbol_new_value(cx, element_type(t->dtype), RANGE_ALL);
    tensor_learn(cx, t, value);
    return value;
}
