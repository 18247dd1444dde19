/* symshape: exact symbolic shapes for PyTorch programs. docs/c-api.md is the manual.
 *
 * Ownership. A context owns every value, node and string that it hands out, until it is freed. A program is
 * freed by its user, and can be used while its context lives. Arguments are only borrowed for the call.
 *
 * Errors. A function that fails returns NULL or a status other than SYMSHAPE_OK, and symshape_error() says why.
 * A NULL where a value or a program is expected fails too and keeps that error, so calls can be nested and
 * checked once. So does a value of another context. A call that fails leaves no condition and records nothing.
 *
 * Threads. A context and what belongs to it is for one thread at a time. Contexts share nothing. */
#ifndef SYMSHAPE_H
#define SYMSHAPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct SymshapeContext SymshapeContext;
typedef struct SymshapeValue SymshapeValue;
typedef struct SymshapeProgram SymshapeProgram;

typedef enum {
    SYMSHAPE_OK,
    SYMSHAPE_ERROR_SHAPE,       /* real PyTorch raises too */
    SYMSHAPE_ERROR_INPUT,       /* an argument or a file cannot be used */
    SYMSHAPE_ERROR_UNSUPPORTED, /* there is no rule */
    SYMSHAPE_ERROR_MISMATCH     /* a real kernel or a file's record disagrees with a prediction */
} SymshapeStatus;

const char *symshape_version(void);

SymshapeContext *symshape_context_new(void);
void symshape_context_free(SymshapeContext *context);

/* The latest error. `message` may be NULL; the text lasts until the next error. */
SymshapeStatus symshape_error(const SymshapeContext *context, const char **message);

/* Making values */

SymshapeValue *symshape_int(SymshapeContext *context, int64_t value);
SymshapeValue *symshape_float(SymshapeContext *context, double value);
SymshapeValue *symshape_string(SymshapeContext *context, const char *text);
SymshapeValue *symshape_list(SymshapeContext *context, SymshapeValue *const *items, size_t count);

/* An integer input in [min, max]. Undecided questions are answered at *example, if that is not NULL. */
SymshapeValue *symshape_symbol(SymshapeContext *context, const char *name, int64_t min, int64_t max,
                               const int64_t *example);

/* For a rule: a size that depends on data, from 0 up to `at_most`, which is a number or None. */
SymshapeValue *symshape_data_size(SymshapeContext *context, SymshapeValue *at_most);

/* A Python expression over the context's symbols: "(n + 31)//32", "[n, 3]", "torch.float16", "None". */
SymshapeValue *symshape_parse(SymshapeContext *context, const char *expression);

/* A tensor with a storage of its own, such as a "float32" on "cuda:0". `strides` is None for contiguous. */
SymshapeValue *symshape_tensor(SymshapeContext *context, const char *dtype, const char *device,
                               SymshapeValue *sizes, SymshapeValue *strides);

/* Applying operators */

/* `name` is as in a graph: "aten.add.Tensor", "aten.add", "torch.cat", "Tensor.view" or "operator.floordiv".
 * `keywords` is NULL, or has a name or NULL for each argument. Several results come as a list. */
SymshapeValue *symshape_apply(SymshapeContext *context, const char *name, SymshapeValue *const *args,
                              const char *const *keywords, size_t count);

/* The integer in a tensor of one element: a formula if that is known, and else a symbol of origin data. */
SymshapeValue *symshape_to_int(SymshapeContext *context, SymshapeValue *tensor);

/* What the front end knows of data */

/* Gives a symbol of origin data the constant that it is in the example, where questions are then answered. */
SymshapeStatus symshape_observe(SymshapeContext *context, SymshapeValue *symbol, SymshapeValue *constant);

/* States that a tensor of constant sizes holds this flat list of numbers or formulas, in row-major order. */
SymshapeStatus symshape_set_elements(SymshapeContext *context, SymshapeValue *tensor, SymshapeValue *elements);

/* Reading values */

typedef enum {
    SYMSHAPE_NONE,
    SYMSHAPE_TENSOR,
    SYMSHAPE_INT,
    SYMSHAPE_BOOL,
    SYMSHAPE_FLOAT,
    SYMSHAPE_LIST,
    SYMSHAPE_OTHER
} SymshapeKind;

SymshapeKind symshape_kind(const SymshapeValue *value);

/* The number of a list's items; 0 for anything else. */
size_t symshape_length(const SymshapeValue *list);
SymshapeValue *symshape_item(SymshapeContext *context, SymshapeValue *list, size_t index);

/* Of a tensor: "sizes", "strides", "offset", "dtype" or "device". */
SymshapeValue *symshape_get(SymshapeContext *context, SymshapeValue *tensor, const char *property);

/* Whether both are tensors in one storage. */
int symshape_shares_storage(const SymshapeValue *a, const SymshapeValue *b);

/* Whether it is an int or a bool that is known, which is then stored. */
int symshape_is_constant(SymshapeContext *context, const SymshapeValue *value, int64_t *constant);

/* The same for a float. */
int symshape_is_constant_float(SymshapeContext *context, const SymshapeValue *value, double *constant);

/* The outermost operation of a number, such as "add", "floordiv" or "ge", and the list of its operands. A
 * "symbol" and a "constant" have none. */
const char *symshape_operation(SymshapeContext *context, SymshapeValue *number, SymshapeValue **operands);

/* As Python: "32*((h + 31)//32)", "f32[n, 3]", "torch.float32". */
const char *symshape_print(SymshapeContext *context, const SymshapeValue *value);

/* Conditions */

typedef enum { SYMSHAPE_UNKNOWN, SYMSHAPE_FALSE, SYMSHAPE_TRUE } SymshapeTruth;
typedef enum { SYMSHAPE_REQUIRED, SYMSHAPE_ASSUMED, SYMSHAPE_LAYOUT } SymshapeConditionKind;

/* What the facts prove. This records nothing. It is SYMSHAPE_UNKNOWN after a failure too. */
SymshapeTruth symshape_decide(SymshapeContext *context, SymshapeValue *statement);

/* An answer in any case: a question that is open is settled at the examples, and that is recorded as assumed.
 */
SymshapeTruth symshape_choose(SymshapeContext *context, SymshapeValue *question);

/* Records a required condition. It is a shape error if the statement cannot hold. */
SymshapeStatus symshape_require(SymshapeContext *context, SymshapeValue *statement);

/* The conditions of one kind so far, as a list. A later one may imply an earlier one. */
SymshapeValue *symshape_conditions(SymshapeContext *context, SymshapeConditionKind kind);

/* Custom operators */

/* A rule gets a value for each parameter of its schema. It works in the context that it is given, whose values
 * last until it returns, and gives its result, or NULL after a function has failed in that context. The context
 * in which it was registered refuses all calls meanwhile. */
typedef SymshapeValue *(*SymshapeRule)(SymshapeContext *context, SymshapeValue *const *args, size_t count,
                                       void *data);

/* `schema` is like "mine::twice(Tensor x) -> Tensor". It holds for the context and for programs loaded later.
 */
SymshapeStatus symshape_register(SymshapeContext *context, const char *schema, SymshapeRule rule, void *data);

/* Recording */

/* A context that also writes down each call on tensors, and an assert for each condition. */
SymshapeContext *symshape_recorder_new(void);

/* The program's next input. It is a tensor with the dtype, device, sizes and strides of `model`, or that int.
 */
SymshapeValue *symshape_input(SymshapeContext *recorder, const char *name, SymshapeValue *model);

/* The program so far, which returns a value or a list of them. The recorder may go on. */
SymshapeProgram *symshape_program_recorded(SymshapeContext *recorder, SymshapeValue *outputs);

/* Whole programs. Their errors are their context's. */

/* The program with that index in a .pt2 archive or a file of FX text. The second takes the file's bytes. */
SymshapeProgram *symshape_program_load(SymshapeContext *context, const char *path, size_t index);
SymshapeProgram *symshape_program_parse(SymshapeContext *context, const void *data, size_t size, size_t index);
void symshape_program_free(SymshapeProgram *program);

/* Gives an input symbol a value for the calls that follow. */
SymshapeStatus symshape_program_bind(SymshapeProgram *program, const char *symbol, int64_t value);

/* Stores the JSON report, also for a program that fails. It lasts until the next call on the program. */
SymshapeStatus symshape_program_propagate(SymshapeProgram *program, const char **report);

/* Holds the shapes that the file records against the inferred ones, and stores the verdict as JSON, which lasts
 * as the report does. A program that does not pass gives an error. */
SymshapeStatus symshape_program_check(SymshapeProgram *program, const char **verdict);

/* Stores the JSON of `symshape cost`, which lasts as the report does. `gpu` is like "sm_90", or NULL. */
SymshapeStatus symshape_program_cost(SymshapeProgram *program, const char *gpu, const char **cost);

/* Turns the .item() calls on sizes into arithmetic, and counts them in `n_removed`, which may be NULL. Without
 * a `path` it changes the program. With one it saves the result instead. */
SymshapeStatus symshape_program_fold(SymshapeProgram *program, const char *path, int *n_removed);

/* Folds the program, and makes each write a new tensor. The last values of the inputs that it wrote to then
 * follow its outputs. `updated` may be NULL, or gets the list of those inputs' names. */
SymshapeStatus symshape_program_functionalize(SymshapeProgram *program, SymshapeValue **updated);

/* Writes an archive if `path` ends in .pt2, and else FX text. What is written is folded, which asserts the
 * ranges that a file has no other place for. */
SymshapeStatus symshape_program_save(SymshapeProgram *program, const char *path);

/* One statement of a graph. Only the library makes these, and a later version may add fields at the end. */
typedef struct SymshapeNode {
    const struct SymshapeNode *next; /* NULL for the "output", which is the last */
    const char *name;
    const char
        *target; /* an operator's name, "input", "output", or "stored" for an input that the file holds */
    const char *annotation; /* "f32[n, 3]", "Sym(2*n)" or "" */

    /* As symshape_apply() takes them. */
    SymshapeValue *const *args;
    const char *const *keywords;
    size_t count;
} SymshapeNode;

/* The first node of the program as it is now. */
const SymshapeNode *symshape_program_nodes(SymshapeProgram *program);

/* The node that an argument refers to, or the first node of a subgraph; NULL for any other value. */
const SymshapeNode *symshape_node_of(const SymshapeValue *argument);

/* Running */

/* Runs on real kernels. Both paths are safetensors files, and may be NULL. */
SymshapeStatus symshape_program_run(SymshapeProgram *program, const char *inputs, const char *outputs,
                                    int verify);

/* DLPack's DLManagedTensor, field for field, so that a pointer to either can be cast to the other. */
typedef struct SymshapeTensor {
    void *data;
    int32_t device_type, device_id; /* 1 is the CPU, and 2 is CUDA */
    int32_t rank;
    uint8_t dtype_code, dtype_bits; /* 0 is int, 1 unsigned, 2 float, 4 bfloat, 5 complex and 6 bool */
    uint16_t dtype_lanes;
    int64_t *sizes, *strides; /* in elements; NULL strides are row-major */
    uint64_t byte_offset;
    void *manager;
    void (*deleter)(struct SymshapeTensor *self);
} SymshapeTensor;

/* Runs the planned executor on the caller's memory, with a tensor for each "input". A number is a tensor of
 * rank 0. The caller frees each output by its deleter; one that is None is NULL. An output that is a view of an
 * input lies in that input's memory. */
SymshapeStatus symshape_program_call(SymshapeProgram *program, const SymshapeTensor *const *inputs,
                                     size_t n_inputs, SymshapeTensor **outputs, size_t n_outputs);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
