// The ops that parse Examples, held against Protocol Buffers' own parser. They check only what they
// are asked for, so they may accept more; but where it accepts the bytes, they must give its
// values.

#include <algorithm>
#include <map>
#include <utility>

#include "runnel/io/records/example.h"
#include "runnel/tests/fuzz/prepared_op.h"
#include "runnel/tests/fuzz/samples.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

using Outputs = absl::StatusOr<std::vector<Tensor>>;
using Features = std::vector<const Feature*>;

// A key is compared in words up to 16 bytes, and as a string past that.
constexpr std::pair<DataType, const char*> kWanted[] = {
    {DT_FLOAT, "f"}, {DT_INT64, "numbers"}, {DT_STRING, "a rather long key for words"}};

// The parser is asked for one key in every layout, as a feature and as a feature list.
enum Output { kSparse = 1, kDense = 3, kRagged, kListSparse = 7, kListDense = 9, kListRagged = 11 };

PreparedOp MakeParser(DataType type, const char* key, const PartialShape& dense_shape) {
  using Shapes = std::vector<PartialShape>;
  const std::vector<DataType> types = {type}, splits = {DT_INT32};
  const auto vector_of = [](const Tensor& scalar) { return scalar.Reshaped({1}).value(); };
  const Tensor keys = vector_of(Tensor(key));
  const Tensor fallback(type, dense_shape.IsFullyDefined() ? TensorShape{2} : TensorShape());
  return PreparedOp("ParseSequenceExampleV2", 1,
                    {keys, Tensor(DT_STRING, {0}), keys, keys, keys, keys, keys, keys,
                     vector_of(Tensor(true)), fallback},
                    {{"Ncontext_sparse", 1},
                     {"context_sparse_types", types},
                     {"context_dense_shapes", Shapes{dense_shape}},
                     {"context_ragged_value_types", types},
                     {"context_ragged_split_types", splits},
                     {"Nfeature_list_sparse", 1},
                     {"feature_list_sparse_types", types},
                     {"Nfeature_list_dense", 1},
                     {"feature_list_dense_types", types},
                     {"feature_list_dense_shapes", Shapes{PartialShape({2})}},
                     {"feature_list_ragged_value_types", types},
                     {"feature_list_ragged_split_types", splits}});
}

// The values of `features`, each as its bytes. False if one has another type.
bool ValuesOf(const Features& features, DataType type, std::vector<std::string>& values) {
  const auto append = [&](const auto& numbers) {
    for (const auto number : numbers) {
      values.emplace_back(reinterpret_cast<const char*>(&number), sizeof(number));
    }
  };
  for (const Feature* feature : features) {
    if ((feature->has_float_list() && type != DT_FLOAT) ||
        (feature->has_int64_list() && type != DT_INT64) ||
        (feature->has_bytes_list() && type != DT_STRING)) {
      return false;
    }
    append(feature->float_list().value());
    append(feature->int64_list().value());
    for (const std::string& text : feature->bytes_list().value()) values.push_back(text);
  }
  return true;
}

std::vector<std::string> ValuesOf(const Tensor& tensor) {
  if (tensor.dtype() == DT_STRING) {
    return {tensor.flat<std::string>().begin(), tensor.flat<std::string>().end()};
  }
  std::vector<std::string> values;
  const size_t size = DataTypeSize(tensor.dtype());
  for (size_t at = 0; at < tensor.TotalBytes(); at += size) {
    values.emplace_back(tensor.tensor_data().substr(at, size));
  }
  return values;
}

// `padded` is of the parser whose dense feature has any length, and `fixed` of the one that
// takes 2.
void Compare(const SequenceExample& example, DataType type, const char* key, const Outputs& padded,
             const Outputs& fixed) {
  Features context, steps;
  if (example.context().feature().contains(key)) context = {&example.context().feature().at(key)};
  if (const auto& lists = example.feature_lists().feature_list(); lists.contains(key)) {
    for (const Feature& step : lists.at(key).feature()) steps.push_back(&step);
  }
  std::vector<std::string> values, step_values;
  bool suits = ValuesOf(context, type, values);
  for (const Feature* step : steps) {
    const size_t before = step_values.size();
    suits = suits && ValuesOf({step}, type, step_values) && step_values.size() == before + 2;
  }
  const bool is_missing = context.empty() || context[0]->kind_case() == Feature::KIND_NOT_SET;
  Require(padded.ok() == suits);
  Require(fixed.ok() == (suits && (is_missing || values.size() == 2)));
  if (!suits) return;
  for (const int i : {kSparse, kDense, kRagged}) Require(ValuesOf((*padded)[i]) == values);
  for (const int i : {kListSparse, kListDense, kListRagged}) {
    Require(ValuesOf((*padded)[i]) == step_values);
  }
  if (fixed.ok() && !is_missing) Require(ValuesOf((*fixed)[kDense]) == values);
}

absl::Status ParseExample(absl::string_view input) {
  static auto* const parsers = new std::map<DataType, std::pair<PreparedOp, PreparedOp>>();
  const Tensor alone{std::string(input)};
  Tensor batch(DT_STRING, {3});
  batch.flat<std::string>().setValues({std::string(input), "", std::string(input)});
  SequenceExample example;
  const bool is_valid = Parse(std::string(input), example);
  absl::Status status;
  for (const auto& [type, key] : kWanted) {
    if (!parsers->contains(type)) {
      parsers->try_emplace(type, MakeParser(type, key, {kUnknownDim}), MakeParser(type, key, {2}));
    }
    const auto& [any_length, two] = parsers->at(type);
    const Outputs padded = any_length.Run({alone});
    if (is_valid) Compare(example, type, key, padded, two.Run({alone}));
    const Outputs batched = any_length.Run({batch});
    Require(batched.ok() == padded.ok());
    status.Update(padded.status());
    if (!padded.ok()) continue;
    Require((*batched)[kRagged].NumElements() == 2 * (*padded)[kRagged].NumElements());
  }
  return status;
}

Seeds ExampleSeeds() {
  Seeds seeds = RecordedStrings("examples", "ParseSequenceExampleV2");
  const Example plain = MakeExample({{kWanted[0].second, {0.5f, -2.f}},
                                     {kWanted[1].second, {1, -300}},
                                     {kWanted[2].second, {"one", ""}},
                                     {"other", 7}});
  SequenceExample sequence;
  for (const auto& [key, feature] : plain.features().feature()) {
    seeds.push_back(Serialize(MakeExample({{key, std::vector<float>()}})));
    FeatureList& list = (*sequence.mutable_feature_lists()->mutable_feature_list())[key];
    for (int step = 0; step < 2; ++step) *list.add_feature() = feature;
  }
  std::ranges::sort(seeds);
  seeds.insert(seeds.end(), {Serialize(plain), Serialize(sequence),
                             Serialize(plain) + Serialize(sequence) + Serialize(plain)});
  return seeds;
}

std::string MutateExample(std::string input, Mutator& mutator) {
  return mutator.BytesOf(SequenceExample(), std::move(input));
}

}  // namespace

Target ExampleTarget() { return {"example", ExampleSeeds, MutateExample, ParseExample}; }

}  // namespace runnel::fuzz
