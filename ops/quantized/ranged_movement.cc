// Reshaping, joining and resizing codes that come with a range.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/image/sampling.h"
#include "runnel/ops/quantized/code_range.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/ops/quantized/slice_grids.h"
#include "runnel/simd/quantized/byte_lookup.h"

namespace runnel::internal {
namespace {

absl::StatusOr<Kernel> Reshape(KernelSetup& s) {
  s.ViewOutput(0, 0);
  return [](KernelContext& c) { CodeRange::Read(c, 2, DT_QUINT8).Write(c); };
}

// Each row of the output is a row of each input in turn, in a range that takes in all of theirs.
struct Concatenation {
  using Table = std::array<uint8_t, 256>;

  int inputs() const { return static_cast<int>(starts.size()) - 1; }
  CodeRange RangeOf(const KernelContext& c, int i) const {
    return {CodeLimits(type), *c.input<float>(1 + inputs() + i),
            *c.input<float>(1 + 2 * inputs() + i)};
  }

  CodeRange JointRange(const KernelContext& c) const {
    CodeRange joint{CodeLimits(type), 0, std::numeric_limits<float>::lowest()};
    for (int i = 0; i < inputs(); ++i) {
      joint.min = std::min(joint.min, RangeOf(c, i).min);
      joint.max = std::max(joint.max, RangeOf(c, i).max);
    }
    if (type == DT_QUINT8) return joint;
    joint.max = std::max(std::abs(joint.min), std::abs(joint.max));
    joint.min = -joint.max;
    return joint;
  }

  void operator()(KernelContext& c) const {
    const CodeRange joint = JointRange(c);
    joint.Write(c);
    const simd::Grid<float> encoder = joint.Encoder();
    const int64_t width = starts.back(), bytes = DataTypeSize(type);
    for (int i = 0; i < inputs(); ++i) {
      const CodeRange own = RangeOf(c, i);
      const simd::Grid<float> decoder = own.Decoder();
      const bool is_same = own.min == joint.min && own.max == joint.max;
      Table table;
      if (!is_same && type == DT_QUINT8) {
        std::iota(table.begin(), table.end(), 0);
        RecodeRun(decoder, type, table.data(), std::ssize(table), encoder, type, table.data());
      }
      const int64_t part = starts[i + 1] - starts[i];
      const double nanoseconds = 0.1 + 15 / static_cast<double>(part + 1);
      ForEachStretch(c, rows * part, nanoseconds, [&](int64_t at, int64_t end) {
        for (int64_t row = at / part; at < end; ++row) {
          const int64_t size = std::min(end, (row + 1) * part) - at;
          const uint8_t* const from = c.input<uint8_t>(1 + i) + at * bytes;
          uint8_t* const to = c.output<uint8_t>() + (row * (width - part) + starts[i] + at) * bytes;
          if (is_same) {
            std::memcpy(to, from, size * bytes);
          } else if (type == DT_QUINT8) {
            simd::LookUpBytes(table.data(), from, size, to);
          } else {
            RecodeRun(decoder, type, from, size, encoder, type, to);
          }
          at += size;
        }
      });
    }
  }

  DataType type;
  int64_t rows;
  std::vector<int64_t> starts = {0};  // Of each input in a row, and then the row's length.
};

absl::StatusOr<Kernel> Concat(KernelSetup& s) {
  const TensorShape& output = s.output(0);
  const auto axis = static_cast<int>(s.ints(0)[0]);
  Concatenation kernel{s.output_type(0), output.num_elements() == 0 ? 0 : output.Count(0, axis)};
  for (int i = 1; i <= s.num_inputs() / 3; ++i) {
    kernel.starts.push_back(kernel.starts.back() + (kernel.rows == 0 ? 0 : s.input(i).Count(axis)));
  }
  return kernel;
}

// A qint32 keeps only the bits of a float, and the greatest stays a code.
template <typename T, typename Wide>
Wide ReadPixel(const void* row, int64_t i) {
  const T value = static_cast<const T*>(row)[i];
  if constexpr (std::is_same_v<T, int32_t>) {
    return std::min<Wide>(static_cast<Wide>(static_cast<float>(value)), INT32_MAX);
  }
  return value;
}

// One line of a resized image. Codes are blended in fixed point, with kBits of fraction.
template <typename T, typename Wide, int kBits>
void BlendLine(const void* upper, const void* lower, float fraction,
               absl::Span<const Blend> columns, int64_t channels, void* line) {
  constexpr Wide kOne = 1 << kBits;
  const auto down = static_cast<Wide>(fraction * kOne);
  T* __restrict to = static_cast<T*>(line);
  for (const Blend& column : columns) {
    const auto across = static_cast<Wide>(column.fraction * kOne);
    const int64_t left = column.low * channels, right = column.high * channels;
    const auto along = [=](const void* row, int64_t i) {
      const Wide a = ReadPixel<T, Wide>(row, left + i), b = ReadPixel<T, Wide>(row, right + i);
      return a * kOne + (b - a) * across;
    };
    for (const int64_t i : Watched(channels)) {
      const Wide top = along(upper, i), sum = top + (along(lower, i) - top) / kOne * down;
      *to++ = static_cast<T>(kBits == 0 ? sum : (sum + kOne / 2) / kOne);
    }
  }
}

absl::StatusOr<Kernel> Resize(KernelSetup& s) {
  const TensorShape &input = s.input(0), &output = s.output(0);
  if (input == output || output.num_elements() == 0) return Reshape(s);
  if (std::max({input.dim(1), input.dim(2), output.dim(1), output.dim(2)}) > kMaxResizedSide) {
    return InvalidArgument("cannot resize ", input, " to ", output, ": a side may have at most ",
                           kMaxResizedSide, " pixels");
  }
  const auto blends = [&](int axis) {
    return LinearBlends({input.dim(axis), output.dim(axis), s.attr("align_corners").Bool(),
                         s.attr("half_pixel_centers").Bool()});
  };
  const DataType type = s.input_type(0);
  const auto blend = type == DT_QUINT8   ? &BlendLine<uint8_t, int32_t, 7>
                     : type == DT_QINT32 ? &BlendLine<int32_t, int64_t, 30>
                                         : &BlendLine<float, float, 0>;
  const int64_t height = input.dim(1), channels = input.dim(3), lines = output.Count(0, 2);
  const int64_t bytes_in = input.Count(2) * DataTypeSize(type);
  const int64_t bytes_out = output.Count(2) * DataTypeSize(type);
  const double nanoseconds = 2.0 * static_cast<double>(output.Count(2));
  return [=, rows = blends(1), columns = blends(2)](KernelContext& c) {
    CodeRange::Read(c, 2, DT_QUINT8).Write(c);
    c.ParallelFor(lines, nanoseconds, [&](int64_t line, int64_t end) {
      for (; line < end; ++line) {
        const char* const image = c.input<char>(0) + line / std::ssize(rows) * height * bytes_in;
        const Blend& row = rows[line % std::ssize(rows)];
        blend(image + row.low * bytes_in, image + row.high * bytes_in, row.fraction, columns,
              channels, c.output<char>() + line * bytes_out);
      }
    });
  };
}

}  // namespace

void RegisterRangedMovementOps(OpRegistry& registry) {
  registry.Define("QuantizedReshape")
      .Doc("Gives codes another shape, and passes on their range.")
      .Input("tensor: T")
      .Parameter("shape: Tshape")
      .Input("input_min: float")
      .Input("input_max: float")
      .Output("output: T")
      .Output("output_min: float")
      .Output("output_max: float")
      .Attr("T: {quantizedtype}")
      .Attr("Tshape: {int32, int64} = DT_INT32")
      .ShapeClosure(RangedShapeLike(registry, "Reshape"))
      .Kernel(Reshape);
  registry.Define("QuantizedConcat")
      .Doc("Joins codes along a dimension, in a range that takes in all of theirs.")
      .Parameter("concat_dim: int32")
      .Input("values: N * T")
      .Input("input_mins: N * float")
      .Input("input_maxes: N * float")
      .Output("output: T")
      .Output("output_min: float")
      .Output("output_max: float")
      .Attr("N: int >= 2")
      .Attr("T: {quint8, qint32}")
      .ShapeClosure(RangedShapeLike(registry, "Concat"))
      .Kernel(Concat);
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
