// Ops that treat vectors as sets. 0 equals -0, and NaN equals nothing.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/array/value_numbering.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

constexpr int64_t kBatch = ValueNumbering::kBatch;

// Calls visit(first, count) for the batches of a vector.
template <typename Visit>
void ForEachBatch(int64_t size, Visit visit) {
  for (int64_t first = 0; first < size; first += kBatch) {
    const int64_t count = std::min(kBatch, size - first);
    visit(first, count);
    NoteWork(5 * kStepNanoseconds * static_cast<double>(count));
  }
}

void Append(CountedVector<int64_t>& list, const int64_t* values, int64_t count) {
  if (list.size() + count > list.capacity()) WatchedReserve(list, 2 * list.size() + count);
  list.insert(list.end(), values, values + count);
}

absl::Status CheckIndexable(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "x"));
  return CheckCountFits(c.input(0).dim(0), c.output_type(1), "out_idx");
}

absl::Status GiveInts(KernelContext& c, int output, DataType type,
                      absl::Span<const int64_t> values) {
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(output, {std::ssize(values)}));
  if (type == DT_INT32) {
    WatchedCopy(values.data(), values.size(), c.output<int32_t>(output));
  } else {
    WatchedCopy(values.data(), values.size(), c.output<int64_t>(output));
  }
  return absl::OkStatus();
}

// Output 0 is the elements of input 0 at these positions.
absl::Status GiveElements(KernelContext& c, DataType type, absl::Span<const int64_t> positions) {
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {std::ssize(positions)}));
  RunMover(type, 1).Gather(c.input(0), positions.data(), positions.size(), c.output(0));
  return absl::OkStatus();
}

absl::Status UniqueShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckIndexable(c));
  for (int i = 0; i < c.num_outputs(); ++i) {
    c.set_output(i, {i == 1 ? c.input(0).dim(0) : kUnknownDim});
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Unique(KernelSetup& s) {
  const int64_t size = s.input(0).num_elements();
  return [size, type = s.input_type(0), index_type = s.output_type(1),
          counts = s.num_outputs() > 2](KernelContext& c) {
    void* const numbers = c.output(1);
    CountedVector<int64_t> by_number;  // Each value's first position, and later its count.
    const auto numbering = ValueNumbering::For(type, c.input(0), size);
    ForEachBatch(size, [&](int64_t first, int64_t count) {
      int64_t batch[kBatch];
      int64_t firsts[kBatch];
      int64_t* const given = index_type == DT_INT64 ? c.output<int64_t>(1) + first : batch;
      Append(by_number, firsts, numbering->Number(first, count, given, firsts));
      if (index_type == DT_INT64) return;
      // A loop of a fixed length is vectorised.
      int32_t* const narrow = c.output<int32_t>(1) + first;
      count == kBatch ? std::copy_n(batch, kBatch, narrow) : std::copy_n(batch, count, narrow);
    });
    RUNNEL_RETURN_IF_ERROR(GiveElements(c, type, by_number));
    if (!counts) return absl::OkStatus();
    WatchedFill(by_number.data(), by_number.size());
    for (const int64_t i : Watched(size)) ++by_number[IntegerView(numbers, index_type)[i]];
    return GiveInts(c, 2, index_type, by_number);
  };
}

absl::Status ListDiffShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckIndexable(c));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "y"));
  c.set_output(0, {kUnknownDim});
  c.set_output(1, {kUnknownDim});
  return absl::OkStatus();
}

absl::StatusOr<Kernel> ListDiff(KernelSetup& s) {
  return [x_size = s.input(0).num_elements(), y_size = s.input(1).num_elements(),
          type = s.input_type(0), index_type = s.output_type(1)](KernelContext& c) {
    const auto numbering = ValueNumbering::For(type, c.input(1), y_size);
    int64_t batch[kBatch];
    int64_t firsts[kBatch];
    ForEachBatch(y_size, [&](int64_t first, int64_t count) {
      numbering->Number(first, count, batch, firsts);
    });
    CountedVector<int64_t> kept;
    ForEachBatch(x_size, [&](int64_t first, int64_t count) {
      bool found[kBatch];
      numbering->Find(c.input(0), first, count, found);
      int64_t missing = 0;
      for (int64_t i = 0; i < count; ++i) {
        batch[missing] = first + i;
        missing += !found[i];
      }
      Append(kept, batch, missing);
    });
    RUNNEL_RETURN_IF_ERROR(GiveElements(c, type, kept));
    return GiveInts(c, 1, index_type, kept);
  };
}

OpBuilder DefineSetOp(OpRegistry& registry, absl::string_view name, absl::string_view values) {
  OpBuilder op = registry.Define(name);
  op.Input("x: T")
      .Output(values)
      .Output("idx: out_idx")
      .Attr("T: {realnumbertype, bool, string}")
      .Attr("out_idx: {int32, int64} = DT_INT32")
      .ComputesInFloat();
  return op;
}

}  // namespace

void RegisterDistinctValueOps(OpRegistry& registry) {
  DefineSetOp(registry, "Unique", "y: T")
      .Doc("Gives a vector's distinct values in order, and each element's place among them.")
      .Shape(UniqueShape)
      .Kernel(Unique);
  DefineSetOp(registry, "UniqueWithCounts", "y: T")
      .Doc("Gives what Unique gives, and how often each distinct value comes.")
      .Output("count: out_idx")
      .Shape(UniqueShape)
      .Kernel(Unique);
  DefineSetOp(registry, "ListDiff", "out: T")
      .Doc("Gives the elements of x that are not in y, and their indices.")
      .Input("y: T")
      .Shape(ListDiffShape)
      .Kernel(ListDiff);
}

}  // namespace runnel::internal
