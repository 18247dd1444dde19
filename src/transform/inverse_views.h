/* From a view with new elements to the tensor that it was taken from, with those elements in their places. */
#pragma once

#include "graph/builder.h"

/* How a view was taken, in the graph that is being built. */
typedef struct {
    const Node *call;
    const Value *args; /* the call's operands */
    Value source;      /* the one among them that it is a view of */
    const Node *item;  /* the getitem that picks the view from the call's list, or NULL */
} ViewStep;

/* Takes the same view of another tensor. */
Value view_step_apply(Builder *builder, const ViewStep *step, Value source);

/* Whether the call may give a copy at other strides. */
bool view_may_copy(const Operator *op);

/* Whether the view is given by positions in the storage, which may lie outside its source. */
bool view_is_strided(const Operator *op);

typedef struct {
    Value operand;      /* None if the step cannot be undone */
    bool keeps_strides; /* those of `parent` */
} Inverse;

/* `parent` is the source as it was before the write, and `model` its value. For a strided step it must be the
 * whole storage. */
Inverse view_step_invert(Builder *builder, const ViewStep *step, Value parent, const Tensor *model, Value view);

/* A call of the default overload of an ATen operator, or of one such as "aten::to.dtype". */
Value aten_call(Builder *builder, const char *name, Arguments arguments);
