#include "runnel/ops/custom/register_op.h"

#include "absl/strings/ascii.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/ops/custom/kernel_table.h"

namespace runnel {
namespace {

class FunctionKernel final : public OpKernel {
 public:
  FunctionKernel(OpKernelConstruction* construction, std::function<void(OpKernelContext*)> compute)
      : OpKernel(construction), compute_(std::move(compute)) {}

  void Compute(OpKernelContext* context) override { compute_(context); }

 private:
  std::function<void(OpKernelContext*)> compute_;
};

absl::string_view FirstLine(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  return text.substr(0, text.find('\n'));
}

}  // namespace

OpDefBuilder& OpDefBuilder::Input(std::string spec) {
  inputs_.push_back(std::move(spec));
  return *this;
}

OpDefBuilder& OpDefBuilder::Output(std::string spec) {
  outputs_.push_back(std::move(spec));
  return *this;
}

OpDefBuilder& OpDefBuilder::Attr(std::string spec) {
  attrs_.push_back(std::move(spec));
  return *this;
}

OpDefBuilder& OpDefBuilder::Doc(std::string text) {
  doc_ = std::move(text);
  return *this;
}

OpDefBuilder& OpDefBuilder::SetShapeFn(ShapeFn function) {
  shape_function_ = std::move(function);
  return *this;
}

OpDefBuilder& OpDefBuilder::SetIsStateful() {
  is_stateful_ = true;
  return *this;
}

OpDefBuilder& OpDefBuilder::SetIsCommutative() {
  is_commutative_ = true;
  return *this;
}

namespace register_kernel {

Name& Name::Device(std::string device) {
  rule_.device = std::move(device);
  return *this;
}

Name& Name::TypeConstraint(std::string attr, absl::Span<const DataType> allowed) {
  rule_.types.emplace_back(std::move(attr), DataTypeVector(allowed.begin(), allowed.end()));
  return *this;
}

}  // namespace register_kernel

namespace internal {

Registration::Registration(const OpDefBuilder& op) {
  AddUserOp(op.name_);
  if (op.compute_) {
    AddUserKernel({.op = op.name_}, [compute = op.compute_](OpKernelConstruction* construction) {
      return std::make_unique<FunctionKernel>(construction, compute);
    });
  }
  OpBuilder builder = GlobalOpRegistry().Define(op.name_);
  builder.Doc(FirstLine(op.doc_)).Kernel(UserKernel);
  for (const std::string& spec : op.inputs_) builder.Input(spec);
  for (const std::string& spec : op.outputs_) builder.Output(spec);
  for (const std::string& spec : op.attrs_) builder.Attr(spec);
  // An op without outputs can only be there for its effects.
  if (op.is_stateful_ || op.outputs_.empty()) builder.Stateful();
  if (op.is_commutative_) builder.Commutative();
  if (op.shape_function_) {
    builder.ShapeClosure([function = op.shape_function_](ShapeContext& context) {
      shape_inference::InferenceContext inference(context);
      return function(&inference);
    });
  }
}

Registration::Registration(const register_kernel::Name& kernel, OpKernelMaker make) {
  // A built-in op never looks for a user's kernel. A second definition makes it an error instead.
  const OpSchema* schema = GlobalOpRegistry().Find(kernel.rule_.op);
  if (schema && !IsUserOp(*schema) && kernel.rule_.device == DEVICE_CPU) {
    GlobalOpRegistry().Define(kernel.rule_.op);
  }
  AddUserKernel(kernel.rule_, std::move(make));
}

}  // namespace internal
}  // namespace runnel
