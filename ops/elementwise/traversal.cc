#include "runnel/ops/elementwise/traversal.h"

#include <algorithm>
#include <cstring>

#include "runnel/ops/kernel/dispatch.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {
namespace {

// 4 KB of floats, so the blocks of several inputs and the output fit a 32 KB L1 cache together.
constexpr int64_t kBlock = 1024;
// Vector loops are at their best on multiples of this; on long runs the rest hardly counts.
constexpr int64_t kVectorGroup = 64;
constexpr int64_t kLongRun = 512;
// Handing work to another core takes about a microsecond.
constexpr double kSmallKernelNanoseconds = 2000;
// Reading or writing a byte that is in the L2 cache.
constexpr double kNanosecondsPerByte = 0.015;

template <typename T>
void FillElements(const void* value, void* destination, int64_t count) {
  // A group of fixed size is stored as vectors.
  constexpr int kGroup = 16;
  const T element = *static_cast<const T*>(value);
  T* to = static_cast<T*>(destination);
  for (; count >= kGroup; count -= kGroup, to += kGroup) std::fill_n(to, kGroup, element);
  std::fill_n(to, count, element);
}

// Writes the elements that an input gives to results [begin, begin + count).
void Spread(const BroadcastRuns& runs, DataType type, const char* input, int64_t begin,
            int64_t count, char* block) {
  const int bytes = ElementBytes(type);
  const auto fill = ForElementSize(type, []<typename T>() { return &FillElements<T>; });
  runs.ForEach(begin, begin + count, [&](const int64_t* offsets, int64_t at, int64_t length) {
    const char* from = input + offsets[0] * bytes;
    char* to = block + (at - begin) * bytes;
    if (runs.repeats(0)) {
      fill(from, to, length);
    } else {
      std::memcpy(to, from, length * bytes);
    }
  });
}

// Repeats the first `filled` bytes of `block` until it has `size`.
void Repeat(char* block, size_t filled, size_t size) {
  for (; filled < size; filled *= 2) {
    std::memcpy(block + filled, block, std::min(filled, size - filled));
  }
}

int64_t Period(const TensorShape& input, const TensorShape& output) {
  int varying = input.rank();
  while (varying > 0 && input.dim(-varying) == 1) --varying;
  return output.Count(output.rank() - varying);
}

}  // namespace

Traversal::Traversal(KernelSetup& setup, Options options)
    : count_(setup.output(0).num_elements()),
      unit_(kBlock),
      output_bytes_(ElementBytes(setup.output_type(0))),
      nanoseconds_each_(options.nanoseconds_each + output_bytes_ * kNanosecondsPerByte) {
  bool has_strings = false;
  bool is_flat = true;
  inputs_.reserve(setup.num_inputs());
  for (int i = 0; i < setup.num_inputs(); ++i) {
    const DataType type = setup.input_type(i);
    inputs_.push_back({type, ElementBytes(type)});
    has_strings |= !IsPlain(type);
    if (setup.input(i).num_elements() == count_) {
      nanoseconds_each_ += ElementBytes(type) * kNanosecondsPerByte;
      if (type == setup.output_type(0) && IsPlain(type)) setup.AllowInPlace(i);
    } else if (setup.input(i).num_elements() == 1 && options.takes_scalars) {
      scalar_inputs_ |= uint32_t{1} << i;
    } else {
      is_flat = false;
    }
  }
  setup.set_flops(count_ * options.nanoseconds_each * simd::kElementwiseFlopsPerNanosecond);
  is_one_call_ = is_flat && count_ * nanoseconds_each_ < kSmallKernelNanoseconds;
  if (is_flat) return;

  std::vector<TensorShape>& shapes = options.shapes;
  for (int i = shapes.size(); i < setup.num_inputs(); ++i) shapes.push_back(setup.input(i));
  auto runs = std::make_shared<BroadcastRuns>(setup.output(0), shapes);
  uint32_t repeating = 0;
  for (int i = 0; i < setup.num_inputs(); ++i) repeating |= uint32_t{runs->repeats(i)} << i;
  const int64_t length = runs->run_length();
  const bool suits_loop = (length >= kLongRun || length % kVectorGroup == 0) &&
                          (options.takes_scalars || repeating == 0);
  if (!suits_loop && !has_strings) {
    PlanBlocks(setup.output(0), shapes);
    return;
  }
  if (length < kBlock) unit_ = kBlock / length * length;
  scalar_inputs_ = repeating;
  runs_ = std::move(runs);
}

void Traversal::PlanBlocks(const TensorShape& output, absl::Span<const TensorShape> shapes) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (shapes[i].num_elements() == count_ || (scalar_inputs_ >> i & 1) != 0) continue;
    Input& input = inputs_[i];
    input.runs = std::make_shared<BroadcastRuns>(output, shapes.subspan(i, 1));
    input.period = Period(shapes[i], output);
    input.block_offset = block_bytes_;
    // A block and up to one period more.
    block_bytes_ += 2 * kBlock * input.element_bytes;
  }
}

void Traversal::Run(KernelContext& context, Loop loop) const {
  const int64_t units = (count_ + unit_ - 1) / unit_;
  context.ParallelFor(units, unit_ * nanoseconds_each_, [&](int64_t first, int64_t last) {
    const int64_t end = std::min(last * unit_, count_);
    if (runs_ != nullptr) {
      RunByRuns(context, loop, first * unit_, end);
    } else {
      RunByBlocks(context, loop, first * unit_, end);
    }
  });
}

void Traversal::RunByRuns(KernelContext& context, Loop loop, int64_t begin, int64_t end) const {
  runs_->ForEach(begin, end, [&](const int64_t* offsets, int64_t at, int64_t length) {
    const void* pointers[simd::kMaxInputs];
    for (size_t i = 0; i < inputs_.size(); ++i) {
      pointers[i] = context.input<char>(i) + offsets[i] * inputs_[i].element_bytes;
    }
    loop(pointers, context.output<char>() + at * output_bytes_, length);
  });
}

void Traversal::RunByBlocks(KernelContext& context, Loop loop, int64_t begin, int64_t end) const {
  char* scratch = block_bytes_ > 0 ? static_cast<char*>(ThreadScratch(block_bytes_)) : nullptr;
  const int64_t step = block_bytes_ > 0 ? kBlock : end - begin;
  for (int64_t at = begin; at < end; at += step) {
    const int64_t count = std::min(step, end - at);
    const void* pointers[simd::kMaxInputs];
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto& [type, bytes, runs, period, block_offset] = inputs_[i];
      const char* input = context.input<char>(i);
      if (runs == nullptr) {
        pointers[i] = scalar_inputs_ >> i & 1 ? input : input + at * bytes;
        continue;
      }
      char* block = scratch + block_offset;
      if (period > kBlock) {
        Spread(*runs, type, input, at, count, block);
        pointers[i] = block;
        continue;
      }
      // A short period is spread once, and each block starts at its own phase of it.
      if (at == begin) {
        Spread(*runs, type, input, 0, period, block);
        Repeat(block, period * bytes, (count + period) * bytes);
      }
      pointers[i] = block + at % period * bytes;
    }
    loop(pointers, context.output<char>() + at * output_bytes_, count);
  }
}

}  // namespace runnel::internal
