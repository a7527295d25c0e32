#include <cmath>
#include <complex>
#include <numbers>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/run_op.h"

namespace runnel::test {
namespace {

using std::numbers::pi;

// The quiet bins of a pure tone lie below a float's rounding of the loud one.
TEST(AudioSpectrogram, GivesEvenTheQuietestBinToAFloatsPrecision) {
  for (const int window : {2, 3, 8, 13, 400, 512}) {
    Tensor tone(DT_FLOAT, {window, 1});
    for (int i = 0; i < window; ++i)
      tone.flat<float>()(i) = static_cast<float>(std::sin(0.3 * i + 1));
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor bins, RunOp("AudioSpectrogram", {tone},
                                                         {{"window_size", window}, {"stride", 1}}));
    const int64_t length = 2 * (bins.NumElements() - 1);
    for (int k = 0; k < bins.NumElements(); ++k) {
      std::complex<double> sum;
      for (int i = 0; i < window; ++i) {
        const double sample = tone.flat<float>()(i) * (0.5 - 0.5 * std::cos(2 * pi * i / window));
        sum += sample * std::polar(1.0, -2 * pi * static_cast<double>(k * i % length) / length);
      }
      ASSERT_NEAR(bins.flat<float>()(k), std::abs(sum), 2e-7 * std::abs(sum) + 1e-12)
          << window << " " << k;
    }
  }
}

}  // namespace
}  // namespace runnel::test
