// LRN and its gradient: x / (bias + alpha * s) ^ beta, where s sums the squares of the neighbouring
// channels.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/convolution/local_response.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/elementwise/compiled_formula.h"

namespace runnel::internal {
namespace {

absl::Status LocalResponseNormShape(ShapeContext& c) {
  const int64_t radius = c.attr("depth_radius").Int();
  if (radius < 0) return InvalidArgument("depth_radius must not be negative, got ", radius);
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 0, c.num_inputs()));
  RUNNEL_ASSIGN_OR_RETURN(shape, WithRank(shape, 4, c.num_inputs() > 1 ? "each input" : "input"));
  if (shape.dim(-1) > int64_t{simd::LocalResponse::kMaxDepth}) {
    return InvalidArgument("a pixel may have at most ", simd::LocalResponse::kMaxDepth,
                           " channels, got ", shape);
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// What the op and its gradient share: they work on blocks of whole pixels.
class PixelBlocks {
 public:
  explicit PixelBlocks(const KernelSetup& s)
      : layer_{.depth = static_cast<size_t>(s.input(0).dim(-1)),
               .radius = static_cast<size_t>(
                   std::min(s.attr("depth_radius").Int(), s.input(0).dim(-1) - 1)),
               .bias = s.attr("bias").Float(),
               .alpha = s.attr("alpha").Float(),
               .beta = s.attr("beta").Float()},
        pixels_(s.input(0).Count(0, -1)),
        nanoseconds_((2 + 0.5 * layer_.radius) / simd::Core().elementwise_flops_per_nanosecond) {}

  const simd::LocalResponse& layer() const { return layer_; }

  // Calls body(first, count, squares, spare) for each block of `x`. The two arrays have margins.
  template <typename Body>
  void ForEach(const KernelContext& c, const float* x, int passes, Body body) const {
    const size_t depth = layer_.depth, margin = layer_.margin();
    const size_t group = std::max<size_t>(1, kBlock / depth), pitch = group * depth + margin;
    c.ParallelFor(pixels_, passes * nanoseconds_ * depth, [&](size_t begin, size_t end) {
      const size_t floats = margin + passes * pitch;
      float* squares = static_cast<float*>(ThreadScratch(floats * sizeof(float))) + margin;
      for (; begin < end; begin += group) {
        const size_t first = begin * depth, count = std::min(group, end - begin) * depth;
        // Whatever else lay there might be subnormal, and slow to add.
        WatchedFill(squares - margin, margin, 0.f);
        for (int i = 0; i < passes; ++i) WatchedFill(squares + i * pitch + count, margin, 0.f);
        for (const auto [at, size] : Pieces(count, 1)) {
          simd::ApplyUnary({simd::Opcode::kSquare}, x + first + at, squares + at, size);
        }
        body(first, count, squares, squares + pitch);
      }
    });
  }

  // Cuts a block into pieces of whole vectors, since a pixel takes time in the square of its depth
  // if the radius is as large. Calls body(at, channel, count).
  template <typename Body>
  void ForEachPiece(size_t count, Body body) const {
    constexpr size_t kVector = 16;
    for (const auto [at, size] : Pieces(simd::CeilDiv(count, kVector), kVector * nanoseconds_)) {
      const size_t first = at * kVector;
      body(first, first % layer_.depth, std::min<size_t>(size * kVector, count - first));
    }
  }

 private:
  static constexpr size_t kBlock = 1024;  // Floats. Five such arrays stay in the L1 cache.

  simd::LocalResponse layer_;
  int64_t pixels_;
  double nanoseconds_;  // For an element, in one pass.
};

absl::StatusOr<Kernel> LocalResponseNorm(KernelSetup& s) {
  s.AllowInPlace(0);
  return [blocks = PixelBlocks(s)](KernelContext& c) {
    const float* x = c.input<float>(0);
    blocks.ForEach(c, x, 1, [&](size_t first, size_t count, const float* squares, float*) {
      blocks.ForEachPiece(count, [&](size_t at, size_t channel, size_t size) {
        blocks.layer().Normalize(channel, size, squares + at, x + first + at,
                                 c.output<float>() + first + at);
      });
    });
  };
}

absl::StatusOr<Kernel> LocalResponseGrad(KernelSetup& s) {
  return [blocks = PixelBlocks(s)](KernelContext& c) {
    const float *gradient = c.input<float>(0), *x = c.input<float>(1), *y = c.input<float>(2);
    blocks.ForEach(c, x, 2, [&](size_t first, size_t count, const float* squares, float* slopes) {
      float* const result = c.output<float>() + first;
      blocks.ForEachPiece(count, [&](size_t at, size_t channel, size_t size) {
        blocks.layer().StartGradient(channel, size, squares + at, x + first + at, y + first + at,
                                     gradient + first + at, slopes + at, result + at);
      });
      blocks.ForEachPiece(count, [&](size_t at, size_t channel, size_t size) {
        blocks.layer().FinishGradient(channel, size, slopes + at, x + first + at, result + at);
      });
    });
  };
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
