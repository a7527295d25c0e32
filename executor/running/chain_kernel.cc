#include "runnel/executor/running/chain_kernel.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "runnel/base/interrupt_watch.h"
#include "runnel/simd/cpu/thread_memory.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

using simd::IndexRange;

class Chain {
 public:
  explicit Chain(ChainLayout layout) : layout_(std::move(layout)) {
    std::array<size_t, ChainLayout::kMaxLayers> most_lines = {};
    for (size_t part = 0; part < layout_.parts; ++part) {
      for (const Action& action : schedules_.emplace_back(Schedule(layout_.Part(part)))) {
        most_lines[action.layer] =
            std::max(most_lines[action.layer], action.lines.end - action.kept.begin);
        nanoseconds_ += action.lines.size() * layout_.layers[action.layer].line_nanoseconds;
      }
    }
    for (size_t i = 0; i < layout_.layers.size(); ++i) {
      offsets_[i] = bytes_;
      // The extra lines keep a load from waiting for a store whose address is equal modulo 4 KB.
      if (!layout_.layers[i].is_output)
        bytes_ += AlignUp(most_lines[i] * layout_.layers[i].line_bytes) + 5 * kAlignment;
    }
  }

  void operator()(KernelContext& c) const {
    const size_t parts = layout_.parts;
    c.ParallelFor(layout_.images * parts, nanoseconds_ / parts, [&](size_t unit, size_t end) {
      // The layers have ThreadScratch for themselves.
      static const simd::ThreadMemory memory;
      char* const buffers = static_cast<char*>(memory.Get(bytes_));
      for (; unit < end; ++unit) Run(c, unit / parts, schedules_[unit % parts], buffers);
    });
  }

 private:
  // A layer moves the lines that it keeps to the start of its buffer, and computes more after them.
  struct Action {
    size_t layer;
    IndexRange kept;
    IndexRange lines;
  };

  // The first line of a layer that any of its readers may yet read.
  size_t FirstWanted(size_t layer, const ChainLayout::Lines& next,
                     const ChainLayout::Lines& whole) const {
    size_t first = SIZE_MAX;
    for (size_t i = layer + 1; i < layout_.layers.size(); ++i) {
      const ChainLayout::Layer& reader = layout_.layers[i];
      const IndexRange left = {std::max(next[i].end, whole[i].begin), whole[i].end};
      for (size_t input = 0; input < reader.sources.size() && left.begin < left.end; ++input) {
        if (reader.sources[input] == static_cast<int>(layer))
          first = std::min(first, reader.LinesRead(input, left).begin);
      }
    }
    return first;
  }

  // Each layer computes all of its lines for the part, in order and once.
  std::vector<Action> Schedule(IndexRange part) const {
    const ChainLayout::Lines whole = layout_.Needed(part);
    ChainLayout::Lines done;
    for (size_t i = 0; i < layout_.layers.size(); ++i) done[i] = {whole[i].begin, whole[i].begin};
    std::vector<Action> actions;
    for (size_t end = part.begin; end < part.end;) {
      end = std::min(end + layout_.band, part.end);
      const ChainLayout::Lines needed = layout_.Needed({part.begin, end});
      for (size_t i = 0; i < layout_.layers.size(); ++i) {
        IndexRange& held = done[i];
        if (needed[i].end <= held.end) continue;
        held.begin = std::clamp(FirstWanted(i, done, whole), held.begin, held.end);
        actions.push_back({i, held, {held.end, needed[i].end}});
        held.end = needed[i].end;
      }
    }
    return actions;
  }

  void Run(const KernelContext& c, size_t image, const std::vector<Action>& schedule,
           char* buffers) const {
    // A layer sees a whole tensor. For one that exists only in part, it gets the address at which
    // that would begin.
    std::array<uintptr_t, ChainLayout::kMaxLayers> tensors = {};
    std::array<size_t, ChainLayout::kMaxLayers> first_lines = {};
    std::array<int, ChainLayout::kMaxLayers> first_inputs = {};
    int inputs = 0, outputs = 0;
    for (size_t i = 0; i < layout_.layers.size(); ++i) {
      const ChainLayout::Layer& layer = layout_.layers[i];
      first_inputs[i] = inputs;
      inputs += static_cast<int>(std::ranges::count(layer.sources, ChainLayout::kOutside));
      if (layer.is_output) tensors[i] = reinterpret_cast<uintptr_t>(c.output(outputs++));
    }
    for (const auto& [i, kept, lines] : schedule) {
      const ChainLayout::Layer& layer = layout_.layers[i];
      const size_t before = image * layer.height;
      if (!layer.is_output) {
        char* const buffer = buffers + offsets_[i];
        if (const size_t dropped = kept.begin - std::exchange(first_lines[i], kept.begin);
            kept.size() > 0 && dropped > 0) {
          std::memmove(buffer, buffer + dropped * layer.line_bytes, kept.size() * layer.line_bytes);
        }
        tensors[i] = reinterpret_cast<uintptr_t>(buffer) - (before + kept.begin) * layer.line_bytes;
      }
      absl::InlinedVector<Operand, 8> operands;
      int next = first_inputs[i];
      for (const int source : layer.sources) {
        operands.push_back({source == ChainLayout::kOutside
                                ? reinterpret_cast<uintptr_t>(c.input(next++))
                                : tensors[source]});
      }
      operands.push_back({tensors[i]});
      static constexpr uintptr_t kNoBase = 0;
      const KernelContext context({.bases = &kNoBase,
                                   .inputs = operands.data(),
                                   .outputs = &operands.back(),
                                   .environment = &RunEnvironment::Serial()});
      layer.form->compute(context, {before + lines.begin, before + lines.end});
      NoteWork(static_cast<double>(lines.size()) * layer.line_nanoseconds);
    }
  }

  ChainLayout layout_;
  std::vector<std::vector<Action>> schedules_;  // By part.
  std::array<size_t, ChainLayout::kMaxLayers> offsets_ = {};
  size_t bytes_ = 0;
  double nanoseconds_ = 0;  // Of one image.
};

}  // namespace

Kernel ChainKernel(ChainLayout layout) { return Chain(std::move(layout)); }

}  // namespace runnel::internal
