// Quotients, remainders and powers: the ops whose second operand has forbidden values.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"
#include "runnel/ops/kernel/band_form.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/simd/elementwise/compare.h"
#include "runnel/simd/elementwise/integer_loops.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;
using simd::Function;

// The processor traps on the lowest integer divided by -1; here it wraps, as negation does.
template <typename T>
constexpr bool IsMinusOne(T y) {
  return std::is_signed_v<T> && y == T(-1);
}

template <typename T>
T Quotient(T x, T y) {
  return IsMinusOne(y) ? T(0 - Wrapping(x)) : T(x / y);
}

// With the sign of x.
template <typename T>
T Remainder(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return IsMinusOne(y) ? T() : T(x % y);
  } else {
    return std::fmod(x, y);
  }
}

// Whether truncation, which left this remainder, rounded the quotient up.
template <typename T>
bool RoundedUp(T remainder, T y) {
  return remainder != 0 && (remainder > 0) != (y > 0);
}

constexpr auto kQuotient = []<typename T>(T x, T y) { return Quotient(x, y); };
constexpr auto kTruncateMod = []<typename T>(T x, T y) { return Remainder(x, y); };
constexpr auto kFloorDiv = []<typename T>(T x, T y) {
  return T(Quotient(x, y) - RoundedUp(Remainder(x, y), y));
};

constexpr auto kFloorMod = []<typename T>(T x, T y) {
  const T remainder = Remainder(x, y);
  return RoundedUp(remainder, y) ? T(remainder + y) : remainder;
};

constexpr auto kPow = []<typename T>(T x, T y) { return y == T() ? T(1) : std::pow(x, y); };

// A small, constant exponent takes a product or a quotient.
Formula PowerFormula(const Methods& methods, const FormulaRequest& request) {
  const Tensor* y = request.last_input;
  if (y != nullptr && y->dims() == 0 && (y->dtype() == DT_FLOAT || y->dtype() == DT_DOUBLE)) {
    const double exponent = y->dtype() == DT_FLOAT ? y->scalar<float>()() : y->scalar<double>()();
    if (exponent == 2) return CodeFormula({{{kSquare}}}, request.type);
    if (exponent == 3) return CodeFormula({{{kSquare}, 0}, {{kMul}, 2, 0}}, request.type);
    if (exponent == -1) return CodeFormula({{{kReciprocal}}}, request.type);
  }
  const std::optional<simd::Lane> lane = LaneOf(request.type);
  const simd::Loop of_integers = lane ? simd::FindIntegerPower(*lane) : nullptr;
  if (of_integers != nullptr) return LoopFormula(of_integers, 2, request.type, 20);
  return methods.FormulaFor(request);
}

// Each of these two forbids the integers that compare so with zero.
struct NonZeroDivisors {
  static constexpr simd::Comparison kForbidden = simd::Comparison::kEqual;
  static absl::Status Error(int64_t index, int64_t) {
    return InvalidArgument("integer division by zero: element ", index, " of y is 0");
  }
};
struct NonNegativeExponents {
  static constexpr simd::Comparison kForbidden = simd::Comparison::kLess;
  static absl::Status Error(int64_t index, int64_t value) {
    return InvalidArgument("an integer cannot be raised to a negative power: element ", index,
                           " of y is ", value);
  }
};

constexpr int64_t kCheckedBlock = 1024;
constexpr double kNanosecondsPerCheck = 0.1;

// Checks the integers y[begin, end).
template <typename Rule>
absl::Status Check(DataType type, const void* y, int64_t begin, int64_t end) {
  static constexpr int64_t kZeros[kCheckedBlock] = {};
  const simd::Loop compare = simd::FindComparison(Rule::kForbidden, RealLaneOf(type));
  for (int64_t at = begin; at < end; at += kCheckedBlock) {
    const int64_t count = std::min(kCheckedBlock, end - at);
    const void* const operands[] = {static_cast<const char*>(y) + at * ElementBytes(type), kZeros};
    char forbidden[kCheckedBlock];
    compare(operands, forbidden, count);
    const auto* first = static_cast<const char*>(std::memchr(forbidden, 1, count));
    if (first == nullptr) continue;
    const int64_t index = at + (first - forbidden);
    return Rule::Error(index, ForType(IntegerTypes(), type, [&]<typename T>() {
                         return static_cast<int64_t>(static_cast<const T*>(y)[index]);
                       }));
  }
  return absl::OkStatus();
}

// `y` is null unless it is a constant.
template <typename Rule>
bool NeedsNoCheck(DataType type, const Tensor* y) {
  return !DataTypeIsInteger(type) ||
         (y != nullptr && Check<Rule>(type, y->data(), 0, y->NumElements()).ok());
}

template <typename Rule>
bool FusesUnchecked(const Node& node, const Tensor* y) {
  return NeedsNoCheck<Rule>(node.input_type(1), y);
}

// The kernel of a binary op that first applies `Rule` to y, if its type is an integer.
template <typename Rule>
absl::StatusOr<Kernel> CheckedKernel(KernelSetup& setup) {
  RUNNEL_ASSIGN_OR_RETURN(Kernel kernel, ElementwiseKernel(setup));
  const DataType type = setup.input_type(1);
  if (NeedsNoCheck<Rule>(type, setup.constant(1))) return kernel;
  setup.OfferBands({});  // They would bypass the check.
  return [type, count = setup.input(1).num_elements(),
          kernel = std::move(kernel)](KernelContext& context) {
    const auto check = [&](int64_t begin, int64_t end) {
      return Check<Rule>(type, context.input(1), begin, end);
    };
    RUNNEL_RETURN_IF_ERROR(FallibleParallelFor(context, count, kNanosecondsPerCheck, check));
    return kernel(context);
  };
}

}  // namespace

void RegisterDivisionOps(OpRegistry& registry) {
  const auto define = [&](absl::string_view name, Methods methods) {
    OpBuilder op = DefineElementwise(registry, name, {"x", "y"}, "z", std::move(methods),
                                     FusesUnchecked<NonZeroDivisors>);
    op.Kernel(CheckedKernel<NonZeroDivisors>);
    return op;
  };
  define("Div", {Just<InexactTypes>(kDiv), Costly<IntegerTypes>(kQuotient), Function::kDiv})
      .Doc("Divides x by y element by element; a quotient of integers is rounded towards zero.");
  DefineBinary(registry, "RealDiv", {Just<InexactTypes>(kDiv)})
      .Doc("Divides x by y element by element.");
  define("TruncateDiv", {Coded<FloatTypes>({{{kDiv}, 0, 1}, {{kTruncate}, 2}}),
                         Costly<IntegerTypes>(kQuotient), Function::kDiv})
      .Doc("Divides x by y element by element, and rounds towards zero.");
  define("FloorDiv", {Coded<FloatTypes>({{{kDiv}, 0, 1}, {{kFloor}, 2}}),
                      Costly<IntegerTypes>(kFloorDiv), Function::kFloorDiv})
      .Doc("Divides x by y element by element, and rounds down.");
  define("FloorMod", {.loops = Costly<RealTypes>(kFloorMod), .function = Function::kFloorMod})
      .Doc("Gives the remainder of FloorDiv, which has the sign of y.");
  for (const char* name : {"Mod", "TruncateMod"}) {
    define(name, {.loops = Costly<IndexTypes::With<float, double>>(kTruncateMod),
                  .function = Function::kTruncateMod})
        .Doc("Gives the remainder of TruncateDiv, which has the sign of x.");
  }
  DefineBinary(registry, "DivNoNan", {Coded<InexactTypes>({{{kDiv}, 0, 1}, {{kUnlessZero}, 2, 1}})})
      .Doc("Divides x by y, but gives 0 wherever y is 0.");
  DefineBinary(registry, "Xdivy", {Coded<InexactTypes>({{{kDiv}, 0, 1}, {{kUnlessZero}, 2, 0}})})
      .Doc("Divides x by y, but gives 0 wherever x is 0.");

  const Methods power = {.loops = Costly<InexactTypes>(kPow), .function = Function::kPow};
  OpBuilder op = registry.Define("Pow");
  op.Input("x: T").Input("y: T").Output("z: T").Attr(TypeAttr(power, "int32, int64, int8, int16"));
  op.Shape(BroadcastShape).ComputesInFloat();
  SetRule(op, {[power](const FormulaRequest& request) { return PowerFormula(power, request); },
               FusesUnchecked<NonNegativeExponents>})
      .Doc("Raises x to the power y, element by element.")
      .Kernel(CheckedKernel<NonNegativeExponents>);
}

}  // namespace runnel::internal
