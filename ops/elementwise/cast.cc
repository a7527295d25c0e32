// Conversion between element types.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"
#include "runnel/ops/kernel/narrow_floats.h"
#include "runnel/simd/elementwise/convert.h"

namespace runnel::internal {
namespace {

template <typename To, typename From>
To Convert(From x) {
  if constexpr (std::is_same_v<From, complex64>) {
    return Convert<To>(x.real());
  } else if constexpr (std::is_same_v<To, complex64>) {
    return To(static_cast<float>(x));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    // Both limits are exact in a float, being zero or powers of two.
    using Limits = std::numeric_limits<To>;
    constexpr From kLowest = Limits::min();
    constexpr From kTooHigh = From(uint64_t{1} << (Limits::digits - 1)) * 2;
    if (x >= kTooHigh) return Limits::max();
    return std::isnan(x) ? To() : static_cast<To>(std::max(x, kLowest));
  } else {
    return static_cast<To>(x);
  }
}

template <typename To, typename From>
void ConvertRun(const void* const* inputs, void* output, size_t count) {
  const From* input = static_cast<const From*>(inputs[0]);
  // Only conversions to and from float are common enough to earn a vector loop.
  constexpr bool kIsCommon = std::is_same_v<To, float> || std::is_same_v<From, float>;
  Generate<kIsCommon ? Cost::kCheap : Cost::kCostly>(
      static_cast<To*>(output), count, [=](size_t i) { return Convert<To>(input[i]); });
}

template <typename To, typename From, void (*kConvert)(const From*, To*, size_t)>
void VectorRun(const void* const* inputs, void* output, size_t count) {
  kConvert(static_cast<const From*>(inputs[0]), static_cast<To*>(output), count);
}

// Clears the bits that a float with `kDigits` of precision lacks, so narrowing has none to round.
template <typename T, int kDigits>
void TruncateRun(const void* const* inputs, void* output, size_t count) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr Bits kKept = ~Bits{0} << (std::numeric_limits<T>::digits - kDigits);
  for (size_t i = 0; i < count; ++i) {
    const T x = static_cast<const T*>(inputs[0])[i];
    static_cast<T*>(output)[i] =
        std::isnan(x) ? x : std::bit_cast<T>(std::bit_cast<Bits>(x) & kKept);
  }
}

// Null if the cast drops no digits of a float.
RunFunction Truncation(DataType from, DataType to) {
  if (from != DT_FLOAT && from != DT_DOUBLE) return nullptr;
  const bool is_float = from == DT_FLOAT;
  if (to == DT_HALF) return is_float ? TruncateRun<float, 11> : TruncateRun<double, 11>;
  if (to == DT_BFLOAT16) return is_float ? TruncateRun<float, 8> : TruncateRun<double, 8>;
  return !is_float && (to == DT_FLOAT || to == DT_COMPLEX64) ? TruncateRun<double, 24> : nullptr;
}

// The type that a value is converted as.
DataType Arithmetic(DataType type) {
  if (type == DT_QINT8) return DT_INT8;
  return type == DT_QUINT8 ? DT_UINT8 : Widened(type);
}

// The conversions that lead from one type to another; none if the bits stay the same.
std::vector<RunFunction> Stages(DataType from, DataType to, bool truncate) {
  std::vector<RunFunction> stages;
  if (from == to) return stages;
  if (const RunFunction truncation = Truncation(from, to); truncate && truncation != nullptr) {
    stages.push_back(truncation);
  }
  if (from == DT_HALF) stages.push_back(VectorRun<float, uint16_t, simd::HalfToFloat>);
  if (from == DT_BFLOAT16) stages.push_back(VectorRun<float, uint16_t, simd::Bfloat16ToFloat>);
  const DataType source = from == DT_BOOL ? DT_UINT8 : Arithmetic(from);
  if (source != Arithmetic(to)) {
    stages.push_back(ForType(NumberTypes(), source, [to]<typename From>() {
      return ForType(NumberTypes::With<bool>(), Arithmetic(to),
                     []<typename To>() { return &ConvertRun<To, From>; });
    }));
  }
  if (to == DT_HALF) stages.push_back(VectorRun<uint16_t, float, simd::FloatToHalf>);
  if (to == DT_BFLOAT16) stages.push_back(VectorRun<uint16_t, float, simd::FloatToBfloat16>);
  return stages;
}

absl::StatusOr<Kernel> MakeCast(KernelSetup& setup) {
  const DataType from = setup.input_type(0);
  const DataType to = setup.output_type(0);
  std::vector<RunFunction> stages = Stages(from, to, setup.attr("Truncate").Bool());
  if (stages.empty()) {
    setup.ViewOutput(0, 0);
    return Kernel();
  }
  Traversal traversal(setup, {});
  if (stages.size() == 1) return std::move(traversal).Bind(stages[0]);
  return std::move(traversal).Bind([=](const void* const* inputs, void* output, size_t count) {
    // Two blocks of the widest elements take a quarter of an L1 cache.
    constexpr size_t kBlock = 512;
    alignas(64) std::byte blocks[2][kBlock * sizeof(double)];
    for (size_t at = 0; at < count; at += kBlock) {
      const void* source = static_cast<const char*>(inputs[0]) + at * ElementBytes(from);
      for (size_t i = 0; i < stages.size(); ++i) {
        void* destination = blocks[i % 2];
        if (i + 1 == stages.size())
          destination = static_cast<char*>(output) + at * ElementBytes(to);
        stages[i](&source, destination, std::min(kBlock, count - at));
        source = destination;
      }
    }
  });
}

absl::Status CastShape(ShapeContext& c) {
  const DataType from = c.input_type(0);
  const DataType to = c.output_type(0);
  if (from != to && (DataTypeSize(from) == 0 || DataTypeSize(to) == 0)) {
    return InvalidArgument("cannot cast ", from, " to ", to);
  }
  return UnchangedShape(c);
}

}  // namespace

void RegisterCastOp(OpRegistry& registry) {
  registry.Define("Cast")
      .Doc("Converts each element to another type.")
      .Input("x: SrcT")
      .Output("y: DstT")
      .Attr("SrcT: type")
      .Attr("DstT: type")
      .Attr("Truncate: bool = false")
      .Shape(CastShape)
      .Kernel(MakeCast);
}

}  // namespace runnel::internal
