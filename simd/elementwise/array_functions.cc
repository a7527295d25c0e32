#include "runnel/simd/elementwise/array_functions.h"

#include <initializer_list>

namespace runnel::internal::simd {

ArrayFunction FindArrayFunction(Function function, Lane lane) {
  if (lane == Lane::kComplex64 || lane == Lane::kComplex128 || function == Function::kComplex) {
    return FindComplexFunction(function, lane);
  }
  for (const auto find : {FindCircularFunction, FindPowerOrGamma, FindDivision}) {
    if (const ArrayFunction found = find(function, lane); found.run != nullptr) return found;
  }
  return {};
}

}  // namespace runnel::internal::simd
