// Moves and searches large enough to be cut into blocks and shared by threads, against plain loops.

#include <algorithm>
#include <cmath>
#include <map>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/test_tensors.h"
#include "tests/ops/kernel/on_threads.h"

namespace runnel::test {
namespace {

TEST(DividedMoveTest, PackAndUnpackInterleaveOnTheLastAxis) {
  for (const DataType type : {DT_UINT8, DT_INT16, DT_FLOAT, DT_INT64}) {
    for (const int count : {2, 3, 4, 5, 17}) {
      const Tensor x = RandomTensor(type, {count == 3 ? 20001 : 301, count}, 1, 0, 200);
      const std::vector<Tensor> parts = RunOnThreads("Unpack", {x}, {{"axis", 1}, {"num", count}});
      const Numbers values = NumbersIn(x);
      for (int part = 0; part < count; ++part) {
        Numbers wanted;
        for (size_t i = part; i < values.size(); i += count) wanted.push_back(values[i]);
        EXPECT_TRUE(Holds(parts, wanted, part));
      }
      EXPECT_TRUE(Holds(RunOnThreads("Pack", parts, {{"axis", 1}}), values));
    }
  }
}

TEST(DividedMoveTest, GatherNdAndScatterNdFollowTuplesOfEachLength) {
  constexpr int kTuples = 9001;
  const Tensor x = IotaTensor(DT_FLOAT, {7, 7, 7, 7});
  for (const int depth : {1, 2, 3, 4}) {
    const int tuples = depth == 1 ? 600 : kTuples, run = static_cast<int>(std::pow(7, 4 - depth));
    Tensor indices = RandomTensor(DT_INT32, {tuples, depth}, 1, 0, 7);
    Numbers gathered, scattered(x.NumElements());
    for (int i = 0; i < tuples; ++i) {
      int position = 0;
      for (int d = 0; d < depth; ++d)
        position = position * 7 + indices.flat<int32_t>()(i * depth + d);
      for (int at = position * run; at < (position + 1) * run; ++at)
        scattered[at] += gathered.emplace_back(at);
    }
    const std::vector<Tensor> slices = RunOnThreads("GatherNd", {x, indices});
    EXPECT_TRUE(Holds(slices, gathered));
    EXPECT_TRUE(
        Holds(RunOnThreads("ScatterNd", {indices, slices[0], AsTensor<int32_t>({7, 7, 7, 7})}),
              scattered));
    indices.flat<int32_t>()(555 * depth) = indices.flat<int32_t>()(599 * depth) = 7;
    RUNNEL_EXPECT_ERROR(RunOp("GatherNd", {x, indices}), "indices[555]");
  }
}

TEST(DividedMoveTest, StitchUndoesPartition) {
  constexpr int kRows = 5001;
  const Tensor x = IotaTensor(DT_INT32, {kRows, 9}),
               labels = RandomTensor(DT_INT32, {kRows}, 1, 1, 4);
  std::vector<Tensor> inputs = RunOnThreads(
      "DynamicPartition", {IotaTensor(DT_INT32, {kRows}), labels}, {{"num_partitions", 5}});
  for (const Tensor& part : RunOnThreads("DynamicPartition", {x, labels}, {{"num_partitions", 5}}))
    inputs.push_back(part);
  EXPECT_TRUE(Holds(RunOnThreads("DynamicStitch", inputs), NumbersIn(x)));
}

TEST(DividedMoveTest, WhereListsCoordinatesInOrder) {
  for (const TensorShape& shape : {TensorShape{50001}, {300, 31}, {3, 2000, 2}, {9, 1, 2, 500}}) {
    for (const double high : {1.02, 2.0}) {
      const Tensor x = RandomTensor(DT_INT16, shape, 1, 0, high);
      Numbers wanted;
      for (int64_t i = 0; i < shape.num_elements(); ++i) {
        for (int d = 0; x.flat<int16_t>()(i) != 0 && d < shape.rank(); ++d)
          wanted.push_back(i / shape.Count(d + 1) % shape.dim(d));
      }
      EXPECT_TRUE(Holds(RunOnThreads("Where", {x}), wanted));
    }
  }
}

TEST(DividedMoveTest, BoundsEqualThoseOfTheStandardSearches) {
  for (const auto& [length, count] :
       {std::pair{0, 9}, {1, 3}, {64, 1}, {100, 3001}, {5000, 9001}}) {
    Tensor rows = RandomTensor(DT_INT32, {2, length}, 1, 0, 3000);
    const Tensor values = RandomTensor(DT_INT32, {2, count}, 2, -9, 3009);
    Numbers lower, upper;
    for (int r = 0; r < 2; ++r) {
      int32_t* row = rows.flat<int32_t>().data() + r * length;
      std::sort(row, row + length);
      for (int i = 0; i < count; ++i) {
        const auto [first, last] =
            std::equal_range(row, row + length, values.flat<int32_t>()(r * count + i));
        lower.push_back(first - row);
        upper.push_back(last - row);
      }
    }
    EXPECT_TRUE(Holds(RunOnThreads("LowerBound", {rows, values}), lower)) << length;
    EXPECT_TRUE(Holds(RunOnThreads("UpperBound", {rows, values}), upper)) << length;
  }
}

TEST(DividedMoveTest, ABoundIsTheSameAmongManyValuesAsAloneEvenWithNan) {
  const Numbers special = {-INFINITY, -1, NAN, -0.0, 0, 1, INFINITY, NAN};
  Numbers repeated;
  for (int i = 0; i < 20; ++i) repeated.insert(repeated.end(), special.begin(), special.end());
  for (const DataType type : {DT_FLOAT, DT_DOUBLE}) {
    for (const char* op : {"LowerBound", "UpperBound"}) {
      const Tensor row = TensorOf(type, {1, 8}, special);
      const Numbers many = NumbersIn(*RunOp(op, {row, TensorOf(type, {1, 160}, repeated)}));
      for (int i = 0; i < 8; ++i) {
        EXPECT_EQ(NumbersIn(*RunOp(op, {row, TensorOf(type, {1, 1}, {special[i]})}))[0], many[i])
            << op << i;
      }
    }
  }
}

TEST(DividedMoveTest, UniqueAndListDiffNumberCloseAndScatteredValues) {
  const Tensor close = RandomTensor(DT_INT64, {6001}, 1, -2000, 2000);
  const Tensor scattered = *RunOp("Mul", {close, Tensor(int64_t{1} << 33)});
  for (const Tensor& x : {close, scattered, *RunOp("Cast", {close}, {{"DstT", DT_FLOAT}}),
                          RandomTensor(DT_INT8, {999}, 1, -128, 128)}) {
    const Numbers values = NumbersIn(x);
    std::map<double, size_t> seen;
    size_t in_start = 0;
    Numbers distinct, numbers, missing;
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t number = seen.emplace(values[i], seen.size()).first->second;
      if (number == distinct.size()) distinct.push_back(values[i]);
      numbers.push_back(number);
      if (i < 600) in_start = seen.size();
      if (number >= in_start) missing.push_back(values[i]);
    }
    const std::vector<Tensor> outputs = RunOnThreads("Unique", {x});
    EXPECT_TRUE(Holds(outputs, distinct) && Holds(outputs, numbers, 1));
    const Tensor start = *RunOp("Slice", {x, AsTensor<int32_t>({0}), AsTensor<int32_t>({600})});
    EXPECT_TRUE(Holds(RunOnThreads("ListDiff", {x, start}), missing));
  }
}

}  // namespace
}  // namespace runnel::test
