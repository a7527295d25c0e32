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

// A value for each channel, if `value` is a constant that broadcasts so within `result`. That may
// split the channels into several axes, as attention does into heads.
std::optional<std::vector<double>> PerChannel(const Endpoint& value, const PartialShape& result,
                                              int64_t channels) {
  const PartialShape& shape = value.shape();
  const int64_t count = shape.num_elements();
  if (count <= 0 || channels % count != 0) return std::nullopt;
  for (int64_t back = 1, inner = 1; inner < count; inner *= shape.dim(-back++)) {
    if (shape.dim(-back) != result.dim(-back)) return std::nullopt;
  }
  std::optional<std::vector<double>> values = ConstantReals(value, count);
  if (!values) return std::nullopt;
  values->resize(channels);
  for (int64_t i = count; i < channels; ++i) (*values)[i] = (*values)[i - count];
  return values;
}

// The batch norm of TensorFlow's first graphs. It has no training form, and channels come last.
bool IsGlobalNorm(const Node& node) {
  return node.type_string() == "BatchNormWithGlobalNormalization";
}

std::optional<Affine> OfBatchNorm(const Rewriter& rewriter, Node& node, int64_t channels) {
  const AttrMap& attrs = node.attrs();
  const bool is_global = IsGlobalNorm(node);
  if (!is_global && (attrs["is_training"].Bool() || !attrs["data_format"].String().ends_with('C')))
    return {};
  for (int i = 1; i < node.num_outputs(); ++i) {
    if (rewriter.Uses({&node, i}) > 0) return {};
  }
  const auto per_channel = [&](int if_fused, int if_global) {
    return PerChannel(node.input(is_global ? if_global : if_fused), node.output_shape(0), channels);
  };
  auto scale = per_channel(1, 4);
  const auto offset = per_channel(2, 3), mean = per_channel(3, 1), variance = per_channel(4, 2);
  if (scale && is_global && !attrs["scale_after_normalization"].Bool()) scale->assign(channels, 1);
  const double epsilon = attrs[is_global ? "variance_epsilon" : "epsilon"].Float();
  if (!scale || !offset || !mean || !variance) return {};
  Affine affine(channels);
  for (int64_t i = 0; i < channels; ++i) {
    affine.scale[i] = (*scale)[i] / std::sqrt((*variance)[i] + epsilon);
    if (!IsModerate((*mean)[i] * affine.scale[i])) return {};
    affine.shift[i] = (*offset)[i] - (*mean)[i] * affine.scale[i];
  }
  return affine;
}

// What a node of two inputs does to its input `input`, if the other is constant.
std::optional<Affine> OfArithmetic(const Node& node, OpKind form, int input, int64_t channels) {
  const auto constant = PerChannel(node.input(1 - input), node.output_shape(0), channels);
  if (!constant || (form == OpKind::kDivide && input == 1)) return {};
  Affine affine(channels);
  for (int64_t i = 0; i < channels; ++i) {
    const double c = (*constant)[i];
    if (form == OpKind::kMultiply || form == OpKind::kDivide) {
      affine.scale[i] = form == OpKind::kMultiply ? c : 1 / c;
    } else if (form == OpKind::kSubtract && input == 0) {
      affine.shift[i] = -c;
    } else {
      affine.scale[i] = form == OpKind::kSubtract ? -1 : 1;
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
  if (layer.unpacking()) return false;  // The variable shares them as they are packed.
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
  auto scale =
      layer.scale ? ConstantReals(*layer.scale, channels) : std::vector<double>(channels, 1);
  auto bias = layer.bias ? ConstantReals(*layer.bias, channels) : std::vector<double>(channels, 0);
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

bool Absorb(Rewriter& rewriter, Node& node, OpKind form, int input, Layer& layer) {
  const int64_t channels = layer.channels;
  if (layer.has_activation() || channels < 1 || channels > kMaxChannels) return false;
  // A first bias need not be constant.
  if (form == OpKind::kAdd && !layer.bias && node.output_shape(0).dim(-1) == channels &&
      node.input(1 - input).shape() == PartialShape{channels}) {
    const auto constant = PerChannel(node.input(1 - input), node.output_shape(0), channels);
    if (constant && !std::ranges::all_of(*constant, IsModerate)) return false;
    layer.bias = node.input(1 - input);
    return true;
  }
  const std::optional<Affine> affine = form == OpKind::kBatchNorm
                                           ? OfBatchNorm(rewriter, node, channels)
                                           : OfArithmetic(node, form, input, channels);
  return affine && Compose(rewriter, node, *affine, layer);
}

}  // namespace

void FoldScalesAndBiases(Rewriter& rewriter, bool only_fixed_weights) {
  if (!rewriter.Has(kLayerOps)) return;
  constexpr OpKinds kAffine = {OpKind::kAdd, OpKind::kSubtract, OpKind::kMultiply, OpKind::kDivide,
                               OpKind::kBatchNorm};
  rewriter.ForEachNode(kAffine, [&](Node& node) {
    const OpKind form = KindOf(node);
    for (int input = 0; input < (form == OpKind::kBatchNorm ? 1 : 2); ++input) {
      const auto absorb = [&](Layer& layer) {
        return (!only_fixed_weights || layer.has_fixed_weights()) &&
               Absorb(rewriter, node, form, input, layer);
      };
      if (ExtendLayer(rewriter, node, input, absorb)) return;
    }
  });
}

}  // namespace runnel::internal
