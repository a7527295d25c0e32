// What the LSTM ops share with their backward ops. A lone cell is a block of one step.
#pragma once

#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/sequences/cell_shapes.h"
#include "runnel/simd/sequences/gates.h"

namespace runnel::internal {

// The second version of the block has the forget gate before the candidate.
enum class LstmForm : uint8_t { kCell, kBlock, kBlockV2 };

// A block takes seq_len_max before these.
inline constexpr CellTensor kLstmInputs[] = {{"x", "tbi"}, {"cs_prev", "bc"}, {"h_prev", "bc"},
                                             {"w", "j4"},  {"wci", "?"},      {"wcf", "?"},
                                             {"wco", "?"}, {"b", "4"}};
inline constexpr CellTensor kLstmValues[] = {{"i", "tbc"}, {"cs", "tbc"}, {"f", "tbc"},
                                             {"o", "tbc"}, {"ci", "tbc"}, {"co", "tbc"},
                                             {"h", "tbc"}};

// Declares an op with those inputs.
OpBuilder DefineLstm(OpRegistry& registry, absl::string_view name, LstmForm form);

// Checks them, and `more` that follow them.
absl::StatusOr<CellSizes> CheckLstm(ShapeContext& c, LstmForm form,
                                    absl::Span<const CellTensor> more);

struct LstmGeometry {
  // Positions among kLstmInputs.
  enum Input : uint8_t { kX, kCsPrev, kHPrev, kWeights, kPeepholes, kBias = 7, kMore };

  LstmGeometry(const KernelSetup& s, LstmForm form);

  const float* input(const KernelContext& c, int i) const { return c.input<float>(first + i); }
  simd::LstmLayout Layout(const KernelContext& c) const;

  LstmForm form;
  int first;  // The position of x.
  bool has_peepholes;
  int64_t time;
  int64_t batch;
  int64_t inputs;
  int64_t cells;
  int64_t steps;  // Those that are computed. All that belongs to later ones is 0.
};

}  // namespace runnel::internal
