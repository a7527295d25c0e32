#include "runnel/executor/planning/chain_cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {
namespace {

using Layer = ChainLayout::Layer;

// As measured on Zen 5. Threads that meet after a step wait for the slowest, and then for a miss.
constexpr double kMeetingNanoseconds = 2000;
constexpr double kCallNanoseconds = 200;
// The share of the second-level cache that the buffers may take, and they and the weights together.
constexpr double kBufferShare = 0.35;
constexpr double kWorkingShare = 0.7;

// What a byte from beyond that cache adds to a layer's time. Some of the wait is hidden.
double FarNanosecondsPerByte() { return 1 / simd::Core().bytes_per_nanosecond; }

double BufferBytes(const ChainLayout& layout, size_t band) {
  const size_t height = layout.layers.back().height, first = (height - band) / 2 / band * band;
  const ChainLayout::Lines lines = layout.Needed({first, first + band});
  double bytes = 0;
  for (size_t i = 0; i + 1 < layout.layers.size(); ++i)
    bytes += static_cast<double>(lines[i].size() * layout.layers[i].line_bytes);
  return bytes;
}

// Whether the parts share out the lines of each output, with none left over or taken twice.
bool DividesOutputs(const ChainLayout& layout) {
  ChainLayout::Lines ends;
  for (size_t part = 0; part < layout.parts; ++part) {
    const ChainLayout::Lines lines = layout.Needed(layout.Part(part));
    for (size_t i = 0; i < layout.layers.size(); ++i) {
      if (layout.layers[i].is_output && lines[i].begin != std::exchange(ends[i].end, lines[i].end))
        return false;
    }
  }
  for (size_t i = 0; i < layout.layers.size(); ++i) {
    if (layout.layers[i].is_output && ends[i].end != layout.layers[i].height) return false;
  }
  return true;
}

// Of the slower of the first part and one in the middle.
double PartNanoseconds(const ChainLayout& layout, double each_band) {
  double longest = 0;
  for (const size_t index : {size_t{0}, layout.parts / 2}) {
    const simd::IndexRange part = layout.Part(index);
    const ChainLayout::Lines lines = layout.Needed(part);
    double time = static_cast<double>(simd::CeilDiv(part.size(), layout.band)) * each_band;
    for (size_t i = 0; i < layout.layers.size(); ++i)
      time += static_cast<double>(lines[i].size()) * layout.layers[i].line_nanoseconds;
    longest = std::max(longest, time);
  }
  return longest;
}

double SeparateNanoseconds(const ChainLayout& layout, size_t threads) {
  double time = 0;
  for (const Layer& layer : layout.layers) {
    const auto lines = static_cast<double>(layout.images * layer.height);
    time += lines * layer.line_nanoseconds / threads + (threads > 1 ? kMeetingNanoseconds : 0);
    const double bytes = lines * layer.line_bytes / threads;
    if (&layer == &layout.layers.back()) continue;
    // A tensor shares the cache with the one before it, the one after it, and weights.
    const double far = std::clamp(bytes / (kBufferShare * simd::Core().cache_bytes) - 1, 0.0, 1.0);
    time += far * bytes * (layer.is_output ? 1 : 2) * FarNanosecondsPerByte();
  }
  return time;
}

}  // namespace

double TuneChain(ChainLayout& layout, int num_threads) {
  const auto threads = static_cast<size_t>(num_threads);
  const Layer& last = layout.layers.back();
  const size_t granule = last.form->granule, granules = simd::CeilDiv(last.height, granule);
  const double cache = simd::Core().cache_bytes;
  // The fewest parts that give each thread as many, unless whole images come near that.
  layout.parts = layout.images >= 8 * threads ? 1 : threads / std::gcd(layout.images, threads);
  if (layout.parts > granules) return 0;

  size_t bands = 1;
  const size_t part_granules = simd::CeilDiv(granules, layout.parts);
  const auto band = [&] {
    return std::min(last.height, simd::CeilDiv(part_granules, bands) * granule);
  };
  while (BufferBytes(layout, band()) > kBufferShare * cache && bands < part_granules)
    bands += bands / 2 + 1;
  layout.band = band();
  const double buffers = BufferBytes(layout, layout.band);
  if (buffers > kWorkingShare * cache || !DividesOutputs(layout)) return 0;

  double weights = 0;
  for (const Layer& layer : layout.layers) weights += static_cast<double>(layer.form->weight_bytes);
  const bool rereads = bands > 1 && buffers + weights > kWorkingShare * cache;
  const double each_band =
      kCallNanoseconds * layout.layers.size() + (rereads ? weights * FarNanosecondsPerByte() : 0);
  const double rounds = std::ceil(1.0 * layout.images * layout.parts / threads);
  const double chained =
      rounds * PartNanoseconds(layout, each_band) + (threads > 1 ? kMeetingNanoseconds : 0);
  // Fixed parts cannot make up for a thread that is slow.
  return SeparateNanoseconds(layout, threads) - (threads > 1 ? 1.02 : 1) * chained;
}

}  // namespace runnel::internal
