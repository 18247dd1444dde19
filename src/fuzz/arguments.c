/* Whole lists of arguments: those without a hint, those of the derived forms, and wrong ones. */
#include "fuzz/generator.h"

enum { MAX_FOREACH = 3 };

/* Evaluated anew, where a variable would keep its first value. */
static Value general(Proposal *p, const char *name)
{
    const Ast *own = recipe_term(p->recipe, name);

    return proposal_evaluate(p, own ? own : recipe_term(&p->g->catalog->general, name));
}

static const Param *lead_param(const Proposal *p)
{
    const Schema *schema = &p->op->schema;

    for (const Param *param = schema->params; param < schema->params + schema->n_params; param++)
        if (param->type == PARAM_TENSOR && !param_is_out(param) && !g_str_has_prefix(param->name, "grad"))
            return param;
    return NULL;
}

Value propose_lead(Proposal *p)
{
    const Param *param = lead_param(p);
    Value lead = proposal_variable(p, param ? param->name : "self", NULL)->term;

    return lead.kind == VALUE_LIST && lead.n > 0 ? lead.items[0] : lead;
}

static Value propose_item(Proposal *p, const Param *param)
{
    static const MemoryFormat formats[] = {FORMAT_CONTIGUOUS, FORMAT_PRESERVE, FORMAT_CHANNELS_LAST,
                                           FORMAT_CHANNELS_LAST_3D};
    Generator *g = p->g;

    switch (param->type) {
    case PARAM_TENSOR:
        return general(p, !lead_param(p) || param == lead_param(p) ? "first_tensor" : "any_tensor");
    case PARAM_INT: return general(p, "any_int");
    case PARAM_FLOAT: return general(p, "any_float");
    case PARAM_SCALAR: return general(p, "any_scalar");
    case PARAM_BOOL: return number_value(expr_bool(dice_chance(&g->dice, 50)));
    case PARAM_DTYPE: return dtype_value(dice_chance(&g->dice, 40) ? g->dtype : draw_dtype(g));
    case PARAM_DEVICE: return (Value){VALUE_DEVICE, .device = g->device};
    case PARAM_FORMAT: return (Value){VALUE_FORMAT, .format = dice_pick(&g->dice, formats)};
    case PARAM_LAYOUT: return (Value){.kind = VALUE_STRIDED};
    case PARAM_STRING:
        return param->has_default ? param->default_value : (Value){VALUE_STRING, .string = "text"};
    default: return NONE;
    }
}

Value propose_by_type(Proposal *p, const Param *param)
{
    if (!param->is_list)
        return propose_item(p, param);

    int n = param->repeat > 0 ? param->repeat : dice_between(&p->g->dice, 1, 3);
    Value *items = arena_new(&p->g->cx->arena, Value, n);

    for (int i = 0; i < n; i++)
        items[i] = propose_item(p, param);
    return list_value(items, n);
}

/* Derived forms */

/* Either it fits the result, or it is empty and gets resized. */
static Value out_for(Generator *g, Value result)
{
    if (result.kind == VALUE_LIST) {
        Value *items = arena_new(&g->cx->arena, Value, result.n);

        for (int i = 0; i < result.n; i++)
            items[i] = out_for(g, result.items[i]);
        return list_value(items, result.n);
    }

    const Tensor *t = term_tensor(g, result);
    DType dtype = dice_chance(&g->dice, 10) ? draw_dtype(g) : t->dtype;

    return draw_new_tensor(g, dice_chance(&g->dice, 30) ? INTS(INT(0)) : sizes_of(t), dtype);
}

/* The result of an out= form's base, on the form's arguments. */
static Value base_result(Proposal *p)
{
    const Operator *op = p->op, *base = op->base;
    Argument arguments[MAX_PARAMS];
    int n = 0;

    for (int i = 0; i < base->schema.n_params; i++) {
        const Variable *variable =
            op->source[i] >= 0 ? proposal_variable(p, op->schema.params[op->source[i]].name, NULL) : NULL;

        if (variable && !variable->is_default)
            arguments[n++] = (Argument){base->schema.params[i].name, variable->term};
    }
    return call_operator(p->g, base, (Arguments){arguments, n});
}

static void propose_outs(Proposal *p, Argument *outs, int n)
{
    Value result = p->op->form == FORM_OUT ? base_result(p) : proposal_variable(p, "result", NULL)->term;

    if (n > 1 && (result.kind != VALUE_LIST || result.n != n))
        refuse(p->g->cx, "the results do not suit the outs");
    for (int i = 0; i < n; i++)
        outs[i].value = out_for(p->g, n > 1 ? result.items[i] : result);
}

/* One argument of a _foreach_ form, from a proposal of its base for each item. */
static Value gather_items(Proposal *p, Proposal **items, int n, const Param *param, const Param *of_base)
{
    Generator *g = p->g;
    Value terms[MAX_FOREACH];
    bool is_single = !param->is_list && param->type == of_base->type;

    if (is_single && param->type == PARAM_TENSOR)
        return draw_tensor(g, NO_INTS, g->dtype);
    for (int i = 0; i < (is_single ? 1 : n); i++)
        terms[i] = proposal_variable(items[i], of_base->name, NULL)->term;
    if (is_single)
        return terms[0];
    if (param->is_list)
        return list_term(g, terms, n);
    return call_named(g, "tensor",
                      ARGUMENTS({NULL, list_term(g, terms, n)}, {"device", {VALUE_DEVICE, .device = CPU}}));
}

static void bind_foreach(Proposal *p, const Operator *op)
{
    const Operator *base = op->base;
    Proposal *items[MAX_FOREACH];
    int n = dice_between(&p->g->dice, 1, MAX_FOREACH);

    for (int i = 0; i < n; i++)
        items[i] = proposal_new(p->g, base);
    for (int i = 0; i < base->schema.n_params; i++) {
        const Param *param = op->source[i] >= 0 ? &op->schema.params[op->source[i]] : NULL;

        if (param)
            proposal_bind(p, param->name, gather_items(p, items, n, param, &base->schema.params[i]));
    }
}

Arguments propose_arguments(Proposal *p, const Operator *op)
{
    const Schema *schema = &op->schema;
    const Operator *functional = op->form == FORM_OUT ? op->base : op;
    Argument *arguments = arena_new(&p->g->cx->arena, Argument, schema->n_params);
    int n = 0, n_outs = 0;

    if (functional->form == FORM_FOREACH)
        bind_foreach(p, functional);
    for (const Param *param = schema->params; param < schema->params + schema->n_params; param++) {
        const Variable *variable = param_is_out(param) ? NULL : proposal_variable(p, param->name, param);

        n_outs += !variable;
        if (!variable || !variable->is_default || !param->has_default)
            arguments[n++] = (Argument){param->name, variable ? variable->term : NONE};
    }
    if (n_outs > 0)
        propose_outs(p, arguments + n - n_outs, n_outs);
    return (Arguments){arguments, n};
}

/* Wrong arguments */

static Value spoil_tensor(Generator *g, const Tensor *t)
{
    Shape sizes;
    int roll = dice_below(&g->dice, 4);

    shape_set(g->cx, &sizes, sizes_of(t));
    if (roll == 0)
        return draw_new_tensor(g, sizes_of(t), draw_dtype(g));
    if (roll == 1 || t->rank == 0) {
        shape_push(g->cx, &sizes, INT(2));
    } else if (roll == 2) {
        sizes.n--;
    } else {
        int dim = dice_below(&g->dice, t->rank);

        sizes.at[dim] = expr_add(g->cx, sizes.at[dim], INT(1));
    }
    return draw_new_tensor(g, shape_ints(&sizes), t->dtype);
}

static Value spoil(Generator *g, Value term)
{
    static const int changes[] = {-7, -1, 1, 7};

    if (term.kind == VALUE_REF)
        return spoil_tensor(g, term_tensor(g, term));
    /* Any other number would fit at some sizes, where the elements might then not. */
    if (term.kind == VALUE_NUMBER && expr_is_node(term.number))
        return integer_operand(-2);
    if (term.kind == VALUE_NUMBER && expr_type(term.number) == TYPE_INT)
        return number_value(expr_add(g->cx, term.number, INT(dice_pick(&g->dice, changes))));
    if (term.kind == VALUE_DTYPE)
        return dtype_value(draw_dtype(g));
    if (term.kind != VALUE_LIST || term.n == 0)
        return term;

    Value list = list_term(g, term.items, term.n);
    int i = dice_below(&g->dice, term.n);

    ((Value *)list.items)[i] = spoil(g, term.items[i]);
    return list;
}

Arguments spoil_arguments(Generator *g, Arguments terms)
{
    Argument *spoiled = arena_copy(&g->cx->arena, terms.at, sizeof(Argument) * (size_t)terms.n);
    int i = dice_below(&g->dice, MAX(terms.n, 1));

    if (terms.n > 0)
        spoiled[i].value = spoil(g, terms.at[i].value);
    return (Arguments){spoiled, terms.n};
}
