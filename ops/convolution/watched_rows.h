// Lets a deadline stop a product whose rows are so long that even a few of them take long.
#pragma once

#include "runnel/base/interrupt_watch.h"
#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal {

// The rows of another source, which must outlive it. It notes their work block by block.
class WatchedRows final : public simd::RowSource {
 public:
  explicit WatchedRows(const RowSource& all)
      : RowSource(all.run_step(), all.needs_one_order()), all_(all) {}

  // Short rows need no watching, and are quicker without.
  const RowSource& ForDepth(size_t depth) const { return depth < kLeastDepth ? all_ : *this; }

  void Locate(simd::IndexRange rows, const simd::DepthBlock& block, const void** runs,
              void* scratch) const override {
    NoteWork(static_cast<double>(rows.size() * block.packed_size));
    all_.Locate(rows, block, runs, scratch);
  }

 private:
  static constexpr size_t kLeastDepth = 1 << 15;

  const RowSource& all_;
};

}  // namespace runnel::internal
