#include "transform/inverse_views.h"

Value aten_call(Builder *builder, const char *name, Arguments arguments)
{
    g_auto(GStrv) parts = g_strsplit(name, ".", 2);

    return builder_call(builder, operator_find(builder->program->operators, parts[0], parts[1] ? parts[1] : ""),
                        arguments);
}

static Value with_source(Arena *arena, Value operand, Value old, Value source)
{
    if (operand.kind == VALUE_REF)
        return operand.n == old.n ? source : operand;
    if (operand.kind != VALUE_LIST)
        return operand;

    Value *items = arena_new(arena, Value, operand.n);

    for (int i = 0; i < operand.n; i++)
        items[i] = with_source(arena, operand.items[i], old, source);
    return list_value(items, operand.n);
}

Value view_step_apply(Builder *builder, const ViewStep *step, Value source)
{
    Value args[MAX_PARAMS];

    for (int i = 0; i < step->call->op->schema.n_params; i++)
        args[i] = with_source(&builder->program->arena, step->args[i], step->source, source);

    Value result = builder_copy(builder, step->call, args);

    return step->item ? builder_copy(builder, step->item, (Value[]){result, step->item->args[1]}) : result;
}

typedef struct {
    Builder *builder;
    const Value *args;
    Value parent, view;
    const Tensor *model;
} Undoing;

static Value undo_nothing(const Undoing *undoing)
{
    return undoing->view;
}

static Value undo_reshape(const Undoing *undoing)
{
    return aten_call(undoing->builder, "aten::reshape_as",
                     ARGUMENTS({NULL, undoing->view}, {NULL, undoing->parent}));
}

static Value undo_permute(const Undoing *undoing)
{
    Value dims = undoing->args[1], *back = arena_new(&undoing->builder->program->arena, Value, dims.n);

    for (int d = 0; d < dims.n; d++) {
        Value dim = value_item(dims, d);

        if (dim.kind != VALUE_NUMBER)
            return NONE;
        back[floor_mod(expr_small(dim.number), dims.n)] = integer_operand(d);
    }
    return aten_call(undoing->builder, "aten::permute",
                     ARGUMENTS({NULL, undoing->view}, {NULL, list_value(back, dims.n)}));
}

static Value undo_reinterpretation(const Undoing *undoing)
{
    Value packed = aten_call(undoing->builder, "aten::contiguous", ARGUMENTS({NULL, undoing->view}));

    return aten_call(undoing->builder, "aten::view.dtype",
                     ARGUMENTS({NULL, packed}, {NULL, dtype_value(undoing->model->dtype)}));
}

static Value undo_view_as_real(const Undoing *undoing)
{
    Value packed = aten_call(undoing->builder, "aten::contiguous", ARGUMENTS({NULL, undoing->view}));

    return aten_call(undoing->builder, "aten::view_as_complex", ARGUMENTS({NULL, packed}));
}

static Value undo_view_as_complex(const Undoing *undoing)
{
    return aten_call(undoing->builder, "aten::view_as_real", ARGUMENTS({NULL, undoing->view}));
}

typedef struct {
    const char *labels; /* without the namespace, and each between spaces */
    Value (*undo)(const Undoing *undoing);
    const char *scatter; /* else this, which takes the parent, the view, and then the call's other arguments */
    bool undoes_itself;  /* else the same call */
} InverseRule;

static const InverseRule rules[] = {
    {" slice.Tensor ", .scatter = "aten::slice_scatter"},
    {" select.int ", .scatter = "aten::select_scatter"},
    {" diagonal.default ", .scatter = "aten::diagonal_scatter"},
    {" as_strided.default ", .scatter = "aten::as_strided_scatter"},
    {" t.default transpose.int swapaxes.default swapdims.default numpy_T.default mT.default _conj.default "
     "conj.default _neg_view.default ",
     .undoes_itself = true},
    {" alias.default detach.default contiguous.default ", .undo = undo_nothing},
    {" view.default view_as.default _unsafe_view.default reshape.default reshape_as.default flatten.using_ints "
     "unflatten.int ravel.default unsqueeze.default squeeze.default squeeze.dim squeeze.dims ",
     .undo = undo_reshape},
    {" permute.default ", .undo = undo_permute},
    {" view.dtype ", .undo = undo_reinterpretation},
    {" view_as_real.default ", .undo = undo_view_as_real},
    {" view_as_complex.default ", .undo = undo_view_as_complex},
};

static bool is_listed(const char *list, const char *word)
{
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);

    return strstr(list, spaced);
}

bool view_may_copy(const Operator *op)
{
    return is_listed(" reshape reshape_as flatten ravel contiguous to ", op->stem);
}

bool view_is_strided(const Operator *op)
{
    return is_listed(" as_strided as_strided_ _reshape_alias ", op->stem);
}

static Value flattened(Builder *builder, Value operand)
{
    return aten_call(builder, "aten::flatten.using_ints", ARGUMENTS({NULL, operand}));
}

/* Any view that only picks and arranges elements can be taken of their positions, which says where each goes.
 */
static Value undo_by_positions(const Undoing *undoing, const ViewStep *step)
{
    Builder *builder = undoing->builder;
    Value count = aten_call(builder, "aten::sym_numel", ARGUMENTS({NULL, undoing->parent}));
    Value device = {VALUE_DEVICE, .device = undoing->model->device};
    Value all = aten_call(builder, "aten::arange", ARGUMENTS({NULL, count}, {"device", device}));
    Value arranged = aten_call(builder, "aten::view_as", ARGUMENTS({NULL, all}, {NULL, undoing->parent}));
    Value *positions = arena_new(&builder->program->arena, Value, 1);

    *positions = flattened(builder, view_step_apply(builder, step, arranged));

    Value before = flattened(builder, undoing->parent), elements = flattened(builder, undoing->view);
    Value after = aten_call(builder, "aten::index_put",
                            ARGUMENTS({NULL, before}, {NULL, list_value(positions, 1)}, {NULL, elements}));

    return aten_call(builder, "aten::view_as", ARGUMENTS({NULL, after}, {NULL, undoing->parent}));
}

static Value scatter(const Undoing *undoing, const ViewStep *step, const char *name)
{
    const Schema *schema = &step->call->op->schema;
    Argument arguments[MAX_PARAMS + 1] = {{NULL, undoing->parent}, {NULL, undoing->view}};

    for (int i = 1; i < schema->n_params; i++)
        arguments[i + 1] = (Argument){NULL, step->args[i]};

    int offset = schema_find_param(schema, "storage_offset");

    if (offset >= 0 && step->args[offset].kind == VALUE_NONE)
        arguments[offset + 1].value =
            aten_call(undoing->builder, "aten::sym_storage_offset", ARGUMENTS({NULL, step->source}));
    return aten_call(undoing->builder, name, (Arguments){arguments, schema->n_params + 1});
}

Inverse view_step_invert(Builder *builder, const ViewStep *step, Value parent, const Tensor *model, Value view)
{
    const Undoing undoing = {
        .builder = builder, .args = step->args, .parent = parent, .view = view, .model = model};
    const char *label = strchr(step->call->op->label, '.') + 1;

    for (const InverseRule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        if (!is_listed(rule->labels, label))
            continue;
        if (rule->scatter)
            return (Inverse){.operand = scatter(&undoing, step, rule->scatter), .keeps_strides = true};
        return (Inverse){.operand =
                             rule->undoes_itself ? view_step_apply(builder, step, view) : rule->undo(&undoing)};
    }

    /* The others, such as real and imag, do not keep the dtype. */
    bool only_arranges = !view_is_strided(step->call->op) && !dtype_is_complex(model->dtype);

    return (Inverse){.operand = only_arranges ? undo_by_positions(&undoing, step) : NONE};
}
