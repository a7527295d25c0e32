// Functions whose arguments and results are lists.

#include "runnel/executor/session.h"
#include "runnel/io/graph_file.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"

namespace runnel::test {
namespace {

// Total gives the sum of its list and the list's second element. Pass gives its list back.
constexpr char kLibrary[] = R"text(
  node { name: "a" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "i" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
  node { name: "b" op: "Square" input: "a" attr { key: "T" value { type: DT_FLOAT } } }
  library {
    function {
      signature { name: "Total" input_arg { name: "xs" type_attr: "T" number_attr: "N" }
        output_arg { name: "sum" type_attr: "T" } output_arg { name: "second" type_attr: "T" }
        attr { name: "N" type: "int" } attr { name: "T" type: "type" } }
      node_def { name: "add" op: "AddN" input: ["xs", "^xs"]
        attr { key: "N" value { placeholder: "N" } } attr { key: "T" value { placeholder: "T" } } }
      ret { key: "sum" value: "add:sum:0" } ret { key: "second" value: "xs:1" } }
    function {
      signature { name: "Pass" input_arg { name: "xs" type_list_attr: "Ts" }
        output_arg { name: "ys" type_list_attr: "Ts" } attr { name: "Ts" type: "list(type)" } }
      node_def { name: "same" op: "IdentityN" input: "xs"
        attr { key: "T" value { placeholder: "Ts" } } }
      ret { key: "ys" value: "same:output" } } })text";

absl::StatusOr<Tensor> Compute(const std::string& call, const std::string& fetch) {
  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(
      ParseGraph(kLibrary + ("node { name: 'call' " + call + " }"), MessageFormat::kText, &graph));
  Session session;
  RUNNEL_RETURN_IF_ERROR(session.Create(graph));
  std::vector<Tensor> outputs;
  RUNNEL_RETURN_IF_ERROR(
      session.Run({{"a", Tensor(3.f)}, {"i", Tensor(7)}}, {fetch}, {}, &outputs));
  return outputs[0];
}

std::string SumAttrs(int count) {
  return "attr { key: 'T' value { type: DT_FLOAT } } attr { key: 'N' value { i: " +
         std::to_string(count) + " } }";
}

std::string PartitionedSum(int count) {
  return R"(op: "PartitionedCall" input: ["a", "b"]
    attr { key: "Tin" value { list { type: [DT_FLOAT, DT_FLOAT] } } }
    attr { key: "Tout" value { list { type: [DT_FLOAT, DT_FLOAT] } } }
    attr { key: "f" value { func { name: "Total" )" +
         SumAttrs(count) + " } } }";
}

TEST(ListArguments, HaveOneTypeAndALength) {
  const std::string call = "op: 'Total' input: ['a', 'b', 'a'] " + SumAttrs(3);
  ExpectEqual(Compute(call, "call:0"), Tensor(15.f));
  ExpectEqual(Compute(call, "call:1"), Tensor(9.f));
  ExpectEqual(Compute(PartitionedSum(2), "call"), Tensor(12.f));
}

TEST(ListArguments, MayHaveATypeForEachTensor) {
  const std::string call =
      "op: 'Pass' input: ['b', 'i'] attr { key: 'Ts' value { list { type: [DT_FLOAT, DT_INT32] } } "
      "}";
  ExpectEqual(Compute(call, "call:0"), Tensor(9.f));
  ExpectEqual(Compute(call, "call:1"), Tensor(7));
}

TEST(ListArguments, MustFitTheCall) {
  RUNNEL_EXPECT_ERROR(Compute("op: 'Total' input: 'a' " + SumAttrs(1), "call"),
                      "\"xs:1\" is not in");
  RUNNEL_EXPECT_ERROR(Compute(PartitionedSum(1 << 30), "call"), "1073741824", "2 inputs");
  RUNNEL_EXPECT_ERROR(Compute(PartitionedSum(-1), "call"), "list of -1");
}

}  // namespace
}  // namespace runnel::test
