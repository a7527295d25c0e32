#include "runnel/tensor/tensor.h"

#include <cmath>

#include "runnel/base/memory_budget.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tensor/tensor_proto.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

constexpr DataType kAllTypes[] = {
#define RUNNEL_ENUM(T, ENUM) ENUM,
    RUNNEL_INTERNAL_FOR_EACH_TYPE(RUNNEL_ENUM)
#undef RUNNEL_ENUM
};

TEST(DataTypeTest, NamesReadBack) {
  for (const DataType type : kAllTypes) {
    DataType read = DT_INVALID;
    EXPECT_TRUE(DataTypeFromString(DataTypeString(type), &read));
    EXPECT_EQ(read, type);
  }
  EXPECT_EQ(DataTypeString(DT_INT64_REF), "int64_ref");
  EXPECT_EQ(DataTypeString(static_cast<DataType>(77)), "type #77");
}

TEST(Float16Test, EveryHalfSurvivesFloatAndMidpointsRoundToEven) {
  for (uint16_t bits = 0; bits < 0x7c00; ++bits) {
    const auto low = std::bit_cast<half>(bits);
    const float high =
        bits == 0x7bff ? 65536.0f : static_cast<float>(std::bit_cast<half>(uint16_t(bits + 1)));
    const float middle = (low + high) / 2;
    ASSERT_EQ(half(-low).bits, bits | 0x8000);
    ASSERT_EQ(half(middle).bits, bits + bits % 2);
    ASSERT_EQ(half(std::nextafter(middle, 0.0f)).bits, bits);
    ASSERT_EQ(half(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_EQ(std::bit_cast<half>(uint16_t{1}), 0x1p-24f);
  EXPECT_EQ(half(1.0f).bits, 0x3c00);
  EXPECT_TRUE(std::isnan(static_cast<float>(half(NAN))));
}

TEST(Float16Test, Bfloat16RoundsToEvenAndKeepsNan) {
  EXPECT_EQ(bfloat16(257.0f), 256.0f);
  EXPECT_EQ(bfloat16(259.0f), 260.0f);
  EXPECT_TRUE(std::isnan(static_cast<float>(bfloat16(std::bit_cast<float>(0x7f800001)))));
}

TEST(ShapeTest, CountsAndPrints) {
  EXPECT_EQ(TensorShape().num_elements(), 1);
  EXPECT_EQ(TensorShape({2, 0, 3}).num_elements(), 0);
  EXPECT_EQ(TensorShape({2, 3, 4}).Count(1), 12);
  EXPECT_EQ(PartialShape({2, -1, 4}).Subshape(-2).DebugString(), "[?,4]");
  EXPECT_EQ(PartialShape().DebugString(), "<unknown>");
  EXPECT_TRUE(PartialShape({2, -1}).IsCompatibleWith({-1, 3}));
  EXPECT_FALSE(PartialShape({2, -1}).IsCompatibleWith({2}));
}

TEST(ShapeTest, RefusesWhatCouldOverflow) {
  RUNNEL_EXPECT_ERROR(TensorShape({0, int64_t{1} << 40, int64_t{1} << 40}).Validate(), "too large");
  RUNNEL_EXPECT_ERROR(TensorShape({3, -2}).Validate(), "[3,-2]", "negative");
  RUNNEL_EXPECT_ERROR(PartialShape::OfRank(int64_t{1} << 50).Validate(), "254");
}

TEST(TensorTest, StartsAlignedAndZero) {
  for (const DataType type : kAllTypes) {
    const Tensor tensor(type, {3, 5});
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % 64, 0);
    EXPECT_EQ(tensor.tensor_data(), std::string(15 * DataTypeSize(type), '\0'));
  }
}

TEST(TensorTest, ViewsAreRowMajorAndCopiesShare) {
  Tensor tensor = IotaTensor(DT_INT32, {2, 3, 4});
  EXPECT_EQ((tensor.tensor<int32_t, 3>()(1, 2, 1)), 21);
  const Tensor matrix = tensor.Reshaped({4, 6}).value();
  const Tensor copy = tensor.DeepCopy().value();
  tensor.flat<int32_t>()(7) = -1;
  EXPECT_EQ(matrix.matrix<int32_t>()(1, 1), -1);
  EXPECT_EQ(copy.flat<int32_t>()(7), 7);
  EXPECT_EQ(Tensor("word").scalar<std::string>()(), "word");
  EXPECT_EQ(AsTensor<double>({1, 2}).vec<double>()(1), 2);
  RUNNEL_EXPECT_ERROR(tensor.Reshaped({5}), "24", "[5]");
}

TEST(TensorTest, AWrongTypeOrRankIsReported) {
  const Tensor tensor(DT_FLOAT, {2});
  EXPECT_EQ(tensor.checked_flat<float>()->size(), 2);
  RUNNEL_EXPECT_ERROR(tensor.checked_flat<double>(), "float", "double");
  EXPECT_THROW(tensor.flat<int32_t>(), std::invalid_argument);
  EXPECT_THROW(tensor.matrix<float>(), std::invalid_argument);
  EXPECT_THROW(tensor.scalar<float>(), std::invalid_argument);
}

TEST(TensorTest, AnImpossibleTensorHoldsNothing) {
  EXPECT_FALSE(Tensor(DT_FLOAT, {-1}).IsInitialized());
  EXPECT_EQ(Tensor(DT_FLOAT, {-1}).NumElements(), 0);
  RUNNEL_EXPECT_ERROR(Tensor::Allocate(DT_FLOAT, {int64_t{1} << 50}), "out of memory");
  RUNNEL_EXPECT_ERROR(Tensor::Allocate(DT_FLOAT8_E5M2, {1}), "float8_e5m2");
}

TEST(TensorTest, AViewOfATensorThatFoundNoMemorySaysSo) {
  EXPECT_THROW(Tensor().flat<float>(), std::invalid_argument);
  const auto budget = std::make_shared<internal::MemoryBudget>(8, [] {});
  const internal::MemoryBudget::Scope scope(budget.get());
  EXPECT_THROW(internal::MakeInts(DT_INT64, {2}, {1, 2}), std::bad_alloc);
}

TEST(TensorTest, WrapsACallersBufferAndReleasesItOnce) {
  float values[] = {1, 2, 3};
  int releases = 0;
  {
    Tensor wrapped =
        Tensor::Wrap(DT_FLOAT, {3}, values, sizeof(values), [&] { ++releases; }).value();
    const Tensor copy = std::exchange(wrapped, Tensor());
    EXPECT_EQ(copy.data(), values);
    EXPECT_EQ(releases, 0);
  }
  EXPECT_EQ(releases, 1);
  RUNNEL_EXPECT_ERROR(Tensor::Wrap(DT_FLOAT, {4}, values, sizeof(values)), "16", "12");
  RUNNEL_EXPECT_ERROR(Tensor::Wrap(DT_FLOAT, {1}, reinterpret_cast<char*>(values) + 1, 4),
                      "aligned");
}

TEST(TensorTest, PrintsReadably) {
  EXPECT_EQ(AsTensor<float>({0.1f, 2, 3, 4}, {2, 2}).DebugString(),
            "float[2,2] [[0.1, 2], [3, 4]]");
  EXPECT_EQ(IotaTensor(DT_INT8, {100}).DebugString(), "int8[100] [0, 1, 2, ..., 97, 98, 99]");
  EXPECT_EQ(Tensor("a\"\n").DebugString(), R"(string[] "a\"\n")");
  EXPECT_EQ(Tensor(DT_BOOL, {1 << 30, 0}).SummarizeValue(-1), "[]");
  EXPECT_LT(Tensor(DT_BOOL, Dims(20, 2)).DebugString().size(), 500);
}

TEST(TensorProtoTest, EveryTypeSurvivesBothForms) {
  for (const DataType type : kAllTypes) {
    for (const TensorShape& shape :
         {TensorShape(), TensorShape({2, 0}), TensorShape({2, 3}), TensorShape({70000})}) {
      const Tensor tensor = RandomTensor(type, shape, 1, 0, 99);
      TensorProto proto;
      tensor.AsProtoField(&proto);
      ExpectEqual(TensorFromProto(proto), tensor, Tolerance::kNone);
      tensor.AsProtoTensorContent(&proto);
      ExpectEqual(TensorFromProto(std::move(proto)), tensor, Tolerance::kNone);
    }
  }
}

TensorProto Stored(DataType type, const PartialShape& shape) {
  TensorProto proto;
  proto.set_dtype(type);
  shape.AsProto(proto.mutable_tensor_shape());
  return proto;
}

TEST(TensorProtoTest, AShortListIsCompleted) {
  TensorProto proto = Stored(DT_FLOAT, {3});
  ExpectEqual(TensorFromProto(proto), AsTensor<float>({0, 0, 0}));
  proto.add_float_val(4);
  proto.add_float_val(9);
  ExpectEqual(TensorFromProto(proto), AsTensor<float>({4, 9, 9}));
}

TEST(TensorProtoTest, RepeatedStringsMustFitTheMachineAndTheBudget) {
  const auto repeated = [](int64_t count) {
    TensorProto proto = Stored(DT_STRING, {count});
    proto.add_string_val(std::string(1 << 20, 'x'));
    return TensorFromProto(proto);
  };
  RUNNEL_EXPECT_ERROR(repeated(1 << 26), "RESOURCE_EXHAUSTED", "string[67108864]");
  const auto budget = std::make_shared<internal::MemoryBudget>(5 << 20, [] {});
  const internal::MemoryBudget::Scope scope(budget.get());
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor held, repeated(3));
  EXPECT_EQ(held.vec<std::string>()(2).size(), 1 << 20);
  RUNNEL_EXPECT_ERROR(repeated(3), "RESOURCE_EXHAUSTED", "memory limit");
}

TEST(TensorProtoTest, ContentIsCheckedAndBoolsAreNormalised) {
  TensorProto proto = Stored(DT_FLOAT, {4});
  proto.set_tensor_content("\2\1abc");
  RUNNEL_EXPECT_ERROR(TensorFromProto(proto), "16", "5");
  proto = Stored(DT_STRING, {2});
  proto.set_tensor_content("\2\1abc");
  ExpectEqual(TensorFromProto(proto), AsTensor<std::string>({"ab", "c"}));
  proto.set_tensor_content("\2\7abc");
  RUNNEL_EXPECT_ERROR(TensorFromProto(proto), "2 strings");
  proto = Stored(DT_BOOL, {1});
  proto.set_tensor_content("\7");
  EXPECT_EQ(TensorFromProto(proto)->tensor_data(), "\1");
  RUNNEL_EXPECT_ERROR(TensorFromProto(Stored(DT_FLOAT, {-1})), "[?]");
}

}  // namespace
}  // namespace runnel::test
