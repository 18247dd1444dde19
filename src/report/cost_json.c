/* The cost as JSON, whose fields docs/cost.md describes. */
#include "expr/conditions.h"
#include "expr/print.h"
#include "formats/json.h"
#include "report/cost.h"
#include "report/report.h"

typedef struct {
    yajl_gen json;
    GString *text; /* of the next formula or number */
} Writer;

static yajl_gen put_key(const Writer *writer, const char *key)
{
    json_put_string(writer->json, key);
    return writer->json;
}

/* Takes the writer's text. */
static void put_text(const Writer *writer, const char *key, bool is_number)
{
    if (is_number)
        yajl_gen_number(put_key(writer, key), writer->text->str, writer->text->len);
    else
        json_put_string(put_key(writer, key), writer->text->len ? writer->text->str : NULL);
    g_string_truncate(writer->text, 0);
}

static void put_value(const Writer *writer, const char *key, const Maximum *maximum)
{
    Wide value;
    bool known = maximum_evaluate(maximum, &value);

    if (known)
        wide_print(writer->text, value);
    put_text(writer, key, known);
}

/* The writer's text is the formula. */
static void put_described(const Writer *writer, const char *key, const Maximum *maximum)
{
    yajl_gen_map_open(put_key(writer, key));
    put_text(writer, "formula", maximum->n == 0 && amount_is_constant(maximum->base));
    put_value(writer, "value", maximum);
    yajl_gen_map_close(writer->json);
}

static void put_amount(const Writer *writer, const char *key, Amount amount)
{
    amount_print(writer->text, amount);
    put_described(writer, key, &(Maximum){.base = amount});
}

static void put_module(const Writer *writer, const Cost *cost, int index)
{
    const ModuleCost *module = &cost->modules[index];

    put_amount(writer, "flops", module->flops);
    put_amount(writer, "parameter_bytes", module->parameters);
    describe_maximum(writer->text, &module->peak, ", ");
    put_described(writer, "peak_bytes", &module->peak);
}

static void put_modules(const Writer *writer, const Cost *cost)
{
    const Program *program = cost->propagation->program;

    yajl_gen_map_open(put_key(writer, "modules"));
    for (int i = 1; i < (int)program->modules->len; i++) {
        yajl_gen_map_open(put_key(writer, program_module(program, i)->path));
        put_module(writer, cost, i);
        yajl_gen_map_close(writer->json);
    }
    yajl_gen_map_close(writer->json);
}

static void put_example(const Writer *writer, const Cost *cost)
{
    g_autoptr(GArray) dims = example_dims(cost);

    yajl_gen_map_open(put_key(writer, "at"));
    for (guint i = 0; i < dims->len; i++)
        yajl_gen_integer(put_key(writer, g_array_index(dims, Dim, i).name), g_array_index(dims, Dim, i).value);
    yajl_gen_map_close(writer->json);
}

static void put_data_sizes(const Writer *writer, const GArray *sizes)
{
    yajl_gen_map_open(put_key(writer, "data"));
    for (guint i = 0; i < sizes->len; i++) {
        const DataSize *size = &g_array_index(sizes, DataSize, i);

        yajl_gen_map_open(put_key(writer, size->symbol->name));
        json_put_string(put_key(writer, "node"), ((const Node *)size->symbol->subject)->name);
        if (size->ceiling)
            expr_print(writer->text, size->ceiling);
        put_text(writer, "at_most", size->ceiling && expr_is_constant(size->ceiling));
        yajl_gen_map_close(writer->json);
    }
    yajl_gen_map_close(writer->json);
}

static void put_parts(const Writer *writer, const Cost *cost)
{
    if (cost_peak_moment(cost) < 0) {
        yajl_gen_null(put_key(writer, "peak_parts"));
        return;
    }
    yajl_gen_map_open(put_key(writer, "peak_parts"));
    for (Part part = 0; part < N_PARTS; part++)
        put_amount(writer, part_names[part], cost->parts[part]);
    yajl_gen_map_close(writer->json);
}

static void put_conditions(const Writer *writer, const Context *cx)
{
    yajl_gen_array_open(put_key(writer, "conditions"));
    for (guint i = 0; i < cx->conditions->len; i++) {
        const Condition *condition = context_condition(cx, i);

        yajl_gen_map_open(writer->json);
        json_put_string(put_key(writer, "kind"), condition_kind_name(condition->kind));
        expr_print(writer->text, condition->expr);
        put_text(writer, "expr", false);
        yajl_gen_map_close(writer->json);
    }
    yajl_gen_array_close(writer->json);
}

static void put_fit(const Writer *writer, const Fit *fit)
{
    yajl_gen_map_open(put_key(writer, "fit"));
    if (fit->found)
        wide_print(writer->text, fit->size);
    put_text(writer, "size", fit->found);
    json_put_string(put_key(writer, "limit"), fit->limit == LIMIT_MEMORY ? "memory" : "conditions");
    put_example(writer, fit->cost);
    put_value(writer, "peak_bytes", &fit->cost->modules[0].peak);
    put_parts(writer, fit->cost);
    yajl_gen_map_close(writer->json);
}

void report_cost_json(GString *out, const Cost *cost, const Fit *fit)
{
    g_auto(yajl_gen) json = json_generator(out);
    g_autoptr(GString) text = g_string_new(NULL);
    const Writer *writer = &(Writer){json, text};
    int peak = cost_peak_moment(cost);

    yajl_gen_map_open(json);
    yajl_gen_integer(put_key(writer, "format"), REPORT_FORMAT);
    json_put_string(put_key(writer, "file"), cost->propagation->program->path);
    yajl_gen_bool(put_key(writer, "ok"), true);
    put_example(writer, cost);
    put_module(writer, cost, 0);
    json_put_string(put_key(writer, "peak_node"), peak >= 0 ? cost_moment(cost, peak)->node->name : NULL);
    put_parts(writer, cost);
    put_amount(writer, "buffer_bytes", cost->buffers);
    put_amount(writer, "input_bytes", cost->inputs);
    yajl_gen_bool(put_key(writer, "upper_bound"), cost->is_bound);
    put_conditions(writer, cost->propagation->cx);
    put_data_sizes(writer, cost->data_sizes);
    put_modules(writer, cost);
    if (fit)
        put_fit(writer, fit);
    yajl_gen_map_close(json);
    g_string_append_c(out, '\n');
}
