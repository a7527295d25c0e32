// The FlatBuffer of a .tflite file, once verified, and the bytes that follow it.
#pragma once

#include <string>
#include <type_traits>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "runnel/io/tflite/refusal.h"
#include "runnel/io/tflite/schema_generated.h"

namespace runnel::internal::tflite {

using schema::Activation;
using schema::Builtin;

// A list or a string that a file leaves out is an empty one.
template <typename T>
const flatbuffers::Vector<T>& List(const flatbuffers::Vector<T>* list) {
  static constexpr flatbuffers::uoffset_t kEmpty[2] = {};
  return list ? *list : *reinterpret_cast<const flatbuffers::Vector<T>*>(kEmpty);
}
inline absl::string_view View(const flatbuffers::String* text) {
  return text ? absl::string_view(text->c_str(), text->size()) : absl::string_view();
}

// The verifier vouches for an alignment of 4 bytes, and no more.
template <typename T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 4)
absl::Span<const T> Numbers(const flatbuffers::Vector<T>* list) {
  return {List(list).data(), List(list).size()};
}

// A table that a file leaves out has the default of each field.
const void* EmptyTable();
template <typename Table>
const Table& OrDefaults(const Table* table) {
  return table ? *table : *static_cast<const Table*>(EmptyTable());
}

Builtin BuiltinOf(const schema::OperatorCode& code);
// "CONV_2D", or a custom operator's own name.
std::string OperatorName(const schema::OperatorCode& code);

// Each method refuses an index or a range that is not in the file.
class ModelFile {
 public:
  // `bytes` must outlive this.
  explicit ModelFile(absl::string_view bytes);
  ModelFile(const ModelFile&) = delete;

  const schema::Model& model() const { return *model_; }
  const schema::Subgraph& subgraph(int64_t index) const;
  const schema::OperatorCode& CodeOf(const schema::Operator& op) const;
  absl::string_view BytesOf(const schema::Tensor& tensor) const;
  absl::string_view CustomOptionsOf(const schema::Operator& op) const;

 private:
  absl::string_view Bytes(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                          uint64_t size) const;

  std::string aligned_copy_;
  absl::string_view bytes_;
  const schema::Model* model_;
};

}  // namespace runnel::internal::tflite
