#include "runnel/graph/inference/value_inference.h"

#include <algorithm>

#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/shape_context.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

using Knowledge = Port::Knowledge;

// Shapes, paddings and index lists are small; computing weights is the work of constant folding.
constexpr int64_t kMaxElementsToEvaluate = 4096;
// A chain of nodes can double a string at each step, and every value on the way is kept.
constexpr size_t kMaxTextToEvaluate = 16 << 10;

int64_t UnknownMark(DataType type) {
  return type == DT_INT32 ? std::numeric_limits<int32_t>::min() : kUnknownValue;
}

bool IsSmall(const PartialShape& shape) {
  return shape.IsFullyDefined() && shape.num_elements() <= kMaxElementsToEvaluate;
}

bool HasLongText(const Tensor& value) {
  if (value.dtype() != DT_STRING) return false;
  size_t bytes = 0;
  for (const std::string& text : value.flat<std::string>()) bytes += text.size();
  return bytes > kMaxTextToEvaluate;
}

bool IsExamined(const Endpoint& output) {
  return GraphEditor::port(output).knowledge != Knowledge::kUnexamined;
}

bool MayEvaluate(Node& node) {
  // A PlaceholderWithDefault exists to be fed, so its default says nothing.
  if (node.schema().traits.stateful || node.num_inputs() == 0 ||
      node.type_string() == "PlaceholderWithDefault") {
    return false;
  }
  // A constant could not say what lies behind a handle.
  if (std::ranges::any_of(GraphEditor::ports(node), IsHandle, &Port::type)) return false;
  return std::ranges::all_of(node.inputs(), IsSmall, &Endpoint::shape) &&
         std::ranges::all_of(GraphEditor::ports(node), IsSmall, &Port::shape);
}

// Whether the node's outputs would hold this input's unknown marks unchanged.
bool Carries(const Node& node, int input) {
  const OpSchema& schema = node.schema();
  if (!schema.traits.moves_elements || !IsIndex(node.input_type(input))) return false;
  const ArgSchema& arg = ArgAt(schema.inputs, node.attrs(), input);
  return !arg.is_parameter && !arg.type_attr.empty() &&
         arg.type_attr == schema.outputs[0].type_attr;
}

// The node's inputs are all examined.
void Evaluate(Node& node, NodeEvaluator evaluator) {
  auto& ports = GraphEditor::ports(node);
  const Port& first = GraphEditor::port(node.input(0));
  // Shape vectors are often cast, and what is known of them should survive.
  if (node.type_string() == "Cast" && first.knowledge == Knowledge::kPartial) {
    return SetKnownInts(KnownInts(first), ports[0]);
  }
  std::vector<Tensor> inputs;
  bool partial = false;
  for (int i = 0; i < node.num_inputs(); ++i) {
    const Port& source = GraphEditor::port(node.input(i));
    if (source.knowledge != Knowledge::kFull) {
      if (!Carries(node, i)) return;
      partial = true;
    }
    inputs.push_back(source.value
                         ? *source.value
                         : MakeInts(source.type, TensorShape(source.shape),
                                    Dims(source.shape.num_elements(), UnknownMark(source.type))));
  }
  if (std::ranges::any_of(inputs, HasLongText)) return;
  // A node that fails here fails again, with its message, if it is ever run.
  absl::StatusOr<std::vector<Tensor>> outputs = evaluator(node, inputs);
  for (size_t i = 0; outputs.ok() && i < ports.size(); ++i) {
    ports[i].value = std::make_shared<Tensor>(std::move((*outputs)[i]));
    const bool has_marks =
        partial && std::ranges::count(ReadInts(*ports[i].value), UnknownMark(ports[i].type)) > 0;
    ports[i].knowledge = has_marks ? Knowledge::kPartial : Knowledge::kFull;
  }
}

}  // namespace

const Port& InferValue(const Endpoint& output, NodeEvaluator evaluator) {
  absl::InlinedVector<Endpoint, 8> pending = {output};
  while (!pending.empty()) {
    const size_t depth = pending.size();
    Node& node = *pending.back().node;
    auto& ports = GraphEditor::ports(node);
    if (!IsExamined(pending.back())) {
      if (node.IsConstant()) {
        // An imported constant may be faulty, or not yet expanded.
        const Tensor& value = node.attrs()["value"].TensorValue();
        if (value.IsInitialized() && value.dtype() == ports[0].type) {
          ports[0].value = std::make_shared<Tensor>(value);
          ports[0].knowledge = Knowledge::kFull;
        }
      } else if (evaluator && MayEvaluate(node)) {
        std::ranges::remove_copy_if(node.inputs(), std::back_inserter(pending), IsExamined);
        if (pending.size() > depth) continue;
        Evaluate(node, evaluator);
      }
      for (Port& port : ports) {
        if (port.knowledge == Knowledge::kUnexamined) port.knowledge = Knowledge::kNone;
      }
    }
    pending.pop_back();
  }
  return GraphEditor::port(output);
}

Dims KnownInts(const Port& port) {
  Dims values = ReadInts(*port.value);
  if (port.knowledge == Knowledge::kPartial) {
    std::ranges::replace(values, UnknownMark(port.type), kUnknownValue);
  }
  return values;
}

void SetKnownInts(absl::Span<const int64_t> values, Port& port) {
  if (!IsIndex(port.type) || port.shape.num_elements() != std::ssize(values)) return;
  Dims marked(values.begin(), values.end());
  bool partial = false;
  for (int64_t& value : marked) {
    if (value == kUnknownValue || (port.type == DT_INT32 && !std::in_range<int32_t>(value))) {
      value = UnknownMark(port.type);
      partial = true;
    }
  }
  port.value = std::make_shared<Tensor>(MakeInts(port.type, TensorShape(port.shape), marked));
  port.knowledge = partial ? Knowledge::kPartial : Knowledge::kFull;
}

}  // namespace runnel::internal
