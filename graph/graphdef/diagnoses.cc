#include "runnel/graph/graphdef/diagnoses.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel::internal {
namespace {

bool ReadsIterator(const Node& node) {
  return node.type_string() == "IteratorGetNext" || node.type_string() == "IteratorGetNextSync";
}

bool ReadsQueue(const Node& node) { return node.type_string().starts_with("QueueDequeue"); }

PartialShape ShapeAt(const Attribute& shapes, int index) {
  return index < std::ssize(shapes.Shapes()) ? shapes.Shapes()[index] : PartialShape();
}

PartialShape DeclaredShape(const Node& node, int index) {
  if (ReadsIterator(node)) return ShapeAt(node.attrs()["output_shapes"], index);
  const PartialShape inferred = ShapeAt(node.attrs()["_output_shapes"], index);
  if (!inferred.unknown_rank() || node.num_inputs() == 0) return inferred;
  const PartialShape element = ShapeAt(node.input(0).node->attrs()["shapes"], index);
  if (node.num_inputs() == 1 || element.unknown_rank()) return element;
  Dims batch = element.dim_sizes();
  batch.insert(batch.begin(), kUnknownDim);
  return batch;
}

bool NeedsVariable(const Node& node) {
  const std::vector<ArgSchema>& inputs = node.schema().inputs;
  const auto is_for = [&](const char* other) {
    return absl::StrContains(node.type_string(), other);
  };
  return !inputs.empty() && (inputs[0].is_ref || inputs[0].type == DT_RESOURCE) &&
         !is_for("Table") && !is_for("TensorArray") && !is_for("Stack");
}

}  // namespace

DataTypeVector PipelineOutputTypes(const Node& node) {
  if (!ReadsIterator(node) && !ReadsQueue(node)) return {};
  const auto& types = node.attrs()[ReadsQueue(node) ? "component_types" : "output_types"].Types();
  return {types.begin(), types.end()};
}

std::string PipelineAdvice(absl::Span<const Node* const> nodes) {
  constexpr size_t kMaxListed = 32;
  std::set<std::pair<int, int>> read;
  for (const Node* node : nodes) {
    for (const Endpoint& input : node->inputs()) read.emplace(input.node->id(), input.index);
  }
  std::vector<std::string> feeds;
  bool has_queue = false;
  for (const Node* node : nodes) {
    if (!ReadsIterator(*node) && !ReadsQueue(*node)) continue;
    has_queue |= ReadsQueue(*node);
    const auto first_read = read.lower_bound({node->id(), 0});
    const bool is_read = first_read != read.end() && first_read->first == node->id();
    for (int i = 0; i < node->num_outputs() && feeds.size() <= kMaxListed; ++i) {
      if (is_read && !read.contains({node->id(), i})) continue;
      const PartialShape shape = DeclaredShape(*node, i);
      feeds.push_back(Text("\"", node->name(), ":", i, "\" (", node->output_type(i),
                           shape.unknown_rank() ? "" : Text(shape), ")"));
    }
  }
  if (feeds.empty()) return "";
  if (feeds.size() > kMaxListed) feeds.back() = "and more";
  return Text("the graph takes its input from ", has_queue ? "a queue" : "a tf.data iterator",
              ", which Runnel does not run; feed ",
              feeds.size() == 1 ? "this tensor" : "these tensors",
              " instead: ", absl::StrJoin(feeds, ", "));
}

absl::Status CheckIsNotBadlyFrozen(const Node& node) {
  if (node.num_inputs() == 0 || !NeedsVariable(node)) return absl::OkStatus();
  const Node* source = node.input(0).node;
  // A variable reaches a branch or a loop through a few of these. A bound also ends a cycle.
  for (int hop = 0; hop < 16 && source->num_inputs() > 0; ++hop) {
    const std::string& op = source->type_string();
    if (op != "Identity" && op != "Switch" && op != "Enter") break;
    source = source->input(0).node;
  }
  if (!source->IsConstant() || source->output_type(0) == DT_RESOURCE) return absl::OkStatus();
  return InvalidArgument(
      "input \"", source->name(), "\" must be a ",
      node.schema().inputs[0].is_ref ? "reference" : "handle",
      " to a variable, but is a constant. ",
      "The graph was badly frozen: the variable became a constant, and this node, which needs the ",
      "variable, was left in. Load the .meta file or the SavedModel instead, or freeze a graph "
      "that ",
      "was built for inference, with training=False");
}

}  // namespace runnel::internal
