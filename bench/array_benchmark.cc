// The time of one call of a prepared array kernel on one thread, and the time to prepare it.

#include <bit>
#include <vector>

#include "benchmark/benchmark.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/ops/kernel/prepared_kernel.h"

namespace runnel::internal {
namespace {

struct Case {
  const char* name;
  const char* op;
  std::vector<Tensor> inputs;
};

Tensor Floats(const TensorShape& shape) { return {DT_FLOAT, shape}; }
Tensor Ints(const Dims& values) { return MakeInts(DT_INT32, {std::ssize(values)}, values); }
Tensor Pairs(const Dims& values) { return MakeInts(DT_INT32, {std::ssize(values) / 2, 2}, values); }

std::vector<Case> Cases() {
  const Tensor image = Floats({1, 56, 56, 64});
  return {
      {"reverse_16", "ReverseV2", {Floats({1, 16}), Ints({1})}},
      {"reverse_256", "ReverseV2", {Floats({1, 256}), Ints({1})}},
      {"concat_2x16", "ConcatV2", {Floats({1, 16}), Floats({1, 16}), Tensor(1)}},
      {"gather_4x16", "Gather", {Floats({10, 16}), Ints({3, 1, 4, 1})}},
      {"slice_4x8", "StridedSlice", {Floats({4, 16}), Ints({0, 4}), Ints({4, 12}), Ints({1, 1})}},
      {"plain_copy", "Tile", {Floats({28 * 56 * 64}), Ints({2})}},
      {"heads", "Transpose", {Floats({128, 4, 64}), Ints({1, 0, 2})}},
      {"matrix_512", "Transpose", {Floats({512, 512}), Ints({1, 0})}},
      {"to_nchw", "Transpose", {image, Ints({0, 3, 1, 2})}},
      {"to_nhwc", "Transpose", {Floats({1, 64, 56, 56}), Ints({0, 2, 3, 1})}},
      {"rgb_to_nchw", "Transpose", {Floats({1, 224, 224, 3}), Ints({0, 3, 1, 2})}},
      {"rgb_to_nhwc", "Transpose", {Floats({1, 3, 224, 224}), Ints({0, 2, 3, 1})}},
      {"channels", "ConcatV2", {Floats({56, 56, 40}), Floats({56, 56, 24}), Tensor(2)}},
      {"pad", "Pad", {image, Pairs({0, 0, 1, 1, 1, 1, 0, 0})}},
  };
}

// A case's node, with constant inputs.
class CaseNode {
 public:
  explicit CaseNode(const Case& c) {
    internal::NodeSpec spec = {.name = c.name, .schema = graph_->registry().Find(c.op)};
    for (const Tensor& input : c.inputs) {
      const internal::NodeSpec constant = {.name = Text("input", inputs_.size()),
                                           .schema = graph_->registry().Find("Const"),
                                           .attrs = {{"dtype", input.dtype()}, {"value", input}}};
      spec.inputs.push_back({internal::GraphEditor::Add(*graph_, constant).value(), 0});
      inputs_.push_back({input.dtype(), input.shape(), &input});
    }
    node_ = internal::GraphEditor::Add(*graph_, std::move(spec)).value();
  }

  PreparedKernel Prepare() const {
    return PrepareKernel({&SpecOf(*node_), inputs_, {DT_FLOAT}}).value();
  }

 private:
  std::unique_ptr<Graph> graph_ = NewGraph();
  std::vector<KernelInput> inputs_;
  Node* node_;
};

void TimeRun(benchmark::State& state, const Case& c) {
  const PreparedKernel prepared = CaseNode(c).Prepare();
  const Tensor scratch(DT_UINT8, {static_cast<int64_t>(prepared.scratch_bytes)});
  const Tensor output = Floats(prepared.outputs[0].shape);
  std::vector<Operand> operands;
  for (const Tensor& input : c.inputs) operands.push_back({std::bit_cast<uintptr_t>(input.data())});
  operands.push_back({std::bit_cast<uintptr_t>(scratch.data())});
  operands.push_back({std::bit_cast<uintptr_t>(output.data())});
  const uintptr_t base = 0;
  KernelContext context({.bases = &base,
                         .inputs = operands.data(),
                         .outputs = &operands.back(),
                         .environment = &RunEnvironment::Serial()});
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(prepared.kernel(context).ok());
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(output.TotalBytes()));
}

void TimePreparation(benchmark::State& state, const Case& c) {
  const CaseNode node(c);
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(node.Prepare());
}

}  // namespace
}  // namespace runnel::internal

int main(int argc, char** argv) {
  using runnel::internal::Text;
  for (const auto& c : runnel::internal::Cases()) {
    benchmark::RegisterBenchmark(Text("run/", c.name).c_str(), runnel::internal::TimeRun, c);
    benchmark::RegisterBenchmark(Text("prepare/", c.name).c_str(),
                                 runnel::internal::TimePreparation, c);
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
