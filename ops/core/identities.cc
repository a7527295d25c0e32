// Ops that compute nothing.

#include "runnel/ops/core/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

absl::Status SameShapes(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) c.set_output(i, c.input(i));
  return absl::OkStatus();
}

OpBuilder DefineIdentity(OpRegistry& registry, absl::string_view name, absl::string_view doc) {
  OpBuilder op = registry.Define(name);
  op.Doc(doc).Input("input: T").Output("output: T").Identity().Shape(SameShapes);
  return op;
}

}  // namespace

void RegisterIdentityOps(OpRegistry& registry) {
  DefineIdentity(registry, "Identity", "Gives its input.").Attr("T: type");
  DefineIdentity(registry, "IdentityN", "Gives its inputs.").Attr("T: list(type)");
  DefineIdentity(registry, "Snapshot", "Gives its input's present value.").Attr("T: type");
  DefineIdentity(registry, "StopGradient", "Gives its input, and marks it as having no gradient.")
      .Attr("T: type");
  DefineIdentity(registry, "PreventGradient",
                 "Gives its input, and marks it as an error to differentiate.")
      .Attr("T: type")
      .Attr("message: string = ''");
  DefineIdentity(registry, "GuaranteeConst", "Gives its input, and marks it as never changing.")
      .Attr("T: type");
  for (const char* name : {"Copy", "CopyHost"}) {
    DefineIdentity(registry, name, "Gives its input; TensorFlow's debugger puts it on an edge.")
        .Attr("T: type")
        .Attr("tensor_name: string = ''")
        .Attr("debug_ops_spec: list(string) = []");
  }
  registry.Define("DeepCopy")
      .Doc("Gives its input. No op changes a value that another reads, so no copy is needed.")
      .Input("x: T")
      .Output("y: T")
      .Attr("T: type")
      .Identity()
      .Shape(SameShapes);
  registry.Define("NoOp")
      .Doc("Does nothing; it gathers control edges.")
      .Shape(ScalarShape)
      .Kernel([](KernelSetup&) { return Kernel(); });
}

}  // namespace runnel::internal
