#include "runnel/simd/convolution/winograd.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/convolution/winograd_transforms.h"
#include "runnel/simd/gemm/gemv.h"

namespace runnel::internal::simd {
namespace {

// Not finite if an element is not, or if the squares overflow.
double Norm(Element element, const void* values, size_t count) {
  return ForFloating(element, [&]<typename T>() {
    T squares;
    MultiplyVector(element, values, {values, count, true}, count, {0, 1}, &squares);
    return std::sqrt(double{squares});
  });
}

}  // namespace

std::vector<size_t> Winograd::FormsFor(Element element, const ConvolutionShape& shape) {
  std::vector<size_t> forms;
  if (!IsFloating(element) || shape.groups != 1 ||
      std::min(shape.input_channels, shape.output_channels) < RealTiles(element).lanes) {
    return forms;
  }
  const auto fits = [](const ConvolutionAxis& axis, size_t side, size_t patch) {
    return axis.stride == 1 && axis.filter == patch - side + 1;
  };
  for (size_t i = 0; i < std::size(kForms); ++i) {
    const Form& form = kForms[i];
    // Transforming both axes saves more, where the filter allows it.
    const bool suits =
        form.patch_rows == 1 ? forms.empty() : fits(shape.height, form.rows, form.patch_rows);
    if (suits && fits(shape.width, form.columns, form.patch_columns) &&
        Winograd(element, shape, i).slices() <= kMaxSlices) {
      forms.push_back(i);
    }
  }
  return forms;
}

Winograd::Axis::Axis(size_t output, size_t side, size_t dilation)
    : output(output),
      side(side),
      step(side == 1 ? 1 : dilation),
      tiles(output / step / side * step +
            std::min(step, output - output / step / side * step * side)) {}

Winograd::Place::Place(const Axis& axis, size_t index)
    : first(index / axis.step * axis.step * axis.side + index % axis.step),
      count(std::min(axis.side, CeilDiv(axis.output - first, axis.step))),
      phase(index % axis.step) {}

Winograd::Winograd(Element element, const ConvolutionShape& shape, size_t form)
    : element_(element),
      shape_(shape),
      form_(form),
      down_(shape.height.output, kForms[form].rows, shape.height.dilation),
      across_(shape.width.output, kForms[form].columns, shape.width.dilation) {}

Winograd::Tile Winograd::tile(size_t index) const {
  const size_t line = index / across_.tiles, plane = line / down_.tiles;
  return {plane / shape_.planes.output, plane % shape_.planes.output,
          Place(down_, line % down_.tiles), Place(across_, index % across_.tiles)};
}

// An even patch of floats has a norm below 2e19, and the transforms and sums gain less than 1e7.
bool Winograd::SuitsFilter(const void* filter, const void* scale) const {
  const size_t outputs = shape_.output_channels;
  return Norm(element_, filter, shape_.taps() * shape_.input_channels * outputs) *
             (scale == nullptr ? 1 : Norm(element_, scale, outputs)) <
         1e12;
}

// Packing only moves and scales elements, so the packed taps can be transformed as flat arrays.
PackedMatrices Winograd::TransformFilter(const void* filter, const void* scale) const {
  const TileFamily& family = RealTiles(element_);
  const DepthBlocks blocks(family, 1, depth());
  const Panels panels(family, shape_.output_channels);
  const size_t count = shape_.taps() / slices();
  const size_t tap_size = shape_.input_channels * shape_.output_channels;
  PackedMatrices taps(count, blocks, panels);
  AlignedArray gathered(slices() == 1 ? 0 : slices() * tap_size, SizeOf(element_));
  for (size_t tap = 0; tap < count; ++tap) {
    const void* matrix = Advance(element_, filter, tap * tap_size);
    if (slices() > 1) {
      for (size_t slice = 0; slice < slices(); ++slice) {
        std::memcpy(Advance(element_, gathered.data(), slice * tap_size),
                    Advance(element_, matrix, slice * count * tap_size),
                    tap_size * SizeOf(element_));
      }
      matrix = gathered.data();
    }
    taps.Pack(tap, {matrix, shape_.output_channels}, scale);
  }
  PackedMatrices transformed(points(), blocks, panels);
  WinogradTransforms::For(element_, form_)
      .filter(taps.panel(0, blocks[0], 0), depth() * panels.packed_width(),
              transformed.panel(0, blocks[0], 0));
  return transformed;
}

void Winograd::TransformInput(const void* image, IndexRange tiles, void* points,
                              size_t point_stride, bool* uneven) const {
  WinogradTransforms::For(element_, form_).input(*this, image, tiles, points, point_stride, uneven);
}

void Winograd::TransformOutput(const void* points, size_t point_stride, IndexRange tiles,
                               const LayerOutput& output) const {
  WinogradTransforms::For(element_, form_).output(*this, points, point_stride, tiles, output);
}

void Winograd::RedoUneven(const void* image, const void* filter, const void* scale,
                          IndexRange tiles, const bool* uneven, void* staging,
                          const LayerOutput& output) const {
  // Tiles go together, since each call packs the filter.
  size_t pixels[240];
  size_t count = 0;
  const auto flush = [&] {
    ConvolvePixels(shape_, image, filter, scale, {pixels, std::exchange(count, 0)}, staging,
                   output);
  };
  for (size_t i = 0; i < tiles.size(); ++i) {
    if (!uneven[i]) continue;
    if (count + form().rows * form().columns > std::size(pixels)) flush();
    const Tile at = tile(tiles.begin + i);
    for (size_t y = 0; y < at.y.count; ++y) {
      for (size_t x = 0; x < at.x.count; ++x) pixels[count++] = Pixel(at, y, x);
    }
  }
  if (count > 0) flush();
}

}  // namespace runnel::internal::simd
