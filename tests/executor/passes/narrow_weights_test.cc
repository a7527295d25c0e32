// Large constants in half and bfloat16 get no float copy that the float32 graph would not have.

#include <functional>

#include "runnel/base/memory_budget.h"
#include "runnel/executor/program.h"
#include "runnel/ops/custom/op_kernel.h"
#include "runnel/ops/custom/register_op.h"
#include "runnel/simd/cpu/targets.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

constexpr int kSide = 160;
constexpr size_t kWideBytes = kSide * kSide * sizeof(float);

// Hands on its first input, so that a test sees what it was given.
struct FirstInputOp : OpKernel {
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override { context->set_output(0, context->input(0)); }
};
REGISTER_OP("SparseSegmentSumOfRows")
    .Input("grad: float")
    .Input("indices: int32")
    .Output("y: float");
REGISTER_KERNEL_BUILDER(Name("SparseSegmentSumOfRows").Device(DEVICE_CPU), FirstInputOp);

class NarrowWeightsTest : public ::testing::TestWithParam<DataType> {
 protected:
  using Build = std::function<Endpoint(Endpoint x)>;

  Tensor Random(const TensorShape& shape) {
    return RandomTensor(GetParam(), shape, ++seed_, -0.25, 0.25);
  }
  Endpoint Cast(Endpoint x, DataType type) { return g_.Add("Cast", {x}, {{"DstT", type}}); }
  Endpoint Weights() { return g_.Const(Random({kSide, kSide})); }

  // Runs `build` on batches of each size, and expects the values of the graph as it is written.
  // Returns the bytes that the session then holds besides the graph's own constants.
  size_t BytesHeld(Dims shape, const std::vector<int>& batches, const Build& build,
                   double tolerance = 0) {
    shape[0] = batches.size() == 1 ? batches[0] : -1;
    const Endpoint x =
        g_.Add("Placeholder", {}, {{"dtype", GetParam()}, {"shape", PartialShape(shape)}});
    const Endpoint y = build(x);
    const auto runtime =
        std::make_shared<internal::Runtime>(SessionOptions{.memory_limit = size_t{1} << 30});
    const auto program = internal::Program::Extract(runtime, *g_.graph(), {x}, {y}, {}).value();
    {
      const internal::MemoryBudget::Scope scope(runtime->budget.get());
      RUNNEL_EXPECT_OK(program->Compile());
    }
    Session plain(g_.graph(), {.optimize = false});
    for (const int batch : batches) {
      shape[0] = batch;
      const Tensor feed = Random(TensorShape(shape));
      std::vector<Tensor> got, want;
      RUNNEL_EXPECT_OK(program->Run({feed}, &got, {}, nullptr));
      RUNNEL_EXPECT_OK(plain.Run({{x.name(), feed}}, {y.name()}, {}, &want));
      ExpectClose(want.at(0), got.at(0), tolerance, 0);
    }
    return runtime->budget->used();
  }

  TestGraph g_;
  uint64_t seed_ = 0;
};

TEST_P(NarrowWeightsTest, AProductKeepsOnlyThePackedCopyWhateverTheBatchSizes) {
  for (const std::vector<int>& batches : {std::vector{3}, {3, 1, 9, 3}}) {
    const size_t bytes = BytesHeld({0, kSide}, batches, [&](Endpoint x) {
      return g_.Add("MatMul", {g_.Add("MatMul", {x, Weights()}), Weights()});
    });
    const bool stays_narrow =
        GetParam() == DT_BFLOAT16 && internal::simd::Uses(internal::simd::kAvx512Bf16);
    const size_t packed = stays_narrow ? kWideBytes / 2 : kWideBytes;
    EXPECT_GE(bytes, 2 * packed);
    EXPECT_LT(bytes, 3 * packed);
  }
}

TEST_P(NarrowWeightsTest, AConvolutionKeepsOnlyThePackedCopy) {
  const size_t bytes = BytesHeld({0, 2, 2, kSide}, {1, 2, 3}, [&](Endpoint x) {
    return g_.Add("Conv2D", {x, g_.Const(Random({1, 1, kSide, kSide}))},
                  {{"strides", std::vector<int64_t>{1, 1, 1, 1}}, {"padding", "SAME"}});
  });
  EXPECT_LT(bytes, 1.5 * kWideBytes);
}

TEST_P(NarrowWeightsTest, PlansShareOneFloatCopyOfWeightsThatAreNotPacked) {
  const auto bytes = [&](const std::vector<int>& batches) {
    return BytesHeld({0, 1, 1, kSide * kSide}, batches, [&](Endpoint x) {
      return g_.Add("DepthwiseConv2dNative", {x, g_.Const(Random({1, 1, kSide * kSide, 1}))},
                    {{"strides", std::vector<int64_t>{1, 1, 1, 1}}, {"padding", "SAME"}});
    });
  };
  EXPECT_LT(bytes({3, 2, 1}), bytes({3}) + kWideBytes / 2);
}

TEST_P(NarrowWeightsTest, LayersOfEveryShapeGiveThePlainValuesInLaterPlansToo) {
  for (const Dims& shape : {Dims{kSide, kSide}, {1 << 14, 1}, {1 << 12, 5}, {2, 1 << 13}}) {
    for (const bool transposed : {false, true}) {
      BytesHeld({0, shape[transposed]}, {2, 1, 20}, [&](Endpoint x) {
        return g_.Add("MatMul", {x, g_.Const(Random(TensorShape(shape)))},
                      {{"transpose_b", transposed}});
      });
    }
  }
  const auto convolve = [&](Endpoint x) {
    return g_.Add("Conv2D", {x, g_.Const(Random({3, 3, 48, 48}))},
                  {{"strides", std::vector<int64_t>{1, 1, 1, 1}}, {"padding", "SAME"}});
  };
  // Winograd's sums may round to the next bfloat16, and none of them reaches 4.
  BytesHeld({0, 16, 16, 48}, {1, 2}, convolve, 0x1p-6);
}

TEST_P(NarrowWeightsTest, AFloatLayerWithNarrowWeightsStillAbsorbsWhatFollows) {
  const Endpoint product = g_.Add("MatMul", {g_.Feed({4, kSide}), Cast(Weights(), DT_FLOAT)});
  g_.ExpectRewrite({g_.Add("Relu", {g_.Add("Mul", {product, g_.Weights({kSide}, 2, 3)})})},
                   "_FusedMatMul");
}

TEST_P(NarrowWeightsTest, AProductOfConstantsIsStillFolded) {
  g_.ExpectRewrite({g_.Add("MatMul", {g_.Const(Random({4, kSide})), Weights()})}, "", 0);
}

TEST_P(NarrowWeightsTest, OnlyThePartOfATableThatIsTakenIsCast) {
  const Endpoint table = Cast(g_.Feed(Random({kSide, kSide})), DT_FLOAT);
  const Endpoint rows = g_.Feed(AsTensor<int32_t>({7, 0, 7}));
  g_.ExpectRewrite({g_.Add("GatherV2", {table, rows, g_.Const(Tensor(0))})}, "GatherV2 Cast", 0);
  g_.ExpectRewrite({g_.Add("Slice", {table, g_.Ints({1, 2}), g_.Ints({3, 4})})}, "Slice Cast", 0);
}

TEST_P(NarrowWeightsTest, AnEmbeddingBagWidensOnlyTheRowsThatItReads) {
  const auto bag = [&](Endpoint table) {
    return g_.Add("SparseSegmentMean",
                  {table, g_.Feed(AsTensor<int32_t>({7, 0, 7})), g_.Ints({0, 0, 2})});
  };
  g_.ExpectRewrite({bag(Weights())}, "Gather Cast SparseSegmentMean Cast", 0);
  g_.ExpectRewrite({bag(Cast(Weights(), DT_FLOAT))}, "Gather Cast SparseSegmentMean", 0);
}

TEST_P(NarrowWeightsTest, ACustomOpWithALikeNameGetsItsWholeInput) {
  const Endpoint table = Cast(g_.Feed(Random({kSide, kSide})), DT_FLOAT);
  g_.ExpectRewrite({g_.Add("SparseSegmentSumOfRows", {table, g_.Ints({7, 0, 7})})},
                   "Cast SparseSegmentSumOfRows", 0);
}

INSTANTIATE_TEST_SUITE_P(Types, NarrowWeightsTest, ::testing::Values(DT_HALF, DT_BFLOAT16));

}  // namespace
}  // namespace runnel::test
