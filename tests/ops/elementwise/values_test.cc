#include <cmath>
#include <limits>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// `values`, repeated often enough to reach both a loop's vector part and its tail.
Tensor Repeated(DataType type, const Values& values) {
  Values repeated;
  for (int i = 0; i < 19; ++i) repeated.insert(repeated.end(), values.begin(), values.end());
  return TensorOf(type, {std::ssize(repeated)}, repeated);
}

struct Case {
  const char* op;
  std::vector<Values> inputs;
  Values expected;
};

void ExpectCases(DataType type, DataType result_type, const std::vector<Case>& cases) {
  const double tolerance = type == DT_DOUBLE ? 1e-7 : -1;
  for (const auto& [op, values, expected] : cases) {
    SCOPED_TRACE(op);
    std::vector<Tensor> inputs;
    for (const Values& input : values) inputs.push_back(Repeated(type, input));
    if (DataTypeIsFloating(result_type)) {
      ExpectClose(Repeated(result_type, expected), RunOp(op, inputs), tolerance, tolerance);
    } else {
      ExpectEqual(Repeated(result_type, expected), RunOp(op, inputs));
    }
  }
}

template <typename T>
class TypedTest : public ::testing::Test {
 protected:
  static constexpr DataType kType = DataTypeToEnum<T>::value;
};

template <typename T>
using RealOpsTest = TypedTest<T>;
using RealTypes = ::testing::Types<float, double, half, bfloat16, int8_t, int16_t, int32_t, int64_t,
                                   uint8_t, uint16_t, uint32_t, uint64_t>;
TYPED_TEST_SUITE(RealOpsTest, RealTypes);

TYPED_TEST(RealOpsTest, Arithmetic) {
  const std::vector<Values> xy = {{9, 4, 7}, {2, 4, 3}};
  ExpectCases(this->kType, this->kType,
              {{"AddV2", xy, {11, 8, 10}},
               {"Sub", xy, {7, 0, 4}},
               {"Mul", xy, {18, 16, 21}},
               {"FloorDiv", xy, {4, 1, 2}},
               {"TruncateDiv", xy, {4, 1, 2}},
               {"FloorMod", xy, {1, 0, 1}},
               {"Maximum", {{1, 5}, {2, 3}}, {2, 5}},
               {"Minimum", {{1, 5}, {2, 3}}, {1, 3}},
               {"Square", {{0, 3}}, {0, 9}},
               {"Relu6", {{0, 3, 9}}, {0, 3, 6}},
               {"ClipByValue", {{1, 5, 9, 1}, {2, 2, 2, 6}, {7, 7, 7, 3}}, {2, 5, 7, 6}}});
}

TYPED_TEST(RealOpsTest, Comparisons) {
  const std::vector<Values> xy = {{1, 2, 3}, {2, 2, 2}};
  ExpectCases(this->kType, DT_BOOL,
              {{"Equal", xy, {0, 1, 0}},
               {"NotEqual", xy, {1, 0, 1}},
               {"Less", xy, {1, 0, 0}},
               {"LessEqual", xy, {1, 1, 0}},
               {"Greater", xy, {0, 0, 1}},
               {"GreaterEqual", xy, {0, 1, 1}}});
}

TYPED_TEST(RealOpsTest, CastsToAndFromEveryType) {
  for (const DataType other :
       {DT_FLOAT, DT_DOUBLE, DT_HALF, DT_BFLOAT16, DT_INT8, DT_INT16, DT_INT32, DT_INT64, DT_UINT8,
        DT_UINT64, DT_COMPLEX64, DT_COMPLEX128, DT_QUINT8}) {
    const Tensor x = RandomTensor(DT_INT32, {1300}, 1, 0, 128);
    const Values values(x.flat<int>().begin(), x.flat<int>().end());
    const Tensor ours = TensorOf(this->kType, {1300}, values);
    const Tensor theirs = TensorOf(other, {1300}, values);
    ExpectEqual(RunOp("Cast", {ours}, {{"DstT", other}}), theirs);
    ExpectEqual(RunOp("Cast", {theirs}, {{"DstT", this->kType}}), ours);
  }
  ExpectEqual(RunOp("Cast", {Repeated(this->kType, {0, 2})}, {{"DstT", DT_BOOL}}),
              Repeated(DT_BOOL, {0, 1}));
}

template <typename T>
using FloatOpsTest = TypedTest<T>;
using FloatTypes = ::testing::Types<float, double, half, bfloat16>;
TYPED_TEST_SUITE(FloatOpsTest, FloatTypes);

TYPED_TEST(FloatOpsTest, FunctionsFollowTheCLibrary) {
  const std::pair<const char*, double (*)(double)> kFunctions[] = {
      {"Abs", std::fabs},    {"Acos", std::acos},       {"Acosh", std::acosh},
      {"Asin", std::asin},   {"Asinh", std::asinh},     {"Atan", std::atan},
      {"Atanh", std::atanh}, {"Ceil", std::ceil},       {"Cos", std::cos},
      {"Cosh", std::cosh},   {"Erf", std::erf},         {"Erfc", std::erfc},
      {"Exp", std::exp},     {"Expm1", std::expm1},     {"Floor", std::floor},
      {"Log", std::log},     {"Log1p", std::log1p},     {"Lgamma", std::lgamma},
      {"Rint", std::rint},   {"Round", std::nearbyint}, {"Sin", std::sin},
      {"Sinh", std::sinh},   {"Sqrt", std::sqrt},       {"Tan", std::tan},
      {"Tanh", std::tanh}};
  const Values x = {-kInf, -2.5, -1, -0.5, 0, 0.25, 1, 1.5, 3, kInf, kNan};
  for (const auto& [op, function] : kFunctions) {
    Values expected;
    for (const double value : x) expected.push_back(function(value));
    ExpectCases(this->kType, this->kType, {{op, {x}, expected}});
  }
}

TYPED_TEST(FloatOpsTest, Activations) {
  const std::vector<Values> x = {{-kInf, -1, 0, 2, kNan}};
  ExpectCases(this->kType, this->kType,
              {{"Relu", x, {0, 0, 0, 2, kNan}},
               {"LeakyRelu", x, {-kInf, -0.2, 0, 2, kNan}},
               {"Elu", x, {-1, -0.63212056, 0, 2, kNan}},
               {"Selu", x, {-1.75809934, -1.11133074, 0, 2.10140197, kNan}},
               {"Sigmoid", x, {0, 0.26894142, 0.5, 0.88079708, kNan}},
               {"Softplus", x, {0, 0.31326169, 0.69314718, 2.12692801, kNan}},
               {"Softsign", {{-1, 3}}, {-0.5, 0.75}}});
}

TYPED_TEST(FloatOpsTest, ZerosInfinitiesAndNan) {
  ExpectCases(this->kType, this->kType,
              {{"Maximum", {{kNan, 1}, {1, kNan}}, {kNan, kNan}},
               {"Minimum", {{kNan, 1}, {1, kNan}}, {kNan, kNan}},
               {"Sign", {{-3, 0, kInf, kNan}}, {-1, 0, 1, kNan}},
               {"Rsqrt", {{4, 0, kInf}}, {0.5, kInf, 0}},
               {"Reciprocal", {{4, 0}}, {0.25, kInf}},
               {"RealDiv", {{1, -1, 0}, {4, 0, 0}}, {0.25, -kInf, kNan}},
               {"FloorMod", {{-7, 7, 1}, {2, -2, 0}}, {1, -1, kNan}},
               {"Mod", {{-7, 7}, {2, -2}}, {-1, 1}},
               {"Pow", {{2, -2, kNan}, {3, 0.5, 0}}, {8, kNan, 1}},
               {"Atan2", {{1, 0}, {0, -1}}, {1.57079633, 3.14159265}},
               {"DivNoNan", {{kNan, 1}, {0, 2}}, {0, 0.5}},
               {"MulNoNan", {{kInf, 3}, {0, 2}}, {0, 6}},
               {"Xdivy", {{0, 1}, {0, 2}}, {0, 0.5}},
               {"Xlogy", {{0, 2}, {0, 2}}, {0, 1.38629436}},
               {"Xlog1py", {{0, 2}, {-1, 1}}, {0, 1.38629436}}});
  const Values x = {1, -kInf, kNan};
  ExpectCases(this->kType, DT_BOOL,
              {{"IsFinite", {x}, {1, 0, 0}},
               {"IsInf", {x}, {0, 1, 0}},
               {"IsNan", {x}, {0, 0, 1}},
               {"NotEqual", {x, x}, {0, 0, 1}},
               {"ApproximateEqual", {{0, 0}, {1e-6, 1e-3}}, {1, 0}}});
}

TYPED_TEST(FloatOpsTest, PowersWithAScalarExponent) {
  const Tensor x = Repeated(this->kType, {-2, 0, 4});
  const auto power = [&](double y) { return RunOp("Pow", {x, TensorOf(this->kType, {}, {y})}); };
  ExpectEqual(power(2), Repeated(this->kType, {4, 0, 16}));
  ExpectEqual(power(3), Repeated(this->kType, {-8, 0, 64}));
  ExpectEqual(power(-1), Repeated(this->kType, {-0.5, kInf, 0.25}));
}

template <typename T>
using SignedOpsTest = TypedTest<T>;
using SignedTypes = ::testing::Types<int8_t, int16_t, int32_t, int64_t>;
TYPED_TEST_SUITE(SignedOpsTest, SignedTypes);

TYPED_TEST(SignedOpsTest, RoundingOverflowAndBits) {
  constexpr double kMin = std::numeric_limits<TypeParam>::min();
  const std::vector<Values> xy = {{7, -7, 7, -7, kMin}, {2, 2, -2, -2, -1}};
  ExpectCases(this->kType, this->kType,
              {{"Div", xy, {3, -3, -3, 3, kMin}},
               {"FloorDiv", xy, {3, -4, -4, 3, kMin}},
               {"FloorMod", xy, {1, 1, -1, -1, 0}},
               {"AddV2", {{kMin}, {kMin}}, {0}},
               {"Mul", {{kMin}, {-1}}, {kMin}},
               {"Neg", {{kMin, 3}}, {kMin, -3}},
               {"Abs", {{kMin, -3}}, {kMin, 3}},
               {"Sign", {{kMin, 0, 3}}, {-1, 0, 1}},
               {"Pow", {{-3, 0, 2}, {3, 0, 100}}, {-27, 1, 0}},
               {"BitwiseAnd", {{6}, {3}}, {2}},
               {"BitwiseOr", {{6}, {3}}, {7}},
               {"BitwiseXor", {{6}, {3}}, {5}},
               {"Invert", {{6}}, {-7}},
               {"LeftShift", {{-3, 1, 1}, {2, -1, 100}}, {-12, 1, kMin}},
               {"RightShift", {{-8, 8, -8}, {2, -1, 100}}, {-2, 8, -1}}});
}

TYPED_TEST(SignedOpsTest, RefusesZeroDivisorsAndNegativeExponents) {
  const std::vector<Tensor> inputs = {TensorOf(this->kType, {}, {1}),
                                      TensorOf(this->kType, {3}, {1, -5, 0})};
  for (const char* op : {"Div", "FloorDiv", "FloorMod", "TruncateDiv"}) {
    RUNNEL_EXPECT_ERROR(RunOp(op, inputs), "division by zero", "element 2");
  }
  RUNNEL_EXPECT_ERROR(RunOp("Pow", inputs), "negative", "element 1", "-5");
}

TYPED_TEST(SignedOpsTest, CastFromFloatSaturates) {
  using Limits = std::numeric_limits<TypeParam>;
  for (const DataType from : {DT_FLOAT, DT_DOUBLE}) {
    const Tensor x = Repeated(from, {-kInf, -1e30, -2.9, kNan, -1. * Limits::min(), kInf});
    const TypeParam expected[] = {Limits::min(), Limits::min(), -2, 0,
                                  Limits::max(), Limits::max()};
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor y, RunOp("Cast", {x}, {{"DstT", this->kType}}));
    for (int i = 0; i < y.NumElements(); ++i) EXPECT_EQ(y.flat<TypeParam>()(i), expected[i % 6]);
  }
}

TEST(CastTest, NarrowsAsDocumented) {
  const auto cast = [](const Tensor& x, DataType to, bool truncate = false) {
    return RunOp("Cast", {x}, {{"DstT", to}, {"Truncate", truncate}});
  };
  ExpectEqual(cast(AsTensor<float>({-1, 300}), DT_UINT8), AsTensor<uint8_t>({0, 255}));
  ExpectEqual(cast(AsTensor<int>({-1, 300}), DT_UINT8), AsTensor<uint8_t>({255, 44}));
  ExpectEqual(cast(Tensor(1.9999f), DT_HALF), Tensor(half(2)), Tolerance::kNone);
  ExpectEqual(cast(Tensor(1.9999f), DT_HALF, true), Tensor(half(2 - 0x1p-10f)), Tolerance::kNone);
  ExpectEqual(cast(Tensor(2 - 1e-12), DT_FLOAT, true), Tensor(2 - 0x1p-23f), Tolerance::kNone);
  RUNNEL_EXPECT_ERROR(cast(Tensor("1"), DT_FLOAT), "cannot cast string to float");
}

TEST(ComplexOpsTest, UseBothParts) {
  const auto z = [](float real, float imaginary) { return Tensor(complex64(real, imaginary)); };
  ExpectClose(z(-5, 10), RunOp("Mul", {z(1, 2), z(3, 4)}));
  ExpectClose(z(1, 2), RunOp("RealDiv", {z(-5, 10), z(3, 4)}));
  ExpectClose(z(0.6f, 0.8f), RunOp("Sign", {z(3, 4)}));
  ExpectClose(z(5, 0), RunOp("SquaredDifference", {z(0, 1), z(2, 0)}));
  ExpectClose(z(1e-9f, 2e-9f), RunOp("Expm1", {z(1e-9f, 2e-9f)}), 0, 1e-6);
  ExpectClose(z(1e-9f, 2e-9f), RunOp("Log1p", {z(1e-9f, 2e-9f)}), 0, 1e-6);
}

TEST(LogicalOpsTest, FollowTheirTruthTables) {
  const std::vector<Values> xy = {{0, 0, 1, 1}, {0, 1, 0, 1}};
  ExpectCases(DT_BOOL, DT_BOOL,
              {{"LogicalAnd", xy, {0, 0, 0, 1}},
               {"LogicalOr", xy, {0, 1, 1, 1}},
               {"Equal", xy, {1, 0, 0, 1}},
               {"LogicalNot", {{0, 1}}, {1, 0}}});
}

TEST(StringOpsTest, JoinAndCompare) {
  const Tensor words = AsTensor<std::string>({"a", "bc"});
  ExpectEqual(RunOp("Add", {words, Tensor("!")}), AsTensor<std::string>({"a!", "bc!"}));
  ExpectEqual(RunOp("Equal", {Tensor("bc"), words}), AsTensor<bool>({false, true}));
}

TEST(BucketizeTest, CountsTheBoundariesReached) {
  const Tensor x = AsTensor<float>({-5, 0, 0.5, 1, 99});
  ExpectEqual(RunOp("Bucketize", {x}, {{"boundaries", std::vector<float>{0, 1, 10}}}),
              AsTensor<int>({0, 1, 1, 2, 3}));
  RUNNEL_EXPECT_ERROR(RunOp("Bucketize", {x}, {{"boundaries", std::vector<float>{2, 1}}}), "sorted",
                      "1 follows 2");
}

TEST(ClipByValueTest, RefusesBoundsOfAnotherShape) {
  RUNNEL_EXPECT_ERROR(RunOp("ClipByValue", {AsTensor<int>({1, 2}), Tensor(0), AsTensor<int>({1})}),
                      "clip_value_max", "[2]", "[1]");
}

}  // namespace
}  // namespace runnel::test
