#include "runnel/simd/gemm/layer_output.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/layer_output.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

template <typename T>
void FinishRows(const LayerOutput& output, const void* sums, size_t sums_stride, const void* scale,
                size_t rows, size_t columns) {
  constexpr size_t kLanes = FirstLanes<T>::kLanes;
  const hn::ScalableTag<T> d;
  const auto* const bias = static_cast<const T*>(output.bias);
  const auto* const residual = static_cast<const T*>(output.residual);
  const Activation activation = output.activation;
  const size_t stride = output.stride;
  T* const data = static_cast<T*>(output.data);
  for (size_t j = 0; j < columns; j += kLanes) {
    const FirstLanes<T> lanes(std::min(kLanes, columns - j));
    for (size_t i = 0; i < rows; ++i) {
      auto x = lanes.Read(static_cast<const T*>(sums) + i * sums_stride + j);
      if constexpr (std::is_floating_point_v<T>) {
        if (scale != nullptr) x = hn::Mul(x, lanes.Read(static_cast<const T*>(scale) + j));
        if (bias != nullptr) x = hn::Add(x, lanes.Read(bias + j));
        if (residual != nullptr) x = hn::Add(x, lanes.Read(residual + i * stride + j));
        x = AtMost(AtLeast(x, hn::Set(d, activation.min)), hn::Set(d, activation.max));
      }
      lanes.Write(x, data + i * stride + j);
    }
  }
}

auto FinishLoop(Element element) {
  return ForSum(element, []<typename T>() { return &FinishRows<T>; });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(FinishLoop);

void LayerOutput::ActivateUnlessClamp(size_t rows, size_t columns) const {
  if (only_clamps()) return;
  ForFloating(element, [&]<typename T>() {
    if (columns == stride) return Activate(activation, static_cast<T*>(data), rows * columns);
    Activate(activation, static_cast<T*>(data), columns, rows, stride);
  });
}

void LayerOutput::Finish(const void* sums, size_t sums_stride, const void* scale, size_t rows,
                         size_t columns) const {
  if (sums == data && scale == nullptr && is_plain()) return;
  HWY_DYNAMIC_DISPATCH(FinishLoop)(element)(*this, sums, sums_stride, scale, rows, columns);
  ActivateUnlessClamp(rows, columns);
}

}  // namespace runnel::internal::simd
#endif
