// The memory and the threads that Fourier transforms work with.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <utility>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {

// Rounds a count of floats or doubles up to whole cache lines. A vector that straddles two lines
// takes twice as long to read or write.
constexpr int64_t WholeLines(int64_t size) { return (size + 15) / 16 * 16; }

template <typename T>
void WriteZeros(T* to, int64_t size) {
  WatchedFill(reinterpret_cast<char*>(to), size * sizeof(T));  // As bytes, it is a memset.
}

// Of one call of a transform.
struct FftCost {
  int64_t lines;  // How many it does at once.
  int64_t work_size;
  double nanoseconds;
};

template <typename T>
class FftWork {
 public:
  // With `threads`, the loops within one transform are shared among them.
  explicit FftWork(T* memory, const KernelContext* threads = nullptr)
      : memory_(memory), threads_(threads) {}

  // Uses up WholeLines(size) elements.
  T* Take(int64_t size) { return std::exchange(memory_, memory_ + WholeLines(size)); }

  // Covers [0, count) with calls of body(begin, end, scratch), between which a run can stop. The
  // cuts are at multiples of `unit`, and the times are for so many.
  template <typename Body>
  void Loop(int64_t count, int64_t unit, double nanoseconds_each, int64_t scratch_size,
            Body body) const {
    const auto cover = [&](int64_t begin, int64_t end, T* scratch) {
      for (const auto [at, size] : Pieces(begin, end, nanoseconds_each)) {
        body(at * unit, std::min(count, (at + size) * unit), scratch);
      }
    };
    // Both fit 32 bits, in which division is quicker.
    const int64_t units = static_cast<uint32_t>(count + unit - 1) / static_cast<uint32_t>(unit);
    if (!threads_) return cover(0, units, memory_);
    threads_->ParallelFor(units, nanoseconds_each, [&](int64_t begin, int64_t end) {
      cover(begin, end, static_cast<T*>(ThreadScratch(scratch_size * sizeof(T))));
    });
  }

 private:
  T* memory_;
  const KernelContext* threads_;
};

// Shares calls of a transform among the threads or, if they are few or large, the work within each.
// Both ways give the same bits.
template <typename T>
class FftSchedule {
 public:
  FftSchedule(const FftCost& cost, int64_t calls) : cost_(cost), calls_(calls) {
    // A thread keeps its scratch memory, and more than this would not stay in its cache anyway.
    constexpr int64_t kMaxThreadBytes = 2 << 20;
    // A shorter call gains less from a second core than moving its data there costs.
    constexpr double kLongNanoseconds = 20000;
    is_shared_within_ = cost.work_size * int64_t{sizeof(T)} > kMaxThreadBytes ||
                        (calls == 1 && cost.nanoseconds > kLongNanoseconds);
  }

  int64_t scratch_size() const { return is_shared_within_ ? cost_.work_size : 0; }
  double flops() const {
    return simd::Core().flops_per_nanosecond * cost_.nanoseconds * static_cast<double>(calls_);
  }

  // Calls body(call, work) for each call. `scratch` has scratch_size() elements.
  void Run(const KernelContext& c, T* scratch,
           absl::FunctionRef<void(int64_t, FftWork<T>)> body) const {
    if (is_shared_within_) {
      for (int64_t call = 0; call < calls_; ++call) body(call, FftWork<T>(scratch, &c));
      return;
    }
    c.ParallelFor(calls_, cost_.nanoseconds, [&](int64_t begin, int64_t end) {
      const FftWork<T> work(static_cast<T*>(ThreadScratch(cost_.work_size * sizeof(T))));
      for (const int64_t call : Watched(begin, end, cost_.nanoseconds)) body(call, work);
    });
  }

 private:
  FftCost cost_;
  int64_t calls_;
  bool is_shared_within_;
};

// Zeros that start on a cache line, and count against the memory limit.
template <typename T>
class FftTable {
 public:
  explicit FftTable(int64_t size) : memory_(WatchedZeros<CountedVector<T>>(size + 16)) {
    data_ = memory_.data() + -reinterpret_cast<uintptr_t>(memory_.data()) % 64 / sizeof(T);
  }
  FftTable(const FftTable&) = delete;

  T* data() const { return data_; }
  void Set(int64_t i, std::complex<double> value) {
    data_[2 * i] = static_cast<T>(value.real());
    data_[2 * i + 1] = static_cast<T>(value.imag());
  }

 private:
  CountedVector<T> memory_;
  T* data_;
};

}  // namespace runnel::internal
