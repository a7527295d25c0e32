#include "runnel/ops/tables/table.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "runnel/base/errors.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/compute/short_text.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/whole_write.h"
#include "runnel/ops/tables/row_index.h"
#include "runnel/tensor/tensor_access.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel::internal {
namespace {

constexpr int64_t kAbsent = RowIndex::kAbsent;
constexpr int64_t kBatch = RowIndex::kBatch;
// About what the index takes for a row: a slot of 9 bytes, and a third to two thirds of them in
// use.
constexpr size_t kIndexBytes = 32;

uint64_t HashKey(int64_t key) { return absl::HashOf(key); }
[[gnu::always_inline]] inline uint64_t HashKey(const std::string& key) {
  if (!ShortText::Holds(key.size())) return absl::HashOf(key);
  const ShortText text(key);
  const auto two = [&](int i) { return uint64_t{text.pieces[i]} << 32 | text.pieces[i + 1]; };
  return absl::HashOf(two(0), two(2) + key.size());
}

bool IsSameKey(int64_t a, int64_t b) { return a == b; }
[[gnu::always_inline]] inline bool IsSameKey(const std::string& a, const std::string& b) {
  if (a.size() != b.size()) return false;
  return ShortText::Holds(a.size()) ? ShortText(a) == ShortText(b) : a == b;
}

// For values of one word, with no branch on whether a key was found.
template <typename Word>
void GatherWords(const char* values, const int64_t* rows, int64_t count, const char* defaults,
                 int64_t default_step, char* output) {
  for (int64_t i = 0; i < count; ++i) {
    const auto held = reinterpret_cast<uintptr_t>(values) + rows[i] * sizeof(Word);
    const auto fallback = reinterpret_cast<uintptr_t>(defaults + i * default_step);
    const auto* source =
        reinterpret_cast<const char*>(held ^ ((held ^ fallback) & (rows[i] >> 63)));
    std::memcpy(output + i * sizeof(Word), source, sizeof(Word));
  }
}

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

// Keys and values are the rows of two tensors, which grow by doubling, and an index gives each
// key's row.
//
// A change may be interrupted, so it does its long work in rows past the table's size, which
// readers pass over, and then sets the size. The next change first drops any such spare rows.
class Table::Pairs {
 public:
  explicit Pairs(const Spec& spec)
      : spec_(spec), width_(spec.value_shape.num_elements()), mover_(spec.value_type, width_) {}
  Pairs(const Pairs&) = delete;
  ~Pairs() {
    if (budget_) budget_->Give(counted_bytes_);
  }

  int64_t size() const { return size_; }
  int64_t value_bytes() const { return mover_.bytes(); }

  // The rows of up to kBatch keys.
  void FindRows(const void* keys, int64_t count, int64_t* rows) const {
    WithKeys(keys, [&]<typename K>(const K* sought) {
      uint64_t hashes[kBatch];
      for (int64_t i = 0; i < count; ++i) hashes[i] = HashKey(sought[i]);
      const auto* const held = static_cast<const K*>(keys_.data());
      const auto is_key = [=](int64_t i, int64_t row) { return IsSameKey(sought[i], held[row]); };
      index_.FindAll(hashes, count, held, is_key, rows);
    });
    if (rows_ == size_) return;
    std::replace_if(rows, rows + count, [&](int64_t row) { return row >= size_; }, kAbsent);
  }

  // Where row i is absent, the value is that at defaults + i * default_step.
  void Gather(const int64_t* rows, int64_t count, const char* defaults, int64_t default_step,
              char* output) const {
    const int64_t bytes = value_bytes();
    if (bytes == 4 || bytes == 8) {
      return (bytes == 4 ? GatherWords<uint32_t>
                         : GatherWords<uint64_t>)(static_cast<const char*>(values_.data()), rows,
                                                  count, defaults, default_step, output);
    }
    mover_.Gather(values_.data(), rows, count, output);
    for (int64_t i = 0; i < count; ++i) {
      if (rows[i] != kAbsent) continue;
      const char* const value = defaults + i * default_step;
      if (spec_.value_type == DT_STRING) AnnounceText(TextBytesAt(DT_STRING, value, width_));
      CopyElements(spec_.value_type, value, width_, output + i * bytes);
    }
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
      int64_t row;
      FindRows(Key(other.keys_, i), 1, &row);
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
  template <typename Visit>
  std::invoke_result_t<Visit, const int64_t*> WithKeys(const void* keys, Visit visit) const {
    if (spec_.key_type == DT_STRING) return visit(static_cast<const std::string*>(keys));
    if (spec_.key_type == DT_INT64) return visit(static_cast<const int64_t*>(keys));
    return visit(static_cast<const int32_t*>(keys));
  }

  uint64_t HashOfRow(int64_t row) const {
    return WithKeys(keys_.data(), [&](const auto* keys) { return HashKey(keys[row]); });
  }

  double row_nanoseconds() const {
    return 40 + kByteNanoseconds * static_cast<double>(value_bytes());
  }

  // Spare rows included.
  int64_t IndexedRowOf(const void* keys, int64_t i) const {
    return WithKeys(keys, [&]<typename K>(const K* sought) {
      const auto* const held = static_cast<const K*>(keys_.data());
      return index_.Find(HashKey(sought[i]),
                         [&](int64_t row) { return IsSameKey(sought[i], held[row]); });
    });
  }

  // Makes room for a new key. Up to `coming` may follow, but they may as well be known ones.
  absl::Status Grow(int64_t coming) {
    constexpr int64_t kMaxFactor = 8, kFewRows = 1024;
    const int64_t capacity =
        std::max(2 * rows_, std::min(rows_ + coming, kMaxFactor * rows_ + kFewRows));
    RUNNEL_RETURN_IF_ERROR(Count(capacity * kIndexBytes + text_bytes_));
    Tensor keys, values;
    RUNNEL_RETURN_IF_ERROR(CopyTo(rows_, capacity, keys, values));
    RowIndex index(capacity);
    for (const int64_t row : Watched(rows_, row_nanoseconds())) index.Add(HashOfRow(row), row);
    std::swap(keys_, keys);
    std::swap(values_, values);
    index_ = std::move(index);
    return absl::OkStatus();
  }

  void Append(const Tensor& keys, const Tensor& values, int64_t i) {
    CopyElements(spec_.value_type, Value(values, i), width_, Value(values_, rows_));
    CopyElements(spec_.key_type, Key(keys, i), 1, Key(keys_, rows_));
    index_.Add(HashOfRow(rows_), rows_);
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
    index_.Swap(HashOfRow(a), a, HashOfRow(b), b);
    SwapElements(spec_.key_type, Key(keys_, a), 1, Key(keys_, b));
    SwapElements(spec_.value_type, Value(values_, a), width_, Value(values_, b));
  }

  void DropSpareRows() {
    while (rows_ > size_) {
      NoteWork(row_nanoseconds());
      text_bytes_ -= TextBytesOf(--rows_);
      index_.Remove(rows_, [&](int64_t row) { return HashOfRow(row); });
      FreeText(spec_.key_type, Key(keys_, rows_), 1);
      FreeText(spec_.value_type, Value(values_, rows_), width_);
    }
  }

  absl::Status CountText(size_t more) {
    if (more == 0) return absl::OkStatus();
    return Count(keys_.NumElements() * kIndexBytes + text_bytes_ + more);
  }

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

  // The index and the strings' text lie in no Buffer, so the most that they have needed is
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

  const Spec& spec_;
  const int64_t width_;
  const RunMover mover_;
  RowIndex index_;
  Tensor keys_, values_;
  int64_t size_ = 0;
  int64_t rows_ = 0;  // With the spare ones.
  size_t text_bytes_ = 0;
  std::shared_ptr<MemoryBudget> budget_;
  size_t counted_bytes_ = 0;
};

Table::Table(Spec spec) : LookupTable(std::move(spec)), pairs_(InitialPairs()) {}
Table::~Table() = default;

std::unique_ptr<Table::Pairs> Table::InitialPairs() const {
  return spec_.is_mutable ? std::make_unique<Pairs>(spec_) : nullptr;
}

bool Table::Clear() {
  const std::unique_lock lock(mutex_);
  return std::exchange(pairs_, InitialPairs()) != nullptr;
}

int64_t Table::Size() const {
  const std::shared_lock lock(mutex_);
  return pairs_ ? pairs_->size() : 0;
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
  RUNNEL_RETURN_IF_ERROR(CheckDefaults(keys, defaults));
  const bool has_one_default = defaults.shape == spec_.value_shape;
  const std::shared_lock lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(CheckFilled());
  const int64_t bytes = pairs_->value_bytes();
  const int64_t default_step = has_one_default || !spec_.is_mutable ? 0 : bytes;
  const auto look_up = [&](int64_t begin, int64_t end) {
    for (int64_t rows[kBatch]; begin < end; begin += kBatch) {
      const int64_t count = std::min(kBatch, end - begin);
      pairs_->FindRows(static_cast<const char*>(keys.data) + begin * ElementBytes(keys.type), count,
                       rows);
      pairs_->Gather(rows, count, static_cast<const char*>(defaults.data) + begin * default_step,
                     default_step, c.output<char>() + begin * bytes);
    }
  };
  const int64_t count = bytes == 0 ? 0 : keys.shape.num_elements();
  c.ParallelFor(count, (keys.type == DT_STRING ? 6 : 3) + 0.1 * static_cast<double>(bytes),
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
  RUNNEL_RETURN_IF_ERROR(ShapeOfValues(keys.dtype(), keys.shape()).status());
  const std::unique_lock lock(mutex_);
  pairs_->Remove(keys);
  return absl::OkStatus();
}

}  // namespace runnel::internal
