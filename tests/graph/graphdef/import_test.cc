// Graphs as they are found in the wild.

#include "runnel/graph/graphdef/import.h"

#include "google/protobuf/text_format.h"
#include "runnel/base/memory_budget.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/subgraph.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/testing/expect_status.h"

namespace runnel::test {
namespace {

std::string FloatNode(const std::string& name, const std::string& op, const std::string& inputs,
                      const std::string& more = "") {
  return "node { name: '" + name + "' op: '" + op + "' input: [" + inputs +
         "] attr { key: 'T' value { type: DT_FLOAT } } " + more + " }";
}

std::string Constant(const std::string& name, const std::string& tensor) {
  return "node { name: '" + name +
         "' op: 'Const' attr { key: 'dtype' value { type: DT_FLOAT } } attr { key: 'value' value { "
         "tensor { dtype: DT_FLOAT " +
         tensor + " } } } }";
}

class ImportTest : public ::testing::Test {
 protected:
  // Imports the text beside a [2,2] constant "a".
  absl::Status Import(const std::string& text) {
    GraphDef proto;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
        text + Constant("a", "tensor_shape { dim { size: 2 } dim { size: 2 } } float_val: 1"),
        &proto));
    return ImportGraphDef(proto, graph_.get());
  }

  absl::StatusOr<PartialShape> ShapeOf(const std::string& name) {
    RUNNEL_ASSIGN_OR_RETURN(const Endpoint fetch, internal::FindTensor(*graph_, name));
    RUNNEL_ASSIGN_OR_RETURN(const auto subgraph,
                            internal::ExtractSubgraph(*graph_, {}, {fetch}, {}));
    return subgraph.results->input(0).shape();
  }

  std::unique_ptr<Graph> graph_ = NewGraph();
};

TEST_F(ImportTest, TakesAnyOrderDefaultsNewerAttrsAndDevices) {
  RUNNEL_ASSERT_OK(
      Import(FloatNode("z", "Relu", "'y:0', '^a'", "device: '/job:w/GPU:1'") +
             FloatNode("y", "MatMul", "'a', 'a'", "attr { key: 'later' value { b: true } }")));
  EXPECT_EQ(ShapeOf("z").value(), PartialShape({2, 2}));
  EXPECT_TRUE(graph_->FindNode("y")->attrs()["transpose_a"].Is(AttrKind::kBool));
  EXPECT_EQ(graph_->FindNode("z")->output_type(0), DT_FLOAT);

  GraphDef saved;
  graph_->ToGraphDef(&saved);
  EXPECT_EQ(saved.node(0).device(), "/job:w/GPU:1");
  EXPECT_EQ(saved.node(0).input(1), "^a");
  EXPECT_TRUE(saved.node(1).attr().at("later").b());
}

TEST_F(ImportTest, AFaultFailsOnlyWhatNeedsIt) {
  RUNNEL_ASSERT_OK(Import(
      FloatNode("orphan", "Relu", "'nowhere'") + FloatNode("twin", "Relu", "'a'") +
      FloatNode("twin", "Relu", "'a'") + FloatNode("lonely", "AddV2", "'a'") +
      FloatNode("second", "Relu", "'a:1'") + FloatNode("ping", "Relu", "'pong'") +
      FloatNode("pong", "Relu", "'ping'") +
      FloatNode("kind", "MatMul", "'a', 'a'", "attr { key: 'transpose_a' value { i: 1 } }") +
      FloatNode("many", "Unpack", "'a'", "attr { key: 'num' value { i: 9000000000000000000 } }") +
      Constant("stump", "tensor_shape { dim { size: 4 } } tensor_content: 'abcd'") +
      Constant("vast", "tensor_shape { dim { size: 4000000000000 } } float_val: 1")));
  RUNNEL_EXPECT_OK(ShapeOf("a"));
  RUNNEL_EXPECT_ERROR(ShapeOf("orphan"), "\"orphan\"", "\"nowhere\"");
  RUNNEL_EXPECT_ERROR(ShapeOf("twin"), "\"twin\"", "two nodes");
  RUNNEL_EXPECT_ERROR(ShapeOf("lonely"), "takes 2 inputs, got 1");
  RUNNEL_EXPECT_ERROR(ShapeOf("second"), "\"a:1\" does not exist");
  RUNNEL_EXPECT_ERROR(ShapeOf("ping"), R"(cycle: "ping" -> "pong" -> "ping")");
  RUNNEL_EXPECT_ERROR(ShapeOf("kind"), "transpose_a", "bool", "int");
  RUNNEL_EXPECT_ERROR(ShapeOf("many"), "at most 1048576");
  RUNNEL_EXPECT_ERROR(ShapeOf("stump"), "\"stump\"", "16 bytes");
  RUNNEL_EXPECT_ERROR(ShapeOf("vast"), "\"vast\"", "out of memory");
}

TEST_F(ImportTest, NamesAllMissingOpsAtOnce) {
  RUNNEL_ASSERT_OK(Import(FloatNode("p", "Unheard", "'a'") + FloatNode("q", "Unheard", "'p'") +
                          FloatNode("r", "_FusedMatMul", "'q'") +
                          FloatNode("unused", "Novel", "'a'")));
  RUNNEL_EXPECT_ERROR(
      ShapeOf("r"),
      R"(needs 2 ops that Runnel lacks: Unheard (node "p" and 1 more), _FusedMatMul (node "r"))");
}

TEST_F(ImportTest, ALargeCompactConstantStaysCompactUntilItIsNeeded) {
  RUNNEL_ASSERT_OK(Import(Constant("big", "tensor_shape { dim { size: 100000 } } float_val: 7")));
  EXPECT_LT(graph_->FindNode("big")->def().ByteSizeLong(), 100);
  Tensor value;
  RUNNEL_ASSERT_OK(GetNodeAttr(graph_->FindNode("big")->attrs(), "value", &value));
  EXPECT_EQ(value.vec<float>()(99999), 7);
  EXPECT_EQ(ShapeOf("big").value(), PartialShape({100000}));
}

TEST_F(ImportTest, AnEmptyPlaceholderShapeIsUnknownOnlyInVeryOldGraphs) {
  for (const int producer : {0, 21, 22}) {
    graph_ = NewGraph();
    RUNNEL_ASSERT_OK(Import("versions { producer: " + std::to_string(producer) + R"( }
        node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } }
               attr { key: 'shape' value { shape {} } } })"));
    EXPECT_EQ(ShapeOf("x")->rank(), producer > 21 ? 0 : -1);
  }
}

TEST_F(ImportTest, RefusesAGraphThatAsksForANewerReader) {
  RUNNEL_EXPECT_ERROR(Import("versions { min_consumer: 99999 }"), "99999");
  EXPECT_EQ(graph_->num_nodes(), 0);
}

TEST_F(ImportTest, RepeatsOfALongStringStayCompact) {
  RUNNEL_ASSERT_OK(Import(R"(
      node { name: 'words' op: 'Const' attr { key: 'dtype' value { type: DT_STRING } }
             attr { key: 'value' value { tensor { dtype: DT_STRING tensor_shape { dim { size: 100 } }
                                                  string_val: ')" +
                          std::string(10'000, 'x') + "' } } } }"));
  EXPECT_LT(graph_->FindNode("words")->def().ByteSizeLong(), 11'000);
  EXPECT_EQ(ShapeOf("words").value(), PartialShape({100}));
}

TEST_F(ImportTest, NodesWithManyOutputsCostLittleUntilTheyAreNeeded) {
  std::string text = Constant("row", "tensor_shape { dim { size: 1000 } }");
  for (int i = 0; i < 1500; ++i) {
    text += FloatNode(internal::Text("u", i), "Unpack", "'row'",
                      "attr { key: 'num' value { i: 1000 } }");
  }
  RUNNEL_ASSERT_OK(Import(text));
  EXPECT_EQ(graph_->FindNode("u0")->num_outputs(), 1000);
  EXPECT_EQ(graph_->FindNode("u1499")->num_outputs(), 0);
  EXPECT_EQ(graph_->FindNode("a")->num_outputs(), 1);
  EXPECT_EQ(ShapeOf("u1499:999").value(), PartialShape::Scalar());
}

TEST_F(ImportTest, TheAttrsOfAFunctionAreBounded) {
  const auto call = [&](const std::string& attrs) {
    graph_ = NewGraph();
    RUNNEL_EXPECT_OK(
        Import("node { name: 'y' op: 'f' } library { function { signature { name: 'f' " + attrs +
               " } } }"));
    return ShapeOf("y");
  };
  std::string many, deep;
  for (int i = 0; i < 65; ++i) many += internal::Text("attr { name: 'a", i, "' type: 'int' }");
  for (int i = 0; i < 100'000; ++i) deep += "{attr{value{func";
  RUNNEL_EXPECT_ERROR(call(many), "65 attrs", "limit is 64");
  RUNNEL_EXPECT_ERROR(call("attr { name: '" + std::string(129, 'a') + "' type: 'int' }"),
                      "129 bytes", "limit is 128");
  RUNNEL_EXPECT_ERROR(call("attr { name: 'g' type: 'func = " + deep + "' }"), "cannot read attr");
}

TEST_F(ImportTest, RunningOutOfMemoryMidwayChangesNothing) {
  RUNNEL_ASSERT_OK(Import("library { function { signature { name: 'old' } } }"));
  GraphDef before, more, after;
  graph_->ToGraphDef(&before);
  more.mutable_library()->add_function()->mutable_signature()->set_name("new");
  more.mutable_library()->add_gradient()->set_function_name("new");
  for (int i = 0; i < 1000; ++i) {
    NodeDef& node = *more.add_node();
    node.set_name(internal::Text("n", i % 900));
    node.set_op(i % 2 ? "NoOp" : "new");
  }
  {
    const auto budget =
        std::make_shared<internal::MemoryBudget>(200 * sizeof(internal::NodeRecord), [] {});
    const internal::MemoryBudget::Scope scope(budget.get());
    RUNNEL_EXPECT_ERROR(ImportGraphDef(more, graph_.get()), "RESOURCE_EXHAUSTED");
  }
  graph_->ToGraphDef(&after);
  EXPECT_EQ(after.DebugString(), before.DebugString());
  EXPECT_EQ(graph_->FindNode("n0"), nullptr);
  RUNNEL_EXPECT_OK(ImportGraphDef(more, graph_.get()));
  EXPECT_EQ(graph_->FindNode("n899")->id(), 900);
}

TEST(AttributeTest, FunctionsAreEqualWhateverTheOrderOfTheirAttrs) {
  const auto function = [](int step, int last_value) {
    auto value = std::make_shared<AttrValue>();
    auto& attrs = *value->mutable_func()->mutable_attr();
    for (int i = 0; i < 23; ++i) attrs[internal::Text("a", i * step % 23)].set_i(1);
    attrs["a22"].set_i(last_value);
    return Attribute::Stored(AttrKind::kFunc, value);
  };
  for (int step = 2; step < 23; ++step) EXPECT_TRUE(function(1, 1) == function(step, 1)) << step;
  EXPECT_FALSE(function(1, 1) == function(1, 2));
}

TEST_F(ImportTest, AFailedAddNodeChangesNothing) {
  const OpSchema* placeholder = graph_->registry().Find("Placeholder");
  RUNNEL_EXPECT_ERROR(internal::GraphEditor::Add(*graph_, {"x y", placeholder}), "\"x y\"",
                      "a name must");
  RUNNEL_EXPECT_ERROR(internal::GraphEditor::Add(*graph_, {"x", placeholder}),
                      "\"dtype\" is missing");
  RUNNEL_EXPECT_ERROR(
      internal::GraphEditor::Add(
          *graph_, {.name = "x", .schema = placeholder, .attrs = {{"dtype", DT_FLOAT8_E5M2}}}),
      "float8_e5m2");
  EXPECT_EQ(graph_->num_nodes(), 0);
  EXPECT_EQ(graph_->FindNode("x"), nullptr);
}

}  // namespace
}  // namespace runnel::test
