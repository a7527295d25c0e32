#include "runnel/cc_api/operators.h"

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/build_op.h"
#include "runnel/cc_api/scope_state.h"

namespace runnel {
namespace {

using internal::OutputAt;
using internal::ScopeAccess;
using OpChooser = const char* (*)(DataType);

const char* Sum(DataType type) { return type == DT_STRING ? "Add" : "AddV2"; }
const char* Difference(DataType) { return "Sub"; }
const char* Product(DataType) { return "Mul"; }
const char* Quotient(DataType type) { return DataTypeIsInteger(type) ? "Div" : "RealDiv"; }

// `home` gives the scope, the type and the line.
Output Build(const char* op, const OutputAt& home,
             std::initializer_list<internal::ArgumentView> operands) {
  const std::optional<Scope> scope = ScopeAccess::ScopeOf(home.output.op());
  return scope ? internal::BuildOp(*scope, op, op, operands, {}, home.where).output(0) : Output();
}

Output Binary(OpChooser choose, const OutputAt& home, const Input& x, const Input& y) {
  return Build(choose(home.output.type()), home, {x, y});
}

}  // namespace

#define RUNNEL_DEFINE_OPERATOR(symbol, choose)                                              \
  Output operator symbol(const OutputAt& x, const OutputAt& y) {                            \
    return Binary(choose, ScopeAccess::ScopeOf(x.output.op()) ? x : y, x.output, y.output); \
  }                                                                                         \
  Output operator symbol(const OutputAt& x, const Input::Initializer& y) {                  \
    return Binary(choose, x, x.output, y);                                                  \
  }                                                                                         \
  Output operator symbol(const Input::Initializer& x, const OutputAt& y) {                  \
    return Binary(choose, y, x, y.output);                                                  \
  }
RUNNEL_DEFINE_OPERATOR(+, Sum)
RUNNEL_DEFINE_OPERATOR(-, Difference)
RUNNEL_DEFINE_OPERATOR(*, Product)
RUNNEL_DEFINE_OPERATOR(/, Quotient)
#undef RUNNEL_DEFINE_OPERATOR

Output operator-(const OutputAt& x) { return Build("Neg", x, {Input(x.output)}); }

}  // namespace runnel
