/* The inputs of an archive's program: their sizes, their symbols' examples and ranges, and their stored data.
 */
#include "formats/pt2/model.h"
#include "graph/modules.h"
#include "graph/ranges.h"
#include "syntax/annotation.h"
#include "tensor/summary.h"

static Formula read_size(Model *model, const Json *size)
{
    const Json *variant = model_variant(model, size);

    if (strcmp(variant->key, "as_expr") != 0)
        return (Formula){FORMULA_CONSTANT, .value = model_integer(model, variant)};

    const char *text = model_member(model, variant, "expr_str", JSON_STRING)->text;
    Parser parser = {.arena = &model->scratch,
                     .trap = &model->trap,
                     .at = text,
                     .place = arena_printf(&model->scratch, "%s: %s: %s: in the size %s", model->program->path,
                                           model->entry, model->place, text)};
    Formula formula = parse_formula(&parser, model->program);
    gint64 hint;
    if (json_integer(json_variant(json_get(variant, "hint")), &hint))
        program_note_example(model->program, &formula, hint);
    return formula;
}

static const Formula *read_sizes(Model *model, const Json *list)
{
    Formula *formulas = arena_new(&model->program->arena, Formula, list->n), *next = formulas;

    FOR_EACH_ITEM (size, list)
        *next++ = read_size(model, size);
    return formulas;
}

static void read_tensor(Model *model, const Json *meta, Input *input)
{
    const Json *sizes = model_member(model, meta, "sizes", JSON_ARRAY),
               *strides = model_member(model, meta, "strides", JSON_ARRAY);

    if (model_integer(model, json_get(meta, "layout")) != STRIDED_LAYOUT)
        trap_raise(&model->trap, ERROR_UNSUPPORTED,
                   g_strdup_printf("%s: %s is sparse, and only strided tensors are supported",
                                   model->program->path, model->place));
    if (sizes->n > MAX_RANK)
        model_fail(model, "a tensor has more than %d dimensions", MAX_RANK);
    if (strides->n != sizes->n)
        model_fail(model, "it has %d sizes and %d strides", sizes->n, strides->n);
    input->kind = INPUT_TENSOR;
    input->dtype = model_dtype(model, json_get(meta, "dtype"));
    input->device = model_device(model, json_get(meta, "device"));
    input->rank = sizes->n;
    input->sizes = read_sizes(model, sizes);
    input->strides = read_sizes(model, strides);
    input->offset = read_size(model, json_get(meta, "storage_offset"));
}

/* Stored data */

static Value decode_element(DType dtype, const char *bytes)
{
    union {
        gint8 i8;
        gint16 i16;
        gint32 i32;
        gint64 i64;
        float f32;
        double f64;
    } element = {.i64 = 0};

    memcpy(&element, bytes, (size_t)dtype_bytes(dtype));
    switch (dtype) {
    case DTYPE_BOOL: return number_value(expr_bool(element.i8));
    case DTYPE_INT8: return integer_operand(element.i8);
    case DTYPE_INT16: return integer_operand(element.i16);
    case DTYPE_INT32: return integer_operand(element.i32);
    case DTYPE_FLOAT32: return real_operand(element.f32);
    case DTYPE_FLOAT64: return real_operand(element.f64);
    default: return integer_operand(element.i64);
    }
}

/* -1 unless every size and stride is a constant of modest size. */
static gint64 count_few_elements(const Input *input)
{
    gint64 numel = 1;

    for (int d = 0; d < input->rank; d++) {
        const Formula *size = &input->sizes[d], *stride = &input->strides[d];
        if (size->kind != FORMULA_CONSTANT || stride->kind != FORMULA_CONSTANT || size->value < 0 ||
            size->value > MAX_ENUMERATED || stride->value < 0 || stride->value > G_MAXINT32 ||
            (numel *= size->value) > MAX_ENUMERATED)
            return -1;
    }
    return input->offset.kind == FORMULA_CONSTANT && input->offset.value >= 0 &&
                   input->offset.value <= G_MAXINT32
               ? numel
               : -1;
}

static void read_elements(Model *model, Input *input)
{
    gint64 numel = count_few_elements(input), width = dtype_bytes(input->dtype);
    GError *error = NULL;

    if (numel <= 0 || (guint64)input->payload.bytes > MAX_CONSTANT_BYTES ||
        !dtype_in(input->dtype, INTEGERS | BOOLS | FULL_FLOATS))
        return;
    GBytes *bytes = archive_load(model->archive, input->payload.entry, &error);
    if (!bytes)
        trap_raise_error(&model->trap, error);

    Value *elements = arena_new(&model->program->arena, Value, numel);
    gint64 i = 0;
    for (; i < numel; i++) {
        gint64 position = input->offset.value, rest = i;
        for (int d = input->rank - 1; d >= 0; rest /= input->sizes[d--].value)
            position += rest % input->sizes[d].value * input->strides[d].value;
        if ((position + 1) * width > input->payload.bytes)
            break;
        elements[i] =
            decode_element(input->dtype, (const char *)g_bytes_get_data(bytes, NULL) + position * width);
    }
    g_bytes_unref(bytes);
    if (i < numel)
        model_fail(model, "%s is too short for its sizes", input->payload.entry);
    input->elements = elements;
}

/* From each stored tensor's name to its entry in the archive. */
static GHashTable *index_payloads(Model *model)
{
    static const char *const folders[] = {"weights", "constants"}, *const skipped[] = {"tensor_meta", NULL};
    GHashTable *entries = model_new_table(model);

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        const char *name = arena_printf(&model->scratch, "data/%s/%s_%s_config.json", folders[i],
                                        model->program->model_name, folders[i]);
        GError *error = NULL;
        if (archive_entry_size(model->archive, name) < 0)
            continue;
        const Json *config = archive_load_json(model->archive, name, &model->scratch, skipped, &error);
        if (!config)
            trap_raise_error(&model->trap, error);
        FOR_EACH_ITEM (stored, json_get(config, "config")) {
            const char *file = json_string(json_get(stored, "path_name"));
            const Json *pickled = json_get(stored, "use_pickle");
            if (stored->key && file && !(pickled && pickled->kind == JSON_TRUE))
                g_hash_table_insert(entries, (char *)stored->key,
                                    arena_printf(&model->program->arena, "data/%s/%s", folders[i], file));
        }
    }
    return entries;
}

static void read_role(Model *model, const Json *spec, GHashTable *payloads, Input *input)
{
    static const struct {
        const char *variant, *field;
        InputRole role;
    } roles[] = {{"parameter", "parameter_name", INPUT_PARAMETER},
                 {"buffer", "buffer_name", INPUT_BUFFER},
                 {"tensor_constant", "tensor_constant_name", INPUT_CONSTANT}};

    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        if (strcmp(spec->key, roles[i].variant) != 0)
            continue;
        const char *name = model_member(model, spec, roles[i].field, JSON_STRING)->text,
                   *entry = g_hash_table_lookup(payloads, name);
        gint64 bytes = entry ? archive_entry_size(model->archive, entry) : -1;
        input->role = roles[i].role;
        input->module = model->modules ? program_module_owning(model->program, model->modules, name) : 0;
        /* A model without real weights stores empty entries, which unrelated tensors share. */
        if (bytes > 0)
            input->payload = (Payload){entry, bytes};
    }
    if (input->role == INPUT_CONSTANT && input->payload.entry)
        read_elements(model, input);
}

static void read_ranges(Model *model, const Json *constraints)
{
    FOR_EACH_ITEM (constraint, constraints) {
        int index = constraint->key ? program_find_symbol(model->program, constraint->key) : -1;
        Range range = RANGE_ALL;
        gint64 bound;
        if (index < 0 || program_symbol(model->program, index)->type != TYPE_INT)
            continue;
        if (json_integer(json_get(constraint, "min_val"), &bound))
            range.min = bound;
        if (json_integer(json_get(constraint, "max_val"), &bound))
            range.max = bound;
        if (!program_bound_symbol(model->program, index, range))
            model_fail(model, "the range of %s is empty", constraint->key);
    }
}

Input *model_read_inputs(Model *model, const Json *root)
{
    const Json *module = json_get(root, "graph_module"), *graph = json_get(module, "graph");
    const Json *arguments = model_member(model, graph, "inputs", JSON_ARRAY);
    const Json *specs = model_member(model, json_get(module, "signature"), "input_specs", JSON_ARRAY),
               *spec = specs->first;
    GHashTable *payloads = index_payloads(model), *metas = model_new_table(model),
               *owners = model_new_table(model);
    Input *inputs = arena_new0(&model->scratch, Input, arguments->n), *input = inputs;

    if (specs->n != arguments->n)
        model_fail(model, "the signature describes %d of %d inputs", specs->n, arguments->n);
    FOR_EACH_ITEM (meta, model_member(model, graph, "tensor_values", JSON_OBJECT))
        g_hash_table_insert(metas, (char *)meta->key, meta);
    FOR_EACH_ITEM (argument, arguments) {
        const char *name = model_value_name(model, argument), *kind = model_variant(model, argument)->key;
        model->place = arena_printf(&model->scratch, "the input %s", name ? name : "that is a literal");
        *input = (Input){.kind = INPUT_LITERAL, .shares_with = -1};
        if (name && strcmp(kind, "as_tensor") == 0) {
            read_tensor(model, g_hash_table_lookup(metas, name), input);
            read_role(model, model_variant(model, spec), payloads, input);
        } else if (name && strcmp(kind, "as_sym_int") == 0) {
            input->kind = INPUT_NUMBER;
            input->number = read_size(model, json_get(json_get(graph, "sym_int_values"), name));
        } else if (name && strcmp(kind, "as_sym_float") == 0) {
            *input = number_input(model->program, name, TYPE_FLOAT);
        }
        const Input *owner = input->payload.entry ? g_hash_table_lookup(owners, input->payload.entry) : NULL;
        if (owner)
            input->shares_with = (int)(owner - inputs);
        else if (input->payload.entry)
            g_hash_table_insert(owners, (char *)input->payload.entry, input);
        input++;
        spec = spec->next;
    }
    model->place = "range_constraints";
    read_ranges(model, json_get(root, "range_constraints"));
    return inputs;
}

static bool is_input_size(const SymbolDecl *symbol)
{
    return symbol->type == TYPE_INT && !symbol->is_recorded;
}

void model_restore_names(Model *model)
{
    Program *program = model->program;

    for (guint i = 0; i < program->symbols->len; i++) {
        const SymbolDecl *symbol = program_symbol(program, i);

        if (is_input_size(symbol) && (!g_str_has_prefix(symbol->name, EXPORTED_PREFIX) ||
                                      !python_is_name(symbol->name + strlen(EXPORTED_PREFIX))))
            return;
    }
    for (guint i = 0; i < program->symbols->len; i++)
        if (is_input_size(program_symbol(program, i)))
            program_symbol(program, i)->name += strlen(EXPORTED_PREFIX);
}
