#include "runnel/ops/array/copy_plan.h"

#include <algorithm>

#include "runnel/ops/compute/run_mover.h"

namespace runnel::internal {

struct CopyPlan::Step {
  void Run(const KernelContext& c) const { copy(Source(c), c.output(output)); }

  const void* Source(const KernelContext& c) const {
    if (source.kind == CopySource::Kind::kInput) return c.input(source.index);
    return source.kind == CopySource::Kind::kZero ? zero : c.output(0);
  }

  CopySource source;
  int output;
  int stage;
  const void* zero;
  StridedCopy copy;
};

namespace {

using Step = CopyPlan::Step;

// Work shorter than this gains nothing from another thread.
constexpr double kPartNanoseconds = 2000;

// Steps [begin, end), cut into 2^log_parts parts. A part has the same share of every step, so
// copies that interleave, as in a concatenation of channels, meet in the cache.
struct Stage {
  size_t begin = 0;
  size_t end = 0;
  int log_parts = 0;
  double nanoseconds = 0;
};

std::vector<Stage> FindStages(const std::vector<Step>& steps) {
  // Each part visits every step, so parts stay few.
  constexpr int kMaxLogParts = 6;
  std::vector<Stage> stages;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (i == 0 || steps[i].stage != steps[i - 1].stage) stages.push_back({.begin = i});
    stages.back().end = i + 1;
    stages.back().nanoseconds += steps[i].copy.nanoseconds();
  }
  for (Stage& stage : stages) {
    while (stage.log_parts < kMaxLogParts &&
           stage.nanoseconds > kPartNanoseconds * (2 << stage.log_parts)) {
      ++stage.log_parts;
    }
  }
  return stages;
}

void RunStage(const KernelContext& c, const std::vector<Step>& steps, const Stage& stage) {
  const int parts = 1 << stage.log_parts;
  c.ParallelFor(parts, stage.nanoseconds / parts, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      for (size_t i = stage.begin; i < stage.end; ++i) {
        const Step& step = steps[i];
        // The phase spreads steps of few tiles over the parts.
        const int64_t start = step.copy.tiles() * part + static_cast<int64_t>(i & (parts - 1));
        step.copy.CopyTiles(step.Source(c), c.output(step.output), start >> stage.log_parts,
                            (start + step.copy.tiles()) >> stage.log_parts);
      }
    }
  });
}

}  // namespace

CopyPlan::CopyPlan(KernelSetup& setup) : setup_(setup) {}
CopyPlan::~CopyPlan() = default;

void CopyPlan::Add(CopySource source, absl::Span<const CopyAxis> axes, int64_t offset, int output) {
  const DataType type = setup_.output_type(0);
  StridedCopy copy(type, axes, source.offset, offset);
  if (copy.tiles() == 0) return;
  if (steps_.empty()) steps_.reserve(std::max(setup_.num_inputs(), setup_.num_outputs()));
  steps_.push_back({source, output, stage_, ZeroElement(type), std::move(copy)});
}

void CopyPlan::AddFill(CopySource source, absl::Span<const CopyAxis> axes, int64_t offset) {
  CopyAxes repeating(axes.begin(), axes.end());
  for (CopyAxis& axis : repeating) axis.source_stride = 0;
  Add(source, repeating, offset);
}

void CopyPlan::NextStage() { ++stage_; }

void CopyPlan::MakeViews() {
  Dims writers(setup_.num_outputs());
  for (const Step& step : steps_) ++writers[step.output];
  std::erase_if(steps_, [&](const Step& step) {
    const bool is_view =
        writers[step.output] == 1 && step.source.kind == CopySource::Kind::kInput &&
        step.copy.contiguous_elements() == setup_.output(step.output).num_elements();
    if (is_view) setup_.ViewOutput(step.output, step.source.index, step.source.offset);
    return is_view;
  });
}

Kernel CopyPlan::Finish() {
  MakeViews();
  if (steps_.empty()) return {};
  if (steps_.size() == 1 && steps_[0].source.kind == CopySource::Kind::kInput) {
    return [step = std::move(steps_[0])](KernelContext& c) {
      step.copy(c, c.input(step.source.index), c.output(step.output));
    };
  }
  double nanoseconds = 0;
  for (const Step& step : steps_) nanoseconds += step.copy.nanoseconds();
  if (nanoseconds <= 2 * kPartNanoseconds) {
    return [steps = std::move(steps_)](KernelContext& c) {
      for (const Step& step : steps) step.Run(c);
    };
  }
  std::vector<Stage> stages = FindStages(steps_);
  return [steps = std::move(steps_), stages = std::move(stages)](KernelContext& c) {
    for (const Stage& stage : stages) RunStage(c, steps, stage);
  };
}

Dims StridesToBroadcast(const TensorShape& shape, int rank) {
  const Dims dense = ElementStrides(shape);
  Dims strides(rank);
  for (int back = 1; back <= std::min(rank, shape.rank()); ++back) {
    if (shape.dim(-back) != 1) strides[rank - back] = dense[shape.rank() - back];
  }
  return strides;
}

Kernel CopyKernel(KernelSetup& setup, CopySource source, absl::Span<const CopyAxis> axes) {
  CopyPlan plan(setup);
  plan.Add(source, axes);
  return plan.Finish();
}

}  // namespace runnel::internal
