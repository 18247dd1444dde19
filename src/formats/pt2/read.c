/* Reading the graphs of a .pt2 archive, whose JSON torch/_export/serde/schema.py defines. */
#include "decompose/decompose.h"
#include "formats/collection.h"
#include "formats/pt2/model.h"
#include "graph/modules.h"
#include "graph/ranges.h"
#include "ops/intrinsics.h"
#include "syntax/python.h"

enum { SCHEMA_MAJOR = 8 };

void model_fail(Model *model, const char *format, ...)
{
    GString *message = g_string_new(NULL);
    va_list args;

    g_string_printf(message, "%s: %s: %s: ", model->program->path, model->entry, model->place);
    va_start(args, format);
    g_string_append_vprintf(message, format, args);
    va_end(args);
    trap_raise(&model->trap, ERROR_INPUT, g_string_free(message, FALSE));
}

GHashTable *model_new_table(Model *model)
{
    GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);

    g_ptr_array_add(model->tables, table);
    return table;
}

Json *model_member(Model *model, const Json *object, const char *key, JsonKind kind)
{
    Json *member = json_get(object, key);

    if (!member || member->kind != kind)
        model_fail(model, "\"%s\" is %s", key, member ? "of the wrong kind" : "missing");
    return member;
}

Json *model_variant(Model *model, const Json *json)
{
    if (!json_variant(json))
        model_fail(model, "expected an object with one member");
    return json_variant(json);
}

gint64 model_integer(Model *model, const Json *json)
{
    gint64 value;

    if (!json_integer(json, &value))
        model_fail(model, "expected an integer of 64 bits");
    return value;
}

DType model_dtype(Model *model, const Json *json)
{
    DType dtype = dtype_from_archive(model_integer(model, json));

    if (dtype == DTYPE_NONE)
        model_fail(model, "%s is the code of no known dtype", json->text);
    return dtype;
}

Device model_device(Model *model, const Json *json)
{
    const char *type = model_member(model, json, "type", JSON_STRING)->text;
    Device device;
    gint64 index;

    if (!device_parse(type, &device))
        model_fail(model, "the device %s is none of cpu, cuda and meta", type);
    if (json_integer(json_get(json, "index"), &index) && !device_set_index(&device, index))
        model_fail(model, "a device's index is out of range");
    return device;
}

static const char *checked_name(Model *model, const Json *json)
{
    if (json_string(json) && strlen(json->text) > MAX_NAME_LENGTH)
        model_fail(model, "a name is longer than %d characters", MAX_NAME_LENGTH);
    if (!json_string(json) || !python_is_name(json->text))
        model_fail(model, "a name is no Python identifier");
    return json->text;
}

/* A reference is {"name": n} or {"as_name": n}, inside any number of unions. */
const char *model_value_name(Model *model, const Json *argument)
{
    for (const Json *json = json_variant(argument); json && strcmp(json->key, "as_graph") != 0;
         json = json_variant(json))
        if (strcmp(json->key, "name") == 0 || strcmp(json->key, "as_name") == 0)
            return checked_name(model, json);
    return NULL;
}

/* One graph being read. */
typedef struct {
    Model *model;
    Builder builder;
    GHashTable *scope; /* name -> node index + 1 */
} Body;

static const Graph *read_graph(Model *model, const Json *json, const char *name, Input *inputs);

static Arena *arena_of(Body *body)
{
    return &body->model->program->arena;
}

static void limit_nodes(Model *model)
{
    if (program_has_too_many_nodes(model->program))
        model_fail(model, "the file has more than %d nodes", MAX_NODES);
}

static void bind_name(Body *body, const char *name, Value value)
{
    limit_nodes(body->model);
    name = arena_strdup(arena_of(body), name);
    g_hash_table_insert(body->scope, (char *)name,
                        GINT_TO_POINTER(builder_name(&body->builder, value, name).n + 1));
}

/* Arguments */

static double read_real(Model *model, const Json *json)
{
    if (!json || (json->kind != JSON_NUMBER && json->kind != JSON_STRING))
        model_fail(model, "expected a float");
    return g_ascii_strtod(json->text, NULL);
}

static Value read_argument(Body *body, const Json *argument);

static Value read_dict(Body *body, const Json *json)
{
    Value *items = arena_new(arena_of(body), Value, 2 * (size_t)json->n), *next = items;

    FOR_EACH_ITEM (member, json) {
        *next++ = (Value){VALUE_STRING, .string = arena_strdup(arena_of(body), member->key)};
        *next++ = read_argument(body, member);
    }
    return (Value){VALUE_DICT, 2 * json->n, .items = items};
}

/* `kind` is a variant's key, or for the items of a list the list's. */
static Value read_payload(Body *body, const char *kind, const Json *json)
{
    static const MemoryFormat formats[] = {FORMAT_CONTIGUOUS, FORMAT_CHANNELS_LAST, FORMAT_CHANNELS_LAST_3D,
                                           FORMAT_PRESERVE};
    Model *model = body->model;

    if (json->kind == JSON_ARRAY) {
        Value *items = arena_new(arena_of(body), Value, json->n), *next = items;
        FOR_EACH_ITEM (item, json)
            *next++ = item->kind == JSON_OBJECT ? read_argument(body, item) : read_payload(body, kind, item);
        return list_value(items, json->n);
    }
    if (strcmp(kind, "as_none") == 0)
        return NONE;
    if (g_str_has_prefix(kind, "as_int"))
        return integer_operand(model_integer(model, json));
    if (g_str_has_prefix(kind, "as_float"))
        return real_operand(read_real(model, json));
    if (g_str_has_prefix(kind, "as_bool"))
        return number_value(expr_bool(json->kind == JSON_TRUE));
    if (json->kind == JSON_STRING)
        return (Value){VALUE_STRING, .string = arena_strdup(arena_of(body), json->text)};
    if (strcmp(kind, "as_scalar_type") == 0)
        return dtype_value(model_dtype(model, json));
    if (strcmp(kind, "as_device") == 0)
        return (Value){VALUE_DEVICE, .device = model_device(model, json)};
    if (strcmp(kind, "as_memory_format") == 0 && model_integer(model, json) >= 1 &&
        model_integer(model, json) <= 4)
        return (Value){VALUE_FORMAT, .format = formats[model_integer(model, json) - 1]};
    if (strcmp(kind, "as_layout") == 0 && model_integer(model, json) == STRIDED_LAYOUT)
        return (Value){.kind = VALUE_STRIDED};
    if (strcmp(kind, "as_complex") == 0) {
        double parts[] = {read_real(model, json_get(json, "real")), read_real(model, json_get(json, "imag"))};
        return (Value){VALUE_COMPLEX, .parts = arena_copy(arena_of(body), parts, sizeof parts)};
    }
    if (strcmp(kind, "as_graph") == 0) {
        const char *name = arena_strdup(arena_of(body), checked_name(model, json_get(json, "name")));
        return (Value){VALUE_GRAPH, .graph = read_graph(model, json_get(json, "graph"), name, NULL)};
    }
    if (strcmp(kind, "as_string_to_argument") == 0 && json->kind == JSON_OBJECT)
        return read_dict(body, json);
    if (g_str_has_prefix(kind, "as_sym_") || strcmp(kind, "as_optional_tensor") == 0)
        return read_argument(body, json);
    return builder_unknown(&body->builder, arena_printf(&model->scratch, "an argument %s", kind),
                           (Arguments){NULL, 0});
}

static Value read_argument(Body *body, const Json *argument)
{
    const Json *variant = model_variant(body->model, argument);
    const char *name = model_value_name(body->model, argument);

    if (!name)
        return read_payload(body, variant->key, variant);
    int index = GPOINTER_TO_INT(g_hash_table_lookup(body->scope, name)) - 1;
    if (index < 0)
        model_fail(body->model, "%s is not defined", name);
    return ref_operand(index);
}

/* Nodes */

/* The last frame of a stack trace: `File "model.py", line 28, in forward`, and the code on the next line. */
static Location read_location(Body *body, const char *trace)
{
    const char *file = trace ? g_strrstr(trace, "File \"") : NULL,
               *line = file ? strstr(file, "\", line ") : NULL;

    if (!line || line < file + strlen("File \""))
        return (Location){0};
    file += strlen("File \"");
    const char *number = line + strlen("\", line "), *code = number + strcspn(number, "\n");
    code += strspn(code, "\n ");
    return (Location){.origin = arena_printf(arena_of(body), "%.*s:%.*s", (int)(line - file), file,
                                             (int)strspn(number, "0123456789"), number),
                      .code = *code ? arena_strndup(arena_of(body), code, strcspn(code, "\n")) : NULL};
}

static void bind_outputs(Body *body, Value value, const Json *outputs, bool is_tuple)
{
    int i = 0;

    FOR_EACH_ITEM (output, outputs) {
        const char *name = model_value_name(body->model, output);
        const Json *variant = model_variant(body->model, output);
        if (name || variant->kind == JSON_ARRAY) {
            Value item = is_tuple ? builder_python(&body->builder, "getitem",
                                                   ARGUMENTS({NULL, value}, {NULL, number_value(INT(i))}))
                                  : value;
            if (name)
                bind_name(body, name, item);
            else
                bind_outputs(body, item, variant, true);
        }
        i++;
    }
}

static bool is_keyword(const Json *input)
{
    enum { KEYWORD = 2 };
    gint64 kind;

    return json_integer(json_get(input, "kind"), &kind) && kind == KEYWORD;
}

static bool gives_tuple(const Operator *op)
{
    return op->form == FORM_HIGHER_ORDER && !intrinsic_function(op->schema.name);
}

/* The innermost of an nn_module_stack, which is "key,path,class;key,path,class", or NULL. */
static int calling_module(Model *model, const char *stack)
{
    if (!stack)
        return 0;

    const char *separator = strrchr(stack, ';'), *entry = separator ? separator + 1 : stack;
    const char *first = strchr(entry, ','), *last = strrchr(entry, ',');

    return first == last
               ? 0
               : program_module_at(model->program, model->modules, first + 1, (size_t)(last - first - 1));
}

static void read_node(Body *body, const Json *node, int index)
{
    Model *model = body->model;
    const char *target = model_member(model, node, "target", JSON_STRING)->text;
    const Json *inputs = model_member(model, node, "inputs", JSON_ARRAY),
               *outputs = model_member(model, node, "outputs", JSON_ARRAY);
    Argument *arguments = arena_new(&model->scratch, Argument, inputs->n), *next = arguments;
    /* Only the dispatcher's operators are sure to know their arguments by these names. */
    bool by_name =
        g_str_has_prefix(target, "torch.ops.") && !g_str_has_prefix(target, "torch.ops.higher_order.");

    FOR_EACH_ITEM (input, inputs)
        *next++ = (Argument){
            by_name || is_keyword(input) ? model_member(model, input, "name", JSON_STRING)->text : NULL,
            read_argument(body, json_get(input, "arg"))};
    body->builder.location =
        read_location(body, json_string(json_get(json_get(node, "metadata"), "stack_trace")));
    if (model->modules)
        body->builder.location.module =
            calling_module(model, json_string(json_get(json_get(node, "metadata"), "nn_module_stack")));

    Value value = decompose_function(&body->builder, target, (Arguments){arguments, inputs->n});
    const Json *single = json_get(node, "is_hop_single_tensor_return"), *name = json_get(node, "name");
    Node *made = value.kind == VALUE_REF && body->builder.nodes[value.n].is_temporary
                     ? &body->builder.nodes[value.n]
                     : NULL;
    bool is_tuple =
        outputs->n > 1 || (made && gives_tuple(made->op) && !(single && single->kind == JSON_TRUE) &&
                           json_variant(outputs->first) && json_variant(outputs->first)->kind != JSON_ARRAY);
    if (made)
        made->source_index = index;
    if (made && json_string(name) && (is_tuple || !model_value_name(model, outputs->first)))
        builder_name(&body->builder, value, arena_strdup(arena_of(body), checked_name(model, name)));
    bind_outputs(body, value, outputs, is_tuple);
}

static void refuse_reference(Value operand, const Param *param, void *model)
{
    if (operand.kind == VALUE_REF)
        model_fail(model, "an input without a name must be a literal of a known kind");
}

/* A subgraph has no `inputs`: it gets them from its caller, so all that matters is which are numbers. */
static const Graph *read_graph(Model *model, const Json *json, const char *name, Input *inputs)
{
    Body body = {model, {.program = model->program}, model_new_table(model)};
    const Json *outputs = model_member(model, json, "outputs", JSON_ARRAY),
               *bare = json_get(json, "is_single_tensor_return");
    int index = 0;

    FOR_EACH_ITEM (argument, model_member(model, json, "inputs", JSON_ARRAY)) {
        const char *input_name = model_value_name(model, argument);
        bool is_tensor = strcmp(model_variant(model, argument)->key, "as_tensor") == 0;
        Input input = inputs ? inputs[index++]
                             : (Input){.kind = is_tensor ? INPUT_TENSOR : INPUT_NUMBER, .shares_with = -1};
        if (input.kind == INPUT_LITERAL && !input_name) {
            input.literal = read_argument(&body, argument);
            operand_visit(input.literal, NULL, refuse_reference, model);
        }
        Value value = builder_input(&body.builder, &input);
        if (input_name)
            bind_name(&body, input_name, value);
    }
    index = 0;
    FOR_EACH_ITEM (node, model_member(model, json, "nodes", JSON_ARRAY)) {
        model->place = arena_printf(&model->scratch, "node %d of %s", index, name);
        read_node(&body, node, index++);
        limit_nodes(model);
    }
    if (model->reads_records)
        model_read_records(model, json, body.builder.nodes, body.builder.n_nodes, !inputs);
    model->place = arena_printf(&model->scratch, "the outputs of %s", name);
    Value list = read_payload(&body, "", outputs);
    return builder_finish(&body.builder, name,
                          bare && bare->kind == JSON_TRUE && list.n == 1 ? list.items[0] : list);
}

static void read_model(void *data)
{
    static const char *const skipped[] = {"nn_module_stack", "torch_fn",          "source_fn_stack",
                                          "from_node",       "module_call_graph", NULL};
    Model *model = data;
    GError *error = NULL;
    const Json *root = archive_load_json(model->archive, model->entry, &model->scratch,
                                         model->modules ? skipped + 1 : skipped, &error);

    if (!root)
        trap_raise_error(&model->trap, error);
    model->place = "the top level";
    gint64 major =
        model_integer(model, json_get(model_member(model, root, "schema_version", JSON_OBJECT), "major"));
    if (major != SCHEMA_MAJOR)
        model_fail(
            model, "its schema has the version %" G_GINT64_FORMAT ", and only version %d can be read; %s",
            major, SCHEMA_MAJOR,
            major < SCHEMA_MAJOR ? "export the model again with a newer torch" : "it needs a newer symshape");
    const Json *graph =
        model_member(model, model_member(model, root, "graph_module", JSON_OBJECT), "graph", JSON_OBJECT);
    model->program->graph = read_graph(model, graph, "GraphModule", model_read_inputs(model, root));
    program_widen_ints(model->program);
    model_restore_names(model);
}

static const char *why_no_program(Archive *archive)
{
    /* A TorchScript file has a data.pkl too, so the order counts. */
    static const struct {
        const char *entry_suffix, *message;
    } causes[] = {
        {"constants.pkl", "it is a TorchScript file; export the model with torch.export.save instead"},
        {"data.pkl",
         "it is a checkpoint from torch.save, which holds no graph; export the model with torch.export.save"},
        {".so",
         "it holds code that AOTInductor compiled, but no graph; save the program with torch.export.save"},
        {".pt2", "it is a zip file with a .pt2 archive inside; unpack it"},
        {"archive_format",
         "it is an archive without a program, such as torch.export.save leaves when it raises"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++)
        for (const char *const *entry = archive_entries(archive); *entry; entry++)
            if (g_str_has_suffix(*entry, causes[i].entry_suffix))
                return causes[i].message;
    return "it is a zip file, but has no models/*.json";
}

/* Up to torch 2.7, an archive has no folders and holds one program. */
static const char flat_entry[] = "serialized_exported_program.json";

static bool is_model(const char *entry)
{
    return (g_str_has_prefix(entry, "models/") && g_str_has_suffix(entry, ".json")) ||
           strcmp(entry, flat_entry) == 0;
}

static void read_entry(Program *program, Archive *archive, const char *entry, const ReadOptions *options)
{
    Model model = {.archive = archive,
                   .reads_records = options->records,
                   .program = program,
                   .entry = entry,
                   .tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref)};

    model.modules = options->modules ? model_new_table(&model) : NULL;
    program->archive = archive_ref(archive);
    program->release_archive = (GDestroyNotify)archive_unref;
    program->model_entry = entry;
    program->model_name =
        strcmp(entry, flat_entry) == 0
            ? "model"
            : arena_strndup(&program->arena, entry + strlen("models/"), strlen(entry) - strlen("models/.json"));
    if (options->inputs && *options->inputs)
        error_set(&program->fault, ERROR_INPUT,
                  "%s: an archive declares its own inputs; --dim and --dynamic change their sizes",
                  program->path);
    else
        trap_run(&model.trap, read_model, &model, &program->fault);
    g_ptr_array_unref(model.tables);
    arena_clear(&model.scratch);
}

GPtrArray *archive_read(Archive *archive, const ReadOptions *options, GError **error)
{
    Collection found = collection_new(archive_path(archive), options);

    for (const char *const *entry = archive_entries(archive); *entry; entry++) {
        Program *program = is_model(*entry) ? collection_next(&found) : NULL;

        if (program)
            read_entry(program, archive, *entry, options);
    }
    return collection_finish(&found, found.count ? NULL : why_no_program(archive), error);
}
