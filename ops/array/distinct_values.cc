// Ops that treat vectors as sets. 0 equals -0, and NaN equals nothing.

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "runnel/base/hash_tables.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

// A table hashes its keys again when it grows, so that work is noted too.
struct WatchedHash {
  size_t operator()(uint64_t key) const {
    NoteWork(kProbeNanoseconds);
    return absl::HashOf(key);
  }
  size_t operator()(absl::string_view key) const {
    NoteWork(kProbeNanoseconds + kByteNanoseconds * static_cast<double>(key.size()));
    return absl::HashOf(key);
  }

  static constexpr double kProbeNanoseconds = 20;
};

// Numbers the distinct values in the order in which they first come.
class ValueNumbering {
 public:
  explicit ValueNumbering(DataType type) : type_(type), bytes_(ElementBytes(type)) {}

  int64_t count() const { return count_; }

  // A string must outlive the numbering.
  int64_t NumberOf(const void* values, int64_t i) {
    const void* value = static_cast<const char*>(values) + i * bytes_;
    int64_t number = count_;
    if (type_ == DT_STRING) {
      MakeRoom(strings_);
      number = strings_.try_emplace(*static_cast<const std::string*>(value), count_).first->second;
    } else if (const std::optional<uint64_t> key = Key(value)) {
      MakeRoom(numbers_);
      number = numbers_.try_emplace(*key, count_).first->second;
    }
    count_ += number == count_;
    return number;
  }

  bool Has(const void* values, int64_t i) const {
    const void* value = static_cast<const char*>(values) + i * bytes_;
    if (type_ == DT_STRING) return strings_.contains(*static_cast<const std::string*>(value));
    const std::optional<uint64_t> key = Key(value);
    return key && numbers_.contains(*key);
  }

 private:
  static std::optional<uint64_t> RealKey(double value) {
    if (std::isnan(value)) return std::nullopt;
    return value == 0 ? 0 : std::bit_cast<uint64_t>(value);
  }

  std::optional<uint64_t> Key(const void* value) const {
    if (type_ == DT_FLOAT) return RealKey(*static_cast<const float*>(value));
    if (type_ == DT_DOUBLE) return RealKey(*static_cast<const double*>(value));
    if (bytes_ == 8) return *static_cast<const uint64_t*>(value);
    if (bytes_ == 4) return *static_cast<const uint32_t*>(value);
    if (bytes_ == 2) return *static_cast<const uint16_t*>(value);
    return *static_cast<const uint8_t*>(value);
  }

  template <typename T>
  using Numbers = absl::flat_hash_map<T, int64_t, WatchedHash, std::equal_to<>,
                                      CountedAllocator<std::pair<const T, int64_t>>>;

  DataType type_;
  int bytes_;
  int64_t count_ = 0;
  Numbers<uint64_t> numbers_;
  Numbers<absl::string_view> strings_;
};

absl::Status CheckIndexable(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "x"));
  return CheckCountFits(c.input(0).dim(0), c.output_type(1), "out_idx");
}

absl::Status GiveInts(KernelContext& c, int output, DataType type,
                      absl::Span<const int64_t> values) {
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(output, {std::ssize(values)}));
  if (type == DT_INT32) {
    WatchedCopy(values.data(), values.size(), c.output<int32_t>(output));
  } else {
    WatchedCopy(values.data(), values.size(), c.output<int64_t>(output));
  }
  return absl::OkStatus();
}

// Output 0 is the elements of input 0 at these positions.
absl::Status GiveElements(KernelContext& c, DataType type, absl::Span<const int64_t> positions) {
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {std::ssize(positions)}));
  RunMover(type, 1).Gather(c.input(0), positions.data(), positions.size(), c.output(0));
  return absl::OkStatus();
}

absl::Status UniqueShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckIndexable(c));
  for (int i = 0; i < c.num_outputs(); ++i) {
    c.set_output(i, {i == 1 ? c.input(0).dim(0) : kUnknownDim});
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Unique(KernelSetup& s) {
  const int64_t size = s.input(0).num_elements();
  return [size, type = s.input_type(0), index_type = s.output_type(1),
          counts = s.num_outputs() > 2](KernelContext& c) {
    void* const numbers = c.output(1);
    CountedVector<int64_t> by_number;  // Each value's first position, and later its count.
    ValueNumbering numbering(type);
    for (const int64_t i : Watched(size)) {
      const int64_t number = numbering.NumberOf(c.input(0), i);
      if (number == std::ssize(by_number)) WatchedPushBack(by_number, i);
      StoreIndex(number, index_type, numbers, i);
    }
    RUNNEL_RETURN_IF_ERROR(GiveElements(c, type, by_number));
    if (!counts) return absl::OkStatus();
    WatchedFill(by_number.data(), by_number.size());
    for (const int64_t i : Watched(size)) ++by_number[IntegerView(numbers, index_type)[i]];
    return GiveInts(c, 2, index_type, by_number);
  };
}

absl::Status ListDiffShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckIndexable(c));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "y"));
  c.set_output(0, {kUnknownDim});
  c.set_output(1, {kUnknownDim});
  return absl::OkStatus();
}

absl::StatusOr<Kernel> ListDiff(KernelSetup& s) {
  return [x_size = s.input(0).num_elements(), y_size = s.input(1).num_elements(),
          type = s.input_type(0), index_type = s.output_type(1)](KernelContext& c) {
    ValueNumbering numbering(type);
    for (const int64_t i : Watched(y_size)) numbering.NumberOf(c.input(1), i);
    CountedVector<int64_t> kept;
    for (const int64_t i : Watched(x_size)) {
      if (!numbering.Has(c.input(0), i)) WatchedPushBack(kept, i);
    }
    RUNNEL_RETURN_IF_ERROR(GiveElements(c, type, kept));
    return GiveInts(c, 1, index_type, kept);
  };
}

OpBuilder DefineSetOp(OpRegistry& registry, absl::string_view name, absl::string_view values) {
  OpBuilder op = registry.Define(name);
  op.Input("x: T")
      .Output(values)
      .Output("idx: out_idx")
      .Attr("T: {realnumbertype, bool, string}")
      .Attr("out_idx: {int32, int64} = DT_INT32")
      .ComputesInFloat();
  return op;
}

}  // namespace

void RegisterDistinctValueOps(OpRegistry& registry) {
  DefineSetOp(registry, "Unique", "y: T")
      .Doc("Gives a vector's distinct values in order, and each element's place among them.")
      .Shape(UniqueShape)
      .Kernel(Unique);
  DefineSetOp(registry, "UniqueWithCounts", "y: T")
      .Doc("Gives what Unique gives, and how often each distinct value comes.")
      .Output("count: out_idx")
      .Shape(UniqueShape)
      .Kernel(Unique);
  DefineSetOp(registry, "ListDiff", "out: T")
      .Doc("Gives the elements of x that are not in y, and their indices.")
      .Input("y: T")
      .Shape(ListDiffShape)
      .Kernel(ListDiff);
}

}  // namespace runnel::internal
