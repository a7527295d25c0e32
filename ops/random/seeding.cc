#include "runnel/ops/random/seeding.h"

#include <atomic>
#include <random>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"

namespace runnel::internal {
namespace {

constexpr int32_t kAnyAlgorithm = 3;

struct NodeStream {
  explicit NodeStream(const AttrMap& attrs)
      : start{static_cast<uint64_t>(attrs["seed"].Int()), 0,
              static_cast<uint64_t>(attrs["seed2"].Int())} {
    if (start.key != 0 || start.counter_high != 0) return;
    std::random_device entropy;
    start = {Philox::Join(entropy(), entropy()), 0, Philox::Join(entropy(), entropy())};
  }

  Philox start;
  std::atomic<uint64_t> used_blocks = 0;
};

absl::Status CheckShape(const PartialShape& shape, const PartialShape& wanted,
                        absl::string_view name) {
  if (shape.IsCompatibleWith(wanted)) return absl::OkStatus();
  return InvalidArgument(name, " must have shape ", wanted, ", got ", shape);
}

}  // namespace

void DefineSeeding(OpBuilder& op, Seeding seeding) {
  if (seeding == Seeding::kAttrs) {
    op.Attr("seed: int = 0").Attr("seed2: int = 0").Stateful();
  } else if (seeding == Seeding::kSeedInput) {
    op.Input("seed: Tseed").Attr("Tseed: {int32, int64} = DT_INT64");
  } else {
    op.Input("key: uint64").Input("counter: uint64").Parameter("alg: int32");
  }
}

int NumSeedingInputs(Seeding seeding) {
  return seeding == Seeding::kAttrs ? 0 : seeding == Seeding::kSeedInput ? 1 : 3;
}

absl::Status CheckSeeding(ShapeContext& c, Seeding seeding, int input) {
  if (seeding == Seeding::kAttrs) return absl::OkStatus();
  if (seeding == Seeding::kSeedInput) return CheckShape(c.input(input), {2}, "seed");
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(input + 2), 0, "alg"));
  const int64_t algorithm = c.input_int(input + 2).value_or(kAnyAlgorithm);
  if (algorithm != kPhiloxAlgorithm && algorithm != kAnyAlgorithm) {
    return InvalidArgument("alg must be 1 (Philox) or 3 (any), got ", algorithm);
  }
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
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<void> state,
                          s.NodeState([&]() -> std::shared_ptr<void> {
                            return std::make_shared<NodeStream>(s.attrs());
                          }));
  return StreamSource(
      [blocks, node = std::static_pointer_cast<NodeStream>(state)](const KernelContext&) {
        return node->start.After(node->used_blocks.fetch_add(blocks, std::memory_order_relaxed));
      });
}

}  // namespace runnel::internal
