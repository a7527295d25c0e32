// Reductions large enough to be cut into blocks and shared by threads, against plain loops. The
// elements are small whole numbers, whose sums are exact in any order.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/test_tensors.h"
#include "tests/ops/kernel/on_threads.h"

namespace runnel::test {
namespace {

Tensor Whole(DataType type, const TensorShape& shape, double low, double high, int seed = 1) {
  return *RunOp("Cast", {RandomTensor(DT_INT64, shape, seed, low, high)}, {{"DstT", type}});
}

TEST(DividedReductionTest, CumsumRunsAlongRowsAndColumnsInEachDirection) {
  for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_INT16, DT_COMPLEX64, DT_COMPLEX128}) {
    for (const auto& [outer, length, inner] :
         {std::array{37, 301, 1}, {1001, 3, 1}, {2, 1100, 1}, {2, 19, 300}}) {
      const Tensor x = Whole(type, {outer, length, inner}, -9, 10);
      const Numbers values = NumbersIn(x);
      for (const bool flag : {false, true}) {
        Numbers wanted = values;
        for (int line = 0; line < outer * inner; ++line) {
          double total = 0;
          for (int i = 0; i < length; ++i) {
            const int at =
                (line / inner * length + (flag ? length - 1 - i : i)) * inner + line % inner;
            total += values[at];
            wanted[at] = flag ? total - values[at] : total;
          }
        }
        EXPECT_TRUE(
            Holds(RunOnThreads("Cumsum", {x, Tensor(1)}, {{"reverse", flag}, {"exclusive", flag}}),
                  wanted))
            << length;
      }
    }
  }
}

TEST(DividedReductionTest, ArgMinFindsTheFirstOnLongAndShortAxes) {
  for (const auto& [outer, length, inner] :
       {std::array{2, 40000, 1}, {1, 17000, 3}, {3000, 5, 1}, {2, 9, 300}}) {
    const Tensor x = Whole(DT_DOUBLE, {outer, length, inner}, 0, 20000);
    const Numbers values = NumbersIn(x);
    Numbers wanted(outer * inner);
    for (int line = 0; line < outer * inner; ++line) {
      const double* first = &values[line / inner * length * inner + line % inner];
      for (int i = 0; i < length; ++i) {
        if (first[i * inner] < first[static_cast<int>(wanted[line]) * inner]) wanted[line] = i;
      }
    }
    EXPECT_TRUE(Holds(RunOnThreads("ArgMin", {x, Tensor(1)}), wanted)) << length;
  }
}

void ExpectTopKIsAStableSort(const Tensor& x) {
  const Numbers values = NumbersIn(x);
  const int columns = static_cast<int>(x.dim_size(1));
  std::vector<Numbers> orders(x.dim_size(0), Numbers(columns));
  for (size_t r = 0; r < orders.size(); ++r) {
    const double* row = &values[r * columns];
    std::iota(orders[r].begin(), orders[r].end(), 0);
    const auto above = [&](int a, int b) { return !std::isnan(row[b]) && !(row[a] <= row[b]); };
    std::sort(orders[r].begin(), orders[r].end(),
              [&](int a, int b) { return a < b ? !above(b, a) : above(a, b); });
  }
  for (const int k : {1, 3, 9, 200, 300, columns}) {
    if (k > columns) continue;
    Numbers wanted;
    for (const Numbers& order : orders)
      wanted.insert(wanted.end(), order.begin(), order.begin() + k);
    EXPECT_TRUE(Holds(RunOnThreads("TopKV2", {x, Tensor(k)}), wanted, 1)) << k;
  }
}

TEST(DividedReductionTest, TopKEqualsAStableSort) {
  const TensorShape shape = {2, 5003};
  for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_INT8, DT_INT32, DT_INT64}) {
    SCOPED_TRACE(internal::Text(type));
    ExpectTopKIsAStableSort(RandomTensor(type, shape, 1, -100, 100));
  }
  ExpectTopKIsAStableSort(IotaTensor(DT_UINT16, shape));
  ExpectTopKIsAStableSort(Tensor(DT_FLOAT, shape));
  // Keys that agree in many high bits, beside a few far away.
  Tensor close = RandomTensor(DT_DOUBLE, shape, 1, 1, 1 + 1e-9);
  for (const int i : {3, 4000, 4999}) close.flat<double>()(i) = NAN;
  close.flat<double>()(7) = close.flat<double>()(6000) = -INFINITY;
  ExpectTopKIsAStableSort(close);
  for (const int columns : {10, 40}) {
    Tensor short_rows = Whole(DT_FLOAT, {600, columns}, 0, 9);
    for (const int i : {13, 15, 5999}) short_rows.flat<float>()(i) = NAN;
    ExpectTopKIsAStableSort(short_rows);
  }
}

TEST(DividedReductionTest, SegmentSumsAddEachRowToItsSegment) {
  constexpr int kRows = 2000, kSegments = 90;
  for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_INT32}) {
    for (const int width : {1, 21}) {
      const Tensor x = Whole(type, {kRows, width}, -9, 10),
                   picks = Whole(DT_INT64, {kRows}, 0, kRows, 2);
      Tensor ids = Whole(DT_INT32, {kRows}, -300, kSegments, 3);
      const auto sums = [&](bool picked) {
        const Numbers values = NumbersIn(x);
        Numbers wanted(kSegments * width);
        for (int i = 0; i < kRows; ++i) {
          const int64_t row = picked ? picks.flat<int64_t>()(i) : i, id = ids.flat<int32_t>()(i);
          for (int c = 0; id >= 0 && c < width; ++c)
            wanted[id * width + c] += values[row * width + c];
        }
        return wanted;
      };
      EXPECT_TRUE(
          Holds(RunOnThreads("UnsortedSegmentSum", {x, ids, Tensor(kSegments)}), sums(false)));
      for (int32_t& id : ids.flat<int32_t>()) id = id < 0 ? kSegments - 1 : id;
      std::ranges::sort(ids.flat<int32_t>());
      EXPECT_TRUE(Holds(RunOnThreads("SegmentSum", {x, ids}), sums(false)));
      EXPECT_TRUE(Holds(RunOnThreads("SparseSegmentSum", {x, picks, ids}), sums(true)));
      const Tensor few = *RunOp("FloorDiv", {IotaTensor(DT_INT32, {kRows}), Tensor(2)});
      const Tensor pairs = *RunOp("Reshape", {x, AsTensor<int32_t>({-1, 2, width})});
      for (const std::string op : {"Sum", "Mean", "Max"}) {
        ExpectEqual(RunOnThreads("Segment" + op, {x, few})[0], RunOp(op, {pairs, Tensor(1)}));
      }
      ids.flat<int32_t>()(1000) = 0;
      RUNNEL_EXPECT_ERROR(RunOp("SegmentSum", {x, ids}), "segment_ids[1000] is 0 after 89");
    }
  }
}

TEST(DividedReductionTest, BincountAddsThePartsOfALongRow) {
  Tensor values = Whole(DT_INT32, {2, 70001}, 0, 60);
  const Tensor weights = Whole(DT_FLOAT, values.shape(), -9, 10, 2);
  Numbers counts(100), sums(100);
  for (int i = 0; i < values.NumElements(); ++i) {
    const int value = values.flat<int32_t>()(i);
    if (value >= 50) continue;
    ++counts[i / 70001 * 50 + value];
    sums[i / 70001 * 50 + value] += weights.flat<float>()(i);
  }
  EXPECT_TRUE(
      Holds(RunOnThreads("DenseBincount", {values, Tensor(50), Tensor(DT_FLOAT, {0})}), counts));
  EXPECT_TRUE(Holds(RunOnThreads("DenseBincount", {values, Tensor(50), weights}), sums));
  values.flat<int32_t>()(99999) = -2;
  RUNNEL_EXPECT_ERROR(RunOp("DenseBincount", {values, Tensor(50), weights}),
                      "-2 at position 99999");
}

TEST(DividedReductionTest, TheSparseProductAddsEveryEntry) {
  constexpr int kEntries = 3001, kSide = 40, kColumns = 27;
  Tensor indices = Whole(DT_INT64, {kEntries, 2}, 0, kSide);
  for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_INT32, DT_COMPLEX64, DT_COMPLEX128}) {
    for (const bool adjoint : {false, true}) {
      const Tensor a = Whole(type, {kEntries}, -9, 10, 2);
      const Tensor b = Whole(
          type, adjoint ? TensorShape{kColumns, kSide} : TensorShape{kSide, kColumns}, -9, 10, 3);
      const Numbers scales = NumbersIn(a), dense = NumbersIn(b);
      Numbers wanted(kSide * kColumns);
      for (int i = 0; i < kEntries; ++i) {
        const int64_t row = indices.flat<int64_t>()(2 * i + adjoint),
                      k = indices.flat<int64_t>()(2 * i + !adjoint);
        for (int c = 0; c < kColumns; ++c)
          wanted[row * kColumns + c] +=
              scales[i] * dense[adjoint ? c * kSide + k : k * kColumns + c];
      }
      EXPECT_TRUE(Holds(RunOnThreads("SparseTensorDenseMatMul",
                                     {indices, a, AsTensor<int64_t>({kSide, kSide}), b},
                                     {{"adjoint_a", adjoint}, {"adjoint_b", adjoint}}),
                        wanted));
    }
  }
  for (const int at : {5, 2 * kEntries - 2}) {
    const int64_t old = std::exchange(indices.flat<int64_t>()(at), at == 5 ? -1 : kSide);
    RUNNEL_EXPECT_ERROR(RunOp("SparseTensorDenseMatMul",
                              {indices, Tensor(DT_FLOAT, {kEntries}),
                               AsTensor<int64_t>({kSide, kSide}), Tensor(DT_FLOAT, {kSide, 1})}),
                        internal::Text("(entry ", at / 2, ")"));
    indices.flat<int64_t>()(at) = old;
  }
}

TEST(DividedReductionTest, BothCrossEntropiesFollowFromLogSoftmax) {
  for (const DataType type : {DT_FLOAT, DT_DOUBLE}) {
    for (const auto& [rows, classes] : {std::pair{1500, 3}, {50, 100}, {2, 17000}}) {
      // Some probabilities underflow.
      const Tensor x = RandomTensor(type, {rows, classes}, 1, 0, classes == 3 ? 1000 : 9);
      const Tensor labels = Whole(DT_INT32, {rows}, 0, classes);
      const Tensor hot = *RunOp(
          "OneHot", {labels, Tensor(classes), TensorOf(type, {}, {1}), TensorOf(type, {}, {0})});
      const Tensor losses =
          *RunOp("Neg", {*RunOp("GatherV2", {*RunOp("LogSoftmax", {x}), labels, Tensor(1)},
                                {{"batch_dims", 1}})});
      const Tensor gradients = *RunOp("Sub", {*RunOp("Softmax", {x}), hot});
      const double tolerance = type == DT_FLOAT ? 5e-7 : 1e-15;
      for (const auto& got : {RunOnThreads("SparseSoftmaxCrossEntropyWithLogits", {x, labels}),
                              RunOnThreads("SoftmaxCrossEntropyWithLogits", {x, hot})}) {
        ExpectClose(got[0], losses, tolerance, tolerance);
        ExpectEqual(got[1], gradients, Tolerance::kNone);
      }
    }
  }
}

}  // namespace
}  // namespace runnel::test
