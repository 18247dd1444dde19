/* Reading FX text: each forward() is a list of assignments, which become nodes. */
#include "formats/annotation.h"
#include "formats/formats.h"
#include "formats/lower.h"
#include "formats/outline.h"
#include "formats/spelling.h"

typedef struct {
    Trap trap;
    Arena scratch;
    Outline outline;
    const char *path;
    Program *program;
    const Function *top;
    GPtrArray *scopes; /* kept here so that a failure frees them */
} Reader;

/* One function being read. */
typedef struct {
    Lowering lowering;
    Reader *reader;
    const Function *function;
    Parser parser;
    Builder builder;
    GHashTable *scope; /* name -> Value */
    int line;
    bool names_graphs; /* so its statements may use names that no node has */
} Body;

static const Graph *read_function(Reader *reader, const Function *function);

static Arena *arena_of(Body *body)
{
    return &body->reader->program->arena;
}

static void bind_name(Body *body, const char *name, Value value)
{
    name = arena_strdup(arena_of(body), name);
    body->names_graphs |= value.kind == VALUE_GRAPH;
    if (value.kind != VALUE_GRAPH)
        value = builder_name(&body->builder, value, name);
    g_hash_table_insert(body->scope, (char *)name, arena_copy(&body->reader->scratch, &value, sizeof value));
}

/* PyTorch prints no annotation for an input that it has specialised on, and the graph does not use it. */
static Input read_annotation(Body *body, const Ast *annotation, const char *name)
{
    Reader *reader = body->reader;
    bool is_string = annotation->kind == AST_LITERAL && annotation->literal.kind == VALUE_STRING;
    const char *type = is_string ? annotation->literal.string : ast_path(&reader->scratch, annotation);

    if (g_strcmp0(type, "int") == 0 || g_strcmp0(type, "torch.SymInt") == 0 || g_strcmp0(type, "float") == 0)
        return number_input(reader->program, name, *type == 'f' ? TYPE_FLOAT : TYPE_INT);
    if (!is_string)
        return (Input){.kind = INPUT_LITERAL, .shares_with = -1};

    Parser parser = {&reader->scratch, &reader->trap, .at = type,
                     .place = arena_printf(&reader->scratch, "%s:%d: in the annotation of %s", reader->path,
                                           body->line + 1, name)};

    return parse_annotation(&parser, reader->program);
}

static const Function *find_subgraph(Body *body, const char *path)
{
    if (!path || !g_str_has_prefix(path, "self."))
        return NULL;
    for (const Function *function = body->function->next; function; function = function->next)
        if (function->parent == body->function && strcmp(function->class_name, path + strlen("self.")) == 0)
            return function;
    return NULL;
}

static bool find_value(const Lowering *lowering, const Ast *name, Value *value)
{
    const Body *body = (const Body *)lowering;
    const Value *found = g_hash_table_lookup(body->scope, name->text);
    const Input *input = found && found->kind == VALUE_REF ? body->builder.nodes[found->n].input : NULL;

    if (input && input->kind == INPUT_LITERAL)
        parser_fail(&body->parser, name->start, "the input %s has no sizes; annotate it like %s: \"f32[n, 3]\"",
                    name->text, name->text);
    *value = found ? *found : NONE;
    return found;
}

static const Graph *find_graph(const Lowering *lowering, const char *path)
{
    Body *body = (Body *)lowering;
    const Function *subgraph = find_subgraph(body, path);

    return subgraph ? read_function(body->reader, subgraph) : NULL;
}

/* Statements */

static void assign(Body *body, const Ast *target, Value value)
{
    if (target->kind == AST_NAME) {
        bind_name(body, target->text, value);
    } else if (target->kind == AST_SUBSCRIPT) {
        Value object = lower(&body->lowering, target->items[0]);
        spell_assignment(&body->builder, object, lower(&body->lowering, target->items[1]),
                         target->items[1]->kind == AST_TUPLE, value);
    } else if (target->kind == AST_TUPLE || target->kind == AST_LIST) {
        for (int i = 0; i < target->n; i++)
            assign(body, target->items[i], spell_subscript(&body->builder, value, number_value(INT(i)), false));
    } else {
        parser_fail(&body->parser, target->start, "this cannot be assigned to");
    }
}

static bool is_none(const Ast *ast)
{
    return ast->kind == AST_LITERAL && ast->literal.kind == VALUE_NONE;
}

static void locate_statement(Body *body, const char *start)
{
    const char *end = body->parser.at;

    while (end > start && g_ascii_isspace(end[-1]))
        end--;
    body->builder.location.text = arena_strndup(arena_of(body), start, (size_t)(end - start));
    body->builder.location.value = NULL;
    body->builder.location.line = body->line + 1;
}

static bool read_augmented(Body *body, const Ast *target)
{
    static const char *const operators[][2] = {{"+=", "iadd"},     {"-=", "isub"},       {"*=", "imul"},
                                               {"/=", "itruediv"}, {"//=", "ifloordiv"}, {"%=", "imod"},
                                               {"**=", "ipow"},    {"&=", "iand"},       {"|=", "ior"},
                                               {"^=", "ixor"},     {"<<=", "ilshift"},   {">>=", "irshift"}};

    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        if (!parser_accept(&body->parser, operators[i][0]))
            continue;
        const Ast *operand = parse_expression(&body->parser);
        locate_statement(body, target->start);
        assign(body, target,
               spell_operator(&body->builder, operators[i][1],
                              lower_arguments(&body->lowering, target, &operand, 1)));
        return true;
    }
    return false;
}

static void read_statement(Body *body)
{
    Parser *parser = &body->parser;
    const Ast *target = parse_expressions(parser),
              *annotation = parser_accept(parser, ":") ? parse_expression(parser) : NULL;

    if (!parser_accept(parser, "=")) {
        if (!read_augmented(body, target)) {
            locate_statement(body, target->start);
            lower(&body->lowering, target);
        }
        return;
    }
    const char *start = parser->at + strspn(parser->at, " \t");
    const Ast *source = parse_expressions(parser);
    bool chained = false;
    for (; parser_accept(parser, "="); chained = true)
        source = parse_expressions(parser);
    /* FX frees values with `a = b = None`, which changes no result. */
    if (is_none(source) &&
        (chained || (target->kind == AST_NAME && g_hash_table_contains(body->scope, target->text))))
        return;
    if (chained)
        parser_fail(parser, target->start, "only None can be assigned to several names");
    locate_statement(body, target->start);

    if (target->kind == AST_NAME && !body->names_graphs && !strchr(body->builder.location.text, '\n'))
        body->builder.location.value = body->builder.location.text + (start - target->start);

    /* A tensor that the module holds is not in the text, so it is one more input. */
    const char *path = global_path(&body->lowering, source);
    if (annotation && target->kind == AST_NAME && path && g_str_has_prefix(path, "self.") &&
        !find_subgraph(body, path) && !body->function->parent) {
        Input input = read_annotation(body, annotation, target->text);
        input.role = INPUT_BUFFER;
        bind_name(body, target->text, builder_input(&body->builder, &input));
    } else {
        assign(body, target, lower(&body->lowering, source));
    }
}

/* "# File: model.py:37 in forward, code: y = x + 1" holds for the statements after it. */
static void read_comment(Body *body, const char *start)
{
    const char *comment = arena_strndup(&body->reader->scratch, start, strcspn(start, "\n"));
    const char *file = strstr(comment, "File: "), *in = file ? strstr(file, " in ") : NULL,
               *code = in ? strstr(in, "code: ") : NULL;

    if (in) {
        file += strlen("File: ");
        body->builder.location.origin = arena_strndup(arena_of(body), file, (size_t)MAX(in - file, 0));
        body->builder.location.code = code ? arena_strdup(arena_of(body), code + strlen("code: ")) : NULL;
    } else if (strstr(comment, "No stacktrace")) {
        body->builder.location.origin = body->builder.location.code = NULL;
    }
}

static void read_parameters(Body *body)
{
    Parser *parser = &body->parser;

    parser_expect(parser, "def");
    parse_name(parser);
    parser_expect(parser, "(");
    for (bool first = true; !parser_accept(parser, ")"); first = false) {
        if (!first) {
            parser_expect(parser, ",");
            if (parser_accept(parser, ")"))
                break;
        }
        const Ast *name = parse_expression(parser),
                  *annotation = parser_accept(parser, ":") ? parse_expression(parser) : name;
        if (name->kind != AST_NAME)
            parser_fail(parser, name->start, "expected the name of a parameter");
        if (first && strcmp(name->text, "self") == 0)
            continue;
        /* A subgraph gets its inputs from its caller, so all that matters is which are numbers. */
        bool is_number =
            annotation->literal.kind == VALUE_STRING && g_str_has_prefix(annotation->literal.string, "Sym(");
        Input input = body->function->parent
                          ? (Input){.kind = is_number ? INPUT_NUMBER : INPUT_TENSOR, .shares_with = -1}
                          : read_annotation(body, annotation, name->text);
        body->builder.location.line = body->line + 1;
        bind_name(body, name->text, builder_input(&body->builder, &input));
    }
    if (parser_accept(parser, "->"))
        parse_expression(parser);
    parser_expect(parser, ":");
}

/* Moves to the next statement; false at the end of the function. */
static bool next_statement(Body *body)
{
    const Line *lines = body->reader->outline.lines;
    Parser *parser = &body->parser;

    while (parser_at_end(parser)) {
        while (body->line < body->function->end_line && lines[body->line].start <= parser->at)
            body->line++;
        if (body->line == body->function->end_line)
            return false;
        parser->at = lines[body->line].start;
        if (*parser->at == '#')
            read_comment(body, parser->at);
    }
    return true;
}

static const Graph *read_function(Reader *reader, const Function *function)
{
    const char *start = reader->outline.lines[function->first_line].start;
    Body body = {{&body.builder, &body.parser, find_value, find_graph},
                 reader,
                 function,
                 {&reader->scratch, &reader->trap, reader->path, reader->outline.source, start},
                 {.program = reader->program},
                 g_hash_table_new(g_str_hash, g_str_equal),
                 function->first_line};

    g_ptr_array_add(reader->scopes, body.scope);
    read_parameters(&body);
    while (next_statement(&body)) {
        const char *statement = body.parser.at;

        if (parser_accept(&body.parser, "return")) {
            const Ast *returned = parser_at_end(&body.parser) ? NULL : parse_expressions(&body.parser);

            locate_statement(&body, statement);

            Value outputs = returned ? lower(&body.lowering, returned) : list_value(NULL, 0);
            bool is_named = function->parent && python_is_name(function->class_name);
            return builder_finish(
                &body.builder, is_named ? arena_strdup(arena_of(&body), function->class_name) : "GraphModule",
                outputs);
        }
        read_statement(&body);
        if (!parser_at_end(&body.parser))
            parser_expect(&body.parser, ";");
    }
    parser_fail(&body.parser, start, "forward() has no return statement; is the text cut off?");
}

static void read_program(void *data)
{
    Reader *reader = data;
    reader->program->graph = read_function(reader, reader->top);
}

GPtrArray *text_read(const char *path, const char *text, size_t length, GError **error)
{
    Reader reader = {.path = path,
                     .scopes = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref)};
    g_autoptr(GPtrArray) programs = g_ptr_array_new_with_free_func((GDestroyNotify)program_free);
    bool ok = true;

    reader.outline = outline_new(&reader.scratch, text, length);
    for (reader.top = reader.outline.functions; reader.top && ok; reader.top = reader.top->next) {
        if (reader.top->parent)
            continue;
        g_ptr_array_add(programs, reader.program = program_new(path));
        ok = trap_run(&reader.trap, read_program, &reader, error);
    }
    g_ptr_array_unref(reader.scopes);
    arena_clear(&reader.scratch);
    if (ok && programs->len == 0)
        ok = error_set(error, ERROR_INPUT, "%s: there is no graph in it: no line starts with \"def forward(\"",
                       path);
    return ok ? g_steal_pointer(&programs) : NULL;
}
