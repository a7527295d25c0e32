#include "runnel/executor/runtime.h"

#include <filesystem>
#include <new>
#include <string>
#include <vector>

#include "runnel/executor/program.h"

namespace runnel::internal {
namespace {

// So that what a graph may open does not move with the current folder.
std::vector<std::string> Absolute(std::vector<std::string> paths) {
  std::error_code error;  // It leaves an empty name, which allows nothing.
  for (std::string& path : paths) path = std::filesystem::absolute(path, error);
  return paths;
}

}  // namespace

Runtime::Runtime(const SessionOptions& options, std::weak_ptr<Programs> cached)
    : cached_(std::move(cached)),
      optimize(options.optimize),
      precision(options.precision),
      pool(options),
      budget(MakeBudget(options.memory_limit)) {
  state.optimize = optimize;
  state.files.Set(Absolute(options.readable_folders), Absolute(options.writable_folders),
                  options.restrict_files);
  state.files.outputs = Absolute(options.output_files);
}

std::shared_ptr<MemoryBudget> Runtime::MakeBudget(size_t limit) const {
  if (limit == 0) return nullptr;
  return std::make_shared<MemoryBudget>(limit, [roll = roll_] {
    const std::lock_guard lock(roll->mutex);
    for (const Program* program : roll->programs) program->FreeIdleMemory();
  });
}

void Runtime::ShareWith(Runtime& original) {
  for (const auto& [key, resource] : original.state.resources.List()) {
    const auto* const variable = dynamic_cast<const Variable*>(resource.get());
    const Handle own = variable ? variable->Copy() : resource;
    state.resources.Get(key, [&] { return own; });
  }
  state.weights = original.state.weights;
  FileRules& files = state.files;
  const FileRules& theirs = original.state.files;
  files.readable.insert(files.readable.end(), theirs.readable.begin(), theirs.readable.end());
  files.own_checkpoint = theirs.own_checkpoint;
  files.own_folders = theirs.own_folders;
  files.held = theirs.held;
  files.apply = files.apply || theirs.apply;
}

void Runtime::TrimCaches() noexcept try {
  growth.store(0, std::memory_order_relaxed);
  std::vector<std::shared_ptr<const Program>> programs;
  {
    const std::lock_guard lock(roll_->mutex);
    programs.reserve(roll_->programs.size());
    for (const Program* program : roll_->programs) {
      if (auto alive = program->weak_from_this().lock()) programs.push_back(std::move(alive));
    }
  }
  const std::shared_ptr<Programs> cached = cached_.lock();
  HashMap<const Program*, size_t> ages;
  if (cached) {
    for (const auto& program : cached->List()) ages.emplace(program.get(), ages.size());
  }
  CacheInventory inventory;
  for (const auto& program : programs) {
    // One that a Callable or a run holds, besides the cache and this list, is as good as the
    // latest.
    const auto age = ages.find(program.get());
    const bool is_held = age == ages.end() || program.use_count() > 2;
    program->ListCached(is_held ? 0 : age->second, [&] { cached->Erase(program); }, inventory);
  }
  Trim(std::move(inventory));
} catch (const std::bad_alloc&) {
  // The next growth tries again.
}

void Runtime::Enrol(const Program* program) {
  const std::lock_guard lock(roll_->mutex);
  roll_->programs.insert(program);
}

void Runtime::Withdraw(const Program* program) {
  const std::lock_guard lock(roll_->mutex);
  roll_->programs.erase(program);
}

}  // namespace runnel::internal
