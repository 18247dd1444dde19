/* symshape: exact symbolic shapes for PyTorch programs. docs/c-api.md is the manual.
 *
 * Ownership. A context owns every value and string that it hands out, until it is freed. A program is freed by
 * its user, before its context. Arguments are only borrowed for the call.
 *
 * Errors. A function that fails returns NULL or a status other than SYMSHAPE_OK, and symshape_error() says why.
 * A NULL where a value or a program is expected fails too and keeps that error, so calls can be nested and
 * checked once. A call that fails leaves no condition.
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
 * last until it returns, and gives its result, or NULL after a function has failed in that context. */
typedef SymshapeValue *(*SymshapeRule)(SymshapeContext *context, SymshapeValue *const *args, size_t count,
                                       void *data);

/* `schema` is like "mine::twice(Tensor x) -> Tensor". It holds for the context and for programs loaded later.
 */
SymshapeStatus symshape_register(SymshapeContext *context, const char *schema, SymshapeRule rule, void *data);

/* Whole programs. Their errors are their context's. */

/* The program with that index in a .pt2 archive or a file of FX text. */
SymshapeProgram *symshape_program_load(SymshapeContext *context, const char *path, size_t index);
void symshape_program_free(SymshapeProgram *program);

/* Gives an input symbol a value for the calls that follow. */
SymshapeStatus symshape_program_bind(SymshapeProgram *program, const char *symbol, int64_t value);

/* Stores the JSON report, also for a program that fails. It lasts until the next call on the program. */
SymshapeStatus symshape_program_propagate(SymshapeProgram *program, const char **report);

/* Holds the shapes that the file records against the inferred ones, and stores the verdict as JSON, which lasts
 * as the report does. A program that does not pass gives an error. */
SymshapeStatus symshape_program_check(SymshapeProgram *program, const char **verdict);

/* Writes an archive if `path` ends in .pt2, and else FX text. `n_removed`, for the reads, may be NULL. */
SymshapeStatus symshape_program_fold(SymshapeProgram *program, const char *path, int *n_removed);

/* Runs on real kernels. Both paths are safetensors files, and may be NULL. */
SymshapeStatus symshape_program_run(SymshapeProgram *program, const char *inputs, const char *outputs,
                                    int verify);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
