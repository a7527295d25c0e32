#include <algorithm>
#include <cmath>
#include <limits>
#include <new>
#include <numeric>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/narrow_weights.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/simd/reduction/reduce.h"

namespace runnel::internal {
namespace {

// A scalar becomes a vector, so an empty tensor with an absurd number of channels is left alone.
constexpr int64_t kMaxChannels = 1 << 20;

// Folding rounds each scaled weight, and starts each sum from its bias. Terms that cancel exactly
// in the written graph then leave an error of 2^-24 times their size, so no constant that folding
// makes or merges may pass this. Trained layers stay far below it.
constexpr double kMaxFolded = 256;
// A smaller scale could push weights below the normal floats, where they lose their digits.
constexpr double kSmallScale = 0x1p-12;
constexpr double kSmallestFoldedNorm = 0x1p-100;

bool IsModerate(double value) { return std::abs(value) <= kMaxFolded; }

// x * scale + shift, channel by channel. Doubles keep a chain of these from adding up roundings.
struct Affine {
  explicit Affine(int64_t channels) : scale(channels, 1), shift(channels, 0) {}

  std::vector<double> scale;
  std::vector<double> shift;
};

// A value for each channel, if `value` is a constant that varies along no other axis.
std::optional<std::vector<double>> PerChannel(const Endpoint& value, int64_t channels) {
  if (const auto scalar = ConstantReals(value, 1)) return std::vector(channels, scalar->front());
  const Tensor* constant = Rewriter::Constant(value);
  if (!constant || constant->dims() == 0 || constant->dim_size(-1) != channels) return std::nullopt;
  return ConstantReals(value, channels);
}

std::optional<Affine> OfBatchNorm(const Rewriter& rewriter, Node& node, int64_t channels) {
  const AttrMap& attrs = node.attrs();
  if (attrs["is_training"].Bool() || !attrs["data_format"].String().ends_with('C')) return {};
  for (int i = 1; i < node.num_outputs(); ++i) {
    if (rewriter.Uses({&node, i}) > 0) return {};
  }
  const auto scale = PerChannel(node.input(1), channels);
  const auto offset = PerChannel(node.input(2), channels);
  const auto mean = PerChannel(node.input(3), channels);
  const auto variance = PerChannel(node.input(4), channels);
  if (!scale || !offset || !mean || !variance) return {};
  Affine affine(channels);
  for (int64_t i = 0; i < channels; ++i) {
    affine.scale[i] = (*scale)[i] / std::sqrt((*variance)[i] + attrs["epsilon"].Float());
    if (!IsModerate((*mean)[i] * affine.scale[i])) return {};
    affine.shift[i] = (*offset)[i] - (*mean)[i] * affine.scale[i];
  }
  return affine;
}

enum class Form { kOther, kAdd, kSubtract, kMultiply, kDivide, kBatchNorm };

Form FormOf(const Node& node) {
  const std::string& op = node.type_string();
  if (op == "Add" || op == "AddV2" || op == "BiasAddV1") return Form::kAdd;
  if (op == "BiasAdd" && node.attrs()["data_format"].String() == "NHWC") return Form::kAdd;
  if (op == "Sub") return Form::kSubtract;
  if (op == "Mul") return Form::kMultiply;
  if (op == "RealDiv" || op == "Div") return Form::kDivide;
  if (op == "FusedBatchNorm" || op == "FusedBatchNormV2" || op == "FusedBatchNormV3") {
    return Form::kBatchNorm;
  }
  return Form::kOther;
}

// What a node of two inputs does to its input `input`, if the other is constant.
std::optional<Affine> OfArithmetic(const Node& node, Form form, int input, int64_t channels) {
  const auto constant = PerChannel(node.input(1 - input), channels);
  if (!constant || (form == Form::kDivide && input == 1)) return {};
  Affine affine(channels);
  for (int64_t i = 0; i < channels; ++i) {
    const double c = (*constant)[i];
    if (form == Form::kMultiply || form == Form::kDivide) {
      affine.scale[i] = form == Form::kMultiply ? c : 1 / c;
    } else if (form == Form::kSubtract && input == 0) {
      affine.shift[i] = -c;
    } else {
      affine.scale[i] = form == Form::kSubtract ? -1 : 1;
      affine.shift[i] = c;
    }
  }
  return affine;
}

bool All(const std::vector<double>& values, double value) {
  return std::ranges::count(values, value) == std::ssize(values);
}

// Nothing stands for a vector of `neutral` values.
std::optional<Endpoint> AddVector(Rewriter& rewriter, const Node& like,
                                  const std::vector<double>& values, double neutral) {
  if (All(values, neutral)) return std::nullopt;
  Tensor vector(like.output_type(0), {std::ssize(values)});
  if (!vector.IsInitialized()) throw std::bad_alloc();
  if (vector.dtype() == DT_FLOAT) {
    std::ranges::copy(values, vector.flat<float>().data());
  } else {
    std::ranges::copy(values, vector.flat<double>().data());
  }
  return rewriter.AddConstant(like, vector);
}

// The Euclidean norm of each channel's weights, if they are constant.
std::optional<std::vector<double>> WeightNorms(const Layer& layer, int64_t channels) {
  const std::optional<Tensor> weights = ConstantOrWidened(layer.weights);
  if (!weights || !layer.attrs["b_axes"].Ints().empty()) return std::nullopt;
  const simd::FoldLoops squares = simd::FloatFoldLoops(simd::Fold::kSumOfSquares);
  std::vector<double> norms(channels);
  if (weights->dtype() == DT_DOUBLE) {
    const int64_t run = layer.attrs["transpose_b"].Bool() ? weights->dim_size(-1) : 1;
    const auto elements = weights->flat<double>();
    for (const double* at = elements.data(); at != elements.data() + elements.size();) {
      for (double& norm : norms) {
        norm = std::inner_product(at, at + run, at, norm);
        at += run;
      }
    }
  } else if (!layer.attrs["transpose_b"].Bool()) {
    squares.columns(weights->data(), norms.data(), weights->NumElements() / channels, channels,
                    channels);
  } else {
    const int64_t depth = weights->dim_size(-1);
    std::vector<double> of_matrix(channels);
    for (int64_t at = 0; at < weights->NumElements(); at += channels * depth) {
      squares.runs(weights->flat<float>().data() + at, of_matrix.data(), channels, depth);
      std::ranges::transform(norms, of_matrix, norms.begin(), std::plus());
    }
  }
  for (double& norm : norms) norm = std::sqrt(norm);
  return norms;
}

// Whether multiplying the layer's weights by `scale` can neither overflow, nor underflow, nor
// magnify their rounding. Weights that are not known yet may only be made a little smaller.
bool CanScaleWeights(const Layer& layer, const std::vector<double>& scale) {
  const auto norms = WeightNorms(layer, std::ssize(scale));
  for (size_t i = 0; i < scale.size(); ++i) {
    const double size = std::abs(scale[i]);
    if (size == 0) continue;
    if (!std::isnormal(static_cast<float>(size))) return false;
    if (norms ? !IsModerate(size * (*norms)[i]) : size > 1) return false;
    if (size < kSmallScale && !(norms && size * (*norms)[i] >= kSmallestFoldedNorm)) return false;
  }
  return true;
}

bool Compose(Rewriter& rewriter, const Node& node, const Affine& next, Layer& layer) {
  const int64_t channels = std::ssize(next.scale);
  if (layer.residual && !All(next.scale, 1)) return false;
  auto scale = layer.scale ? PerChannel(*layer.scale, channels) : std::vector<double>(channels, 1);
  auto bias = layer.bias ? PerChannel(*layer.bias, channels) : std::vector<double>(channels, 0);
  if (!scale || !bias) return false;
  for (int64_t i = 0; i < channels; ++i) {
    (*scale)[i] *= next.scale[i];
    (*bias)[i] *= next.scale[i];
    if (!IsModerate((*bias)[i]) || !IsModerate(next.shift[i])) return false;
    (*bias)[i] += next.shift[i];
  }
  if (!All(next.scale, 1) && !CanScaleWeights(layer, *scale)) return false;
  layer.scale = AddVector(rewriter, node, *scale, 1);
  layer.bias = AddVector(rewriter, node, *bias, 0);
  return true;
}

bool Absorb(Rewriter& rewriter, Node& node, Form form, int input, Layer& layer) {
  const int64_t channels = node.output_shape(0).dim(-1);
  if (layer.has_activation() || channels < 1 || channels > kMaxChannels) return false;
  // A first bias need not be constant.
  if (form == Form::kAdd && !layer.bias &&
      node.input(1 - input).shape() == PartialShape{channels}) {
    const auto constant = PerChannel(node.input(1 - input), channels);
    if (constant && !std::ranges::all_of(*constant, IsModerate)) return false;
    layer.bias = node.input(1 - input);
    return true;
  }
  const std::optional<Affine> affine = form == Form::kBatchNorm
                                           ? OfBatchNorm(rewriter, node, channels)
                                           : OfArithmetic(node, form, input, channels);
  return affine && Compose(rewriter, node, *affine, layer);
}

}  // namespace

void FoldScalesAndBiases(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) {
    const Form form = FormOf(node);
    if (form == Form::kOther) return;
    for (int input = 0; input < (form == Form::kBatchNorm ? 1 : 2); ++input) {
      const auto absorb = [&](Layer& layer) { return Absorb(rewriter, node, form, input, layer); };
      if (ExtendLayer(rewriter, node, input, absorb)) return;
    }
  });
}

}  // namespace runnel::internal
