// Spectrograms, and mel-frequency cepstral coefficients.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/signal/fft.h"
#include "runnel/ops/signal/register.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/fourier/magnitudes.h"

namespace runnel::internal {
namespace {

using std::numbers::pi;

// Speech uses a few dozen. The table of cosines grows with the square.
constexpr int64_t kMaxMelBands = 4096;

int64_t PaddedLength(int64_t window) { return std::bit_ceil(static_cast<uint64_t>(window)); }

absl::Status SpectrogramShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 2, "input"));
  const int64_t window = c.attr("window_size").Int();
  const int64_t stride = c.attr("stride").Int();
  if (window < 2 || window > kMaxFftLength) {
    return InvalidArgument("window_size must be from 2 to ", kMaxFftLength, ", got ", window);
  }
  if (stride < 1) return InvalidArgument("stride must be positive, got ", stride);
  const int64_t samples = c.input(0).dim(0);
  const int64_t frames = samples == kUnknownDim ? kUnknownDim
                         : samples < window     ? 0
                                                : 1 + (samples - window) / stride;
  c.set_output(0, {c.input(0).dim(1), frames, PaddedLength(window) / 2 + 1});
  return absl::OkStatus();
}

// It computes in double. In float, rounding a loud bin drowns the quiet ones, whose logarithms a
// model then reads.
class SpectrogramKernel {
 public:
  explicit SpectrogramKernel(KernelSetup& s)
      : channels_(s.output(0).dim(0)),
        frames_(s.output(0).dim(1)),
        bins_(s.output(0).dim(2)),
        stride_(s.attr("stride").Int()),
        is_squared_(s.attr("magnitude_squared").Bool()),
        window_(WatchedZeros<CountedVector<double>>(s.attr("window_size").Int())),
        length_(PaddedLength(std::ssize(window_))),
        step_(WholeLines(2 * bins_)),
        fft_(RealFft<double>({length_, channels_ * frames_})),
        group_(fft_->cost().lines),
        schedule_({group_, 2 * group_ * step_ + fft_->cost().work_size,
                   fft_->cost().nanoseconds + 0.5 * static_cast<double>(group_ * length_)},
                  simd::CeilDiv(channels_ * frames_, group_)) {
    // The periodic Hann window.
    for (const int64_t i : Watched(window_.size())) {
      window_[i] = 0.5 - 0.5 * std::cos(2 * pi * i / window_.size());
    }
    s.set_flops(schedule_.flops());
    s.ReserveScratch(schedule_.scratch_size() * sizeof(double));
  }

  void operator()(KernelContext& c) const {
    schedule_.Run(c, c.scratch<double>(), [&](int64_t call, FftWork<double> work) {
      const int64_t first = call * group_, count = std::min(group_, channels_ * frames_ - first);
      const auto frames = simd::Lines<double>::Rows(work.Take(count * step_), step_);
      const auto spectra = simd::Lines<double>::Rows(work.Take(count * step_), step_);
      for (int64_t i = 0; i < count; ++i) CutFrame(c.input<float>(0), first + i, frames.line(i));
      fft_->Run(frames, spectra, count, work);
      for (int64_t i = 0; i < count; ++i) {
        for (const auto [at, size] : Pieces(bins_)) {
          simd::Powers(spectra.line(i) + 2 * at, size, !is_squared_,
                       c.output<float>() + (first + i) * bins_ + at);
        }
      }
    });
  }

 private:
  void CutFrame(const float* input, int64_t row, double* frame) const {
    const float* samples = input + row % frames_ * stride_ * channels_ + row / frames_;
    for (const int64_t i : Watched(window_.size())) frame[i] = samples[i * channels_] * window_[i];
    WriteZeros(frame + window_.size(), length_ - std::ssize(window_));
  }

  int64_t channels_;
  int64_t frames_;
  int64_t bins_;
  int64_t stride_;
  bool is_squared_;
  CountedVector<double> window_;
  int64_t length_;
  int64_t step_;  // Between the frames, or the spectra, that are transformed together.
  std::unique_ptr<const Fft<double>> fft_;
  int64_t group_;
  FftSchedule<double> schedule_;
};

absl::Status MfccShape(ShapeContext& c) {
  const PartialShape& spectrogram = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRank(spectrogram, 3, "spectrogram"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "sample_rate"));
  if (spectrogram.dim(2) == 0 || spectrogram.dim(2) == 1) {
    return InvalidArgument("spectrogram must have 2 bins or more, got ", spectrogram);
  }
  const int64_t bands = c.attr("filterbank_channel_count").Int();
  const int64_t coefficients = c.attr("dct_coefficient_count").Int();
  if (bands < 1 || bands > kMaxMelBands) {
    return InvalidArgument("filterbank_channel_count must be from 1 to ", kMaxMelBands, ", got ",
                           bands);
  }
  if (coefficients < 1 || coefficients > bands) {
    return InvalidArgument("dct_coefficient_count must be from 1 to filterbank_channel_count (",
                           bands, "), got ", coefficients);
  }
  const float lower = c.attr("lower_frequency_limit").Float();
  const float upper = c.attr("upper_frequency_limit").Float();
  if (!(lower >= 0 && lower < upper)) {
    return InvalidArgument("the frequency limits must have 0 <= lower < upper, got ", lower,
                           " and ", upper);
  }
  if (const std::optional<int64_t> rate = c.input_int(1); rate && *rate <= 0) {
    return InvalidArgument("sample_rate must be positive, got ", *rate);
  }
  c.set_output(0, {spectrogram.dim(0), spectrogram.dim(1), coefficients});
  return absl::OkStatus();
}

double Mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

// Triangular bands, evenly spaced in mels, each reaching from the peak before it to the peak after.
// So a bin is shared between two bands. Counted from 1, with a band 0 and a band past the last
// that are dropped, those are `band` and `band + 1`.
struct BinShare {
  int64_t bin;
  int64_t band;
  double weight;  // The share of `band`.
};

absl::StatusOr<CountedVector<BinShare>> MelShares(const KernelSetup& s) {
  const int64_t bins = s.input(0).dim(2);
  const int64_t bands = s.attr("filterbank_channel_count").Int();
  const double lower = s.attr("lower_frequency_limit").Float();
  const double upper = s.attr("upper_frequency_limit").Float();
  const int64_t rate = s.ints(1)[0];
  const double bin_hertz = 0.5 * rate / (bins - 1);
  if (upper / bin_hertz >= bins) {
    return InvalidArgument("upper_frequency_limit must not be above half the sample rate, got ",
                           upper, " at ", rate, " Hz");
  }
  const double spacing = (Mel(upper) - Mel(lower)) / (bands + 1);
  const auto peak = [&, start = Mel(lower)](int64_t band) { return start + spacing * band; };
  CountedVector<BinShare> shares;
  // The bins are TensorFlow's: from the one after that nearest to the lower limit.
  const auto first = static_cast<int64_t>(1.5 + lower / bin_hertz);
  const auto last = static_cast<int64_t>(upper / bin_hertz);
  shares.reserve(std::max<int64_t>(0, last - first + 1));
  for (int64_t bin = first, band = 0; bin <= last; ++bin) {
    NoteWork(20);
    const double mel = Mel(bin * bin_hertz);
    while (band < bands && peak(band + 1) < mel) ++band;
    shares.push_back({bin, band, (peak(band + 1) - mel) / spacing});
  }
  return shares;
}

struct MfccKernel {
  void operator()(KernelContext& c) const {
    c.ParallelFor(rows, nanoseconds(), [&](int64_t begin, int64_t end) {
      CountedVector<double> energies(bands + 2);
      for (int64_t row = begin; row < end; ++row) {
        Transform(c.input<float>(0) + row * bins, energies, c.output<float>() + row * coefficients);
      }
    });
  }

  double nanoseconds() const { return 3.0 * shares.size() + 10 * bands + cosines.size(); }

  void Transform(const float* powers, CountedVector<double>& energies, float* output) const {
    constexpr double kSilence = 1e-12;  // Keeps the logarithm finite.
    std::fill(energies.begin(), energies.end(), 0);
    for (const int64_t i : Watched(shares.size())) {
      const BinShare& share = shares[i];
      const double magnitude = std::sqrt(double{powers[share.bin]});
      const double part = magnitude * share.weight;
      energies[share.band] += part;
      energies[share.band + 1] += magnitude - part;
    }
    double* levels = energies.data() + 1;
    for (int64_t j = 0; j < bands; ++j) levels[j] = std::log(std::max(levels[j], kSilence));
    for (const int64_t i : Watched(coefficients, 1.0 * bands)) {
      double sum = 0;
      for (int64_t j = 0; j < bands; ++j) sum += cosines[i * bands + j] * levels[j];
      output[i] = static_cast<float>(sum);
    }
  }

  int64_t rows;
  int64_t bins;
  int64_t bands;
  int64_t coefficients;
  CountedVector<BinShare> shares;
  CountedVector<double> cosines;  // The DCT-II, [coefficients, bands].
};

absl::StatusOr<Kernel> Mfcc(KernelSetup& s) {
  const int64_t bands = s.attr("filterbank_channel_count").Int();
  MfccKernel kernel = {s.input(0).Count(0, 2), s.input(0).dim(2), bands, s.output(0).dim(2)};
  RUNNEL_ASSIGN_OR_RETURN(kernel.shares, MelShares(s));
  kernel.cosines.reserve(kernel.coefficients * bands);
  for (const int64_t i : Watched(kernel.coefficients, 20.0 * bands)) {
    for (int64_t j = 0; j < bands; ++j) {
      kernel.cosines.push_back(std::sqrt(2.0 / bands) * std::cos(i * pi / bands * (j + 0.5)));
    }
  }
  s.set_flops(4 * kernel.nanoseconds() * kernel.rows);
  return kernel;
}

}  // namespace

void RegisterSpeechFeatureOps(OpRegistry& registry) {
  registry.Define("AudioSpectrogram")
      .Doc(
          "Turns [samples, channels] into the magnitudes [channels, frames, bins] of Hann windows.")
      .Input("input: float")
      .Output("spectrogram: float")
      .Attr("window_size: int")
      .Attr("stride: int")
      .Attr("magnitude_squared: bool = false")
      .Shape(SpectrogramShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return SpectrogramKernel(s); });
  registry.Define("Mfcc")
      .Doc("Gives the mel-frequency cepstral coefficients of a spectrogram of squared magnitudes.")
      .Input("spectrogram: float")
      .Parameter("sample_rate: int32")
      .Output("output: float")
      .Attr("upper_frequency_limit: float = 4000")
      .Attr("lower_frequency_limit: float = 20")
      .Attr("filterbank_channel_count: int = 40")
      .Attr("dct_coefficient_count: int = 13")
      .Shape(MfccShape)
      .Kernel(Mfcc);
}

}  // namespace runnel::internal
