#include "runnel/ops/compute/run_mover.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/simd/cpu/lane.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

using simd::Plane;
using Move = void (*)(const char* source, char* destination, int64_t bytes);

template <int kBytes>
inline void MoveExactly(const char* source, char* destination, int64_t /*bytes*/) {
  std::memcpy(destination, source, kBytes);
}

// For kBytes to 2 * kBytes: two overlapping moves cost less than the call of memcpy.
template <int kBytes>
inline void MoveEnds(const char* source, char* destination, int64_t bytes) {
  std::memcpy(destination, source, kBytes);
  std::memcpy(destination + bytes - kBytes, source + bytes - kBytes, kBytes);
}

inline void MoveBytes(const char* source, char* destination, int64_t bytes) {
  std::memcpy(destination, source, bytes);
}

void MoveManyBytes(const char* source, char* destination, int64_t bytes) {
  WatchedCopy(source, bytes, destination);
}

void MoveStrings(const char* source, char* destination, int64_t bytes) {
  const auto* strings = reinterpret_cast<const std::string*>(source);
  for (int64_t i = 0; i < bytes / static_cast<int64_t>(sizeof(std::string)); ++i) {
    NoteStep(i);
    AnnounceText(strings[i].size());
    reinterpret_cast<std::string*>(destination)[i] = strings[i];
  }
}

void MoveNothing(const char* /*source*/, char* /*destination*/, int64_t /*bytes*/) {}

template <Move kMove>
void CopyPlane(const Plane& plane, const char* source, char* destination) {
  const Plane p = plane;  // A local copy, which the stores cannot alias.
  for (int64_t row = 0; row < p.rows; ++row) {
    const char* from = source + row * p.source_row_step;
    char* to = destination + row * p.destination_row_step;
    for (int64_t column = 0; column < p.columns; ++column) {
      kMove(from + column * p.source_column_step, to + column * p.destination_column_step,
            p.run_bytes);
    }
  }
}

template <Move kMove>
void CopyRun(const Plane& plane, const char* source, char* destination) {
  kMove(source, destination, plane.run_bytes);
}

double StepNanoseconds(int64_t bytes) {
  return kStepNanoseconds + kByteNanoseconds * static_cast<double>(bytes);
}

// The three loops take kBytes for the length of a run unless it is 0, which saves a multiplication.
template <Move kMove, int kBytes>
void GatherRuns(const char* source, const int64_t* positions, int64_t count, int64_t bytes,
                char* destination) {
  if (kBytes != 0) bytes = kBytes;
  for (const auto [at, size] : Pieces(count, StepNanoseconds(bytes))) {
#pragma GCC unroll 4
    for (int64_t i = at; i < at + size; ++i) {
      if (positions[i] >= 0) [[likely]] {
        kMove(source + positions[i] * bytes, destination + i * bytes, bytes);
      }
    }
  }
}

template <Move kMove, int kBytes>
void ScatterRuns(const char* source, const int64_t* positions, int64_t count, int64_t bytes,
                 char* destination) {
  if (kBytes != 0) bytes = kBytes;
  for (const int64_t i : Watched(count, StepNanoseconds(bytes))) {
    if (positions[i] >= 0) kMove(source + i * bytes, destination + positions[i] * bytes, bytes);
  }
}

template <Move kMove, int kBytes>
void MoveRuns(const char* source, simd::RowPairs pairs, int64_t bytes, char* destination) {
  if (kBytes != 0) bytes = kBytes;
  for (const int64_t i : Watched(pairs.count, StepNanoseconds(bytes))) {
    kMove(source + pairs.from[i] * bytes, destination + pairs.to[i] * bytes, bytes);
  }
}

// Each row repeats one run, which is as large as Word.
template <typename Word>
void FillPlane(const Plane& plane, const char* source, char* destination) {
  // Below this, the call of memset costs more than its wider stores save.
  constexpr int64_t kLongRow = 256;
  const Plane p = plane;
  const int64_t bytes = p.columns * static_cast<int64_t>(sizeof(Word));
  for (int64_t row = 0; row < p.rows; ++row) {
    Word word;
    std::memcpy(&word, source + row * p.source_row_step, sizeof(word));
    const uint64_t repeated = word * (~uint64_t{0} / static_cast<Word>(~Word{0}));
    const uint64_t pattern[2] = {repeated, repeated};
    constexpr int64_t kStep = sizeof(pattern);
    char* to = destination + row * p.destination_row_step;
    if (bytes >= kLongRow && (sizeof(Word) == 1 || word == 0)) {
      std::memset(to, static_cast<int>(word), bytes);
    } else if (bytes >= kStep) {
#pragma GCC unroll 4
      for (int64_t at = 0; at < bytes - kStep; at += kStep) std::memcpy(to + at, pattern, kStep);
      std::memcpy(to + bytes - kStep, pattern, kStep);
    } else {
      for (int64_t at = 0; at < bytes; at += sizeof(word))
        std::memcpy(to + at, &word, sizeof(word));
    }
  }
}

// A copy reads and writes each byte. A string may allocate.
template <Move kMove, int kBytes = 0>
constexpr RunMover::Loops kLoops = {&CopyRun<kMove>,
                                    &CopyPlane<kMove>,
                                    &GatherRuns<kMove, kBytes>,
                                    &ScatterRuns<kMove, kBytes>,
                                    &MoveRuns<kMove, kBytes>,
                                    2};
constexpr RunMover::Loops kStringLoops = {&CopyRun<MoveStrings>,       &CopyPlane<MoveStrings>,
                                          &GatherRuns<MoveStrings, 0>, &ScatterRuns<MoveStrings, 0>,
                                          &MoveRuns<MoveStrings, 0>,   32};

const RunMover::Loops& LoopsForBytes(int64_t bytes) {
  if (bytes > 1 << 20) return kLoops<MoveManyBytes>;
  if (bytes > 64) return kLoops<MoveBytes>;
  if (bytes > 32) return kLoops<MoveEnds<32>>;
  if (bytes > 16) return kLoops<MoveEnds<16>>;
  if (bytes == 16) return kLoops<MoveExactly<16>, 16>;
  if (bytes == 12) return kLoops<MoveExactly<12>, 12>;
  if (bytes > 8) return kLoops<MoveEnds<8>>;
  if (bytes == 8) return kLoops<MoveExactly<8>, 8>;
  if (bytes > 4) return kLoops<MoveEnds<4>>;
  if (bytes == 4) return kLoops<MoveExactly<4>, 4>;
  if (bytes >= 2) return kLoops<MoveEnds<2>>;
  if (bytes == 1) return kLoops<MoveExactly<1>, 1>;
  return kLoops<MoveNothing>;
}

}  // namespace

RunMover::RunMover(DataType type, int64_t elements_in_run)
    : bytes_(elements_in_run * ElementBytes(type)),
      loops_(IsPlain(type) ? &LoopsForBytes(bytes_) : &kStringLoops) {}

simd::PlaneLoop RunMover::LoopFor(const Plane& plane) const {
  if (plane.rows == 1 && plane.columns == 1) return loops_->single;
  if (loops_ == &kStringLoops || plane.destination_column_step != bytes_) return loops_->plane;
  if (bytes_ != 1 && bytes_ != 2 && bytes_ != 4 && bytes_ != 8) return loops_->plane;
  if (plane.source_column_step == 0) {
    return simd::ForWord(bytes_, []<typename Word>() { return &FillPlane<Word>; });
  }
  if (plane.source_column_step == -bytes_) return simd::ReverseLoop(bytes_);
  if (plane.source_row_step == bytes_) return simd::TransposeLoop(bytes_);
  return loops_->plane;
}

double RunMover::NanosecondsFor(const Plane& plane) const {
  const simd::PlaneLoop loop = LoopFor(plane);
  const auto runs = static_cast<double>(plane.rows * plane.columns);
  if (loop == loops_->single || loop == loops_->plane) return runs * nanoseconds();
  // A vector loop takes several runs at each step.
  constexpr double kStepEach = 0.05;
  return runs * (kStepEach + CopyNanoseconds());
}

const void* ZeroElement(DataType type) {
  alignas(kMaxPlainBytes) static constexpr char kZero[kMaxPlainBytes] = {};
  static const std::string* const kEmpty = new std::string;
  return IsPlain(type) ? static_cast<const void*>(&kZero) : kEmpty;
}

}  // namespace runnel::internal
