#include "runnel/executor/passes/norm_statistics.h"

#include <algorithm>

#include "runnel/executor/passes/pattern.h"

namespace runnel::internal {
namespace {

using namespace pattern;

// The axes of a Mean that keeps its dimensions; none if it does not, or if they are not known.
Dims AxesOf(const Endpoint& mean) {
  const Node& node = *mean.node;
  const int rank = node.input(0).shape().rank();
  std::optional<Dims> axes = ConstantInts(node.input(1), node.input(1).shape().num_elements());
  if (!axes || rank < 1 || !node.attrs()["keep_dims"].Bool()) return {};
  for (int64_t& axis : *axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(*axes);
  return *axes;
}

std::optional<Statistics> MatchMoments(Node& node) {
  const Endpoint root{&node, 0};
  Statistics found;
  Endpoint variance, squares;
  const auto spread =
      Of(OpKind::kAdd, As(variance, Of(OpKind::kMean, Any(squares))), Scalar(found.epsilon));
  if (!Either(As(found.root, Of(OpKind::kSqrt, spread)),
              As(found.inverse_root, Of(OpKind::kRsqrt, spread)))(root) ||
      root.shape() != variance.shape()) {
    return std::nullopt;
  }
  found.axes = AxesOf(variance);
  Endpoint mean;
  const auto x = Any(found.x);
  const auto its_mean = As(mean, Of(OpKind::kMean, Same(found.x)));
  const auto mean_of_x = As(mean, Of(OpKind::kMean, x));
  const auto deviation =
      Either(Of(OpKind::kSubtract, x, its_mean), Of(OpKind::kSubtract, mean_of_x, Same(found.x)));
  if (Either(Of(OpKind::kSquaredDifference, x, its_mean), Squared(deviation))(squares) &&
      AxesOf(mean) == found.axes) {
    found.mean = mean;
  } else if (!Squared(x)(squares)) {
    return std::nullopt;
  }
  return found.axes.empty() ? std::nullopt : std::optional(found);
}

bool IsFilledWith(const Endpoint& value, float number) {
  const Tensor* constant = ConstantOf(value);
  return constant != nullptr && constant->dtype() == DT_FLOAT &&
         std::ranges::all_of(constant->flat<float>(), [&](float x) { return x == number; });
}

// Keras 2 reshapes the rows into the channels of a batch norm in training, and `node` back.
std::optional<Statistics> MatchBatchNorm(Node& node) {
  const Endpoint result{&node, 0};
  Endpoint x, channels, normalized;
  const auto batch_norm = Of(OpKind::kBatchNorm, As(channels, Of(OpKind::kReshape, Any(x))));
  if (!Of(OpKind::kReshape, As(normalized, batch_norm))(result)) return std::nullopt;
  const Node& norm = *normalized.node;
  if (!norm.attrs()["is_training"].Bool() || norm.attrs()["data_format"].String() != "NCHW" ||
      !IsFilledWith(norm.input(1), 1) || !IsFilledWith(norm.input(2), 0) ||
      !x.shape().IsFullyDefined() || x.shape() != result.shape() || channels.shape().dim(0) != 1 ||
      channels.shape().Subshape(2).num_elements() != x.shape().dim(-1)) {
    return std::nullopt;
  }
  return Statistics{.x = x,
                    .axes = {x.shape().rank() - 1},
                    .epsilon = norm.attrs()["epsilon"].Float(),
                    .standardized = result};
}

}  // namespace

std::optional<Statistics> Statistics::EndingAt(Node& node) {
  return KindOf(node) == OpKind::kReshape ? MatchBatchNorm(node) : MatchMoments(node);
}

}  // namespace runnel::internal
