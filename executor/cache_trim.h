// Choosing what a session's caches let go of, by the bytes that each entry alone keeps alive.
#pragma once

#include <functional>
#include <vector>

#include "runnel/base/footprint.h"

namespace runnel::internal {

// How many of a cache's latest entries count as in use, such as the plans of a few batch sizes.
inline constexpr size_t kEntriesInUse = 4;

// Something that is kept only for speed: a program, a plan, or a program's arenas.
struct CacheEntry {
  enum Kind { kProgram, kPlan, kArenas };  // Those that cost most to make again come first.

  Kind kind = kProgram;
  // Places in the order of use, from 0 for the latest: of its program among the session's, and of
  // itself within its program.
  size_t program_age = 0;
  size_t age = 0;
  Footprints parts;
  std::function<void()> drop;
};

struct CacheInventory {
  std::vector<CacheEntry> entries;
  // Constants and variables that stay whatever is dropped, and so cost the caches nothing.
  Footprints weights;
};

// Keeps the latest entries. Those in use stay within a quarter of the available memory. Older ones
// stay within 64 MB, plus the size of the weights that the entries hold in another form.
void Trim(CacheInventory inventory);

}  // namespace runnel::internal
