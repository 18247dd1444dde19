/* Writing a front end's calls down as a program.
 *
 * The front end goes by formulas, so the program must check all that they rest on: each symbol's range, and
 * each condition but those that a recorded call's own kernel checks. An assert waits until the program has the
 * numbers for it, since a front end may speak of a size before the input that gives it. */
#include "api/api.h"

#include "decompose/decompose.h"
#include "expr/print.h"
#include "expr/symbol.h"
#include "graph/rewrite.h"
#include "syntax/python.h"

typedef struct Waiting {
    Expr e; /* a condition, or a symbol that stands for its range */
    ConditionKind kind;
    const struct Waiting *next;
} Waiting;

struct Recorder {
    Context *cx;
    Tracer *tracer;
    const Waiting *waiting; /* newest first; the list never changes, so a request is undone by its old head */
    guint n_seen;           /* the conditions before this one are dealt with, or waiting */

    /* When the current request began. */
    int n_nodes_before;
    const Waiting *waiting_before;
};

Recorder *recorder_new(Context *cx)
{
    return g_memdup2(&(Recorder){.cx = cx, .tracer = tracer_new(cx, true)}, sizeof(Recorder));
}

void recorder_free(Recorder *recorder)
{
    tracer_free(recorder->tracer);
    g_free(recorder);
}

Tracer *api_tracer(const SymshapeContext *context)
{
    return context->recorder ? context->recorder->tracer : context->tracer;
}

void recorder_begin(Recorder *recorder)
{
    recorder->n_nodes_before = recorder->tracer->frame.n_done;
    recorder->waiting_before = recorder->waiting;
    recorder->n_seen = recorder->cx->conditions->len;
}

void recorder_roll_back(Recorder *recorder)
{
    tracer_retract(recorder->tracer, recorder->n_nodes_before);
    recorder->waiting = recorder->waiting_before;
}

/* Asserts */

static void wait_for_numbers(Recorder *recorder, Expr e, ConditionKind kind)
{
    Waiting added = {.e = e, .kind = kind, .next = recorder->waiting};

    recorder->waiting = arena_copy(&recorder->cx->arena, &added, sizeof added);
}

void recorder_note_symbol(Recorder *recorder, Expr symbol)
{
    wait_for_numbers(recorder, symbol, CONDITION_REQUIRED);
}

static void note_conditions(Recorder *recorder, bool are_of_kernels)
{
    for (; recorder->n_seen < recorder->cx->conditions->len; recorder->n_seen++) {
        const Condition *condition = context_condition(recorder->cx, recorder->n_seen);

        if (condition->kind == CONDITION_ASSUMED || (condition->kind == CONDITION_REQUIRED && !are_of_kernels))
            wait_for_numbers(recorder, condition->expr, condition->kind);
    }
}

static void assert_bound(Recorder *recorder, const Symbol *symbol, Value operand, bool is_upper)
{
    Arithmetic *arithmetic = &recorder->tracer->arithmetic;
    gint64 bound = is_upper ? symbol->declared.max : symbol->declared.min;

    if (bound != (is_upper ? G_MAXINT64 : G_MININT64))
        arithmetic_assert(arithmetic,
                          APPLY(arithmetic, is_upper ? "le" : "ge", operand, integer_operand(bound)),
                          CONDITION_REQUIRED,
                          arena_printf(&recorder->cx->arena, "%s %s %" G_GINT64_FORMAT, symbol->name,
                                       is_upper ? "<=" : ">=", bound));
}

static bool try_to_assert(Recorder *recorder, const Waiting *waiting)
{
    Value operand = tracer_number_if_any(recorder->tracer, waiting->e);

    if (operand.kind == VALUE_NONE)
        return false;
    if (expr_is(waiting->e, EXPR_SYMBOL)) {
        assert_bound(recorder, waiting->e->symbol, operand, false);
        assert_bound(recorder, waiting->e->symbol, operand, true);
    } else {
        g_autofree char *text = expr_to_string(waiting->e);

        arithmetic_assert(&recorder->tracer->arithmetic, operand, waiting->kind, text);
    }
    return true;
}

/* The oldest go first, since later formulas may rest on them. */
static void assert_waiting(Recorder *recorder)
{
    int n = 0;

    for (const Waiting *each = recorder->waiting; each; each = each->next)
        n++;

    const Waiting **all = arena_new(&recorder->cx->arena, const Waiting *, n);

    for (int i = 0; recorder->waiting; recorder->waiting = recorder->waiting->next)
        all[i++] = recorder->waiting;
    while (n-- > 0)
        if (!try_to_assert(recorder, all[n]))
            wait_for_numbers(recorder, all[n]->e, all[n]->kind);
    tracer_advance(recorder->tracer, NONE);
}

void recorder_commit(Recorder *recorder)
{
    note_conditions(recorder, false);
    if (recorder->waiting != recorder->waiting_before ||
        recorder->tracer->builder.n_nodes > recorder->n_nodes_before)
        assert_waiting(recorder);
}

/* Calls */

static Value operand_for(Recorder *recorder, Value value, Value known)
{
    if (value.kind == VALUE_NUMBER)
        return tracer_number(recorder->tracer, value.number);
    if (known.kind == VALUE_REF)
        return known;
    if (value.kind == VALUE_TENSOR || value.kind == VALUE_OBJECT)
        context_fail(recorder->cx, ERROR_INPUT,
                     "%s is neither an input of the program nor the result of a call in it",
                     value_describe(value));
    if (!value_has_items(value) && value.kind != VALUE_INTS)
        return value;

    Value *items = arena_new(&recorder->cx->arena, Value, value.n);

    for (int i = 0; i < value.n; i++)
        items[i] =
            operand_for(recorder, value_item(value, i), known.kind == VALUE_LIST ? known.items[i] : NONE);
    return (Value){value.kind == VALUE_INTS ? VALUE_LIST : value.kind, value.n, .items = items};
}

/* A list of ints is given by its formulas, as a single one is. */
Value recorder_operand(Recorder *recorder, const SymshapeValue *value)
{
    return operand_for(recorder, value->value, value->value.kind == VALUE_INTS ? NONE : value->operand);
}

Value recorder_call(Request *request, const char *path, Arguments arguments)
{
    Recorder *recorder = request->context->recorder;
    Tracer *tracer = recorder->tracer;

    note_conditions(recorder, false);

    Value operand = decompose_function(&tracer->builder, path, arguments),
          result = tracer_advance(tracer, operand);

    request->operand = tracer_unpack(tracer, operand, result);
    tracer_advance(tracer, NONE);
    note_conditions(recorder, true);
    return result;
}

/* Inputs */

static Formula formula_for(const Tracer *tracer, Expr e)
{
    const Formula *formula =
        formula_of(&tracer->program->arena, e, tracer->propagation.symbols, (int)tracer->program->symbols->len);

    if (!formula)
        context_fail(tracer->propagation.cx, ERROR_INPUT,
                     "an input is described by integer arithmetic on declared symbols, which %E is not", e);
    return *formula;
}

static const Formula *formulas_for(const Tracer *tracer, Ints ints)
{
    Formula *formulas = arena_new(&tracer->program->arena, Formula, ints.n);

    for (int i = 0; i < ints.n; i++)
        formulas[i] = formula_for(tracer, ints.at[i]);
    return formulas;
}

static Input input_like(Context *cx, const Tracer *tracer, Value model)
{
    if (model.kind == VALUE_NUMBER)
        return (Input){.kind = INPUT_NUMBER,
                       .number = formula_for(tracer, expr_current(cx, model.number)),
                       .shares_with = -1};

    const Tensor *t = api_bind(cx, model, (Param){"the model", PARAM_TENSOR}).tensor;
    bool is_contiguous = t->layout == layout_contiguous(cx, sizes_of(t));

    return (Input){.kind = INPUT_TENSOR,
                   .dtype = t->dtype,
                   .device = t->device,
                   .rank = t->rank,
                   .sizes = formulas_for(tracer, sizes_of(t)),
                   .strides = is_contiguous ? NULL : formulas_for(tracer, layout_strides(t->layout)),
                   .shares_with = -1};
}

/* A saved program is Python, in which these names have other uses. */
static void require_free_name(Context *cx, const Builder *builder, const char *name)
{
    static const char *const reserved[] = {"self", "torch", "aten", NULL};
    bool is_free = python_names_size(name) && !tracer_reserves_name(name) && !g_strv_contains(reserved, name);

    for (int i = 0; is_free && i < builder->n_nodes; i++)
        is_free = g_strcmp0(builder->nodes[i].name, name) != 0;
    if (!is_free)
        context_fail(cx, ERROR_INPUT, "\"%s\" is taken, or cannot be the name of an input", name);
}

static Value serve_input(Context *cx, Request *request)
{
    Tracer *tracer = api_tracer(request->context);
    const char *name = api_text(cx, request->name, "the input's name");

    if (!request->context->recorder)
        context_fail(cx, ERROR_INPUT, "only a context from symshape_recorder_new() has inputs");
    require_free_name(cx, &tracer->builder, name);

    Input input = input_like(cx, tracer, request->values[0]->value);

    request->operand = builder_name(&tracer->builder, builder_input(&tracer->builder, &input), name);
    return tracer_advance(tracer, request->operand);
}

SymshapeValue *symshape_input(SymshapeContext *recorder, const char *name, SymshapeValue *model)
{
    return api_serve(
        (Request){.serve = serve_input, .context = recorder, .name = name, .values = &model, .count = 1});
}

/* The program */

static Value serve_outputs(Context *cx, Request *request)
{
    Recorder *recorder = request->context->recorder;

    if (!recorder)
        context_fail(cx, ERROR_INPUT, "only a context from symshape_recorder_new() has a program");
    for (const Waiting *each = recorder->waiting; each; each = each->next)
        if (!expr_is(each->e, EXPR_SYMBOL))
            context_fail(cx, ERROR_INPUT, "the program rests on %E, which it cannot check from its inputs",
                         each->e);
    request->operand = recorder_operand(recorder, request->values[0]);
    return NONE;
}

SymshapeProgram *symshape_program_recorded(SymshapeContext *recorder, SymshapeValue *outputs)
{
    const SymshapeValue *served =
        api_serve((Request){.serve = serve_outputs, .context = recorder, .values = &outputs, .count = 1});

    if (!served)
        return NULL;

    const Tracer *tracer = api_tracer(recorder);
    Draft *draft = draft_new(tracer->program);
    Builder copy = {.program = draft, .n_nodes = tracer->builder.n_nodes, .capacity = tracer->builder.n_nodes};

    copy.nodes = arena_copy(&draft->arena, tracer->builder.nodes, sizeof(Node) * (size_t)copy.n_nodes);
    draft->graph = builder_finish(&copy, "GraphModule", served->operand);
    return api_program(recorder, draft, true);
}
