// One step of the sums over alignments that connectionist temporal classification (CTC) needs.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// All are logarithms. With `back` 1 or -1, for each u below `count`:
//   e^to[u] = e^(from[u] + stay[u]) + e^from[u - back] + e^(from[u - 2 * back] + skip[u]).
// The arrays do not overlap.
void SumAlignments(const double* from, ptrdiff_t back, const double* stay, const double* skip,
                   size_t count, double* to);

}  // namespace runnel::internal::simd
