#include "runnel/ops/kernel/file_parts.h"

#include <filesystem>
#include <utility>

#include "runnel/ops/kernel/kernel_context.h"

namespace runnel::internal {
namespace {

std::string KeyOf(const std::string& prefix) {
  return std::filesystem::path(prefix).lexically_normal();
}

}  // namespace

RunParts* RunParts::Of(KernelContext& context) {
  auto* const keeper = dynamic_cast<Keeper*>(context.frame().environment);
  return keeper ? &keeper->parts() : nullptr;
}

bool RunParts::HasRoomForShard() const {
  // A process commonly may have 1,024 files open. A saver has one part for each device.
  constexpr size_t kMaxOpenShards = 16;
  const std::lock_guard lock(mutex_);
  return parts_.size() < kMaxOpenShards;
}

void RunParts::Set(const std::string& prefix, std::shared_ptr<const WrittenPart> part) {
  const std::lock_guard lock(mutex_);
  if (part) {
    parts_[KeyOf(prefix)] = std::move(part);
  } else {
    parts_.erase(KeyOf(prefix));
  }
}

std::shared_ptr<const WrittenPart> RunParts::Find(const std::string& prefix) const {
  const std::lock_guard lock(mutex_);
  const auto found = parts_.find(KeyOf(prefix));
  return found == parts_.end() ? nullptr : found->second;
}

}  // namespace runnel::internal
