/* Argument binding: from a program's operands to values of exactly the types that a schema declares.
 *
 * This is the one place where a tensor in a number's place becomes a number, so no rule knows that it can. */
#pragma once

#include "ops/operator.h"

/* Converts a literal to its parameter's type once, when a program is read. Returns true if the operand is then
 * a finished value, and false if it needs bind_argument() in each context. */
bool operand_prepare(Arena *arena, const Param *param, Value *operand);

/* The operand with its references looked up in `frame`. */
Value operand_resolve(Context *cx, Value operand, const Value *frame);

/* Raises if the operand cannot be converted. */
Value bind_argument(Context *cx, const Operator *op, const Param *param, Value operand, const Value *frame);

/* The same, inline for the commonest case: a tensor where one is expected. */
static inline Value bind_operand(Context *cx, const Operator *op, const Param *param, Value operand,
                                 const Value *frame)
{
    if (operand.kind != VALUE_REF || frame[operand.n].kind != VALUE_TENSOR || param->type != PARAM_TENSOR ||
        param->is_list)
        return bind_argument(cx, op, param, operand, frame);

    const Tensor *t = tensor_current(cx, frame[operand.n].tensor);

    cx->doubts |= t->doubts;
    return (Value){VALUE_TENSOR, .tensor = t};
}

/* The value of a tensor of one element, as Tensor.item() gives it. */
Value tensor_to_number(Context *cx, const Tensor *t);

/* The 0-d tensor that PyTorch makes of a Python number, and the number again. */
const Tensor *number_to_tensor(Context *cx, Value number);
Value wrapped_number(const Tensor *t);
