#include "runnel/cli/literal.h"

#include <nlohmann/json.hpp>

namespace runnel::cli {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxDepth = 254;  // The highest rank of a tensor.

// Appends the scalars of `json`, which stands at `depth`. Returns what is wrong, or nothing.
std::string Flatten(const Json& json, size_t depth, Literal& literal) {
  if (json.is_array() != (depth < literal.shape.size())) return "lists and values are mixed";
  if (json.is_array()) {
    if (std::ssize(json) != literal.shape[depth]) {
      return "the lists of one level must be equally long, got " +
             std::to_string(literal.shape[depth]) + " and " + std::to_string(json.size());
    }
    for (const Json& item : json) {
      if (std::string error = Flatten(item, depth + 1, literal); !error.empty()) return error;
    }
  } else if (json.is_boolean()) {
    literal.values.emplace_back(json.get<bool>());
  } else if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) {
    literal.values.emplace_back(json.get<uint64_t>());
  } else if (json.is_number_integer()) {
    literal.values.emplace_back(json.get<int64_t>());
  } else if (json.is_number()) {
    literal.values.emplace_back(json.get<double>());
  } else if (json.is_string()) {
    literal.values.emplace_back(json.get<std::string>());
  } else {
    return std::string("values must be numbers, booleans or strings, got ") + json.type_name();
  }
  return "";
}

}  // namespace

Literal ParseLiteral(const std::string& text) {
  Json json;
  try {
    json = Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& exception) {
    const std::string message = exception.what();  // Begins with a code in brackets.
    return {.error = message.substr(message.find("] ") + 2), .is_json = false};
  }
  Literal literal;
  for (const Json* first = &json; first->is_array(); first = &first->front()) {
    literal.shape.push_back(std::ssize(*first));
    if (first->empty()) break;
  }
  literal.error = literal.shape.size() > kMaxDepth
                      ? "the lists are nested more than " + std::to_string(kMaxDepth) + " deep"
                      : Flatten(json, 0, literal);
  return literal;
}

}  // namespace runnel::cli
