#include "runnel/ops/elementwise/pipeline.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <utility>

#include "runnel/ops/elementwise/spreader.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

constexpr int kMaxValues = simd::kMaxInputs + simd::kMaxInstructions;
// Half of a small L1 cache, which leaves the rest to the inputs and the output.
constexpr size_t kBuffersBytes = 16384;
// Beside this many elements, the few nanoseconds that start a stage hardly count.
constexpr size_t kLongestBlock = 1024;
// The interpreter is fastest on multiples of this.
constexpr size_t kWideGroup = 128;

bool ReadsMemory(const FormulaTerm& term) {
  return term.loop || simd::Widens(term.operation.opcode);
}

// For each term, the last term of its stage. The interpreter keeps a value to itself if only one
// stretch of its code reads it.
std::array<int, simd::kMaxInstructions> StageEnds(const Formula& formula, int num_inputs) {
  constexpr int kUnread = -1, kShared = -2;
  std::array<int, simd::kMaxInstructions> ends;
  ends.fill(kUnread);
  for (int i = static_cast<int>(formula.size()) - 1; i >= 0; --i) {
    const FormulaTerm& term = formula[i];
    if (ends[i] < 0 || term.loop) ends[i] = i;
    for (const int operand : term.operands) {
      if (operand < num_inputs) continue;
      int& readers = ends[operand - num_inputs];
      readers =
          !ReadsMemory(term) && (readers == kUnread || readers == ends[i]) ? ends[i] : kShared;
    }
  }
  return ends;
}

}  // namespace

bool IsOneStretchOfCode(const Formula& formula, int num_inputs) {
  return std::ranges::none_of(formula, [&](const FormulaTerm& term) {
    return term.loop || (ReadsMemory(term) && term.operands[0] >= num_inputs);
  });
}

simd::CompiledFormula Compile(const Formula& formula, int num_inputs, uint32_t scalar_inputs) {
  absl::InlinedVector<simd::Instruction, simd::kMaxInstructions> code;
  for (const FormulaTerm& term : formula) {
    code.push_back({term.operation, term.operands.front(), term.operands.back()});
  }
  // A narrow float has no lane of its own.
  const simd::Lane lane = LaneOf(formula.back().type).value_or(simd::Lane::kFloat);
  return {{code.data(), code.size()}, num_inputs, scalar_inputs, lane};
}

class Pipeline::Builder {
 public:
  Builder(Pipeline& pipeline, const Formula& formula, absl::Span<const DataType> inputs,
          uint32_t scalar_inputs)
      : pipeline_(pipeline),
        formula_(formula),
        inputs_(inputs),
        num_inputs_(static_cast<int>(inputs.size())),
        scalar_inputs_(scalar_inputs),
        ends_(StageEnds(formula, num_inputs_)) {
    for (int i = 0; i < num_inputs_; ++i) places_[i] = i;
    for (int i = 0; i < std::ssize(formula); ++i) {
      for (const int operand : formula[i].operands) {
        last_reader_[operand] = std::max(last_reader_[operand], ends_[i]);
        // These buffers are filled once for all blocks, so no stage may have had them before.
        if (formula[i].loop && IsScalar(operand) && filled_[operand] == 0) AddFill(operand);
      }
    }
    for (int i = 0; i < std::ssize(formula); ++i) {
      if (ends_[i] == i) AddStage(i);
    }
  }

  int widest() const { return widest_; }

 private:
  using Values = absl::InlinedVector<int, simd::kMaxInputs>;

  bool IsScalar(int value) const { return value < num_inputs_ && (scalar_inputs_ >> value & 1); }

  Place NewBuffer(DataType type) {
    const int buffer = std::countr_one(busy_buffers_);
    busy_buffers_ |= uint64_t{1} << buffer;
    pipeline_.num_buffers_ = std::max<size_t>(pipeline_.num_buffers_, buffer + 1);
    widest_ = std::max(widest_, ElementBytes(type));
    return num_inputs_ + buffer;
  }

  void AddFill(int input) {
    filled_[input] = NewBuffer(inputs_[input]);
    pipeline_.fills_.push_back(
        {places_[input], filled_[input], static_cast<uint8_t>(ElementBytes(inputs_[input]))});
  }

  // The code of the stage that ends with term `end`. `operands` gets the values that it reads.
  FormulaTerm::Loop CodeOf(int end, Values& operands) const {
    const auto is_inside = [&](int value) {
      return value >= num_inputs_ && ends_[value - num_inputs_] == end;
    };
    std::array<int, kMaxValues> numbers;
    uint32_t scalars = 0;
    for (int i = 0; i <= end; ++i) {
      if (ends_[i] != end) continue;
      for (const int value : formula_[i].operands) {
        if (is_inside(value) || std::ranges::count(operands, value) > 0) continue;
        numbers[value] = static_cast<int>(operands.size());
        scalars |= uint32_t{IsScalar(value)} << operands.size();
        operands.push_back(value);
      }
    }
    Formula stretch;
    for (int i = 0; i <= end; ++i) {
      if (ends_[i] != end) continue;
      numbers[num_inputs_ + i] = static_cast<int>(operands.size() + stretch.size());
      for (int& value : stretch.emplace_back(formula_[i]).operands) value = numbers[value];
    }
    return [code = Compile(stretch, static_cast<int>(operands.size()), scalars)](
               const void* const* inputs, void* output, size_t count) {
      code.Run(inputs, output, count);
    };
  }

  void AddStage(int end) {
    const FormulaTerm& term = formula_[end];
    Values operands;
    if (term.loop) operands.assign(term.operands.begin(), term.operands.end());
    Stage& stage = pipeline_.stages_.emplace_back();
    stage.loop = term.loop ? term.loop : CodeOf(end, operands);
    if (end + 1 < std::ssize(formula_)) {
      stage.result = places_[num_inputs_ + end] = NewBuffer(term.type);
    }
    for (const int value : operands) {
      stage.operands.push_back(term.loop && IsScalar(value) ? filled_[value] : places_[value]);
      if (value >= num_inputs_ && last_reader_[value] == end) {
        busy_buffers_ &= ~(uint64_t{1} << (places_[value] - num_inputs_));
      }
    }
  }

  Pipeline& pipeline_;
  const Formula& formula_;
  const absl::Span<const DataType> inputs_;
  const int num_inputs_;
  const uint32_t scalar_inputs_;
  const std::array<int, simd::kMaxInstructions> ends_;
  std::array<int, kMaxValues> last_reader_ = {};  // By value, the end of a stage.
  std::array<Place, kMaxValues> places_ = {};
  std::array<Place, simd::kMaxInputs> filled_ = {};
  uint64_t busy_buffers_ = 0;
  int widest_ = 1;
};

Pipeline::Pipeline(const Formula& formula, absl::Span<const DataType> inputs,
                   uint32_t scalar_inputs)
    : output_step_(ElementBytes(formula.back().type)) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    input_steps_.push_back(scalar_inputs >> i & 1 ? 0 : ElementBytes(inputs[i]));
  }
  const size_t widest = Builder(*this, formula, inputs, scalar_inputs).widest();
  if (num_buffers_ == 0) return;
  block_ = std::min(kLongestBlock, kBuffersBytes / num_buffers_ / widest);
  block_ -= block_ % (block_ < kWideGroup ? 16 : kWideGroup);
  buffer_bytes_ = block_ * widest;
}

void Pipeline::operator()(const void* const* inputs, void* output, size_t count) const {
  alignas(64) char buffers[kBuffersBytes + Spreader::kSlack];
  const size_t num_inputs = input_steps_.size();
  const auto buffer_at = [&](Place place) {
    return buffers + (place - num_inputs) * buffer_bytes_;
  };
  const size_t block = block_ == 0 ? count : std::min(block_, count);
  // Each may spill into the next buffer, which is written later.
  for (const Fill& fill : fills_) {
    Spreader::Fill(inputs[fill.input], fill.element_bytes, block, buffer_at(fill.buffer));
  }
  for (size_t at = 0; at < count; at += block) {
    for (const Stage& stage : stages_) {
      const void* operands[simd::kMaxInputs];
      const void** operand = operands;
      for (const Place place : stage.operands) {
        *operand++ = place < num_inputs
                         ? static_cast<const char*>(inputs[place]) + at * input_steps_[place]
                         : buffer_at(place);
      }
      char* const result = &stage == &stages_.back()
                               ? static_cast<char*>(output) + at * output_step_
                               : buffer_at(stage.result);
      stage.loop(operands, result, std::min(block, count - at));
    }
  }
}

}  // namespace runnel::internal
