/* Discrete Fourier transforms. Strides are those of the MKL back end, which cuFFT's shares for one dimension.
 */
#include "ops/rules/linalg/fourier.h"

static int last_of(const Dims *dims)
{
    return dims->at[dims->n - 1];
}

static DimSet set_of(const Dims *dims, int n)
{
    DimSet set = 0;

    for (int i = 0; i < n; i++)
        set |= (DimSet)1 << dims->at[i];
    return set;
}

/* Appends the dimensions in `set` to `order`, innermost first as they lie in `t`. */
static int append_by_stride(Context *cx, const Tensor *t, DimSet set, int *order, int n)
{
    int sorted[MAX_RANK], n_sorted = layout_stride_order(cx, t->layout, sorted);

    if (n_sorted < 0)
        n_sorted = layout_stride_order(cx, layout_preserved(cx, t->layout), sorted);
    for (int i = 0; i < n_sorted; i++) {
        if (dim_in(sorted[i], set))
            order[n++] = sorted[i];
        set &= ~((DimSet)1 << sorted[i]);
    }
    for (int d = t->rank - 1; d >= 0; d--)
        if (dim_in(d, set))
            order[n++] = d;
    return n;
}

/* Appends the expanded dimensions of the batch, whose strides give them no order. The kernel leaves them as
 * its partition does, which fills each early transformed place from the batch's far end. */
static int append_expanded(const Tensor *t, DimSet *batch, int *order, int n)
{
    int places[MAX_RANK], n_places = 0;

    for (int d = 0, last = t->rank - 1; d <= last; d++) {
        while (last > d && !dim_in(d, *batch) && !dim_in(last, *batch))
            last--;
        if (dim_in(d, *batch) || last > d)
            places[n_places++] = dim_in(d, *batch) ? d : last--;
    }
    while (n_places-- > 0) {
        if (t->strides[places[n_places]] == INT(0)) {
            order[n++] = places[n_places];
            *batch &= ~((DimSet)1 << places[n_places]);
        }
    }
    return n;
}

/* Appends the first `count` transformed dimensions. The expanded ones are innermost, and the last of those
 * first. */
static int append_transformed(Context *cx, const Tensor *t, const Dims *dims, int count, int *order, int n)
{
    DimSet rest = set_of(dims, count);

    for (int i = count - 1; i >= 0; i--) {
        if (t->strides[dims->at[i]] == INT(0)) {
            order[n++] = dims->at[i];
            rest &= ~((DimSet)1 << dims->at[i]);
        }
    }
    return append_by_stride(cx, t, rest, order, n);
}

/* The result is dense, with the transformed dimensions inside the others, and within each of those groups in
 * the input's order. If the transform `halves` the last of the dimensions, that is innermost of all. */
static const Tensor *transformed(Context *cx, const Tensor *t, const Dims *dims, bool halves, DType dtype,
                                 Ints sizes)
{
    int halved = halves ? last_of(dims) : -1;
    DimSet first = halves ? (DimSet)1 << halved : 0, batch = ~set_of(dims, dims->n);
    int order[MAX_RANK], n = append_by_stride(cx, t, first, order, 0);

    require_kernel(cx, dtype_to_real(t->dtype), FULL_FLOATS | (is_on_cpu(t) ? 0 : DTYPE_BIT(DTYPE_FLOAT16)));
    /* An empty result needs no transform, but only the halved dimension can grow from nothing. */
    if (halved >= 0 && sizes.at[halved] != t->sizes[halved])
        require(
            cx,
            expr_or(cx, expr_gt(cx, t->sizes[halved], INT(0)), expr_eq(cx, expr_product(cx, sizes), INT(0))),
            "the signal has the sizes %I, but must not be empty in dimension %d", sizes_of(t), halved);
    n = append_transformed(cx, t, dims, dims->n - halves, order, n);
    n = append_expanded(t, &batch, order, n);
    append_by_stride(cx, t, batch, order, n);

    /* Where a dimension turns out to have length 1, the kernel may give it another place. */
    const Layout *layout = layout_ordered(cx, sizes, order);

    for (int d = 0; d < sizes.n && !layout->row_major; d++)
        layout_limit_exactness(cx, layout, expr_ne(cx, sizes.at[d], INT(1)));
    return tensor_new(cx, dtype, t->device, layout);
}

const Tensor *complex_to_complex(Context *cx, const Tensor *t, const Dims *dims)
{
    require_dtype(cx, t, COMPLEXES | DTYPE_BIT(DTYPE_COMPLEX32), "the signal");
    if (dims->n == 0)
        return tensor_clone(cx, t, FORMAT_PRESERVE);
    return transformed(cx, t, dims, false, t->dtype, sizes_of(t));
}

const Tensor *real_to_complex(Context *cx, const Tensor *t, const Dims *dims, bool onesided)
{
    int last = last_of(dims);
    Shape shape;

    require_dtype(cx, t, FLOATS, "the signal");
    return transformed(cx, t, dims, true, dtype_to_complex(t->dtype),
                       onesided ? with_size(t, last, onesided_length(cx, t->sizes[last]), &shape)
                                : sizes_of(t));
}

const Tensor *complex_to_real(Context *cx, const Tensor *t, const Dims *dims, Expr length)
{
    int last = last_of(dims);
    Shape shape;

    require_dtype(cx, t, COMPLEXES | DTYPE_BIT(DTYPE_COMPLEX32), "the spectrum");
    require_at_least(cx, length, INT(1), "the signal's length");
    /* The kernel takes the longer side for the whole signal, and the other for all or half of it. It does not
     * look where the result is empty. */
    Ints sizes = with_size(t, last, length, &shape);
    Expr is_empty = expr_eq(cx, expr_product(cx, sizes), INT(0));
    Expr n = t->sizes[last], halved = expr_or(cx, expr_eq(cx, n, onesided_length(cx, length)),
                                              expr_eq(cx, length, onesided_length(cx, n)));
    require(cx, expr_or(cx, is_empty, expr_or(cx, halved, expr_eq(cx, n, length))),
            "%E frequencies do not suit a signal of %E", n, length);
    Dims others = *dims;

    if (--others.n > 0)
        t = transformed(cx, t, &others, false, t->dtype, sizes_of(t));
    return transformed(cx, t, &(Dims){1, {last}}, true, dtype_to_real(t->dtype), sizes);
}

/* A row's variant. The Hermitian transforms are those of real signals, run in the other direction. */
enum { COMPLEX, FROM_REAL, TO_REAL, KIND = 3, INVERSE = 4 };

static void wrap_transformed(Context *cx, const Call *call, Ints list, int rank, Dims *dims)
{
    wrap_dims(cx, list, rank);
    if (list.n > 0 && rank == 0)
        refuse(cx, "a 0-d tensor has no dimension to transform");
    if (list.n == 0 && (variant_of(call) & KIND) != COMPLEX)
        refuse(cx, "there is no dimension to transform");
    for (dims->n = 0; dims->n < list.n; dims->n++)
        dims->at[dims->n] = wrap_dim(cx, list.at[dims->n], rank);
}

static Value kernel(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Dims dims;

    wrap_transformed(cx, call, arg_ints(call, 1), self->rank, &dims);
    switch (variant_of(call)) {
    case FROM_REAL: return tensor_value(real_to_complex(cx, self, &dims, arg_flag(cx, call, 3)));
    case TO_REAL: return tensor_value(complex_to_real(cx, self, &dims, arg_number(call, 3)));
    default: return tensor_value(complex_to_complex(cx, self, &dims));
    }
}

/* torch.fft */

/* Cropped, which keeps the order of dimensions, or padded with zeros. */
static const Tensor *fitted(Context *cx, const Tensor *t, Ints sizes)
{
    Expr only_crops = EXPR_TRUE;

    for (int d = 0; d < t->rank && !t->layout->row_major; d++)
        only_crops = expr_and(cx, only_crops, expr_le(cx, sizes.at[d], t->sizes[d]));
    if (!t->layout->row_major && choose(cx, CONDITION_LAYOUT, only_crops))
        return new_like(cx, t, layout_new(cx, sizes, t->strides));

    /* What is too long is cropped before the rest is padded. */
    Shape cropped;

    shape_set(cx, &cropped, sizes_of(t));
    for (int d = 0; d < t->rank && !t->layout->row_major; d++)
        cropped.at[d] = expr_min(cx, sizes.at[d], t->sizes[d]);
    return new_suggested(cx, tensor_view(cx, t, layout_new(cx, shape_ints(&cropped), t->strides), t->offset),
                         sizes);
}

/* `lengths` has one number for each of the dimensions, where NULL stands for the input's own. */
static const Tensor *transform(Context *cx, const Call *call, Dims *dims, const Expr *lengths, bool as_complex)
{
    const Tensor *t = arg_tensor(call, 0);
    int kind = variant_of(call) & KIND;
    bool inverse = variant_of(call) & INVERSE;
    DType dtype = as_float(cx, t->dtype);
    Expr length = NULL;
    Shape shape;

    if (arg_given(call, 3))
        require_choice(cx, arg_string(call, 3), "backward forward ortho", "norm");
    require_kernel(cx, dtype,
                   (is_on_cpu(t) ? FULL_FLOATS | COMPLEXES : INEXACT | DTYPE_BIT(DTYPE_COMPLEX32)) &
                       ~DTYPE_BIT(DTYPE_BFLOAT16));
    t = tensor_cast(cx, t, as_complex ? dtype_to_complex(dtype) : dtype);
    shape_set(cx, &shape, sizes_of(t));
    for (int i = 0; i < dims->n; i++) {
        Expr *size = &shape.at[dims->at[i]];
        bool halved = kind == TO_REAL && i == dims->n - 1;
        length = lengths[i] ? lengths[i] : halved ? expr_mul(cx, INT(2), expr_sub(cx, *size, INT(1))) : *size;
        require_at_least(cx, length, INT(1), "the signal's length");
        *size = halved ? onesided_length(cx, length) : length;
    }
    t = fitted(cx, t, shape_ints(&shape));

    if (kind == TO_REAL) {
        require_dtype(cx, call->destination, FLOATS, "out");
        return complex_to_real(cx, t, dims, length);
    }
    if (kind == COMPLEX && dtype_is_complex(t->dtype))
        return call->outs ? new_same_sizes(cx, complex_to_complex(cx, t, dims))
                          : complex_to_complex(cx, t, dims);
    if (!inverse)
        return real_to_complex(cx, t, dims, kind == FROM_REAL);
    /* The inverse transform of a real signal is the conjugate of the forward one. */
    t = real_to_complex(cx, t, &(Dims){1, {last_of(dims)}}, kind == FROM_REAL);
    if (dims->n == 1)
        require_same_dtype(cx, t, call->destination);
    return --dims->n > 0 ? complex_to_complex(cx, t, dims) : tensor_conjugate(cx, t);
}

static Value transform_one(Context *cx, const Call *call)
{
    Dims dims;

    wrap_transformed(cx, call, INTS(arg_number(call, 2)), arg_tensor(call, 0)->rank, &dims);
    return tensor_value(
        transform(cx, call, &dims, (Expr[]){arg_number(call, 1)}, (variant_of(call) & KIND) == TO_REAL));
}

/* Without `dim`, the last dimensions, as many as `s` names, or else all. */
static Value transform_several(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    Ints given = arg_ints(call, 1), list = arg_ints(call, 2);
    Expr lengths[MAX_RANK] = {NULL}, last_dims[MAX_RANK];
    Dims dims;

    require_min_rank(cx, self, given.n, "the signal");
    if (!arg_given(call, 2)) {
        list = (Ints){last_dims, arg_given(call, 1) ? given.n : self->rank};
        for (int i = 0; i < list.n; i++)
            last_dims[i] = INT(i - list.n);
    }
    wrap_transformed(cx, call, list, self->rank, &dims);
    if (arg_given(call, 1))
        require_length(cx, given, dims.n, "s");
    for (int i = 0; i < given.n; i++)
        lengths[i] = is_minus_one(cx, given.at[i], given) ? NULL : given.at[i];
    return tensor_value(transform(cx, call, &dims, lengths, (variant_of(call) & KIND) != FROM_REAL));
}

/* Rolls the zero frequency to the middle, or back. */
static Value shift(Context *cx, const Call *call)
{
    const Tensor *t = arg_tensor(call, 0);
    Ints dims = arg_ints(call, 1);
    int n = arg_given(call, 1) ? dims.n : t->rank;

    if (n == 0 || t->rank == 0)
        refuse(cx, "there is no dimension to shift");
    for (int i = 0; i < n; i++) {
        int dim = arg_given(call, 1) ? wrap_dim(cx, dims.at[i], t->rank) : i;
        Expr size = variant_of(call) & INVERSE ? expr_add(cx, t->sizes[dim], INT(1)) : t->sizes[dim];
        t = tensor_roll(cx, t, expr_floordiv(cx, size, INT(2)), dim);
    }
    return tensor_value(t);
}

const Row fourier_rows[] = {
    {"_fft_c2c", kernel, .variant = COMPLEX, COPIES_TO_OUT},
    {"_fft_r2c", kernel, .variant = FROM_REAL, COPIES_TO_OUT},
    {"_fft_c2r", kernel, .variant = TO_REAL, COPIES_TO_OUT},
    {"fft_fft", transform_one, .variant = COMPLEX, COPIES_TO_OUT, F32_ON_CPU},
    {"fft_ifft", transform_one, .variant = COMPLEX | INVERSE, CASTS_TO_OUT, F32_ON_CPU},
    {"fft_rfft", transform_one, .variant = FROM_REAL, COPIES_TO_OUT, F32_ON_CPU},
    {"fft_ihfft", transform_one, .variant = FROM_REAL | INVERSE, F32_ON_CPU},
    {"fft_irfft fft_hfft", transform_one, .variant = TO_REAL, COPIES_TO_OUT, F32_ON_CPU},
    {"fft_fft2 fft_fftn fft_ifft2 fft_ifftn", transform_several, .variant = COMPLEX, COPIES_TO_OUT, F32_ON_CPU},
    {"fft_rfft2 fft_rfftn", transform_several, .variant = FROM_REAL, COPIES_TO_OUT, F32_ON_CPU},
    {"fft_ihfft2 fft_ihfftn", transform_several, .variant = FROM_REAL | INVERSE, COPIES_TO_OUT},
    {"fft_irfft2 fft_irfftn", transform_several, .variant = TO_REAL, COPIES_TO_OUT, F32_ON_CPU},
    {"fft_hfft2 fft_hfftn", transform_several, .variant = TO_REAL, COPIES_TO_OUT},
    {"fft_fftshift", shift},
    {"fft_ifftshift", shift, .variant = INVERSE},
    {NULL},
};
