// Graphs as another program would write them, in which functions run one another.
#pragma once

#include <string>
#include <vector>

namespace runnel::test {

// A node that runs a function once. "Name" stands for one that names the function as its op.
struct CallerForm {
  std::string op;
  bool is_inlined = false;  // Whether it has the attr that TensorFlow's Python gives it.
};

// The text of a graph whose node "y" runs the first of `callers` on the placeholders "flag" (feed
// it true) and "x", and the variable "v". Its function holds the next, and so on. The last one runs
// the function that gives `result` from `nodes`, which see "x" and "v". `more` is added to that
// function's definition. The result of the whole is "y:1".
std::string NestedFunctions(const std::vector<CallerForm>& callers, const std::string& nodes,
                            const std::string& result, const std::string& more = "");

// The text of a function's node, with the attr that makes it one on floats.
std::string FloatNode(const std::string& name, const std::string& op,
                      const std::vector<std::string>& inputs);

}  // namespace runnel::test
