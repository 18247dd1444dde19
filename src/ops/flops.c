#include "ops/rules/kernels.h"

Work *flops_note(Context *cx, Ints outer, Ints inner)
{
    Expr *factors = arena_new(&cx->arena, Expr, outer.n + inner.n);
    Work *work = arena_new(&cx->arena, Work, 1);

    for (int i = 0; i < outer.n + inner.n; i++)
        factors[i] = i < outer.n ? outer.at[i] : inner.at[i - outer.n];
    *work = (Work){.factors = {factors, outer.n + inner.n}, .is_bound = false, .next = cx->tally->work};
    cx->tally->work = work;
    return work;
}

void tally_note_temporary(Context *cx, const Tensor *t)
{
    Value item = tensor_value(t);

    cx->tally->temporaries = list_concat(&cx->arena, cx->tally->temporaries, list_value(&item, 1));
}

void flops_note_call(Context *cx, const Call *call, Value result)
{
    const Row *row = call->op->row;

    if (!row || !row->flops)
        return;
    if (call->op->form != FORM_FOREACH) {
        row->flops(cx, call, result);
        return;
    }
    for (int i = 0; i < result.n; i++) {
        Value args[MAX_PARAMS];

        for (int p = 0; p < call->op->schema.n_params; p++)
            args[p] = call->args[p].kind == VALUE_LIST ? call->args[p].items[i] : call->args[p];
        row->flops(cx, &(Call){call->op, args}, result.items[i]);
    }
}

static Expr last_size(const Tensor *t)
{
    return t->sizes[t->rank - 1];
}

static bool is_backward(const Call *call)
{
    return g_str_has_suffix(call->op->schema.name, "_backward");
}

/* Matrix products */

/* Each element of `a` meets each column, which is counted in the result since `b` may be packed. Where a batch
 * meets one matrix, the batch is of groups that share the columns out. */
static void note_product(Context *cx, const Tensor *a, const Tensor *b, const Tensor *result)
{
    flops_note(cx, sizes_between(a, a->rank == 3 && b->rank == 2, a->rank),
               b->rank > 1 ? INTS(last_size(result)) : NO_INTS);
}

void flops_of_product(Context *cx, const Call *call, Value result)
{
    note_product(cx, arg_tensor(call, 0), arg_tensor(call, 1), result.tensor);
}

void flops_of_added_product(Context *cx, const Call *call, Value result)
{
    note_product(cx, arg_tensor(call, 1), arg_tensor(call, 2), result.tensor);
}

/* Also for inner(), which contracts the last dimensions. A size that meets a 1 is summed beforehand. */
void flops_of_tensordot(Context *cx, const Call *call, Value result)
{
    const Tensor *a = arg_tensor(call, 0), *b = arg_tensor(call, 1);
    Ints last = INTS(INT(-1));
    bool has_dims = schema_find_param(&call->op->schema, "dims_self") >= 0;
    Ints of_a = has_dims ? arg_ints(call, 2) : last, of_b = has_dims ? arg_ints(call, 3) : last;
    Shape contracted = {0};

    if (!has_dims && (a->rank == 0 || b->rank == 0))
        return;
    for (int i = 0; i < MIN(of_a.n, of_b.n); i++)
        shape_push(cx, &contracted,
                   expr_min(cx, a->sizes[wrap_dim(cx, of_a.at[i], a->rank)],
                            b->sizes[wrap_dim(cx, of_b.at[i], b->rank)]));
    flops_note(cx, sizes_of(result.tensor), shape_ints(&contracted));
}

/* Convolutions */

void flops_note_convolution(Context *cx, Ints points, const Tensor *weight)
{
    flops_note(cx, ints_slice(points, 2, points.n), INTS(points.at[0], numel_of(weight)));
}

/* Each gradient takes what the convolution took. */
void flops_of_convolution_backward(Context *cx, const Call *call, Value result)
{
    enum { GRAD_OUTPUT, INPUT, WEIGHT, TRANSPOSED = 7, OUTPUT_MASK = 10 };
    const Tensor *points = arg_tensor(call, arg_flag(cx, call, TRANSPOSED) ? INPUT : GRAD_OUTPUT);

    for (int i = 0; i < 2; i++)
        if (value_flag(cx, call->args[OUTPUT_MASK].items[i]))
            flops_note_convolution(cx, sizes_of(points), arg_tensor(call, WEIGHT));
}

/* Of conv_tbc(), whose output is [time, batch, channels], or of both its gradients. */
void flops_of_time_first_convolution(Context *cx, const Call *call, Value result)
{
    const Tensor *output = is_backward(call) ? arg_tensor(call, 0) : result.tensor;

    flops_note(cx, sizes_between(output, 0, 2),
               INTS(numel_of(named_tensor(call, "weight")), INT(is_backward(call) ? 2 : 1)));
}

/* Attention */

/* The first of two parameters that a kernel has; its siblings name them differently. */
static Value either_named(const Call *call, const char *name, const char *other)
{
    return arg_named(call, schema_find_param(&call->op->schema, name) >= 0 ? name : other);
}

/* Each pair of a query and a key takes a product over E for its score and one over Ev for the output. The
 * backward pass takes the score again, and two gradients for each of the products. A mask saves nothing. The
 * row's variant says whether the length comes before the heads. */
void flops_of_attention(Context *cx, const Call *call, Value result)
{
    const Tensor *query = named_tensor(call, "query"), *value = named_tensor(call, "value");
    bool length_first = variant_of(call), backward = is_backward(call);
    Value starts = length_first ? either_named(call, "cum_seq_q", "cu_seqlens_q") : NONE;
    Expr width = expr_add(cx, expr_mul(cx, INT(backward ? 3 : 1), last_size(query)),
                          expr_mul(cx, INT(backward ? 2 : 1), last_size(value)));

    if (starts.kind != VALUE_TENSOR) {
        flops_note(cx, sizes_between(query, 0, query->rank - 1),
                   INTS(value->sizes[value->rank - (length_first ? 3 : 2)], width));
        return;
    }
    /* The sequences are packed end to end, and each is taken to be as long as the longest. */
    Value queries = either_named(call, "max_q", "max_seqlen_q"),
          keys = either_named(call, "max_k", "max_seqlen_k");
    Ints pairs = INTS(expr_sub(cx, numel_of(starts.tensor), INT(1)),
                      queries.kind == VALUE_NUMBER ? queries.number : query->sizes[query->rank - 3],
                      keys.kind == VALUE_NUMBER ? keys.number : value->sizes[value->rank - 3]);

    flops_note(cx, pairs, INTS(query->sizes[query->rank - 2], width))->is_bound = true;
}

/* Of [B, L, E] over itself. The projections are the rule's own matrix products. */
void flops_of_self_attention(Context *cx, const Call *call, Value result)
{
    const Tensor *x = arg_tensor(call, 0);

    flops_note(cx, sizes_of(x), INTS(x->sizes[1], INT(2)));
}

/* Recurrent networks */

/* Each step of each sequence meets each weight matrix once, and twice on the way back. */
void flops_of_recurrence(Context *cx, const Call *call, Value result)
{
    static const char *const names[] = {"params", "weight", "w_ih", "w_hh"};
    const Tensor *input = arg_tensor(call, 0);
    Expr weights = INT(0);

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        Value arg = arg_named(call, names[i]), list = arg.kind == VALUE_LIST ? arg : list_value(&arg, 1);

        for (int j = 0; j < list.n; j++)
            if (list.items[j].kind == VALUE_TENSOR && list.items[j].tensor->rank == 2)
                weights = expr_add(cx, weights, numel_of(list.items[j].tensor));
    }
    /* oneDNN's layer has its two matrices after the input, under names that differ by direction. */
    if (named_tensor(call, "hx_"))
        weights = expr_add(cx, numel_of(arg_tensor(call, 1)), numel_of(arg_tensor(call, 2)));
    flops_note(cx, sizes_between(input, 0, input->rank - 1), INTS(weights, INT(is_backward(call) ? 2 : 1)));
}
