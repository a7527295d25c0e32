// Quotients, remainders and powers: the ops whose second operand has forbidden values.
#include <cmath>
#include <utility>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

// The processor traps on the lowest integer divided by -1; here it wraps, as negation does.
template <typename T>
constexpr bool IsMinusOne(T y) {
  return std::is_signed_v<T> && y == T(-1);
}

template <typename T>
T Quotient(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    if (IsMinusOne(y)) return T(0 - Wrapping(x));
  }
  return T(x / y);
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

constexpr auto kDiv = []<typename T>(T x, T y) { return Quotient(x, y); };
constexpr auto kTruncateMod = []<typename T>(T x, T y) { return Remainder(x, y); };

constexpr auto kTruncateDiv = []<typename T>(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return Quotient(x, y);
  } else {
    return std::trunc(x / y);
  }
};

constexpr auto kFloorDiv = []<typename T>(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return T(Quotient(x, y) - RoundedUp(Remainder(x, y), y));
  } else {
    return std::floor(x / y);
  }
};

constexpr auto kFloorMod = []<typename T>(T x, T y) {
  const T remainder = Remainder(x, y);
  return RoundedUp(remainder, y) ? T(remainder + y) : remainder;
};

constexpr auto kPow = []<typename T>(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    auto power = Wrapping(T(1));
    for (auto square = Wrapping(x); y > 0; y >>= 1, square *= square) {
      if (y & 1) power *= square;
    }
    return T(power);
  } else if constexpr (std::is_same_v<T, complex64>) {
    return y == T() ? T(1) : std::pow(x, y);
  } else {
    return std::pow(x, y);
  }
};

struct NonZeroDivisors {
  template <typename T>
  static absl::Status Check(const void* values, int64_t at, int64_t end) {
    const T* y = static_cast<const T*>(values);
    while (at < end && y[at] != 0) ++at;
    if (at == end) return absl::OkStatus();
    return InvalidArgument("integer division by zero: element ", at, " of y is 0");
  }
};

struct NonNegativeExponents {
  template <typename T>
  static absl::Status Check(const void* values, int64_t at, int64_t end) {
    const T* y = static_cast<const T*>(values);
    while (at < end && std::cmp_greater_equal(y[at], 0)) ++at;
    if (at == end) return absl::OkStatus();
    return InvalidArgument("an integer cannot be raised to a negative power: element ", at,
                           " of y is ", y[at]);
  }
};

// A binary op that first applies `Rule` to y, if its type is an integer.
template <typename Rule>
OpBuilder DefineChecked(OpRegistry& registry, absl::string_view name, const TypedLoops& loops) {
  OpBuilder op = DefineBinary(registry, name, loops);
  op.Kernel([loops](KernelSetup& setup) -> absl::StatusOr<Kernel> {
    RUNNEL_ASSIGN_OR_RETURN(Kernel kernel, ElementwiseKernel(setup, loops));
    const auto check = ForType(IntegerTypes(), setup.input_type(1),
                               []<typename T>() { return &Rule::template Check<T>; });
    if (check == nullptr) return kernel;
    return [check, count = setup.input(1).num_elements(),
            kernel = std::move(kernel)](KernelContext& context) {
      for (const auto [at, size] : Pieces(count, 1)) {
        RUNNEL_RETURN_IF_ERROR(check(context.input(1), at, at + size));
      }
      return kernel(context);
    };
  });
  return op;
}

}  // namespace

void RegisterDivisionOps(OpRegistry& registry) {
  const auto define = [&](absl::string_view name, const TypedLoops& loops) {
    return DefineChecked<NonZeroDivisors>(registry, name, loops);
  };
  define("Div", Costly<NumberTypes>(kDiv))
      .Doc("Divides x by y element by element; a quotient of integers is rounded towards zero.");
  DefineBinary(registry, "RealDiv", Costly<InexactTypes>(kDiv))
      .Doc("Divides x by y element by element.");
  define("TruncateDiv", Costly<RealTypes>(kTruncateDiv))
      .Doc("Divides x by y element by element, and rounds towards zero.");
  define("FloorDiv", Costly<RealTypes>(kFloorDiv))
      .Doc("Divides x by y element by element, and rounds down.");
  define("FloorMod", Costly<RealTypes>(kFloorMod))
      .Doc("Gives the remainder of FloorDiv, which has the sign of y.");
  for (const char* name : {"Mod", "TruncateMod"}) {
    define(name, Costly<IndexTypes::With<float, double>>(kTruncateMod))
        .Doc("Gives the remainder of TruncateDiv, which has the sign of x.");
  }
  DefineBinary(registry, "DivNoNan",
               Costly<InexactTypes>([]<typename T>(T x, T y) { return y == T() ? T() : x / y; }))
      .Doc("Divides x by y, but gives 0 wherever y is 0.");
  DefineBinary(registry, "Xdivy",
               Costly<InexactTypes>([]<typename T>(T x, T y) { return x == T() ? T() : x / y; }))
      .Doc("Divides x by y, but gives 0 wherever x is 0.");
  DefineChecked<NonNegativeExponents>(registry, "Pow", Costly<SignedNumberTypes>(kPow))
      .Doc("Raises x to the power y, element by element.");
}

}  // namespace runnel::internal
