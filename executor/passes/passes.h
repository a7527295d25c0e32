// The rewrites, each in a file of its own, and the order in which they run.
#pragma once

#include "runnel/executor/passes/rewriter.h"

namespace runnel::internal {

// The passes that help whatever the feeds' shapes are. They leave only standard ops.
void Simplify(Subgraph& subgraph);

// Those, and the widening of narrow floats, so that the plans for all shapes share the
// widened constants.
void SimplifyForAnyShape(Subgraph& subgraph);

// After that: the fusions that need no sizes but those of the weights. A program does them once, so
// that each new shape has a smaller graph to rewrite.
void FuseForAnyShape(Subgraph& subgraph, bool allows_bfloat16);

// All the passes. Runs for each set of feed shapes, so a pass should not make large constants.
void Optimize(Subgraph& subgraph, bool allows_bfloat16 = false);

// Connects the readers of Identity and its like to its input, and drops control edges that wait
// for nothing.
void RemoveIdentities(Rewriter& rewriter);

// Has a gather or a slice read a large table as it is stored, so that only the part that it takes
// is cast to or from half or bfloat16.
void SelectBeforeCasting(Rewriter& rewriter);

// Computes the pure nodes whose inputs are constant, and the values that follow from shapes. It
// leaves the casts that widen a layer's weights (narrow_weights.h), the dequantising of weights
// that a layer can take as codes (quantization.h), the unpacking of weights, and if it
// `keeps_masks` what may become a mask of attention.
void FoldConstants(Rewriter& rewriter, bool keeps_masks);

// These fold what was left for other passes, and not taken by them.
void FoldRemainingMasks(Rewriter& rewriter);
void FoldRemainingCodes(Rewriter& rewriter);
void FoldRemainingPackedWeights(Rewriter& rewriter);

// Replaces a FakeQuant op of such weights by the dequantise of their codes, with the same values.
void StoreFakeQuantizedWeights(Rewriter& rewriter);

// Replaces a branch whose condition is constant by the nodes that it runs. Returns whether it did.
bool InlineTakenBranches(Rewriter& rewriter);

// Merges pure nodes that have the same op, attrs and inputs.
void MergeCommonSubexpressions(Rewriter& rewriter);

// Puts a float node between casts in place of each that computes on half or bfloat16. The casts
// round as the node did, and then fold and fuse. Returns whether there was such a node.
bool WidenNarrowFloats(Rewriter& rewriter);

// Replaces the formulas of layer and RMS normalisation by _LayerNorm, and those of group and
// instance normalisation by _GroupNorm.
void RecognizeNorms(Rewriter& rewriter);

// Replaces softmax(q * k + masks) * v by _Attention. Where layers `may_round`, it leaves small ones
// to the products on bfloat16. If the graph `will_get_sizes`, it leaves those that gain by them.
void FuseAttention(Rewriter& rewriter, bool may_round, bool will_get_sizes = false);

// Replaces the repeating of an image's rows and then of its columns by one resize.
void RecognizeUpsampling(Rewriter& rewriter);

// Has a loop's variable that grows by a concatenation grow in place.
void AppendInLoops(Rewriter& rewriter);

// Merges or cancels a Transpose with the one before it, also across element-wise ops of one array,
// and cancels chains of reshapes that come back to the shape they began with.
void MergeTransposes(Rewriter& rewriter);

// Replaces the formulas of GELU and swish by _Gelu and _Swish.
void RecognizeActivations(Rewriter& rewriter);

// Makes a convolution between SpaceToBatchND and BatchToSpaceND a dilated one.
void FoldDilations(Rewriter& rewriter);

// Has a convolution pad its own input, in place of a Pad with zeros.
void FoldPadding(Rewriter& rewriter);

// Gives a product or convolution the biases, batch norms, and arithmetic with per-channel constants
// that follow it. With `only_fixed_weights`, it leaves the products that attention may yet take.
void FoldScalesAndBiases(Rewriter& rewriter, bool only_fixed_weights = false);

// Has a product or convolution add a tensor of its output's shape.
void FuseResiduals(Rewriter& rewriter);

// Has a product, a convolution or a group norm apply the activation that follows it.
void FuseActivations(Rewriter& rewriter);

// Has a layer whose input and weights are dequantised multiply their codes.
void FuseQuantizedLayers(Rewriter& rewriter);
// The same for the layers that lead to a quantise with no help from other passes. Those are most of
// the nodes of a quantised graph, which the other passes then need not visit.
void FuseLayersBetweenCodes(Rewriter& rewriter);

// Has arithmetic on two dequantised tensors work on their codes, if its result is quantised.
void FuseQuantizedArithmetic(Rewriter& rewriter);

// Has the ops between a dequantise and a quantise work on the codes, with the same results. One
// that only selects elements does so as it is, and a chain of element-wise ones becomes a table.
void KeepCodes(Rewriter& rewriter);

// Has a product read its operands and write its result through strides, in place of Transposes.
void AbsorbTransposes(Rewriter& rewriter);

// Makes a MatMul of an Einsum that is one. Makes a batched product of one that has an operand in
// bfloat16 or int8, or of any if layers `may_round`.
void LowerEinsums(Rewriter& rewriter, bool may_round);

// Has convolutions leave out the pixels that the strides of the 1 x 1 convolutions after them pass
// over.
void SkipUnreadPixels(Rewriter& rewriter);

// Where only a layer's weights are int8, gives it their scales, and leaves a Cast of the codes.
void MoveWeightScales(Rewriter& rewriter);

// Has such a layer quantise its input as the run goes and multiply bytes, if that is quicker. Also
// gives the tiles of bytes a product of int8 by constant int8 that ends up as floats.
void QuantizeActivations(Rewriter& rewriter);

// Gives the tiles for bfloat16 the layers that they make quicker: those whose operands are bfloat16
// already, and any others if it `may_round`. Values that only such layers read stay rounded.
void RoundToBfloat16(Rewriter& rewriter, bool may_round);

// Has a product or convolution take its constant weights in half, bfloat16 or int8, in place of
// their Cast. Layer::Of does not accept the result, so this is the last of the passes on layers.
void AbsorbWideningOfWeights(Rewriter& rewriter);

// Has a product read the weights that a variable keeps packed, in place of their unpacking.
// Layer::Of does not accept the result either.
void AbsorbUnpacking(Rewriter& rewriter);

// Leaves out a product or backward convolution that only control edges need.
void SkipUnreadProducts(Rewriter& rewriter);

// Does the ReluGrad and BiasAddGrad that follow a MaxPoolGrad on the pooled tensors, which are
// smaller.
void HoistAboveUnpooling(Rewriter& rewriter);

// Replaces groups of element-wise nodes by _FusedElementwise nodes, which give the same bits.
void FuseElementwise(Rewriter& rewriter);

// Has Sum and its kin compute the element-wise formula that they reduce, with the same bits.
void FuseReductions(Rewriter& rewriter);

// Has a formula read slices of the last axis where they lie, such as the gates of a recurrent cell
// or the halves of a gated activation.
void AbsorbSlices(Rewriter& rewriter);

}  // namespace runnel::internal
