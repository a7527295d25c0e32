// A reduction of elements that a source computes.

#include <cstring>

#include "gtest/gtest.h"
#include "runnel/ops/compute/reduction.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::internal {
namespace {

// Cuts each loop into ranges of three units, and does the last first.
class Splitter final : public RunEnvironment {
  int num_threads() const override { return 3; }
  void ParallelFor(int64_t count, double, LoopBody body) override {
    for (int64_t end = count; end > 0; end -= 3) body(std::max<int64_t>(end - 3, 0), end);
  }
  absl::Status CheckInterrupt() override { return absl::OkStatus(); }
};

void ExpectSameBits(ReductionKind kind, DataType type, const TensorShape& shape, const Dims& axes) {
  SCOPED_TRACE(Text(type, shape, " over ", axes));
  const Tensor x = test::RandomTensor(type, shape, 1, 0, type == DT_BOOL ? 2 : 99);
  TensorShape kept = shape;
  for (const int64_t axis : axes) kept.set_dim(static_cast<int>(axis), 1);
  const Reduction reduction(kind, type, shape, axes);
  Tensor scratch(DT_UINT8, {static_cast<int64_t>(reduction.scratch_bytes())});
  Tensor wanted(type, kept), got(type, kept);
  reduction.Run(KernelContext({.environment = &RunEnvironment::Serial()}), x.data(), wanted.data(),
                scratch.data());

  const int64_t bytes = DataTypeSize(type);
  int64_t calls = 0, elements = 0;
  const auto read = [&](int64_t first, int64_t count, void* buffer) -> const void* {
    EXPECT_TRUE(count > 0 && count * bytes <= ElementSource::kMaxBytes) << count;
    elements += count;
    const char* stored = static_cast<const char*>(x.data()) + first * bytes;
    return ++calls % 3 == 0 ? stored : std::memcpy(buffer, stored, count * bytes);
  };
  Splitter splitter;
  reduction.Run(KernelContext({.environment = &splitter}), ElementSource{read, 1}, got.data(),
                scratch.data());
  EXPECT_EQ(elements, shape.num_elements());
  test::ExpectEqual(got, wanted, test::Tolerance::kNone);
}

TEST(ReductionSourceTest, GivesTheBitsOfStoredElementsAndReadsEachOnce) {
  const std::pair<TensorShape, Dims> cases[] = {
      {{20001}, {0}},       {{3, 9001}, {1}},  {{70, 130}, {1}}, {{3001, 3}, {1}},
      {{12003, 3}, {0}},    {{1100, 33}, {0}}, {{21, 512}, {0}}, {{139, 515}, {0}},
      {{9, 5, 41}, {0, 2}}, {{50, 7, 3}, {1}}, {{5, 1}, {1}},    {{0, 4}, {0}}};
  for (const auto& [shape, axes] : cases) {
    ExpectSameBits(ReductionKind::kSum, DT_FLOAT, shape, axes);
    ExpectSameBits(ReductionKind::kMeanSquare, DT_DOUBLE, shape, axes);
    ExpectSameBits(ReductionKind::kMean, DT_INT32, shape, axes);
    ExpectSameBits(ReductionKind::kMin, DT_BOOL, shape, axes);
  }
}

}  // namespace
}  // namespace runnel::internal
