#include <cmath>

#include "runnel/base/interrupt_watch.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/passes/quantization.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/ops/nn/fake_quant.h"

namespace runnel::internal {
namespace {

// The codes are signed, so that symmetric weights have a zero point of 0.
constexpr float kShift = 128;

void Store(Rewriter& rewriter, Node& node) {
  std::vector<Tensor> inputs;
  for (const Endpoint& input : node.inputs()) {
    if (!ConstantOf(input)) return;
    inputs.push_back(*ConstantOf(input));
  }
  const absl::StatusOr<std::vector<Tensor>> rounded = EvaluateNode(node, inputs);
  if (!rounded.ok()) return;
  const TensorShape ranges = inputs.size() == 1 ? TensorShape() : inputs[1].shape();
  Tensor codes(DT_INT8, inputs[0].shape()), scales(DT_FLOAT, ranges), zeros(DT_FLOAT, ranges);
  if (!codes.IsInitialized() || !scales.IsInitialized() || !zeros.IsInitialized()) return;
  float *const scale = scales.flat<float>().data(), *const zero = zeros.flat<float>().data();
  const int64_t channels = scales.NumElements();
  for (int64_t j = 0; j < channels; ++j) {
    const auto bound = [&](const char* name, int i) {
      return inputs.size() == 1 ? node.attrs()[name].Float() : inputs[i].flat<float>().data()[j];
    };
    const FakeQuantCodes own(node.attrs(), bound("min", 1), bound("max", 2));
    // An empty range gives zeros.
    scale[j] = own.step == 0 ? 1 : own.step;
    zero[j] = own.step == 0 ? 0 : own.zero - kShift;
  }
  const float* const values = rounded->front().flat<float>().data();
  int8_t* const stored = codes.flat<int8_t>().data();
  for (const int64_t i : Watched(codes.NumElements())) {
    const int64_t j = i % channels;
    const float code = std::nearbyint(values[i] / scale[j]) + zero[j];
    if (!(code >= -128 && code <= 127 && (code - zero[j]) * scale[j] == values[i])) return;
    stored[i] = static_cast<int8_t>(code);
  }
  Endpoint x{rewriter.Add(node, "Cast", {rewriter.AddConstant(node, codes)}, {{"DstT", DT_FLOAT}}),
             0};
  x.node = rewriter.Add(node, "Sub", {x, rewriter.AddConstant(node, zeros)});
  rewriter.Replace(node,
                   Endpoint{rewriter.Add(node, "Mul", {x, rewriter.AddConstant(node, scales)}), 0});
}

}  // namespace

void StoreFakeQuantizedWeights(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) {
    if (node.type_string() != "Cast" && HoldsCodedWeights(rewriter, node)) Store(rewriter, node);
  });
}

}  // namespace runnel::internal
