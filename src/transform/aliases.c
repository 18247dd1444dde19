#include "transform/aliases.h"

int aliases_root(const Aliases *aliases, int object)
{
    while (aliases->of[object].parent >= 0)
        object = aliases->of[object].parent;
    return object;
}

bool aliases_descend(const Aliases *aliases, int object, int ancestor)
{
    while (object > ancestor)
        object = aliases->of[object].parent;
    return object == ancestor;
}

int aliases_current(const Aliases *aliases, const int *current, int node)
{
    int object = aliases->of[node].object;

    while (current[object] != object)
        object = current[object];
    return object;
}

void aliases_note_replacement(const Aliases *aliases, int *current, int node)
{
    const Operator *op = aliases->frame->graph->nodes[node].op;

    current[node] = node;
    if (op && op->form == FORM_IN_PLACE_VIEW && aliases->of[node].parent >= 0)
        current[aliases->of[node].parent] = node;
}

typedef struct {
    Aliases aliases;
    int *current;
    int node;
} Sweep;

static void note_read(Value operand, const Param *param, void *data)
{
    Sweep *sweep = data;

    if (operand.kind == VALUE_REF)
        sweep->aliases.of[aliases_current(&sweep->aliases, sweep->current, operand.n)].last_read = sweep->node;
}

typedef struct {
    const Frame *frame;
    const Tensor *result;
    int found;
    bool is_written;
} Search;

/* Of several operands in the result's storage, one that is written to is the one that is given back. */
static void match_storage(Value operand, const Param *param, void *data)
{
    Search *search = data;
    Value value = operand.kind == VALUE_REF ? search->frame->values[operand.n] : NONE;

    if (value.kind == VALUE_TENSOR && value.tensor->storage == search->result->storage &&
        (search->found < 0 || (param->is_written && !search->is_written))) {
        search->found = operand.n;
        search->is_written = param->is_written;
    }
}

static void place(Sweep *sweep)
{
    const Frame *frame = sweep->aliases.frame;
    const Node *node = &frame->graph->nodes[sweep->node];
    Alias *alias = &sweep->aliases.of[sweep->node];
    bool is_item = node_is(node, INTRINSIC_GETITEM) && node->args[0].kind == VALUE_REF;
    int maker = is_item ? node->args[0].n : sweep->node;
    const Node *call = &frame->graph->nodes[maker];

    *alias =
        (Alias){.object = sweep->node, .parent = -1, .maker = maker, .source = -1, .last_read = sweep->node};
    if (frame->values[sweep->node].kind != VALUE_TENSOR || !call->op || call->op->form == FORM_HIGHER_ORDER)
        return;

    Search search = {.frame = frame, .result = frame->values[sweep->node].tensor, .found = -1};

    node_visit_operands(call, match_storage, &search);
    if (search.found < 0)
        return;
    alias->source = search.found;
    if (node_is(node, INTRINSIC_IDENTITY) || (search.is_written && call->op->form != FORM_IN_PLACE_VIEW))
        alias->object = aliases_current(&sweep->aliases, sweep->current, search.found);
    else
        alias->parent = aliases_current(&sweep->aliases, sweep->current, search.found);
}

/* A call such as sym_size only looks at a tensor's metadata. */
static bool reads_elements(const Node *node)
{
    return node->op && !(node->op->row && node->op->row->flags & NO_KERNEL && node->op->tensor_params);
}

Aliases aliases_find(Context *cx, const Frame *frame)
{
    const Graph *graph = frame->graph;
    Sweep sweep = {.aliases = {.frame = frame, .of = arena_new(&cx->arena, Alias, graph->n_nodes)},
                   .current = arena_new(&cx->arena, int, graph->n_nodes)};

    for (; sweep.node < graph->n_nodes; sweep.node++) {
        if (reads_elements(&graph->nodes[sweep.node]))
            node_visit_operands(&graph->nodes[sweep.node], note_read, &sweep);
        place(&sweep);
        aliases_note_replacement(&sweep.aliases, sweep.current, sweep.node);
    }
    operand_visit(graph->outputs, NULL, note_read, &sweep);
    return sweep.aliases;
}
