// Fourier transforms against their definition, and WAV files.

#include <cmath>
#include <complex>
#include <numbers>
#include <string>
#include <vector>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

Tensor RandomComplex(int64_t length) {
  return *RunOp("Complex",
                {RandomTensor(DT_FLOAT, {length}, 1), RandomTensor(DT_FLOAT, {length}, 2)});
}

// Expects `bins` to begin the transform of `signal`. Of a long one, a few bins are tried.
void ExpectTransform(const Tensor& signal, const Tensor& bins) {
  const int64_t n = signal.NumElements();
  const complex64* x = signal.flat<complex64>().data();
  for (int64_t k = bins.NumElements() - 1; k >= 0; k -= n < 200 ? 1 : n / 5 + 1) {
    std::complex<double> sum;
    for (int64_t i = 0; i < n; ++i) {
      sum += std::complex<double>(x[i]) * std::polar(1.0, -2 * std::numbers::pi * (i * k % n) / n);
    }
    ASSERT_LT(std::abs(std::complex<double>(bins.flat<complex64>()(k)) - sum), 3e-6 * std::sqrt(n))
        << "bin " << k << " of " << n;
  }
}

// All the short ones; a prime and twice one; then, too long for the cache, a power of
// two, a product of small primes, and a prime.
std::vector<int> Lengths() {
  std::vector<int> lengths = {1009, 2018, 1 << 18, 3 * 5 * 7 * 11 * 64, 65537};
  for (int length = 1; length <= 50; ++length) lengths.push_back(length);
  return lengths;
}

TEST(Fft, MatchesTheDefinitionAndIsUndoneByItsInverse) {
  for (const int length : Lengths()) {
    const Tensor signal = RandomComplex(length);
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor bins, RunOp("FFT", {signal}));
    ExpectTransform(signal, bins);
    ExpectClose(RunOp("IFFT", {bins}), signal, 1e-5);
  }
}

TEST(Fft, ThreadsDoNotChangeTheBits) {
  TestGraph g;
  Endpoints fetches;
  for (const TensorShape& shape : {TensorShape{1, 30002}, {1, 61440}, {37, 400}, {128, 254}}) {
    const Endpoint lengths =
        g.Ints({static_cast<int>(shape.dim(0)), static_cast<int>(shape.dim(1))});
    const Endpoint bins = g.Add("RFFT2D", {g.Feed(shape), lengths});
    fetches.insert(fetches.end(), {g.Add("FFT", {bins}), g.Add("IRFFT2D", {bins, lengths})});
  }
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto one, g.Run(fetches, {.num_threads = 1}));
  for (size_t i = 0; i < one.size(); ++i) {
    for (const int threads : {2, 5}) {
      RUNNEL_ASSERT_OK_AND_ASSIGN(const auto many, g.Run({fetches[i]}, {.num_threads = threads}));
      ExpectEqual(many[0], one[i], Tolerance::kNone);
    }
  }
}

TEST(Fft, ANanSpoilsOnlyItsOwnRow) {
  for (const int length : {12, 15, 67}) {
    Tensor rows = RandomTensor(DT_FLOAT, {16, length}, 1);
    rows.flat<float>()(length) = NAN;
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor bins,
                                RunOp("RFFT", {rows, AsTensor<int32_t>({length})}));
    for (int i = 0; i < bins.NumElements(); ++i) {
      ASSERT_EQ(std::isnan(std::abs(bins.flat<complex64>()(i))), i / bins.dim_size(1) == 1) << i;
    }
  }
}

TEST(Rfft, MatchesTheDefinitionAndIsUndoneByItsInverse) {
  for (const int length : Lengths()) {
    const Tensor signal = RandomTensor(DT_FLOAT, {length}, 3);
    const Tensor fft_length = AsTensor<int32_t>({length});
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor bins, RunOp("RFFT", {signal, fft_length}));
    ExpectTransform(*RunOp("Complex", {signal, Tensor(0.f)}), bins);
    ExpectClose(RunOp("IRFFT", {bins, fft_length}), signal, 1e-5);
  }
}

TEST(Rfft, TakesEmptyInputAndRefusesBadLengths) {
  const auto rfft = [](const TensorShape& shape, int length) {
    return RunOp("RFFT", {Tensor(DT_FLOAT, shape), AsTensor<int32_t>({length})});
  };
  ExpectEqual(rfft({2, 0}, 4), Tensor(DT_COMPLEX64, {2, 3}));
  ExpectEqual(rfft({2, 4}, 0), Tensor(DT_COMPLEX64, {2, 0}));
  RUNNEL_EXPECT_ERROR(rfft({4}, -1), "fft_length", "got -1");
  RUNNEL_EXPECT_ERROR(rfft({}, 1), "input", "rank");
}

TEST(AudioSpectrogram, FindsATone) {
  Tensor tone(DT_FLOAT, {16, 1});
  FillFn<float>(&tone, [](int i) { return std::cos(2 * std::numbers::pi * i / 4); });
  ExpectClose(RunOp("AudioSpectrogram", {tone}, {{"window_size", 16}, {"stride", INT64_MAX}}),
              AsTensor<float>({0, 0, 0, 2, 4, 2, 0, 0, 0}, {1, 1, 9}), 1e-5);
  RUNNEL_EXPECT_ERROR(RunOp("AudioSpectrogram", {tone}, {{"window_size", 1}, {"stride", 1}}),
                      "window_size", "got 1");
  RUNNEL_EXPECT_ERROR(RunOp("AudioSpectrogram", {tone}, {{"window_size", 4}, {"stride", 0}}),
                      "stride", "got 0");
}

TEST(Mfcc, RefusesBandsThatTheSpectrogramLacks) {
  const Tensor powers(DT_FLOAT, {1, 1, 65});
  RUNNEL_EXPECT_ERROR(RunOp("Mfcc", {powers, Tensor(4000)}), "half the sample rate", "4000 Hz");
  RUNNEL_EXPECT_ERROR(RunOp("Mfcc", {powers, Tensor(0)}), "sample_rate", "got 0");
  RUNNEL_EXPECT_ERROR(RunOp("Mfcc", {powers, Tensor(8000)}, {{"dct_coefficient_count", 41}}),
                      "(40), got 41");
}

class WavTest : public testing::Test {
 protected:
  static absl::StatusOr<Tensor> Decode(const std::string& file) {
    return RunOp("DecodeWav", {Tensor(file)});
  }

  const Tensor audio_ = AsTensor<float>({-1, 0.5, 0, 0.25, -0.125, 0.75}, {3, 2});
  std::string file_ = RunOp("EncodeWav", {audio_, Tensor(8000)})->scalar<std::string>()();
};

TEST_F(WavTest, OtherChunksAreSkippedWithTheirPadding) {
  const std::string odd_chunk("LIST\3\0\0\0abc\0", 12);
  ExpectEqual(Decode(file_.insert(36, odd_chunk).insert(12, odd_chunk) + odd_chunk), audio_);
}

TEST_F(WavTest, AnExtensibleHeaderIsRead) {
  std::string extension(24, '\0');
  extension[8] = 1;  // PCM.
  file_.insert(36, extension).replace(20, 2, "\xfe\xff")[16] = 40;
  ExpectEqual(Decode(file_), audio_);
}

TEST_F(WavTest, EveryCutIsCalledTruncated) {
  for (size_t size = 0; size < file_.size(); ++size) {
    RUNNEL_EXPECT_ERROR(Decode(file_.substr(0, size)), "truncated", std::to_string(size));
  }
}

TEST_F(WavTest, OtherEncodingsAreNamed) {
  RUNNEL_EXPECT_ERROR(Decode(std::string(file_).replace(34, 1, "\x18")), "16-bit PCM", "24-bit");
  RUNNEL_EXPECT_ERROR(Decode(file_.replace(22, 1, 1, '\0')), "0 channels");
}

TEST_F(WavTest, LoudSamplesAreClippedAndNanIsSilent) {
  const Tensor wild = AsTensor<float>({-INFINITY, 7, NAN}, {3, 1});
  ExpectEqual(RunOp("DecodeWav", {*RunOp("EncodeWav", {wild, Tensor(8000)})}),
              AsTensor<float>({-1, 32767.f / 32768, 0}, {3, 1}));
}

}  // namespace
}  // namespace runnel::test
