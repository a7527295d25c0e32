#include "runnel/io/tflite/model_file.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "runnel/io/tflite/reader.h"

namespace runnel::internal {

bool IsTfLite(absl::string_view bytes) {
  return bytes.size() >= 8 && bytes.substr(4, 4) == tflite::schema::ModelIdentifier();
}

namespace tflite {

const void* EmptyTable() {
  // A vtable of 4 bytes, which lists no fields, and then the table's distance from it.
  alignas(4) static constexpr uint8_t kBytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return kBytes + 4;
}

Builtin BuiltinOf(const schema::OperatorCode& code) {
  return std::max(code.code(), static_cast<Builtin>(code.small_code()));
}

std::string OperatorName(const schema::OperatorCode& code) {
  constexpr size_t kMaxNameBytes = 100;
  const Builtin builtin = BuiltinOf(code);
  if (builtin == Builtin::CUSTOM) {
    return absl::CHexEscape(View(code.custom_name()).substr(0, kMaxNameBytes));
  }
  const std::string name = schema::EnumNameBuiltin(builtin);
  return name.empty() ? Text("builtin operator ", static_cast<int>(builtin)) : name;
}

ModelFile::ModelFile(absl::string_view bytes) : bytes_(bytes) {
  if (!IsTfLite(bytes)) Refuse("not a .tflite file: bytes 4 to 7 are not \"TFL3\"");
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint64_t) != 0) {
    bytes_ = aligned_copy_.assign(bytes.data(), bytes.size());
  }
  const size_t size = std::min<size_t>(bytes_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  // A table takes 4 bytes, and so does the offset that leads to it. More visits than that would
  // mean tables that are reached many times over.
  flatbuffers::Verifier::Options limits;
  limits.max_tables = size / 4;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes_.data()), size, limits);
  if (!schema::VerifyModelBuffer(verifier)) {
    Refuse("the .tflite file is damaged or cut short: an offset or a length in its ", bytes.size(),
           " bytes fails FlatBuffers' verifier");
  }
  model_ = schema::GetModel(bytes_.data());
  constexpr uint32_t kVersion = 3;
  if (model_->version() != kVersion) {
    RefuseAsUnsupported("the .tflite format's version must be ", kVersion, ", got ",
                        model_->version());
  }
}

const schema::Subgraph& ModelFile::subgraph(int64_t index) const {
  CheckIndex("subgraph", index, List(model_->subgraphs()).size());
  return *model_->subgraphs()->Get(index);
}

const schema::OperatorCode& ModelFile::CodeOf(const schema::Operator& op) const {
  CheckIndex("operator code", op.code_index(), List(model_->operator_codes()).size());
  return *model_->operator_codes()->Get(op.code_index());
}

absl::string_view ModelFile::BytesOf(const schema::Tensor& tensor) const {
  if (tensor.buffer() == 0) return {};
  CheckIndex("buffer", tensor.buffer(), List(model_->buffers()).size());
  const schema::Buffer& buffer = *model_->buffers()->Get(tensor.buffer());
  return Bytes(buffer.data(), buffer.offset(), buffer.size());
}

absl::string_view ModelFile::CustomOptionsOf(const schema::Operator& op) const {
  return Bytes(op.custom_options(), op.custom_options_offset(), op.custom_options_size());
}

absl::string_view ModelFile::Bytes(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                                   uint64_t size) const {
  // Writers put 1 in an offset to reserve its place.
  if (offset <= 1) return {reinterpret_cast<const char*>(List(inside).data()), List(inside).size()};
  if (offset > bytes_.size() || size > bytes_.size() - offset) {
    Refuse(size, " bytes at offset ", offset, " are past the end of the file, which has ",
           bytes_.size());
  }
  return bytes_.substr(offset, size);
}

}  // namespace tflite
}  // namespace runnel::internal
