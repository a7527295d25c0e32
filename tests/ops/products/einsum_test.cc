#include <map>
#include <random>
#include <string>

#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

using Sizes = std::map<char, int64_t>;

TensorShape ShapeOf(const std::string& term, const Sizes& sizes) {
  Dims shape;
  for (const char label : term) shape.push_back(sizes.at(label));
  return shape;
}

// Visits every combination of the labels' values. The last term is the output's.
Tensor NaiveEinsum(const std::vector<std::string>& terms, const std::vector<Tensor>& inputs,
                   const Sizes& sizes) {
  Tensor output(DT_FLOAT, ShapeOf(terms.back(), sizes));
  int64_t combinations = 1;
  for (const auto& [label, size] : sizes) combinations *= size;
  for (int64_t combination = 0; combination < combinations; ++combination) {
    Sizes at;
    for (int64_t rest = combination; const auto& [label, size] : sizes) {
      at[label] = rest % size;
      rest /= size;
    }
    const auto offset = [&](const std::string& term) {
      int64_t index = 0;
      for (const char label : term) index = index * sizes.at(label) + at[label];
      return index;
    };
    float product = 1;
    for (size_t i = 0; i < inputs.size(); ++i) product *= inputs[i].flat<float>()(offset(terms[i]));
    output.flat<float>()(offset(terms.back())) += product;
  }
  return output;
}

TEST(EinsumTest, RandomEquationsMatchTheDefinition) {
  std::minstd_rand random(3);
  const auto pick_term = [&](const std::string& alphabet) {
    std::string term(alphabet.empty() ? 0 : random() % 4, ' ');
    for (char& label : term) label = alphabet[random() % alphabet.size()];
    return term;
  };
  for (int repeat = 0; repeat < 400; ++repeat) {
    std::vector<std::string> terms;
    std::vector<Tensor> inputs;
    std::string equation, used;
    Sizes sizes;
    for (int i = 0; i < (repeat % 5 == 0 ? 1 : 2); ++i) {
      terms.push_back(pick_term("abcd"));
      for (const char label : terms[i]) sizes.emplace(label, label == 'a' ? 17 : 1 + random() % 3);
      inputs.push_back(RandomTensor(DT_FLOAT, ShapeOf(terms[i], sizes), random()));
      equation += (i == 0 ? "" : ",") + terms[i];
      used += terms[i];
    }
    terms.push_back(pick_term(used));
    equation += "->" + terms.back();
    SCOPED_TRACE(equation);
    ExpectClose(RunOp("Einsum", inputs, {{"equation", equation}},
                      repeat % 2 == 0 ? Inputs::kFed : Inputs::kConstant),
                NaiveEinsum(terms, inputs, sizes), 1e-4);
  }
}

TEST(EinsumTest, AnEllipsisBroadcasts) {
  ExpectEqual(RunOp("Einsum", {IotaTensor(DT_INT64, {2, 1, 2}), IotaTensor(DT_INT64, {2, 3})},
                    {{"equation", "...i,i...->..."}}),
              AsTensor<int64_t>({3, 4, 5, 9, 14, 19}, {2, 3}));
}

TEST(EinsumTest, AnEmptySumIsZero) {
  ExpectEqual(RunOp("Einsum", {Tensor(DT_FLOAT, {3, 0})}, {{"equation", "ij->i"}}),
              Tensor(DT_FLOAT, {3}));
}

TEST(EinsumTest, InfersShapesFromEitherOperand) {
  ExpectShapes(
      InferShapes("Einsum", {{DT_FLOAT}, {DT_FLOAT, {5, 3, 4}}}, {{"equation", "bij,bjk->bik"}}),
      "[5,?,4]");
  ExpectShapes(InferShapes("Einsum", {{DT_FLOAT}}, {{"equation", "...i->..."}}), "<unknown>");
}

TEST(EinsumTest, ErrorsGiveTheEquationAndTheFault) {
  const Tensor x(DT_FLOAT, {2, 3});
  RUNNEL_EXPECT_ERROR(RunOp("Einsum", {x, x}, {{"equation", "ij,jk->ik"}}), "ij,jk->ik",
                      "\"j\" has size 3, but size 2");
  RUNNEL_EXPECT_ERROR(RunOp("Einsum", {x}, {{"equation", "ij"}}), "->");
  RUNNEL_EXPECT_ERROR(RunOp("Einsum", {x}, {{"equation", "ijk->i"}}), "\"ijk\"", "[2,3]");
  RUNNEL_EXPECT_ERROR(RunOp("Einsum", {x}, {{"equation", "ij->k"}}), "\"k\" is in no input");
  RUNNEL_EXPECT_ERROR(RunOp("Einsum", {x}, {{"equation", "...j->j"}}), "needs a \"...\"");
  RUNNEL_EXPECT_ERROR(RunOp("Einsum", {Tensor("text")}, {{"equation", "->"}}), "numbers", "string");
}

TEST(EinsumTest, ALongDepthIsSplitBesideOtherTemporaries) {
  const Tensor a = RandomTensor(DT_INT32, {4100, 19, 2}, 1, -9, 9);
  const Tensor b = RandomTensor(DT_INT32, {4100, 17}, 2, -9, 9);
  Tensor want(DT_INT32, {19, 17});
  for (int64_t at = 0; at < a.NumElements(); ++at) {
    for (int64_t j = 0; j < 17; ++j) {
      want.flat<int32_t>()(at / 2 % 19 * 17 + j) +=
          a.flat<int32_t>()(at) * b.flat<int32_t>()(at / 38 * 17 + j);
    }
  }
  ExpectEqual(RunOp("Einsum", {a, b}, {{"equation", "kis,kj->ij"}}, Inputs::kFed), want);
}

// TensorFlow may crash on these, so they are not among the recorded cases.
TEST(XlaDotTest, RefusesAxesThatDoNotPairUp) {
  const auto dot = [](const char* serialized) {
    const Tensor x(DT_FLOAT, {3, 3});
    return RunOp("XlaDot", {x, x}, {{"dimension_numbers", serialized}, {"precision_config", ""}});
  };
  RUNNEL_EXPECT_ERROR(dot("\x08\x02\x10\x01"), "[2] of [3,3]", "in range");
  RUNNEL_EXPECT_ERROR(dot("\x08\x01"), "equal in number");
  RUNNEL_EXPECT_ERROR(dot("\x08\x01\x10\x01\x18\x01\x20\x01"), "named twice");
  RUNNEL_EXPECT_ERROR(dot("\x0a\x05"), "DotDimensionNumbers");
}

}  // namespace
}  // namespace runnel::test
