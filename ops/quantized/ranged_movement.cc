// Reshaping and joining codes that come with a range.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "runnel/ops/quantized/code_range.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/ops/quantized/slice_grids.h"
#include "runnel/simd/quantized/byte_lookup.h"

namespace runnel::internal {
namespace {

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
      .Kernel(PassOnCodes);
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
}

}  // namespace runnel::internal
