// Each built-in gradient, and the gradient of that, against finite differences.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runnel/base/errors.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/gradient_checker.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/test_tensors.h"
#include "tests/cc_api/gradients/op_cases.h"

namespace runnel::test {
namespace {

using internal::Text;

// How much of its inputs a graph knows as it is built.
enum class Known { kAll, kRanks, kNothing };

std::vector<double> ParseNumbers(absl::string_view text) {
  std::vector<double> numbers;
  for (const absl::string_view word : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    EXPECT_TRUE(absl::SimpleAtod(word, &numbers.emplace_back())) << word;
  }
  return numbers;
}

Dims ParseInts(absl::string_view text) {
  const std::vector<double> numbers = ParseNumbers(text);
  return Dims(numbers.begin(), numbers.end());
}

Attribute ParseAttr(AttrKind kind, absl::string_view text) {
  if (kind == AttrKind::kInt) return ParseInts(text).at(0);
  if (kind == AttrKind::kFloat) return ParseNumbers(text).at(0);
  if (kind == AttrKind::kBool) return text == "true";
  if (kind == AttrKind::kIntList) return ParseInts(text);
  if (kind == AttrKind::kFloatList) {
    const std::vector<double> numbers = ParseNumbers(text);
    return std::vector<float>(numbers.begin(), numbers.end());
  }
  if (kind == AttrKind::kStringList) return std::vector<std::string>(absl::StrSplit(text, ','));
  if (kind == AttrKind::kShape) return PartialShape(ParseInts(text));
  if (DataType type; kind == AttrKind::kType && DataTypeFromString(text, &type)) return type;
  return text;
}

// The node of a case, in a graph of its own. op_cases.h gives the notation.
class CaseGraph {
 public:
  CaseGraph(const std::string& op, const OpCase& c, DataType type, Known known)
      : type_(type), known_(known) {
    OutputList inputs;
    AttrMap attrs;
    for (const absl::string_view word : absl::StrSplit(c.arguments, ' ', absl::SkipEmpty())) {
      const std::pair<absl::string_view, absl::string_view> sides = absl::StrSplit(word, '=');
      if (sides.second.empty()) {
        inputs.push_back(AddInput(word));
      } else if (const internal::AttrSchema* attr =
                     GlobalOpRegistry().Find(op)->FindAttr(sides.first)) {
        attrs.Set(sides.first, ParseAttr(attr->kind, sides.second));
      } else {
        ADD_FAILURE() << "no attr " << sides.first;
      }
    }
    const Operation node = AddOp(root_, op, inputs, attrs);
    for (int i = 0; i < std::min(node.num_outputs(), c.outputs); ++i) {
      if (internal::IsDifferentiable(node.output_type(i))) ys_.push_back(node.output(i));
    }
  }

  absl::StatusOr<double> Error() const {
    const ClientSession session(root_);
    RUNNEL_ASSIGN_OR_RETURN(const Callable run, session.Prepare(xs_, ys_));
    std::vector<Tensor> results;
    RUNNEL_RETURN_IF_ERROR(run.Run(values_, &results));
    std::vector<TensorShape> shapes;
    for (const Tensor& result : results) shapes.push_back(result.shape());
    return internal::GradientError(root_, xs_, values_, ys_, shapes, DT_INVALID);
  }

  // Makes gradients the outputs. Their weights depend on the inputs too.
  absl::Status Differentiate() {
    OutputList weights;
    for (const Output& y : ys_) weights.push_back(AddOp(root_, "Identity", {y}).output(0));
    RUNNEL_RETURN_IF_ERROR(AddSymbolicGradients(root_, OutputList(ys_), xs_, weights, &ys_));
    std::erase(ys_, NoGradient());
    return absl::OkStatus();
  }

 private:
  Output AddInput(absl::string_view word) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(word.substr(1), ':');
    const std::vector<double> numbers = ParseNumbers(parts.second);
    const TensorShape shape(ParseInts(parts.first));
    const PartialShape declared = known_ == Known::kAll     ? PartialShape(shape)
                                  : known_ == Known::kRanks ? PartialShape::OfRank(shape.rank())
                                                            : PartialShape();
    if (const size_t at = absl::string_view("ilbk").find(word[0]); at != absl::string_view::npos) {
      const DataType types[] = {DT_INT32, DT_INT64, DT_BOOL, type_};
      const bool is_vector = parts.first.empty() && (numbers.size() != 1 || word.back() == ',');
      const Output constant = ops::Const(
          root_,
          TensorOf(types[at], is_vector ? TensorShape{std::ssize(numbers)} : shape, numbers));
      if (known_ != Known::kNothing) return constant;
      return AddOp(root_, "PlaceholderWithDefault", {constant}, {{"shape", declared}}).output(0);
    }
    const DataType type = word[0] == 'c'   ? internal::ComplexType(internal::PartType(type_))
                          : word[0] == 'f' ? DT_FLOAT
                                           : type_;
    const uint64_t seed = 7 + xs_.size();
    values_.push_back(word[0] == 'v'    ? TensorOf(type, shape, numbers)
                      : numbers.empty() ? RandomTensor(type, shape, seed)
                                        : RandomTensor(type, shape, seed, numbers[0], numbers[1]));
    // A missing conjugate shows only off the real axis.
    if (type == DT_COMPLEX64) {
      for (complex64& x : values_.back().flat<complex64>()) x *= std::polar(1.f, 0.4f);
    } else if (type == DT_COMPLEX128) {
      for (complex128& x : values_.back().flat<complex128>()) x *= std::polar(1.0, 0.4);
    }
    return xs_.emplace_back(
        AddOp(root_, "Placeholder", OutputList(), {{"dtype", type}, {"shape", declared}}), 0);
  }

  const Scope root_ = Scope::NewRootScope();
  DataType type_;
  Known known_;
  OutputList xs_, ys_;
  std::vector<Tensor> values_;
};

std::vector<std::string> OpsOf(const OpCase& c) { return absl::StrSplit(c.ops, ' '); }

void Check(const std::string& op, const OpCase& c, DataType type, Known known) {
  SCOPED_TRACE(Text(op, " ", c.arguments, " on ", type, ", knowing ", static_cast<int>(known)));
  CaseGraph graph(op, c, type, known);
  for (int order = 1; order <= c.orders; ++order) {
    RUNNEL_ASSERT_OK(order > 1 ? graph.Differentiate() : absl::OkStatus());
    const absl::StatusOr<double> error = graph.Error();
    RUNNEL_ASSERT_OK(error.status());
    // With a step of 1e-3, a float's rounding alone is 1e-4 of the function's size.
    EXPECT_LT(*error, internal::PartType(type) == DT_DOUBLE ? 1e-6 : 5e-3 * order * order)
        << "order " << order;
  }
}

class EveryOp : public testing::TestWithParam<Known> {};

TEST_P(EveryOp, HasTheGradientOfFiniteDifferences) {
  for (const OpCase& c : kOpCases) {
    for (const std::string& op : OpsOf(c)) {
      ASSERT_NE(GlobalOpRegistry().Find(op), nullptr) << op;
      Check(op, c, c.types == Types::kFloat ? DT_FLOAT : DT_DOUBLE, GetParam());
      if (c.types == Types::kComplexToo) Check(op, c, DT_COMPLEX128, GetParam());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, EveryOp,
                         testing::Values(Known::kAll, Known::kRanks, Known::kNothing));

TEST(GradientTable, SpeaksOfEveryOpThatMayBeDifferentiable) {
  std::vector<std::string> unmarked, unknown;
  for (const OpSchema* op : GlobalOpRegistry().List()) {
    if (op->name.starts_with("Test")) continue;  // Other tests define these.
    if (internal::MayBeDifferentiable(*op) && !internal::BuiltInGradients().Find(op->name)) {
      unmarked.push_back(op->name);
    }
  }
  EXPECT_EQ(absl::StrJoin(unmarked, " "), "") << "give each a gradient, or a mark that it has none";
  for (const std::string& op : internal::BuiltInGradients().Names()) {
    if (!GlobalOpRegistry().Find(op)) unknown.push_back(op);
  }
  EXPECT_THAT(unknown, testing::IsEmpty());
}

// Ops on handles, and control flow, need more than one node, and have tests of their own.
TEST(GradientTable, HasACaseForEachFunctionOfPlainTensors) {
  std::set<std::string> unchecked;
  for (const OpSchema* op : GlobalOpRegistry().List()) {
    const auto* entry = internal::BuiltInGradients().Find(op->name);
    const auto is_special = [](const internal::ArgSchema& arg) {
      return arg.is_ref || internal::IsHandle(arg.type);
    };
    if (entry && entry->function && !op->traits.structural &&
        std::ranges::none_of(op->inputs, is_special) &&
        std::ranges::none_of(op->outputs, is_special)) {
      unchecked.insert(op->name);
    }
  }
  for (const OpCase& c : kOpCases) {
    for (const std::string& op : OpsOf(c)) unchecked.erase(op);
  }
  EXPECT_THAT(
      unchecked,
      testing::UnorderedElementsAre(
          // These are straight-through, and are held against TensorFlow's.
          "FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel",
          // Only some outputs have gradients, which tests/ops/sequences checks.
          "BlockLSTM", "BlockLSTMV2", "GRUBlockCell", "LSTMBlockCell",
          // Samples jump with their parameters, so tests/ops/random checks their means' gradients.
          "RandomGamma", "StatelessParameterizedTruncatedNormal", "StatelessRandomGammaV2",
          "StatelessRandomGammaV3",
          // It only fails.
          "PreventGradient"));
}

}  // namespace
}  // namespace runnel::test
