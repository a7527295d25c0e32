// Custom operators that are TensorFlow's own ops.
#include "runnel/graph/schema/op_schema.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/io/tflite/operators/custom_options.h"
#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

void AudioSpectrogram(const Operator& op) {
  const CustomOptions options(op);
  op.SetStored(op.graph.Add("AudioSpectrogram", {op.Stored(0)},
                            {{"window_size", options.Count("window_size", 1)},
                             {"stride", options.Count("stride", 1)},
                             {"magnitude_squared", options.Number("magnitude_squared", 0) != 0}}));
}

void Mfcc(const Operator& op) {
  const CustomOptions options(op);
  const auto count = [&](const char* name) { return Attr{name, options.Count(name, 0)}; };
  const auto hertz = [&](const char* name) {
    return Attr{name, static_cast<float>(options.Count(name, 0))};
  };
  op.SetStored(op.graph.Add("Mfcc", {op.Stored(0), op.StoredScalar(1)},
                            {hertz("upper_frequency_limit"), hertz("lower_frequency_limit"),
                             count("filterbank_channel_count"), count("dct_coefficient_count")}));
}

constexpr Rule kRules[] = {
    {Builtin::CUSTOM, AudioSpectrogram, "", "AudioSpectrogram"},
    {Builtin::CUSTOM, Mfcc, "", "Mfcc"},
};

}  // namespace

// The options are a list of the op's name and a NodeDef.
void Flex(const Operator& op) {
  NodeDef def;
  const CustomOptions options(op);
  Check(ParseMessage(options.String(1), MessageFormat::kBinary, "its NodeDef", def));
  def.set_op(std::string(op.op));
  const Value first = op.graph.Add(std::move(def), op.AllStored());
  const OpTraits& traits = first.node->schema->traits;
  if (traits.has_effect()) {
    op.graph.NoteWrite(first);
  } else if (traits.stateful) {
    op.graph.NoteRead(first);
  }
  op.SetAllStored(first);
}

Rules CustomRules() { return kRules; }

}  // namespace runnel::internal::tflite
