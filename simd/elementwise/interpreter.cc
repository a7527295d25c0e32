// A step is eight long chains of instructions, which run sooner if they are interleaved.
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "runnel/simd/elementwise/interpreter.h"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/interpreter.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/elementwise/opcode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using math::Floats;

constexpr hn::ScalableTag<float> kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

// The calling conventions of x86-64 and AArch64 both pass eight vectors in registers.
constexpr size_t kWideVectors = 8;
constexpr size_t kWideLanes = kWideVectors * kLanes;

// What stays the same from step to step.
struct Frame {
  const void* const* inputs;
  float* output;
  HWY_ALIGN float temporaries[kMaxTemporaries][kWideLanes];
};

template <size_t>
using Accumulator = Floats;

// The steps for an accumulator with one vector for each of `kIndex`. Each works on the elements
// from `offset` on, and ends with a tail call, which the compiler makes a jump.
template <size_t... kIndex>
struct Machine {
  using Function = void (*)(const Step*, Frame&, size_t, Accumulator<kIndex>...);

  static HWY_INLINE void Enter(const Step* step, Frame& frame, size_t offset,
                               Accumulator<kIndex>... x) {
    const auto function = sizeof...(kIndex) == 1 ? step->routine.narrow : step->routine.wide;
    reinterpret_cast<Function>(function)(step, frame, offset, x...);
  }

  template <bool kScalar>
  static HWY_INLINE const float* Address(Operand operand, const Frame& frame, size_t offset) {
    const auto input = [&] { return static_cast<const float*>(frame.inputs[operand.index]); };
    if (kScalar) return input();
    return operand.kind == Operand::Kind::kTemporary ? frame.temporaries[operand.index]
                                                     : input() + offset;
  }

  template <bool kScalar>
  static HWY_INLINE Floats Fetch(const float* address, size_t index) {
    return kScalar ? math::Splat(*address) : hn::LoadU(kTag, address + index * kLanes);
  }

  template <bool kScalar>
  static HWY_INLINE void LoadAndGoOn(const Step* step, Frame& frame, size_t offset) {
    const float* address = Address<kScalar>(step->operand, frame, offset);
    const Floats x[] = {Fetch<kScalar>(address, kIndex)...};
    Enter(step + 1, frame, offset, x[kIndex]...);
  }

  // Runs all steps. The first is a load, which needs no jump of its own.
  static HWY_INLINE void Start(const Step* steps, Frame& frame, size_t offset) {
    if (steps->operand.kind == Operand::Kind::kScalar) {
      LoadAndGoOn<true>(steps, frame, offset);
    } else {
      LoadAndGoOn<false>(steps, frame, offset);
    }
  }

  template <bool kScalar>
  static void Load(const Step* step, Frame& frame, size_t offset, Accumulator<kIndex>...) {
    LoadAndGoOn<kScalar>(step, frame, offset);
  }

  template <Opcode kOpcode>
  static void Unary(const Step* step, Frame& frame, size_t offset, Accumulator<kIndex>... x) {
    if constexpr (sizeof...(kIndex) == kWideVectors && math::TakesBundles(kOpcode)) {
      using Bundle = math::Bundle<Floats>;
      const Floats v[] = {x...};
      const Bundle a = math::EvaluateUnary<kOpcode>(Bundle{v[0], v[1], v[2], v[3]}, nullptr);
      const Bundle b = math::EvaluateUnary<kOpcode>(Bundle{v[4], v[5], v[6], v[7]}, nullptr);
      Enter(step + 1, frame, offset, a.v0, a.v1, a.v2, a.v3, b.v0, b.v1, b.v2, b.v3);
    } else {
      ((x = math::EvaluateUnary<kOpcode>(x, step->parameters)), ...);
      Enter(step + 1, frame, offset, x...);
    }
  }

  template <Opcode kOpcode, bool kScalar, bool kReversed>
  static void Binary(const Step* step, Frame& frame, size_t offset, Accumulator<kIndex>... x) {
    const float* address = Address<kScalar>(step->operand, frame, offset);
    if constexpr (kReversed) {
      ((x = math::EvaluateBinary<kOpcode>(Fetch<kScalar>(address, kIndex), x)), ...);
    } else {
      ((x = math::EvaluateBinary<kOpcode>(x, Fetch<kScalar>(address, kIndex))), ...);
    }
    Enter(step + 1, frame, offset, x...);
  }

  template <Opcode kOpcode, bool kScalar>
  static void Restart(const Step* step, Frame& frame, size_t offset, Accumulator<kIndex>... x) {
    const float* first = Address<false>(step->first, frame, offset);
    const float* address = Address<kScalar>(step->operand, frame, offset);
    float* temporary = frame.temporaries[step->saved];
    (hn::Store(x, kTag, temporary + kIndex * kLanes), ...);
    ((x = math::EvaluateBinary<kOpcode>(Fetch<false>(first, kIndex),
                                        Fetch<kScalar>(address, kIndex))),
     ...);
    Enter(step + 1, frame, offset, x...);
  }

  static void Save(const Step* step, Frame& frame, size_t offset, Accumulator<kIndex>... x) {
    float* temporary = frame.temporaries[step->operand.index];
    (hn::Store(x, kTag, temporary + kIndex * kLanes), ...);
    Enter(step + 1, frame, offset, x...);
  }

  static void Store(const Step*, Frame& frame, size_t offset, Accumulator<kIndex>... x) {
    float* output = frame.output + offset;
    (hn::StoreU(x, kTag, output + kIndex * kLanes), ...);
  }
};

using Wide = Machine<0, 1, 2, 3, 4, 5, 6, 7>;
using Narrow = Machine<0>;

Routine MakeRoutine(Wide::Function wide, Narrow::Function narrow) {
  return {reinterpret_cast<void (*)()>(wide), reinterpret_cast<void (*)()>(narrow)};
}

Routine LoadRoutine(Operand::Kind kind) {
  return kind == Operand::Kind::kScalar ? MakeRoutine(Wide::Load<true>, Narrow::Load<true>)
                                        : MakeRoutine(Wide::Load<false>, Narrow::Load<false>);
}

template <size_t... kIndex>
Routine UnaryRoutineAmong(Opcode opcode, std::index_sequence<kIndex...>) {
  static constexpr Wide::Function kWide[] = {Wide::Unary<Opcode{kNumBinaryOpcodes + kIndex}>...};
  static constexpr Narrow::Function kNarrow[] = {
      Narrow::Unary<Opcode{kNumBinaryOpcodes + kIndex}>...};
  const size_t index = static_cast<size_t>(opcode) - kNumBinaryOpcodes;
  return MakeRoutine(kWide[index], kNarrow[index]);
}

Routine UnaryRoutine(Opcode opcode) {
  return UnaryRoutineAmong(opcode, std::make_index_sequence<kNumOpcodes - kNumBinaryOpcodes>());
}

constexpr bool Commutes(Opcode opcode) {
  // The maximum and minimum of two zeros have the sign of the first.
  return opcode == Opcode::kAdd || opcode == Opcode::kMul || opcode == Opcode::kSquaredDifference;
}

template <bool kScalar, bool kReversed, size_t... kIndex>
Routine BinaryRoutineAmong(Opcode opcode, std::index_sequence<kIndex...>) {
  static constexpr Wide::Function kWide[] = {
      Wide::Binary<Opcode{kIndex}, kScalar, (kReversed && !Commutes(Opcode{kIndex}))>...};
  static constexpr Narrow::Function kNarrow[] = {
      Narrow::Binary<Opcode{kIndex}, kScalar, (kReversed && !Commutes(Opcode{kIndex}))>...};
  return MakeRoutine(kWide[static_cast<size_t>(opcode)], kNarrow[static_cast<size_t>(opcode)]);
}

Routine BinaryRoutine(Opcode opcode, Operand::Kind kind, bool reversed) {
  constexpr std::make_index_sequence<kNumBinaryOpcodes> kAll;
  if (kind == Operand::Kind::kScalar) {
    return reversed ? BinaryRoutineAmong<true, true>(opcode, kAll)
                    : BinaryRoutineAmong<true, false>(opcode, kAll);
  }
  return reversed ? BinaryRoutineAmong<false, true>(opcode, kAll)
                  : BinaryRoutineAmong<false, false>(opcode, kAll);
}

template <bool kScalar, size_t... kIndex>
Routine RestartRoutineAmong(Opcode opcode, std::index_sequence<kIndex...>) {
  static constexpr Wide::Function kWide[] = {Wide::Restart<Opcode{kIndex}, kScalar>...};
  static constexpr Narrow::Function kNarrow[] = {Narrow::Restart<Opcode{kIndex}, kScalar>...};
  return MakeRoutine(kWide[static_cast<size_t>(opcode)], kNarrow[static_cast<size_t>(opcode)]);
}

Routine RestartRoutine(Opcode opcode, Operand::Kind kind) {
  constexpr std::make_index_sequence<kNumBinaryOpcodes> kAll;
  return kind == Operand::Kind::kScalar ? RestartRoutineAmong<true>(opcode, kAll)
                                        : RestartRoutineAmong<false>(opcode, kAll);
}

// Runs the last `count` elements, fewer than a vector, on padded copies.
HWY_NOINLINE void RunTail(const Code& code, Frame& frame, size_t offset, size_t count) {
  float padded[kMaxInputs][kLanes];
  const void* inputs[kMaxInputs];
  for (int i = 0; i < code.num_inputs; ++i) {
    inputs[i] = frame.inputs[i];
    if ((code.run_inputs >> i & 1) == 0) continue;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      padded[i][lane] = static_cast<const float*>(inputs[i])[offset + std::min(lane, count - 1)];
    }
    inputs[i] = padded[i];
  }
  float results[kLanes];
  float* output = frame.output + offset;
  frame.inputs = inputs;
  frame.output = results;
  Narrow::Start(code.steps, frame, 0);
  std::copy_n(results, count, output);
}

void Run(const Code& code, const void* const* inputs, float* output, size_t count) {
  Frame frame;
  frame.inputs = inputs;
  frame.output = output;
  const Step* steps = code.steps;
  size_t offset = 0;
  for (; count - offset >= kWideLanes; offset += kWideLanes) Wide::Start(steps, frame, offset);
  for (; count - offset >= kLanes; offset += kLanes) Narrow::Start(steps, frame, offset);
  if (offset < count) RunTail(code, frame, offset, count - offset);
}

const Interpreter& TargetInterpreter() {
  static const Interpreter interpreter = {
      .load = LoadRoutine,
      .unary = UnaryRoutine,
      .binary = BinaryRoutine,
      .restart = RestartRoutine,
      .save = MakeRoutine(Wide::Save, Narrow::Save),
      .store = MakeRoutine(Wide::Store, Narrow::Store),
      .run = Run,
  };
  return interpreter;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(TargetInterpreter);

const Interpreter& GetInterpreter() { return HWY_DYNAMIC_DISPATCH(TargetInterpreter)(); }

}  // namespace runnel::internal::simd
#endif
