// A parser as a fuzzer sees it. scripts/fuzz runs the targets under libFuzzer.
#pragma once

#include <source_location>
#include <string>
#include <vector>

#include "runnel/base/status.h"
#include "runnel/tests/fuzz/mutator.h"

namespace runnel::fuzz {

using internal::Text;
using Seeds = std::vector<std::string>;

// Of an input that a target may be given.
inline constexpr size_t kMaxInputBytes = 16 << 10;

struct Target {
  // Gives the parser's verdict on any bytes. Throws if a property that must hold does not.
  absl::Status Run(absl::string_view input) const;

  const char* name;
  // Made by Runnel's own writers, or recorded from TensorFlow.
  Seeds (*seeds)();
  // Knows enough of the format to get past its framing.
  std::string (*mutate)(std::string input, Mutator& mutator);
  absl::Status (*parse)(absl::string_view input);
  // The parser runs under this budget. 0: it sets its own.
  size_t memory_limit = 1 << 20;
};

Target CheckpointTarget();
Target ExampleTarget();
Target GraphTarget();
Target MetaGraphTarget();
Target NpyTarget();
Target RecordTarget();
Target SlicedFileTarget();
Target TensorProtoTarget();
Target TfLiteTarget();
Target WavTarget();
std::vector<Target> AllTargets();

// These throw std::logic_error, with the caller's line.
void Require(bool holds, std::source_location where = std::source_location::current());
void RequireOk(const absl::Status& status,
               std::source_location where = std::source_location::current());
// INTERNAL stands for a fault in Runnel, so no input may bring it about. Gives `status`.
absl::Status RequireNotInternal(const absl::Status& status,
                                std::source_location where = std::source_location::current());

}  // namespace runnel::fuzz
