/* Losses over scores for classes, which lie along dimension 1, or along the only one. Results are contiguous.
 */
#include "ops/rules/nn/losses.h"
#include "tensor/summary.h"

/* The variant of a likelihood's row is the ranks of input that it takes. */
enum { ANY_RANK, SAMPLES, IMAGES };

static int class_dim(Context *cx, const Tensor *scores)
{
    require_min_rank(cx, scores, 1, "the input");
    return scores->rank > 1;
}

/* One loss for each sample. */
static const Tensor *new_losses(Context *cx, const Tensor *scores, DType dtype)
{
    return new_reduced(cx, (Reduction){scores, (DimSet)1 << (scores->rank > 1), false}, dtype);
}

/* The checks of a backward operator, whose input is its second argument, on the gradient of these losses. */
static Value scores_gradient(Context *cx, const Call *call, const Tensor *losses)
{
    const Tensor *grad = arg_tensor(call, 0), *scores = arg_tensor(call, 1);

    require_same_dtype(cx, grad, scores);
    if (loss_reduction(cx, call) == LOSS_EACH && scores->rank > 1)
        require_sizes(cx, grad, sizes_of(losses), "the gradient");
    else
        require_numel(cx, grad, INT(1), "the gradient");
    if (variant_of(call) != SAMPLES)
        require_contiguous_out(cx, call, 0, sizes_of(scores));
    return tensor_value(new_same_sizes(cx, scores));
}

/* Likelihoods */

/* Known targets name a class, unless they may be the one that is ignored. */
static void require_classes(Context *cx, const Tensor *target, Expr classes, Expr ignored)
{
    Snapshot snapshot = snapshot_of(target);
    Expr extremes[2];

    if (!has_contents(target) || !snapshot_extremes(cx, &snapshot, &extremes[0], &extremes[1]))
        return;
    for (int i = 0; i < 2; i++) {
        Expr fits = expr_between(cx, INT(0), extremes[i], expr_sub(cx, classes, INT(1)));
        Expr unused = expr_or(cx, expr_eq(cx, extremes[i], ignored), expr_eq(cx, numel_of(target), INT(0)));
        require(cx, expr_or(cx, fits, unused), "the target %E is none of the %E classes", extremes[i], classes);
    }
}

/* The input is the argument at `first`; the target, the weight, the reduction and the ignored class follow. */
static const Tensor *likelihoods(Context *cx, const Call *call, int first)
{
    const Tensor *scores = arg_tensor(call, first), *target = arg_tensor(call, first + 1),
                 *weight = arg_optional(call, first + 2);

    if (variant_of(call) != ANY_RANK)
        require_rank_between(cx, scores, variant_of(call) == IMAGES ? 4 : 1, variant_of(call) == IMAGES ? 4 : 2,
                             "the input");
    Expr classes = scores->sizes[class_dim(cx, scores)];
    const Tensor *losses = new_losses(cx, scores, scores->dtype);

    require_dtype(cx, target, DTYPE_BIT(DTYPE_INT64) | (scores->rank > 2 ? 0 : DTYPE_BIT(DTYPE_UINT8)),
                  "the target");
    require_sizes(cx, target, scores->rank == 1 && target->rank == 1 ? INTS(INT(1)) : sizes_of(losses),
                  "the target");
    require_classes(cx, target, classes, arg_number(call, first + 4));
    if (scores->rank == 3 || scores->rank > 4)
        require(cx, expr_or(cx, expr_ne(cx, classes, INT(0)), expr_eq(cx, numel_of(target), INT(0))),
                "the input has the sizes %I, and so no classes", sizes_of(scores));
    require_same_dtype(cx, scores, weight);
    if (weight) {
        require_rank_between(cx, weight, first == 0 && scores->rank <= 2, scores->rank > 2 ? MAX_RANK : 1,
                             "the weight");
        require_equal(cx, numel_of(weight), classes, "the numbers of weights and of classes");
    }
    return losses;
}

/* A second result is the total weight. */
static Value nll_loss(Context *cx, const Call *call)
{
    const Tensor *loss = reduce_losses(cx, call, likelihoods(cx, call, 0));
    return leading_results(cx, call, TENSORS(loss, new_contiguous(cx, loss, NO_INTS)));
}

static Value nll_loss_backward(Context *cx, const Call *call)
{
    const Tensor *scores = arg_tensor(call, 1), *total_weight = arg_tensor(call, 6);

    if (loss_reduction(cx, call) != LOSS_EACH || scores->rank != 2)
        require_same_dtype(cx, scores, total_weight);
    require_numel(cx, total_weight, INT(1), "total_weight");
    /* The kernel for images writes to an empty_like(self), but only if that is contiguous. */
    if (variant_of(call) == IMAGES && !call->destination)
        require_contiguous(cx, tensor_clone(cx, scores, FORMAT_PRESERVE), "a tensor like the input");

    Value gradient = scores_gradient(cx, call, likelihoods(cx, call, 1));

    return variant_of(call) == IMAGES && !call->destination
               ? tensor_value(new_preserved(cx, scores, scores->dtype))
               : gradient;
}

/* The target holds classes, or in floats the probability of each. */
static Value cross_entropy(Context *cx, const Call *call)
{
    enum { ARG_SELF, ARG_TARGET, ARG_WEIGHT, ARG_REDUCTION, ARG_IGNORE_INDEX, ARG_LABEL_SMOOTHING };
    const Tensor *scores = arg_tensor(call, ARG_SELF), *target = arg_tensor(call, ARG_TARGET),
                 *weight = arg_optional(call, ARG_WEIGHT);

    require(cx, number_apply(cx, ELEMENT_LE, arg_number(call, ARG_LABEL_SMOOTHING), expr_real(cx, 1)),
            "label_smoothing must be at most 1, but is %E", arg_number(call, ARG_LABEL_SMOOTHING));
    if (!dtype_is_float(target->dtype)) {
        require(cx, expr_not(cx, same_sizes(cx, sizes_of(scores), sizes_of(target))),
                "a target with the input's sizes %I holds probabilities, but is %s", sizes_of(scores),
                dtype_name(target->dtype));
        if (weight &&
            (weight->rank == 0 || (weight->rank > 1 && arg_number(call, ARG_REDUCTION) == INT(LOSS_MEAN))))
            require(cx, number_apply(cx, ELEMENT_LE, arg_number(call, ARG_LABEL_SMOOTHING), expr_real(cx, 0)),
                    "with label_smoothing the weight must be a vector, but its sizes are %I", sizes_of(weight));
        return nll_loss(cx, call);
    }
    require_sizes(cx, target, sizes_of(scores), "a target of probabilities");
    require(cx, expr_lt(cx, arg_number(call, ARG_IGNORE_INDEX), INT(0)),
            "probabilities have no class %E to ignore", arg_number(call, ARG_IGNORE_INDEX));
    Expr classes = scores->sizes[class_dim(cx, scores)];
    if (weight)
        require_sizes(cx, weight, INTS(classes), "the weight");
    return tensor_value(reduce_losses(
        cx, call, new_losses(cx, scores, tensor_result_type(cx, TENSORS(scores, target, weight)))));
}

/* Margins */

/* [samples, classes], where a vector is one sample and a number has one class. */
static const Tensor *as_samples(Context *cx, const Tensor *scores, const Tensor *target)
{
    require_rank_between(cx, scores, 0, 2, "the input");
    require_nonempty(cx, scores, scores->rank - 1, "the input");
    require_kernel(cx, scores->dtype, is_on_cpu(scores) ? FULL_FLOATS : FLOATS);
    require_dtype(cx, target, DTYPE_BIT(DTYPE_INT64), "the target");
    return new_contiguous(
        cx, scores,
        INTS(scores->rank == 2 ? scores->sizes[0] : INT(1), size_at(scores, MAX(scores->rank - 1, 0))));
}

/* The input is the argument at `first`; the target, p, the margin and the weight follow. */
static const Tensor *margins(Context *cx, const Call *call, int first)
{
    const Tensor *target = arg_tensor(call, first + 1), *weight = arg_optional(call, first + 4);
    const Tensor *scores = as_samples(cx, arg_tensor(call, first), target);

    if (!arg_number(call, first + 2))
        refuse(cx, "p is complex");
    require_within(cx, expr_convert(cx, arg_number(call, first + 2), TYPE_INT), 1, 2, "p");
    require_rank_between(cx, target, 0, 1, "the target");
    require_equal(cx, numel_of(target), scores->sizes[0], "the numbers of targets and of samples");
    require_indices(cx, target, INT(0), scores->sizes[1]);
    require_same_dtype(cx, scores, weight);
    if (weight)
        require_sizes(cx, tensor_at_least(cx, weight, 1), INTS(scores->sizes[1]), "the weight");
    return new_contiguous(cx, scores, sizes_of(target));
}

static Value multi_margin(Context *cx, const Call *call)
{
    return tensor_value(reduce_losses(cx, call, margins(cx, call, 0)));
}

static Value multi_margin_backward(Context *cx, const Call *call)
{
    return scores_gradient(cx, call, margins(cx, call, 1));
}

static const Tensor *multilabel_margins(Context *cx, const Tensor *scores, const Tensor *target)
{
    as_samples(cx, scores, target);
    require_sizes(cx, tensor_at_least(cx, target, 1), sizes_of(tensor_at_least(cx, scores, 1)), "the target");
    return new_contiguous(cx, scores, sizes_between(scores, 0, scores->rank - 1));
}

/* A second result marks the classes that are targets. */
static Value multilabel_margin(Context *cx, const Call *call)
{
    const Tensor *scores = arg_tensor(call, 0), *target = arg_tensor(call, 1);

    if (call->op->schema.n_results == 2)
        require_contiguous_out(cx, call, 1, sizes_of(target));
    return leading_results(cx, call,
                           TENSORS(reduce_losses(cx, call, multilabel_margins(cx, scores, target)),
                                   new_contiguous(cx, scores, sizes_of(target))));
}

static Value multilabel_margin_backward(Context *cx, const Call *call)
{
    require_sizes(cx, arg_tensor(call, 4), sizes_of(arg_tensor(call, 2)), "is_target");
    return scores_gradient(cx, call, multilabel_margins(cx, arg_tensor(call, 1), arg_tensor(call, 2)));
}

/* Connectionist temporal classification, of [time, batch, classes] */

/* Of the lengths of a batch's sequences. Either is NULL where it is not known. */
typedef struct {
    Expr longest, total;
} Lengths;

static Lengths lengths_of(Context *cx, Value given, Expr batch, const char *what)
{
    const Tensor *t = given.kind == VALUE_TENSOR ? given.tensor : NULL;
    Lengths lengths = {INT(0), INT(0)};
    Expr shortest = INT(0);

    require_dtype(cx, t, INTEGERS, what);
    require(cx, expr_eq(cx, t ? numel_of(t) : INT(given.n), batch), "%s holds %E numbers for a batch of %E",
            what, t ? numel_of(t) : INT(given.n), batch);
    if (t) {
        Snapshot snapshot = snapshot_of(t);
        if (!has_contents(t) || !snapshot_extremes(cx, &snapshot, &shortest, &lengths.longest))
            return (Lengths){NULL, NULL};
        lengths.total = snapshot_sum(cx, &snapshot);
    }
    for (int i = 0; !t && i < given.n; i++) {
        shortest = expr_min(cx, shortest, given.ints[i]);
        lengths =
            (Lengths){expr_max(cx, lengths.longest, given.ints[i]), expr_add(cx, lengths.total, given.ints[i])};
    }
    require_at_least(cx, shortest, INT(0), "each length");
    return lengths;
}

/* The targets are the argument at `first`, padded or joined into one, and the lengths follow. Gives the longest
 * target's length if it is known. */
static Expr check_alignment(Context *cx, const Call *call, const Tensor *scores, int first)
{
    const Tensor *targets = arg_tensor(call, first);
    Expr blank = arg_named(call, "blank").number;

    require_rank(cx, scores, 3, "log_probs");
    require_nonempty(cx, scores, 0, "log_probs");
    require_rank_between(cx, targets, 1, 2, "the targets");
    require(cx, expr_and(cx, expr_ge(cx, blank, INT(0)), expr_lt(cx, blank, scores->sizes[2])),
            "the blank %E is none of the %E classes", blank, scores->sizes[2]);
    Lengths inputs = lengths_of(cx, call->args[first + 1], scores->sizes[1], "input_lengths");
    Lengths lengths = lengths_of(cx, call->args[first + 2], scores->sizes[1], "target_lengths");
    if (inputs.longest)
        require_at_least(cx, scores->sizes[0], inputs.longest, "the number of time steps");
    if (targets->rank == 1 && lengths.total)
        require_equal(cx, targets->sizes[0], lengths.total,
                      "the targets' length and the sum of target_lengths");
    if (targets->rank == 2)
        require_equal(cx, targets->sizes[0], scores->sizes[1], "batch sizes");
    if (targets->rank == 2 && lengths.longest)
        require_at_least(cx, targets->sizes[1], lengths.longest, "the padded length of the targets");
    return lengths.longest;
}

static Value ctc_loss(Context *cx, const Call *call)
{
    const Tensor *scores = arg_tensor(call, 0);

    check_alignment(cx, call, scores->rank == 2 ? tensor_unsqueeze(cx, scores, 1) : scores, 1);
    return tensor_value(
        reduce_losses(cx, call, new_contiguous(cx, scores, sizes_between(scores, 1, scores->rank - 1))));
}

/* The second result is the forward pass's table, over the longest target with a blank around each label. */
static Value ctc_forward(Context *cx, const Call *call)
{
    const Tensor *scores = arg_tensor(call, 0), *targets = arg_tensor(call, 1);
    Expr longest = check_alignment(cx, call, scores, 1);

    require_dtype(cx, targets, INDICES, "the targets");
    longest = longest ? longest : symbol_new_size(cx, INT(0), targets->sizes[targets->rank - 1]);
    Expr states = expr_add(cx, expr_mul(cx, INT(2), longest), INT(1));
    return tuple(cx, new_contiguous(cx, scores, INTS(scores->sizes[1])),
                 new_contiguous(cx, scores, INTS(scores->sizes[1], scores->sizes[0], states)));
}

static Value ctc_backward(Context *cx, const Call *call)
{
    enum { ARG_GRAD, ARG_LOG_PROBS, ARG_TARGETS, ARG_LOG_ALPHA = 6 };
    const Tensor *grad = arg_tensor(call, ARG_GRAD), *scores = arg_tensor(call, ARG_LOG_PROBS);

    check_alignment(cx, call, scores, 2);
    require_dtype(cx, arg_tensor(call, ARG_TARGETS), INDICES, "the targets");
    require_rank(cx, arg_tensor(call, ARG_LOG_ALPHA), 3, "log_alpha");
    require_same_dtype(cx, grad, scores);
    require_sizes(cx, grad, INTS(scores->sizes[1]), "the gradient");
    return tensor_value(new_same_sizes(cx, scores));
}

const Row classification_rows[] = {
    {"nll_loss_nd", nll_loss, FLOATS, ANY_RANK, F32_ON_BOTH},
    {"nll_loss", nll_loss, FLOATS, SAMPLES, F32_ON_BOTH},
    {"nll_loss2d", nll_loss, FLOATS, IMAGES, F32_ON_BOTH},
    {"nll_loss_forward", nll_loss, FLOATS, SAMPLES},
    {"nll_loss2d_forward", nll_loss, FLOATS, IMAGES},
    {"nll_loss_backward", nll_loss_backward, FLOATS, SAMPLES},
    {"nll_loss2d_backward", nll_loss_backward, FLOATS, IMAGES},
    {"cross_entropy_loss", cross_entropy, FLOATS, ANY_RANK, F32_ON_BOTH},
    {"multi_margin_loss", multi_margin, F32_ON_BOTH},
    {"multi_margin_loss_backward", multi_margin_backward},
    {"multilabel_margin_loss", multilabel_margin, F32_ON_BOTH},
    {"multilabel_margin_loss_forward", multilabel_margin, F32_ON_CPU},
    {"multilabel_margin_loss_backward", multilabel_margin_backward},
    {"ctc_loss.*", ctc_loss, FULL_FLOATS, .flags = MIXES_DEVICES, F32_ON_CPU},
    {"_ctc_loss.*", ctc_forward, FULL_FLOATS, .flags = MIXES_DEVICES},
    {"_ctc_loss_backward.*", ctc_backward, FULL_FLOATS, .flags = MIXES_DEVICES},
    {NULL},
};
