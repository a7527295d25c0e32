#include "runnel/ops/tables/table.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "runnel/graph/shape_rules.h"
#include "runnel/ops/shared/integer_view.h"
#include "runnel/ops/shared/run_mover.h"
#include "runnel/tensor/hash_tables.h"
#include "runnel/tensor/memory_budget.h"

namespace runnel::internal {
namespace {

constexpr int64_t kAbsent = -1;
// Keys are looked up this many at a time, so that their rows fit on the stack.
constexpr int64_t kBatch = 256;
// About what the hash map takes for a row: a slot of 16 or 24 bytes, and 44% to 88% of them in use.
constexpr size_t kIndexBytes = 32;

const std::string& StringAt(const void* data, int64_t i) {
  return static_cast<const std::string*>(data)[i];
}

void CopyElements(DataType type, const void* from, int64_t count, void* to) {
  if (type != DT_STRING) {
    std::copy_n(static_cast<const char*>(from), count * ElementBytes(type), static_cast<char*>(to));
    return;
  }
  // Unlike an assignment, this frees the room of a longer string.
  for (int64_t i = 0; i < count; ++i)
    std::string(StringAt(from, i)).swap(static_cast<std::string*>(to)[i]);
}

// Leaves no text at `from`, even if that is `to`.
void MoveElements(DataType type, void* from, int64_t count, void* to) {
  if (type != DT_STRING) {
    if (from != to) CopyElements(type, from, count, to);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    std::string& source = static_cast<std::string*>(from)[i];
    source.swap(static_cast<std::string*>(to)[i]);
    std::string().swap(source);
  }
}

size_t TextBytesAt(DataType type, const void* data, int64_t count) {
  size_t bytes = 0;
  for (int64_t i = 0; type == DT_STRING && i < count; ++i) bytes += StringAt(data, i).size();
  return bytes;
}

std::string KeyText(const Tensor& keys, int64_t i) {
  if (keys.dtype() != DT_STRING) return Text(IntegerView(keys.data(), keys.dtype())[i]);
  return Text("\"", absl::Utf8SafeCHexEscape(StringAt(keys.data(), i).substr(0, 100)), "\"");
}

}  // namespace

// Keys and values are the rows of two tensors, which grow by doubling, and a hash map gives each
// key's row. The map's strings point into the tensor of keys.
class Table::Pairs {
 public:
  explicit Pairs(const Spec& spec)
      : spec_(spec),
        has_strings_(spec.key_type == DT_STRING),
        width_(spec.value_shape.num_elements()),
        mover_(spec.value_type, width_) {}
  Pairs(const Pairs&) = delete;
  ~Pairs() {
    if (budget_) budget_->Give(counted_bytes_);
  }

  int64_t size() const { return size_; }
  int64_t value_bytes() const { return mover_.bytes(); }

  int64_t RowOf(const void* keys, int64_t i) const {
    if (has_strings_) {
      const auto found = by_string_.find(StringAt(keys, i));
      return found == by_string_.end() ? kAbsent : found->second;
    }
    const auto found = by_number_.find(Number(keys, i));
    return found == by_number_.end() ? kAbsent : found->second;
  }

  void Gather(const int64_t* rows, int64_t count, void* values) const {
    mover_.Gather(values_.data(), rows, count, values);
  }

  // Whether `row` holds the bits of value `i`.
  bool Holds(int64_t row, const Tensor& values, int64_t i) const {
    if (spec_.value_type != DT_STRING) {
      return width_ == 0 || std::memcmp(Value(values_, row), Value(values, i), value_bytes()) == 0;
    }
    const auto* held = static_cast<const std::string*>(Value(values_, row));
    return std::equal(held, held + width_, static_cast<const std::string*>(Value(values, i)));
  }

  bool operator==(const Pairs& other) const {
    for (int64_t i = 0; i < other.size_; ++i) {
      const int64_t row = RowOf(other.keys_.data(), i);
      if (row == kAbsent || !Holds(row, other.values_, i)) return false;
    }
    return size_ == other.size_;
  }

  // Makes room to add all of these pairs.
  absl::Status Reserve(const Tensor& new_keys, const Tensor& new_values) {
    const int64_t needed = size_ + new_keys.NumElements();
    const bool grows = needed > keys_.NumElements();
    const int64_t capacity = grows ? std::max(needed, 2 * size_) : keys_.NumElements();
    RUNNEL_RETURN_IF_ERROR(
        Count(capacity * kIndexBytes + text_bytes_ + TextBytes(new_keys) + TextBytes(new_values)));
    if (!grows) return absl::OkStatus();
    Tensor keys, values;
    RUNNEL_RETURN_IF_ERROR(CopyTo(capacity, keys, values));
    has_strings_ ? MakeRoom(by_string_, capacity - size_) : MakeRoom(by_number_, capacity - size_);
    std::swap(keys_, keys);
    std::swap(values_, values);
    if (!has_strings_) return absl::OkStatus();
    by_string_.erase(by_string_.begin(), by_string_.end());  // Keeps the room, unlike clear().
    for (int64_t row = 0; row < size_; ++row) Index(row);
    return absl::OkStatus();
  }

  // Sets the value at `row`, or adds the pair if that is kAbsent and there is room.
  void Put(int64_t row, const Tensor& keys, const Tensor& values, int64_t i) {
    const bool is_new = row == kAbsent;
    if (is_new) row = size_;
    const size_t old_text = is_new ? 0 : TextBytesOf(row);
    CopyElements(spec_.value_type, Value(values, i), width_, Value(values_, row));
    if (is_new) {
      CopyElements(spec_.key_type, Key(keys, i), 1, Key(keys_, row));
      Index(row);
      ++size_;
    }
    text_bytes_ += TextBytesOf(row) - old_text;
  }

  // The last pair takes the row's place.
  void Erase(int64_t row) {
    text_bytes_ -= TextBytesOf(row);
    Unindex(row);
    const bool is_last = row == --size_;
    if (!is_last) Unindex(size_);
    MoveElements(spec_.key_type, Key(keys_, size_), 1, Key(keys_, row));
    MoveElements(spec_.value_type, Value(values_, size_), width_, Value(values_, row));
    if (!is_last) Index(row);
  }

  // New tensors of `rows` rows, which begin with the pairs.
  absl::Status CopyTo(int64_t rows, Tensor& keys, Tensor& values) const {
    RUNNEL_ASSIGN_OR_RETURN(keys, Tensor::Allocate(spec_.key_type, {rows}));
    RUNNEL_ASSIGN_OR_RETURN(
        values,
        Tensor::Allocate(spec_.value_type, TensorShape(Concatenate({rows}, spec_.value_shape))));
    if (size_ == 0) return absl::OkStatus();
    CopyElements(spec_.key_type, keys_.data(), size_, keys.data());
    CopyElements(spec_.value_type, values_.data(), size_ * width_, values.data());
    return absl::OkStatus();
  }

 private:
  int64_t Number(const void* keys, int64_t i) const { return IntegerView(keys, spec_.key_type)[i]; }
  void* Key(const Tensor& keys, int64_t i) const {
    return static_cast<char*>(keys.data()) + i * ElementBytes(spec_.key_type);
  }
  void* Value(const Tensor& values, int64_t i) const {
    return static_cast<char*>(values.data()) + i * value_bytes();
  }

  size_t TextBytesOf(int64_t row) const {
    return TextBytesAt(spec_.key_type, Key(keys_, row), 1) +
           TextBytesAt(spec_.value_type, Value(values_, row), width_);
  }

  // The hash map and the strings' text lie in no Buffer, so the most that they have needed is
  // counted against the session's limit here.
  absl::Status Count(size_t bytes) {
    MemoryBudget* const current = MemoryBudget::Current();
    if (!budget_ && current) budget_ = current->shared_from_this();
    if (!budget_ || bytes <= counted_bytes_) return absl::OkStatus();
    const size_t more = bytes - counted_bytes_;
    if (!budget_->Take(more)) return OutOfMemory(Text("table \"", spec_.name, "\""), more);
    counted_bytes_ = bytes;
    return absl::OkStatus();
  }

  void Index(int64_t row) {
    (has_strings_ ? by_string_[StringAt(keys_.data(), row)]
                  : by_number_[Number(keys_.data(), row)]) = row;
  }
  void Unindex(int64_t row) {
    has_strings_ ? by_string_.erase(StringAt(keys_.data(), row))
                 : by_number_.erase(Number(keys_.data(), row));
  }

  const Spec& spec_;
  const bool has_strings_;
  const int64_t width_;
  const RunMover mover_;
  absl::flat_hash_map<int64_t, int64_t> by_number_;
  absl::flat_hash_map<absl::string_view, int64_t> by_string_;
  Tensor keys_, values_;
  int64_t size_ = 0;
  size_t text_bytes_ = 0;
  std::shared_ptr<MemoryBudget> budget_;
  size_t counted_bytes_ = 0;
};

Table::Table(Spec spec) : spec_(std::move(spec)), pairs_(InitialPairs()) {}
Table::~Table() = default;

std::unique_ptr<Table::Pairs> Table::InitialPairs() const {
  return spec_.is_mutable ? std::make_unique<Pairs>(spec_) : nullptr;
}

std::string Table::Describe() const { return Text("table \"", spec_.name, "\""); }

bool Table::Clear() {
  const std::unique_lock lock(mutex_);
  return std::exchange(pairs_, InitialPairs()) != nullptr;
}

int64_t Table::Size() const {
  const std::shared_lock lock(mutex_);
  return pairs_ ? pairs_->size() : 0;
}

absl::Status Table::CheckKeys(DataType type) const {
  if (type == spec_.key_type) return absl::OkStatus();
  return InvalidArgument(Describe(), " has keys of type ", spec_.key_type, ", not ", type);
}

absl::Status Table::CheckPairs(const Tensor& keys, const Tensor& values) const {
  RUNNEL_RETURN_IF_ERROR(CheckKeys(keys.dtype()));
  const PartialShape shape = Concatenate(keys.shape(), spec_.value_shape);
  if (values.dtype() == spec_.value_type && values.shape() == shape) return absl::OkStatus();
  return InvalidArgument(Describe(), " needs values ", spec_.value_type, shape, " for keys ",
                         keys.shape(), ", got ", values.dtype(), values.shape());
}

absl::Status Table::CheckMutable() const {
  return spec_.is_mutable ? absl::OkStatus() : InvalidArgument(Describe(), " is not mutable");
}

absl::Status Table::CheckFilled() const {
  if (pairs_) return absl::OkStatus();
  return Error(absl::StatusCode::kFailedPrecondition, Describe(),
               " is uninitialised: run its initialiser first");
}

absl::Status Table::Find(const KernelContext& c, const Array& keys, const Array& defaults) const {
  RUNNEL_RETURN_IF_ERROR(CheckKeys(keys.type));
  const bool has_one_default = defaults.shape == spec_.value_shape;
  if (defaults.type != spec_.value_type ||
      !(has_one_default || defaults.shape == Concatenate(keys.shape, spec_.value_shape))) {
    return InvalidArgument(Describe(), " needs a default value ", spec_.value_type,
                           spec_.value_shape, ", or one for each of the keys ", keys.shape,
                           ", got ", defaults.type, defaults.shape);
  }
  const std::shared_lock lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(CheckFilled());
  const int64_t bytes = pairs_->value_bytes();
  const int64_t width = spec_.value_shape.num_elements();
  const int64_t default_step = has_one_default || !spec_.is_mutable ? 0 : bytes;
  const auto look_up = [&](int64_t begin, int64_t end) {
    for (int64_t rows[kBatch]; begin < end; begin += kBatch) {
      const int64_t count = std::min(kBatch, end - begin);
      char* output = c.output<char>() + begin * bytes;
      for (int64_t i = 0; i < count; ++i) {
        rows[i] = pairs_->RowOf(keys.data, begin + i);
        if (rows[i] != kAbsent) continue;
        const char* value = static_cast<const char*>(defaults.data) + (begin + i) * default_step;
        if (defaults.type == DT_STRING) AnnounceText(TextBytesAt(DT_STRING, value, width));
        CopyElements(defaults.type, value, width, output + i * bytes);
      }
      pairs_->Gather(rows, count, output);
    }
  };
  const int64_t count = bytes == 0 ? 0 : keys.shape.num_elements();
  c.ParallelFor(count, (keys.type == DT_STRING ? 20 : 5) + 0.1 * static_cast<double>(bytes),
                look_up);
  return absl::OkStatus();
}

absl::Status Table::Import(const Tensor& keys, const Tensor& values) {
  RUNNEL_RETURN_IF_ERROR(CheckPairs(keys, values));
  auto pairs = std::make_unique<Pairs>(spec_);
  RUNNEL_RETURN_IF_ERROR(pairs->Reserve(keys, values));
  for (int64_t i = 0; i < keys.NumElements(); ++i) {
    const int64_t row = pairs->RowOf(keys.data(), i);
    if (row != kAbsent && !spec_.is_mutable && !pairs->Holds(row, values, i)) {
      return Error(absl::StatusCode::kFailedPrecondition, Describe(),
                   " is given two different values for the key ", KeyText(keys, i));
    }
    pairs->Put(row, keys, values, i);
  }
  const std::unique_lock lock(mutex_);
  if (!spec_.is_mutable && pairs_ && *pairs_ != *pairs) {
    return Error(absl::StatusCode::kFailedPrecondition, Describe(),
                 " is already initialised, with different data");
  }
  std::swap(pairs_, pairs);
  return absl::OkStatus();
}

absl::Status Table::Export(Tensor& keys, Tensor& values) const {
  const std::shared_lock lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(CheckFilled());
  return pairs_->CopyTo(pairs_->size(), keys, values);
}

absl::Status Table::Insert(const Tensor& keys, const Tensor& values) {
  RUNNEL_RETURN_IF_ERROR(CheckMutable());
  RUNNEL_RETURN_IF_ERROR(CheckPairs(keys, values));
  const std::unique_lock lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(pairs_->Reserve(keys, values));
  for (int64_t i = 0; i < keys.NumElements(); ++i)
    pairs_->Put(pairs_->RowOf(keys.data(), i), keys, values, i);
  return absl::OkStatus();
}

absl::Status Table::Remove(const Tensor& keys) {
  RUNNEL_RETURN_IF_ERROR(CheckMutable());
  RUNNEL_RETURN_IF_ERROR(CheckKeys(keys.dtype()));
  const std::unique_lock lock(mutex_);
  for (int64_t i = 0; i < keys.NumElements(); ++i) {
    if (const int64_t row = pairs_->RowOf(keys.data(), i); row != kAbsent) pairs_->Erase(row);
  }
  return absl::OkStatus();
}

}  // namespace runnel::internal
