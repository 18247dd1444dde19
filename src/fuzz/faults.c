#include "fuzz/faults.h"

#include "fuzz/catalog.h"
#include "ops/arguments.h"
#include "tensor/contents.h"

typedef struct {
    const char *names;   /* as operator_is_among() takes them */
    const char *symptom; /* parts of the engine's or the kernel's message, between bars; NULL for any */
    bool (*applies)(const Call *call); /* NULL for always */
} Fault;

static bool any_tensor(const Call *call, bool (*test)(const Tensor *t))
{
    for (const Value *arg = call->args; arg < call->args + call->op->schema.n_params; arg++)
        for (int i = 0; i < (arg->kind == VALUE_LIST ? arg->n : 1); i++) {
            Value item = arg->kind == VALUE_LIST ? arg->items[i] : *arg;

            if (item.kind == VALUE_TENSOR && !param_is_out(&call->op->schema.params[arg - call->args]) &&
                test(item.tensor))
                return true;
        }
    return false;
}

static bool is_empty(const Tensor *t)
{
    return numel_of(t) == INT(0);
}

static bool is_strided(const Tensor *t)
{
    return !t->layout->row_major;
}

static bool has_empty_operand(const Call *call)
{
    return any_tensor(call, is_empty);
}

static bool has_strided_input(const Call *call)
{
    return any_tensor(call, is_strided);
}

/* The last `out`; NULL in other forms. */
static const Tensor *out_of(const Call *call)
{
    return call->op->form == FORM_OUT ? arg_optional(call, call->op->schema.n_params - 1) : NULL;
}

static bool any_out(const Call *call, bool (*test)(const Tensor *t))
{
    for (int i = 0; i < call->op->schema.n_params; i++)
        if (param_is_out(&call->op->schema.params[i]) && arg_optional(call, i) && test(arg_tensor(call, i)))
            return true;
    return false;
}

static bool has_strided_out(const Call *call)
{
    return any_out(call, is_strided);
}

static bool has_out_unlike_self(const Call *call)
{
    return out_of(call) && !ints_identical(sizes_of(out_of(call)), sizes_of(named_tensor(call, "self")));
}

static bool is_below(Expr a, Expr b)
{
    return both_small(a, b) && expr_small(a) < expr_small(b);
}

static bool has_negative_dim(const Call *call)
{
    Ints dims = value_ints(arg_role(call, ROLE_DIM));

    for (int i = 0; i < dims.n; i++)
        if (is_below(dims.at[i], INT(0)))
            return true;
    return false;
}

/* Whether oneDNN takes these depends on the processor's features, or on the number of threads. */
static bool is_volume_for_any_back_end(const Call *call)
{
    const Tensor *weight = named_tensor(call, "weight");

    return weight->rank == 5 && has_strided_input(call) &&
           (dtype_in(weight->dtype, HALVES) || (weight->sizes[3] == INT(1) && weight->sizes[4] == INT(1)));
}

static bool has_unequal_operands(const Call *call)
{
    const Tensor *a = arg_tensor(call, 0), *b = arg_tensor(call, 1);

    return !ints_identical(sizes_of(a), sizes_of(b)) || a->dtype != b->dtype ||
           (out_of(call) && out_of(call)->dtype != a->dtype);
}

static bool begins_with_an_input(const Call *call)
{
    return arg_tensor(call, 0)->storage->is_input;
}

/* A dilated window can step over a short input, and then has no maximum to point at. */
static bool has_window_in_padding(const Call *call)
{
    const Tensor *input = arg_tensor(call, 1);
    Ints padding = arg_ints(call, 4), dilation = arg_ints(call, 5);

    for (int i = 0; i < padding.n && padding.n == dilation.n && padding.n <= input->rank; i++)
        if (padding.at[i] != INT(0) && is_below(input->sizes[input->rank - padding.n + i], dilation.at[i]))
            return true;
    return false;
}

static bool is_masked_and_causal(const Call *call)
{
    return arg_given(call, 3) && arg_number(call, 5) == EXPR_TRUE;
}

/* Images of up to four channels of bytes have a kernel of their own. */
static bool has_strided_out_of_pixels(const Call *call)
{
    const Tensor *out = out_of(call);

    return out && is_strided(out) && out->dtype == DTYPE_UINT8 && out->rank == 4 &&
           is_below(out->sizes[1], INT(5));
}

static bool has_out_and_mixed_dtypes(const Call *call)
{
    return out_of(call) && arg_tensor(call, 0)->dtype != arg_tensor(call, 1)->dtype;
}

static bool takes_integers_from_out(const Call *call)
{
    return out_of(call) && dtype_is_integral(out_of(call)->dtype) &&
           !dtype_is_integral(arg_tensor(call, 0)->dtype) && arg_role(call, ROLE_DTYPE).kind == VALUE_NONE;
}

static bool wraps_in_strided_input(const Call *call)
{
    return arg_number(call, 2) == EXPR_TRUE && has_strided_input(call);
}

static bool has_slices_of_one_half(const Call *call)
{
    const Tensor *source = arg_tensor(call, 3);

    return dtype_in(source->dtype, HALVES) && source->rank > 1 &&
           numel_of(source) == numel_of(arg_tensor(call, 2));
}

static bool broadcasts_factors(const Call *call)
{
    const Tensor *factors = arg_tensor(call, 0), *b = arg_tensor(call, 2);

    for (int i = 3; i <= b->rank; i++)
        if (b->sizes[b->rank - i] != INT(1) &&
            (i > factors->rank || factors->sizes[factors->rank - i] == INT(1)))
            return true;
    return false;
}

/* Whether one stride, that of the innermost batch dimension, does not lead from each matrix to the next. */
static bool has_scattered_batch(const Tensor *t)
{
    gint64 expected = t->rank > 3 && t->layout->concrete ? expr_small(t->strides[t->rank - 3]) : 0;

    for (int d = t->rank - 3; d >= 0 && expected > 0; expected *= expr_small(t->sizes[d--]))
        if (t->sizes[d] != INT(1) && expr_small(t->strides[d]) != expected)
            return true;
    return false;
}

static bool has_out_with_scattered_batch(const Call *call)
{
    return any_out(call, has_scattered_batch);
}

static bool has_empty_out(const Call *call)
{
    return out_of(call) && is_empty(out_of(call));
}

/* Whether one side is cropped by so much that what is left does not fill the other side's padding. */
static bool wraps_more_than_it_leaves(const Call *call)
{
    const Tensor *t = arg_tensor(call, 0);
    Ints amounts = arg_ints(call, 1);

    for (int i = 0; i < amounts.n && amounts.n % 2 == 0 && amounts.n <= 2 * t->rank; i++) {
        Expr size = t->sizes[t->rank - 1 - i / 2], crop = amounts.at[i], padding = amounts.at[i ^ 1];

        if (both_small(size, crop) && is_below(crop, INT(0)) &&
            is_below(INT(expr_small(size) + expr_small(crop)), padding))
            return true;
    }
    return false;
}

static bool has_narrow_integers(const Call *call)
{
    return dtype_is_integral(arg_tensor(call, 0)->dtype) && arg_tensor(call, 0)->dtype != DTYPE_INT64;
}

/* With one thread, oneDNN leaves small batches under a kernel of one element to the CPU's own kernel. */
static bool has_pointwise_groups(const Call *call)
{
    const Tensor *weight = named_tensor(call, "weight");
    int rank = weight->rank;

    return rank >= 3 && has_strided_input(call) && is_below(INT(1), arg_named(call, "groups").number) &&
           weight->sizes[rank - 1] == INT(1) && (rank == 3 || weight->sizes[rank - 2] == INT(1));
}

static bool may_index_past_weights(const Call *call)
{
    const Tensor *indices = arg_tensor(call, 1);
    Expr least = tensor_least(indices), greatest = tensor_greatest(indices);

    return !(least && greatest && is_below(INT(-1), least) &&
             is_below(greatest, arg_named(call, "num_weights").number));
}

static bool counts_unchecked_indices(const Call *call)
{
    return arg_number(call, 4) == EXPR_TRUE && may_index_past_weights(call);
}

/* The kernel reads contiguous copies of them, which it has freed. In training they are the saved ones. */
static bool reads_strided_statistics(const Call *call)
{
    int first = arg_number(call, 7) == EXPR_FALSE ? 3 : 5;
    const Tensor *mean = arg_optional(call, first), *spread = arg_optional(call, first + 1);

    return mean && spread && (is_strided(mean) || is_strided(spread));
}

static bool has_only_an_odd_bias(const Call *call)
{
    return arg_tensor(call, 0)->dtype == arg_tensor(call, 1)->dtype;
}

static bool is_expanded_in_dim(const Call *call)
{
    const Tensor *t = arg_tensor(call, 0);
    Expr dim = arg_role(call, ROLE_DIM).number;
    gint64 d = t->rank > 0 && expr_is_small(dim) ? floor_mod(expr_small(dim), t->rank) : -1;

    return d >= 0 && t->strides[d] == INT(0) && is_below(INT(1), t->sizes[d]);
}

static bool unpools_to_nothing(const Call *call)
{
    Ints sizes = arg_ints(call, 2);

    for (int i = 0; i < sizes.n; i++)
        if (sizes.at[i] == INT(0))
            return true;
    return false;
}

static bool takes_maxima_by_a_matrix(const Call *call)
{
    return arg_number(call, 4) == INT(2) && arg_tensor(call, 1)->rank == 2;
}

/* Valid calls on which the kernel writes out of bounds. */
static const Fault overruns[] = {
    {"linalg_ldl_solve", NULL, broadcasts_factors},
    {"_fft_*", NULL, has_negative_dim},
    {"*embedding_bag _embedding_bag_forward_only", NULL, takes_maxima_by_a_matrix},
    {"median.dim* nanmedian.dim*", NULL, is_expanded_in_dim},
    {"max_pool*d_with_indices_backward", NULL, has_window_in_padding},
    {"tril triu linalg_lu lu_unpack", NULL, has_out_with_scattered_batch},
    {"embedding_backward embedding_dense_backward", NULL, counts_unchecked_indices},
    {"_embedding_bag_backward _embedding_bag_dense_backward", NULL, may_index_past_weights},
    {"*batch_norm_backward", NULL, reads_strided_statistics},
    {"upsample_bi*2d _upsample_*_aa", NULL, has_strided_out_of_pixels},
    {NULL},
};

/* Valid calls on which it may die of a signal, mostly by dividing by a size. */
static const Fault crashes[] = {
    {"*batch_norm_backward _pdist_backward _scaled_dot_product_flash_attention_for_cpu* lstm _masked_softmax",
     NULL, has_empty_operand},
    {NULL},
};

/* Valid calls on which it raises, or gives another result than for any other operands. */
static const Fault errors[] = {
    {"pixel_unshuffle addmv _unsafe_masked_index *fake_quantize_*_backward", "predicted", has_empty_operand},
    {"addbmm baddbmm addmm _addmm_activation", "can't be cast", has_empty_operand},
    {"instance_norm diff.out lstm",
     "select(): index 0 out of range|could not infer output dtype|start out of range|for the LSTM forward",
     has_empty_operand},
    {"_fft_r2c.out _weight_norm_differentiable_backward", "cannot reshape tensor of 0 elements",
     has_empty_operand},
    {"_pad_circular pad", "The size of tensor|the broadcast shape", wraps_more_than_it_leaves},
    {"index_reduce", "INTERNAL ASSERT FAILED", has_slices_of_one_half},
    {"fill_diagonal", "setStorage", wraps_in_strided_input},
    {"isin", "view size is not compatible", has_strided_input},
    {"gelu_backward", "could not create a primitive|itensor_view_from_dense|predicted", has_unequal_operands},
    {"linear matmul linalg_matmul", "The size of tensor|the broadcast shape|predicted", has_strided_out},
    {"linalg_solve_triangular", NULL, has_out_and_mixed_dtypes},
    {"nansum", "not implemented for", takes_integers_from_out},
    {"tril triu", "more than one element", has_strided_input},
    {"_trilinear", "expected scalar type Long", has_narrow_integers},
    {"fft_ihfft2 fft_ihfftn", "predicted", has_empty_out},
    {"binary_cross_entropy binary_cross_entropy_backward", "predicted|The size of tensor|the broadcast shape",
     has_out_unlike_self},

    /* What a program does not determine: the version, the back end, and how far an input's storage goes */
    {"scaled_dot_product_attention", "Explicit attn_mask should not be set", is_masked_and_causal},
    {"conv*3d *convolution convolution_backward", "predicted", is_volume_for_any_back_end},
    {"conv1d conv2d *convolution", "predicted", has_pointwise_groups},
    {"as_strided as_strided_scatter", "out of bounds for storage", begins_with_an_input},
    {NULL},
};

/* Invalid calls that it does not refuse, and on which it may then run out of bounds or crash. Most of these
 * kernels are meant to be called only by PyTorch itself. */
static const Fault unsafe_omissions[] = {
    {"adaptive_max_pool*d_backward fractional_max_pool*d_backward max_pool3d_with_indices_backward "
     "avg_pool3d_backward re*_pad*d_backward conv_tbc_backward convolution_backward "
     "multi*_margin_loss_backward _cdist_backward "
     "_pdist_backward _embedding_bag*_backward _segment_reduce_backward _*softmax_backward_data "
     "_scaled_dot_product_flash_attention_for_cpu_backward *batch_norm_backward native_layer_norm_backward "
     "_weight_norm*_backward _fake_quantize_learnable_per_*_backward",
     "the gradient must have|the output must have|indices must have|offset2bag must have|the numbers of"},
    {"fractional_max_pool*d_backward max_pool3d_with_indices_backward conv_tbc_backward",
     "the kernel's size must|a side of the input must|a window of|the padding is|the number of time steps"},
    {"conv_tbc_backward", "the bias must|must have 3 dimensions|channels differ"},
    {"_scaled_dot_product_flash_attention_for_cpu*", "key heads for|attn_mask must be"},
    {"_logcumsumexp.out", "cannot be written"},
    {"*batch_norm* instance_norm",
     "a parameter has the sizes|each parameter must|running_mean must|running_var must|save_mean must|save_var "
     "must|save_invstd must|weight must have 1 dimension|at least 2 dimensions"},
    {"_weight_norm* _fused_rms_norm _transformer_encoder_layer_fwd _native_multi_head_attention "
     "_pack_padded_sequence_backward",
     "saved_norms has|the padded gradient must|g must have|the weight must have the sizes|must end in|bias "
     "must have|bias_1 must have|bias_2 must have"},
    {"_fused_adagrad _fused_adam* _fused_sgd", "element, but has the sizes|elements, but has the sizes"},
    {"_ctc_loss_backward",
     "length|the gradient must|the targets must|batch sizes differ|the blank|the number of time steps"},
    {"_pdist_forward _pdist_backward _scaled_dot_product_flash_attention_for_cpu_backward "
     "_segment_reduce_backward "
     "_weight_int8pack_mm mkldnn_rnn_layer lstm _chunk_cat _trilinear",
     "dimension, but its sizes are|dimensions, but its sizes are"},
    {"lstm batch_norm _batch_norm_no_update native_batch_norm _native_batch_norm_legit_no_training _trilinear "
     "_weight_norm_differentiable_backward "
     "re*_pad*d_backward "
     "_embedding_bag*_backward _fake_quantize_learnable_per_*_backward _pdist_forward mkldnn_rnn_layer "
     "_native_multi_head_attention _transformer_encoder_layer_fwd",
     "dtypes differ|there is no kernel|must be int32 or|must be float"},
    {"lstm* gru* rnn_* mkldnn_rnn_layer",
     "a bias must|state must|the state's width|batch_sizes must|weight_ih must|weight_hh must"},
    {"_reshape_alias *empty_strided", "the view reaches|a stride must be"},
    {"_fft_*", "appears twice|is out of range"},
    {"ones.out zeros.out full.out rand*.*out normal.*out repeat tile resize expand broadcast_to as_strided "
     "_reshape_alias "
     "*adaptive_avg_pool*d adaptive_max_pool*d.out "
     "affine_grid_generator* fft_*freq.out fractional_max_pool*d.output",
     "is negative|the length must"},
    {"convolution_backward conv_transpose*d *convolution", "the dilation must"},
    {"nll_loss_backward", "the target must have the sizes [1]"},
    {"range", "a step of"},
    {NULL},
};

/* Invalid calls that it does not refuse, and that do no harm. */
static const Fault omissions[] = {
    {"set *index_put* _scaled_dot_product_attention_math", "dtypes differ"},
    {"conv*d *convolution", "dtypes differ", has_only_an_odd_bias},
    {"cummax cummin mode rnn_* linalg__powsum convolution_backward _scaled_dot_product_attention_math",
     "there is no kernel"},
    {"matrix_power.out linalg_matrix_power.out linalg_solve_triangular.out *logsumexp.out pow.Scalar_out "
     "_fft_*.out "
     "native_batch_norm.out _native_batch_norm_legit.out _batch_norm_with_update.out",
     "cannot be written"},
    {"linspace.*out logspace.*out", "complex ends"},
    {"_unsafe_masked_index*", "the mask must be"},
    {"repeat_interleave", "repeats must be"},
    {"grid_sampler* _masked_softmax", "interpolation_mode|mask_type"},
    {"conv_transpose*d *convolution", "the output's size must be"},
    {"binary_cross_entropy_backward.grad_input", "the weight has the sizes"},
    {"split_copy", "out must have|cannot be written"},
    {"_pad_circular", "pairs of amounts"},
    {"_foreach_addcdiv _foreach_addcmul", "a complex number cannot"},
    {"_trilinear", "do not broadcast|the sizes of the result and of the product"},
    {"masked_scatter_backward", "the size -1 in"},
    {"istft", "the signal's length must be at least 1, but is -"},
    {"linalg_lstsq", "a right-hand side of vectors"},

    /* Kernels that return before they look at a dtype or a dimension, when there is nothing to compute */
    {"*", "there is no kernel|dtypes differ|cannot be written|must be int|must be float", has_empty_operand},
    {"bernoulli cummaxmin_backward fake_quantize*_backward gather_backward value_selecting_reduction_backward "
     "_unsafe_masked_index",
     "is out of range|as many dimensions|do not broadcast", has_empty_operand},
    {"conv*d *convolution", "the dilation must|output_padding is", has_empty_operand},
    {"scaled_dot_product_attention", "inner sizes differ|do not broadcast", has_empty_operand},
    {"_transformer_encoder_layer_fwd", "does not divide|differ|must have the sizes", has_empty_operand},
    {"native_group_norm_backward re*_pad*d_backward", "the number of groups must|must not be empty",
     has_empty_operand},
    {"max_unpool*d.out", "cannot be written", unpools_to_nothing},
    {"index_add", "indices into an empty dimension|the indices run from", has_empty_operand},
    {NULL},
};

static bool has_part(const char *message, const char *parts)
{
    g_auto(GStrv) each = g_strsplit(parts, "|", -1);

    for (char **part = each; *part; part++)
        if (strstr(message, *part))
            return true;
    return false;
}

static bool is_listed(const Fault *table, const Call *call, const char *message)
{
    for (const Fault *fault = table; fault->names; fault++)
        if (operator_is_among(call->op, fault->names) &&
            (!message || !fault->symptom || has_part(message, fault->symptom)) &&
            (!fault->applies || fault->applies(call)))
            return true;
    return false;
}

bool torch_overruns(const Call *call)
{
    return is_listed(overruns, call, NULL);
}

bool torch_may_crash(const Call *call)
{
    return is_listed(crashes, call, NULL);
}

bool torch_fault_explains(const Call *call, const char *disagreement)
{
    return is_listed(errors, call, disagreement);
}

bool torch_may_not_check(const Call *call, const char *refusal)
{
    return is_listed(omissions, call, refusal);
}

bool torch_may_run_wild(const Call *call, const char *refusal)
{
    return is_listed(unsafe_omissions, call, refusal);
}

static Value step_warily(Propagation *propagation, const Node *node)
{
    Value args[MAX_PARAMS];

    node_bind(propagation, node, args);

    const Call call = {node->op, args};

    *(bool *)propagation->step_data |=
        torch_overruns(&call) || torch_may_crash(&call) || is_listed(errors, &call, NULL);
    return node_apply(propagation, node, args);
}

bool program_meets_torch_fault(const Program *program, const Options *sizes)
{
    g_autoptr(Propagation) propagation = propagation_new(program);
    bool meets = false;

    propagation->step = step_warily;
    propagation->step_data = &meets;
    propagation_run(propagation, sizes);
    return meets || propagation->error;
}

bool is_about_elements(const Operator *op, const char *message)
{
    /* It views the elements that the mask picks with the sizes that it is given. */
    if (operator_is_among(op, "masked_scatter_backward"))
        return strstr(message, "is invalid for input of size");
    /* Elements are the ends of the range, and switch the observer on. */
    if (operator_is_among(op, "linspace.*Tensor* logspace.*Tensor*"))
        return strstr(message, "without overflow");
    if (operator_is_among(op, "*fused_moving_avg_obs*"))
        return strstr(message, "expected scalar type Float");
    return has_part(
        message,
        "ZeroDivisionError|is singular|not positive-definite|failed to converge|"
        "index out of range in self|tried to access index|is out of bounds for dimension|out of DATA bounds|"
        "Found an invalid max index|'target' is out of range|target out of range|number of ones in mask|"
        "Expected p_in >= 0|should be between 0 and 1|probability tensor contains|all elements of std|"
        "Unknown error code|q values must be in the range|Expected idx >= 0|is out of bounds.|weights cannot "
        "be negative|some elements of the input tensor and "
        "the written-to tensor|which is not in the valid range");
}

/* These write only a part of one of their results. */
#define LEAVE_GAPS \
    "_ctc_loss *embedding_bag _embedding_bag_forward_only mkldnn_rnn_layer _weight_norm_interface " \
    "multi*_margin_loss*"

/* And these do so for some of their first arguments. */
static bool leaves_gaps_for(const Operator *op, const Tensor *t)
{
    if (operator_is_among(op, "_batch_norm_impl_index"))
        return numel_of(t) == INT(0);
    return operator_is_among(op, "_scaled_dot_product_flash_attention_for_cpu") && t->rank > 0 &&
           t->strides[t->rank - 1] != INT(1);
}

bool leaves_elements_undefined(const Frame *frame)
{
    for (const Node *node = frame->graph->nodes; node < frame->graph->nodes + frame->n_done; node++) {
        if (!node->op)
            continue;

        Value first = node->op->tensor_params & 1 && node->args[0].kind == VALUE_REF
                          ? frame->values[node->args[0].n]
                          : NONE;

        if (node_has(node, EFFECT_UNINITIALISED) || operator_is_among(node->op, LEAVE_GAPS) ||
            (first.kind == VALUE_TENSOR && leaves_gaps_for(node->op, first.tensor)))
            return true;
    }
    return false;
}
