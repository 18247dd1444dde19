#include "fuzz/examine.h"

#include "backend/modules.h"
#include "fuzz/faults.h"

enum { MAX_ELEMENTS = 1 << 18, TELLING_LENGTH = 40 };

const char *oracle_name(Oracle oracle)
{
    static const char *const names[] = {"none", "kernel", "refusal", "bound", "fold",   "plan",
                                        "text", "repeat", "crash",   "hang",  "command"};

    return names[oracle];
}

bool finding_set(Finding *finding, Oracle oracle, const Node *node, const char *format, ...)
{
    va_list args;

    finding->oracle = oracle;
    g_strlcpy(finding->label, node && node->op ? node->op->label : "engine", sizeof finding->label);
    va_start(args, format);
    g_vsnprintf(finding->message, sizeof finding->message, format, args);
    va_end(args);
    return false;
}

/* Whether two messages begin with the same words, whatever their numbers are. */
static bool begin_alike(const char *a, const char *b)
{
    for (int i = 0; i < TELLING_LENGTH && (*a || *b); i++) {
        a += strspn(a, "-0123456789");
        b += strspn(b, "-0123456789");
        if (*a != *b)
            return false;
        a += *a != '\0';
        b += *b != '\0';
    }
    return true;
}

bool findings_alike(const Finding *a, const Finding *b)
{
    if (a->oracle != b->oracle || strcmp(a->label, b->label) != 0)
        return false;
    return a->oracle == ORACLE_COMMAND ? strcmp(a->message, b->message) == 0
                                       : a->oracle != ORACLE_REFUSAL || begin_alike(a->message, b->message);
}

/* One run on the kernels. */
typedef struct {
    const Examiner *examiner;
    Examination *result;
    Run *run;
    const Node *node; /* the latest that was bound, and its arguments */
    Value args[MAX_PARAMS];
} Trial;

static void announce(const Examiner *examiner, const Operator *op)
{
    if (examiner->launching)
        examiner->launching(op, examiner->data);
}

/* Whether a size among the arguments would fill the memory. One that is read from data may be anything. */
static bool asks_for_too_much(const Call *call)
{
    int index = schema_find_param(&call->op->schema, "size");
    Value sizes = index >= 0 ? call->args[index] : NONE;

    for (int i = 0; sizes.kind == VALUE_INTS && i < sizes.n; i++)
        if (expr_is_constant(sizes.ints[i]) && expr_value(sizes.ints[i]) > MAX_ELEMENTS)
            return true;
    return false;
}

static void launch_latest(void *data)
{
    Trial *trial = data;

    launch_node(trial->run->machine, trial->node, trial->args, NONE);
}

static bool kernel_refuses(void *data)
{
    Trial *trial = data;

    return !trap_run(&trial->run->running->cx->trap, launch_latest, trial, NULL);
}

static bool kernel_returns(void *trial)
{
    kernel_refuses(trial);
    return true;
}

/* Where there is no other process to ask in, the answer is no. */
static bool holds_apart(Trial *trial, bool (*question)(void *trial))
{
    return trial->examiner->ask_apart && trial->examiner->ask_apart(question, trial);
}

static void watch_call(Run *run, const Node *node, const Value *args, void *data)
{
    Trial *trial = data;
    const Call call = {node->op, args};

    trial->run = run;
    trial->node = node;
    memcpy(trial->args, args, sizeof(Value) * (size_t)node->op->schema.n_params);
    announce(trial->examiner, node->op);
    if (asks_for_too_much(&call))
        context_fail(run->running->cx, ERROR_UNSUPPORTED, "the tensor is too large");
    if (torch_overruns(&call) || (torch_may_crash(&call) && !holds_apart(trial, kernel_returns))) {
        trial->result->n_exempted++;
        context_fail(run->running->cx, ERROR_UNSUPPORTED, "PyTorch has a fault here");
    }
}

static void judge_refusal(Trial *trial, const char *message)
{
    const Call call = {trial->node->op, trial->args};
    bool may_run_wild = torch_may_run_wild(&call, message);

    if (may_run_wild ? holds_apart(trial, kernel_refuses) : kernel_refuses(trial))
        trial->result->n_refusals++;
    else if (may_run_wild || torch_may_not_check(&call, message))
        trial->result->n_exempted++;
    else
        finding_set(&trial->result->finding, ORACLE_REFUSAL, trial->node, "only the engine refuses it: %s",
                    message);
}

static void judge_failure(Trial *trial, const Propagation *failed)
{
    const Node *node = failed->cx->subject;
    const GError *error = failed->error;
    bool is_of_latest = node && node == trial->node;
    bool is_of_kernel = error->code == ERROR_SHAPE && g_str_has_prefix(error->message, KERNEL_PREFIX);
    Examination *result = trial->result;

    if (error->code != ERROR_MISMATCH && !is_of_kernel) {
        if (error->code == ERROR_SHAPE && is_of_latest && !(node->op->row->flags & NO_KERNEL))
            judge_refusal(trial, error->message);
    } else if (is_of_kernel && is_about_elements(node->op, error->message)) {
        result->n_undefined++;
    } else if (is_of_latest && torch_fault_explains(&(Call){node->op, trial->args}, error->message)) {
        result->n_exempted++;
    } else if (is_of_kernel) {
        finding_set(&result->finding, ORACLE_REFUSAL, node, "only the kernel refuses it: %s",
                    error->message + strlen(KERNEL_PREFIX));
    } else {
        finding_set(&result->finding, ORACLE_KERNEL, node, "%s", error->message);
    }
}

static void report_verified(const Examiner *examiner, const Frame *frame)
{
    for (int i = 0; examiner->verified && frame && i < frame->n_done; i++) {
        const Operator *op = frame->graph->nodes[i].op;

        if (op && op->row && (!(op->row->flags & NO_KERNEL) || frame->values[i].kind == VALUE_NUMBER))
            examiner->verified(op, examiner->data);
    }
}

static bool is_small(const Frame *frame)
{
    for (int i = 0; frame && i < frame->n_done; i++) {
        Expr count = frame->values[i].kind == VALUE_TENSOR ? numel_of(frame->values[i].tensor) : INT(0);

        if (expr_is_constant(count) && expr_value(count) > MAX_ELEMENTS)
            return false;
    }
    return true;
}

/* A program under one declaration of its symbols. */
typedef struct {
    Program *program;
    Propagation *formulas;
    Executor *executor; /* one for all sizes, so that its plans must be told apart */
} Reading;

enum { FROM_ONE, FROM_ZERO, WITHOUT_EXAMPLES, N_READINGS };

/* What is made once for all the sizes that a program is examined at. */
typedef struct {
    const Examiner *examiner;
    const BackendTable *backend;
    const Program *program;
    const Options *example;
    Examination *result;
    Reading readings[N_READINGS];
    Folded folded[2]; /* with examples, and as text; each may be missing */
} Subject;

static void subject_clear(Subject *subject)
{
    for (size_t i = 0; i < G_N_ELEMENTS(subject->folded); i++)
        folded_clear(&subject->folded[i]);
    for (int i = 0; i < N_READINGS; i++) {
        g_clear_pointer(&subject->readings[i].executor, executor_free);
        g_clear_pointer(&subject->readings[i].formulas, propagation_free);
        if (subject->readings[i].program)
            (i == WITHOUT_EXAMPLES ? program_free : draft_free)(subject->readings[i].program);
    }
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subject, subject_clear)

/* The one with examples whose ranges hold these sizes. */
static const Reading *reading_for(Subject *subject, const Options *sizes)
{
    bool from_zero =
        has_empty_size(subject->program, sizes) || has_empty_size(subject->program, subject->example);
    Reading *reading = &subject->readings[from_zero ? FROM_ZERO : FROM_ONE];

    if (!reading->program) {
        reading->program = with_examples(subject->program, subject->example, from_zero);
        reading->formulas = propagate(reading->program, &(Options){0});
        reading->executor = executor_new(reading->program, &(ExecutorOptions){.backend = subject->backend});
    }
    return reading;
}

static bool reads_a_tensor(const Graph *graph)
{
    for (int i = 0; i < graph->n_nodes; i++)
        if (node_has(&graph->nodes[i], EFFECT_READS_DATA))
            return true;
    return false;
}

/* The oracles that are applied once. They leave the program without examples, and the folded ones. */
static bool check_at_example(Subject *subject, const Reading *reading, const Propagation *bound)
{
    Finding *finding = &subject->result->finding;
    Reading *general = &subject->readings[WITHOUT_EXAMPLES];
    bool is_hasty = subject->examiner->is_hasty;

    if ((!is_hasty && !check_repeat(reading->formulas, bound, subject->example, finding)) ||
        !check_text(reading->formulas, bound, subject->example, &general->program, finding))
        return false;
    general->formulas = propagate(general->program, &(Options){0});
    if (bound->error || (is_hasty && !reads_a_tensor(subject->program->graph)))
        return true;
    return fold_with_examples(reading->formulas, &subject->folded[0], finding) &&
           (is_hasty || subject->folded[0].n_removed == 0 || general->formulas->error ||
            fold_as_text(general->formulas, &subject->folded[1], finding));
}

static void check_each_folded(Subject *subject, const Propagation *bound, const Options *sizes, Run *run)
{
    Finding *finding = &subject->result->finding;

    for (size_t i = 0; i < G_N_ELEMENTS(subject->folded) && !finding->oracle; i++) {
        const Folded *folded = &subject->folded[i];

        if (folded->program && run && !run->failed) {
            subject->result->n_folded++;
            check_folded(folded, run, finding);
        } else if (folded->program && bound->error && bound->error->code == ERROR_SHAPE) {
            check_folded_refusal(folded, bound, sizes, finding);
        }
    }
}

typedef struct {
    const Value *values;
    bool is_found;
} Emptiness;

static void note_empty(Value operand, const Param *param, void *data)
{
    Emptiness *emptiness = data;
    Value value = operand.kind == VALUE_REF ? emptiness->values[operand.n] : NONE;

    emptiness->is_found |= value.kind == VALUE_TENSOR && numel_of(value.tensor) == INT(0);
}

/* Whether the formulas end at a call that is only valid because its kernel returns before its checks, where an
 * operand or the result is empty. */
static bool is_saved_by_emptiness(const Propagation *formulas, const Propagation *bound)
{
    if (!formulas->error || !formulas->top || bound->error)
        return false;

    int index = formulas->top->n_done;
    Emptiness emptiness = {bound->top->values};

    if (index == bound->top->n_done || formulas->cx->subject != &formulas->top->graph->nodes[index])
        return false;
    node_visit_operands(&bound->top->graph->nodes[index], note_empty, &emptiness);
    note_empty(ref_operand(index), NULL, &emptiness);
    return emptiness.is_found;
}

static bool examine_at(Subject *subject, const Options *sizes, bool is_example, GError **error)
{
    const Examiner *examiner = subject->examiner;
    Examination *result = subject->result;
    const Reading *reading = reading_for(subject, sizes), *general = &subject->readings[WITHOUT_EXAMPLES];
    g_autoptr(Propagation) bound = propagate(reading->program, sizes);
    Trial trial = {examiner, result};
    const RunOptions options = {.sizes = *sizes,
                                .verify = true,
                                .backend = subject->backend,
                                .formulas = reading->formulas,
                                .watch = watch_call,
                                .watch_data = &trial};
    g_autoptr(Run) run = NULL;

    if (is_small(bound->top)) {
        if (!(run = run_program(reading->program, &options, error)))
            return false;
        result->n_runs++;
        result->is_accepted |= is_example && !run->failed;
        if (run->failed)
            judge_failure(&trial, run->failed);
        announce(examiner, NULL);
        report_verified(examiner, run->running->top);
    }
    if (is_saved_by_emptiness(reading->formulas, bound))
        result->n_exempted++;
    else if (!result->finding.oracle && check_bound(reading->formulas, bound, sizes, &result->finding) &&
             (!is_example || check_at_example(subject, reading, bound)) &&
             (!general->formulas || check_bound(general->formulas, bound, sizes, &result->finding)))
        check_each_folded(subject, bound, sizes, run);
    if (run && !run->failed && !result->finding.oracle) {
        result->n_planned++;
        check_planned(reading->executor, run, &result->finding);
    }
    return true;
}

static bool same_sizing(const Options *a, const Options *b)
{
    for (int i = 0; i < a->n_dims; i++)
        if (a->dims[i].value != b->dims[i].value)
            return false;
    return true;
}

bool examine(const Examiner *examiner, const Program *program, const Options *example, Examination *result,
             GError **error)
{
    g_auto(Subject) subject = {.examiner = examiner, .program = program, .example = example, .result = result};

    *result = (Examination){0};
    if (!(subject.backend = examiner->backend ? examiner->backend : backend_load(error)))
        return false;
    for (int i = 0; i < N_SIZINGS && !result->finding.oracle; i++) {
        Options sizes = sizing(reading_for(&subject, example)->formulas, example, i);

        if ((i == 0 || !same_sizing(&sizes, example)) && !examine_at(&subject, &sizes, i == 0, error))
            return false;
    }
    return true;
}
