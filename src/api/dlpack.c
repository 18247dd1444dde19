/* From and to DLPack's description of a tensor. */
#include "api/program.h"

/* DLPack's codes. */
enum { DL_CPU = 1, DL_CUDA = 2 };
enum {
    DL_INT = 0,
    DL_UINT = 1,
    DL_FLOAT = 2,
    DL_BFLOAT = 4,
    DL_COMPLEX = 5,
    DL_BOOL = 6,
    DL_E4M3FN = 10,
    DL_E4M3FNUZ = 11,
    DL_E5M2 = 12,
    DL_E5M2FNUZ = 13,
    DL_E8M0FNU = 14,
    DL_E2M1FN = 17,
};

/* One without lanes has no code. */
static const struct {
    guint8 code, lanes;
} codes[N_DTYPES] = {
    [DTYPE_BOOL] = {DL_BOOL, 1},
    [DTYPE_INT8] = {DL_INT, 1},
    [DTYPE_INT16] = {DL_INT, 1},
    [DTYPE_INT32] = {DL_INT, 1},
    [DTYPE_INT64] = {DL_INT, 1},
    [DTYPE_UINT8] = {DL_UINT, 1},
    [DTYPE_UINT16] = {DL_UINT, 1},
    [DTYPE_UINT32] = {DL_UINT, 1},
    [DTYPE_UINT64] = {DL_UINT, 1},
    [DTYPE_FLOAT16] = {DL_FLOAT, 1},
    [DTYPE_FLOAT32] = {DL_FLOAT, 1},
    [DTYPE_FLOAT64] = {DL_FLOAT, 1},
    [DTYPE_BFLOAT16] = {DL_BFLOAT, 1},
    [DTYPE_COMPLEX32] = {DL_COMPLEX, 1},
    [DTYPE_COMPLEX64] = {DL_COMPLEX, 1},
    [DTYPE_COMPLEX128] = {DL_COMPLEX, 1},
    [DTYPE_FLOAT8_E4M3FN] = {DL_E4M3FN, 1},
    [DTYPE_FLOAT8_E4M3FNUZ] = {DL_E4M3FNUZ, 1},
    [DTYPE_FLOAT8_E5M2] = {DL_E5M2, 1},
    [DTYPE_FLOAT8_E5M2FNUZ] = {DL_E5M2FNUZ, 1},
    [DTYPE_FLOAT8_E8M0FNU] = {DL_E8M0FNU, 1},
    [DTYPE_FLOAT4_E2M1FN_X2] = {DL_E2M1FN, 2},
};

static int bits_per_lane(DType dtype)
{
    return 8 * dtype_bytes(dtype) / codes[dtype].lanes;
}

/* Reading */

static DType dtype_of(const SymshapeTensor *tensor)
{
    for (DType dtype = DTYPE_BOOL; dtype < N_DTYPES; dtype++)
        if (codes[dtype].lanes > 0 && codes[dtype].lanes == tensor->dtype_lanes &&
            codes[dtype].code == tensor->dtype_code && bits_per_lane(dtype) == tensor->dtype_bits)
            return dtype;
    return DTYPE_NONE;
}

static bool read_layout(const SymshapeTensor *tensor, Given *given, GError **error)
{
    gint64 row_major = 1, count = 1;

    if (tensor->rank < 0 || tensor->rank > MAX_RANK || (tensor->rank > 0 && !tensor->sizes))
        return error_set(error, ERROR_INPUT, "its rank must be from 0 to %d, with a size for each", MAX_RANK);
    given->rank = tensor->rank;
    for (int d = tensor->rank - 1; d >= 0; d--) {
        given->sizes[d] = tensor->sizes[d];
        given->strides[d] = tensor->strides ? tensor->strides[d] : row_major;
        if (given->sizes[d] < 0 || given->strides[d] < 0 ||
            __builtin_mul_overflow(row_major, MAX(given->sizes[d], 1), &row_major))
            return error_set(error, ERROR_INPUT, "its sizes and strides must be neither negative nor so large");
        count *= given->sizes[d];
    }
    if (count == 0)
        return true;

    guintptr address = (guintptr)tensor->data + tensor->byte_offset;

    if (!tensor->data ||
        address % (guintptr)(dtype_bytes(given->dtype) / (dtype_is_complex(given->dtype) ? 2 : 1)))
        return error_set(error, ERROR_INPUT, "its data is NULL, or is not aligned for its dtype");
    given->data = (char *)tensor->data + tensor->byte_offset;
    return true;
}

static bool read_number(Given *given, GError **error)
{
    if (given->rank == 0 && given->device.type == DEVICE_CPU && given->data) {
        if (given->dtype == DTYPE_INT64)
            given->number = number_int(*(const gint64 *)(const void *)given->data);
        else if (given->dtype == DTYPE_FLOAT64)
            given->number = number_real(*(const double *)(const void *)given->data);
        else if (given->dtype == DTYPE_BOOL)
            given->number = number_bool(*given->data);
    }
    return given->number.known ||
           error_set(error, ERROR_INPUT,
                     "it is a number, so it must be int64, float64 or bool of rank 0 on cpu");
}

bool dlpack_read(const SymshapeTensor *tensor, bool is_number, Given *given, GError **error)
{
    if (!tensor)
        return error_set(error, ERROR_INPUT, "it is NULL");
    given->dtype = dtype_of(tensor);
    given->device.type = tensor->device_type == DL_CUDA ? DEVICE_CUDA : DEVICE_CPU;
    if (given->dtype == DTYPE_NONE)
        return error_set(error, ERROR_INPUT, "PyTorch has no dtype with the code %d, %d bits and %d lanes",
                         tensor->dtype_code, tensor->dtype_bits, tensor->dtype_lanes);
    if ((tensor->device_type != DL_CPU && tensor->device_type != DL_CUDA) ||
        !device_set_index(&given->device, tensor->device_id))
        return error_set(error, ERROR_INPUT, "device %d of the type %d is neither the CPU nor a CUDA GPU",
                         tensor->device_id, tensor->device_type);
    return read_layout(tensor, given, error) && (!is_number || read_number(given, error));
}

/* Writing */

typedef struct {
    SymshapeTensor tensor;
    const BackendTable *backend;
    Real value;       /* a tensor that it holds, or a number */
    int64_t layout[]; /* the sizes, and then the strides */
} Exported;

static void delete_exported(SymshapeTensor *tensor)
{
    Exported *exported = tensor->manager;

    real_clear(exported->backend, &exported->value);
    g_free(exported);
}

static Exported *exported_new(const BackendTable *backend, Real value, DType dtype, Device device, int rank)
{
    Exported *exported = g_malloc(sizeof *exported + 2 * sizeof(int64_t) * (size_t)rank);

    exported->backend = backend;
    exported->value = real_copy(backend, value);
    exported->tensor = (SymshapeTensor){.device_type = device.type == DEVICE_CUDA ? DL_CUDA : DL_CPU,
                                        .device_id = device.index,
                                        .rank = rank,
                                        .dtype_code = codes[dtype].code,
                                        .dtype_bits = (guint8)bits_per_lane(dtype),
                                        .dtype_lanes = codes[dtype].lanes,
                                        .sizes = exported->layout,
                                        .strides = exported->layout + rank,
                                        .manager = exported,
                                        .deleter = delete_exported};
    return exported;
}

static SymshapeTensor *export_number(const BackendTable *backend, Real number)
{
    static const DType dtypes[] = {[REAL_INT] = DTYPE_INT64,
                                   [REAL_BOOL] = DTYPE_BOOL,
                                   [REAL_FLOAT] = DTYPE_FLOAT64,
                                   [REAL_COMPLEX] = DTYPE_COMPLEX128};
    Exported *exported = exported_new(backend, number, dtypes[number.kind], CPU, 0);

    exported->tensor.data = exported->value.other;
    if (number.kind == REAL_BOOL)
        exported->value.other[0] = number.integer != 0;
    return &exported->tensor;
}

/* DLPack has no place for a lazy conj() or neg(), nor for zeros without memory. */
static SymshapeTensor *export_copy(const BackendTable *backend, Real tensor, GError **error)
{
    Real copy;

    if (!backend->call("aten::clone", "", &(RealArgument){"self", tensor}, 1, &copy)) {
        g_propagate_error(error, backend_error(backend));
        return NULL;
    }

    SymshapeTensor *exported = dlpack_export(backend, copy, error);

    real_clear(backend, &copy);
    return exported;
}

SymshapeTensor *dlpack_export(const BackendTable *backend, Real value, GError **error)
{
    RealInfo info;
    Device device;

    if (real_is_number(value))
        return export_number(backend, value);
    if (value.kind != REAL_TENSOR || !backend->describe(value.tensor, &info) ||
        !device_parse(info.device, &device) || device.type == DEVICE_META ||
        codes[dtype_from_c10(info.dtype)].lanes == 0) {
        error_set(error, ERROR_UNSUPPORTED, "it is no number, and no tensor that DLPack can describe");
        return NULL;
    }
    if (info.is_conjugated || info.is_negated || (!info.data && real_count(&info) > 0))
        return export_copy(backend, value, error);

    SymshapeTensor *tensor =
        &exported_new(backend, value, dtype_from_c10(info.dtype), device, info.rank)->tensor;

    tensor->data = info.data;
    for (int d = 0; d < info.rank; d++) {
        tensor->sizes[d] = info.sizes[d];
        tensor->strides[d] = info.strides[d];
    }
    return tensor;
}
