#include "runnel/ops/kernel/packed_weights.h"

#include <cstring>

#include "runnel/base/page_returner.h"
#include "runnel/simd/gemm/packing.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// Smaller weights cost little to hold twice, and rewrites can then fold a scale into them.
constexpr int64_t kFewestBytes = 1 << 20;
// Narrower or shallower products have quicker methods than tiles.
constexpr int64_t kShortestSide = 64;

struct Layout {
  Layout(DataType type, const MatrixForm& form)
      : element(type == DT_FLOAT ? simd::Element::kFloat : simd::Element::kDouble),
        blocks(simd::RealTiles(element), 1, form.depth),
        panels(simd::RealTiles(element), form.columns) {}

  simd::Element element;
  simd::DepthBlocks blocks;
  simd::Panels panels;
};

}  // namespace

bool PackedWeights::Suit(DataType type, const MatrixForm& form) {
  return (type == DT_FLOAT || type == DT_DOUBLE) &&
         std::min(form.depth, form.columns) >= kShortestSide &&
         form.depth * form.columns * ElementBytes(type) >= kFewestBytes;
}

std::shared_ptr<const PackedWeights> PackedWeights::Make(const Tensor& plain,
                                                         const MatrixForm& form, bool may_destroy) {
  const auto [element, blocks, panels] = Layout(plain.dtype(), form);
  absl::StatusOr<Tensor> tensor =
      Tensor::Allocate(plain.dtype(), {form.depth, static_cast<int64_t>(panels.packed_width())});
  if (!tensor.ok()) return nullptr;
  simd::PackedMatrices packed(blocks, panels, tensor->data());
  // Nothing may fail once the first page is gone.
  auto weights = std::make_shared<const PackedWeights>(*std::move(tensor), plain.shape(), form);
  const size_t stride = form.transposed ? form.depth : form.columns;
  const simd::MatrixView matrix = {plain.data(), stride, form.transposed};
  PageReturner spent(may_destroy ? const_cast<void*>(plain.data()) : nullptr);
  const auto finish_rows = [&](size_t rows) { spent.ReturnFirst(rows * stride * SizeOf(element)); };
  if (form.transposed) {
    for (size_t panel = 0; panel < panels.count(); ++panel) {
      for (size_t i = 0; i < blocks.count(); ++i)
        packed.PackPart(0, matrix, nullptr, i, {panel, panel + 1});
      finish_rows(panels.first_column(panel + 1));
    }
  } else {
    for (size_t i = 0; i < blocks.count(); ++i) {
      packed.PackPart(0, matrix, nullptr, i, {0, panels.count()});
      finish_rows(blocks[i].first + blocks[i].size());
    }
  }
  return weights;
}

absl::StatusOr<Tensor> PackedWeights::Restore() const {
  RUNNEL_ASSIGN_OR_RETURN(Tensor plain, Tensor::Allocate(type(), shape()));
  UnpackWeights(type(), packed_.data(), form_, plain.data());
  return plain;
}

void UnpackWeights(DataType type, const void* packed, const MatrixForm& form, void* plain) {
  const auto [element, blocks, panels] = Layout(type, form);
  const simd::PackedMatrices matrix(blocks, panels, const_cast<void*>(packed));
  const size_t bytes = SizeOf(element), lanes = panels.tiles().lanes;
  for (size_t i = 0; i < blocks.count(); ++i) {
    const simd::DepthBlock block = blocks[i];
    for (size_t panel = 0; panel < panels.count(); ++panel) {
      const size_t width = panels.vectors(panel) * lanes;
      // `count` columns, from `at` in the panel to `place` after its first column.
      const auto copy = [&, element = element, column = panels.first_column(panel)](
                            size_t at, size_t count, size_t place) {
        const void* const from = Advance(element, matrix.panel(0, block, panel), at);
        if (form.transposed) {
          return simd::TransposeElements(
              bytes, from, width, block.size(), count,
              Advance(element, plain, (column + place) * form.depth + block.first), form.depth);
        }
        for (size_t k = 0; k < block.size(); ++k) {
          std::memcpy(Advance(element, plain, (block.first + k) * form.columns + column + place),
                      Advance(element, from, k * width), count * bytes);
        }
      };
      copy(0, width - lanes, 0);
      copy(width - lanes, lanes, panels.last_vector(panel));
    }
  }
}

}  // namespace runnel::internal
