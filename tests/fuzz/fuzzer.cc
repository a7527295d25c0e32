// libFuzzer's entry points, for the target that --target=NAME gives. With --seed-into=FOLDER it
// writes that target's seeds and ends. libFuzzer ignores flags that begin with two dashes.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "absl/strings/strip.h"
#include "runnel/base/files/file.h"
#include "runnel/tests/fuzz/target.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace runnel::fuzz {
namespace {

Target target;

absl::string_view Flag(absl::Span<char* const> arguments, absl::string_view prefix) {
  for (absl::string_view argument : arguments) {
    if (absl::ConsumePrefix(&argument, prefix)) return argument;
  }
  return "";
}

std::string MutateByLibFuzzer(std::string bytes) {
  constexpr size_t kMaxGrowth = 64;
  const size_t size = std::min(bytes.size(), kMaxInputBytes - kMaxGrowth);
  bytes.resize(size + kMaxGrowth);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const absl::Span<char* const> arguments(*argv, *argc);
  const absl::string_view name = Flag(arguments, "--target=");
  for (const Target& candidate : AllTargets()) {
    if (name.empty()) std::cout << candidate.name << "\n";
    if (name == candidate.name) target = candidate;
  }
  if (name.empty()) std::exit(0);
  if (!target.name) {
    std::cerr << "there is no target \"" << name << "\"; with no --target, all are listed\n";
    std::exit(2);
  }
  const absl::string_view folder = Flag(arguments, "--seed-into=");
  if (folder.empty()) return 0;
  int count = 0;
  for (const std::string& seed : target.seeds()) {
    RequireOk(WriteFile(Text(folder, "/seed-", count++), seed));
  }
  std::exit(0);
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Mutator mutator(seed, MutateByLibFuzzer);
  char* const bytes = reinterpret_cast<char*>(data);
  const std::string mutated = target.mutate(std::string(bytes, size), mutator);
  return mutated.size() <= max_size ? mutated.copy(bytes, max_size) : size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target.Run({reinterpret_cast<const char*>(data), size}).IgnoreError();
  return 0;
}

}  // namespace runnel::fuzz
