// Random operands for the product and convolution kernels, and a check against exact sums.
#pragma once

#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/gemm/gemm.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {

class Dice {
 public:
  size_t Between(size_t low, size_t high) { return low + engine_() % (high - low + 1); }
  size_t OneOf(std::initializer_list<size_t> values) {
    return values.begin()[Between(0, values.size() - 1)];
  }
  bool Flip() { return Between(0, 1) == 1; }

  // In [-1, 1].
  template <typename T>
  std::vector<T> Reals(size_t count) {
    std::vector<T> values(count);
    for (T& value : values) value = Between(0, 2000) / T{1000} - 1;
    return values;
  }

 private:
  std::minstd_rand engine_{7};
};

// Calls body.operator()<T>() for float and double, on each target.
template <typename Body>
void ForEachRealAndTarget(const Body& body) {
  ForEachTarget([&] {
    body.template operator()<float>();
    SCOPED_TRACE("double");
    body.template operator()<double>();
  });
}

// An output with a random scale, bias, residual and activation, each of which may be absent.
template <typename T>
class RandomLayer {
 public:
  RandomLayer(Dice& dice, size_t rows, size_t columns, size_t stride)
      : rows_(rows),
        columns_(columns),
        stride_(stride),
        values_(rows * stride, kUntouched),
        scale_(dice.Reals<T>(dice.Flip() ? columns : 0)),
        bias_(dice.Reals<T>(dice.Flip() ? columns : 0)),
        residual_(dice.Reals<T>(dice.Flip() ? rows * stride : 0)) {
    const Activation choices[] = {{}, Activation::Clamp(-0.5, 1), Activation::LeakyRelu(0.25)};
    activation_ = choices[dice.Between(0, 2)];
  }

  // Leaves the bare sums.
  void MakePlain() {
    scale_ = bias_ = residual_ = {};
    activation_ = {};
  }

  const T* scale() const { return OrNull(scale_); }
  const std::vector<T>& values() const { return values_; }
  LayerOutput output() {
    return {kElementOf<T>, values_.data(), stride_, OrNull(bias_), OrNull(residual_), activation_};
  }

  // `sum(row, column)` is a sum of `terms` products of numbers in [-1, 1]. The rounding errors of
  // such a sum grow about linearly, and `slack` allows for an algorithm that magnifies them.
  template <typename Sum>
  testing::AssertionResult Matches(size_t terms, const Sum& sum, double slack = 1) const {
    const double tolerance = slack * std::numeric_limits<T>::epsilon() * (terms + 8);
    for (size_t i = 0; i < rows_; ++i) {
      for (size_t j = 0; j < stride_; ++j) {
        const double want = j < columns_ ? Finish(sum(i, j), i, j) : kUntouched;
        const T got = values_[i * stride_ + j];
        if (std::abs(got - want) <= tolerance) continue;
        return testing::AssertionFailure() << got << " at " << i << "," << j << "; want " << want;
      }
    }
    return testing::AssertionSuccess();
  }

 private:
  static constexpr T kUntouched = 777;

  static const T* OrNull(const std::vector<T>& values) {
    return values.empty() ? nullptr : values.data();
  }

  double Finish(double x, size_t row, size_t column) const {
    if (!scale_.empty()) x *= scale_[column];
    if (!bias_.empty()) x += bias_[column];
    if (!residual_.empty()) x += residual_[row * stride_ + column];
    if (activation_.kind == Activation::Kind::kLeakyRelu && x < 0) x *= activation_.alpha;
    return std::clamp<double>(x, activation_.min, activation_.max);
  }

  size_t rows_, columns_, stride_;
  std::vector<T> values_, scale_, bias_, residual_;
  Activation activation_;
};

}  // namespace runnel::internal::simd
