#include "runnel/cc_api/models/quantizer/rewriting.h"

#include <algorithm>
#include <cmath>

#include "runnel/cc_api/models/quantizer/node_writer.h"
#include "runnel/cc_api/models/quantizer/weights.h"
#include "runnel/executor/passes/rewriter.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal::quantizer {
namespace {

// With fewer, the scales and the added nodes take much of the room that 8 bits save.
constexpr int64_t kFewestWeights = 1024;
// A bias is added to sums of 32 bits, and must leave room for them.
constexpr double kLargestBias = 0x1p29;

class IntegerWriter {
 public:
  IntegerWriter(Subgraph& subgraph, const IntegerPlan& plan, const Scales& scales)
      : subgraph_(subgraph), plan_(plan), scales_(scales), writer_(subgraph) {}

  absl::StatusOr<int> Write() {
    for (Node* node : std::vector(subgraph_.graph->nodes())) {
      if (SpecOf(*node).region) RUNNEL_RETURN_IF_ERROR(WriteBodies(*node));
      WriteWeights(*node);
      const bool is_link = plan_.links.contains(node);
      if (is_link && MovedInputs(*node) > 0) {
        MoveIntegers(*node);
        continue;
      }
      const bool takes_integers = is_link || plan_.layers.contains(node);
      for (Endpoint& input : GraphEditor::spec(*node).inputs) {
        const IntegerPlan::Activation* activation = plan_.Find(input);
        if (activation && (takes_integers || !activation->is_entry)) input = Rounded(input);
      }
    }
    RUNNEL_RETURN_IF_ERROR(writer_.Finish());
    return count_;
  }

 private:
  // A body with a fault stays as it is.
  [[gnu::noinline]] absl::Status WriteBodies(Node& node) {
    const std::vector<Feed> feeds = DescribeFeeds(node, GraphEditor::evaluator(*subgraph_.graph));
    std::vector<Subgraph> bodies;
    for (const auto& body : SpecOf(node).region->bodies) {
      absl::StatusOr<Subgraph> shaped = Specialize(*body, feeds);
      if (shaped.ok()) {
        RUNNEL_ASSIGN_OR_RETURN(const int count, WriteIntegers(*shaped, {}, {}));
        count_ += count;
      }
      bodies.push_back(shaped.ok() ? *std::move(shaped) : CopySketch(*body));
    }
    ReplaceBodies(node, std::move(bodies));
    return absl::OkStatus();
  }

  void WriteWeights(Node& node) {
    const std::optional<Weights> weights = Weights::Of(node);
    const auto layer = plan_.layers.find(&node);
    const bool is_layer = layer != plan_.layers.end();
    if (!weights || (!is_layer && weights->values.NumElements() < kFewestWeights)) return;
    Tensor scales = ChannelScales(*weights);
    if (is_layer && layer->second.bias_add) {
      WriteBias(*layer->second.bias_add, FormOf(node.input(layer->second.input)).scale, scales);
    }
    Endpoint& input = GraphEditor::spec(node).inputs[weights->input];
    // Weights that several nodes read are stored once.
    std::vector<std::pair<Tensor, Endpoint>>& forms = written_[input];
    const auto same = [&](const auto& form) { return SameBits(form.first, scales); };
    if (const auto found = std::ranges::find_if(forms, same); found != forms.end()) {
      input = found->second;
      return;
    }
    input = Stored(input, RoundWeights(*weights, scales), scales);
    forms.emplace_back(scales, input);
    ++count_;
  }

  // A bias counts in steps of the sums. Where it would not fit, the weights' scale is made larger.
  void WriteBias(Node& bias_add, double input_scale, Tensor& weight_scales) {
    Endpoint& input = GraphEditor::spec(bias_add).inputs[1];
    const auto bias = ConstantOf(input)->flat<float>();
    const TensorShape shape = {weight_scales.NumElements()};
    Tensor steps = Zeros(DT_INT32, shape), scales = Zeros(DT_FLOAT, shape);
    for (int64_t i = 0; i < shape.num_elements(); ++i) {
      float& weight_scale = weight_scales.flat<float>()(i);
      weight_scale = std::max<double>(weight_scale, std::abs(bias(i)) / input_scale / kLargestBias);
      const float scale = scales.flat<float>()(i) = input_scale * weight_scale;
      steps.flat<int32_t>()(i) = static_cast<int32_t>(std::llrint(double{bias(i)} / scale));
    }
    input = Stored(input, steps, scales);
  }

  Endpoint Stored(const Endpoint& constant, const Tensor& integers, const Tensor& scales) {
    const std::string& name = constant.node->name();
    return writer_.Dequantize(name, writer_.Constant(name, integers), scales);
  }

  void MoveIntegers(Node& node) {
    Endpoints inputs = node.inputs();
    for (int i = 0; i < MovedInputs(node); ++i) inputs[i] = Integers(inputs[i]);
    const bool pads = node.type_string() == "Pad";
    if (pads) {
      const auto zero = static_cast<int8_t>(FormOf({&node, 0}).zero_point);
      inputs.push_back(writer_.Constant(node.name() + "/zero_point", Tensor(zero)));
    }
    AttrMap attrs = node.attrs();
    attrs.Set("T", DT_INT8);
    const Endpoint moved = writer_.Op(node.name(), pads ? "PadV2" : node.type_string(),
                                      std::move(inputs), std::move(attrs));
    GraphEditor::spec(*moved.node).control_inputs = node.control_inputs();
    integers_[{&node, 0}] = moved;
  }

  const Quantization& FormOf(const Endpoint& value) const {
    return scales_[plan_.Find(value)->group];
  }

  Endpoint Integers(const Endpoint& value) {
    Endpoint& integers = integers_[value];
    if (!integers.node) integers = writer_.Quantize(value.node->name(), value, FormOf(value));
    return integers;
  }

  // The floats that the activation's integers stand for.
  Endpoint Rounded(const Endpoint& value) {
    Endpoint& rounded = rounded_[value];
    if (!rounded.node) {
      const auto [scale, zero_point] = FormOf(value);
      rounded = writer_.Dequantize(value.node->name(), Integers(value), Tensor(scale), zero_point);
    }
    return rounded;
  }

  Subgraph& subgraph_;
  const IntegerPlan& plan_;
  const Scales& scales_;
  NodeWriter writer_;
  HashMap<Endpoint, Endpoint> integers_;
  HashMap<Endpoint, Endpoint> rounded_;
  HashMap<Endpoint, std::vector<std::pair<Tensor, Endpoint>>> written_;  // By the scales.
  int count_ = 0;
};

}  // namespace

absl::StatusOr<int> WriteIntegers(Subgraph& subgraph, const IntegerPlan& plan,
                                  const Scales& scales) {
  return IntegerWriter(subgraph, plan, scales).Write();
}

}  // namespace runnel::internal::quantizer
