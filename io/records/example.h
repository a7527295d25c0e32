// Making a tf.Example, and reading its features:
//
//   Example example = MakeExample({{"image/encoded", png}, {"label", {1, 2}}, {"score", 0.5f}});
//   RUNNEL_ASSIGN_OR_RETURN(float score, GetFeatureValue<float>(example, "score"));
#pragma once

#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "runnel/base/status.h"
#include "runnel/proto/example.pb.h"

namespace runnel {
namespace internal {

template <typename T>
concept FeatureText = std::is_convertible_v<const T&, absl::string_view> ||
                      std::is_convertible_v<const T&, std::string_view>;

// A char is left out, since it might be meant as text or as a number.
template <typename T>
concept FeatureElement = FeatureText<T> || (std::is_arithmetic_v<T> && !std::is_same_v<T, char>);

}  // namespace internal

// One value, or a list or a container of values. Their C++ type gives the kind: strings are bytes,
// floating-point numbers are rounded to float, and integers and bool are int64. An empty list needs
// a type, as in std::vector<float>().
class FeatureValues {
 public:
  template <internal::FeatureElement T>
  FeatureValues(const T& value) {
    Add<T>(absl::Span<const T>(&value, 1));
  }
  template <internal::FeatureElement T>
  FeatureValues(std::initializer_list<T> values) {
    Add<T>(values);
  }
  template <std::ranges::input_range Range>
    requires internal::FeatureElement<std::ranges::range_value_t<Range>> &&
             (!internal::FeatureText<Range>)
  FeatureValues(const Range& values) {
    Add<std::ranges::range_value_t<Range>>(values);
  }
  FeatureValues(const char* text) : FeatureValues(absl::string_view(text)) {}

  const Feature& feature() const { return feature_; }

 private:
  template <typename T, typename Range>
  void Add(const Range& values) {
    if constexpr (std::is_floating_point_v<T>) {
      FloatList& list = *feature_.mutable_float_list();
      for (const T value : values) list.add_value(static_cast<float>(value));
    } else if constexpr (std::is_integral_v<T>) {
      Int64List& list = *feature_.mutable_int64_list();
      for (const T value : values) list.add_value(static_cast<int64_t>(value));
    } else {
      BytesList& list = *feature_.mutable_bytes_list();
      for (const T& value : values) list.add_value(std::string(value));
    }
  }

  Feature feature_;
};

struct NamedFeature {
  std::string name;
  FeatureValues values;
};

// Of two features with one name, the later is kept.
Example MakeExample(const std::vector<NamedFeature>& features);

// The values of a feature, where T is std::string, float or int64_t. A feature with no kind set has
// none. The error is NotFound if it is absent, and gives both kinds if it is of another.
template <typename T>
absl::StatusOr<std::vector<T>> GetFeatureValues(const Example& example, const std::string& name);

// The same for a feature that must have exactly one value.
template <typename T>
absl::StatusOr<T> GetFeatureValue(const Example& example, const std::string& name);

}  // namespace runnel
