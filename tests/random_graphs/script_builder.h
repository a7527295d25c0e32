// Appends statements to a script, and keeps track of which values are in sight and how large they
// may be.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/tests/random_graphs/script.h"

namespace runnel::test {

// The product of two operands of this magnitude is still exact.
inline constexpr int kMaxOperand = 2048;

struct Value {
  int id = -1;
  Sort sort = Sort::kOther;
  double bound = kSmall;  // On the magnitude of an element.
};

class ScriptBuilder {
 public:
  ScriptBuilder(Dice& dice, int width) : dice_(dice), width_(width) {}

  Dice& dice() { return dice_; }
  int width() const { return width_; }

  // The block of the statements that `fill` adds. It returns the results. The values that it makes
  // go out of sight, unless they are to `stay`.
  Block Nested(absl::FunctionRef<std::vector<Value>(Block&)> fill, bool stay = false);
  size_t num_in_sight() const { return in_sight_.size(); }
  void KeepInSight(size_t count) { in_sight_.resize(count); }

  // A value that no statement gives yet.
  Value New(Sort sort, double bound = kSmall);
  void Add(Statement statement, const std::vector<Value>& inputs,
           const std::vector<Value>& outputs);
  Value Op(Sort sort, double bound, std::string op, const std::vector<Value>& inputs,
           AttrMap attrs = {});
  Value Const(const Tensor& value, Sort sort = Sort::kOther, double bound = kSmall);
  Value Int(int32_t value) { return Const(Tensor(value)); }
  Value Ints(const std::vector<int32_t>& values);
  // A scalar of the same type as `like`.
  Value Number(const Value& like, int value);
  // Whole numbers from -`bound` to `bound`.
  Value Weights(const TensorShape& shape, int bound, Sort sort = Sort::kOther);

  // A value in sight, most often a recent one, brought within `bound`.
  Value Pick(Sort sort, double bound = kMaxOperand);
  Value Within(double bound, const Value& value);
  // The values in sight from the `first` on that no statement reads, latest first.
  std::vector<Value> Unread(size_t first) const;

 private:
  Dice& dice_;
  const int width_;
  Block* block_ = nullptr;
  std::vector<Value> in_sight_;
  std::vector<bool> is_read_;  // By id.
};

// These are in computations.cc.

// Adds a few ops with no state, in a pattern that rewrites or the memory planner look for.
void AddComputation(ScriptBuilder& b);
// A float whose rounding depends on the rewrites.
Value AddSmoothFunction(ScriptBuilder& b);
// A value of the sort of `value` that also depends on `other`.
Value Blend(ScriptBuilder& b, const Value& value, const Value& other);
// A pile or a list with one more row.
Value Grow(ScriptBuilder& b, const Value& rows);

}  // namespace runnel::test
