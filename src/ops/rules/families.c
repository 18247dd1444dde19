#include "ops/rules/families.h"

const Row *const operator_families[] = {
    python_rows,     pointwise_rows,   views_rows,   slices_rows,        reshape_rows,
    copies_rows,     join_rows,        pad_rows,     factories_rows,     reductions_rows,
    sorting_rows,    indexing_rows,    scatter_rows, subscript_rows,     data_rows,
    matmul_rows,     convolution_rows, pooling_rows, normalization_rows, attention_rows,
    resampling_rows, random_rows,      NULL,
};
