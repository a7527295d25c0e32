// Ops that find where elements are.

#include <algorithm>
#include <cstring>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

absl::Status BoundShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape sorted, WithRank(c.input(0), 2, "sorted_inputs"));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape values, WithRank(c.input(1), 2, "values"));
  if (!DimsAgree(sorted.dim(0), values.dim(0))) {
    return InvalidArgument("sorted_inputs and values must have as many rows, got ", sorted, " and ",
                           values);
  }
  RUNNEL_RETURN_IF_ERROR(CheckCountFits(sorted.dim(1), c.output_type(0), "out_type"));
  c.set_output(0, {MergeDims(sorted.dim(0), values.dim(0)), values.dim(1)});
  return absl::OkStatus();
}

struct Search {
  int64_t row_length;
  int64_t values_in_row;
  bool upper;
  DataType index_type;
};

template <typename T>
void SearchValues(const KernelContext& c, Search search, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) {
    const T* row = c.input<T>(0) + i / search.values_in_row * search.row_length;
    const T value = c.input<T>(1)[i];
    // Written out, since the standard searches are undefined on a row that is not sorted.
    int64_t found = 0;
    for (int64_t length = search.row_length; length > 0;) {
      const int64_t step = length / 2;
      const T probe = row[found + step];
      const bool goes_right = search.upper ? !(value < probe) : probe < value;
      found += goes_right ? step + 1 : 0;
      length = goes_right ? length - step - 1 : step;
    }
    StoreIndex(found, search.index_type, c.output(), i);
  }
}

Kernel Bound(KernelSetup& s, bool upper) {
  const Search search = {s.input(0).dim(1), s.input(1).dim(1), upper, s.output_type(0)};
  const auto loop =
      ForType(RealTypes(), s.input_type(0), []<typename T>() { return &SearchValues<T>; });
  return [search, loop, count = s.input(1).num_elements()](KernelContext& c) {
    c.ParallelFor(count, 20, [&](int64_t begin, int64_t end) { loop(c, search, begin, end); });
  };
}

void DefineBound(OpRegistry& registry, absl::string_view name, bool upper) {
  registry.Define(name)
      .Doc(Text("Finds the ", upper ? "last" : "first",
                " place at which each value could join its sorted row."))
      .Input("sorted_inputs: T")
      .Input("values: T")
      .Output("output: out_type")
      .Attr("T: realnumbertype")
      .Attr("out_type: {int32, int64} = DT_INT32")
      .ComputesInFloat()
      .Shape(BoundShape)
      .Kernel([upper](KernelSetup& s) { return Bound(s, upper); });
}

// The bits of which one is set unless the element is zero: all but the signs of floats.
uint64_t MagnitudeBits(DataType type) {
  if (type == DT_COMPLEX64) return 0x7fffffff7fffffff;
  return DataTypeIsFloating(type) ? ~uint64_t{0} >> (65 - 8 * DataTypeSize(type)) : ~uint64_t{0};
}

template <typename Word>
bool HasBits(const char* elements, int64_t i, uint64_t bits) {
  Word word;
  std::memcpy(&word, elements + i * sizeof(word), sizeof(word));
  return (word & static_cast<Word>(bits)) != 0;
}

// A loop of this fixed length is vectorised, and its count fits a byte.
constexpr int64_t kGroup = 64;

template <typename Word>
int64_t CountInGroup(const char* elements, int64_t first, uint64_t bits) {
  Word count = 0;
  for (int64_t i = 0; i < kGroup; ++i) count += HasBits<Word>(elements, first + i, bits);
  return static_cast<int64_t>(count);
}

template <typename Word>
int64_t CountNonZero(const char* elements, int64_t size, uint64_t bits) {
  int64_t count = 0;
  for (const int64_t group : Watched(size / kGroup, kGroup)) {
    count += CountInGroup<Word>(elements, group * kGroup, bits);
  }
  for (int64_t i = size / kGroup * kGroup; i < size; ++i) count += HasBits<Word>(elements, i, bits);
  return count;
}

// Lists the elements in [begin, end) that have one of `bits`, and returns their number.
template <typename Word>
int64_t FindNonZero(const char* elements, int64_t begin, int64_t end, uint64_t bits,
                    int64_t* positions) {
  int64_t count = 0;
  for (; begin < end; begin += kGroup) {
    if (begin + kGroup <= end && CountInGroup<Word>(elements, begin, bits) == 0) continue;
    for (int64_t i = begin, stop = std::min(end, begin + kGroup); i < stop; ++i) {
      positions[count] = i;  // Storing always costs less than a branch that is hard to predict.
      count += HasBits<Word>(elements, i, bits);
    }
  }
  return count;
}

// Positions ascend, so each is the one before plus a step that seldom carries.
void WriteCoordinates(const TensorShape& shape, const int64_t* positions, int64_t count,
                      int64_t* output) {
  const int rank = shape.rank();
  const int64_t* sizes = shape.dim_sizes().data();
  for (int64_t i = 0; i < count; ++i, output += rank) {
    int64_t carry = i == 0 ? positions[0] : positions[i] - positions[i - 1];
    for (int d = rank - 1; d >= 0; --d) {
      const int64_t sum = carry + (i == 0 ? 0 : output[d - rank]);
      carry = sum < sizes[d] ? 0 : sum / sizes[d];
      output[d] = sum - carry * sizes[d];
    }
  }
}

// Counts first, so that it needs no memory beyond its output.
template <typename Word>
absl::Status ListNonZero(KernelContext& c, const TensorShape& shape, uint64_t bits) {
  constexpr int64_t kBlock = 1024;
  const char* elements = c.input<char>(0);
  const int64_t size = shape.num_elements();
  int64_t left = CountNonZero<Word>(elements, size, bits);
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {left, shape.rank()}));
  int64_t* output = c.output<int64_t>();
  int64_t positions[kBlock];
  for (int64_t at = 0; left > 0 && at < size; at += kBlock) {
    const int64_t count = std::min(
        left, FindNonZero<Word>(elements, at, std::min(size, at + kBlock), bits, positions));
    WriteCoordinates(shape, positions, count, output);
    output += count * shape.rank();
    left -= count;
    NoteWork(kBlock + kStepNanoseconds * static_cast<double>(count * shape.rank()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Where(KernelSetup& s) {
  const int bytes = DataTypeSize(s.input_type(0));
  const auto list = bytes == 1   ? &ListNonZero<uint8_t>
                    : bytes == 2 ? &ListNonZero<uint16_t>
                    : bytes == 4 ? &ListNonZero<uint32_t>
                                 : &ListNonZero<uint64_t>;
  return [list, shape = s.input(0), bits = MagnitudeBits(s.input_type(0))](KernelContext& c) {
    return list(c, shape, bits);
  };
}

absl::Status UnravelIndexShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(c.input(0), 1, "indices"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "dims"));
  c.set_output(0, Concatenate({c.input(1).dim(0)}, c.input(0)));
  return absl::OkStatus();
}

template <typename T>
absl::Status Unravel(const KernelContext& c, int64_t count, int64_t rank) {
  const T* dims = c.input<T>(1);
  if (std::any_of(dims, dims + rank, [](T size) { return size <= 0; })) {
    return InvalidArgument("dims must be positive, got ", Dims(dims, dims + rank));
  }
  for (const int64_t i : Watched(count, kStepNanoseconds * rank)) {
    const T index = c.input<T>(0)[i];
    T rest = index;
    for (int64_t d = rank - 1; d >= 0; --d) {
      NoteStep(d);
      c.output<T>()[d * count + i] = rest % dims[d];
      rest /= dims[d];
    }
    if (index < 0 || rest != 0) {
      return InvalidArgument("index ", index, " is out of range for dims ",
                             Dims(dims, dims + rank));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> UnravelIndex(KernelSetup& s) {
  const auto loop =
      ForType(IndexTypes(), s.input_type(0), []<typename T>() { return &Unravel<T>; });
  return [loop, count = s.input(0).num_elements(), rank = s.input(1).dim(0)](KernelContext& c) {
    return loop(c, count, rank);
  };
}

}  // namespace

void RegisterSearchingOps(OpRegistry& registry) {
  DefineBound(registry, "LowerBound", /*upper=*/false);
  DefineBound(registry, "UpperBound", /*upper=*/true);
  registry.Define("Where")
      .Doc("Gives the coordinates of the elements that are true or not zero, one row each.")
      .Input("input: T")
      .Output("index: int64")
      .Attr("T: {numbertype, quantizedtype, bool} = DT_BOOL")
      .Shape([](ShapeContext& c) {
        c.set_output(0, {kUnknownDim, c.input(0).rank()});
        return absl::OkStatus();
      })
      .Kernel(Where);
  registry.Define("UnravelIndex")
      .Doc("Turns flat indices into coordinates within `dims`, one column each.")
      .Input("indices: Tidx")
      .Input("dims: Tidx")
      .Output("output: Tidx")
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .Shape(UnravelIndexShape)
      .Kernel(UnravelIndex);
}

}  // namespace runnel::internal
