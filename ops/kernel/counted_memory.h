// Memory outside tensors that counts against the session's limit for as long as it lives: a
// kernel's tables and packed weights, and the nodes of lists. Where it does not fit the limit or
// the machine, all of these throw std::bad_alloc.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

class MemoryBudget;

// Takes room for `count` things of `bytes_each` from the calling thread's budget, if it has one.
class MemoryHold {
 public:
  MemoryHold(size_t count, size_t bytes_each);
  MemoryHold(MemoryHold&&) = default;
  ~MemoryHold();

  size_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<MemoryBudget> budget_;
  size_t bytes_;
};

// As malloc and free.
void* AllocateCounted(size_t count, size_t bytes_each);
void FreeCounted(void* data);

template <typename T>
struct CountedAllocator {
  using value_type = T;

  CountedAllocator() = default;
  template <typename U>
  CountedAllocator(const CountedAllocator<U>&) {}

  T* allocate(size_t count) { return static_cast<T*>(AllocateCounted(count, sizeof(T))); }
  void deallocate(T* data, size_t) { FreeCounted(data); }
  bool operator==(const CountedAllocator&) const { return true; }
};

template <typename T>
using CountedVector = std::vector<T, CountedAllocator<T>>;

// KernelSetup::Shared, for weights that `make` packs into `count` things of `bytes_each`.
template <typename Make, typename Weights = std::invoke_result_t<Make>>
std::shared_ptr<const Weights> SharedWeights(KernelSetup& s, absl::string_view key,
                                             absl::Span<const Tensor* const> sources, size_t count,
                                             size_t bytes_each, Make make) {
  using Held = std::pair<MemoryHold, Weights>;
  const std::shared_ptr<const Held> held = s.Shared<Held>(key, sources, [&] {
    MemoryHold hold(count, bytes_each);
    return Held(std::move(hold), make());
  });
  return {held, &held->second};
}

}  // namespace runnel::internal
