#include "runnel/executor/passes/passes.h"

#include "runnel/executor/passes/nan_fallbacks.h"
#include "runnel/simd/cpu/targets.h"

namespace runnel::internal {
namespace {

// Each round may settle the conditions of the branches inside those that the last one inlined.
constexpr int kMaxRounds = 4;

void Simplify(Rewriter& rewriter) {
  for (int round = 1;; ++round) {
    RemoveIdentities(rewriter);
    SelectBeforeCasting(rewriter);
    FoldConstants(rewriter);
    if (round == kMaxRounds || !InlineTakenBranches(rewriter)) break;
  }
  MergeCommonSubexpressions(rewriter);
}

}  // namespace

void Simplify(Subgraph& subgraph) {
  Rewriter rewriter(subgraph);
  Simplify(rewriter);
}

void OptimizeForAnyShape(Subgraph& subgraph) {
  Rewriter rewriter(subgraph);
  Simplify(rewriter);
  if (WidenNarrowFloats(rewriter)) Simplify(rewriter);
  StoreFakeQuantizedWeights(rewriter);
}

void Optimize(Subgraph& subgraph, bool allows_bfloat16) {
  const bool has_bfloat16 = simd::Uses(simd::kAvx512Bf16),
             may_round = has_bfloat16 && allows_bfloat16;
  OptimizeForAnyShape(subgraph);
  const NanFallbacks fallbacks(subgraph);
  Rewriter rewriter(subgraph);
  FuseLayersBetweenCodes(rewriter);

  // Backward graphs.
  SkipUnreadProducts(rewriter);
  HoistAboveUnpooling(rewriter);

  // Layouts.
  LowerEinsums(rewriter, may_round);
  MergeTransposes(rewriter);

  // Formulas with kernels of their own, before other passes take their nodes.
  RecognizeLayerNorm(rewriter);
  RecognizeActivations(rewriter);

  // Products and convolutions absorb their neighbours.
  FoldDilations(rewriter);
  FoldPadding(rewriter);
  MoveWeightScales(rewriter);
  FoldScalesAndBiases(rewriter);
  FuseResiduals(rewriter);
  FuseActivations(rewriter);
  FuseQuantizedLayers(rewriter);
  SkipUnreadPixels(rewriter, may_round);
  QuantizeActivations(rewriter);
  FoldRemainingWeights(rewriter);
  AbsorbTransposes(rewriter);
  if (has_bfloat16) RoundToBfloat16(rewriter, may_round);
  AbsorbWideningOfWeights(rewriter);

  // Whatever element-wise work is left.
  KeepCodes(rewriter);
  FuseQuantizedArithmetic(rewriter);
  fallbacks.Connect(rewriter);
  FuseElementwise(rewriter);
  FuseReductions(rewriter);
}

}  // namespace runnel::internal
