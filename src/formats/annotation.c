#include "formats/annotation.h"

enum { MAX_SYMBOLS = 10000, MAX_FUNCTION_ARGUMENTS = 64 };

static const char record_place[] = "a record";

static ElementOp function_named(const char *name)
{
    static const struct {
        const char *name;
        ElementOp op;
    } functions[] = {
        {"add", ELEMENT_ADD},
        {"Add", ELEMENT_ADD},
        {"sub", ELEMENT_SUB},
        {"mul", ELEMENT_MUL},
        {"Mul", ELEMENT_MUL},
        {"floordiv", ELEMENT_FLOOR_DIV},
        {"FloorDiv", ELEMENT_FLOOR_DIV},
        {"CleanDiv", ELEMENT_FLOOR_DIV},
        {"mod", ELEMENT_MOD},
        {"Mod", ELEMENT_MOD},
        {"PythonMod", ELEMENT_MOD},
        {"pow", ELEMENT_POW},
        {"Pow", ELEMENT_POW},
        {"PowByNatural", ELEMENT_POW},
        {"min", ELEMENT_MIN},
        {"Min", ELEMENT_MIN},
        {"max", ELEMENT_MAX},
        {"Max", ELEMENT_MAX},
        {"Eq", ELEMENT_EQ},
        {"Ne", ELEMENT_NE},
        {"ge", ELEMENT_GE},
        {"gt", ELEMENT_GT},
        {"le", ELEMENT_LE},
        {"lt", ELEMENT_LT},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].op;
    return ELEMENT_UNKNOWN;
}

static Formula applied(Program *program, ElementOp op, Formula a, Formula b)
{
    return (Formula){FORMULA_APPLY, op, .a = arena_copy(&program->arena, &a, sizeof a),
                     .b = arena_copy(&program->arena, &b, sizeof b)};
}

static Formula negated(Program *program, Formula a)
{
    return applied(program, ELEMENT_SUB, (Formula){FORMULA_CONSTANT}, a);
}

static Formula symbol_named(Parser *parser, Program *program, const Ast *ast, const char *name)
{
    static const char *const reserved[] = {"min", "max", "abs", "round", "int", "float", "math", "f32", NULL};

    if (!python_is_name(name) || g_strv_contains(reserved, name))
        parser_fail(parser, ast->start, "'%s' cannot be the name of a size", name);
    if (program->symbols->len == MAX_SYMBOLS)
        parser_fail(parser, ast->start, "the inputs have more than %d symbols", MAX_SYMBOLS);

    guint known = program->symbols->len;
    int index = program_declare_symbol(program, name, TYPE_INT);
    SymbolDecl *symbol = program_symbol(program, index);

    symbol->is_recorded =
        parser->place == record_place && (symbol->is_recorded || program->symbols->len > known);
    return (Formula){FORMULA_SYMBOL, .value = index};
}

static Formula formula_of(Parser *parser, Program *program, const Ast *ast)
{
    if (ast->kind == AST_NAME)
        return symbol_named(parser, program, ast, ast->text);
    if (ast->kind == AST_LITERAL && ast->literal.kind == VALUE_NUMBER && expr_is_small(ast->literal.number))
        return (Formula){FORMULA_CONSTANT, .value = expr_small(ast->literal.number)};
    if (ast->kind == AST_LITERAL && ast->literal.kind == VALUE_WIDE)
        return (Formula){FORMULA_CONSTANT, .value = ast->literal.wide};

    int first = ast->kind == AST_CALL, n = ast->n - first;
    const char *name = ast->kind == AST_OPERATOR                  ? ast->text
                       : first && ast->items[0]->kind == AST_NAME ? ast->items[0]->text
                                                                  : NULL;
    if (!name || n < 1 || n > MAX_FUNCTION_ARGUMENTS)
        parser_fail(parser, ast->start, "a size must be a formula of integers and names");
    const Ast *const *args = ast->items + first;
    if (strcmp(name, "Symbol") == 0 && args[0]->literal.kind == VALUE_STRING)
        return symbol_named(parser, program, ast, args[0]->literal.string);

    Formula result = formula_of(parser, program, args[0]);
    if (n == 1 && (strcmp(name, "Integer") == 0 || strcmp(name, "Identity") == 0 || strcmp(name, "pos") == 0))
        return result;
    if (n == 1 && strcmp(name, "neg") == 0)
        return negated(program, result);
    if (n == 2 && strcmp(name, "CeilDiv") == 0)
        return negated(program, applied(program, ELEMENT_FLOOR_DIV, negated(program, result),
                                        formula_of(parser, program, args[1])));
    if (n == 1 || function_named(name) == ELEMENT_UNKNOWN)
        parser_fail(parser, ast->start, "an input's size cannot use %s; give that size a name of its own",
                    name);
    for (int i = 1; i < n; i++)
        result = applied(program, function_named(name), result, formula_of(parser, program, args[i]));
    return result;
}

Formula parse_formula(Parser *parser, Program *program)
{
    return formula_of(parser, program, parse_expression(parser));
}

/* After the opening bracket. */
static const Formula *parse_formulas(Parser *parser, Program *program, int *count)
{
    Formula formulas[MAX_RANK];

    for (*count = 0; !parser_accept(parser, "]");) {
        if (*count > 0)
            parser_expect(parser, ",");
        if (*count == MAX_RANK)
            parser_fail(parser, parser->at, "a tensor has more than %d dimensions", MAX_RANK);
        formulas[(*count)++] = parse_formula(parser, program);
    }
    return arena_copy(&program->arena, formulas, sizeof(Formula) * (size_t)*count);
}

Input number_input(Program *program, const char *name, ExprType type)
{
    int symbol = program_declare_symbol(program, name, type);
    return (Input){.kind = INPUT_NUMBER, .number = {FORMULA_SYMBOL, .value = symbol}, .shares_with = -1};
}

Input parse_annotation(Parser *parser, Program *program)
{
    const char *start = parser->at, *name = parse_name(parser);
    Input input = {.kind = INPUT_TENSOR, .dtype = dtype_from_short_name(name), .shares_with = -1};

    if (strcmp(name, "Sym") == 0) {
        parser_expect(parser, "(");
        input.kind = INPUT_NUMBER;
        input.number = parse_formula(parser, program);
        parser_expect(parser, ")");
        return input;
    }
    if (input.dtype == DTYPE_NONE)
        parser_fail(parser, start, "%s is no dtype; an input is annotated like \"f32[n, 3]\" or \"Sym(n)\"",
                    name);
    parser_expect(parser, "[");
    input.sizes = parse_formulas(parser, program, &input.rank);
    if (parser_accept(parser, "[")) {
        int n_strides;
        input.strides = parse_formulas(parser, program, &n_strides);
        if (n_strides != input.rank)
            parser_fail(parser, start, "there are %d strides for %d sizes", n_strides, input.rank);
    }
    if (!parser_at_end(parser) && !device_parse(parser->at, &input.device))
        parser_fail(parser, parser->at, "the device %s is none of cpu, cuda, cuda:N and meta", parser->at);
    return input;
}

typedef struct {
    Parser parser;
    Program *program;
    Input record;
} Record;

static void read_record(void *data)
{
    Record *record = data;

    record->record = parse_annotation(&record->parser, record->program);
}

const Input *parse_record(Program *program, const char *text)
{
    Trap trap = {0};
    Record record = {{&program->arena, &trap, record_place, .at = text}, program};

    return trap_run(&trap, read_record, &record, NULL)
               ? arena_copy(&program->arena, &record.record, sizeof(Input))
               : NULL;
}
