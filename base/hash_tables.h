// Hash tables that survive a failed allocation. Abseil's do not: one that fails to grow is left
// with a size that its memory lacks, and its destructor crashes.
#pragma once

#include <algorithm>
#include <functional>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>

#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"

namespace runnel::internal {

// Lets a table of strings be searched with a view.
struct TextHash {
  using is_transparent = void;
  size_t operator()(absl::string_view text) const { return absl::HashOf(text); }
};

template <typename Key>
using HashFor =
    std::conditional_t<std::is_convertible_v<Key, absl::string_view>, TextHash, absl::Hash<Key>>;

template <typename Key, typename Value>
using HashMap = std::unordered_map<Key, Value, HashFor<Key>, std::equal_to<>>;
template <typename Key>
using HashSet = std::unordered_set<Key, HashFor<Key>, std::equal_to<>>;

// Where speed calls for an absl::flat_hash_map or set, give it elements whose copies cannot throw,
// and call this before inserting `more` of them, so that it never grows by itself.
template <typename FlatTable>
void MakeRoom(FlatTable& table, size_t more = 1) {
  // Up to three quarters full, a table of more than one group reuses the places of erased elements.
  constexpr size_t kMinCapacity = 31;
  const size_t size = table.size() + more;
  if (size <= table.capacity() / 4 * 3) [[likely]] {
    return;
  }
  FlatTable larger(std::max(kMinCapacity, size + size / 3 + 4));
  for (const auto& element : table) larger.insert(element);
  table.swap(larger);
}

}  // namespace runnel::internal
