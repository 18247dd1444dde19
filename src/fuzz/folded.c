/* The oracle `fold`: on real kernels, a folded program gives what the original gives, unless one of its asserts
 * says that it was not folded for these sizes. */
#include "formats/formats.h"
#include "fuzz/examine.h"
#include "fuzz/faults.h"
#include "minify/minify.h"
#include "transform/fold.h"

#include <malloc.h>

void folded_clear(Folded *folded)
{
    g_clear_pointer(&folded->formulas, propagation_free);
    if (folded->is_from_text)
        g_clear_pointer(&folded->program, program_free);
    else
        g_clear_pointer(&folded->program, draft_free);
}

static bool fail_to_fold(const FoldReport *report, const GError *error, Finding *finding)
{
    return finding_set(finding, ORACLE_FOLD, report->failed ? report->failed->cx->subject : NULL, "%s",
                       (report->failed ? report->failed->error : error)->message);
}

bool fold_with_examples(const Propagation *formulas, Folded *folded, Finding *finding)
{
    g_auto(FoldReport) report = {0};

    *folded = (Folded){.unfolded = formulas, .program = draft_new(formulas->program)};
    if (!fold_program(folded->program, FOLD_FOR_TEXT, &report))
        return fail_to_fold(&report, NULL, finding);
    folded->n_removed = report.removed;
    folded->formulas = propagate(folded->program, &(Options){0});
    return true;
}

bool fold_as_text(const Propagation *formulas, Folded *folded, Finding *finding)
{
    g_autoptr(Draft) draft = draft_new(formulas->program);
    g_autoptr(GString) text = g_string_new(NULL);
    g_auto(FoldReport) report = {0};
    g_autoptr(GError) error = NULL;

    if (!fold_to_text(draft, text, &report, &error))
        return fail_to_fold(&report, error, finding);

    g_autoptr(GPtrArray) programs = text_read("the folded text", text->str, text->len,
                                              &(ReadOptions){.registered = draft->operators}, &error);

    if (!programs)
        return fail_to_fold(&report, error, finding);
    *folded = (Folded){.unfolded = formulas,
                       .program = g_ptr_array_steal_index(programs, 0),
                       .is_from_text = true,
                       .n_removed = report.removed};
    folded->formulas = propagate(folded->program, &(Options){0});
    return true;
}

typedef struct {
    Run *original, *folded;
} Outputs;

/* As integers or as doubles, in the memory of the folded run. */
static void compare_elements(Machine *machine, const Tensor *found, const Tensor *expected)
{
    DType wide = dtype_is_integral(found->dtype)  ? DTYPE_INT64
                 : dtype_is_complex(found->dtype) ? DTYPE_COMPLEX128
                                                  : DTYPE_FLOAT64;
    gint64 n = expr_value(numel_of(found)) * (dtype_is_complex(wide) ? 2 : 1);
    Value copies[2];
    const void *a = machine_bytes(machine, found, wide, &copies[0]);
    const void *b = machine_bytes(machine, expected, wide, &copies[1]);

    for (gint64 i = 0; i < n; i++)
        if (wide == DTYPE_INT64 ? ((const gint64 *)a)[i] != ((const gint64 *)b)[i]
                                : !reals_alike(((const double *)a)[i], ((const double *)b)[i]))
            context_fail(machine->cx, ERROR_MISMATCH, "the folded program gives other elements");
}

static void compare_outputs(void *data)
{
    const Outputs *outputs = data;
    Machine *machine = outputs->folded->machine;
    const Graph *graph = outputs->original->program->graph;

    machine_offer(machine, outputs->original->machine, outputs->original->outputs);

    Value expected = machine_take(machine, NONE), found = outputs->folded->outputs;

    for (int i = 0; i < expected.n; i++) {
        Value a = found.items[i], b = expected.items[i], operand = graph->outputs.items[i];

        machine->cx->subject = operand.kind == VALUE_REF ? &graph->nodes[operand.n] : NULL;
        if (a.kind == VALUE_NUMBER && b.kind == VALUE_NUMBER && a.number != b.number)
            context_fail(machine->cx, ERROR_MISMATCH, "the folded program gives %E for %E", a.number, b.number);
        if (a.kind != VALUE_TENSOR || b.kind != VALUE_TENSOR)
            continue;
        if (a.tensor->dtype != b.tensor->dtype || !ints_identical(sizes_of(a.tensor), sizes_of(b.tensor)))
            context_fail(machine->cx, ERROR_MISMATCH, "the folded program gives %s%I for %s%I",
                         dtype_table[a.tensor->dtype].short_name, sizes_of(a.tensor),
                         dtype_table[b.tensor->dtype].short_name, sizes_of(b.tensor));
        if (dtype_in(a.tensor->dtype, STANDARD))
            compare_elements(machine, a.tensor, b.tensor);
    }
}

/* Whether the failure is an assert by which the folded program rightly declines these sizes. What it says that
 * it needs may follow from what it assumes, or be the minimum of a size, which text leaves unsaid. */
static bool declines(const Folded *folded, const GError *failure, const Options *sizes)
{
    Context *cx = folded->unfolded->cx;

    if (!g_str_has_prefix(failure->message, "this program needs") && !is_overflow(failure))
        return g_str_has_prefix(failure->message, ASSUMED_PREFIX);
    return has_empty_size(folded->program, sizes) ||
           conditions_at(cx, CONDITION_ASSUMED, bindings_at(cx, sizes)) != TRUTH_TRUE;
}

/* From now on, memory is filled with a pattern when it is allocated or freed; 0 for none. */
static void perturb_memory(int pattern)
{
#ifdef M_PERTURB
    mallopt(M_PERTURB, pattern);
#endif
}

/* Some kernels leave a part of a result unwritten, or read past an operand. A second run would mostly get the
 * memory of the first, so that is overwritten. */
static bool repeats_its_results(Run *original)
{
    static const int patterns[] = {0x40, 0xbf};
    const RunOptions options = {.sizes = original->options->sizes,
                                .is_reference = true,
                                .backend = original->options->backend,
                                .formulas = original->formulas};
    bool repeats = !leaves_elements_undefined(original->program);

    for (size_t i = 0; i < G_N_ELEMENTS(patterns) && repeats; i++) {
        perturb_memory(patterns[i]);

        g_autoptr(Run) again = run_program(original->program, &options, NULL);

        repeats = !again->failed &&
                  trap_run(&again->running->cx->trap, compare_outputs, &(Outputs){original, again}, NULL);
    }
    perturb_memory(0);
    return repeats;
}

/* A run invents integers from the first range that suits its program, and folding may change which that is. */
static bool have_same_inputs(const Run *a, const Run *b)
{
    Integers first = {0}, second = {0};

    propagation_free(integers_choose(&first, a->program, &a->bound));
    propagation_free(integers_choose(&second, b->program, &b->bound));
    return first.range.min == second.range.min && first.range.max == second.range.max;
}

bool check_folded(const Folded *folded, Run *original, Finding *finding)
{
    const Options *given = &original->options->sizes;
    const RunOptions options = {.sizes = sizes_for(folded->program, given),
                                .is_reference = true,
                                .backend = original->options->backend,
                                .formulas = folded->formulas};
    g_autoptr(Run) run = run_program(folded->program, &options, NULL);
    Context *cx = run->running->cx;
    g_autoptr(GError) error = NULL;

    if (run->failed)
        return declines(folded, run->failed->error, given) ||
               finding_set(finding, ORACLE_FOLD, run->failed->cx->subject, "only the folded program fails: %s",
                           run->failed->error->message);
    return trap_run(&cx->trap, compare_outputs, &(Outputs){original, run}, &error) ||
           !have_same_inputs(original, run) || !repeats_its_results(original) ||
           finding_set(finding, ORACLE_FOLD, cx->subject, "%s", error->message);
}

bool check_folded_refusal(const Folded *folded, const Propagation *bound, const Options *sizes,
                          Finding *finding)
{
    Options own = sizes_for(folded->program, sizes);
    g_autoptr(Propagation) claims = propagate(folded->program, &own);

    return claims->error || is_overflow(bound->error) ||
           conditions_at(claims->cx, CONDITION_REQUIRED, bindings_at(claims->cx, &own)) != TRUTH_TRUE ||
           is_refused_for_its_elements(bound) ||
           finding_set(finding, ORACLE_FOLD, bound->cx->subject, "only the original is refused: %s",
                       bound->error->message);
}
