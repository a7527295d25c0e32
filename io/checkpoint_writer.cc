#include "runnel/io/checkpoint_writer.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "absl/strings/ascii.h"
#include "runnel/io/checkpoint_index.h"
#include "runnel/io/crc32c.h"
#include "runnel/io/durable_file.h"
#include "runnel/io/tensor_slice.h"
#include "runnel/io/varint.h"

namespace runnel {
namespace internal {
namespace {

namespace fs = std::filesystem;

absl::Status CheckPrefix(const std::string& prefix) {
  if (fs::path(prefix).has_filename() && prefix.find('\0') == std::string::npos) {
    return absl::OkStatus();
  }
  return InvalidArgument("a checkpoint's prefix must end in a name, such as \"run/model\", got \"",
                         prefix, "\"");
}

// Returns the entry's checksum.
uint32_t AppendStrings(const Tensor& tensor, DurableFile& shard) {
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

BundleEntryProto AppendTensor(const Tensor& tensor, DurableFile& shard) {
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

// Only the slices of one tensor may share a key.
absl::Status AddEntry(const std::string& key, const BundleEntryProto& entry,
                      CheckpointIndex& index) {
  const auto [place, is_new] = index.entries.emplace(key, entry);
  if (is_new) return absl::OkStatus();
  BundleEntryProto& first = place->second;
  if (first.slices().empty() || entry.slices().empty()) {
    return key.front() == '\0' ? InvalidArgument("a slice is saved twice")
                               : InvalidArgument("two tensors are called \"", key, "\"");
  }
  const TensorShape first_shape(first.shape()), shape(entry.shape());
  if (first.dtype() != entry.dtype() || first_shape != shape) {
    return InvalidArgument("the slices of \"", key, "\" are parts of both ", first.dtype(),
                           first_shape, " and ", entry.dtype(), shape);
  }
  first.mutable_slices()->MergeFrom(entry.slices());
  return absl::OkStatus();
}

absl::Status AddTensor(const CheckpointTensor& tensor, DurableFile& shard, CheckpointIndex& index) {
  const auto& [name, value, spec] = tensor;
  if (name.empty() || name.front() == '\0') {
    return InvalidArgument("a tensor's name must not be empty, or begin with a NUL");
  }
  if (!value.IsInitialized() || IsHandle(value.dtype())) {
    return InvalidArgument("\"", name, "\" holds nothing, or a handle, so it cannot be saved");
  }
  if (spec.empty()) return AddEntry(name, AppendTensor(value, shard), index);
  RUNNEL_ASSIGN_OR_RETURN(const TensorSlice slice, TensorSlice::Parse(spec));
  if (slice.shape() != value.shape()) {
    return InvalidArgument("the slice \"", spec, "\" of \"", name, "\" has shape ", slice.shape(),
                           ", but its value has ", value.shape());
  }
  // TensorFlow's reader looks for such a slice under the tensor's own name.
  if (std::ranges::count(slice.lengths, TensorSlice::kWhole) == slice.full.rank()) {
    return AddEntry(name, AppendTensor(value, shard), index);
  }
  BundleEntryProto whole = Describe(value.dtype(), slice.full);
  TensorSliceProto& proto = *whole.add_slices();
  for (int d = 0; d < slice.full.rank(); ++d) {
    TensorSliceProto::Extent& extent = *proto.add_extent();
    extent.set_start(slice.starts[d]);
    if (slice.lengths[d] != TensorSlice::kWhole) extent.set_length(slice.lengths[d]);
  }
  RUNNEL_RETURN_IF_ERROR(AddEntry(name, whole, index));
  return AddEntry(slice.KeyFor(name), AppendTensor(value, shard), index);
}

// Removes the prefix's shards, but for those of a checkpoint that has `num_shards`.
void RemoveShardsUnlessOf(const std::string& prefix, int num_shards) {
  const auto masked = [](std::string name, size_t from) {
    std::replace_if(name.begin() + from, name.end(), absl::ascii_isdigit, '0');
    return name;
  };
  const std::string stem = fs::path(prefix).filename();
  const std::string kept = ShardPath(stem, 0, num_shards), any = masked(kept, stem.size());
  const std::string kept_ending = kept.substr(kept.rfind('-'));
  std::error_code error;
  for (fs::directory_iterator it(FolderOf(prefix), error), end; it != end; it.increment(error)) {
    const std::string name = it->path().filename();
    if (name.size() == any.size() && masked(name, stem.size()) == any &&
        !name.ends_with(kept_ending)) {
      unlink(it->path().c_str());
    }
  }
}

// Gives finished shards, and an index of them, their names under a prefix.
//
// Two files cannot be renamed at once. But a shard's name holds the number of shards, which the
// index states. So the new shards first take names that the old index does not use, as if there
// were one more, and renaming the index switches over. They are then linked to their usual names,
// and a second index switches to those.
class Installation {
 public:
  Installation(const std::string& prefix, CheckpointIndex index, std::vector<std::string> shards)
      : prefix_(prefix), index_(std::move(index)), shards_(std::move(shards)) {}

  absl::Status Run() {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    const int count = static_cast<int>(shards_.size());
    const absl::StatusOr<CheckpointIndex> old = CheckpointIndex::Read(prefix_);
    const bool names_are_taken = old.ok() && old->num_shards == count;
    RUNNEL_RETURN_IF_ERROR(SwitchTo(count + names_are_taken, Rename));
    // The new checkpoint is whole now, and keeps its unusual names if there are no hard links.
    const bool is_unusual = names_are_taken && !SwitchTo(count, Link).ok();
    RemoveShardsUnlessOf(prefix_, count + is_unusual);
    return absl::OkStatus();
  }

 private:
  using Place = absl::Status (*)(const std::string& from, const std::string& to);

  static absl::Status Link(const std::string& from, const std::string& to) {
    unlink(to.c_str());
    return link(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : absl::UnknownError("no link");
  }

  absl::Status SwitchTo(int num_shards, Place place) {
    index_.num_shards = num_shards;
    const absl::StatusOr<std::string> bytes = index_.Serialize();
    RUNNEL_RETURN_IF_ERROR(WithContext(bytes.status(), prefix_));
    DurableFile index_file(prefix_);
    index_file.Append(*bytes);
    RUNNEL_RETURN_IF_ERROR(index_file.Finish());
    for (int i = 0; i < std::ssize(shards_); ++i) {
      const std::string path = ShardPath(prefix_, i, num_shards);
      RUNNEL_RETURN_IF_ERROR(place(shards_[i], path));
      shards_[i] = path;
    }
    SyncFolder(FolderOf(prefix_));
    RUNNEL_RETURN_IF_ERROR(Rename(index_file.path(), IndexPath(prefix_)));
    SyncFolder(FolderOf(prefix_));
    return absl::OkStatus();
  }

  const std::string& prefix_;
  CheckpointIndex index_;
  std::vector<std::string> shards_;  // Where they are now.
};

}  // namespace

absl::Status MergeCheckpoints(const std::vector<std::string>& sources, const std::string& prefix) {
  RUNNEL_RETURN_IF_ERROR(CheckPrefix(prefix));
  RUNNEL_RETURN_IF_ERROR(MakeFolder(FolderOf(prefix)));
  CheckpointIndex merged;
  std::vector<std::string> shards;
  for (const std::string& source : sources) {
    std::error_code error;
    if (fs::equivalent(IndexPath(source), IndexPath(prefix), error)) {
      return InvalidArgument(source, ": cannot be merged into itself");
    }
    RUNNEL_ASSIGN_OR_RETURN(CheckpointIndex index, CheckpointIndex::Read(source));
    std::map<int, int> new_ids;
    for (auto& [key, entry] : index.entries) {
      if (entry.slices().empty()) {
        const auto [id, is_new] = new_ids.emplace(entry.shard_id(), shards.size());
        if (is_new) shards.push_back(ShardPath(source, entry.shard_id(), index.num_shards));
        if (is_new && !fs::is_regular_file(fs::symlink_status(shards.back(), error))) {
          return Error(absl::StatusCode::kNotFound, shards.back(), ": is missing, or is a link");
        }
        entry.set_shard_id(id->second);
      } else {
        entry.clear_shard_id();
      }
      RUNNEL_RETURN_IF_ERROR(WithContext(AddEntry(key, entry, merged), source));
    }
  }
  RUNNEL_RETURN_IF_ERROR(Installation(prefix, std::move(merged), std::move(shards)).Run());
  for (const std::string& source : sources) RemoveCheckpoint(source);
  return absl::OkStatus();
}

void RemoveCheckpoint(const std::string& prefix) {
  unlink(IndexPath(prefix).c_str());
  RemoveShardsUnlessOf(prefix, 0);
  RemoveStaleTemporaries(prefix);
}

}  // namespace internal

absl::Status WriteCheckpoint(const std::string& prefix,
                             const std::vector<CheckpointTensor>& tensors) try {
  RUNNEL_RETURN_IF_ERROR(internal::CheckPrefix(prefix));
  RUNNEL_RETURN_IF_ERROR(internal::MakeFolder(internal::FolderOf(prefix)));
  // What a killed save left may be what fills the disk.
  internal::RemoveStaleTemporaries(prefix);
  internal::DurableFile shard(prefix);
  internal::CheckpointIndex index;
  for (const CheckpointTensor& tensor : tensors) {
    RUNNEL_RETURN_IF_ERROR(
        internal::WithContext(internal::AddTensor(tensor, shard, index), prefix));
  }
  RUNNEL_RETURN_IF_ERROR(shard.Finish());
  return internal::Installation(prefix, std::move(index), {shard.path()}).Run();
} catch (...) {
  return internal::WithContext(internal::CaughtException(), prefix);
}

}  // namespace runnel
