// Ops that draw from distributions with parameters. They have TensorFlow's distributions, but not
// its very numbers.

#include <algorithm>
#include <array>

#include "absl/strings/str_split.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/random/register.h"
#include "runnel/ops/random/rejection_samplers.h"
#include "runnel/ops/random/seeding.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal {
namespace {

constexpr int kMostParameters = 4;
// Each chunk of the output draws from its own part of the stream, so threads change nothing.
constexpr int64_t kChunk = 512;
constexpr double kSampleNanoseconds = 20;

using SampleTypes = IndexTypes::With<float, double, half, bfloat16>;

// How the parameters' shapes go with the input `shape`.
enum class Layout {
  kAppended,  // The output has `shape`, followed by the parameter's.
  kLast,      // `shape` ends with the shape that the parameters broadcast to.
  kFirst,     // Each is a scalar, or has an element for each index of the first dimension.
};

struct SamplerOp {
  int first_parameter() const { return 1 + NumSeedingInputs(seeding); }

  const char* name;
  RejectionSampler sampler;
  Seeding seeding;
  Layout layout;
  const char* shape_type;
  const char* parameters;
  const char* parameter_type;
  const char* output_type;
  std::array<const char*, 3> attrs;
};

absl::Status CheckFirst(const ShapeContext& c, int first, const PartialShape& shape) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 1, "the output"));
  for (int i = first; i < c.num_inputs(); ++i) {
    RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(c.input(i), 1, "each parameter"));
    const int64_t size = c.input(i).rank() == 1 ? c.input(i).dim(0) : 1;
    if (size == 1 || DimsAgree(size, shape.dim(0))) continue;
    return InvalidArgument("each parameter must have 1 or ", shape.dim(0), " elements for shape ",
                           shape, ", got ", size);
  }
  return absl::OkStatus();
}

absl::StatusOr<PartialShape> BroadcastParameters(const ShapeContext& c, int first) {
  PartialShape all = c.input(first);
  for (int i = first + 1; i < c.num_inputs(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(all, BroadcastShapes(all, c.input(i)));
  }
  return all;
}

absl::Status SamplerShape(ShapeContext& c, const SamplerOp& op) {
  RUNNEL_RETURN_IF_ERROR(CheckSeeding(c, op.seeding, SeedingInput(op.seeding)));
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, c.input_as_shape(ShapeInput(op.seeding), "shape"));
  const int first = op.first_parameter();
  if (op.layout == Layout::kAppended) {
    shape = Concatenate(shape, c.input(first));
  } else if (op.layout == Layout::kFirst) {
    RUNNEL_RETURN_IF_ERROR(CheckFirst(c, first, shape));
  } else {
    RUNNEL_ASSIGN_OR_RETURN(const PartialShape last, BroadcastParameters(c, first));
    if (!shape.unknown_rank() && !last.unknown_rank() &&
        (last.rank() > shape.rank() ||
         !shape.Subshape(shape.rank() - last.rank()).IsCompatibleWith(last))) {
      return InvalidArgument("shape ", shape, " must end with the parameters' shape ", last);
    }
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

using Loader = void (*)(const void* from, int64_t at, bool repeats, int64_t count, double* to);
using Storer = void (*)(const double* from, int64_t count, void* to, int64_t at);

template <typename T>
void Load(const void* from, int64_t at, bool repeats, int64_t count, double* to) {
  using Through = std::conditional_t<sizeof(T) == 2, float, T>;
  const T* const values = static_cast<const T*>(from) + at;
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<double>(Through{values[repeats ? 0 : i]});
}

// Integer results are counts. One that is too large becomes the type's limit, and NaN becomes 0.
template <typename T>
void Store(const double* from, int64_t count, void* to, int64_t at) {
  T* const values = static_cast<T*>(to) + at;
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_integral_v<T>) {
      constexpr T kMost = std::numeric_limits<T>::max();
      values[i] = from[i] >= static_cast<double>(kMost) ? kMost
                  : from[i] > 0                         ? static_cast<T>(from[i])
                                                        : 0;
    } else {
      values[i] =
          T(static_cast<std::conditional_t<std::is_same_v<T, double>, double, float>>(from[i]));
    }
  }
}

// TensorFlow's count of blocks, so that a generator's later numbers are the same as there.
uint64_t BlocksOfBinomial(const KernelSetup& s, int first) {
  const uint64_t kinds = BroadcastShapes(s.input(first), s.input(first + 1))->num_elements();
  const uint64_t each = kinds == 0 ? 0 : s.output(0).num_elements() / kinds;
  return kinds * 50 * (each + 3) * kBlocksPerResult;
}

absl::StatusOr<Kernel> Sample(KernelSetup& s, const SamplerOp& op) {
  const TensorShape& output = s.output(0);
  const int64_t count = output.num_elements();
  const int first = op.first_parameter(), parameters = s.num_inputs() - first;
  if (count == 0) return Kernel();
  const uint64_t blocks =
      op.seeding == Seeding::kVariable ? BlocksOfBinomial(s, first) : count * kBlocksPerResult;
  RUNNEL_ASSIGN_OR_RETURN(FallibleStreamSource source,
                          SetUpFallibleStream(s, op.seeding, SeedingInput(op.seeding), blocks));
  std::vector<TensorShape> shapes;
  for (int i = first; i < s.num_inputs(); ++i) {
    shapes.push_back(op.layout == Layout::kFirst ? TensorShape({s.input(i).num_elements(), 1})
                                                 : s.input(i));
  }
  const TensorShape whole =
      op.layout == Layout::kFirst ? TensorShape({output.dim(0), output.Count(1)}) : output;
  s.set_flops(simd::Core().flops_per_nanosecond * kSampleNanoseconds * static_cast<double>(count));
  const auto load =
      ForType(SampleTypes(), s.input_type(first), []<typename T>() -> Loader { return Load<T>; });
  const auto store =
      ForType(SampleTypes(), s.output_type(0), []<typename T>() -> Storer { return Store<T>; });
  return [=, sampler = op.sampler,
          runs = BroadcastRuns(whole, shapes)](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Philox stream, source(c));
    const auto draw = [&](int64_t begin, int64_t end) -> absl::Status {
      double values[kMostParameters][kChunk], samples[kChunk];
      const double* const rows[] = {values[0], values[1], values[2], values[3]};
      for (const int64_t chunk : Watched(begin, end, kChunk * kSampleNanoseconds)) {
        const int64_t at = chunk * kChunk, size = std::min(kChunk, count - at);
        runs.ForEach(at, at + size, [&](const int64_t* offsets, int64_t place, int64_t length) {
          for (int k = 0; k < parameters; ++k) {
            load(c.input(first + k), offsets[k], runs.repeats(k), length, values[k] + (place - at));
          }
        });
        Variates variates(stream.After(at * kBlocksPerResult));
        RUNNEL_RETURN_IF_ERROR(sampler(variates, rows, size, samples));
        store(samples, size, c.output(), at);
      }
      return absl::OkStatus();
    };
    return FallibleParallelFor(c, simd::CeilDiv(count, kChunk), kChunk * kSampleNanoseconds, draw);
  };
}

void DefineSampler(OpRegistry& registry, const SamplerOp& sampler) {
  const char* numbers = sampler.sampler == DrawGamma      ? "gamma numbers of given shapes"
                        : sampler.sampler == DrawPoisson  ? "Poisson counts of given rates"
                        : sampler.sampler == DrawBinomial ? "counts of successes in given trials"
                                                          : "normal numbers within given bounds";
  OpBuilder op = registry.Define(sampler.name);
  DefineShapeAndSeeding(op, sampler.shape_type, sampler.seeding);
  for (const absl::string_view name : absl::StrSplit(sampler.parameters, ' ')) {
    op.Input(Text(name, ": ", sampler.parameter_type));
  }
  for (const char* attr : sampler.attrs) {
    if (attr) op.Attr(attr);
  }
  op.Doc(Text("Draws random ", numbers, ", ", SeedingDoc(sampler.seeding), "."))
      .Output(Text("output: ", sampler.output_type))
      .ShapeClosure([sampler](ShapeContext& c) { return SamplerShape(c, sampler); })
      .Kernel([sampler](KernelSetup& s) { return Sample(s, sampler); });
}

}  // namespace

void RegisterParameterizedRandomOps(OpRegistry& registry) {
  using enum Seeding;
  using enum Layout;
  constexpr const char* kS = "S: {int32, int64}";
  constexpr const char* kT = "T: {int32, int64}";
  constexpr const char* kFloats = "dtype: {half, float, double}";
  constexpr const char* kCounts = "dtype: {half, float, double, int32, int64} = DT_INT64";
  constexpr const char* kTrials = "T: {half, float, double, int32, int64} = DT_DOUBLE";
  static constexpr SamplerOp kSamplers[] = {
      {"RandomGamma",
       DrawGamma,
       kAttrs,
       kAppended,
       "S",
       "alpha",
       "T",
       "T",
       {kS, "T: {half, float, double}"}},
      {"StatelessRandomGammaV2",
       DrawGamma,
       kSeedInput,
       kLast,
       "T",
       "alpha",
       "dtype",
       "dtype",
       {kFloats, kT}},
      {"StatelessRandomGammaV3",
       DrawGamma,
       kKeyCounter,
       kLast,
       "shape_dtype",
       "alpha",
       "dtype",
       "dtype",
       {kFloats, "shape_dtype: {int32, int64} = DT_INT32"}},
      {"RandomPoisson",
       DrawPoisson,
       kAttrs,
       kAppended,
       "S",
       "rate",
       "dtype",
       "dtype",
       {kS, kFloats}},
      {"RandomPoissonV2",
       DrawPoisson,
       kAttrs,
       kAppended,
       "S",
       "rate",
       "R",
       "dtype",
       {kS, "R: {half, float, double, int32, int64} = DT_DOUBLE", kCounts}},
      {"StatelessRandomPoisson",
       DrawPoisson,
       kSeedInput,
       kLast,
       "T",
       "lam",
       "Rtype",
       "dtype",
       {"Rtype: {half, float, double, int32, int64}", "dtype: {half, float, double, int32, int64}",
        kT}},
      {"StatelessRandomBinomial",
       DrawBinomial,
       kSeedInput,
       kLast,
       "S",
       "counts probs",
       "T",
       "dtype",
       {kS, kTrials, kCounts}},
      {"StatefulRandomBinomial",
       DrawBinomial,
       kVariable,
       kLast,
       "S",
       "counts probs",
       "T",
       "dtype",
       {kS, kTrials, kCounts}},
      {"ParameterizedTruncatedNormal",
       DrawBoundedNormal,
       kAttrs,
       kFirst,
       "T",
       "means stdevs minvals maxvals",
       "dtype",
       "dtype",
       {"dtype: floattype", kT}},
      {"StatelessParameterizedTruncatedNormal",
       DrawBoundedNormal,
       kSeedInput,
       kLast,
       "S",
       "means stddevs minvals maxvals",
       "dtype",
       "dtype",
       {kS, kFloats}}};
  for (const SamplerOp& sampler : kSamplers) DefineSampler(registry, sampler);
}

}  // namespace runnel::internal
