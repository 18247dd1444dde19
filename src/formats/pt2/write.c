/* The old JSON is edited, not made anew, so whatever this reader does not understand stays as it was. */
#include "formats/pt2/write.h"

#include "expr/symbol.h"
#include "formats/archive.h"
#include "formats/pt2/model.h"
#include "ops/python_operators.h"
#include "syntax/python.h"
#include "syntax/sympy.h"

#include <math.h>

/* The keys that one graph has added to an editor's `known` and `bound`. */
typedef struct {
    GPtrArray *numbers, *symbols;
} Learned;

typedef struct {
    Arena arena;
    ValuesOf values_of;
    void *data;
    GHashTable *declarations; /* a symbol's name -> its "Symbol('s0', ...)" in the old JSON */
    GHashTable *known;        /* Expr -> its sympy text in the old JSON */
    GHashTable *bound;        /* the unbacked symbols that a value of this graph or an enclosing one defines */
    Learned learned;
    Json *ranges; /* the range constraints */
    int next_unbacked;
    GString *text;
    const Node *unwritable; /* one whose arguments could not all be written */
} Editor;

/* One graph being edited. */
typedef struct {
    Editor *editor;
    const Graph *graph;
    const Value *values;
    Json *json;
    GHashTable *records; /* a value's name -> its old record */
} Edit;

/* The archive schema's keys for each type of number. */
static const struct {
    const char *symbolic; /* of an argument that names a value */
    const char *table;    /* of a graph's records */
} number_keys[] = {
    [TYPE_INT] = {.symbolic = "as_sym_int", .table = "sym_int_values"},
    [TYPE_BOOL] = {.symbolic = "as_sym_bool", .table = "sym_bool_values"},
    [TYPE_FLOAT] = {.symbolic = "as_sym_float", .table = "sym_float_values"},
};

static const char *const record_tables[] = {"tensor_values", "sym_int_values", "sym_bool_values",
                                            "sym_float_values"};

/* The archive schema's ArgumentKind. */
enum { POSITIONAL_ARGUMENT = 1, KEYWORD_ARGUMENT = 2 };

/* Literals */

static Json *int_literal(Arena *arena, gint64 value)
{
    return json_new_variant(arena, "as_int", json_new_integer(arena, value));
}

static Json *bool_literal(Arena *arena, bool value)
{
    return json_new_variant(arena, "as_bool", json_new(arena, value ? JSON_TRUE : JSON_FALSE));
}

static Json *float_literal(Arena *arena, double value)
{
    const char *infinity = value > 0 ? "Infinity" : "-Infinity";
    const char *if_not_finite = isnan(value) ? "NaN" : infinity;

    return json_new_variant(arena, "as_float",
                            isfinite(value) ? json_new_real(arena, value)
                                            : json_new_string(arena, if_not_finite));
}

static Json *literal(Arena *arena, Expr constant)
{
    switch (expr_type(constant)) {
    case TYPE_INT: return int_literal(arena, expr_value(constant));
    case TYPE_BOOL: return bool_literal(arena, constant == EXPR_TRUE);
    default: return float_literal(arena, constant->real);
    }
}

/* Records of values */

/* Maps the name of each symbol in the formulas under `json` to its first declaration. */
static void collect_declarations(Arena *arena, const Json *json, GHashTable *declarations)
{
    static const char opening[] = "Symbol('";
    const char *text = json_string(json);

    while (text && (text = strstr(text, opening))) {
        const char *name = text + strlen(opening), *closing = strchr(name, ')');

        if (!closing)
            break;

        char *key = arena_strndup(arena, name, strcspn(name, "')"));

        if (!g_hash_table_contains(declarations, key))
            g_hash_table_insert(declarations, key, arena_strndup(arena, text, (size_t)(closing + 1 - text)));
        text = closing;
    }
    FOR_EACH_ITEM (item, json)
        collect_declarations(arena, item, declarations);
}

/* A symbol's assumptions are part of its identity, so an input's is declared as it was. */
static void learn_input_symbols(Editor *editor, Expr e)
{
    if (!expr_is_node(e) || g_hash_table_contains(editor->known, e))
        return;
    for (int i = 0; i < e->n; i++)
        learn_input_symbols(editor, e->args[i]);

    if (e->kind != EXPR_SYMBOL || e->symbol->origin != ORIGIN_INPUT)
        return;

    const char *exported = arena_printf(&editor->arena, EXPORTED_PREFIX "%s", e->symbol->name);
    char *declaration = g_hash_table_lookup(editor->declarations, exported);

    if (!declaration)
        declaration = g_hash_table_lookup(editor->declarations, e->symbol->name);
    if (declaration)
        g_hash_table_insert(editor->known, e, declaration);
}

/* PyTorch tells an unbacked symbol by its name, and gives no formula that has one a hint. */
static bool has_unbacked_symbol(const char *formula)
{
    return strstr(formula, "Symbol('u") || strstr(formula, "Symbol('zuf");
}

/* PyTorch only loads an unbacked symbol that some value defines, by being that symbol or `Eq(u0, 1)`. Notes
 * the one that the formula defines, and returns false if it uses one that nothing does. */
static bool bind_symbols(Editor *editor, const char *formula)
{
    g_autoptr(GHashTable) symbols = g_hash_table_new(g_str_hash, g_str_equal);
    bool defines = g_regex_match_simple(
        "^(Symbol\\([^()]*\\)|Equality\\(Symbol\\([^()]*\\), Integer\\(1\\)\\))$", formula, G_REGEX_RAW, 0);
    GHashTableIter iterator;
    void *name, *declaration;

    collect_declarations(&editor->arena, json_new_string(&editor->arena, formula), symbols);
    for (g_hash_table_iter_init(&iterator, symbols); g_hash_table_iter_next(&iterator, &name, &declaration);) {
        if (!has_unbacked_symbol(declaration) || g_hash_table_contains(editor->bound, name))
            continue;
        if (!defines)
            return false;
        g_hash_table_add(editor->bound, name);
        g_ptr_array_add(editor->learned.symbols, name);
    }
    return true;
}

static const char *new_unbacked_symbol(Editor *editor, ExprType type)
{
    Arena *arena = &editor->arena;
    const char *name;

    do
        name = arena_printf(arena, type == TYPE_FLOAT ? "zuf%d" : "u%d", editor->next_unbacked++);
    while (g_hash_table_contains(editor->declarations, name) || json_get(editor->ranges, name));
    if (type == TYPE_FLOAT)
        return arena_printf(arena, "Symbol('%s')", name);

    Json *range = json_new(arena, JSON_OBJECT);

    json_append(range, "min_val", json_new(arena, JSON_NULL));
    json_append(range, "max_val", json_new(arena, JSON_NULL));
    if (editor->ranges && editor->ranges->kind == JSON_OBJECT)
        json_append(editor->ranges, name, range);
    return arena_printf(arena,
                        type == TYPE_BOOL ? "Equality(Symbol('%s', integer=True), Integer(1))"
                                          : "Symbol('%s', integer=True)",
                        name);
}

/* For a number that has no formula over the symbols that the archive defines. */
static const char *name_number(Editor *editor, Expr e, const char *old_text)
{
    const char *text = old_text;

    if (!text || !bind_symbols(editor, text))
        bind_symbols(editor, text = new_unbacked_symbol(editor, expr_type(e)));
    g_hash_table_insert(editor->known, e, (char *)text);
    g_ptr_array_add(editor->learned.numbers, e);
    return text;
}

/* The record of a number: its formula if sympy has one for it, and else the old record or a new symbol. */
static Json *number_record(Editor *editor, Expr e, Json *old)
{
    Arena *arena = &editor->arena;
    const char *old_text = json_string(json_get(json_get(old, "as_expr"), "expr_str"));

    if (expr_is_constant(e))
        return literal(arena, e);
    learn_input_symbols(editor, e);

    bool is_printed = sympy_print(g_string_truncate(editor->text, 0), e, editor->known);

    if (!is_printed && old && !old_text)
        return old;

    const char *text = is_printed ? arena_strdup(arena, editor->text->str) : name_number(editor, e, old_text);

    if (text == old_text)
        return old;

    Number hint;
    bool has_hint = expr_type(e) == TYPE_INT && !expr_has(e, HAS_UNHINTED) && expr_evaluate(e, NULL, &hint) &&
                    !has_unbacked_symbol(text);
    Json *formula = json_new(arena, JSON_OBJECT);

    json_append(formula, "expr_str", json_new_string(arena, text));
    json_append(formula, "hint", has_hint ? int_literal(arena, hint.integer) : json_new(arena, JSON_NULL));
    return json_new_variant(arena, "as_expr", formula);
}

static void update_numbers(Editor *editor, Json *records, Ints numbers)
{
    int i = 0;

    FOR_EACH_ITEM (record, records && records->n == numbers.n ? records : NULL)
        json_replace(record, number_record(editor, numbers.at[i++], record));
}

static void update_record(Edit *edit, const Node *node)
{
    Editor *editor = edit->editor;
    Value value = edit->values[node - edit->graph->nodes];
    Json *old = g_hash_table_lookup(edit->records, node->name);

    if (value.kind == VALUE_TENSOR && old && node->op) {
        update_numbers(editor, json_get(old, "sizes"), sizes_of(value.tensor));
        update_numbers(editor, json_get(old, "strides"), layout_strides(value.tensor->layout));
        if (json_get(old, "storage_offset"))
            json_replace(json_get(old, "storage_offset"),
                         number_record(editor, value.tensor->offset, json_get(old, "storage_offset")));
    }

    Json *record = value.kind == VALUE_NUMBER && node->op ? number_record(editor, value.number, old) : NULL;

    if (record && old) {
        json_replace(old, record);
    } else if (record) {
        const char *table = number_keys[expr_type(value.number)].table;

        if (!json_get(edit->json, table))
            json_prepend(edit->json, table, json_new(&editor->arena, JSON_OBJECT));
        json_prepend(json_get(edit->json, table), node->name, record);
    }
}

/* Nodes */

/* {key: the node's name} */
static Json *name_of(Edit *edit, int node, const char *key)
{
    Arena *arena = &edit->editor->arena;

    return json_new_variant(arena, key, json_new_string(arena, edit->graph->nodes[node].name));
}

/* NULL if the node's value is neither a tensor nor a number. */
static Json *reference(Edit *edit, int node)
{
    Arena *arena = &edit->editor->arena;
    Value value = edit->values[node];

    if (value.kind == VALUE_TENSOR)
        return json_new_variant(arena, "as_tensor", name_of(edit, node, "name"));
    if (value.kind == VALUE_NUMBER)
        return json_new_variant(arena, number_keys[expr_type(value.number)].symbolic,
                                name_of(edit, node, "as_name"));
    return NULL;
}

static Json *argument(Edit *edit, Value operand);

static Json *sizes_argument(Edit *edit, Value list)
{
    Arena *arena = &edit->editor->arena;
    Json *sizes = json_new(arena, JSON_ARRAY);

    for (int i = list.n - 1; i >= 0; i--) {
        Value item = value_item(list, i);
        Json *size = item.kind == VALUE_REF ? name_of(edit, item.n, "as_name") : argument(edit, item);

        if (!size)
            return NULL;
        json_prepend(sizes, NULL, size);
    }
    return json_new_variant(arena, "as_sym_ints", sizes);
}

/* NULL for a kind of operand that no pass makes. */
static Json *argument(Edit *edit, Value operand)
{
    Arena *arena = &edit->editor->arena;

    switch (operand.kind) {
    case VALUE_REF: return reference(edit, operand.n);
    case VALUE_NUMBER: return number_record(edit->editor, operand.number, NULL);
    case VALUE_NONE: return json_new_variant(arena, "as_none", json_new(arena, JSON_TRUE));
    case VALUE_WIDE: return int_literal(arena, operand.wide);
    case VALUE_REAL: return float_literal(arena, operand.real);
    case VALUE_STRING: return json_new_variant(arena, "as_string", json_new_string(arena, operand.string));
    case VALUE_INTS:
    case VALUE_LIST: return sizes_argument(edit, operand);
    default: return NULL;
    }
}

static void prepend_input(Edit *edit, Json *inputs, const char *name, bool by_keyword, Json *arg)
{
    Arena *arena = &edit->editor->arena;
    Json *input = json_new(arena, JSON_OBJECT);

    json_append(input, "arg", arg);
    json_append(input, "name", json_new_string(arena, name));
    json_append(input, "kind", json_new_integer(arena, by_keyword ? KEYWORD_ARGUMENT : POSITIONAL_ARGUMENT));
    json_prepend(inputs, NULL, input);
}

static Json *inputs_of(Edit *edit, const Node *node)
{
    Arena *arena = &edit->editor->arena;
    const Schema *schema = &node->op->schema;
    Json *inputs = json_new(arena, JSON_ARRAY);

    /* An archive cannot give a value a second name, so it computes the value again: `a and True`, or `a * 1`.
     */
    if (node_is(node, INTRINSIC_IDENTITY)) {
        bool is_bool = expr_type(edit->values[node - edit->graph->nodes].number) == TYPE_BOOL;

        prepend_input(edit, inputs, "b", false, is_bool ? bool_literal(arena, true) : int_literal(arena, 1));
    }
    for (int i = schema->n_params - 1; i >= 0; i--) {
        Json *arg = node->given >> i & 1 ? argument(edit, node->args[i]) : NULL;
        guint32 earlier = ((guint32)1 << i) - 1;

        if (node->given >> i & 1 && !arg)
            edit->editor->unwritable = node;
        if (arg)
            prepend_input(edit, inputs, schema->params[i].name,
                          schema->params[i].is_keyword_only || (node->given & earlier) != earlier, arg);
    }
    return inputs;
}

static const char *target_of(Edit *edit, const Node *node)
{
    const char *name = node->op->stem;

    if (node->op->space != NAMESPACE_PYTHON)
        return arena_printf(&edit->editor->arena, "torch.ops.%s", node->op->label);
    if (node_is(node, INTRINSIC_IDENTITY))
        name = expr_type(edit->values[node - edit->graph->nodes].number) == TYPE_BOOL ? "and_" : "mul";
    return python_archive_path(&edit->editor->arena, python_operator(name));
}

static Json *new_node(Edit *edit, const Node *node)
{
    Arena *arena = &edit->editor->arena;
    Json *json = json_new(arena, JSON_OBJECT), *outputs = json_new(arena, JSON_ARRAY);
    Json *output = reference(edit, (int)(node - edit->graph->nodes));

    if (output)
        json_append(outputs, NULL, output);
    else if (edit->values[node - edit->graph->nodes].kind != VALUE_NONE)
        edit->editor->unwritable = node;
    json_append(json, "target", json_new_string(arena, target_of(edit, node)));
    json_append(json, "inputs", inputs_of(edit, node));
    json_append(json, "outputs", outputs);
    json_append(json, "metadata", json_new(arena, JSON_OBJECT));
    json_append(json, "is_hop_single_tensor_return", json_new(arena, JSON_NULL));
    json_append(json, "name", json_new_string(arena, node->name));
    return json;
}

static void edit_graph(Editor *editor, const Graph *graph, Json *json);

static void edit_old_node(Edit *edit, const Node *node, Json *json)
{
    Json *inputs = json_get(json, "inputs");
    int i = 0;

    if (node->op->form != FORM_HIGHER_ORDER) {
        if (node->is_edited) {
            json_get(json, "target")->text = target_of(edit, node);
            json_replace(inputs, inputs_of(edit, node));
        }
        return;
    }
    if (node->is_edited)
        json_replace(json_get(inputs->first, "arg"), argument(edit, node->args[0]));
    for (Json *input = inputs->first; input && i < node->op->schema.n_params; input = input->next, i++)
        if (node->args[i].kind == VALUE_GRAPH)
            edit_graph(edit->editor, node->args[i].graph,
                       json_get(json_get(json_get(input, "arg"), "as_graph"), "graph"));
}

static void collect_strings(const Json *json, GHashTable *strings)
{
    if (json_string(json))
        g_hash_table_add(strings, (char *)json->text);
    FOR_EACH_ITEM (item, json)
        collect_strings(item, strings);
}

static bool is_listed(const Json *member, void *names)
{
    return g_hash_table_contains(names, member->key);
}

static void drop_unused_records(Json *json)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    collect_strings(json_get(json, "inputs"), names);
    FOR_EACH_ITEM (node, json_get(json, "nodes"))
        collect_strings(json_get(node, "outputs"), names);
    for (size_t i = 0; i < G_N_ELEMENTS(record_tables); i++)
        json_filter(json_get(json, record_tables[i]), is_listed, names);
}

static void edit_nodes(Editor *editor, const Graph *graph, Json *json)
{
    g_autoptr(GHashTable) records = g_hash_table_new(g_str_hash, g_str_equal);
    Edit edit = {.editor = editor,
                 .graph = graph,
                 .values = editor->values_of(graph, editor->data),
                 .json = json,
                 .records = records};
    Json *nodes = json_get(json, "nodes");

    if (!edit.values || !nodes)
        return;

    Json **old = arena_new(&editor->arena, Json *, nodes->n), **next = old,
         **kept = arena_new0(&editor->arena, Json *, graph->n_nodes);

    FOR_EACH_ITEM (node, nodes)
        *next++ = node;
    for (size_t i = 0; i < G_N_ELEMENTS(record_tables); i++)
        FOR_EACH_ITEM (record, json_get(json, record_tables[i]))
            if (record->key)
                g_hash_table_insert(records, (char *)record->key, record);
    for (int i = 0; i < graph->n_nodes; i++) {
        const Node *node = &graph->nodes[i];

        /* The items of a result have no nodes of their own in an archive. */
        if (node->source_index >= 0)
            edit_old_node(&edit, node, kept[i] = old[node->source_index]);
        else if (node->op && !node_is(node, INTRINSIC_GETITEM))
            kept[i] = new_node(&edit, node);
        update_record(&edit, node);
    }
    json_replace(nodes, json_new(&editor->arena, JSON_ARRAY));
    for (int i = graph->n_nodes - 1; i >= 0; i--)
        if (kept[i])
            json_prepend(nodes, NULL, kept[i]);
    drop_unused_records(json);
}

/* The symbols that a subgraph defines do not exist outside it. */
static void edit_graph(Editor *editor, const Graph *graph, Json *json)
{
    g_autoptr(GPtrArray) numbers = g_ptr_array_new(), symbols = g_ptr_array_new();
    Learned outer = editor->learned;

    editor->learned = (Learned){numbers, symbols};
    edit_nodes(editor, graph, json);
    editor->learned = outer;
    for (guint i = 0; i < numbers->len; i++)
        g_hash_table_remove(editor->known, numbers->pdata[i]);
    for (guint i = 0; i < symbols->len; i++)
        g_hash_table_remove(editor->bound, symbols->pdata[i]);
}

static GString *json_text(const Json *json)
{
    GString *out = g_string_new(NULL);
    g_auto(yajl_gen) generator = json_generator(out);

    json_put_tree(generator, json);
    return out;
}

/* A constraint is on a symbol, or on a formula such as "2*s0". */
static bool is_needed(const Json *constraint, void *symbols)
{
    return !python_is_name(constraint->key) || g_hash_table_contains(symbols, constraint->key);
}

static void edit_model(Editor *editor, const Graph *graph, Json *root)
{
    g_autoptr(GHashTable) remaining = g_hash_table_new(g_str_hash, g_str_equal);
    Json *json = json_get(json_get(root, "graph_module"), "graph");

    editor->ranges = json_get(root, "range_constraints");
    collect_declarations(&editor->arena, json, editor->declarations);
    edit_graph(editor, graph, json);
    collect_declarations(&editor->arena, json, remaining);
    json_filter(editor->ranges, is_needed, remaining);
}

bool archive_write(const Program *program, const char *path, ValuesOf values_of, void *data, GError **error)
{
    g_autoptr(GHashTable) declarations = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) bound = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) scratch = g_string_new(NULL);
    const char *entry = program->model_entry;
    Editor editor = {.values_of = values_of,
                     .data = data,
                     .declarations = declarations,
                     .known = known,
                     .bound = bound,
                     .text = scratch};
    Json *root = archive_load_json(program->archive, entry, &editor.arena, NULL, error);
    bool ok = root;

    if (ok) {
        edit_model(&editor, program->graph, root);

        g_autoptr(GBytes) bytes = g_string_free_to_bytes(json_text(root));

        ok = editor.unwritable
                 ? error_set(error, ERROR_UNSUPPORTED,
                             "%s: the arguments of %s cannot be written to an archive; write a .py file",
                             program->path, editor.unwritable->name)
                 : archive_save_with(program->archive, path, entry, bytes, error);
    }
    arena_clear(&editor.arena);
    return ok;
}
