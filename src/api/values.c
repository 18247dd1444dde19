/* Making values, and applying operators to them. */
#include "api/api.h"

#include "decompose/decompose.h"
#include "expr/symbol.h"
#include "ops/arguments.h"
#include "ops/bind.h"
#include "ops/checks.h"
#include "ops/rules/shape/shape.h"
#include "syntax/lower.h"

static Value serve_literal(Context *cx, Request *request)
{
    return operand_resolve(cx, *(const Value *)request->detail, NULL);
}

SymshapeValue *symshape_int(SymshapeContext *context, int64_t value)
{
    Value literal = integer_operand(value);

    return api_serve((Request){.serve = serve_literal, .context = context, .detail = &literal});
}

SymshapeValue *symshape_float(SymshapeContext *context, double value)
{
    Value literal = real_operand(value);

    return api_serve((Request){.serve = serve_literal, .context = context, .detail = &literal});
}

static Value serve_string(Context *cx, Request *request)
{
    return (Value){VALUE_STRING, .string = api_text(cx, request->text, "the string")};
}

SymshapeValue *symshape_string(SymshapeContext *context, const char *text)
{
    return api_serve((Request){.serve = serve_string, .context = context, .text = text});
}

static Value serve_list(Context *cx, Request *request)
{
    int n = (int)request->count;
    Value *items = arena_new(&cx->arena, Value, n), *operands = arena_new(&cx->arena, Value, n);

    for (int i = 0; i < n; i++) {
        items[i] = request->values[i]->value;
        operands[i] = request->values[i]->operand;
    }
    request->operand = list_value(operands, n);
    return list_within_limits(cx, list_value(items, n));
}

SymshapeValue *symshape_list(SymshapeContext *context, SymshapeValue *const *items, size_t count)
{
    return api_serve((Request){.serve = serve_list, .context = context, .values = items, .count = count});
}

static Value serve_symbol(Context *cx, Request *request)
{
    SymbolDecl declared = *(const SymbolDecl *)request->detail;

    api_require_root(request, "declare an input symbol");
    declared.name = api_text(cx, declared.name, "the symbol's name");

    Expr symbol = tracer_symbol(api_tracer(request->context), declared);

    if (request->context->recorder)
        recorder_note_symbol(request->context->recorder, symbol);
    return number_value(symbol);
}

SymshapeValue *symshape_symbol(SymshapeContext *context, const char *name, int64_t min, int64_t max,
                               const int64_t *example)
{
    SymbolDecl symbol = {.name = name,
                         .type = TYPE_INT,
                         .range = {min, max},
                         .has_declared_min = true,
                         .has_hint = example,
                         .hint = example ? *example : 0};

    return api_serve((Request){.serve = serve_symbol, .context = context, .detail = &symbol});
}

static Value serve_data_size(Context *cx, Request *request)
{
    Value most = api_bind(cx, request->values[0]->value,
                          (Param){.name = "at_most", .type = PARAM_INT, .is_optional = true});

    if (most.kind == VALUE_NUMBER)
        require_at_least(cx, most.number, INT(0), "at_most");
    return number_value(symbol_new_size(cx, INT(0), most.kind == VALUE_NUMBER ? most.number : NULL));
}

SymshapeValue *symshape_data_size(SymshapeContext *context, SymshapeValue *at_most)
{
    return api_serve((Request){.serve = serve_data_size, .context = context, .values = &at_most, .count = 1});
}

typedef struct {
    Lowering lowering;
    const Context *cx;
} SymbolScope;

static bool find_symbol(const Lowering *lowering, const Ast *name, Value *value)
{
    const Context *cx = ((const SymbolScope *)lowering)->cx;

    for (guint i = 0; i < cx->symbols->len; i++) {
        *value = number_value(context_symbol(cx, i)->expr);
        if (context_symbol(cx, i)->origin != ORIGIN_INDEX &&
            strcmp(context_symbol(cx, i)->name, name->text) == 0)
            return true;
    }
    return false;
}

/* What a rule returns must not point into its tracer's program, which ends with the rule. */
static Value lasting(Context *cx, Value value)
{
    if (value.kind == VALUE_STRING || (value.kind == VALUE_OBJECT && value.n != OBJECT_IS_NODE))
        value.string = arena_strdup(&cx->arena, value.string);
    if (value.kind == VALUE_COMPLEX)
        value.parts = arena_copy(&cx->arena, value.parts, 2 * sizeof(double));
    if (value.kind == VALUE_INTS)
        value.ints = arena_copy(&cx->arena, value.ints, sizeof(Expr) * (size_t)value.n);
    if (!value_has_items(value))
        return value;

    Value *items = arena_new(&cx->arena, Value, value.n);

    for (int i = 0; i < value.n; i++)
        items[i] = lasting(cx, value.items[i]);
    value.items = items;
    return value;
}

static Value serve_parse(Context *cx, Request *request)
{
    Tracer *tracer = request->context->tracer;
    const char *text = api_text(cx, request->text, "the expression");
    Parser parser = {.arena = &cx->arena, .trap = &cx->trap, .place = text, .at = text};
    const Ast *ast = parse_expression(&parser);

    if (!parser_at_end(&parser))
        parser_fail(&parser, parser.at, "the expression ends before \"%s\"", parser.at);

    SymbolScope scope = {{&tracer->builder, &parser, find_symbol, .call = decompose_lowered}, cx};

    return lasting(cx, tracer_advance(tracer, lower(&scope.lowering, ast)));
}

SymshapeValue *symshape_parse(SymshapeContext *context, const char *expression)
{
    return api_serve((Request){.serve = serve_parse, .context = context, .text = expression});
}

static Value serve_tensor(Context *cx, Request *request)
{
    const char *dtype_text = api_text(cx, request->name, "the dtype"),
               *device_text = api_text(cx, request->text, "the device");
    Ints sizes = value_ints(
        api_bind(cx, request->values[0]->value, (Param){.name = "sizes", .type = PARAM_INT, .is_list = true}));
    Value strides =
        api_bind(cx, request->values[1]->value,
                 (Param){.name = "strides", .type = PARAM_INT, .is_list = true, .is_optional = true});
    DType dtype = dtype_from_name(dtype_text + (g_str_has_prefix(dtype_text, "torch.") ? strlen("torch.") : 0));
    Device device;

    if (dtype == DTYPE_NONE || !device_parse(device_text, &device))
        context_fail(cx, ERROR_INPUT, "there is no dtype \"%s\" or no device \"%s\"", dtype_text, device_text);
    require_valid_sizes(cx, sizes);
    return tensor_value(tensor_new(cx, dtype, device,
                                   strides.kind == VALUE_NONE
                                       ? layout_contiguous(cx, sizes)
                                       : checked_layout(cx, sizes, value_ints(strides))));
}

SymshapeValue *symshape_tensor(SymshapeContext *context, const char *dtype, const char *device,
                               SymshapeValue *sizes, SymshapeValue *strides)
{
    return api_serve((Request){.serve = serve_tensor,
                               .context = context,
                               .name = dtype,
                               .text = device,
                               .values = (SymshapeValue *[]){sizes, strides},
                               .count = 2});
}

/* Applying operators */

static bool is_in_python(const char *name)
{
    return g_str_has_prefix(name, "operator.") || g_str_has_prefix(name, "math.") ||
           g_str_has_prefix(name, "builtins.");
}

static void note_tensor(Value value, const Param *param, void *has_one)
{
    *(bool *)has_one |= value.kind == VALUE_TENSOR || value.kind == VALUE_COMPLEX;
}

/* Arithmetic on numbers is free. It only becomes nodes where a call needs its result. */
static bool is_recorded(const Request *request, const char *name)
{
    bool has_tensor = false;

    for (size_t i = 0; i < request->count; i++)
        operand_visit(request->values[i]->value, NULL, note_tensor, &has_tensor);
    return request->context->recorder &&
           (has_tensor || !(is_in_python(name) || g_str_has_prefix(name, "torch.sym_")));
}

static Value serve_apply(Context *cx, Request *request)
{
    const SymshapeContext *context = request->context;
    const char *const *keywords = request->detail, *name = api_text(cx, request->name, "the operator's name");
    Argument *at = arena_new(&cx->arena, Argument, request->count);
    Arguments arguments = {at, (int)request->count};
    bool records = is_recorded(request, name);

    for (int i = 0; i < arguments.n; i++) {
        at[i].keyword = keywords && keywords[i] ? api_text(cx, keywords[i], "a keyword") : NULL;
        at[i].value =
            records ? recorder_operand(context->recorder, request->values[i]) : request->values[i]->value;
    }
    if (!is_in_python(name) && !g_str_has_prefix(name, "torch."))
        name = arena_printf(&cx->arena, "torch.%s%s", g_str_has_prefix(name, "Tensor.") ? "" : "ops.", name);
    if (records)
        return recorder_call(request, name, arguments);
    return lasting(
        cx, tracer_advance(context->tracer, decompose_function(&context->tracer->builder, name, arguments)));
}

SymshapeValue *symshape_apply(SymshapeContext *context, const char *name, SymshapeValue *const *args,
                              const char *const *keywords, size_t count)
{
    return api_serve((Request){.serve = serve_apply,
                               .context = context,
                               .name = name,
                               .values = args,
                               .count = count,
                               .detail = keywords});
}

static Value serve_to_int(Context *cx, Request *request)
{
    Recorder *recorder = request->context->recorder;
    const SymshapeValue *tensor = request->values[0];
    Value number = api_bind(cx, tensor->value, (Param){"the tensor", PARAM_INT});

    if (recorder && tensor->value.kind == VALUE_TENSOR)
        recorder_call(request, "torch.ops.aten.item", ARGUMENTS({NULL, recorder_operand(recorder, tensor)}));
    return number;
}

SymshapeValue *symshape_to_int(SymshapeContext *context, SymshapeValue *tensor)
{
    return api_serve((Request){.serve = serve_to_int, .context = context, .values = &tensor, .count = 1});
}
