#include "runnel/executor/threads/team.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include "runnel/base/memory_budget.h"
#include "runnel/executor/threads/float_mode.h"
#include "runnel/executor/threads/spin.h"
#include "runnel/simd/cpu/prefetch.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

// A thread's share must outweigh the few cache misses between cores that handing it over costs:
// 150 ns if the cores share a third-level cache, and 700 ns if not.
constexpr double kMinShareNanoseconds = 2500;
// A lane is cut into chunks so that a thread that is late or slow can be relieved.
constexpr double kMinChunkNanoseconds = 2000;
constexpr int64_t kChunksPerLane = 32;
constexpr int64_t kMaxChunksPerLane = 1 << 16;

// Leaves a cache line with its readers if it can.
template <typename T>
void StoreIfOther(std::atomic<T>& place, T value) {
  if (place.load(std::memory_order_relaxed) != value) place.store(value, std::memory_order_relaxed);
}

uint64_t Chunks(uint64_t first, uint64_t end) { return first | end << 32; }

}  // namespace

// What the leader and its helpers share.
struct Team::Board {
  struct alignas(kAlignment) Lane {
    // The chunks that are left: the first in the low half, and the end in the high half.
    std::atomic<uint64_t> chunks = 0;
    std::atomic<bool> has_helper = false;
    std::shared_ptr<Board> board;  // For the helper, from its spawn until it begins.
  };

  explicit Board(int threads) : lanes(std::make_unique<Lane[]>(threads)) {}

  static void Help(void* board, int lane) noexcept;
  uint32_t WorkWhileWanted(int lane);
  void Work(int lane);
  uint32_t TakePiece(Lane& lane, bool is_own);

  // The present loop. A helper reads it only while it holds a piece, which keeps the loop going.
  alignas(kAlignment) std::optional<LoopBody> body;
  MemoryBudget::Scope* memory_scope = nullptr;
  FloatMode float_mode;
  int64_t count = 0;
  int64_t num_chunks = 0;
  std::atomic<uint32_t> max_piece = 1;
  std::atomic<bool> is_backward = false;
  std::atomic<bool> failed = false;

  // Idle helpers spin on this cache line, so each store to it is a miss.
  alignas(kAlignment) std::atomic<uint32_t> epoch = 0;  // Changes with each loop.
  std::atomic<int> num_lanes = 0;
  std::atomic<bool> is_disbanded = false;
  const std::unique_ptr<Lane[]> lanes;

  alignas(kAlignment) std::atomic<int64_t> unfinished_chunks = 0;
  std::exception_ptr exception;

  // Written twice in each run. Helpers read it only when other work wants their threads, so it
  // mostly stays in the leader's cache.
  alignas(kAlignment) std::atomic<bool> is_resting = false;
};

Team::Team(const ThreadPool& pool, int num_threads)
    : pool_(pool), num_threads_(num_threads), board_(std::make_shared<Board>(num_threads)) {}

int Team::ThreadsFor(double nanoseconds, int num_threads) {
  if (!(nanoseconds >= 2 * kMinShareNanoseconds)) return 1;
  return static_cast<int>(std::min<double>(nanoseconds / kMinShareNanoseconds, num_threads));
}

void Team::Run(int64_t count, double nanoseconds_each, double max_piece_nanoseconds,
               LoopBody body) {
  const double total = static_cast<double>(count) * nanoseconds_each;
  const int threads = std::min<int64_t>(ThreadsFor(total, num_threads_), count);
  if (fork_count_ != ForkCount()) [[unlikely]] {
    board_ = std::make_shared<Board>(num_threads_);  // The old one lists helpers that are gone.
    fork_count_ = ForkCount();
  }
  Board& board = *board_;
  // The helpers have these lines, and the stores below would wait for them one by one.
  simd::PrefetchToWrite(&board.body);
  simd::PrefetchToWrite(&board.unfinished_chunks);
  for (int i = 0; i < threads; ++i) simd::PrefetchToWrite(&board.lanes[i]);
  const double share = total / threads;
  const double wanted = std::max(std::min<double>(share / kMinChunkNanoseconds, kChunksPerLane),
                                 share / max_piece_nanoseconds);
  const auto per_lane = static_cast<int64_t>(std::clamp<double>(wanted, 1, kMaxChunksPerLane));
  const int64_t num_chunks = std::min(count, per_lane * threads);
  is_busy_ = has_worked_ = true;
  board.body.emplace(body);
  board.memory_scope = &MemoryBudget::Scope::Current();
  board.float_mode = FloatMode();
  board.count = count;
  board.num_chunks = num_chunks;
  // Within a piece, the work always goes forwards.
  const bool is_backward = std::exchange(is_backward_, !is_backward_) && TurnsAround(share);
  const double longest = std::min(max_piece_nanoseconds, is_backward ? share / 8 : total);
  const double piece = longest / total * num_chunks;
  board.max_piece.store(std::clamp<double>(piece, 1, kMaxChunksPerLane), std::memory_order_relaxed);
  board.is_backward.store(is_backward, std::memory_order_relaxed);
  board.unfinished_chunks.store(num_chunks, std::memory_order_relaxed);
  for (int i = 0; i < threads; ++i) {
    board.lanes[i].chunks.store(Chunks(num_chunks * i / threads, num_chunks * (i + 1) / threads),
                                std::memory_order_release);
  }
  StoreIfOther(board.is_resting, false);
  StoreIfOther(board.is_disbanded, false);
  StoreIfOther(board.num_lanes, threads);
  ++board.epoch;
  Recruit(threads, total);

  board.Work(0);
  const auto ended = [&] { return board.unfinished_chunks.load(std::memory_order_acquire) == 0; };
  while (!SpinUntil(ended)) std::this_thread::yield();
  is_busy_ = false;
  if (!board.failed.load(std::memory_order_relaxed)) return;
  board.failed = false;
  std::rethrow_exception(std::exchange(board.exception, nullptr));
}

// A lane that gets no helper is left to the other threads.
void Team::Recruit(int threads, double nanoseconds) {
  const auto has_helper = [](const Board::Lane& lane) -> bool { return lane.has_helper; };
  const bool is_in_task = pool_.is_inside() && !pool_.is_borrowed();  // So the others are awake.
  if (std::all_of(&board_->lanes[0] + 1, &board_->lanes[0] + threads, has_helper) ||
      !(is_in_task || waking_.IsWorthIt(nanoseconds))) {
    return;
  }
  for (int i = 1; i < threads; ++i) {
    Board::Lane& lane = board_->lanes[i];
    if (lane.has_helper || !pool_.CanSpawn() || lane.has_helper.exchange(true)) continue;
    lane.board = board_;
    try {
      pool_.Spawn(Board::Help, board_.get(), i);
    } catch (const std::bad_alloc&) {
      lane.board = nullptr;
      lane.has_helper = false;
    }
  }
}

void Team::Rest() {
  waking_.Pause();
  if (std::exchange(has_worked_, false)) {
    board_->is_resting.store(true, std::memory_order_relaxed);
  }
}

void Team::Disband() {
  waking_.Pause();
  board_->is_disbanded.store(true, std::memory_order_relaxed);
}

void Team::Board::Help(void* erased, int lane) noexcept {
  Lane& own = static_cast<Board*>(erased)->lanes[lane];
  const std::shared_ptr<Board> board = std::move(own.board);
  uint32_t seen;
  // A loop that began just as the helper was leaving has counted on it.
  do {
    seen = board->WorkWhileWanted(lane);
    own.has_helper = false;
  } while (board->epoch != seen && board->unfinished_chunks.load(std::memory_order_relaxed) > 0 &&
           !own.has_helper.exchange(true));
}

// Returns the epoch of the last loop that it looked at.
uint32_t Team::Board::WorkWhileWanted(int lane) {
  uint32_t seen;
  uint32_t demand;
  const auto must_leave = [&] {
    return is_disbanded.load(std::memory_order_relaxed) ||
           (ThreadPool::Demand() != demand && is_resting.load(std::memory_order_relaxed));
  };
  const auto has_news = [&] {
    return epoch.load(std::memory_order_acquire) != seen || must_leave();
  };
  do {
    seen = epoch.load(std::memory_order_acquire);
    demand = ThreadPool::Demand();
    Work(lane);
  } while (SpinUntil(has_news) && !must_leave());
  return seen;
}

void Team::Board::Work(int lane) {
  const int in_use = num_lanes.load(std::memory_order_relaxed);
  if (lane >= in_use) return;
  simd::PrefetchToWrite(&lanes[lane]);
  __builtin_prefetch(&body);
  for (int i = 0; i < in_use; ++i) {
    int64_t finished = 0;
    while (const uint32_t size = TakePiece(lanes[(lane + i) % in_use], i == 0)) finished += size;
    if (finished > 0) unfinished_chunks.fetch_sub(finished, std::memory_order_release);
  }
}

// Does half of what is left, and says how many chunks that was. The owner takes from one end, and
// others from the other.
uint32_t Team::Board::TakePiece(Lane& lane, bool is_own) {
  uint64_t left = lane.chunks.load(std::memory_order_acquire);
  uint32_t first;
  uint32_t size;
  uint64_t rest;
  do {
    const auto begin = static_cast<uint32_t>(left);
    const auto end = static_cast<uint32_t>(left >> 32);
    if (begin == end) return 0;
    size = std::min((end - begin + 1) / 2, max_piece.load(std::memory_order_relaxed));
    const bool from_front = is_own != is_backward.load(std::memory_order_relaxed);
    first = from_front ? begin : end - size;
    rest = from_front ? Chunks(begin + size, end) : Chunks(begin, first);
  } while (!lane.chunks.compare_exchange_weak(left, rest, std::memory_order_acquire));

  const auto unit = [&](int64_t chunk) {
    return count / num_chunks * chunk + count % num_chunks * chunk / num_chunks;
  };
  try {
    const MemoryBudget::Scope scope(*memory_scope);
    const FloatMode::Scope mode(float_mode);
    if (!failed.load(std::memory_order_relaxed)) (*body)(unit(first), unit(first + size));
  } catch (...) {
    if (!failed.exchange(true)) exception = std::current_exception();
  }
  return size;
}

}  // namespace runnel::internal
