#include "runnel/graph/schema/op_registry.h"
#include "runnel/graph/lowering/old_containers.h"

#include "runnel/graph/graph_editor.h"
#include "runnel/graph/schema/op_builder.h"
#include "runnel/graph/schema/op_def.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/testing/expect_status.h"

namespace runnel::test {
namespace {

TEST(OpRegistryTest, ReadsArgumentSpecs) {
  OpRegistry registry;
  registry.Define("Op")
      .Input("a: N * T")
      .Input("b: Ref(int32)")
      .Output("c: Out")
      .Attr("N: int")
      .Attr("T: type")
      .Attr("Out: list(type)");
  const OpDef def = ToOpDef(*registry.Find("Op"));
  EXPECT_EQ(def.input_arg(0).ShortDebugString(), R"(name: "a" type_attr: "T" number_attr: "N")");
  EXPECT_EQ(def.input_arg(1).ShortDebugString(), R"(name: "b" type: DT_INT32 is_ref: true)");
  EXPECT_EQ(def.output_arg(0).type_list_attr(), "Out");
  EXPECT_EQ(def.attr(0).minimum(), 1);
}

TEST(OpRegistryTest, ReadsDefaultsOfEveryKind) {
  const std::pair<const char*, const char*> cases[] = {
      {"a: int >= -1 = -1", "-1"},
      {"a: float = 1e-4", "0.0001"},
      {"a: bool = true", "true"},
      {"a: {'x', \"y\"} = 'y'", "\"y\""},
      {"a: {floattype, int32} = DT_HALF", "DT_HALF"},
      {"a: list(int) = [1, 2]", "[1, 2]"},
      {"a: list(string) = []", "[]"},
      {"a: shape = { dim { size: 2 } dim { size: -1 } }", "[2,?]"},
      {"a: tensor = { dtype: DT_INT32 int_val: 5 }", "int32[] 5"}};
  for (const auto& [spec, text] : cases) {
    OpRegistry registry;
    registry.Define("Op").Attr(spec);
    RUNNEL_ASSERT_OK(registry.Find("Op")->status);
    EXPECT_EQ(registry.Find("Op")->attrs[0].default_value.DebugString(), text);
  }
}

TEST(OpRegistryTest, ABadDefinitionFailsEachUse) {
  OpRegistry registry;
  registry.Define("BadAttr").Attr("a: integer");
  registry.Define("BadArg").Output("y: T");
  registry.Define("Twice");
  registry.Define("Twice");
  Graph graph(registry);
  RUNNEL_EXPECT_ERROR(internal::GraphEditor::Add(graph, {"n", registry.Find("BadAttr")}), "BadAttr",
                      "a: integer");
  RUNNEL_EXPECT_ERROR(internal::GraphEditor::Add(graph, {"n", registry.Find("BadArg")}), "\"y\"",
                      "\"T\"");
  RUNNEL_EXPECT_ERROR(internal::GraphEditor::Add(graph, {"n", registry.Find("Twice")}),
                      "defined twice");
}

TEST(OpRegistryTest, EveryBuiltInOpIsComplete) {
  ASSERT_FALSE(GlobalOpRegistry().List().empty());
  for (const OpSchema* op : GlobalOpRegistry().List()) {
    SCOPED_TRACE(op->name);
    RUNNEL_EXPECT_OK(op->status);
    EXPECT_TRUE(op->doc.ends_with("."));
    EXPECT_TRUE(op->shape_function || op->outputs.empty());
    EXPECT_TRUE(op->kernel || op->traits.view || op->traits.structural ||
                internal::IsOldContainerOp(*op));
  }
}

TEST(GetNodeAttrTest, ChecksKindAndRange) {
  const AttrMap attrs = {{"n", int64_t{1} << 40},
                         {"list", std::vector<int64_t>{1, 2}},
                         {"none", std::vector<int64_t>{}}};
  std::vector<int32_t> list;
  RUNNEL_EXPECT_OK(GetNodeAttr(attrs, "list", &list));
  EXPECT_EQ(list, (std::vector<int32_t>{1, 2}));
  std::vector<std::string> strings;
  RUNNEL_EXPECT_OK(GetNodeAttr(attrs, "none", &strings));
  int32_t n = 0;
  RUNNEL_EXPECT_ERROR(GetNodeAttr(attrs, "n", &n), "1099511627776", "int32");
  RUNNEL_EXPECT_ERROR(GetNodeAttr(attrs, "list", &n), "list(int)");
  RUNNEL_EXPECT_ERROR(GetNodeAttr(attrs, "absent", &n), "absent");
}

}  // namespace
}  // namespace runnel::test
