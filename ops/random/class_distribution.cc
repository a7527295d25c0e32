#include "runnel/ops/random/class_distribution.h"

#include <bit>
#include <cmath>
#include <limits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/file_access.h"
#include "runnel/simd/random/draws.h"

namespace runnel::internal {
namespace {

using simd::RandomWords;

// Exactly uniform in [0, size): the few lowest numbers, which would favour some results, are drawn
// again.
template <typename U>
U UniformBelow(RandomWords& words, U size) {
  for (;;) {
    U x = words.Next();
    if constexpr (sizeof(U) == 8) x |= U{words.Next()} << 32;
    if (x >= size || x >= static_cast<U>(-size) % size) return x % size;
  }
}

class Uniform final : public ClassDistribution {
 public:
  explicit Uniform(int64_t range) : range_(range) {}

  int64_t Draw(RandomWords& words) const override {
    return static_cast<int64_t>(UniformBelow<uint64_t>(words, range_));
  }
  float Probability(int64_t) const override {
    return static_cast<float>(1 / static_cast<double>(range_));
  }

 private:
  int64_t range_;
};

class LogUniform final : public ClassDistribution {
 public:
  explicit LogUniform(int64_t range)
      : range_(range), log_(std::log1p(static_cast<double>(range))) {}

  int64_t Draw(RandomWords& words) const override {
    const uint32_t high = words.Next();
    const auto next =
        static_cast<uint64_t>(std::exp(simd::UniformDouble(high, words.Next()) * log_));
    return static_cast<int64_t>((next - 1) % range_);
  }
  float Probability(int64_t value) const override {
    return static_cast<float>(std::log1p(1 / (static_cast<double>(value) + 1)) / log_);
  }

 private:
  uint64_t range_;
  double log_;
};

// Walker's alias method. Each class has a bucket of equal size, which it shares with at most one
// other.
class Unigrams final : public ClassDistribution {
 public:
  Unigrams(CountedVector<float> weights, double total)
      : weights_(std::move(weights)), total_(total), buckets_(weights_.size()) {
    const auto count = static_cast<int32_t>(weights_.size());
    CountedVector<double> shares(count);
    CountedVector<int32_t> lacking, spare;
    const auto file = [&](int32_t i) { (shares[i] < 1 ? lacking : spare).push_back(i); };
    for (int32_t i = 0; i < count; ++i) {
      NoteStep(i);
      // TensorFlow rounds this product to a float, which decides which classes pair up.
      const float product = weights_[i] * static_cast<float>(count);
      shares[i] = (std::isinf(product) ? double{weights_[i]} * count : product) / total;
      buckets_[i] = {1, i};
      file(i);
    }
    while (!lacking.empty() && !spare.empty()) {
      NoteWork(kStepNanoseconds);
      const int32_t owner = lacking.back(), giver = spare.back();
      lacking.pop_back();
      spare.pop_back();
      buckets_[owner] = {static_cast<float>(shares[owner]), giver};
      shares[giver] -= 1 - shares[owner];
      file(giver);
    }
  }

  int64_t Draw(RandomWords& words) const override {
    const float uniform = std::bit_cast<float>(0x3f800000 | (words.Next() & 0x7fffff)) - 1;
    const uint32_t i = UniformBelow(words, static_cast<uint32_t>(buckets_.size()));
    return uniform < buckets_[i].own_share ? int64_t{i} : buckets_[i].other;
  }
  float Probability(int64_t value) const override {
    return static_cast<float>(weights_[value] / total_);
  }

 private:
  struct Bucket {
    float own_share;
    int32_t other;
  };

  CountedVector<float> weights_;
  double total_;
  CountedVector<Bucket> buckets_;
};

// The last of the fields on each line, which commas separate.
absl::StatusOr<CountedVector<float>> ReadCounts(KernelSetup& s, const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string text, FileAccess(s).Read(path));
  CountedVector<float> counts;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    NoteWork(20 * kStepNanoseconds);
    if (absl::SimpleAtof(line.substr(line.rfind(',') + 1), &counts.emplace_back())) continue;
    return InvalidArgument("entry ", counts.size(), " of \"", path,
                           "\" does not end with a number");
  }
  return counts;
}

}  // namespace

ClassDistributionOrError UniformClasses(KernelSetup& s) {
  return std::make_shared<Uniform>(s.attr("range_max").Int());
}

ClassDistributionOrError LogUniformClasses(KernelSetup& s) {
  return std::make_shared<LogUniform>(s.attr("range_max").Int());
}

ClassDistributionOrError UnigramClasses(KernelSetup& s) {
  const std::string& path = s.attr("vocab_file").String();
  const std::vector<float>& given = s.attr("unigrams").Floats();
  if (path.empty() == given.empty()) {
    return InvalidArgument("exactly one of vocab_file and unigrams must be given");
  }
  CountedVector<float> counts(given.begin(), given.end());
  if (!path.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(counts, ReadCounts(s, path));
  }
  const int64_t range = s.attr("range_max").Int(), shards = s.attr("num_shards").Int();
  const int64_t shard = s.attr("shard").Int(), reserved = s.attr("num_reserved_ids").Int();
  if (shard >= shards)
    return InvalidArgument("shard ", shard, " must be below num_shards, ", shards);
  // As in TensorFlow, the ids of the weights go on from the number of reserved ids in this shard.
  const int64_t zeros = reserved > shard ? (reserved - shard - 1) / shards + 1 : 0;
  if (zeros > range || range > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("range_max must fit int32 and hold the ", zeros, " reserved ids, got ",
                           range);
  }
  CountedVector<float> weights;
  double total = 0;
  const float distortion = s.attr("distortion").Float();
  for (const int64_t i : Watched(std::ssize(counts), 5 * kStepNanoseconds)) {
    if ((zeros + i) % shards != shard) continue;
    total += weights.emplace_back(std::pow(counts[i], distortion));
    if (weights.back() >= 0 && std::isfinite(total)) continue;
    return InvalidArgument("weights must be finite and not negative, but entry ", i, " gives ",
                           weights.back());
  }
  if (zeros + std::ssize(weights) != range) {
    return InvalidArgument("range_max is ", range, ", but there are ", zeros + std::ssize(weights),
                           " weights");
  }
  if (total == 0) return InvalidArgument("all weights are 0");
  weights.insert(weights.begin(), zeros, 0);
  return std::make_shared<Unigrams>(std::move(weights), total);
}

}  // namespace runnel::internal
