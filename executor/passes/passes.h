// The rewrites, each in a file of its own, and the order in which they run.
#pragma once

#include "runnel/executor/passes/rewriter.h"

namespace runnel::internal {

// The passes that help whatever the feeds' shapes are. They leave only standard ops.
void Simplify(Subgraph& subgraph);

// All the passes. Runs for each set of feed shapes, so a pass should not make large constants.
void Optimize(Subgraph& subgraph);

// Connects the readers of Identity and its like to its input, and drops control edges that wait
// for nothing.
void RemoveIdentities(Rewriter& rewriter);

// Computes the pure nodes whose inputs are constant, and the values that follow from shapes.
void FoldConstants(Rewriter& rewriter);

// Merges pure nodes that have the same op, attrs and inputs.
void MergeCommonSubexpressions(Rewriter& rewriter);

// Replaces the formulas of layer normalisation along the last axis by _LayerNorm.
void RecognizeLayerNorm(Rewriter& rewriter);

// Replaces the formulas of GELU and swish by _Gelu and _Swish.
void RecognizeActivations(Rewriter& rewriter);

// Replaces groups of element-wise float nodes by _FusedElementwise nodes, which give the same bits.
void FuseElementwise(Rewriter& rewriter);

}  // namespace runnel::internal
