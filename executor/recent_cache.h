#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "runnel/base/fork_gate.h"
#include "runnel/base/hash_tables.h"

namespace runnel::internal {

// The values that were used last, up to a total weight, and always the very last. Thread-safe.
template <typename T>
class RecentCache {
 public:
  explicit RecentCache(size_t capacity) : capacity_(capacity) {}

  // Null if absent.
  std::shared_ptr<const T> Find(absl::string_view key) {
    const std::lock_guard lock(mutex_);
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  // Does nothing if the key is present.
  void Insert(std::string key, std::shared_ptr<const T> value, size_t weight) {
    Entries evicted;  // Destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    if (places_.contains(key)) return;
    Entries added;
    added.push_back({std::move(key), std::move(value), weight});
    places_.emplace(added.front().key, added.begin());
    entries_.splice(entries_.begin(), added);
    for (weight_ += weight; weight_ > capacity_ && entries_.size() > 1;) {
      weight_ -= entries_.back().weight;
      places_.erase(entries_.back().key);
      evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
    }
  }

  // The latest first.
  std::vector<std::shared_ptr<const T>> List() {
    std::vector<std::shared_ptr<const T>> values;
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries_) values.push_back(entry.value);
    return values;
  }

  // The caller holds `value`, so it is not destroyed under the lock.
  void Erase(const std::shared_ptr<const T>& value) {
    const std::lock_guard lock(mutex_);
    // From the old end, where it mostly is.
    const auto found = std::ranges::find(entries_.rbegin(), entries_.rend(), value, &Entry::value);
    if (found == entries_.rend()) return;
    weight_ -= found->weight;
    places_.erase(found->key);
    entries_.erase(std::prev(found.base()));
  }

  void Clear() {
    Entries evicted;  // Destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    places_.clear();
    evicted.swap(entries_);
    weight_ = 0;
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const T> value;
    size_t weight;
  };
  using Entries = std::list<Entry>;

  const size_t capacity_;
  Mutex mutex_;
  Entries entries_;  // The latest first.
  HashMap<absl::string_view, typename Entries::iterator> places_;
  size_t weight_ = 0;
};

}  // namespace runnel::internal
