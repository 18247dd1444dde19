/* Evaluating the terms of hints. */
#include "fuzz/generator.h"

enum { MAX_DEPTH = 64, DEFAULT_CHANCE = 45, NONE_CHANCE = 25 };

Proposal *proposal_new(Generator *g, const Operator *op)
{
    Proposal *p = arena_new(&g->cx->arena, Proposal, 1);

    p->g = g;
    p->op = op;
    p->recipe = catalog_recipe(g->catalog, op);
    p->n_variables = p->depth = 0;
    return p;
}

Variable *proposal_bind(Proposal *p, const char *name, Value term)
{
    if (p->n_variables == MAX_VARIABLES)
        context_fail(p->g->cx, ERROR_INPUT, "the hints of %s have too many variables", p->op->label);
    p->variables[p->n_variables] = (Variable){name, term};
    return &p->variables[p->n_variables++];
}

static Value propose_unhinted(Proposal *p, const char *name, const Param *param)
{
    Generator *g = p->g;
    const Ast *general = recipe_term(&g->catalog->general, name);

    if (param && param->is_optional && dice_chance(&g->dice, NONE_CHANCE))
        return NONE;
    if (general)
        return proposal_evaluate(p, general);
    if (strcmp(name, "self") == 0 && schema_find_param(&p->op->schema, name) < 0)
        return proposal_variable(p, "first_tensor", NULL)->term;
    if (param)
        return propose_by_type(p, param);

    if (dtype_from_name(name) != DTYPE_NONE)
        return dtype_value(dtype_from_name(name));
    if (name[1] != '\0')
        context_fail(g->cx, ERROR_INPUT, "the hints of %s lack %s", p->op->label, name);
    return number_value(draw_size(g));
}

const Variable *proposal_variable(Proposal *p, const char *name, const Param *param)
{
    for (int i = 0; i < p->n_variables; i++)
        if (strcmp(p->variables[i].name, name) == 0)
            return &p->variables[i];

    int index = schema_find_param(&p->op->schema, name);
    const Ast *hint = recipe_term(p->recipe, name);

    if (index >= 0 && !param_is_out(&p->op->schema.params[index]))
        param = &p->op->schema.params[index];
    if (hint)
        return proposal_bind(p, name, proposal_evaluate(p, hint));
    if (!param || !param->has_default || !dice_chance(&p->g->dice, DEFAULT_CHANCE))
        return proposal_bind(p, name, propose_unhinted(p, name, param));

    Variable *variable = proposal_bind(p, name, param->default_value);

    variable->is_default = true;
    return variable;
}

static Value evaluate_list(Proposal *p, const Ast *list)
{
    Value *items = arena_new(&p->g->cx->arena, Value, list->n);

    for (int i = 0; i < list->n; i++)
        items[i] = proposal_evaluate(p, list->items[i]);
    return list_value(items, list->n);
}

static Value evaluate_call(Proposal *p, const Ast *call)
{
    Argument arguments[MAX_PARAMS];
    Value result;

    if (apply_function(p, call, &result))
        return result;
    for (int i = 1; i < call->n; i++) {
        const Ast *argument = call->items[i];
        bool is_keyword = argument->kind == AST_KEYWORD;

        arguments[i - 1] = (Argument){is_keyword ? argument->text : NULL,
                                      proposal_evaluate(p, is_keyword ? argument->items[0] : argument)};
    }
    return call_named(p->g, call->items[0]->text, (Arguments){arguments, call->n - 1});
}

static int evaluate_position(Proposal *p, const Ast *term, int length, int otherwise)
{
    Value position = proposal_evaluate(p, term);
    int i = position.kind == VALUE_NONE ? otherwise : (int)example_of(p->g, term_int(p->g, position));

    return i < 0 ? i + length : i;
}

static Value evaluate_subscript(Proposal *p, const Ast *subscript)
{
    Value list = proposal_evaluate(p, subscript->items[0]);
    const Ast *index = subscript->items[1];

    if (list.kind != VALUE_LIST)
        refuse(p->g->cx, "%s has no items", value_describe(list));
    if (index->kind == AST_SLICE) {
        int from = evaluate_position(p, index->items[0], list.n, 0);
        int to = evaluate_position(p, index->items[1], list.n, list.n);

        from = CLAMP(from, 0, list.n);
        return list_value(list.items + from, CLAMP(to, from, list.n) - from);
    }

    int i = evaluate_position(p, index, list.n, 0);

    if (i < 0 || i >= list.n)
        refuse(p->g->cx, "the list is too short");
    return list.items[i];
}

static Value repeat_list(Generator *g, Value list, gint64 count)
{
    Value result = list_value(list.items, 0);

    for (gint64 i = 0; i < count; i++)
        result = list_concat(&g->cx->arena, result, list);
    return result;
}

static Value evaluate_operator(Proposal *p, const Ast *term)
{
    static const struct {
        const char *name;
        Expr (*apply)(Context *cx, Expr a, Expr b);
    } operators[] = {{"add", expr_add},           {"sub", expr_sub}, {"mul", expr_mul},
                     {"floordiv", expr_floordiv}, {"eq", expr_eq},   {"lt", expr_lt}};
    Generator *g = p->g;
    Value a = proposal_evaluate(p, term->items[0]);

    if (term->n == 1)
        return a.kind == VALUE_REAL ? real_operand(-a.real) : number_value(expr_neg(g->cx, term_int(g, a)));

    Value b = proposal_evaluate(p, term->items[1]);

    if (value_is_list(a))
        return value_is_list(b) ? list_concat(&g->cx->arena, a, b)
                                : repeat_list(g, a, example_of(g, term_int(g, b)));
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++)
        if (strcmp(operators[i].name, term->text) == 0)
            return number_value(operators[i].apply(g->cx, term_int(g, a), term_int(g, b)));
    context_fail(g->cx, ERROR_INPUT, "hints have no operator %s", term->text);
}

static Value evaluate_conditional(Proposal *p, const Ast *term)
{
    Value test = proposal_evaluate(p, term->items[0]);
    bool holds = test.kind == VALUE_NUMBER ? example_of(p->g, test.number) != 0 : test.kind != VALUE_NONE;

    return proposal_evaluate(p, term->items[holds ? 1 : 2]);
}

static Value evaluate(Proposal *p, const Ast *term)
{
    switch (term->kind) {
    case AST_LITERAL: return term->literal;
    case AST_NAME: return proposal_variable(p, term->text, NULL)->term;
    case AST_LIST: return evaluate_list(p, term);
    case AST_CALL: return evaluate_call(p, term);
    case AST_SUBSCRIPT: return evaluate_subscript(p, term);
    case AST_OPERATOR: return evaluate_operator(p, term);
    case AST_CONDITIONAL: return evaluate_conditional(p, term);
    default: context_fail(p->g->cx, ERROR_INPUT, "a hint of %s has a term of an unknown kind", p->op->label);
    }
}

Value proposal_evaluate(Proposal *p, const Ast *term)
{
    if (++p->depth > MAX_DEPTH)
        context_fail(p->g->cx, ERROR_INPUT, "the hints of %s go in a circle", p->op->label);

    Value value = evaluate(p, term);

    p->depth--;
    return value;
}
