#include "runnel/graph/schema/op_builder.h"

namespace runnel::internal {

OpBuilder::OpBuilder(OpRegistry& registry, absl::string_view name)
    : registry_(registry), schema_(std::make_unique<OpSchema>()) {
  schema_->name = std::string(name);
}

OpBuilder::OpBuilder(OpBuilder&& other) noexcept = default;

OpBuilder::~OpBuilder() {
  if (schema_) registry_.Add(std::move(schema_));
}

OpBuilder& OpBuilder::Doc(absl::string_view sentence) {
  schema_->doc = std::string(sentence);
  return *this;
}

// A spec waits in the place of its name, until the registry is asked for the op.
OpBuilder& OpBuilder::Input(absl::string_view spec) {
  schema_->inputs.push_back({.name = std::string(spec)});
  return *this;
}

OpBuilder& OpBuilder::Parameter(absl::string_view spec) {
  Input(spec);
  schema_->inputs.back().is_parameter = true;
  return *this;
}

OpBuilder& OpBuilder::Output(absl::string_view spec) {
  schema_->outputs.push_back({.name = std::string(spec)});
  return *this;
}

OpBuilder& OpBuilder::Attr(absl::string_view spec) {
  schema_->attrs.push_back({.name = std::string(spec)});
  return *this;
}

OpBuilder& OpBuilder::Shape(absl::Status (*function)(ShapeContext&)) {
  return ShapeClosure(function);
}

OpBuilder& OpBuilder::ShapeClosure(ShapeFunction function) {
  schema_->shape_function = std::move(function);
  return *this;
}

OpBuilder& OpBuilder::Stateful() {
  schema_->traits.stateful = true;
  return *this;
}

OpBuilder& OpBuilder::ReadsState() {
  schema_->traits.reads_state = true;
  return Stateful();
}

OpBuilder& OpBuilder::TakesHandles() {
  schema_->traits.takes_handles = true;
  return *this;
}

OpBuilder& OpBuilder::Structural() {
  schema_->traits.structural = true;
  return TakesHandles();
}

OpBuilder& OpBuilder::Commutative() {
  schema_->traits.commutative = true;
  return *this;
}

OpBuilder& OpBuilder::Identity() {
  schema_->traits.identity = true;
  return TakesHandles().View();
}

OpBuilder& OpBuilder::View() {
  schema_->traits.view = true;
  return MovesElements();
}

OpBuilder& OpBuilder::MovesElements() {
  schema_->traits.moves_elements = true;
  return *this;
}

OpBuilder& OpBuilder::ReadsStoredType(bool reads) {
  schema_->traits.reads_stored_type = reads;
  return *this;
}

OpBuilder& OpBuilder::Elementwise(std::shared_ptr<const ElementwiseRule> rule) {
  schema_->elementwise = std::move(rule);
  return *this;
}

OpBuilder& OpBuilder::ComputesInFloat() {
  schema_->traits.computes_in_float = true;
  return *this;
}

}  // namespace runnel::internal
