#include "ops/operator.h"

#include "ops/cuda.h"

#include "ops/intrinsics.h"

#include <pthread.h>

typedef struct Registration {
    const char *schema;
    const Row *row;
    const struct Registration *older;
} Registration;

struct OperatorTable {
    Arena arena;
    GHashTable *overloads; /* name -> Overloads */
    const Registration *registrations;
};

OperatorTable *operator_table_new(void)
{
    OperatorTable *table = g_new0(OperatorTable, 1);

    table->overloads = g_hash_table_new(g_str_hash, g_str_equal);
    return table;
}

void operator_table_free(OperatorTable *table)
{
    g_hash_table_unref(table->overloads);
    arena_clear(&table->arena);
    g_free(table);
}

/* Each word of Row.names -> the first row that has it. All tables share this, and it never changes. */
static GHashTable *rows_by_name;

static void index_rows(void)
{
    rows_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (const Row *const *family = operator_families; *family; family++) {
        for (const Row *row = *family; row->names; row++) {
            for (const char *word = row->names; *word; word += *word == ' ') {
                size_t length = strcspn(word, " ");
                g_autofree char *name = g_strndup(word, length);

                if (!g_hash_table_contains(rows_by_name, name))
                    g_hash_table_insert(rows_by_name, g_steal_pointer(&name), (Row *)row);
                word += length;
            }
        }
    }
}

static const Row *row_naming(const char *word)
{
    static pthread_once_t indexed = PTHREAD_ONCE_INIT;

    pthread_once(&indexed, index_rows);
    return g_hash_table_lookup(rows_by_name, word);
}

static const Row *find_row(OperatorTable *table, const Operator *op)
{
    const char *name = op->space == NAMESPACE_ATEN ? op->stem : op->schema.name;
    const Row *row = row_naming(
        *op->schema.overload ? arena_printf(&table->arena, "%s.%s", name, op->schema.overload) : name);

    return row || op->written_params ? row : row_naming(arena_printf(&table->arena, "%s.*", name));
}

static Namespace namespace_of(const char *name)
{
    static const char *const prefixes[] = {
        [NAMESPACE_ATEN] = "aten::",
        [NAMESPACE_PRIMS] = "prims::",
        [NAMESPACE_PYTHON] = "python::",
        [NAMESPACE_HIGHER_ORDER] = "higher_order::",
    };

    for (Namespace space = NAMESPACE_ATEN; space < G_N_ELEMENTS(prefixes); space++)
        if (g_str_has_prefix(name, prefixes[space]))
            return space;
    return NAMESPACE_OTHER;
}

static void describe(OperatorTable *table, Operator *op)
{
    static const char *const role_names[N_ROLES] = {"dim",           "keepdim", "dtype", "device",
                                                    "memory_format", "size",    "alpha", "copy"};
    const Schema *schema = &op->schema;
    const char *colons = strstr(schema->name, "::");

    op->stem = colons + strlen("::");
    op->space = namespace_of(schema->name);
    op->intrinsic = intrinsic_named(schema->name);
    op->label = arena_printf(&table->arena, "%.*s.%s.%s", (int)(colons - schema->name), schema->name, op->stem,
                             *schema->overload ? schema->overload : "default");
    for (Role role = 0; role < N_ROLES; role++)
        op->roles[role] = (gint8)schema_find_param(schema, role_names[role]);
    for (int i = 0; i < schema->n_params; i++) {
        op->tensor_params |= (guint32)(schema->params[i].type == PARAM_TENSOR) << i;
        op->written_params |= (guint32)schema->params[i].is_written << i;
    }
    cuda_describe(op);
    op->row = find_row(table, op);
    if (op->row)
        op->form = FORM_PLAIN;
    else
        op->form = op->space == NAMESPACE_HIGHER_ORDER ? FORM_HIGHER_ORDER : FORM_UNSUPPORTED;
}

/* A _foreach_ form takes a list, or a tensor of numbers, where its base takes one value. */
static bool same_type(const Param *derived, const Param *base, Form form)
{
    if (form != FORM_FOREACH)
        return derived->type == base->type && derived->is_list == base->is_list;
    return !base->is_list && (derived->type == base->type ||
                              (derived->type == PARAM_TENSOR && !derived->is_list && base->is_keyword_only));
}

/* Pairs the parameters in order. The derived form may lack some that have defaults, as arange.out lacks dtype.
 */
static bool pair_params(Operator *op, const Operator *base, Form form)
{
    int next = 0, n = op->schema.n_params;

    while (form == FORM_OUT && n > 0 && param_is_out(&op->schema.params[n - 1]))
        n--;
    for (int i = 0; i < base->schema.n_params; i++) {
        const Param *param = &base->schema.params[i];
        bool paired = next < n && same_type(&op->schema.params[next], param, form) &&
                      (form == FORM_FOREACH || !param->is_keyword_only ||
                       strcmp(op->schema.params[next].name, param->name) == 0);
        if (!paired && !param->has_default)
            return false;
        op->source[i] = (gint8)(paired ? next++ : -1);
    }
    return next == n && (form != FORM_OUT || base->schema.n_results == op->schema.n_params - n);
}

static void derive_from(OperatorTable *table, Operator *op, const char *base_name, Form form)
{
    Overloads bases = operator_overloads(table, base_name);
    const Operator *best = NULL;

    for (int i = 0; i < bases.n; i++) {
        const Operator *base = bases.at[i];
        bool writes_out =
            base->schema.n_params > 0 && param_is_out(&base->schema.params[base->schema.n_params - 1]);
        if (base->row && !writes_out && pair_params(op, base, form) &&
            (!best || base->schema.n_params < best->schema.n_params))
            best = base;
    }
    if (!best || !pair_params(op, best, form))
        return;
    bool is_view = best->schema.n_results == 1 && best->schema.results[0].is_aliased;
    op->form = form == FORM_IN_PLACE && is_view ? FORM_IN_PLACE_VIEW : form;
    op->base = best;
    op->row = best->row;
}

/* The operator that a _foreach_ form applies to each item, where it has another name. */
static const char *foreach_base(const char *name)
{
    static const struct {
        const char *foreach, *base;
    } renamed[] = {
        {"maximum", "clamp_min"},   {"maximum_", "clamp_min_"},     {"minimum", "clamp_max"},
        {"minimum_", "clamp_max_"}, {"norm", "linalg_vector_norm"}, {"powsum", "linalg__powsum"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++)
        if (strcmp(name, renamed[i].foreach) == 0)
            return renamed[i].base;
    return name;
}

static void derive(OperatorTable *table, Operator *op)
{
    const char *name = op->schema.name;
    int length = (int)strlen(name);

    if (g_str_has_prefix(name, "aten::_foreach_"))
        derive_from(table, op,
                    arena_printf(&table->arena, "aten::%s", foreach_base(name + strlen("aten::_foreach_"))),
                    FORM_FOREACH);
    else if (g_str_has_prefix(name, "aten::__i") && op->written_params == 1)
        derive_from(table, op, arena_printf(&table->arena, "aten::__%s", name + strlen("aten::__i")),
                    FORM_IN_PLACE);
    else if (name[length - 1] == '_' && op->written_params == 1)
        derive_from(table, op, arena_printf(&table->arena, "%.*s", length - 1, name), FORM_IN_PLACE);
    else if (g_str_has_suffix(name, "_copy"))
        derive_from(table, op, arena_printf(&table->arena, "%.*s", length - (int)strlen("_copy"), name),
                    FORM_COPY);
}

static bool has_out(const Operator *op)
{
    return op->schema.n_params > 0 && param_is_out(&op->schema.params[op->schema.n_params - 1]);
}

Overloads operator_overloads(OperatorTable *table, const char *name)
{
    Overloads *overloads = g_hash_table_lookup(table->overloads, name);

    if (overloads)
        return *overloads;
    SchemaRun run = schemas_named(name);
    Operator **ops = arena_new(&table->arena, Operator *, run.n);
    int n = 0;
    for (int i = 0; i < run.n; i++) {
        ops[n] = arena_new0(&table->arena, Operator, 1);
        if (schema_parse(&table->arena, run.texts[i], &ops[n]->schema, NULL))
            describe(table, ops[n++]);
    }
    overloads = arena_copy(&table->arena, &(Overloads){(const Operator *const *)ops, n}, sizeof *overloads);
    g_hash_table_insert(table->overloads, arena_strdup(&table->arena, name), overloads);

    /* An out= form may rest on a sibling that is itself derived, so those come first. */
    for (int i = 0; i < n; i++)
        if (ops[i]->form == FORM_UNSUPPORTED && !has_out(ops[i]))
            derive(table, ops[i]);
    for (int i = 0; i < n; i++)
        if (ops[i]->form == FORM_UNSUPPORTED && has_out(ops[i]))
            derive_from(table, ops[i], name, FORM_OUT);
    return *overloads;
}

const Operator *operator_find(OperatorTable *table, const char *name, const char *overload)
{
    Overloads overloads = operator_overloads(table, name);

    if (strcmp(overload, "default") == 0)
        overload = "";
    for (int i = 0; i < overloads.n; i++)
        if (strcmp(overloads.at[i]->schema.overload, overload) == 0)
            return overloads.at[i];
    return NULL;
}

const Operator *operator_older(OperatorTable *table, const Operator *op)
{
    const Schema *schema = &op->schema;
    g_autofree char *head =
        g_strconcat(schema->name, *schema->overload ? "." : "", schema->overload, "(", NULL);
    SchemaRun run = schemas_older();

    for (int i = 0; i < run.n; i++) {
        if (!g_str_has_prefix(run.texts[i], head))
            continue;

        Operator *older = arena_new0(&table->arena, Operator, 1);

        schema_parse(&table->arena, run.texts[i], &older->schema, NULL);
        describe(table, older);
        if (has_out(older))
            derive_from(table, older, schema->name, FORM_OUT);
        return older;
    }
    return NULL;
}

const Operator *operator_register(OperatorTable *table, const char *schema, const Row *row, GError **error)
{
    Operator *op = arena_new0(&table->arena, Operator, 1);

    if (!schema_parse(&table->arena, schema, &op->schema, error))
        return NULL;

    Namespace space = namespace_of(op->schema.name);

    if (!strstr(op->schema.name, "::") || space == NAMESPACE_PYTHON || space == NAMESPACE_HIGHER_ORDER) {
        error_set(error, ERROR_INPUT, "the schema \"%s\" needs a namespace of its own, as in mine::%s", schema,
                  op->schema.name);
        return NULL;
    }
    describe(table, op);
    op->row = row;
    op->form = row ? FORM_PLAIN : FORM_UNSUPPORTED;
    op->is_foreign = operator_is_custom(op);

    Overloads old = operator_overloads(table, op->schema.name);
    const Operator **ops = arena_new(&table->arena, const Operator *, old.n + 1);
    int n = 0;

    for (int i = 0; i < old.n; i++)
        if (strcmp(old.at[i]->schema.overload, op->schema.overload) != 0)
            ops[n++] = old.at[i];
    ops[n++] = op;
    *(Overloads *)g_hash_table_lookup(table->overloads, op->schema.name) = (Overloads){ops, n};
    table->registrations = arena_copy(&table->arena,
                                      &(Registration){.schema = arena_strdup(&table->arena, schema),
                                                      .row = row,
                                                      .older = table->registrations},
                                      sizeof(Registration));
    return op;
}

static void register_from(OperatorTable *table, const Registration *registration)
{
    if (!registration)
        return;
    register_from(table, registration->older);
    operator_register(table, registration->schema, registration->row, NULL);
}

void operator_register_all(OperatorTable *table, const OperatorTable *other)
{
    register_from(table, other->registrations);
}

static Operator *new_unknown(OperatorTable *table, const char *label)
{
    static const Param arguments = {.name = "arguments", .type = PARAM_ANY, .is_list = true};
    static const Param result = {.name = "", .type = PARAM_ANY};
    Operator *op = arena_new0(&table->arena, Operator, 1);

    op->label = op->stem = arena_strdup(&table->arena, label);
    op->schema = (Schema){
        .name = "", .overload = "", .n_params = 1, .n_results = 1, .params = &arguments, .results = &result};
    return op;
}

const Operator *operator_unknown(OperatorTable *table, const char *label)
{
    return new_unknown(table, label);
}

const Operator *operator_foreign(OperatorTable *table, const char *label)
{
    Operator *op = new_unknown(table, label);

    op->is_foreign = true;
    return op;
}

bool operator_is_unknown(const Operator *op)
{
    return !*op->schema.name;
}

bool operator_is_custom(const Operator *op)
{
    return op->form == FORM_UNSUPPORTED && !operator_is_unknown(op) && schemas_named(op->schema.name).n == 0;
}

bool operator_takes_varargs(const Operator *op)
{
    return operator_is_unknown(op) || op->intrinsic == INTRINSIC_REGION ||
           op->intrinsic == INTRINSIC_AUTOGRAD_FUNCTION;
}

bool operator_matches(const Operator *op, const char *pattern)
{
    if (!strpbrk(pattern, "*?"))
        return strstr(op->label, pattern);
    return g_pattern_match_simple(pattern, op->label) ||
           g_pattern_match_simple(pattern, strchr(op->label, '.') + 1);
}

GPtrArray *operator_list(OperatorTable *table)
{
    GPtrArray *all = g_ptr_array_new();
    SchemaRun run;

    for (int list = 0; schemas_list(list, &run); list++) {
        for (int i = 0; i < run.n;) {
            const char *name = arena_strndup(&table->arena, run.texts[i], strcspn(run.texts[i], ".("));
            Overloads overloads = operator_overloads(table, name);
            for (int j = 0; j < overloads.n; j++)
                g_ptr_array_add(all, (Operator *)overloads.at[j]);
            i += MAX(schemas_named(name).n, 1);
        }
    }
    return all;
}
