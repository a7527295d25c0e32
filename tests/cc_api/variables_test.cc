// Training through the generated wrappers.

#include "tests/cc_api/scope_fixture.h"

namespace runnel::test {
namespace {

// The sample of docs/training.md.
TEST(Variables, FitALine) {
  Scope root = Scope::NewRootScope();
  auto x = ops::Placeholder(root, DT_FLOAT), y = ops::Placeholder(root, DT_FLOAT);
  ResourceVariable slope(root.WithOpName("slope"), 0.f), offset(root.WithOpName("offset"), 0.f);
  Output loss = ops::Mean(root, ops::Square(root, slope * x + offset - y), 0);
  Operation step = Minimize(root, loss, optimizers::Adam{.learning_rate = 0.1});
  Operation init = InitializeVariables(root);

  ClientSession session(root);
  RUNNEL_ASSERT_OK(session.Run({}, {}, {init}, nullptr));
  for (int i = 0; i < 300; ++i) {
    RUNNEL_ASSERT_OK(session.Run({{x, {0, 1, 2}}, {y, {1, 3, 5}}}, {}, {step}, nullptr));
  }
  std::vector<Tensor> line;
  RUNNEL_ASSERT_OK(session.Run({slope, offset}, &line));
  EXPECT_NEAR(line[0].scalar<float>()(), 2, 1e-3);
  EXPECT_NEAR(line[1].scalar<float>()(), 1, 1e-3);
}

TEST(Variables, TrainAsTensorFlowSpellsIt) {
  using namespace ops;
  const Scope root = Fresh();
  auto w = Variable(root, {1, 2}, DT_FLOAT);
  auto assign = Assign(root, w, {{4.f, -8.f}});
  auto loss = MatMul(root, w, w, MatMul::TransposeB(true));
  std::vector<Output> gradients;
  RUNNEL_ASSERT_OK(AddSymbolicGradients(root, {loss}, {w}, &gradients));
  auto step = ApplyGradientDescent(root, w, 0.25f, {gradients[0]});

  const ClientSession session(root);
  std::vector<Tensor> outputs;
  RUNNEL_ASSERT_OK(session.Run({assign}, nullptr));
  RUNNEL_ASSERT_OK(session.Run({step}, nullptr));
  RUNNEL_ASSERT_OK(session.Run({step}, &outputs));
  ExpectEqual(outputs[0], AsTensor<float>({1, -2}, {1, 2}));
}

}  // namespace
}  // namespace runnel::test
