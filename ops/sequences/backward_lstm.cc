// The ops that carry gradients back through an LSTM.

#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/sequences/cell_products.h"
#include "runnel/ops/sequences/lstm_form.h"
#include "runnel/ops/sequences/register.h"
#include "runnel/simd/gemm/packing.h"

namespace runnel::internal {
namespace {

using enum LstmGeometry::Input;

constexpr CellTensor kCellGradients[] = {{"cs_prev_grad", "bc"},
                                         {"dicfo", "b4"},
                                         {"wci_grad", "?"},
                                         {"wcf_grad", "?"},
                                         {"wco_grad", "?"}};
// In the order of kLstmInputs.
constexpr CellTensor kBlockGradients[] = {
    {"x_grad", "tbi"}, {"cs_prev_grad", "bc"}, {"h_prev_grad", "bc"}, {"w_grad", "j4"},
    {"wci_grad", "?"}, {"wcf_grad", "?"},      {"wco_grad", "?"},     {"b_grad", "4"}};

absl::Span<const CellTensor> GradientsOf(LstmForm form) {
  if (form == LstmForm::kCell) return kCellGradients;
  return kBlockGradients;
}

int FirstPeepholeOutput(LstmForm form) { return form == LstmForm::kCell ? 2 : int{kPeepholes}; }

// What follows kLstmInputs: the forward op's results, of which a cell needs no h, and two
// gradients.
std::vector<CellTensor> MoreInputs(LstmForm form) {
  std::vector<CellTensor> more(std::begin(kLstmValues), std::end(kLstmValues));
  if (form == LstmForm::kCell) more.pop_back();
  more.insert(more.end(), {{"cs_grad", "tbc"}, {"h_grad", "tbc"}});
  return more;
}

absl::Status BackwardShape(ShapeContext& c, LstmForm form) {
  RUNNEL_ASSIGN_OR_RETURN(const CellSizes sizes, CheckLstm(c, form, MoreInputs(form)));
  sizes.SetOutputs(c, GradientsOf(form));
  for (int i = 0; i < 3; ++i) {
    const int64_t size = c.input((form != LstmForm::kCell) + kPeepholes + i).dim(0);
    c.set_output(FirstPeepholeOutput(form) + i, size == kUnknownDim && c.attr("use_peephole").Bool()
                                                    ? sizes.Shape("c")
                                                    : PartialShape({size}));
  }
  return absl::OkStatus();
}

class BackwardLstm {
 public:
  BackwardLstm(KernelSetup& s, LstmForm form)
      : g_(s, form),
        size_(g_.batch * g_.cells),
        rows_(g_.steps * g_.batch),
        last_(s.num_inputs() - 1) {
    for (int i = 0; i < 3; ++i) peephole_sizes_[i] = s.input(g_.first + kPeepholes + i).dim(0);
    const int64_t of_block = 4 * g_.cells * (rows_ + 2 * g_.cells);
    s.ReserveScratch((rows_ + 4 * size_ + (form == LstmForm::kCell ? 0 : of_block)) *
                     sizeof(float));
    if (form == LstmForm::kCell) return;
    s.set_flops(4.0 * static_cast<double>(rows_) *
                static_cast<double>(s.output(kWeights).num_elements()));
  }

  void operator()(KernelContext& c) const {
    WatchedFill(ones(c), rows_, 1);
    if (g_.has_peepholes) WatchedFill(peephole_terms(c), 3 * size_);
    if (g_.form == LstmForm::kCell) {
      // Nothing comes from a later step, and adding -0 changes no number.
      WatchedFill(c.output<float>(0), size_, -0.f);
      WatchedFill(zeros(c), size_, -0.f);
      Unstep(c, 0, zeros(c), c.output<float>(0), c.output<float>(1));
    } else {
      UnrunBlock(c);
    }
    for (int i = 0; i < 3; ++i) {
      float* const output = c.output<float>(FirstPeepholeOutput(g_.form) + i);
      if (g_.has_peepholes && rows_ > 0) {
        SumRows(c, {peephole_terms(c) + i * size_, g_.batch, g_.cells}, output);
      } else {
        WatchedFill(output, peephole_sizes_[i]);
      }
    }
  }

 private:
  // The parts of the scratch memory. Each member of the batch has its own terms for the peepholes.
  float* peephole_terms(const KernelContext& c) const { return c.scratch<float>(); }
  float* zeros(const KernelContext& c) const { return peephole_terms(c) + 3 * size_; }
  float* ones(const KernelContext& c) const { return zeros(c) + size_; }
  float* rest(const KernelContext& c) const { return ones(c) + rows_; }

  void SumRows(const KernelContext& c, const CellMatrix& matrix, float* sums) const {
    MultiplyCellMatrices(c, {ones(c), 1, matrix.rows}, matrix, sums);
  }

  void Unstep(const KernelContext& c, int64_t t, const float* later_h, float* carried_cs,
              float* d_sums) const {
    const simd::LstmLayout layout = g_.Layout(c);
    ForEachMember(c, g_.batch, g_.cells, [&](int64_t member) {
      const int64_t own = member * g_.cells, at = t * size_ + own;
      const auto value = [&](int i) { return g_.input(c, kMore + i) + at; };
      float* const terms = peephole_terms(c) + own;
      simd::UnstepLstm(layout, t == 0 ? g_.input(c, kCsPrev) + own : value(1) - size_,
                       {value(0), value(1), value(2), value(3), value(4), value(5)},
                       {.cs = c.input<float>(last_ - 1) + at,
                        .h = c.input<float>(last_) + at,
                        .later_h = later_h + own,
                        .carried_cs = carried_cs + own,
                        .sums = d_sums + 4 * own,
                        .peepholes = {terms, terms + size_, terms + 2 * size_}});
    });
  }

  // Only the state's gradient goes step by step. The others are products over all steps at once.
  void UnrunBlock(const KernelContext& c) const {
    const int64_t cells = g_.cells, gates = 4 * cells, inputs = g_.inputs, batch = g_.batch;
    const float* const weights = g_.input(c, kWeights);
    float *const d_cs = c.output<float>(kCsPrev), *const d_h = c.output<float>(kHPrev);
    float *const d_sums = rest(c), *const turned = d_sums + rows_ * gates;
    for (const auto [at, size] : Pieces(cells, static_cast<double>(gates))) {
      simd::TransposeElements(sizeof(float), weights + (inputs + at) * gates, gates, size, gates,
                              turned + at, cells);
    }
    WatchedFill(d_cs, size_);
    WatchedFill(d_h, size_);
    for (const int64_t back : Watched(g_.steps, 100 + 0.2 * static_cast<double>(size_ * cells))) {
      const int64_t t = g_.steps - 1 - back;
      Unstep(c, t, d_h, d_cs, d_sums + t * 4 * size_);
      MultiplyCellMatrices(c, {d_sums + t * 4 * size_, batch, gates}, {turned, gates, cells}, d_h);
    }

    const CellMatrix all{d_sums, rows_, gates};
    float *const d_x = c.output<float>(kX), *const d_w = c.output<float>(kWeights);
    MultiplyCellMatrices(c, all, CellMatrix{weights, inputs, gates}.Transposed(), d_x);
    WatchedFill(d_x + rows_ * inputs, (g_.time - g_.steps) * batch * inputs);
    MultiplyCellMatrices(c, CellMatrix{g_.input(c, kX), rows_, inputs}.Transposed(), all, d_w);
    // The first step read h_prev, and the others the output before.
    const int64_t first = std::min(rows_, batch);
    float* const of_first = turned + cells * gates;
    MultiplyCellMatrices(c, CellMatrix{g_.input(c, kHPrev), first, cells}.Transposed(),
                         {d_sums, first, gates}, of_first);
    MultiplyCellMatrices(
        c, CellMatrix{c.input<float>(last_ - 2), rows_ - first, cells}.Transposed(),
        {d_sums + first * gates, rows_ - first, gates}, d_w + inputs * gates, of_first);
    SumRows(c, all, c.output<float>(kBias));
  }

  LstmGeometry g_;
  int64_t size_;  // Of a step's state.
  int64_t rows_;  // Members of the batch, over all steps.
  int last_;      // The position of the last input.
  int64_t peephole_sizes_[3];
};

void DefineBackward(OpRegistry& registry, absl::string_view name, LstmForm form,
                    absl::string_view doc) {
  OpBuilder op = DefineLstm(registry, name, form);
  AddCellTensors(op, MoreInputs(form), GradientsOf(form));
  op.Doc(doc)
      .Attr("use_peephole: bool")
      .Attr("T: {half, float}")
      .ShapeClosure([form](ShapeContext& c) { return BackwardShape(c, form); })
      .Kernel([form](KernelSetup& s) -> absl::StatusOr<Kernel> {
        return Kernel(BackwardLstm(s, form));
      });
}

}  // namespace

void RegisterBackwardLstmOps(OpRegistry& registry) {
  DefineBackward(registry, "LSTMBlockCellGrad", LstmForm::kCell,
                 "Gives the gradients of an LSTM step's state, gates and peepholes.");
  DefineBackward(registry, "BlockLSTMGrad", LstmForm::kBlock,
                 "Gives the gradients of the inputs of BlockLSTM.");
  DefineBackward(registry, "BlockLSTMGradV2", LstmForm::kBlockV2,
                 "Gives the gradients of the inputs of BlockLSTMV2.");
}

}  // namespace runnel::internal
