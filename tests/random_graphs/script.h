// A random program, written as statements that take place one after another. interpreter.h runs it
// just so, and graph_writer.h turns it into a graph that must do the same.
//
// Its floats are whole numbers, and no sum or product passes 2^24. So every order of operations
// gives the same values, and no condition can flip by rounding.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "runnel/graph/attr.h"

namespace runnel::test {

// The width is the script's own. The rows of a matrix are the same within a run.
enum class Sort {
  kMatrix,  // float [rows, width]
  kSquare,  // float [width, width]
  kPile,    // float [any, width]
  kRow,     // float [width]
  kInt,     // int32 []
  kFlag,    // bool []
  kList,    // Of rows.
  kOther,   // Made for one use.
};

// Bounds on the magnitude of an element: in a feed, a list, or a value that leaves a block; and on
// the rows of a matrix, and its width.
inline constexpr int kSmall = 16;
inline constexpr int kMaxSide = 64;

struct Statement;

// Values and variables are numbered together. A block sees those of the blocks around it.
struct Block {
  std::vector<int> parameters;
  std::vector<Statement> statements;
  std::vector<int> results;
};

enum class Action {
  kOp,
  kAssert,
  kRead,    // inputs: a variable.
  kAssign,  // inputs: a variable and a value.
  kAssignAdd,
  // The next two let data edges alone keep the order of effects. kAfter copies its input after the
  // latest effect. Later statements wait for the input of a kAwait, in place of that effect.
  kAfter,
  kAwait,
  kCall,
  kIf,    // inputs: the condition.
  kCase,  // inputs: the index.
  kLoop,  // inputs: the first values, led by a counter. blocks: the condition and the body.
};

struct Statement {
  Action action = Action::kOp;
  std::string op;
  AttrMap attrs;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Block> blocks;
  // Written with Switch and Merge in place of functions. Such a loop's body may see the values of
  // its condition.
  bool uses_switches = false;
  uint32_t style = 0;  // Random bits, for the writer's choices among equal spellings.
};

struct Script {
  struct Input {
    int id;
    Sort sort;
    bool is_reference = false;  // Of a variable.
  };

  int width = 0;
  int rows = 0;  // -1 if they change from run to run.
  std::vector<Input> feeds;
  std::vector<Input> variables;
  bool writes_variables = false;
  Block main;
  // The last results, which are smooth functions of exact values, and so are rounded.
  int num_rounded_results = 0;
};

// Draws the same numbers with any standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t Bits() { return engine_(); }
  // Both ends included.
  int Between(int low, int high) { return low + static_cast<int>(Bits() % (high - low + 1)); }
  bool OneIn(int count) { return Bits() % count == 0; }
  template <typename T>
  T Among(std::initializer_list<T> choices) {
    return choices.begin()[Bits() % choices.size()];
  }

 private:
  std::mt19937_64 engine_;
};

// Of a sort that can be fed. -1 `rows` leave that dimension open.
DataType TypeOf(Sort sort);
PartialShape ShapeOf(Sort sort, int rows, int width);
// Small whole numbers.
Tensor RandomValue(Dice& dice, Sort sort, int rows, int width);

Script RandomScript(Dice& dice);

}  // namespace runnel::test
