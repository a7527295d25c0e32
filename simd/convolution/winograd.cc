#include "runnel/simd/convolution/winograd.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/convolution/winograd_transforms.h"
#include "runnel/simd/cpu/thread_memory.h"
#include "runnel/simd/gemm/address_lists.h"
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

// Finds the pixels under a tile. `zeros` stands for those in the padding.
void LocatePatch(const Winograd& plan, const Winograd::Tile& tile, const void* image,
                 const void* zeros, const void** pixels) {
  const ConvolutionAxis planes = plan.shape().planes, height = plan.shape().height,
                        width = plan.shape().width;
  const size_t bytes = plan.shape().input_channels * SizeOf(plan.element());
  const size_t lines = plan.form().patch_rows == 1 ? height.filter : plan.form().patch_rows;
  const size_t columns = plan.form().patch_columns;
  const size_t left = tile.x.first - width.padding, right = left + (columns - 1) * width.dilation;
  for (size_t tap = 0; tap < planes.filter; ++tap) {
    const size_t z = planes.Position(tile.plane, tap);
    for (size_t line = 0; line < lines; ++line, pixels += columns) {
      const size_t y = height.Position(tile.y.first, line);
      const size_t readable = z < planes.input && y < height.input ? width.input : 0;
      const size_t first = ((tile.image * planes.input + z) * height.input + y) * width.input;
      const auto at = [&](size_t x) {
        return static_cast<const char*>(image) + (first + x) * bytes;
      };
      if (left < readable && right < readable) {
        ListEvenly(at(left), width.dilation * bytes, columns, pixels);
        continue;
      }
      for (size_t j = 0, x = left; j < columns; ++j, x += width.dilation) {
        pixels[j] = x < readable ? at(x) : zeros;
      }
    }
  }
}

// Whether no window of a tile is too small beside its patch, whose pixels have these `squares`.
template <typename T>
bool IsEven(const Winograd::Form& form, const Winograd::Tile& tile, const double* squares) {
  const size_t wide = form.patch_columns;
  const double patch = std::accumulate(squares, squares + form.patch_rows * wide, 0.0);
  for (size_t y = 0; y < tile.y.count; ++y) {
    for (size_t x = 0; x < tile.x.count; ++x) {
      double window = 0;
      for (size_t i = 0; i <= form.patch_rows - form.rows; ++i) {
        const double* const line = squares + (y + i) * wide + x;
        window += std::accumulate(line, line + wide - form.columns + 1, 0.0);
      }
      if (!IsWithinSpread<T>(patch, window)) return false;
    }
  }
  return true;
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

void Winograd::GatherTap(const void* filter, size_t tap, void* matrix) const {
  const size_t count = shape_.taps() / slices();
  const size_t size = shape_.input_channels * shape_.output_channels;
  for (size_t slice = 0; slice < slices(); ++slice) {
    std::memcpy(Advance(element_, matrix, slice * size),
                Advance(element_, filter, (slice * count + tap) * size), size * SizeOf(element_));
  }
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
      GatherTap(filter, tap, gathered.data());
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

// Rounding must come last, so the taps are transformed before they are packed.
PackedMatrices Winograd::TransformAndRoundFilter(const TileFamily& tiles, const void* filter,
                                                 const void* scale) const {
  constexpr size_t kLine = TileFamily::kMaxVectorBytes / sizeof(float);
  const size_t outputs = shape_.output_channels, count = shape_.taps() / slices();
  const size_t size = CeilDiv(depth() * outputs, kLine) * kLine;
  AlignedArray taps(count * size, sizeof(float)), transformed(points() * size, sizeof(float));
  for (size_t tap = 0; tap < count; ++tap) {
    std::fill_n(taps.data<float>() + (tap + 1) * size - kLine, kLine, 0.0f);
    GatherTap(filter, tap, taps.data<float>() + tap * size);
  }
  WinogradTransforms::For(element_, form_).filter(taps.data(), size, transformed.data());
  PackedMatrices packed(points(), {tiles, 1, depth()}, {tiles, outputs});
  for (size_t p = 0; p < points(); ++p) {
    packed.Pack(p,
                {.data = transformed.data<float>() + p * size, .stride = outputs, .is_float = true},
                scale);
  }
  return packed;
}

void Winograd::TransformInput(const void* image, IndexRange tiles, void* points,
                              size_t point_stride, bool* uneven) const {
  const WinogradTransforms transforms = WinogradTransforms::For(element_, form_);
  const auto is_even = ForFloating(element_, []<typename T>() { return &IsEven<T>; });
  const void* const zeros = ThreadZeros(shape_.input_channels * SizeOf(element_) / sizeof(float));
  WinogradPatch patch;
  patch.slices = slices();
  patch.channels = shape_.input_channels;
  Tile at = tile(tiles.begin);
  for (size_t i = 0; i < tiles.size(); ++i, Next(at)) {
    LocatePatch(*this, at, image, zeros, patch.pixels);
    uneven[i] = false;
    if (transforms.input(patch, Advance(element_, points, i * depth()), point_stride)) continue;
    double squares[WinogradPatch::kMaxPixels];
    transforms.squares(patch, squares);
    uneven[i] = !is_even(form(), at, squares);
  }
}

void Winograd::TransformOutput(const void* points, size_t point_stride, IndexRange tiles,
                               const LayerOutput& output) const {
  const auto restore = WinogradTransforms::For(element_, form_).output;
  const size_t channels = shape_.output_channels;
  const size_t line_stride = down_.step * across_.output * output.stride;
  const auto line = [&](const Tile& of, size_t row) {
    LayerOutput part = output.From(Pixel(of, row, 0), 0);
    part.stride *= across_.step;
    return part;
  };
  Tile at = tile(tiles.begin);
  for (size_t i = 0; i < tiles.size(); ++i, Next(at)) {
    restore(Advance(element_, points, i * channels), point_stride, channels, at.y.count, at.x.count,
            line_stride, line(at, 0));
    for (size_t y = 0; y < at.y.count && !output.only_clamps(); ++y) {
      line(at, y).ActivateUnlessClamp(at.x.count, channels);
    }
  }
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
