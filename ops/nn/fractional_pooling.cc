// Fractional pooling (Graham, 2014): an image shrinks by a ratio that need not be an integer,
// through windows of two sizes in a random order. The same seeds give TensorFlow's windows.

#include <algorithm>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/finite_limits.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/nn/register.h"
#include "runnel/ops/nn/window_maxima.h"
#include "runnel/ops/random/seeding.h"
#include "runnel/simd/elementwise/cast.h"
#include "runnel/simd/random/draws.h"

namespace runnel::internal {
namespace {

enum class Kind { kMax, kAverage };
using PooledTypes = IndexTypes::With<float, double>;

absl::Status PoolShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, WithRank(c.input(0), 4, "value"));
  const std::vector<float>& ratios = c.attr("pooling_ratio").Floats();
  if (ratios.size() != 4 || ratios[0] != 1 || !(ratios[1] >= 1) || !(ratios[2] >= 1) ||
      ratios[3] != 1) {
    return InvalidArgument(
        "pooling_ratio must be 1 for the batch and the channels, and at least 1 for the height and "
        "the width, got ",
        c.attr("pooling_ratio").DebugString());
  }
  if (!c.attr("deterministic").Bool() &&
      (c.attr("seed").Int() != 0 || c.attr("seed2").Int() != 0)) {
    return InvalidArgument("seed and seed2 must be 0 unless deterministic is true, got ",
                           c.attr("seed").Int(), " and ", c.attr("seed2").Int());
  }
  for (const int i : {1, 2}) {
    if (const int64_t size = shape.dim(i); size != kUnknownDim) {
      shape.set_dim(i, std::min(size, static_cast<int64_t>(static_cast<float>(size) / ratios[i])));
      if (shape.dim(i) == 0)
        return InvalidArgument("pooling_ratio ", ratios[i], " is larger than dimension ", i, " of ",
                               c.input(0));
    }
    c.set_output(i, {AddDims(shape.dim(i), 1)});
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// The gradient is followed by the bounds of the rows and of the columns, which are the last inputs.
absl::Status GradientShape(Kind kind, ShapeContext& c) {
  PartialShape images = c.input(0);
  if (kind == Kind::kAverage) {
    RUNNEL_ASSIGN_OR_RETURN(images, c.input_as_shape(0, "orig_input_tensor_shape"));
  }
  RUNNEL_ASSIGN_OR_RETURN(images, WithRank(images, 4, "the original input"));
  const int input = c.num_inputs() - 3;
  const PartialShape &gradient = c.input(input), &rows = c.input(input + 1),
                     &columns = c.input(input + 2);
  if (!gradient.IsCompatibleWith({images.dim(0), kUnknownDim, kUnknownDim, images.dim(3)})) {
    return InvalidArgument("out_backprop must have the batch and the channels of ", images,
                           ", got ", gradient);
  }
  if (!c.input(1).IsCompatibleWith(gradient)) {
    return InvalidArgument("orig_output and out_backprop must have one shape, got ", c.input(1),
                           " and ", gradient);
  }
  if (!rows.IsCompatibleWith({AddDims(gradient.dim(1), 1)}) ||
      !columns.IsCompatibleWith({AddDims(gradient.dim(2), 1)})) {
    return InvalidArgument(
        "the pooling sequences must be one longer than the height and the width of ", gradient,
        ", got shapes ", rows, " and ", columns);
  }
  c.set_output(0, std::move(images));
  return absl::OkStatus();
}

// These two write the `count` + 1 bounds of the windows along an axis of `size` pixels, and return
// how many blocks of the stream they take.

// The longer windows are shuffled among the shorter.
uint64_t RandomBounds(const Philox& stream, int64_t size, int64_t count, int64_t* bounds) {
  simd::RandomWords words(stream);
  int64_t* const lengths = bounds + 1;
  const int64_t shorter = size / count, longer_ones = size % count;
  for (const int64_t i : Watched(count)) lengths[i] = shorter + (i < longer_ones);
  bounds[0] = 0;
  for (const int64_t i : Watched(count, 20)) {
    std::swap(lengths[i], lengths[i + words.Next() % static_cast<uint32_t>(count - i)]);
    bounds[i + 1] += bounds[i];
  }
  return (count + 3) / 4;
}

// An even grid with a random phase, which is limited so that the first and the last window keep to
// the two lengths.
uint64_t PseudorandomBounds(const Philox& stream, int64_t size, int64_t count, int64_t* bounds) {
  const double ratio = static_cast<double>(size) / static_cast<double>(count);
  const int64_t shorter = size / count;
  const double limit =
      std::min(static_cast<double>(shorter + 2) / ratio - 1,
               static_cast<double>(size + 1 - shorter) / ratio - static_cast<double>(count - 1));
  const Philox::Block words = stream.First();
  const double phase = simd::UniformDouble(words[0], words[1]) * limit;
  bounds[0] = 0;
  for (const int64_t i : Watched(1, count, kStepNanoseconds)) {
    const auto bound =
        static_cast<int64_t>(std::ceil(ratio * (static_cast<double>(i) + phase))) - 1;
    bounds[i] = std::clamp(bound, bounds[i - 1] + 1, size - (count - i));
  }
  bounds[count] = size;
  return 1;
}

absl::Status CheckBounds(absl::Span<const int64_t> bounds, int64_t size, bool overlaps,
                         absl::string_view name) {
  for (const int64_t i : Watched(std::ssize(bounds) - 1)) {
    if (bounds[i] >= 0 && bounds[i] < size && bounds[i + 1] > bounds[i] - overlaps) continue;
    return InvalidArgument(name, " must rise within the ", size, " pixels of the input, got ",
                           bounds[i], " and then ", bounds[i + 1]);
  }
  return absl::OkStatus();
}

// Calls visit(pixel, result, taps) for each pixel under each window of one row of the batch.
template <typename Visit>
void ForEachTap(const WindowMaxima& windows, int64_t row, Visit visit) {
  const int64_t height = std::ssize(windows.rows.spans), channels = windows.images.dim(3);
  const simd::TapSpan rows = windows.rows.spans[row % height];
  const int64_t first = row / height * windows.images.Count(1) + rows.input;
  int64_t result = row * windows.row_size();
  for (const simd::TapSpan& columns : windows.columns.spans) {
    for (int64_t y = 0; y < rows.count; ++y) {
      for (const int64_t x : Watched(columns.count, 1.0 * channels)) {
        visit(first + y * windows.rows.step.input + columns.input + x * channels, result,
              int64_t{rows.count} * columns.count);
      }
    }
    result += channels;
  }
}

template <typename T>
void AverageRow(const WindowMaxima& windows, int64_t row, const void* input, void* output) {
  using Sum = simd::Wrapping<T>;
  const int64_t channels = windows.images.dim(3);
  T* means = static_cast<T*>(output) + row * windows.row_size();
  WatchedFill(means, windows.row_size());
  ForEachTap(windows, row, [&](int64_t pixel, int64_t result, int64_t) {
    const Sum* const from = static_cast<const Sum*>(input) + pixel;
    Sum* const to = static_cast<Sum*>(output) + result;
    ForEachChannel(channels, [&](int64_t i) { to[i] += from[i]; });
  });
  const int64_t rows = windows.rows.spans[row % windows.rows.spans.size()].count;
  for (const simd::TapSpan& columns : windows.columns.spans) {
    const auto taps = static_cast<T>(rows * columns.count);
    ForEachChannel(channels, [&](int64_t i) { means[i] /= taps; });
    means += channels;
  }
}

// Adds the shares of one row's gradient to `sums`, which begin at the element `origin` of the
// batch.
template <typename T, typename Sum>
void SpreadRow(const WindowMaxima& windows, int64_t row, const T* gradient, int64_t origin,
               Sum* sums) {
  ForEachTap(windows, row, [&](int64_t pixel, int64_t result, int64_t taps) {
    const T* const from = gradient + result;
    Sum* const to = sums + pixel - origin;
    const auto count = static_cast<Sum>(taps);
    ForEachChannel(windows.images.dim(3),
                   [&](int64_t i) { to[i] += static_cast<Sum>(from[i]) / count; });
  });
}

// The gradient of the averages of one image. Integers are shared out in double, and then cut.
template <typename T>
void SpreadImage(const WindowMaxima& windows, int64_t image, const void* gradient, void* output) {
  using Sum = std::conditional_t<std::is_integral_v<T>, double, T>;
  const int64_t size = windows.images.Count(1), height = std::ssize(windows.rows.spans);
  T* const results = static_cast<T*>(output) + image * size;
  auto* const sums =
      static_cast<Sum*>(std::is_integral_v<T> ? ThreadScratch(size * sizeof(Sum)) : results);
  WatchedFill(sums, size);
  for (int64_t y = 0; y < height; ++y)
    SpreadRow(windows, image * height + y, static_cast<const T*>(gradient), image * size, sums);
  if constexpr (std::is_integral_v<T>) {
    const simd::Loop cut = simd::FindCast(simd::Lane::kDouble, simd::kLaneOf<T>);
    for (const auto [at, count] : Pieces(size, 1)) {
      const void* const from = sums + at;
      cut(&from, results + at, count);
    }
  }
}

WindowMaxima WindowsOf(DataType type, const TensorShape& images, absl::Span<const int64_t> rows,
                       absl::Span<const int64_t> columns, bool overlaps) {
  return {type, images,
          MaximaAxis::Between(rows, overlaps, images.dim(1), images.dim(2), images.dim(3)),
          MaximaAxis::Between(columns, overlaps, images.dim(2), 1, images.dim(3))};
}

absl::StatusOr<Kernel> Pool(Kind kind, KernelSetup& s) {
  const TensorShape& images = s.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckFewPixels(images.dim(1), images.dim(2)));
  const size_t height = s.output(0).dim(1), width = s.output(0).dim(2);
  RUNNEL_ASSIGN_OR_RETURN(
      StreamSource source,
      SetUpStream(s, Seeding::kAttrs, 0, s.attr("deterministic").Bool() ? 0 : height + width));
  const DataType type = s.input_type(0);
  return [=, source = std::move(source), overlaps = s.attr("overlapping").Bool(),
          draw = s.attr("pseudo_random").Bool() ? PseudorandomBounds : RandomBounds,
          average = ForType(PooledTypes(), type, []<typename T>() { return &AverageRow<T>; })](
             KernelContext& c) {
    int64_t *const rows = c.output<int64_t>(1), *const columns = c.output<int64_t>(2);
    const Philox stream = source(c);
    draw(stream.After(draw(stream, images.dim(1), height, rows)), images.dim(2), width, columns);
    if (images.num_elements() == 0) return;
    WindowMaxima windows =
        WindowsOf(type, images, {rows, height + 1}, {columns, width + 1}, overlaps);
    windows.floor = -LargestFinite(type);
    if (kind == Kind::kMax) return windows(c, c.input(0), nullptr, c.output(0), nullptr);
    c.ParallelFor(windows.count_rows(), 2 * windows.row_nanoseconds(),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t row = begin; row < end; ++row)
                      average(windows, row, c.input(0), c.output(0));
                  });
  };
}

absl::StatusOr<Kernel> Gradient(Kind kind, KernelSetup& s) {
  const TensorShape& images = s.output(0);
  RUNNEL_RETURN_IF_ERROR(CheckFewPixels(images.dim(1), images.dim(2)));
  const int input = s.num_inputs() - 3;
  const TensorShape& pooled = s.input(input);
  const DataType type = s.output_type(0);
  if (kind == Kind::kMax) s.ReserveScratch((pooled.num_elements() + 1) * sizeof(int32_t));
  return [=, overlaps = s.attr("overlapping").Bool(),
          spread = ForType(PooledTypes(), type, []<typename T>() { return &SpreadImage<T>; })](
             KernelContext& c) -> absl::Status {
    const auto rows = absl::MakeConstSpan(c.input<int64_t>(input + 1), pooled.dim(1) + 1);
    const auto columns = absl::MakeConstSpan(c.input<int64_t>(input + 2), pooled.dim(2) + 1);
    RUNNEL_RETURN_IF_ERROR(CheckBounds(rows, images.dim(1), overlaps, "row_pooling_sequence"));
    RUNNEL_RETURN_IF_ERROR(CheckBounds(columns, images.dim(2), overlaps, "col_pooling_sequence"));
    const WindowMaxima windows = WindowsOf(type, images, rows, columns, overlaps);
    if (kind == Kind::kMax) {
      windows(c, c.input(0), nullptr, nullptr, c.scratch<int32_t>());
      AddAtLabels(c, type, {pooled.dim(0), pooled.Count(1, 3), pooled.dim(3)}, c.input(input),
                  c.scratch<int32_t>(), images.Count(1), c.output());
    } else {
      c.ParallelFor(images.dim(0), 1.0 * images.Count(1), [&](int64_t begin, int64_t end) {
        for (int64_t image = begin; image < end; ++image)
          spread(windows, image, c.input(input), c.output());
      });
    }
    return absl::OkStatus();
  };
}

constexpr char kTypes[] = "T: {float, double, int32, int64}";

OpBuilder DefinePool(OpRegistry& registry, absl::string_view name, Kind kind) {
  OpBuilder op = registry.Define(name);
  op.Input("value: T")
      .Output("output: T")
      .Output("row_pooling_sequence: int64")
      .Output("col_pooling_sequence: int64");
  op.Attr("pooling_ratio: list(float) >= 4").Attr("pseudo_random: bool = false");
  op.Attr("overlapping: bool = false").Attr("deterministic: bool = false");
  DefineSeeding(op, Seeding::kAttrs);
  op.Attr(kTypes).Shape(PoolShape).Kernel([=](KernelSetup& s) { return Pool(kind, s); });
  return op;
}

void AddGradient(OpBuilder& op, Kind kind) {
  op.Input("out_backprop: T")
      .Input("row_pooling_sequence: int64")
      .Input("col_pooling_sequence: int64");
  op.Output("output: T").Attr("overlapping: bool = false").Attr(kTypes);
  op.ShapeClosure([=](ShapeContext& c) { return GradientShape(kind, c); });
  op.Kernel([=](KernelSetup& s) { return Gradient(kind, s); });
}

}  // namespace

void RegisterFractionalPoolingOps(OpRegistry& registry) {
  DefinePool(registry, "FractionalMaxPool", Kind::kMax)
      .Doc("Shrinks images by any ratio, taking the maxima of windows of random sizes.");
  DefinePool(registry, "FractionalAvgPool", Kind::kAverage)
      .Doc("Shrinks images by any ratio, averaging windows of random sizes.");
  AddGradient(registry.Define("FractionalMaxPoolGrad")
                  .Doc("Gives the gradient of FractionalMaxPool, for the windows that it drew.")
                  .Input("orig_input: T")
                  .Input("orig_output: T"),
              Kind::kMax);
  AddGradient(registry.Define("FractionalAvgPoolGrad")
                  .Doc("Gives the gradient of FractionalAvgPool, for the windows that it drew.")
                  .Parameter("orig_input_tensor_shape: int64"),
              Kind::kAverage);
}

}  // namespace runnel::internal
