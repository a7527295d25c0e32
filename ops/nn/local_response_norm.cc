// LRN: x / (bias + alpha * s) ^ beta, where s sums the squares of the neighbouring channels.

#include <algorithm>

#include "runnel/graph/shape_rules.h"
#include "runnel/ops/kernel.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/pool.h"
#include "runnel/simd/program.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

absl::Status LocalResponseNormShape(ShapeContext& c) {
  const int64_t radius = c.attr("depth_radius").Int();
  if (radius < 0) return InvalidArgument("depth_radius must not be negative, got ", radius);
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, WithRank(c.input(0), 4, "input"));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

enum Value { kX, kSums, kAlpha, kBias, kExponent, kNumInputs };

simd::Program MakeProgram(float beta) {
  std::vector<simd::Instruction> code = {{{kMul}, kSums, kAlpha}};
  const auto then = [&](simd::Opcode opcode, int operand = 0) {
    code.push_back({{opcode}, kNumInputs + static_cast<int>(code.size()) - 1, operand});
  };
  then(kAdd, kBias);
  if (beta == 1) {
    then(kReciprocal);
  } else if (beta == 0.5f) {
    then(kRsqrt);
  } else {
    then(kLog);
    then(kMul, kExponent);
    then(kExp);
  }
  then(kMul, kX);
  return simd::Program(code, kNumInputs, 1 << kAlpha | 1 << kBias | 1 << kExponent);
}

struct LocalResponseNormKernel {
  // The formula runs on about this many floats at a time, which stay in L1.
  static constexpr size_t kBlock = 2048;

  void operator()(KernelContext& c) const {
    const double nanoseconds = 10 + (1 + 0.05 * radius) * depth;
    c.ParallelFor(pixels, nanoseconds, [&](size_t begin, size_t end) {
      const size_t group = std::max<size_t>(1, kBlock / depth);
      for (; begin < end; begin += group) {
        Normalize(c.input<float>(0) + begin * depth, c.output<float>() + begin * depth,
                  std::min(group, end - begin));
      }
    });
  }

  void Normalize(const float* x, float* output, size_t count) const {
    // The squares of each pixel lie between `radius` zeros on either side.
    const size_t step = depth + radius;
    auto* squares = static_cast<float*>(ThreadScratch((count * step + radius) * sizeof(float)));
    std::fill_n(squares, count * step + radius, 0.f);
    for (size_t p = 0; p < count; ++p) {
      simd::ApplyUnary({kSquare}, x + p * depth, squares + radius + p * step, depth);
    }
    simd::AveragePool({.taps = {1, 1, 2 * radius + 1},
                       .strides = {0, 0, 1},
                       .length = depth,
                       .pixels = count,
                       .step = step,
                       .divisor = 1},
                      squares, output);
    const void* inputs[kNumInputs] = {x, output, &alpha, &bias, &exponent};
    program.Run(inputs, output, count * depth);
  }

  simd::Program program;
  size_t pixels;
  size_t depth;
  size_t radius;
  float alpha;
  float bias;
  float exponent;
};

absl::StatusOr<Kernel> LocalResponseNorm(KernelSetup& s) {
  const int64_t depth = s.input(0).dim(-1);
  const float beta = s.attr("beta").Float();
  return LocalResponseNormKernel{
      .program = MakeProgram(beta),
      .pixels = static_cast<size_t>(s.input(0).Count(0, -1)),
      .depth = static_cast<size_t>(depth),
      .radius = static_cast<size_t>(std::min(s.attr("depth_radius").Int(), depth - 1)),
      .alpha = s.attr("alpha").Float(),
      .bias = s.attr("bias").Float(),
      .exponent = -beta};
}

}  // namespace

void RegisterLocalResponseNormOp(OpRegistry& registry) {
  registry.Define("LRN")
      .Doc("Divides each element by a power of the summed squares of its neighbouring channels.")
      .Input("input: T")
      .Output("output: T")
      .Attr("depth_radius: int = 5")
      .Attr("bias: float = 1.0")
      .Attr("alpha: float = 1.0")
      .Attr("beta: float = 0.5")
      .Attr("T: {half, bfloat16, float} = DT_FLOAT")
      .ComputesInFloat()
      .Shape(LocalResponseNormShape)
      .Kernel(LocalResponseNorm);
}

}  // namespace runnel::internal
