// The first form of control flow, in which a value is live or dead and loops are cycles. See
// graph/lowering/ for what becomes of these ops.

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/control/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

absl::Status SwitchShape(ShapeContext& c) {
  c.set_output(0, c.input(0));
  c.set_output(1, c.input(0));
  return CheckRank(c.input(1), 0, "pred");
}

absl::Status MergeShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  for (int i = 1; i < c.num_inputs(); ++i) shape = JoinShapes(shape, c.input(i));
  c.set_output(0, std::move(shape));
  c.set_output(1, PartialShape::Scalar());
  return absl::OkStatus();
}

// A loop variable may have another shape in later iterations.
absl::Status EnterShape(ShapeContext& c) {
  return c.attr("is_constant").Bool() ? UnchangedShape(c) : absl::OkStatus();
}

// `prefix` is empty for the ops on values, and "Ref" for those that pass on a variable itself.
void DefineForm(OpRegistry& registry, absl::string_view prefix) {
  const auto define = [&](absl::string_view name, absl::string_view doc) {
    OpBuilder op = registry.Define(Text(prefix, name));
    op.Doc(prefix.empty() ? std::string(doc) : Text("As ", name, ", for a reference variable."))
        .Attr("T: type")
        .Structural();
    return op;
  };
  const auto arg = [&](absl::string_view name, absl::string_view type = "T") {
    return prefix.empty() ? Text(name, ": ", type) : Text(name, ": Ref(", type, ")");
  };
  define("Switch", "Sends `data` to the output that `pred` picks; what reads the other never runs.")
      .Input(arg("data"))
      .Input("pred: bool")
      .Output(arg("output_false"))
      .Output(arg("output_true"))
      .Shape(SwitchShape);
  define("Merge", "Gives the first of its inputs that was computed, and that input's index.")
      .Input(arg("inputs", "N * T"))
      .Output(arg("output"))
      .Output("value_index: int32")
      .Attr("N: int >= 1")
      .Shape(MergeShape);
  define("Enter", "Brings a value into a loop: for its first iteration, or as a constant for all.")
      .Input(arg("data"))
      .Output(arg("output"))
      .Attr("frame_name: string")
      .Attr("is_constant: bool = false")
      .Attr("parallel_iterations: int = 10")
      .Shape(EnterShape);
  define("Exit", "Brings a variable's last value out of its loop.")
      .Input(arg("data"))
      .Output(arg("output"))
      .Shape(UnchangedShape);
  define("NextIteration", "Hands a variable's value to its loop's next iteration.")
      .Input(arg("data"))
      .Output(arg("output"))
      .Shape(UnchangedShape);
}

}  // namespace

void RegisterSwitchOps(OpRegistry& registry) {
  DefineForm(registry, "");
  DefineForm(registry, "Ref");
  registry.Define("RefIdentity")
      .Doc("As Identity, for a reference variable.")
      .Input("input: Ref(T)")
      .Output("output: Ref(T)")
      .Attr("T: type")
      .Identity()
      .Shape(UnchangedShape);
  registry.Define("LoopCond")
      .Doc("Marks the condition on which a loop goes on.")
      .Input("input: bool")
      .Output("output: bool")
      .Structural()
      .Shape([](ShapeContext& c) {
        c.set_output(0, PartialShape::Scalar());
        return CheckRank(c.input(0), 0, "input");
      });
  registry.Define("ControlTrigger")
      .Doc("Gathers control edges, also from branches that are not taken.")
      .Structural()
      .Shape(ScalarShape);
}

}  // namespace runnel::internal
