/* The operator table: schemas joined to rules.
 *
 * Each family of rules has an array of rows. A row names the overloads that it serves, and the in-place, out=,
 * _copy and _foreach_ forms of those overloads find it by themselves. */
#pragma once

#include "ops/effects.h"
#include "ops/schema.h"
#include "tensor/element.h"

typedef struct Call Call;
typedef Value (*Rule)(Context *cx, const Call *call);

/* What an autocast region does to an operator's floating arguments. */
typedef enum __attribute__((packed)) {
    AUTOCAST_NONE,
    AUTOCAST_LOWER,         /* to the region's dtype */
    AUTOCAST_FLOAT32,       /* to float32 */
    AUTOCAST_FLOAT32_DTYPE, /* none, but a `dtype` left at None becomes float32 */
    AUTOCAST_WIDEST,
} Autocast;

typedef enum {
    TAKES_NUMBERS = 1 << 0, /* a Python number may stand for a tensor */
    MIXES_DEVICES = 1 << 1, /* the rule checks devices itself */
    CASTS_TO_OUT =
        1 << 2, /* `out` may have any dtype that the result can be cast to; else it must be the same */
    OUT_SETS_DTYPE = 1 << 3,    /* the dtype of `out` stands in for a `dtype` of None */
    MAY_OVERLAP = 1 << 4,       /* it may write to an expanded tensor */
    NEEDS_STRIDES = 1 << 5,     /* a view that some strides rule out, though its _copy form takes them */
    OWN_DTYPE_CHECK = 1 << 6,   /* `dtypes` is not about the first argument */
    NO_KERNEL = 1 << 7,         /* the rule's result is the real one, so running a program launches nothing */
    OUT_IS_CONTIGUOUS = 1 << 8, /* an `out` that is resized does not take the result's strides */
    IS_BORROWED = 1 << 9,     /* the rule is not the engine's own, so reports name the calls that rest on it */
    OUT_MUST_FIT = 1 << 10,   /* `out` is never resized */
    IS_ELEMENTWISE = 1 << 11, /* an element of the result comes from those at the same index */
    IS_DECOMPOSED = 1 << 12,  /* it has no rule, for its calls are propagated as their decompositions */
    GPU_ONLY = 1 << 13,       /* the CPU has no kernel for it */
    MOVES_BYTES = 1 << 14,    /* though it is no view, its result may have an opaque dtype */
    GIVES_OFFSET = 1 << 15,   /* its result depends on where in its storage a tensor starts */
    IS_FOREIGN = 1 << 16,     /* its rule is code from outside the engine */
    COPIES_TO_OUT = CASTS_TO_OUT | OUT_IS_CONTIGUOUS,
} RowFlags;

typedef struct {
    /* Separated by spaces: "relu" for the default overload, "max.dim" for one other, and "sum.*" for all that
     * write to nothing and have no row of their own. The namespace is aten unless one is given. */
    const char *names;
    Rule rule;
    DTypeSet dtypes; /* what the kernel takes as its first argument; 0 for anything */
    int variant;     /* for the rule to tell its rows apart */
    unsigned flags;  /* RowFlags */
    ElementOp element;
    unsigned effects;                                           /* Effects */
    Autocast autocast[2];                                       /* by DeviceType */
    void (*flops)(Context *cx, const Call *call, Value result); /* see flops.h */
} Row;

/* Parameters that overloads put in different places. */
typedef enum {
    ROLE_DIM,
    ROLE_KEEPDIM,
    ROLE_DTYPE,
    ROLE_DEVICE,
    ROLE_MEMORY_FORMAT,
    ROLE_SIZE,
    ROLE_ALPHA,
    ROLE_COPY,
    N_ROLES,
} Role;

typedef enum {
    FORM_UNSUPPORTED,
    FORM_PLAIN,
    FORM_IN_PLACE,      /* add_ */
    FORM_IN_PLACE_VIEW, /* t_ */
    FORM_OUT,           /* add.out */
    FORM_COPY,          /* view_copy */
    FORM_FOREACH,       /* _foreach_add */
    FORM_HIGHER_ORDER,  /* it takes graphs, so it is the interpreter's */
} Form;

typedef struct Operator {
    Schema schema;
    const char *label; /* aten.add.Tensor */
    const char *stem;  /* add */
    Namespace space;
    Intrinsic intrinsic;
    Form form;
    bool is_foreign; /* it has no rule and is not PyTorch's, so only a file's record says what it gives */
    const Row *row;  /* its own or its base's; NULL if it has no rule */
    const struct Operator *base; /* what a derived form is derived from */
    gint8 source[MAX_PARAMS];    /* for each of the base's parameters, its place here, or -1 */
    gint8 roles[N_ROLES];        /* each one's place, or -1 */
    guint32 tensor_params, written_params;
    struct {
        bool lacks_kernel;
        DTypeSet gained, lost; /* of the first argument, beside what the CPU takes */
    } cuda;
} Operator;

/* Whether it has any of these Effects. */
static inline bool operator_has(const Operator *op, unsigned effects)
{
    return op->row && op->row->effects & effects;
}

typedef struct {
    const Operator *const *at;
    int n;
} Overloads;

/* Operators are made when they are first asked for, and live as long as the table. */
typedef struct OperatorTable OperatorTable;

OperatorTable *operator_table_new(void);
void operator_table_free(OperatorTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OperatorTable, operator_table_free)

/* `name` is like "aten::add". There are none if it has no schema. */
Overloads operator_overloads(OperatorTable *table, const char *name);

/* NULL if there is no such schema. The default overload is "" or "default". */
const Operator *operator_find(OperatorTable *table, const char *name, const char *overload);

/* The same overload as an older torch declared it; NULL if a call of that one also fits today's. */
const Operator *operator_older(OperatorTable *table, const Operator *op);

/* Adds an operator, or replaces the one of that name and overload, with this row for its rule. The row is
 * borrowed, its `names` are ignored, and it may be NULL. NULL if the schema cannot be read. */
const Operator *operator_register(OperatorTable *table, const char *schema, const Row *row, GError **error);

/* Registers what has been registered in another table. */
void operator_register_all(OperatorTable *table, const OperatorTable *other);

/* Stands for an operator of which only the name is known. It takes one list of all the arguments. */
const Operator *operator_unknown(OperatorTable *table, const char *label);

/* The same for code that is not PyTorch's own, such as torch.ops.mine.twice. */
const Operator *operator_foreign(OperatorTable *table, const char *label);

/* Its schema has the name "", so that no label can pass for another operator. */
bool operator_is_unknown(const Operator *op);

/* Whether it was registered from outside, without a rule. */
bool operator_is_custom(const Operator *op);

/* Whether Python passes the items of its last positional parameter one by one. */
bool operator_takes_varargs(const Operator *op);

/* A pattern without wildcards may stand anywhere in the label. One with them may leave out the namespace. */
bool operator_matches(const Operator *op, const char *pattern);

/* Every operator that has a schema, in order. The caller frees the array. */
GPtrArray *operator_list(OperatorTable *table);

/* The families' arrays, each ended by a row without names, and the last followed by NULL. */
extern const Row *const operator_families[];
