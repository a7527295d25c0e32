#include "runnel/graph/schema/op_builder.h"

#include <algorithm>

#include "runnel/graph/schema/op_spec.h"

namespace runnel::internal {
namespace {

std::shared_ptr<const OpSchema> FormOnHandles(const OpSchema& schema) {
  if (!schema.traits.takes_handles || (std::ranges::none_of(schema.inputs, &ArgSchema::is_ref) &&
                                       std::ranges::none_of(schema.outputs, &ArgSchema::is_ref))) {
    return nullptr;
  }
  auto form = std::make_shared<OpSchema>(schema);
  for (std::vector<ArgSchema>* args : {&form->inputs, &form->outputs}) {
    for (ArgSchema& arg : *args) {
      if (!std::exchange(arg.is_ref, false)) continue;
      arg.type = DT_RESOURCE;
      arg.type_attr.clear();
    }
  }
  return form;
}

}  // namespace

OpBuilder::OpBuilder(OpRegistry& registry, absl::string_view name)
    : registry_(registry), schema_(std::make_unique<OpSchema>()) {
  schema_->name = std::string(name);
}

OpBuilder::OpBuilder(OpBuilder&& other) noexcept = default;

OpBuilder::~OpBuilder() {
  if (!schema_) return;
  schema_->status.Update(ResolveArgs(*schema_));
  schema_->on_handles = FormOnHandles(*schema_);
  registry_.Add(std::move(schema_));
}

OpBuilder& OpBuilder::Doc(absl::string_view sentence) {
  schema_->doc = std::string(sentence);
  return *this;
}

OpBuilder& OpBuilder::Input(absl::string_view spec) {
  schema_->status.Update(ParseArgSpec(spec, schema_->inputs.emplace_back()));
  return *this;
}

OpBuilder& OpBuilder::Parameter(absl::string_view spec) {
  Input(spec);
  schema_->inputs.back().is_parameter = true;
  return *this;
}

OpBuilder& OpBuilder::Output(absl::string_view spec) {
  schema_->status.Update(ParseArgSpec(spec, schema_->outputs.emplace_back()));
  return *this;
}

OpBuilder& OpBuilder::Attr(absl::string_view spec) {
  schema_->status.Update(ParseAttrSpec(spec, schema_->attrs.emplace_back()));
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
