#include "runnel/ops/sequences/ctc_lattice.h"

#include <limits>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/simd/reduction/softmax.h"
#include "runnel/simd/sequences/alignments.h"

namespace runnel::internal {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();
constexpr int64_t kSpareRows = 5;

}  // namespace

CtcLattice::CtcLattice(absl::Span<const int32_t> labels, int32_t blank, int64_t steps,
                       bool merge_repeated)
    : labels_(labels), blank_(blank), steps_(steps), states_(2 * std::ssize(labels) + 1) {
  const int64_t size = MultiplyDims(2 * steps + kSpareRows + 1, states_ + 2);
  emissions_ = static_cast<double*>(ThreadScratch(size * sizeof(double)));
  rows_ = emissions_ + steps * states_;
  WatchedFill(rows_, (steps + kSpareRows) * (states_ + 2) + 2, kNever);
  stay_ = Row(steps + 3);
  skip_ = Row(steps + 4);
  for (const int64_t u : Watched(states_)) {
    const bool is_label = u % 2 == 1;
    if (merge_repeated || !is_label) stay_[u] = 0;
    if (is_label && u > 1 && !(merge_repeated && ClassOf(u) == ClassOf(u - 2))) skip_[u] = 0;
  }
}

void CtcLattice::Advance(const double* from, int64_t back, double* to) const {
  const double* const skip = back > 0 ? skip_ : skip_ + 2;
  for (const auto [at, size] : Pieces(states_)) {
    simd::SumAlignments(from + at, back, stay_ + at, skip + at, size, to + at);
  }
}

double CtcLattice::Forward() {
  std::copy_n(emissions(0), std::min<int64_t>(states_, 2), Row(0));
  for (int64_t t = 1; t < steps_; ++t) {
    double* const row = Row(t);
    const double* const emitted = emissions(t);
    Advance(Row(t - 1), 1, row);
    for (int64_t u = 0; u < states_; ++u) row[u] += emitted[u];
  }
  // An alignment ends in one of the last two states, which are the ways into the last.
  double total;
  const int64_t last = states_ - 1;
  simd::SumAlignments(Row(steps_ - 1) + last, 1, stay_ + last, skip_ + last, 1, &total);
  return total;
}

void CtcLattice::Backward(double total, absl::FunctionRef<void(int64_t, const double*)> visit) {
  // The probability of the steps after a state, without the state's own emission and with it.
  double *const after = Row(steps_), *const from_here = Row(steps_ + 1);
  double* const shares = Row(steps_ + 2);
  for (int64_t u = std::max<int64_t>(states_ - 2, 0); u < states_; ++u) after[u] = 0;
  for (int64_t t = steps_ - 1; t >= 0; --t) {
    const double *const before = Row(t), *const emitted = emissions(t);
    for (const int64_t u : Watched(states_)) {
      // Rounding must not make a share more than the whole.
      shares[u] = std::min(before[u] + after[u], total);
      from_here[u] = after[u] + emitted[u];
    }
    simd::SoftmaxLoops<double>::Get().weigh(shares, total, shares, states_);
    visit(t, shares);
    if (t > 0) Advance(from_here, -1, after);
  }
}

}  // namespace runnel::internal
