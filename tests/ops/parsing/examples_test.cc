#include <functional>
#include <random>
#include <string>
#include <vector>

#include "runnel/io/records/example.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

using Types = std::vector<DataType>;
using Shapes = std::vector<PartialShape>;

Tensor Strings(const std::vector<std::string>& strings) { return AsTensor<std::string>(strings); }

std::string Varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string Field(int number, const std::string& bytes) {
  return Varint(number << 3 | 2) + Varint(bytes.size()) + bytes;
}

// The values of one feature of one Example.
absl::StatusOr<Tensor> ParseValues(const std::string& example, const std::string& key,
                                   DataType type) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                          RunOpOutputs("ParseSingleExample", {Tensor(example)},
                                       {{"num_sparse", 1},
                                        {"sparse_keys", std::vector<std::string>{key}},
                                        {"sparse_types", Types{type}},
                                        {"dense_keys", std::vector<std::string>()},
                                        {"Tdense", Types()},
                                        {"dense_shapes", Shapes()}}));
  return outputs[1];
}

// Writes Examples in every form that the wire format allows, usual or not.
class OddWriter {
 public:
  static constexpr const char* kKeys[] = {
      "", "a", "abc", "seven b", "one long key, with this end", "one long yek, with this end"};

  explicit OddWriter(int seed) : random_(seed) {}

  std::string Example() {
    return Some(2, [&] { return Field(1, Some(4, [&] { return Field(1, Entry()); })); });
  }

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }

  // Up to `most` parts, among fields that a reader must skip.
  std::string Some(int most, const std::function<std::string()>& part) {
    static const std::string kUnknown[] = {Field(9, "abc"), "\x48\x81\x01",
                                           "\x4d"
                                           "four",
                                           "\x49"
                                           "8 bytes.",
                                           "\x4b\x53\x08\x01\x54\x4c"};
    std::string bytes;
    for (int i = Below(most + 1); i > 0; --i)
      bytes += part() + (Below(6) ? "" : kUnknown[Below(5)]);
    return bytes;
  }

  std::string Entry() {
    return Some(4, [&] {
      return Below(3) ? Field(2, Some(2, [&] { return List(); })) : Field(1, kKeys[Below(6)]);
    });
  }

  std::string List() {
    const int kind = 1 + Below(3);
    return Field(kind, Some(3, [&] {
                   if (kind == 1) return Field(1, std::string(Below(2) ? 3 : 200, 'a' + Below(26)));
                   const auto number = [&] {
                     return kind == 2 ? std::string(4, '0' + Below(10))
                                      : Varint(random_() >> Below(64));
                   };
                   if (Below(2)) return (kind == 2 ? "\x0d" : "\x08") + number();
                   std::string packed;
                   for (int i = Below(4); i > 0; --i) packed += number();
                   return Field(1, packed);
                 }));
  }

  std::mt19937_64 random_;
};

template <typename T>
int ExpectSameValues(const std::string& bytes, const Example& example, const std::string& key) {
  const absl::StatusOr<std::vector<T>> want = GetFeatureValues<T>(example, key);
  const absl::StatusOr<Tensor> got = ParseValues(bytes, key, DataTypeToEnum<T>::value);
  if (absl::IsInvalidArgument(want.status())) {
    RUNNEL_EXPECT_ERROR(got, "is expected");
    return 0;
  }
  const std::vector<T> values = want.value_or(std::vector<T>());
  ExpectEqual(got, AsTensor<T>(values), Tolerance::kNone);
  return static_cast<int>(values.size());
}

TEST(ExampleWireTest, AgreesWithProtocolBuffersOnEveryEncoding) {
  int values = 0;
  for (int seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const std::string bytes = OddWriter(seed).Example();
    Example example;
    ASSERT_TRUE(example.ParseFromString(bytes));
    for (const char* key : OddWriter::kKeys) {
      values += ExpectSameValues<std::string>(bytes, example, key) +
                ExpectSameValues<float>(bytes, example, key) +
                ExpectSameValues<int64_t>(bytes, example, key);
    }
  }
  EXPECT_GT(values, 300);
}

TEST(ExampleWireTest, ReadsOnly32BitsOfATag) {
  const std::string bytes =
      "\x8a\x80\x80\x80\x10" + MakeExample({{"id", 7}}).SerializeAsString().substr(1);
  Example example;
  ASSERT_TRUE(example.ParseFromString(bytes));
  EXPECT_EQ(ExpectSameValues<int64_t>(bytes, example, "id"), 1);
}

TEST(ExampleWireTest, RefusesEveryCutExample) {
  const std::string bytes = MakeExample({{"ids", {1, -2, 300}}}).SerializeAsString();
  for (size_t size = 1; size < bytes.size(); ++size) {
    RUNNEL_EXPECT_ERROR(ParseValues(bytes.substr(0, size), "ids", DT_INT64), "damaged");
  }
}

TEST(ExampleWireTest, NamesAFeatureWhoseListIsMalformed) {
  const auto example = [](int kind, const std::string& packed) {
    return Field(1, Field(1, Field(1, "x") + Field(2, Field(kind, Field(1, packed)))));
  };
  RUNNEL_EXPECT_ERROR(ParseValues(example(2, "12345"), "x", DT_FLOAT), "\"x\"", "damaged");
  RUNNEL_EXPECT_ERROR(ParseValues(example(3, "\x01\x80"), "x", DT_INT64), "\"x\"", "damaged");
  RUNNEL_EXPECT_ERROR(ParseValues(example(3, std::string(10, '\x80') + "\x01"), "x", DT_INT64),
                      "damaged");
}

absl::StatusOr<std::vector<Tensor>> ParseSteps(const std::vector<std::string>& batch,
                                               bool may_be_missing) {
  const Tensor none = Strings({});
  return RunOpOutputs("ParseSequenceExampleV2",
                      {Strings(batch), none, none, none, none, none, Strings({"steps"}), none,
                       AsTensor<bool>({may_be_missing})},
                      {{"Tcontext_dense", Types()},
                       {"Nfeature_list_dense", 1},
                       {"feature_list_dense_types", Types{DT_INT64}},
                       {"feature_list_dense_shapes", Shapes{PartialShape({2})}}});
}

std::string Sequence(const std::vector<FeatureValues>& steps) {
  SequenceExample example;
  FeatureList& list = (*example.mutable_feature_lists()->mutable_feature_list())["steps"];
  for (const FeatureValues& step : steps) *list.add_feature() = step.feature();
  return example.SerializeAsString();
}

TEST(SequenceExampleTest, PadsShortAndMissingListsWithZeros) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs, ParseSteps({Sequence({{1, 2}}), ""}, true));
  ExpectEqual(outputs[0], AsTensor<int64_t>({1, 2, 0, 0}, {2, 1, 2}));
  ExpectEqual(outputs[1], AsTensor<int64_t>({1, 0}));
}

TEST(SequenceExampleTest, ErrorsGiveTheExampleAndTheStep) {
  const std::string good = Sequence({{1, 2}});
  RUNNEL_EXPECT_ERROR(ParseSteps({good, ""}, false), "\"steps\" of example 1 is missing");
  RUNNEL_EXPECT_ERROR(ParseSteps({good, Sequence({{1, 2}, {3, 4, 5}})}, false),
                      "step 1 of feature list \"steps\" of example 1 has 3 values", "takes 2");
  RUNNEL_EXPECT_ERROR(ParseSteps({Sequence({{1.f, 2.f}})}, false), "step 0", "float", "int64");
}

TEST(ParseExampleTest, RefusesAttrsAndKeysThatDisagree) {
  const auto parse = [](const Tensor& keys, const Tensor& fallback, const Shapes& shapes) {
    const Tensor none = Strings({});
    return RunOpOutputs("ParseExampleV2", {Strings({""}), none, none, keys, none, fallback},
                        {{"Tdense", Types{DT_FLOAT}},
                         {"num_sparse", 0},
                         {"sparse_types", Types()},
                         {"ragged_value_types", Types()},
                         {"ragged_split_types", Types()},
                         {"dense_shapes", shapes}});
  };
  const Tensor pair = AsTensor<float>({1, 2});
  RUNNEL_EXPECT_OK(parse(Strings({"a"}), pair, {{2}}));
  RUNNEL_EXPECT_ERROR(parse(Strings({}), pair, {{2}}), "keys have shape [0]");
  RUNNEL_EXPECT_ERROR(parse(Strings({"a"}), pair, {}), "dense_shapes gives 0");
  RUNNEL_EXPECT_ERROR(parse(Strings({"a"}), pair, {{3}}), "shape [3], got [2]");
  RUNNEL_EXPECT_ERROR(parse(Strings({"a"}), pair, {{-1}}), "one element to pad with");
  RUNNEL_EXPECT_ERROR(parse(Strings({"a"}), pair, {{2, -1}}), "must be known", "[2,?]");
}

}  // namespace
}  // namespace runnel::test
