#include "runnel/io/records/example.h"

#include <utility>

#include "runnel/base/errors.h"
#include "runnel/tensor/data_type.h"

namespace runnel {
namespace {

DataType TypeOf(const Feature& feature) {
  if (feature.has_bytes_list()) return DT_STRING;
  if (feature.has_float_list()) return DT_FLOAT;
  return feature.has_int64_list() ? DT_INT64 : DT_INVALID;
}

template <typename T>
const auto& ListOf(const Feature& feature) {
  if constexpr (std::is_same_v<T, std::string>) {
    return feature.bytes_list().value();
  } else if constexpr (std::is_same_v<T, float>) {
    return feature.float_list().value();
  } else {
    return feature.int64_list().value();
  }
}

absl::StatusOr<const Feature*> FindFeature(const Example& example, const std::string& name,
                                           DataType wanted) {
  const auto& features = example.features().feature();
  const auto found = features.find(name);
  if (found == features.end()) {
    return internal::Error(absl::StatusCode::kNotFound, "the Example has no feature \"", name,
                           "\"");
  }
  const DataType type = TypeOf(found->second);
  if (type == wanted || type == DT_INVALID) return &found->second;
  return InvalidArgument("feature \"", name, "\" holds ", type, " values, not ", wanted);
}

}  // namespace

Example MakeExample(const std::vector<NamedFeature>& features) {
  Example example;
  auto& by_name = *example.mutable_features()->mutable_feature();
  for (const NamedFeature& named : features) by_name[named.name] = named.values.feature();
  return example;
}

template <typename T>
absl::StatusOr<std::vector<T>> GetFeatureValues(const Example& example, const std::string& name) {
  return internal::Guarded([&]() -> absl::StatusOr<std::vector<T>> {
    RUNNEL_ASSIGN_OR_RETURN(const Feature* feature,
                            FindFeature(example, name, DataTypeToEnum<T>::value));
    return std::vector<T>(ListOf<T>(*feature).begin(), ListOf<T>(*feature).end());
  });
}

template <typename T>
absl::StatusOr<T> GetFeatureValue(const Example& example, const std::string& name) {
  return internal::Guarded([&]() -> absl::StatusOr<T> {
    RUNNEL_ASSIGN_OR_RETURN(const Feature* feature,
                            FindFeature(example, name, DataTypeToEnum<T>::value));
    const auto& list = ListOf<T>(*feature);
    if (list.size() == 1) return list[0];
    return InvalidArgument("feature \"", name, "\" has ", list.size(), " values, not 1");
  });
}

template absl::StatusOr<std::vector<std::string>> GetFeatureValues(const Example&,
                                                                   const std::string&);
template absl::StatusOr<std::vector<float>> GetFeatureValues(const Example&, const std::string&);
template absl::StatusOr<std::vector<int64_t>> GetFeatureValues(const Example&, const std::string&);
template absl::StatusOr<std::string> GetFeatureValue(const Example&, const std::string&);
template absl::StatusOr<float> GetFeatureValue(const Example&, const std::string&);
template absl::StatusOr<int64_t> GetFeatureValue(const Example&, const std::string&);

}  // namespace runnel
