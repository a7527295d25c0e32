#include "runnel/executor/team.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace runnel::internal {
namespace {

// A thread's share must outweigh the few cache misses between cores that handing it over costs.
constexpr double kMinShareNanoseconds = 2500;
// A lane is cut into chunks so that a thread that is late or slow can be relieved.
constexpr double kMinChunkNanoseconds = 2000;
constexpr int64_t kChunksPerLane = 32;
constexpr int64_t kMaxChunksPerLane = 1 << 16;
// Longer than the small steps between two large ones; short enough to waste little of a core.
constexpr auto kPatience = std::chrono::microseconds(200);

// Spins until `done` or until patience runs out, and says which.
template <typename Done>
bool SpinUntil(Done done) {
  constexpr int kSpinsPerLook = 64;
  std::optional<std::chrono::steady_clock::time_point> start;
  while (true) {
    for (int i = 0; i < kSpinsPerLook; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    const auto now = std::chrono::steady_clock::now();
    if (!start) start = now;
    if (now - *start > kPatience) return false;
  }
}

uint64_t Chunks(uint64_t first, uint64_t end) { return first | end << 32; }

}  // namespace

Team::Team(const ThreadPool& pool)
    : pool_(pool), lanes_(std::make_unique<Lane[]>(pool.num_threads())) {}

int Team::ThreadsFor(double nanoseconds, int num_threads) {
  if (!(nanoseconds >= 2 * kMinShareNanoseconds)) return 1;
  return static_cast<int>(std::min<double>(nanoseconds / kMinShareNanoseconds, num_threads));
}

void Team::Run(int64_t count, double nanoseconds_each, double max_piece_nanoseconds,
               LoopBody body) {
  const double total = static_cast<double>(count) * nanoseconds_each;
  const int threads = std::min<int64_t>(ThreadsFor(total, pool_.num_threads()), count);
  const double share = total / threads;
  const double wanted = std::max(std::min<double>(share / kMinChunkNanoseconds, kChunksPerLane),
                                 share / max_piece_nanoseconds);
  const auto per_lane = static_cast<int64_t>(std::clamp<double>(wanted, 1, kMaxChunksPerLane));
  count_ = count;
  num_chunks_ = std::min(count, per_lane * threads);
  max_piece_.store(
      std::clamp<double>(max_piece_nanoseconds / total * num_chunks_, 1, kMaxChunksPerLane),
      std::memory_order_relaxed);
  body_ = &body;
  memory_scope_ = &MemoryBudget::Scope::Current();
  resting_.store(false, std::memory_order_relaxed);
  unfinished_chunks_.store(num_chunks_, std::memory_order_relaxed);
  num_lanes_.store(threads, std::memory_order_relaxed);
  for (int i = 0; i < threads; ++i) {
    lanes_[i].chunks.store(Chunks(num_chunks_ * i / threads, num_chunks_ * (i + 1) / threads),
                           std::memory_order_release);
  }
  epoch_.fetch_add(1, std::memory_order_release);
  Recruit(threads);

  Work(0);
  const auto finished = [&] { return unfinished_chunks_.load(std::memory_order_acquire) == 0; };
  while (!SpinUntil(finished)) std::this_thread::yield();
  body_ = nullptr;
  if (!failed_.load(std::memory_order_relaxed)) return;
  failed_ = false;
  std::rethrow_exception(std::exchange(exception_, nullptr));
}

void Team::Recruit(int threads) {
  const auto is_staffed = [](const Lane& lane) {
    return lane.has_helper.load(std::memory_order_acquire);
  };
  if (std::all_of(&lanes_[1], &lanes_[0] + threads, is_staffed)) return;
  has_spawned_ = true;
  pool_.Execute([&] {
    for (int i = 1; i < threads; ++i) {
      if (lanes_[i].has_helper.exchange(true)) continue;
      helpers_.Spawn([](void* team, int lane) { static_cast<Team*>(team)->Help(lane); }, this, i);
    }
  });
}

void Team::Help(int lane) {
  uint32_t seen;
  uint32_t demand;
  const auto must_leave = [&] {
    return disbanding_.load(std::memory_order_relaxed) ||
           (resting_.load(std::memory_order_relaxed) && TaskGroup::Demand() != demand);
  };
  const auto has_news = [&] {
    return epoch_.load(std::memory_order_acquire) != seen || must_leave();
  };
  do {
    seen = epoch_.load(std::memory_order_acquire);
    demand = TaskGroup::Demand();
    Work(lane);
  } while (SpinUntil(has_news) && !must_leave());
  lanes_[lane].has_helper.store(false, std::memory_order_release);
}

void Team::Work(int lane) {
  const int num_lanes = num_lanes_.load(std::memory_order_relaxed);
  if (lane >= num_lanes) return;
  for (int i = 0; i < num_lanes; ++i) {
    while (TakePiece(lanes_[(lane + i) % num_lanes], i == 0)) {
    }
  }
}

// Takes half of what is left: the owner from the front, and others from the back.
bool Team::TakePiece(Lane& lane, bool is_own) {
  uint64_t left = lane.chunks.load(std::memory_order_acquire);
  uint32_t first;
  uint32_t size;
  uint64_t rest;
  do {
    const auto begin = static_cast<uint32_t>(left);
    const auto end = static_cast<uint32_t>(left >> 32);
    if (begin == end) return false;
    size = std::min((end - begin + 1) / 2, max_piece_.load(std::memory_order_relaxed));
    first = is_own ? begin : end - size;
    rest = is_own ? Chunks(begin + size, end) : Chunks(begin, first);
  } while (!lane.chunks.compare_exchange_weak(left, rest, std::memory_order_acquire));

  const auto unit = [&](int64_t chunk) {
    return count_ / num_chunks_ * chunk + count_ % num_chunks_ * chunk / num_chunks_;
  };
  try {
    const MemoryBudget::Scope scope(*memory_scope_);
    if (!failed_.load(std::memory_order_relaxed)) (*body_)(unit(first), unit(first + size));
  } catch (...) {
    if (!failed_.exchange(true)) exception_ = std::current_exception();
  }
  unfinished_chunks_.fetch_sub(size, std::memory_order_release);
  return true;
}

void Team::Disband() {
  if (!std::exchange(has_spawned_, false)) return;
  disbanding_.store(true, std::memory_order_relaxed);
  pool_.Execute([&] { helpers_.Wait(); });
  disbanding_.store(false, std::memory_order_relaxed);
}

}  // namespace runnel::internal
