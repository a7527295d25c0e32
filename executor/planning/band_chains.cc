#include "runnel/executor/planning/band_chains.h"

#include <algorithm>
#include <optional>

#include "runnel/base/interruption.h"
#include "runnel/executor/planning/chain_cost.h"
#include "runnel/executor/running/chain_kernel.h"

namespace runnel::internal {
namespace {

const OpSchema* ChainSchema() {
  static const auto* const schema = new OpSchema{.name = "_Chain"};
  return schema;
}

bool HasBands(const PreparedStep& step) { return step.prepared.bands && !step.on_tensors; }

// Steps [begin, end) as a chain. Each but the last must be read by a later one, by lines.
std::optional<ChainLayout> LayoutOf(const StepGraph& graph, int begin, int end) {
  ChainLayout layout;
  uint32_t unread = 0;
  for (int index = begin; index < end; ++index) {
    const PreparedStep& step = graph.steps[index];
    const Value& output = graph.values[step.outputs[0]];
    const Storage& storage = graph.storages[output.storage];
    const TensorShape& shape = output.tensor.shape;
    if (index > begin && layout.images != static_cast<size_t>(shape.dim(0))) return std::nullopt;
    layout.images = shape.dim(0);
    const auto lines = static_cast<size_t>(shape.Count(0, 2));
    ChainLayout::Layer layer = {.form = step.prepared.bands,
                                .height = static_cast<size_t>(shape.dim(1)),
                                .line_bytes = storage.bytes / lines,
                                .line_nanoseconds = step.nanoseconds / static_cast<double>(lines),
                                .is_output = index + 1 == end ||
                                             storage.kind != Storage::Kind::kArena ||
                                             storage.users.back() >= end};
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const Value& input = graph.values[step.inputs[i]];
      const Storage& from = graph.storages[input.storage];
      const bool is_made = from.kind == Storage::Kind::kArena || from.kind == Storage::Kind::kSlot;
      const int source = is_made && from.users.front() >= begin ? from.users.front() - begin
                                                                : ChainLayout::kOutside;
      if (source != ChainLayout::kOutside) {
        if (input.is_view || i >= 32 || (layer.form->banded_inputs >> i & 1) == 0)
          return std::nullopt;
        unread &= ~(uint32_t{1} << source);
      }
      layer.sources.push_back(source);
    }
    if (index + 1 < end) unread |= uint32_t{1} << layout.layers.size();
    layout.layers.push_back(std::move(layer));
  }
  return unread == 0 ? std::optional(std::move(layout)) : std::nullopt;
}

// The best way to cut the steps before some place.
struct Choice {
  double saved = 0;
  int begin = 0;  // Of the last chain, or of the last step if that stays alone.
};

std::vector<Choice> Choose(const StepGraph& graph, int num_threads) {
  std::vector<Choice> best(graph.steps.size() + 1);
  for (int end = 1; end <= std::ssize(graph.steps); ++end) {
    best[end] = {best[end - 1].saved, end - 1};
    if (!HasBands(graph.steps[end - 1])) continue;
    StopIfInterrupted();
    const int earliest = std::max<int>(0, end - static_cast<int>(ChainLayout::kMaxLayers));
    for (int begin = end - 2; begin >= earliest && HasBands(graph.steps[begin]); --begin) {
      std::optional<ChainLayout> layout = LayoutOf(graph, begin, end);
      const double saved = layout ? TuneChain(*layout, num_threads) : 0;
      if (saved > 0 && best[begin].saved + saved > best[end].saved)
        best[end] = {best[begin].saved + saved, begin};
    }
  }
  return best;
}

// The first steps of a chain are left with nothing to do.
void Join(StepGraph& graph, int begin, int end, int num_threads) {
  ChainLayout layout = *LayoutOf(graph, begin, end);
  TuneChain(layout, num_threads);
  PreparedStep chain = {.node = graph.steps[end - 1].node, .schema = ChainSchema(), .splits = true};
  for (int index = begin; index < end; ++index) {
    const PreparedStep& step = graph.steps[index];
    const ChainLayout::Layer& layer = layout.layers[index - begin];
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      if (layer.sources[i] != ChainLayout::kOutside) continue;
      if (std::ranges::count(step.prepared.dropped_inputs, i) > 0)
        chain.prepared.dropped_inputs.push_back(static_cast<int>(chain.inputs.size()));
      chain.inputs.push_back(step.inputs[i]);
    }
    if (layer.is_output) {
      chain.outputs.push_back(step.outputs[0]);
    } else {
      graph.storages[graph.values[step.outputs[0]].storage].kind = Storage::Kind::kNone;
    }
    if (step.scratch >= 0) graph.storages[step.scratch].kind = Storage::Kind::kNone;
    for (const int predecessor : step.predecessors) {
      if (predecessor < begin) chain.predecessors.push_back(predecessor);
    }
    chain.nanoseconds += step.nanoseconds;
    chain.prepared.flops += step.prepared.flops;
  }
  std::ranges::sort(chain.predecessors);
  chain.prepared.kernel = ChainKernel(std::move(layout));
  graph.steps[end - 1] = std::move(chain);
}

// `steps` is sorted, and stays so.
void Renumber(const std::vector<int>& numbers, auto& steps) {
  for (int& step : steps) step = numbers[step];
  steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
}

}  // namespace

void JoinBandChains(StepGraph& graph, int num_threads) {
  if (std::ranges::count_if(graph.steps, HasBands) < 2) return;
  const std::vector<Choice> best = Choose(graph, num_threads);
  if (best.back().saved == 0) return;
  std::vector<bool> is_absorbed(graph.steps.size());
  for (int end = static_cast<int>(graph.steps.size()); end > 0; end = best[end].begin) {
    if (best[end].begin + 1 == end) continue;
    Join(graph, best[end].begin, end, num_threads);
    std::fill(is_absorbed.begin() + best[end].begin, is_absorbed.begin() + end - 1, true);
  }
  std::vector<int> numbers;
  std::vector<PreparedStep> steps;
  for (size_t i = 0; i < is_absorbed.size(); ++i) {
    numbers.push_back(static_cast<int>(steps.size()));
    if (is_absorbed[i]) continue;
    Renumber(numbers, steps.emplace_back(std::move(graph.steps[i])).predecessors);
  }
  graph.steps = std::move(steps);
  for (Storage& storage : graph.storages) Renumber(numbers, storage.users);
}

}  // namespace runnel::internal
