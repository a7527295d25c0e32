// What a tensor's integers stand for, and the standard ops that convert them to and from float.
#pragma once

#include <vector>

#include "runnel/io/tflite/node_writer.h"

namespace runnel::internal::tflite {

// A stored q stands for (q - zero point) * scale.
struct Quantization {
  // One of each, or one for each channel. Empty if the tensor is not quantised.
  std::vector<float> scales;
  std::vector<float> zero_points;
  // Their shape, which broadcasts against the tensor's.
  Dims shape;

  static Quantization Uniform(float scale, float zero_point) { return {{scale}, {zero_point}}; }
  explicit operator bool() const { return !scales.empty(); }
  bool is_per_channel() const { return scales.size() > 1; }
  bool operator==(const Quantization&) const = default;
};

// The least and the greatest number of an integer type, as far as a float can hold them.
std::pair<float, float> RangeOf(DataType type);

// A constant of scales or zero points.
Value Factors(NodeWriter& graph, const std::vector<float>& values, const Dims& shape);

// The passes that make 8-bit layers look for exactly these ops. Both give `x` itself if
// `quantization` is empty.
//   Mul(Sub(Cast(x), zero point), scale)
Value Dequantize(NodeWriter& graph, Value x, const Quantization& quantization);
//   Cast(ClipByValue(AddV2(Round(RealDiv(x, scale)), zero point), low, high))
Value Quantize(NodeWriter& graph, Value x, const Quantization& quantization, DataType type);

}  // namespace runnel::internal::tflite
