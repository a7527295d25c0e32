#pragma once

#include <cstddef>

namespace runnel::internal {

// Whether the process may map `bytes` more, which under a limit such as `ulimit -v` it may not. Ask
// before work by a library that does not survive a failed allocation.
bool HasAddressSpaceFor(size_t bytes);

}  // namespace runnel::internal
