// Trains a small convolutional classifier, and exports it as FOLDER/model.
//
//   train FOLDER [STEPS [FILE.tfrecord]...]
//
// It goes on from the latest checkpoint in FOLDER, until STEPS are done in all. With no files it
// learns to tell four figures apart, in images that it draws.

#include <chrono>
#include <cmath>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "examples/training/dataset.h"
#include "runnel/cc_api/runnel.h"

using namespace runnel;

namespace {

constexpr int kBatch = 64;
constexpr int kStepsPerCheckpoint = 100;

// With the spread that keeps the size of activations from layer to layer (He et al., 2015).
Output Weights(const Scope& layer, const std::initializer_list<int>& shape, int inputs) {
  const int64_t seed = layer.graph()->num_nodes();  // Another for each layer.
  auto normal =
      ops::RandomNormal(layer, ops::Const(layer, shape), DT_FLOAT, ops::RandomNormal::Seed(seed));
  return ResourceVariable(layer.WithOpName("weights"), normal * std::sqrt(2.f / inputs));
}

Output AddBias(const Scope& layer, const Output& x, int units) {
  return ops::BiasAdd(layer, x,
                      ResourceVariable(layer.WithOpName("bias"), Tensor(DT_FLOAT, {units})));
}

Output ConvolveAndPool(const Scope& layer, const Output& x, int filters) {
  const int channels = static_cast<int>(x.shape().dim(3));
  auto sums = ops::Conv2D(layer, x, Weights(layer, {3, 3, channels, filters}, 9 * channels),
                          {1, 1, 1, 1}, "SAME");
  return ops::MaxPool(layer, ops::Relu(layer, AddBias(layer, sums, filters)), {1, 2, 2, 1},
                      {1, 2, 2, 1}, "VALID");
}

Output Dense(const Scope& layer, const Output& x, int units) {
  const int inputs = static_cast<int>(x.shape().dim(1));
  return AddBias(layer, ops::MatMul(layer, x, Weights(layer, {inputs, units}, inputs)), units);
}

struct Classifier {
  Classifier(const Scope& root, int classes)
      : images(ops::Placeholder(root.WithOpName("images"), DT_FLOAT,
                                ops::Placeholder::Shape({-1, kSide, kSide, 1}))),
        labels(
            ops::Placeholder(root.WithOpName("labels"), DT_INT32, ops::Placeholder::Shape({-1}))),
        steps(root.WithOpName("global_step"), int64_t{0}) {
    Output x = ConvolveAndPool(root.NewSubScope("conv1"), images, 16);
    x = ConvolveAndPool(root.NewSubScope("conv2"), x, 32);
    x = ops::Reshape(root, x, {-1, (kSide / 4) * (kSide / 4) * 32});
    x = ops::Relu(root, Dense(root.NewSubScope("hidden"), x, 64));
    const Output logits = Dense(root.NewSubScope("output"), x, classes);
    probabilities = ops::Softmax(root.WithOpName("probabilities"), logits);
    accuracy =
        ops::Mean(root, ops::Cast(root, ops::InTopKV2(root, logits, labels, 1), DT_FLOAT), 0);
    loss = ops::Mean(root, ops::SparseSoftmaxCrossEntropyWithLogits(root, logits, labels).loss, 0);
    const Operation update = Minimize(root, loss, optimizers::Adam{.learning_rate = 0.002});
    train = steps.AssignAdd(root.WithControlDependencies({update}), 1);
    initialize = InitializeVariables(root);
  }

  Output images, labels, probabilities, accuracy, loss;
  ResourceVariable steps;
  Operation train, initialize;
};

// Gives the variables their latest saved values, or else their first ones. Returns the steps done.
absl::StatusOr<int64_t> Start(const ClientSession& session, const Classifier& model,
                              const std::string& folder) {
  const absl::StatusOr<std::string> latest = LatestCheckpoint(folder);
  if (absl::IsNotFound(latest.status())) {
    RUNNEL_RETURN_IF_ERROR(session.Run({}, {}, {model.initialize}, nullptr));
    return 0;
  }
  RUNNEL_RETURN_IF_ERROR(latest.status());
  RUNNEL_RETURN_IF_ERROR(RestoreCheckpoint(session, *latest));
  std::cout << "Resuming from " << *latest << "\n";
  std::vector<Tensor> steps;
  RUNNEL_RETURN_IF_ERROR(session.Run({model.steps}, &steps));
  return steps[0].scalar<int64_t>()();
}

absl::Status Train(const std::string& folder, int64_t total_steps, Dataset data) {
  Scope root = Scope::NewRootScope();
  const Classifier model(root, data.num_classes());
  const std::vector<Tensor> held_out = data.HoldOut().All();
  const ClientSession session(root);
  RUNNEL_ASSIGN_OR_RETURN(const Callable train, session.Prepare({model.images, model.labels},
                                                                {model.loss}, {model.train}));
  RUNNEL_ASSIGN_OR_RETURN(const Callable evaluate,
                          session.Prepare({model.images, model.labels}, {model.accuracy}));

  RUNNEL_ASSIGN_OR_RETURN(int64_t step, Start(session, model, folder));
  while (step < total_steps) {
    const int64_t count =
        std::min(kStepsPerCheckpoint - step % kStepsPerCheckpoint, total_steps - step);
    const auto start = std::chrono::steady_clock::now();
    std::vector<Tensor> result;
    double loss = 0;
    for (int64_t i = 0; i < count; ++i) {
      // The step decides the batch, so a resumed run sees the same images as an unbroken one.
      RUNNEL_RETURN_IF_ERROR(train.Run(data.Sample(kBatch, step++), &result));
      loss += result[0].scalar<float>()();
    }
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    RUNNEL_RETURN_IF_ERROR(
        SaveCheckpoint(session, folder + "/step-" + std::to_string(step), {.max_to_keep = 2}));
    RUNNEL_RETURN_IF_ERROR(evaluate.Run(held_out, &result));
    std::cout << absl::StrFormat(
                     "Step %d of %d: loss %.4f, held-out accuracy %.1f%%, %.1f ms a step", step,
                     total_steps, loss / count, 100 * result[0].scalar<float>()(),
                     time.count() / count)
              << std::endl;
  }

  RUNNEL_RETURN_IF_ERROR(ExportSavedModel(session, folder + "/model",
                                          {{.inputs = {{"images", model.images}},
                                            .outputs = {{"probabilities", model.probabilities}}}}));
  std::cout << "Exported " << folder << "/model\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  int64_t steps = 500;
  if (argc < 2 || argv[1][0] == '-' || (argc > 2 && !absl::SimpleAtoi(argv[2], &steps))) {
    std::cerr << "usage: train FOLDER [STEPS [FILE.tfrecord]...]\n";
    return 2;
  }
  absl::StatusOr<Dataset> data =
      argc > 3 ? Dataset::Read({argv + 3, argv + argc}) : Dataset::Generate(10000);
  const absl::Status status = data.ok() ? Train(argv[1], steps, *std::move(data)) : data.status();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
