// Ops that treat vectors as sets. 0 equals -0, and NaN equals nothing.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/array/value_numbering.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/compute/strided_copy.h"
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

// The input seen as [outer, length, inner], whose slices along the middle axis are compared.
class UniqueKernel {
 public:
  UniqueKernel(KernelSetup& s, int axis)
      : shape_(s.input(0)),
        axis_(axis),
        outer_(shape_.Count(0, axis)),
        length_(shape_.dim(axis)),
        inner_(shape_.Count(axis + 1)),
        type_(s.input_type(0)),
        index_type_(s.output_type(1)),
        counts_(s.num_outputs() > 2) {
    if (outer_ * inner_ == 1) return;
    // A string is compared by its number among the strings.
    const DataType key_type = type_ == DT_STRING ? DT_INT64 : type_;
    to_rows_ = StridedCopy::Transpose(key_type, {outer_, length_, inner_}, {1, 0, 2});
    s.ReserveScratch(shape_.num_elements() * DataTypeSize(key_type) * (type_ == DT_STRING ? 2 : 1));
  }

  absl::Status operator()(KernelContext& c) const {
    void* const numbers = c.output(1);
    CountedVector<int64_t> by_number;  // Each slice's first position, and later its count.
    const auto numbering =
        outer_ * inner_ == 1 ? ValueNumbering::For(type_, c.input(0), length_) : NumberingOfRows(c);
    ForEachBatch(length_, [&](int64_t first, int64_t count) {
      int64_t batch[kBatch];
      int64_t firsts[kBatch];
      int64_t* const given = index_type_ == DT_INT64 ? c.output<int64_t>(1) + first : batch;
      Append(by_number, firsts, numbering->Number(first, count, given, firsts));
      if (index_type_ == DT_INT64) return;
      // A loop of a fixed length is vectorised.
      int32_t* const narrow = c.output<int32_t>(1) + first;
      count == kBatch ? std::copy_n(batch, kBatch, narrow) : std::copy_n(batch, count, narrow);
    });
    RUNNEL_RETURN_IF_ERROR(GiveSlices(c, by_number));
    if (!counts_) return absl::OkStatus();
    WatchedFill(by_number.data(), by_number.size());
    for (const int64_t i : Watched(length_)) ++by_number[IntegerView(numbers, index_type_)[i]];
    return GiveInts(c, 2, index_type_, by_number);
  }

 private:
  template <typename T>
  static void DropSignsOfZeros(T* values, int64_t count) {
    for (const int64_t i : Watched(count, 1)) values[i] += T{0};
  }

  // Makes each slice a row of the scratch memory.
  std::unique_ptr<ValueNumbering> NumberingOfRows(const KernelContext& c) const {
    const int64_t size = shape_.num_elements();
    if (type_ == DT_STRING) {
      int64_t* const numbers = c.scratch<int64_t>() + size;
      const auto strings = ValueNumbering::For(type_, c.input(0), size);
      ForEachBatch(size, [&](int64_t first, int64_t count) {
        int64_t firsts[kBatch];
        strings->Number(first, count, numbers + first, firsts);
      });
      to_rows_(c, numbers, c.scratch());
      return ValueNumbering::ForRows(DT_INT64, c.scratch(), outer_ * inner_);
    }
    to_rows_(c, c.input(0), c.scratch());
    if (type_ == DT_FLOAT) DropSignsOfZeros(c.scratch<float>(), size);
    if (type_ == DT_DOUBLE) DropSignsOfZeros(c.scratch<double>(), size);
    return ValueNumbering::ForRows(type_, c.scratch(), outer_ * inner_);
  }

  absl::Status GiveSlices(KernelContext& c, absl::Span<const int64_t> positions) const {
    const int64_t count = std::ssize(positions);
    TensorShape shape = shape_;
    shape.set_dim(axis_, count);
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
    if (shape.num_elements() == 0) return absl::OkStatus();
    const RunMover mover(type_, inner_);
    for (const int64_t i : Watched(outer_)) {
      mover.Gather(c.input<char>(0) + i * length_ * mover.bytes(), positions.data(), count,
                   c.output<char>(0) + i * count * mover.bytes());
    }
    return absl::OkStatus();
  }

  TensorShape shape_;
  int axis_;
  int64_t outer_;
  int64_t length_;
  int64_t inner_;
  DataType type_;
  DataType index_type_;
  bool counts_;
  StridedCopy to_rows_;
};

absl::StatusOr<Kernel> Unique(KernelSetup& s) {
  const Dims axis = s.num_inputs() > 1 ? s.ints(1) : Dims();
  return UniqueKernel(s, axis.empty() ? 0 : PositiveAxis(axis[0], s.input(0).rank()));
}

absl::Status UniqueAlongAxisShape(ShapeContext& c) {
  const int64_t axes = c.input(1).dim(0);
  if (!DimsAgree(c.input(1).rank(), 1) || axes > 1) {
    return InvalidArgument("axis must have shape [0] or [1], got ", c.input(1));
  }
  if (axes == 0) return UniqueShape(c);
  PartialShape shape = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 1, "x"));
  RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisParameter(c, 1, shape));
  const int64_t length = axis < 0 ? kUnknownDim : shape.dim(axis);
  if (axis >= 0) shape.set_dim(axis, kUnknownDim);
  c.set_output(0, axis < 0 ? PartialShape::OfRank(shape.rank()) : shape);
  for (int i = 1; i < c.num_outputs(); ++i) c.set_output(i, {i == 1 ? length : kUnknownDim});
  return CheckCountFits(length, c.output_type(1), "out_idx");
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
  for (const bool counts : {false, true}) {
    OpBuilder op = DefineSetOp(registry, counts ? "UniqueWithCountsV2" : "UniqueV2", "y: T");
    op.Doc(Text("Is Unique", counts ? "WithCounts" : "", " for the slices along an axis."))
        .Parameter("axis: Taxis")
        .Attr("Taxis: {int32, int64} = DT_INT64")
        .Shape(UniqueAlongAxisShape)
        .Kernel(Unique);
    if (counts) op.Output("count: out_idx");
  }
  DefineSetOp(registry, "ListDiff", "out: T")
      .Doc("Gives the elements of x that are not in y, and their indices.")
      .Input("y: T")
      .Shape(ListDiffShape)
      .Kernel(ListDiff);
}

}  // namespace runnel::internal
