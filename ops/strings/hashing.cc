// Hashing strings into buckets, and fingerprints. A model's embeddings are laid out by these exact
// functions.

#include <farmhash.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "runnel/base/excerpt.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/text_hashes.h"
#include "runnel/ops/strings/map_strings.h"
#include "runnel/ops/strings/register.h"
#include "runnel/simd/cpu/modulus.h"

namespace runnel::internal {
namespace {

template <typename Hash>
Kernel HashIntoBuckets(const KernelSetup& s, Hash hash) {
  const simd::Modulus<uint64_t> buckets(s.attr("num_buckets").Int());
  return MapStrings<int64_t>(s, 3, 0.1, [=](absl::string_view text, int64_t& bucket) {
    bucket = static_cast<int64_t>(buckets.Remainder(hash(text)));
  });
}

absl::StatusOr<Kernel> StringToHashBucketFast(KernelSetup& s) {
  return HashIntoBuckets(
      s, [](absl::string_view text) { return util::Fingerprint64(text.data(), text.size()); });
}

absl::StatusOr<Kernel> StringToHashBucket(KernelSetup& s) {
  return HashIntoBuckets(s, [](absl::string_view text) { return MurmurHashOf(text); });
}

absl::Status StrongHashShape(ShapeContext& c) {
  const int64_t words = c.attr("key").list_size();
  if (words != 2) return InvalidArgument("key must have 2 elements, got ", words);
  return UnchangedShape(c);
}

absl::StatusOr<Kernel> StringToHashBucketStrong(KernelSetup& s) {
  const std::vector<int64_t>& key = s.attr("key").Ints();
  return HashIntoBuckets(s, [key0 = key[0], key1 = key[1]](absl::string_view text) {
    return SipHashOf(key0, key1, text);
  });
}

absl::Status FingerprintShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 1, "data"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "method"));
  if (const Tensor* method = c.input_value(1)) {
    const std::string& name = method->scalar<std::string>()();
    if (name != "farmhash64") {
      return InvalidArgument("method must be \"farmhash64\", got ", QuotedExcerpt(name));
    }
  }
  c.set_output(0, {c.input(0).dim(0), sizeof(uint64_t)});
  return absl::OkStatus();
}

uint64_t FingerprintOf(absl::string_view bytes) {
  NoteText(bytes, 0.1);
  return util::Fingerprint64(bytes.data(), bytes.size());
}

// That of several strings is the fingerprint of their fingerprints.
uint64_t FingerprintOfStrings(const std::string* texts, int64_t count) {
  if (count == 1) return FingerprintOf(*texts);
  auto* const parts = static_cast<uint64_t*>(ThreadScratch(count * sizeof(uint64_t)));
  for (const int64_t i : Watched(count, 10)) parts[i] = FingerprintOf(texts[i]);
  return FingerprintOf({reinterpret_cast<const char*>(parts), count * sizeof(uint64_t)});
}

absl::StatusOr<Kernel> Fingerprint(KernelSetup& s) {
  const int64_t width = s.input(0).Count(1);
  const size_t bytes = width * ElementBytes(s.input_type(0));
  return [=, rows = s.input(0).dim(0), is_text = s.input_type(0) == DT_STRING](KernelContext& c) {
    c.ParallelFor(rows, 4 + 0.1 * static_cast<double>(bytes), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const uint64_t print =
            is_text ? FingerprintOfStrings(c.input<std::string>(0) + i * width, width)
                    : FingerprintOf({c.input<char>(0) + i * bytes, bytes});
        std::memcpy(c.output<char>() + i * sizeof(print), &print, sizeof(print));
      }
    });
  };
}

OpBuilder DefineHash(OpRegistry& registry, absl::string_view name, absl::string_view input) {
  OpBuilder op = registry.Define(name);
  op.Input(input).Output("output: int64").Attr("num_buckets: int >= 1");
  return op;
}

}  // namespace

void RegisterHashingOps(OpRegistry& registry) {
  DefineHash(registry, "StringToHashBucketFast", "input: string")
      .Doc("Gives each string's FarmHash fingerprint modulo num_buckets.")
      .Shape(UnchangedShape)
      .Kernel(StringToHashBucketFast);
  DefineHash(registry, "StringToHashBucket", "string_tensor: string")
      .Doc("Gives each string's MurmurHash modulo num_buckets.")
      .Shape(UnchangedShape)
      .Kernel(StringToHashBucket);
  DefineHash(registry, "StringToHashBucketStrong", "input: string")
      .Doc("Gives each string's SipHash, under a key of two integers, modulo num_buckets.")
      .Attr("key: list(int)")
      .Shape(StrongHashShape)
      .Kernel(StringToHashBucketStrong);
  registry.Define("Fingerprint")
      .Doc("Gives the 8 bytes of the FarmHash fingerprint of each row.")
      .Input("data: T")
      .Parameter("method: string")
      .Output("fingerprint: uint8")
      .Attr("T: type")
      .Shape(FingerprintShape)
      .Kernel(Fingerprint);
}

}  // namespace runnel::internal
