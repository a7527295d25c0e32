// Moving runs of contiguous elements, with loops picked for the length of a run.
#pragma once

#include <cstdint>

#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/movement/transpose.h"
#include "runnel/simd/reduction/indexed_rows.h"
#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// The arrays that it is given are arrays of runs, and must not overlap.
class RunMover {
 public:
  RunMover(DataType type, int64_t elements_in_run);

  int64_t bytes() const { return bytes_; }
  // A rough time to move one run, for ParallelFor.
  double nanoseconds() const { return 0.5 + CopyNanoseconds(); }

  // destination[i] = source[positions[i]] for i below `count`, except where the position is -1.
  void Gather(const void* source, const int64_t* positions, int64_t count,
              void* destination) const {
    loops_->gather(static_cast<const char*>(source), positions, count, bytes_,
                   static_cast<char*>(destination));
  }
  // destination[positions[i]] = source[i] in order of i, except where the position is -1.
  void Scatter(const void* source, const int64_t* positions, int64_t count,
               void* destination) const {
    loops_->scatter(static_cast<const char*>(source), positions, count, bytes_,
                    static_cast<char*>(destination));
  }
  // destination[pairs.to[i]] = source[pairs.from[i]] in order of i.
  void Move(const void* source, simd::RowPairs pairs, void* destination) const {
    loops_->move(static_cast<const char*>(source), pairs, bytes_, static_cast<char*>(destination));
  }

  // The fastest loop for a plane of these runs. It also serves smaller planes with the same steps
  // and, where a run is longer than 64 bytes, shorter runs.
  simd::PlaneLoop LoopFor(const simd::Plane& plane) const;
  // A rough time for that loop on the whole plane.
  double NanosecondsFor(const simd::Plane& plane) const;

  using IndexedLoop = void (*)(const char*, const int64_t*, int64_t, int64_t, char*);
  struct Loops {
    simd::PlaneLoop single;
    simd::PlaneLoop plane;
    IndexedLoop gather;
    IndexedLoop scatter;
    void (*move)(const char*, simd::RowPairs, int64_t, char*);
    double passes;  // The time for a byte, in reads of one.
  };

 private:
  double CopyNanoseconds() const {
    return static_cast<double>(bytes_) * loops_->passes / simd::Core().bytes_per_nanosecond;
  }

  int64_t bytes_;
  const Loops* loops_;
};

// The address of one zero of the type, or of an empty string.
const void* ZeroElement(DataType type);

}  // namespace runnel::internal
