#include "runnel/ops/sequences/best_few.h"

#include <algorithm>
#include <limits>

#include "runnel/base/watched_algorithms.h"

namespace runnel::internal {
namespace {

constexpr auto kBetter = [](const BestFew::Entry& a, const BestFew::Entry& b) {
  return a.score > b.score;
};

}  // namespace

void BestFew::FindWorst() {
  std::iter_swap(entries_.begin(), std::max_element(entries_.begin(), entries_.end(), kBetter));
  order_ = Order::kWorstFirst;
}

void BestFew::ReplaceWorst(const Entry& entry) {
  Worst();
  entries_.front().score = -std::numeric_limits<double>::infinity();
  Offer(entry);
}

void BestFew::Offer(const Entry& entry) {
  if (order_ == Order::kHeap) {
    if (!kBetter(entry, entries_.front())) return;
    std::pop_heap(entries_.begin(), entries_.end(), kBetter);
    entries_.back() = entry;
    std::push_heap(entries_.begin(), entries_.end(), kBetter);
    return;
  }
  const bool overflows = is_full();
  WatchedPushBack(entries_, entry);
  if (!overflows) return;
  std::make_heap(entries_.begin(), entries_.end(), kBetter);
  std::pop_heap(entries_.begin(), entries_.end(), kBetter);
  entries_.pop_back();
  order_ = Order::kHeap;
}

void BestFew::Drain(CountedVector<Entry>& sorted) {
  sorted.swap(entries_);
  entries_.clear();
  WithWatchedOrder(std::ssize(sorted), kBetter, [&](auto better) {
    if (order_ == Order::kHeap) return std::sort_heap(sorted.begin(), sorted.end(), better);
    std::sort(sorted.begin(), sorted.end(), better);
  });
  order_ = Order::kNone;
}

}  // namespace runnel::internal
