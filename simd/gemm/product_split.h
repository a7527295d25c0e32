#pragma once

#include <cstddef>

#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal::simd {

// A rough time for the multiply-adds of a product on one core.
double ProductNanoseconds(const TileFamily& tiles, size_t rows, size_t depth, size_t columns);

// Into how many parts to cut each of `batch` products with a vector, which take `nanoseconds` each.
// They are bound by memory, so a thread should find the same part in its cache on every run.
size_t VectorParts(size_t threads, size_t batch, double nanoseconds);

// Cuts a product into parts for threads to share. Every element is summed in the same order however
// the product is cut, so the thread count does not change its bits.
class ProductSplit {
 public:
  // `batch` such products run together. `packed` says whether B is packed already.
  // If a deadline watches the run, the parts are short even on one thread.
  ProductSplit(size_t threads, size_t batch, size_t rows, size_t depth, const Panels& panels,
               bool packed, bool is_watched = false);

  size_t count() const { return row_parts_ * panel_parts_; }
  double nanoseconds_each() const { return nanoseconds_ / count(); }

  // Parts go row by row, so that a thread tends to read the rows that it wrote in the layer before.
  ProductPart operator[](size_t index) const {
    if (count() == 1) return {{0, rows_}, {0, panels_}};
    return {IndexRange{0, rows_}.Part(index / panel_parts_, row_parts_),
            IndexRange{0, panels_}.Part(index % panel_parts_, panel_parts_)};
  }

 private:
  size_t rows_;
  size_t panels_;
  double nanoseconds_;
  size_t row_parts_ = 1;
  size_t panel_parts_ = 1;
};

}  // namespace runnel::internal::simd
