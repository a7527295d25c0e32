// The statements of a script that branch, loop and use state.

#include <algorithm>
#include <optional>
#include <utility>

#include "runnel/tests/random_graphs/script_builder.h"

namespace runnel::test {
namespace {

using enum Sort;

constexpr int kMaxDepth = 3;
// No script adds to a variable often enough to pass this.
constexpr double kMaxAccumulated = 1 << 20;

// What the statements at some place may do.
struct Place {
  int depth = 0;
  bool is_in_function = false;  // A function cannot take a reference.
  bool is_pure = false;
};

class Generator {
 public:
  explicit Generator(Dice& dice) : dice_(dice), b_(dice, dice.Among({8, 8, 16, kMaxSide})) {}

  Script Run() && {
    script_.width = b_.width();
    script_.rows = dice_.OneIn(4) ? dice_.Between(1, kMaxSide) : -1;
    script_.main = b_.Nested([&](Block&) {
      AddInputs();
      const size_t first = b_.num_in_sight();
      AddStatements({}, dice_.Between(4, 16));
      return Fetches(first);
    });
    return std::move(script_);
  }

 private:
  struct Variable {
    Value handle;
    Sort sort;
    bool is_reference;
    std::optional<Action> write;  // Without one, it changes only between runs.
  };

  void AddInputs() {
    b_.Op(kList, kSmall, "EmptyTensorList",
          {dice_.OneIn(2) ? b_.Int(-1) : b_.Ints({b_.width()}), b_.Int(-1)},
          {{"element_dtype", DT_FLOAT}});
    for (const Sort sort : {kMatrix, kMatrix, kSquare, kPile, kRow, kFlag, kFlag, kInt, kInt}) {
      fed_int_ = b_.New(sort);
      script_.feeds.push_back({fed_int_.id, sort});
    }
    const bool may_write = !dice_.OneIn(3);
    for (int count = dice_.Between(0, 4); count > 0; --count) {
      Variable variable{b_.New(kOther), dice_.Among({kSquare, kRow, kPile, kInt}), dice_.OneIn(3)};
      if (may_write && !dice_.OneIn(4)) {
        variable.write =
            variable.sort == kPile || dice_.OneIn(2) ? Action::kAssign : Action::kAssignAdd;
      }
      script_.variables.push_back({variable.handle.id, variable.sort, variable.is_reference});
      variables_.push_back(variable);
    }
  }

  std::vector<Value> Fetches(size_t first) {
    std::vector<Value> fetches = {b_.Pick(kMatrix), b_.Pick(AnySortBut(kList))};
    for (const Value& value : b_.Unread(first)) {
      if (dice_.OneIn(6)) continue;
      fetches.push_back(value.sort == kList ? Blend(b_, b_.Pick(kInt), value) : value);
    }
    script_.num_rounded_results = dice_.Between(0, 1);
    if (script_.num_rounded_results > 0) fetches.push_back(AddSmoothFunction(b_));
    return fetches;
  }

  Sort AnySortBut(Sort unwanted = kOther) {
    const Sort sort = dice_.Among({kMatrix, kMatrix, kSquare, kPile, kRow, kInt, kFlag, kList});
    return sort == unwanted ? kMatrix : sort;
  }

  void AddStatements(const Place& place, int count) {
    for (; count > 0; --count) {
      const int choice = dice_.Between(0, 19);
      if (choice < (place.depth == 0 ? 5 : 4) && place.depth < kMaxDepth) {
        AddControlFlow(place, std::nullopt);
      } else if (choice < 12 || place.is_pure) {
        AddComputation(b_);
      } else if (choice < 15) {
        AddRead(place);
      } else if (choice < 19) {
        if (AddWrite(place) && dice_.OneIn(3)) HandOnByData(place);
      } else {
        AddCheck();
      }
    }
  }

  const Variable* PickVariable(const Place& place) {
    if (variables_.empty()) return nullptr;
    const Variable& variable = variables_[dice_.Bits() % variables_.size()];
    return variable.is_reference && place.is_in_function ? nullptr : &variable;
  }

  void AddRead(const Place& place) {
    const Variable* variable = PickVariable(place);
    if (!variable) return;
    const double bound = variable->write == Action::kAssignAdd ? kMaxAccumulated : kSmall;
    b_.Add({.action = Action::kRead}, {variable->handle}, {b_.New(variable->sort, bound)});
  }

  bool AddWrite(const Place& place) {
    const Variable* variable = PickVariable(place);
    if (!variable || !variable->write) return false;
    b_.Add({.action = *variable->write}, {variable->handle, b_.Pick(variable->sort, kSmall)}, {});
    script_.writes_variables = true;
    return true;
  }

  Value After(const Value& number) {
    const Value copy = b_.New(kInt, number.bound);
    b_.Add({.action = Action::kAfter}, {number}, {copy});
    return copy;
  }

  // An Assert, or an op before it, that fails now and then. It depends on a feed, since a fault
  // that planning finds ends the run before any effect.
  void AddCheck() {
    constexpr int kLast = 10;
    const Value sum = b_.Op(kOther, 2 * kMaxOperand, "AddV2", {b_.Pick(kInt), After(fed_int_)});
    Value number = b_.Op(kOther, kLast, "FloorMod", {sum, b_.Int(kLast + 1)});
    if (dice_.OneIn(2)) {
      number = b_.Op(kOther, 0, "GatherV2", {b_.Ints(std::vector(kLast, 0)), number, b_.Int(0)});
    }
    const Value holds = b_.Op(kOther, 1, "Less", {number, b_.Int(kLast)});
    b_.Add({.action = Action::kAssert, .op = "Assert"}, {holds, b_.Int(holds.id), sum}, {});
  }

  // Leaves the effect just added to be reached only through statements that a rewrite may drop.
  void HandOnByData(Place place) {
    const Value token = After(b_.Pick(kInt));
    place.is_pure = true;
    const Value heir = place.depth == kMaxDepth || dice_.OneIn(4) ? b_.Op(kInt, 1, "Size", {token})
                                                                  : AddControlFlow(place, token);
    b_.Add({.action = Action::kAwait}, {heir}, {});
  }

  // Returns an output. If there is a `token`, that output needs it.
  Value AddControlFlow(Place place, const std::optional<Value>& token) {
    using enum Action;
    Statement statement{.action = dice_.Among({kCall, kIf, kIf, kIf, kCase, kLoop, kLoop, kLoop})};
    statement.uses_switches =
        (statement.action == kIf || statement.action == kLoop) && dice_.OneIn(2);
    ++place.depth;
    place.is_in_function |= !statement.uses_switches;
    std::vector<Sort> sorts(dice_.Between(1, 3));
    for (Sort& sort : sorts) sort = AnySortBut();
    const bool is_loop = statement.action == kLoop;
    const std::vector<Value> inputs = is_loop ? AddLoopBlocks(place, sorts, token, statement)
                                              : AddBranchBlocks(place, sorts, token, statement);
    std::vector<Value> outputs;
    if (is_loop) outputs.push_back(b_.New(kInt));
    for (const Sort sort : sorts) outputs.push_back(b_.New(sort));
    // Any output of a function needs all its inputs.
    const Value heir = statement.uses_switches ? outputs[is_loop ? 1 : 0] : outputs.back();
    b_.Add(std::move(statement), inputs, outputs);
    return heir;
  }

  // Statements, and then a result of each sort. The first depends on what is left unread.
  std::vector<Value> Body(const Place& place, const std::vector<Sort>& sorts,
                          const std::optional<Value>& token) {
    const size_t first = b_.num_in_sight();
    AddStatements(place, dice_.Between(0, 3));
    std::vector<Value> results;
    for (const Sort sort : sorts) {
      const Value result = b_.Pick(sort);
      results.push_back((sort == kPile || sort == kList) && dice_.OneIn(2) ? Grow(b_, result)
                                                                           : result);
    }
    for (const Value& unread : b_.Unread(first)) {
      if (std::ranges::count(results, unread.id, &Value::id) == 0 && !dice_.OneIn(3)) {
        results[0] = Blend(b_, results[0], unread);
      }
    }
    if (token) results[0] = Blend(b_, results[0], *token);
    for (Value& result : results) result = b_.Within(kSmall, result);
    return results;
  }

  std::vector<Value> AddBranchBlocks(const Place& place, const std::vector<Sort>& sorts,
                                     const std::optional<Value>& token, Statement& statement) {
    std::vector<Value> selector;
    int count = 1;
    if (statement.action != Action::kCall) {
      const Sort sort = statement.action == Action::kIf ? kFlag : kInt;
      selector = {dice_.OneIn(3) ? b_.Const(RandomValue(dice_, sort, 0, 0)) : b_.Pick(sort)};
      count = sort == kFlag ? 2 : dice_.Between(1, 3);
    }
    const int with_token = dice_.Between(0, count - 1);
    for (int i = 0; i < count; ++i) {
      statement.blocks.push_back(b_.Nested(
          [&](Block&) { return Body(place, sorts, i == with_token ? token : std::nullopt); }));
    }
    return selector;
  }

  std::vector<Value> AddLoopBlocks(const Place& place, const std::vector<Sort>& sorts,
                                   const std::optional<Value>& token, Statement& statement) {
    // An outer loop may go on past the shapes for which a body has exact plans.
    const int most = place.depth == 1 ? 6 : 2;
    const Value limit = dice_.OneIn(2)
                            ? b_.Int(dice_.Between(0, most))
                            : b_.Op(kInt, most, "FloorMod", {b_.Pick(kInt), b_.Int(most + 1)});
    std::vector<Value> first = {b_.Int(0)};
    for (const Sort sort : sorts) first.push_back(b_.Pick(sort, kSmall));
    // Returns the counter.
    const auto add_parameters = [&](Block& block) {
      const Value counter = b_.New(kInt);
      block.parameters = {counter.id};
      for (const Sort sort : sorts) block.parameters.push_back(b_.New(sort).id);
      return counter;
    };
    const size_t outer = b_.num_in_sight();
    const bool is_shared = statement.uses_switches && dice_.OneIn(2);
    const auto condition = [&](Block& block) -> std::vector<Value> {
      const Value counter = add_parameters(block);
      const Value goes_on = b_.Op(kOther, 1, "Less", {counter, limit});
      if (dice_.OneIn(2)) return {goes_on};
      Place inside = place;
      inside.is_pure |= is_shared;
      const Value flag = Body(inside, {kFlag}, std::nullopt)[0];
      const Value is_early = b_.Op(kOther, 1, "Less", {counter, b_.Int(2)});
      return {b_.Op(kOther, 1, "LogicalAnd",
                    {goes_on, b_.Op(kOther, 1, "LogicalOr", {is_early, flag})})};
    };
    statement.blocks.push_back(b_.Nested(condition, is_shared));
    statement.blocks.push_back(b_.Nested([&](Block& block) {
      const Value counter = add_parameters(block);
      std::vector<Value> next = Body(place, sorts, token);
      next.insert(next.begin(), b_.Op(kOther, kSmall, "AddV2", {counter, b_.Int(1)}));
      return next;
    }));
    b_.KeepInSight(outer);
    return first;
  }

  Dice& dice_;
  ScriptBuilder b_;
  Script script_;
  std::vector<Variable> variables_;
  Value fed_int_;
};

}  // namespace

Script RandomScript(Dice& dice) { return Generator(dice).Run(); }

}  // namespace runnel::test
