/* The oracle `fold`: on real kernels, a folded program gives what the original gives, unless one of its asserts
 * says that it was not folded for these sizes. */
#include "formats/formats.h"
#include "fuzz/examine.h"
#include "minify/minify.h"
#include "transform/fold.h"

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
    return outputs_agree(original, run, &error) || !have_same_inputs(original, run) ||
           !repeats_its_results(original) ||
           finding_set(finding, ORACLE_FOLD, cx->subject, "folded, %s", error->message);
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
