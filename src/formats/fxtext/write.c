#include "formats/fxtext/write.h"

#include "base/characters.h"
#include "expr/print.h"
#include "ops/intrinsics.h"
#include "ops/python_operators.h"
#include "syntax/python.h"

typedef struct {
    GString *out;
    const Graph *graph;
    Annotator annotate;
    void *data;
    bool as_written; /* a statement that was read from text is shown in its own words */
} Writer;

static void write_escaped(GString *out, const char *text, const char *also)
{
    size_t plain = 0;

    for (size_t most = strcspn(text, also); plain < most && text[plain] >= ' ' && text[plain] <= '~';)
        plain++;
    g_string_append_len(out, text, (gssize)plain);
    if (!text[plain])
        return;

    g_autofree char *valid = g_utf8_make_valid(text + plain, -1);

    for (const char *c = valid; *c; c = g_utf8_next_char(c)) {
        gunichar code = g_utf8_get_char(c);
        if (code < 0x80 && strchr(also, (int)code))
            g_string_append_printf(out, "\\%c", *c);
        else if (character_is_plain(code))
            g_string_append_unichar(out, code);
        else
            g_string_append_printf(out, code < 0x100 ? "\\x%02x" : "\\U%08x", code);
    }
}

void text_write_printable(GString *out, const char *text)
{
    write_escaped(out, text, "");
}

static void write_operand(const Writer *writer, Value operand);

static void write_items(const Writer *writer, Value list)
{
    for (int i = 0; i < list.n; i++) {
        g_string_append(writer->out, i ? ", " : "");
        write_operand(writer, value_item(list, i));
    }
}

static void write_tuple(const Writer *writer, Value list)
{
    g_string_append_c(writer->out, '(');
    write_items(writer, list);
    g_string_append(writer->out, list.n == 1 ? ",)" : ")");
}

/* Whether it is like mine.twice.default, which after torch.ops. can only reach the dispatcher. */
static bool names_operator(const char *label)
{
    g_auto(GStrv) parts = g_strsplit(label, ".", -1);
    guint n = g_strv_length(parts);

    for (guint i = 0; i < n; i++)
        if (!python_is_name(parts[i]) || g_str_has_prefix(parts[i], "__"))
            return false;
    return n == 3 && strcmp(parts[0], "torch") != 0;
}

static void write_dict(const Writer *writer, Value dict)
{
    g_string_append_c(writer->out, '{');
    for (int i = 0; i < dict.n; i++) {
        g_string_append(writer->out, i == 0 ? "" : i % 2 ? ": " : ", ");
        write_operand(writer, dict.items[i]);
    }
    g_string_append_c(writer->out, '}');
}

static void write_object(const Writer *writer, Value object)
{
    const char *what = object.string;
    bool is_attribute = g_str_has_prefix(what, "self.") && python_is_name(what + strlen("self.")) &&
                        !g_str_has_prefix(what, "self.__");

    if (object.n == OBJECT_IS_NODE || is_attribute ||
        (g_str_has_prefix(what, "torch.ops.") && names_operator(what + strlen("torch.ops.")))) {
        g_string_append(writer->out, what);
        return;
    }
    g_string_append(writer->out, "unsupported(");
    write_operand(writer, (Value){VALUE_STRING, .string = what});
    g_string_append_c(writer->out, ')');
}

static void write_operand(const Writer *writer, Value operand)
{
    GString *out = writer->out;

    switch (operand.kind) {
    case VALUE_REF: g_string_append(out, writer->graph->nodes[operand.n].name); break;
    case VALUE_TENSOR: tensor_print(out, operand.tensor, false); break;
    case VALUE_NUMBER: expr_print(out, operand.number); break;
    case VALUE_WIDE: g_string_append_printf(out, "%" G_GINT64_FORMAT, operand.wide); break;
    case VALUE_REAL: print_real(out, operand.real); break;
    case VALUE_DTYPE: g_string_append_printf(out, "torch.%s", dtype_name(operand.dtype)); break;
    case VALUE_DEVICE:
        g_string_append_printf(out, "torch.device('%s')", device_name(operand.device).text);
        break;
    case VALUE_FORMAT: g_string_append_printf(out, "torch.%s", format_name(operand.format)); break;
    case VALUE_STRIDED: g_string_append(out, "torch.strided"); break;
    case VALUE_ELLIPSIS: g_string_append(out, "Ellipsis"); break;
    case VALUE_GRAPH: g_string_append_printf(out, "self.%s", operand.graph->name); break;
    case VALUE_DICT: write_dict(writer, operand); break;
    case VALUE_OBJECT: write_object(writer, operand); break;
    case VALUE_COMPLEX:
        print_real(g_string_append(out, "complex("), operand.parts[0]);
        print_real(g_string_append(out, ", "), operand.parts[1]);
        g_string_append_c(out, ')');
        break;
    case VALUE_STRING:
        write_escaped(g_string_append_c(out, '\''), operand.string, "\\'");
        g_string_append_c(out, '\'');
        break;
    case VALUE_SLICE:
        g_string_append(out, "slice");
        write_tuple(writer, operand);
        break;
    case VALUE_INTS:
    case VALUE_LIST:
        g_string_append_c(out, '[');
        write_items(writer, operand);
        g_string_append_c(out, ']');
        break;
    default: g_string_append(out, "None");
    }
}

void text_write_value(GString *out, Value value)
{
    write_operand(&(Writer){out}, value);
}

/* torch.roll() takes one int for a list of them, but torch.ops does not in every case. */
static bool stands_for_list(const Writer *writer, const Param *param, Value operand)
{
    if (!param->is_list || param->repeat == 0)
        return false;
    return operand.kind == VALUE_REF && !writer->graph->nodes[operand.n].sort.is_list &&
           writer->graph->nodes[operand.n].sort.type != PARAM_ANY;
}

static void write_repeated(const Writer *writer, Value item, int n)
{
    for (int i = 0; i < n; i++) {
        g_string_append(writer->out, i ? ", " : "[");
        write_operand(writer, item);
    }
    g_string_append_c(writer->out, ']');
}

/* An argument is passed by position if all before it are. */
static void write_arguments(const Writer *writer, const Node *node)
{
    const Schema *schema = &node->op->schema;
    bool by_position = true, first = true;

    g_string_append_c(writer->out, '(');
    for (int i = 0; i < schema->n_params; i++) {
        bool spread = operator_takes_varargs(node->op) && i == schema_count_positional(schema) - 1;
        by_position &= node->given >> i & 1 && !schema->params[i].is_keyword_only;
        if (!(node->given >> i & 1) || (spread && node->args[i].n == 0))
            continue;
        g_string_append(writer->out, first ? "" : ", ");
        first = false;
        if (!by_position)
            g_string_append_printf(writer->out, "%s = ", schema->params[i].name);
        if (spread)
            write_items(writer, node->args[i]);
        else if (node->op->form == FORM_HIGHER_ORDER && value_is_list(node->args[i]))
            write_tuple(writer, node->args[i]);
        else if (stands_for_list(writer, &schema->params[i], node->args[i]))
            write_repeated(writer, node->args[i], schema->params[i].repeat);
        else
            write_operand(writer, node->args[i]);
    }
    g_string_append_c(writer->out, ')');
}

/* A negative literal binds less tightly than ** does. */
static void write_left_operand(const Writer *writer, Value operand, const char *token)
{
    bool guarded = operand.kind != VALUE_REF && strcmp(token, "**") == 0;

    g_string_append(writer->out, guarded ? "(" : "");
    write_operand(writer, operand);
    g_string_append_printf(writer->out, "%s %s ", guarded ? ")" : "", token);
}

/* See PythonOperator.syntax. */
static void write_by_syntax(const Writer *writer, const Node *node, const char *syntax)
{
    for (const char *c = syntax; *c; c++) {
        if (*c != '$') {
            g_string_append_c(writer->out, *c);
            continue;
        }
        bool as_tuple = c[1] == '*';

        c += 1 + as_tuple;

        Value operand = node->args[*c - '0'];

        (as_tuple && value_is_list(operand) ? write_tuple : write_operand)(writer, operand);
    }
}

static void write_python(const Writer *writer, const Node *node, const PythonOperator *python)
{
    if (python->syntax) {
        write_by_syntax(writer, node, python->syntax);
    } else if (!python->token) {
        g_string_append(writer->out, python->function);
        write_arguments(writer, node);
    } else if (node->op->schema.n_params == 2) {
        write_left_operand(writer, node->args[0], python->token);
        write_operand(writer, node->args[1]);
    } else {
        g_string_append(writer->out, python->token);
        write_operand(writer, node->args[0]);
    }
}

/* The label is whatever the file says, such as os.system, so it is written as a string and never as code. */
static void write_unknown(const Writer *writer, const Node *node)
{
    const char *label = node->op->label;

    if (names_operator(label)) {
        g_string_append_printf(writer->out, "torch.ops.%s(", label);
    } else if (strcmp(label, "unsupported") == 0) {
        g_string_append(writer->out, "unsupported(");
    } else {
        g_string_append(writer->out, "unsupported(");
        write_operand(writer, (Value){VALUE_STRING, .string = label});
        g_string_append(writer->out, node->args[0].n > 0 ? ", " : "");
    }
    write_items(writer, node->args[0]);
    g_string_append_c(writer->out, ')');
}

static void write_call(const Writer *writer, const Node *node)
{
    if (operator_is_unknown(node->op)) {
        write_unknown(writer, node);
        return;
    }
    if (node->op->space == NAMESPACE_PYTHON) {
        write_python(writer, node, python_operator(node->op->stem));
        return;
    }
    if (node->op->form == FORM_HIGHER_ORDER && intrinsic_function(node->op->schema.name))
        g_string_append(writer->out, intrinsic_function(node->op->schema.name));
    else if (node->op->form == FORM_HIGHER_ORDER)
        g_string_append_printf(writer->out, "torch.ops.higher_order.%s", node->op->stem);
    else if (strcmp(node->op->schema.overload, "from") == 0) /* a keyword cannot follow a dot */
        g_string_append_printf(writer->out, "getattr(torch.ops.%.*s, 'from')",
                               (int)(strrchr(node->op->label, '.') - node->op->label), node->op->label);
    else
        g_string_append_printf(writer->out, "torch.ops.%s", node->op->label);
    write_arguments(writer, node);
}

static const char *source_of(const Writer *writer, const Node *node)
{
    return writer->as_written && node->op ? node->location.value : NULL;
}

static void write_target(const Writer *writer, const Node *node)
{
    GString *out = writer->out;

    if (source_of(writer, node))
        g_string_append_len(out, node->location.text, (gssize)strcspn(node->location.text, " \t:="));
    else
        g_string_append(out, node->name);

    gsize plain = out->len;

    g_string_append(out, ": \"");
    if (writer->annotate)
        writer->annotate(out, writer->graph, (int)(node - writer->graph->nodes), writer->data);
    if (out->len == plain + strlen(": \""))
        g_string_truncate(out, plain);
    else
        g_string_append_c(out, '"');
}

static void write_statement(const Writer *writer, const Node *node)
{
    if (!node_is(node, INTRINSIC_ASSIGN)) {
        write_target(writer, node);
        g_string_append(writer->out, " = ");
    }
    if (source_of(writer, node))
        text_write_printable(writer->out, node->location.value);
    else
        write_call(writer, node);
}

void text_write_statement(GString *out, const Graph *graph, const Node *node)
{
    write_statement(&(Writer){out, graph}, node);
}

static GString *new_line(GString *out, int depth)
{
    g_string_append_printf(out, "\n%*s", 4 * depth, "");
    return out;
}

static void write_origin(GString *out, const Location *location, const Location *previous, int depth)
{
    if (g_strcmp0(location->origin, previous ? previous->origin : NULL) == 0)
        return;
    g_string_append(out, previous ? "\n" : "");
    if (!location->origin) {
        g_string_append(new_line(out, depth), "# No stacktrace found for following nodes");
        return;
    }
    text_write_printable(g_string_append(new_line(out, depth), "# File: "), location->origin);
    text_write_printable(g_string_append(out, " in forward, code: "), location->code ? location->code : "");
}

static void collect_subgraph(Value operand, const Param *param, void *subgraphs)
{
    for (guint i = 0; operand.kind == VALUE_GRAPH && i < ((GPtrArray *)subgraphs)->len; i++)
        if (strcmp(((const Graph *)g_ptr_array_index((GPtrArray *)subgraphs, i))->name, operand.graph->name) ==
            0)
            return;
    if (operand.kind == VALUE_GRAPH)
        g_ptr_array_add(subgraphs, (Graph *)operand.graph);
}

/* autograd_function_apply interprets its graphs, where the other operators call theirs. */
static bool is_interpreted(const Graph *caller, const char *name)
{
    for (const Node *node = caller->nodes; node < caller->nodes + caller->n_nodes; node++)
        for (int i = 0; i < 2 && node_is(node, INTRINSIC_AUTOGRAD_FUNCTION); i++)
            if (node->args[i].kind == VALUE_GRAPH && strcmp(node->args[i].graph->name, name) == 0)
                return true;
    return false;
}

/* A nested class is only a name until the module makes an instance of it. The class would hide one that is
 * registered as a submodule. */
static void write_constructor(const Writer *writer, const GPtrArray *subgraphs, int depth)
{
    GString *out = writer->out;

    g_string_append(new_line(out, depth), "def __init__(self):");
    g_string_append(new_line(out, depth + 1), "super().__init__()");
    for (guint i = 0; i < subgraphs->len; i++) {
        const char *name = ((const Graph *)g_ptr_array_index(subgraphs, i))->name;

        if (!writer->as_written && is_interpreted(writer->graph, name))
            g_string_append_printf(new_line(out, depth + 1), "vars(self)['%s'] = as_graph(self.%s())", name,
                                   name);
        else
            g_string_append_printf(new_line(out, depth + 1), "self.%s = self.%s().forward", name, name);
    }
    g_string_append_c(out, '\n');
}

static void write_class(Writer writer, const Graph *graph, int depth)
{
    g_autoptr(GPtrArray) subgraphs = g_ptr_array_new();
    GString *out = writer.out;
    const Location *previous = NULL;

    writer.graph = graph;
    for (int i = 0; i < graph->n_nodes; i++)
        node_visit_operands(&graph->nodes[i], collect_subgraph, subgraphs);
    g_string_append_printf(out, "class %s(torch.nn.Module):", graph->name);
    if (subgraphs->len > 0)
        write_constructor(&writer, subgraphs, depth + 1);
    g_string_append(new_line(out, depth + 1), "def forward(self");
    for (int i = 0; i < graph->n_inputs; i++) {
        const Node *input = &graph->nodes[graph->inputs[i]];

        g_string_append(out, ", ");
        write_target(&writer, input);
        g_string_append(out, input->input->literal.kind == VALUE_OBJECT ? ": object" : "");
    }
    g_string_append(out, "):");
    for (const Node *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++) {
        if (!node->op || (node->is_temporary && source_of(&writer, node)))
            continue;
        write_origin(out, &node->location, previous, depth + 2);
        previous = &node->location;
        new_line(out, depth + 2);
        write_statement(&writer, node);
    }
    g_string_append(new_line(out, depth + 2), "return ");
    (graph->returns_bare ? write_items : write_tuple)(&writer, graph->outputs);
    for (guint i = 0; i < subgraphs->len; i++) {
        new_line(g_string_append_c(out, '\n'), depth + 1);
        write_class(writer, g_ptr_array_index(subgraphs, i), depth + 1);
    }
}

void text_write_graph(GString *out, const Graph *graph, Annotator annotate, void *data)
{
    write_class((Writer){.out = out, .graph = NULL, .annotate = annotate, .data = data, .as_written = true},
                graph, 0);
    g_string_append_c(out, '\n');
}

static void drop_definition(GString *prelude, const char *heading)
{
    const char *start = strstr(prelude->str, heading), *next = strstr(start + 1, "\n\ndef ");

    g_string_erase(prelude, start - prelude->str, next ? next - start : -1);
}

/* Writes prelude.py, less what the body does not use. */
static void write_prelude(GString *out, const char *body)
{
    static const char whole[] =
#include "prelude.py.inc"
        ;
    g_autoptr(GString) prelude = g_string_new(whole);

    if (!strstr(body, "= f32(")) {
        drop_definition(prelude, "\n\ndef f32");
        g_string_replace(prelude, "import ctypes\n", "", 1);
    }
    if (!strstr(body, "= as_graph("))
        drop_definition(prelude, "\n\ndef as_graph");
    if (!strstr(body, "math."))
        g_string_replace(prelude, "import math\n", "", 1);
    g_string_append_printf(out, "%s\n\n", prelude->str);
}

void text_write_module(GString *out, const Graph *graph, Annotator annotate, void *data)
{
    g_autoptr(GString) body = g_string_new(NULL);

    write_class((Writer){.out = body, .graph = NULL, .annotate = annotate, .data = data, .as_written = false},
                graph, 0);
    g_string_append_c(body, '\n');
    write_prelude(out, body->str);
    g_string_append_len(out, body->str, (gssize)body->len);
}
