// Ops that treat vectors as sets. 0 equals -0, and NaN equals nothing.

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/kernel.h"
#include "runnel/ops/shared/counted_memory.h"
#include "runnel/ops/shared/run_mover.h"
#include "runnel/tensor/hash_tables.h"

namespace runnel::internal {
namespace {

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
  using Numbers = absl::flat_hash_map<T, int64_t, absl::Hash<T>, std::equal_to<>,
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

absl::Status GiveInts(KernelContext& c, int output, DataType type, const int64_t* values,
                      int64_t count) {
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(output, {count}));
  if (type == DT_INT32) {
    std::copy_n(values, count, c.output<int32_t>(output));
  } else {
    std::copy_n(values, count, c.output<int64_t>(output));
  }
  return absl::OkStatus();
}

// Output 0 is the elements of input 0 at these positions.
absl::Status GiveElements(KernelContext& c, DataType type, const int64_t* positions,
                          int64_t count) {
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {count}));
  RunMover(type, 1).Gather(c.input(0), positions, count, c.output(0));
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
  s.ReserveScratch(2 * size * sizeof(int64_t));
  return [size, type = s.input_type(0), index_type = s.output_type(1),
          counts = s.num_outputs() > 2](KernelContext& c) {
    int64_t* numbers = c.scratch<int64_t>();
    int64_t* by_number = numbers + size;
    ValueNumbering numbering(type);
    for (int64_t i = 0; i < size; ++i) {
      by_number[numbering.count()] = i;  // Stays only if the value is new.
      numbers[i] = numbering.NumberOf(c.input(0), i);
    }
    RUNNEL_RETURN_IF_ERROR(GiveElements(c, type, by_number, numbering.count()));
    RUNNEL_RETURN_IF_ERROR(GiveInts(c, 1, index_type, numbers, size));
    if (!counts) return absl::OkStatus();
    std::fill_n(by_number, numbering.count(), 0);
    for (int64_t i = 0; i < size; ++i) ++by_number[numbers[i]];
    return GiveInts(c, 2, index_type, by_number, numbering.count());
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
  s.ReserveScratch(s.input(0).num_elements() * sizeof(int64_t));
  return [x_size = s.input(0).num_elements(), y_size = s.input(1).num_elements(),
          type = s.input_type(0), index_type = s.output_type(1)](KernelContext& c) {
    ValueNumbering numbering(type);
    for (int64_t i = 0; i < y_size; ++i) numbering.NumberOf(c.input(1), i);
    const int64_t values_in_y = numbering.count();
    auto* kept = c.scratch<int64_t>();
    int64_t count = 0;
    for (int64_t i = 0; i < x_size; ++i) {
      if (numbering.NumberOf(c.input(0), i) >= values_in_y) kept[count++] = i;
    }
    RUNNEL_RETURN_IF_ERROR(GiveElements(c, type, kept, count));
    return GiveInts(c, 1, index_type, kept, count);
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
