// The few entries with the highest scores, of many that are offered.
#pragma once

#include <cstdint>

#include "runnel/ops/kernel/counted_memory.h"

namespace runnel::internal {

// Which of equal scores stays, and in what order, decides a beam search's result. So this makes the
// same moves as TensorFlow's: it is a plain list until it overflows, and a heap from then on.
class BestFew {
 public:
  struct Entry {
    double score;
    int64_t id;
  };

  explicit BestFew(int64_t limit) : limit_(limit) {}

  bool is_full() const { return std::ssize(entries_) == limit_; }
  // In no order.
  const CountedVector<Entry>& entries() const { return entries_; }

  // These two need a full set.
  const Entry& Worst() {
    if (order_ == Order::kNone) FindWorst();
    return entries_.front();
  }
  void ReplaceWorst(const Entry& entry);

  // In a full set it takes the place of the worst entry, if it is better.
  void Offer(const Entry& entry);
  // Moves all entries to `sorted`, with the best first.
  void Drain(CountedVector<Entry>& sorted);

 private:
  enum class Order : uint8_t { kNone, kWorstFirst, kHeap };

  void FindWorst();

  int64_t limit_;
  Order order_ = Order::kNone;
  CountedVector<Entry> entries_;
};

}  // namespace runnel::internal
