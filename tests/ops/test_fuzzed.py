"""Corners that the fuzzer has found. Each is put to its oracles again, and no known fault may excuse it."""

import pytest

from command import conditions, program, propagate, symshape

pytest.importorskip("torch")

NEGATED = "aten._neg_view.default(x)"
CONVOLUTION = "aten.convolution.default(x, w, None, [1, 1], [1, 1], [1, 1], False, [0, 0], 2)"

# The inputs, the body, and the example sizes.
CORNERS = {
    "a negated view has no view of a dtype, even its own": ("x: i64[1]", f"{NEGATED}.view(torch.int64)"),
    "_stack joins what it has unsqueezed": ("x: f32[1, 2, 2][4, 1, 2]", "aten._stack.default([x, x], 2)"),
    "the offset of an empty view": ("x: f32[2, n]", "aten.sym_storage_offset.default(x[1])", "n=0"),
    "an empty view has an offset of its own to divide": ("x: u8[2, n]", "x[1].view(torch.float64)", "n=0"),
    "lift resolves a negation": ("x: f32[1]", f"aten.lift.default({NEGATED})"),
    "a negated out is resized to be contiguous": (
        "x: f32[0]; y: f32[2, 2][1, 2]",
        f"aten.add.out(y, y, out={NEGATED})",
    ),
    "what may have been expanded may not be written": (
        "x: f32[1, n, 1, 2][4*n, 4, 1, 1]",
        "x.expand(x.size(1), x.size(1), x.size(1), 2).mul_(3)",
        "n=1",
    ),
    "an out of batch norm is resized to be contiguous": (
        "x: f32[2, 3, 2, 2][12, 1, 6, 3]; a: f32[0]; b: f32[0]; c: f32[0]",
        "aten.native_batch_norm.out(x, None, None, None, None, True, 0.1, 1e-05, out=a, save_mean=b, "
        "save_invstd=c)[0]",
    ),
    "strides that turn out to be inexact put the order in doubt": (
        "x: i64[n, n, 2][n, 1, n*n]; y: i64[m, 1]",
        "aten.mul.Tensor(y, aten.clamp_min.default(x, 1))",
        "n=1",
        "m=2",
    ),
    "a channels-last result that is contiguous too has row-major strides": (
        "x: f32[n, c, 1, w][c*w, 1, c*w, c]",
        "x.sin().to(torch.float32, memory_format=torch.channels_last)",
        "n=1",
        "c=1",
        "w=2",
    ),
    "strides stay in doubt when a size is replaced": (
        "y: f32[m]; x: f32[n, c, 1, w][c*w, 1, c*w, c]",
        "(x.sin() + y).to(torch.float32, memory_format=torch.channels_last)",
        "n=1",
        "c=1",
        "w=2",
        "m=2",
    ),
    **{
        f"a copy of filters of one element loses channels-last, in {rank} dimensions": (
            f"x: f32{[2, 1] + [4] * rank}; w: f32{[3, 1] + [1] * rank}{[2, 1] + [2] * rank}",
            f"torch.conv{rank}d(x, w)",
        )
        for rank in (1, 2)
    },
    "the remainder of an element that may have wrapped": (
        "x: f32[n]",
        "t = torch.tensor([1, 2])\nscaled = t[x.size(0):].mul_(2**62)\ntorch.zeros([t[1] % 7])",
        "n=1",
    ),
    "a later operand breaks a tie against channels-last": (
        "x: f32[1, c, 4, w][4*w*c, 1, w*c, c]; y: f32[1, c, 4, w][8*w*c, 4, 1, 4*c]",
        "torch.cat([x + y], 2)",
        "c=2",
        "w=1",
    ),
    "a later operand orders a dimension that the first lacks": (
        "x: f32[n + 1, a, b, 5]; y: f32[n, n, a, b, 5][b, a*n*b, n*b, 1, a*n*n*b]",
        "x * y",
        "n=1",
        "a=1",
        "b=1",
    ),
    "strides are inexact by what broadcasting has assumed": (
        "x: i8[n, 1, a, a][a*a, a*a, 1, a]; y: i8[2, b, (b + 1)//2]",
        "y * x.clamp_min(1)",
        "n=6",
        "a=1",
        "b=1",
    ),
    **{
        f"{name} writes straight to a complex out": (
            "x: c64[2, 2][1, 2]; o: c64[0]",
            f"aten.{name}.out(x, out=o)",
        )
        for name in ("abs", "angle")
    },
    "integers have no NaN to replace in place": ("x: i64[2][0]", "x.nan_to_num_()"),
    "the k-th of a number is that number": ("x: c64[]", "aten.kthvalue.default(x, 1, 0)"),
    "an integral over nothing ignores its step": ("x: f32[0]", "aten.trapezoid.dx(x, dx=True)"),
    "a sequence of scores needs classes": (
        "x: f32[1, 0, 1]",
        "aten.nll_loss_nd.default(x, torch.full([1, 1], 3), None, 0, 3)",
    ),
    "smoothing needs a vector of weights": (
        "x: f32[1, 1, 1]; w: f32[]",
        "aten.cross_entropy_loss.default(x, torch.zeros(1, 1).long(), w, 2, -1, 0.25)",
    ),
    **{
        f"fake quantisation of doubles with the observer at {on}": (
            "x: f64[1, 1]",
            f"aten._fused_moving_avg_obs_fq_helper.default(x, torch.tensor([{on}]), torch.tensor([1]), "
            "torch.zeros(1), torch.ones(1), torch.ones(1), torch.zeros(1).int(), 0.1, 0, 255, 0)",
        )
        for on in (0, 1)
    },
    "the dense gradient of bags takes strided indices": (
        "g: f32[1, 1]",
        "i = torch.randint(1, [4])[::2]\n"
        "aten._embedding_bag_dense_backward.default(g, i, i * 0, torch.tensor([2]), i, 1, False, 0, None)",
    ),
    "fold asserts nothing ahead of the assumption that it rests on": (
        "x: f32[n]; y: f32[max(n, m)]",
        "pairs = (x + y).view(-1, 2)\nreturn (pairs, torch.tensor([y.size(0) // 2]).item())",
        "n=1",
        "m=2",
    ),
    "strides that are only provably equal tie": (
        "x: f32[n, k][2*k, 1]; y: f32[n, k, k]",
        "x * y",
        "n=2",
        "k=1",
    ),
    "attention does not broadcast an empty operand": (
        "q: f32[1, 2, 3]; k: f32[4, n, 3]",
        "F.scaled_dot_product_attention(q, k, k)",
        "n=0",
    ),
    "the sum of an empty diagonal has a formula": (
        "x: f32[n]",
        "torch.eye(x.size(0), dtype=torch.int32).diagonal(-1).sum().item()",
        "n=0",
    ),
    "a lazy clone of an empty view keeps its memory out of the buffer": (
        "x: f32[1]",
        "aten._lazy_clone.default(x.rsqrt()[1:])",
    ),
    "queries without a width are still broadcast": (
        "q: f32[1, 2, 0]; k: f32[4, 2, 0]; v: f32[4, 2, 3]",
        "F.scaled_dot_product_attention(q, k, v)",
    ),
    "a broadcast operand breaks a tie for channels-last": (
        "x: f32[2, 2, 1, n]; y: f32[1, 2, 1, n][2*n, 1, 2*n, 2]",
        "aten.upsample_bicubic2d.vec(x * y, [1, 2], False, None)",
        "n=1",
    ),
    "a size that broadcasting has shown to be 1 takes no part in the order": (
        "x: f32[min(n, 3), n, 1, 2][2*n, 1, n, n]; y: f32[m, 1, 2, k]",
        "x * y",
        "n=1",
        "m=2",
        "k=1",
    ),
    **{
        f"only the fused weight norm lacks complex numbers, along {dim}": (
            "v: c64[2, 2, 2]; g: c64[2, 1]",
            f"aten._weight_norm.default(v, g, {dim})",
        )
        for dim in (0, 1)
    },
    "a copy onto the same elements is skipped": ("x: f32[3][0]", "x[:-1].copy_(x[1:])"),
    "a triangle may be written to an expanded tensor": ("x: f32[2, 1, 1][0, 1, 1]", "x.tril_()"),
    "clamp converts before it orders": ("x: i8[2, 3][0, 0]; y: f32[2, 3][1, 2]", "aten.clamp.Tensor(x, y)"),
    "prelu's kernel keeps the order of self": (
        "x: f32[2, 2, 1][1, 0, 1]; w: f32[2, 1, 1][1, 2, 2]",
        "aten._prelu_kernel.default(x, w)",
    ),
    "transposed groups keep channels-last": (
        "x: f64[2, 2, 1, 1][2, 1, 2, 2]; w: f64[2, 2, 2, 1]",
        "aten.conv_transpose2d.input(x, w, None, [1, 1], [0, 0], [0, 0], 2)",
    ),
    "an empty batch leaves the weight's gradient the weight's strides": (
        "g: f32[n, 2, 7]; x: f32[n, 2, 5]; w: f32[2, 2, 1][1, 2, 4]",
        "aten.convolution_backward.default(g, x, w, [2], [1], [1], [1], False, [0], 1, [True, True, True])[1]",
        "n=0",
    ),
    "expanded dimensions are transformed in the order given": (
        "x: f32[5, 2, 3, 7][0, 0, 0, 0]",
        "aten._fft_r2c.default(x, [3, 1, 2, 0], 0, False)",
    ),
    "a signal is cropped before it is padded": (
        "x: f32[1, 1, 5, 1][5, 1, 1, 1]",
        "aten.fft_ifft2.default(x, [1, 3, 5], [2, 3, -3])",
    ),
    "cov zeroes a single observation": (
        "w: i64[1]",
        "x = torch.full([1], 4.0)\naten.cov.default(x, correction=2, fweights=w)\nx[0].item()",
    ),
    "an empty instance norm promotes": (
        "x: i64[1, 1, 0]; w: f32[1]",
        "aten.instance_norm.default(x, w, None, None, None, True, 0.1, 1e-5, False)",
    ),
    "integers have no NaN to skip": ("x: i64[2]", "aten.nansum.default(x, dtype=torch.complex64)"),
    "no rows need no categories": ("x: f32[0, 0]", "aten.multinomial.default(x, 1, True)"),
    "range checks its direction before it truncates": (
        "x: f32[1]",
        "aten.range.step(0.5, 0, 1, dtype=torch.int64)",
    ),
    "a complex out for magnitudes has the operand's dtype": ("x: c128[1]; o: c64[0]", "aten.abs.out(x, out=o)"),
    "a negated view that is expanded cannot be filled": ("x: f32[1]", f"{NEGATED}.expand(2).fill_(0)"),
    "a list of negated views cannot be written": ("x: f32[1]", f"aten._foreach_add_.Scalar([{NEGATED}], 1)"),
    "an out that is an operand is not resized": ("x: f32[]; y: f32[1]", "aten.add.out(x, y, out=x)"),
    "an expanded out is refused before it is resized": (
        "x: f32[1]; y: f32[1]",
        "aten.add.out(x, x, out=y.expand(2, 1))",
    ),
    "rfftfreq halves towards zero": ("k: Sym(k)", "aten.fft_rfftfreq.default(k)", "k=-1"),
    "index_fill checks no index into empty slices": (
        "x: f32[0, 1]",
        "aten.index_fill.int_Scalar(x, 1, torch.tensor([7]), 0)",
    ),
    "the stride of an empty input": ("x: f32[1, n]", "aten.sym_stride.int(x, 0)", "n=0"),
    "a dimension that expand leaves at 1 keeps its place": (
        "x: f32[1, 2, 1, 1][2, 1, 2, 2]; y: f32[n]",
        "x.expand(1, 2, 2, y.size(0)).exp()",
        "n=1",
    ),
    "a transform of length 1 is not channels-last": (
        "x: c64[1, 1, 2, n]",
        "y = aten.fft_ifft.default(x, 2, 1)\ntorch.cat([y, y])",
        "n=1",
    ),
    "groups of one element lose channels-last": (
        "x: f64[2, 2, 1, 1][2, 1, 2, 2]; w: f64[4, 1, 1, 1]",
        CONVOLUTION,
    ),
    "a solution from the right is conjugated": (
        "a: c64[2, 2]; b: c64[3, 2]",
        "aten.linalg_solve.default(a, b, left=False).resolve_conj()",
    ),
    "so is one from factors": (
        "a: c64[2, 2]; b: c64[3, 2]",
        "f = aten.linalg_lu_factor.default(a)\n"
        "aten.linalg_lu_solve.default(f[0], f[1], b, left=False, adjoint=True).resolve_conj()",
    ),
    "a magnitude is cast to its out": ("x: c128[1]; o: f32[0]", "aten.abs.out(x, out=o)"),
    "so is the inner product with a number": ("x: u8[1]; y: u8[]; o: c64[0]", "aten.inner.out(x, y, out=o)"),
    "a bias with gaps is added apart": (
        "x: f32[1]; w: f32[2, 1]; b: i32[2][2]",
        "aten.linear.default(x, w, b)",
    ),
    "so is one for an out": (
        "x: i64[1]; w: i64[1, 1]; b: i32[1]; o: i64[1]",
        "aten.linear.out(x, w, b, out=o)",
    ),
    "groups lose channels-last where oneDNN declines the padding": (
        "x: f32[2, 2, 1, 1][2, 1, 2, 2]; w: f32[2, 1, 2, 1]",
        "aten.convolution.default(x, w, None, [1, 1], [0, 0], [2, 2], True, [1, 1], 2)",
    ),
    "a later operand orders the dimensions that tie in the first": (
        "x: f32[5, n, n]; y: f32[1, 5, n, n][5*n*n, 1, 5*n, 5]",
        "aten.upsample_bicubic2d.vec(x + y, [1, 2], False, None)",
        "n=1",
    ),
    "a size that is broadcast ties the strides around it": (
        "x: f32[1, a, b, c][a*b, 1, a, a*b]; y: f32[n, 1, k, k]",
        "x + y",
        *("a=1", "b=1", "c=2", "n=2", "k=1"),
    ),
    "one value of any rank fills a mask": (
        "x: f32[1]; v: f32[n, 1]",
        "aten._index_put_impl_.default(x, [x == x], v)",
        "n=1",
    ),
    "empty vectors of bool have no product": ("x: b8[0]", "x @ x"),
    "a negated view is not copied into bool": ("x: i64[1]; y: b8[1]", f"y.copy_({NEGATED})"),
    "a weight needs a channel": (
        "x: f32[2, c]; w: f32[c]",
        "aten.batch_norm.default(x, w, None, w, w, False, 0.1, 1e-5, False)",
        "c=1",
    ),
    "an empty tensor has no norm of a negative order": (
        "x: f32[0, 1]",
        "aten.norm_except_dim.default(x, -1, 1)",
    ),
    "the bias of a convolution without channels": (
        "g: f32[0, 0, 1]; x: f32[0, 0, 1]; w: f32[1, 0, 1]",
        "aten.convolution_backward.default(g, x, w, [1], [1], [0], [1], False, [0], 1, [True, True, True])",
    ),
    "one window of an empty image is a mean": (
        "x: f32[1, 1, n]; y: f32[m]",
        "aten.adaptive_avg_pool2d.default(x, [y.size(0), 1])",
        "n=0",
        "m=1",
    ),
    "an element of a nonzero that finds one": (
        "k: Sym(k)",
        "torch.tensor([[0, k]]).nonzero()[0, 1].item()",
        "k=1",
    ),
    "rrelu lays out its out like its input": (
        "x: f32[2, 2][1, 2]; n: f32[2, 2]; o: f32[0]",
        "aten.rrelu_with_noise.out(x, n, out=o)",
    ),
    "the strides of an empty result": (
        "x: f32[2, n, 1]; y: f32[2, n, 2][8*n, 4, 2]",
        "aten.sym_stride.int(x + y, 2)",
        "n=0",
    ),
    "an operand that turns out contiguous tips the order": (
        "x: f32[2, m, 1, 5][5*m, 1, 5*m, m]; y: f32[2, 1]",
        "y + x.exp()",
        "m=1",
    ),
    "whether an empty tensor is channels-last": (
        "x: f32[n, n, 1, 1]",
        "aten.sym_is_contiguous.default(x, torch.channels_last)",
        "n=0",
    ),
    "the offset of an empty view that grows": ("x: f32[2, n]", "x.clone()[1].resize_(1)", "n=0"),
    "groups of one element of a signal lose it too": (
        "x: i64[2, 2, 1][2, 1, 2]; w: i64[2, 1, 2]",
        "aten.convolution.default(x, w, None, [1], [0], [1], True, [0], 2)",
    ),
    "the exponential of no matrices": ("x: f32[b, 1, n, n]", "aten.matrix_exp.default(x)", "b=0", "n=0"),
    "an average of volumes without channels": (
        "x: f32[1, 0, 2, 1, 1]",
        "aten._adaptive_avg_pool3d.default(x, [2, 1, 1])",
    ),
    **{
        f"{name} of a negated view has the strides of a copy": (
            "x: i64[2, 1, 2][0, 2, 1]; y: i64[1, 2, 1, 2][4, 1, 4, 2]",
            body,
        )
        for name, body in {
            "add": f"aten.add.Tensor({NEGATED}, y)",
            "where": f"aten.where.self(torch.tensor(True), {NEGATED}, y)",
            "a list's clamp": f"aten._foreach_clamp_min.List([{NEGATED}], [y])",
        }.items()
    },
    **{
        f"{name} works on copies of its statistics": (
            "x: f32[1, 2, 2, 1][2, 1, 2, 2]; w: f32[2]; v: f32[2][2]",
            f"aten.{name}.default(x, w, None, w + 1, v, {training}0.5, 1e-05)",
        )
        for name, training in {
            "_batch_norm_with_update_functional": "",
            "_native_batch_norm_legit_functional": "True, ",
        }.items()
    },
    "an empty diagonal keeps its offset": ("x: i64[1, 1]", "aten.add.out(x, x, out=x.diagonal(-1))"),
    "a trilinear dimension that no operand has is empty": (
        "x: f32[2]",
        "aten._trilinear.default(x, x, x, [0], [0], [0], [], 0)",
    ),
    **{
        f"a trilinear result has the last operand's size, with {unrolled} unrolled": (
            "x: f32[2, 3]; y: f32[1, 3]",
            f"aten._trilinear.default(x, x, y, [], [], [], [], {unrolled})",
        )
        for unrolled in (0, 1)
    },
    "grouped factors without an inner size": (
        "a: f32[2, 4, k]; b: f32[2, 4, k]",
        "aten._grouped_mm.default(a, b.mT)",
        "k=0",
    ),
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """Those with the same sizes share a command, which has to load libtorch."""
    folder, groups, lines = tmp_path_factory.mktemp("corners"), {}, {}
    for name, (inputs, body, *dims) in CORNERS.items():
        (folder / name).write_text(program(inputs, body))
        groups.setdefault(tuple(dims), []).append(name)
    for dims, names in groups.items():
        done = symshape("fuzz", *(f"--dim={dim}" for dim in dims), *names, cwd=folder, status=None)
        lines |= dict(line.split(": ", 1) for line in done.stdout.splitlines())
    return lines


@pytest.mark.parametrize("name", CORNERS)
def test_a_corner_gives_no_finding(verdicts, name):
    assert verdicts[name] == "no finding"


@pytest.mark.parametrize(
    "inputs, body, words",
    [
        ("x: f32[2]; o: f32[2][2]", "aten.narrow_copy.out(x, 0, 0, 2, out=o)", "kernel ignores"),
        ("x: b8[1]", NEGATED, "negated view of bool"),
        ("x: bf16[1]; y: c64[]", "x + y", "bcomplex32"),
    ],
)
def test_what_no_kernel_can_compute_is_unsupported(tmp_path, inputs, body, words):
    (tmp_path / "p.py").write_text(program(inputs, body))
    assert words in symshape("shapes", tmp_path / "p.py", status=3).stderr


def test_a_count_of_sections_from_data_is_taken_to_be_small():
    report = propagate("x: f32[n]; k: i64[]", "aten.tensor_split.tensor_indices_or_sections(x, k)")
    assert conditions(report, "assumed") == ["u0 == 2"]


def test_inexact_strides_that_are_broadcast_leave_the_example_within_the_layout_conditions():
    inputs = "x: f32[5, 5]; m: b8[4, 4]; i: i64[4, 1][1, 4]; j: i64[1, 4][1, 1]"
    report = propagate(inputs, "aten._unsafe_masked_index.default(x, m, [i, j], 0)", "--dynamic")
    example = {name: symbol["hint"] for name, symbol in report["symbols"].items()}
    assert [each for each in conditions(report, "layout") if not eval(each, example)] == []
