// _Attention, the internal op that computes softmax(masks(queries * keys^T * scale)) * values with
// no matrix of scores in memory. Its inputs are those three, and then the masks' terms in order.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "runnel/graph/attr.h"

namespace runnel::internal {

inline constexpr char kAttentionOp[] = "_Attention";

struct AttentionForm {
  // One digit of an index into the batch: `size` steps along an axis, or along none if that is -1.
  struct Factor {
    int64_t size;
    int axis;
  };
  // Where a tensor holds a matrix for each entry of the batch. It may lack an axis, which is then
  // -1. Every tensor's factors, outermost first, multiply to the same count.
  struct Matrices {
    std::vector<Factor> batch;
    int row_axis = -1;
    int column_axis = -1;
  };
  // Holds for query i and key j if lowest <= j - i <= highest.
  struct Band {
    static constexpr int64_t kFar = int64_t{1} << 60;

    bool operator==(const Band&) const = default;

    int64_t lowest = -kFar;
    int64_t highest = kFar;
  };
  struct Term {
    Matrices matrices;  // With a row for each query, and a column for each key.
    bool is_negated;
  };
  struct Mask {
    // The first has one term of numbers. The others have a condition: that the band and all their
    // terms of booleans hold. Where it fails, `fill` is added to the score, or takes its place.
    enum Kind { kAddTensor, kAddFill, kReplace };

    Kind kind;
    double fill = 0;
    Band band;
    std::vector<Term> terms;
  };

  // The scale may be applied elsewhere than it was written, so it must not be extreme.
  static bool CanScale(double scale) {
    return std::abs(scale) >= 0x1p-12 && std::abs(scale) <= 256;
  }

  // Each has a row for each query or key. Either its rows or its columns lie along its last axis;
  // for the results, the columns do.
  Matrices queries, keys, values, results;
  double scale = 1;
  std::vector<Mask> masks;
  // Whether a weight becomes zero, after the softmax, where the last mask's condition fails.
  bool zeroes_weights = false;
};

AttrMap AttentionAttrs(AttentionForm form);

}  // namespace runnel::internal
