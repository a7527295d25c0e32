// The ops that only move elements, on every type.

#include "tests/ops/array/array_testing.h"

namespace runnel::test {
namespace {

// The type is a value here, since a test that is compiled for each of them would be slow to build.
class EveryTypeTest : public ::testing::TestWithParam<DataType> {
 protected:
  // 1, 2, 3 and so on.
  static Tensor X(const TensorShape& shape) { return IotaTensor(GetParam(), shape, 1); }
  // Here 0 is the type's own zero, which for strings is the empty one.
  static Tensor Values(const TensorShape& shape, absl::Span<const double> values) {
    const Tensor all = TensorOf(GetParam(), shape, values);
    Tensor result(GetParam(), shape);
    for (int i = 0; i < std::ssize(values); ++i) {
      if (values[i] != 0) CopyElement(all, i, result, i);
    }
    return result;
  }
  static void Expect(const absl::StatusOr<Tensor>& got, const TensorShape& shape,
                     absl::Span<const double> values,
                     std::source_location where = std::source_location::current()) {
    ExpectEqual(got, Values(shape, values), Tolerance::kNone, where);
  }
};

INSTANTIATE_TEST_SUITE_P(Types, EveryTypeTest,
                         ::testing::Values(DT_FLOAT, DT_DOUBLE, DT_HALF, DT_BFLOAT16, DT_INT8,
                                           DT_INT16, DT_INT32, DT_INT64, DT_UINT8, DT_UINT16,
                                           DT_UINT32, DT_UINT64, DT_BOOL, DT_COMPLEX64,
                                           DT_COMPLEX128, DT_STRING),
                         [](const auto& info) { return DataTypeString(info.param); });

TEST_P(EveryTypeTest, UnpackCutsAndPackJoinsOnEveryAxis) {
  const Tensor x = RandomTensor(GetParam(), {2, 3, 4}, 1, 0, 100);
  for (int axis = -3; axis < 3; ++axis) {
    const int64_t count = x.shape().dim(axis);
    const int64_t inner = x.shape().Count((axis + 3) % 3 + 1);
    RUNNEL_ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> parts,
                                RunOpOutputs("Unpack", {x}, {{"num", count}, {"axis", axis}}));
    TensorShape shape = x.shape();
    shape.RemoveDim(axis);
    for (int part = 0; part < count; ++part) {
      Tensor want(GetParam(), shape);
      for (int i = 0; i < want.NumElements(); ++i) {
        CopyElement(x, (i / inner * count + part) * inner + i % inner, want, i);
      }
      ExpectEqual(parts[part], want);
    }
    ExpectEqual(RunOp("Pack", parts, {{"axis", axis}}), x);
  }
}

TEST_P(EveryTypeTest, ConcatAndSplit) {
  Expect(RunOp("ConcatV2", {X({2, 1}), X({2, 0}), X({2, 2}), Int(-1)}), {2, 3}, {1, 1, 2, 2, 3, 4});
  Expect(RunOp("Concat", {Int(0), X({1}), X({2})}), {3}, {1, 1, 2});
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      auto parts,
      RunOpOutputs("SplitV", {X({2, 3}), Longs({1, 0, -1}), Int(1)}, {{"num_split", 3}}));
  Expect(parts[0], {2, 1}, {1, 4});
  Expect(parts[1], {2, 0}, {});
  Expect(parts[2], {2, 2}, {2, 3, 5, 6});
  Expect(RunOp("Split", {Int(1), X({2, 4})}, {{"num_split", 2}}), {2, 2}, {1, 2, 5, 6});
}

TEST_P(EveryTypeTest, MatrixDiagWorksOnBatches) {
  Expect(RunOp("MatrixDiag", {X({3})}), {3, 3}, {1, 0, 0, 0, 2, 0, 0, 0, 3});
  Expect(RunOp("MatrixDiag", {X({2, 2})}), {2, 2, 2}, {1, 0, 0, 2, 3, 0, 0, 4});
}

TEST_P(EveryTypeTest, BandsAreAlignedAsAsked) {
  const Tensor k = Ints({-1, 1});
  const Tensor pad = Values({}, {9});
  Expect(RunOp("MatrixDiagPartV2", {X({2, 2}), k, pad}), {3, 2}, {2, 9, 1, 4, 3, 9});
  Expect(RunOp("MatrixDiagPartV3", {X({2, 2}), k, pad}), {3, 2}, {9, 2, 1, 4, 3, 9});
  Expect(RunOp("MatrixSetDiagV3", {X({2, 2}), X({3, 2}), k}, {{"align", "LEFT_RIGHT"}}), {2, 2},
         {3, 1, 6, 4});
  Expect(RunOp("MatrixDiagV3", {X({2}), Int(1), Int(2), Int(-1), pad}), {2, 3}, {9, 1, 9, 9, 9, 2});
  Expect(RunOp("MatrixDiagPart", {X({2, 3})}), {2}, {1, 5});
  Expect(RunOp("MatrixSetDiag", {X({2, 3}), X({2})}), {2, 3}, {1, 2, 3, 4, 2, 6});
  Expect(RunOp("MatrixBandPart", {X({4, 2}), Int(1), Int(0)}), {4, 2}, {1, 0, 3, 4, 0, 6, 0, 0});
}

TEST_P(EveryTypeTest, DynamicStitchZeroesGapsAndLetsTheLastWriteWin) {
  for (const Inputs given : {Inputs::kConstant, Inputs::kFed}) {
    Expect(RunOp("DynamicStitch", {Ints({3, 0, 0}), Int(3), X({3, 2}), Values({2}, {7, 8})}, {},
                 given),
           {4, 2}, {5, 6, 0, 0, 0, 0, 7, 8});
  }
}

TEST_P(EveryTypeTest, DynamicPartitionKeepsTheOrder) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      auto parts,
      RunOpOutputs("DynamicPartition", {X({3, 2}), Ints({2, 0, 2})}, {{"num_partitions", 3}}));
  Expect(parts[0], {1, 2}, {3, 4});
  Expect(parts[1], {0, 2}, {});
  Expect(parts[2], {2, 2}, {1, 2, 5, 6});
}

TEST_P(EveryTypeTest, TransposeReverseAndRoll) {
  Expect(RunOp("Transpose", {X({2, 3}), Ints({1, 0})}), {3, 2}, {1, 4, 2, 5, 3, 6});
  Expect(RunOp("ReverseV2", {X({2, 3}), Ints({-1})}), {2, 3}, {3, 2, 1, 6, 5, 4});
  Expect(RunOp("Reverse", {X({2, 2}), AsTensor<bool>({true, false})}), {2, 2}, {3, 4, 1, 2});
  Expect(RunOp("Roll", {X({2, 3}), Ints({1, -2, 3}), Ints({0, 1, 1})}), {2, 3}, {6, 4, 5, 3, 1, 2});
  Expect(RunOp("ReverseSequence", {X({3, 2}), Ints({2, 0})}, {{"seq_dim", 0}, {"batch_dim", 1}}),
         {3, 2}, {3, 2, 1, 4, 5, 6});
}

TEST_P(EveryTypeTest, Slices) {
  Expect(RunOp("Slice", {X({3, 3}), Ints({1, 1}), Ints({-1, 1})}), {2, 1}, {5, 8});
  // x[..., newaxis, ::-2] and x[-1].
  Expect(RunOp("StridedSlice", {X({2, 3}), Ints({0, 0, 0}), Ints({0, 0, 0}), Ints({1, 1, -2})},
               {{"ellipsis_mask", 1}, {"new_axis_mask", 2}, {"begin_mask", 4}, {"end_mask", 4}}),
         {2, 1, 2}, {3, 1, 6, 4});
  Expect(RunOp("StridedSlice", {X({2, 2}), Ints({-1}), Ints({0}), Ints({1})},
               {{"shrink_axis_mask", 1}}),
         {2}, {3, 4});
  Expect(RunOp("TensorStridedSliceUpdate",
               {X({2, 3}), Ints({0, 2}), Ints({2, -4}), Ints({1, -2}), Values({2}, {8, 9})}),
         {2, 3}, {9, 2, 8, 9, 5, 8});
}

TEST_P(EveryTypeTest, Pads) {
  const Tensor paddings = Ints({1, 0, 1, 1}, {2, 2});
  Expect(RunOp("Pad", {X({1, 2}), paddings}), {2, 4}, {0, 0, 0, 0, 0, 1, 2, 0});
  Expect(RunOp("PadV2", {X({1, 0}), paddings, Values({}, {7})}), {2, 2}, {7, 7, 7, 7});
  Expect(RunOp("MirrorPad", {X({2, 2}), paddings}, {{"mode", "REFLECT"}}), {3, 4},
         {4, 3, 4, 3, 2, 1, 2, 1, 4, 3, 4, 3});
  Expect(RunOp("MirrorPad", {X({2}), Ints({2, 2}, {1, 2})}, {{"mode", "SYMMETRIC"}}), {6},
         {2, 1, 1, 2, 2, 1});
}

TEST_P(EveryTypeTest, Repeats) {
  Expect(RunOp("Fill", {Ints({1, 3}), Values({}, {5})}), {1, 3}, {5, 5, 5});
  Expect(RunOp("Fill", {Int(2), Values({1}, {5})}), {2}, {5, 5});
  Expect(RunOp("ZerosLike", {X({2})}), {2}, {0, 0});
  Expect(RunOp("Tile", {X({2, 1}), Ints({2, 2})}), {4, 2}, {1, 1, 2, 2, 1, 1, 2, 2});
  Expect(RunOp("BroadcastTo", {X({2, 1}), Ints({2, 2, 2})}), {2, 2, 2}, {1, 1, 2, 2, 1, 1, 2, 2});
  Expect(RunOp("OneHot", {Ints({1, -1, 2}), Int(2), X({}), Values({}, {0})}, {{"axis", 0}}), {2, 3},
         {0, 0, 0, 1, 0, 0});
}

TEST_P(EveryTypeTest, GathersAndScatters) {
  Expect(RunOp("Gather", {X({3, 2}), Longs({2, 0})}), {2, 2}, {5, 6, 1, 2});
  for (const Inputs given : {Inputs::kConstant, Inputs::kFed}) {
    Expect(RunOp("GatherV2", {X({2, 3}), Int(1), Int(1)}, {}, given), {2}, {2, 5});
  }
  Expect(RunOp("GatherV2", {X({2, 2, 2}), Ints({1, 0}, {2, 1}), Int(2)}, {{"batch_dims", 1}}),
         {2, 2, 1}, {2, 4, 5, 7});
  Expect(RunOp("GatherNd", {X({2, 2}), Ints({1, 0, 0, 2}, {2, 2})},
               {{"bad_indices_policy", "IGNORE"}}),
         {2}, {3, 0});
  Expect(RunOp("ScatterNd", {Ints({2, 0}, {2, 1}), X({2}), Ints({3})}), {3}, {2, 0, 1});
  Expect(RunOp("TensorScatterUpdate", {X({3}), Ints({1, 1}, {2, 1}), Values({2}, {8, 9})}), {3},
         {1, 9, 3});
}

TEST_P(EveryTypeTest, BlocksMoveToTheBatchAndBack) {
  const Tensor margins = Ints({1, 1}, {1, 2});
  const absl::StatusOr<Tensor> batched = RunOp("SpaceToBatchND", {X({1, 7}), Ints({3}), margins});
  Expect(batched, {3, 3}, {0, 3, 6, 1, 4, 7, 2, 5, 0});
  ExpectEqual(RunOp("BatchToSpaceND", {batched.value(), Ints({3}), margins}), X({1, 7}));

  const Tensor square = Ints({0, 0, 1, 0}, {2, 2});
  const auto images = RunOp("SpaceToBatch", {X({1, 2, 1, 1}), square}, {{"block_size", 2}});
  Expect(images, {4, 1, 1, 1}, {0, 1, 0, 2});
  ExpectEqual(RunOp("BatchToSpace", {images.value(), square}, {{"block_size", 2}}),
              X({1, 2, 1, 1}));
}

TEST_P(EveryTypeTest, BlocksMoveToTheChannelsAndBack) {
  const AttrMap nhwc = {{"block_size", 2}};
  const auto last = RunOp("SpaceToDepth", {X({1, 2, 4, 1})}, nhwc);
  Expect(last, {1, 1, 2, 4}, {1, 2, 5, 6, 3, 4, 7, 8});
  ExpectEqual(RunOp("DepthToSpace", {last.value()}, nhwc), X({1, 2, 4, 1}));

  const AttrMap nchw = {{"block_size", 2}, {"data_format", "NCHW"}};
  const auto first = RunOp("SpaceToDepth", {X({1, 2, 2, 4})}, nchw);
  Expect(first, {1, 8, 1, 2}, {1, 3, 9, 11, 2, 4, 10, 12, 5, 7, 13, 15, 6, 8, 14, 16});
  ExpectEqual(RunOp("DepthToSpace", {first.value()}, nchw), X({1, 2, 2, 4}));
}

TEST(ArrayViewsTest, ContiguousPartsShareTheInputsMemory) {
  const Tensor x = Counting({4, 1, 3});
  const auto shares = [&](absl::string_view op, const std::vector<Tensor>& inputs,
                          const AttrMap& attrs = {}) {
    return RunOpOutputs(op, inputs, attrs).value().back().SharesBufferWith(x);
  };
  EXPECT_TRUE(shares("Unpack", {x}, {{"num", 4}}));
  EXPECT_TRUE(shares("Split", {Int(0), x}, {{"num_split", 2}}));
  EXPECT_TRUE(shares("StridedSlice", {x, Ints({1}), Ints({3}), Ints({1})}));
  EXPECT_TRUE(shares("Transpose", {x, Ints({1, 0, 2})}));
  EXPECT_TRUE(shares("Pad", {x, Tensor(DT_INT32, {3, 2})}));
  EXPECT_FALSE(shares("Unpack", {x}, {{"num", 3}, {"axis", 2}}));
}

TEST(LargeCopiesTest, ChannelsAreJoinedInParts) {
  const Tensor a = Counting({9001, 3});
  const Tensor b = Counting({9001, 20});
  Tensor want(DT_INT32, {9001, 23});
  FillFn<int32_t>(&want, [](int i) {
    return 1 + (i % 23 < 3 ? i / 23 * 3 + i % 23 : i / 23 * 20 + i % 23 - 3);
  });
  ExpectEqual(RunOp("ConcatV2", {a, b, Int(1)}), want);
}

TEST(LargeCopiesTest, RollShiftsManyAxesAtOnce) {
  const Tensor x = Counting(Dims(9, 2));
  const Tensor axes = IotaTensor(DT_INT32, {9});
  ExpectEqual(RunOp("Roll", {x, Ints(std::vector<int32_t>(9, 1)), axes}),
              RunOp("ReverseV2", {x, axes}));
}

}  // namespace
}  // namespace runnel::test
