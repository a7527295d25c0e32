// ParseNpy, and SerializeNpy on what it gives.

#include <utility>

#include "runnel/io/npy/npy.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/fuzz/samples.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

Seeds NpySeeds() {
  Seeds seeds;
  for (const Tensor& tensor : SampleTensors()) seeds.push_back(SerializeNpy(tensor).value());
  return seeds;
}

// The header's length, its type and shape, and the size of the data must all agree, which changes
// to bytes seldom bring about.
std::string WithNewHeader(std::string data, Mutator& mutator) {
  constexpr const char* kOrders[] = {"<", ">", "|", "=", ""};
  constexpr const char* kKinds[] = {"b", "i", "u", "f", "c", "S", "U"};
  constexpr int kSizes[] = {0, 1, 2, 3, 4, 8, 16};
  const std::string kind = mutator.Pick(kKinds);
  const int size = mutator.Pick(kSizes);
  uint64_t bytes = size * (kind == "U" ? 4 : 1);
  std::string shape;
  for (int rank = mutator.Below(5); rank > 0; --rank) {
    const int64_t extent = mutator.OneIn(8) ? mutator.Integer(0) : mutator.Below(4);
    shape += Text(extent, ",");
    bytes *= extent;
  }
  if (bytes <= kMaxInputBytes) data.resize(bytes);
  std::string header = Text("{'descr': '", mutator.Pick(kOrders), kind, size, "', ");
  header +=
      Text("'fortran_order': ", mutator.OneIn(2) ? "True" : "False", ", 'shape': (", shape, ")}");
  if (mutator.OneIn(4)) header = mutator.Bytes(std::move(header));
  const char version = static_cast<char>(1 + mutator.Below(3));
  const size_t length = header.size();
  return std::string("\x93NUMPY") + version + '\0' +
         std::string(reinterpret_cast<const char*>(&length), version == 1 ? 2 : 4) + header + data;
}

std::string MutateNpy(std::string input, Mutator& mutator) {
  if (!mutator.OneIn(4)) return mutator.Bytes(std::move(input));
  return WithNewHeader(input.substr(input.find('}') + 1), mutator);
}

absl::Status ReadNpy(absl::string_view input) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor, ParseNpy(input));
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, SerializeNpy(tensor));
  const absl::StatusOr<Tensor> again = ParseNpy(bytes);
  Require(again.ok() ? internal::SameBits(*again, tensor)
                     : absl::IsResourceExhausted(again.status()));
  return absl::OkStatus();
}

}  // namespace

Target NpyTarget() { return {"npy", NpySeeds, MutateNpy, ReadNpy}; }

}  // namespace runnel::fuzz
