// The ops that parse Examples. They differ only in how they list the features that are wanted.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/parsing/example_parser.h"
#include "runnel/ops/parsing/register.h"

namespace runnel::internal {
namespace {

// The features of one layout, whose outputs stand together.
struct Group {
  FeatureLayout layout;
  const char* types_attr;
  const char* count_attr = nullptr;  // It repeats the length of the types.
  const char* detail_attr =
      nullptr;  // The shapes of dense features, or the types of ragged splits.
  const char* keys_attr = nullptr;
  int keys_input = -1;  // A vector. With neither, each key is a scalar input, from input 2 on.
  bool is_list = false;
};

struct Signature {
  int rank;  // Of `serialized`; -1 where it may be 0 or 1.
  int names_input;
  std::vector<Group> groups;  // In the order of the outputs.
  // The first op for sequences lists the keys of the lists that may be missing, in place of a flag
  // for each. It gives no lengths, and one more input follows the defaults.
  bool is_first_for_sequences = false;
};

constexpr int kFirstScalarKey = 2;
constexpr int kMayBeMissingKeys = 1;
constexpr int kMayBeMissingFlags = 8;

using enum FeatureLayout;

Signature FirstVersion() {
  return {
      1, 1, {{kSparse, "sparse_types", "Nsparse"}, {kDense, "Tdense", "Ndense", "dense_shapes"}}};
}

Signature SecondVersion() {
  return {-1,
          1,
          {{kSparse, "sparse_types", "num_sparse", nullptr, nullptr, 2},
           {kDense, "Tdense", nullptr, "dense_shapes", nullptr, 3},
           {kRagged, "ragged_value_types", nullptr, "ragged_split_types", nullptr, 4}}};
}

Signature SingleVersion() {
  return {0,
          -1,
          {{kSparse, "sparse_types", "num_sparse", nullptr, "sparse_keys"},
           {kDense, "Tdense", nullptr, "dense_shapes", "dense_keys"}}};
}

Signature SequenceVersion() {
  return {
      -1,
      1,
      {{kSparse, "context_sparse_types", "Ncontext_sparse", nullptr, nullptr, 2},
       {kDense, "Tcontext_dense", nullptr, "context_dense_shapes", nullptr, 3},
       {kRagged, "context_ragged_value_types", nullptr, "context_ragged_split_types", nullptr, 4},
       {kSparse, "feature_list_sparse_types", "Nfeature_list_sparse", nullptr, nullptr, 5, true},
       {kDense, "feature_list_dense_types", "Nfeature_list_dense", "feature_list_dense_shapes",
        nullptr, 6, true},
       {kRagged, "feature_list_ragged_value_types", nullptr, "feature_list_ragged_split_types",
        nullptr, 7, true}}};
}

Signature SequenceVersionWithAttrs() {
  return {
      1,
      1,
      {{kSparse, "context_sparse_types", "Ncontext_sparse", nullptr, "context_sparse_keys"},
       {kDense, "Tcontext_dense", "Ncontext_dense", "context_dense_shapes", "context_dense_keys"},
       {kSparse, "feature_list_sparse_types", "Nfeature_list_sparse", nullptr,
        "feature_list_sparse_keys", -1, true},
       {kDense, "feature_list_dense_types", "Nfeature_list_dense", "feature_list_dense_shapes",
        "feature_list_dense_keys", -1, true}}};
}

Signature SingleSequenceVersion() {
  return {
      0,
      -1,
      {{kSparse, "context_sparse_types", "Ncontext_sparse"},
       {kDense, "Tcontext_dense", "Ncontext_dense", "context_dense_shapes"},
       {kSparse, "feature_list_sparse_types", "Nfeature_list_sparse", nullptr, nullptr, -1, true},
       {kDense, "feature_list_dense_types", "Nfeature_list_dense", "feature_list_dense_shapes",
        nullptr, -1, true}},
      true};
}

int CountOf(const Group& group, const AttrMap& attrs) {
  return static_cast<int>(attrs[group.types_attr].list_size());
}

absl::Status CheckLengths(const Group& group, const AttrMap& attrs) {
  for (const char* name : {group.count_attr, group.detail_attr, group.keys_attr}) {
    if (!name) continue;
    const int64_t length = name == group.count_attr ? attrs[name].Int() : attrs[name].list_size();
    if (length == CountOf(group, attrs)) continue;
    return InvalidArgument(group.types_attr, " lists ", CountOf(group, attrs), " features, but ",
                           name, " gives ", length);
  }
  return absl::OkStatus();
}

absl::Status SetDenseShape(const Group& group, const PartialShape& shape, WantedFeature& feature) {
  if (!group.is_list && shape.rank() > 0 && shape.dim(0) == kUnknownDim) feature.layout = kPadded;
  feature.block = TensorShape(shape.Subshape(feature.layout == kPadded ? 1 : 0));
  if (feature.block.IsFullyDefined()) return absl::OkStatus();
  return InvalidArgument(group.detail_attr, " must be known",
                         group.is_list ? "" : ", but for the first dimension", ", got ", shape);
}

int OutputsOfEach(const Signature& signature, const Group& group) {
  if (group.layout == kSparse) return 3;
  if (group.layout == kRagged) return group.is_list ? 3 : 2;
  return group.is_list && !signature.is_first_for_sequences ? 2 : 1;
}

// All that the attrs tell, group by group.
absl::StatusOr<std::vector<WantedFeature>> ListFeatures(const Signature& signature,
                                                        const AttrMap& attrs, int num_inputs) {
  std::vector<WantedFeature> features;
  const int end_of_defaults = num_inputs - signature.is_first_for_sequences;
  int first_output = 0;
  for (const Group& group : signature.groups) {
    RUNNEL_RETURN_IF_ERROR(CheckLengths(group, attrs));
    const int count = CountOf(group, attrs);
    const int parts = OutputsOfEach(signature, group);
    for (int i = 0; i < count; ++i) {
      WantedFeature& feature = features.emplace_back();
      feature.type = attrs[group.types_attr].Types()[i];
      feature.layout = group.layout;
      feature.is_list = group.is_list;
      for (int part = 0; part < parts; ++part) {
        feature.outputs[part] = first_output + part * count + i;
      }
      if (group.layout == kRagged) feature.split_type = attrs[group.detail_attr].Types()[i];
      if (group.layout != kDense) continue;
      RUNNEL_RETURN_IF_ERROR(SetDenseShape(group, attrs[group.detail_attr].Shapes()[i], feature));
      if (!group.is_list) feature.default_input = end_of_defaults - count + i;
    }
    first_output += parts * count;
  }
  return features;
}

absl::Status CheckOneForEach(const PartialShape& shape, const Group& group, const AttrMap& attrs,
                             absl::string_view what) {
  if (shape.rank() <= 1 && DimsAgree(shape.num_elements(), CountOf(group, attrs))) {
    return absl::OkStatus();
  }
  return InvalidArgument(group.types_attr, " lists ", CountOf(group, attrs),
                         " features, but their ", what, " have shape ", shape);
}

absl::Status CheckKeysAndNames(const Signature& signature, const ShapeContext& c) {
  int next_key = kFirstScalarKey;
  for (const Group& group : signature.groups) {
    if (group.keys_input >= 0) {
      RUNNEL_RETURN_IF_ERROR(CheckOneForEach(c.input(group.keys_input), group, c.attrs(), "keys"));
    } else if (!group.keys_attr) {
      for (int i = 0; i < CountOf(group, c.attrs()); ++i) {
        RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(next_key++), 0, "a key"));
      }
    }
    if (group.is_list && group.layout == kDense && group.keys_input >= 0) {
      RUNNEL_RETURN_IF_ERROR(
          CheckOneForEach(c.input(kMayBeMissingFlags), group, c.attrs(), "missing flags"));
    }
  }
  if (signature.names_input < 0) return absl::OkStatus();
  const PartialShape& names = c.input(signature.names_input);
  if (names.num_elements() == 0 || DimsAgree(names.num_elements(), c.input(0).num_elements())) {
    return absl::OkStatus();
  }
  return InvalidArgument("the names must be empty or one for each example, got shapes ", names,
                         " and ", c.input(0));
}

absl::Status CheckDefault(const WantedFeature& feature, const PartialShape& shape, int number) {
  if (feature.layout == kPadded) {
    if (DimsAgree(shape.num_elements(), 1)) return absl::OkStatus();
    return InvalidArgument("dense feature ", number, " varies in length, so its default must be ",
                           "one element to pad with, got shape ", shape);
  }
  if (shape.num_elements() <= 0 || shape == feature.block) return absl::OkStatus();
  return InvalidArgument("the default of dense feature ", number, " must be empty or have shape ",
                         feature.block, ", got ", shape);
}

// `batch` is a scalar or a vector, or has unknown rank.
void SetOutputs(const WantedFeature& feature, const PartialShape& batch, ShapeContext& c) {
  const int* outputs = feature.outputs;
  if (feature.layout == kSparse) {
    const int64_t rank = batch.unknown_rank() ? kUnknownDim : batch.rank() + feature.is_list + 1;
    c.set_output(outputs[0], {kUnknownDim, rank});
    c.set_output(outputs[1], {kUnknownDim});
    c.set_output(outputs[2], {rank});
  } else if (feature.layout == kRagged) {
    c.set_output(outputs[0], {kUnknownDim});
    c.set_output(outputs[1], {AddDims(batch.num_elements(), 1)});
    if (feature.is_list) c.set_output(outputs[2], {kUnknownDim});
  } else {
    PartialShape shape = batch;
    if (feature.layout == kPadded || feature.is_list) shape.AddDim(kUnknownDim);
    c.set_output(outputs[0], Concatenate(shape, feature.block));
    if (outputs[1] >= 0) c.set_output(outputs[1], batch);
  }
}

absl::Status ParseShape(const Signature& signature, ShapeContext& c) {
  PartialShape batch = c.input(0);
  if (signature.rank >= 0) {
    RUNNEL_ASSIGN_OR_RETURN(batch, WithRank(batch, signature.rank, "serialized"));
  }
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(batch, 1, "serialized"));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<WantedFeature> features,
                          ListFeatures(signature, c.attrs(), c.num_inputs()));
  RUNNEL_RETURN_IF_ERROR(CheckKeysAndNames(signature, c));
  int defaults = 0;
  for (const WantedFeature& feature : features) {
    if (feature.default_input >= 0) {
      RUNNEL_RETURN_IF_ERROR(CheckDefault(feature, c.input(feature.default_input), defaults++));
    }
    SetOutputs(feature, batch, c);
  }
  return absl::OkStatus();
}

bool MayBeMissing(const Group& group, const KernelSetup& s, const std::string& key, int i) {
  if (group.keys_input >= 0) return s.constant(kMayBeMissingFlags)->flat<bool>()[i];
  if (group.keys_attr) {
    return std::ranges::count(s.attr("feature_list_dense_missing_assumed_empty").Strings(), key) >
           0;
  }
  const auto keys = s.constant(kMayBeMissingKeys)->flat<std::string>();
  return std::find(keys.begin(), keys.end(), key) != keys.end();
}

absl::StatusOr<Kernel> Parse(const Signature& signature, KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<WantedFeature> features,
                          ListFeatures(signature, s.attrs(), s.num_inputs()));
  int number = 0;
  for (const Group& group : signature.groups) {
    for (int i = 0; i < CountOf(group, s.attrs()); ++i, ++number) {
      WantedFeature& feature = features[number];
      if (group.keys_attr) {
        feature.key = s.attr(group.keys_attr).Strings()[i];
      } else if (group.keys_input >= 0) {
        feature.key = s.constant(group.keys_input)->flat<std::string>()[i];
      } else {
        feature.key = s.constant(kFirstScalarKey + number)->scalar<std::string>()();
      }
      if (feature.layout != kDense) continue;
      feature.is_required = feature.is_list ? !MayBeMissing(group, s, feature.key, i)
                                            : s.input(feature.default_input).num_elements() == 0;
    }
  }
  return MakeExampleParser(s, std::move(features), signature.names_input);
}

OpBuilder DefineParser(OpRegistry& registry, absl::string_view name, Signature (*signature)()) {
  OpBuilder op = registry.Define(name);
  op.Input("serialized: string")
      .ShapeClosure([signature](ShapeContext& c) { return ParseShape(signature(), c); })
      .Kernel([signature](KernelSetup& s) { return Parse(signature(), s); });
  return op;
}

std::string ValueTypes(absl::string_view name, absl::string_view fallback = "") {
  return Text(name, ": list({float, int64, string}) >= 0", fallback);
}

std::string SplitTypes(absl::string_view name, absl::string_view fallback = "") {
  return Text(name, ": list({int32, int64}) >= 0", fallback);
}

// What the three ops for plain Examples share, after their keys.
OpBuilder& AddSparseAndDense(OpBuilder& op, absl::string_view sparse_count) {
  return op.Input("dense_defaults: Tdense")
      .Output(Text("sparse_indices: ", sparse_count, " * int64"))
      .Output("sparse_values: sparse_types")
      .Output(Text("sparse_shapes: ", sparse_count, " * int64"))
      .Output("dense_values: Tdense");
}

constexpr char kNone[] = " = []";

OpBuilder DefineSequenceParser(OpRegistry& registry, absl::string_view name,
                               Signature (*signature)()) {
  OpBuilder op = DefineParser(registry, name, signature);
  op.Output("context_sparse_indices: Ncontext_sparse * int64")
      .Output("context_sparse_values: context_sparse_types")
      .Output("context_sparse_shapes: Ncontext_sparse * int64")
      .Output("context_dense_values: Tcontext_dense")
      .Attr("Ncontext_sparse: int >= 0 = 0")
      .Attr(ValueTypes("Tcontext_dense", kNone))
      .Attr(ValueTypes("context_sparse_types", kNone))
      .Attr("context_dense_shapes: list(shape) >= 0 = []")
      .Attr("Nfeature_list_sparse: int >= 0 = 0")
      .Attr("Nfeature_list_dense: int >= 0 = 0")
      .Attr(ValueTypes("feature_list_dense_types", kNone))
      .Attr(ValueTypes("feature_list_sparse_types", kNone))
      .Attr("feature_list_dense_shapes: list(shape) >= 0 = []");
  return op;
}

void DefineSequenceParsers(OpRegistry& registry) {
  DefineSequenceParser(registry, "ParseSequenceExampleV2", SequenceVersion)
      .Doc("Parses serialized SequenceExamples: their contexts, and lists with a step dimension.")
      .Input("debug_name: string")
      .Parameter("context_sparse_keys: string")
      .Parameter("context_dense_keys: string")
      .Parameter("context_ragged_keys: string")
      .Parameter("feature_list_sparse_keys: string")
      .Parameter("feature_list_dense_keys: string")
      .Parameter("feature_list_ragged_keys: string")
      .Parameter("feature_list_dense_missing_assumed_empty: bool")
      .Input("context_dense_defaults: Tcontext_dense")
      .Output("context_ragged_values: context_ragged_value_types")
      .Output("context_ragged_row_splits: context_ragged_split_types")
      .Output("feature_list_sparse_indices: Nfeature_list_sparse * int64")
      .Output("feature_list_sparse_values: feature_list_sparse_types")
      .Output("feature_list_sparse_shapes: Nfeature_list_sparse * int64")
      .Output("feature_list_dense_values: feature_list_dense_types")
      .Output("feature_list_dense_lengths: Nfeature_list_dense * int64")
      .Output("feature_list_ragged_values: feature_list_ragged_value_types")
      .Output("feature_list_ragged_outer_splits: feature_list_ragged_split_types")
      .Output("feature_list_ragged_inner_splits: feature_list_ragged_split_types")
      .Attr(ValueTypes("context_ragged_value_types", kNone))
      .Attr(SplitTypes("context_ragged_split_types", kNone))
      .Attr(ValueTypes("feature_list_ragged_value_types", kNone))
      .Attr(SplitTypes("feature_list_ragged_split_types", kNone));
  DefineSequenceParser(registry, "ParseSequenceExample", SequenceVersionWithAttrs)
      .Doc("Parses a vector of serialized SequenceExamples, for the keys that its attrs list.")
      .Input("debug_name: string")
      .Input("context_dense_defaults: Tcontext_dense")
      .Output("feature_list_sparse_indices: Nfeature_list_sparse * int64")
      .Output("feature_list_sparse_values: feature_list_sparse_types")
      .Output("feature_list_sparse_shapes: Nfeature_list_sparse * int64")
      .Output("feature_list_dense_values: feature_list_dense_types")
      .Output("feature_list_dense_lengths: Nfeature_list_dense * int64")
      .Attr("feature_list_dense_missing_assumed_empty: list(string) >= 0")
      .Attr("context_sparse_keys: list(string) >= 0")
      .Attr("context_dense_keys: list(string) >= 0")
      .Attr("feature_list_sparse_keys: list(string) >= 0")
      .Attr("feature_list_dense_keys: list(string) >= 0")
      .Attr("Ncontext_dense: int >= 0 = 0");
  DefineSequenceParser(registry, "ParseSingleSequenceExample", SingleSequenceVersion)
      .Doc("Parses one serialized SequenceExample into sparse and dense tensors.")
      .Parameter("feature_list_dense_missing_assumed_empty: string")
      .Parameter("context_sparse_keys: Ncontext_sparse * string")
      .Parameter("context_dense_keys: Ncontext_dense * string")
      .Parameter("feature_list_sparse_keys: Nfeature_list_sparse * string")
      .Parameter("feature_list_dense_keys: Nfeature_list_dense * string")
      .Input("context_dense_defaults: Tcontext_dense")
      .Input("debug_name: string")
      .Output("feature_list_sparse_indices: Nfeature_list_sparse * int64")
      .Output("feature_list_sparse_values: feature_list_sparse_types")
      .Output("feature_list_sparse_shapes: Nfeature_list_sparse * int64")
      .Output("feature_list_dense_values: feature_list_dense_types")
      .Attr("Ncontext_dense: int >= 0 = 0");
}

}  // namespace

void RegisterParsingOps(OpRegistry& registry) {
  AddSparseAndDense(
      DefineParser(registry, "ParseExample", FirstVersion)
          .Doc("Parses a vector of serialized Examples into sparse and dense tensors.")
          .Input("names: string")
          .Parameter("sparse_keys: Nsparse * string")
          .Parameter("dense_keys: Ndense * string"),
      "Nsparse")
      .Attr("Nsparse: int >= 0")
      .Attr("Ndense: int >= 0")
      .Attr(ValueTypes("sparse_types"))
      .Attr(ValueTypes("Tdense"))
      .Attr("dense_shapes: list(shape) >= 0");
  AddSparseAndDense(DefineParser(registry, "ParseExampleV2", SecondVersion)
                        .Doc("Parses serialized Examples into sparse, dense and ragged tensors.")
                        .Input("names: string")
                        .Parameter("sparse_keys: string")
                        .Parameter("dense_keys: string")
                        .Parameter("ragged_keys: string"),
                    "num_sparse")
      .Output("ragged_values: ragged_value_types")
      .Output("ragged_row_splits: ragged_split_types")
      .Attr(ValueTypes("Tdense"))
      .Attr("num_sparse: int >= 0")
      .Attr(ValueTypes("sparse_types"))
      .Attr(ValueTypes("ragged_value_types"))
      .Attr(SplitTypes("ragged_split_types"))
      .Attr("dense_shapes: list(shape) >= 0");
  AddSparseAndDense(DefineParser(registry, "ParseSingleExample", SingleVersion)
                        .Doc("Parses one serialized Example into sparse and dense tensors."),
                    "num_sparse")
      .Attr("num_sparse: int >= 0")
      .Attr("sparse_keys: list(string) >= 0")
      .Attr("dense_keys: list(string) >= 0")
      .Attr(ValueTypes("sparse_types"))
      .Attr(ValueTypes("Tdense"))
      .Attr("dense_shapes: list(shape) >= 0");
  DefineSequenceParsers(registry);
}

}  // namespace runnel::internal
