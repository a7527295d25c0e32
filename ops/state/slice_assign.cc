// Ops that write a strided slice of a variable.

#include "runnel/base/interrupt_watch.h"
#include "runnel/base/memory_budget.h"
#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/slice_spec.h"
#include "runnel/ops/kernel/variable.h"
#include "runnel/ops/kernel/whole_write.h"
#include "runnel/ops/state/register.h"
#include "runnel/ops/state/variable_argument.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel::internal {
namespace {

// A variable's shape is known only once it is read, so this serves inference and each call.
absl::StatusOr<SliceSpec> SliceFor(const AttrMap& masks, const PartialShape& variable,
                                   int64_t length, const PartialInts& begin, const PartialInts& end,
                                   const PartialInts& strides, const PartialShape& value) {
  RUNNEL_ASSIGN_OR_RETURN(SliceSpec spec,
                          SliceSpec::Parse(masks, variable, length, begin, end, strides));
  const PartialShape slice = spec.shape();
  RUNNEL_RETURN_IF_ERROR(slice.Validate());
  // Any value fits an empty slice, and one whose size is unknown may be empty.
  if (!slice.IsFullyDefined() || slice.num_elements() == 0) return spec;
  for (int back = 1; back <= value.rank(); ++back) {
    const int64_t size = value.dim(-back);
    if (size == 1 || DimsAgree(size, back <= slice.rank() ? slice.dim(-back) : 1)) continue;
    return InvalidArgument("cannot broadcast value ", value, " to the slice's shape ", slice);
  }
  return spec;
}

absl::Status AssignShape(ShapeContext& c) {
  if (IsHandle(c.input_type(4)))
    return InvalidArgument("value cannot be of type ", c.input_type(4));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape variable, VariableInputShape(c, 0));
  SetVariableOutput(c, variable);
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape bounds, CommonShape(c, 1, 4));
  RUNNEL_RETURN_IF_ERROR(CheckRank(bounds, 1, "each of begin, end and strides"));
  if (bounds.dim(0) == kUnknownDim || variable.unknown_rank()) return absl::OkStatus();
  return SliceFor(c.attrs(), variable, bounds.dim(0), PartialInts(c, 1), PartialInts(c, 2),
                  PartialInts(c, 3), c.input(4))
      .status();
}

struct SliceAssign {
  explicit SliceAssign(KernelSetup& s)
      : masks(s.attrs()),
        begin(*s.constant(1)),
        end(*s.constant(2)),
        strides(*s.constant(3)),
        shape(s.input(4)),
        type(s.input_type(4)),
        has_output(s.num_outputs() > 0) {}

  absl::Status operator()(KernelContext& c) const {
    RUNNEL_ASSIGN_OR_RETURN(Variable * variable, ResourceInput<Variable>(c, 0));
    if (has_output) *c.output<Handle>() = *c.input<Handle>(0);
    return variable->Update(type, [&](Tensor& whole) { return Write(c, whole); });
  }

  absl::Status Write(const KernelContext& c, Tensor& whole) const {
    RUNNEL_ASSIGN_OR_RETURN(const SliceSpec spec, SliceFor(masks, whole.shape(), begin.size(),
                                                           begin, end, strides, shape));
    const TensorShape slice(spec.shape());
    if (slice.num_elements() == 0) return absl::OkStatus();
    if (type == DT_STRING) RUNNEL_RETURN_IF_ERROR(CheckRoomForText(c, slice));
    Dims steps;
    const int64_t offset = spec.Locate(ElementStrides(whole.shape()), steps);
    CopyAxes axes = AxesToFill(slice, StridesToBroadcast(shape, slice.rank()));
    for (int i = 0; i < slice.rank(); ++i) axes[i].destination_stride = steps[i];
    const StridedCopy copy(type, axes, 0, offset);
    RUNNEL_RETURN_IF_ERROR(WriteWhole(whole, copy.nanoseconds(),
                                      [&](Tensor& target) { copy(c, c.input(4), target.data()); }));
    return type == DT_STRING ? CountText(whole) : absl::OkStatus();
  }

  absl::Status CheckRoomForText(const KernelContext& c, const TensorShape& slice) const {
    size_t bytes = 0;
    for (const int64_t i : Watched(shape.num_elements()))
      bytes += c.input<std::string>(4)[i].size();
    return CheckRoomFor("the variable's new text", slice.num_elements() / shape.num_elements(),
                        bytes);
  }

  AttrMap masks;
  PartialInts begin, end, strides;
  TensorShape shape;  // Of the value.
  DataType type;
  bool has_output;
};

}  // namespace

void RegisterSliceAssignOps(OpRegistry& registry) {
  for (const bool on_resource : {false, true}) {
    OpBuilder op = registry.Define(Text(on_resource ? "Resource" : "", "StridedSliceAssign"));
    op.Doc(Text("Broadcasts `value` over a strided slice of a ",
                on_resource ? "resource" : "reference", " variable."))
        .Input(on_resource ? "ref: resource" : "ref: Ref(T)")
        .Parameter("begin: Index")
        .Parameter("end: Index")
        .Parameter("strides: Index")
        .Input("value: T")
        .Attr("T: type")
        .Attr("Index: {int32, int64}")
        .Stateful()
        .TakesHandles()
        .Shape(AssignShape)
        .Kernel(OnHandles([](KernelSetup& s) -> Kernel { return SliceAssign(s); }));
    for (const char* mask : {"begin", "end", "ellipsis", "new_axis", "shrink_axis"}) {
      op.Attr(Text(mask, "_mask: int = 0"));
    }
    if (!on_resource) op.Output("output_ref: Ref(T)");
  }
}

}  // namespace runnel::internal
