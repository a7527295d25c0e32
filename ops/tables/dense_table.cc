#include "runnel/ops/tables/dense_table.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/element_runs.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/whole_write.h"
#include "runnel/ops/state/combiner.h"
#include "runnel/tensor/tensor_access.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel::internal {
namespace {

using Positions = CountedVector<int64_t>;

constexpr double kSearchNanoseconds = 10;

}  // namespace

// The free buckets that an insertion has given keys. Unless it finishes, they are freed again.
class DenseTable::Claims {
 public:
  Claims(const KeyBuckets& layout, Buckets& buckets, int64_t most)
      : layout_(layout), buckets_(buckets) {
    taken_.reserve(most);
  }
  Claims(const Claims&) = delete;
  ~Claims() {
    for (const auto& [bucket, kind] : taken_) {
      layout_.Put(layout_.marker(kind).data(), 0, buckets_.keys, bucket);
    }
  }

  void Take(int64_t bucket, const void* keys, int64_t row) {
    taken_.emplace_back(bucket, layout_.KindOf(buckets_.keys.data(), bucket));
    layout_.Put(keys, row, buckets_.keys, bucket);
  }

  void Finish() {
    buckets_.size += std::ssize(taken_);
    for (const auto& claim : taken_) buckets_.deleted -= claim.second == KeyBuckets::kDeleted;
    taken_.clear();
  }

 private:
  const KeyBuckets& layout_;
  Buckets& buckets_;
  CountedVector<std::pair<int64_t, KeyBuckets::Kind>> taken_;
};

DenseTable::DenseTable(Spec spec, KeyBuckets layout, int64_t buckets, float max_load)
    : LookupTable(std::move(spec)),
      layout_(std::move(layout)),
      first_buckets_(buckets),
      max_load_(max_load),
      value_width_(spec_.value_shape.num_elements()) {}

bool DenseTable::Clear() {
  const std::unique_lock lock(mutex_);
  buckets_ = {};
  return true;
}

int64_t DenseTable::Size() const {
  const std::shared_lock lock(mutex_);
  return buckets_.size;
}

absl::Status DenseTable::CheckNoMarkers(const void* keys, int64_t count) const {
  for (const int64_t i : Watched(count, kStepNanoseconds * static_cast<double>(layout_.width()))) {
    const KeyBuckets::Kind kind = layout_.KindOf(keys, i);
    if (kind == KeyBuckets::kKey) continue;
    return InvalidArgument("key ", i, " is the ", kind == KeyBuckets::kEmpty ? "empty" : "deleted",
                           "_key of ", Describe(), ", ", layout_.marker(kind).SummarizeValue(10));
  }
  return absl::OkStatus();
}

absl::Status DenseTable::Find(const KernelContext& c, const Array& keys,
                              const Array& defaults) const {
  RUNNEL_RETURN_IF_ERROR(CheckDefaults(keys, defaults));
  const int64_t count = keys.shape.num_elements() / layout_.width();
  RUNNEL_RETURN_IF_ERROR(CheckNoMarkers(keys.data, count));
  const RunMover mover(spec_.value_type, value_width_);
  const std::shared_lock lock(mutex_);
  c.ParallelFor(count, kSearchNanoseconds + mover.nanoseconds(), [&](int64_t begin, int64_t end) {
    constexpr int64_t kBatch = 256;
    for (int64_t found[kBatch], absent[kBatch]; begin < end; begin += kBatch) {
      const int64_t size = std::min(kBatch, end - begin);
      for (int64_t i = 0; i < size; ++i) {
        KeyBuckets::Place place = {};
        if (buckets_.size > 0) place = layout_.Search(buckets_.keys, keys.data, begin + i);
        found[i] = place.is_found ? place.bucket : -1;
        absent[i] = place.is_found ? -1 : 0;
      }
      char* const output = c.output<char>() + begin * mover.bytes();
      mover.Gather(buckets_.values.data(), found, size, output);
      mover.Gather(defaults.data, absent, size, output);
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<DenseTable::Buckets> DenseTable::Rebuilt(int64_t count) const {
  Buckets fresh;
  RUNNEL_ASSIGN_OR_RETURN(fresh.keys, Tensor::Allocate(spec_.key_type, {count, layout_.width()}));
  RUNNEL_ASSIGN_OR_RETURN(fresh.values, Tensor::Allocate(spec_.value_type, {count, value_width_}));
  const Tensor& empty = layout_.marker(KeyBuckets::kEmpty);
  RUNNEL_RETURN_IF_ERROR(CheckRoomFor(Describe(), count, TextBytes(empty) + 1));
  const double each = kSearchNanoseconds * static_cast<double>(layout_.width());
  for (const int64_t i : Watched(count, each)) layout_.Put(empty.data(), 0, fresh.keys, i);
  FillElements(spec_.value_type, ZeroElement(spec_.value_type), fresh.values.NumElements(),
               fresh.values.data());
  auto positions = WatchedZeros<Positions>(buckets_.size > 0 ? buckets_.keys.dim_size(0) : 0);
  for (const int64_t i : Watched(std::ssize(positions), each)) {
    positions[i] = -1;
    if (layout_.KindOf(buckets_.keys.data(), i) != KeyBuckets::kKey) continue;
    // TensorFlow can leave a key in two buckets, of which a search meets only one.
    const KeyBuckets::Place old = layout_.Search(buckets_.keys, buckets_.keys.data(), i);
    const KeyBuckets::Place place = layout_.Search(fresh.keys, buckets_.keys.data(), i);
    if (place.is_found && !(old.is_found && old.bucket == i)) continue;
    layout_.Put(buckets_.keys.data(), i, fresh.keys, positions[i] = place.bucket);
    fresh.size += !place.is_found;
  }
  RunMover(spec_.value_type, value_width_)
      .Scatter(buckets_.values.data(), positions.data(), std::ssize(positions),
               fresh.values.data());
  return fresh;
}

absl::Status DenseTable::MakeRoom(int64_t more) {
  const bool is_made = buckets_.keys.IsInitialized();
  const int64_t before = is_made ? buckets_.keys.dim_size(0) : first_buckets_;
  const int64_t needed = buckets_.size + more;
  int64_t count = before;
  // The load is a float, so that the table grows just when TensorFlow's does.
  while (count <= kMaxElements &&
         (count < needed || static_cast<float>(needed) > static_cast<float>(count) * max_load_)) {
    count *= 2;
  }
  // Only an empty bucket ends a search, so the deleted ones are cleared before they crowd those
  // out. Each new key may take an empty one.
  const int64_t empty = count - needed - buckets_.deleted;
  if (is_made && count == before && buckets_.deleted <= 4 * empty) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(buckets_, Rebuilt(count));
  return absl::OkStatus();
}

// Strings' text lies in no Buffer, so the keys' tensor counts it against the session's limit. What
// has been overwritten or removed stays counted until the limit is reached.
absl::Status DenseTable::CountMoreText(const Tensor& keys, const Tensor& values) {
  if (spec_.key_type != DT_STRING && spec_.value_type != DT_STRING) return absl::OkStatus();
  Allocation& owner = *TensorAccess::allocation(buckets_.keys);
  const size_t more = TextBytes(keys) + TextBytes(values);
  if (buckets_.text_bytes == 0 || !owner.CountOwnedBytes(buckets_.text_bytes + more)) {
    buckets_.text_bytes = 1 + TextBytes(buckets_.keys) + TextBytes(buckets_.values);
    if (!owner.CountOwnedBytes(buckets_.text_bytes + more)) {
      static_cast<void>(owner.CountOwnedBytes(buckets_.text_bytes));
      return OutOfMemory(Describe(), more);
    }
  }
  buckets_.text_bytes += more;
  return absl::OkStatus();
}

absl::Status DenseTable::Insert(const Tensor& keys, const Tensor& values) {
  RUNNEL_RETURN_IF_ERROR(CheckPairs(keys, values));
  const int64_t count = keys.NumElements() / layout_.width();
  RUNNEL_RETURN_IF_ERROR(CheckNoMarkers(keys.data(), count));
  const std::unique_lock lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(MakeRoom(count));
  RUNNEL_RETURN_IF_ERROR(CountMoreText(keys, values));
  auto positions = WatchedZeros<Positions>(count);
  Claims claims(layout_, buckets_, count);
  for (const int64_t i : Watched(count, kSearchNanoseconds)) {
    const KeyBuckets::Place place = layout_.Search(buckets_.keys, keys.data(), i);
    if (!place.is_found) claims.Take(place.bucket, keys.data(), i);
    positions[i] = place.bucket;
  }
  const double nanoseconds =
      static_cast<double>(count) * RunMover(spec_.value_type, value_width_).nanoseconds();
  RUNNEL_RETURN_IF_ERROR(WriteWhole(buckets_.values, nanoseconds, [&](Tensor& target) {
    Combiner(Combiner::kReplace, spec_.value_type,
             false)({values.data(), positions.data(), count, value_width_, target.data()});
  }));
  claims.Finish();
  return absl::OkStatus();
}

absl::Status DenseTable::Remove(const Tensor& keys) {
  RUNNEL_RETURN_IF_ERROR(ShapeOfValues(keys.dtype(), keys.shape()).status());
  const Tensor& deleted = layout_.marker(KeyBuckets::kDeleted);
  if (!deleted.IsInitialized()) return InvalidArgument(Describe(), " has no deleted_key");
  const int64_t count = keys.NumElements() / layout_.width();
  RUNNEL_RETURN_IF_ERROR(CheckNoMarkers(keys.data(), count));
  const std::unique_lock lock(mutex_);
  Positions found;
  for (const int64_t i : Watched(buckets_.size > 0 ? count : 0, kSearchNanoseconds)) {
    const KeyBuckets::Place place = layout_.Search(buckets_.keys, keys.data(), i);
    if (place.is_found) WatchedPushBack(found, place.bucket);
  }
  RUNNEL_RETURN_IF_ERROR(CheckRoomFor(Describe(), found.size(), TextBytes(deleted) + 1));
  for (const int64_t bucket : found) {
    if (layout_.KindOf(buckets_.keys.data(), bucket) == KeyBuckets::kDeleted) continue;
    layout_.Put(deleted.data(), 0, buckets_.keys, bucket);
    --buckets_.size;
    ++buckets_.deleted;
  }
  return absl::OkStatus();
}

absl::Status DenseTable::Import(const Tensor& keys, const Tensor& values) {
  const int64_t count = keys.dim_size(0);
  if (keys.dtype() != spec_.key_type || values.dtype() != spec_.value_type ||
      keys.shape() != TensorShape({count, layout_.width()}) ||
      values.shape() != TensorShape({count, value_width_}) ||
      !std::has_single_bit(static_cast<uint64_t>(count))) {
    return InvalidArgument(Describe(), " imports its buckets, as keys ", spec_.key_type, "[n,",
                           layout_.width(), "] and values ", spec_.value_type, "[n,", value_width_,
                           "] where n is a power of 2, got ", keys.dtype(), keys.shape(), " and ",
                           values.dtype(), values.shape());
  }
  Buckets given;
  RUNNEL_ASSIGN_OR_RETURN(given.keys, keys.DeepCopy());
  RUNNEL_ASSIGN_OR_RETURN(given.values, values.DeepCopy());
  for (const int64_t i : Watched(count, kStepNanoseconds * static_cast<double>(layout_.width()))) {
    const KeyBuckets::Kind kind = layout_.KindOf(keys.data(), i);
    given.size += kind == KeyBuckets::kKey;
    given.deleted += kind == KeyBuckets::kDeleted;
  }
  const std::unique_lock lock(mutex_);
  std::swap(buckets_, given);
  return absl::OkStatus();
}

absl::Status DenseTable::Export(Tensor& keys, Tensor& values) const {
  const std::shared_lock lock(mutex_);
  Buckets source = buckets_;
  if (!source.keys.IsInitialized()) {
    RUNNEL_ASSIGN_OR_RETURN(source, Rebuilt(first_buckets_));
  }
  RUNNEL_ASSIGN_OR_RETURN(keys, source.keys.DeepCopy());
  RUNNEL_ASSIGN_OR_RETURN(values, source.values.DeepCopy());
  return absl::OkStatus();
}

}  // namespace runnel::internal
