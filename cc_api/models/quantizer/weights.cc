#include "runnel/cc_api/models/quantizer/weights.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "runnel/executor/passes/narrow_weights.h"

namespace runnel::internal::quantizer {
namespace {

constexpr float kLargestStep = 127;
// A layer multiplies the scales of its input and its weights, and that must stay a normal float.
constexpr float kSmallestScale = 0x1p-60f;

using Axes = std::pair<int, int>;

// The trailing axes of an operand that reach the output, or else its first axis.
Axes EinsumAxes(absl::string_view equation, int input, int rank) {
  const std::vector<absl::string_view> terms =
      absl::StrSplit(equation, absl::ByAnyChar(",->"), absl::AllowEmpty());
  const absl::string_view labels = terms[input];
  if (std::ssize(labels) != rank || absl::StrContains(labels, '.')) return {rank - 1, rank};
  int first = rank;
  while (first > 1 && absl::StrContains(terms.back(), labels[first - 1])) --first;
  return first < rank ? Axes{first, rank} : Axes{0, 1};
}

// Nothing if the node does not read that input as weights.
std::optional<Axes> ChannelAxes(const Node& node, int input, int rank) {
  const std::string& op = node.type_string();
  const AttrMap& attrs = node.attrs();
  const auto only = [](int axis) { return Axes{axis, axis + 1}; };
  if (op == "Einsum") return EinsumAxes(attrs["equation"].String(), input, rank);
  if (op == "MatMul" || op.starts_with("BatchMatMul")) {
    const bool is_last = input == 1 ? !attrs["transpose_b"].Bool() && !attrs["adj_y"].Bool()
                                    : attrs["transpose_a"].Bool() || attrs["adj_x"].Bool();
    return only(is_last ? rank - 1 : rank - 2);
  }
  if (input == 0) return op == "Gather" || op == "GatherV2" ? std::optional(only(0)) : std::nullopt;
  if (op == "Conv2D" || op == "Conv3D") return only(rank - 1);
  if (op == "DepthwiseConv2dNative") return Axes{rank - 2, rank};
  if (op == "Conv2DBackpropInput" || op == "Conv3DBackpropInputV2") return only(rank - 2);
  return std::nullopt;
}

int64_t Count(const Tensor& tensor, int first_axis, int end_axis) {
  int64_t count = 1;
  for (int axis = first_axis; axis < end_axis; ++axis) count *= tensor.dim_size(axis);
  return count;
}

// Calls `visit` with the place of each of the channel's weights.
template <typename Visit>
void ForEachInChannel(const Weights& weights, int64_t channel, Visit visit) {
  const int64_t count = weights.values.NumElements();
  const int64_t run = Count(weights.values, weights.end_axis, weights.values.dims());
  const int64_t stride = run * weights.channels();
  for (int64_t start = channel * run; start < count; start += stride) {
    for (int64_t at = start; at < start + run; ++at) visit(at);
  }
}

struct Rounding {
  float loss;  // In steps: the exact weight, less the rounded one.
  int64_t at;
};

// A layer's inputs often have a mean far from 0, as after a Relu, and the output is then off by
// that mean times the sum of the losses. So the weights that were nearest to a tie are rounded the
// other way, until that sum is within half a step.
void Balance(std::vector<Rounding>& channel, int8_t* steps) {
  double total = 0;
  for (const Rounding& rounding : channel) total += rounding.loss;
  const int direction = total > 0 ? 1 : -1;
  const auto turned = channel.begin() + std::llround(std::abs(total));
  std::ranges::nth_element(channel, turned, std::greater(), [&](const Rounding& rounding) {
    return std::pair(rounding.loss * direction, rounding.at);
  });
  for (auto next = channel.begin(); next != turned; ++next) {
    if (steps[next->at] * direction < kLargestStep) steps[next->at] += direction;
  }
}

}  // namespace

std::optional<Weights> Weights::Of(const Node& node) {
  for (int input = std::min(node.num_inputs(), 2) - 1; input >= 0; --input) {
    const Endpoint& value = node.input(input);
    const int rank = value.shape().rank();
    if (value.type() != DT_FLOAT || rank < 2) continue;
    const std::optional<Axes> axes = ChannelAxes(node, input, rank);
    const std::optional<Tensor> values = axes ? ConstantOrWidened(value) : std::nullopt;
    if (!values || values->NumElements() == 0) continue;
    if (!std::ranges::all_of(values->flat<float>(), [](float x) { return std::isfinite(x); }))
      break;
    return Weights{input, *values, axes->first, axes->second,
                   !node.type_string().starts_with("Gather")};
  }
  return std::nullopt;
}

int64_t Weights::channels() const { return Count(values, first_axis, end_axis); }

Tensor ChannelScales(const Weights& weights) {
  Dims sizes;
  for (int axis = weights.first_axis; axis < weights.values.dims(); ++axis) {
    sizes.push_back(axis < weights.end_axis ? weights.values.dim_size(axis) : 1);
  }
  Tensor scales = Zeros(DT_FLOAT, TensorShape(sizes));
  const float* values = weights.values.flat<float>().data();
  for (int64_t i = 0; i < scales.NumElements(); ++i) {
    float largest = 0;
    ForEachInChannel(weights, i,
                     [&](int64_t at) { largest = std::max(largest, std::abs(values[at])); });
    scales.flat<float>()(i) = std::max(largest / kLargestStep, kSmallestScale);
  }
  return scales;
}

Tensor RoundWeights(const Weights& weights, const Tensor& scales) {
  Tensor rounded = Zeros(DT_INT8, weights.values.shape());
  const float* values = weights.values.flat<float>().data();
  int8_t* steps = rounded.flat<int8_t>().data();
  std::vector<Rounding> channel;
  for (int64_t i = 0; i < weights.channels(); ++i) {
    const float scale = scales.flat<float>()(i);
    channel.clear();
    ForEachInChannel(weights, i, [&](int64_t at) {
      const float exact = values[at] / scale, nearest = std::rint(exact);
      steps[at] = static_cast<int8_t>(nearest);
      channel.push_back({exact - nearest, at});
    });
    if (weights.are_summed) Balance(channel, steps);
  }
  return rounded;
}

Tensor Zeros(DataType type, const TensorShape& shape) {
  Tensor tensor(type, shape);
  if (!tensor.IsInitialized()) throw std::bad_alloc();
  return tensor;
}

}  // namespace runnel::internal::quantizer
