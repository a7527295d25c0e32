// LRN and its gradient: x / (bias + alpha * s) ^ beta, where s sums the squares of the neighbouring
// channels.

#include <algorithm>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/convolution/pool.h"
#include "runnel/simd/elementwise/compiled_formula.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

absl::Status LocalResponseNormShape(ShapeContext& c) {
  const int64_t radius = c.attr("depth_radius").Int();
  if (radius < 0) return InvalidArgument("depth_radius must not be negative, got ", radius);
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 0, c.num_inputs()));
  RUNNEL_ASSIGN_OR_RETURN(shape, WithRank(shape, 4, c.num_inputs() > 1 ? "each input" : "input"));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

enum Value { kX, kSums, kAlpha, kBias, kExponent, kNumInputs };

simd::CompiledFormula Compile(float beta) {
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
  return simd::CompiledFormula(code, kNumInputs, 1 << kAlpha | 1 << kBias | 1 << kExponent);
}

struct LocalResponseNormKernel {
  // The formula runs on about this many floats at a time, which stay in L1.
  static constexpr size_t kBlock = 2048;
  static constexpr size_t kWideWindowSums = 64;  // Four of the widest vectors.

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
    WatchedFill(squares, count * step + radius, 0.f);
    for (size_t p = 0; p < count; ++p) {
      for (const auto [at, size] : Pieces(depth, 1)) {
        simd::ApplyUnary({kSquare}, x + p * depth + at, squares + radius + p * step + at, size);
      }
    }
    // So wide a window means that there is one pixel, whose sums take time in the square of its
    // depth.
    const size_t piece = radius > kBlock ? kWideWindowSums : std::min(depth, kBlock);
    for (size_t at = 0; at < depth; at += piece) {
      simd::AveragePool({.taps = {1, 1, 2 * radius + 1},
                         .strides = {0, 0, 1},
                         .length = std::min(piece, depth - at),
                         .pixels = count,
                         .step = step,
                         .divisor = 1},
                        squares + at, output + at);
      NoteWork(0.05 * radius * piece * count);
    }
    for (const auto [at, size] : Pieces(count * depth)) {
      const void* inputs[kNumInputs] = {x + at, output + at, &alpha, &bias, &exponent};
      compiled.Run(inputs, output + at, size);
    }
  }

  simd::CompiledFormula compiled;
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
      .compiled = Compile(beta),
      .pixels = static_cast<size_t>(s.input(0).Count(0, -1)),
      .depth = static_cast<size_t>(depth),
      .radius = static_cast<size_t>(std::min(s.attr("depth_radius").Int(), depth - 1)),
      .alpha = s.attr("alpha").Float(),
      .bias = s.attr("bias").Float(),
      .exponent = -beta};
}

struct LocalResponseGradKernel {
  void operator()(KernelContext& c) const {
    c.ParallelFor(pixels, (20.0 + 2 * radius) * depth, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * depth; at < end * depth; at += depth) {
        OfPixel(c.input<float>(0) + at, c.input<float>(1) + at, c.input<float>(2) + at,
                c.output<float>() + at);
      }
    });
  }

  void OfPixel(const float* g, const float* x, const float* y, float* result) const {
    WatchedFill(result, depth, 0.f);
    for (int64_t j = 0; j < depth; ++j) {
      if (g[j] == 0) continue;  // So that a masked result stays masked, though it be NaN.
      const int64_t first = std::max<int64_t>(0, j - radius), end = std::min(depth, j + radius + 1);
      float squares = 0;
      for (int64_t k = first; k < end; ++k) squares += x[k] * x[k];
      const float norm = bias + alpha * squares;
      const float slope = -2 * alpha * beta * y[j] / norm, own = std::pow(norm, -beta);
      for (int64_t k = first; k < end; ++k) result[k] += g[j] * (slope * x[k] + (k == j ? own : 0));
      NoteWork(20.0 + 2 * radius);
    }
  }

  int64_t pixels, depth, radius;
  float bias, alpha, beta;
};

absl::StatusOr<Kernel> LocalResponseGrad(KernelSetup& s) {
  const int64_t depth = s.input(0).dim(-1);
  return LocalResponseGradKernel{s.input(0).Count(0, -1),
                                 depth,
                                 std::min(depth, s.attr("depth_radius").Int()),
                                 s.attr("bias").Float(),
                                 s.attr("alpha").Float(),
                                 s.attr("beta").Float()};
}

OpBuilder Define(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Output("output: T")
      .Attr("depth_radius: int = 5")
      .Attr("bias: float = 1.0")
      .Attr("alpha: float = 1.0")
      .Attr("beta: float = 0.5")
      .Attr("T: {half, bfloat16, float} = DT_FLOAT")
      .ComputesInFloat()
      .Shape(LocalResponseNormShape);
  return op;
}

}  // namespace

void RegisterLocalResponseNormOps(OpRegistry& registry) {
  Define(registry, "LRN")
      .Doc("Divides each element by a power of the summed squares of its neighbouring channels.")
      .Input("input: T")
      .Kernel(LocalResponseNorm);
  Define(registry, "LRNGrad")
      .Doc("Gives the gradient of LRN.")
      .Input("input_grads: T")
      .Input("input_image: T")
      .Input("output_image: T")
      .Kernel(LocalResponseGrad);
}

}  // namespace runnel::internal
