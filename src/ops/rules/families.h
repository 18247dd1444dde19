/* Each family's rows. A new family is added here and in families.c. */
#pragma once

#include "ops/operator.h"

extern const Row python_rows[];
extern const Row pointwise_rows[];
extern const Row views_rows[];
extern const Row slices_rows[];
extern const Row reshape_rows[];
extern const Row copies_rows[];
extern const Row join_rows[];
extern const Row pad_rows[];
extern const Row factories_rows[];
extern const Row reductions_rows[];
extern const Row sorting_rows[];
extern const Row indexing_rows[];
extern const Row scatter_rows[];
extern const Row subscript_rows[];
extern const Row data_rows[];
extern const Row matmul_rows[];
extern const Row convolution_rows[];
extern const Row pooling_rows[];
extern const Row normalization_rows[];
extern const Row attention_rows[];
extern const Row resampling_rows[];
extern const Row random_rows[];
