#include "runnel/io/checkpoint/checkpoint_writer.h"

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/base/files/pending_file.h"
#include "runnel/io/checkpoint/checkpoint_access.h"
#include "runnel/io/checkpoint/checkpoint_files.h"
#include "runnel/io/checkpoint/tensor_slice.h"
#include "runnel/io/checkpoint/varint.h"
#include "runnel/io/crc32c.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel {
namespace internal {
namespace {

// Returns the entry's checksum.
uint32_t AppendStrings(const Tensor& tensor, PendingFile& shard) {
  uint32_t crc = 0;
  std::string lengths;
  for (const std::string& element : tensor.flat<std::string>()) {
    AppendVarint(element.size(), lengths);
    crc = ExtendWithLength(crc, element.size());
  }
  shard.Append(lengths);
  const auto append = [&](absl::string_view bytes) {
    shard.Append(bytes);
    crc = Crc32c(bytes, crc);
  };
  const uint32_t masked = MaskCrc32c(crc);
  append({reinterpret_cast<const char*>(&masked), sizeof(masked)});
  for (const std::string& element : tensor.flat<std::string>()) append(element);
  return MaskCrc32c(crc);
}

BundleEntryProto Describe(DataType type, const TensorShape& shape) {
  BundleEntryProto entry;
  entry.set_dtype(type);
  shape.AsProto(entry.mutable_shape());
  return entry;
}

BundleEntryProto AppendTensor(const Tensor& tensor, PendingFile& shard) {
  BundleEntryProto entry = Describe(tensor.dtype(), tensor.shape());
  entry.set_offset(shard.size());
  if (tensor.dtype() == DT_STRING) {
    entry.set_crc32c(AppendStrings(tensor, shard));
  } else {
    shard.Append(tensor.tensor_data());
    entry.set_crc32c(MaskedCrc32c(tensor.tensor_data()));
  }
  entry.set_size(shard.size() - entry.offset());
  return entry;
}

absl::Status AddTensor(const CheckpointTensor& tensor, PendingFile& shard, CheckpointIndex& index) {
  const auto& [name, value, spec] = tensor;
  if (name.empty() || name.front() == '\0') {
    return InvalidArgument("a tensor's name must not be empty, or begin with a NUL");
  }
  if (!value.IsInitialized() || IsHandle(value.dtype())) {
    return InvalidArgument("\"", name, "\" holds nothing, or a handle, so it cannot be saved");
  }
  if (spec.empty()) return index.Add(name, AppendTensor(value, shard));
  RUNNEL_ASSIGN_OR_RETURN(const TensorSlice slice, TensorSlice::Parse(spec));
  if (slice.shape() != value.shape()) {
    return InvalidArgument("the slice \"", spec, "\" of \"", name, "\" has shape ", slice.shape(),
                           ", but its value has ", value.shape());
  }
  // TensorFlow's reader looks for such a slice under the tensor's own name.
  if (std::ranges::count(slice.lengths, TensorSlice::kWhole) == slice.full.rank()) {
    return index.Add(name, AppendTensor(value, shard));
  }
  BundleEntryProto whole = Describe(value.dtype(), slice.full);
  TensorSliceProto& proto = *whole.add_slices();
  for (int d = 0; d < slice.full.rank(); ++d) {
    TensorSliceProto::Extent& extent = *proto.add_extent();
    extent.set_start(slice.starts[d]);
    if (slice.lengths[d] != TensorSlice::kWhole) extent.set_length(slice.lengths[d]);
  }
  RUNNEL_RETURN_IF_ERROR(index.Add(name, whole));
  return index.Add(slice.KeyFor(name), AppendTensor(value, shard));
}

}  // namespace

absl::StatusOr<CheckpointLock> WriteCheckpointAt(const CheckpointPlace& place,
                                                 const std::vector<CheckpointTensor>& tensors,
                                                 const CheckpointPermissions& permissions) {
  const std::string prefix = place.prefix();
  PendingFile shard(place.folder, ShardPath(place.name, 0, 1), permissions.shards, prefix);
  RUNNEL_RETURN_IF_ERROR(shard.status());
  CheckpointIndex index;
  for (const CheckpointTensor& tensor : tensors) {
    RUNNEL_RETURN_IF_ERROR(WithContext(AddTensor(tensor, shard, index), prefix));
  }
  RUNNEL_RETURN_IF_ERROR(shard.Finish());
  RUNNEL_ASSIGN_OR_RETURN(CheckpointLock lock, CheckpointLock::Take(place.folder));
  const auto commit = [&](int, const std::string& name) { return shard.CommitAs(name); };
  RUNNEL_RETURN_IF_ERROR(lock.Install(place.name, std::move(index), permissions.index, commit));
  return lock;
}

}  // namespace internal

absl::Status WriteCheckpoint(const std::string& prefix,
                             const std::vector<CheckpointTensor>& tensors) {
  return internal::Guarded(
      [&]() -> absl::Status {
        RUNNEL_ASSIGN_OR_RETURN(const auto place, internal::CheckpointPlace::Open(
                                                      prefix, internal::Folder::Missing::kIsMade));
        return internal::WriteCheckpointAt(place, tensors, place.permissions()).status();
      },
      prefix);
}

}  // namespace runnel
