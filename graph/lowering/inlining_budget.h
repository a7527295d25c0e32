#pragma once

#include <string>
#include <vector>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/graph.h"

namespace runnel::internal {

// How deep calls, branches and loops may be nested in all. It bounds every recursion over regions.
//
// Regions may lie twice as deep, since a frame in a branch is one level. All of that must fit a
// stack of 256 KB, so a recursion may take about 800 bytes for each region. Hence the functions on
// its way keep their state on the heap, and do their other work in ones marked [[gnu::noinline]].
inline constexpr int kMaxNesting = 100;
absl::Status NestedTooDeep();

// Refuses functions that are recursive or that would grow too large, before any is copied. A few
// that each call the next twice would otherwise inline without end.
class InliningBudget {
 public:
  explicit InliningBudget(const Graph& graph) : graph_(graph) {}

  // Counts one use of the function, with all that it calls. An absent function counts nothing.
  absl::Status Spend(const std::string& function);
  // Counts nodes, edges and outputs as they are made. A function's text does not tell how many: a
  // few bytes name a long list, a loop's condition and body may both need a node, and a region has
  // an edge for each of its conditions.
  absl::Status SpendParts(int64_t count);

 private:
  absl::StatusOr<int64_t> InlinedSize(const std::string& name);

  const Graph& graph_;
  HashMap<std::string, int64_t> sizes_;
  std::vector<std::string> callers_;
  int64_t spent_ = 0;
  int64_t parts_ = 0;
};

}  // namespace runnel::internal
