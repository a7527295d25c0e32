// CheckNumerics.

#include <cstring>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

struct Finding {
  int64_t position = -1;
  bool is_nan = false;
};

// Finds the first element whose exponent is all ones, as in `kInfinity`.
template <typename Word, Word kInfinity>
Finding FindNonFinite(const char* elements, int64_t size) {
  const auto word_at = [elements](int64_t i) {
    Word word;
    std::memcpy(&word, elements + i * sizeof(word), sizeof(word));
    return word;
  };
  // Compilers vectorise a block of fixed length that has no early exit.
  constexpr int64_t kBlock = 64;
  int64_t i = 0;
  for (; i + kBlock <= size; i += kBlock) {
    Word found = 0;
    for (int64_t j = 0; j < kBlock; ++j) found |= (word_at(i + j) & kInfinity) == kInfinity;
    if (found) break;
  }
  for (; i < size; ++i) {
    const auto magnitude = static_cast<Word>(word_at(i) & (static_cast<Word>(~Word{0}) >> 1));
    if (magnitude >= kInfinity) return {i, magnitude > kInfinity};
  }
  return {};
}

absl::StatusOr<Kernel> CheckNumerics(KernelSetup& s) {
  const DataType type = s.input_type(0);
  const auto find = type == DT_FLOAT    ? &FindNonFinite<uint32_t, 0x7f800000>
                    : type == DT_DOUBLE ? &FindNonFinite<uint64_t, 0x7ff0000000000000>
                    : type == DT_HALF   ? &FindNonFinite<uint16_t, 0x7c00>
                                        : &FindNonFinite<uint16_t, 0x7f80>;
  s.ViewOutput(0, 0);
  return [find, bytes = DataTypeSize(type), shape = s.input(0),
          message = s.attr("message").String()](KernelContext& c) {
    for (const auto [at, size] : Pieces(shape.num_elements(), 0.5)) {
      const Finding finding = find(c.input<char>(0) + at * bytes, size);
      if (finding.position < 0) continue;
      return InvalidArgument(message, ": tensor", PositionText(at + finding.position, shape),
                             " is ", finding.is_nan ? "NaN" : "Inf");
    }
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterCheckNumericsOps(OpRegistry& registry) {
  for (const char* name : {"CheckNumerics", "CheckNumericsV2"}) {
    registry.Define(name)
        .Doc("Gives its input, or an error with `message` if it holds a NaN or an infinity.")
        .Input("tensor: T")
        .Output("output: T")
        .Attr("T: floattype")
        .Attr("message: string")
        .Stateful()
        .Shape(UnchangedShape)
        .Kernel(CheckNumerics);
  }
}

}  // namespace runnel::internal
