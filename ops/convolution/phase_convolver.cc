// The gradient of a convolution for its input, as convolutions by the filter turned round. With a
// stride of s, the positions of the input fall into s *phases*, each of which lies under every s-th
// tap. So each phase is a convolution with no stride, and no zeros are multiplied.

#include <algorithm>
#include <cstring>
#include <vector>

#include "runnel/base/interruption.h"
#include "runnel/ops/convolution/convolution_gradients.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/gemm/product_split.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

using simd::Advance;
using simd::CeilDiv;
using simd::ConvolutionAxis;
using simd::ConvolutionShape;
using simd::IndexRange;

// The results of so many pixels are made together, and then copied to their places.
constexpr size_t kBandPixels = 240;
// Each phase has its own tables and tiles.
constexpr size_t kMaxPhases = 64;

constexpr ConvolutionAxis ConvolutionShape::* kAxes[] = {
    &ConvolutionShape::planes, &ConvolutionShape::height, &ConvolutionShape::width};

struct Phase {
  ConvolutionShape shape;  // From the gradient to the pixels of this phase.
  size_t first[3];         // Its first position in the result, along each axis.
  size_t last_tap[3];      // The tap of the filter that is its own first one.
  size_t packed_offset;    // In bytes.
};

std::vector<Phase> ListPhases(const simd::TileFamily& tiles, const ConvolutionShape& shape) {
  std::vector<Phase> phases(shape.planes.stride * shape.height.stride * shape.width.stride + 1);
  const simd::Panels panels(tiles, shape.input_channels);
  // One more marks the end of the packed filters.
  for (size_t i = 0; i + 1 < phases.size(); ++i) {
    Phase& phase = phases[i];
    phase.shape = {.batch = shape.batch,
                   .input_channels = shape.output_channels,
                   .output_channels = shape.input_channels};
    for (size_t a = 3, rest = i; a-- > 0; rest /= (shape.*kAxes[a]).stride) {
      const ConvolutionAxis& axis = shape.*kAxes[a];
      const size_t first = rest % axis.stride, first_tap = (first + axis.padding) % axis.stride;
      const size_t taps = CeilDiv(axis.filter - first_tap, axis.stride);
      phase.first[a] = first;
      phase.last_tap[a] = first_tap + (taps - 1) * axis.stride;
      // The padding may be negative, and then wraps round as positions do.
      phase.shape.*
          kAxes[a] = {.input = axis.output,
                      .output = CeilDiv(axis.input - first, axis.stride),
                      .filter = taps,
                      .dilation = axis.dilation,
                      .padding = (taps - 1) * axis.dilation - (first + axis.padding) / axis.stride};
    }
    phases[i + 1].packed_offset =
        phase.packed_offset +
        simd::PackedMatrices::BytesEach(simd::WindowRows::Depth(tiles, phase.shape), panels);
  }
  return phases;
}

class PhaseProducts {
 public:
  PhaseProducts(KernelSetup& s, const simd::TileFamily& tiles, const ConvolutionShape& shape)
      : tiles_(&tiles),
        shape_(shape),
        panels_(*tiles_, shape.input_channels),
        phases_(ListPhases(*tiles_, shape)),
        packed_bytes_(phases_.back().packed_offset),
        turned_bytes_(AlignUp(s.input(1).num_elements() * simd::SizeOf(tiles.output))) {
    phases_.pop_back();
    const Tensor* filter = s.constant(1);
    if (filter == nullptr) return;
    std::string key = Text("turned ", static_cast<int>(tiles.packed));
    for (const Phase& phase : phases_) {
      key += Text(Dims(phase.last_tap, phase.last_tap + 3), phase.shape.width.filter, ",",
                  phase.shape.height.filter, ",", phase.shape.planes.filter, ",",
                  simd::WindowRows::Depth(*tiles_, phase.shape).run());
    }
    constant_ = SharedWeights(s, key, {filter}, packed_bytes_, 1, [&] {
      simd::AlignedArray packed(packed_bytes_, 1);
      TurnAndPack(filter->data(), CountedVector<char>(turned_bytes_).data(), packed.data());
      return packed;
    });
    s.DropInput(1);
  }

  size_t scratch_bytes() const { return constant_ ? 0 : turned_bytes_ + packed_bytes_; }

  void operator()(const KernelContext& c, const void* gradient, void* result, void* scratch) const {
    void* const packed = constant_ ? const_cast<void*>(constant_->data())
                                   : static_cast<char*>(scratch) + turned_bytes_;
    if (!constant_) TurnAndPack(c.input(1), scratch, packed);
    const auto split_of = [&, watched = InterruptScope::IsWatching()](const Phase& phase) {
      return simd::ProductSplit(c.num_threads(), 1, phase.shape.output_pixels(),
                                shape_.taps() * shape_.output_channels, panels_, true, watched);
    };
    // A unit is one part of every phase, so that threads do not write between each other's pixels.
    const simd::ProductSplit largest = split_of(phases_[0]);
    c.ParallelFor(largest.count(), largest.nanoseconds_each(), [&](size_t unit, size_t end) {
      for (; unit < end; ++unit) {
        for (const Phase& phase : phases_) {
          const simd::ProductSplit split = split_of(phase);
          const IndexRange own = IndexRange{0, split.count()}.Part(unit, largest.count());
          for (size_t i = own.begin; i < own.end; ++i) {
            RunPart(phase, gradient, Filter(phase, packed), split[i], result);
          }
        }
      }
    });
  }

 private:
  simd::PackedMatrices Filter(const Phase& phase, void* packed) const {
    return {simd::WindowRows::Depth(*tiles_, phase.shape), panels_,
            static_cast<char*>(packed) + phase.packed_offset};
  }

  void TurnAndPack(const void* filter, void* turned, void* packed) const {
    const simd::Element element = tiles_->output;
    const size_t rows = shape_.output_channels, columns = shape_.input_channels;
    for (const Phase& phase : phases_) {
      for (size_t tap = 0; tap < phase.shape.taps(); ++tap) {
        size_t source = 0;
        for (size_t a = 3, rest = tap, scale = 1; a-- > 0;) {
          const ConvolutionAxis& axis = shape_.*kAxes[a];
          const size_t taps = (phase.shape.*kAxes[a]).filter;
          source += (phase.last_tap[a] - rest % taps * axis.stride) * scale;
          rest /= taps;
          scale *= axis.filter;
        }
        simd::TransposeElements(simd::SizeOf(element),
                                Advance(element, filter, source * rows * columns), rows, columns,
                                rows, Advance(element, turned, tap * rows * columns), columns);
      }
      Filter(phase, packed)
          .Pack(0, {.data = turned, .stride = columns, .is_float = element != tiles_->operand});
    }
  }

  void RunPart(const Phase& phase, const void* gradient, const simd::PackedMatrices& filter,
               const simd::ProductPart& part, void* result) const {
    const simd::WindowRows windows(*tiles_, phase.shape, gradient, 0);
    const size_t channels = panels_.columns();
    if (phases_.size() == 1) {
      return simd::Multiply(windows, filter, 0, part, {tiles_->output, result, channels});
    }
    const size_t bands = CeilDiv(part.rows.size(), kBandPixels);
    void* const staging =
        ThreadScratch(CeilDiv(part.rows.size(), bands) * channels * simd::SizeOf(tiles_->output));
    for (size_t band = 0; band < bands; ++band) {
      const IndexRange pixels = part.rows.Part(band, bands);
      simd::Multiply(simd::LaterRows(windows, pixels.begin), filter, 0,
                     {{0, pixels.size()}, part.panels}, {tiles_->output, staging, channels});
      Scatter(phase, staging, pixels,
              {panels_.first_column(part.panels.begin), panels_.first_column(part.panels.end)},
              result);
    }
  }

  // Copies some channels of some pixels of a phase to their places.
  void Scatter(const Phase& phase, const void* staging, IndexRange pixels, IndexRange columns,
               void* result) const {
    const simd::Element element = tiles_->output;
    const size_t channels = panels_.columns();
    for (size_t pixel = pixels.begin; pixel < pixels.end;) {
      size_t place = 0, rest = pixel, scale = 1;
      for (size_t a = 3; a-- > 0;) {
        const size_t length = (phase.shape.*kAxes[a]).output;
        place += (rest % length * (shape_.*kAxes[a]).stride + phase.first[a]) * scale;
        rest /= length;
        scale *= (shape_.*kAxes[a]).input;
      }
      place += rest * scale;
      const size_t width = phase.shape.width.output;
      const size_t count = std::min(pixels.end - pixel, width - pixel % width);
      const simd::LayerOutput line{element,
                                   Advance(element, result, place * channels + columns.begin),
                                   shape_.width.stride * channels};
      line.Finish(Advance(element, staging, (pixel - pixels.begin) * channels + columns.begin),
                  channels, nullptr, count, columns.size());
      pixel += count;
    }
  }

  const simd::TileFamily* tiles_;
  ConvolutionShape shape_;
  simd::Panels panels_;
  std::vector<Phase> phases_;
  size_t packed_bytes_;
  size_t turned_bytes_;
  std::shared_ptr<const simd::AlignedArray> constant_;
};

}  // namespace

bool SuitsPhases(const simd::TileFamily& tiles, const ConvolutionShape& shape) {
  double phases = 1, pixels = shape.batch;
  for (const auto member : kAxes) {
    const ConvolutionAxis& axis = shape.*member;
    // Every phase needs a tap and a pixel.
    if (axis.stride > std::min(axis.filter, axis.input)) return false;
    if (axis.stride > 1 && axis.dilation > 1) return false;
    phases *= axis.stride;
    pixels *= axis.input;
  }
  // The products multiply the padding too, and need channels to fill a vector.
  return shape.groups == 1 && shape.input_channels >= tiles.lanes && phases <= kMaxPhases &&
         pixels / phases <= 1.5 * shape.output_pixels();
}

Convolver PhaseConvolver(KernelSetup& s, const simd::TileFamily& tiles,
                         const ConvolutionShape& shape) {
  const PhaseProducts products(s, tiles, shape);
  return {products, products.scratch_bytes()};
}

}  // namespace runnel::internal
