#include "runnel/ops/kernel_cache.h"

#include "runnel/tensor/interruption.h"
#include "runnel/tensor/tensor_access.h"

namespace runnel::internal {
namespace {

// Rewrites compute scales and biases anew for each specialisation, so vectors are known by their
// values. Weights keep their buffers, and are known by those.
void AppendIdentity(const Tensor* tensor, std::string& key) {
  AppendToKey(tensor ? tensor->dtype() : DT_INVALID, key);
  if (!tensor) return;
  AppendShapeToKey(tensor->shape(), key);
  if (tensor->dims() <= 1) return AppendElementsToKey(*tensor, key);
  AppendToKey(TensorAccess::AllocationId(*tensor), key);
  AppendToKey(tensor->data(), key);
}

// A key can be long, since it holds the values of vectors.
size_t EntryBytes(const std::string& key) { return key.size() + 128; }

}  // namespace

void AppendShapeToKey(const PartialShape& shape, std::string& key) {
  AppendToKey(shape.rank(), key);
  for (const int64_t size : shape.dim_sizes()) AppendToKey(size, key);
}

void AppendElementsToKey(const Tensor& tensor, std::string& key) {
  if (tensor.dtype() != DT_STRING) {
    key.append(static_cast<const char*>(tensor.data()), tensor.TotalBytes());
    return;
  }
  for (const std::string& element : tensor.flat<std::string>()) {
    AppendToKey(element.size(), key);
    key += element;
  }
}

std::shared_ptr<const void> KernelCache::Shared(
    absl::string_view key, absl::Span<const Tensor* const> sources,
    absl::FunctionRef<std::shared_ptr<const void>()> make) {
  std::string whole_key;
  AppendToKey(key.size(), whole_key);
  whole_key.append(key.data(), key.size());
  for (const Tensor* source : sources) AppendIdentity(source, whole_key);

  const auto find = [&]() -> std::shared_ptr<const void> {
    const auto found = shared_.find(whole_key);
    std::shared_ptr<const void> object =
        found == shared_.end() ? nullptr : found->second.object.lock();
    if (object) Footprint::NoteShared(found->second.piece);
    return object;
  };
  std::unique_lock lock(shared_mutex_);
  if (auto present = find()) return present;
  lock.unlock();  // `make` takes long.
  Footprint footprint;
  const std::shared_ptr<const void> made = [&] {
    const Footprint::Recorder recorder(footprint);
    return make();
  }();
  lock.lock();
  if (auto present = find()) return present;
  const Footprint::Piece piece = {NewPieceId(), footprint.own_bytes + EntryBytes(whole_key)};
  Footprint::NoteShared(piece);
  if (shared_.insert_or_assign(whole_key, SharedObject{made, piece}).second) {
    key_bytes_ += EntryBytes(whole_key);
  }
  if (key_bytes_ >= forget_at_) ForgetExpired();
  return made;
}

void KernelCache::ForgetExpired() {
  std::erase_if(shared_, [](const auto& item) { return item.second.object.expired(); });
  key_bytes_ = 0;
  for (const auto& [key, shared] : shared_) key_bytes_ += EntryBytes(key);
  forget_at_ = 2 * key_bytes_;
}

absl::StatusOr<std::shared_ptr<void>> KernelCache::NodeState(
    const std::string& node, absl::FunctionRef<absl::StatusOr<std::shared_ptr<void>>()> make) {
  std::unique_lock lock(states_mutex_, std::defer_lock);
  LockUnlessInterrupted(lock);
  std::shared_ptr<void>& state = states_[node];
  if (!state) {
    RUNNEL_ASSIGN_OR_RETURN(state, make());
  }
  return state;
}

Handle KernelCache::Resource(const std::string& key, absl::FunctionRef<Handle()> make) {
  const std::lock_guard lock(resources_mutex_);
  Handle& resource = resources_[key];
  if (!resource) resource = make();
  return resource;
}

}  // namespace runnel::internal
