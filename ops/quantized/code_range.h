// TensorFlow's quantised ops pass on codes together with the real numbers that the lowest and the
// highest code stand for. A difference of one code grows from layer to layer, so the arithmetic
// here has TensorFlow's types and order. That includes the fused multiply-adds of its builds for
// x86-64, and reading a qint32 as a float. It converts in two ways, which round differently.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/quantized/grids.h"

namespace runnel::internal {

// The codes of a quantised type.
struct CodeLimits {
  explicit CodeLimits(DataType type);
  double steps() const { return static_cast<double>(highest - lowest); }

  int64_t lowest;
  int64_t highest;
};

// Drops the fraction. Beyond 2^62, which no code comes near, it saturates, and NaN gives 0.
int64_t WholePart(double x);

struct CodeRange {
  // From two inputs that follow each other.
  static CodeRange Read(const KernelContext& c, int first, DataType type) {
    return {CodeLimits(type), *c.input<float>(first), *c.input<float>(first + 1)};
  }
  // That of qint32 codes which are products of codes of `a` and `b`, less their zero points.
  static CodeRange OfProducts(const CodeRange& a, const CodeRange& b);

  // To two outputs.
  void Write(const KernelContext& c, int first = 1) const {
    *c.output<float>(first) = min;
    *c.output<float>(first + 1) = max;
  }
  // An error unless min < max.
  absl::Status CheckNotEmpty(absl::string_view name) const;

  // Of single numbers, in double.
  int64_t UnclampedCode(float x) const;
  int32_t Code(float x) const;
  float Real(int32_t code) const;

  // Of whole tensors, in float: the mode MIN_FIRST. The encoder rounds by kHalfAway, and leaves the
  // clamping to the cast.
  simd::Grid<float> Encoder() const;
  simd::Grid<float> Decoder() const;

  CodeLimits codes;
  float min;
  float max;
};

// Checks that each of the inputs [begin, end) has one element.
absl::Status CheckBounds(const ShapeContext& c, int begin, int end);
// The same, and sets the outputs to codes of the given shape and their range.
absl::Status SetRangedOutputs(ShapeContext& c, int begin, int end, const PartialShape& codes);
// For an op whose inputs are codes and then only bounds, and which keeps the shape.
absl::Status UnchangedRangedShape(ShapeContext& c);
// That of a plain op with the same inputs but for the ranges, and at most one parameter.
ShapeFunction RangedShapeLike(const OpRegistry& registry, const char* plain_op);

// The kernel of an op that takes codes, a parameter and a range, and gives the same codes and
// range.
absl::StatusOr<Kernel> PassOnCodes(KernelSetup& s);

// Declares float inputs, or outputs, with these names.
void AddBoundInputs(OpBuilder& op, std::initializer_list<const char*> names);
void AddRangedOutputs(OpBuilder& op, const char* codes, const char* min, const char* max);

// Covers [0, count) with ranges, on the threads. The cuts fall on multiples of a few thousand.
void ForEachStretch(const KernelContext& c, int64_t count, double nanoseconds_each, LoopBody body);

}  // namespace runnel::internal
