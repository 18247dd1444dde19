#pragma once

#include "ops/rules.h"

/* The rule for any operator whose arguments begin as native_batch_norm's do. It gives the output, the mean and
 * the inverse deviation. */
Value native_batch_norm(Context *cx, const Call *call);

/* For such arguments with an empty input, which is only scaled and shifted by the first weight and bias. */
const Tensor *normalize_empty_batch(Context *cx, const Call *call);

/* Whether batch_norm() goes to cuDNN, which takes a copy in the input's suggested memory format. */
bool batch_norm_suits_cudnn(Context *cx, const Call *call);
