// The tensor arrays and stacks of TensorFlow up to 1.1, whose handles are pairs of strings. They
// have no kernels, since lowering puts their successors in their place
// (graph/lowering/old_containers.h).

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/graph/schema/op_builder.h"
#include "runnel/ops/lists/register.h"

namespace runnel::internal {
namespace {

constexpr char kElementShapeAttr[] = "element_shape: shape = { unknown_rank: true }";

absl::Status HandleShape(ShapeContext& c) {
  c.set_output(0, {2});
  return absl::OkStatus();
}

absl::Status UnknownShape(ShapeContext&) { return absl::OkStatus(); }

// The first version passes its handle as a reference, and has no suffix.
void DefineArrayVersion(OpRegistry& registry, absl::string_view suffix) {
  const std::string handle = suffix.empty() ? "handle: Ref(string)" : "handle: string";
  const auto define = [&](absl::string_view verb, absl::string_view first_input) {
    OpBuilder op = registry.Define(Text("TensorArray", verb, suffix));
    op.Doc(Text("Is an older form of TensorArray", verb, "V3.")).Input(first_input).Stateful();
    return op;
  };
  const auto writer = [&](absl::string_view verb, std::initializer_list<const char*> inputs) {
    OpBuilder op = define(verb, handle);
    for (const char* input : inputs) op.Input(input);
    op.Input("flow_in: float").Output("flow_out: float").Attr("T: type").Shape(ScalarShape);
    return op;
  };
  const auto reader = [&](absl::string_view verb, const char* input) {
    OpBuilder op = define(verb, handle);
    if (input) op.Input(input);
    op.Input("flow_in: float").Output("value: dtype").Attr("dtype: type");
    op.ReadsState().Shape(UnknownShape);
    return op;
  };
  define("", "size: int32")
      .Output(handle)
      .Attr("dtype: type")
      .Attr(kElementShapeAttr)
      .Attr("dynamic_size: bool = false")
      .Attr("clear_after_read: bool = true")
      .Attr("tensor_array_name: string = ''")
      .ReadsState()
      .Shape(HandleShape);
  define("Grad", "handle: string")
      .Input("flow_in: float")
      .Output("grad_" + handle)
      .Attr("source: string")
      .ReadsState()
      .Shape(HandleShape);
  define("Size", handle)
      .Input("flow_in: float")
      .Output("size: int32")
      .ReadsState()
      .Shape(ScalarShape);
  define("Close", handle).Shape(ScalarShape);
  writer("Write", {"index: int32", "value: T"});
  writer("Scatter", {"indices: int32", "value: T"});
  writer("Split", {"value: T", "lengths: int64"});
  reader("Read", "index: int32");
  reader("Gather", "indices: int32").Attr(kElementShapeAttr);
  reader("Concat", nullptr)
      .Output("lengths: int64")
      .Attr("element_shape_except0: shape = { unknown_rank: true }")
      .Shape([](ShapeContext& c) {
        c.set_output(1, {kUnknownDim});
        return absl::OkStatus();
      });
  if (!suffix.empty()) return;
  writer("Unpack", {"value: T"}).Doc("Writes a tensor's rows as the elements of an old array.");
  reader("Pack", nullptr).Doc("Stacks all the elements of an old array.").Attr(kElementShapeAttr);
}

OpBuilder DefineOldStackOp(OpRegistry& registry, absl::string_view verb) {
  OpBuilder op = registry.Define(Text("Stack", verb));
  op.Doc(Text("Is an older form of Stack", verb, "V2.")).Stateful().Shape(UnknownShape);
  if (!verb.empty()) op.Input("handle: Ref(string)");
  return op;
}

}  // namespace

void RegisterOldContainerOps(OpRegistry& registry) {
  DefineArrayVersion(registry, "");
  DefineArrayVersion(registry, "V2");
  DefineOldStackOp(registry, "")
      .Output("handle: Ref(string)")
      .Attr("elem_type: type")
      .Attr("stack_name: string = ''")
      .ReadsState()
      .Shape(HandleShape);
  DefineOldStackOp(registry, "Push")
      .Input("elem: T")
      .Output("output: T")
      .Attr("T: type")
      .Attr("swap_memory: bool = false");
  DefineOldStackOp(registry, "Pop").Output("elem: elem_type").Attr("elem_type: type");
  DefineOldStackOp(registry, "Close");
}

}  // namespace runnel::internal
