#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

namespace runnel::internal {

// Gives the system the pages of a block that is being read for the last time, from its start on.
// The block stays allocated, but what it held there is lost.
class PageReturner {
 public:
  // With a null `data` it does nothing.
  explicit PageReturner(void* data)
      : data_(static_cast<char*>(data)), done_(-reinterpret_cast<uintptr_t>(data) % page_) {}

  void ReturnFirst(size_t bytes) {
    if (data_ == nullptr || bytes < done_ + page_) return;
    const size_t size = (bytes - done_) / page_ * page_;
    madvise(data_ + done_, size, MADV_DONTNEED);
    done_ += size;
  }

 private:
  const size_t page_ = getpagesize();
  char* const data_;
  size_t done_;
};

}  // namespace runnel::internal
