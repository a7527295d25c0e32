// Hashing strings into buckets, and fingerprints. A model's embeddings are laid out by these exact
// functions.

#include <farmhash.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "runnel/base/excerpt.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/strings/map_strings.h"
#include "runnel/ops/strings/register.h"
#include "runnel/simd/cpu/modulus.h"

namespace runnel::internal {
namespace {

// Up to 8 bytes as a little-endian number.
uint64_t ReadWord(absl::string_view bytes) {
  uint64_t word = 0;
  if (bytes.size() >= 8) {
    std::memcpy(&word, bytes.data(), 8);
    return word;
  }
  for (size_t i = 0; i < bytes.size(); ++i) {
    word |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  }
  return word;
}

// MurmurHash64A, with TensorFlow's seed.
uint64_t MurmurHash(absl::string_view bytes) {
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t x) { return x ^ (x >> 47); };
  uint64_t hash = 0xdecafcaffe ^ (bytes.size() * kMultiplier);
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    NoteStep(bytes.size() / 8);
    hash = (hash ^ (fold(ReadWord(bytes) * kMultiplier) * kMultiplier)) * kMultiplier;
  }
  if (!bytes.empty()) hash = (hash ^ ReadWord(bytes)) * kMultiplier;
  return fold(fold(hash) * kMultiplier);
}

// SipHash-2-4.
uint64_t SipHash(uint64_t key0, uint64_t key1, absl::string_view bytes) {
  uint64_t a = key0 ^ 0x736f6d6570736575;
  uint64_t b = key1 ^ 0x646f72616e646f6d;
  uint64_t c = key0 ^ 0x6c7967656e657261;
  uint64_t d = key1 ^ 0x7465646279746573;
  const auto mix = [&](int rounds) {
#pragma GCC unroll 4
    for (int i = 0; i < rounds; ++i) {
      a += b;
      c += d;
      b = std::rotl(b, 13) ^ a;
      d = std::rotl(d, 16) ^ c;
      a = std::rotl(a, 32) + d;
      c += b;
      b = std::rotl(b, 17) ^ c;
      d = std::rotl(d, 21) ^ a;
      c = std::rotl(c, 32);
    }
  };
  const auto absorb = [&](uint64_t word) {
    d ^= word;
    mix(2);
    a ^= word;
  };
  const uint64_t length = bytes.size();
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    NoteStep(bytes.size() / 8);
    absorb(ReadWord(bytes));
  }
  absorb(ReadWord(bytes) | length << 56);
  c ^= 0xff;
  mix(4);
  return a ^ b ^ c ^ d;
}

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
  return HashIntoBuckets(s, [](absl::string_view text) { return MurmurHash(text); });
}

absl::Status StrongHashShape(ShapeContext& c) {
  const int64_t words = c.attr("key").list_size();
  if (words != 2) return InvalidArgument("key must have 2 elements, got ", words);
  return UnchangedShape(c);
}

absl::StatusOr<Kernel> StringToHashBucketStrong(KernelSetup& s) {
  const std::vector<int64_t>& key = s.attr("key").Ints();
  return HashIntoBuckets(s, [key0 = key[0], key1 = key[1]](absl::string_view text) {
    return SipHash(key0, key1, text);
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
