// ParseTfLite, and the import of the graph that it gives.
#include <cstring>

#include "runnel/executor/session.h"
#include "runnel/graph/node_name.h"
#include "runnel/io/tflite/reader.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/conformance/recorded_case.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

Seeds TfLiteSeeds() {
  Seeds seeds;
  const AttrValue::ListValue cases = conformance::RecordedTfLiteFiles();
  for (const NameAttrList& recorded : cases.func()) seeds.push_back(recorded.attr().at("file").s());
  return seeds;
}

// A FlatBuffer is full of offsets, which any change of its length would spoil. Indices, sizes and
// most options are aligned words.
std::string MutateTfLite(std::string input, Mutator& mutator) {
  if (input.size() < sizeof(int32_t) || mutator.OneIn(8)) return mutator.Bytes(std::move(input));
  do {
    char* place = &input[mutator.Below(input.size() / sizeof(int32_t)) * sizeof(int32_t)];
    int32_t word;
    std::memcpy(&word, place, sizeof word);
    word = static_cast<int32_t>(mutator.Integer(word));
    mutator.OneIn(4) ? std::memcpy(place + mutator.Below(sizeof word), &word, 1)
                     : std::memcpy(place, &word, sizeof word);
  } while (mutator.OneIn(3));
  return input;
}

absl::Status ReadTfLite(absl::string_view input) {
  RUNNEL_ASSIGN_OR_RETURN(const internal::TfLiteModel model,
                          internal::ParseTfLite(input, GlobalOpRegistry()));
  internal::HashSet<std::string> names;
  for (const NodeDef& node : model.meta_graph.graph_def().node()) {
    Require(internal::IsValidNodeName(node.name()) && names.insert(node.name()).second);
  }
  for (const auto& [name, tensor] : model.tensors) {
    Require(names.contains(tensor.name.substr(0, tensor.name.find(':'))));
  }
  return Session().Create(model.meta_graph.graph_def());
}

}  // namespace

Target TfLiteTarget() { return {"tflite", TfLiteSeeds, MutateTfLite, ReadTfLite}; }

}  // namespace runnel::fuzz
