/* A program: graphs of operator calls in single-assignment form. It belongs to no context and is not changed by
 * propagating it, so many threads may propagate one program. */
#pragma once

#include "graph/formula.h"
#include "ops/call.h"

typedef struct {
    const char *name;
    ExprType type;
    Range range;
    bool has_declared_min;
    bool has_hint;
    bool is_recorded; /* no input has it: only the records of other values do */
    gint64 hint;
} SymbolDecl;

typedef enum {
    INPUT_USER,
    INPUT_PARAMETER,
    INPUT_BUFFER,
    INPUT_CONSTANT, /* its elements are part of the program */
} InputRole;

/* Where in an archive a tensor's storage is. */
typedef struct {
    const char *entry;
    gint64 bytes;
} Payload;

typedef struct {
    InputRole role;
    int module; /* that owns it, as an index into Program.modules */
    enum { INPUT_TENSOR, INPUT_NUMBER, INPUT_LITERAL } kind;

    DType dtype;
    Device device;
    bool omits_device; /* an annotation need not name one */
    int rank;
    const Formula *sizes;
    const Formula *strides; /* NULL for contiguous */
    Formula offset;
    const Value *elements; /* of a small constant, as operands in row-major order; else NULL */
    Payload payload;
    int shares_with; /* the earlier input node whose storage it lies in, or -1 */

    Formula number;
    Value literal;
} Input;

/* What a value is, as far as choosing among overloads needs to know. */
typedef struct {
    ParamType type;
    bool is_list;
} Sort;

typedef struct {
    const char *text;   /* the statement, if the file is text */
    const char *value;  /* what follows its =, if it assigns one line to one name */
    int line;           /* of that statement; 0 in an archive */
    int module;         /* the innermost one that made the call, as an index into Program.modules */
    int scope;          /* a number of the tracer's own, for the call of a module that it was in */
    const char *origin; /* "model.py:41", if the file says which line was traced */
    const char *code;   /* that line */
} Location;

typedef struct {
    const Operator *op; /* NULL for an input */
    const Value *args;  /* an operand for each parameter */
    guint32 unbound;    /* a bit for each argument that has to be bound in each context */
    int n_unpacked;     /* one more than the last item that is taken from its result */
    ItemUse item_use;
    const char *fault; /* why the arguments do not fit the schema, or NULL */
    const Input *input;

    /* What the file says of the value, if the reader was asked for that; else NULL. The text is there even
     * where formulas cannot hold the record. */
    const Input *record;
    const char *record_text;
    const Value
        *example; /* the number from data that it gave when it was traced, if that was seen; else NULL */

    guint32 given; /* a bit for each argument that is not just the default */
    Sort sort;
    bool is_temporary; /* it has no name in the file, being part of a longer expression */
    bool is_edited;    /* a pass has changed the operator or the arguments that the file gave */
    bool is_guard;     /* it is an assert that the engine has added, of a condition of this kind */
    ConditionKind guard_kind;
    const char *name;
    Location location;
    int source_index; /* its place among the nodes of the archive's or FX's graph, or -1 */
} Node;

/* The message of an assumed condition's assert starts so. Nothing else keeps its kind in a file. */
#define ASSUMED_PREFIX "this program assumes "

typedef struct Graph {
    const char *name;
    const Node *nodes;
    int n_nodes;
    const int *inputs; /* node indices */
    int n_inputs;
    Value outputs;                     /* a list of operands */
    bool returns_bare;                 /* one value, not a tuple of one */
    const struct Likeness *likenesses; /* by node; see alike.h. It may be NULL. */
} Graph;

/* An nn.Module. The first is the whole program, and each other comes after its parent. */
typedef struct {
    const char *path; /* layers.0.mlp */
    int parent;       /* -1 for the first */
} Module;

typedef struct Archive Archive;

typedef struct {
    Arena arena;
    OperatorTable *operators;
    char *path;
    int number; /* its place, from 1, in a file of several programs; else 0 */
    const Graph *graph;
    GError *fault;        /* why there is no graph; see ReadOptions.partial */
    GArray *symbols;      /* of SymbolDecl */
    gint64 n_built;       /* the nodes that have been made for it, in any graph */
    gint64 n_before;      /* and for the programs before it in its file */
    bool is_trace;        /* as in Context */
    DType default_dtype;  /* likewise */
    guint8 gpu;           /* likewise */
    bool sizes_are_apart; /* likewise */
    GArray *modules;      /* of Module; see ReadOptions.modules */

    Archive *archive; /* what it was read from, for the weights; or NULL */
    const char *model_name, *model_entry;
    GDestroyNotify release_archive;
} Program;

Program *program_new(const char *path);
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

static inline bool program_has_too_many_nodes(const Program *program)
{
    return program->n_before + program->n_built > MAX_NODES;
}

/* -1 if there is none. */
int program_find_symbol(const Program *program, const char *name);

/* The index of the symbol of that name, which is declared if it is new. */
int program_declare_symbol(Program *program, const char *name, ExprType type);

static inline SymbolDecl *program_symbol(const Program *program, gint64 index)
{
    return &g_array_index(program->symbols, SymbolDecl, index);
}

static inline const Module *program_module(const Program *program, int index)
{
    return &g_array_index(program->modules, Module, index);
}

/* Notes that the formula is `value` in the example, which gives its symbol a hint if it is linear in one. */
void program_note_example(Program *program, const Formula *formula, gint64 value);

bool graph_has_subgraphs(const Graph *graph);

/* -1 if no node has that name. */
int graph_find_node(const Graph *graph, const char *name);

/* Both are false of an input. */
static inline bool node_is(const Node *node, Intrinsic intrinsic)
{
    return node->op && node->op->intrinsic == intrinsic;
}

static inline bool node_has(const Node *node, unsigned effects)
{
    return node->op && operator_has(node->op, effects);
}

/* Whether it may draw random numbers, given the arguments that are constants. */
bool node_draws(const Node *node);

/* Whether it may update running statistics, although its schema marks no argument as written. */
bool node_updates_statistics(const Node *node);

/* Calls visit() for each operand within a node's arguments that is not itself a list or a slice. */
typedef void (*OperandVisitor)(Value operand, const Param *param, void *data);
void node_visit_operands(const Node *node, OperandVisitor visit, void *data);
void operand_visit(Value operand, const Param *param, OperandVisitor visit, void *data);

/* For each node, the last node that uses it: n_nodes for an output, and its own index if nothing does. */
int *graph_last_uses(const Graph *graph, Arena *arena);

/* Whether a call reads a tensor of one element in this parameter as a number. */
bool node_reads(const Node *node, const Param *param);
