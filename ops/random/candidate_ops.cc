// Ops that pick a few classes to stand for all the wrong ones, as a sampled softmax needs.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "absl/hash/hash.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/random/class_distribution.h"
#include "runnel/ops/random/register.h"
#include "runnel/ops/random/seeding.h"

namespace runnel::internal {
namespace {

constexpr double kDrawNanoseconds = 30;

// Finds a class among candidates, by a hash table of their positions in scratch memory.
class CandidatePositions {
 public:
  static size_t Bytes(int64_t count) { return Slots(count) * sizeof(int64_t); }

  CandidatePositions(const KernelContext& c, const int64_t* candidates, int64_t count)
      : slots_(c.scratch<int64_t>()), candidates_(candidates), mask_(Slots(count) - 1) {
    WatchedFill(slots_, static_cast<int64_t>(mask_ + 1), -1);
  }

  // The class's position, or a -1 that may be replaced by it.
  int64_t& operator[](int64_t value) const {
    for (size_t at = absl::HashOf(value);; ++at) {
      int64_t& slot = slots_[at & mask_];
      if (slot < 0 || candidates_[slot] == value) return slot;
    }
  }

 private:
  static size_t Slots(int64_t count) { return std::bit_ceil(2 * static_cast<size_t>(count) + 1); }

  int64_t* slots_;
  const int64_t* candidates_;
  size_t mask_;
};

absl::Status CheckTrueClasses(const ShapeContext& c) {
  const int64_t columns = c.attr("num_true").Int();
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 2, "true_classes"));
  if (columns >= 0 && DimsAgree(c.input(0).dim(1), columns)) return absl::OkStatus();
  return InvalidArgument("true_classes must have num_true = ", columns, " columns, got shape ",
                         c.input(0));
}

// The sampler that takes all classes has as many as it samples.
int64_t RangeOf(const AttrMap& attrs) {
  const Attribute* range = attrs.Find("range_max");
  return (range ? *range : attrs["num_sampled"]).Int();
}

absl::Status CandidatesShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckTrueClasses(c));
  const int64_t count = c.attr("num_sampled").Int(), range = RangeOf(c.attrs());
  if (c.attr("unique").Bool() && count > range) {
    return InvalidArgument("cannot sample ", count, " distinct classes of ", range);
  }
  c.set_output(0, {count});
  c.set_output(1, {c.input(0).dim(0), c.attr("num_true").Int()});
  c.set_output(2, {count});
  return absl::OkStatus();
}

struct CandidateSampler {
  absl::Status operator()(KernelContext& c) const {
    const int64_t* const classes = c.input<int64_t>(0);
    for (const int64_t i : Watched(true_count)) {
      if (classes[i] >= 0 && classes[i] < range) continue;
      return InvalidArgument("true_classes holds ", classes[i], ", which is not in [0, ", range,
                             ")");
    }
    if (!distribution) {
      for (const int64_t i : Watched(count)) c.output<int64_t>(0)[i] = i;
      WatchedFill(c.output<float>(1), true_count, 1);
      WatchedFill(c.output<float>(2), count, 1);
      return absl::OkStatus();
    }
    RUNNEL_ASSIGN_OR_RETURN(const int64_t tries, Draw(c));
    Expect(classes, true_count, tries, c.output<float>(1));
    Expect(c.output<int64_t>(0), count, tries, c.output<float>(2));
    return absl::OkStatus();
  }

  // Gives the number of draws that it took.
  absl::StatusOr<int64_t> Draw(const KernelContext& c) const {
    simd::RandomWords words(source(c));
    int64_t* const candidates = c.output<int64_t>(0);
    if (!unique) {
      for (const int64_t i : Watched(count, kDrawNanoseconds))
        candidates[i] = distribution->Draw(words);
      return count;
    }
    // To draw every class of Zipf's law takes a few hundred tries for each.
    const int64_t most_tries = 1000 * (count + 10000);
    const CandidatePositions positions(c, candidates, count);
    int64_t tries = 0;
    for (int64_t found = 0; found < count; ++tries) {
      NoteWork(kDrawNanoseconds);
      if (tries == most_tries) {
        return InvalidArgument(tries, " draws gave only ", found, " distinct classes of the ",
                               count, " that are wanted");
      }
      candidates[found] = distribution->Draw(words);
      int64_t& position = positions[candidates[found]];
      if (position < 0) position = found++;
    }
    return tries;
  }

  // How often each class is expected among the candidates, had the number of tries been fixed.
  void Expect(const int64_t* classes, int64_t size, int64_t tries, float* to) const {
    const auto draws = static_cast<float>(tries);
    for (const int64_t i : Watched(size, kDrawNanoseconds)) {
      const float p = distribution->Probability(classes[i]);
      to[i] = tries == count ? p * draws : -std::expm1(draws * std::log1p(-p));
    }
  }

  std::shared_ptr<const ClassDistribution> distribution;  // Null to take every class.
  StreamSource source;
  int64_t count, true_count, range;
  bool unique;
};

OpBuilder DefineSampler(OpRegistry& registry, absl::string_view kind,
                        ClassDistributionOrError (*distribution)(KernelSetup&)) {
  OpBuilder op = registry.Define(Text(kind, "CandidateSampler"));
  op.Input("true_classes: int64")
      .Output("sampled_candidates: int64")
      .Output("true_expected_count: float")
      .Output("sampled_expected_count: float")
      .Attr("num_true: int >= 1")
      .Attr("num_sampled: int >= 1")
      .Attr("unique: bool")
      .Shape(CandidatesShape)
      .Kernel([distribution](KernelSetup& s) -> absl::StatusOr<Kernel> {
        // TensorFlow sets this many blocks aside for each candidate.
        constexpr uint64_t kBlocksEach = 512;
        CandidateSampler sampler = {.count = s.output(0).num_elements(),
                                    .true_count = s.input(0).num_elements(),
                                    .range = RangeOf(s.attrs()),
                                    .unique = s.attr("unique").Bool()};
        if (distribution) {
          RUNNEL_ASSIGN_OR_RETURN(sampler.distribution, distribution(s));
          RUNNEL_ASSIGN_OR_RETURN(sampler.source,
                                  SetUpStream(s, Seeding::kAttrs, 0, sampler.count * kBlocksEach));
          if (sampler.unique) s.ReserveScratch(CandidatePositions::Bytes(sampler.count));
        }
        return Kernel(std::move(sampler));
      });
  if (distribution) op.Attr("range_max: int >= 1");
  DefineSeeding(op, Seeding::kAttrs);
  return op;
}

absl::Status HitsShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckTrueClasses(c));
  if (c.input(0).dim(0) > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("the rows of true_classes ", c.input(0), " cannot be numbered in int32");
  }
  for (int i = 0; i < 3; ++i) c.set_output(i, {kUnknownDim});
  return CheckRank(c.input(1), 1, "sampled_candidates");
}

Kernel Hits(KernelSetup& s) {
  const int64_t count = s.input(1).num_elements();
  s.ReserveScratch(CandidatePositions::Bytes(count));
  return [count, true_count = s.input(0).num_elements(),
          columns = s.input(0).dim(1)](KernelContext& c) -> absl::Status {
    const int64_t *const classes = c.input<int64_t>(0), *const candidates = c.input<int64_t>(1);
    const CandidatePositions positions(c, candidates, count);
    for (const int64_t i : Watched(count, kDrawNanoseconds)) positions[candidates[i]] = i;
    int64_t hits = 0;
    for (const int64_t i : Watched(true_count, kDrawNanoseconds))
      hits += positions[classes[i]] >= 0;
    for (int i = 0; i < 3; ++i) RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(i, {hits}));
    WatchedFill(c.output<float>(2), hits, std::numeric_limits<float>::lowest());
    for (int64_t i = 0, hit = 0; hit < hits; ++i) {
      NoteWork(kDrawNanoseconds);
      c.output<int32_t>(0)[hit] = static_cast<int32_t>(i / columns);
      hit += (c.output<int64_t>(1)[hit] = positions[classes[i]]) >= 0;
    }
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterCandidateSamplingOps(OpRegistry& registry) {
  DefineSampler(registry, "All", nullptr)
      .Doc("Gives every class as a candidate, each with an expected count of 1.");
  DefineSampler(registry, "Uniform", UniformClasses)
      .Doc(
          "Draws candidate classes evenly, and gives their and the true classes' expected counts.");
  DefineSampler(registry, "LogUniform", LogUniformClasses)
      .Doc("Draws candidate classes by Zipf's law, and gives expected counts.");
  DefineSampler(registry, "FixedUnigram", UnigramClasses)
      .Doc("Draws candidate classes by given weights, and gives expected counts.")
      .Attr("vocab_file: string = ''")
      .Attr("distortion: float = 1.0")
      .Attr("num_reserved_ids: int = 0")
      .Attr("num_shards: int >= 1 = 1")
      .Attr("shard: int >= 0 = 0")
      .Attr("unigrams: list(float) = []");
  registry.Define("ComputeAccidentalHits")
      .Doc("Finds the true classes that are among the candidates, with a weight that masks each.")
      .Input("true_classes: int64")
      .Input("sampled_candidates: int64")
      .Output("indices: int32")
      .Output("ids: int64")
      .Output("weights: float")
      .Attr("num_true: int")
      .Attr("seed: int = 0")
      .Attr("seed2: int = 0")
      .Shape(HitsShape)
      .Kernel(Hits);
}

}  // namespace runnel::internal
