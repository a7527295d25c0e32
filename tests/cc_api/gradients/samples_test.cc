// The gradient of a random number has no finite differences, since rejection makes it jump. But its
// mean must be the derivative of the distribution's mean.

#include <cmath>
#include <numbers>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

constexpr int kCount = 40000;

void ExpectMeanGradients(const Scope& root, const Operation& draw, const OutputList& parameters,
                         const std::vector<Tensor>& expected) {
  OutputList gradients;
  const Output mean = AddOp(root, "Mean", {draw.output(0), 0}).output(0);
  RUNNEL_ASSERT_OK(AddSymbolicGradients(root, {mean}, parameters, &gradients));
  std::vector<Tensor> values;
  RUNNEL_ASSERT_OK(ClientSession(root).Run(gradients, &values));
  for (size_t i = 0; i < values.size(); ++i) ExpectClose(values[i], expected[i], 0.015);
}

TEST(SampleGradients, TheMeanOfAGammaNumberGrowsAsItsShape) {
  const Scope root = Scope::NewRootScope();
  const Output alpha = ops::Const(root, {0.6, 7.0});
  const Tensor shape = AsTensor<int32_t>({kCount, 2}), key = AsTensor<uint64_t>({1});
  for (const Operation& draw :
       {AddOp(root, "RandomGamma", {AsTensor<int32_t>({kCount}), alpha}, {{"seed", 1}}),
        AddOp(root, "StatelessRandomGammaV2", {shape, AsTensor<int32_t>({1, 2}), alpha}),
        AddOp(root, "StatelessRandomGammaV3",
              {shape, key, AsTensor<uint64_t>({2, 3}), 1, alpha})}) {
    ExpectMeanGradients(root, draw, {alpha}, {AsTensor<double>({1, 1})});
  }
}

TEST(SampleGradients, TheMeanOfABoundedNormalNumberFollowsItsParameters) {
  const auto mean = [](std::vector<double> p, int moved, double step) {
    p[moved] += step;
    const double low = (p[2] - p[0]) / p[1] / std::numbers::sqrt2,
                 high = (p[3] - p[0]) / p[1] / std::numbers::sqrt2;
    return p[0] + p[1] * std::sqrt(2 / std::numbers::pi) *
                      (std::exp(-low * low) - std::exp(-high * high)) /
                      (std::erfc(low) - std::erfc(high));
  };
  for (const std::vector<double>& p :
       {std::vector{0.5, 2., -1., 4.}, std::vector{0., 1., 9., 9.5}}) {
    const Scope root = Scope::NewRootScope();
    OutputList x;
    std::vector<Tensor> expected;
    for (int i = 0; i < 4; ++i) {
      x.push_back(ops::Const(root, p[i]));
      expected.emplace_back((mean(p, i, 1e-5) - mean(p, i, -1e-5)) / 2e-5);
    }
    const Operation draw =
        AddOp(root, "StatelessParameterizedTruncatedNormal",
              {AsTensor<int32_t>({kCount}), AsTensor<int32_t>({1, 2}), x[0], x[1], x[2], x[3]});
    ExpectMeanGradients(root, draw, x, expected);
  }
}

TEST(SampleGradients, ANormalNumberFarInATailFollowsItsBound) {
  // So far out, the mean is about bound + deviation^2 / (bound - mean).
  const Scope root = Scope::NewRootScope();
  const OutputList x = {ops::Const(root, 0.f), ops::Const(root, 1.f), ops::Const(root, 20.f),
                        ops::Const(root, INFINITY)};
  const Operation draw =
      AddOp(root, "StatelessParameterizedTruncatedNormal",
            {AsTensor<int32_t>({kCount}), AsTensor<int32_t>({1, 2}), x[0], x[1], x[2], x[3]});
  ExpectMeanGradients(root, draw, x, {Tensor(0.0025f), Tensor(0.1f), Tensor(0.9975f), Tensor(0.f)});
}

}  // namespace
}  // namespace runnel::test
