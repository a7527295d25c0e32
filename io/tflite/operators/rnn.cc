// Plain recurrent layers, and SVDF.
#include "runnel/io/tflite/operators/recurrence.h"
#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

// The inputs from `first` on are the weights of the input and of the state, the bias and the state.
// `rows` is the input's share of each step.
Value Recur(const Operator& op, Layout layout, bool goes_backward, Activation activation, int first,
            Value rows) {
  const Value weights = Stacked(op, {first + 1});
  std::vector<Value> states = {ReadState(op, first + 3, op.input(first).shape.dim(0))};
  const Value result =
      Scan(op, layout, goes_backward, op.graph.Add("BiasAdd", {rows, op.Real(first + 2)}), states,
           [&](NodeWriter& g, Value x, std::vector<Value>& state) {
             const Value sum = g.Add("AddV2", {g.Add("MatMul", {state[0], weights}), x});
             state[0] = Activate(g, sum, activation);
           });
  WriteState(op, first + 3, states[0]);
  return result;
}

void Rnn(const Operator& op) {
  const Activation activation = op.options<schema::RNNOptions>().activation();
  op.SetStored(Recur(op, Layout::kOneStep, false, activation, 1, Projected(op, 0, {1})));
}

void SequenceRnn(const Operator& op) {
  const auto& options = op.options<schema::SequenceRNNOptions>();
  op.SetStored(Recur(op, SequenceLayout(options.time_major()), false, options.activation(), 1,
                     Projected(op, 0, {1})));
}

// A second input that has no weights of its own takes the first one's place going backward.
void BidirectionalRnn(const Operator& op) {
  constexpr int kForward = 1, kBackward = 5, kSecondInput = 9, kSecondWeights = 10;
  const auto& options = op.options<schema::BidirectionalSequenceRNNOptions>();
  const auto way = [&](bool goes_backward) {
    const int first = goes_backward ? kBackward : kForward;
    const bool swaps = goes_backward && op.Has(kSecondInput) && !op.Has(kSecondWeights);
    Value rows = Projected(op, swaps ? kSecondInput : 0, {first});
    if (op.Has(kSecondWeights)) {
      const Value more = Projected(op, kSecondInput, {kSecondWeights + goes_backward});
      rows = op.graph.Add("AddV2", {rows, more});
    }
    return Recur(op, SequenceLayout(options.time_major()), goes_backward, options.activation(),
                 first, rows);
  };
  const Value forward = way(false);
  SetBothWays(op, options.merge_outputs(), forward, way(true));
}

// Each filter makes one feature of the input, remembers the latest few, and weighs those over
// time. A unit adds `rank` filters.
void Svdf(const Operator& op) {
  constexpr int kFeatureWeights = 1, kTimeWeights = 2, kBias = 3, kState = 4;
  NodeWriter& g = op.graph;
  const auto& options = op.options<schema::SVDFOptions>();
  const int64_t filters = op.input(kTimeWeights).shape.dim(0);
  const int64_t memory = op.input(kTimeWeights).shape.dim(1);
  if (options.rank() <= 0 || filters <= 0 || filters % options.rank() != 0 || memory <= 0) {
    Refuse("the rank ", options.rank(), " does not suit time weights of shape ",
           op.input(kTimeWeights).shape);
  }
  const FileTensor& state = op.input(kState);
  const Value features =
      Quantize(g, Projected(op, 0, {kFeatureWeights}), state.quantization, state.type);
  const Value older = g.SliceLastAxis(g.Reshape(op.Stored(kState), {-1, filters, memory}), 1, 0);
  const Value latest = g.Concat({older, g.Reshape(features, {-1, filters, 1})}, 2);
  WriteState(op, kState, latest);
  const Value terms =
      g.Add("Mul", {Dequantize(g, latest, state.quantization), op.Weights(kTimeWeights, 0, 2)});
  Value sums = g.Add(
      "Sum", {g.Reshape(terms, {-1, filters / options.rank(), options.rank() * memory}), g.Int(2)});
  if (op.Has(kBias)) sums = g.Add("BiasAdd", {sums, op.Real(kBias)});
  // TensorFlow Lite's integer form applies no activation.
  op.SetReal(sums, op.output().quantization ? Activation::NONE : options.activation());
}

constexpr Rule kRules[] = {
    {Builtin::RNN, Rnn},
    {Builtin::UNIDIRECTIONAL_SEQUENCE_RNN, SequenceRnn},
    {Builtin::BIDIRECTIONAL_SEQUENCE_RNN, BidirectionalRnn},
    {Builtin::SVDF, Svdf},
};

}  // namespace

Rules RnnRules() { return kRules; }

}  // namespace runnel::internal::tflite
