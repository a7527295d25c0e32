#include "runnel/ops/array/value_numbering.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "runnel/base/hash_tables.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/simd/reduction/reduce.h"

namespace runnel::internal {
namespace {

// A look into a table that is not in the cache.
constexpr double kProbeNanoseconds = 20;

// For integers that lie close together: a table with a place for each.
template <typename Word>
class RangeNumbering final : public ValueNumbering {
 public:
  RangeNumbering(const void* values, Word lowest, uint64_t span)
      : values_(static_cast<const Word*>(values)),
        lowest_(lowest),
        table_(WatchedZeros<CountedVector<uint32_t>>(span + 1)) {}

  int64_t Number(int64_t first, int64_t count, int64_t* numbers, int64_t* firsts) override {
    uint32_t* const table = table_.data();
    const Word* const values = values_ + first;
    const Word lowest = lowest_;
    // Only the values that were not known before the batch need to wait for one another.
    int64_t unknown = 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t entry = table[static_cast<Word>(values[i] - lowest)];
      numbers[i] = int64_t{entry} - 1;
      firsts[unknown] = i;
      unknown += entry == 0;
    }
    int64_t added = 0;
    uint32_t given = given_;
    for (int64_t j = 0; j < unknown; ++j) {
      const int64_t i = firsts[j];
      uint32_t& entry = table[static_cast<Word>(values[i] - lowest)];
      if (entry == 0) {
        entry = ++given;
        firsts[added++] = first + i;
      }
      numbers[i] = entry - 1;
    }
    given_ = given;
    return added;
  }

  void Find(const void* others, int64_t first, int64_t count, bool* found) const override {
    for (int64_t i = 0; i < count; ++i) {
      const auto place = static_cast<Word>(static_cast<const Word*>(others)[first + i] - lowest_);
      found[i] = place < table_.size() && table_[place] != 0;
    }
  }

 private:
  const Word* values_;
  Word lowest_;
  CountedVector<uint32_t> table_;  // One more than each value's number, or 0.
  uint32_t given_ = 0;
};

// For other numbers: open addressing with linear probing. Abseil's table takes several times as
// long, because of its hash and its growth.
template <typename T>
class HashNumbering final : public ValueNumbering {
 public:
  HashNumbering(const void* values, int64_t size)
      : values_(static_cast<const T*>(values)), size_(size) {
    Grow(std::min(size, kBatch));
  }

  int64_t Number(int64_t first, int64_t count, int64_t* numbers, int64_t* firsts) override {
    if (2 * (used_ + count) > std::ssize(slots_)) {
      // If most values have been new, the rest probably are too.
      Grow(std::min(size_, (4 * used_ > 3 * first ? 4 : 2) * (used_ + count)));
    }
    const int64_t known = given_;
    size_t places[kBatch];
    for (int64_t i = 0; i < count; ++i) {
      places[i] = PlaceOf(values_[first + i]);
      __builtin_prefetch(&slots_[places[i]]);
    }
    for (int64_t i = 0; i < count; ++i) {
      const T value = values_[first + i];
      if (std::isnan(value)) {
        firsts[given_ - known] = first + i;
        numbers[i] = given_++;
        continue;
      }
      Slot& slot = slots_[Probe(places[i], value)];
      if (slot.rank == 0) {
        firsts[given_ - known] = first + i;
        slot = {value, ++given_};
        ++used_;
      }
      numbers[i] = slot.rank - 1;
    }
    return given_ - known;
  }

  void Find(const void* others, int64_t first, int64_t count, bool* found) const override {
    for (int64_t i = 0; i < count; ++i) {
      const T value = static_cast<const T*>(others)[first + i];
      found[i] = slots_[Probe(PlaceOf(value), value)].rank != 0;
    }
  }

 private:
  struct Slot {
    T value;
    int64_t rank;  // One more than the value's number, or 0 if the slot is free.
  };

  // The seed differs from process to process, so no input is slow in all of them.
  size_t PlaceOf(T value) const {
    uint64_t bits;
    if constexpr (std::is_floating_point_v<T>) {
      bits = std::bit_cast<uint64_t>(value + 0.0);
    } else {
      bits = value;
    }
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    bits = (bits ^ seed_) * kGoldenRatio;
    return (bits ^ bits >> 32) * kGoldenRatio >> shift_;
  }

  // The slot that holds the value, or else the free one that would.
  size_t Probe(size_t place, T value) const {
    while (slots_[place].value != value && slots_[place].rank != 0)
      place = (place + 1) & (slots_.size() - 1);
    return place;
  }

  // Makes room for so many values, in a table that they fill by half at most.
  void Grow(int64_t values) {
    const size_t size = std::bit_ceil(static_cast<size_t>(2 * values + 2));
    if (size <= slots_.size()) return;
    const auto old = std::exchange(slots_, WatchedZeros<CountedVector<Slot>>(size));
    shift_ = 64 - std::countr_zero(size);
    for (const int64_t i : Watched(old.size(), kProbeNanoseconds)) {
      if (old[i].rank != 0) slots_[Probe(PlaceOf(old[i].value), old[i].value)] = old[i];
    }
  }

  const T* values_;
  int64_t size_;
  uint64_t seed_ = absl::HashOf(0);
  CountedVector<Slot> slots_;
  int shift_ = 0;
  int64_t used_ = 0;
  int64_t given_ = 0;
};

template <typename T>
bool HoldsNan(absl::string_view bytes) {
  const auto* values = reinterpret_cast<const T*>(bytes.data());
  bool found = false;
  for (const int64_t i : Watched(std::ssize(bytes) / int64_t{sizeof(T)}, 1))
    found |= std::isnan(values[i]);
  return found;
}

// For strings, and for rows of numbers, which are compared as bytes.
class TextNumbering final : public ValueNumbering {
 public:
  TextNumbering(DataType type, const void* values, int64_t width)
      : type_(type), values_(values), row_bytes_(width * DataTypeSize(type)) {}

  int64_t Number(int64_t first, int64_t count, int64_t* numbers, int64_t* firsts) override {
    MakeRoom(numbers_, count);
    int64_t added = 0;
    for (int64_t i = 0; i < count; ++i) {
      const absl::string_view key = KeyOf(first + i);
      const bool is_nan =
          type_ == DT_FLOAT ? HoldsNan<float>(key) : type_ == DT_DOUBLE && HoldsNan<double>(key);
      numbers[i] = is_nan ? given_ : numbers_.try_emplace(key, given_).first->second;
      if (numbers[i] < given_) continue;
      firsts[added++] = first + i;
      ++given_;
    }
    return added;
  }

  void Find(const void* others, int64_t first, int64_t count, bool* found) const override {
    for (int64_t i = 0; i < count; ++i)
      found[i] = numbers_.contains(static_cast<const std::string*>(others)[first + i]);
  }

 private:
  // The table hashes its keys again when it grows, so that work is noted too.
  struct WatchedHash {
    size_t operator()(absl::string_view key) const {
      NoteWork(kProbeNanoseconds + kByteNanoseconds * static_cast<double>(key.size()));
      return absl::HashOf(key);
    }
  };

  absl::string_view KeyOf(int64_t i) const {
    if (type_ == DT_STRING) return static_cast<const std::string*>(values_)[i];
    return {static_cast<const char*>(values_) + i * row_bytes_, row_bytes_};
  }

  DataType type_;
  const void* values_;
  size_t row_bytes_;
  int64_t given_ = 0;
  absl::flat_hash_map<absl::string_view, int64_t, WatchedHash, std::equal_to<>,
                      CountedAllocator<std::pair<const absl::string_view, int64_t>>>
      numbers_;
};

template <typename T>
std::unique_ptr<ValueNumbering> NumberingOf(const T* values, int64_t size) {
  if constexpr (std::is_integral_v<T>) {
    // Clearing so many places for each value is still faster than hashing it.
    constexpr uint64_t kPlacesEach = 8;
    constexpr int64_t kMaxSize = int64_t{1} << 28;
    using Word = std::make_unsigned_t<T>;
    const auto extreme = [&](simd::Fold fold) {
      T result = simd::FoldIdentity<T>(fold);
      const simd::FoldLoops loops = simd::FoldLoopsFor(fold, simd::kLaneOf<T>);
      for (const auto [at, count] : Pieces(size)) {
        T part;
        loops.runs(values + at, &part, 1, count);
        result = fold == simd::Fold::kMax ? std::max(result, part) : std::min(result, part);
      }
      return static_cast<Word>(result);
    };
    const Word lowest = extreme(simd::Fold::kMin);
    const uint64_t span = static_cast<Word>(extreme(simd::Fold::kMax) - lowest);
    if (size <= kMaxSize && span < kPlacesEach * size)
      return std::make_unique<RangeNumbering<Word>>(values, lowest, span);
  }
  return std::make_unique<HashNumbering<simd::Wrapping<T>>>(values, size);
}

}  // namespace

std::unique_ptr<ValueNumbering> ValueNumbering::For(DataType type, const void* values,
                                                    int64_t size) {
  if (type == DT_STRING) return std::make_unique<TextNumbering>(type, values, 1);
  return ForType(RealTypes(), type == DT_BOOL ? DT_UINT8 : type,
                 [&]<typename T>() { return NumberingOf(static_cast<const T*>(values), size); });
}

std::unique_ptr<ValueNumbering> ValueNumbering::ForRows(DataType type, const void* rows,
                                                        int64_t width) {
  return std::make_unique<TextNumbering>(type, rows, width);
}

}  // namespace runnel::internal
