// DecodeWav, and EncodeWav on what it gives.

#include <algorithm>
#include <utility>

#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/fuzz/prepared_op.h"
#include "runnel/tests/fuzz/samples.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

constexpr int kDesiredFrames = 5;
constexpr int kDesiredChannels = 3;

absl::StatusOr<std::vector<Tensor>> Encode(const Tensor& audio, const Tensor& rate) {
  static const auto* const op = new PreparedOp("EncodeWav", 2, {Tensor(0.f), Tensor(0)});
  return op->Run({audio, rate});
}

Seeds WavSeeds() {
  Seeds seeds = RecordedStrings("audio", "DecodeWav");
  for (const TensorShape& shape : {TensorShape{0, 1}, TensorShape{9, 1}, TensorShape{3, 4}}) {
    const Tensor file = Encode(Tensor(DT_FLOAT, shape), Tensor(16000)).value()[0];
    seeds.push_back(file.scalar<std::string>()());
  }
  return seeds;
}

absl::Status ParseWav(absl::string_view input) {
  static const auto* const whole = new PreparedOp("DecodeWav", 1, {Tensor("")});
  static const auto* const fitted =
      new PreparedOp("DecodeWav", 1, {Tensor("")},
                     {{"desired_samples", kDesiredFrames}, {"desired_channels", kDesiredChannels}});
  const Tensor file{std::string(input)};
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> decoded, whole->Run({file}));
  const auto audio = decoded[0].matrix<float>();
  Require(2 * audio.size() <= std::ssize(input));

  const Tensor part = fitted->Run({file}).value()[0];
  for (int frame = 0; frame < kDesiredFrames; ++frame) {
    for (int64_t i = 0; i < kDesiredChannels; ++i) {
      const int64_t channel = std::min(i, audio.dimension(1) - 1);
      Require(part.matrix<float>()(frame, i) ==
              (frame < audio.dimension(0) ? audio(frame, channel) : 0));
    }
  }

  if (decoded[1].scalar<int32_t>()() == 0) return absl::OkStatus();
  const std::vector<Tensor> again = whole->Run(Encode(decoded[0], decoded[1]).value()).value();
  Require(std::ranges::equal(again, decoded, internal::SameBits));
  return absl::OkStatus();
}

}  // namespace

Target WavTarget() {
  return {"wav", WavSeeds,
          [](std::string input, Mutator& mutator) { return mutator.Bytes(std::move(input)); },
          ParseWav};
}

}  // namespace runnel::fuzz
