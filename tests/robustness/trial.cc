#include "runnel/tests/robustness/trial.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/graphdef/versions.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::robustness {
namespace {

using internal::Text;

NodeDef& AddNode(const std::string& name, const std::string& op, const AttrMap& attrs,
                 GraphDef& graph) {
  NodeDef& def = *graph.add_node();
  def.set_name(name);
  def.set_op(op);
  for (const auto& [key, value] : attrs) {
    internal::AttributeToProto(value, &(*def.mutable_attr())[key]);
  }
  return def;
}

NodeDef& AddGiven(const TrialNode& node, GraphDef& graph, Session::NamedTensors& feeds) {
  const DataType type = node.value.dtype();
  if (node.supply == Supply::kConstant) {
    return AddNode(node.name, "Const", {{"dtype", type}, {"value", node.value}}, graph);
  }
  if (node.supply == Supply::kFed) {
    feeds.emplace_back(node.name, node.value);
    return AddNode(node.name, "Placeholder", {{"dtype", type}, {"shape", node.declared}}, graph);
  }
  const Dims values = internal::ReadInts(node.value);
  NodeDef& pack = AddNode(node.name, "Pack", {{"T", type}, {"N", values.size()}}, graph);
  for (size_t i = 0; i < values.size(); ++i) {
    pack.add_input(Text(node.name, "/", i));
    AddGiven({.name = pack.input(i),
              .value = internal::MakeInts(type, TensorShape(), {values[i]}),
              .supply = i == 0 ? Supply::kFed : Supply::kConstant,
              .declared = PartialShape::Scalar()},
             graph, feeds);
  }
  return pack;
}

std::string Describe(const TrialNode& node) {
  if (node.is_given()) {
    const Tensor& value = node.value;
    const Tensor flat = value.Reshaped(TensorShape({value.NumElements()})).value();
    return Text(value.dtype(), value.shape(), " ", flat.SummarizeValue(12).substr(0, 300),
                node.supply == Supply::kFed      ? Text(", fed as ", node.declared)
                : node.supply == Supply::kPacked ? ", packed"
                                                 : "");
  }
  std::string text = Text(node.op, "(", absl::StrJoin(node.inputs, ", "), ")");
  for (const auto& [name, value] : node.attrs) text += Text(" ", name, "=", value).substr(0, 200);
  return text;
}

}  // namespace

TrialNode* Trial::Find(absl::string_view tensor) {
  const absl::string_view name = internal::ParseTensorName(tensor).node;
  for (TrialNode& node : nodes) {
    if (node.name == name) return &node;
  }
  return nullptr;
}

GraphDef Trial::ToGraphDef(Session::NamedTensors& feeds) const {
  GraphDef graph;
  graph.mutable_versions()->set_producer(internal::kGraphDefVersion);
  if (library) *graph.mutable_library() = *library;
  for (const TrialNode& node : nodes) {
    NodeDef& def = node.is_given() ? AddGiven(node, graph, feeds)
                                   : AddNode(node.name, node.op, node.attrs, graph);
    for (const std::string& input : node.inputs) def.add_input(input);
    for (const std::string& input : node.control_inputs) def.add_input(input);
  }
  return graph;
}

std::string Trial::DebugString() const {
  std::string text;
  for (const TrialNode& node : nodes) text += Text("  ", node.name, " = ", Describe(node), "\n");
  return Text(text, "  inits [", absl::StrJoin(inits, ", "), "], readers [",
              absl::StrJoin(readers, ", "), "], ", options.optimize ? "optimised" : "plain", ", ",
              options.num_threads, " threads\n");
}

std::vector<const internal::ArgSchema*> InputArgs(const TrialNode& node) {
  std::vector<const internal::ArgSchema*> args;
  for (const internal::ArgSchema& arg : GlobalOpRegistry().Find(node.op)->inputs) {
    const int64_t left = std::ssize(node.inputs) - std::ssize(args);
    args.insert(args.end(), std::clamp<int64_t>(internal::ArgLength(arg, node.attrs), 0, left),
                &arg);
  }
  return args;
}

}  // namespace runnel::robustness
