/* Sequences of calls of the C API, with right and wrong arguments. The input's bytes choose each call and each
 * argument, also inside a rule. Values pass freely between a recorder, a plain context and the rules' contexts.
 */
#include <symshape/symshape.h>

#include <glib.h>
#include <stdbool.h>

enum { N_VALUES = 16, N_PROGRAMS = 2, MAX_ARGS = 5, MAX_CALLS = 200 };

typedef struct {
    const guint8 *at, *end;
    int n_calls;
    SymshapeContext *contexts[3]; /* a recorder, a plain one, and the last that a rule was given */
    SymshapeValue *values[N_VALUES];
    int newest;
    SymshapeProgram *programs[N_PROGRAMS];
} Script;

static const char *const expressions[] = {"0",
                                          "1",
                                          "-1",
                                          "2",
                                          "3",
                                          "n",
                                          "m",
                                          "u0",
                                          "u1",
                                          "n + m",
                                          "n//2",
                                          "m - 3",
                                          "0.5",
                                          "1e300",
                                          "2j",
                                          "True",
                                          "None",
                                          "[]",
                                          "[2]",
                                          "[0]",
                                          "[n]",
                                          "[n, 3]",
                                          "[3, m]",
                                          "[2, 2]",
                                          "[1, -1]",
                                          "[n, m, 2]",
                                          "[2*n + 1]",
                                          "[[1], [n]]",
                                          "n > 4",
                                          "n == m",
                                          "n % 4 == 0",
                                          "u0 >= 2",
                                          "m == 3",
                                          "2**62",
                                          "torch.int64",
                                          "'cuda'",
                                          "slice(1, None)",
                                          "...",
                                          "torch.ones([n])",
                                          "{'a': 1}",
                                          "int(n*0.7)",
                                          "(",
                                          NULL};

static const char *const operators[] = {"aten.add",
                                        "aten.add_",
                                        "aten.mul.Tensor",
                                        "aten.mm",
                                        "aten.sum",
                                        "aten.t_",
                                        "aten.t",
                                        "aten.view",
                                        "aten.reshape",
                                        "aten.expand",
                                        "aten.nonzero",
                                        "aten.item",
                                        "aten.copy_",
                                        "aten.select",
                                        "aten.slice",
                                        "aten.unbind",
                                        "aten.chunk",
                                        "aten.split",
                                        "aten.squeeze",
                                        "aten.resize_",
                                        "aten.as_strided",
                                        "aten.index",
                                        "aten.constant_pad_nd",
                                        "aten.repeat_interleave",
                                        "aten.sym_size",
                                        "aten.sym_stride",
                                        "aten.add.out",
                                        "aten.max",
                                        "aten._assert_async",
                                        "aten._foreach_add_",
                                        "torch.cat",
                                        "torch.stack",
                                        "torch.tensor",
                                        "torch.zeros",
                                        "torch.arange",
                                        "torch.sym_max",
                                        "torch._check",
                                        "torch.nn.functional.pad",
                                        "torch.nn.functional.interpolate",
                                        "Tensor.tolist",
                                        "Tensor.size",
                                        "Tensor.to",
                                        "Tensor.contiguous",
                                        "operator.getitem",
                                        "operator.setitem",
                                        "operator.add",
                                        "operator.floordiv",
                                        "operator.truediv",
                                        "operator.gt",
                                        "operator.eq",
                                        "math.sqrt",
                                        "builtins.len",
                                        "higher_order.cond",
                                        "higher_order.enter_autocast",
                                        "higher_order.exit_vmap",
                                        "higher_order.enter_vmap",
                                        "python.identity.default",
                                        "mine.f",
                                        "mine.g",
                                        "",
                                        NULL};

static const char *const schemas[] = {"mine::f(Tensor x) -> Tensor",
                                      "mine::f(Tensor(a!) x, SymInt n) -> Tensor(a!)",
                                      "mine::g(Tensor x, int[] sizes) -> (Tensor, SymInt)",
                                      "mine::g(Tensor[] xs) -> Tensor[]",
                                      "mine::g.other(Scalar s) -> Any",
                                      "aten::add.mine(Tensor x) -> ()",
                                      "aten::t(Tensor x) -> int",
                                      "f(",
                                      NULL};

static const char *const programs[] = {
    "def forward(self, x: \"f32[k, 3]\"):\n    y = torch.ops.mine.f.default(x)\n    return (y.add_(1),)\n",
    "def forward(self, k: \"Sym(k)\", x: \"f32[k]\"):\n    return (x.new_ones([torch.tensor(k) * 2]), k)\n",
    ""};

static const char *const names[] = {"n", "m", "k", "x", "y", "dim", "out", "torch", "\xff", NULL};
static const char *const dtypes[] = {"float32", "int64", "bool", "complex64", "uint8", "bits8", "", NULL};
static const char *const devices[] = {"cpu", "cpu", "cuda:0", "meta", NULL};
static const char *const properties[] = {"sizes", "strides", "offset", "dtype", "device", NULL};
static const int64_t integers[] = {0, 1, 2, 3, 4, 9, -1, 1 << 20, INT64_MIN, INT64_MAX};

static size_t choose(Script *script, size_t n)
{
    return script->at < script->end ? *script->at++ % n : 0;
}

#define PICK(script, table) (table)[choose(script, G_N_ELEMENTS(table))]

/* A small byte is a recent value. */
static SymshapeValue *pick_value(Script *script)
{
    return script->values[(script->newest + N_VALUES - choose(script, N_VALUES)) % N_VALUES];
}

static SymshapeValue *pick_operand(Script *script, SymshapeContext *cx)
{
    return choose(script, 2) ? symshape_parse(cx, PICK(script, expressions)) : pick_value(script);
}

static void keep(Script *script, SymshapeValue *value)
{
    if (value)
        script->values[script->newest = (script->newest + 1) % N_VALUES] = value;
}

static size_t count_conditions(SymshapeContext *cx)
{
    return symshape_length(symshape_conditions(cx, SYMSHAPE_REQUIRED)) +
           symshape_length(symshape_conditions(cx, SYMSHAPE_ASSUMED));
}

static void make_call(Script *script, SymshapeContext *cx);

static SymshapeValue *rule(SymshapeContext *cx, SymshapeValue *const *args, size_t count, void *data)
{
    Script *script = data;

    script->contexts[2] = cx;
    for (size_t i = 0; i < count; i++)
        keep(script, args[i]);
    for (size_t n = choose(script, 4); n > 0; n--)
        make_call(script, cx);
    if (choose(script, 32) == 31)
        symshape_context_free(choose(script, 2) ? cx : script->contexts[2]);
    return pick_value(script);
}

static void apply(Script *script, SymshapeContext *cx)
{
    SymshapeValue *args[MAX_ARGS];
    const char *keywords[MAX_ARGS] = {NULL}, *name = PICK(script, operators);
    size_t count = choose(script, MAX_ARGS + 1);

    for (size_t i = 0; i < count; i++)
        args[i] = pick_operand(script, cx);
    if (count > 0 && choose(script, 8) == 7)
        keywords[count - 1] = PICK(script, names);

    size_t before = count_conditions(cx);
    SymshapeValue *result = symshape_apply(cx, name, args, keywords, count);

    g_assert(result || symshape_error(cx, NULL) != SYMSHAPE_OK);
    g_assert(result || count_conditions(cx) == before);
    keep(script, result);
}

static SymshapeValue *make_tensor(Script *script, SymshapeContext *cx)
{
    const char *dtype = PICK(script, dtypes), *device = PICK(script, devices);
    SymshapeValue *sizes = pick_operand(script, cx);

    return symshape_tensor(cx, dtype, device, sizes,
                           choose(script, 4) == 3 ? pick_operand(script, cx) : symshape_parse(cx, "None"));
}

static SymshapeValue *make_symbol(Script *script, SymshapeContext *cx)
{
    int64_t min = PICK(script, integers), max = PICK(script, integers), example = PICK(script, integers);
    const char *name = PICK(script, names);

    return symshape_symbol(cx, name, min, max, choose(script, 2) ? &example : NULL);
}

static void inspect(Script *script, SymshapeContext *cx, SymshapeValue *value)
{
    SymshapeValue *operands;

    symshape_print(cx, value);
    symshape_is_constant(cx, value, &(int64_t){0});
    symshape_is_constant_float(cx, value, &(double){0});
    symshape_shares_storage(value, pick_value(script));
    symshape_decide(cx, value);
    symshape_operation(cx, value, &operands);
    keep(script, operands);
}

static void list_nodes(Script *script, SymshapeContext *cx, SymshapeProgram *program)
{
    for (const SymshapeNode *node = symshape_program_nodes(program); node; node = node->next)
        for (size_t i = 0; i < node->count; i++) {
            symshape_print(cx, node->args[i]);
            symshape_node_of(node->args[i]);
            if (choose(script, 4) == 3)
                keep(script, node->args[i]);
        }
}

/* There is no back end in this build, so a call ends after its guards. */
static void call_program(Script *script, SymshapeProgram *program)
{
    static int64_t memory[16];
    int64_t layouts[2][4];
    SymshapeTensor tensors[2], *outputs[1];

    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < 4; j++)
            layouts[i][j] = PICK(script, integers);
        tensors[i] = (SymshapeTensor){.data = memory, .device_type = 1, .dtype_lanes = 1, .sizes = layouts[i]};
        tensors[i].rank = (int32_t)choose(script, 3);
        tensors[i].dtype_code = choose(script, 2) ? 0 : 2;
        tensors[i].dtype_bits = tensors[i].dtype_code ? 32 : 64;
        tensors[i].strides = choose(script, 4) == 3 ? layouts[i] + 2 : NULL;
    }
    if (symshape_program_call(program, (const SymshapeTensor *[]){&tensors[0], &tensors[1]}, choose(script, 3),
                              outputs, 1) == SYMSHAPE_OK &&
        outputs[0])
        outputs[0]->deleter(outputs[0]);
}

/* A program cannot be freed from inside a rule, so only one from outside takes another's place. */
static void replace_program(Script *script, SymshapeContext *cx, SymshapeProgram **place)
{
    const char *text = PICK(script, programs);
    SymshapeProgram *made = choose(script, 4) == 3 ? symshape_program_parse(cx, text, strlen(text), 0)
                                                   : symshape_program_recorded(cx, pick_value(script));
    bool is_in_rule = !symshape_int(script->contexts[0], 0) || !symshape_int(script->contexts[1], 0);

    symshape_program_free(is_in_rule ? made : *place);
    *place = is_in_rule ? *place : made;
}

static void use_program(Script *script, SymshapeContext *cx)
{
    SymshapeProgram **place = &script->programs[choose(script, N_PROGRAMS)], *program = *place;
    SymshapeValue *updated = NULL;
    const char *text = NULL;

    switch (choose(script, 10)) {
    case 0: replace_program(script, cx, place); break;
    case 1: symshape_program_propagate(program, &text); break;
    case 2: symshape_program_check(program, &text); break;
    case 3: symshape_program_cost(program, choose(script, 2) ? "sm_90" : NULL, &text); break;
    case 4: symshape_program_fold(program, NULL, NULL); break;
    case 5: symshape_program_functionalize(program, &updated); break;
    case 6: symshape_program_save(program, "/dev/null"); break;
    case 7: list_nodes(script, cx, program); break;
    case 8: call_program(script, program); break;
    default: text = PICK(script, names), symshape_program_bind(program, text, PICK(script, integers));
    }
    keep(script, updated);
}

static void make_call(Script *script, SymshapeContext *cx)
{
    if (script->n_calls++ >= MAX_CALLS)
        return;
    if (choose(script, 16) == 15)
        cx = PICK(script, script->contexts);

    size_t call = choose(script, 24);
    SymshapeValue *value = call >= 8 ? pick_operand(script, cx) : NULL;

    switch (call) {
    case 3: keep(script, make_tensor(script, cx)); break;
    case 4:
        value = make_tensor(script, cx), keep(script, symshape_input(cx, PICK(script, names), value));
        break;
    case 5: keep(script, make_symbol(script, cx)); break;
    case 6: symshape_register(cx, PICK(script, schemas), rule, script); break;
    case 7: use_program(script, cx); break;
    case 8: keep(script, value); break;
    case 9: keep(script, symshape_input(cx, PICK(script, names), value)); break;
    case 10: keep(script, symshape_list(cx, (SymshapeValue *[]){value, pick_value(script)}, 2)); break;
    case 11: keep(script, symshape_item(cx, value, choose(script, 4))); break;
    case 12: keep(script, symshape_get(cx, value, PICK(script, properties))); break;
    case 13: keep(script, symshape_to_int(cx, value)); break;
    case 14: keep(script, symshape_data_size(cx, value)); break;
    case 15: symshape_choose(cx, value); break;
    case 16: symshape_require(cx, value); break;
    case 17: symshape_observe(cx, value, pick_operand(script, cx)); break;
    case 18: symshape_set_elements(cx, value, pick_operand(script, cx)); break;
    case 19: inspect(script, cx, value); break;
    case 20: keep(script, symshape_conditions(cx, (SymshapeConditionKind)choose(script, 4))); break;
    case 21: keep(script, symshape_int(cx, PICK(script, integers))); break;
    case 22: use_program(script, cx); break;
    default: apply(script, cx);
    }
}

/* So that few bytes reach far. */
static void start_recording(Script *script)
{
    SymshapeContext *cx = script->contexts[0];

    symshape_symbol(cx, "n", 1, INT64_MAX, &(int64_t){4});
    symshape_symbol(cx, "m", 0, INT64_MAX, NULL);
    keep(script, symshape_input(cx, "sizes",
                                symshape_tensor(cx, "int64", "cpu", symshape_parse(cx, "[2]"),
                                                symshape_parse(cx, "None"))));
    keep(script, symshape_input(cx, "matrix",
                                symshape_tensor(cx, "float32", "cpu", symshape_parse(cx, "[n, m]"),
                                                symshape_parse(cx, "None"))));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Script script = {
        .at = data, .end = data + size, .contexts = {symshape_recorder_new(), symshape_context_new()}};

    start_recording(&script);
    while (script.at < script.end && script.n_calls < MAX_CALLS)
        make_call(&script, script.contexts[0]);
    symshape_program_free(script.programs[0]);
    symshape_context_free(script.contexts[0]);
    symshape_context_free(script.contexts[1]);
    symshape_program_free(script.programs[1]);
    return 0;
}
