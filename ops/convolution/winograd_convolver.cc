#include <algorithm>
#include <cmath>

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
constexpr double kTransformNanosecondsPerByte = 0.0425;  // Of the points.
// A network's transformed filters outgrow the caches, and a core reads about 10 GB/s from memory.
constexpr double kWeightNanosecondsPerByte = 0.1;
constexpr double kProductCallNanoseconds = 60;

// The points of a block of tiles should fill no more than half of the L2 cache, but each block
// reads the whole filter, so it needs enough tiles to hide that.
constexpr size_t kBlockBytes = 256 << 10;
constexpr size_t kFewestBlockTiles = 24;
constexpr size_t kFewTiles = 2 * kFewestBlockTiles;
// Keeps the points of a tile out of each other's cache sets.
constexpr size_t kSkew = 16;

// The larger forms magnify rounding too much for bfloat16.
constexpr size_t kRoundingForm = 0;

double ProductTime(const simd::TileFamily& tiles, size_t rows, size_t depth, size_t columns) {
  return kProductCallNanoseconds +
         std::max(simd::ProductNanoseconds(tiles, rows, depth, columns),
                  kWeightNanosecondsPerByte * simd::SizeOf(tiles.packed) * depth * columns);
}

double TileTransformTime(const simd::Winograd& plan, size_t channels) {
  return kTransformNanosecondsPerByte * simd::SizeOf(plan.element()) * plan.points() * channels;
}

double TotalTime(const simd::TileFamily& tiles, const simd::Winograd& plan) {
  const size_t inputs = plan.depth();
  const size_t outputs = plan.shape().output_channels;
  return plan.points() * ProductTime(tiles, plan.tiles(), inputs, outputs) +
         plan.tiles() * TileTransformTime(plan, inputs + outputs);
}

class WinogradLayer {
 public:
  WinogradLayer(KernelSetup& s, const simd::ConvolutionShape& shape, size_t form,
                const simd::TileFamily& tiles)
      : tiles_(&tiles),
        plan_(tiles_->sum, shape, form),
        epilogue_(s.attrs()),
        inputs_(plan_.depth()),
        outputs_(shape.output_channels) {
    const Tensor* scale = epilogue_.ConstantScale(s);
    const size_t bytes =
        simd::PackedMatrices::BytesEach({*tiles_, 1, inputs_}, {*tiles_, outputs_});
    filter_ = SharedWeights(s, Text(rounds() ? "rounded Winograd " : "Winograd ", form),
                            {s.constant(1), scale}, plan_.points(), bytes, [&] {
                              const void* const filter = s.constant(1)->data();
                              return rounds() ? plan_.TransformAndRoundFilter(tiles, filter,
                                                                              DataOrNull(scale))
                                              : plan_.TransformFilter(filter, DataOrNull(scale));
                            });
  }

  size_t scratch_bytes() const {
    if (!HasFewTiles()) return 0;
    return plan_.points() * (plan_.tiles() * (inputs_ + outputs_) + 2 * kSkew) * bytes();
  }

  void operator()(const KernelContext& c, const void* image, void* result, void* scratch) const {
    const simd::LayerOutput output = epilogue_.Output(c, plan_.element(), result, outputs_);
    if (HasFewTiles() && c.num_threads() > 1) {
      RunByPoints(c, image, output, scratch);
    } else {
      RunByBlocks(c, image, {0, plan_.tiles()}, output);
    }
  }

  // A band is whole rows of tiles. Each reads all of the filter, so a row must have many.
  BandForm Bands() const {
    const simd::Winograd::Axis& down = plan_.down();
    if (plan_.across().tiles < kFewestBlockTiles / 2) return {};
    const auto compute = [*this, down](const KernelContext& c, simd::IndexRange lines) {
      const size_t image = lines.begin / down.output;
      const auto first_tile = [&](size_t line) {
        const size_t y = line - image * down.output;
        return (image * down.tiles + (y == down.output ? down.tiles : y / down.side)) *
               plan_.across().tiles;
      };
      RunByBlocks(c, c.input(0), {first_tile(lines.begin), first_tile(lines.end)},
                  epilogue_.Output(c, plan_.element(), c.output(), outputs_));
    };
    // The points of a block take their part of the cache too.
    const size_t points =
        plan_.points() * (inputs_ * outputs_ + kFewestBlockTiles * std::max(inputs_, outputs_));
    return {.compute = compute, .granule = down.side * down.step, .weight_bytes = points * bytes()};
  }

 private:
  bool rounds() const { return tiles_->operand != tiles_->sum; }
  size_t bytes() const { return simd::SizeOf(plan_.element()); }
  void* At(void* points, size_t index) const {
    return simd::Advance(plan_.element(), points, index);
  }
  // Products on bfloat16 are so quick that it takes more tiles to hide the fetching of the filter.
  bool HasFewTiles() const { return plan_.tiles() < (rounds() ? 2 : 1) * kFewTiles; }

  void MultiplyPoint(size_t point, size_t tiles, const void* from, void* to) const {
    simd::Multiply(
        simd::MatrixRows(*tiles_, {.data = from, .stride = inputs_, .is_float = rounds()}),
        *filter_, point, {{0, tiles}, {0, filter_->panels().count()}},
        {plan_.element(), to, outputs_});
  }

  void RedoUneven(const KernelContext& c, const void* image, simd::IndexRange tiles,
                  const bool* uneven, void* staging, const simd::LayerOutput& output) const {
    plan_.RedoUneven(image, c.input(1), epilogue_.Scale(c), tiles, uneven, staging, output);
  }

  // Each thread takes a block of tiles all the way, in its own cache. The product of each point
  // takes the place of the point before.
  void RunByBlocks(const KernelContext& c, const void* image, simd::IndexRange all,
                   const simd::LayerOutput& output) const {
    const size_t channels = std::max(inputs_, outputs_);
    const size_t block_tiles =
        std::max(kFewestBlockTiles, kBlockBytes / bytes() / plan_.points() / channels);
    const size_t threads = c.num_threads();
    const size_t even_blocks =
        simd::CeilDiv(std::max<size_t>(1, all.size() / block_tiles), threads) * threads;
    const size_t blocks = std::clamp<size_t>(all.size() / (kFewestBlockTiles / 2), 1, even_blocks);
    const size_t most_tiles = simd::CeilDiv(all.size(), blocks);
    const size_t stride = most_tiles * channels + kSkew;
    const size_t size = (plan_.points() + 1) * stride;
    const double nanoseconds = TotalTime(*tiles_, plan_) * all.size() / plan_.tiles();
    c.ParallelFor(blocks, nanoseconds / blocks, [&](int64_t begin, int64_t end) {
      void* const points = ThreadScratch(size * bytes() + most_tiles);
      bool* const uneven = static_cast<bool*>(At(points, size));
      for (int64_t block = begin; block < end; ++block) {
        const simd::IndexRange tiles = all.Part(block, blocks);
        plan_.TransformInput(image, tiles, At(points, stride), stride, uneven);
        for (size_t p = 0; p < plan_.points(); ++p) {
          MultiplyPoint(p, tiles.size(), At(points, (p + 1) * stride), At(points, p * stride));
        }
        plan_.TransformOutput(points, stride, tiles, output);
        RedoUneven(c, image, tiles, uneven, points, output);
      }
    });
  }

  // With few tiles the filter is what is large, so the threads divide it among them.
  void RunByPoints(const KernelContext& c, const void* image, const simd::LayerOutput& output,
                   void* points) const {
    const size_t tiles = plan_.tiles();
    const size_t in_stride = tiles * inputs_ + kSkew;
    const size_t out_stride = tiles * outputs_ + kSkew;
    void* const products = At(points, plan_.points() * in_stride);
    bool uneven[2 * kFewTiles];
    c.ParallelFor(tiles, TileTransformTime(plan_, inputs_), [&](size_t begin, size_t end) {
      plan_.TransformInput(image, {begin, end}, At(points, begin * inputs_), in_stride,
                           uneven + begin);
    });
    c.ParallelFor(
        plan_.points(), ProductTime(*tiles_, tiles, inputs_, outputs_), [&](size_t p, size_t end) {
          for (; p < end; ++p)
            MultiplyPoint(p, tiles, At(points, p * in_stride), At(products, p * out_stride));
        });
    c.ParallelFor(tiles, TileTransformTime(plan_, outputs_), [&](size_t begin, size_t end) {
      plan_.TransformOutput(At(products, begin * outputs_), out_stride, {begin, end}, output);
    });
    if (std::count(uneven, uneven + tiles, true) == 0) return;
    // The points are spent, so their memory serves for staging.
    const size_t tile_size = plan_.form().rows * plan_.form().columns * outputs_;
    const size_t parts = std::min<size_t>(tiles, c.num_threads());
    c.ParallelFor(parts, TotalTime(*tiles_, plan_) / parts, [&](size_t part, size_t end) {
      for (; part < end; ++part) {
        const simd::IndexRange own = simd::IndexRange{0, tiles}.Part(part, parts);
        RedoUneven(c, image, own, uneven + own.begin, At(points, own.begin * tile_size), output);
      }
    });
  }

  const simd::TileFamily* tiles_;
  simd::Winograd plan_;
  Epilogue epilogue_;
  size_t inputs_;
  size_t outputs_;
  std::shared_ptr<const simd::PackedMatrices> filter_;
};

struct Choice {
  std::optional<size_t> form;
  double nanoseconds;
};

Choice Quickest(simd::Element element, const simd::ConvolutionShape& shape) {
  const simd::TileFamily& tiles = simd::RealTiles(element);
  Choice best = {std::nullopt,
                 ProductTime(tiles, shape.output_pixels(), shape.taps() * shape.group_inputs(),
                             shape.output_channels)};
  if (std::min(shape.input_channels, shape.output_channels) < kFewestChannels) return best;
  for (const size_t form : simd::Winograd::FormsFor(element, shape)) {
    // A larger tile takes more memory and rounds more, so it has to be clearly quicker.
    const double time = TotalTime(tiles, simd::Winograd(element, shape, form));
    if (time <= 0.9 * best.nanoseconds) best = {form, time};
  }
  return best;
}

const simd::TileFamily& RoundingTiles(const simd::ConvolutionShape& shape) {
  return simd::Bfloat16Kernels::Best().TilesFor(shape.output_channels);
}

}  // namespace

double RoundingWinogradNanoseconds(const simd::ConvolutionShape& shape) {
  constexpr simd::Element kFloat = simd::Element::kFloat;
  if (std::ranges::count(simd::Winograd::FormsFor(kFloat, shape), kRoundingForm) == 0)
    return INFINITY;
  const simd::Winograd plan(kFloat, shape, kRoundingForm);
  // Rounding the points takes about a third as long as making them.
  return TotalTime(RoundingTiles(shape), plan) +
         plan.tiles() * TileTransformTime(plan, plan.depth()) / 3;
}

double WinogradNanoseconds(simd::Element element, const simd::ConvolutionShape& shape) {
  const Choice best = Quickest(element, shape);
  return best.form ? best.nanoseconds : INFINITY;
}

double WinogradOrProductNanoseconds(simd::Element element, const simd::ConvolutionShape& shape) {
  return Quickest(element, shape).nanoseconds;
}

std::optional<size_t> BestWinogradForm(const KernelSetup& s, const simd::ConvolutionShape& shape) {
  const Epilogue epilogue(s.attrs());
  if (!epilogue.HasConstantWeights(s) || (s.session() != nullptr && !s.session()->optimize)) {
    return std::nullopt;
  }
  const simd::Element element = TilesOf(s).operand;
  const std::optional<size_t> best =
      s.attr("rounds_points").Bool() ? kRoundingForm : Quickest(element, shape).form;
  const bool suits =
      best && simd::Winograd(element, shape, *best)
                  .SuitsFilter(s.constant(1)->data(), DataOrNull(epilogue.ConstantScale(s)));
  return suits ? best : std::nullopt;
}

Convolver WinogradConvolver(KernelSetup& s, const simd::ConvolutionShape& shape, size_t form) {
  const WinogradLayer layer(s, shape, form,
                            s.attr("rounds_points").Bool() ? RoundingTiles(shape) : TilesOf(s));
  return {layer, layer.scratch_bytes(), layer.Bands()};
}

}  // namespace runnel::internal
