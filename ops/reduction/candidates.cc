#include "runnel/ops/reduction/candidates.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runnel/base/watched_algorithms.h"

namespace runnel::internal {
namespace {

// Up to this many, clearing and summing the counts of a radix sort costs more than comparing.
constexpr int64_t kFew = 32;
// The counts of a digit, and the places that it writes to next, stay in L1.
constexpr int kMaxDigitBits = 11;

// Counts how many belong before each. Unlike a sort that compares and branches, it never
// mispredicts.
void SortFew(Candidate* candidates, int64_t count, Candidate* spare) {
  std::copy_n(candidates, count, spare);
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t key = spare[i].key;
    int64_t place = 0;
    for (int64_t j = 0; j < i; ++j) place += spare[j].key <= key;
    for (int64_t j = i + 1; j < count; ++j) place += spare[j].key < key;
    candidates[place] = spare[i];
  }
}

// A stable counting sort by so many bits of the keys, from bit `shift` up.
[[gnu::noinline]] void SortByDigit(const Candidate* from, int64_t count, int shift, int bits,
                                   Candidate* to) {
  int64_t places[1 << kMaxDigitBits];
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  std::fill_n(places, mask + 1, 0);
  for (const int64_t i : Watched(count)) ++places[from[i].key >> shift & mask];
  std::exclusive_scan(places, places + mask + 1, places, int64_t{0});
  for (const int64_t i : Watched(count)) to[places[from[i].key >> shift & mask]++] = from[i];
}

}  // namespace

// A radix sort by just enough of the highest bits that vary to tell most keys apart. The few runs
// that agree in those are then sorted in the same way.
void SortCandidates(Candidate* candidates, int64_t count, Candidate* spare) {
  if (count <= kFew) return SortFew(candidates, count, spare);
  uint64_t varying = 0;
  for (const int64_t i : Watched(count)) varying |= candidates[i].key ^ candidates[0].key;
  if (varying == 0) return;
  const int top = std::bit_width(varying);
  const int bottom = std::countr_zero(varying);
  const int count_bits = std::bit_width(static_cast<uint64_t>(count));
  // The sign and the exponent of a float, or of a double, tell little apart.
  const int wanted = std::min(top - bottom, count_bits + (top - bottom > 32 ? 12 : 9));
  const int digit_limit = std::min(kMaxDigitBits, count_bits + 1);
  const int passes = (wanted + digit_limit - 1) / digit_limit;
  const int digit_bits = (wanted + passes - 1) / passes;
  const int low = std::max(bottom, top - passes * digit_bits);

  Candidate* from = candidates;
  Candidate* to = spare;
  for (int shift = low; shift < top; shift += digit_bits) {
    SortByDigit(from, count, shift, digit_bits, to);
    std::swap(from, to);
  }
  if (from != candidates) WatchedCopy(from, count, candidates);
  if (low == bottom) return;
  int64_t first = 0;
  for (const int64_t i : Watched(1, count + 1, kStepNanoseconds)) {
    if (i < count && (candidates[i].key ^ candidates[i - 1].key) >> low == 0) continue;
    if (i - first > 1) SortCandidates(candidates + first, i - first, spare);
    first = i;
  }
}

}  // namespace runnel::internal
