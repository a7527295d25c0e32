// Custom ops, gradients and files, through TensorFlow's C++ API. This file is compiled against
// Runnel and against TensorFlow, and scripts/measure sets their times side by side.

#include <random>

#include "record_files.h"
#include "tensorflow/cc/client/client_session.h"
#include "tensorflow/cc/framework/gradients.h"
#include "tensorflow/cc/ops/standard_ops.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/graph/node_builder.h"
#include "tensorflow/core/platform/env.h"
#include "timing.h"

namespace ways_in {
namespace {

namespace tf = tensorflow;
namespace ops = tensorflow::ops;

REGISTER_OP("Flip")
    .Input("x: float")
    .Output("y: float")
    .SetShapeFn(tf::shape_inference::UnchangedShape);

// Reverses a vector, as the built-in ReverseV2 can.
class FlipOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* c) override {
    const tf::Tensor& x = c->input(0);
    tf::Tensor* y = nullptr;
    OP_REQUIRES_OK(c, c->allocate_output(0, x.shape(), &y));
    const float* from = x.flat<float>().data();
    std::reverse_copy(from, from + x.NumElements(), y->flat<float>().data());
  }
};

REGISTER_KERNEL_BUILDER(Name("Flip").Device(tf::DEVICE_CPU), FlipOp);

tf::Tensor Noise(const tf::TensorShape& shape) {
  tf::Tensor tensor(tf::DT_FLOAT, shape);
  std::minstd_rand random(1);
  std::generate_n(tensor.flat<float>().data(), tensor.NumElements(),
                  [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  return tensor;
}

tf::Output Flip(const tf::Scope& scope, const tf::Output& x) {
  tf::Node* node = nullptr;
  scope.UpdateStatus(tf::NodeBuilder(scope.GetUniqueNameForOp("Flip"), "Flip")
                         .Input(x.node(), x.index())
                         .Finalize(scope.graph(), &node));
  if (scope.ok()) scope.UpdateStatus(scope.DoShapeInference(node));
  return tf::Output(node);
}

// A run of 1,000 nodes in a row on 8 floats: custom ops, or built-in ones.
void Chain(benchmark::State& state, bool is_custom) {
  const tf::Scope root = tf::Scope::NewRootScope();
  const tf::Output x = ops::Placeholder(root, tf::DT_FLOAT, ops::Placeholder::Shape({8}));
  const tf::Output axis = ops::Const(root, {0});
  tf::Output y = x;
  for (int i = 0; i < 1000; ++i) y = is_custom ? Flip(root, y) : ops::Reverse(root, y, axis);
  const tf::ClientSession session(root);
  const tf::ClientSession::FeedType feeds = {{x, Noise({8})}};
  std::vector<tf::Tensor> results;
  Time(state, [&] { return session.Run(feeds, {y}, &results); });
}
BENCHMARK_CAPTURE(Chain, custom, true)->UseRealTime();
BENCHMARK_CAPTURE(Chain, built_in, false)->UseRealTime();

// A network of dense layers, each of which is 3 ops and 2 constants. Returns the loss.
tf::Output Network(const tf::Scope& scope, int layers, int width, tf::OutputList& weights) {
  tf::Output y = ops::Placeholder(scope, tf::DT_FLOAT, ops::Placeholder::Shape({4, width}));
  const tf::Tensor matrix = Noise({width, width}), bias = Noise({width});
  for (int i = 0; i < layers; ++i) {
    weights.push_back(ops::Const(scope, tf::Input::Initializer(matrix)));
    const tf::Output product = ops::MatMul(scope, y, weights.back());
    weights.push_back(ops::Const(scope, tf::Input::Initializer(bias)));
    y = ops::Tanh(scope, ops::Add(scope, product, weights.back()));
  }
  return ops::L2Loss(scope, y);
}

// Building a network of 200 layers and its gradients.
void Gradients(benchmark::State& state) {
  Time(state, [] {
    const tf::Scope root = tf::Scope::NewRootScope();
    tf::OutputList weights, gradients;
    const tf::Output loss = Network(root, 200, 2, weights);
    return tf::AddSymbolicGradients(root, {loss}, weights, &gradients);
  });
}
BENCHMARK(Gradients)->UseRealTime();

enum Direction { kRead, kWrite };

// Times one of the two. A file that is read is in the page cache.
template <typename Read, typename Write>
void TimeFile(benchmark::State& state, Direction direction, Read read, Write write) {
  if (direction == kWrite) return Time(state, write);
  const absl::Status written = write();
  Time(state, [&] { return written.ok() ? read() : written; });
}

// 10,000 records of 500 bytes.
void Records(benchmark::State& state, Direction direction, bool gzip) {
  const ScratchFolder folder;
  const std::string path = folder / "records";
  const tf::Tensor noise = Noise({10'000, 125});
  std::vector<std::string> records;
  for (int i = 0; i < 10'000; ++i) records.emplace_back(noise.tensor_data().substr(500 * i, 500));
  int64_t bytes = 0;
  TimeFile(
      state, direction, [&] { return ReadRecords(path, gzip, bytes); },
      [&] { return WriteRecords(path, gzip, records); });
}
BENCHMARK_CAPTURE(Records, read, kRead, false)->UseRealTime();
BENCHMARK_CAPTURE(Records, write, kWrite, false)->UseRealTime();
BENCHMARK_CAPTURE(Records, read_gzip, kRead, true)->UseRealTime();
BENCHMARK_CAPTURE(Records, write_gzip, kWrite, true)->UseRealTime();

// 32 MB of floats in 128 tensors.
void Checkpoint(benchmark::State& state, Direction direction) {
  constexpr int kTensors = 128;
  const ScratchFolder folder;
  const tf::Scope root = tf::Scope::NewRootScope();
  tf::Tensor names(tf::DT_STRING, {kTensors}), slices(tf::DT_STRING, {kTensors});
  for (int i = 0; i < kTensors; ++i) names.flat<tf::tstring>()(i) = "w" + std::to_string(i);
  const tf::Output prefix = ops::Const(root, folder / "checkpoint");
  const tf::Output value = ops::Const(root, tf::Input::Initializer(Noise({256, 256})));
  const ops::SaveV2 save(root, prefix, names, slices, tf::OutputList(kTensors, value));
  const ops::RestoreV2 restore(root, prefix, names, slices,
                               tf::DataTypeVector(kTensors, tf::DT_FLOAT));
  const tf::ClientSession session(root);
  std::vector<tf::Tensor> results;
  TimeFile(
      state, direction, [&] { return session.Run(restore.tensors, &results); },
      [&] { return session.Run({}, {}, {save.operation}, nullptr); });
}
BENCHMARK_CAPTURE(Checkpoint, read, kRead)->UseRealTime();
BENCHMARK_CAPTURE(Checkpoint, write, kWrite)->UseRealTime();

// A GraphDef of 5,000 nodes with 4 MB of weights.
void Graph(benchmark::State& state, Direction direction, bool is_text) {
  const ScratchFolder folder;
  const std::string path = folder / "graph";
  const tf::Scope root = tf::Scope::NewRootScope();
  tf::OutputList weights;
  Network(root, 1000, 32, weights);
  tf::GraphDef graph;
  const absl::Status built = root.ToGraphDef(&graph);
  tf::Env* const env = tf::Env::Default();
  const auto read = [&] {
    tf::GraphDef copy;
    return is_text ? tf::ReadTextProto(env, path, &copy) : tf::ReadBinaryProto(env, path, &copy);
  };
  TimeFile(state, direction, read, [&] {
    if (!built.ok()) return absl::Status(built);
    return is_text ? tf::WriteTextProto(env, path, graph) : tf::WriteBinaryProto(env, path, graph);
  });
}
BENCHMARK_CAPTURE(Graph, read, kRead, false)->UseRealTime();
BENCHMARK_CAPTURE(Graph, write, kWrite, false)->UseRealTime();
BENCHMARK_CAPTURE(Graph, read_text, kRead, true)->UseRealTime();
BENCHMARK_CAPTURE(Graph, write_text, kWrite, true)->UseRealTime();

}  // namespace
}  // namespace ways_in

BENCHMARK_MAIN();
