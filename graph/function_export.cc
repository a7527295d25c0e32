#include "runnel/graph/function_export.h"

namespace runnel::internal {

FunctionDef ExportFunction(const Graph& graph, const std::string& name,
                           absl::Span<Node* const> arguments, absl::Span<const Endpoint> results,
                           absl::Span<Node* const> effects) {
  FunctionDef function;
  OpDef& signature = *function.mutable_signature();
  signature.set_name(name);
  const auto add_arg = [&](OpDef::ArgDef& arg, std::string arg_name, DataType type) {
    while (graph.FindNode(arg_name)) arg_name += '_';
    arg.set_name(arg_name);
    arg.set_type(type);
    return arg_name;
  };
  HashMap<const Node*, std::string> argument_names;
  for (const Node* argument : arguments) {
    const std::string numbered = Text("input", argument_names.size());
    argument_names[argument] =
        add_arg(*signature.add_input_arg(), numbered, argument->output_type(0));
  }
  const auto node_name = [&](const Node* node) {
    const auto argument = argument_names.find(node);
    return argument == argument_names.end() ? node->name() : argument->second;
  };
  const auto tensor_name = [&](const Endpoint& value) {
    int64_t index = value.index;
    for (const ArgSchema& arg : value.node->schema().outputs) {
      const int64_t length = ArgLength(arg, value.node->attrs());
      if (argument_names.contains(value.node)) break;
      if (index < length) return Text(value.node->name(), ":", arg.name, ":", index);
      index -= length;
    }
    return node_name(value.node);
  };

  for (const Node* node : graph.nodes()) {
    if (argument_names.contains(node)) continue;
    if (node->schema().traits.stateful) signature.set_is_stateful(true);
    NodeDef& def = *function.add_node_def() = node->def();
    def.clear_input();
    for (const Endpoint& input : node->inputs()) def.add_input(tensor_name(input));
    for (const Node* input : node->control_inputs()) def.add_input("^" + node_name(input));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string output =
        add_arg(*signature.add_output_arg(), Text("output", i), results[i].type());
    (*function.mutable_ret())[output] = tensor_name(results[i]);
  }
  for (const Node* effect : effects) {
    if (argument_names.contains(effect)) continue;
    if (function.mutable_control_ret()->insert({effect->name(), effect->name()}).second) {
      signature.add_control_output(effect->name());
    }
  }
  return function;
}

}  // namespace runnel::internal
