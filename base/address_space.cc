#include "runnel/base/address_space.h"

#include <sys/mman.h>

namespace runnel::internal {

bool HasAddressSpaceFor(size_t bytes) {
  void* const room = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;
}

}  // namespace runnel::internal
