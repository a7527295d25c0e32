// The ways in which a random op finds its stream.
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
  kVariable,    // Two inputs hold a variable with the counter and the key, and the algorithm.
  kEntropy,     // Each call has a new stream, which nothing can repeat.
};

// Adds the attrs or the inputs, and makes the op stateful if its stream moves on.
void DefineSeeding(OpBuilder& op, Seeding seeding);
int NumSeedingInputs(Seeding seeding);
// The end of a sentence that says where the numbers come from.
const char* SeedingDoc(Seeding seeding);

// DefineSeeding with the input `shape`, which follows a variable and comes before other seedings.
void DefineShapeAndSeeding(OpBuilder& op, absl::string_view shape_type, Seeding seeding);
inline int ShapeInput(Seeding seeding) { return seeding == Seeding::kVariable ? 2 : 0; }
inline int SeedingInput(Seeding seeding) { return seeding == Seeding::kVariable ? 0 : 1; }

// In these, `input` is the first that DefineSeeding added.
absl::Status CheckSeeding(ShapeContext& c, Seeding seeding, int input);

using StreamSource = std::function<Philox(const KernelContext&)>;
// With kAttrs, each call moves the node's stream on by `blocks`. Not for kVariable.
absl::StatusOr<StreamSource> SetUpStream(KernelSetup& s, Seeding seeding, int input,
                                         uint64_t blocks);

// The same for any seeding. A call fails if a variable does not hold a stream.
using FallibleStreamSource = std::function<absl::StatusOr<Philox>(const KernelContext&)>;
absl::StatusOr<FallibleStreamSource> SetUpFallibleStream(KernelSetup& s, Seeding seeding, int input,
                                                         uint64_t blocks);

// Gives the stream in the variable at `input`, and moves the variable on by `blocks`.
absl::StatusOr<Philox> TakeFromVariable(const KernelContext& c, int input, uint64_t blocks);

// TensorFlow's number for Philox.
inline constexpr int32_t kPhiloxAlgorithm = 1;
// TensorFlow sets this many blocks aside for each number that a call gives, whatever it uses.
inline constexpr uint64_t kBlocksPerResult = 256;

}  // namespace runnel::internal
