// Ops that find where elements are.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/movement/positions.h"

namespace runnel::internal {
namespace {

// The bits of which one is set unless the element is zero: all but the signs of floats.
uint64_t MagnitudeBits(DataType type) {
  if (type == DT_COMPLEX64) return 0x7fffffff7fffffff;
  if (type == DT_COMPLEX128) return MagnitudeBits(DT_DOUBLE);
  return DataTypeIsFloating(type) ? ~uint64_t{0} >> (65 - 8 * DataTypeSize(type)) : ~uint64_t{0};
}

// Positions ascend, so each is the one before plus a step that seldom carries. The rank is 2 or
// more.
void WriteCoordinates(const TensorShape& shape, const int64_t* positions, int64_t count,
                      int64_t* output) {
  const int rank = shape.rank();
  const int64_t* sizes = shape.dim_sizes().data();
  const int64_t width = sizes[rank - 1];
  int64_t row_start = -width;
  for (int64_t i = 0; i < count; ++i, output += rank) {
    if (const int64_t column = positions[i] - row_start; column < width) {
      output[0] = output[-rank];
      for (int d = 1; d < rank - 1; ++d) output[d] = output[d - rank];
      output[rank - 1] = column;
      continue;
    }
    int64_t carry = i == 0 ? positions[0] : positions[i] - positions[i - 1];
    for (int d = rank - 1; d >= 0; --d) {
      const int64_t sum = carry + (i == 0 ? 0 : output[d - rank]);
      carry = sum < sizes[d] ? 0 : sum / sizes[d];
      output[d] = sum - carry * sizes[d];
    }
    row_start = positions[i] - output[rank - 1];
  }
}

// Makes a bit for each element and counts those of each block, which tells where the block's part
// of the output starts.
struct WhereKernel {
  static constexpr int64_t kBlock = 2048;
  static constexpr int64_t kBlockWords = kBlock / 64;

  int64_t blocks() const { return (size + kBlock - 1) / kBlock; }
  size_t scratch_bytes() const { return (blocks() + 1 + (size + 63) / 64) * sizeof(int64_t); }

  // Sets a bit for each of up to kBlock elements that is not zero, and counts them.
  int64_t Flag(const char* elements, int64_t count, uint64_t* flags) const {
    if (bytes <= 8) return simd::FlagWords(elements, bytes, count, mask, flags);
    uint64_t merged[kBlock];
    for (int64_t i = 0; i < count; ++i) {
      uint64_t parts[2];
      std::memcpy(parts, elements + i * bytes, sizeof(parts));
      merged[i] = parts[0] | parts[1];
    }
    return simd::FlagWords(merged, sizeof(merged[0]), count, mask, flags);
  }

  absl::Status operator()(KernelContext& c) const {
    int64_t* const starts = c.scratch<int64_t>();
    auto* const flags = reinterpret_cast<uint64_t*>(starts + blocks() + 1);
    c.ParallelFor(blocks(), static_cast<double>(kBlock * bytes) / simd::Core().bytes_per_nanosecond,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                      starts[i + 1] =
                          Flag(c.input<char>(0) + i * kBlock * bytes,
                               std::min(kBlock, size - i * kBlock), flags + i * kBlockWords);
                      NoteWork(static_cast<double>(kBlock * bytes));
                    }
                  });
    starts[0] = 0;
    std::partial_sum(starts, starts + blocks() + 1, starts);
    const int64_t count = starts[blocks()];
    const int rank = shape.rank();
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {count, rank}));
    if (count == 0 || rank == 0) return absl::OkStatus();
    const double nanoseconds =
        (rank == 1 ? 0.25 : rank) * static_cast<double>(count) / static_cast<double>(blocks());
    c.ParallelFor(blocks(), kBlockWords + nanoseconds, [&](int64_t begin, int64_t end) {
      int64_t positions[kBlock];
      for (int64_t i = begin; i < end; ++i) {
        int64_t* const output = c.output<int64_t>() + starts[i] * rank;
        const int64_t listed = starts[i + 1] - starts[i];
        simd::ListFlags(flags + i * kBlockWords, listed, i * kBlock,
                        rank == 1 ? output : positions);
        if (rank > 1) WriteCoordinates(shape, positions, listed, output);
        NoteWork(kBlockWords + kStepNanoseconds * static_cast<double>(listed * rank));
      }
    });
    return absl::OkStatus();
  }

  TensorShape shape;
  int64_t size;
  int64_t bytes;
  uint64_t mask;
};

absl::StatusOr<Kernel> Where(KernelSetup& s) {
  const DataType type = s.input_type(0);
  const WhereKernel kernel{s.input(0), s.input(0).num_elements(), DataTypeSize(type),
                           MagnitudeBits(type)};
  s.ReserveScratch(kernel.scratch_bytes());
  return kernel;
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
