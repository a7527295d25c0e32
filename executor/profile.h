#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace runnel {

// Where the time of one or more runs went. Each run that is given the profile adds to it, so only
// one may have it at a time.
struct Profile {
  // A thread's work on one node. A fused node has an internal op, and the name of the last node
  // that went into it.
  struct Event {
    std::string node;
    std::string op;
    int thread = 0;        // Counted from 0 within the session's arena.
    int64_t start_ns = 0;  // On std::chrono::steady_clock.
    int64_t duration_ns = 0;
    double flops = 0;  // 0 where the op does not count them.
    // True for a piece of a node's loop that another thread took. The node's own event covers that
    // time already, so only traces show these.
    bool is_assist = false;
  };

  std::vector<Event> events;
  int64_t runs = 0;
  int64_t wall_ns = 0;  // Of all the runs.
};

}  // namespace runnel
