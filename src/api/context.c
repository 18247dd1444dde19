/* Contexts and their errors, and what stands between a user's call and the engine. */
#include "api/api.h"

#include "ops/bind.h"

const char *symshape_version(void)
{
    return SYMSHAPE_VERSION;
}

SymshapeContext *symshape_context_new(void)
{
    SymshapeContext *context = g_new0(SymshapeContext, 1);

    context->cx = context_new();
    context->tracer = tracer_new(context->cx, false);
    context->root = context;
    return context;
}

SymshapeContext *symshape_recorder_new(void)
{
    SymshapeContext *context = symshape_context_new();

    context->recorder = recorder_new(context->cx);
    return context;
}

static void free_if_unused(SymshapeContext *context)
{
    if (!context->has_ended || context->n_programs > 0)
        return;
    g_clear_error(&context->error);
    g_clear_pointer(&context->recorder, recorder_free);
    tracer_free(context->tracer);
    context_free(context->cx);
    arena_clear(&context->handles);
    g_free(context);
}

void symshape_context_free(SymshapeContext *context)
{
    if (!context)
        return;
    if (context->root->is_busy || context != context->root) {
        api_refuse(context, "a rule cannot free a context that is in use");
        return;
    }
    context->has_ended = true;
    free_if_unused(context);
}

void api_drop_program(SymshapeContext *context)
{
    context->n_programs--;
    free_if_unused(context);
}

/* Errors */

SymshapeStatus symshape_error(const SymshapeContext *context, const char **message)
{
    const char *ignored;

    message = message ? message : &ignored;
    if (!context || context->has_ended) {
        *message = context ? "the context has ended" : "the context is NULL";
        return SYMSHAPE_ERROR_INPUT;
    }
    *message = context->error ? context->error->message : "";
    return context->error ? (SymshapeStatus)(SYMSHAPE_ERROR_SHAPE + context->error->code) : SYMSHAPE_OK;
}

SymshapeStatus api_fail(SymshapeContext *context, GError *error)
{
    g_clear_error(&context->error);
    if (context->has_ended)
        g_error_free(error);
    else
        context->error = error;
    return symshape_error(context, NULL);
}

SymshapeStatus api_refuse(SymshapeContext *context, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    GError *error = g_error_new_valist(SYMSHAPE_ERROR, ERROR_INPUT, format, args);
    va_end(args);
    return api_fail(context, error);
}

/* Requests */

Turn *api_take_turn(SymshapeContext *context)
{
    if (!context || context->has_ended)
        return NULL;
    if (context->is_busy) {
        api_refuse(context, "a rule must work in the context that it is given");
        return NULL;
    }
    context->is_busy = true;
    return context;
}

void api_end_turn(Turn *turn)
{
    turn->is_busy = false;
}

SymshapeValue *api_value(SymshapeContext *context, Value value, Value operand)
{
    SymshapeValue made = {.value = value, .operand = operand, .owner = context};

    return arena_copy(&context->root->handles, &made, sizeof made);
}

static bool has_own_values(const Request *request)
{
    SymshapeContext *context = request->context;

    if (request->count > MAX_LIST_ITEMS || (request->count > 0 && !request->values))
        return !api_refuse(context, "an array is NULL, or has more than %d values", MAX_LIST_ITEMS);
    for (size_t i = 0; i < request->count; i++) {
        const SymshapeValue *value = request->values[i];

        if (!value)
            return !context->error && !api_refuse(context, "a value is NULL");
        if (value->owner != context)
            return !api_refuse(context, value->owner->has_ended ? "a value has outlived its context or its rule"
                                                                : "a value belongs to another context");
    }
    return true;
}

static void serve(void *data)
{
    Request *request = data;
    const SymshapeContext *context = request->context;

    tracer_begin(context->tracer);
    if (context->recorder)
        recorder_begin(context->recorder);
    request->result = request->serve(context->cx, request);
    if (context->recorder)
        recorder_commit(context->recorder);
}

SymshapeValue *api_serve(Request request)
{
    g_autoptr(Turn) context = api_take_turn(request.context);

    if (!context || !has_own_values(&request))
        return NULL;

    const void *subject = context->cx->subject;
    Checkpoint before = conditions_checkpoint(context->cx);
    GError *error = NULL;

    if (trap_run(&context->cx->trap, serve, &request, &error))
        return api_value(context, request.result, request.operand);
    context->cx->subject = subject;
    conditions_roll_back(context->cx, before);
    if (context->recorder)
        recorder_roll_back(context->recorder);
    api_fail(context, error);
    return NULL;
}

SymshapeStatus api_serve_for_status(Request request)
{
    return api_serve(request) ? SYMSHAPE_OK : symshape_error(request.context, NULL);
}

const char *api_text(Context *cx, const char *text, const char *what)
{
    if (!text || !g_utf8_validate(text, -1, NULL))
        context_fail(cx, ERROR_INPUT, "%s is %s", what, text ? "not UTF-8" : "NULL");
    return arena_strdup(&cx->arena, text);
}

void api_require_root(const Request *request, const char *action)
{
    if (request->context != request->context->root)
        context_fail(request->context->cx, ERROR_INPUT, "a rule cannot %s", action);
}

Value api_bind(Context *cx, Value value, Param param)
{
    static const Operator none;

    return bind_argument(cx, &none, &param, value, NULL);
}
