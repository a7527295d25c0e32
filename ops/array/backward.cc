// The ops that the gradients of broadcasting, joining, slicing and padding need.

#include <algorithm>
#include <cstring>
#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/array/slice_spec.h"
#include "runnel/ops/compute/strided_copy.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

void WriteInts(absl::Span<const int64_t> values, DataType type, void* output) {
  if (type == DT_INT32) std::ranges::copy(values, static_cast<int32_t*>(output));
  if (type == DT_INT64) std::ranges::copy(values, static_cast<int64_t*>(output));
}

// A kernel whose outputs, all vectors of integers, follow from its parameters.
Kernel GiveInts(const KernelSetup& s, std::vector<Dims> outputs) {
  return [type = s.output_type(0), outputs = std::move(outputs)](KernelContext& c) {
    for (int i = 0; i < std::ssize(outputs); ++i) WriteInts(outputs[i], type, c.output(i));
  };
}

// As in TensorFlow, an axis of size 1 is listed unless the shapes are equal.
absl::StatusOr<std::vector<Dims>> RepeatedAxes(const Dims& a, const Dims& b) {
  std::vector<Dims> axes(2);
  const int64_t rank = a == b ? 0 : std::max(a.size(), b.size());
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t back = rank - axis;
    const int64_t x = back <= std::ssize(a) ? a.end()[-back] : 1;
    const int64_t y = back <= std::ssize(b) ? b.end()[-back] : 1;
    if (x != y && x != 1 && y != 1) {
      return InvalidArgument("cannot broadcast shapes ", a, " and ", b);
    }
    if (x == 1) axes[0].push_back(axis);
    if (y == 1) axes[1].push_back(axis);
  }
  return axes;
}

absl::Status RepeatedAxesShape(ShapeContext& c) {
  for (int i = 0; i < 2; ++i) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(i), 1, i == 0 ? "s0" : "s1"));
    c.set_output(i, {kUnknownDim});
  }
  const std::optional<Dims> a = c.input_ints(0), b = c.input_ints(1);
  if (!a || !b) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Dims> axes, RepeatedAxes(*a, *b));
  for (int i = 0; i < 2; ++i) c.set_output(i, {std::ssize(axes[i])});
  return absl::OkStatus();
}

absl::StatusOr<Kernel> BroadcastGradientArgs(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<Dims> axes, RepeatedAxes(s.ints(0), s.ints(1)));
  return GiveInts(s, std::move(axes));
}

absl::Status ConcatOffsetShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "concat_dim"));
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 1, c.num_inputs()));
  RUNNEL_ASSIGN_OR_RETURN(shape, WithRank(shape, 1, "each shape"));
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, shape);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> ConcatOffset(KernelSetup& s) {
  const Dims first = s.ints(1);
  if (first.size() > kMaxRank) {
    return InvalidArgument("a shape may have ", kMaxRank, " dimensions, got ", first.size());
  }
  RUNNEL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(s.ints(0)[0], first.size(), "concat_dim"));
  std::vector<Dims> offsets;
  int64_t offset = 0;
  for (int i = 1; i < s.num_inputs(); ++i) {
    Dims shape = s.ints(i);
    const int64_t size = std::exchange(shape[axis], first[axis]);
    if (shape != first || size < 0 || size > kMaxElements || offset > kMaxElements) {
      return InvalidArgument("cannot join shapes ", first, " and ", s.ints(i), " along axis ",
                             axis);
    }
    RUNNEL_RETURN_IF_ERROR(CheckCountFits(offset, s.output_type(0), "shape_type"));
    offsets.emplace_back(first.size(), 0)[axis] = offset;
    offset += size;
  }
  return GiveInts(s, std::move(offsets));
}

absl::Status StridedSliceGradShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape whole, c.input_as_shape(0, "shape"));
  RUNNEL_RETURN_IF_ERROR(whole.Validate());
  c.set_output(0, whole);
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape vectors, CommonShape(c, 1, 4));
  RUNNEL_RETURN_IF_ERROR(CheckRank(vectors, 1, "each of begin, end and strides"));
  if (whole.unknown_rank() || !vectors.IsFullyDefined()) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const SliceSpec spec,
                          SliceSpec::Parse(c.attrs(), whole, vectors.dim(0), PartialInts(c, 1),
                                           PartialInts(c, 2), PartialInts(c, 3)));
  if (spec.shape().IsCompatibleWith(c.input(4))) return absl::OkStatus();
  return InvalidArgument("dy is ", c.input(4), ", but the slice of ", whole, " is ", spec.shape());
}

absl::StatusOr<Kernel> StridedSliceGrad(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(
      const SliceSpec spec,
      SliceSpec::Parse(s.attrs(), s.output(0), s.input(1).dim(0), PartialInts(*s.constant(1)),
                       PartialInts(*s.constant(2)), PartialInts(*s.constant(3))));
  Dims strides;
  const int64_t offset = spec.Locate(ElementStrides(s.output(0)), strides);
  CopyAxes axes = AxesToFill(s.input(4), ElementStrides(s.input(4)));
  for (size_t i = 0; i < axes.size(); ++i) axes[i].destination_stride = strides[i];
  // Strings start empty, and have no size.
  return [bytes = s.output(0).num_elements() * DataTypeSize(s.output_type(0)),
          copy = StridedCopy(s.output_type(0), axes, 0, offset)](KernelContext& c) {
    WatchedFill(c.output<char>(), bytes);
    copy(c, c.input(4), c.output());
  };
}

// The elements at each edge that a mirror does not repeat.
int64_t EdgeOfMirror(const AttrMap& attrs) { return attrs["mode"].String() == "REFLECT"; }

absl::Status MirrorPadGradShape(ShapeContext& c) {
  const PartialShape& padded = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckPairs(c, 1, padded.rank(), "paddings"));
  PartialShape shape = PartialShape::OfRank(MergeDims(padded.rank(), c.input(1).dim(0)));
  const PartialInts paddings(c, 1);
  for (int i = 0; i < padded.rank(); ++i) {
    const std::optional<int64_t> before = paddings[2 * i], after = paddings[2 * i + 1];
    if (!before || !after || padded.dim(i) == kUnknownDim) continue;
    const int64_t widest = std::max(*before, *after);
    const int64_t size = widest > padded.dim(i) ? -1 : padded.dim(i) - *before - *after;
    if (widest > 0 && widest > size - EdgeOfMirror(c.attrs())) {
      return InvalidArgument("mirroring by paddings ", paddings, " in mode ",
                             c.attr("mode").String(), " cannot give ", padded);
    }
    shape.set_dim(i, size);
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// Where the input's elements go in the output.
struct Mirrors {
  struct Run {
    int64_t offset;
    int64_t length;
  };
  // For each outer axis and each position along it, the offset of what was mirrored there.
  std::vector<CountedVector<int64_t>> tables;
  // Those of the last axis that is padded, with the axes after it.
  CountedVector<Run> runs;
};

// Adds the input's elements from `from` on, and returns their end.
template <typename T>
const void* FoldMirrors(const Mirrors& mirrors, size_t axis, const void* from, void* to) {
  if (axis < mirrors.tables.size()) {
    for (const int64_t i : Watched(mirrors.tables[axis].size())) {
      from = FoldMirrors<T>(mirrors, axis + 1, from, static_cast<T*>(to) + mirrors.tables[axis][i]);
    }
    return from;
  }
  const T* __restrict terms = static_cast<const T*>(from);
  for (const auto [offset, length] : mirrors.runs) {
    for (auto [at, size] : Pieces(offset, offset + length, 1)) {
      // The compiler vectorises a loop of a fixed length.
      T* __restrict sums = static_cast<T*>(to) + at;
      for (; size >= 4; size -= 4, sums += 4, terms += 4) {
        const T group[] = {sums[0] + terms[0], sums[1] + terms[1], sums[2] + terms[2],
                           sums[3] + terms[3]};
        std::copy_n(group, 4, sums);
      }
      for (; size > 0; --size) *sums++ += *terms++;
    }
  }
  return terms;
}

absl::StatusOr<Kernel> MirrorPadGrad(KernelSetup& s) {
  const Dims paddings = s.ints(1), strides = ElementStrides(s.output(0));
  const int64_t edge = EdgeOfMirror(s.attrs());
  int last = s.output(0).rank() - 1;
  while (last >= 0 && s.input(0).dim(last) == s.output(0).dim(last)) --last;
  Mirrors mirrors;
  if (last < 0) mirrors.runs.push_back({0, s.output(0).num_elements()});
  for (int axis = 0; axis <= last; ++axis) {
    const int64_t size = s.output(0).dim(axis);
    if (axis < last) mirrors.tables.emplace_back().reserve(s.input(0).dim(axis));
    for (const int64_t i :
         Watched(-paddings[2 * axis], size + paddings[2 * axis + 1], kStepNanoseconds)) {
      const int64_t offset = strides[axis] * (i < 0      ? edge - 1 - i
                                              : i < size ? i
                                                         : 2 * size - 1 - edge - i);
      if (axis < last) {
        mirrors.tables.back().push_back(offset);
      } else if (i <= 0 || i >= size) {
        WatchedPushBack(mirrors.runs, {offset, strides[axis] * (i == 0 ? size : 1)});
      }
    }
  }
  const DataType type = s.output_type(0);
  const auto fold = type == DT_INT32   ? FoldMirrors<uint32_t>
                    : type == DT_INT64 ? FoldMirrors<uint64_t>
                                       : ForType(InexactTypes(), type,
                                                 []<typename T>() { return &FoldMirrors<T>; });
  return [fold, mirrors = std::move(mirrors),
          bytes = s.output(0).num_elements() * DataTypeSize(type)](KernelContext& c) {
    WatchedFill(c.output<char>(), bytes);
    fold(mirrors, 0, c.input(0), c.output());
  };
}

}  // namespace

void RegisterBackwardArrayOps(OpRegistry& registry) {
  registry.Define("BroadcastGradientArgs")
      .Doc("Gives, for each of two shapes, the axes along which broadcasting repeats it.")
      .Parameter("s0: T")
      .Parameter("s1: T")
      .Output("r0: T")
      .Output("r1: T")
      .Attr("T: {int32, int64} = DT_INT32")
      .Shape(RepeatedAxesShape)
      .Kernel(BroadcastGradientArgs);
  registry.Define("ConcatOffset")
      .Doc("Gives where tensors of these shapes begin when they are joined along an axis.")
      .Parameter("concat_dim: int32")
      .Parameter("shape: N * shape_type")
      .Output("offset: N * shape_type")
      .Attr("N: int >= 2")
      .Attr("shape_type: {int32, int64} = DT_INT32")
      .Shape(ConcatOffsetShape)
      .Kernel(ConcatOffset);
  OpBuilder slice = registry.Define("StridedSliceGrad");
  for (const char* vector : {"shape", "begin", "end", "strides"}) {
    slice.Parameter(Text(vector, ": Index"));
  }
  slice.Doc("Gives the gradient of StridedSlice: zeros of a given shape, with `dy` in the slice.")
      .Input("dy: T")
      .Output("output: T")
      .Attr("T: type")
      .Attr("Index: {int32, int64}")
      .Shape(StridedSliceGradShape)
      .Kernel(StridedSliceGrad);
  for (const char* mask : {"begin", "end", "ellipsis", "new_axis", "shrink_axis"}) {
    slice.Attr(Text(mask, "_mask: int = 0"));
  }
  registry.Define("MirrorPadGrad")
      .Doc(
          "Gives the gradient of MirrorPad, by adding each border to the elements that it mirrors.")
      .Input("input: T")
      .Parameter("paddings: Tpaddings")
      .Output("output: T")
      .Attr("T: {floattype, complextype, int32, int64}")
      .Attr("Tpaddings: {int32, int64} = DT_INT32")
      .Attr("mode: {'REFLECT', 'SYMMETRIC'}")
      .ComputesInFloat()
      .Shape(MirrorPadGradShape)
      .Kernel(MirrorPadGrad);
}

}  // namespace runnel::internal
