// Running an op on several numbers of threads, and reading its results as doubles.
#pragma once

#include <vector>

#include "gtest/gtest.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "tests/executor/test_graph.h"

namespace runnel::test {

using Numbers = std::vector<double>;

inline Numbers NumbersIn(const Tensor& tensor) {
  const Tensor wide = *RunOp("Cast", {tensor}, {{"DstT", DT_DOUBLE}});
  const auto* first = static_cast<const double*>(wide.data());
  return {first, first + wide.NumElements()};
}

// The op's outputs, which are expected to have the same bits on any number of threads.
inline std::vector<Tensor> RunOnThreads(absl::string_view op, const std::vector<Tensor>& inputs,
                                        const AttrMap& attrs = {}) {
  AllowManyThreads();
  TestGraph g;
  Endpoints feeds, fetches;
  for (const Tensor& input : inputs) feeds.push_back(g.Feed(input));
  Node* const node = g.Add(op, feeds, attrs).node;
  for (int i = 0; i < node->num_outputs(); ++i) fetches.push_back({node, i});
  const std::vector<Tensor> wanted = *g.Run(fetches, {.num_threads = 1});
  for (const int threads : {2, 5}) {
    const std::vector<Tensor> got = *g.Run(fetches, {.num_threads = threads});
    for (size_t i = 0; i < got.size(); ++i) ExpectEqual(got[i], wanted[i], Tolerance::kNone);
  }
  return wanted;
}

// Whether output `output` holds just these numbers.
inline bool Holds(const std::vector<Tensor>& outputs, const Numbers& wanted, int output = 0) {
  return NumbersIn(outputs[output]) == wanted;
}

}  // namespace runnel::test
