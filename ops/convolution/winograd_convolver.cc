#include <algorithm>

#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/convolution/convolver.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/session_state.h"
#include "runnel/simd/convolution/winograd.h"
#include "runnel/simd/gemm/product_split.h"

namespace runnel::internal {
namespace {

// With fewer channels the transforms cost more than the multiplications that they save.
constexpr size_t kFewestChannels = 16;
constexpr double kTransformNanoseconds = 0.17;  // For one channel of one point.
// A network's transformed filters outgrow the caches, and a core reads about 10 GB/s from memory.
constexpr double kWeightNanoseconds = 0.4;
constexpr double kProductCallNanoseconds = 60;

// The points of a block of tiles should fill no more than half of the L2 cache, but each block
// reads the whole filter, so it needs enough tiles to hide that.
constexpr size_t kBlockFloats = (256 << 10) / sizeof(float);
constexpr size_t kFewestBlockTiles = 24;
constexpr size_t kFewTiles = 2 * kFewestBlockTiles;
// Keeps the points of a tile out of each other's cache sets.
constexpr size_t kSkew = 16;

double ProductTime(size_t rows, size_t depth, size_t columns) {
  return kProductCallNanoseconds + std::max(simd::ProductNanoseconds(rows, depth, columns),
                                            kWeightNanoseconds * depth * columns);
}

double TileTransformTime(const simd::Winograd& plan, size_t channels) {
  return kTransformNanoseconds * plan.points() * channels;
}

double TotalTime(const simd::Winograd& plan) {
  const size_t inputs = plan.shape().input_channels;
  const size_t outputs = plan.shape().output_channels;
  return plan.points() * ProductTime(plan.tiles(), inputs, outputs) +
         plan.tiles() * TileTransformTime(plan, inputs + outputs);
}

class WinogradLayer {
 public:
  WinogradLayer(KernelSetup& s, const simd::ConvolutionShape& shape, int side)
      : plan_(shape, side),
        epilogue_(s.attrs()),
        inputs_(shape.input_channels),
        outputs_(shape.output_channels) {
    const Tensor* scale = epilogue_.ConstantScale(s);
    const simd::Panels panels(outputs_);
    const size_t floats = plan_.points() * inputs_ * panels.packed_column(panels.count());
    filter_ = SharedWeights(s, Text("Winograd ", side), {s.constant(1), scale}, floats, [&] {
      return plan_.TransformFilter(FloatsOrNull(s.constant(1)), FloatsOrNull(scale));
    });
  }

  size_t scratch_bytes() const {
    if (!HasFewTiles()) return 0;
    return plan_.points() * (plan_.tiles() * (inputs_ + outputs_) + 2 * kSkew) * sizeof(float);
  }

  void operator()(const KernelContext& c, const void* input, void* result, void* scratch) const {
    const float* image = static_cast<const float*>(input);
    simd::LayerOutput output = epilogue_.Output(c, outputs_);
    output.data = static_cast<float*>(result);
    if (HasFewTiles() && c.num_threads() > 1) {
      RunByPoints(c, image, output, static_cast<float*>(scratch));
    } else {
      RunByBlocks(c, image, output);
    }
  }

 private:
  bool HasFewTiles() const { return plan_.tiles() < kFewTiles; }

  void MultiplyPoint(size_t point, size_t tiles, const float* from, float* to) const {
    simd::Multiply(simd::MatrixRows({from, inputs_}), *filter_, point,
                   {{0, tiles}, {0, filter_->panels().count()}}, {to, outputs_});
  }

  void RedoUneven(const KernelContext& c, const float* image, simd::IndexRange tiles,
                  const bool* uneven, float* staging, const simd::LayerOutput& output) const {
    plan_.RedoUneven(image, c.input<float>(1), epilogue_.Scale(c), tiles, uneven, staging, output);
  }

  // Each thread takes a block of tiles all the way, in its own cache. The product of each point
  // takes the place of the point before.
  void RunByBlocks(const KernelContext& c, const float* image,
                   const simd::LayerOutput& output) const {
    const size_t channels = std::max(inputs_, outputs_);
    const size_t block_tiles =
        std::max(kFewestBlockTiles, kBlockFloats / plan_.points() / channels);
    const size_t threads = c.num_threads();
    const size_t even_blocks =
        simd::CeilDiv(std::max<size_t>(1, plan_.tiles() / block_tiles), threads) * threads;
    const size_t blocks =
        std::clamp<size_t>(plan_.tiles() / (kFewestBlockTiles / 2), 1, even_blocks);
    const size_t most_tiles = simd::CeilDiv(plan_.tiles(), blocks);
    const size_t stride = most_tiles * channels + kSkew;
    const size_t floats = (plan_.points() + 1) * stride;
    c.ParallelFor(blocks, TotalTime(plan_) / blocks, [&](int64_t begin, int64_t end) {
      float* const points = static_cast<float*>(ThreadScratch(floats * sizeof(float) + most_tiles));
      bool* const uneven = reinterpret_cast<bool*>(points + floats);
      for (int64_t block = begin; block < end; ++block) {
        const simd::IndexRange tiles = simd::IndexRange{0, plan_.tiles()}.Part(block, blocks);
        plan_.TransformInput(image, tiles, points + stride, stride, uneven);
        for (size_t p = 0; p < plan_.points(); ++p) {
          MultiplyPoint(p, tiles.size(), points + (p + 1) * stride, points + p * stride);
        }
        plan_.TransformOutput(points, stride, tiles, output);
        RedoUneven(c, image, tiles, uneven, points, output);
      }
    });
  }

  // With few tiles the filter is what is large, so the threads divide it among them.
  void RunByPoints(const KernelContext& c, const float* image, const simd::LayerOutput& output,
                   float* points) const {
    const size_t tiles = plan_.tiles();
    const size_t in_stride = tiles * inputs_ + kSkew;
    const size_t out_stride = tiles * outputs_ + kSkew;
    float* const products = points + plan_.points() * in_stride;
    bool uneven[kFewTiles];
    c.ParallelFor(tiles, TileTransformTime(plan_, inputs_), [&](size_t begin, size_t end) {
      plan_.TransformInput(image, {begin, end}, points + begin * inputs_, in_stride,
                           uneven + begin);
    });
    c.ParallelFor(plan_.points(), ProductTime(tiles, inputs_, outputs_), [&](size_t p, size_t end) {
      for (; p < end; ++p)
        MultiplyPoint(p, tiles, points + p * in_stride, products + p * out_stride);
    });
    c.ParallelFor(tiles, TileTransformTime(plan_, outputs_), [&](size_t begin, size_t end) {
      plan_.TransformOutput(products + begin * outputs_, out_stride, {begin, end}, output);
    });
    if (std::count(uneven, uneven + tiles, true) == 0) return;
    // The points are spent, so their memory serves for staging.
    const size_t tile_floats = plan_.side() * plan_.side() * outputs_;
    const size_t parts = std::min<size_t>(tiles, c.num_threads());
    c.ParallelFor(parts, TotalTime(plan_) / parts, [&](size_t part, size_t end) {
      for (; part < end; ++part) {
        const simd::IndexRange own = simd::IndexRange{0, tiles}.Part(part, parts);
        RedoUneven(c, image, own, uneven + own.begin, points + own.begin * tile_floats, output);
      }
    });
  }

  simd::Winograd plan_;
  Epilogue epilogue_;
  size_t inputs_;
  size_t outputs_;
  std::shared_ptr<const simd::PackedMatrices> filter_;
};

}  // namespace

int BestWinogradSide(const KernelSetup& s, const simd::ConvolutionShape& shape) {
  const Epilogue epilogue(s.attrs());
  if (!epilogue.HasConstantWeights(s) || !simd::Winograd::Suits(shape)) return 0;
  if (s.session() != nullptr && !s.session()->optimize) return 0;
  if (std::min(shape.input_channels, shape.output_channels) < kFewestChannels) return 0;
  int best_side = 0;
  double best_time = ProductTime(shape.output_pixels(), shape.taps() * shape.input_channels,
                                 shape.output_channels);
  for (const int side : {2, 4}) {
    // A larger tile takes more memory and rounds more, so it has to be clearly quicker.
    const double time = TotalTime(simd::Winograd(shape, side));
    if (time > 0.9 * best_time) continue;
    best_side = side;
    best_time = time;
  }
  const bool suits =
      best_side != 0 && simd::Winograd::SuitsFilter(shape, FloatsOrNull(s.constant(1)),
                                                    FloatsOrNull(epilogue.ConstantScale(s)));
  return suits ? best_side : 0;
}

Convolver WinogradConvolver(KernelSetup& s, const simd::ConvolutionShape& shape, int side) {
  const WinogradLayer layer(s, shape, side);
  return {layer, layer.scratch_bytes()};
}

}  // namespace runnel::internal
