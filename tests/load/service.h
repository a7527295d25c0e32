// A graph with some of everything that a server runs.
#pragma once

#include <cstdint>

#include "runnel/cc_api/scope.h"

namespace runnel::test {

inline constexpr int64_t kFeatures = 96;
// Enough for threads to share an update of the variable "counts", and a lookup of all the keys.
inline constexpr int64_t kCounts = 30000;
inline constexpr int64_t kKeys = 1500;

// Feeds: "x", float [?,kFeatures]; "n", an int32 scalar; "ids", an int32 vector.
//
// Fetch       Gives
// chain       Two layers on x, which run in order and share their loops
// towers      The sum of four layers on x, which run as tasks
// recurrent   x after n iterations, whose body runs as tasks
// triangle    0 + 1 + ... + (n - 1), from a loop
// quotient    840 / n
// distinct    The sum of the distinct ids
// ones        The sum of n ones, which takes memory for them all
// text        n as a string
// noise       kFeatures numbers in [0, 1)
// counted     The variable "counts", to all of which the target "count" adds 1
// doubled     Twice the variable "level", all of which the target "set_level" sets to n
// found       The values of all keys in a table, which the target "insert" sets to n
//
// The target "initialize" sets the variables to 0, which is also the value of an absent key.
Scope BuildService();

// Lets oneTBB start more threads than a small machine has cores, for the rest of the process.
void AllowThreads();

}  // namespace runnel::test
