// The ops in which TensorFlow's gradients keep what the forward pass computed: stacks for the
// iterations of a loop, and optionals for the branch that was taken.

#include <algorithm>
#include <mutex>

#include "runnel/ops/lists/register.h"
#include "runnel/ops/lists/variants.h"

namespace runnel::internal {
namespace {

struct Stack final : Container {
  static constexpr char kKind[] = "a stack";
  std::string Describe() const override { return kKind; }
  Tier tier() const override { return Tier::kStack; }

  absl::Status CheckUsable(DataType wanted) const {
    return is_closed ? InvalidArgument("the stack has been closed")
                     : CheckElement(type, {}, wanted);
  }

  DataType type = DT_INVALID;
  int64_t max_size = -1;  // Negative if there is no limit.
  std::mutex mutex;       // Guards the rest.
  bool is_closed = false;
  TensorSequence elements;
};

absl::Status NewStack(KernelContext& c, const AttrMap& attrs) {
  auto stack = std::make_shared<Stack>();
  stack->type = attrs["elem_type"].Type();
  stack->max_size = *c.input<int32_t>(0);
  return c.set_output(0, MakeHandle(DT_RESOURCE, std::move(stack)));
}

absl::Status Push(KernelContext& c, const AttrMap&) {
  RUNNEL_ASSIGN_OR_RETURN(Stack * stack, ObjectAs<Stack>(c.input_tensor(0)));
  const std::lock_guard lock(stack->mutex);
  RUNNEL_RETURN_IF_ERROR(stack->CheckUsable(c.input_tensor(1).dtype()));
  if (TierOf(c.input_tensor(1)) >= Tier::kStack) {
    return InvalidArgument("a stack cannot hold a stack, or a variant that has held one");
  }
  if (stack->elements.size() == stack->max_size) {
    return InvalidArgument("the stack is full: max_size is ", stack->max_size);
  }
  stack->elements.Append(c.input_tensor(1));
  return c.set_output(0, c.input_tensor(1));
}

absl::Status Pop(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(Stack * stack, ObjectAs<Stack>(c.input_tensor(0)));
  const std::lock_guard lock(stack->mutex);
  RUNNEL_RETURN_IF_ERROR(stack->CheckUsable(attrs["elem_type"].Type()));
  const int64_t last = stack->elements.size() - 1;
  if (last < 0) return InvalidArgument("the stack is empty");
  Tensor element = stack->elements.Get(last);
  stack->elements.Resize(last);
  return c.set_output(0, std::move(element));
}

absl::Status CloseStack(KernelContext& c, const AttrMap&) {
  RUNNEL_ASSIGN_OR_RETURN(Stack * stack, ObjectAs<Stack>(c.input_tensor(0)));
  const std::lock_guard lock(stack->mutex);
  stack->is_closed = true;
  stack->elements = {};
  return absl::OkStatus();
}

// Also OptionalNone, which has no components.
absl::Status MakeOptional(KernelContext& c, const AttrMap& attrs) {
  auto optional = std::make_shared<Optional>();
  for (int i = 0; i < attrs["Toutput_types"].list_size(); ++i) {
    optional->components.Append(c.input_tensor(i));
  }
  return c.set_output(0, MakeHandle(DT_VARIANT, std::move(optional)));
}

absl::Status HasValue(KernelContext& c, const AttrMap&) {
  RUNNEL_ASSIGN_OR_RETURN(const Optional* optional, ObjectAs<Optional>(c.input_tensor(0)));
  return c.set_output(0, Tensor(optional->components.size() > 0));
}

absl::Status GetValueShape(ShapeContext& c) {
  const std::vector<PartialShape>& shapes = c.attr("output_shapes").Shapes();
  if (std::ssize(shapes) != c.num_outputs()) {
    return InvalidArgument("output_shapes has ", shapes.size(), " shapes for ", c.num_outputs(),
                           " types");
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, shapes[i]);
  return absl::OkStatus();
}

absl::Status GetValue(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const Optional* optional, ObjectAs<Optional>(c.input_tensor(0)));
  const TensorSequence& components = optional->components;
  if (components.size() == 0) return InvalidArgument("the optional has no value");
  if (components.size() != attrs["output_types"].list_size()) {
    return InvalidArgument("the optional has ", components.size(), " components, not ",
                           attrs["output_types"].list_size());
  }
  return components.ForEach([&](int64_t i, const Tensor& component) {
    return c.set_output(static_cast<int>(i), component);
  });
}

absl::Status FakeParam(KernelContext& c, const AttrMap& attrs) {
  Dims sizes = attrs["shape"].Shape().dim_sizes();
  std::ranges::replace(sizes, kUnknownDim, 0);
  RUNNEL_ASSIGN_OR_RETURN(Tensor zeros, Zeros(attrs["dtype"].Type(), sizes));
  return c.set_output(0, std::move(zeros));
}

void RegisterStackOps(OpRegistry& registry) {
  registry.Define("StackV2")
      .Doc(
          "Makes a new stack each time that it runs, for `max_size` tensors (negative: any "
          "number).")
      .Input("max_size: int32")
      .Output("handle: resource")
      .Attr("elem_type: type")
      .Attr("stack_name: string = ''")
      .ReadsState()
      .Shape([](ShapeContext& c) { return CheckScalars(c, {{0, "max_size"}}); })
      .Kernel(OnTensors(NewStack));
  registry.Define("StackPushV2")
      .Doc("Puts a tensor on top of a stack, and gives it.")
      .Input("handle: resource")
      .Input("elem: T")
      .Output("output: T")
      .Attr("T: type")
      .Attr("swap_memory: bool = false")
      .Stateful()
      .TakesHandles()
      .Shape([](ShapeContext& c) {
        c.set_output(0, c.input(1));
        return absl::OkStatus();
      })
      .Kernel(OnTensors(Push));
  registry.Define("StackPopV2")
      .Doc("Takes the top tensor off a stack.")
      .Input("handle: resource")
      .Output("elem: elem_type")
      .Attr("elem_type: type")
      .Stateful()
      .TakesHandles()
      .Shape([](ShapeContext&) { return absl::OkStatus(); })
      .Kernel(OnTensors(Pop));
  registry.Define("StackCloseV2")
      .Doc("Frees a stack's tensors, and ends its use.")
      .Input("handle: resource")
      .Stateful()
      .Shape(ScalarShape)
      .Kernel(OnTensors(CloseStack));
}

}  // namespace

void RegisterIntermediateOps(OpRegistry& registry) {
  RegisterStackOps(registry);
  registry.Define("OptionalNone")
      .Doc("Makes an optional with no value.")
      .Output("optional: variant")
      .Shape(ScalarShape)
      .Kernel(OnTensors([](KernelContext& c, const AttrMap&) { return MakeOptional(c, {}); }));
  registry.Define("OptionalFromValue")
      .Doc("Makes an optional that holds the tensors.")
      .Input("components: Toutput_types")
      .Output("optional: variant")
      .Attr("Toutput_types: list(type) >= 1")
      .TakesHandles()
      .Shape(ScalarShape)
      .Kernel(OnTensors(MakeOptional));
  registry.Define("OptionalHasValue")
      .Doc("Tells whether an optional has a value.")
      .Input("optional: variant")
      .Output("has_value: bool")
      .Shape(ScalarShape)
      .Kernel(OnTensors(HasValue));
  registry.Define("OptionalGetValue")
      .Doc("Gives the tensors that an optional holds.")
      .Input("optional: variant")
      .Output("components: output_types")
      .Attr("output_types: list(type) >= 1")
      .Attr("output_shapes: list(shape) >= 1")
      .TakesHandles()
      .Shape(GetValueShape)
      .Kernel(OnTensors(GetValue));
  registry.Define("FakeParam")
      .Doc("Stands in one branch for a result that only the other has. Its value means nothing.")
      .Output("output: dtype")
      .Attr("dtype: type")
      .Attr("shape: shape")
      .TakesHandles()
      .Shape([](ShapeContext& c) {
        c.set_output(0, c.attr("shape").Shape());
        return absl::OkStatus();
      })
      .Kernel(OnTensors(FakeParam));
}

}  // namespace runnel::internal
