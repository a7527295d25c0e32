// Long short-term memory (LSTM): one step, or a whole sequence.

#include <limits>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/sequences/cell_products.h"
#include "runnel/ops/sequences/lstm_form.h"
#include "runnel/ops/sequences/register.h"

namespace runnel::internal {
namespace {

using enum LstmGeometry::Input;

// The inputs of all steps are multiplied at once, so a step multiplies only the state.
class Lstm {
 public:
  Lstm(KernelSetup& s, LstmForm form)
      : g_(s, form),
        weights_(s, g_.first + kWeights, g_.cells, g_.steps * g_.batch, g_.batch),
        forget_bias_(s.attr("forget_bias").Float()),
        clip_(s.attr("cell_clip").Float()) {
    if (!(clip_ > 0)) clip_ = std::numeric_limits<float>::infinity();
    s.ReserveScratch((g_.steps + 1) * g_.batch * 4 * g_.cells * sizeof(float));
    s.set_flops(weights_.of_input.flops() +
                static_cast<double>(g_.steps) * weights_.of_state.flops());
  }

  void operator()(KernelContext& c) const {
    const int64_t cells = g_.cells, size = g_.batch * cells;
    const simd::LstmLayout layout = g_.Layout(c);
    auto* const sums = c.scratch<float>();
    float* const from_inputs = sums + 4 * size;
    weights_.of_input.Multiply(c, g_.input(c, kX), g_.input(c, kBias), nullptr, from_inputs);
    const float *cs = g_.input(c, kCsPrev), *h = g_.input(c, kHPrev);
    for (const int64_t t : Watched(g_.steps, 100 + weights_.of_state.flops() / 50)) {
      weights_.of_state.Multiply(c, h, nullptr, from_inputs + t * 4 * size, sums);
      ForEachMember(c, g_.batch, cells, [&](int64_t i) {
        simd::StepLstm(layout, forget_bias_, clip_, sums + i * 4 * cells, cs + i * cells,
                       Outputs(c, t * size + i * cells));
      });
      cs = Outputs(c, t * size).cs;
      h = Outputs(c, t * size).h;
    }
    for (int i = 0; i < std::ssize(kLstmValues); ++i) {
      WatchedFill(c.output<float>(i) + g_.steps * size, (g_.time - g_.steps) * size);
    }
  }

 private:
  static simd::LstmValues<float> Outputs(const KernelContext& c, int64_t at) {
    const auto output = [&](int i) { return c.output<float>(i) + at; };
    return {output(0), output(1), output(2), output(3), output(4), output(5), output(6)};
  }

  LstmGeometry g_;
  CellWeights weights_;
  float forget_bias_;
  float clip_;
};

void DefineForward(OpRegistry& registry, absl::string_view name, LstmForm form,
                   absl::string_view doc) {
  OpBuilder op = DefineLstm(registry, name, form);
  AddCellTensors(op, {}, kLstmValues);
  if (form != LstmForm::kBlockV2) op.Attr("forget_bias: float = 1");
  op.Doc(doc)
      .Attr(form == LstmForm::kBlockV2 ? "cell_clip: float = 0" : "cell_clip: float = 3")
      .Attr("use_peephole: bool = false")
      .Attr("T: {half, float}")
      .ShapeClosure([form](ShapeContext& c) -> absl::Status {
        RUNNEL_ASSIGN_OR_RETURN(const CellSizes sizes, CheckLstm(c, form, {}));
        sizes.SetOutputs(c, kLstmValues);
        return absl::OkStatus();
      })
      .Kernel([form](KernelSetup& s) -> absl::StatusOr<Kernel> { return Kernel(Lstm(s, form)); });
}

}  // namespace

void RegisterLstmOps(OpRegistry& registry) {
  DefineForward(registry, "LSTMBlockCell", LstmForm::kCell,
                "Takes one step of an LSTM, and gives its gates too.");
  DefineForward(registry, "BlockLSTM", LstmForm::kBlock,
                "Runs an LSTM over the first steps of a sequence, and gives its gates too.");
  DefineForward(registry, "BlockLSTMV2", LstmForm::kBlockV2,
                "As BlockLSTM, with the forget gate before the candidate and no bias of its own.");
}

}  // namespace runnel::internal
