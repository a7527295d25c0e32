#include "runnel/ops/convolution/direct_convolver.h"

#include <algorithm>
#include <bit>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/convolution/depthwise.h"
#include "runnel/simd/convolution/thin.h"
#include "runnel/simd/cpu/aligned_array.h"
#include "runnel/simd/gemm/runs.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

using simd::Element;

// A direct convolution, and the image that it reads. A depthwise filter with several outputs for
// each channel reads a copy in which the channels are repeated.
class DirectLayer {
 public:
  DirectLayer(Element element, const simd::ConvolutionShape& shape) : element_(element) {
    if (element == Element::kBfloat16 && AsChannelwise(shape) && shape.group_outputs() == 1) {
      plan_ = simd::MakeDepthwise(element, shape);
    }
    if (!simd::IsFloating(element)) return;
    if (simd::IsThin(element, shape)) plan_ = simd::MakeThin(element, shape);
    is_thin_ = plan_ != nullptr;
    const std::optional<simd::ConvolutionShape> channelwise = AsChannelwise(shape);
    if (plan_ != nullptr || !channelwise) return;
    plan_ = simd::MakeDepthwise(element, *channelwise);
    repeats_ = shape.group_outputs();
    inputs_ = shape.batch * shape.height.input * shape.width.input * shape.input_channels;
  }

  explicit operator bool() const { return plan_ != nullptr; }
  const simd::DirectConvolution* operator->() const { return plan_.get(); }

  bool has_lines_as_units() const { return !is_thin_; }
  size_t packed_bytes() const {
    return AlignUp(plan_->packed_size() * SizeOf(plan_->weight_element()));
  }
  size_t copy_bytes() const {
    return repeats_ == 1 ? 0 : MultiplyDims(inputs_, repeats_ * SizeOf(element_));
  }

  // `copy` has room for copy_bytes().
  const void* Image(const KernelContext& c, const void* image, void* copy) const {
    if (repeats_ == 1) return image;
    c.ParallelFor(inputs_, 0.5 * repeats_, [&](size_t begin, size_t end) {
      simd::ForFloating(element_, [&]<typename T>() {
        for (size_t i = begin; i < end; ++i) {
          std::fill_n(static_cast<T*>(copy) + i * repeats_, repeats_,
                      static_cast<const T*>(image)[i]);
        }
      });
    });
    return copy;
  }

 private:
  Element element_;
  std::shared_ptr<const simd::DirectConvolution> plan_;
  bool is_thin_ = false;
  size_t repeats_ = 1;
  size_t inputs_ = 0;
};

// Enough parts for many threads, as long as clearing them and adding them up costs little beside
// making them.
size_t CountParts(const DirectLayer& layer) {
  constexpr size_t kMaxParts = 32;
  const double nanoseconds = layer->units() * layer->unit_nanoseconds();
  const double worth =
      nanoseconds / 32 / (20 + layer.packed_bytes() / simd::Core().bytes_per_nanosecond);
  const size_t most = std::min(layer->units(), kMaxParts);
  return std::bit_floor(static_cast<size_t>(std::clamp<double>(worth, 1, most)));
}

}  // namespace

std::optional<simd::ConvolutionShape> AsChannelwise(simd::ConvolutionShape shape) {
  const simd::ConvolutionAxis& planes = shape.planes;
  if (shape.groups == 1 || shape.group_inputs() != 1 || planes.input != 1 || planes.output != 1 ||
      planes.filter != 1) {
    return std::nullopt;
  }
  shape.groups = shape.input_channels = shape.output_channels;
  return shape;
}

std::optional<Convolver> DirectConvolver(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const Element element = ElementOf(s.output_type(0));
  const DirectLayer layer(ElementOf(s.input_type(0)), shape);
  if (!layer) return std::nullopt;
  const Epilogue epilogue(s.attrs());
  const bool packs = epilogue.has_scale || !layer->takes_plain_filter();
  std::shared_ptr<const simd::AlignedArray> constant;
  if (packs && epilogue.HasConstantWeights(s)) {
    const Tensor* scale = epilogue.ConstantScale(s);
    const std::string key =
        Text("direct filter, ", static_cast<int>(layer->packing()), ", ", shape.output_channels);
    constant = SharedWeights(s, key, {s.constant(1), scale}, layer.packed_bytes(), 1, [&] {
      simd::AlignedArray packed(layer.packed_bytes(), 1);
      layer->Pack(s.constant(1)->data(), DataOrNull(scale), packed.data());
      return packed;
    });
    s.DropInput(1);
  }
  const size_t filter_bytes = packs && constant == nullptr ? layer.packed_bytes() : 0;

  const auto run = [=](const KernelContext& c, const void* input, void* result, void* scratch) {
    const void* image = layer.Image(c, input, static_cast<char*>(scratch) + filter_bytes);
    const void* filter = constant != nullptr ? constant->data() : c.input(1);
    if (filter_bytes > 0) {
      layer->Pack(filter, epilogue.Scale(c), scratch);
      filter = scratch;
    }
    const simd::LayerOutput output = epilogue.Output(c, element, result, shape.output_channels);
    c.ParallelFor(layer->units(), layer->unit_nanoseconds(), [&](size_t begin, size_t end) {
      layer->Convolve(image, filter, {begin, end}, output, ThreadScratch(layer->scratch_bytes()));
    });
  };
  Convolver convolver{run, filter_bytes + layer.copy_bytes()};
  if (convolver.scratch_bytes > 0 || !layer.has_lines_as_units()) return convolver;
  convolver.bands.compute = [=](const KernelContext& c, simd::IndexRange lines) {
    layer->Convolve(c.input(0), constant != nullptr ? constant->data() : c.input(1), lines,
                    epilogue.Output(c, element, c.output(), shape.output_channels),
                    ThreadScratch(layer->scratch_bytes()));
  };
  return convolver;
}

// The units are cut into parts by the shape alone. Each part is summed by itself, and the parts are
// then added in order.
std::optional<FilterGradient> DirectFilterGradient(Element element,
                                                   const simd::ConvolutionShape& shape) {
  const DirectLayer layer(element, shape);
  if (!layer) return std::nullopt;
  const size_t parts = CountParts(layer), part_bytes = layer.packed_bytes();
  const auto run = [=](const KernelContext& c, const void* input, const void* gradient,
                       void* filter, void* scratch) {
    char* const sums = static_cast<char*>(scratch);
    const void* image = layer.Image(c, input, sums + parts * part_bytes);
    const double each = layer->unit_nanoseconds();
    c.ParallelFor(parts, each * layer->units() / parts, [&](size_t part, size_t end) {
      for (; part < end; ++part) {
        WatchedFill(sums + part * part_bytes, part_bytes);
        const simd::IndexRange units = simd::IndexRange{0, layer->units()}.Part(part, parts);
        for (const auto [at, size] : Pieces(units.begin, units.end, each)) {
          layer->AddGradient(image, gradient,
                             {static_cast<size_t>(at), static_cast<size_t>(at + size)},
                             sums + part * part_bytes, ThreadScratch(layer->scratch_bytes()));
        }
      }
    });
    simd::AddRuns(element, {sums + part_bytes, part_bytes / SizeOf(element)}, {sums, 0}, parts - 1,
                  layer->packed_size());
    layer->Unpack(sums, filter);
  };
  return FilterGradient{run, parts * part_bytes + layer.copy_bytes()};
}

}  // namespace runnel::internal
