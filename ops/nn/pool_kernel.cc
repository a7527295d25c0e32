#include "runnel/ops/nn/pool_kernel.h"

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/kernel/band_form.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/nn/pool_window.h"
#include "runnel/simd/bfloat16/kernels.h"
#include "runnel/simd/convolution/pool.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal {
namespace {

using simd::IndexRange;
using simd::PoolRun;

// Where a pixel is smaller than a vector of AVX2, vectors must run along the width instead.
constexpr size_t kVectorBytes = 32;
// Wide rows are cut into spans of about this many outputs, so that the threads can share even one
// row, and the lines of the narrow path stay in L1.
constexpr size_t kSpanElements = 2048;

template <PoolKind kKind, typename T>
void FoldTaps(const PoolRun& run, const void* input, void* output) {
  if constexpr (kKind == PoolKind::kMax) {
    simd::MaxPool(run, static_cast<const T*>(input), static_cast<T*>(output));
  } else {
    simd::AveragePool(run, static_cast<const T*>(input), static_cast<T*>(output));
  }
}

void TakeBfloat16Maxima(const PoolRun& run, const void* input, void* output) {
  simd::Bfloat16Kernels::Best().max_pool(run, static_cast<const uint16_t*>(input),
                                         static_cast<uint16_t*>(output));
}

// Copies `pixels` runs of `length` elements that are `step` apart, and closes the gaps.
template <typename T>
void Subsample(const void* input, void* output, size_t pixels, size_t length, size_t step) {
  const T* __restrict from = static_cast<const T*>(input);
  T* __restrict to = static_cast<T*>(output);
  // Every other element, as where channels come first. A loop of a fixed length is vectorised.
  constexpr size_t kBlock = 16;
  for (; length == 1 && step == 2 && pixels > kBlock; pixels -= kBlock) {
    T block[2 * kBlock];
    std::copy_n(from, 2 * kBlock, block);
    for (size_t p = 0; p < kBlock; ++p) to[p] = block[2 * p];
    from += 2 * kBlock;
    to += kBlock;
  }
  for (size_t i = 0; i < length; ++i) {
    for (size_t p = 0; p < pixels; ++p) to[p * length + i] = from[p * step + i];
  }
}

struct PoolLoops {
  decltype(&FoldTaps<PoolKind::kMax, float>) fold;
  decltype(&Subsample<float>) subsample;
};

template <PoolKind kKind, typename Types>
PoolLoops PickLoops(Types types, DataType type) {
  return ForType(types, type,
                 []<typename T>() { return PoolLoops{&FoldTaps<kKind, T>, &Subsample<T>}; });
}

// The output positions whose windows touch no padding.
IndexRange Interior(const WindowAxis& axis) {
  const size_t begin = simd::CeilDiv(axis.pad_before, axis.stride);
  const int64_t last_start = axis.input + axis.pad_before - axis.size;
  return {begin, last_start < 0 ? 0 : static_cast<size_t>(last_start / axis.stride + 1)};
}

// Whether the rows under a line of windows are first folded into one. That fills the vectors where
// pixels are small, and saves work where windows of more than 3 x 3 overlap.
bool FoldsRowsFirst(const std::array<WindowAxis, 3>& axes, size_t pixel_bytes) {
  return pixel_bytes < kVectorBytes || (CountTaps(axes) > 9 && axes[2].size >= 2 * axes[2].stride);
}

// The output pixels in a unit of work.
size_t SpanFor(const std::array<WindowAxis, 3>& axes, size_t channels, bool folds_rows) {
  const size_t taps = folds_rows ? CountTaps({axes[2]}) : CountTaps(axes);
  const size_t elements = std::min(kSpanElements, kMaxPooledAtOnce / std::max<size_t>(taps, 1));
  // Neighbouring spans fold some columns twice, which wider spans make up for.
  const size_t fewest = folds_rows ? std::clamp<size_t>(4 * taps, 4, 32) : 4;
  return std::min<size_t>(std::max(elements / channels, fewest), axes[2].output);
}

class PoolKernel {
 public:
  PoolKernel(PoolLoops loops, DataType type, int64_t images, const std::array<WindowAxis, 3>& axes,
             int64_t channels, double floor)
      : loops_(loops),
        floor_(floor),
        planes_(axes[0]),
        height_(axes[1]),
        width_(axes[2]),
        channels_(channels),
        pixel_bytes_(channels * DataTypeSize(type)),
        interior_(Interior(width_)),
        folds_rows_(FoldsRowsFirst(axes, pixel_bytes_)),
        span_(SpanFor(axes, channels, folds_rows_)),
        spans_(simd::CeilDiv(width_.output, span_)),
        units_(images * planes_.output * height_.output * spans_) {
    // The taps come from the first-level cache, several times as fast as the input and the output.
    const double passes = 2 + CountTaps(axes) / 4.0;
    nanoseconds_each_ = 30 + passes * span_ * pixel_bytes_ / simd::Core().bytes_per_nanosecond;
  }

  void operator()(KernelContext& c) const {
    c.ParallelFor(units_, nanoseconds_each_,
                  [&](size_t begin, size_t end) { Pool(c, {begin, end}); });
  }

  BandForm Bands() const {
    const auto compute = [*this](const KernelContext& c, IndexRange lines) {
      Pool(c, {lines.begin * spans_, lines.end * spans_});
    };
    return {compute, height_.ToSimd()};
  }

 private:
  void Pool(const KernelContext& c, IndexRange units) const {
    for (size_t unit = units.begin; unit < units.end; ++unit) {
      const size_t first = unit % spans_ * span_;
      PoolSpan(c, unit / spans_, {first, std::min<size_t>(first + span_, width_.output)});
    }
  }

  // Input rows whose pixels, from position `first` on, lie at `data`. The first two entries of
  // `run` go through the rows, and its divisor counts them.
  struct Rows {
    const std::byte* data;
    size_t first;
    PoolRun run;
  };

  void PoolSpan(const KernelContext& c, size_t output_row, IndexRange span) const {
    const size_t output_plane = output_row / height_.output;
    const IndexRange planes = Covered(planes_, output_plane % planes_.output);
    // An image without columns may have any number of lines, and none of them is worth a visit.
    const IndexRange lines =
        width_.input == 0 ? IndexRange{} : Covered(height_, output_row % height_.output);
    const size_t input_row =
        (output_plane / planes_.output * planes_.input + planes.begin) * height_.input +
        lines.begin;
    const size_t row_elements = width_.input * channels_;
    Rows rows{.data = c.input<std::byte>(0) + input_row * width_.input * pixel_bytes_,
              .first = 0,
              .run = {.taps = {planes.size(), lines.size(), 1},
                      .strides = {height_.input * row_elements, row_elements, channels_},
                      .divisor = planes.size() * lines.size(),
                      .floor = floor_}};
    std::byte* dense = nullptr;
    if (folds_rows_ && lines.size() > 0) dense = FoldIntoOneRow(rows, span);

    std::byte* output = c.output<std::byte>() + output_row * width_.output * pixel_bytes_;
    for (size_t x = span.begin; x < span.end;) {
      const bool inside = x >= interior_.begin && x < interior_.end;
      const size_t pixels = inside ? std::min(span.end, interior_.end) - x : 1;
      PoolPixels(rows, x, pixels, dense, output + x * pixel_bytes_);
      x += pixels;
      NoteWork(0.1 * static_cast<double>(pixels * pixel_bytes_ * rows.run.divisor) *
               static_cast<double>(std::min(width_.size, width_.input)));
    }
  }

  // Replaces `rows` by their fold, as far as `span` covers them. Returns room for one more such
  // row.
  std::byte* FoldIntoOneRow(Rows& rows, IndexRange span) const {
    const IndexRange covered{Covered(width_, span.begin).begin, Covered(width_, span.end - 1).end};
    const size_t bytes = covered.size() * pixel_bytes_;
    auto* line = static_cast<std::byte*>(ThreadScratch(2 * bytes));
    if (rows.run.divisor != 1) {
      PoolRun down = rows.run;
      down.length = covered.size() * channels_;
      down.divisor = 1;
      loops_.fold(down, rows.data + covered.begin * pixel_bytes_, line);
      rows.data = line;
      rows.first = covered.begin;
      rows.run.taps[0] = rows.run.taps[1] = 1;
    }
    return line + bytes;
  }

  // Pools output pixels from `x` on, whose windows are all of one size. Given room in `dense`, and
  // where that fills vectors better, it pools at every input position and keeps what it needs.
  void PoolPixels(const Rows& rows, size_t x, size_t pixels, std::byte* dense,
                  std::byte* output) const {
    const IndexRange covered = Covered(width_, x);
    const std::byte* input = rows.data + (covered.begin - rows.first) * pixel_bytes_;
    PoolRun run = rows.run;
    run.taps[2] = covered.size();
    run.divisor *= covered.size();
    const size_t step = width_.stride * channels_;
    if (dense == nullptr || pixels == 1 || pixel_bytes_ >= kVectorBytes ||
        width_.stride * pixel_bytes_ > 2 * kVectorBytes) {
      run.length = channels_;
      run.pixels = pixels;
      run.step = step;
      return loops_.fold(run, input, output);
    }
    run.length = (pixels - 1) * step + channels_;
    if (width_.stride == 1) return loops_.fold(run, input, output);
    loops_.fold(run, input, dense);
    loops_.subsample(dense, output, pixels, channels_, step);
  }

  PoolLoops loops_;
  double floor_;
  WindowAxis planes_;
  WindowAxis height_;
  WindowAxis width_;
  size_t channels_;
  size_t pixel_bytes_;
  IndexRange interior_;
  bool folds_rows_;
  size_t span_;   // Output pixels in a unit of work.
  size_t spans_;  // Units in an output row.
  size_t units_;
  double nanoseconds_each_;
};

}  // namespace

Kernel MakePoolKernel(KernelSetup& s, PoolKind kind, int64_t images,
                      const std::array<WindowAxis, 3>& axes, int64_t channels, double floor) {
  const DataType type = s.input_type(0);
  using MaxTypes = FloatTypes::With<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t>;
  const PoolLoops loops =
      type == DT_BFLOAT16 ? PoolLoops{&TakeBfloat16Maxima, &Subsample<uint16_t>}
      : kind == PoolKind::kMax
          ? PickLoops<PoolKind::kMax>(MaxTypes(), type == DT_QINT8 ? DT_INT8 : type)
          : PickLoops<PoolKind::kAverage>(FloatTypes(), type);
  const PoolKernel kernel(loops, type, images, axes, channels, floor);
  const Dims lines = {images, axes[1].output, axes[2].output, channels};
  if (s.WantsBands() && s.output(0).dim_sizes() == lines &&
      s.attr("data_format").String() == "NHWC") {
    s.OfferBands(kernel.Bands());
  }
  return kernel;
}

}  // namespace runnel::internal
