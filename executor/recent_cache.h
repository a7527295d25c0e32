#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "runnel/base/fork_gate.h"
#include "runnel/base/hash_tables.h"

namespace runnel::internal {

// Values in the order of their last use. It has no limit of its own: Trim (cache_trim.h) decides by
// bytes what all of a session's caches keep. Thread-safe.
template <typename T>
class RecentCache {
 public:
  // Null if absent.
  std::shared_ptr<const T> Find(absl::string_view key) {
    const std::lock_guard lock(mutex_);
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  // Does nothing if the key is present.
  void Insert(std::string key, std::shared_ptr<const T> value) {
    Entries added;  // Destroyed after the lock is released.
    added.push_back({std::move(key), std::move(value)});
    const std::lock_guard lock(mutex_);
    if (places_.emplace(added.front().key, added.begin()).second) {
      entries_.splice(entries_.begin(), added);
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
    places_.erase(found->key);
    entries_.erase(std::prev(found.base()));
  }

  void Clear() {
    Entries evicted;  // Destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    places_.clear();
    evicted.swap(entries_);
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const T> value;
  };
  using Entries = std::list<Entry>;

  Mutex mutex_;
  Entries entries_;  // The latest first.
  HashMap<absl::string_view, typename Entries::iterator> places_;
};

}  // namespace runnel::internal
