// Turning codes of 32 bits into codes of 8, and finding the range for those.

#include <algorithm>
#include <cmath>
#include <mutex>

#include "runnel/ops/quantized/code_range.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/ops/quantized/slice_grids.h"
#include "runnel/simd/quantized/ranged_codes.h"
#include "runnel/simd/reduction/reduce.h"

namespace runnel::internal {
namespace {

// The range of the numbers in input 0, widened downwards to take in 0.
CodeRange UsedRange(const KernelContext& c, int64_t count) {
  constexpr int64_t kBlock = 4096;  // It stays in the L1 cache for the second fold.
  const auto fold_min = simd::FoldLoopsFor(simd::Fold::kMin, simd::Lane::kInt32).runs;
  const auto fold_max = simd::FoldLoopsFor(simd::Fold::kMax, simd::Lane::kInt32).runs;
  std::mutex mutex;
  int32_t least = INT32_MAX, greatest = INT32_MIN;
  ForEachStretch(c, count, 0.06, [&](int64_t at, int64_t end) {
    for (; at < end; at += kBlock) {
      int32_t low, high;
      fold_min(c.input<int32_t>(0) + at, &low, 1, std::min(kBlock, end - at));
      fold_max(c.input<int32_t>(0) + at, &high, 1, std::min(kBlock, end - at));
      const std::lock_guard lock(mutex);
      least = std::min(least, low);
      greatest = std::max(greatest, high);
    }
  });
  const CodeRange range = CodeRange::Read(c, 1, DT_QINT32);
  return {CodeLimits(DT_QUINT8), std::min(0.f, range.Real(least)), range.Real(greatest)};
}

// Works on numbers with 16 bits of fraction, in steps of the output's codes.
void Narrow(const KernelContext& c, int64_t count, const CodeRange& to) {
  constexpr int kOne = 1 << 16;
  const CodeRange from = CodeRange::Read(c, 1, DT_QINT32);
  int64_t scale = 0, offset = kOne / 2;
  if (const float width = to.max - to.min; width != 0) {
    const float middle = (from.min + from.max) / 2;
    scale = WholePart(255.0 * kOne * (from.max - from.min) / width);
    offset += WholePart(std::trunc(middle * static_cast<float>(255.0 / width) * kOne) -
                        std::round(kOne * (to.min * 255.0) / width));
  }
  ForEachStretch(c, count, 0.1, [&](int64_t at, int64_t end) {
    simd::NarrowCodes(scale, offset, c.input<int32_t>(0) + at, end - at, c.output<uint8_t>() + at);
  });
  to.Write(c);
}

// As in TensorFlow, codes with a sign are made by way of floats.
void NarrowToSigned(const KernelContext& c, int64_t count, const CodeRange& to) {
  const simd::Grid<float> decoder = CodeRange::Read(c, 1, DT_QINT32).Decoder(),
                          encoder = to.Encoder();
  ForEachStretch(c, count, 0.3, [&](int64_t at, int64_t end) {
    RecodeRun(decoder, DT_QINT32, c.input<int32_t>(0) + at, end - at, encoder, DT_QINT8,
              c.output<int8_t>() + at);
  });
  to.Write(c);
}

absl::StatusOr<Kernel> Requantize(KernelSetup& s) {
  return [count = s.input(0).num_elements(),
          type = s.output_type(0)](KernelContext& c) -> absl::Status {
    const CodeRange to = CodeRange::Read(c, 3, type);
    if (!(to.min <= 0 && to.max >= to.min)) {
      return InvalidArgument(
          "requested_output_min must exceed neither 0 nor requested_output_max, got ", to.min,
          " and ", to.max);
    }
    type == DT_QINT8 ? NarrowToSigned(c, count, to) : Narrow(c, count, to);
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> RequantizationRange(KernelSetup& s) {
  return [count = s.input(0).num_elements()](KernelContext& c) { UsedRange(c, count).Write(c, 0); };
}

absl::StatusOr<Kernel> ShrinkRange(KernelSetup& s) {
  return [count = s.input(0).num_elements()](KernelContext& c) {
    Narrow(c, count, UsedRange(c, count));
  };
}

OpBuilder DefineOnWideCodes(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("input: Tinput").Attr("Tinput: {qint32}");
  AddBoundInputs(op, {"input_min", "input_max"});
  return op;
}

OpBuilder DefineNarrowing(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = DefineOnWideCodes(registry, name);
  AddRangedOutputs(op, "output: out_type", "output_min", "output_max");
  op.Shape(UnchangedRangedShape);
  return op;
}

}  // namespace

void RegisterRequantizeOps(OpRegistry& registry) {
  DefineNarrowing(registry, "Requantize")
      .Doc("Turns codes of 32 bits into codes of 8 bits with a given range.")
      .Input("requested_output_min: float")
      .Input("requested_output_max: float")
      .Attr("out_type: {qint8, quint8}")
      .Kernel(Requantize);
  DefineNarrowing(registry, "QuantizeDownAndShrinkRange")
      .Doc("Turns codes of 32 bits into codes of 8 bits that just cover their numbers.")
      .Attr("out_type: {quint8}")
      .Kernel(ShrinkRange);
  DefineOnWideCodes(registry, "RequantizationRange")
      .Doc("Gives the range of the numbers that some codes stand for, from 0 or below.")
      .Output("output_min: float")
      .Output("output_max: float")
      .Shape([](ShapeContext& c) {
        RUNNEL_RETURN_IF_ERROR(CheckBounds(c, 1, 3));
        return ScalarShape(c);
      })
      .Kernel(RequantizationRange);
}

}  // namespace runnel::internal
