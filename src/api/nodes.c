/* Listing a program's nodes. The list is a copy that the context owns, so it outlives any change to the
 * program.
 */
#include "api/program.h"

#include "ops/bind.h"

/* An argument that refers to a node is an object whose string is this name. */
typedef struct {
    const SymshapeNode *node;
    char name[];
} Reference;

typedef struct {
    SymshapeContext *context;
    Arena *arena;
    Propagation *propagation;
    GHashTable *listed; /* Graph -> its first SymshapeNode */
} Listing;

static const SymshapeNode *list_graph(const Listing *listing, const Graph *graph);

static Value reference_to(const Listing *listing, const SymshapeNode *node, const char *name)
{
    size_t size = strlen(name) + 1;
    Reference *reference = arena_alloc(listing->arena, sizeof *reference + size);

    reference->node = node;
    return (Value){VALUE_OBJECT, OBJECT_IS_NODE, .string = memcpy(reference->name, name, size)};
}

const SymshapeNode *symshape_node_of(const SymshapeValue *argument)
{
    if (symshape_kind(argument) != SYMSHAPE_OTHER || argument->value.kind != VALUE_OBJECT ||
        argument->value.n != OBJECT_IS_NODE)
        return NULL;
    return ((const Reference *)(const void *)(argument->value.string - offsetof(Reference, name)))->node;
}

static Value copy_operand(const Listing *listing, const SymshapeNode *nodes, Value operand)
{
    switch (operand.kind) {
    case VALUE_REF: return reference_to(listing, &nodes[operand.n], nodes[operand.n].name);
    case VALUE_GRAPH: return reference_to(listing, list_graph(listing, operand.graph), operand.graph->name);
    case VALUE_STRING:
    case VALUE_OBJECT: return (Value){operand.kind, .string = arena_strdup(listing->arena, operand.string)};
    case VALUE_COMPLEX:
        return (Value){VALUE_COMPLEX, .parts = arena_copy(listing->arena, operand.parts, 2 * sizeof(double))};
    default: break;
    }
    if (!value_has_items(operand) && operand.kind != VALUE_INTS)
        return operand_resolve(listing->context->cx, operand, NULL);

    Value *items = arena_new(listing->arena, Value, operand.n);

    for (int i = 0; i < operand.n; i++)
        items[i] = copy_operand(listing, nodes, value_item(operand, i));
    return (Value){operand.kind == VALUE_INTS ? VALUE_LIST : operand.kind, operand.n, .items = items};
}

typedef struct {
    SymshapeValue **args;
    const char **keywords;
} Room;

static Room make_room(const Listing *listing, SymshapeNode *listed, int n)
{
    Room room = {arena_new(listing->arena, SymshapeValue *, n), arena_new0(listing->arena, const char *, n)};

    listed->args = room.args;
    listed->keywords = room.keywords;
    return room;
}

static void list_operands(const Listing *listing, const SymshapeNode *nodes, SymshapeNode *listed,
                          Value operands)
{
    Room room = make_room(listing, listed, operands.n);

    for (int i = 0; i < operands.n; i++)
        room.args[listed->count++] =
            api_value(listing->context, copy_operand(listing, nodes, value_item(operands, i)), NONE);
}

/* Those that were given. One goes by position if all before it do. */
static void list_arguments(const Listing *listing, const SymshapeNode *nodes, SymshapeNode *listed,
                           const Node *node)
{
    const Schema *schema = &node->op->schema;
    Room room = make_room(listing, listed, schema->n_params);
    bool by_position = true;

    for (int i = 0; i < schema->n_params; i++) {
        by_position &= node->given >> i & 1 && !schema->params[i].is_keyword_only;
        if (!(node->given >> i & 1))
            continue;
        room.keywords[listed->count] =
            by_position ? NULL : arena_strdup(listing->arena, schema->params[i].name);
        room.args[listed->count++] =
            api_value(listing->context, copy_operand(listing, nodes, node->args[i]), NONE);
    }
}

static bool is_stored(const Listing *listing, const Graph *graph, const Node *node)
{
    return !node->op && graph == listing->propagation->program->graph && !input_is_given(node->input);
}

static const char *annotation_of(const Listing *listing, const Graph *graph, int node)
{
    g_autoptr(GString) text = g_string_new(NULL);

    propagation_annotate(text, graph, node, listing->propagation);
    return arena_strdup(listing->arena, text->str);
}

static const SymshapeNode *list_graph(const Listing *listing, const Graph *graph)
{
    SymshapeNode *nodes = g_hash_table_lookup(listing->listed, graph);

    if (nodes)
        return nodes;
    nodes = arena_new(listing->arena, SymshapeNode, graph->n_nodes + 1);
    g_hash_table_insert(listing->listed, (Graph *)graph, nodes);
    for (int i = 0; i < graph->n_nodes; i++) {
        const Node *node = &graph->nodes[i];
        const char *target = node->op ? node->op->label : is_stored(listing, graph, node) ? "stored" : "input";

        nodes[i] = (SymshapeNode){.next = &nodes[i + 1],
                                  .name = arena_strdup(listing->arena, node->name),
                                  .target = arena_strdup(listing->arena, target),
                                  .annotation = annotation_of(listing, graph, i)};
        if (node->op && operator_is_unknown(node->op))
            list_operands(listing, nodes, &nodes[i], node->args[0]);
        else if (node->op)
            list_arguments(listing, nodes, &nodes[i], node);
        else if (is_stored(listing, graph, node) && node->input->kind == INPUT_LITERAL)
            list_operands(listing, nodes, &nodes[i], list_value(&node->input->literal, 1));
    }
    nodes[graph->n_nodes] = (SymshapeNode){.name = "output", .target = "output", .annotation = ""};
    list_operands(listing, nodes, &nodes[graph->n_nodes], graph->outputs);
    return nodes;
}

const SymshapeNode *symshape_program_nodes(SymshapeProgram *program)
{
    g_autoptr(Turn) context = program_take_turn(program);

    if (!context)
        return NULL;

    Options options = program_options(program);
    g_autoptr(Propagation) propagation = propagate(program->program, &options);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    Listing listing = {
        .context = context, .arena = &context->handles, .propagation = propagation, .listed = listed};

    return list_graph(&listing, program->program->graph);
}
