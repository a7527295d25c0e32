// Otherwise the header needs a locale that is in FlatBuffers' library, to read strings as numbers.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0

#include "runnel/io/tflite/operators/custom_options.h"

#include <limits>

#include "flatbuffers/flexbuffers.h"

namespace runnel::internal::tflite {

CustomOptions::CustomOptions(const Operator& op) {
  const absl::string_view bytes = op.subgraph.translation.file.CustomOptionsOf(op.table);
  op.subgraph.translation.allowance.Spend(bytes.size(), 32);
  bytes_.assign(bytes.data(), bytes.size());
  std::vector<uint8_t> visited;
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flexbuffers::VerifyBuffer(data(), bytes.size(), &visited)) {
    Refuse("its ", bytes.size(), " bytes of options fail FlexBuffers' verifier");
  }
}

double CustomOptions::Number(const char* key, std::optional<double> otherwise) const {
  const flexbuffers::Reference value = flexbuffers::GetRoot(data(), bytes_.size()).AsMap()[key];
  if (value.IsNumeric() || value.IsBool()) return value.AsDouble();
  if (!otherwise) Refuse("its options lack the number \"", key, "\"");
  return *otherwise;
}

int CustomOptions::Count(const char* key, int minimum, std::optional<double> otherwise) const {
  const double value = Number(key, otherwise);
  if (value >= minimum && value <= std::numeric_limits<int>::max()) return static_cast<int>(value);
  Refuse("the option \"", key, "\" must be an int of at least ", minimum, ", got ", value);
}

absl::string_view CustomOptions::String(size_t index) const {
  const flexbuffers::Reference value =
      flexbuffers::GetRoot(data(), bytes_.size()).AsVector()[index];
  if (!value.IsString()) Refuse("item ", index, " of its options must be a string");
  return {value.AsString().c_str(), value.AsString().size()};
}

}  // namespace runnel::internal::tflite
