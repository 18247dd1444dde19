#include "graph/alike.h"

#include "base/table.h"

/* Literals */

static guint64 hash_operand(guint64 hash, Value operand)
{
    bool is_number = operand.kind == VALUE_NUMBER || operand.kind == VALUE_REAL || operand.kind == VALUE_WIDE;

    hash = hash_mix(hash, is_number ? (guint64)operand.wide : operand.kind);
    for (int i = 0; (value_has_items(operand) || operand.kind == VALUE_INTS) && i < operand.n; i++)
        hash = hash_operand(hash, value_item(operand, i));
    return hash;
}

static bool operands_are_alike(Value a, Value b)
{
    if (a.kind != b.kind)
        return false;
    switch (a.kind) {
    case VALUE_NONE:
    case VALUE_STRIDED:
    case VALUE_ELLIPSIS:
    case VALUE_REF: return true;
    case VALUE_NUMBER: return a.number == b.number;
    case VALUE_REAL: /* by its bits */
    case VALUE_WIDE: return a.wide == b.wide;
    case VALUE_STRING: return strcmp(a.string, b.string) == 0;
    case VALUE_DTYPE: return a.dtype == b.dtype;
    case VALUE_DEVICE: return device_equal(a.device, b.device);
    case VALUE_FORMAT: return a.format == b.format;
    case VALUE_INTS:
    case VALUE_LIST:
    case VALUE_SLICE:
        for (int i = 0; a.n == b.n && i < a.n; i++)
            if (!operands_are_alike(value_item(a, i), value_item(b, i)))
                return false;
        return a.n == b.n;
    default: return false;
    }
}

/* Inputs */

static bool formulas_are_equal(const Formula *a, const Formula *b)
{
    if (!a || !b)
        return a == b;
    return a->kind == b->kind && a->op == b->op && a->value == b->value && formulas_are_equal(a->a, b->a) &&
           formulas_are_equal(a->b, b->b) && formulas_are_equal(a->c, b->c);
}

static bool inputs_are_alike(const Input *a, const Input *b)
{
    if (a->rank != b->rank || !a->strides != !b->strides)
        return false;
    for (int d = 0; d < a->rank; d++)
        if (!formulas_are_equal(&a->sizes[d], &b->sizes[d]) ||
            (a->strides && !formulas_are_equal(&a->strides[d], &b->strides[d])))
            return false;
    return formulas_are_equal(&a->offset, &b->offset);
}

/* Nodes */

/* A rule from outside the engine may do anything. A call without tensors is cheap, or makes contents. */
static bool can_be_alike(const Node *node)
{
    if (!node->op)
        return node->input && node->input->kind == INPUT_TENSOR;
    return node->op->row && !(node->op->row->flags & (IS_FOREIGN | IS_BORROWED)) && node->op->tensor_params &&
           !node->fault && !node->example;
}

static guint64 hash_node(const Node *node)
{
    guint64 hash = (guintptr)node->op;

    for (int i = 0; node->op && i < node->op->schema.n_params; i++)
        hash = hash_operand(hash, node->args[i]);
    for (int d = 0; !node->op && d < node->input->rank; d++)
        hash = hash_mix(hash, (guint64)node->input->sizes[d].value);
    return hash;
}

static bool nodes_are_alike(const void *first, const void *second)
{
    const Node *a = first, *b = second;

    if (!a->op || !b->op)
        return a->op == b->op && inputs_are_alike(a->input, b->input);
    for (int i = 0; a->op == b->op && i < a->op->schema.n_params; i++)
        if (!operands_are_alike(a->args[i], b->args[i]))
            return false;
    return a->op == b->op && a->n_unpacked == b->n_unpacked && a->item_use == b->item_use &&
           a->guard_kind == b->guard_kind;
}

typedef struct {
    int n;
    int at[MAX_ALIKE_USES];
} Uses;

static void note_use(Value operand, const Param *param, void *data)
{
    Uses *uses = data;

    if (operand.kind == VALUE_REF && uses->n++ < MAX_ALIKE_USES)
        uses->at[uses->n - 1] = operand.n;
}

static void list_uses(Arena *arena, const Node *node, Likeness *likeness)
{
    Uses uses = {0};

    node_visit_operands(node, note_use, &uses);
    if (uses.n > MAX_ALIKE_USES) {
        likeness->first = UNIQUE;
        return;
    }
    likeness->n_uses = uses.n;
    likeness->uses = arena_copy(arena, uses.at, sizeof(int) * (size_t)uses.n);
}

const Likeness *nodes_find_alike(Arena *arena, const Node *nodes, int n)
{
    /* This bounds the time for a file whose nodes all have one hash. */
    enum { MAX_KINDS = 1 << 10 };
    Likeness *likenesses = arena_new(arena, Likeness, n);
    g_auto(Arena) scratch = {0};
    Table kinds = {0};

    for (int i = 0; i < n; i++) {
        likenesses[i] = (Likeness){.first = UNIQUE};
        if (!can_be_alike(&nodes[i]))
            continue;

        guint64 hash = hash_node(&nodes[i]);
        TableSlot *slot = table_find(&kinds, &scratch, hash, nodes_are_alike, &nodes[i]);

        if (slot->record) {
            int first = (int)((const Node *)slot->record - nodes);

            likenesses[i].first = likenesses[first].first = first;
        } else if (kinds.count < MAX_KINDS) {
            table_fill(&kinds, slot, hash, (Node *)&nodes[i]);
        }
    }
    for (int i = 0; i < n; i++)
        if (likenesses[i].first != UNIQUE)
            list_uses(arena, &nodes[i], &likenesses[i]);
    return likenesses;
}
