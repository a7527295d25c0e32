#include "runnel/ops/nn/channels.h"

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal {
namespace {

// A longer row is done in parts, between which the run can stop.
constexpr int64_t kLongRow = 1 << 16;
// The channels of a block, where they come last. Their sums stay in the L1 cache.
constexpr int64_t kTileChannels = 1024;
double FloatNanoseconds() { return sizeof(float) / simd::Core().bytes_per_nanosecond; }

// Enough for many threads, as long as adding up their sums costs little beside making them.
int64_t CountParts(int64_t outer, int64_t inner) {
  constexpr int64_t kMaxParts = 64, kFewestSamples = 128;
  return std::max<int64_t>(1, std::min({outer * inner / kFewestSamples, outer, kMaxParts}));
}

}  // namespace

Channels::Channels(const TensorShape& shape, int channel_dim)
    : outer_(shape.Count(0, channel_dim)),
      count_(shape.dim(channel_dim)),
      inner_(shape.Count(channel_dim + 1)),
      parts_(count_ == 0 ? 1 : CountParts(outer_, inner_)) {}

void Channels::Standardize(const KernelContext& c, const float* input,
                           const simd::Standardization& by, float* output,
                           const simd::Activation& activation) const {
  if (count_ == 0 || samples() == 0) return;
  // A row is all channels of a sample, or all of one channel that lies together.
  const bool is_by_columns = inner_ == 1;
  const int64_t length = is_by_columns ? count_ : inner_;
  const bool activates = activation.kind != simd::Activation::Kind::kNone;
  // An activation should find its part in the L1 cache.
  const int64_t most = activates ? 4096 : kLongRow;
  const double nanoseconds = 2 + (activates ? 0.3 : 0.15) * length;
  c.ParallelFor(outer_ * count_ * inner_ / length, nanoseconds, [&](int64_t row, int64_t end) {
    while (row < end) {
      const int64_t channel = is_by_columns ? 0 : row % count_;
      const int64_t rows = std::min(
          {end - row, std::max<int64_t>(most / length, 1), is_by_columns ? end : count_ - channel});
      for (int64_t at = 0; at < length; at += most) {
        const int64_t size = std::min(most, length - at), first = row * length + at;
        const int64_t k = is_by_columns ? at : channel;
        (is_by_columns ? simd::StandardizeColumns : simd::StandardizeRows)(
            input + first, {by.mean + k, by.scale + k, by.offset + k}, output + first, rows, size);
        if (activates) simd::Activate(activation, output + first, rows * size);
        NoteWork(static_cast<double>(rows * size));
      }
      row += rows;
    }
  });
}

void Channels::FillGradient(const KernelContext& c, const float* gradient, const float* x,
                            const simd::StandardizationSlopes& by, float* result) const {
  ForEachBlock(c, 3, [&](const Block& block) {
    const int64_t at = block.first, k = block.channel;
    simd::StandardizationGradient(block.layout, gradient + at, x + at,
                                  {by.mean + k, by.shift + k, by.slope + k, by.factor + k},
                                  result + at);
  });
}

void Channels::Sum(const KernelContext& c, const float* a, const float* x, const float* mean,
                   double* totals) const {
  if (samples() == 0) return WatchedFill(totals, 2 * count_, 0.0);
  ForEachBlock(c, a == nullptr ? 1 : 2, [&](const Block& block) {
    double *sums = totals + 2 * block.part * count_ + block.channel, *products = sums + count_;
    if (block.begins_part) {
      const size_t channels = block.layout.is_one_channel ? 1 : block.layout.length;
      std::fill_n(sums, channels, 0.0);
      std::fill_n(products, channels, 0.0);
    }
    simd::AddChannelSums(block.layout, a == nullptr ? nullptr : a + block.first, x + block.first,
                         mean + block.channel, sums, products);
  });
  c.ParallelFor(2 * count_, 0.3 * parts_, [&](int64_t begin, int64_t end) {
    for (int64_t part = 1; part < parts_; ++part) {
      for (int64_t i = begin; i < end; ++i) totals[i] += totals[2 * part * count_ + i];
    }
  });
}

void Channels::ForEachBlock(const KernelContext& c, double floats_each,
                            absl::FunctionRef<void(const Block&)> visit) const {
  if (count_ == 0 || samples() == 0) return;
  const bool is_one_channel = inner_ > 1;
  const int64_t tile = is_one_channel ? 1 : kTileChannels, tiles = simd::CeilDiv(count_, tile);
  const int64_t units = parts_ * tiles, stride = count_ * inner_;
  const double nanoseconds = floats_each * FloatNanoseconds();
  c.ParallelFor(units, 20 + nanoseconds * outer_ * stride / units, [&](int64_t unit, int64_t end) {
    for (; unit < end; ++unit) {
      const int64_t part = unit / tiles, channel = unit % tiles * tile;
      const int64_t length = std::min(tile, count_ - channel) * inner_;
      const simd::IndexRange rows =
          simd::IndexRange{0, static_cast<size_t>(outer_)}.Part(part, parts_);
      for (const auto [row, height] : Pieces(rows.begin, rows.end, nanoseconds * length)) {
        for (const auto [at, size] : Pieces(length, nanoseconds)) {
          visit({.layout = {static_cast<size_t>(height), static_cast<size_t>(size),
                            static_cast<size_t>(stride), is_one_channel},
                 .first = row * stride + channel * inner_ + at,
                 .channel = channel,
                 .part = part,
                 .begins_part = at == 0 && static_cast<size_t>(row) == rows.begin});
        }
      }
    }
  });
}

}  // namespace runnel::internal
