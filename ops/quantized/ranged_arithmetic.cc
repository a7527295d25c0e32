// Sums, products and rectifiers of codes that come with a range.

#include <algorithm>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/quantized/code_range.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/ops/quantized/slice_grids.h"
#include "runnel/simd/quantized/ranged_codes.h"

namespace runnel::internal {
namespace {

constexpr double kNanosecondsPerCode = 0.12;

// Sums have a range round 0, which is much wider than their terms'.
CodeRange RoundZero(float max) { return {CodeLimits(DT_QINT32), -max, max}; }

CodeRange RangeOfSums(const CodeRange& a, const CodeRange& b) {
  return RoundZero(std::max(std::abs(std::min(a.min, b.min)), std::abs(std::max(a.max, b.max))) *
                   0x1p14f);
}

CodeRange RangeWithBias(const CodeRange& x, const CodeRange& bias) {
  return RoundZero(std::max(x.max, std::max(-x.min, std::max(bias.max, -bias.min))) * 0x1p17f);
}

// A term of a sum, in the codes of the sum. Its step is rounded to a whole number of those.
simd::CodeOperand Summand(const CodeRange& own, const CodeRange& sums) {
  const auto first = static_cast<uint32_t>(sums.UnclampedCode(own.Real(0)));
  const auto second = static_cast<uint32_t>(sums.UnclampedCode(own.Real(1)));
  return {.factor = static_cast<int32_t>(second - first), .shift = static_cast<int32_t>(first)};
}

absl::Status BinaryShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, BroadcastShapes(c.input(0), c.input(1)));
  return SetRangedOutputs(c, 2, 6, shape);
}

struct Binary {
  absl::Status operator()(KernelContext& c) const {
    const CodeRange ranges[] = {CodeRange::Read(c, 2, DT_QUINT8), CodeRange::Read(c, 4, DT_QUINT8)};
    RUNNEL_RETURN_IF_ERROR(ranges[0].CheckNotEmpty("x"));
    RUNNEL_RETURN_IF_ERROR(ranges[1].CheckNotEmpty("y"));
    const CodeRange result = multiplies ? CodeRange::OfProducts(ranges[0], ranges[1])
                                        : RangeOfSums(ranges[0], ranges[1]);
    result.Write(c);
    if (!runs) return absl::OkStatus();
    simd::CodeOperand operands[2];
    for (int i = 0; i < 2; ++i) {
      if (multiplies) {
        operands[i] = {.factor = 1, .shift = static_cast<int32_t>(-ranges[i].UnclampedCode(0))};
      } else if (i == lone_input) {
        operands[i] = {.shift = result.Code(ranges[i].Real(*c.input<uint8_t>(i)))};
      } else {
        operands[i] = Summand(ranges[i], result);
      }
      operands[i].repeats = runs->repeats(i);
    }
    const double nanoseconds = kNanosecondsPerCode + 10 / static_cast<double>(runs->run_length());
    ForEachStretch(c, count, nanoseconds, [&](int64_t begin, int64_t end) {
      simd::CodeOperand x = operands[0], y = operands[1];
      runs->ForEach(begin, end, [&](const int64_t* offsets, int64_t at, int64_t size) {
        x.codes = c.input<uint8_t>(0) + offsets[0];
        y.codes = c.input<uint8_t>(1) + offsets[1];
        simd::CombineCodes(multiplies, x, y, size, c.output<int32_t>() + at);
      });
    });
    return absl::OkStatus();
  }

  bool multiplies;
  int lone_input;  // The first with one element, which a sum converts exactly; or -1.
  int64_t count;
  std::optional<BroadcastRuns> runs;
};

absl::StatusOr<Kernel> MakeBinary(KernelSetup& s, bool multiplies) {
  Binary kernel{multiplies,
                s.input(0).num_elements() == 1   ? 0
                : s.input(1).num_elements() == 1 ? 1
                                                 : -1,
                s.output(0).num_elements()};
  if (kernel.count > 0) kernel.runs = BroadcastRuns(s.output(0), {s.input(0), s.input(1)});
  return kernel;
}

absl::Status BiasAddShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 2, "input"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "bias"));
  if (!DimsAgree(shape.dim(-1), c.input(1).dim(0))) {
    return InvalidArgument("bias must have an element for each channel of ", shape, ", got ",
                           c.input(1));
  }
  if (c.input_type(0) != c.input_type(1)) {
    return InvalidArgument("input and bias must have one type, got ", c.input_type(0), " and ",
                           c.input_type(1));
  }
  if (!shape.unknown_rank()) {
    shape.set_dim(shape.rank() - 1, MergeDims(shape.dim(-1), c.input(1).dim(0)));
  }
  return SetRangedOutputs(c, 2, 6, shape);
}

absl::StatusOr<Kernel> BiasAdd(KernelSetup& s) {
  constexpr int64_t kLongRun = 512;
  const DataType type = s.input_type(0);
  const int64_t count = s.input(0).num_elements(), channels = count == 0 ? 0 : s.input(1).dim(0);
  // The bias is repeated, so that few channels still fill the vectors.
  const int64_t period =
      count == 0 ? 0 : std::min(count, channels * std::max<int64_t>(1, kLongRun / channels));
  s.ReserveScratch(period * sizeof(int32_t));
  return [=](KernelContext& c) {
    const CodeRange input = CodeRange::Read(c, 2, type), bias = CodeRange::Read(c, 4, type);
    const CodeRange sums = RangeWithBias(input, bias);
    sums.Write(c);
    const simd::Grid<float> decoder = input.Decoder(), encoder = sums.Encoder();
    auto* const addends = c.scratch<uint32_t>();
    RecodeRun(bias.Decoder(), type, c.input(1), channels, encoder, DT_QINT32, addends);
    const uint32_t zero = sums.Code(0);
    for (const int64_t i : Watched(channels)) addends[i] += zero;
    for (int64_t at = channels; at < period; at += channels) {
      std::copy_n(addends, channels, addends + at);
    }
    ForEachStretch(c, count, kNanosecondsPerCode, [&](int64_t at, int64_t end) {
      while (at < end) {
        const int64_t size = std::min(end - at, period - at % period);
        simd::WidenAndAdd(decoder, encoder, type == DT_QINT8, c.input<char>(0) + at,
                          c.scratch<int32_t>() + at % period, size, c.output<int32_t>() + at);
        at += size;
      }
    });
  };
}

absl::Status RectifierShape(ShapeContext& c) {
  if (c.input_type(0) == c.output_type(0)) return UnchangedRangedShape(c);
  return InvalidArgument("out_type must be the type of the features, ", c.input_type(0), ", got ",
                         c.output_type(0));
}

absl::StatusOr<Kernel> MakeRectifier(KernelSetup& s, bool stops_at_6) {
  s.AllowInPlace(0);
  return [=, type = s.input_type(0), count = s.input(0).num_elements()](KernelContext& c) {
    const CodeRange range = CodeRange::Read(c, 1, type);
    const int32_t low = range.Code(0);
    const int32_t high = stops_at_6 ? range.Code(6) : static_cast<int32_t>(range.codes.highest);
    const int bytes = DataTypeSize(type);
    ForEachStretch(c, count, 0.03 * bytes, [&](int64_t at, int64_t end) {
      simd::ClampCodes(bytes, low, high, c.input<char>(0) + at * bytes, end - at,
                       c.output<char>() + at * bytes);
    });
    range.Write(c);
  };
}

}  // namespace

void RegisterRangedArithmeticOps(OpRegistry& registry) {
  for (const bool multiplies : {false, true}) {
    OpBuilder op = registry.Define(multiplies ? "QuantizedMul" : "QuantizedAdd");
    op.Doc(multiplies ? "Multiplies 8-bit codes, with broadcasting, and gives 32-bit codes."
                      : "Adds 8-bit codes, with broadcasting, and gives 32-bit codes.")
        .Input("x: T1")
        .Input("y: T2")
        .Attr("T1: {quint8}")
        .Attr("T2: {quint8}")
        .Attr("Toutput: {qint32} = DT_QINT32")
        .Shape(BinaryShape)
        .Kernel([multiplies](KernelSetup& s) { return MakeBinary(s, multiplies); });
    AddBoundInputs(op, {"min_x", "max_x", "min_y", "max_y"});
    AddRangedOutputs(op, "z: Toutput", "min_z", "max_z");
  }
  for (const bool stops_at_6 : {false, true}) {
    OpBuilder op = registry.Define(stops_at_6 ? "QuantizedRelu6" : "QuantizedRelu");
    op.Doc(stops_at_6 ? "Clamps codes between those of 0 and 6." : "Raises codes to that of 0.")
        .Input("features: Tinput")
        .Attr("Tinput: {quint8, qint32}")
        .Attr("out_type: {quint8, qint32} = DT_QUINT8")
        .Shape(RectifierShape)
        .Kernel([stops_at_6](KernelSetup& s) { return MakeRectifier(s, stops_at_6); });
    AddBoundInputs(op, {"min_features", "max_features"});
    AddRangedOutputs(op, "activations: out_type", "min_activations", "max_activations");
  }
  OpBuilder op = registry.Define("QuantizedBiasAdd");
  op.Doc("Adds 8-bit codes to each channel of others, and gives 32-bit codes.")
      .Input("input: T1")
      .Input("bias: T2")
      .Attr("T1: {qint8, quint8}")
      .Attr("T2: {qint8, quint8}")
      .Attr("out_type: {qint32}")
      .Shape(BiasAddShape)
      .Kernel(BiasAdd);
  AddBoundInputs(op, {"min_input", "max_input", "min_bias", "max_bias"});
  AddRangedOutputs(op, "output: out_type", "min_out", "max_out");
}

}  // namespace runnel::internal
