#include "reference/place.h"

static void find_gpus(const Graph *graph, GArray *gpus);

static void find_gpus_in_operand(Value operand, const Param *param, void *data)
{
    GArray *gpus = data;

    if (operand.kind == VALUE_GRAPH)
        find_gpus(operand.graph, gpus);
    if (operand.kind != VALUE_DEVICE || operand.device.type != DEVICE_CUDA)
        return;
    for (guint i = 0; i < gpus->len; i++)
        if (g_array_index(gpus, int, i) == operand.device.index)
            return;
    g_array_append_vals(gpus, &(int){operand.device.index}, 1);
}

static void find_gpus(const Graph *graph, GArray *gpus)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++) {
        if (node->input && node->input->kind == INPUT_TENSOR)
            find_gpus_in_operand((Value){VALUE_DEVICE, .device = node->input->device}, NULL, gpus);
        node_visit_operands(node, find_gpus_in_operand, gpus);
    }
}

GArray *program_gpus(const Program *program)
{
    GArray *gpus = g_array_new(false, false, sizeof(int));

    find_gpus(program->graph, gpus);
    return gpus;
}

typedef struct {
    Device device;
    bool keeps_cpu;
} Move;

static Device moved(const Move *move, Device device)
{
    return device.type == DEVICE_CPU && move->keeps_cpu ? device : move->device;
}

static bool move_input(Rewriter *rewriter, const Node *old, Value *replacement)
{
    Node node = *old;
    Input *input = arena_copy(&rewriter->builder.program->arena, node.input, sizeof(Input));

    input->device = moved(rewriter->rewrite->data, input->device);
    node.input = input;
    *replacement = builder_copy(&rewriter->builder, &node, NULL);
    return true;
}

static bool move_call(Rewriter *rewriter, const Node *old, Value *replacement)
{
    const Move *move = rewriter->rewrite->data;
    Node node = *old;
    Value args[MAX_PARAMS];
    Device device;

    for (int i = 0; i < node.op->schema.n_params; i++) {
        const Param *param = &node.op->schema.params[i];

        args[i] = rewriter_operand(rewriter, node.args[i]);
        /* A factory that has no tensor to follow uses the CPU. */
        if (param->type == PARAM_DEVICE && args[i].kind == VALUE_NONE && !node.op->tensor_params) {
            args[i] = (Value){VALUE_DEVICE, .device = CPU};
            node.given |= 1u << i;
        }
        if (args[i].kind == VALUE_DEVICE)
            args[i].device = moved(move, args[i].device);
        else if (args[i].kind == VALUE_STRING && strcmp(param->name, "device_type") == 0 &&
                 device_parse(args[i].string, &device))
            args[i].string = device_type_name(moved(move, device).type);
    }
    *replacement = builder_copy(&rewriter->builder, &node, args);
    return true;
}

Draft *program_placed(const Program *program, Device device)
{
    static const RewriteRule rules[] = {{EVERY_INPUT, move_input}, {EVERY_CALL, move_call}};
    Draft *draft = draft_new(program);
    g_autoptr(GArray) traced = program_gpus(program);
    Move move = {device, traced->len > 0};

    rewrite_program(draft, &(Rewrite){.rules = rules, .n_rules = G_N_ELEMENTS(rules), .data = &move});
    return draft;
}
