// The options of a custom operator, which are a FlexBuffer: FlatBuffers' format without a schema.
#pragma once

#include <optional>
#include <string>

#include "runnel/io/tflite/operator.h"

namespace runnel::internal::tflite {

class CustomOptions {
 public:
  // Refuses options that fail the verifier.
  explicit CustomOptions(const Operator& op);

  // A number or a bool of a map. Refuses if it is absent and there is no `otherwise`.
  double Number(const char* key, std::optional<double> otherwise = std::nullopt) const;
  // The same, for a number that must fit an int and be at least `minimum`.
  int Count(const char* key, int minimum, std::optional<double> otherwise = std::nullopt) const;
  // A string of a list.
  absl::string_view String(size_t index) const;

 private:
  const uint8_t* data() const { return reinterpret_cast<const uint8_t*>(bytes_.data()); }

  // A copy is aligned, and ends in a 0, which the verifier does not demand of a key.
  std::string bytes_;
};

}  // namespace runnel::internal::tflite
