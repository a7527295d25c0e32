// Gradients of biases, softmax, losses, pooling, dilation, normalisation and fake quantisation.

#include "runnel/base/errors.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"

namespace runnel::internal {
namespace {

bool HasChannelsFirst(const GradientContext& c) {
  return c.attr("data_format").String().starts_with("NC");
}

void BiasAddGradient(GradientContext& c) {
  c.Set(0, c.grad());
  if (c.wants(1)) c.Set(1, c.OpWithAttrs("BiasAddGrad", {c.grad()}));
}

Term SumOfRows(Term x) { return Op("Sum", {x, -1}, {{"keep_dims", true}}); }

Term ThroughSoftmax(Term g, Term softmax) { return (g - SumOfRows(g * softmax)) * softmax; }

// Output 1 is the softmax less the labels, which is the loss's derivative where they sum to 1.
void CrossEntropyGradient(GradientContext& c) {
  const Term logits = c.input(0), labels = c.input(1);
  const bool is_dense = c.node().type_string() == "SoftmaxCrossEntropyWithLogits";
  const Term weights = c.has_grad(0) ? Op("ExpandDims", {c.grad(), -1}) : Term();
  const auto whole_logits = [&] { return is_dense ? BroadcastLike(logits, c.output(1)) : logits; };
  if (c.wants(0)) {
    Term sum = weights ? weights * c.output(1) : Term();
    if (c.has_grad(1)) {
      const Term second = ThroughSoftmax(c.grad(1), Op("Softmax", {whole_logits()}));
      sum = sum ? sum + second : second;
    }
    c.Set(0, is_dense ? SumLike(sum, logits, labels) : sum);
  }
  if (is_dense && c.wants(1)) {
    Term sum = weights ? weights * Op("LogSoftmax", {whole_logits()}) : Term();
    if (c.has_grad(1)) sum = sum ? sum + c.grad(1) : c.grad(1);
    c.Set(1, -SumLike(sum, labels, logits));
  }
}

// `backward` is an op that takes the pooling's input and output, a gradient, and perhaps the
// window.
Term OfMaxima(const GradientContext& c, const char* backward, Term pooled, int window) {
  Terms operands = {c.input(0), pooled, c.grad()};
  for (int i = window; i < c.num_inputs(); ++i) operands.push_back(c.input(i));
  return c.OpWithAttrs(backward, {operands});
}

// Which element is the maximum does not change with the input, almost everywhere.
void OfMaximaAgain(GradientContext& c, const char* adjoint) {
  if (c.wants(0)) c.Set(0, ZerosFor(c.input(0)));
  if (!c.wants(2)) return;
  if (c.attr("padding").String() == "EXPLICIT") {
    return c.Fail(Error(absl::StatusCode::kUnimplemented, adjoint, " takes no explicit padding"));
  }
  c.Set(2, OfMaxima(c, adjoint, c.input(1), 3));
}

void RegisterPooling(GradientTable& table) {
  table.Add("MaxPool",
            [](GradientContext& c) { c.Set(0, OfMaxima(c, "MaxPoolGrad", c.output(), 1)); });
  table.Add("MaxPoolV2",
            [](GradientContext& c) { c.Set(0, OfMaxima(c, "MaxPoolGradV2", c.output(), 1)); });
  table.Add("MaxPool3D",
            [](GradientContext& c) { c.Set(0, OfMaxima(c, "MaxPool3DGrad", c.output(), 1)); });
  table.Add("MaxPoolGrad", [](GradientContext& c) { OfMaximaAgain(c, "MaxPoolGradGrad"); });
  table.Add("MaxPoolGradV2", [](GradientContext& c) { OfMaximaAgain(c, "MaxPoolGradGradV2"); });
  table.Add("MaxPool3DGrad", [](GradientContext& c) { OfMaximaAgain(c, "MaxPool3DGradGrad"); });
  table.Add("MaxPoolGradGrad", [](GradientContext& c) { OfMaximaAgain(c, "MaxPoolGrad"); });
  table.Add("MaxPoolGradGradV2", [](GradientContext& c) { OfMaximaAgain(c, "MaxPoolGradV2"); });
  table.Add("MaxPool3DGradGrad", [](GradientContext& c) { OfMaximaAgain(c, "MaxPool3DGrad"); });
  table.Add("AvgPool AvgPool3D", [](GradientContext& c) {
    const std::string backward = c.node().type_string() + "Grad";
    c.Set(0, c.OpWithAttrs(backward.c_str(), {ShapeOf(c.input(0)), c.grad()}));
  });
  table.Add("AvgPoolGrad",
            [](GradientContext& c) { c.Set(1, c.OpWithAttrs("AvgPool", {c.grad()})); });
  table.Add("AvgPool3DGrad",
            [](GradientContext& c) { c.Set(1, c.OpWithAttrs("AvgPool3D", {c.grad()})); });
}

// Moves between a batch of images and vectors with an element for each channel.
class Channels {
 public:
  explicit Channels(const GradientContext& c) {
    const int rank = std::ssize(c.attr("data_format").String());
    const int channel_axis = HasChannelsFirst(c) ? 1 : rank - 1;
    for (int axis = 0; axis < rank; ++axis) {
      if (axis != channel_axis) others_.push_back(axis);
      shape_.push_back(axis == channel_axis ? -1 : 1);
    }
  }

  Term Spread(Term vector) const { return Op("Reshape", {vector, shape_}); }
  Term Sum(Term images) const { return Op("Sum", {images, others_}); }
  Term Mean(Term images) const { return Op("Mean", {images, others_}); }

 private:
  Dims others_;
  Dims shape_;
};

// What flows into x through the batch's statistics, which are outputs 1 to 4.
Term ThroughStatistics(GradientContext& c) {
  const Channels channels(c);
  const double weight = c.attr("exponential_avg_factor").Float();
  const Term x = CastTo(c.input(0), c.input(1).type());
  const Term samples = CastTo(SizeOf(x), x.type()) / CastTo(SizeOf(c.input(1)), x.type());
  const Term unbias = samples / Op("Maximum", {samples - 1, 1});
  const Term for_mean = c.grad(1) * weight + c.grad(3);
  const Term for_variance = c.grad(2) * weight * unbias + c.grad(4);
  for (const int i : {3, 4}) {
    if (weight != 1 && c.wants(i)) c.Set(i, c.grad(i - 2) * (1 - weight));
  }
  const Term deviations = x - channels.Spread(c.output(3));
  return CastTo(
      (channels.Spread(for_mean) + deviations * channels.Spread(for_variance * 2)) / samples,
      c.input(0).type());
}

void BatchNormGradient(GradientContext& c) {
  const std::string& op = c.node().type_string();
  const bool is_training = c.attr("is_training").Bool();
  const Term scale = c.input(1), variance = is_training ? c.output(4) : c.input(4);
  Terms operands = {c.grad(), c.input(0), scale, is_training ? c.output(3) : c.input(3), variance};
  if (op.ends_with("V3")) operands.push_back(c.output(5));
  const std::string backward =
      Text("FusedBatchNormGrad", op.ends_with("Norm") ? "" : op.substr(op.size() - 2));
  const Term results = c.OpWithAttrs(backward.c_str(), {operands});
  for (int i = 0; i < 3; ++i) c.Set(i, results[i]);
  const bool statistics_matter = c.has_grad(1) || c.has_grad(2) || c.has_grad(3) || c.has_grad(4);
  if (is_training) {
    if (statistics_matter) c.Set(0, results[0] + ThroughStatistics(c));
    return;
  }
  for (const int i : {3, 4}) {
    if (!c.wants(i)) continue;
    const Term spread = variance + c.attr("epsilon").Float();
    const Term through_y =
        scale * (i == 3 ? -results[2] * Op("Rsqrt", {spread}) : results[1] * -0.5 / spread);
    c.Set(i, statistics_matter ? through_y + c.grad(i - 2) + c.grad(i) : through_y);
  }
}

// Writes the op out in simpler ones, and differentiates those. In training the statistics are taken
// from x again, so that the given ones need no gradient.
void BatchNormSecondGradient(GradientContext& c) {
  const Channels channels(c);
  const bool is_training = c.attr("is_training").Bool();
  Terms inputs;
  OutputList wanted, results, weights, gradients;
  for (int i = 0; i < (is_training ? 3 : 5); ++i) {
    inputs.push_back(Op("Identity", {c.input(i)}));
    if (c.wants(i)) wanted.push_back(inputs.back().output());
  }
  const Term g = CastTo(inputs[0], DT_FLOAT), x = CastTo(inputs[1], DT_FLOAT);
  const Term deviations = x - channels.Spread(is_training ? channels.Mean(x) : inputs[3]);
  const Term variance = is_training ? channels.Mean(Squared(deviations)) : inputs[4];
  const Term inverse = Op("Rsqrt", {variance + c.attr("epsilon").Float()});
  const Term standard = deviations * channels.Spread(inverse);
  const Term free = is_training ? g - channels.Spread(channels.Mean(g)) -
                                      standard * channels.Spread(channels.Mean(g * standard))
                                : g;
  const Term outputs[] = {CastTo(free * channels.Spread(inputs[2] * inverse), c.output().type()),
                          channels.Sum(g * standard), channels.Sum(g)};
  for (int i = 0; i < 3; ++i) {
    results.push_back(outputs[i].output());
    weights.push_back(c.has_grad(i) ? c.grad(i).output() : NoGradient());
  }
  c.Fail(AddSymbolicGradients(c.scope(), results, wanted, weights, &gradients));
  for (int i = 0, next = 0; next < std::ssize(gradients); ++i) {
    if (c.wants(i)) c.Set(i, {c.scope(), gradients[next++]});
  }
}

void FakeQuantGradient(GradientContext& c) {
  Terms inputs;
  for (int i = 0; i < c.num_inputs(); ++i) inputs.push_back(c.input(i));
  const std::string backward = c.node().type_string() + "Gradient";
  const Term results = c.OpWithAttrs(backward.c_str(), {c.grad(), inputs});
  for (int i = 0; i < c.num_inputs(); ++i) c.Set(i, results[i]);
}

// The indices or the bounds that a pooling gave say where its gradient goes.
void RegisterRecordedPooling(GradientTable& table) {
  table.Add("MaxPoolWithArgmax", [](GradientContext& c) {
    c.Set(0, c.OpWithAttrs("MaxPoolGradWithArgmax", {c.input(0), c.grad(), c.output(1)}));
  });
  table.Add("FractionalMaxPool", [](GradientContext& c) {
    c.Set(0, c.OpWithAttrs("FractionalMaxPoolGrad",
                           {c.input(0), c.output(), c.grad(), c.output(1), c.output(2)}));
  });
  table.Add("FractionalAvgPool", [](GradientContext& c) {
    const Term shape = CastTo(ShapeOf(c.input(0)), DT_INT64);
    c.Set(0, c.OpWithAttrs("FractionalAvgPoolGrad", {shape, c.grad(), c.output(1), c.output(2)}));
  });
  table.AddLacking(
      "MaxPoolGradWithArgmax MaxPoolGradGradWithArgmax FractionalMaxPoolGrad "
      "FractionalAvgPoolGrad");
}

void DilationGradient(GradientContext& c) {
  for (const int i : {0, 1}) {
    const char* const backward = i == 0 ? "Dilation2DBackpropInput" : "Dilation2DBackpropFilter";
    if (c.wants(i)) c.Set(i, c.OpWithAttrs(backward, {c.input(0), c.input(1), c.grad()}));
  }
}

void GlobalNormGradient(GradientContext& c) {
  const Term results = c.OpWithAttrs("BatchNormWithGlobalNormalizationGrad",
                                     {c.input(0), c.input(1), c.input(2), c.input(4), c.grad()});
  for (int i = 0; i < c.num_inputs(); ++i) c.Set(i, results[i]);
}

}  // namespace

void RegisterNnGradients(GradientTable& table) {
  RegisterPooling(table);
  RegisterRecordedPooling(table);
  table.Add("Dilation2D", DilationGradient);
  table.Add("BatchNormWithGlobalNormalization", GlobalNormGradient);
  table.AddLacking(
      "Dilation2DBackpropInput Dilation2DBackpropFilter BatchNormWithGlobalNormalizationGrad Conv "
      "FusedPadConv2D FusedResizeAndPadConv2D");
  table.Add("BiasAdd BiasAddV1", BiasAddGradient);
  table.Add("BiasAddGrad", [](GradientContext& c) {
    c.Set(0, c.OpWithAttrs("BiasAdd", {ZerosFor(c.input(0)), c.grad()}));
  });
  table.Add("Softmax", [](GradientContext& c) { c.Set(0, ThroughSoftmax(c.grad(), c.output())); });
  table.Add("LogSoftmax", [](GradientContext& c) {
    c.Set(0, c.grad() - SumOfRows(c.grad()) * Op("Exp", {c.output()}));
  });
  table.Add("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits",
            CrossEntropyGradient);
  table.Add("L2Loss", [](GradientContext& c) { c.Set(0, c.input(0) * c.grad()); });
  table.Add("LRN", [](GradientContext& c) {
    c.Set(0, c.OpWithAttrs("LRNGrad", {c.grad(), c.input(0), c.output()}));
  });
  table.Add("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", BatchNormGradient);
  table.Add("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3",
            BatchNormSecondGradient);
  table.Add("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
            FakeQuantGradient);
  table.AddLacking(
      "LRNGrad FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient "
      "FakeQuantWithMinMaxVarsPerChannelGradient");
}

}  // namespace runnel::internal
