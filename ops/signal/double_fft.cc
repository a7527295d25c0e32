#include "runnel/ops/signal/double_fft.h"

#include <cmath>
#include <numbers>

#include "runnel/base/watched_algorithms.h"

namespace runnel::internal {
namespace {

using Bin = DoubleFft::Bin;

// The spectra of the even and of the odd samples are symmetric, so a bin of each gives a bin of the
// whole and its mirror image.
void Butterfly(Bin even, Bin odd, Bin root, Bin& bin, Bin& mirrored) {
  const Bin turned = odd * root[0] + Bin{odd[1], odd[0]} * (Bin{-1, 1} * root[1]);
  bin = even + turned;
  mirrored = (even - turned) * Bin{1, -1};
}

// Most steps are the shortest, so these are written out.
void Transform4(double a, double b, double c, double d, Bin* output) {
  output[0] = Bin{(a + c) + (b + d), 0};
  output[1] = Bin{a - c, d - b};
  output[2] = Bin{(a + c) - (b + d), 0};
}

void Transform8(const double* x, int64_t stride, Bin* output) {
  Bin even[3], odd[3];
  Transform4(x[0], x[2 * stride], x[4 * stride], x[6 * stride], even);
  Transform4(x[stride], x[3 * stride], x[5 * stride], x[7 * stride], odd);
  output[0] = even[0] + odd[0];
  output[2] = Bin{even[2][0], -odd[2][0]};
  output[4] = even[0] - odd[0];
  Butterfly(even[1], odd[1], Bin{1, -1} * (std::numbers::sqrt2 / 2), output[1], output[3]);
}

}  // namespace

DoubleFft::DoubleFft(int64_t length)
    : length_(length), roots_(WatchedZeros<CountedVector<Bin>>(length / 4 + 1)) {
  for (const int64_t k : Watched(length / 4 + 1, 40)) {
    const double angle = -2 * std::numbers::pi * k / length;
    roots_[k] = Bin{std::cos(angle), std::sin(angle)};
  }
}

void DoubleFft::Step(const double* input, int64_t length, int64_t stride, Bin* output,
                     Bin* work) const {
  if (length == 8) return Transform8(input, stride, output);
  if (length == 4) return Transform4(input[0], input[1], input[2], input[3], output);
  if (length == 2) {
    return Butterfly(Bin{input[0], 0}, Bin{input[1], 0}, Bin{1, 0}, output[0], output[1]);
  }
  const int64_t bins = length / 4 + 1;
  Bin* even = work;
  Bin* odd = work + bins;
  Step(input, length / 2, 2 * stride, even, odd + bins);
  Step(input + stride, length / 2, 2 * stride, odd, odd + bins);
  const Bin* roots = roots_.data();
  for (const int64_t k : Watched(bins)) {
    Butterfly(even[k], odd[k], roots[k * stride], output[k], output[length / 2 - k]);
  }
}

}  // namespace runnel::internal
