#pragma once

#include <cstdint>

#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// Finds keys in a matrix of buckets that TensorFlow's MutableDenseHashTable could have laid out. A
// bucket holds a key, which is a row of integers or strings, or one of two markers. The number of
// buckets is a power of two, and a search starts at the key's hash and takes steps of 1, 2, 3, ...
class KeyBuckets {
 public:
  enum Kind { kKey, kEmpty, kDeleted };

  struct Place {
    int64_t bucket;  // Of the key, or else the first free one on its way, or else -1.
    bool is_found;
  };

  // `deleted_key` need not be initialised.
  KeyBuckets(Tensor empty_key, Tensor deleted_key);

  int64_t width() const { return width_; }
  const Tensor& marker(Kind kind) const { return kind == kEmpty ? empty_ : deleted_; }

  // Of row `row` of some keys.
  Kind KindOf(const void* keys, int64_t row) const { return loops_.kind_of(*this, keys, row); }
  // `row` of `keys` must be no marker.
  Place Search(const Tensor& buckets, const void* keys, int64_t row) const {
    return loops_.search(*this, buckets.data(), buckets.dim_size(0) - 1, keys, row);
  }
  // Copies row `from_row` of `keys` to a bucket.
  void Put(const void* keys, int64_t from_row, const Tensor& buckets, int64_t bucket) const {
    loops_.put(keys, from_row, width_, buckets.data(), bucket);
  }

 private:
  template <typename Key>
  struct Typed;

  struct Loops {
    Kind (*kind_of)(const KeyBuckets&, const void*, int64_t);
    Place (*search)(const KeyBuckets&, const void*, uint64_t, const void*, int64_t);
    void (*put)(const void*, int64_t, int64_t, void*, int64_t);
  };

  Tensor empty_;
  Tensor deleted_;
  int64_t width_;
  Loops loops_;
};

}  // namespace runnel::internal
