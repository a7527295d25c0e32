#include "runnel/ops/nn/long_softmax.h"

#include <cmath>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/simd/elementwise/compiled_formula.h"
#include "runnel/simd/reduction/reduce.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

// Stays in the L1 cache from one step to the next.
constexpr size_t kBlock = 2048;

template <typename Visit>
void ForEachBlock(size_t columns, Visit visit) {
  for (size_t at = 0; at < columns; at += kBlock) {
    visit(at, std::min(kBlock, columns - at));
    NoteWork(kBlock);
  }
}

// Folds the floats that `block(at, size)` points to, for each block of a row.
template <Fold kFold, typename Block>
auto FoldBlocks(size_t columns, Block block) {
  using F = Folding<kFold, float>;
  const auto fold = simd::FloatFoldLoops(kFold).runs;
  typename F::Total total = F::Identity();
  ForEachBlock(columns, [&](size_t at, size_t size) {
    typename F::Total part;
    fold(block(at, size), &part, 1, size);
    total = F::Combine(total, part);
  });
  return total;
}

// A formula of a block, which is input 0, and of two scalars.
class BlockFormula {
 public:
  BlockFormula(std::initializer_list<simd::Instruction> code) : program_(code, 3, 0b110) {}

  const float* operator()(const float* block, float a, float b, float* output, size_t size) const {
    const void* inputs[] = {block, &a, &b};
    program_.Run(inputs, output, size);
    return output;
  }

 private:
  simd::CompiledFormula program_;
};

float Largest(const float* row, size_t columns) {
  return FoldBlocks<Fold::kMax>(columns, [&](size_t at, size_t) { return row + at; });
}

}  // namespace

void SoftmaxLongRows(const float* input, float* output, size_t rows, size_t columns) {
  const BlockFormula weigh = {{{kSub}, 0, 1}, {{kExp}, 3}};
  const BlockFormula scale = {{{kMul}, 0, 1}};
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    const float max = Largest(input, columns);
    const double sum = FoldBlocks<Fold::kSum>(columns, [&](size_t at, size_t size) {
      return weigh(input + at, max, 0, output + at, size);
    });
    ForEachBlock(columns, [&](size_t at, size_t size) {
      scale(output + at, static_cast<float>(1 / sum), 0, output + at, size);
    });
  }
}

void LogSoftmaxLongRows(const float* input, float* output, size_t rows, size_t columns) {
  const BlockFormula weigh = {{{kSub}, 0, 1}, {{kExp}, 3}};
  const BlockFormula shift = {{{kSub}, 0, 1}, {{kSub}, 3, 2}};
  float weights[kBlock];
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    const float max = Largest(input, columns);
    const double sum = FoldBlocks<Fold::kSum>(
        columns, [&](size_t at, size_t size) { return weigh(input + at, max, 0, weights, size); });
    const auto logarithm = static_cast<float>(std::log(sum));
    ForEachBlock(columns, [&](size_t at, size_t size) {
      shift(input + at, max, logarithm, output + at, size);
    });
  }
}

}  // namespace runnel::internal
