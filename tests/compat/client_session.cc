// Builds graphs with TensorFlow's C++ API: a product, a loop, an image, and a line to fit.
#include "tensorflow/cc/client/client_session.h"

#include <iostream>
#include <vector>

#include "tensorflow/cc/framework/gradients.h"
#include "tensorflow/cc/ops/standard_ops.h"
#include "tensorflow/cc/ops/while_loop.h"
#include "tensorflow/core/framework/tensor.h"
#include "tensorflow/core/lib/strings/stringprintf.h"

using namespace tensorflow;
using namespace tensorflow::ops;

static void MultiplyMatrices() {
  Scope root = Scope::NewRootScope();
  auto x = Placeholder(root.WithOpName("x"), DT_FLOAT);
  auto w = Const(root, {{3.f, 2.f}, {-10.f, 0.5f}});
  auto y = MatMul(root.WithOpName("y"), x, w, MatMul::TransposeB(true));
  auto sums = Sum(root, y, 0);

  ClientSession session(root);
  std::vector<Tensor> outputs;
  TF_CHECK_OK(session.Run({{x, {{1.f, 2.f}, {30.f, 4.f}}}}, {y, sums}, &outputs));
  std::cout << outputs[0].shape().DebugString() << "\n" << outputs[0].matrix<float>() << "\n";
  std::cout << outputs[1].vec<float>() << "\n";
  std::cout << "unfed: " << errors::IsInvalidArgument(session.Run({y}, &outputs)) << "\n";
}

static void Count() {
  Scope root = Scope::NewRootScope();
  auto below_100 = [](const Scope& scope, const std::vector<Output>& in, Output* out) {
    *out = Less(scope, in[0], 100);
    return scope.status();
  };
  auto triple = [](const Scope& scope, const std::vector<Output>& in, std::vector<Output>* out) {
    out->push_back(Mul(scope, in[0], 3));
    return scope.status();
  };
  OutputList results;
  TF_CHECK_OK(BuildWhileLoop(root, {Const(root, 1)}, below_100, triple, "tripling", &results));

  SessionOptions options;
  options.config.set_intra_op_parallelism_threads(1);
  options.config.set_inter_op_parallelism_threads(1);
  std::vector<Tensor> outputs;
  TF_CHECK_OK(ClientSession(root, options).Run(results, &outputs));
  std::cout << "loop: " << outputs[0].scalar<int32>() << "\n";
}

static void ResizeImage() {
  Scope root = Scope::NewRootScope();
  Tensor pixels(DT_UINT8, TensorShape({2, 2, 3}));
  for (int i = 0; i < pixels.NumElements(); ++i) pixels.flat<uint8>()(i) = 16 * i;
  auto image = DecodePng(root, EncodePng(root, pixels), DecodePng::Channels(3));
  auto batch = ExpandDims(root, Cast(root, image, DT_FLOAT), 0);
  auto resized = ResizeBilinear(root, batch, Const(root.WithOpName("size"), {1, 4}));
  auto best = TopK(root, Reshape(root, Div(root, Sub(root, resized, {8.f}), {4.f}), {-1}), 3);

  std::vector<Tensor> outputs;
  TF_CHECK_OK(ClientSession(root, "").Run({best.values}, &outputs));
  TTypes<float>::Flat scores = outputs[0].flat<float>();
  std::cout << "brightest: " << scores << "\n";
}

static void FitLine() {
  Scope root = Scope::NewRootScope();
  auto slope = Variable(root, {}, DT_FLOAT);
  auto start = Assign(root, slope, 0.f);
  auto miss = Sub(root, Mul(root, slope, {1.f, 2.f, 3.f}), {2.f, 4.f, 6.f});
  auto loss = ReduceMean(root, Square(root, miss), {0});
  std::vector<Output> gradients;
  TF_CHECK_OK(AddSymbolicGradients(root, {loss}, {slope}, &gradients));
  auto step = ApplyGradientDescent(root, slope, 0.05f, gradients[0]);

  ClientSession session(root);
  TF_CHECK_OK(session.Run({start}, nullptr));
  RunMetadata metadata;
  std::vector<Tensor> outputs;
  for (int i = 0; i < 5; ++i) {
    TF_CHECK_OK(session.Run(RunOptions(), {}, {}, {step.operation}, &outputs, &metadata));
  }
  TF_CHECK_OK(session.Run({slope}, &outputs));
  CHECK_EQ(outputs.size(), 1) << "one fetch";
  std::cout << strings::Printf("slope: %.3f\n", outputs[0].scalar<float>()());
}

int main() {
  MultiplyMatrices();
  Count();
  ResizeImage();
  FitLine();
  LOG(INFO) << "done";
}
