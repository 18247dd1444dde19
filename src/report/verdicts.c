#include "report/verdicts.h"

#include "formats/fxtext/write.h"
#include "formats/json.h"
#include "report/report.h"

enum { CHECK_FORMAT = 1, MAX_FINDINGS_SHOWN = 5 };

/* Text */

static void write_findings(GString *out, const Check *check, FindingKind kind)
{
    static const char *const labels[] = {"error", "not compared", "note", "note"};
    int count = 0;

    for (guint i = 0; i < check->findings->len; i++) {
        const Finding *finding = &g_array_index(check->findings, Finding, i);

        if (finding->kind != kind || count++ >= MAX_FINDINGS_SHOWN)
            continue;
        describe_place(g_string_append(out, "  "), check->program, finding->node);
        g_string_append_printf(out, ": %s: %s: ", labels[kind], finding->node->name);
        text_write_printable(out, finding->message);
        g_string_append_c(out, '\n');
    }
    if (count > MAX_FINDINGS_SHOWN)
        g_string_append_printf(out, "  and %d more, which --json lists\n", count - MAX_FINDINGS_SHOWN);
}

static void write_diagnostic(GString *out, const Propagation *propagation)
{
    g_autoptr(GString) diagnostic = g_string_new(NULL);

    report_error(diagnostic, propagation);

    g_auto(GStrv) lines = g_strsplit(diagnostic->str, "\n", -1);

    for (char **line = lines; *line; line++)
        if (**line)
            g_string_append_printf(out, "  %s\n", *line);
}

void report_check(GString *out, const Check *check)
{
    g_string_append_printf(out, "%s: ", verdict_name(check->verdict));
    text_write_printable(out, check->path);
    if (check->program && check->program->number)
        g_string_append_printf(out, ", program %d", check->program->number);
    text_write_printable(g_string_append(out, ": "), check->message);
    g_string_append_c(out, '\n');
    if (check->verdict == VERDICT_FAILED && check->propagation->error)
        write_diagnostic(out, check->propagation);
    for (FindingKind kind = 0; kind < N_FINDING_KINDS; kind++)
        write_findings(out, check, kind);
}

void report_totals(GString *out, const CheckRun *run)
{
    int programs = check_count_programs(run), skipped = run->totals[VERDICT_SKIPPED];

    if (programs == 0)
        g_string_append(out, "no program was found, so nothing was checked");
    else
        g_string_append_printf(out, "%d program%s", programs, programs == 1 ? "" : "s");
    for (Verdict verdict = 0; verdict < VERDICT_SKIPPED && programs > 0; verdict++)
        g_string_append_printf(out, "%s %d %s", verdict ? "," : ":", run->totals[verdict],
                               verdict_name(verdict));
    if (skipped > 0)
        g_string_append_printf(out, "; %d other file%s skipped", skipped, skipped == 1 ? "" : "s");
    g_string_append_c(out, '\n');
}

/* JSON */

static void put_text(yajl_gen json, const char *key, const char *text)
{
    json_put_string(json, key);
    json_put_string(json, text);
}

static void put_count(yajl_gen json, const char *key, int count)
{
    json_put_string(json, key);
    yajl_gen_integer(json, count);
}

static void put_findings(yajl_gen json, const Check *check)
{
    static const char *const kinds[] = {"differs", "uncompared", "strides", "tolerated"};

    json_put_string(json, "findings");
    yajl_gen_array_open(json);
    for (guint i = 0; i < check->findings->len; i++) {
        const Finding *finding = &g_array_index(check->findings, Finding, i);

        yajl_gen_map_open(json);
        put_text(json, "kind", kinds[finding->kind]);
        put_text(json, "node", finding->node->name);
        put_text(json, "message", finding->message);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void put_trusted(yajl_gen json, const GPtrArray *nodes)
{
    json_put_string(json, "trusted");
    yajl_gen_array_open(json);
    for (guint i = 0; i < nodes->len; i++) {
        const Node *node = g_ptr_array_index(nodes, i);

        yajl_gen_map_open(json);
        put_text(json, "node", node->name);
        put_text(json, "operator", node->op->label);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

void report_check_json(GString *out, const Check *check)
{
    static const char *const agreements[] = {"proved",    "at_example", "at_samples",
                                             "with_data", "uncompared", "differ"};
    g_auto(yajl_gen) json = json_generator(out);

    yajl_gen_map_open(json);
    put_count(json, "format", CHECK_FORMAT);
    put_text(json, "file", check->path);
    if (check->program)
        put_count(json, "program", MAX(check->program->number, 1));
    put_text(json, "verdict", verdict_name(check->verdict));
    put_text(json, "message", check->message);
    json_put_string(json, "records");
    yajl_gen_map_open(json);
    for (Agreement agreement = 0; agreement < N_AGREEMENTS; agreement++)
        put_count(json, agreements[agreement], check->records[agreement]);
    yajl_gen_map_close(json);
    put_findings(json, check);
    if (check->propagation && check->propagation->trusted)
        put_trusted(json, check->propagation->trusted);
    yajl_gen_map_close(json);
    g_string_append_c(out, '\n');
}

void report_totals_json(GString *out, const CheckRun *run)
{
    g_auto(yajl_gen) json = json_generator(out);

    yajl_gen_map_open(json);
    put_count(json, "format", CHECK_FORMAT);
    put_count(json, "programs", check_count_programs(run));
    for (Verdict verdict = 0; verdict < N_VERDICTS; verdict++)
        put_count(json, verdict_name(verdict), run->totals[verdict]);
    yajl_gen_map_close(json);
    g_string_append_c(out, '\n');
}
