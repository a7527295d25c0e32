#include "runnel/ops/nn/pool_gradient_kernel.h"

#include <algorithm>
#include <utility>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/nn/pool_window.h"
#include "runnel/simd/convolution/pool_gradient.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {
namespace {

using simd::IndexRange;
using simd::PoolGradient;

// Between two chances to interrupt the run.
constexpr size_t kMaxTapsAtOnce = 1 << 18;

template <typename T>
void RunLoop(PoolGradient kind, const simd::PoolRun& run, IndexRange lines, const void* input,
             const void* gradient, void* result) {
  simd::RunPoolGradient(kind, run, lines, static_cast<const T*>(input),
                        static_cast<const T*>(gradient), static_cast<T*>(result));
}

// A unit of work is a band of lines of windows, in every plane of one image. It owns the input
// lines from its first window's to the next band's, and adds to them all that they are owed, in the
// order of the windows. Windows that reach into two bands are thus visited by both.
class PoolGradientKernel {
 public:
  PoolGradientKernel(PoolGradient kind, DataType type, const Window& window)
      : kind_(kind),
        loop_(type == DT_FLOAT ? RunLoop<float> : RunLoop<double>),
        planes_(window.axes[0]),
        height_(window.axes[1]),
        width_(window.axes[2]),
        // Where channels come first, each is an image of one channel.
        channels_(window.layout.channels_first ? 1 : window.channels),
        pixel_bytes_(channels_ * DataTypeSize(type)),
        overlap_(kind == PoolGradient::kPickMax ? 0 : (height_.size - 1) / height_.stride) {
    const size_t taps = CountTaps(window.axes);
    longest_run_ = 1 + kMaxTapsAtOnce / std::max<size_t>(1, taps * channels_);
    // No more than a fifth of the windows are visited twice.
    bands_ = std::max<int64_t>(1, overlap_ == 0 ? height_.output : height_.output / overlap_ / 4);
    units_ = window.batch * window.channels / channels_ * bands_;
    const double windows = 1.0 * planes_.output * height_.output * width_.output / bands_;
    const double pixels = 1.0 * planes_.input * height_.input * width_.input / bands_;
    // A tap of less than a cache line costs as much as one.
    nanoseconds_each_ =
        30 + (windows * taps * std::max<size_t>(pixel_bytes_, 64) / 2 + pixels * pixel_bytes_) /
                 simd::Core().bytes_per_nanosecond;
  }

  void operator()(KernelContext& c) const {
    c.ParallelFor(units_, nanoseconds_each_, [&](size_t unit, size_t end) {
      const IndexRange all{0, static_cast<size_t>(height_.output)};
      while (unit < end) {
        const size_t first = unit % bands_, count = std::min(bands_ - first, end - unit);
        RunBand(c, unit / bands_,
                {all.Part(first, bands_).begin, all.Part(first + count - 1, bands_).end});
        unit += count;
      }
    });
  }

 private:
  void RunBand(const KernelContext& c, size_t image, IndexRange band) const {
    const IndexRange owned{band.begin == 0 ? 0 : Covered(height_, band.begin).begin,
                           std::cmp_equal(band.end, height_.output)
                               ? height_.input
                               : Covered(height_, band.end).begin};
    // Writing covers the lines under the windows, all but their ends.
    size_t cleared =
        kind_ != PoolGradient::kWriteMax ? owned.begin : Covered(height_, band.end - 1).end;
    // Lines are cleared just before their first use, so that they are still in the cache for it.
    const auto clear_until = [&](size_t line) {
      if (kind_ == PoolGradient::kPickMax || line <= cleared) return;
      const size_t line_bytes = width_.input * pixel_bytes_;
      for (const int64_t z : Watched(planes_.input)) {
        const size_t first = (image * planes_.input + z) * height_.input + cleared;
        WatchedFill(c.output<char>() + first * line_bytes, (line - cleared) * line_bytes);
      }
      cleared = line;
    };
    for (size_t y = band.begin - std::min<size_t>(band.begin, overlap_); y < band.end; ++y) {
      clear_until(std::min(Covered(height_, y).end, owned.end));
      for (int64_t z = 0; width_.output > 0 && z < planes_.output; ++z) {
        RunLine(c, image, z, y, owned);
      }
    }
    clear_until(owned.end);
  }

  // Neighbouring windows that lie wholly inside the line make one run.
  void RunLine(const KernelContext& c, size_t image, int64_t z, int64_t y, IndexRange owned) const {
    const IndexRange zs = Covered(planes_, z), ys = Covered(height_, y);
    IndexRange lines{0, ys.size()};
    if (kind_ != PoolGradient::kPickMax) {
      lines = {std::clamp(owned.begin, ys.begin, ys.end) - ys.begin,
               std::clamp(owned.end, ys.begin, ys.end) - ys.begin};
    }
    NoteWork(10);
    if (lines.size() == 0) return;
    // An average has no need to look at the lines of other bands.
    const IndexRange visited =
        kind_ == PoolGradient::kAddAverage ? lines : IndexRange{0, ys.size()};
    const size_t line_stride = width_.input * channels_;
    const size_t input_line =
        (image * planes_.input + zs.begin) * height_.input + ys.begin + visited.begin;
    const size_t output_line = (image * planes_.output + z) * height_.output + y;
    const int64_t last_inside = (width_.input + width_.pad_before - width_.size) / width_.stride;
    for (int64_t x = 0; x < width_.output;) {
      const IndexRange xs = Covered(width_, x);
      const bool is_inside = std::cmp_equal(xs.size(), width_.size);
      const simd::PoolRun run = {
          .taps = {zs.size(), visited.size(), xs.size()},
          .strides = {height_.input * line_stride, line_stride, channels_},
          .length = channels_,
          .pixels = static_cast<size_t>(
              is_inside ? std::min({width_.output, last_inside + 1, x + longest_run_}) - x : 1),
          .step = width_.stride * channels_,
          .divisor = zs.size() * ys.size() * xs.size()};
      const size_t in = (input_line * width_.input + xs.begin) * pixel_bytes_;
      const size_t out = (output_line * width_.output + x) * pixel_bytes_;
      x += run.pixels;
      NoteWork(10 + 0.3 * run.pixels * run.divisor * channels_);
      if (run.divisor == 0) continue;
      char* const result = c.output<char>();
      if (kind_ == PoolGradient::kAddAverage) {
        loop_(kind_, run, lines, nullptr, c.input<char>(1) + out, result + in);
      } else if (kind_ == PoolGradient::kPickMax) {
        loop_(kind_, run, lines, c.input<char>(0) + in, c.input<char>(2) + in, result + out);
      } else {
        loop_(kind_, run, lines, c.input<char>(0) + in, c.input<char>(2) + out, result + in);
      }
    }
    if (kind_ != PoolGradient::kWriteMax) return;
    const size_t covered = Covered(width_, width_.output - 1).end;
    for (size_t i = 0; std::cmp_less(covered, width_.input) && i < zs.size() * ys.size(); ++i) {
      const size_t line = input_line + i / ys.size() * height_.input + i % ys.size();
      WatchedFill(c.output<char>() + (line * width_.input + covered) * pixel_bytes_,
                  (width_.input - covered) * pixel_bytes_);
    }
  }

  PoolGradient kind_;
  decltype(&RunLoop<float>) loop_;
  WindowAxis planes_;
  WindowAxis height_;
  WindowAxis width_;
  size_t channels_;
  size_t pixel_bytes_;
  int64_t overlap_;  // The earlier lines of windows that may reach an input line.
  int64_t longest_run_;
  size_t bands_;  // In an image.
  size_t units_;
  double nanoseconds_each_;
};

// Whether no input lies under two windows, and only the last lines and columns lie under none.
bool Tiles(const Window& window) {
  const WindowAxis& planes = window.axes[0];
  const auto abut = [](const WindowAxis& axis) {
    return axis.size == axis.stride && axis.output > 0;
  };
  return std::ranges::all_of(window.axes, abut) &&
         planes.output * planes.size >= planes.pad_before + planes.input;
}

}  // namespace

Kernel MakePoolGradientKernel(KernelSetup& s, PoolGradientKind kind, const Window& window) {
  PoolGradient loop = kind == PoolGradientKind::kAverage ? PoolGradient::kAddAverage
                      : kind == PoolGradientKind::kMax   ? PoolGradient::kAddMax
                                                         : PoolGradient::kPickMax;
  if (loop == PoolGradient::kAddMax && Tiles(window)) {
    loop = PoolGradient::kWriteMax;
    s.AllowInPlace(0);
  }
  return PoolGradientKernel(loop, s.output_type(0), window);
}

}  // namespace runnel::internal
