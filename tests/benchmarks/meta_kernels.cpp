// Times libtorch's Meta kernels in their fastest form, as direct C++ calls. For each it prints the nanoseconds
// and the same call as FX text, where x, y, m and rows are as in Operands.
#include <ATen/core/Tensor.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/add.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/bmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gather.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/gt.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/permute.h>
#include <ATen/ops/slice.h>
#include <ATen/ops/sum.h>

#include <chrono>
#include <cstdio>
#include <vector>

namespace
{

constexpr int N_SHAPES = 50, N_ROUNDS = 20, N_TRIES = 20;

struct Operands {
    at::Tensor x, y, m, rows;
};

template <typename Call> void measure(const std::vector<Operands> &all, const char *text, Call call)
{
    std::chrono::duration<double, std::nano> least = std::chrono::hours(1);

    for (int attempt = 0; attempt < N_TRIES; attempt++) {
        auto start = std::chrono::steady_clock::now();
        for (int round = 0; round < N_ROUNDS; round++)
            for (const Operands &operands : all)
                call(operands);
        least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
    }
    std::printf("%.0f %s\n", least.count() / (N_SHAPES * N_ROUNDS), text);
}

} // namespace

#define MEASURE(text, expression) \
    measure(all, text, [](const Operands &operands) { \
        [[maybe_unused]] const auto &[x, y, m, rows] = operands; \
        return expression; \
    })

int main()
{
    c10::InferenceMode without_autograd;
    at::TensorOptions meta = at::device(at::kMeta);
    std::vector<Operands> all;

    for (int64_t n = 2; n < 2 + N_SHAPES; n++)
        all.push_back({at::empty({4, n, 64}, meta), at::empty({4, 64, n}, meta), at::empty({n, n}, meta),
                       at::empty({4, n, 1}, meta.dtype(at::kLong))});
    MEASURE("add.Tensor({x}, {x})", at::add(x, x));
    MEASURE("mul.Tensor({x}, {rows})", at::mul(x, rows));
    MEASURE("gelu.default({x})", at::gelu(x));
    MEASURE("gt.Scalar({x}, 0)", at::gt(x, 0));
    MEASURE("mm.default({m}, {m})", at::mm(m, m));
    MEASURE("addmm.default({m}, {m}, {m})", at::addmm(m, m, m));
    MEASURE("bmm.default({x}, {y})", at::bmm(x, y));
    MEASURE("sum.dim_IntList({x}, [1])", at::sum(x, at::IntArrayRef{1}));
    MEASURE("_softmax.default({x}, -1, False)", at::_softmax(x, -1, false));
    MEASURE("cat.default([{x}, {x}], 1)", at::cat({x, x}, 1));
    MEASURE("gather.default({x}, 2, {rows})", at::gather(x, 2, rows));
    MEASURE("avg_pool2d.default({x}, [2, 2])", at::avg_pool2d(x, {2, 2}));
    MEASURE("view.default({x}, [-1, 64])", x.view({-1, 64}));
    MEASURE("permute.default({x}, [2, 0, 1])", at::permute(x, {2, 0, 1}));
    MEASURE("slice.Tensor({x}, 2, 8, 40)", at::slice(x, 2, 8, 40));
    MEASURE("expand.default({rows}, [-1, -1, 64])", rows.expand({-1, -1, 64}));
}
