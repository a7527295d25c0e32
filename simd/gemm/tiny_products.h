// Batches of products so small that a tile would be mostly empty. Here a vector holds adjacent
// results instead, across the rows of a matrix and across the batch. Each step along the depth
// loads a stretch of either operand, and shuffles the factors into the lanes that need them.
#pragma once

#include <cstddef>
#include <vector>

#include "runnel/simd/gemm/layout.h"

namespace runnel::internal::simd {

// c = a * b, where a is m x k and b is k x n. Here a complex number counts as one element.
struct TinyShape {
  static constexpr size_t kMaxSize = 8;

  struct Strides {
    size_t matrix, row, column;
  };

  size_t m, k, n;
  Strides a, b, c;
  Conjugation conjugation;
};

class TinyProducts {
 public:
  // The family's operands and results must have one type. No size is 0 or over kMaxSize.
  TinyProducts(const TileFamily& tiles, const TinyShape& shape);

  // Runs go quickest on a multiple of this many matrices.
  size_t block_size() const { return block_groups_ * group_size_; }
  double nanoseconds_each() const { return nanoseconds_each_; }

  // Multiplies `count` pairs of matrices. A result's bits do not depend on its place among them.
  void Run(const void* a, const void* b, void* c, size_t count) const;

  // Where the lanes of a vector find one factor: within `span` elements from `offset` on.
  struct Factor {
    size_t offset, span;
    char indices[TileFamily::kMaxVectorBytes];  // Integers as wide as the elements.
  };
  // A real product has one term for each step along the depth, and a complex one has two.
  struct Term {
    Factor a, b;
    char signs[TileFamily::kMaxVectorBytes];
  };
  // One vector of results.
  struct Piece {
    size_t offset, count;
    Term terms[2];
  };

 private:
  const TileFamily* tiles_;
  TinyShape shape_;
  // Whether each factor's whole depth lies in two vectors, which are then loaded only once.
  bool holds_factors_ = false;
  // The pieces repeat with each group of matrices, and each passes over a block of groups in turn.
  size_t group_size_ = 1;
  size_t block_groups_ = 1;
  double nanoseconds_each_;
  std::vector<Piece> of_group_;
  std::vector<Piece> of_one_;
};

}  // namespace runnel::internal::simd
