// Convolutions of floats and doubles that are no matrix product worth the name, because few
// channels meet in a sum or few come out. depthwise.h and thin.h make the two kinds.
#pragma once

#include <cstddef>

#include "runnel/simd/convolution/segment_kernels.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal::simd {

// The output falls into units that follow from the shape alone, and may be done concurrently. It is
// made for the SIMD target of the moment. Immutable, and safe to use from many threads.
class DirectConvolution {
 public:
  virtual ~DirectConvolution() = default;

  size_t units() const { return units_; }
  double unit_nanoseconds() const { return unit_nanoseconds_; }
  // What each thread needs, aligned to 64.
  size_t scratch_bytes() const { return scratch_bytes_; }
  // The elements of the packed filter.
  size_t packed_size() const { return packed_size_; }
  Element weight_element() const {
    return element_ == Element::kBfloat16 ? Element::kFloat : element_;
  }
  // Plans with the same packing and output channels pack a filter alike.
  enum class Packing { kPlain, kByColumns, kByRows };
  Packing packing() const { return packing_; }
  // Whether a filter with no scale can serve as the packed one.
  bool takes_plain_filter() const { return packing_ == Packing::kPlain; }

  // If `scale` is not null, it multiplies the weights of each output channel.
  virtual void Pack(const void* filter, const void* scale, void* packed) const = 0;
  // The transpose of Pack: it adds up the copies of each weight.
  virtual void Unpack(const void* packed, void* filter) const = 0;

  // `output` is that of the whole layer, and its residual must lie elsewhere.
  void Convolve(const void* image, const void* packed, IndexRange units, const LayerOutput& output,
                void* scratch) const {
    Run(image, units, {.weights = packed, .output = output}, scratch);
  }
  // Given the gradient for the output, adds that for the packed filter to `sums`. The order of the
  // terms depends on `units`.
  void AddGradient(const void* image, const void* gradient, IndexRange units, void* sums,
                   void* scratch) const {
    Run(image, units, {.output = {element_}, .gradient = gradient, .sums = sums}, scratch);
  }

 protected:
  // What one of those two does with each segment.
  struct Job {
    // The segment's results begin at element `first` of the output, and lie `step` apart.
    void Do(const SegmentKernel& kernel, const Segment& segment, size_t first, size_t step) const {
      const Element element = output.element;
      if (sums != nullptr) {
        return kernel.add_gradient(segment, Advance(element, gradient, first), step, sums);
      }
      const LayerOutput part{element,
                             Advance(element, output.data, first),
                             step,
                             output.bias,
                             AdvanceOptional(element, output.residual, first),
                             output.activation};
      kernel.convolve(segment, weights, part);
      part.ActivateUnlessClamp(segment.positions, segment.length);
    }

    const void* weights = nullptr;
    LayerOutput output;
    const void* gradient = nullptr;
    void* sums = nullptr;
  };

  explicit DirectConvolution(Element element) : element_(element) {}

  virtual void Run(const void* image, IndexRange units, const Job& job, void* scratch) const = 0;

  // Each multiply-add needs a load of its own about half the time, so it is slower than a
  // product's.
  double MultiplyAddNanoseconds() const {
    return 1.5 * 2 / Core().flops_per_nanosecond * SizeOf(weight_element()) / sizeof(float);
  }

  Element element_;
  size_t units_ = 0;
  double unit_nanoseconds_ = 0;
  size_t scratch_bytes_ = 0;
  size_t packed_size_ = 0;
  Packing packing_ = Packing::kPlain;
};

}  // namespace runnel::internal::simd
