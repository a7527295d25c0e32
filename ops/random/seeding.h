// The three ways in which a random op finds its stream.
#pragma once

#include <functional>

#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/random/philox.h"

namespace runnel::internal {

using simd::Philox;

enum class Seeding {
  kAttrs,       // The node has a stream, which moves on with each call. Seeds of 0 mean any seeds.
  kSeedInput,   // An input holds two seeds.
  kKeyCounter,  // Three inputs hold the key, the counter and the algorithm.
};

// Adds the attrs or the inputs, and for kAttrs makes the op stateful.
void DefineSeeding(OpBuilder& op, Seeding seeding);
int NumSeedingInputs(Seeding seeding);

// In these two, `input` is the first that DefineSeeding added.
absl::Status CheckSeeding(ShapeContext& c, Seeding seeding, int input);

using StreamSource = std::function<Philox(const KernelContext&)>;
// With kAttrs, each call moves the node's stream on by `blocks`.
absl::StatusOr<StreamSource> SetUpStream(KernelSetup& s, Seeding seeding, int input,
                                         uint64_t blocks);

// TensorFlow's number for Philox.
inline constexpr int32_t kPhiloxAlgorithm = 1;
// TensorFlow sets this many blocks aside for each number that a call gives, whatever it uses.
inline constexpr uint64_t kBlocksPerResult = 256;

}  // namespace runnel::internal
