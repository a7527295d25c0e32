#include "runnel/ops/kernel_cache.h"

namespace runnel::internal {
namespace {

// Rewrites compute scales and biases anew for each specialisation, so vectors are known by their
// values. Weights keep their buffers, and are known by those.
void AppendIdentity(const Tensor* tensor, std::string& key) {
  AppendToKey(tensor ? tensor->dtype() : DT_INVALID, key);
  if (!tensor) return;
  AppendShapeToKey(tensor->shape(), key);
  if (tensor->dims() <= 1) return AppendElementsToKey(*tensor, key);
  AppendToKey(TensorAccess::buffer(*tensor).id(), key);
  AppendToKey(tensor->data(), key);
}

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

  std::unique_lock lock(shared_mutex_);
  if (auto present = shared_[whole_key].lock()) return present;
  lock.unlock();  // `make` takes long.
  std::shared_ptr<const void> made = make();
  lock.lock();
  std::weak_ptr<const void>& entry = shared_[whole_key];
  if (auto present = entry.lock()) return present;
  entry = made;
  if (shared_.size() >= sweep_at_) {
    std::erase_if(shared_, [](const auto& item) { return item.second.expired(); });
    sweep_at_ = 2 * shared_.size() + 64;
  }
  return made;
}

absl::StatusOr<std::shared_ptr<void>> KernelCache::NodeState(
    const std::string& node, absl::FunctionRef<absl::StatusOr<std::shared_ptr<void>>()> make) {
  const std::lock_guard lock(states_mutex_);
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
