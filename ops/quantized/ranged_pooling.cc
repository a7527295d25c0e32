// Maxima and averages of codes over sliding windows. The range stays the same.

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/nn/pool_window.h"
#include "runnel/ops/quantized/code_range.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/simd/quantized/ranged_codes.h"

namespace runnel::internal {
namespace {

using simd::PoolRun;

// For windows that are too large for simd::AverageCodes.
void AverageManyCodes(const PoolRun& run, bool is_signed, const uint8_t* x, uint8_t* y) {
  for (size_t i = 0; i < run.pixels * run.length; ++i) {
    const uint8_t* line = x + i / run.length * run.step + i % run.length;
    int64_t sum = 0;
    for (size_t row = 0; row < run.taps[1]; ++row, line += run.strides[1]) {
      for (const size_t tap : Watched(static_cast<int64_t>(run.taps[2]))) {
        const uint8_t code = line[tap * run.strides[2]];
        sum += is_signed ? int{static_cast<int8_t>(code)} : int{code};
      }
    }
    y[i] = static_cast<uint8_t>(sum / static_cast<int64_t>(run.divisor));
  }
}

struct Pooling {
  void operator()(KernelContext& c) const {
    CodeRange::Read(c, 1, DT_QUINT8).Write(c);
    const double nanoseconds = PixelNanoseconds() * static_cast<double>(across.output);
    c.ParallelFor(lines, nanoseconds, [&](int64_t line, int64_t end) {
      for (; line < end; ++line) PoolLine(c, line);
    });
  }

  double PixelNanoseconds() const {
    return (2.0 + static_cast<double>(CountTaps({down, across}))) *
           (0.5 + (averages ? 0.03 : 0.01) * static_cast<double>(channels));
  }

  void PoolLine(const KernelContext& c, int64_t line) const {
    const simd::IndexRange rows = Covered(down, line % down.output);
    const size_t row_bytes = across.input * channels;
    const uint8_t* const first =
        c.input<uint8_t>(0) + (line / down.output * down.input + rows.begin) * row_bytes;
    const double nanoseconds = PixelNanoseconds();
    const auto most = static_cast<int64_t>(1 + 1e5 / nanoseconds);
    for (int64_t x = 0; x < across.output;) {
      const simd::IndexRange columns = Covered(across, x);
      // A whole window is followed by others, up to the end of the row.
      const int64_t room = across.input - static_cast<int64_t>(columns.end);
      const int64_t pixels = std::cmp_less(columns.size(), across.size)
                                 ? 1
                                 : std::min({1 + room / across.stride, across.output - x, most});
      Pool({.taps = {1, rows.size(), columns.size()},
            .strides = {0, row_bytes, channels},
            .length = channels,
            .pixels = static_cast<size_t>(pixels),
            .step = across.stride * channels,
            .divisor = rows.size() * columns.size()},
           first + columns.begin * channels,
           c.output<uint8_t>() + (line * across.output + x) * channels);
      x += pixels;
      NoteWork(nanoseconds * static_cast<double>(pixels));
    }
  }

  void Pool(const PoolRun& run, const uint8_t* x, uint8_t* y) const {
    if (run.divisor == 0) {
      std::fill_n(y, run.pixels * run.length, 0);
    } else if (averages && run.divisor > simd::kMaxAveragedCodes) {
      AverageManyCodes(run, is_signed, x, y);
    } else if (averages) {
      simd::AverageCodes(run, is_signed, x, y);
    } else if (is_signed) {
      simd::MaxPool(run, reinterpret_cast<const int8_t*>(x), reinterpret_cast<int8_t*>(y));
    } else {
      simd::MaxPool(run, x, y);
    }
  }

  bool averages;
  bool is_signed;
  WindowAxis down;
  WindowAxis across;
  size_t channels = 1;
  int64_t lines = 0;  // Of all the results.
};

absl::StatusOr<Kernel> MakePooling(KernelSetup& s, bool averages) {
  const std::vector<int64_t>& ksize = s.attr("ksize").Ints();
  const TensorShape& output = s.output(0);
  Pooling kernel{.averages = averages, .is_signed = s.input_type(0) == DT_QINT8};
  if (output.num_elements() == 0) return kernel;
  if (const int64_t size = ksize[3]; size > 1) {
    // A window over channels makes each pixel a line.
    kernel.across = {
        .input = s.input(0).dim(3), .output = output.dim(3), .size = size, .stride = size};
    kernel.lines = output.Count(0, 3);
    return kernel;
  }
  RUNNEL_ASSIGN_OR_RETURN(const Window window, SlidePoolWindow(s.attrs(), s.input(0), 2, ksize,
                                                               s.attr("strides").Ints()));
  kernel.down = window.axis(0);
  kernel.across = window.axis(1);
  kernel.channels = window.channels;
  kernel.lines = output.Count(0, 2);
  return kernel;
}

}  // namespace

void RegisterRangedPoolingOps(OpRegistry& registry) {
  for (const bool averages : {false, true}) {
    OpBuilder op = registry.Define(averages ? "QuantizedAvgPool" : "QuantizedMaxPool");
    op.Doc(averages ? "Takes the average of the codes in each window, rounded towards zero."
                    : "Takes the greatest code in each window.")
        .Input("input: T")
        .Attr("T: {qint8, quint8}")
        .Attr("ksize: list(int)")
        .Attr("strides: list(int)")
        .Attr("padding: {'SAME', 'VALID'}")
        .ShapeClosure(RangedShapeLike(registry, averages ? "AvgPool" : "MaxPool"))
        .Kernel([averages](KernelSetup& s) { return MakePooling(s, averages); });
    AddBoundInputs(op, {"min_input", "max_input"});
    AddRangedOutputs(op, "output: T", "min_output", "max_output");
  }
}

}  // namespace runnel::internal
