# How to call the operators whose arguments have to suit each other. The fuzzer parses this file; Python never
# runs it.
#
# A hint has patterns of operators' names, and then a list of `name=term`. A name is a parameter or a variable,
# and gets its value when it is first needed: from the first hint that names the operator, what it is derived
# from or what it is the gradient of; else from the general hints; else by its type. A letter that nothing
# defines is a size. A call is of a function in functions.c, or else of an operator.
#
# A hint only has to be right now and then, since the engine refuses the rest. But it must choose the elements
# where a kernel depends on them, as it does on indices. Two names are marks: `is_unusable` keeps the results
# from later calls, and `suits_data` says that the elements meet what the call requires of them.

general(
    D=type(),
    S=shape(0, 4),
    B=shape(0, 2),
    F=pick(float32, float32, float64),
    first_tensor=T(shape(0, 4)),
    any_tensor=T(pick(narrowed(lead()), narrowed(lead()), [k] + sizes(lead()))),
    any_int=pick(between(0, 4), between(1, 3), size()),
    any_float=pick(0.5, 0.25, 1.0, 2.0, 0.125),
    any_scalar=pick(1, 2, 3, 0, -1, 0.5, 2.0, 1.5, True, size()),
    detour=pick(
        tensor(number),
        max(tensor([number, -9])),
        sum(tensor([number, 2, -2])),
        div(add(mul(tensor([number]), 2), 1), 2, rounding_mode="floor"),
        select(full([2], number), 0, 1),
    ),
    input=self,
    A=self,
    result=forward(),
    grad_output=like(result),
    grad=grad_output,
    grad_out=grad_output,
    output=result,
    dim=axes(lead(), 1)[0],
    axis=dim,
    pair=axes(lead(), 2),
    dims=axes(lead()),
    along=size(lead(), dim),
    size=S,
    input_size=sizes(self),
    input_sizes=input_size,
    self_sizes=input_size,
    sizes=input_size,
    mask=T(narrowed(lead()), bool),
    condition=T(narrowed(S), bool),
    offset=between(-2, 2),
    diagonal=offset,
    reduction=between(0, 2),
    pin_memory=False,
    non_blocking=False,
    sparse=False,
    sparse_grad=False,
    eps=1e-05,
    dropout_p=0.0,
    dropout=0.0,
    rounding_mode=pick("floor", "trunc"),
    UPLO=pick("L", "U"),
    approximate=pick("none", "tanh"),
    norm=pick("forward", "backward", "ortho"),
    driver=None,
    alpha=pick(1, 2, 0.5),
    beta=pick(1, 2, 0.5),
    correction=between(0, 2),
    check_errors=False,
    unit=sigmoid(new(S)),
    fraction=sigmoid(new([])),
    channel=T([c]),
)

# Factories, and what leaves elements undefined

hint("empty* new_empty* _efficientzerotensor resize* set", is_unusable=True, self=new(S))
hint("empty_strided new_empty_strided", size=shape(0, 3), stride=each(size, pick(between(0, 6), size())))
hint("empty_permuted", size=shape(1, 3), physical_layout=pick([0], [1, 0], [0, 1], [2, 0, 1], [1, 2, 0]))
hint("new_* resize", size=shape(0, 3))
hint("_neg_view", is_unusable=True)
hint("detach", self=clone(T(S)))
hint("set", source=new(shape(0, 3)))
hint("resize_as", the_template=T(shape(0, 4)))
hint("arange* range*", start=pick(0, 1, -2, 0.5), end=pick(size(), 5, 3.5), step=pick(1, 2, 0.5, 3))
hint("linspace.Tensor_* logspace.Tensor_*", start=fraction)
hint("linspace.*_Tensor* logspace.*_Tensor*", end=fraction)
hint("randint_like.Tensor*", high=tensor(3))
hint("randint* random", low=between(0, 1), high=between(2, 5), to=between(5, 9))
hint("uniform", to=3.0)
hint("_philox_key_*", key=ones(shape(0, 2) + [2], dtype=uint64), num_splits=between(1, 3))
hint("_philox_key_fold_in.Tensor", data=ones([], dtype=uint64))
hint("_philox_randint", low=between(0, 1), high=between(2, 5))
hint("_philox_uniform.Tensor*", low=T(narrowed(self)), high=T(narrowed(self)))
hint("_philox_*", key=ones(pick([], [1] * len(self)) + [2], dtype=uint64))
hint("bernoulli.default bernoulli.out poisson _standard_gamma _sample_dirichlet", self=unit)
hint("bernoulli.Tensor*", p=sigmoid(new(narrowed(self))))
hint("bernoulli geometric *dropout", p=pick(0.25, 0.5, 0.0, 1.0))
hint("binomial", count=ceil(unit), prob=unit)
hint("normal.*Tensor_Tensor* normal.float_Tensor*", std=unit)
hint("normal.Tensor*", mean=T(narrowed(S)))
hint("multinomial", S=shape(1, 2), self=unit, num_samples=between(1, 3))
hint("_dirichlet_grad", x=unit, alpha=unit, total=add(unit, 1))
hint("_standard_gamma_grad", self=unit, output=unit)
hint(
    "native_dropout_backward _masked_scale fake_quantize*_backward",
    grad_output=T(S),
    self=grad_output,
    mask=T(S, bool),
)

# Elementwise

hint("special_*polynomial*.n_scalar* polygamma special_polygamma", n=between(0, 4))
hint("special_*polynomial*.x_scalar*", n=new(S))
hint("special_*polynomial*", n=new(narrowed(x)))
hint("special_zeta.self_scalar*", self=any_scalar, other=new(S))
hint("special_zeta.other_scalar*", self=new(S), other=any_scalar)
hint("special_zeta igamma* special_gammainc*", self=new(S), other=new(narrowed(S)))
hint("polygamma special_polygamma", self=new(S))
hint("mvlgamma special_multigammaln", self=add(unit, 3), p=between(1, 3))
hint(
    "div.Tensor_mode div.out_mode divide.Tensor_mode divide.out_mode floor_divide.default floor_divide.out",
    "remainder.Tensor* remainder.Scalar_Tensor* fmod.Tensor* floor_divide.Tensor",
    other=clamp_min(new(narrowed(S)), 1),
)
hint(
    "div.Scalar_mode* divide.Scalar_mode floor_divide.Scalar*",
    "remainder.Scalar remainder.Scalar_out fmod.Scalar*",
    other=pick(1, 2, 3, -1, 0.5, 1.5, size() + 1),
)
hint("where", S=shape(0, 4), any_tensor=T(narrowed(S)))
hint("masked_fill.Tensor* fill.Tensor* index_fill.int_Tensor*", value=pick(new([], type(self)), fraction))
hint("complex polar heaviside", any_tensor=T(narrowed(lead()), type(lead())))
hint("prelu _prelu_kernel", self=T(shape(2, 4)))
hint("prelu", weight=T(pick([1], [size(self, 1)], [])))
hint("_prelu_kernel", weight=T(narrowed(self)))
hint("rrelu*", lower=0.125, upper=0.25, noise=new(self))
hint("log_sigmoid_backward", buffer=log_sigmoid_forward(self)[1])
hint("sigmoid_backward tanh_backward", output=T(S), result=output)
hint("elu_backward", self_or_result=self, result=self)
hint("hardtanh", min_val=pick(-1, 0, 0.5), max_val=pick(1, 2.5))
hint("glu", self=T(shape(0, 2) + [2 * k]), dim=-1)
hint("*softmax_backward_data", result=self, input_dtype=type(self), dim=axes(self, 1)[0])
hint("_softmax _log_softmax", half_to_float=False)
hint("_masked_softmax", self=T(shape(1, 4)), mask=T(self, bool), mask_type=2, dim=axes(self, 1)[0])
hint("_assert_async is_nonzero item _local_scalar_dense", self=ones([1] * between(0, 2), dtype=D))
hint("_is_a*_true", self=T(S, bool))
hint("_assert_scalar", self=True)
hint("_assert_tensor_metadata", size=maybe(sizes(a)), stride=None, dtype=maybe(type(a)))
hint("_linalg_check_errors", info=zeros(pick([], [b]), dtype=int32), is_matrix=len(info) == 0)

# Views and rearrangements

hint("view.default view_copy.out reshape _unsafe_view", size=regrouped(self), shape=size)
hint("_reshape_alias", self=zeros([m, n], dtype=D), size=[m, 1], stride=[1, 1])
hint("view_as reshape_as", other=T([product(self)]))
hint("expand broadcast_to", self=T(narrowed(S)), size=S)
hint("expand_as", self=T(narrowed(S)), other=T(S))
hint("sum_to_size", size=narrowed(self))
hint(
    "as_strided as_strided_scatter",
    self=zeros([m, n], dtype=D),
    size=pick([n, m], [m], [2, n]),
    stride=pick([1, n], [n], [0, 1], [1, 0]),
    storage_offset=maybe(0),
    src=T(size),
)
hint("view_as_complex", self=T(shape(0, 3) + [2]))
hint("permute", dims=axes(self, len(self)))
hint(
    "transpose swapdims swapaxes diagonal* linalg_diagonal",
    dim0=pair[1],
    dim1=pair[0],
    dim2=pair[1],
    axis0=dim0,
    axis1=dim1,
)
hint("diag_embed", pair=axes(sizes(self) + [1], 2), dim1=pair[0], dim2=pair[1])
hint("diagonal_scatter", src=like(forward("diagonal")))
hint("movedim.int moveaxis.int", source=dim, destination=axes(self, 1)[0])
hint("movedim moveaxis", source=dims, destination=axes(self, len(dims)))
hint("unsqueeze", dim=axes(sizes(self) + [1], 1)[0])
hint("flatten", start_dim=between(0, 1), end_dim=pick(-1, 1, 2))
hint("unflatten", sizes=regrouped([along]))
hint("select select_scatter", index=pick(between(-2, 2), along - 1), src=like(select(self, dim, index)))
hint(
    "slice slice_scatter",
    start=pick(0, 1, -2, size()),
    end=pick(-1, 3, size(), 9223372036854775807),
    step=between(1, 3),
    src=like(slice(self, dim, start, end, step)),
)
hint("narrow.Tensor", start=tensor(between(0, 1)))
hint("narrow", start=between(-1, 1), length=pick(1, 2, along - 1, size()))
hint(
    "unfold",
    dim=axes(self, 1)[0],
    dimension=dim,
    size=between(1, 3),
    step=between(1, 3),
    grad_in=like(unfold(self, dim, size, step)),
)
hint(
    "split.sizes *split_with_sizes",
    split_sizes=pick([along], [1, along - 1], [along // 2, along - along // 2]),
    split_size=split_sizes,
)
hint(
    "hsplit vsplit dsplit tensor_split *chunk _chunk_cat",
    indices=pick([1], [1, 3], [size()], [2, -1]),
    sections=between(1, 3),
    chunks=sections,
    num_chunks=sections,
    tensor_indices_or_sections=tensor(pick(2, [1, 2]), device="cpu"),
)
hint(
    "cat concat concatenate",
    self=T(shape(1, 4)),
    dim=axes(self, 1)[0],
    tensors=[self] + each(between(0, 2), T(resized(self, dim, size()))),
)
hint("*stack _chunk_cat", tensors=[self] + each(between(0, 2), T(self)))
hint("broadcast_tensors", tensors=each(between(1, 3), T(narrowed(S))))
hint("meshgrid cartesian_prod", tensors=each(between(1, 3), T([size()])), indexing=pick("ij", "xy"))
hint("block_diag", tensors=each(between(1, 3), T(shape(0, 2))))
hint("pad_sequence", sequences=each(between(1, 3), T([size()] + B)), padding_side=pick("left", "right"))
hint("repeat", repeats=each(len(self) + between(0, 1), pick(1, 2, size())))
hint("tile", dims=each(between(1, 3), pick(1, 2, size())))
hint("repeat_interleave.Tensor*", repeats=randint(3, [n]), output_size=None)
hint(
    "repeat_interleave.self_Tensor",
    dim=axes(self, 1)[0],
    repeats=randint(3, pick([], [1], [along])),
    output_size=None,
)
hint("repeat_interleave", output_size=None)
hint("roll", dims=pick(axes(self), []), shifts=each(pick(len(dims), 1), between(-2, 3)))
hint("rot90", dims=pair)
hint("pixel_shuffle", self=T(B + [4 * c, h, w]), upscale_factor=between(1, 2))
hint("pixel_unshuffle", self=T(B + [c, 2 * h, 2 * w]), downscale_factor=between(1, 2))
hint("*channel_shuffle", self=T([b, 2 * c] + shape(1, 2)), groups=between(1, 2))
hint("constant_pad_nd", pad=each(2 * between(0, len(self)), pick(between(-1, 2), size())))
hint(
    "pad _pad_circular",
    self=T(shape(2, 5)),
    pad=each(2 * (len(self) - between(1, 2)), between(0, 2)),
    mode=pick("constant", "reflect", "replicate", "circular"),
)
hint("re*_pad*d", self=image, padding=each(2 * N, pick(between(0, 2), between(-1, 1))))
hint("trace", self=T([m, n]))
hint("combinations vander linalg_vander", self=T([n]), x=self, r=between(0, 3))
hint(
    "diff",
    self=T(shape(1, 3)),
    dim=axes(self, 1)[0],
    prepend=maybe(T(resized(self, dim, size()))),
    append=maybe(T(self)),
)

# Indexing

hint(
    "index.Tensor* _unsafe_index index_put *index_put* _unsafe_masked_index*",
    self=T(shape(1, 4)),
    I=shape(0, 2),
    first=randint(size(self, 0), I),
    second=randint(size(self, 1), narrowed(I)),
)
hint("_unsafe_masked_index*", indices=[first], mask=T(I + sizes(self)[1:], bool), values=T(mask))
hint(
    "index.Tensor* _unsafe_index *index_put*",
    indices=pick(
        [first],
        [first, second],
        [None, second],
        [first, None, randint(size(self, 2), I)],
        [T(sizes(self)[: between(1, 2)], bool)],
    ),
    values=T(narrowed(index(self, indices))),
)
hint("index_select_backward", dim=axes(self, 1)[0], along=size(self, dim))
hint(
    "index_select index_add index_copy index_fill index_reduce",
    index=randint(along, pick([k], [k], [])),
    source=T(pick(resized(self, dim, product(index)), [])),
)
hint(
    "gather scatter scatter_add scatter_reduce",
    index=randint(along, resized(self, dim, k) if len(self) else []),
    src=T(index),
)
hint("scatter", reduce=pick("add", "multiply"))
hint("scatter_reduce index_reduce", reduce=pick("sum", "prod", "mean", "amax", "amin"))
hint("take put", index=randint(product(self), shape(0, 2)), source=T(index))
hint("take_along_dim", dim=axes(self, 1)[0], indices=randint(along, resized(self, dim, k)))
hint("masked_scatter", self=T(S), mask=T(narrowed(S), bool), source=T([2] + S))
hint("masked_select_backward", mask=T(self, bool), suits_data=True)
hint("cummaxmin_backward", result=cummax(self, dim), indices=result[1])
hint(
    "value_selecting_reduction_backward",
    dim=axes(self, 1)[0],
    result=max(self, dim, keepdim),
    indices=result[1],
)
hint("one_hot", self=randint(3, S), num_classes=pick(-1, 3, 5))
hint("bincount", self=randint(4, [n]), weights=maybe(T([n])))
hint("nonzero_static", size=size())
hint("searchsorted", sorted_sequence=T(B + [n]), sorter=None, side=maybe(pick("left", "right")))
hint("searchsorted.Tensor*", self=T(B + [k]))
hint("bucketize", boundaries=T([n]))
hint("*embedding*", weight=T([v, d]), num_weights=v)
hint(
    "embedding embedding_backward embedding_dense_backward embedding_renorm",
    indices=randint(v, shape(0, 2)),
    padding_idx=between(-1, 0),
    self=weight,
    result=embedding(weight, indices),
)
hint(
    "*embedding_bag*",
    indices=randint(v, [k + 1]),
    offsets=arange(0, k + 1, 2),
    mode=between(0, 2),
    padding_idx=between(-1, 0),
    per_sample_weights=None if mode else maybe(T([k + 1])),
    result=forward("_embedding_bag"),
    offset2bag=floor_divide(arange(k + 1), 2),
    bag_size=result[2],
    maximum_indices=result[3],
    include_last_offset=False,
)
hint(
    "*segment_reduce*",
    data=T([2 * n] + B),
    reduce=pick("sum", "max", "mean", "prod"),
    lengths=maybe(full([n], 2)),
    offsets=None if lengths else arange(0, 2 * n + 1, 2),
    indices=None,
    axis=0,
    initial=None,
    result=forward("segment_reduce"),
)

# Reductions and statistics

hint(
    "all.dims* any.dims* amax amin count_nonzero.dim_IntList* squeeze.dims* *logsumexp frobenius_norm",
    "hash_tensor linalg_vector_norm linalg__powsum mean.dim nanmean nansum sum.dim_IntList",
    "norm.ScalarOpt_dim* std*.dim std*.correction var*.dim var*.correction fft_*shift",
    dim=axes(self),
)
hint("linalg_vector_norm linalg__powsum norm dist renorm", p=pick(0, 1, 2, 3, 0.5), ord=p)
hint("linalg_matrix_norm.str_ord* linalg_norm.ord_str* linalg_cond.p_str*", ord=pick("fro", "nuc"), p=ord)
hint("linalg_matrix_norm nuclear_norm linalg_norm", self=new(shape(2, 3)), dim=pair, ord=pick(1, 2, -1, -2))
hint("hash_tensor", mode=0)
hint("topk kthvalue", k=pick(1, 2, along, size()))
hint("*quantile.scalar*", q=0.25)
hint("*quantile", q=rand(pick([], [k]), dtype=type(self)), interpolation=pick("linear", "lower", "nearest"))
hint("histc", self=new(S), bins=between(1, 5), min=0, max=pick(0, 2))
hint("histogram.bins_tensor*", bins=arange(k + 1, dtype=D))
hint("histogramdd.TensorList_bins _histogramdd_from_bin_tensors", bins=[arange(k + 1, dtype=D)] * 2)
hint("histogram histogramdd.int_bins", bins=between(1, 4))
hint("histogram", self=new(S), range=maybe([0.0, 1.0]), weight=maybe(T(S)))
hint("*histogramdd*", self=new([n, 2]), bins=[2, 3], range=None, weight=maybe(T([n])))
hint(
    "cov corrcoef",
    self=T(shape(0, 2)),
    fweights=maybe(ones([size(self, -1)], dtype=int64)),
    aweights=maybe(ones([size(self, -1)])),
)
hint("gradient.tensor*", spacing=each(pick(len(self), 1), T([size(self, it)])))
hint("gradient.array gradient.*rayarray gradient.scalararray gradient.tensorarray", dim=pick([0], axes(self)))
hint("gradient", edge_order=between(1, 2))
hint("trapezoid.x trapz.x cumulative_trapezoid.x", x=T(pick(y, [along])))
hint(
    "_fft_*",
    dim=each(axes(self), it + len(self) if it < 0 else it),
    normalization=between(0, 2),
    last_dim_size=2 * size(self, dim[-1]) - 1,
)
hint("fft_*2 fft_*n", dim=axes(self), s=maybe(each(dim, pick(-1, 3, size()))))
hint(
    "stft",
    self=T(shape(0, 1) + [n + 4]),
    n_fft=between(2, 4),
    hop_length=maybe(2),
    win_length=None,
    window=maybe(T([n_fft])),
    pad_mode=pick("reflect", "constant"),
    return_complex=pick(True, False),
)
hint(
    "istft",
    self=T(shape(0, 1) + [pick(3, 4), n + 1], complex64),
    n_fft=4,
    hop_length=between(1, 2),
    win_length=None,
    window=maybe(ones([4])),
)

# Products

hint("_int_mm", self=T([m, k], int8), mat2=T([k, n], int8))
hint("mm", self=T([m, k]), mat2=T([k, n]))
hint("bmm", self=T([b, m, k]), mat2=T([b, k, n]))
hint("matmul linalg_matmul", self=T(pick([k], B + [m, k])), other=T(pick([k], narrowed(B) + [k, n])))
hint("addmm _addmm_activation addbmm addr", self=T(narrowed([m, n])))
hint("baddbmm", self=T(narrowed([b, m, n])))
hint(
    "addmm _addmm_activation addbmm baddbmm addr addmv",
    mat1=T([m, k]),
    mat2=T([k, n]),
    batch1=T([b, m, k]),
    batch2=T([b, k, n]),
    vec1=T([m]),
    vec2=T([n]),
    mat=mat1,
    vec=T([k]),
    self=T(narrowed([m])),
)
hint("mv", self=T([m, k]), vec=T([k]))
hint("dot vdot outer ger", self=T([n]), tensor=T([n]), other=tensor, vec2=T([m]))
hint("inner", other=T(B + sizes(self)[-1:]))
hint("kron", self=T(shape(0, 3)), other=T(B))
hint("*cross", self=T(B + [3]), other=T(narrowed(B) + [3]), dim=-1)
hint("linear", self=T(B + [k]), weight=T([n, k]), bias=maybe(T([n])))
hint("bilinear", input1=T(B + [m]), input2=T(B + [k]), weight=T([n, m, k]), bias=maybe(T([n])))
hint(
    "_trilinear",
    i1=T([b, m]),
    i2=T([n, m, k]),
    i3=T([b, k]),
    expand1=[1, 3],
    expand2=[0],
    expand3=[1, 2],
    sumdim=[2, 3],
    unroll_dim=1,
)
hint("tensordot", self=T(B + [k]), other=T([k] + shape(0, 2)), dims_self=[-1], dims_other=[0])
hint(
    "chain_matmul linalg_multi_dot",
    tensors=[T([m, k]), T([k, n]), T([n, j])][: between(2, 3)],
    matrices=tensors,
)
hint(
    "einsum",
    path=None,
    equation=case[0],
    tensors=case[1:],
    case=pick(
        ["ij,jk->ik", T([i, j]), T([j, k])],
        ["...i,...i", T(B + [i]), T(narrowed(B) + [i])],
        ["bij,bkj->kbi", T([b, i, j]), T([b, k, j])],
        ["ii->i", T([i, i])],
        ["i,j,jk", T([i]), T([j]), T([j, k])],
        ["...ij->j...", T(B + [i, j])],
    ),
)
hint("_weight_int8pack_mm", self=T([m, 16]), mat2=T([n, 16], int8), scales=T([n]))
hint(
    "*cdist* _euclidean_dist",
    x1=T(B + [m, k]),
    x2=T(B + [n, k]),
    compute_mode=maybe(between(0, 2)),
    result=cdist(x1, x2, p),
    cdist=result,
)
hint("*pdist*", self=T([n, k]), pdist=pdist(self, p), result=pdist)

# Linear algebra, on matrices that are regular

hint("*cholesky*", self=add(matmul(square, mH(square)), eye(n, dtype=D)))
hint("cholesky_solve", input2=square)
hint("linalg_cond", p=pick(1, 2, -1))
hint(
    "*linalg_det *linalg_slogdet det logdet slogdet inverse linalg_inv* *linalg_eig* *matrix_exp",
    "*matrix_power linalg_ldl_factor* linalg_cond *linalg_solve* linalg_tensorinv linalg_tensorsolve",
    self=square,
    ind=1,
    other=T([n]),
    dims=None,
)
hint("*matrix_power", square=new(B + [k, k]), n=between(-1, 3))
hint("triangular_solve lu_solve", self=T(batch + [n, k]), A=square)
hint(
    "*linalg_* *cholesky* det logdet slogdet inverse matrix_exp *_solve lu_unpack",
    batch=shape(0, 2),
    square=new(batch + [n, n], D),
)
hint("*linalg_*solve*", B=T(pick(batch + [n, k], [n, k], [n], batch + [k, n])))
hint(
    "*lu_solve lu_unpack",
    factors=linalg_lu_factor(square),
    LU=factors[0],
    pivots=factors[1],
    LU_data=LU,
    LU_pivots=pivots,
)
hint("linalg_ldl_solve", factors=linalg_ldl_factor_ex(square), LD=factors[0], pivots=factors[1])
hint("linalg_lu* _lu_with_info", pivot=True)
hint("linalg_qr", mode=pick("reduced", "complete", "r"))
hint("linalg_lstsq", b=new(B + [m, k], D), driver=pick("gels", "gelsy", "gelsd", "gelss"))
hint(
    "linalg_householder_product orgqr ormqr",
    tau=new(B + [least(m, n)], D),
    input2=tau,
    input3=T(B + pick([m, k], [k, m])),
)
hint("linalg_pinv.*tensor* linalg_matrix_rank.*tensor*", any_tensor=abs(new(pick([], B), F)))
hint(
    "linalg_lu* _lu_with_info linalg_qr linalg_lstsq *svd* *pinv* linalg_matrix_rank linalg_polar geqrf",
    "linalg_householder_product orgqr ormqr",
    self=new(B + pick([m, n], [m, n], [m, m]), D),
)

# Windows over N dimensions

hint("*1d *1d_* conv_tbc", N=1)
hint("*2d *2d_* im2col col2im", N=2)
hint("*3d *3d_*", N=3)
hint("*convolution grid_sampler", N=between(1, 3))
hint("conv_tbc", input=T([t, b, c]), weight=T([between(1, 3), c, o]), bias=T([o]), pad=between(0, 2))
hint("conv_tbc_backward", self=like(conv_tbc(input, weight, bias, pad)))
hint("conv_tbc", self=input)
hint("conv*d.padding", padding=pick("same", "valid"))
hint("conv_transpose*", transposed=True)
hint("conv1d conv2d conv3d", transposed=False)
hint(
    "*conv*",
    groups=pick(1, 1, 2),
    self=T([b, groups * c] + shape(N, N)),
    bias=maybe(T([groups * o])),
    weight=T(([groups * c, o] if transposed else [groups * o, c]) + kernel_size),
    bias_sizes=[groups * o],
    output_padding=each(N, between(0, 1) if transposed else 0),
)
hint(
    "col2im",
    output_size=shape(2, 2),
    self=like(im2col(T(shape(1, 2) + output_size), kernel_size, dilation, padding, stride)),
)
hint("max_unpool*", indices=randint(product(output_size), sizes(self)), padding=[0] * N)
hint(
    "fractional_max_pool*", self=T([b, c] + each(output_size, it + 3)), random_samples=rand([b, c, N], dtype=D)
)
hint(
    "*upsample*.vec",
    output_size=maybe(shape(N, N)),
    scale_factors=None if output_size else each(N, pick(0.5, 1.5, 2.0)),
)
hint("_upsample_*_aa", scales_h=maybe(64.0), scales_w=maybe(64.0))
hint("*upsample*", self=T([b, c] + shape(N, N)))
hint(
    "grid_sampler*",
    self=T([b, c] + shape(N, N)),
    grid=new([b] + shape(N, N) + [N]),
    interpolation_mode=between(0, 2),
    padding_mode=between(0, 2),
)
hint("affine_grid_generator", N=between(2, 3), theta=T([b, N, N + 1]), size=[b, c] + shape(N, N))
hint(
    "*pool* *conv* *upsample* im2col col2im re*_pad*d",
    image=T(shape(1, 2) + shape(N, N)),
    self=image,
    kernel_size=each(N, between(1, 3)),
    stride=each(N, between(1, 2)),
    padding=each(N, pick(0, 0, 1)),
    dilation=each(N, pick(1, 1, 2)),
    output_size=shape(N, N),
    indices=result[1],
    divisor_override=maybe(2),
)

# Normalization

hint(
    "*layer_norm *rms_norm",
    self=T(shape(1, 4)),
    normalized_shape=sizes(self)[between(0, len(self) - 1) :],
    channel=T(normalized_shape),
)
hint("native_layer_norm_backward native_group_norm_backward", mean=result[1], rstd=result[2])
hint("_fused_rms_norm_backward", rstd=result[1])
hint(
    "*group_norm",
    N=size(),
    group=between(1, 2),
    num_groups=group,
    C=group * c,
    HxW=product(B),
    self=T([N, C] + B),
    channel=T([C]),
)
hint("batch_norm_backward", weight=channel, result=self, reserve=empty([0], dtype=uint8))
hint(
    "*batch_norm* instance_norm",
    self=T([b, c] + B),
    running_mean=new([c]),
    running_var=new([c]),
    save_mean=channel,
    save_invstd=channel,
    save_var=channel,
    mean=channel,
    invstd=channel,
)
hint("*layer_norm *rms_norm *group_norm *batch_norm* instance_norm", weight=maybe(channel), bias=maybe(channel))
hint(
    "_weight_norm*",
    v=T(shape(2, 3)),
    dim=pick(0, len(v) - 1),
    g=T(resized([1] * len(v), dim, size(v, dim))),
    result=_weight_norm_interface(v, g, dim),
    grad_w=like(v),
    saved_v=v,
    saved_g=g,
    saved_norms=result[1],
)

# Losses

hint("binary_cross_entropy", self=unit, target=unit, weight=maybe(T(narrowed(S))))
hint("mse_loss* *l1_loss* huber_loss* soft_margin_loss*", target=T(self))
hint("nll_loss2d*", B=[h, w])
hint("nll_loss nll_loss_forward multi_margin_loss", B=[])
hint(
    "nll_loss* cross_entropy_loss multi_margin_loss",
    self=T([b, c] + B),
    target=randint(c, [b] + B),
    weight=maybe(channel),
    p=between(1, 2),
    total_weight=T([]),
    label_smoothing=pick(0.0, 0.25),
)
hint(
    "multilabel_margin_loss*",
    self=T(shape(1, 2)),
    target=randint(size(self, -1), sizes(self)),
    is_target=forward("multilabel_margin_loss_forward")[1],
)
hint("cosine_embedding_loss", input1=T(shape(1, 2)), input2=T(input1), target=T(sizes(input1)[:-1]))
hint("*ctc_loss*.Tensor*", input_lengths=full([2], t + 1), target_lengths=full([2], 1))
hint(
    "*ctc_loss*",
    log_probs=T([t + 1, 2, between(2, 5)]),
    targets=ones([2, s], dtype=int64),
    blank=0,
    input_lengths=[t + 1, t],
    target_lengths=[1, s],
    neg_log_likelihood=result[0],
    log_alpha=result[1],
)

# Attention and recurrent layers

hint(
    "*scaled_dot_product*",
    query=T([b, h, m, d]),
    key=T([b, h, n, d]),
    value=T([b, h, n, pick(d, d, e)]),
    dropout_mask=None,
    attn_mask=maybe(T(narrowed([b, h]) + [m, n], pick(D, bool))),
    attn_bias=None,
    out=result[0],
    logsumexp=result[1],
)
hint(
    "_native_multi_head_attention _transformer_encoder_layer_fwd",
    embed_dim=4,
    num_head=2,
    num_heads=2,
    query=T([b, t, 4]),
    key=query,
    value=query,
    src=query,
    qkv_weight=T([12, 4]),
    qkv_bias=T([12]),
    proj_weight=T([4, 4]),
    ffn_weight_1=T([k, 4]),
    ffn_bias_1=T([k]),
    ffn_weight_2=T([4, k]),
    any_tensor=T([4]),
    mask=None,
    mask_type=None,
)
hint("lstm*", G=4 * h, hx=[state, state])
hint("gru*", G=3 * h)
hint("lstm_cell gru_cell rnn_*_cell", self=T([b, k]), state=T([b, h]))
hint("lstm.data gru.data rnn_*.data", b=2, data=T([5, k]), batch_sizes=tensor([2, 2, 1], device="cpu"))
hint(
    "lstm* gru* rnn_*",
    G=h,
    hx=state,
    w_ih=T([G, k]),
    w_hh=T([G, h]),
    b_ih=T([G]),
    b_hh=b_ih,
    num_layers=1,
    self=T([b, t, k] if batch_first else [t, b, k]),
    state=T([1 + bidirectional, b, h]),
    params=([w_ih, w_hh] + [b_ih, b_hh] * has_biases) * (1 + bidirectional),
)
hint(
    "_pack_padded_sequence _pad_packed_sequence",
    self=T([3, 3] + B),
    lengths=tensor([3, 2, 1], device="cpu"),
    batch_sizes=lengths,
    data=T([6] + B),
    total_length=pick(0, 3, 4),
    suits_data=True,
)

# Optimizers and quantization

hint(
    "_fused_adagrad _fused_adam* _fused_sgd",
    self=[state],
    state=clone(new(S, F)),
    any_tensor=clone(state),
    grads=[any_tensor],
    state_sums=[clone(state)],
    exp_avgs=state_sums,
    exp_avg_sqs=[clone(state)],
    momentum_buffer_list=state_sums,
    max_exp_avg_sqs=[clone(state)] * amsgrad,
    state_steps=[ones([])],
    grad_scale=None,
    found_inf=None,
)
hint("_fused_*.tensor_lr*", lr=ones([]))
hint("_amp_update_scale", self=ones([1]), growth_tracker=zeros([1], dtype=int32), found_inf=zeros([1]))
hint("_fake_quantize_learnable_per_channel*", zero_point=zeros([along]))
hint(
    "*fake_quantize*per_channel*",
    self=T(shape(1, 3)),
    dim=between(0, len(self) - 1),
    scale=ones([along]),
    zero_point=zeros([along], dtype=int32),
)
hint("_fake_quantize_learnable_per_tensor*", scale=ones([1]), zero_point=zeros([1]))
hint(
    "*fake_quantize*.tensor_qparams *_tensor_qparams *moving_avg_obs*",
    scale=ones([1]),
    zero_point=zeros([1], dtype=int32),
    fake_quant_enabled=ones([1], dtype=int64),
    observer_on=fake_quant_enabled,
    fake_quant_on=observer_on,
    running_min=zeros([1]),
    running_max=ones([1]),
    per_row_fake_quant=False,
    ch_axis=0,
)
hint("*fake_quant* *moving_avg_obs*", quant_min=0, quant_max=255)
