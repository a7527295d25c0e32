// Finding features in a serialized Example or SequenceExample, with no message built. The results
// are those of a full parse: unknown fields are skipped, the last entry for a key wins, a message
// that comes in parts is merged, and lists may be packed or not. A false result means bad bytes.
#pragma once

#include <cstdint>
#include <forward_list>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "runnel/ops/parsing/key_table.h"
#include "runnel/ops/parsing/wire.h"
#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// The fields of a SequenceExample that hold maps. An Example has only the first.
inline constexpr uint32_t kFeaturesField = 1;
inline constexpr uint32_t kFeatureListsField = 2;

// Holds the rare messages that came in parts, with the parts joined. Thread-safe.
class MergedMessages {
 public:
  absl::string_view Keep(std::string bytes);

 private:
  std::mutex mutex_;
  std::forward_list<std::string> messages_;
};

// Sets values[i] to the message that the map in `field` has for key i. If it has none, the view's
// data is null.
bool FindMapValues(absl::string_view example, uint32_t field, const KeyTable& keys,
                   MergedMessages& merged, absl::Span<absl::string_view> values);

// A BytesList, FloatList or Int64List.
struct ValueList {
  DataType type = DT_INVALID;  // So for a Feature with no kind set.
  absl::string_view bytes;
};

// The type of the list in a Feature's field.
constexpr DataType TypeOfKind(uint64_t tag) {
  return tag == WireTag(1, kDelimited)   ? DT_STRING
         : tag == WireTag(2, kDelimited) ? DT_FLOAT
         : tag == WireTag(3, kDelimited) ? DT_INT64
                                         : DT_INVALID;
}

bool ReadAnyFeature(absl::string_view feature, MergedMessages& merged, ValueList& list);

// The same, with no call for a Feature that is one field, as writers make it.
[[gnu::always_inline]] inline bool ReadFeature(absl::string_view feature, MergedMessages& merged,
                                               ValueList& list) {
  WireReader reader(feature);
  uint64_t tag;
  if (reader.ReadField(tag, list.bytes) && reader.done()) [[likely]] {
    list.type = TypeOfKind(tag);
    return true;
  }
  return ReadAnyFeature(feature, merged, list);
}

// The number of values, or -1 for bad bytes. The first `capacity` are stored in `values`, an array
// of the list's type; strings there must be empty.
int64_t ReadValues(const ValueList& list, void* values, int64_t capacity);

// Calls `visit` with each Feature of a FeatureList, until it returns false.
bool ForEachStep(absl::string_view feature_list, absl::FunctionRef<bool(absl::string_view)> visit);

}  // namespace runnel::internal
