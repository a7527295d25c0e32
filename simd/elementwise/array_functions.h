#pragma once

#include <cstddef>
#include <string_view>

// Vector code for the mathematical functions that the interpreter lacks, mostly from Highway.

namespace runnel::internal::simd {

// Computes `count` results from an array for each argument. `output` may be one of the inputs.
using ScalarLoop = void (*)(const void* const* inputs, void* output, size_t count);

// The same with vectors. Approximations hold for ordinary arguments only, so the others, such as
// NaN, a pole or a huge angle, go one by one to `edges`, which must compute the same function.
using ArrayFunction = void (*)(const void* const* inputs, void* output, size_t count,
                               ScalarLoop edges);

// The function with this name, such as "Atan2", on floats or on doubles. Null if there is none.
ArrayFunction FindFloatFunction(std::string_view name);
ArrayFunction FindDoubleFunction(std::string_view name);

}  // namespace runnel::internal::simd
