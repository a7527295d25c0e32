// Reading a Profile: totals, a table, and a trace.
#pragma once

#include <string>
#include <vector>

#include "runnel/executor/profile.h"

namespace runnel {

// What one op or one node cost in an average run.
struct ProfileTotal {
  std::string node;  // Empty in a total by op.
  std::string op;
  double calls = 0;
  double microseconds = 0;
  double share = 0;                 // Of all nodes' time, from 0 to 1.
  double gigaflops_per_second = 0;  // 0 where the op does not count its arithmetic.
};

// The slowest comes first.
std::vector<ProfileTotal> TimeByOp(const Profile& profile);
std::vector<ProfileTotal> TimeByNode(const Profile& profile);

// Tables of every op, and of the `max_nodes` slowest nodes.
std::string ProfileReport(const Profile& profile, int max_nodes = 20);

// JSON in the Trace Event format, which Perfetto opens, with a lane for each thread.
std::string ProfileTrace(const Profile& profile);

}  // namespace runnel
