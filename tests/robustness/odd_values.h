// Seeded choices among the values that break programs.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>

#include "runnel/graph/schema/op_schema.h"

namespace runnel::robustness {

// SplitMix64, which unlike the standard engines costs nothing to seed.
class Dice {
 public:
  Dice(uint64_t seed, absl::string_view label);

  // In [0, count).
  int64_t Below(int64_t count);
  bool OneIn(int count) { return Below(count) == 0; }

  template <typename Range>
  auto& Among(Range& options) {
    return options[Below(std::ssize(options))];
  }
  template <typename T>
  T Pick(std::initializer_list<T> options) {
    return options.begin()[Below(std::ssize(options))];
  }

 private:
  uint64_t state_;
};

// Sizes are either small or far too large, since one in between is only slow.
int64_t SmallSize(Dice& dice);
int64_t HugeSize(Dice& dice);
DataType AnyType(Dice& dice);
// Mostly one that the attr allows.
DataType TypeFor(const internal::AttrSchema& attr, Dice& dice);
// Another value of the attr's kind, often near `old`.
Attribute OddAttr(const internal::AttrSchema& attr, const Attribute& old, Dice& dice);

// A copy with one element, or all, made extreme or slightly off.
Tensor WithOddElements(const Tensor& tensor, Dice& dice);
// The elements, repeated or cut to fill `sizes`. The tensor as it is if that would be large.
Tensor Resized(const Tensor& tensor, const Dims& sizes);
// Whole numbers keep their values where they can.
Tensor Converted(const Tensor& tensor, DataType type);
// `shape`, with some dimensions or the rank unknown.
PartialShape Blurred(const PartialShape& shape, Dice& dice);

}  // namespace runnel::robustness
