// Ops that draw random numbers, from the same streams as TensorFlow's CPU kernels.

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/random/class_sampler.h"
#include "runnel/ops/random/distributions.h"
#include "runnel/ops/random/register.h"
#include "runnel/ops/random/seeding.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/random/draws.h"

namespace runnel::internal {
namespace {

enum class Values { kFloats, kIntegersInRange, kAllIntegers };

// Its inputs are a shape and those of the seeding, and then for a range its two bounds.
struct FillOp {
  const char* name;
  Seeding seeding;
  Distribution distribution;
  Values values = Values::kFloats;
};

absl::Status FillShape(ShapeContext& c, const FillOp& op) {
  RUNNEL_RETURN_IF_ERROR(CheckSeeding(c, op.seeding, SeedingInput(op.seeding)));
  if (op.values == Values::kIntegersInRange) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(c.num_inputs() - 2), 0, "minval"));
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(c.num_inputs() - 1), 0, "maxval"));
  }
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, c.input_as_shape(ShapeInput(op.seeding), "shape"));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Fill(KernelSetup& s, const FillOp& op) {
  const int64_t count = s.output(0).num_elements();
  if (count == 0) return Kernel();
  RUNNEL_ASSIGN_OR_RETURN(
      FallibleStreamSource source,
      SetUpFallibleStream(s, op.seeding, SeedingInput(op.seeding), count * kBlocksPerResult));
  s.set_flops(simd::Core().flops_per_nanosecond *
              FillNanoseconds(op.distribution, s.output_type(0), count));
  return [op, count, source = std::move(source), type = s.output_type(0),
          bounds = 1 + NumSeedingInputs(op.seeding)](KernelContext& c) -> absl::Status {
    IntegerRange range;
    if (op.values == Values::kIntegersInRange) {
      const int64_t low = IntegerView(c.input(bounds), type)[0];
      const int64_t high = IntegerView(c.input(bounds + 1), type)[0];
      if (low >= high)
        return InvalidArgument("minval must be below maxval, got ", low, " and ", high);
      range.low = low;
      range.size = high - range.low;
    }
    RUNNEL_ASSIGN_OR_RETURN(const Philox stream, source(c));
    FillRandomly(c, op.distribution, type, count, stream, range);
    return absl::OkStatus();
  };
}

std::string FillDoc(const FillOp& op) {
  const char* values = op.values == Values::kIntegersInRange ? "integers in [minval, maxval)"
                       : op.values == Values::kAllIntegers   ? "integers from all of a type's range"
                       : op.distribution == Distribution::kUniform ? "numbers in [0, 1)"
                       : op.distribution == Distribution::kNormal
                           ? "standard normal numbers"
                           : "standard normal numbers within 2 of 0";
  return Text("Draws random ", values, ", ", SeedingDoc(op.seeding), ".");
}

void DefineFill(OpRegistry& registry, const FillOp& fill) {
  const bool is_stateful = fill.seeding == Seeding::kAttrs;
  const bool has_range = fill.values == Values::kIntegersInRange;
  const bool serves_generator =
      fill.seeding == Seeding::kVariable || fill.seeding == Seeding::kEntropy;
  const char* shape_type = serves_generator                       ? "shape_dtype"
                           : fill.seeding == Seeding::kKeyCounter ? "Tshape"
                                                                  : "T";
  const char* type = is_stateful && has_range ? "Tout" : "dtype";
  const char* shape_default = serves_generator ? " = DT_INT64"
                              : fill.seeding == Seeding::kKeyCounter || (!is_stateful && !has_range)
                                  ? " = DT_INT32"
                                  : "";
  const char* types =
      has_range ? (serves_generator ? "{int32, int64} = DT_INT64" : "{int32, int64}")
      : fill.seeding == Seeding::kEntropy   ? "{int32, int64, uint32, uint64} = DT_INT64"
      : fill.values == Values::kAllIntegers ? "{int32, int64, uint32, uint64} = DT_UINT64"
      : is_stateful                         ? "floattype"
                                            : "floattype = DT_FLOAT";
  OpBuilder op = registry.Define(fill.name);
  DefineShapeAndSeeding(op.Doc(FillDoc(fill)), shape_type, fill.seeding);
  if (has_range) op.Input(Text("minval: ", type)).Input(Text("maxval: ", type));
  op.Output(Text("output: ", type))
      .Attr(Text(type, ": ", types))
      .Attr(Text(shape_type, ": {int32, int64}", shape_default))
      .ShapeClosure([fill](ShapeContext& c) { return FillShape(c, fill); })
      .Kernel([fill](KernelSetup& s) { return Fill(s, fill); });
}

absl::StatusOr<Kernel> Shuffle(KernelSetup& s, Seeding seeding) {
  const TensorShape& shape = s.input(0);
  if (shape.num_elements() <= 1 || shape.dim(0) == 1) {
    s.ViewOutput(0, 0);
    return Kernel();
  }
  const int64_t rows = shape.dim(0);
  RUNNEL_ASSIGN_OR_RETURN(StreamSource stream, SetUpStream(s, seeding, 1, (rows + 2) / 4));
  s.ReserveScratch(rows * sizeof(int64_t));
  return [rows, stream = std::move(stream),
          mover = RunMover(s.input_type(0), shape.Count(1))](KernelContext& c) {
    simd::RandomWords words(stream(c));
    int64_t* order = c.scratch<int64_t>();
    for (const int64_t i : Watched(rows)) order[i] = i;
    for (const int64_t i : Watched(rows - 1, 20))
      std::swap(order[i], order[i + words.Next() % (rows - i)]);
    mover.Gather(c.input(0), order, rows, c.output());
  };
}

void DefineShuffle(OpRegistry& registry, absl::string_view name, Seeding seeding) {
  OpBuilder op = registry.Define(name);
  op.Doc(Text("Puts the slices along dimension 0 in a random order, ", SeedingDoc(seeding), "."))
      .Input("value: T")
      .Output("output: T");
  DefineSeeding(op, seeding);
  op.Attr("T: type")
      .ShapeClosure([seeding](ShapeContext& c) {
        c.set_output(0, c.input(0));
        return CheckSeeding(c, seeding, 1);
      })
      .Kernel([seeding](KernelSetup& s) { return Shuffle(s, seeding); });
}

absl::Status MultinomialShape(ShapeContext& c, Seeding seeding) {
  RUNNEL_RETURN_IF_ERROR(CheckSeeding(c, seeding, 2));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 2, "logits"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "num_samples"));
  const int64_t classes = c.input(0).dim(1), limit = LargestIndex(DT_INT32);
  if (classes == 0 || classes > limit) {
    return InvalidArgument("logits must have 1 to ", limit, " classes, got shape ", c.input(0));
  }
  const std::optional<int64_t> samples = c.input_int(1);
  if (samples && *samples < 0)
    return InvalidArgument("num_samples must not be negative, got ", *samples);
  c.set_output(0, {c.input(0).dim(0), samples.value_or(kUnknownDim)});
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Multinomial(KernelSetup& s, Seeding seeding) {
  const int64_t rows = s.output(0).dim(0), samples = s.output(0).dim(1),
                classes = s.input(0).dim(1);
  if (rows == 0 || samples == 0) return Kernel();
  const bool is_double = s.input_type(0) == DT_DOUBLE;
  const uint64_t results = rows * ((samples + 3) / 4) * 8;  // As TensorFlow counts them.
  RUNNEL_ASSIGN_OR_RETURN(StreamSource source,
                          SetUpStream(s, seeding, 2, results * kBlocksPerResult));
  // A class takes a vector's share of an exponential in double, and a sample two searches.
  constexpr double kClassFlops = 48, kSampleNanoseconds = 15;
  const double row_nanoseconds = kClassFlops / simd::Core().flops_per_nanosecond * classes +
                                 kSampleNanoseconds * static_cast<double>(samples + 2);
  s.set_flops(simd::Core().flops_per_nanosecond * row_nanoseconds * static_cast<double>(rows));
  return [=, type = s.output_type(0)](KernelContext& c) {
    const Philox stream = source(c);
    c.ParallelFor(rows, row_nanoseconds, [&](int64_t begin, int64_t end) {
      // A sample takes half a block.
      simd::RandomWords words(stream.After(begin * samples / 2));
      const auto uniform = [&] {
        const uint32_t high = words.Next();
        return simd::UniformDouble(high, words.Next());
      };
      if (begin * samples % 2 == 1) uniform();
      ClassSampler sampler(classes);
      for (int64_t row = begin; row < end; ++row) {
        is_double ? sampler.SetLogits(c.input<double>(0) + row * classes)
                  : sampler.SetLogits(c.input<float>(0) + row * classes);
        for (const int64_t i : Watched(samples, 2 * kSampleNanoseconds)) {
          StoreIndex(sampler.Draw(uniform()), type, c.output(), row * samples + i);
        }
      }
    });
  };
}

void DefineMultinomial(OpRegistry& registry, absl::string_view name, Seeding seeding) {
  OpBuilder op = registry.Define(name);
  op.Doc("Draws classes for each row of logits; the number of classes if no logit is finite.")
      .Input("logits: T")
      .Parameter("num_samples: int32");
  DefineSeeding(op, seeding);
  op.Output("output: output_dtype")
      .Attr("T: floattype")
      .Attr("output_dtype: {int32, int64} = DT_INT64")
      .ComputesInFloat()
      .ShapeClosure([seeding](ShapeContext& c) { return MultinomialShape(c, seeding); })
      .Kernel([seeding](KernelSetup& s) { return Multinomial(s, seeding); });
}

absl::Status KeyCounterShape(ShapeContext& c) {
  c.set_output(0, {1});
  c.set_output(1, {2});
  if (c.num_outputs() > 2) c.set_output(2, PartialShape::Scalar());
  return CheckSeeding(c, Seeding::kSeedInput, 0);
}

absl::StatusOr<Kernel> KeyCounter(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(StreamSource source, SetUpStream(s, Seeding::kSeedInput, 0, 0));
  return [source = std::move(source), gives_algorithm = s.num_outputs() > 2](KernelContext& c) {
    const Philox stream = source(c);
    *c.output<uint64_t>(0) = stream.key;
    c.output<uint64_t>(1)[0] = stream.counter_low;
    c.output<uint64_t>(1)[1] = stream.counter_high;
    if (gives_algorithm) *c.output<int32_t>(2) = kPhiloxAlgorithm;
  };
}

OpBuilder DefineKeyCounter(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  DefineSeeding(op, Seeding::kSeedInput);
  op.Output("key: uint64").Output("counter: uint64").Shape(KeyCounterShape).Kernel(KeyCounter);
  return op;
}

absl::Status SkipShape(ShapeContext& c) {
  if (c.num_outputs() > 0) c.set_output(0, {3});
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "delta"));
  return CheckSeeding(c, Seeding::kVariable, 0);
}

Kernel Skip(KernelSetup& s) {
  return [gives_state = s.num_outputs() > 0](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Philox stream,
                            TakeFromVariable(c, 0, *c.input<uint64_t>(2) * kBlocksPerResult));
    if (gives_state) {
      std::ranges::copy(std::array{stream.counter_low, stream.counter_high, stream.key},
                        c.output<uint64_t>());
    }
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterPlainRandomOps(OpRegistry& registry) {
  using enum Seeding;
  using enum Distribution;
  static constexpr FillOp kFills[] = {
      {"RandomUniform", kAttrs, kUniform},
      {"RandomStandardNormal", kAttrs, kNormal},
      {"TruncatedNormal", kAttrs, kTruncatedNormal},
      {"RandomUniformInt", kAttrs, kUniform, Values::kIntegersInRange},
      {"StatelessRandomUniform", kSeedInput, kUniform},
      {"StatelessRandomNormal", kSeedInput, kNormal},
      {"StatelessTruncatedNormal", kSeedInput, kTruncatedNormal},
      {"StatelessRandomUniformInt", kSeedInput, kUniform, Values::kIntegersInRange},
      {"StatelessRandomUniformFullInt", kSeedInput, kUniform, Values::kAllIntegers},
      {"StatefulUniform", kVariable, kUniform},
      {"StatefulStandardNormalV2", kVariable, kNormal},
      {"StatefulTruncatedNormal", kVariable, kTruncatedNormal},
      {"StatefulUniformInt", kVariable, kUniform, Values::kIntegersInRange},
      {"StatefulUniformFullInt", kVariable, kUniform, Values::kAllIntegers},
      {"NonDeterministicInts", kEntropy, kUniform, Values::kAllIntegers},
      {"StatelessRandomUniformV2", kKeyCounter, kUniform},
      {"StatelessRandomNormalV2", kKeyCounter, kNormal},
      {"StatelessTruncatedNormalV2", kKeyCounter, kTruncatedNormal},
      {"StatelessRandomUniformIntV2", kKeyCounter, kUniform, Values::kIntegersInRange},
      {"StatelessRandomUniformFullIntV2", kKeyCounter, kUniform, Values::kAllIntegers}};
  for (const FillOp& fill : kFills) DefineFill(registry, fill);
  DefineMultinomial(registry, "Multinomial", kAttrs);
  DefineMultinomial(registry, "StatelessMultinomial", kSeedInput);
  DefineKeyCounter(registry, "StatelessRandomGetKeyCounter")
      .Doc("Makes a key and a counter from two seeds.");
  DefineKeyCounter(registry, "StatelessRandomGetKeyCounterAlg")
      .Doc("Makes a key and a counter from two seeds, and gives their algorithm's number.")
      .Output("alg: int32");
  registry.Define("StatelessRandomGetAlg")
      .Doc("Gives the number of the algorithm that random ops use: 1, for Philox.")
      .Output("alg: int32")
      .Shape(ScalarShape)
      .Kernel([](KernelSetup&) -> Kernel {
        return [](KernelContext& c) { *c.output<int32_t>() = kPhiloxAlgorithm; };
      });
  DefineShuffle(registry, "RandomShuffle", kAttrs);
  DefineShuffle(registry, "StatelessShuffle", kKeyCounter);
  registry.Define("RngReadAndSkip")
      .Doc(
          "Gives a generator's counter and key, and moves it on as if it had drawn `delta` "
          "numbers.")
      .Input("resource: resource")
      .Parameter("alg: int32")
      .Input("delta: uint64")
      .Output("value: int64")
      .Stateful()
      .Shape(SkipShape)
      .Kernel(Skip);
  OpBuilder skip = registry.Define("RngSkip");
  DefineSeeding(skip, kVariable);
  skip.Doc("Moves a generator on as if it had drawn `delta` numbers.")
      .Input("delta: int64")
      .Shape(SkipShape)
      .Kernel(Skip);
}

}  // namespace runnel::internal
