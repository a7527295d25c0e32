#include "runnel/io/messages/unknown_fields.h"

#include <optional>
#include <string>
#include <vector>

#include "google/protobuf/unknown_field_set.h"
#include "runnel/base/errors.h"

namespace runnel::internal {
namespace {

namespace protobuf = google::protobuf;

// Such as ".node[2] has the unknown field number 9".
std::optional<std::string> FindUnknownField(const protobuf::Message& message) {
  const protobuf::Reflection& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    return Text(" has the unknown field number ", unknown.field(0).number());
  }
  std::vector<const protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const protobuf::FieldDescriptor* field : fields) {
    if (!field->message_type()) continue;
    if (!field->is_repeated()) {
      const auto found = FindUnknownField(reflection.GetMessage(message, field));
      if (found) return Text(".", field->name(), *found);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      const auto found = FindUnknownField(reflection.GetRepeatedMessage(message, field, i));
      if (found) return Text(".", field->name(), field->is_map() ? "" : Text("[", i, "]"), *found);
    }
  }
  return std::nullopt;
}

}  // namespace

absl::Status WouldBeLost(absl::string_view field) {
  return Error(absl::StatusCode::kFailedPrecondition, field,
               ", which would be lost; to convert a model without it, give ",
               "--drop-unknown-fields, or in C++ UnknownFields::kDrop");
}

absl::Status CheckAllFieldsKnown(const protobuf::Message& message) {
  const std::optional<std::string> found = FindUnknownField(message);
  return found ? WouldBeLost(Text(message.GetDescriptor()->name(), *found)) : absl::OkStatus();
}

}  // namespace runnel::internal
