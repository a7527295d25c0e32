// WAV files of 16-bit PCM.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/signal/register.h"

namespace runnel::internal {
namespace {

constexpr uint32_t kPcm = 1;
constexpr uint32_t kExtensible = 0xfffe;  // The real encoding follows later in the chunk.
constexpr int64_t kSampleBytes = 2;
constexpr float kFullScale = 32768;
constexpr int64_t kHeaderBytes = 44;

uint32_t ReadNumber(absl::string_view bytes, size_t at, int size) {
  uint32_t value = 0;
  for (int i = 0; i < size; ++i) value |= uint32_t{static_cast<uint8_t>(bytes[at + i])} << 8 * i;
  return value;
}

void AppendNumber(std::string& bytes, int64_t value, int size) {
  for (int i = 0; i < size; ++i) bytes.push_back(static_cast<char>(value >> 8 * i));
}

struct Wav {
  int64_t channels;
  int32_t sample_rate;
  absl::string_view samples;
};

absl::StatusOr<Wav> ParseFormat(absl::string_view chunk) {
  if (chunk.size() < 16) {
    return InvalidArgument("a WAV's format chunk must have 16 bytes or more, got ", chunk.size());
  }
  uint32_t encoding = ReadNumber(chunk, 0, 2);
  if (encoding == kExtensible && chunk.size() >= 26) encoding = ReadNumber(chunk, 24, 2);
  const uint32_t channels = ReadNumber(chunk, 2, 2);
  const uint32_t rate = ReadNumber(chunk, 4, 4);
  const uint32_t frame_bytes = ReadNumber(chunk, 12, 2);
  const uint32_t bits = ReadNumber(chunk, 14, 2);
  if (encoding != kPcm || bits != 8 * kSampleBytes) {
    return InvalidArgument("a WAV must hold 16-bit PCM (encoding 1), got ", bits,
                           "-bit samples in encoding ", encoding);
  }
  if (channels == 0 || frame_bytes != channels * kSampleBytes ||
      rate > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("the WAV is damaged: it states ", channels, " channels in frames of ",
                           frame_bytes, " bytes, at ", rate, " Hz");
  }
  if (const uint32_t stated = ReadNumber(chunk, 8, 4); stated != rate * frame_bytes) {
    return InvalidArgument("the WAV is damaged: it states ", stated,
                           " bytes a second, but frames of ", frame_bytes, " bytes at ", rate,
                           " Hz");
  }
  return Wav{channels, static_cast<int32_t>(rate)};
}

absl::StatusOr<Wav> ParseWav(absl::string_view file) {
  const auto truncated = [&] {
    return InvalidArgument("the WAV is truncated: it ends after ", file.size(), " bytes");
  };
  if (!absl::StartsWith("RIFF", file.substr(0, 4)) ||
      (file.size() >= 12 && file.substr(8, 4) != "WAVE")) {
    return InvalidArgument("contents is not a WAV file: it begins \"",
                           absl::CHexEscape(file.substr(0, 16)), "\"");
  }
  std::optional<Wav> wav;
  bool has_samples = false;
  for (size_t at = 12; at + 8 <= file.size();) {
    const absl::string_view name = file.substr(at, 4);
    const size_t size = ReadNumber(file, at + 4, 4);
    const absl::string_view chunk = file.substr(at + 8, size);
    if (chunk.size() < size) break;
    if (name == "fmt " && !has_samples) {
      RUNNEL_ASSIGN_OR_RETURN(wav, ParseFormat(chunk));
    } else if (name == "data") {
      if (!wav) return InvalidArgument("the WAV is damaged: its samples come before its format");
      if (has_samples) return InvalidArgument("the WAV is damaged: it has two chunks of samples");
      if (size % (wav->channels * kSampleBytes) != 0) {
        return InvalidArgument("the WAV is damaged: its ", size,
                               " bytes of samples are no whole frames of ", wav->channels,
                               " channels");
      }
      wav->samples = chunk;
      has_samples = true;
    }
    at += 8 + size + size % 2;
    NoteWork(10);
  }
  if (!has_samples) return truncated();
  return *wav;
}

absl::Status DecodeWavShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "contents"));
  Dims sizes;
  for (const char* name : {"desired_samples", "desired_channels"}) {
    sizes.push_back(c.attr(name).Int());
    if (sizes.back() < kUnknownDim) {
      return InvalidArgument(name, " must be -1 or not negative, got ", sizes.back());
    }
  }
  c.set_output(0, sizes);
  c.set_output(1, PartialShape::Scalar());
  return absl::OkStatus();
}

absl::StatusOr<Kernel> DecodeWav(KernelSetup& s) {
  return [desired = s.output(0)](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Wav wav, ParseWav(*c.input<std::string>(0)));
    const int64_t stored = std::ssize(wav.samples) / (wav.channels * kSampleBytes);
    const int64_t frames = MergeDims(desired.dim(0), stored);
    const int64_t channels = MergeDims(desired.dim(1), wav.channels);
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {frames, channels}));
    *c.output<int32_t>(1) = wav.sample_rate;
    // Missing channels repeat the last one, and missing frames are silent.
    float* audio = c.output<float>(0);
    const int64_t given = std::min(frames, stored);
    for (const int64_t frame : Watched(given, 2.0 * channels)) {
      for (int64_t i = 0; i < channels; ++i) {
        const int64_t at = (frame * wav.channels + std::min(i, wav.channels - 1)) * kSampleBytes;
        *audio++ = static_cast<int16_t>(ReadNumber(wav.samples, at, kSampleBytes)) / kFullScale;
      }
    }
    WatchedFill(audio, (frames - given) * channels, 0.f);
    return absl::OkStatus();
  };
}

absl::Status EncodeWavShape(ShapeContext& c) {
  const PartialShape& audio = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRank(audio, 2, "audio"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "sample_rate"));
  constexpr int64_t kMaxChannels = std::numeric_limits<uint16_t>::max() / kSampleBytes;
  if (audio.dim(1) == 0 || audio.dim(1) > kMaxChannels) {
    return InvalidArgument("audio must have from 1 to ", kMaxChannels, " channels, got ", audio);
  }
  if (kHeaderBytes + audio.num_elements() * kSampleBytes > std::numeric_limits<uint32_t>::max()) {
    return InvalidArgument("a WAV holds less than 4 GiB, too little for audio of shape ", audio);
  }
  return ScalarShape(c);
}

absl::StatusOr<Kernel> EncodeWav(KernelSetup& s) {
  return [count = s.input(0).num_elements(), channels = s.input(0).dim(1)](KernelContext& c) {
    const int64_t rate = *c.input<int32_t>(1);
    if (rate <= 0) return InvalidArgument("sample_rate must be positive, got ", rate);
    const int64_t data_bytes = count * kSampleBytes;
    std::string& file = *c.output<std::string>();
    file.reserve(kHeaderBytes + data_bytes);
    file = "RIFF";
    AppendNumber(file, kHeaderBytes - 8 + data_bytes, 4);
    file += "WAVEfmt ";
    AppendNumber(file, 16, 4);
    AppendNumber(file, kPcm, 2);
    AppendNumber(file, channels, 2);
    AppendNumber(file, rate, 4);
    AppendNumber(file, rate * channels * kSampleBytes, 4);
    AppendNumber(file, channels * kSampleBytes, 2);
    AppendNumber(file, 8 * kSampleBytes, 2);
    file += "data";
    AppendNumber(file, data_bytes, 4);
    for (const int64_t i : Watched(count, 8)) {
      const float sample = c.input<float>(0)[i];
      const float level = std::clamp(sample * kFullScale, -kFullScale, kFullScale - 1);
      AppendNumber(file, std::isnan(level) ? 0 : std::lround(level), kSampleBytes);
    }
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterWavOps(OpRegistry& registry) {
  registry.Define("DecodeWav")
      .Doc("Decodes a WAV file of 16-bit PCM to [samples, channels], from -1 to 1.")
      .Input("contents: string")
      .Output("audio: float")
      .Output("sample_rate: int32")
      .Attr("desired_channels: int = -1")
      .Attr("desired_samples: int = -1")
      .Shape(DecodeWavShape)
      .Kernel(DecodeWav);
  registry.Define("EncodeWav")
      .Doc("Encodes [samples, channels], clipped from -1 to 1, as a WAV file of 16-bit PCM.")
      .Input("audio: float")
      .Input("sample_rate: int32")
      .Output("contents: string")
      .Shape(EncodeWavShape)
      .Kernel(EncodeWav);
}

}  // namespace runnel::internal
