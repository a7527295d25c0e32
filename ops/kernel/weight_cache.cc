#include "runnel/ops/kernel/weight_cache.h"

#include <mutex>

#include "runnel/ops/kernel/cache_key.h"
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

std::shared_ptr<const void> WeightCache::Shared(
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
  std::unique_lock lock(mutex_);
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

void WeightCache::ForgetExpired() {
  std::erase_if(shared_, [](const auto& item) { return item.second.object.expired(); });
  key_bytes_ = 0;
  for (const auto& [key, shared] : shared_) key_bytes_ += EntryBytes(key);
  forget_at_ = 2 * key_bytes_;
}

}  // namespace runnel::internal
