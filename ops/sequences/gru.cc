// One step of a gated recurrent unit (GRU), forwards and backwards.

#include "runnel/ops/sequences/cell_products.h"
#include "runnel/ops/sequences/cell_shapes.h"
#include "runnel/ops/sequences/register.h"
#include "runnel/simd/sequences/gates.h"

namespace runnel::internal {
namespace {

enum GruInput : uint8_t {
  kX,
  kHPrev,
  kGateWeights,
  kCandidateWeights,
  kGateBias,
  kCandidateBias,
  kR
};

// The forward op takes those before r.
constexpr CellTensor kInputs[] = {{"x", "bi"},   {"h_prev", "bc"}, {"w_ru", "j2"}, {"w_c", "jc"},
                                  {"b_ru", "2"}, {"b_c", "c"},     {"r", "bc"},    {"u", "bc"},
                                  {"c", "bc"},   {"d_h", "bc"}};
constexpr CellTensor kValues[] = {{"r", "bc"}, {"u", "bc"}, {"c", "bc"}, {"h", "bc"}};
constexpr CellTensor kGradients[] = {
    {"d_x", "bi"}, {"d_h_prev", "bc"}, {"d_c_bar", "bc"}, {"d_r_bar_u_bar", "b2"}};

absl::StatusOr<Kernel> Forward(KernelSetup& s) {
  const int64_t batch = s.input(kHPrev).dim(0), cells = s.input(kHPrev).dim(1);
  const CellWeights gates(s, kGateWeights, cells, batch, batch);
  const CellWeights candidate(s, kCandidateWeights, cells, batch, batch);
  s.ReserveScratch(5 * batch * cells * sizeof(float));
  s.set_flops(3 * (candidate.of_input.flops() + candidate.of_state.flops()));
  return [=](KernelContext& c) {
    const float *const x = c.input<float>(kX), *const h_prev = c.input<float>(kHPrev);
    float *const partial = c.scratch<float>(), *const sums = partial + 2 * batch * cells;
    float *const reset = sums + 2 * batch * cells, *const u = c.output<float>(1);
    gates.of_input.Multiply(c, x, c.input<float>(kGateBias), nullptr, partial);
    gates.of_state.Multiply(c, h_prev, nullptr, partial, sums);
    ForEachMember(c, batch, cells, [&](int64_t member) {
      const int64_t at = member * cells;
      simd::OpenGruGates(cells, sums + 2 * at, h_prev + at, c.output<float>(0) + at, u + at,
                         reset + at);
    });
    candidate.of_input.Multiply(c, x, c.input<float>(kCandidateBias), nullptr, partial);
    candidate.of_state.Multiply(c, reset, nullptr, partial, sums);
    ForEachMember(c, batch, cells, [&](int64_t member) {
      const int64_t at = member * cells;
      simd::UpdateGru(cells, sums + at, h_prev + at, u + at, c.output<float>(2) + at,
                      c.output<float>(3) + at);
    });
  };
}

absl::StatusOr<Kernel> Backward(KernelSetup& s) {
  const int64_t batch = s.input(kX).dim(0), inputs = s.input(kX).dim(1);
  const int64_t cells = s.input(kHPrev).dim(1);
  s.ReserveScratch(batch * std::max(inputs, cells) * sizeof(float));
  s.set_flops(6.0 * static_cast<double>(batch) *
              static_cast<double>(s.input(kCandidateWeights).num_elements()));
  return [=](KernelContext& c) {
    const auto values = [&](int64_t member) {
      const auto row = [&](int i) { return c.input<float>(i) + member * cells; };
      return simd::GruValues{row(kHPrev), row(kR), row(kR + 1), row(kR + 2), row(kR + 3)};
    };
    // Carries the gradient of some sums back through rows [first, first + rows) of their weights.
    const auto back = [&](const CellMatrix& d, int weights, int64_t first, int64_t rows,
                          float* result, const float* addend) {
      const CellMatrix part{c.input<float>(weights) + first * d.columns, rows, d.columns};
      MultiplyCellMatrices(c, d, part.Transposed(), result, addend);
    };
    float *const d_c = c.output<float>(2), *const d_gates = c.output<float>(3);
    auto* const partial = c.scratch<float>();
    ForEachMember(c, batch, cells, [&](int64_t i) {
      simd::UnupdateGru(cells, values(i), d_c + i * cells, d_gates + (2 * i + 1) * cells);
    });
    back({d_c, batch, cells}, kCandidateWeights, inputs, cells, partial, nullptr);
    ForEachMember(c, batch, cells, [&](int64_t i) {
      simd::UnresetGru(cells, values(i), partial + i * cells, d_gates + 2 * i * cells);
    });
    back({d_gates, batch, 2 * cells}, kGateWeights, inputs, cells, c.output<float>(1), partial);
    back({d_c, batch, cells}, kCandidateWeights, 0, inputs, partial, nullptr);
    back({d_gates, batch, 2 * cells}, kGateWeights, 0, inputs, c.output<float>(0), partial);
  };
}

OpBuilder DefineGru(OpRegistry& registry, absl::string_view name,
                    absl::Span<const CellTensor> inputs, absl::Span<const CellTensor> outputs) {
  OpBuilder op = registry.Define(name);
  AddCellTensors(op, inputs, outputs);
  op.Attr("T: {float}").ShapeClosure([inputs, outputs](ShapeContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const CellSizes sizes, CellSizes::Of(c, 0, false, inputs));
    sizes.SetOutputs(c, outputs);
    return absl::OkStatus();
  });
  return op;
}

}  // namespace

void RegisterGruOps(OpRegistry& registry) {
  DefineGru(registry, "GRUBlockCell", {kInputs, kR}, kValues)
      .Doc("Takes one step of a GRU, and gives its gates too.")
      .Kernel(Forward);
  DefineGru(registry, "GRUBlockCellGrad", kInputs, kGradients)
      .Doc("Gives the gradients of a GRU step's input, state, candidate and gates.")
      .Kernel(Backward);
}

}  // namespace runnel::internal
