// OneHot.

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/element_runs.h"
#include "runnel/ops/kernel/dispatch.h"

namespace runnel::internal {
namespace {

absl::Status OneHotShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "depth"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "on_value"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(3), 0, "off_value"));
  const std::optional<int64_t> depth = c.input_int(1);
  if (depth && *depth < 0) return InvalidArgument("depth must not be negative, got ", *depth);
  PartialShape shape = c.input(0);
  const int64_t axis = c.attr("axis").Int();
  if (axis < -1 || (!shape.unknown_rank() && axis > shape.rank())) {
    return InvalidArgument("axis must be -1 or a place among the dimensions of ", shape, ", got ",
                           axis);
  }
  if (shape.unknown_rank()) return absl::OkStatus();
  shape.InsertDim(PositiveAxis(axis, shape.rank() + 1), depth.value_or(kUnknownDim));
  c.set_output(0, shape);
  return absl::OkStatus();
}

// The output is [outer, depth, inner], and the indices are [outer, inner].
struct Layout {
  int64_t outer;
  int64_t depth;
  int64_t inner;
};

// Lists the output's elements that `size` indices from `at` on turn on, and returns their number.
template <typename Index>
int64_t FindHot(Layout layout, const void* data, int64_t at, int64_t size, int64_t* positions) {
  int64_t count = 0;
  int64_t i = at == 0 ? 0 : at / layout.inner;
  int64_t j = at - i * layout.inner;
  for (const int64_t index : absl::MakeConstSpan(static_cast<const Index*>(data) + at, size)) {
    if (index >= 0 && index < layout.depth) {
      positions[count++] = (i * layout.depth + index) * layout.inner + j;
    }
    if (++j < layout.inner) continue;
    j = 0;
    ++i;
  }
  return count;
}

template <typename T>
void SetAll(const void* value, const int64_t* positions, int64_t count, void* output) {
  for (int64_t i = 0; i < count; ++i) {
    AnnounceCopy(*static_cast<const T*>(value));
    static_cast<T*>(output)[positions[i]] = *static_cast<const T*>(value);
  }
}

absl::StatusOr<Kernel> OneHot(KernelSetup& s) {
  const TensorShape& output = s.output(0);
  const int axis = PositiveAxis(s.attr("axis").Int(), output.rank());
  const Layout layout = {output.Count(0, axis), output.dim(axis), output.Count(axis + 1)};
  const auto find = ForType(IndexTypes::With<int8_t, uint8_t>(), s.input_type(0),
                            []<typename Index>() { return &FindHot<Index>; });
  const auto set = ForElementSize(s.output_type(0), []<typename T>() { return &SetAll<T>; });
  static constexpr int64_t kBlock = 4096;
  const int64_t count = s.input(0).num_elements();
  s.ReserveScratch(std::min(count, kBlock) * sizeof(int64_t));
  return [layout, find, set, count,
          fill = StridedCopy(s.output_type(0), {{output.num_elements(), 0, 1}})](KernelContext& c) {
    fill(c, c.input(3), c.output(0));
    auto* positions = c.scratch<int64_t>();
    for (int64_t at = 0; at < count; at += kBlock) {
      const int64_t size = std::min(kBlock, count - at);
      set(c.input(2), positions, find(layout, c.input(0), at, size, positions), c.output(0));
      NoteWork(kStepNanoseconds * static_cast<double>(size));
    }
  };
}

}  // namespace

void RegisterOneHotOps(OpRegistry& registry) {
  registry.Define("OneHot")
      .Doc(
          "Turns each index into a vector that is on there and off elsewhere, or all off if the "
          "index is out of range.")
      .Input("indices: TI")
      .Parameter("depth: int32")
      .Input("on_value: T")
      .Input("off_value: T")
      .Output("output: T")
      .Attr("axis: int = -1")
      .Attr("T: type")
      .Attr("TI: {uint8, int8, int32, int64} = DT_INT64")
      .Shape(OneHotShape)
      .Kernel(OneHot);
}

}  // namespace runnel::internal
