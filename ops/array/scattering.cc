// Ops that write or accumulate slices at given indices. Updates apply in order, on one thread, so
// repeated indices give the same bits on every run.

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/index_resolver.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/simd/cpu/lane.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

enum class Combination { kReplace, kAdd, kSubtract, kMinimum, kMaximum };

// Input `indices` is followed by the updates, which go into a tensor of this shape.
absl::Status ScatterShape(ShapeContext& c, int indices_input, const PartialShape& shape) {
  const PartialShape& indices = c.input(indices_input);
  const PartialShape& updates = c.input(indices_input + 1);
  RUNNEL_RETURN_IF_ERROR(CheckBadIndicesPolicy(c.attrs()));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 1, "the result"));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(indices, 1, "indices"));
  const int64_t depth = indices.dim(-1);
  if (!shape.unknown_rank() && depth != kUnknownDim) {
    if (depth > shape.rank()) {
      return InvalidArgument("indices ", indices, " name ", depth,
                             " dimensions, but the result is ", shape);
    }
    const PartialShape expected =
        Concatenate(indices.Subshape(0, -1), shape.Subshape(static_cast<int>(depth)));
    if (!expected.IsCompatibleWith(updates)) {
      return InvalidArgument("updates must have shape ", expected, " for indices ", indices,
                             " into ", shape, ", got ", updates);
    }
  }
  if (shape.num_elements() == 0 && updates.num_elements() > 0) {
    return InvalidArgument("updates ", updates, " have no place in the empty shape ", shape);
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

absl::Status ScatterNdShape(ShapeContext& c) {
  const PartialInts given(c, 2);
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 1, "shape"));
  PartialShape shape = PartialShape::OfRank(given.size());
  for (int i = 0; i < shape.rank(); ++i) {
    if (given[i].value_or(0) < 0) {
      return InvalidArgument("shape must not hold a negative size, got ", given);
    }
    shape.set_dim(i, given[i].value_or(kUnknownDim));
  }
  return ScatterShape(c, 0, shape);
}

template <Combination kCombination, typename T>
inline void Combine(T& value, const T& update) {
  if constexpr (kCombination == Combination::kAdd) value += update;
  if constexpr (kCombination == Combination::kSubtract) value -= update;
  if constexpr (kCombination == Combination::kMinimum) value = std::min(value, update);
  if constexpr (kCombination == Combination::kMaximum) value = std::max(value, update);
}

template <Combination kCombination, typename T>
inline void CombineRun(const T* __restrict update, int64_t width, T* __restrict run) {
  // Compilers vectorise a loop whose length is that of a vector.
  constexpr int64_t kLanes = std::max<int64_t>(16 / sizeof(T), 1);
  int64_t i = 0;
  for (; i + kLanes <= width; i += kLanes) {
    for (int64_t j = 0; j < kLanes; ++j) Combine<kCombination>(run[i + j], update[i + j]);
  }
  for (; i < width; ++i) Combine<kCombination>(run[i], update[i]);
}

template <Combination kCombination, typename T>
void CombineRuns(const void* updates, const int64_t* positions, int64_t count, int64_t bytes,
                 void* output) {
  const int64_t width = bytes / static_cast<int64_t>(sizeof(T));
  if (width == 1) {
    for (const int64_t i : Watched(count)) {
      if (positions[i] < 0) continue;
      Combine<kCombination>(static_cast<T*>(output)[positions[i]],
                            static_cast<const T*>(updates)[i]);
    }
    return;
  }
  for (const auto [column, columns] : Pieces(width, 1)) {
    for (const int64_t i : Watched(count, kStepNanoseconds + static_cast<double>(columns))) {
      if (positions[i] < 0) continue;
      CombineRun<kCombination>(static_cast<const T*>(updates) + i * width + column, columns,
                               static_cast<T*>(output) + positions[i] * width + column);
    }
  }
}

using CombineLoop = void (*)(const void*, const int64_t*, int64_t, int64_t, void*);

// Sums of integers wrap around, and complex numbers add as pairs of parts.
template <Combination kCombination>
CombineLoop SumLoop(DataType type) {
  return ForType(RealTypes(), PartType(type), []<typename T>() -> CombineLoop {
    return &CombineRuns<kCombination, simd::Wrapping<T>>;
  });
}

template <Combination kCombination>
CombineLoop ExtremeLoop(DataType type) {
  return ForType(RealTypes(), type, []<typename T>() { return &CombineRuns<kCombination, T>; });
}

// Null for kReplace.
CombineLoop LoopFor(Combination combination, DataType type) {
  using enum Combination;
  switch (combination) {
    case kAdd:
      if (type == DT_STRING) return &CombineRuns<kAdd, std::string>;
      return type == DT_BOOL ? ExtremeLoop<kMaximum>(DT_UINT8) : SumLoop<kAdd>(type);
    case kSubtract:
      return SumLoop<kSubtract>(type);
    case kMinimum:
      return ExtremeLoop<kMinimum>(type);
    case kMaximum:
      return ExtremeLoop<kMaximum>(type);
    default:
      return nullptr;
  }
}

// Starts from zeros if the indices are input 0, and otherwise from that input.
Kernel Scatter(KernelSetup& s, int indices, Combination combination) {
  const DataType type = s.output_type(0);
  const TensorShape& shape = s.output(0);
  const void* zero = indices == 0 ? ZeroElement(type) : nullptr;
  if (!zero) s.AllowInPlace(0);
  return [zero, bytes = shape.num_elements() * ElementBytes(type), updates = indices + 1,
          combine = LoopFor(combination, type),
          start = StridedCopy(type, {{shape.num_elements(), zero ? 0 : 1, 1}}),
          resolver = IndexResolver::ForTuples(s, indices, shape),
          mover = RunMover(type, shape.Count(static_cast<int>(s.input(indices).dim(-1))))](
             KernelContext& c) {
    const void* initial = zero ? zero : c.input(0);
    // The updates will find the output in this thread's cache, if it fits.
    constexpr int64_t kCachedBytes = 1 << 20;
    if (initial != c.output(0)) {
      bytes <= kCachedBytes ? start(initial, c.output(0)) : start(c, initial, c.output(0));
    }
    const auto apply = [&](const int64_t* positions, int64_t at, int64_t size) {
      const char* const first = c.input<char>(updates) + at * mover.bytes();
      if (combine) return combine(first, positions, size, mover.bytes(), c.output(0));
      mover.Scatter(first, positions, size, c.output(0));
    };
    return resolver.ForEachPiece(c, 0, resolver.count(), apply) ? absl::OkStatus()
                                                                : resolver.Error(c);
  };
}

absl::Status RowUpdateShape(ShapeContext& c) {
  const PartialShape &x = c.input(0), &rows = c.input(1), &v = c.input(2);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(x, 1, "x"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(rows, 1, "i"));
  const PartialShape expected = Concatenate({rows.dim(0)}, x.Subshape(1));
  if (expected.IsCompatibleWith(v)) return UnchangedShape(c);
  return InvalidArgument("v must have shape ", expected, " for i ", rows, " and x ", x, ", got ",
                         v);
}

// An index out of range wraps around.
Kernel UpdateRows(KernelSetup& s, Combination combination) {
  const DataType type = s.output_type(0);
  s.AllowInPlace(0);
  return [rows = s.input(0).dim(0), count = s.input(1).dim(0), combine = LoopFor(combination, type),
          whole = StridedCopy(type, {{s.input(0).num_elements(), 1, 1}}),
          mover = RunMover(type, s.input(0).Count(1))](KernelContext& c) {
    if (c.input(0) != c.output(0)) whole(c, c.input(0), c.output(0));
    constexpr int64_t kPiece = 512;
    int64_t positions[kPiece];
    for (int64_t at = 0; at < count; at += kPiece) {
      const int64_t size = std::min(kPiece, count - at);
      for (int64_t i = 0; i < size; ++i) {
        const int64_t row = c.input<int32_t>(1)[at + i];
        positions[i] = row >= 0 && row < rows ? row : (row % rows + rows) % rows;
      }
      const char* const first = c.input<char>(2) + at * mover.bytes();
      combine ? combine(first, positions, size, mover.bytes(), c.output(0))
              : mover.Scatter(first, positions, size, c.output(0));
      NoteWork(kStepNanoseconds * static_cast<double>(size));
    }
  };
}

void DefineRowUpdate(OpRegistry& registry, absl::string_view name, Combination combination,
                     absl::string_view effect) {
  const bool replaces = combination == Combination::kReplace;
  OpBuilder op = registry.Define(name);
  op.Doc(Text("Gives a copy of x in which the rows i ", effect, "."))
      .Input("x: T")
      .Input("i: int32")
      .Input("v: T")
      .Output("y: T")
      .Attr(replaces ? "T: type" : "T: numbertype")
      .Shape(RowUpdateShape)
      .Kernel([combination](KernelSetup& s) { return UpdateRows(s, combination); });
  if (!replaces) op.ComputesInFloat();
}

void DefineTensorScatter(OpRegistry& registry, absl::string_view name, Combination combination,
                         absl::string_view types, absl::string_view effect,
                         absl::string_view input = "tensor: T") {
  const bool replaces = combination == Combination::kReplace;
  OpBuilder op = registry.Define(name);
  op.Doc(Text("Gives a copy of a tensor in which the slices at given indices ", effect, "."))
      .Input(input)
      .Input("indices: Tindices")
      .Input("updates: T")
      .Output("output: T")
      .Attr(types)
      .Attr(replaces ? "Tindices: {int16, int32, int64, uint16}" : "Tindices: {int32, int64}")
      .Attr(kBadIndicesPolicySpec)
      .Shape([](ShapeContext& c) { return ScatterShape(c, 1, c.input(0)); })
      .Kernel([combination](KernelSetup& s) { return Scatter(s, 1, combination); });
  replaces ? op.MovesElements() : op.ComputesInFloat();
}

}  // namespace

void RegisterScatteringOps(OpRegistry& registry) {
  using enum Combination;
  registry.Define("ScatterNd")
      .Doc("Adds slices, at given tuples of indices, to zeros of a given shape.")
      .Input("indices: Tindices")
      .Input("updates: T")
      .Parameter("shape: Tindices")
      .Output("output: T")
      .Attr("T: {numbertype, bool, string}")
      .Attr("Tindices: {int16, int32, int64}")
      .Attr(kBadIndicesPolicySpec)
      .ComputesInFloat()
      .Shape(ScatterNdShape)
      .Kernel([](KernelSetup& s) { return Scatter(s, 0, kAdd); });
  DefineTensorScatter(registry, "TensorScatterUpdate", kReplace, "T: type",
                      "are replaced; the last write wins");
  DefineTensorScatter(registry, "TensorScatterAdd", kAdd, "T: {numbertype, bool}",
                      "have the updates added");
  DefineTensorScatter(registry, "TensorScatterSub", kSubtract, "T: numbertype",
                      "have the updates subtracted");
  DefineTensorScatter(registry, "TensorScatterMin", kMinimum, "T: realnumbertype",
                      "take any update that is smaller");
  DefineTensorScatter(registry, "TensorScatterMax", kMaximum, "T: realnumbertype",
                      "take any update that is larger");
  DefineTensorScatter(registry, "ScatterNdNonAliasingAdd", kAdd, "T: {numbertype, bool}",
                      "have the updates added", "input: T");
  DefineRowUpdate(registry, "InplaceUpdate", kReplace, "are replaced by those of v");
  DefineRowUpdate(registry, "InplaceAdd", kAdd, "have those of v added");
  DefineRowUpdate(registry, "InplaceSub", kSubtract, "have those of v subtracted");
}

}  // namespace runnel::internal
