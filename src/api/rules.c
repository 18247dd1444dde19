/* Rules that a user registers. */
#include "api/api.h"

#include "trace/foreign.h"

typedef struct {
    ForeignRule foreign;
    SymshapeRule rule;
    void *data;
    SymshapeContext *root;
} UserRule;

static bool run_user_rule(const UserRule *rule, Tracer *tracer, const Call *call, Value *result, GError **error)
{
    SymshapeContext lent = {.cx = tracer->propagation.cx, .tracer = tracer, .root = rule->root};
    SymshapeContext *context = arena_copy(&rule->root->handles, &lent, sizeof lent);
    SymshapeValue *args[MAX_PARAMS];
    int n = call->op->schema.n_params;

    operator_register_all(tracer->program->operators, rule->root->tracer->program->operators);
    for (int i = 0; i < n; i++)
        args[i] = api_value(context, call->args[i], NONE);

    const SymshapeValue *value = rule->rule(context, args, (size_t)n, rule->data);
    bool is_own = value && value->owner == context;

    if (is_own)
        *result = value->value;
    else if (value)
        error_set(error, ERROR_INPUT, "its rule returns a value of another context");
    else if (context->error)
        g_propagate_error(error, g_steal_pointer(&context->error));
    else
        error_set(error, ERROR_SHAPE, "its rule refuses these arguments");
    g_clear_error(&context->error);
    context->has_ended = true;
    return is_own;
}

/* Once rules have gone too deep, none runs until the outermost has returned. One that tried again after each
 * failure would otherwise take exponential time. */
static bool apply_user_rule(const ForeignRule *foreign, Tracer *tracer, const Call *call, Value *result,
                            GError **error)
{
    const UserRule *rule = (const UserRule *)foreign;
    SymshapeContext *root = rule->root;

    root->has_runaway_rule =
        root->n_open_rules == MAX_RULE_DEPTH || (root->has_runaway_rule && root->n_open_rules > 0);
    if (root->has_runaway_rule)
        return error_set(error, ERROR_INPUT,
                         "rules are nested more than %d deep; does that of %s apply itself?", MAX_RULE_DEPTH,
                         call->op->label);
    root->n_open_rules++;

    bool has_result = run_user_rule(rule, tracer, call, result, error);

    root->n_open_rules--;
    return has_result;
}

static void register_in(Context *cx, const Tracer *tracer, const char *schema, const Row *row)
{
    GError *error = NULL;

    if (!operator_register(tracer->program->operators, schema, row, &error))
        trap_raise_error(&cx->trap, error);
}

/* The engine calls its own operators, and relies on their schemas and their rules. */
static void require_no_rule(Context *cx, OperatorTable *operators, const char *text)
{
    GError *error = NULL;
    Schema schema;

    if (!schema_parse(&cx->arena, text, &schema, &error))
        trap_raise_error(&cx->trap, error);

    const Operator *known = operator_find(operators, schema.name, schema.overload);

    if (known && known->row && !(known->row->flags & IS_FOREIGN))
        context_fail(cx, ERROR_INPUT, "%s has a rule already", known->label);
}

static Value serve_register(Context *cx, Request *request)
{
    SymshapeContext *context = request->context;
    const char *schema = api_text(cx, request->text, "the schema");
    const UserRule *rule = arena_copy(&cx->arena, request->detail, sizeof *rule);

    api_require_root(request, "register another");
    if (!rule->rule)
        context_fail(cx, ERROR_INPUT, "the rule is NULL");
    require_no_rule(cx, context->tracer->program->operators, schema);
    register_in(cx, context->tracer, schema, &rule->foreign.row);
    if (context->recorder)
        register_in(cx, api_tracer(context), schema, &rule->foreign.row);
    return NONE;
}

SymshapeStatus symshape_register(SymshapeContext *context, const char *schema, SymshapeRule rule, void *data)
{
    UserRule own = {.foreign = {foreign_row(0), apply_user_rule}, .rule = rule, .data = data, .root = context};

    return api_serve_for_status(
        (Request){.serve = serve_register, .context = context, .text = schema, .detail = &own});
}
