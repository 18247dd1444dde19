/* Whole programs, by the same paths as the command takes. */
#include "api/program.h"

#include "formats/formats.h"
#include "graph/rewrite.h"
#include "reference/exec.h"
#include "report/cost.h"
#include "report/report.h"
#include "report/verdicts.h"
#include "transform/fold.h"
#include "transform/functionalize.h"
#include "transform/tidy.h"

/* Making and freeing */

SymshapeProgram *api_program(SymshapeContext *context, Program *program, bool is_draft)
{
    SymshapeProgram made = {.context = context,
                            .program = program,
                            .is_draft = is_draft,
                            .dims = g_array_new(FALSE, FALSE, sizeof(Dim)),
                            .report = g_string_new(NULL)};

    context->n_programs++;
    return g_memdup2(&made, sizeof made);
}

/* It reads the file if `bytes` is NULL. */
static SymshapeProgram *read_program(SymshapeContext *asked, const char *path, GBytes *bytes, size_t index)
{
    g_autoptr(Turn) context = api_take_turn(asked);

    if (!context)
        return NULL;
    if (!path || context != context->root) {
        api_refuse(context, path ? "a rule cannot load a program" : "the path or the data is NULL");
        return NULL;
    }

    GError *error = NULL;
    ReadOptions options = {.records = true, .modules = true, .registered = context->tracer->program->operators};
    g_autoptr(GPtrArray) programs =
        bytes ? programs_parse(path, bytes, &options, &error) : programs_read(path, &options, &error);

    if (programs && index >= programs->len)
        error_set(&error, ERROR_INPUT, "%s holds %u programs, so there is none with the index %zu", path,
                  programs->len, index);
    if (error) {
        api_fail(context, error);
        return NULL;
    }
    return api_program(context, g_ptr_array_steal_index(programs, (guint)index), false);
}

SymshapeProgram *symshape_program_load(SymshapeContext *context, const char *path, size_t index)
{
    return read_program(context, path, NULL, index);
}

SymshapeProgram *symshape_program_parse(SymshapeContext *context, const void *data, size_t size, size_t index)
{
    g_autoptr(GBytes) bytes = data ? g_bytes_new(data, size) : NULL;

    return read_program(context, data ? "<memory>" : NULL, bytes, index);
}

static void forget_plans(SymshapeProgram *program)
{
    g_clear_pointer(&program->executor, executor_free);
    g_clear_pointer(&program->signature, signature_free);
}

void symshape_program_free(SymshapeProgram *program)
{
    if (!program)
        return;
    if (program->context->is_busy) {
        api_refuse(program->context, "a rule cannot free a program");
        return;
    }
    forget_plans(program);
    real_clear(program->backend, &program->weights);
    (program->is_draft ? draft_free : program_free)(program->program);
    g_array_unref(program->dims);
    g_string_free(program->report, TRUE);
    api_drop_program(program->context);
    g_free(program);
}

/* Reports */

SymshapeStatus symshape_program_bind(SymshapeProgram *program, const char *symbol, int64_t value)
{
    g_autoptr(Turn) context = program_take_turn(program);

    if (!context)
        return SYMSHAPE_ERROR_INPUT;

    int index = symbol ? program_find_symbol(program->program, symbol) : -1;

    if (index < 0 || program_symbol(program->program, index)->is_recorded)
        return api_refuse(context, "the inputs have no symbol %s", symbol ? symbol : "NULL");
    g_array_append_vals(program->dims, &(Dim){program_symbol(program->program, index)->name, value}, 1);
    forget_plans(program);
    return SYMSHAPE_OK;
}

static SymshapeStatus status_of(SymshapeProgram *program, const Propagation *propagation)
{
    if (!propagation || !propagation->error)
        return SYMSHAPE_OK;
    return api_fail(program->context, report_as_error(propagation));
}

/* What a failure before the report leaves in its place. */
static void store_no_text(const char **text)
{
    if (text)
        *text = "";
}

static void store_report(const SymshapeProgram *program, const char **text)
{
    if (text)
        *text = program->report->str;
}

SymshapeStatus symshape_program_propagate(SymshapeProgram *program, const char **report)
{
    g_autoptr(Turn) context = program_take_turn(program);

    store_no_text(report);
    if (!context)
        return SYMSHAPE_ERROR_INPUT;

    Options options = program_options(program);
    g_autoptr(Propagation) propagation = propagate(program->program, &options);

    propagation_finish(propagation);
    report_json(g_string_truncate(program->report, 0), propagation);
    store_report(program, report);
    return status_of(program, propagation);
}

SymshapeStatus symshape_program_check(SymshapeProgram *program, const char **verdict)
{
    g_autoptr(Turn) context = program_take_turn(program);

    store_no_text(verdict);
    if (!context)
        return SYMSHAPE_ERROR_INPUT;

    Options options = program_options(program);
    g_autoptr(Check) check = check_program(program->program, &options);

    report_check_json(g_string_truncate(program->report, 0), check);
    store_report(program, verdict);
    if (check->verdict == VERDICT_PASSED || check->propagation->error)
        return status_of(program, check->propagation);
    return api_fail(context,
                    g_error_new_literal(SYMSHAPE_ERROR,
                                        check->verdict == VERDICT_FAILED ? ERROR_MISMATCH : ERROR_UNSUPPORTED,
                                        check->message));
}

SymshapeStatus symshape_program_cost(SymshapeProgram *program, const char *gpu, const char **cost)
{
    g_autoptr(Turn) context = program_take_turn(program);

    store_no_text(cost);
    if (!context)
        return SYMSHAPE_ERROR_INPUT;

    g_autoptr(Draft) on_gpu = draft_new(program->program);
    Options options = program_options(program);
    GError *error = NULL;

    if (gpu && !gpu_parse(gpu, &on_gpu->gpu, &error))
        return api_fail(context, error);

    g_autoptr(Cost) found = cost_of(on_gpu, &options);

    if (found->propagation->error)
        return status_of(program, found->propagation);
    report_cost_json(g_string_truncate(program->report, 0), found, NULL);
    store_report(program, cost);
    return SYMSHAPE_OK;
}

/* Passes */

/* It is folded as for its own kind of file, and so can still be saved as that. */
static bool fold_in_place(SymshapeProgram *program, FoldReport *report, GError **error)
{
    bool fits_archive = program->program->archive && !program->is_functionalized;
    const Graph *before = program->program->graph;

    forget_plans(program);
    if (fold_program(program->program, fits_archive ? FOLD_FOR_ARCHIVE : FOLD_FOR_TEXT, report))
        return true;
    g_propagate_error(error, report_as_error(report->failed));
    program->program->graph = before;
    return false;
}

static bool write_folded(const SymshapeProgram *program, const char *path, FoldReport *report, GError **error)
{
    if (g_str_has_suffix(path, ".pt2") && (program->is_draft || program->is_functionalized))
        return error_set(error, ERROR_INPUT,
                         "a %s program has no signature to make an archive of; write a .py file",
                         program->is_draft ? "recorded" : "functionalized");
    if (fold_to_file(program->program, path, report, error))
        return true;
    if (report->failed && !*error)
        *error = report_as_error(report->failed);
    return false;
}

SymshapeStatus symshape_program_fold(SymshapeProgram *program, const char *path, int *n_removed)
{
    g_autoptr(Turn) context = program_take_turn(program);
    g_auto(FoldReport) report = {0};
    GError *error = NULL;

    if (!context)
        return SYMSHAPE_ERROR_INPUT;
    if (!(path ? write_folded(program, path, &report, &error) : fold_in_place(program, &report, &error)))
        return api_fail(context, error);
    if (n_removed)
        *n_removed = report.removed;
    return SYMSHAPE_OK;
}

SymshapeStatus symshape_program_save(SymshapeProgram *program, const char *path)
{
    if (program && !path)
        return api_refuse(program->context, "the path is NULL");
    return symshape_program_fold(program, path, NULL);
}

static SymshapeValue *names_of_inputs(const SymshapeProgram *program, const GArray *places)
{
    Arena *arena = &program->context->handles;
    const Graph *graph = program->program->graph;
    Value *names = arena_new(arena, Value, places->len);

    for (guint i = 0; i < places->len; i++) {
        const Node *input = &graph->nodes[graph->inputs[g_array_index(places, int, i)]];

        names[i] = (Value){VALUE_STRING, .string = arena_strdup(arena, input->name)};
    }
    return api_value(program->context, list_value(names, (int)places->len), NONE);
}

SymshapeStatus symshape_program_functionalize(SymshapeProgram *program, SymshapeValue **updated)
{
    g_autoptr(Turn) context = program_take_turn(program);

    if (updated)
        *updated = NULL;
    if (!context)
        return SYMSHAPE_ERROR_INPUT;

    g_autoptr(GArray) places = g_array_new(false, false, sizeof(int));
    g_auto(FoldReport) report = {0};
    const Graph *before = program->program->graph;
    GError *error = NULL;

    if (!fold_in_place(program, &report, &error) || !inline_decided_branches(program->program, &error) ||
        !functionalize_program(program->program, places, &error)) {
        program->program->graph = before;
        return api_fail(context, error);
    }
    program->is_functionalized = true;
    program->updates_inputs |= places->len > 0;
    if (updated)
        *updated = names_of_inputs(program, places);
    return SYMSHAPE_OK;
}

/* Running on files */

SymshapeStatus symshape_program_run(SymshapeProgram *program, const char *inputs, const char *outputs,
                                    int verify)
{
    g_autoptr(Turn) context = program_take_turn(program);

    if (!context)
        return SYMSHAPE_ERROR_INPUT;

    const char *files[] = {inputs, NULL};
    RunOptions options = {.sizes = program_options(program),
                          .inputs = inputs ? files : NULL,
                          .outputs = outputs,
                          .verify = verify};
    GError *error = NULL;
    g_autoptr(Run) run = run_program(program->program, &options, &error);

    return run ? status_of(program, run->failed) : api_fail(context, error);
}
