#include "support.h"

#include "ops/operator.h"

static void every_schema_parses(Context *cx)
{
    SchemaRun run;
    Schema schema;

    for (int list = 0; schemas_list(list, &run); list++) {
        for (int i = 0; i < run.n; i++) {
            if (!schema_parse(&cx->arena, run.texts[i], &schema, NULL))
                fail_msg("it cannot read %s", run.texts[i]);
            if (i > 0 && strcmp(run.texts[i - 1], run.texts[i]) >= 0)
                fail_msg("%s is out of order", run.texts[i]);
        }
    }
}

/* Whether the row serves an operator by that name, which a typing error or an earlier row would prevent. */
static bool is_served(OperatorTable *table, const Row *row, const char *word)
{
    g_auto(GStrv) parts = g_strsplit(word, ".", 2);
    g_autofree char *name = g_strconcat(strstr(word, "::") ? "" : "aten::", parts[0], NULL);
    Overloads overloads = operator_overloads(table, name);

    for (int i = 0; i < overloads.n; i++)
        if (overloads.at[i]->row == row &&
            (g_strcmp0(parts[1], "*") == 0 ||
             strcmp(overloads.at[i]->schema.overload, parts[1] ? parts[1] : "") == 0))
            return true;
    return false;
}

static void every_name_in_a_row_reaches_it(Context *cx)
{
    g_autoptr(OperatorTable) table = operator_table_new();
    const char *strays = "";

    for (const Row *const *family = operator_families; *family; family++) {
        for (const Row *row = *family; row->names; row++) {
            g_auto(GStrv) words = g_strsplit(row->names, " ", -1);

            for (char **word = words; *word; word++)
                if (!is_served(table, row, *word))
                    strays = arena_printf(&cx->arena, "%s %s", strays, *word);
        }
    }
    assert_string_equal(strays, "");
}

static void other_forms_derive_from_the_functional_rule(Context *cx)
{
    g_autoptr(OperatorTable) table = operator_table_new();
    const Operator *add = operator_find(table, "aten::add", "Tensor");

    assert_ptr_equal(operator_find(table, "aten::add_", "Tensor")->base, add);
    assert_ptr_equal(operator_find(table, "aten::add", "out")->base, add);
    assert_ptr_equal(operator_find(table, "aten::_foreach_add", "List")->base, add);
    assert_int_equal(operator_find(table, "aten::t_", "")->form, FORM_IN_PLACE_VIEW);
    assert_int_equal(operator_find(table, "aten::permute_copy", "")->form, FORM_COPY);
}

RUN_TESTS(TEST(every_schema_parses), TEST(every_name_in_a_row_reaches_it),
          TEST(other_forms_derive_from_the_functional_rule))
