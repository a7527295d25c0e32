// What the array ops infer, and what they refuse.

#include "runnel/graph/graph.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/ops/builtin_ops.h"
#include "tests/ops/array/array_testing.h"

namespace runnel::test {
namespace {

KnownInput Fed(PartialShape shape) { return {DT_INT32, std::move(shape)}; }
KnownInput FedScalar() { return Fed(PartialShape::Scalar()); }

TEST(ArrayShapesTest, ReshapeInfersTheWildcard) {
  ExpectShapes(InferShapes("Reshape", {Fed({2, 6}), Ints({3, -1})}), "[3,4]");
  ExpectShapes(InferShapes("Reshape", {Fed({-1, 6}), Ints({3, -1})}), "[3,?]");
  ExpectShapes(InferShapes("Reshape", {Fed({0, 6}), Ints({3, -1})}), "[3,0]");
  ExpectShapes(InferShapes("Reshape", {Fed({0, 6}), Ints({0, 2, -1})}), "[0,2,3]");
  ExpectShapes(InferShapes("Reshape", {Fed({2, 6}), Fed({3})}), "[?,?,?]");
}

TEST(ArrayShapesTest, PartlyKnownInputsGiveWhatTheyCan) {
  ExpectShapes(InferShapes("ConcatV2", {Fed({-1, 2}), Fed({5, 3}), Int(1)}), "[5,5]");
  ExpectShapes(InferShapes("ConcatV2", {Fed({}), Fed({5, 3}), FedScalar()}), "[?,?]");
  ExpectShapes(InferShapes("Slice", {Fed({-1, 9}), Fed({2}), Ints({2, -1})}), "[2,?]");
  ExpectShapes(InferShapes("Pad", {Fed({}), Ints({1, 1}, {1, 2})}), "[?]");
  ExpectShapes(InferShapes("GatherV2", {Fed({4, 5}), Fed({2, 3}), FedScalar()}), "[?,?,?]");
  ExpectShapes(InferShapes("SplitV", {Fed({7}), Ints({2, -1}), FedScalar()}, {{"num_split", 2}}),
               "[2] [5]");
  ExpectShapes(InferShapes("Squeeze", {Fed({1, -1})}), "<unknown>");
  ExpectShapes(InferShapes("EnsureShape", {Fed({2, -1})}, {{"shape", PartialShape({-1, 3})}}),
               "[2,3]");
  ExpectShapes(InferShapes("ShapeN", {Fed({2, -1}), Fed({})}), "[2] [?]");
  ExpectShapes(InferShapes("Unique", {Fed({7})}), "[?] [7]");
}

TEST(ArrayShapesTest, FollowsAShapeVectorThroughSlicesAndPacks) {
  const std::unique_ptr<Graph> graph = NewGraph();
  const auto add = [&](absl::string_view op, Endpoints inputs, AttrMap attrs = {}) {
    internal::NodeSpec spec = {.name = internal::Text("n", graph->num_nodes()),
                               .schema = graph->registry().Find(op),
                               .inputs = std::move(inputs),
                               .attrs = std::move(attrs)};
    return Endpoint{internal::GraphEditor::Add(*graph, std::move(spec)).value(), 0};
  };
  const auto constant = [&](const Tensor& value) {
    return add("Const", {}, {{"dtype", DT_INT32}, {"value", value}});
  };
  const Endpoint x =
      add("Placeholder", {}, {{"dtype", DT_FLOAT}, {"shape", PartialShape({-1, 7, 12})}});
  const auto size = [&](int i) {
    return add(
        "StridedSlice",
        {add("Shape", {x}), constant(Ints({i})), constant(Ints({i + 1})), constant(Ints({1}))},
        {{"shrink_axis_mask", 1}});
  };
  const Endpoint shape = add("Pack", {size(0), size(1), constant(Int(3)), constant(Int(4))});
  EXPECT_EQ(add("Reshape", {x, shape}).shape(), PartialShape({-1, 7, 3, 4}));
}

TEST(ArrayErrorsTest, DynamicStitchGivesTensorFlowsMessages) {
  const auto stitch = [](const TensorShape& indices, const TensorShape& a, const TensorShape& b) {
    return RunOp("DynamicStitch", {Counting({3}), Counting(indices), Counting(a), Counting(b)});
  };
  RUNNEL_EXPECT_ERROR(stitch({1, 5}, {3}, {5}),
                      "data[1].shape = [5] does not start with indices[1].shape = [1,5]");
  RUNNEL_EXPECT_ERROR(stitch({5}, {3}, {1, 5}),
                      "data[1].shape = [1,5] does not start with indices[1].shape = [5]");
  RUNNEL_EXPECT_ERROR(stitch({4}, {3, 1}, {4, 2}),
                      "Need data[0].shape[1:] = data[1].shape[1:], got data[0].shape = [3,1], "
                      "data[1].shape = [4,2]");
  for (const Inputs given : {Inputs::kConstant, Inputs::kFed}) {
    RUNNEL_EXPECT_ERROR(RunOp("DynamicStitch", {Ints({-4}), Counting({1})}, {}, given), "-4");
  }
}

TEST(ArrayErrorsTest, AnIndexOutOfRangeIsGivenWithItsPlace) {
  const Tensor x = Counting({4, 2});
  RUNNEL_EXPECT_ERROR(RunOp("Gather", {x, Ints({0, 1, 2, 7}, {2, 2})}),
                      "indices[1,1] = 7 is not in [0, 4)");
  RUNNEL_EXPECT_ERROR(RunOp("Gather", {x, Int(-1)}), "indices = -1");
  RUNNEL_EXPECT_ERROR(RunOp("Gather", {Counting({0, 2}), Ints({0})}), "[0, 0)");
  RUNNEL_EXPECT_ERROR(RunOp("GatherNd", {x, Ints({1, 2}, {1, 2})}), "indices[0] = [1,2]", "[4,2]");
  RUNNEL_EXPECT_ERROR(RunOp("ScatterNd", {Ints({9}, {1, 1}), Ints({1}), Ints({3})}), "[9]", "[3]");
  RUNNEL_EXPECT_ERROR(RunOp("ScatterNd", {Ints({0}, {1, 1}), Ints({1}), Ints({0})}), "empty");
  RUNNEL_EXPECT_ERROR(RunOp("DynamicPartition", {x, Ints({0, 0, 5, 0})}, {{"num_partitions", 2}}),
                      "partitions[2] = 5");
  RUNNEL_EXPECT_ERROR(RunOp("ReverseSequence", {x, Ints({0, 3, 0, 0})}, {{"seq_dim", 1}}),
                      "seq_lengths[1] = 3");
  RUNNEL_EXPECT_ERROR(RunOp("InvertPermutation", {Ints({1, 1})}), "x[1] = 1 repeats x[0]");
  RUNNEL_EXPECT_ERROR(RunOp("UnravelIndex", {Int(6), Ints({2, 3})}), "6", "[2,3]");
}

TEST(ArrayErrorsTest, ShapesThatDisagreeAreBothGiven) {
  const Tensor x = Counting({2, 3});
  RUNNEL_EXPECT_ERROR(RunOp("ConcatV2", {x, Counting({3, 4}), Int(0)}), "[2,3]", "[3,4]");
  RUNNEL_EXPECT_ERROR(RunOp("Reshape", {x, Ints({4, -1})}), "[2,3]", "[4,-1]");
  RUNNEL_EXPECT_ERROR(RunOp("BroadcastTo", {x, Ints({3})}), "[2,3]", "[3]");
  RUNNEL_EXPECT_ERROR(RunOp("Unpack", {x}, {{"num", 3}}), "num is 3", "[2,3]");
  RUNNEL_EXPECT_ERROR(RunOp("MatrixSetDiag", {x, Counting({3})}), "[2]", "[3]");
  RUNNEL_EXPECT_ERROR(RunOp("MatrixDiag", {Int(1)}), "rank 1 or more");
}

TEST(ArrayErrorsTest, ExtremeParametersAreRefusedWithTheirValues) {
  const Tensor x = Counting({2, 3});
  for (const int64_t extreme : {kLowest, kHighest}) {
    const std::string text = std::to_string(extreme);
    const Tensor scalar(extreme);
    const Tensor pair = Longs({extreme, extreme});
    const Tensor pairs = Longs({0, 0, extreme, extreme}, {2, 2});
    for (const char* op : {"Reshape", "Tile", "BroadcastTo", "Transpose", "ReverseV2"}) {
      RUNNEL_EXPECT_ERROR(RunOp(op, {x, pair}), text) << op;
    }
    RUNNEL_EXPECT_ERROR(RunOp("Fill", {pair, Int(1)}), text);
    RUNNEL_EXPECT_ERROR(RunOp("Pad", {x, pairs}), text);
    RUNNEL_EXPECT_ERROR(RunOp("MirrorPad", {x, pairs}, {{"mode", "REFLECT"}}), text);
    RUNNEL_EXPECT_ERROR(RunOp("Slice", {x, pair, Longs({1, 1})}), text);
    RUNNEL_EXPECT_ERROR(RunOp("Slice", {x, Longs({1, 1}), pair}), text);
    RUNNEL_EXPECT_ERROR(RunOp("SplitV", {x, pair, Int(0)}, {{"num_split", 2}}), text);
    RUNNEL_EXPECT_ERROR(RunOp("ExpandDims", {x, scalar}), text);
    RUNNEL_EXPECT_ERROR(RunOp("ConcatV2", {x, x, scalar}), text);
    RUNNEL_EXPECT_ERROR(RunOp("GatherNd", {x, pair}), text);
    RUNNEL_EXPECT_ERROR(RunOp("GatherV2", {x, Int(0), Int(0)}, {{"batch_dims", extreme}}), text);
    RUNNEL_EXPECT_ERROR(RunOp("Range", {Tensor(int64_t{0}), scalar, Tensor(int64_t{1})}), text);
    RUNNEL_EXPECT_ERROR(RunOp("SpaceToBatchND", {x, Longs({1}), Longs({extreme, extreme}, {1, 2})}),
                        text);
    RUNNEL_EXPECT_ERROR(RunOp("BatchToSpaceND", {x, Longs({extreme}), Ints({0, 0}, {1, 2})}), text);
    RUNNEL_EXPECT_ERROR(RunOp("DepthToSpace", {Counting({1, 1, 1, 4})}, {{"block_size", extreme}}),
                        text);
    RUNNEL_EXPECT_ERROR(
        RunOp("StridedSlice", {x, pair, pair, Longs({1, 1})}, {{"shrink_axis_mask", 1}}), text);
  }
}

TEST(ArrayErrorsTest, ExtremeBoundsStridesAndShiftsAreValid) {
  const Tensor x = Counting({3});
  const auto slice = [&](int64_t begin, int64_t end, int64_t stride) {
    return RunOp("StridedSlice", {x, Longs({begin}), Longs({end}), Longs({stride})});
  };
  ExpectEqual(slice(kLowest, kHighest, kHighest), Ints({1}));
  ExpectEqual(slice(kHighest, kLowest, kLowest), Ints({3}));
  ExpectEqual(RunOp("Roll", {x, Longs({kLowest, kLowest}), Ints({0, 0})}), Ints({2, 3, 1}));
}

TEST(ArrayErrorsTest, EmptyTensorsMayHaveHugeDimensions) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  const Tensor x(DT_INT32, {kHuge, 0});
  ExpectEqual(RunOp("Transpose", {x, Ints({1, 0})}), Tensor(DT_INT32, {0, kHuge}));
  ExpectEqual(RunOp("Where", {x}), Tensor(DT_INT64, {0, 2}));
  RUNNEL_EXPECT_ERROR(RunOp("Shape", {x}), "int32", "1099511627776");
}

}  // namespace
}  // namespace runnel::test
