#include "runnel/tests/fuzz/mutator.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "google/protobuf/text_format.h"
#include "runnel/graph/graphdef/protobuf_messages.h"
#include "runnel/io/messages/message_file.h"

namespace runnel::fuzz {
namespace {

using google::protobuf::Message;
using google::protobuf::Reflection;
using Field = google::protobuf::FieldDescriptor;

// A field of a message.
struct Site {
  const Reflection& reflection() const { return *message->GetReflection(); }
  int size() const { return reflection().FieldSize(*message, field); }
  // `index` is ignored unless the field is repeated.
  Message* Child(int index) const {
    return field->is_repeated() ? reflection().MutableRepeatedMessage(message, field, index)
                                : reflection().MutableMessage(message, field);
  }
  std::string String(int index) const {
    return field->is_repeated() ? reflection().GetRepeatedString(*message, field, index)
                                : reflection().GetString(*message, field);
  }

  Message* message;
  const Field* field;
};

// A map's own order differs from one process to the next.
void SortMap(const Site& map) {
  const Field* key = map.field->message_type()->map_key();
  const auto key_at = [&](int i) {
    std::string text;
    google::protobuf::TextFormat::PrintFieldValueToString(*map.Child(i), key, -1, &text);
    return text;
  };
  for (int i = 1; i < map.size(); ++i) {
    for (int j = i; j > 0 && key_at(j) < key_at(j - 1); --j) {
      map.reflection().SwapElements(map.message, map.field, j, j - 1);
    }
  }
}

// One change to a message.
class Edit {
 public:
  Edit(Message& root, Mutator& mutator) : mutator_(mutator) { Collect(root); }

  void Make() {
    if (sites_.empty() || mutator_.OneIn(8)) return AddAnyField(*mutator_.Pick(messages_));
    const Site site = mutator_.Pick(sites_);
    const Reflection& reflection = site.reflection();
    if (mutator_.OneIn(16)) return reflection.ClearField(site.message, site.field);
    if (!site.field->is_repeated()) return Set(site, 0);
    const int index = mutator_.Below(site.size());
    switch (mutator_.Below(6)) {
      case 0:
        for (int i = index + 1; i < site.size(); ++i) {
          reflection.SwapElements(site.message, site.field, i - 1, i);
        }
        return reflection.RemoveLast(site.message, site.field);
      case 1:
        return reflection.SwapElements(site.message, site.field, index,
                                       mutator_.Below(site.size()));
      case 2:
        return Set(site, kNew);
      default:
        return Set(site, index);
    }
  }

 private:
  static constexpr int kNew = -1;

  void Collect(Message& message) {
    messages_.push_back(&message);
    std::vector<const Field*> fields;
    message.GetReflection()->ListFields(message, &fields);
    for (const Field* field : fields) {
      const Site site{&message, field};
      const bool is_message = field->cpp_type() == Field::CPPTYPE_MESSAGE;
      // Most fields only lead to others, and most changes to a key only lose its entry.
      const bool is_dull = is_message || field == message.GetDescriptor()->map_key();
      if (!is_dull || mutator_.OneIn(4)) sites_.push_back(site);
      if (field->is_map()) SortMap(site);
      if (field->cpp_type() == Field::CPPTYPE_STRING) strings_.push_back(site);
      for (int i = 0; is_message && i < (field->is_repeated() ? site.size() : 1); ++i) {
        Collect(*site.Child(i));
      }
    }
  }

  void AddAnyField(Message& message) {
    const google::protobuf::Descriptor& type = *message.GetDescriptor();
    if (type.field_count() > 0)
      Set({&message, type.field(mutator_.Below(type.field_count()))}, kNew);
  }

  void Set(const Site& site, int index) {
    const Reflection& r = site.reflection();
    Message* const m = site.message;
    const Field* const f = site.field;
#define RUNNEL_OLD(Kind) \
  (index == kNew ? 0 : f->is_repeated() ? r.GetRepeated##Kind(*m, f, index) : r.Get##Kind(*m, f))
#define RUNNEL_SET(Kind, value)                 \
  (!f->is_repeated() ? r.Set##Kind(m, f, value) \
   : index == kNew   ? r.Add##Kind(m, f, value) \
                     : r.SetRepeated##Kind(m, f, index, value))
    switch (f->cpp_type()) {
      case Field::CPPTYPE_INT32:
        return RUNNEL_SET(Int32, mutator_.Integer(RUNNEL_OLD(Int32)));
      case Field::CPPTYPE_INT64:
        return RUNNEL_SET(Int64, mutator_.Integer(RUNNEL_OLD(Int64)));
      case Field::CPPTYPE_UINT32:
        return RUNNEL_SET(UInt32, mutator_.Integer(RUNNEL_OLD(UInt32)));
      case Field::CPPTYPE_UINT64:
        return RUNNEL_SET(UInt64, mutator_.Integer(RUNNEL_OLD(UInt64)));
      case Field::CPPTYPE_FLOAT:
        return RUNNEL_SET(Float, mutator_.Real());
      case Field::CPPTYPE_DOUBLE:
        return RUNNEL_SET(Double, mutator_.Real());
      case Field::CPPTYPE_BOOL:
        return RUNNEL_SET(Bool, !RUNNEL_OLD(Bool));
      case Field::CPPTYPE_ENUM:
        return RUNNEL_SET(EnumValue, NewEnum(*f->enum_type()));
      case Field::CPPTYPE_STRING:
        return RUNNEL_SET(String, NewString(*f, index == kNew ? "" : site.String(index)));
      case Field::CPPTYPE_MESSAGE:
        return SetMessage(site, index);
    }
#undef RUNNEL_OLD
#undef RUNNEL_SET
  }

  int NewEnum(const google::protobuf::EnumDescriptor& type) {
    if (mutator_.OneIn(16)) return static_cast<int>(mutator_.Integer(0));
    // The usual values come first.
    const int count = mutator_.OneIn(2) ? type.value_count() : std::min(type.value_count(), 11);
    return type.value(mutator_.Below(count))->number();
  }

  // Names refer to each other, so most often a text is one that stands elsewhere.
  std::string NewString(const Field& field, std::string old) {
    const bool is_text = field.type() == Field::TYPE_STRING;
    if (!strings_.empty() && mutator_.Below(4) < (is_text ? 3 : 1)) return Borrowed(field);
    std::string bytes = mutator_.Bytes(std::move(old));
    if (!is_text) return bytes;
    for (char& c : bytes) c &= 0x7f;  // A message whose text is not UTF-8 is refused whole.
    return bytes;
  }

  std::string Borrowed(const Field& field) {
    Site source = mutator_.Pick(strings_);
    for (int tries = mutator_.Below(16); tries > 0 && source.field != &field; --tries) {
      source = mutator_.Pick(strings_);
    }
    if (source.field->type() != field.type()) return "";
    return source.String(source.field->is_repeated() ? mutator_.Below(source.size()) : 0);
  }

  // To a copy of another of its type, if there is one.
  void SetMessage(const Site& site, int index) {
    std::vector<const Message*> like;
    for (const Message* other : messages_) {
      if (other->GetDescriptor() == site.field->message_type()) like.push_back(other);
    }
    // The source may lie inside what it replaces, or hold it.
    const std::string source = like.empty() ? "" : Serialize(*mutator_.Pick(like));
    Message& child = site.field->is_repeated() && index == kNew
                         ? *site.reflection().AddMessage(site.message, site.field)
                         : *site.Child(index);
    Parse(source, child);
    if (index == kNew) Edit(child, mutator_).Make();
  }

  Mutator& mutator_;
  std::vector<Message*> messages_;
  std::vector<Site> sites_;
  std::vector<Site> strings_;
};

}  // namespace

int64_t Mutator::Integer(int64_t old) {
  constexpr int kEdgeBits[] = {7, 8, 10, 15, 16, 20, 24, 30, 31, 32, 40, 56, 62, 63};
  const uint64_t step = Below(3) - 1;
  switch (Below(4)) {
    case 0:
      return static_cast<int64_t>(old + step);
    case 1: {
      const uint64_t edge = (uint64_t{1} << Pick(kEdgeBits)) + step;
      return static_cast<int64_t>(OneIn(4) ? -edge : edge);
    }
    default:
      return Below(12) - 3;
  }
}

double Mutator::Real() {
  constexpr double kEdges[] = {0, -0.0, 0.5, 1e-42, 1e-9, 3e38, -3e38, INFINITY, -INFINITY, NAN};
  return OneIn(2) ? Pick(kEdges) : static_cast<double>(Integer(0));
}

std::string Mutator::Bytes(std::string bytes) {
  // Tensors and headers hold numbers of 4 and 8 bytes.
  if (const size_t width = OneIn(2) ? 4 : 8; bytes.size() >= width && OneIn(4)) {
    const int64_t number = Integer(0);
    const size_t at = Below(bytes.size() / width) * width;
    return bytes.replace(at, width, reinterpret_cast<const char*>(&number), width);
  }
  if (bytes_) return bytes_(std::move(bytes));
  const size_t at = Below(bytes.size() + 1);
  if (OneIn(8)) return bytes.substr(0, at);
  const size_t removed = OneIn(4) ? Below(4) : 1;
  return bytes.replace(at, removed, 1, static_cast<char>(Below(256)));
}

void Mutator::Change(Message& message) { Edit(message, *this).Make(); }

std::string Mutator::BytesOf(Message&& message, std::string bytes) {
  if (OneIn(2) || !Parse(bytes, message)) return Bytes(std::move(bytes));
  for (int count = 1 + Below(3); count > 0; --count) Change(message);
  return Serialize(message);
}

bool Parse(const std::string& bytes, Message& message) {
  const internal::ProtobufSilencer silencer;
  return message.ParseFromString(bytes);
}

std::string Serialize(const Message& message) {
  return internal::SerializeMessage(message, MessageFormat::kBinary).value();
}

}  // namespace runnel::fuzz
