// Defining a built-in op.
#pragma once

#include <memory>

#include "runnel/graph/inference/shape_context.h"
#include "runnel/graph/schema/op_registry.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel::internal {

// Describes one op, and registers it when it is destroyed: at the end of the statement that begins
// with OpRegistry::Define. docs/adding-ops.md gives the grammar of the specs.
class OpBuilder {
 public:
  OpBuilder(OpRegistry& registry, absl::string_view name);
  OpBuilder(OpBuilder&& other) noexcept;
  ~OpBuilder();

  OpBuilder& Doc(absl::string_view sentence);
  OpBuilder& Input(absl::string_view spec);
  // An input whose value sets up the op, such as an axis or a shape. While a plan runs, the shape
  // function and the kernel factory can always read it; if it changes, both are called again.
  OpBuilder& Parameter(absl::string_view spec);
  OpBuilder& Output(absl::string_view spec);
  OpBuilder& Attr(absl::string_view spec);

  OpBuilder& Shape(absl::Status (*function)(ShapeContext&));
  OpBuilder& ShapeClosure(ShapeFunction function);
  // `factory` is anything callable as absl::StatusOr<Kernel>(KernelSetup&).
  template <typename Callable, typename Factory = KernelFactory>
  OpBuilder& Kernel(Callable factory) {
    schema_->kernel = Factory::Make(std::move(factory));
    return *this;
  }

  // The op has effects, or may give other results for the same inputs: it is never folded, merged
  // with a twin, or skipped.
  OpBuilder& Stateful();
  // The op is stateful but has no effect, so a run that does not need its values may skip it. It
  // writes no variable.
  OpBuilder& ReadsState();
  // A type attr may be DT_RESOURCE or DT_VARIANT, which are otherwise allowed only where the
  // signature fixes them. And when the op runs, each Ref argument is a DT_RESOURCE handle; its
  // shape function sees that form as well as the written one.
  OpBuilder& TakesHandles();
  // The op is a call or a part of control flow. It has no kernel, since it is gone before planning.
  OpBuilder& Structural();
  // The two inputs may be swapped.
  OpBuilder& Commutative();
  // Output i is input i. The op needs no kernel, and rewrites remove it.
  OpBuilder& Identity();
  // Output i is the bytes of input i under another shape or type. The op needs no kernel.
  OpBuilder& View();
  // The op only rearranges the inputs that share its first output's type attr. Shape inference
  // then carries partly known shape vectors through it.
  OpBuilder& MovesElements();
  // Half and bfloat16 inputs and outputs are converted around the float kernel, which sees only
  // DT_FLOAT in KernelSetup::input_type and output_type.
  OpBuilder& ComputesInFloat();
  // With ComputesInFloat: the kernel asks which narrow type it stands in for, as for that type's
  // largest number, so no rewrite may make the node a float one.
  OpBuilder& ReadsStoredType(bool reads = true);
  // Each element of the output depends on one element of each input, as `rule` tells. Such nodes
  // can be fused. ops/elementwise/define.h makes the rule, and a kernel from it.
  OpBuilder& Elementwise(std::shared_ptr<const ElementwiseRule> rule);

 private:
  OpRegistry& registry_;
  std::unique_ptr<OpSchema> schema_;
};

}  // namespace runnel::internal
