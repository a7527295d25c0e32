#include "tests/robustness/watchdog.h"

#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "absl/base/config.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/common_interface_defs.h>
#endif

namespace runnel::robustness {
namespace {

constexpr int kTickMicroseconds = 200'000;
constexpr int kTicksToHang = 40;
constexpr int kSecondsToDeadlock = 300;  // By the clock, since a deadlock uses no processor time.

std::atomic<Watchdog*> current = nullptr;

void Print(std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

void SetTimers(bool on) {
  const timeval tick = {.tv_sec = 0, .tv_usec = on ? kTickMicroseconds : 0};
  const itimerval timer = {.it_interval = tick, .it_value = tick};
  setitimer(ITIMER_PROF, &timer, nullptr);
  alarm(on ? kSecondsToDeadlock : 0);
}

}  // namespace

Watchdog::Watchdog(std::string description) : description_(std::move(description)) {
  [[maybe_unused]] static const bool installed = (Install(), true);
  current = this;
  SetTimers(true);
}

Watchdog::~Watchdog() {
  SetTimers(false);
  current = nullptr;
}

void Watchdog::Install() {
  std::signal(SIGPROF, OnTick);
  std::signal(SIGALRM, OnTick);
  const auto on_crash = [](int signal) {
    PrintDescription();
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    __sanitizer_print_stack_trace();
#endif
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  };
  std::signal(SIGABRT, on_crash);
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  __sanitizer_set_death_callback(PrintDescription);
#else
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) std::signal(signal, on_crash);
#endif
}

void Watchdog::OnTick(int signal) {
  Watchdog* const watchdog = current;
  if (!watchdog) return;
  watchdog->patience_.Cancel();
  if (signal == SIGPROF && ++watchdog->ticks_ != kTicksToHang) return;
  Print("This case hangs.\n");
  std::abort();
}

void Watchdog::PrintDescription() {
  if (const Watchdog* watchdog = current.exchange(nullptr)) Print(watchdog->description_);
}

}  // namespace runnel::robustness
