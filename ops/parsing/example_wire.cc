#include "runnel/ops/parsing/example_wire.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"

namespace runnel::internal {
namespace {

constexpr uint32_t kFirstField = WireTag(1, kDelimited);
constexpr uint32_t kSecondField = WireTag(2, kDelimited);

// The parts of a message. Joined, they are the message that merging them gives.
class MessageParts {
 public:
  void Add(absl::string_view part) {
    if (first_.empty()) {
      first_ = part;
      return;
    }
    if (joined_.empty()) joined_.assign(first_.data(), first_.size());
    joined_.append(part.data(), part.size());
  }

  absl::string_view Whole(MergedMessages& merged) && {
    return joined_.empty() ? first_ : merged.Keep(std::move(joined_));
  }

 private:
  absl::string_view first_ = "";
  std::string joined_;
};

struct MapEntry {
  absl::string_view key;
  absl::string_view value;  // Its data is null for bad bytes.
};

[[gnu::noinline]] MapEntry ReadAnyEntry(absl::string_view bytes, MergedMessages& merged) {
  absl::string_view key;
  MessageParts parts;
  for (WireReader reader(bytes); !reader.done();) {
    uint64_t tag;
    absl::string_view value;
    if (!reader.ReadField(tag, value)) return {};
    if (tag == kFirstField) key = value;
    if (tag == kSecondField) parts.Add(value);
  }
  return {key, std::move(parts).Whole(merged)};
}

MapEntry ReadEntry(absl::string_view bytes, MergedMessages& merged) {
  WireReader reader(bytes);
  MapEntry entry;
  uint64_t tag;
  if (reader.ReadField(tag, entry.key) && tag == kFirstField &&
      reader.ReadField(tag, entry.value) && tag == kSecondField && reader.done()) [[likely]] {
    return entry;
  }
  return ReadAnyEntry(bytes, merged);
}

int64_t ReadStrings(WireReader reader, std::string* values, int64_t capacity) {
  int64_t count = 0;
  while (!reader.done()) {
    uint64_t tag;
    absl::string_view value;
    if (!reader.ReadField(tag, value)) return -1;
    if (tag != kFirstField) continue;
    NoteStep(count);
    if (count < capacity) values[count].append(value.data(), value.size());
    ++count;
  }
  return count;
}

int64_t ReadFloats(WireReader reader, float* values, int64_t capacity) {
  int64_t count = 0;
  while (!reader.done()) {
    uint64_t tag;
    absl::string_view value;
    if (!reader.ReadField(tag, value)) return -1;
    if (tag != kFirstField && tag != WireTag(1, kFixed32)) continue;
    if (value.size() % sizeof(float) != 0) return -1;
    const auto found = static_cast<int64_t>(value.size() / sizeof(float));
    const int64_t stored = std::min(found, capacity - count);
    if (stored == 1) {
      std::memcpy(values + count, value.data(), sizeof(float));  // The usual case needs no call.
    } else if (stored > 1) {
      WatchedCopy(value.data(), stored * sizeof(float), reinterpret_cast<char*>(values + count));
    }
    NoteStep(count);
    count += found;
  }
  return count;
}

int64_t ReadIntegers(WireReader reader, int64_t* values, int64_t capacity) {
  int64_t count = 0;
  while (!reader.done()) {
    uint64_t tag;
    absl::string_view value;
    if (!reader.ReadField(tag, value)) return -1;
    if (tag != kFirstField && tag != WireTag(1, kVarint)) continue;
    for (WireReader packed(value); !packed.done(); ++count) {
      uint64_t number;
      if (!packed.ReadVarint(number)) return -1;
      NoteStep(count);
      if (count < capacity) values[count] = static_cast<int64_t>(number);
    }
  }
  return count;
}

}  // namespace

const char* WireReader::SkipValue(uint64_t tag, const char* next, const char* end) {
  WireReader reader(absl::string_view(next, end - next));
  absl::string_view bytes;
  for (int64_t open_groups = 0;;) {
    uint64_t number;
    bool is_whole = true;
    switch (tag & 7) {
      case kVarint:
        is_whole = reader.ReadVarint(number);
        break;
      case kFixed64:
        is_whole = reader.ReadBytes(8, bytes);
        break;
      case kDelimited:
        is_whole = reader.ReadVarint(number) && reader.ReadBytes(number, bytes);
        break;
      case kGroupStart:
        ++open_groups;
        break;
      case kGroupEnd:
        is_whole = --open_groups >= 0;
        break;
      case kFixed32:
        is_whole = reader.ReadBytes(4, bytes);
        break;
      default:
        is_whole = false;
    }
    if (!is_whole) return nullptr;
    if (open_groups == 0) return reader.next_;
    if (!reader.ReadVarint(tag)) return nullptr;
  }
}

absl::string_view MergedMessages::Keep(std::string bytes) {
  AnnounceText(bytes.size());
  const std::lock_guard lock(mutex_);
  return messages_.emplace_front(std::move(bytes));
}

bool FindMapValues(absl::string_view example, uint32_t field, const KeyTable& keys,
                   MergedMessages& merged, absl::Span<absl::string_view> values) {
  std::ranges::fill(values, absl::string_view());
  for (WireReader fields(example); !fields.done();) {
    uint64_t tag;
    absl::string_view bytes;
    if (!fields.ReadField(tag, bytes)) return false;
    if (tag != WireTag(field, kDelimited)) continue;
    uint64_t count = 0;
    for (WireReader entries(bytes); !entries.done();) {
      NoteStep(count++);
      if (!entries.ReadField(tag, bytes)) return false;
      if (tag != kFirstField) continue;
      const MapEntry entry = ReadEntry(bytes, merged);
      if (!entry.value.data()) return false;
      const int number = keys.Find(entry.key);
      if (number != KeyTable::kAbsent) values[number] = entry.value;
    }
  }
  return true;
}

bool ReadAnyFeature(absl::string_view feature, MergedMessages& merged, ValueList& list) {
  list.type = DT_INVALID;
  MessageParts parts;
  for (WireReader reader(feature); !reader.done();) {
    uint64_t tag;
    absl::string_view value;
    if (!reader.ReadField(tag, value)) return false;
    const DataType type = TypeOfKind(tag);
    if (type == DT_INVALID) continue;
    if (std::exchange(list.type, type) != type) parts = {};  // A oneof keeps its last kind.
    parts.Add(value);
  }
  list.bytes = std::move(parts).Whole(merged);
  return true;
}

int64_t ReadValues(const ValueList& list, void* values, int64_t capacity) {
  const WireReader reader(list.bytes);
  switch (list.type) {
    case DT_STRING:
      if (capacity > 0) AnnounceText(list.bytes.size());  // One key may be wanted many times.
      return ReadStrings(reader, static_cast<std::string*>(values), capacity);
    case DT_FLOAT:
      return ReadFloats(reader, static_cast<float*>(values), capacity);
    case DT_INT64:
      return ReadIntegers(reader, static_cast<int64_t*>(values), capacity);
    default:
      return 0;
  }
}

bool ForEachStep(absl::string_view feature_list, absl::FunctionRef<bool(absl::string_view)> visit) {
  for (WireReader reader(feature_list); !reader.done();) {
    NoteWork(20);
    uint64_t tag;
    absl::string_view feature;
    if (!reader.ReadField(tag, feature) || (tag == kFirstField && !visit(feature))) return false;
  }
  return true;
}

}  // namespace runnel::internal
