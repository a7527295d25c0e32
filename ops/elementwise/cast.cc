// Conversion between element types.
#include "runnel/simd/elementwise/cast.h"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"
#include "runnel/ops/kernel/narrow_floats.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

// Clears the bits that a float with `kDigits` of precision lacks, so narrowing has none to round.
template <int kDigits, typename T>
T Truncated(T x) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr Bits kKept = ~Bits{0} << (std::numeric_limits<T>::digits - kDigits);
  return std::isnan(x) ? x : std::bit_cast<T>(std::bit_cast<Bits>(x) & kKept);
}

template <typename T, int kDigits>
void TruncateRun(const void* const* inputs, void* output, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    static_cast<T*>(output)[i] = Truncated<kDigits>(static_cast<const T*>(inputs[0])[i]);
  }
}

// Cuts a float or a real part. Null if the cast drops no digits of one. As in TensorFlow, only a
// float is cut on its way to bfloat16.
simd::Loop Truncation(DataType from, DataType to) {
  if (to == DT_BFLOAT16) return from == DT_FLOAT ? TruncateRun<float, 8> : nullptr;
  if (PartType(from) != DT_FLOAT && PartType(from) != DT_DOUBLE) return nullptr;
  const bool is_float = PartType(from) == DT_FLOAT;
  if (to == DT_HALF) return is_float ? TruncateRun<float, 11> : TruncateRun<double, 11>;
  return !is_float && (to == DT_FLOAT || to == DT_COMPLEX64) ? TruncateRun<double, 24> : nullptr;
}

// The real type that a value is converted as.
DataType Arithmetic(DataType type) { return Widened(PartType(type)); }

FormulaTerm Conversion(simd::Loop loop, DataType to) {
  return {.type = to, .loop = loop, .cost = 2};
}

// From a narrow float or a complex number to its Arithmetic type, and back.
FormulaTerm ToArithmetic(DataType from) {
  if (IsNarrowFloat(from)) {
    return {.type = DT_FLOAT, .operation = {from == DT_HALF ? kFromHalf : kFromBfloat16}};
  }
  const TypedLoops real = Cheap<ComplexTypes>([](auto z) { return z.real(); });
  return ArrayTerm(simd::Function::kReal, from, PartType(from), real.Find(from));
}
FormulaTerm FromArithmetic(DataType to) {
  if (IsNarrowFloat(to)) return {.type = to, .operation = {to == DT_HALF ? kToHalf : kToBfloat16}};
  return Conversion(Cheap<FloatTypes>([](auto x) { return std::complex(x); }).Find(PartType(to)),
                    to);
}

FormulaTerm BetweenComplexTypes(DataType from, DataType to, bool truncates) {
  const simd::Loop cast = simd::FindCast(RealLaneOf(PartType(from)), RealLaneOf(PartType(to)));
  const auto loop = [cast, cuts = truncates && to == DT_COMPLEX64](const void* const* inputs,
                                                                   void* output, size_t count) {
    if (!cuts) return cast(inputs, output, 2 * count);
    for (size_t i = 0; i < 2 * count; ++i) {
      static_cast<float*>(output)[i] =
          static_cast<float>(Truncated<24>(static_cast<const double*>(inputs[0])[i]));
    }
  };
  return {.type = to, .loop = loop, .cost = 4};
}

// The conversions that lead from one type to the other; none if the bits stay the same.
Formula CastFormula(const FormulaRequest& request) {
  const DataType from = request.type;
  const DataType to = request.result;
  const std::optional<simd::Lane> source = LaneOf(Arithmetic(from));
  const std::optional<simd::Lane> target = LaneOf(Arithmetic(to));
  Formula formula;
  if (from == to || !source || !target) return formula;
  const auto then = [&](FormulaTerm term) {
    term.operands = {static_cast<int>(formula.size())};
    formula.push_back(std::move(term));
  };
  if (DataTypeIsComplex(from) && DataTypeIsComplex(to)) {
    then(BetweenComplexTypes(from, to, request.attrs["Truncate"].Bool()));
    return formula;
  }
  if (from != Arithmetic(from)) then(ToArithmetic(from));
  if (const simd::Loop truncation = Truncation(from, to);
      truncation != nullptr && request.attrs["Truncate"].Bool()) {
    then(Conversion(truncation, Arithmetic(from)));
  }
  if (to == DT_BOOL) {
    then(Conversion(simd::FindCastToBool(*source), to));
  } else if (source != target) {
    then(Conversion(simd::FindCast(*source, *target), Arithmetic(to)));
  }
  if (to != Arithmetic(to)) then(FromArithmetic(to));
  return formula;
}

absl::StatusOr<Kernel> MakeCast(KernelSetup& setup) {
  const Formula formula =
      CastFormula({setup.attrs(), 1, setup.input_type(0), setup.output_type(0), nullptr});
  if (!formula.empty()) return FormulaKernel(setup, formula);
  setup.ViewOutput(0, 0);
  return Kernel();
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
  OpBuilder op = registry.Define("Cast");
  SetRule(op, {CastFormula})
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
