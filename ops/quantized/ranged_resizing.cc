// Resizing images of codes. The range stays the same.

#include <algorithm>
#include <cstring>
#include <utility>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/image/resized_batch.h"
#include "runnel/ops/image/sampling.h"
#include "runnel/ops/quantized/code_range.h"
#include "runnel/ops/quantized/register.h"

namespace runnel::internal {
namespace {

// to[i] = value(i). A loop of a fixed length, into memory that nothing else names, is vectorised.
template <typename T, typename Value>
void FillInBlocks(T* to, int64_t count, Value value) {
  constexpr int64_t kBlock = 16;
  int64_t at = 0;
  for (; at + kBlock <= count; at += kBlock) {
    T block[kBlock];
    for (int64_t i = 0; i < kBlock; ++i) block[i] = static_cast<T>(value(at + i));
    std::memcpy(to + at, block, sizeof(block));
  }
  for (; at < count; ++at) to[at] = static_cast<T>(value(at));
  NoteWork(static_cast<double>(count));
}

// Blends along the rows, and then between two such rows. Codes are blended in fixed point, with
// kBits of fraction.
template <typename T, typename Wide, int kBits>
struct Blender {
  static constexpr Wide kOne = 1 << kBits;

  // A qint32 keeps only the bits of a float, and the greatest stays a code.
  static Wide Read(T value) {
    if constexpr (std::is_same_v<T, int32_t>) {
      return std::min<Wide>(static_cast<Wide>(static_cast<float>(value)), INT32_MAX);
    }
    return value;
  }

  static void Along(const void* row, absl::Span<const Blend> columns, int64_t channels,
                    void* line) {
    auto* to = static_cast<Wide*>(line);
    for (const Blend& column : columns) {
      const auto share = static_cast<Wide>(column.fraction * kOne);
      const T* const left = static_cast<const T*>(row) + column.low * channels;
      const T* const right = static_cast<const T*>(row) + column.high * channels;
      FillInBlocks(to, channels, [=](int64_t i) {
        return Read(left[i]) * kOne + (Read(right[i]) - Read(left[i])) * share;
      });
      to += channels;
    }
  }

  static void Between(const void* upper, const void* lower, float fraction, int64_t count,
                      void* line) {
    const auto share = static_cast<Wide>(fraction * kOne);
    FillInBlocks(static_cast<T*>(line), count, [=](int64_t i) {
      const Wide top = static_cast<const Wide*>(upper)[i];
      const auto rise = static_cast<Wide>(static_cast<const Wide*>(lower)[i] - top);
      const auto sum = static_cast<Wide>(top + rise / kOne * share);
      return kBits == 0 ? sum : static_cast<Wide>(sum + kOne / 2) / kOne;
    });
  }
};

struct Resizing {
  template <typename T, typename Wide, int kBits>
  void Use() {
    along = &Blender<T, Wide, kBits>::Along;
    between = &Blender<T, Wide, kBits>::Between;
    bytes = sizeof(T);
    wide_bytes = sizeof(Wide);
  }

  void operator()(KernelContext& c) const {
    CodeRange::Read(c, 2, DT_QUINT8).Write(c);
    const int64_t count = std::ssize(columns) * input.dim(3), row_bytes = input.Count(2) * bytes;
    const double nanoseconds = 20 + 3.0 * static_cast<double>(std::ssize(columns)) +
                               0.3 * static_cast<double>(count * bytes);
    c.ParallelFor(input.dim(0) * std::ssize(rows), nanoseconds, [&](int64_t line, int64_t end) {
      // An even and an odd row of the input are kept, blended along, for the lines that follow.
      char* const room = static_cast<char*>(ThreadScratch(2 * count * wide_bytes));
      int64_t kept[2] = {-1, -1};
      const auto blended = [&](int64_t row) {
        char* const to = room + row % 2 * count * wide_bytes;
        if (std::exchange(kept[row % 2], row) != row) {
          along(c.input<char>(0) + row * row_bytes, columns, input.dim(3), to);
        }
        return to;
      };
      for (; line < end; ++line) {
        const int64_t first = line / std::ssize(rows) * input.dim(1);
        const Blend& row = rows[line % std::ssize(rows)];
        between(blended(first + row.low), blended(first + row.high), row.fraction, count,
                c.output<char>() + line * count * bytes);
      }
    });
  }

  TensorShape input;
  CountedVector<Blend> rows;
  CountedVector<Blend> columns;
  decltype(&Blender<float, float, 0>::Along) along = nullptr;
  decltype(&Blender<float, float, 0>::Between) between = nullptr;
  int64_t bytes = 0;
  int64_t wide_bytes = 0;
};

absl::StatusOr<Kernel> Resize(KernelSetup& s) {
  const TensorShape &input = s.input(0), &output = s.output(0);
  if (input == output || output.num_elements() == 0) return PassOnCodes(s);
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  const auto blends = [&](int axis) {
    return LinearBlends({input.dim(axis), output.dim(axis), s.attr("align_corners").Bool(),
                         s.attr("half_pixel_centers").Bool()});
  };
  Resizing kernel{input, blends(1), blends(2)};
  if (s.input_type(0) == DT_QUINT8) kernel.Use<uint8_t, int16_t, 7>();
  if (s.input_type(0) == DT_QINT32) kernel.Use<int32_t, int64_t, 30>();
  if (s.input_type(0) == DT_FLOAT) kernel.Use<float, float, 0>();
  return kernel;
}

}  // namespace

void RegisterRangedResizingOps(OpRegistry& registry) {
  registry.Define("QuantizedResizeBilinear")
      .Doc("Resizes images of codes by bilinear interpolation, and passes on their range.")
      .Input("images: T")
      .Parameter("size: int32")
      .Input("min: float")
      .Input("max: float")
      .Output("resized_images: T")
      .Output("out_min: float")
      .Output("out_max: float")
      .Attr("T: {quint8, qint32, float}")
      .Attr("align_corners: bool = false")
      .Attr("half_pixel_centers: bool = false")
      .ShapeClosure(RangedShapeLike(registry, "ResizeBilinear"))
      .Kernel(Resize);
}

}  // namespace runnel::internal
