// Long short-term memory, in each of the format's variants.
#include "runnel/io/tflite/operators/recurrence.h"
#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

enum Gate { kInput, kForget, kCell, kOutput, kNumGates };

// Where a layer's tensors are among the operator's inputs. Those of the gates are in Gate's order.
struct Positions {
  int data = 0;
  int weights = 1;  // Then come the next five.
  int state = 18;   // The output's, and then the cell's.
  int norms = -1;
  int second_data = -1, second_weights = -1;

  int recurrent_weights() const { return weights + 4; }
  int peephole(Gate gate) const { return weights + 8 + std::min<int>(gate, 2); }
  int biases() const { return weights + 11; }
  int projection() const { return weights + 15; }
  int projection_bias() const { return weights + 16; }
};

struct Settings {
  Layout layout;
  Activation activation;
  float cell_clip, projection_clip;
  bool goes_backward = false;
};

template <typename Options>
Settings SettingsOf(const Options& options, Layout layout) {
  return {layout, options.activation(), options.cell_clip(), options.projection_clip()};
}

Value ClipIfPositive(NodeWriter& g, Value x, float bound) {
  return bound > 0 ? g.Clip(x, -bound, bound) : x;
}

// The integer form is computed in float too. It is rounded where TensorFlow Lite stores 8 bits or
// a state, and saturates where that stores 16 bits.
class Lstm {
 public:
  Lstm(const Operator& op, const Positions& at, const Settings& settings)
      : op_(op),
        at_(at),
        settings_(settings),
        first_gate_(op.Has(at.weights) ? kInput : kForget),
        has_norms_(at.norms >= 0 && op.Has(at.norms + kForget)),
        output_(op.input(at.state)),
        cell_(op.input(at.state + 1)),
        recurrent_weights_(Stacked(op, OfEachGate(at.recurrent_weights()))),
        is_diagonal_(op.input(at.recurrent_weights() + kOutput).shape.rank() == 1) {
    if (is_integer()) ReadIntermediates();
  }

  Value Translate() {
    NodeWriter& g = op_.graph;
    Value rows = Projected(op_, at_.data, OfEachGate(at_.weights));
    if (!has_norms_) rows = g.Add("BiasAdd", {rows, Stacked(op_, OfEachGate(at_.biases()))});
    if (at_.second_data >= 0) {
      rows =
          g.Add("AddV2", {rows, Projected(op_, at_.second_data, OfEachGate(at_.second_weights))});
    }
    const PartialShape& shape = op_.input(at_.recurrent_weights() + kOutput).shape;
    std::vector<Value> states = {ReadState(op_, at_.state, shape.dim(-1)),
                                 ReadState(op_, at_.state + 1, shape.dim(0))};
    const Value result =
        Scan(op_, settings_.layout, settings_.goes_backward, rows, states,
             [&](NodeWriter& body, Value x, std::vector<Value>& state) { Step(body, x, state); });
    WriteState(op_, at_.state, states[0]);
    WriteState(op_, at_.state + 1, states[1]);
    return result;
  }

 private:
  // A gate's sum is 16 bits, of which 12 are the fraction unless the layer is normalised.
  static constexpr float kLargestSum = 8;

  bool is_integer() const { return static_cast<bool>(output_.quantization); }

  // Without an input gate, one minus the forget gate takes its place.
  std::vector<int> OfEachGate(int position) const {
    std::vector<int> positions;
    for (int gate = first_gate_; gate < kNumGates; ++gate) positions.push_back(position + gate);
    return positions;
  }

  // They are tensors that only hold scales: those of the gates' sums, and of the hidden values.
  void ReadIntermediates() {
    const auto indices = Numbers(op_.table.intermediates());
    if (indices.size() != kNumGates + 1) {
      RefuseAsUnsupported("an integer LSTM must have 5 intermediate tensors, got ", indices.size());
    }
    for (int gate = 0; gate < kNumGates; ++gate) {
      const Quantization& sums = op_.subgraph.tensor(indices[gate]).quantization;
      largest_sums_[gate] = !has_norms_ ? kLargestSum : sums ? sums.scales[0] * 32768 : 0;
    }
    hidden_ = op_.subgraph.tensor(indices[kNumGates]).quantization;
    if (!hidden_) hidden_ = output_.quantization;
    settings_.activation = Activation::TANH;
  }

  Value Normalized(NodeWriter& g, Value x, Gate gate) const {
    const auto mean = [&](Value v) { return g.Add("Mean", {v, g.Int(1)}, {{"keep_dims", true}}); };
    x = g.Add("Sub", {x, mean(x)});
    const Value variance = g.Add("AddV2", {mean(g.Add("Square", {x})), g.Float(1e-8f)});
    x = g.Add("Mul", {x, g.Add("Rsqrt", {variance})});
    x = g.Add("Mul", {x, op_.Weights(at_.norms + gate, 0, 1)});
    return g.Add("AddV2", {x, op_.Real(at_.biases() + gate)});
  }

  void Step(NodeWriter& g, Value rows, std::vector<Value>& states) const {
    const int gates = kNumGates - first_gate_;
    const auto split = [&](Value x) {
      return g.Add("Split", {g.Int(1), x}, {{"num_split", gates}});
    };
    const Value before = Dequantize(g, states[0], output_.quantization);
    const Value recurrent =
        is_diagonal_
            ? g.Add("Mul", {g.Add("Tile", {before, g.IntList({1, gates})}), recurrent_weights_})
            : g.Add("MatMul", {before, recurrent_weights_});
    // Where the gates saturate alike, one addition serves them all.
    const bool adds_at_once = !is_integer() || !has_norms_;
    const Value parts = split(
        adds_at_once ? g.Add("AddV2", {recurrent, ClipIfPositive(g, rows, largest_sums_[kCell])})
                     : recurrent);
    const Value input_parts = adds_at_once ? Value() : split(rows);
    Value cell = Dequantize(g, states[1], cell_.quantization);
    const auto sum_of = [&](Gate gate) {
      Value x = NodeWriter::Output(parts, gate - first_gate_);
      const auto saturated = [&](Value v) { return ClipIfPositive(g, v, largest_sums_[gate]); };
      if (input_parts) {
        x = g.Add("AddV2", {x, saturated(NodeWriter::Output(input_parts, gate - first_gate_))});
      }
      if (gate != kCell && op_.Has(at_.peephole(gate))) {
        const Value peek = g.Add("Mul", {cell, op_.Weights(at_.peephole(gate), 0, 1)});
        x = g.Add("AddV2", {saturated(x), peek});
      }
      return has_norms_ ? Normalized(g, saturated(x), gate) : x;
    };
    const auto open = [&](Gate gate) { return g.Add("Sigmoid", {sum_of(gate)}); };

    const Value forget = open(kForget);
    const Value input = first_gate_ == kInput ? open(kInput) : g.Add("Sub", {g.Float(1), forget});
    const Value update = g.Add("Mul", {input, Activate(g, sum_of(kCell), settings_.activation)});
    cell = g.Add("AddV2", {g.Add("Mul", {forget, cell}), update});
    states[1] =
        Quantize(g, ClipIfPositive(g, cell, settings_.cell_clip), cell_.quantization, cell_.type);
    cell = Dequantize(g, states[1], cell_.quantization);
    const Value hidden = g.Add("Mul", {open(kOutput), Activate(g, cell, settings_.activation)});
    states[0] = Project(g, Quantize(g, hidden, hidden_, output_.type));
  }

  Value Project(NodeWriter& g, Value hidden) const {
    if (!op_.Has(at_.projection())) return hidden;
    Value x = g.Add("MatMul", {Dequantize(g, hidden, hidden_), Stacked(op_, {at_.projection()})});
    if (op_.Has(at_.projection_bias())) x = g.Add("BiasAdd", {x, op_.Real(at_.projection_bias())});
    if (!is_integer()) return ClipIfPositive(g, x, settings_.projection_clip);
    // The integer form clips the stored numbers, as if their zero point were 0.
    x = Quantize(g, x, output_.quantization, output_.type);
    const float steps = settings_.projection_clip / output_.quantization.scales[0];
    return steps >= 1 ? ClipIfPositive(g, x, std::min(steps, 127.f)) : x;
  }

  const Operator& op_;
  const Positions at_;
  Settings settings_;
  const Gate first_gate_;
  const bool has_norms_;
  const FileTensor &output_, &cell_;
  const Value recurrent_weights_;
  const bool is_diagonal_;
  float largest_sums_[kNumGates] = {};  // 0 where there is no bound.
  Quantization hidden_;
};

// One product of the input and the last output together gives all the gates.
void BasicLstm(const Operator& op) {
  constexpr int kLastOutput = 1, kWeights = 2, kBias = 3, kLastCell = 4;
  NodeWriter& g = op.graph;
  const Value both = g.Concat({op.Real(0), op.Real(kLastOutput)}, -1);
  op.SetReal(both, Activation::NONE, 2);
  const Value sums =
      g.Add("BiasAdd", {g.Add("MatMul", {both, op.Weights(kWeights, 1, 2)}), op.Real(kBias)});
  op.SetReal(sums, Activation::NONE, 3);
  const Value parts = g.Add("Split", {g.Int(-1), sums}, {{"num_split", 4}});
  const auto part = [&](const char* curve, int i) {
    return g.Add(curve, {NodeWriter::Output(parts, i)});
  };
  const Value update = g.Add("Mul", {part("Sigmoid", 0), part("Tanh", 1)});
  const Value cell =
      g.Add("AddV2", {update, g.Add("Mul", {part("Sigmoid", 2), op.Real(kLastCell)})});
  op.SetReal(cell, Activation::NONE, 1);
  op.SetReal(g.Add("Mul", {part("Sigmoid", 3), g.Add("Tanh", {cell})}));
  WriteState(op, kLastOutput, op.subgraph.Stored(op.OutputIndex(0)));
  WriteState(op, kLastCell, op.subgraph.Stored(op.OutputIndex(1)));
}

void OneStepLstm(const Operator& op) {
  const auto& options = op.options<schema::LSTMOptions>();
  if (options.is_basic()) return BasicLstm(op);
  const Layout layout = op.input(0).shape.rank() == 3 ? Layout::kTimeMajor : Layout::kOneStep;
  op.SetStored(Lstm(op, {.norms = 20}, SettingsOf(options, layout)).Translate());
}

void SequenceLstm(const Operator& op) {
  const auto& options = op.options<schema::UnidirectionalSequenceLSTMOptions>();
  const Settings settings = SettingsOf(options, SequenceLayout(options.time_major()));
  op.SetStored(Lstm(op, {.norms = 20}, settings).Translate());
}

// A second input that has no weights of its own takes the first one's place going backward.
void BidirectionalLstm(const Operator& op) {
  constexpr int kSecondInput = 39;
  const auto& options = op.options<schema::BidirectionalSequenceLSTMOptions>();
  Positions forward = {.weights = 1, .state = 35, .second_weights = 40};
  Positions backward = {.weights = 18, .state = 37, .second_weights = 44};
  if (op.Has(forward.second_weights + kForget)) {
    forward.second_data = backward.second_data = kSecondInput;
  } else if (op.Has(kSecondInput)) {
    backward.data = kSecondInput;
  }
  Settings settings = SettingsOf(options, SequenceLayout(options.time_major()));
  const Value first = Lstm(op, forward, settings).Translate();
  settings.goes_backward = true;
  SetBothWays(op, options.merge_outputs(), first, Lstm(op, backward, settings).Translate());
}

constexpr Rule kRules[] = {
    {Builtin::LSTM, OneStepLstm},
    {Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM, SequenceLstm},
    {Builtin::BIDIRECTIONAL_SEQUENCE_LSTM, BidirectionalLstm},
};

}  // namespace

Rules LstmRules() { return kRules; }

}  // namespace runnel::internal::tflite
