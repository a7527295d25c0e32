#include "runnel/simd/fourier/bundle_fft.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/fourier/unit_roots.h"

namespace runnel::internal::simd {
namespace {

// The odd prime factors, and then the twos in as few stages as can be, evenly. The last stage has
// no twiddle factors, which saves most where its radix is large.
std::vector<int> Radices(int64_t length, int largest_even_radix) {
  if (length == 1) return {1};
  const size_t twos = std::countr_zero(static_cast<uint64_t>(length));
  std::vector<int> radices;
  length >>= twos;
  for (int p = 3; length > 1; p += 2) {
    for (; length % p == 0; length /= p) radices.push_back(p);
  }
  const size_t stages = CeilDiv(twos, std::countr_zero(static_cast<unsigned>(largest_even_radix)));
  for (size_t i = stages; i-- > 0;)
    radices.push_back(1 << IndexRange{0, twos}.Part(i, stages).size());
  return radices;
}

// Addresses 4 KB apart share a set of the first-level cache, and stores that overflow one set take
// four times as long. So columns whose step is a large power of two are collected in a strip, and
// then written several cache lines at a time.
int64_t StripBytes(int64_t length, int64_t step_bytes) {
  constexpr int64_t kWayBytes = 4096, kLineBytes = 64, kMaxLinesInSet = 16;
  constexpr int64_t kMinBytes = 256, kMaxBytes = 512, kStripBytes = 512 << 10, kMaxLength = 8192;
  const int64_t alignment = std::gcd(step_bytes, kWayBytes);
  if (step_bytes == 0 || alignment < 8 * kLineBytes || length > kMaxLength ||
      length * alignment <= kMaxLinesInSet * kWayBytes) {
    return 0;
  }
  return length * kMaxBytes <= kStripBytes ? kMaxBytes : kMinBytes;
}

template <typename T>
Twiddle<T> TwiddleOf(std::complex<double> root) {
  const auto cosine = static_cast<T>(root.real()), sine = static_cast<T>(root.imag());
  return {{cosine, cosine}, {-sine, sine}};
}

}  // namespace

bool HasSmallFactors(int64_t length) {
  for (int p = 2; p <= kMaxRadix && length > 1; ++p) {
    while (length % p == 0) length /= p;
  }
  return length == 1;
}

template <typename T>
BundleFft<T>::BundleFft(int64_t length, bool is_inverse, T scale, int64_t column_step)
    : loops_(FourierLoops<T>::Get()),
      length_(length),
      strip_(StripBytes(length, column_step * sizeof(T)) / (2 * sizeof(T))) {
  const std::vector<int> radices = Radices(length, loops_.largest_even_radix);
  size_t size = length;
  for (const int radix : radices) size += radix;
  twiddles_.reserve(size);  // The stages point into it.
  const UnitRoots roots(length, is_inverse);
  int64_t span = 1;
  for (const int radix : radices) {
    const int64_t groups = length / span / radix;
    const T factor = groups == 1 ? scale : 1;
    stages_.push_back({radix, groups, span, twiddles_.data() + twiddles_.size(), {factor, factor}});
    for (int k = 0; k < radix; ++k) {
      twiddles_.push_back(TwiddleOf<T>(UnitRoot(k, radix, is_inverse)));
    }
    for (int64_t group = 0; group < groups; ++group) {
      for (int k = 1; k < radix; ++k) twiddles_.push_back(TwiddleOf<T>(roots[group * k * span]));
    }
    span *= radix;
  }
}

template <typename T>
void BundleFft<T>::RunByStrips(Lines<const T> from, Lines<T> to, int64_t count, T* work) const {
  const auto strip = Lines<T>::Columns(work + 4 * length_ * loops_.lanes, strip_step());
  for (int64_t first = 0; first < count; first += strip_) {
    const int64_t columns = std::min(strip_, count - first);
    loops_.transform(stages_, from.From(first), strip, columns, nullptr, work);
    for (int64_t k = 0; k < length_; ++k) {
      std::copy_n(strip.data + k * strip.point_step, 2 * columns,
                  to.line(first) + k * to.point_step);
    }
  }
}

template <typename T>
double BundleFft<T>::Nanoseconds(int64_t length, int sides_in_rows) {
  // An addition and a multiplication can start together, so a vector instruction takes the time of
  // eight of the sixteen operations of a fused multiply-add.
  const double instruction_nanoseconds = 8 / Core().flops_per_nanosecond;
  // In instructions: to call a loop and fill its pipeline; to transpose a point; to read, turn and
  // write one; and to fetch one from the second-level cache, once two bundles overflow the first.
  constexpr double kCall = 40, kTranspose = 6, kVisit = 5, kFetch = 4;
  constexpr int64_t kFirstCacheBytes = 32 << 10;
  const FourierLoops<T>& loops = FourierLoops<T>::Get();
  const bool fits = 4 * length * loops.lanes * int64_t{sizeof(T)} <= kFirstCacheBytes;
  const auto loop = [&](double each) { return kCall + length * (each + (fits ? 0 : kFetch)); };
  double instructions = sides_in_rows * loop(kTranspose);
  for (const unsigned radix : Radices(length, loops.largest_even_radix)) {
    const double butterfly = radix % 2 == 0 ? 1.4 * std::countr_zero(radix)
                             : radix <= 7   ? 0.8 * radix
                                            : 2.0 * radix;
    instructions += loop(kVisit + butterfly);
  }
  return instructions * instruction_nanoseconds;
}

template class BundleFft<float>;
template class BundleFft<double>;

}  // namespace runnel::internal::simd
