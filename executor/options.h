#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace runnel {

// A pointer to a tbb::task_arena, which keeps oneTBB's headers out of programs that have none.
class ArenaPointer {
 public:
  ArenaPointer(std::nullptr_t = nullptr) {}
  template <typename Arena>
    requires requires(Arena& arena) { arena.max_concurrency() + Arena::automatic; }
  ArenaPointer(Arena* arena) : arena_(arena) {}

  void* get() const { return arena_; }

 private:
  void* arena_ = nullptr;
};

// The arithmetic that float32 products and convolutions may use.
enum class Precision {
  kFloat32,
  // They may round their operands to bfloat16, and pass their results to each other in that type.
  // Sums, feeds and fetches stay float32. It is used only where it is quicker, so it changes
  // nothing on a CPU without AVX512-BF16, or if `optimize` is false.
  kBfloat16,
};

struct SessionOptions {
  // The most threads that compute one run, the caller's included. 0: one for each CPU that the
  // thread which makes the session may run on, within the cgroup's quota. oneTBB's limit caps any
  // value. With 1 no thread is started.
  int num_threads = 0;
  // If set, runs take place in this arena, which must outlive the session and its callables. Its
  // size then takes the place of any `num_threads` but 1.
  ArenaPointer arena;
  // False runs the graph as it is written, with no rewrites or fusion.
  bool optimize = true;
  Precision precision = Precision::kFloat32;
  // The most bytes that the session may hold in tensors at once: constants that it computes,
  // variables, and all that its runs work in. A run that needs more ends with RESOURCE_EXHAUSTED,
  // and the session stays usable. 0: as much as the machine has, or the cgroup allows.
  size_t memory_limit = 0;

  // A graph that holds anything from a GraphDef is not trusted with files. Its ops may read only
  // under these folders and a SavedModel's own, and write only under the writable ones. Neither
  // ".." nor a symbolic link leads out of them.
  std::vector<std::string> readable_folders;
  std::vector<std::string> writable_folders;
  // Holds a graph that the program built with a Scope to those folders too.
  bool restrict_files = false;
  // Files that the program is going to write itself. A graph that is held to the folders may not
  // open these under any name, so none of its inputs is lost to a result.
  std::vector<std::string> output_files;
};

// Lets one thread stop the runs of others.
class Cancellation {
 public:
  void Cancel() { cancelled_ = true; }
  bool IsCancelled() const { return cancelled_; }

 private:
  std::atomic<bool> cancelled_ = false;
};

// A run notices its deadline and its cancellation while it plans, between nodes, and between the
// pieces of a large node's work. It then ends with DEADLINE_EXCEEDED or CANCELLED, and the session
// stays usable. A plan that was interrupted is made anew by the next run.
struct RunOptions {
  using Clock = std::chrono::steady_clock;

  std::optional<Clock::time_point> deadline;
  const Cancellation* cancellation = nullptr;  // Must outlive the run.
};

}  // namespace runnel
