// The ops that run functions of the graph's library. See graph/lowering/ for what becomes of them.

#include "runnel/ops/control/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

// The functions themselves are looked into only when a run needs the node.
absl::Status DeclaredShapes(ShapeContext& c) {
  const std::vector<PartialShape>& shapes = c.attr("output_shapes").Shapes();
  if (!shapes.empty() && std::ssize(shapes) != c.num_outputs()) {
    return InvalidArgument("output_shapes has ", shapes.size(), " shapes for ", c.num_outputs(),
                           " outputs");
  }
  for (int i = 0; i < std::ssize(shapes); ++i) c.set_output(i, shapes[i]);
  return absl::OkStatus();
}

// The two forms differ only in what they tell other readers of the graph.
void DefineForm(OpRegistry& registry, bool stateful) {
  const auto define = [&](absl::string_view name, absl::string_view doc) {
    OpBuilder op = registry.Define(name);
    op.Doc(Text(doc, stateful ? "." : ", where no function has an effect."))
        .Structural()
        .Shape(DeclaredShapes);
    if (stateful) op.Stateful();
    return op;
  };
  define(stateful ? "If" : "StatelessIf",
         "Runs one of two functions: the first if `cond` is a true scalar, or else is not empty")
      .Input("cond: Tcond")
      .Input("input: Tin")
      .Output("output: Tout")
      .Attr("Tcond: type")
      .Attr("Tin: list(type) >= 0")
      .Attr("Tout: list(type) >= 0")
      .Attr("then_branch: func")
      .Attr("else_branch: func")
      .Attr("output_shapes: list(shape) = []");
  define(stateful ? "Case" : "StatelessCase",
         "Runs the function that `branch_index` picks, or the last if it is out of range")
      .Input("branch_index: int32")
      .Input("input: Tin")
      .Output("output: Tout")
      .Attr("Tin: list(type) >= 0")
      .Attr("Tout: list(type) >= 0")
      .Attr("branches: list(func) >= 1")
      .Attr("output_shapes: list(shape) = []");
  define(stateful ? "While" : "StatelessWhile",
         "Applies the function `body` to its own results for as long as `cond` holds for them")
      .Input("input: T")
      .Output("output: T")
      .Attr("T: list(type) >= 0")
      .Attr("cond: func")
      .Attr("body: func")
      .Attr("output_shapes: list(shape) = []")
      .Attr("parallel_iterations: int = 10");
  define(stateful ? "StatefulPartitionedCall" : "PartitionedCall", "Runs the function `f`")
      .Input("args: Tin")
      .Output("output: Tout")
      .Attr("Tin: list(type) >= 0")
      .Attr("Tout: list(type) >= 0")
      .Attr("f: func")
      .Attr("config: string = ''")
      .Attr("config_proto: string = ''")
      .Attr("executor_type: string = ''");
}

}  // namespace

void RegisterFunctionOps(OpRegistry& registry) {
  DefineForm(registry, true);
  DefineForm(registry, false);
}

}  // namespace runnel::internal
