#include "runnel/ops/random/seeding.h"

#include <atomic>
#include <random>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/variable.h"

namespace runnel::internal {
namespace {

constexpr int32_t kAnyAlgorithm = 3;

Philox UnrepeatableStream() {
  std::random_device entropy;
  return {Philox::Join(entropy(), entropy()), 0, Philox::Join(entropy(), entropy())};
}

struct NodeStream {
  explicit NodeStream(const AttrMap& attrs)
      : start{static_cast<uint64_t>(attrs["seed"].Int()), 0,
              static_cast<uint64_t>(attrs["seed2"].Int())} {
    if (start.key == 0 && start.counter_high == 0) start = UnrepeatableStream();
  }

  Philox start;
  std::atomic<uint64_t> used_blocks = 0;
};

absl::Status CheckShape(const PartialShape& shape, const PartialShape& wanted,
                        absl::string_view name) {
  if (shape.IsCompatibleWith(wanted)) return absl::OkStatus();
  return InvalidArgument(name, " must have shape ", wanted, ", got ", shape);
}

absl::Status CheckAlgorithm(ShapeContext& c, int input) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(input), 0, "alg"));
  const int64_t algorithm = c.input_int(input).value_or(kAnyAlgorithm);
  if (algorithm == kPhiloxAlgorithm || algorithm == kAnyAlgorithm) return absl::OkStatus();
  return InvalidArgument("alg must be 1 (Philox) or 3 (any), got ", algorithm);
}

}  // namespace

void DefineSeeding(OpBuilder& op, Seeding seeding) {
  if (seeding == Seeding::kAttrs) {
    op.Attr("seed: int = 0").Attr("seed2: int = 0").Stateful();
  } else if (seeding == Seeding::kSeedInput) {
    op.Input("seed: Tseed").Attr("Tseed: {int32, int64} = DT_INT64");
  } else if (seeding == Seeding::kKeyCounter) {
    op.Input("key: uint64").Input("counter: uint64").Parameter("alg: int32");
  } else if (seeding == Seeding::kVariable) {
    op.Input("resource: resource").Parameter("algorithm: int64").Stateful();
  } else {
    op.Stateful();
  }
}

void DefineShapeAndSeeding(OpBuilder& op, absl::string_view shape_type, Seeding seeding) {
  if (SeedingInput(seeding) == 0) DefineSeeding(op, seeding);
  op.Parameter(Text("shape: ", shape_type));
  if (SeedingInput(seeding) > 0) DefineSeeding(op, seeding);
}

int NumSeedingInputs(Seeding seeding) {
  return seeding == Seeding::kSeedInput    ? 1
         : seeding == Seeding::kVariable   ? 2
         : seeding == Seeding::kKeyCounter ? 3
                                           : 0;
}

const char* SeedingDoc(Seeding seeding) {
  constexpr const char* kDocs[] = {
      "anew on each run", "as two seeds decide", "as a key and a counter decide",
      "from a generator's variable, which moves on", "in a way that no seed repeats"};
  return kDocs[static_cast<int>(seeding)];
}

absl::Status CheckSeeding(ShapeContext& c, Seeding seeding, int input) {
  if (NumSeedingInputs(seeding) == 0) return absl::OkStatus();
  if (seeding == Seeding::kSeedInput) return CheckShape(c.input(input), {2}, "seed");
  if (seeding == Seeding::kVariable) return CheckAlgorithm(c, input + 1);
  RUNNEL_RETURN_IF_ERROR(CheckAlgorithm(c, input + 2));
  RUNNEL_RETURN_IF_ERROR(CheckShape(c.input(input), {1}, "key"));
  const PartialShape& counter = c.input(input + 1);
  RUNNEL_RETURN_IF_ERROR(CheckRank(counter, 1, "counter"));
  if (counter.dim(0) == kUnknownDim || counter.dim(0) >= 2) return absl::OkStatus();
  return InvalidArgument("counter must have at least 2 elements, got ", counter.dim(0));
}

absl::StatusOr<StreamSource> SetUpStream(KernelSetup& s, Seeding seeding, int input,
                                         uint64_t blocks) {
  if (seeding == Seeding::kSeedInput) {
    return StreamSource([input, type = s.input_type(input)](const KernelContext& c) {
      const IntegerView seeds(c.input(input), type);
      return Philox::FromSeeds(seeds[0], seeds[1]);
    });
  }
  if (seeding == Seeding::kKeyCounter) {
    return StreamSource([input](const KernelContext& c) {
      const uint64_t* counter = c.input<uint64_t>(input + 1);
      return Philox{*c.input<uint64_t>(input), counter[0], counter[1]};
    });
  }
  if (seeding == Seeding::kEntropy) {
    return StreamSource([](const KernelContext&) { return UnrepeatableStream(); });
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<void> state,
                          s.NodeState([&]() -> std::shared_ptr<void> {
                            return std::make_shared<NodeStream>(s.attrs());
                          }));
  return StreamSource(
      [blocks, node = std::static_pointer_cast<NodeStream>(state)](const KernelContext&) {
        return node->start.After(node->used_blocks.fetch_add(blocks, std::memory_order_relaxed));
      });
}

absl::StatusOr<FallibleStreamSource> SetUpFallibleStream(KernelSetup& s, Seeding seeding, int input,
                                                         uint64_t blocks) {
  if (seeding == Seeding::kVariable) {
    return FallibleStreamSource(
        [=](const KernelContext& c) { return TakeFromVariable(c, input, blocks); });
  }
  RUNNEL_ASSIGN_OR_RETURN(StreamSource source, SetUpStream(s, seeding, input, blocks));
  return FallibleStreamSource(std::move(source));
}

absl::StatusOr<Philox> TakeFromVariable(const KernelContext& c, int input, uint64_t blocks) {
  RUNNEL_ASSIGN_OR_RETURN(Variable * variable, ResourceInput<Variable>(c, input));
  Philox stream;
  RUNNEL_RETURN_IF_ERROR(variable->Update(DT_INT64, [&](Tensor& state) {
    if (state.dims() != 1 || state.NumElements() < 3) {
      return InvalidArgument(
          variable->Describe(),
          " must be a vector of at least 3 elements, a counter and a key, got shape ",
          state.shape());
    }
    auto* const words = static_cast<uint64_t*>(state.data());
    stream = {words[2], words[0], words[1]};
    const Philox next = stream.After(blocks);
    words[0] = next.counter_low;
    words[1] = next.counter_high;
    return absl::OkStatus();
  }));
  return stream;
}

}  // namespace runnel::internal
