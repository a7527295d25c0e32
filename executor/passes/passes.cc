#include "runnel/executor/passes/passes.h"

#include <algorithm>
#include <optional>

#include "runnel/executor/passes/nan_fallbacks.h"
#include "runnel/executor/passes/quantization.h"
#include "runnel/simd/cpu/targets.h"

namespace runnel::internal {
namespace {

// Each round may settle the conditions of the branches inside those that the last one inlined.
constexpr int kMaxRounds = 4;

void Simplify(Rewriter& rewriter, bool keeps_masks) {
  for (int round = 1;; ++round) {
    RemoveIdentities(rewriter);
    SelectBeforeCasting(rewriter);
    FoldConstants(rewriter, keeps_masks);
    if (round == kMaxRounds || !InlineTakenBranches(rewriter)) break;
  }
  MergeCommonSubexpressions(rewriter);
}

// Without such a node, the passes on quantised values have nothing to do.
bool MayHaveCodes(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) {
    return std::ranges::any_of(node->inputs(), IsByte, &Endpoint::type) ||
           node->type_string().starts_with("FakeQuant");
  });
}

void SimplifyForAnyShape(Rewriter& rewriter) {
  Simplify(rewriter, /*keeps_masks=*/true);
  if (WidenNarrowFloats(rewriter)) Simplify(rewriter, /*keeps_masks=*/true);
  if (MayHaveCodes(rewriter.graph())) StoreFakeQuantizedWeights(rewriter);
}

bool MayRound(bool allows_bfloat16) { return allows_bfloat16 && simd::Uses(simd::kAvx512Bf16); }

}  // namespace

void Simplify(Subgraph& subgraph) {
  Rewriter rewriter(subgraph);
  Simplify(rewriter, /*keeps_masks=*/false);
}

void SimplifyForAnyShape(Subgraph& subgraph) {
  Rewriter rewriter(subgraph);
  SimplifyForAnyShape(rewriter);
}

void FuseForAnyShape(Subgraph& subgraph, bool allows_bfloat16) {
  // Layers must take their codes first, and that depends on their sizes.
  if (MayHaveCodes(*subgraph.graph)) return;
  Rewriter rewriter(subgraph);
  FuseAttention(rewriter, MayRound(allows_bfloat16), /*will_get_sizes=*/true);
  RecognizeNorms(rewriter);
  RecognizeActivations(rewriter);
  FoldPadding(rewriter);
  FoldScalesAndBiases(rewriter, /*only_fixed_weights=*/true);
  FuseActivations(rewriter);
}

void Optimize(Subgraph& subgraph, bool allows_bfloat16) {
  const bool may_round = MayRound(allows_bfloat16);
  std::optional<Rewriter> held(subgraph);
  SimplifyForAnyShape(*held);
  std::optional<NanFallbacks> fallbacks;
  const bool has_codes = MayHaveCodes(*subgraph.graph);
  if (has_codes) {
    held.reset();
    fallbacks.emplace(subgraph);
    FuseLayersBetweenCodes(held.emplace(subgraph));
  }
  Rewriter& rewriter = *held;

  // Backward graphs.
  SkipUnreadProducts(rewriter);
  HoistAboveUnpooling(rewriter);

  // Attention takes in its own masks and layouts.
  FuseAttention(rewriter, may_round);
  FoldRemainingMasks(rewriter);

  // Layouts.
  AppendInLoops(rewriter);
  LowerEinsums(rewriter, may_round);
  MergeTransposes(rewriter);
  RecognizeUpsampling(rewriter);

  // Formulas with kernels of their own, before other passes take their nodes.
  RecognizeNorms(rewriter);
  RecognizeActivations(rewriter);

  // Products and convolutions absorb their neighbours.
  FoldDilations(rewriter);
  FoldPadding(rewriter);
  if (has_codes) MoveWeightScales(rewriter);
  FoldScalesAndBiases(rewriter);
  FuseResiduals(rewriter);
  FuseActivations(rewriter);
  if (has_codes) FuseQuantizedLayers(rewriter);
  SkipUnreadPixels(rewriter);
  if (has_codes) {
    QuantizeActivations(rewriter);
    FoldRemainingCodes(rewriter);
  }
  AbsorbTransposes(rewriter);
  if (simd::Uses(simd::kAvx512Bf16) && (may_round || rewriter.Has(OpKind::kCast))) {
    RoundToBfloat16(rewriter, may_round);
  }
  AbsorbWideningOfWeights(rewriter);
  AbsorbUnpacking(rewriter);
  FoldRemainingPackedWeights(rewriter);

  // Whatever element-wise work is left.
  if (has_codes) {
    KeepCodes(rewriter);
    FuseQuantizedArithmetic(rewriter);
    fallbacks->Connect(rewriter);
  }
  FuseElementwise(rewriter);
  FuseReductions(rewriter);
  AbsorbSlices(rewriter);
}

}  // namespace runnel::internal
