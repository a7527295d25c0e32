#include "runnel/cc_api/gradients/term.h"

#include <algorithm>
#include <utility>

#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/value_inference.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

Input::Initializer IntLiteral(const TensorShape& shape, absl::Span<const int64_t> values) {
  const bool narrow =
      std::ranges::all_of(values, [](int64_t value) { return std::in_range<int32_t>(value); });
  Input::Initializer literal(MakeInts(narrow ? DT_INT32 : DT_INT64, shape, values));
  literal.is_literal = true;
  return literal;
}

Term ConstantNear(Term near, const Input::Initializer& value, DataType type) {
  if (!near.scope()) return near;
  return {*near.scope(), BuildConst(*near.scope(), value, type, std::source_location::current())};
}

void InheritAttrs(const Node& model, const OpSchema& schema, AttrMap& attrs) {
  for (const AttrSchema& attr : schema.attrs) {
    const bool follows_inputs = std::ranges::any_of(schema.inputs, [&](const ArgSchema& arg) {
      return arg.type_attr == attr.name || arg.number_attr == attr.name ||
             arg.type_list_attr == attr.name;
    });
    const Attribute* value = model.attrs().Find(attr.name);
    if (value && !follows_inputs) attrs.Set(attr.name, *value);
  }
}

}  // namespace

Output Term::output() const { return *this ? Output(tensor_.node, tensor_.index) : NoGradient(); }

Term Term::operator[](int i) const {
  Term sibling = *this;
  sibling.tensor_.index = i;
  return sibling;
}

const PartialShape& Term::shape() const {
  static const auto* const unknown = new PartialShape();
  return *this ? tensor_.shape() : *unknown;
}

const Scope* OpArgument::scope() const {
  return list_ && !list_->empty() ? list_->front().scope() : term_.scope();
}

void OpArgument::AppendTo(std::vector<Input>& inputs) const {
  if (list_) {
    for (const Term& term : *list_) inputs.emplace_back(term.output());
  } else if (scalar_) {
    inputs.emplace_back(IntLiteral({}, {*scalar_}));
  } else if (vector_) {
    inputs.emplace_back(IntLiteral({std::ssize(*vector_)}, *vector_));
  } else {
    inputs.emplace_back(term_.output());
  }
}

Term Op(const char* op, OpArguments inputs, AttrViews attrs) {
  const OpArgument* first = std::ranges::find_if(inputs, &OpArgument::scope);
  return first == inputs.end() ? Term() : Op(*first->scope(), op, inputs, attrs);
}

Term Op(const Scope& scope, const char* op, OpArguments inputs, AttrViews attrs,
        const Node* model) {
  std::vector<Input> flat;
  for (const OpArgument& input : inputs) input.AppendTo(flat);
  AttrMap values;
  const OpSchema* schema = scope.graph()->registry().Find(op);
  if (model && schema) InheritAttrs(*model, *schema, values);
  for (const AttrView& attr : attrs) values.Set(attr.name(), attr.value());
  return {scope, Endpoint{AddOp(scope, op, flat, values).node(), 0}};
}

Term Constant(Term like, double value) { return ConstantNear(like, value, like.type()); }

Term IntConstant(Term near, int64_t value) { return ConstantNear(near, value, DT_INT32); }

Term IntConstant(Term near, const Dims& values) {
  return ConstantNear(near, IntLiteral({std::ssize(values)}, values), DT_INT32);
}

std::optional<Dims> StaticInts(Term x) {
  if (!IsIndex(x.type())) return std::nullopt;
  const Port& port = InferValue(x.endpoint(), GraphEditor::evaluator(*x.scope()->graph()));
  if (port.knowledge != Port::Knowledge::kFull) return std::nullopt;
  return KnownInts(port);
}

std::optional<int64_t> StaticInt(Term x) {
  const std::optional<Dims> values = StaticInts(x);
  if (!values || values->size() != 1) return std::nullopt;
  return values->front();
}

Term operator-(Term x) { return Op("Neg", {x}); }
Term operator+(Term x, Term y) { return Op("AddV2", {x, y}); }
Term operator-(Term x, Term y) { return Op("Sub", {x, y}); }
Term operator*(Term x, Term y) { return Op("Mul", {x, y}); }
Term operator/(Term x, Term y) { return Op("RealDiv", {x, y}); }

Term CastTo(Term x, DataType type) {
  return x.type() == type ? x : Op("Cast", {x}, {{"DstT", type}});
}

Term Conjugate(Term x) { return DataTypeIsComplex(x.type()) ? Op("Conj", {x}) : x; }

Term Squared(Term x) { return Op("Square", {x}); }

Term Masked(Term condition, Term x) { return Op("SelectV2", {condition, x, Constant(x, 0)}); }

}  // namespace runnel::internal
