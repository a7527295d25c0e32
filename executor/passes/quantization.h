// Reading and writing the spelling of quantisation in standard ops:
//
//   dequantise(q) = Mul(Sub(Cast(q, float), zero), scale)
//   quantise(x)   = Cast(ClipByValue(AddV2(Round(RealDiv(x, scale)), zero), low, high), type)
//
// The Sub and the AddV2 may be absent. Only codes of int8 and uint8 are recognised.
#pragma once

#include <optional>
#include <vector>

#include "runnel/executor/passes/rewriter.h"
#include "runnel/simd/elementwise/activation.h"

namespace runnel::internal {

inline bool IsByte(DataType type) { return type == DT_INT8 || type == DT_UINT8; }

// The numbers (code - zero) * scale, for the codes from `low` to `high`. The scale is positive.
struct Grid {
  DataType type;
  float scale;
  float zero;
  float low;
  float high;
};

// A tensor on one side of a conversion, with one grid for all its elements.
struct Coded {
  // The codes of which `value` is the dequantise.
  static std::optional<Coded> Dequantized(const Endpoint& value);
  // The floats of which `value` is the quantise.
  static std::optional<Coded> Quantized(const Endpoint& value);
  // The floats that a FakeQuant op of up to 8 bits, with a constant range, rounds to give `value`.
  static std::optional<Coded> FakeQuantized(const Endpoint& value);

  Endpoint input;
  Grid grid;
};

// Hides a FakeQuant op from all the functions here, so that it runs as it is written.
void KeepInFloat(Node& fake_quant);

// The value before the last few ops that only select its elements, or pad them with zeros.
Endpoint BeforeMoves(Endpoint value);

// The grid on which `value` lies, because it is a dequantise or a FakeQuant op, or has been moved
// from one. Quantising to that grid loses nothing but NaN: see nan_fallbacks.h.
std::optional<Grid> GridOf(Endpoint value);

// Whether each element of the node's output is an element of its input 0, whatever the type. If the
// input is mapped by a function that never decreases, so is the output.
bool OnlySelects(const Node& node);

// The one node that reads `value`, if it has one output and may absorb the value's node; or null.
Node* OnlyReader(const Rewriter& rewriter, const Endpoint& value);

// The codes that are left after a clamp, or no activation, and then a quantise.
simd::Activation ClampToCodes(const simd::Activation& clamp, const Grid& grid);

Endpoint Quantize(Rewriter& rewriter, const Node& like, const Endpoint& value, const Grid& grid);
Endpoint Dequantize(Rewriter& rewriter, const Node& like, const Endpoint& codes, const Grid& grid);

// The weights of a product or a convolution of any kind, if they are the dequantise of a constant
// whose scale and zero point depend only on the output channel.
struct CodedWeights {
  static std::optional<CodedWeights> Of(const Node& layer);

  Endpoint codes;
  std::vector<float> scales;  // These have an element for each output channel.
  std::vector<int64_t> zeros;
};

// Whether the node is a layer with many CodedWeights of int8 that have no zero point, and its input
// was not quantised in any width.
bool HasOnlyWeightsCoded(const Node& layer);

// Whether the node is a layer that would multiply in 8 bits if it had such weights.
bool TakesCodes(const Node& layer);

// Whether the node casts constant bytes, or fake-quantises a constant to up to 8 bits.
bool DecodesConstant(const Node& node);

// Whether it does so to make weights that only layers which take codes read. Folding it would hide
// the codes from them.
bool HoldsCodedWeights(const Rewriter& rewriter, Node& node);

}  // namespace runnel::internal
