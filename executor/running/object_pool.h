#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "runnel/tensor/buffer.h"

namespace runnel::internal {

// Idle objects, without a lock. A thread looks first at a place of its own, on its own cache line,
// so concurrent callers do not disturb each other; the pool holds only as many objects as were
// ever in use at once.
template <typename T>
class ObjectPool {
 public:
  ~ObjectPool() {
    for (Place& place : places_) delete place.object.load();
  }

  // An idle object, or else a new one.
  std::unique_ptr<T> Take() {
    for (size_t i = 0, home = Home(); i < kPlaces; ++i) {
      std::atomic<T*>& place = places_[(home + i) % kPlaces].object;
      if (!place.load(std::memory_order_relaxed)) continue;
      if (T* object = place.exchange(nullptr, std::memory_order_acquire)) {
        return std::unique_ptr<T>(object);
      }
    }
    return std::make_unique<T>();
  }

  void Return(std::unique_ptr<T> object) {
    for (size_t i = 0, home = Home(); object && i < kPlaces; ++i) {
      std::atomic<T*>& place = places_[(home + i) % kPlaces].object;
      object.reset(place.exchange(object.release(), std::memory_order_acq_rel));
    }
  }

  // Calls `visit` on each idle object, which no other thread can take meanwhile.
  template <typename Visit>
  void ForEachIdle(Visit visit) {
    for (Place& place : places_) {
      std::unique_ptr<T> object(place.object.exchange(nullptr, std::memory_order_acquire));
      if (!object) continue;
      visit(*object);
      // To its own place, or it might push one that is yet to be visited behind this loop.
      object.reset(place.object.exchange(object.release(), std::memory_order_acq_rel));
      Return(std::move(object));
    }
  }

 private:
  static constexpr size_t kPlaces = 64;

  struct alignas(kAlignment) Place {
    std::atomic<T*> object = nullptr;
  };

  static size_t Home() {
    static std::atomic<size_t> next = 0;
    thread_local const size_t home = next++;
    return home;
  }

  std::array<Place, kPlaces> places_;
};

}  // namespace runnel::internal
