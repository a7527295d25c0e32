#include "runnel/ops/tables/table.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/whole_write.h"
#include "runnel/tensor/tensor_access.h"
#include "runnel/tensor/tensor_memory.h"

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

void SwapElements(DataType type, void* a, int64_t count, void* b) {
  if (type == DT_STRING) {
    std::swap_ranges(static_cast<std::string*>(a), static_cast<std::string*>(a) + count,
                     static_cast<std::string*>(b));
  } else {
    std::swap_ranges(static_cast<char*>(a), static_cast<char*>(a) + count * ElementBytes(type),
                     static_cast<char*>(b));
  }
}

void FreeText(DataType type, void* data, int64_t count) {
  for (int64_t i = 0; type == DT_STRING && i < count; ++i) {
    std::string().swap(static_cast<std::string*>(data)[i]);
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
//
// A change may be interrupted, so it does its long work in rows past the table's size, which
// readers pass over, and then sets the size. The next change first drops any such spare rows.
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
    const int64_t row = IndexedRowOf(keys, i);
    return row < size_ ? row : kAbsent;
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
    for (const int64_t i : Watched(other.size_, row_nanoseconds())) {
      const int64_t row = RowOf(other.keys_.data(), i);
      if (row == kAbsent || !Holds(row, other.values_, i)) return false;
    }
    return size_ == other.size_;
  }

  // Puts all of the pairs, or none. Of two values for one key, a mutable table keeps the later.
  absl::Status Insert(const Tensor& keys, const Tensor& values) {
    DropSpareRows();
    CountedVector<std::pair<int64_t, int64_t>> replacements;  // A row, and the pair that it gets.
    size_t replacing_text = 0;
    const int64_t count = keys.NumElements();
    for (const int64_t i : Watched(count, row_nanoseconds())) {
      const int64_t row = IndexedRowOf(keys.data(), i);
      const size_t text = TextBytesAt(spec_.value_type, Value(values, i), width_);
      if (row == kAbsent) {
        if (rows_ == keys_.NumElements()) RUNNEL_RETURN_IF_ERROR(Grow(count - i));
        RUNNEL_RETURN_IF_ERROR(CountText(text + TextBytesAt(spec_.key_type, Key(keys, i), 1)));
        Append(keys, values, i);
      } else if (!spec_.is_mutable) {
        if (Holds(row, values, i)) continue;
        return Error(absl::StatusCode::kFailedPrecondition, "table \"", spec_.name,
                     "\" is given two different values for the key ", KeyText(keys, i));
      } else if (row >= size_) {
        RUNNEL_RETURN_IF_ERROR(CountText(text));
        text_bytes_ += Replace(values_, row, values, i);
      } else {
        WatchedPushBack(replacements, {row, i});
        replacing_text += text;
      }
    }
    RUNNEL_RETURN_IF_ERROR(CountText(replacing_text));
    if (!replacements.empty()) RUNNEL_RETURN_IF_ERROR(ReplaceAll(replacements, values));
    size_ = rows_;
    return absl::OkStatus();
  }

  // Removes all of the keys, or none. The last pair takes the place of each.
  void Remove(const Tensor& keys) {
    DropSpareRows();
    int64_t kept = size_;
    for (const int64_t i : Watched(keys.NumElements(), row_nanoseconds())) {
      const int64_t row = IndexedRowOf(keys.data(), i);
      if (row != kAbsent && row < kept) SwapRows(row, --kept);
    }
    size_ = kept;
    DropSpareRows();
  }

  // New tensors of `capacity` rows, which begin with the first `rows` rows.
  absl::Status CopyTo(int64_t rows, int64_t capacity, Tensor& keys, Tensor& values) const {
    RUNNEL_ASSIGN_OR_RETURN(keys, Tensor::Allocate(spec_.key_type, {capacity}));
    RUNNEL_ASSIGN_OR_RETURN(
        values, Tensor::Allocate(spec_.value_type,
                                 TensorShape(Concatenate({capacity}, spec_.value_shape))));
    for (const auto [at, size] : Pieces(rows, row_nanoseconds())) {
      CopyElements(spec_.key_type, Key(keys_, at), size, Key(keys, at));
      CopyElements(spec_.value_type, Value(values_, at), size * width_, Value(values, at));
    }
    return absl::OkStatus();
  }

 private:
  using NumberIndex = absl::flat_hash_map<int64_t, int64_t>;
  using StringIndex = absl::flat_hash_map<absl::string_view, int64_t>;

  double row_nanoseconds() const {
    return 40 + kByteNanoseconds * static_cast<double>(value_bytes());
  }

  // Spare rows included.
  int64_t IndexedRowOf(const void* keys, int64_t i) const {
    if (has_strings_) {
      const auto found = by_string_.find(StringAt(keys, i));
      return found == by_string_.end() ? kAbsent : found->second;
    }
    const auto found = by_number_.find(Number(keys, i));
    return found == by_number_.end() ? kAbsent : found->second;
  }

  // Makes room for a new key. Up to `coming` may follow, but they may as well be known ones.
  absl::Status Grow(int64_t coming) {
    constexpr int64_t kMaxFactor = 8, kFewRows = 1024;
    const int64_t capacity =
        std::max(2 * rows_, std::min(rows_ + coming, kMaxFactor * rows_ + kFewRows));
    RUNNEL_RETURN_IF_ERROR(Count(capacity * kIndexBytes + text_bytes_));
    Tensor keys, values;
    RUNNEL_RETURN_IF_ERROR(CopyTo(rows_, capacity, keys, values));
    NumberIndex by_number;
    StringIndex by_string;
    has_strings_ ? MakeRoom(by_string, capacity) : MakeRoom(by_number, capacity);
    for (const int64_t row : Watched(rows_, row_nanoseconds())) {
      (has_strings_ ? by_string[StringAt(keys.data(), row)] : by_number[Number(keys.data(), row)]) =
          row;
    }
    std::swap(keys_, keys);
    std::swap(values_, values);
    by_number_.swap(by_number);
    by_string_.swap(by_string);
    return absl::OkStatus();
  }

  void Append(const Tensor& keys, const Tensor& values, int64_t i) {
    CopyElements(spec_.value_type, Value(values, i), width_, Value(values_, rows_));
    CopyElements(spec_.key_type, Key(keys, i), 1, Key(keys_, rows_));
    Index(rows_);
    text_bytes_ += TextBytesOf(rows_++);
  }

  // Returns the change in the bytes of text, modulo 2^64.
  size_t Replace(Tensor& target, int64_t row, const Tensor& values, int64_t i) const {
    const size_t before = TextBytesAt(spec_.value_type, Value(target, row), width_);
    CopyElements(spec_.value_type, Value(values, i), width_, Value(target, row));
    return TextBytesAt(spec_.value_type, Value(target, row), width_) - before;
  }

  absl::Status ReplaceAll(absl::Span<const std::pair<int64_t, int64_t>> replacements,
                          const Tensor& values) {
    size_t more_text = 0;
    RUNNEL_RETURN_IF_ERROR(
        WriteWhole(values_, row_nanoseconds() * replacements.size(), [&](Tensor& target) {
          for (const int64_t i : Watched(replacements.size(), row_nanoseconds())) {
            more_text += Replace(target, replacements[i].first, values, replacements[i].second);
          }
        }));
    text_bytes_ += more_text;
    // A copy counts its own text, which the table has counted already.
    static_cast<void>(TensorAccess::allocation(values_)->CountOwnedBytes(0));
    return absl::OkStatus();
  }

  void SwapRows(int64_t a, int64_t b) {
    if (a == b) return;
    if (has_strings_) {
      Unindex(a);
      Unindex(b);
    }
    SwapElements(spec_.key_type, Key(keys_, a), 1, Key(keys_, b));
    SwapElements(spec_.value_type, Value(values_, a), width_, Value(values_, b));
    Index(a);
    Index(b);
  }

  void DropSpareRows() {
    while (rows_ > size_) {
      NoteWork(row_nanoseconds());
      text_bytes_ -= TextBytesOf(--rows_);
      Unindex(rows_);
      FreeText(spec_.key_type, Key(keys_, rows_), 1);
      FreeText(spec_.value_type, Value(values_, rows_), width_);
    }
  }

  absl::Status CountText(size_t more) {
    if (more == 0) return absl::OkStatus();
    return Count(keys_.NumElements() * kIndexBytes + text_bytes_ + more);
  }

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
  NumberIndex by_number_;
  StringIndex by_string_;
  Tensor keys_, values_;
  int64_t size_ = 0;
  int64_t rows_ = 0;  // With the spare ones.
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
  RUNNEL_RETURN_IF_ERROR(pairs->Insert(keys, values));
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
  return pairs_->CopyTo(pairs_->size(), pairs_->size(), keys, values);
}

absl::Status Table::Insert(const Tensor& keys, const Tensor& values) {
  RUNNEL_RETURN_IF_ERROR(CheckMutable());
  RUNNEL_RETURN_IF_ERROR(CheckPairs(keys, values));
  const std::unique_lock lock(mutex_);
  return pairs_->Insert(keys, values);
}

absl::Status Table::Remove(const Tensor& keys) {
  RUNNEL_RETURN_IF_ERROR(CheckMutable());
  RUNNEL_RETURN_IF_ERROR(CheckKeys(keys.dtype()));
  const std::unique_lock lock(mutex_);
  pairs_->Remove(keys);
  return absl::OkStatus();
}

}  // namespace runnel::internal
