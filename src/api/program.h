/* What the files on whole programs share. */
#pragma once

#include "api/api.h"
#include "expr/evaluate.h"
#include "runtime/executor.h"

/* What a program declares of the inputs that its caller gives. */
typedef struct Signature Signature;

struct SymshapeProgram {
    SymshapeContext *context;
    Program *program;
    bool is_draft;          /* of a recorder's program */
    bool is_functionalized; /* so it no longer fits its archive */
    bool updates_inputs;    /* it wrote to some before that */
    GArray *dims;
    GString *report;

    /* From its first call on. The last two are made anew after the program has changed. */
    const BackendTable *backend;
    Real weights;
    Signature *signature;
    Executor *executor;
};

static inline Turn *program_take_turn(const SymshapeProgram *program)
{
    return program ? api_take_turn(program->context) : NULL;
}

static inline Options program_options(const SymshapeProgram *program)
{
    return (Options){(const Dim *)(void *)program->dims->data, (int)program->dims->len};
}

/* Whether the caller gives it. The others are weights and constants. */
static inline bool input_is_given(const Input *input)
{
    return !input->payload.entry && input->kind != INPUT_LITERAL;
}

/* signature.c */

/* A tensor of the caller's, or a number. */
typedef struct {
    DType dtype;
    Device device;
    int rank;
    gint64 sizes[MAX_RANK], strides[MAX_RANK];
    char *data;
    Number number; /* for an input that is one */
} Given;

Signature *signature_new(const SymshapeProgram *program, GError **error);
void signature_free(Signature *signature);

/* Whether what is given, by input, is what the program was made for. A stride that leads to no second element
 * is set to the declared one. */
bool signature_check(const Signature *signature, Given *given, GError **error);

/* dlpack.c */

/* The error says what is wrong with it. */
bool dlpack_read(const SymshapeTensor *tensor, bool is_number, Given *given, GError **error);

/* For a tensor or a number, which it borrows. */
SymshapeTensor *dlpack_export(const BackendTable *backend, Real value, GError **error);
