// Sorting elements by their RankKey.
#pragma once

#include <cstdint>

namespace runnel::internal {

struct Candidate {
  uint64_t key;
  int64_t position;
};

// Sorts `count` candidates by key, and keeps the order of equals. `spare` has room
// for as many. A deadline can stop it.
void SortCandidates(Candidate* candidates, int64_t count, Candidate* spare);

}  // namespace runnel::internal
