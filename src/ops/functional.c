#include "ops/functional.h"

static int count_own_results(const Operator *op)
{
    int n = 0;

    for (int i = 0; i < op->schema.n_results; i++)
        n += !op->schema.results[i].is_written;
    return n;
}

/* Pairs the parameters by name. The candidate may have more, if they have defaults. */
static bool pair_by_name(const Operator *writing, const Operator *candidate, gint8 *source)
{
    const Schema *schema = &writing->schema;
    int n_unpaired = 0;

    for (int i = 0; i < schema->n_params; i++)
        n_unpaired += !param_is_out(&schema->params[i]);
    for (int i = 0; i < candidate->schema.n_params; i++) {
        const Param *param = &candidate->schema.params[i];
        int place = schema_find_param(schema, param->name);

        if (place < 0
                ? !param->has_default
                : schema->params[place].type != param->type || schema->params[place].is_list != param->is_list)
            return false;
        source[i] = (gint8)place;
        n_unpaired -= place >= 0;
    }
    return n_unpaired == 0;
}

static bool find_among(Overloads overloads, const Operator *writing, Functional *found)
{
    int n_results = found->n_own_results + __builtin_popcount(writing->written_params);

    for (int i = 0; i < overloads.n && !found->op; i++) {
        const Operator *candidate = overloads.at[i];

        if (candidate->form != FORM_UNSUPPORTED && !candidate->written_params &&
            candidate->schema.n_results == n_results && pair_by_name(writing, candidate, found->source))
            found->op = candidate;
    }
    return found->op;
}

Functional operator_functional(OperatorTable *table, const Operator *writing)
{
    Functional found = {.n_own_results = count_own_results(writing)};

    if (writing->form != FORM_FOREACH && writing->base && !writing->base->written_params) {
        found.op = writing->base;
        memcpy(found.source, writing->source, sizeof found.source);
        return found;
    }

    const char *name = writing->schema.name;
    g_autofree char *stem = g_strndup(name, strlen(name) - g_str_has_suffix(name, "_"));
    g_autofree char *longer = g_strconcat(stem, "_functional", NULL);

    /* normal_functional is the form of normal_, for normal is another operator. */
    if (!find_among(operator_overloads(table, longer), writing, &found))
        find_among(operator_overloads(table, stem), writing, &found);
    return found;
}
