#include "tests/memory/failing_new.h"

#include <atomic>
#include <cstdlib>
#include <new>

#include "absl/base/config.h"
#include "runnel/testing/expect_status.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/lsan_interface.h>
#endif

namespace {

std::atomic<int64_t> allocations_until_failure = -1;
std::atomic<size_t> min_bytes = 0;

}  // namespace

void* operator new(size_t bytes) {
  const bool fails = bytes >= min_bytes && allocations_until_failure-- == 0;
  void* const memory = fails ? nullptr : std::malloc(bytes);
  if (!memory) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return std::malloc(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace runnel::test {

std::optional<absl::Status> WithFailure(const Failure& failure,
                                        absl::FunctionRef<absl::Status()> work) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  std::optional<__lsan::ScopedDisabler> leaks_are_expected;
  if (failure.copies_messages) leaks_are_expected.emplace();
#endif
  min_bytes = failure.min_bytes;
  allocations_until_failure = failure.which;
  absl::Status status = work();
  if (allocations_until_failure.exchange(-1) >= 0) {
    RUNNEL_EXPECT_OK(status);
    return std::nullopt;
  }
  EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status))
      << failure.which << ": " << status.ToString().substr(0, 200);
  return status;
}

int64_t CountAllocations(absl::FunctionRef<absl::Status()> work) {
  min_bytes = 0;
  allocations_until_failure = -1;
  RUNNEL_EXPECT_OK(work());
  return -1 - allocations_until_failure;
}

}  // namespace runnel::test
