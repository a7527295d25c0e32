// Adding functions and loops to a TestGraph.
#pragma once

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "runnel/graph/functions/function_library.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {

using Body = std::function<Endpoints(TestGraph&, const Endpoints&)>;

// Adds a function of values with these types to the graph's library. It lists no effects.
Attribute Define(TestGraph& owner, const std::string& name, const DataTypeVector& types,
                 const Body& body);
Body Unary(const char* op);
// Of a function that gives one float.
Endpoint Call(TestGraph& g, const std::string& name, const Endpoint& x);

// Applies `step` to `state` `count` times. The loop's outputs are the counter, `count` and `state`.
Node* Repeat(TestGraph& g, const Endpoint& count, const Endpoints& state, const Body& step);
// The same, where `step` is given all three. Its functions go into the library of `owner`, under
// names that end in `name`.
Node* CountedLoop(TestGraph& owner, const std::string& name, TestGraph& g, const Endpoint& count,
                  const Endpoints& state, const Body& step);

// A loop of Enter and Exit nodes that applies `step` to `x` once. With `is_shared`, its condition
// needs the step's result too, which must be a scalar and not NaN.
Endpoint OnceInAFrame(TestGraph& g, const std::string& frame, const Endpoint& x,
                      absl::FunctionRef<Endpoint(const Endpoint&)> step, bool is_shared = false);

}  // namespace runnel::test
