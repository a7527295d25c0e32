#include "runnel/ops/elementwise/traversal.h"

#include <algorithm>
#include <cstring>

#include "runnel/ops/kernel/band_form.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {
namespace {

// 4 KB of floats, so the blocks of several inputs and the output fit a 32 KB L1 cache together.
constexpr int64_t kBlock = 1024;
// From here on, starting a run and ending it with part of a vector cost less than spreading does.
constexpr int64_t kLongRun = 512;
// Handing work to another core takes about a microsecond.
constexpr double kSmallKernelNanoseconds = 2000;

// Copies `count` bytes of rows that lie `stride` apart, from byte `at` of the first on.
const char* JoinRows(const char* row, int64_t length, int64_t stride, int64_t at, int64_t count,
                     char* to) {
  for (int64_t done = 0; done < count; done += length - at, row += stride, at = 0)
    std::memcpy(to + done, row + at, std::min(length - at, count - done));
  return to;
}

}  // namespace

Traversal::Traversal(const KernelSetup& setup, const TensorShape& shape, DataType type,
                     double nanoseconds_each, std::vector<TensorShape> shapes)
    : count_(shape.num_elements()),
      unit_(kBlock),
      output_bytes_(ElementBytes(type)),
      arithmetic_nanoseconds_(nanoseconds_each),
      nanoseconds_each_(nanoseconds_each + output_bytes_ / simd::Core().bytes_per_nanosecond) {
  bool is_flat = true;
  const std::vector<int64_t>& first_columns = setup.attr("first_columns").Ints();
  inputs_.reserve(setup.num_inputs());
  for (int i = 0; i < setup.num_inputs(); ++i) {
    inputs_.push_back({setup.input_type(i), ElementBytes(setup.input_type(i))});
    if (i < std::ssize(first_columns) && first_columns[i] >= 0) {
      inputs_.back().first_column = first_columns[i];
      inputs_.back().columns = setup.input(i).dim(-1);
      columns_ = shape.dim(-1);
      is_flat = false;
    } else if (setup.input(i).num_elements() == count_) {
      nanoseconds_each_ += inputs_.back().element_bytes / simd::Core().bytes_per_nanosecond;
    } else if (setup.input(i).num_elements() == 1) {
      scalar_inputs_ |= uint32_t{1} << i;
    } else {
      is_flat = false;
    }
  }
  is_one_call_ = is_flat && count_ * nanoseconds_each_ < kSmallKernelNanoseconds;
  if (is_flat || count_ == 0) return;
  for (int i = shapes.size(); i < setup.num_inputs(); ++i)
    shapes.push_back(inputs_[i].first_column < 0 ? setup.input(i) : shape);
  PlanBroadcasts(shape, shapes);
}

void Traversal::PlanBroadcasts(const TensorShape& output, absl::Span<const TensorShape> shapes) {
  auto runs = std::make_shared<BroadcastRuns>(output, shapes);
  const int64_t length = runs->run_length();
  if (columns_ == 0 &&
      (length >= kLongRun || !std::ranges::all_of(inputs_, IsPlain, &Input::type))) {
    if (length < kBlock) unit_ = kBlock / length * length;
    for (size_t i = 0; i < inputs_.size(); ++i) scalar_inputs_ |= uint32_t{runs->repeats(i)} << i;
    runs_ = std::move(runs);
    return;
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    Input& input = inputs_[i];
    if (input.first_column < 0) {
      if (shapes[i].num_elements() == count_ || (scalar_inputs_ >> i & 1) != 0) continue;
      input.spreader = std::make_shared<Spreader>(shapes[i], output, input.element_bytes);
    }
    input.block_offset = blocks_bytes_;
    // A block and up to one period more.
    blocks_bytes_ += 2 * kBlock * input.element_bytes + Spreader::kSlack;
  }
}

absl::InlinedVector<DataType, 8> Traversal::input_types() const {
  absl::InlinedVector<DataType, 8> types;
  for (const Input& input : inputs_) types.push_back(input.type);
  return types;
}

void Traversal::OfferBands(KernelSetup& setup,
                           std::function<void(const void* const*, void*, size_t)> loop) const {
  const size_t height = setup.output(0).dim(1), line = setup.output(0).Count(2);
  BandForm form = {.window = {height, height}, .banded_inputs = 0};
  for (int i = 0; i < setup.num_inputs(); ++i)
    form.banded_inputs |= uint32_t{setup.input(i) == setup.output(0)} << i;
  form.compute = [*this, line, loop = std::move(loop)](const KernelContext& c,
                                                       simd::IndexRange lines) {
    Compute(c, loop, lines.begin * line, lines.end * line,
            c.output<char>() + lines.begin * line * output_bytes_);
  };
  setup.OfferBands(std::move(form));
}

void Traversal::Describe(KernelSetup& setup) const {
  const DataType type = setup.output_type(0);
  for (int i = 0; i < setup.num_inputs() && IsPlain(type); ++i) {
    if (inputs_[i].type == type && setup.input(i).num_elements() == count_) setup.AllowInPlace(i);
  }
  setup.set_flops(flops());
}

double Traversal::flops() const {
  return count_ * arithmetic_nanoseconds_ * simd::Core().elementwise_flops_per_nanosecond;
}

void Traversal::Run(const KernelContext& context, Loop loop) const {
  const int64_t units = (count_ + unit_ - 1) / unit_;
  context.ParallelFor(units, unit_ * nanoseconds_each_, [&](int64_t first, int64_t last) {
    const int64_t begin = first * unit_;
    Compute(context, loop, begin, std::min(last * unit_, count_),
            context.output<char>() + begin * output_bytes_);
  });
}

void Traversal::Compute(const KernelContext& context, Loop loop, int64_t begin, int64_t end,
                        void* output) const {
  char* const results = static_cast<char*>(output);
  if (runs_ == nullptr) return ComputeByBlocks(context, loop, begin, end, results);
  runs_->ForEach(begin, end, [&](const int64_t* offsets, int64_t at, int64_t length) {
    const void* pointers[simd::kMaxInputs];
    for (size_t i = 0; i < inputs_.size(); ++i) {
      pointers[i] = context.input<char>(i) + offsets[i] * inputs_[i].element_bytes;
    }
    loop(pointers, results + (at - begin) * output_bytes_, length);
  });
}

void Traversal::ComputeByBlocks(const KernelContext& context, Loop loop, int64_t begin, int64_t end,
                                char* output) const {
  char* scratch = blocks_bytes_ > 0 ? static_cast<char*>(ThreadScratch(blocks_bytes_)) : nullptr;
  const int64_t step = blocks_bytes_ > 0 ? kBlock : end - begin;
  // Long rows of columns are read where they lie, and short ones are put together.
  const bool is_by_rows = columns_ >= kLongRun / 2;
  for (int64_t at = begin, count = 0; at < end; at += count) {
    count = std::min({step, end - at, is_by_rows ? columns_ - at % columns_ : step});
    const void* pointers[simd::kMaxInputs];
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto& [type, bytes, spreader, block_offset, first_column, columns] = inputs_[i];
      const char* input = context.input<char>(i);
      if (first_column >= 0) {
        const char* const row = input + (at / columns_ * columns + first_column) * bytes;
        pointers[i] = is_by_rows
                          ? row + at % columns_ * bytes
                          : JoinRows(row, columns_ * bytes, columns * bytes, at % columns_ * bytes,
                                     count * bytes, scratch + block_offset);
        continue;
      }
      if (spreader == nullptr) {
        pointers[i] = scalar_inputs_ >> i & 1 ? input : input + at * bytes;
        continue;
      }
      char* block = scratch + block_offset;
      const int64_t period = spreader->period();
      if (period > kBlock || end - begin <= kBlock) {
        spreader->Spread(input, at, count, block);
        pointers[i] = block;
        continue;
      }
      // A short period is spread once, and each block starts at its own phase of it.
      if (at == begin) spreader->Spread(input, 0, kBlock + period, block);
      pointers[i] = block + at % period * bytes;
    }
    loop(pointers, output + (at - begin) * output_bytes_, count);
  }
}

}  // namespace runnel::internal
