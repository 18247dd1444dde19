#include "interp/recall.h"

#include "graph/alike.h"

enum { MAX_ITEMS = 8 };

/* All that a rule can see of a tensor without contents. Looks are interned, so a key has one word for each. */
typedef struct {
    const Layout *layout, *base_layout;
    Expr offset;
    Doubts doubts;
    DType dtype, base_dtype;
    Device device;
    bool is_base, is_input;
    guint8 flags;
} Look;

typedef struct {
    Propagation *propagation;
    const Likeness *likenesses;
    Value *values;      /* the frame's */
    const Look **looks; /* of those, where that is known */
    Table interned, kept;
} Recall;

/* Of the context. From one node of a graph to the next, all that is counted only grows. */
typedef struct {
    guint64 n_changes;
    Doubts format_doubts;
} State;

/* What a node refers to, in order. */
typedef struct {
    int first_alike, n;
    guint64 hash;
    State state;
    const void *words[MAX_ALIKE_USES];     /* a Look or an Expr */
    const Tensor *tensors[MAX_ALIKE_USES]; /* NULL for a number */
} Operands;

enum { OWN_STORAGE = -1 };

/* A tensor in a result, or another value. */
typedef struct {
    Value value;
    int operand;     /* whose storage it lies in, or OWN_STORAGE */
    bool is_operand; /* it is that very tensor */
    const Look *look;
    Storage storage;
    Tensor tensor, base;
} Item;

typedef struct {
    int first_alike;
    int n_items; /* -1 for a single one that is in no list */
    State state;
    const void **words;
    Item items[];
} Kept;

/* Keys */

static inline State state_of(const Context *cx)
{
    return (State){(guint64)cx->epoch + cx->n_layout_changes + cx->conditions->len + cx->symbols->len,
                   cx->format_doubts};
}

static inline bool states_are_equal(State a, State b)
{
    return a.n_changes == b.n_changes && a.format_doubts == b.format_doubts;
}

static inline bool is_plain(const Tensor *t)
{
    return !t->storage->contents && !t->storage->twin && !t->storage->batch && !t->successor;
}

static inline guint8 flags_of(const Tensor *t)
{
    return t->is_wrapped | t->is_conjugated << 1 | t->is_negated << 2 | t->is_tentative << 3 |
           t->may_be_expanded << 4 | t->is_packed << 5;
}

static inline bool is_look_of(const void *record, const void *tensor)
{
    const Look *look = record;
    const Tensor *t = tensor, *base = t->storage->base;

    return look->layout == t->layout && look->offset == t->offset && look->doubts == t->doubts &&
           look->dtype == t->dtype && device_equal(look->device, t->device) && look->flags == flags_of(t) &&
           look->is_input == t->storage->is_input && look->is_base == (t == base) &&
           (t == base || (look->base_layout == base->layout && look->base_dtype == base->dtype));
}

static const Look *look_of(Recall *recall, const Tensor *t)
{
    Arena *arena = &recall->propagation->cx->arena;
    const Tensor *base = t->storage->base;
    guint64 hash =
        hash_mix((guintptr)t->layout + (guintptr)base->layout * 3, (guintptr)t->offset + t->doubts * 5);
    TableSlot *slot = table_find(&recall->interned, arena, hash, is_look_of, t);

    if (slot->record)
        return slot->record;

    Look *look = arena_new(arena, Look, 1);

    *look = (Look){.layout = t->layout,
                   .base_layout = base->layout,
                   .offset = t->offset,
                   .doubts = t->doubts,
                   .dtype = t->dtype,
                   .base_dtype = base->dtype,
                   .device = t->device,
                   .is_base = t == base,
                   .is_input = t->storage->is_input,
                   .flags = flags_of(t)};
    table_fill(&recall->interned, slot, hash, look);
    return look;
}

/* Weights mostly look like the first of their kind. */
G_GNUC_NO_INLINE static const Look *look_at_node(Recall *recall, int node, const Tensor *current)
{
    int first = recall->likenesses[node].first;
    const Look *look = first == UNIQUE ? NULL : recall->looks[first];

    look = look && is_look_of(look, current) ? look : look_of(recall, current);
    recall->looks[node] = current == recall->values[node].tensor ? look : NULL;
    return look;
}

/* False for operands that no key describes. */
static inline bool gather(Recall *recall, const Likeness *likeness, Operands *operands)
{
    Context *cx = recall->propagation->cx;
    guint64 hash = (guint64)likeness->first;
    int n = likeness->n_uses;

    for (int i = 0; i < n; i++) {
        int node = likeness->uses[i];
        Value value = recall->values[node];
        const Tensor *t = value.kind == VALUE_TENSOR ? tensor_current(cx, value.tensor) : NULL;
        const Look *look = recall->looks[node];

        if (t ? !is_plain(t) : value.kind != VALUE_NUMBER)
            return false;
        for (int j = 0; t && j < i; j++)
            if (operands->tensors[j] && operands->tensors[j]->storage == t->storage)
                return false;
        if (t && (!look || t != value.tensor || look->is_input != t->storage->is_input))
            look = look_at_node(recall, node, t);
        operands->tensors[i] = t;
        operands->words[i] = t ? (const void *)look : value.number;
        hash = hash * 31 + (guintptr)operands->words[i];
    }
    operands->first_alike = likeness->first;
    operands->n = n;
    operands->hash = hash_mix(0, hash);
    operands->state = state_of(cx);
    return true;
}

/* The state is left out, so that a new result takes the place of an outdated one. */
static inline bool is_kept_for(const void *record, const void *key)
{
    const Kept *kept = record;
    const Operands *operands = key;

    if (kept->first_alike != operands->first_alike)
        return false;
    for (int i = 0; i < operands->n; i++)
        if (kept->words[i] != operands->words[i])
            return false;
    return true;
}

/* Keeping */

/* `earlier` has the items before it, with none of which it may share a new storage. */
static bool describe_item(Recall *recall, const Operands *operands, Value value, const Item *earlier,
                          Item *item)
{
    item->value = value;
    item->look = NULL;
    if (value.kind != VALUE_TENSOR)
        return value.kind == VALUE_NONE || value.kind == VALUE_NUMBER;

    const Tensor *t = value.tensor;

    item->operand = OWN_STORAGE;
    for (int i = 0; i < operands->n; i++)
        if (operands->tensors[i] && t->storage == operands->tensors[i]->storage)
            item->operand = i;
    for (; earlier < item; earlier++)
        if (earlier->value.kind == VALUE_TENSOR &&
            (earlier->value.tensor == t ||
             (item->operand == OWN_STORAGE && earlier->tensor.storage == t->storage)))
            return false;
    item->is_operand = item->operand != OWN_STORAGE && t == operands->tensors[item->operand];
    item->look = look_of(recall, t);
    item->tensor = *t;
    item->storage = *t->storage;
    item->base = *t->storage->base;
    /* A rule may give an operand's base, which no copy could stand for. */
    return is_plain(t) && !t->is_wrapped &&
           (item->operand == OWN_STORAGE ? !item->base.successor : item->is_operand || !item->look->is_base);
}

/* NULL if it cannot be copied. */
static Kept *keep(Recall *recall, const Operands *operands, Value result)
{
    Arena *arena = &recall->propagation->cx->arena;
    bool is_list = result.kind == VALUE_LIST;
    int n = is_list ? result.n : 1;

    if (n > MAX_ITEMS)
        return NULL;

    Kept *kept = arena_alloc(arena, sizeof *kept + sizeof(Item) * (size_t)n);

    *kept = (Kept){.first_alike = operands->first_alike,
                   .n_items = is_list ? n : -1,
                   .state = operands->state,
                   .words = arena_copy(arena, operands->words, sizeof(void *) * (size_t)operands->n)};
    for (int i = 0; i < n; i++)
        if (!describe_item(recall, operands, is_list ? result.items[i] : result, kept->items, &kept->items[i]))
            return NULL;
    return kept;
}

static bool are_unchanged(const Operands *operands)
{
    for (int i = 0; i < operands->n; i++) {
        const Tensor *t = operands->tensors[i];

        if (t && (!is_plain(t) || t->storage->is_input != ((const Look *)operands->words[i])->is_input))
            return false;
    }
    return true;
}

G_GNUC_NO_INLINE static Value run_and_keep(Recall *recall, const Node *node, const Operands *operands,
                                           TableSlot *slot)
{
    /* A program that seldom repeats itself should not pay for this in memory. */
    enum { MAX_KEPT = 1 << 12 };
    const Context *cx = recall->propagation->cx;
    const void *guesses = cx->guesses, *identities = cx->identities, *lapses = cx->lapses;
    Value result = node_run(recall->propagation, node);
    bool is_pure = states_are_equal(state_of(cx), operands->state) && cx->guesses == guesses &&
                   cx->identities == identities && cx->lapses == lapses && are_unchanged(operands);
    Kept *kept = is_pure && recall->kept.count < MAX_KEPT ? keep(recall, operands, result) : NULL;

    if (kept && slot->record)
        slot->record = kept;
    else if (kept)
        table_fill(&recall->kept, slot, operands->hash, kept);
    return result;
}

/* Copying */

static inline Value copy_item(Context *cx, const Item *item, const Operands *operands)
{
    if (item->value.kind != VALUE_TENSOR)
        return item->value;
    if (item->is_operand)
        return tensor_value(operands->tensors[item->operand]);

    Tensor *t = arena_new(&cx->arena, Tensor, 1);

    *t = item->tensor;
    if (item->operand != OWN_STORAGE) {
        t->storage = operands->tensors[item->operand]->storage;
        return tensor_value(t);
    }

    Tensor *base = item->look->is_base ? t : arena_copy(&cx->arena, &item->base, sizeof item->base);

    t->storage = base->storage = arena_new(&cx->arena, Storage, 1);
    *t->storage = item->storage;
    t->storage->base = base;
    return tensor_value(t);
}

static Value copy_list(Context *cx, const Kept *kept, const Operands *operands)
{
    Value *items = arena_new(&cx->arena, Value, kept->n_items);

    for (int i = 0; i < kept->n_items; i++)
        items[i] = copy_item(cx, &kept->items[i], operands);
    return list_value(items, kept->n_items);
}

/* The pass */

/* Modes are no part of a key. */
static inline bool has_modes(const Propagation *propagation)
{
    static const Modes none;

    return propagation->vmap || memcmp(&propagation->modes, &none, sizeof none) != 0;
}

static inline Value recall_or_run(Recall *recall, const Node *node, int index)
{
    Context *cx = recall->propagation->cx;
    Operands operands;

    cx->subject = node;
    if (!gather(recall, &recall->likenesses[index], &operands))
        return node_run(recall->propagation, node);

    TableSlot *slot = table_find(&recall->kept, &cx->arena, operands.hash, is_kept_for, &operands);
    const Kept *kept = slot->record;

    if (!kept || !states_are_equal(kept->state, operands.state))
        return run_and_keep(recall, node, &operands, slot);
    if (kept->n_items >= 0)
        return copy_list(cx, kept, &operands);
    recall->looks[index] = kept->items->look;
    return copy_item(cx, kept->items, &operands);
}

void recall_run_nodes(Propagation *propagation)
{
    Frame *frame = propagation->current;
    const Graph *graph = frame->graph;
    Recall recall = {.propagation = propagation,
                     .likenesses = graph->likenesses,
                     .values = frame->values,
                     .looks = arena_new0(&propagation->cx->arena, const Look *, graph->n_nodes)};

    /* An input has no uses, and a call that has none is not worth recalling. */
    for (int i = 0; i < graph->n_nodes; frame->n_done = ++i) {
        if (recall.likenesses[i].n_uses > 0 && !has_modes(propagation))
            recall.values[i] = recall_or_run(&recall, &graph->nodes[i], i);
        else if (graph->nodes[i].op)
            recall.values[i] = node_run(propagation, &graph->nodes[i]);
    }
}
