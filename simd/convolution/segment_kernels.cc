#include "runnel/simd/convolution/segment_kernels.h"

#include <algorithm>

#include "runnel/simd/bfloat16/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/segment_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr size_t kBlock = Segment::kBlockPositions;

// Goes along a run a vector at a time. A ragged last vector is moved left until it is full.
template <size_t kLanes>
class RunCursor {
 public:
  HWY_INLINE explicit RunCursor(const Segment& segment)
      : last_(segment.length - kLanes),
        period_(segment.period),
        phase_step_(kLanes < period_ ? kLanes : kLanes % period_),
        last_phase_(last_ < period_ ? last_ : last_ % period_) {}

  HWY_INLINE bool is_done() const { return next_ >= last_ + kLanes; }
  HWY_INLINE size_t at() const { return std::min(next_, last_); }
  HWY_INLINE size_t phase() const { return next_ < last_ ? phase_ : last_phase_; }
  // The first lanes, which the vector before has covered.
  HWY_INLINE size_t repeated() const { return next_ - at(); }

  HWY_INLINE void Advance() {
    next_ += kLanes;
    phase_ += phase_step_;
    if (phase_ >= period_) phase_ -= period_;
  }

 private:
  size_t last_, period_, phase_step_, last_phase_;
  size_t next_ = 0, phase_ = 0;
};

// Loads each input under a row of taps once, and calls visit(input, tap, position) for its uses.
template <size_t kTaps, size_t kStride, size_t kPositions, typename D, typename Visit>
HWY_INLINE void SlideRow(D d, const void* const* inputs, size_t at, Visit visit) {
  RUNNEL_UNROLLED for (size_t x = 0; x < (kPositions - 1) * kStride + kTaps; ++x) {
    const auto input = hn::LoadU(d, static_cast<const hn::TFromD<D>*>(inputs[x]) + at);
    RUNNEL_UNROLLED for (size_t tap = 0; tap < kTaps; ++tap) {
      const size_t position = (x - tap) / kStride;
      if (tap <= x && (x - tap) % kStride == 0 && position < kPositions) {
        visit(input, tap, position);
      }
    }
  }
}

// Each sum gets its taps in order, whichever way the loops are nested.
template <size_t kTaps, size_t kStride, size_t kPositions, typename D, typename T, typename Vector>
HWY_INLINE void AddRowOfTaps(D d, const void* const* inputs, size_t at, const T* filter,
                             size_t pitch, Vector (&sums)[kPositions]) {
  if constexpr (HWY_TARGET == HWY_AVX2) {
    Vector weights[kTaps];
    RUNNEL_UNROLLED for (size_t tap = 0; tap < kTaps; ++tap) {
      weights[tap] = hn::LoadU(d, filter + tap * pitch);
    }
    SlideRow<kTaps, kStride, kPositions>(
        d, inputs, at, [&](Vector input, size_t tap, size_t i) RUNNEL_VECTOR_LAMBDA {
          Accumulate(input, weights[tap], sums[i]);
        });
  } else {
    // With 32 registers the inputs can all be kept. Then the sums take turns, and no multiply-add
    // follows closely on the one that it waits for.
    constexpr size_t kInputs = (kPositions - 1) * kStride + kTaps;
    Vector row[kInputs];
    RUNNEL_UNROLLED for (size_t x = 0; x < kInputs; ++x) {
      row[x] = hn::LoadU(d, static_cast<const T*>(inputs[x]) + at);
    }
    RUNNEL_UNROLLED for (size_t tap = 0; tap < kTaps; ++tap) {
      const Vector weight = hn::LoadU(d, filter + tap * pitch);
      RUNNEL_UNROLLED for (size_t i = 0; i < kPositions; ++i) {
        Accumulate(row[i * kStride + tap], weight, sums[i]);
      }
    }
  }
}

template <typename D, size_t kTaps, size_t kStride, size_t kPositions>
HWY_INLINE void ConvolveBlock(const Segment& segment, const RunCursor<hn::MaxLanes(D())>& start,
                              const void* all_weights, const LayerOutput& output, size_t first) {
  using T = hn::TFromD<D>;
  using Vector = hn::Vec<D>;
  const D d;
  const size_t pitch = segment.pitch, row_length = segment.row_length, step = output.stride;
  const size_t end = segment.rows * kTaps * pitch;
  for (auto cursor = start; !cursor.is_done(); cursor.Advance()) {
    const size_t at = cursor.at(), corner = first * step + at;
    Vector sums[kPositions];
    const Vector bias = output.bias == nullptr
                            ? hn::Zero(d)
                            : hn::LoadU(d, static_cast<const T*>(output.bias) + cursor.phase());
    RUNNEL_UNROLLED for (Vector& sum : sums) sum = bias;

    const void* const* inputs = segment.table + first * kStride;
    const T* filter = static_cast<const T*>(all_weights) + cursor.phase();
    for (size_t tap_offset = 0; tap_offset < end;
         tap_offset += kTaps * pitch, inputs += row_length) {
      AddRowOfTaps<kTaps, kStride>(d, inputs, at, filter + tap_offset, pitch, sums);
    }

    if (const T* residual = static_cast<const T*>(output.residual)) {
      RUNNEL_UNROLLED for (size_t i = 0; i < kPositions; ++i) {
        sums[i] = hn::Add(sums[i], hn::LoadU(d, residual + corner + i * step));
      }
    }
    if (output.activation.kind == Activation::Kind::kClamp) {
      const Vector low = hn::Set(d, output.activation.min);
      const Vector high = hn::Set(d, output.activation.max);
      RUNNEL_UNROLLED for (Vector& sum : sums) sum = AtMost(AtLeast(sum, low), high);
    }
    T* const results = static_cast<T*>(output.data) + corner;
    RUNNEL_UNROLLED for (size_t i = 0; i < kPositions; ++i) {
      hn::StoreU(sums[i], d, results + i * step);
    }
  }
}

template <typename D, size_t kTaps, size_t kStride>
void Convolve(const Segment& given, const void* weights, const LayerOutput& given_output) {
  // Copies, which no store can be suspected of changing.
  const Segment segment = given;
  const LayerOutput output = given_output;
  const RunCursor<hn::MaxLanes(D())> start(segment);
  size_t first = 0;
  if (segment.positions >= kBlock) {
    // One block that overlaps its neighbour is quicker than three or more single positions.
    for (; first + 2 < segment.positions; first += kBlock) {
      ConvolveBlock<D, kTaps, kStride, kBlock>(segment, start, weights, output,
                                               std::min(first, segment.positions - kBlock));
    }
  }
  for (; first < segment.positions; ++first) {
    ConvolveBlock<D, kTaps, kStride, 1>(segment, start, weights, output, first);
  }
}

// The mirror image of ConvolveBlock: the results' gradients stay in registers, and each row of taps
// is summed over them.
template <typename D, size_t kTaps, size_t kStride, size_t kPositions>
HWY_INLINE void AddBlockGradient(const Segment& segment, const RunCursor<hn::MaxLanes(D())>& start,
                                 const void* gradient, size_t step, void* all_sums, size_t first) {
  using T = hn::TFromD<D>;
  using Vector = hn::Vec<D>;
  const D d;
  const size_t pitch = segment.pitch, rows = segment.rows, row_length = segment.row_length;
  for (auto cursor = start; !cursor.is_done(); cursor.Advance()) {
    const size_t at = cursor.at();
    const auto is_repeated = hn::FirstN(d, cursor.repeated());
    Vector gradients[kPositions];
    RUNNEL_UNROLLED for (size_t i = 0; i < kPositions; ++i) {
      gradients[i] = hn::LoadU(d, static_cast<const T*>(gradient) + (first + i) * step + at);
    }
    const void* const* inputs = segment.table + first * kStride;
    for (size_t row = 0; row < rows; ++row, inputs += row_length) {
      Vector sums[kTaps];
      RUNNEL_UNROLLED for (Vector& sum : sums) sum = hn::Zero(d);
      SlideRow<kTaps, kStride, kPositions>(
          d, inputs, at, [&](Vector input, size_t tap, size_t i) RUNNEL_VECTOR_LAMBDA {
            Accumulate(input, gradients[i], sums[tap]);
          });
      T* const totals = static_cast<T*>(all_sums) + row * kTaps * pitch + cursor.phase();
      RUNNEL_UNROLLED for (size_t tap = 0; tap < kTaps; ++tap) {
        const Vector total = hn::LoadU(d, totals + tap * pitch);
        hn::StoreU(hn::IfThenElse(is_repeated, total, total + sums[tap]), d, totals + tap * pitch);
      }
    }
  }
}

template <typename D, size_t kTaps, size_t kStride>
void AddGradient(const Segment& given, const void* gradient, size_t step, void* sums) {
  const Segment segment = given;
  const RunCursor<hn::MaxLanes(D())> start(segment);
  size_t first = 0;
  for (; first + kBlock <= segment.positions; first += kBlock) {
    AddBlockGradient<D, kTaps, kStride, kBlock>(segment, start, gradient, step, sums, first);
  }
  for (; first < segment.positions; ++first) {
    AddBlockGradient<D, kTaps, kStride, 1>(segment, start, gradient, step, sums, first);
  }
}

template <typename D, size_t kTaps, size_t kStride>
constexpr SegmentKernel kKernel = {kTaps, kStride, &Convolve<D, kTaps, kStride>,
                                   &AddGradient<D, kTaps, kStride>};

template <typename T>
SegmentKernel KernelOf([[maybe_unused]] const ConvolutionAxis& axis,
                       [[maybe_unused]] size_t length) {
  using D = hn::ScalableTag<T>;
#if HWY_TARGET != HWY_SCALAR
  // A run too short for a whole vector may still fill a part of one.
  if (length < hn::Lanes(D())) {
    if (length >= 4) return kKernel<hn::CappedTag<T, 4>, 1, 1>;
    return kKernel<hn::CappedTag<T, 1>, 1, 1>;
  }
  static constexpr SegmentKernel kKernels[] = {kKernel<D, 7, 1>, kKernel<D, 5, 1>, kKernel<D, 5, 2>,
                                               kKernel<D, 3, 1>, kKernel<D, 3, 2>};
  for (const SegmentKernel& kernel : kKernels) {
    if (kernel.Suits(axis)) return kernel;
  }
#endif
  return kKernel<D, 1, 1>;
}

SegmentKernel ChooseKernel(Element element, const ConvolutionAxis& axis, size_t length) {
  return (element == Element::kFloat ? KernelOf<float> : KernelOf<double>)(axis, length);
}

size_t CountLanes(Element element) {
  return element == Element::kFloat ? hn::Lanes(hn::ScalableTag<float>())
                                    : hn::Lanes(hn::ScalableTag<double>());
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(ChooseKernel);
HWY_EXPORT(CountLanes);

SegmentKernel SegmentKernel::For(Element element, const ConvolutionAxis& axis, size_t length) {
  if (element == Element::kBfloat16) return Bfloat16Kernels::Best().depthwise(axis);
  return HWY_DYNAMIC_DISPATCH(ChooseKernel)(element, axis, length);
}

size_t SegmentKernel::Lanes(Element element) { return HWY_DYNAMIC_DISPATCH(CountLanes)(element); }

}  // namespace runnel::internal::simd
#endif
