/* Tracer's methods for subgraphs. */
#include "python/extension/tracer.h"

#include "trace/bodies.h"
#include "transform/merge.h"

static void open_body(void *data)
{
    const Method *method = data;

    body_open(method->tracer, expr_convert(method->cx, only_argument(method, VALUE_NUMBER).number, TYPE_BOOL));
}

static void parameter(void *data)
{
    Method *method = data;
    PyObject *model;
    int is_row;

    parse_arguments(&method->cx->trap, method->args, "Op", &model, &is_row);
    method->operand = body_parameter(method->tracer, tracer_value_from_python(method->self, model), is_row);
    method->result = tracer_advance(method->tracer, method->operand);
}

static void close_body(void *data)
{
    Method *method = data;
    PyObject *outputs;

    parse_arguments(&method->cx->trap, method->args, "O", &outputs);
    method->result =
        integer_operand(body_close(method->tracer, operand_from_python(method->operands, outputs)));
}

static const Operator *higher_order_operator(const Method *method, const char *name)
{
    const Operator *op = operator_find(method->tracer->program->operators, name, "");

    if (!op || op->form != FORM_HIGHER_ORDER)
        context_fail(method->cx, ERROR_INPUT, "%s takes no graphs", name);
    return op;
}

static void call_on_list(Method *method, const Operator *op, Value operands)
{
    Argument *arguments = arena_new(&method->cx->arena, Argument, operands.n);

    for (int i = 0; i < operands.n; i++)
        arguments[i] = (Argument){.value = operands.items[i]};
    finish_call(method, builder_call(&method->tracer->builder, op, (Arguments){arguments, operands.n}));
}

static void call_with_bodies(void *data)
{
    Method *method = data;
    Arena *arena = &method->tracer->program->arena;
    const char *name, *source;
    PyObject *before, *numbers, *after;

    parse_arguments(&method->cx->trap, method->args, "sO!O!O!z", &name, &PyList_Type, &before, &PyList_Type,
                    &numbers, &PyList_Type, &after, &source);
    locate(method->tracer, source);

    const Operator *op = higher_order_operator(method, name);
    Value first = operand_from_python(method->operands, before),
          last = operand_from_python(method->operands, after);
    Value graphs = operand_from_python(method->operands, numbers);
    Value captured = bodies_enclose(method->tracer, op->stem, (Value *)graphs.items, graphs.n, NONE);

    call_on_list(method, op,
                 list_concat(arena, list_concat(arena, first, graphs),
                             list_concat(arena, last, list_value(&captured, 1))));
}

/* The graph of the side that serves for both, or NULL. */
static const Graph *serving_side(Tracer *tracer, Expr premise, const Value *sides, Value captured,
                                 bool may_drop_copies, Agreement *found)
{
    Context *cx = tracer->propagation.cx;
    Value inputs = tracer_advance(tracer, captured);

    for (int k = 0; k < 2; k++) {
        *found = graph_serves_for(&tracer->propagation, sides[k].graph, sides[1 - k].graph, inputs,
                                  k ? premise : expr_not(cx, premise));
        if (*found == SIDES_AGREE || (*found == SIDES_AGREE_BUT_FOR_COPIES && may_drop_copies))
            return sides[k].graph;
    }
    return NULL;
}

static void merge(void *data)
{
    Method *method = data;
    Tracer *tracer = method->tracer;
    Arena *arena = &tracer->program->arena;
    PyObject *question, *outputs;
    const char *source;
    int then, otherwise, may_drop_copies;
    Agreement agreement;

    parse_arguments(&method->cx->trap, method->args, "OiiO!pz", &question, &then, &otherwise, &PyList_Type,
                    &outputs, &may_drop_copies, &source);
    locate(tracer, source);

    const Operator *cond = higher_order_operator(method, "higher_order::cond");
    Value sides[] = {integer_operand(then), integer_operand(otherwise)};
    Value captured =
        bodies_enclose(tracer, cond->stem, sides, 2, operand_from_python(method->operands, outputs));
    const Graph *serving =
        serving_side(tracer, number_of(method, question), sides, captured, may_drop_copies, &agreement);

    if (serving) {
        method->operand = graph_inline(tracer, serving, captured);
        method->result = tracer_advance(tracer, method->operand);
    } else {
        call_on_list(
            method, cond,
            list_value((Value[]){operand_from_python(method->operands, question), sides[0], sides[1], captured},
                       4));
    }

    const Value results[] = {method->result, number_value(expr_bool(serving && agreement != SIDES_AGREE)),
                             number_value(expr_bool(!serving))};
    const Value operands[] = {method->operand, NONE, NONE};

    method->result = list_in_context(method->cx, results, G_N_ELEMENTS(results));
    method->operand = list_value(arena_copy(arena, operands, sizeof operands), G_N_ELEMENTS(operands));
}

TRAPPED(open_body)
TRAPPED(parameter)
TRAPPED(close_body)
TRAPPED(call_with_bodies)
TRAPPED(merge)

const PyMethodDef tracer_body_methods[] = {
    {"open_body", open_body_method, METH_VARARGS},
    {"parameter", parameter_method, METH_VARARGS},
    {"close_body", close_body_method, METH_VARARGS},
    {"call_with_bodies", call_with_bodies_method, METH_VARARGS},
    {"merge", merge_method, METH_VARARGS},
    {NULL},
};
