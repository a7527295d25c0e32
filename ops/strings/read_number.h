// Reading a number from text, whatever the locale.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"

namespace runnel::internal {

// Reads digits with at most a minus sign and one point, if they need no care: an integer that fits,
// or a quotient of two numbers that T holds exactly, which one division then rounds correctly.
template <typename T>
bool ReadPlainNumber(absl::string_view text, T& value) {
  constexpr size_t kMaxDigits = 18;  // They fit 63 bits.
  if (text.empty() || text.size() > kMaxDigits) return false;
  const bool is_negative = std::is_signed_v<T> && text[0] == '-';
  const char *at = text.data() + is_negative, *const end = text.data() + text.size();
  int64_t digits = 0;
  const auto take_digits = [&] {
    const char* const first = at;
    for (; at != end && static_cast<uint8_t>(*at - '0') < 10; ++at)
      digits = 10 * digits + (*at - '0');
    return at - first;
  };
  if (take_digits() == 0) return false;
  if constexpr (std::is_integral_v<T>) {
    if (at != end || static_cast<uint64_t>(digits) > uint64_t{std::numeric_limits<T>::max()}) {
      return false;
    }
    value = static_cast<T>(is_negative ? -digits : digits);
  } else {
    constexpr int kMaxExactPower = std::is_same_v<T, float> ? 10 : kMaxDigits;
    static constexpr auto kPowers = [] {
      std::array<T, kMaxExactPower + 1> powers = {1};
      for (int i = 1; i <= kMaxExactPower; ++i) powers[i] = 10 * powers[i - 1];
      return powers;
    }();
    static constexpr T kSigns[] = {1, -1};
    int64_t decimals = 0;
    if (at != end && *at == '.') {
      ++at;
      decimals = take_digits();
    }
    if (at != end || decimals > kMaxExactPower || digits >> std::numeric_limits<T>::digits != 0) {
      return false;
    }
    value = static_cast<T>(digits) / kPowers[decimals] * kSigns[is_negative];
  }
  return true;
}

// False if `text`, less the white space around it, is not a T. It gives what Abseil's conversions
// give, and leaves the rare forms to them.
template <typename T>
bool ReadNumber(absl::string_view text, T& value) {
  if (ReadPlainNumber(text, value)) return true;
  if constexpr (std::is_integral_v<T>) {
    return absl::SimpleAtoi(text, &value);
  } else {
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error == std::errc() && stop == end && !std::isnan(value)) return true;
    if constexpr (std::is_same_v<T, float>) {
      return absl::SimpleAtof(text, &value);
    } else {
      return absl::SimpleAtod(text, &value);
    }
  }
}

}  // namespace runnel::internal
