#include "runnel/base/footprint.h"

#include <atomic>
#include <utility>

namespace runnel::internal {
namespace {

constinit thread_local Footprint* recorded = nullptr;

}  // namespace

Footprint::Recorder::Recorder(Footprint& footprint) : outer_(std::exchange(recorded, &footprint)) {}

Footprint::Recorder::~Recorder() {
  if (outer_) outer_->new_bytes += recorded->new_bytes;
  recorded = outer_;
}

void Footprint::NoteAllocation(size_t bytes) {
  if (!recorded) return;
  recorded->own_bytes += bytes;
  recorded->new_bytes += bytes;
}

void Footprint::NoteShared(Piece piece) {
  if (recorded) recorded->Add(piece);
}

void Footprint::Add(Piece piece) {
  if (piece.bytes < kSmallBytes) {
    own_bytes += piece.bytes;
  } else {
    pieces.push_back(piece);
  }
}

uint64_t NewPieceId() {
  static std::atomic<uint64_t> next = 1;
  return next++;
}

size_t Tally::Count(absl::Span<const Footprint* const> parts, size_t limit) {
  size_t bytes = 0;
  std::vector<uint64_t> added;
  for (const Footprint* part : parts) {
    bytes += part->own_bytes;
    for (const Footprint::Piece& piece : part->pieces) {
      if (!counted_.insert(piece.id).second) continue;
      added.push_back(piece.id);
      bytes += piece.bytes;
    }
  }
  if (bytes > limit) {
    for (const uint64_t id : added) counted_.erase(id);
  }
  return bytes;
}

}  // namespace runnel::internal
