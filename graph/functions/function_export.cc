#include "runnel/graph/functions/function_export.h"

#include "runnel/graph/placeholder.h"

namespace runnel::internal {
namespace {

void Describe(OpDef::ArgDef& arg, const std::string& name, DataType type) {
  arg.set_name(name);
  arg.set_type(type);
}

}  // namespace

void FunctionWriter::AddArgument(std::string name, const Node& node) {
  Describe(*function_.mutable_signature()->add_input_arg(), name, node.output_type(0));
  arguments_[&node] = std::move(name);
}

void FunctionWriter::AddNode(const Node& node, absl::Span<const Endpoint> inputs,
                             absl::Span<const Node* const> waits) {
  if (IsStateful(node)) function_.mutable_signature()->set_is_stateful(true);
  NodeDef& def = *function_.add_node_def() = node.def();
  def.clear_input();
  for (const Endpoint& input : inputs) def.add_input(NameOf(input));
  for (const Node* wait : waits) def.add_input("^" + NameOf(*wait));
}

void FunctionWriter::AddResult(const std::string& name, const Endpoint& value) {
  Describe(*function_.mutable_signature()->add_output_arg(), name, value.type());
  (*function_.mutable_ret())[name] = NameOf(value);
}

void FunctionWriter::AddEffect(const std::string& name, const Node& node) {
  if (function_.mutable_control_ret()->insert({name, node.name()}).second) {
    function_.mutable_signature()->add_control_output(name);
  }
}

const std::string& FunctionWriter::NameOf(const Node& node) const {
  const auto argument = arguments_.find(&node);
  return argument == arguments_.end() ? node.name() : argument->second;
}

// In a function a tensor is "argument" or "node:output:index".
std::string FunctionWriter::NameOf(const Endpoint& value) const {
  const Node& node = *value.node;
  if (IsArgument(node)) return NameOf(node);
  int64_t index = value.index;
  for (const ArgSchema& arg : node.schema().outputs) {
    const int64_t length = ArgLength(arg, node.attrs());
    if (index < length) return Text(node.name(), ":", arg.name, ":", index);
    index -= length;
  }
  return node.name();
}

FunctionDef ExportFunction(const Graph& graph, const std::string& name,
                           absl::Span<Node* const> arguments, absl::Span<const Endpoint> results,
                           absl::Span<Node* const> effects) {
  const auto unused_name = [&](absl::string_view stem, size_t number) {
    std::string numbered = Text(stem, number);
    while (graph.FindNode(numbered)) numbered += '_';
    return numbered;
  };
  FunctionWriter writer;
  for (size_t i = 0; i < arguments.size(); ++i) {
    writer.AddArgument(unused_name("input", i), *arguments[i]);
  }
  for (const Node* node : graph.nodes()) {
    const std::vector<Node*>& waits = node->control_inputs();
    if (writer.IsArgument(*node)) continue;
    writer.AddNode(*node, node->inputs(), {waits.data(), waits.size()});
  }
  for (size_t i = 0; i < results.size(); ++i)
    writer.AddResult(unused_name("output", i), results[i]);
  for (const Node* effect : effects) {
    if (!writer.IsArgument(*effect)) writer.AddEffect(effect->name(), *effect);
  }
  FunctionDef function = std::move(writer).Finish();
  function.mutable_signature()->set_name(name);
  return function;
}

}  // namespace runnel::internal
