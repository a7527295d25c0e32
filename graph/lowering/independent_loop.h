// Recognises a loop such as tf.map_fn makes, whose iterations do not depend on each other's work.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runnel/graph/region.h"

namespace runnel::internal {

// Each variable of such a loop is a counter, to which the body adds a constant, or a collector: a
// list, or the flow of a tensor array, to which the body only adds an element. The body falls into
// three stages, of which only the first and the last must keep the order of the iterations.
//
// An iteration's values are numbered: the loop's feeds, the results of `read`, and those of `work`.
struct IndependentLoop {
  struct Counter {
    int feed;
    int64_t step;
  };
  struct Stage {
    std::shared_ptr<const Subgraph> body;
    std::vector<int> sources;  // The value for each feed.

    int num_results() const { return body->results->num_inputs(); }
  };

  std::vector<Counter> counters;
  std::vector<int> collectors;  // Feeds.
  Stage read;                   // Reads tensor arrays, which changes them. It may have no results.
  Stage work;                   // Has no effects, and sees no collector.
  Stage write;                  // Gives each collector's next value.
  // The feeds that are handles of arrays. The stages are valid only if no array is in both lists.
  std::vector<int> read_arrays;
  std::vector<int> written_arrays;
};

// Nothing if the loop is of any other kind.
std::optional<IndependentLoop> AsIndependentLoop(const Region& loop);

}  // namespace runnel::internal
