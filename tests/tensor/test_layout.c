#include "support.h"

#include "tensor/tensor.h"

static const Layout *layout(Context *cx, const char *sizes, const char *strides)
{
    Ints parsed = parse_ints(cx, sizes);

    return layout_new(cx, parsed, strides ? parse_ints(cx, strides).at : NULL);
}

#define assert_strides(layout, text) assert_string_equal(ints_shown(cx, layout_strides(layout)), text)

static void equal_layouts_are_one_object(Context *cx)
{
    assert_ptr_equal(layout(cx, "n, 3", NULL), layout(cx, "n, 3", "3, 1"));
    assert_ptr_not_equal(layout(cx, "n, 3", NULL), layout(cx, "n, 3", "1, n"));
}

static void channels_last_puts_the_channels_innermost(Context *cx)
{
    const Layout *packed = layout_in_format(cx, parse_ints(cx, "n, 3, h, w"), FORMAT_CHANNELS_LAST);

    assert_strides(packed, "[3*h*w, 1, 3*w, 3]");
    assert_true(layout_is_dense(cx, packed));
    assert_int_equal(layout_suggest_format(cx, packed), FORMAT_CHANNELS_LAST);
}

static void an_elementwise_result_follows_its_first_operand(Context *cx)
{
    const Layout *rows = layout(cx, "4, 5", NULL), *columns = layout(cx, "4, 5", "1, 8");

    assert_strides(layout_elementwise(cx, layout_sizes(rows), (const Layout *[]){columns, rows}, 2), "[1, 4]");
    assert_strides(layout_elementwise(cx, layout_sizes(rows), (const Layout *[]){rows, columns}, 2), "[5, 1]");
}

static void a_view_may_split_any_dimension(Context *cx)
{
    const Layout *transposed = layout(cx, "6, n", "1, 6");
    Ints split = parse_ints(cx, "2, 3, n");

    assert_shown(layout_viewable(cx, transposed, split), "True");
    assert_strides(layout_view(cx, transposed, split), "[3, 1, 6]");
}

static void a_view_merges_a_gap_only_at_size_one(Context *cx)
{
    assert_shown(layout_viewable(cx, layout(cx, "n, 3", "8, 1"), parse_ints(cx, "3*n")), "n == 1");
}

static void promotion_ranks_dimensioned_tensors_first(Context *cx)
{
    const Tensor *halves = tensor_new(cx, DTYPE_FLOAT16, CPU, layout(cx, "3", NULL));
    const Tensor *bytes = tensor_new(cx, DTYPE_UINT8, CPU, layout(cx, "3", NULL));
    const Tensor *scalar = tensor_new(cx, DTYPE_FLOAT64, CPU, layout(cx, "", NULL));

    assert_int_equal(tensor_result_type(cx, (const Tensor *[]){halves, scalar}, 2), DTYPE_FLOAT16);
    assert_int_equal(tensor_result_type(cx, (const Tensor *[]){bytes, scalar}, 2), DTYPE_FLOAT64);
    assert_int_equal(dtype_promote(DTYPE_UINT8, DTYPE_INT8), DTYPE_INT16);
}

RUN_TESTS(TEST(equal_layouts_are_one_object), TEST(channels_last_puts_the_channels_innermost),
          TEST(an_elementwise_result_follows_its_first_operand), TEST(a_view_may_split_any_dimension),
          TEST(a_view_merges_a_gap_only_at_size_one), TEST(promotion_ranks_dimensioned_tensors_first))
