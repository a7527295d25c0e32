// Where a graph's values come from: constants, feeds and the clock.

#include <chrono>

#include "runnel/ops/core/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

absl::Status ConstShape(ShapeContext& c) {
  const Tensor& value = c.attr("value").TensorValue();
  if (value.dtype() != c.output_type(0)) {
    return InvalidArgument("the value is ", value.dtype(), ", but dtype is ", c.output_type(0));
  }
  c.set_output(0, value.shape());
  return absl::OkStatus();
}

// Plans use the value where it lies; this serves a node that is evaluated alone.
absl::StatusOr<Kernel> Const(KernelSetup& s) {
  s.UseTensors();
  return
      [value = s.attr("value").TensorValue()](KernelContext& c) { return c.set_output(0, value); };
}

absl::Status DeclaredShape(ShapeContext& c) {
  const PartialShape& shape = c.attr("shape").Shape();
  if (c.num_inputs() > 0 && !shape.IsCompatibleWith(c.input(0))) {
    return InvalidArgument("the default has shape ", c.input(0), ", but shape is ", shape);
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> UnfedPlaceholder(KernelSetup& s) {
  return InvalidArgument("needs a feed of type ", s.output_type(0), " and shape ",
                         s.attr("shape").Shape());
}

absl::StatusOr<Kernel> Timestamp(KernelSetup&) {
  return [](KernelContext& c) {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    *c.output<double>() = std::chrono::duration<double>(now).count();
  };
}

}  // namespace

void RegisterSourceOps(OpRegistry& registry) {
  registry.Define("Const")
      .Doc("Gives a constant tensor.")
      .Output("output: dtype")
      .Attr("value: tensor")
      .Attr("dtype: type")
      .Shape(ConstShape)
      .Kernel(Const);
  registry.Define("Placeholder")
      .Doc("Stands for a tensor that each run must feed.")
      .Output("output: dtype")
      .Attr("dtype: type")
      .Attr("shape: shape = { unknown_rank: true }")
      .Stateful()
      .TakesHandles()
      .Shape(DeclaredShape)
      .Kernel(UnfedPlaceholder);
  registry.Define("PlaceholderV2")
      .Doc("Stands for a tensor that each run must feed; the shape is required.")
      .Output("output: dtype")
      .Attr("dtype: type")
      .Attr("shape: shape")
      .Stateful()
      .TakesHandles()
      .Shape(DeclaredShape)
      .Kernel(UnfedPlaceholder);
  registry.Define("PlaceholderWithDefault")
      .Doc("Stands for a tensor that a run may feed, and otherwise gives its input.")
      .Input("input: dtype")
      .Output("output: dtype")
      .Attr("dtype: type")
      .Attr("shape: shape")
      .Identity()
      .Shape(DeclaredShape);
  registry.Define("Timestamp")
      .Doc("Gives the seconds since the start of 1970, in UTC.")
      .Output("ts: double")
      .ReadsState()
      .Shape(ScalarShape)
      .Kernel(Timestamp);
}

}  // namespace runnel::internal
