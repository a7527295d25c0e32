// The routines of interpreter.h, for any type of lane. A source file makes those of each type.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_INTERPRETER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_INTERPRETER_INL_H_
#undef RUNNEL_SIMD_INTERPRETER_INL_H_
#else
#define RUNNEL_SIMD_INTERPRETER_INL_H_
#endif

#include <algorithm>
#include <cstring>
#include <utility>

#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/elementwise/interpreter.h"
#include "runnel/simd/elementwise/opcode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::interpreter {

namespace hn = hwy::HWY_NAMESPACE;

// The calling conventions of x86-64 and AArch64 both pass eight vectors in registers.
inline constexpr size_t kWideVectors = 8;

template <typename T>
inline constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

// What stays the same from step to step.
template <typename T>
struct Frame {
  const void* const* inputs;
  void* output;
  HWY_ALIGN T temporaries[kMaxTemporaries][kWideVectors * kLanes<T>];
};

// The steps for an accumulator with one vector for each of `kIndex`. Each works on the elements
// from `offset` on, and ends with a tail call, which the compiler makes a jump.
template <typename T, size_t... kIndex>
struct Machine {
  using V = math::VectorOf<T>;
  template <size_t>
  using Accumulator = V;
  using Function = void (*)(const Step*, Frame<T>&, size_t, Accumulator<kIndex>...);

  static constexpr hn::ScalableTag<T> kTag{};

  static HWY_INLINE void Enter(const Step* step, Frame<T>& frame, size_t offset,
                               Accumulator<kIndex>... x) {
    const auto function = sizeof...(kIndex) == 1 ? step->routine.narrow : step->routine.wide;
    reinterpret_cast<Function>(function)(step, frame, offset, x...);
  }

  template <bool kScalar>
  static HWY_INLINE const T* Address(Operand operand, const Frame<T>& frame, size_t offset) {
    const auto input = [&] { return static_cast<const T*>(frame.inputs[operand.index]); };
    if (kScalar) return input();
    return operand.kind == Operand::Kind::kTemporary ? frame.temporaries[operand.index]
                                                     : input() + offset;
  }

  template <bool kScalar>
  static HWY_INLINE V Fetch(const T* address, size_t index) {
    return kScalar ? hn::Set(kTag, *address) : hn::LoadU(kTag, address + index * kLanes<T>);
  }

  static HWY_INLINE V Parameter(const Step* step, size_t index) {
    T value;
    std::memcpy(&value, step->parameters + index * sizeof(T), sizeof(T));
    return hn::Set(kTag, value);
  }

  template <bool kScalar>
  static HWY_INLINE void LoadAndGoOn(const Step* step, Frame<T>& frame, size_t offset) {
    const T* address = Address<kScalar>(step->operand, frame, offset);
    const V x[] = {Fetch<kScalar>(address, kIndex)...};
    Enter(step + 1, frame, offset, x[kIndex]...);
  }

  // Runs all steps. The first is a load, which needs no jump of its own.
  static HWY_INLINE void Start(const Step* steps, Frame<T>& frame, size_t offset) {
    if (steps->operand.kind == Operand::Kind::kRun) {
      LoadAndGoOn<false>(steps, frame, offset);
    } else if (steps->operand.kind == Operand::Kind::kScalar) {
      LoadAndGoOn<true>(steps, frame, offset);
    } else {
      Enter(steps + 1, frame, offset, (void(kIndex), hn::Zero(kTag))...);
    }
  }

  template <bool kScalar>
  static void Load(const Step* step, Frame<T>& frame, size_t offset, Accumulator<kIndex>...) {
    LoadAndGoOn<kScalar>(step, frame, offset);
  }

  template <Opcode kOpcode>
  static void Unary(const Step* step, Frame<T>& frame, size_t offset, Accumulator<kIndex>... x) {
    if constexpr (Widens(kOpcode)) {
      const auto* bits = static_cast<const uint16_t*>(frame.inputs[step->operand.index]);
      if (step->operand.kind == Operand::Kind::kScalar) {
        ((x = math::Widen<kOpcode>(hn::Set(math::kShorts, *bits))), ...);
      } else {
        ((x = math::Widen<kOpcode>(hn::LoadU(math::kShorts, bits + offset + kIndex * kLanes<T>))),
         ...);
      }
      Enter(step + 1, frame, offset, x...);
    } else if constexpr (Narrows(kOpcode)) {
      uint16_t* bits = static_cast<uint16_t*>(frame.output) + offset;
      (hn::StoreU(math::Narrow<kOpcode>(x), math::kShorts, bits + kIndex * kLanes<T>), ...);
    } else if constexpr (sizeof...(kIndex) == kWideVectors && math::TakesBundles(kOpcode)) {
      using Bundle = math::Bundle<V>;
      const V v[] = {x...};
      const Bundle a = math::EvaluateLongChain<kOpcode>(Bundle{v[0], v[1], v[2], v[3]});
      const Bundle b = math::EvaluateLongChain<kOpcode>(Bundle{v[4], v[5], v[6], v[7]});
      Enter(step + 1, frame, offset, a.v0, a.v1, a.v2, a.v3, b.v0, b.v1, b.v2, b.v3);
    } else {
      const V first = Parameter(step, 0);
      const V second = Parameter(step, 1);
      ((x = math::EvaluateUnary<kOpcode>(x, first, second)), ...);
      Enter(step + 1, frame, offset, x...);
    }
  }

  template <Opcode kOpcode, bool kScalar, bool kReversed>
  static void Binary(const Step* step, Frame<T>& frame, size_t offset, Accumulator<kIndex>... x) {
    const T* address = Address<kScalar>(step->operand, frame, offset);
    if constexpr (kReversed) {
      ((x = math::EvaluateBinary<kOpcode>(Fetch<kScalar>(address, kIndex), x)), ...);
    } else {
      ((x = math::EvaluateBinary<kOpcode>(x, Fetch<kScalar>(address, kIndex))), ...);
    }
    Enter(step + 1, frame, offset, x...);
  }

  template <Opcode kOpcode, bool kScalar>
  static void Restart(const Step* step, Frame<T>& frame, size_t offset, Accumulator<kIndex>... x) {
    const T* first = Address<false>(step->first, frame, offset);
    const T* address = Address<kScalar>(step->operand, frame, offset);
    T* temporary = frame.temporaries[step->saved];
    (hn::Store(x, kTag, temporary + kIndex * kLanes<T>), ...);
    ((x = math::EvaluateBinary<kOpcode>(Fetch<false>(first, kIndex),
                                        Fetch<kScalar>(address, kIndex))),
     ...);
    Enter(step + 1, frame, offset, x...);
  }

  static void Save(const Step* step, Frame<T>& frame, size_t offset, Accumulator<kIndex>... x) {
    T* temporary = frame.temporaries[step->operand.index];
    (hn::Store(x, kTag, temporary + kIndex * kLanes<T>), ...);
    Enter(step + 1, frame, offset, x...);
  }

  static void Store(const Step*, Frame<T>& frame, size_t offset, Accumulator<kIndex>... x) {
    T* output = static_cast<T*>(frame.output) + offset;
    (hn::StoreU(x, kTag, output + kIndex * kLanes<T>), ...);
  }
};

// Fills in an Interpreter for lanes of type T, which `kLane` names.
template <typename T, Lane kLane>
class Routines {
 public:
  static const Interpreter& Get() {
    static const Interpreter interpreter = {
        .load = LoadRoutine,
        .unary = UnaryStep,
        .binary = BinaryRoutine,
        .restart = RestartRoutine,
        .save = Pair(Wide::Save, Narrow::Save),
        .store = Pair(Wide::Store, Narrow::Store),
        .run = Run,
    };
    return interpreter;
  }

 private:
  using Wide = Machine<T, 0, 1, 2, 3, 4, 5, 6, 7>;
  using Narrow = Machine<T, 0>;

  static constexpr size_t kNarrowLanes = kLanes<T>;
  static constexpr size_t kWideLanes = kWideVectors * kLanes<T>;

  static Routine Pair(typename Wide::Function wide, typename Narrow::Function narrow) {
    return {reinterpret_cast<void (*)()>(wide), reinterpret_cast<void (*)()>(narrow)};
  }

  // Gives pick.operator()<opcode>(), for one of the first kCount opcodes that is defined here.
  template <size_t kCount, typename Pick>
  static Routine ForOpcode(Opcode opcode, Pick pick) {
    Routine routine = {};
    const auto consider = [&]<Opcode kOpcode>() {
      if constexpr (IsDefined(kOpcode, kLane)) {
        if (opcode == kOpcode) routine = pick.template operator()<kOpcode>();
      }
    };
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      (consider.template operator()<Opcode{kIndex}>(), ...);
    }(std::make_index_sequence<kCount>());
    return routine;
  }

  static Routine LoadRoutine(Operand::Kind kind) {
    if (kind == Operand::Kind::kScalar) {
      return Pair(Wide::template Load<true>, Narrow::template Load<true>);
    }
    return Pair(Wide::template Load<false>, Narrow::template Load<false>);
  }

  static Step UnaryStep(const Operation& operation) {
    Step step = {ForOpcode<kNumOpcodes>(operation.opcode, []<Opcode kOpcode>() -> Routine {
      if constexpr (IsBinary(kOpcode)) {
        return {};
      } else {
        return Pair(Wide::template Unary<kOpcode>, Narrow::template Unary<kOpcode>);
      }
    })};
    const T parameters[] = {operation.ParameterAs<T>(0), operation.ParameterAs<T>(1)};
    std::memcpy(step.parameters, parameters, sizeof(parameters));
    return step;
  }

  static constexpr bool Commutes(Opcode opcode) {
    using enum Opcode;
    // Of floats, the maximum and minimum of two zeros have the sign of the first.
    if (std::is_integral_v<T>) return opcode != kSub && opcode < kShiftLeft;
    return opcode == kAdd || opcode == kMul || opcode == kSquaredDifference;
  }

  template <Opcode kOpcode, bool kScalar, bool kReversed>
  static Routine BinaryPair() {
    return Pair(Wide::template Binary<kOpcode, kScalar, kReversed>,
                Narrow::template Binary<kOpcode, kScalar, kReversed>);
  }

  static Routine BinaryRoutine(Opcode opcode, Operand::Kind kind, bool reversed) {
    return ForOpcode<kNumBinaryOpcodes>(opcode, [&]<Opcode kOpcode>() {
      constexpr bool kReversed = !Commutes(kOpcode);
      if (kind == Operand::Kind::kScalar) {
        return reversed ? BinaryPair<kOpcode, true, kReversed>()
                        : BinaryPair<kOpcode, true, false>();
      }
      return reversed ? BinaryPair<kOpcode, false, kReversed>()
                      : BinaryPair<kOpcode, false, false>();
    });
  }

  static Routine RestartRoutine(Opcode opcode, Operand::Kind kind) {
    return ForOpcode<kNumBinaryOpcodes>(opcode, [&]<Opcode kOpcode>() -> Routine {
      if constexpr (CanRestart(kOpcode)) {
        if (kind == Operand::Kind::kScalar) {
          return Pair(Wide::template Restart<kOpcode, true>,
                      Narrow::template Restart<kOpcode, true>);
        }
        return Pair(Wide::template Restart<kOpcode, false>,
                    Narrow::template Restart<kOpcode, false>);
      } else {
        return {};
      }
    });
  }

  // Runs the last `count` elements, fewer than a vector, on padded copies. A scalar is moved
  // without a mask, since a masked access cannot take its value from a store that is still under
  // way.
  HWY_NOINLINE static void RunFew(const Code& code, Frame<T>& frame, size_t offset, size_t count) {
    T padded[kMaxInputs][kNarrowLanes];
    uint16_t padded_bits[kMaxInputs][kNarrowLanes];
    const void* inputs[kMaxInputs];
    for (int i = 0; i < code.num_inputs; ++i) {
      inputs[i] = frame.inputs[i];
      if ((code.run_inputs >> i & 1) == 0) continue;
      if ((code.narrow_inputs >> i & 1) != 0) {
        std::fill_n(padded_bits[i], kNarrowLanes, 0);
        std::memcpy(padded_bits[i], static_cast<const uint16_t*>(inputs[i]) + offset,
                    count * sizeof(uint16_t));
        inputs[i] = padded_bits[i];
        continue;
      }
      // The first element is padding that costs no more than the others, as a subnormal would.
      const auto* from = static_cast<const T*>(inputs[i]) + offset;
      auto x = hn::Set(Wide::kTag, *from);
      if (count > 1) {
        x = hn::IfThenElse(hn::FirstN(Wide::kTag, count), LoadSome(Wide::kTag, from, count), x);
      }
      hn::StoreU(x, Wide::kTag, padded[i]);
      inputs[i] = padded[i];
    }
    T results[kNarrowLanes];
    void* const output = std::exchange(frame.output, results);
    frame.inputs = inputs;
    Narrow::Start(code.steps, frame, 0);
    if (code.has_narrow_output) {
      std::memcpy(static_cast<uint16_t*>(output) + offset, results, count * sizeof(uint16_t));
    } else if (count == 1) {
      static_cast<T*>(output)[offset] = results[0];
    } else {
      StoreSome(hn::LoadU(Wide::kTag, results), Wide::kTag, static_cast<T*>(output) + offset,
                count);
    }
  }

  static void Run(const Code& code, const void* const* inputs, void* output, size_t count) {
    Frame<T> frame;
    frame.inputs = inputs;
    frame.output = output;
    const Step* steps = code.steps;
    size_t offset = 0;
    for (; count - offset >= kWideLanes; offset += kWideLanes) Wide::Start(steps, frame, offset);
    for (; count - offset >= kNarrowLanes; offset += kNarrowLanes)
      Narrow::Start(steps, frame, offset);
    if (offset < count) RunFew(code, frame, offset, count - offset);
  }
};

}  // namespace runnel::internal::simd::HWY_NAMESPACE::interpreter
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_INTERPRETER_INL_H_
