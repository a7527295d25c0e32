#include "runnel/io/tflite/quantization.h"

#include <algorithm>
#include <cmath>

namespace runnel::internal::tflite {
namespace {

Value WithZeroPoints(NodeWriter& graph, const char* op, Value x, const Quantization& quantization) {
  const std::vector<float>& zeros = quantization.zero_points;
  if (std::ranges::count(zeros, 0.f) == std::ssize(zeros)) return x;
  return graph.Add(op, {x, Factors(graph, zeros, quantization.shape)});
}

}  // namespace

std::pair<float, float> RangeOf(DataType type) {
  const bool is_signed = !DataTypeIsUnsigned(type);
  const float end = std::ldexp(1.f, 8 * DataTypeSize(type) - is_signed);
  return {is_signed ? -end : 0.f, std::floor(std::nextafter(end, 0.f))};
}

Value Factors(NodeWriter& graph, const std::vector<float>& values, const Dims& shape) {
  if (values.size() == 1) return graph.Float(values[0]);
  return graph.Const(DT_FLOAT, shape,
                     {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
}

Value Dequantize(NodeWriter& graph, Value x, const Quantization& quantization) {
  if (!quantization) return x;
  x = WithZeroPoints(graph, "Sub", graph.Cast(x, DT_FLOAT), quantization);
  return graph.Add("Mul", {x, Factors(graph, quantization.scales, quantization.shape)});
}

Value Quantize(NodeWriter& graph, Value x, const Quantization& quantization, DataType type) {
  if (!quantization) return x;
  x = graph.Add("RealDiv", {x, Factors(graph, quantization.scales, quantization.shape)});
  x = WithZeroPoints(graph, "AddV2", graph.Add("Round", {x}), quantization);
  const auto [low, high] = RangeOf(type);
  return graph.Cast(graph.Clip(x, low, high), type);
}

}  // namespace runnel::internal::tflite
