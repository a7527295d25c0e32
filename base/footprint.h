// Measuring the memory that the entries of caches keep alive.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "runnel/base/hash_tables.h"

namespace runnel::internal {

// What one object, such as a plan or a kernel, keeps alive.
struct Footprint {
  // Smaller pieces are not worth telling apart.
  static constexpr size_t kSmallBytes = 1024;

  // Memory that other objects may hold too.
  struct Piece {
    uint64_t id;  // From NewPieceId.
    size_t bytes;
  };

  // While it lives, what the calling thread notes below goes to `footprint`.
  class Recorder {
   public:
    explicit Recorder(Footprint& footprint);
    Recorder(const Recorder&) = delete;
    ~Recorder();

   private:
    Footprint* const outer_;
  };

  // Buffers and counted memory call this. Freeing is not noted, so a footprint may be too large.
  static void NoteAllocation(size_t bytes);
  static void NoteShared(Piece piece);

  void Add(Piece piece);

  std::vector<Piece> pieces;
  size_t own_bytes = 0;
  // All that was allocated in making it, by inner recorders too.
  size_t new_bytes = 0;
  // What a run of it needs besides.
  size_t arena_bytes = 0;
};

// A number that nothing else has had in this process. Allocation::Id is one of them.
uint64_t NewPieceId();

using Footprints = std::vector<std::shared_ptr<const Footprint>>;

// Adds up footprints, with each piece counted once.
class Tally {
 public:
  // The bytes that `parts` add to what is counted already. They are counted from now on, unless
  // that is more than `limit`.
  size_t Count(absl::Span<const Footprint* const> parts, size_t limit = SIZE_MAX);

 private:
  HashSet<uint64_t> counted_;
};

}  // namespace runnel::internal
