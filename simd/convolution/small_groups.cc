#include "runnel/simd/convolution/small_groups.h"

#include <algorithm>

#include "runnel/simd/convolution/window_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/small_groups.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

// Each pixel takes a register for its input and one for its sum, and four more hold the weights,
// the shuffle and its result.
constexpr size_t kTilePixels = HWY_TARGET == HWY_AVX2 ? 6 : 8;
// Whole tiles, whose windows stay in the L1 cache while the groups pass.
constexpr size_t kBandPixels = 24;

// Some groups of a band of pixels.
template <typename T>
struct Strand {
  const void* const* runs;  // As RowSource::Locate sets them.
  size_t pixels;
  size_t offset;  // Of the first group's inputs in each run.
  size_t groups;
  const T* filter;
  const T* scale;
  LayerOutput output;
};

// `first_inputs` has for each lane the place of its group's first input.
template <typename T>
HWY_NOINLINE void ConvolveStrand(const ConvolutionShape& shape, const Strand<T>& strand,
                                 const hwy::MakeSigned<T>* first_inputs) {
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> di;
  using Vector = hn::Vec<decltype(d)>;
  const size_t taps = shape.taps(), depth = shape.group_inputs(), stride = shape.output_channels;
  const size_t pixels = strand.pixels, offset = strand.offset;
  const FirstLanes<T> inputs(strand.groups * depth), outputs(strand.groups * shape.group_outputs());
  const LayerOutput output = strand.output;
  const auto* const residual = static_cast<const T*>(output.residual);
  for (size_t first = 0; first < pixels; first += kTilePixels) {
    Vector sums[kTilePixels];
    RUNNEL_UNROLLED for (Vector& sum : sums) sum = hn::Zero(d);
    size_t row = 0;
    for (size_t tap = 0; tap < taps; ++tap) {
      Vector x[kTilePixels];
      RUNNEL_UNROLLED for (size_t p = 0; p < kTilePixels; ++p) {
        const void* const run = strand.runs[tap * pixels + std::min(first + p, pixels - 1)];
        x[p] = inputs.Read(static_cast<const T*>(run) + offset);
      }
      auto places = hn::LoadU(di, first_inputs);
      for (size_t i = 0; i < depth; ++i, row += stride, places = hn::Add(places, hn::Set(di, 1))) {
        const Vector weights = outputs.Read(strand.filter + row);
        const auto indices = hn::IndicesFromVec(d, places);
        RUNNEL_UNROLLED for (size_t p = 0; p < kTilePixels; ++p) {
          Accumulate(hn::TableLookupLanes(x[p], indices), weights, sums[p]);
        }
      }
    }
    const Vector scale = strand.scale == nullptr ? hn::Set(d, 1) : outputs.Read(strand.scale);
    const Vector bias =
        output.bias == nullptr ? hn::Zero(d) : outputs.Read(static_cast<const T*>(output.bias));
    RUNNEL_UNROLLED for (size_t p = 0; p < kTilePixels; ++p) {
      if (first + p == pixels) break;
      const size_t at = (first + p) * output.stride;
      Vector sum = hn::MulAdd(sums[p], scale, bias);
      if (residual != nullptr) sum = hn::Add(sum, outputs.Read(residual + at));
      sum = AtLeast(sum, hn::Set(d, output.activation.min));
      outputs.Write(AtMost(sum, hn::Set(d, output.activation.max)),
                    static_cast<T*>(output.data) + at);
    }
  }
}

template <typename T>
void ConvolveBands(const ConvolutionShape& shape, const void* image, const void* filter,
                   const void* scale, IndexRange pixels, const LayerOutput& output) {
  constexpr size_t kLanes = FirstLanes<T>::kLanes;
  const TileFamily& tiles = RealTiles(output.element);
  const size_t inputs = shape.group_inputs(), outputs = shape.group_outputs();
  const size_t together = kLanes / std::max(inputs, outputs);
  hwy::MakeSigned<T> first_inputs[kLanes] = {};
  for (size_t lane = 0; lane < together * outputs; ++lane)
    first_inputs[lane] = lane / outputs * inputs;
  const WindowRows windows(tiles, shape, image, 0);
  const void* runs[kBandPixels * DepthBlocks::kMaxTaps];
  for (size_t first = pixels.begin; first < pixels.end; first += kBandPixels) {
    const IndexRange band{first, std::min(pixels.end, first + kBandPixels)};
    // The zeros that stand for padding are no longer than a block of the depth.
    IndexRange located;
    for (size_t group = 0; group < shape.groups; group += together) {
      const size_t groups = std::min(together, shape.groups - group), column = group * outputs;
      if ((group + groups) * inputs > located.end) {
        located = {group * inputs, group * inputs + DepthBlocks::MaxSize(tiles)};
        windows.Locate(band, {.taps = {0, shape.taps()}, .piece = located}, runs, nullptr);
      }
      ConvolveStrand<T>(shape,
                        {runs, band.size(), group * inputs - located.begin, groups,
                         static_cast<const T*>(filter) + column,
                         scale == nullptr ? nullptr : static_cast<const T*>(scale) + column,
                         output.From(first, column)},
                        first_inputs);
    }
    output.From(first, 0).ActivateUnlessClamp(band.size(), shape.output_channels);
  }
}

auto BandLoop(Element element) {
  return ForFloating(element, []<typename T>() { return &ConvolveBands<T>; });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(BandLoop);

bool HasSmallGroups(Element element, const ConvolutionShape& shape) {
  const size_t lanes = RealTiles(element).lanes;
  return IsFloating(element) && shape.groups > 1 && shape.group_outputs() < lanes &&
         shape.group_inputs() <= lanes && shape.taps() <= DepthBlocks::kMaxTaps;
}

double SmallGroupsNanoseconds(Element element, const ConvolutionShape& shape) {
  const TileFamily& tiles = RealTiles(element);
  // A vector is as wide as the inputs or the outputs need, and each multiply-add has its shuffle.
  return 2.0 * shape.taps() * shape.group_inputs() *
         std::max(shape.input_channels, shape.output_channels) /
         tiles.multiply_adds_per_nanosecond();
}

void ConvolveSmallGroups(const ConvolutionShape& shape, const void* image, const void* filter,
                         const void* scale, IndexRange pixels, const LayerOutput& output) {
  HWY_DYNAMIC_DISPATCH(BandLoop)(output.element)(shape, image, filter, scale, pixels, output);
}

}  // namespace runnel::internal::simd
#endif
