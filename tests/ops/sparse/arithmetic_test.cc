#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

Tensor Longs(absl::Span<const int64_t> values) { return AsTensor<int64_t>(values); }
Tensor Matrix(int64_t rank, absl::Span<const int64_t> values) {
  return AsTensor<int64_t>(values, {std::ssize(values) / rank, rank});
}

TEST(SparseArithmeticTest, RefusesAnIntegerDivisorOfZero) {
  RUNNEL_EXPECT_ERROR(RunOp("SparseDenseCwiseDiv",
                            {Matrix(1, {0, 2}), Longs({4, 5}), Longs({3}), Longs({2, 0, 0})}),
                      "division by zero", "entry 1");
}

TEST(SparseArithmeticTest, TheGradientOfNoSegmentsIsZero) {
  ExpectEqual(
      RunOp("SparseSegmentMeanGrad", {AsTensor<float>({1}), Longs({}), Longs({}), Tensor(2)}),
      AsTensor<float>({0, 0}));
}

TEST(SparseArithmeticTest, RefusesSizesPastInt64) {
  const Tensor at = Matrix(1, {0}), one = Longs({1}), huge = Longs({kLargest});
  RUNNEL_EXPECT_ERROR(
      RunOpOutputs("SparseConcat", {at, at, one, one, huge, huge}, {{"concat_dim", 0}, {"N", 2}}),
      "must fit int64");
  RUNNEL_EXPECT_ERROR(
      RunOpOutputs("DenseCountSparseOutput", {huge, Longs({})}, {{"binary_output", false}}),
      "int64 cannot count");
}

TEST(SparseArithmeticTest, CountsAllThatSharesAFirstIndexAsOneRow) {
  const auto counts =
      RunOpOutputs("SparseCountSparseOutput",
                   {Matrix(3, {1, 0, 0, 1, 1, 0}), Longs({4, 4}), Longs({2, 2, 1}), Longs({})},
                   {{"binary_output", false}});
  RUNNEL_ASSERT_OK(counts);
  ExpectEqual((*counts)[0], Matrix(2, {1, 4}));
  ExpectEqual((*counts)[1], Longs({2}));
  ExpectEqual((*counts)[2], Longs({2, 5}));
}

TEST(DeserializeSparseTest, ReadsDamagedValuesAsParseTensorDoes) {
  const absl::StatusOr<Tensor> sound =
      RunOp("SerializeSparse",
            {AsTensor<int64_t>({0, 2}, {2, 1}), AsTensor<float>({1, 2}), AsTensor<int64_t>({3})});
  RUNNEL_ASSERT_OK(sound);
  const std::string values = sound->flat<std::string>()(1);
  for (size_t at = 0; at < values.size(); ++at) {
    for (int byte = 0; byte <= 256; byte += byte < 36 ? 1 : 44) {
      Tensor damaged = sound->DeepCopy().value();
      std::string& bytes = damaged.flat<std::string>()(1);
      bytes[at] = static_cast<char>(byte);
      if (byte == 256) bytes.resize(at);
      const auto want = RunOp("ParseTensor", {Tensor(bytes)}, {{"out_type", DT_FLOAT}});
      const auto got = RunOpOutputs("DeserializeSparse", {damaged}, {{"dtype", DT_FLOAT}});
      ASSERT_EQ(got.ok(), want.ok() && want->shape() == TensorShape{2}) << at << " " << byte;
      if (got.ok()) ExpectEqual((*got)[1], *want);
    }
  }
}

TEST(DeserializeSparseTest, RefusesAProtoThatRepeatsItsValueWithoutEnd) {
  // int64[2^30], with no values.
  const std::string part("\x08\x09\x12\x08\x12\x06\x08\x80\x80\x80\x80\x04", 12);
  RUNNEL_EXPECT_ERROR(RunOpOutputs("DeserializeSparse", {AsTensor<std::string>({part, part, part})},
                                   {{"dtype", DT_INT64}}),
                      "12 bytes", "[1073741824]");
}

int PlainDistance(const std::vector<int64_t>& a, const std::vector<int64_t>& b) {
  std::vector<int> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const int64_t symbol : a) {
    int diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const int best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (symbol != b[j])});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

TEST(EditDistanceTest, AgreesWithThePlainTableAroundEachWordBoundary) {
  std::mt19937 random(1);
  const auto add_sequence = [&](int length, std::vector<Tensor>& inputs) {
    std::vector<int64_t> indices, symbols;
    for (int i = 0; i < length; ++i) {
      indices.insert(indices.end(), {0, i});
      symbols.push_back(static_cast<int64_t>(random() % 3));
    }
    inputs.insert(inputs.end(), {Matrix(2, indices), Longs(symbols), Longs({1, length})});
    return symbols;
  };
  for (const int first : {0, 1, 63, 64, 65, 200}) {
    for (const int second : {0, 1, 63, 64, 65, 128, 129}) {
      std::vector<Tensor> inputs;
      const std::vector<int64_t> a = add_sequence(first, inputs), b = add_sequence(second, inputs);
      ExpectEqual(RunOp("EditDistance", inputs, {{"normalize", false}}),
                  AsTensor<float>({static_cast<float>(PlainDistance(a, b))}));
    }
  }
}

}  // namespace
}  // namespace runnel::test
