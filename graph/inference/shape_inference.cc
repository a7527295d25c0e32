#include "runnel/graph/inference/shape_inference.h"

#include "runnel/base/errors.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/shape_context.h"
#include "runnel/graph/inference/value_inference.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

class NodeShapeContext final : public ShapeContext {
 public:
  NodeShapeContext(Node& node, NodeEvaluator evaluator) : node_(node), evaluator_(evaluator) {}

  const AttrMap& attrs() const override { return node_.attrs(); }
  int num_inputs() const override { return node_.num_inputs(); }
  int num_outputs() const override { return node_.num_outputs(); }
  DataType input_type(int i) const override { return node_.input_type(i); }
  DataType output_type(int i) const override { return node_.output_type(i); }
  const PartialShape& input(int i) const override { return node_.inputs().at(i).shape(); }

  void set_output(int i, PartialShape shape) override { port(i).shape = std::move(shape); }
  void set_output_ints(int i, absl::Span<const int64_t> values) override {
    SetKnownInts(values, port(i));
  }

  const Contents* input_contents(int i) const override {
    return GraphEditor::port(node_.inputs().at(i)).contents.get();
  }
  void set_output_contents(int i, const Contents& contents) override {
    port(i).contents = std::make_shared<Contents>(contents);
  }

  const Tensor* input_value(int i) override {
    const Port& source = InferValue(node_.inputs().at(i), evaluator_);
    return source.knowledge == Port::Knowledge::kFull ? source.value.get() : nullptr;
  }
  std::optional<Dims> input_partial_ints(int i) override {
    const Port& source = InferValue(node_.inputs().at(i), evaluator_);
    if (source.knowledge == Port::Knowledge::kPartial) return KnownInts(source);
    return ShapeContext::input_partial_ints(i);
  }

 private:
  Port& port(int i) { return GraphEditor::ports(node_).at(i); }

  Node& node_;
  NodeEvaluator evaluator_;
};

}  // namespace

absl::Status RunShapeFunction(const OpSchema& schema, ShapeContext& context) {
  for (int i = 0; i < context.num_outputs(); ++i) {
    if (ElementBytes(context.output_type(i)) > 0) continue;
    return Error(absl::StatusCode::kUnimplemented, "tensors of type ", context.output_type(i),
                 " are not supported");
  }
  // A variant that the signature fixes, such as a list, is a scalar unless the op says otherwise.
  for (int i = 0; i < context.num_outputs(); ++i) {
    if (context.output_type(i) == DT_VARIANT &&
        ArgAt(schema.outputs, context.attrs(), i).type == DT_VARIANT) {
      context.set_output(i, PartialShape::Scalar());
    }
  }
  if (!schema.shape_function) return absl::OkStatus();
  return Guarded([&] { return schema.shape_function(context); });
}

absl::Status InferShapes(Node& node, NodeEvaluator evaluator) {
  NodeShapeContext context(node, evaluator);
  RUNNEL_RETURN_IF_ERROR(RunShapeFunction(node.schema(), context));
  for (int i = 0; i < node.num_outputs(); ++i) {
    Port& port = GraphEditor::ports(node)[i];
    RUNNEL_RETURN_IF_ERROR(port.shape.Validate());
    if (!IsHandle(port.type)) continue;
    if (port.type == DT_RESOURCE) port.shape = PartialShape::Scalar();
    if (node.schema().traits.identity) port.contents = GraphEditor::port(node.input(i)).contents;
  }
  return absl::OkStatus();
}

}  // namespace runnel::internal
