#include "runnel/ops/compute/strided_copy.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "tests/ops/array/array_testing.h"

namespace runnel::test {
namespace {

using internal::CopyAxes;
using internal::CopyAxis;
using internal::StridedCopy;

// Copies one element at a time.
void NaiveCopy(absl::Span<const CopyAxis> axes, const Tensor& source, int64_t from,
               Tensor& destination, int64_t to) {
  if (axes.empty()) return CopyElement(source, from, destination, to);
  const absl::Span<const CopyAxis> inner = axes.subspan(1);
  for (int64_t i = 0; i < axes[0].size; ++i) {
    NaiveCopy(inner, source, from + i * axes[0].source_stride, destination,
              to + i * axes[0].destination_stride);
  }
}

// Compares a whole run, and one in three parts taken backwards, with the naive copy.
void ExpectNaiveResult(DataType type, const CopyAxes& axes, int64_t from, int64_t to,
                       int64_t elements) {
  const Tensor source = RandomTensor(type, {elements}, 1, 1, 120);
  Tensor want(type, {elements});
  NaiveCopy(axes, source, from, want, to);
  const StridedCopy copy(type, axes, from, to);
  const Tensor whole(type, {elements});
  copy(source.data(), whole.data());
  ExpectEqual(whole, want, Tolerance::kNone);
  const Tensor in_parts(type, {elements});
  for (int part = 2; part >= 0; --part) {
    copy.CopyTiles(source.data(), in_parts.data(), copy.tiles() * part / 3,
                   copy.tiles() * (part + 1) / 3);
  }
  ExpectEqual(in_parts, want, Tolerance::kNone);
}

class RandomLayouts {
 public:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  // Gives one side strides that may be permuted, spaced, reversed or zero. Returns its offset.
  int64_t Scramble(CopyAxes& axes, int64_t CopyAxis::* side, int64_t& elements) {
    std::vector<int> order(axes.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (Below(2) == 0) std::shuffle(order.begin(), order.end(), random_);
    int64_t stride = Below(6) == 0 ? 2 : 1;
    int64_t offset = 0;
    for (const int i : order) {
      const int64_t kind = Below(8);
      axes[i].*side = kind == 0 ? 0 : kind == 1 ? -stride : stride;
      if (kind == 1 && axes[i].size > 0) offset += (axes[i].size - 1) * stride;
      if (kind != 0) stride *= axes[i].size + (kind == 2);
    }
    elements = std::max(elements, stride);
    return offset;
  }

 private:
  std::mt19937_64 random_{7};
};

TEST(StridedCopyTest, EqualsANaiveCopyOnRandomLayouts) {
  RandomLayouts random;
  for (int round = 0; round < 1500; ++round) {
    SCOPED_TRACE(round);
    CopyAxes axes(random.Below(5));
    for (CopyAxis& axis : axes) axis.size = random.Below(axes.size() > 2 ? 6 : 24);
    int64_t elements = 1;
    const int64_t from = random.Scramble(axes, &CopyAxis::source_stride, elements);
    const int64_t to = random.Scramble(axes, &CopyAxis::destination_stride, elements);
    ExpectNaiveResult(kOneTypeOfEachSize[round % 5], axes, from, to, elements);
  }
}

TEST(StridedCopyTest, EqualsANaiveCopyAcrossTileEdges) {
  for (const DataType type : kOneTypeOfEachSize) {
    ExpectNaiveResult(type, {{17001, 1, 1}}, 1, 0, 17002);
    ExpectNaiveResult(type, {{17001, 0, 1}}, 1, 0, 17002);
    ExpectNaiveResult(type, {{17001, -1, 1}}, 17000, 0, 17002);
    ExpectNaiveResult(type, {{2, 5001, 5000}, {5000, 1, 1}}, 0, 0, 10002);
    for (const TensorShape& shape : {TensorShape{2, 131, 70}, {1, 3, 6001}, {1, 6001, 3}}) {
      for (const Dims& permutation : {Dims{0, 2, 1}, {1, 0, 2}, {2, 1, 0}}) {
        ExpectNaiveResult(type, internal::TranspositionAxes(shape, permutation), 0, 0,
                          shape.num_elements());
      }
    }
  }
}

TEST(StridedCopyTest, MovesRunsOfEveryLength) {
  for (int64_t run = 1; run <= 70; ++run) {
    ExpectNaiveResult(DT_UINT8, {{3, run + 1, run + 2}, {run, 1, 1}}, 0, 0, 3 * run + 6);
  }
}

TEST(StridedCopyTest, MergesAxesThatAreContiguousOnBothSides) {
  EXPECT_EQ(StridedCopy::Transpose(DT_FLOAT, {4, 1, 5}, {1, 0, 2}).contiguous_elements(), 20);
  EXPECT_EQ(StridedCopy::Transpose(DT_FLOAT, {4, 1, 5}, {2, 1, 0}).contiguous_elements(), 0);
}

}  // namespace
}  // namespace runnel::test
