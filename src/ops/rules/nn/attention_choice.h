/* Which kernel scaled_dot_product_attention() takes. On a GPU that depends on Context.gpu. */
#pragma once

#include "ops/rules/kernels.h"

typedef struct {
    const Tensor *query, *key, *value, *mask;
    bool is_causal, is_grouped;
    Expr drops_out;
    bool is_on_gpu;
    Modes modes;
} AttentionCall;

/* Of that operator's call, or of one with the same parameters. */
AttentionCall attention_call(Context *cx, const Call *call);

/* Whether some kernel other than ATTENTION_MATH is chosen. */
Expr attention_is_fused(Context *cx, const AttentionCall *call);

/* Where that depends on sizes or strides, the usual case becomes a condition of this kind. */
AttentionKernel attention_choose(Context *cx, const AttentionCall *call, ConditionKind kind);
