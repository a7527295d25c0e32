#include <optional>
#include <random>

#include "runnel/graph/graph.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/ops/lists/tensor_sequence.h"
#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

using internal::TensorSequence;
using Model = std::vector<std::optional<int>>;

void ExpectSame(const TensorSequence& sequence, const Model& model) {
  Model read(sequence.size()), visited(sequence.size());
  for (int64_t i = 0; i < sequence.size(); ++i) {
    if (const Tensor element = sequence.Get(i); element.IsInitialized()) {
      read[i] = element.scalar<int32_t>()();
    }
  }
  RUNNEL_EXPECT_OK(sequence.ForEach([&](int64_t i, const Tensor& element) {
    EXPECT_FALSE(visited.at(i));
    visited.at(i) = element.scalar<int32_t>()();
    return absl::OkStatus();
  }));
  EXPECT_EQ(read, model);
  EXPECT_EQ(visited, model);
}

TEST(TensorSequenceTest, EveryVersionActsAsAVectorOfItsOwn) {
  std::mt19937 random(1);
  std::vector<std::pair<TensorSequence, Model>> versions = {
      {TensorSequence::RowsOf(AsTensor<int32_t>({-1, -2, -3})), {-1, -2, -3}}};
  for (int value = 0; value < 1000; ++value) {
    auto [sequence, model] = versions[versions.size() - 1 - random() % std::min(value + 1, 3)];
    const int action = random() % 8;
    if (action == 0) {
      model.resize(random() % 2 ? random() % 600 : model.size() * 7 / 8);
      sequence.Resize(std::ssize(model));
    } else if (action == 1 || model.empty()) {
      model.emplace_back(value);
      sequence.Append(Tensor(value));
    } else {
      const size_t index = random() % model.size();
      model[index] = value;
      sequence.Set(index, Tensor(-value));  // So that the next write finds a path of its own.
      sequence.Set(index, Tensor(value));
    }
    versions.emplace_back(sequence, model);
  }
  for (const auto& [sequence, model] : versions) ExpectSame(sequence, model);
}

TEST(TensorSequenceTest, RowsThatAreSetInOrderStackWithoutACopy) {
  const Tensor all = AsTensor<int32_t>({1, 2, 3, 4});
  TensorSequence three;
  for (int i = 0; i < 3; ++i) three.Append(internal::Row(all, i));
  TensorSequence four = three, other = three, skipping;
  four.Append(internal::Row(all, 3));
  other.Append(Tensor(9));
  for (const int i : {0, 2}) skipping.Append(internal::Row(all, i));
  ExpectSame(three, {1, 2, 3});
  ExpectSame(other, {1, 2, 3, 9});
  ExpectSame(skipping, {1, 3});
  EXPECT_FALSE(other.whole() || skipping.whole());
  ExpectEqual(three.whole().value(), AsTensor<int32_t>({1, 2, 3}));
  EXPECT_EQ(four.whole().value().data(), all.data());
}

const AttrMap kFloats = {{"element_dtype", DT_FLOAT}};

TEST(TensorListTest, AHugeListCostsOnlyWhatIsWrittenAndSharesIt) {
  const Tensor item = AsTensor<float>({1, 2}), any(-1), last(INT32_MAX - 1);
  RUNNEL_ASSERT_OK_AND_ASSIGN(Tensor list,
                              RunOp("TensorListReserve", {any, Tensor(INT32_MAX)}, kFloats));
  RUNNEL_ASSERT_OK_AND_ASSIGN(list, RunOp("TensorListSetItem", {list, last, item}));
  EXPECT_TRUE(RunOp("TensorListGetItem", {list, last, any}, kFloats)->SharesBufferWith(item));
  RUNNEL_EXPECT_ERROR(RunOp("TensorListPushBack", {list, item}), "2147483648");
  RUNNEL_ASSERT_OK_AND_ASSIGN(list, RunOp("AddN", {list, list}));
  ExpectEqual(RunOp("TensorListGetItem", {list, last, any}, kFloats), AsTensor<float>({2, 4}));
  ExpectEqual(RunOp("TensorListGetItem", {list, Tensor(5), any}, kFloats), AsTensor<float>({0, 0}));
}

TEST(TensorListTest, HugelyManyEmptyRowsCostNothing) {
  const Tensor rows(DT_FLOAT, {INT32_MAX, 0}), any(-1);
  RUNNEL_ASSERT_OK_AND_ASSIGN(Tensor list, RunOp("TensorListFromTensor", {rows, any}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(list,
                              RunOp("TensorListSetItem", {list, Tensor(1), Tensor(DT_FLOAT, {0})}));
  EXPECT_EQ(RunOp("TensorListStack", {list, any}, kFloats)->shape(), rows.shape());
}

TEST(TensorListTest, AnotherHandleOrTypeIsNamed) {
  RUNNEL_EXPECT_ERROR(RunOp("TensorListLength", {*RunOp("OptionalNone", {})}), "a tensor list",
                      "an optional");
  const Tensor list = *RunOp("TensorListReserve", {Tensor(-1), Tensor(1)}, kFloats);
  RUNNEL_EXPECT_ERROR(RunOp("TensorListPushBack", {list, Tensor(1)}), "float, not int32");
  RUNNEL_EXPECT_ERROR(RunOp("TensorListReserve", {Tensor(3), Tensor(1)}, kFloats), "must be -1");
}

TEST(TensorArrayTest, NoArrayOrStackCanComeToHoldItself) {
  const Tensor stack = *RunOp("StackV2", {Tensor(-1)}, {{"elem_type", DT_RESOURCE}});
  const Tensor array = *RunOp("TensorArrayV3", {Tensor(1)}, {{"dtype", DT_RESOURCE}});
  const Tensor first(0), flow(0.f);
  RUNNEL_EXPECT_OK(RunOp("StackPushV2", {stack, array}));
  RUNNEL_EXPECT_ERROR(RunOp("StackPushV2", {stack, stack}), "cannot hold a stack");
  RUNNEL_EXPECT_ERROR(RunOp("TensorArrayWriteV3", {array, first, stack, flow}), "cannot hold");
  RUNNEL_EXPECT_ERROR(RunOp("TensorArrayWriteV3", {array, first, array, flow}), "cannot hold");

  const Tensor variants = *RunOp("StackV2", {Tensor(-1)}, {{"elem_type", DT_VARIANT}});
  const auto wrapped = [](const Tensor& x) { return *RunOp("OptionalFromValue", {x}); };
  RUNNEL_EXPECT_OK(RunOp("StackPushV2", {variants, wrapped(array)}));
  RUNNEL_EXPECT_ERROR(RunOp("StackPushV2", {variants, wrapped(wrapped(variants))}), "cannot hold");
}

TEST(TensorArrayTest, ElementsThatWereNeverWrittenReadAsZeros) {
  const AttrMap floats = {{"dtype", DT_FLOAT}};
  const Tensor array = *RunOp(
      "TensorArrayV3", {Tensor(3)},
      {{"dtype", DT_FLOAT}, {"element_shape", PartialShape{2}}, {"clear_after_read", false}});
  const Tensor flow(0.f);
  RUNNEL_ASSERT_OK(RunOp("TensorArrayWriteV3", {array, Tensor(1), AsTensor<float>({1, 2}), flow}));
  ExpectEqual(RunOp("TensorArrayReadV3", {array, Tensor(0), flow}, floats),
              AsTensor<float>({0, 0}));
  ExpectEqual(RunOp("TensorArrayGatherV3", {array, AsTensor<int32_t>({2, 1}), flow}, floats),
              AsTensor<float>({0, 0, 1, 2}, {2, 2}));
  ExpectEqual(RunOp("TensorArrayConcatV3", {array, flow}, floats),
              AsTensor<float>({0, 0, 1, 2, 0, 0}));
  RUNNEL_EXPECT_ERROR(RunOp("TensorArrayGradWithShape", {array, flow, Tensor(DT_INT32, {kMaxRank})},
                            {{"source", "a"}}),
                      "dimensions; the limit is 254");
}

class ListInferenceTest : public ::testing::Test {
 protected:
  Endpoint Add(const char* op, Endpoints inputs, AttrMap attrs = {}) {
    return {*internal::GraphEditor::Add(*graph_, {.name = internal::Text("n", graph_->num_nodes()),
                                                  .schema = graph_->registry().Find(op),
                                                  .inputs = std::move(inputs),
                                                  .attrs = std::move(attrs)}),
            0};
  }
  Endpoint Const(const Tensor& value) {
    return Add("Const", {}, {{"dtype", value.dtype()}, {"value", value}});
  }
  Endpoint Fed(DataType type, const PartialShape& shape) {
    return Add("Placeholder", {}, {{"dtype", type}, {"shape", shape}});
  }
  // The shape of a stacked list of seven, declared as `element_shape`, that was given `items`.
  std::string Stacked(const Endpoint& element_shape, const std::vector<PartialShape>& items) {
    Endpoint list = Add("TensorListReserve", {element_shape, Const(Tensor(7))}, kFloats);
    for (const PartialShape& item : items) {
      list = Add("TensorListSetItem",
                 {list, Fed(DT_INT32, PartialShape::Scalar()), Fed(DT_FLOAT, item)});
    }
    return Add("TensorListStack", {list, Const(Tensor(-1))}, kFloats).shape().DebugString();
  }

  const std::unique_ptr<Graph> graph_ = NewGraph();
};

TEST_F(ListInferenceTest, WhatIsStoredFillsInWhatIsDeclared) {
  const Endpoint batch = Const(AsTensor<int32_t>({-1, 3}));
  EXPECT_EQ(Stacked(batch, {}), "[7,?,3]");
  EXPECT_EQ(Stacked(batch, {{2, -1}}), "[7,2,3]");
  EXPECT_EQ(Stacked(batch, {{2, 3}, {4, 3}}), "[7,?,3]");
}

TEST_F(ListInferenceTest, ADeclarationThatOnlyARunKnowsLeavesTheShapeOpen) {
  EXPECT_EQ(Stacked(Fed(DT_INT32, {2}), {{2, 3}}), "[7,?,?]");
}

TEST_F(ListInferenceTest, SizesPastInt32AreNotCutShort) {
  const Endpoint list =
      Add("TensorListReserve",
          {Const(AsTensor<int64_t>({(int64_t{1} << 32) + 2})), Const(Tensor(1))}, kFloats);
  RUNNEL_EXPECT_ERROR(internal::GraphEditor::Add(
                          *graph_, {.name = "shape",
                                    .schema = graph_->registry().Find("TensorListElementShape"),
                                    .inputs = {list},
                                    .attrs = {{"shape_type", DT_INT32}}}),
                      "[4294967298] does not fit int32");
}

TEST(ReportTest, PrintWritesItsFirstCallsToStandardError) {
  const Tensor x = AsTensor<int32_t>({1, 2, 3, 4, 5});
  ::testing::internal::CaptureStderr();
  ExpectEqual(RunOp("Print", {x, Tensor("is"), x}, {{"message", "x"}, {"summarize", 1}}), x);
  ExpectEqual(RunOp("Print", {x, x}, {{"first_n", 0}}), x);
  RUNNEL_EXPECT_OK(RunOpOutputs("PrintV2", {Tensor("done")}));
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "x is [1 ... 5]\ndone\n");
}

}  // namespace
}  // namespace runnel::test
