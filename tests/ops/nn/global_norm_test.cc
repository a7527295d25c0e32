#include <vector>

#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

TEST(GlobalNormTest, FoldsIntoTheConvolutionBeforeIt) {
  TestGraph g;
  for (const bool scales : {false, true}) {
    const Endpoint y = g.Add("Conv2D", {g.Feed({1, 6, 7, 4}), g.Weights({3, 3, 4, 8}, -0.3, 0.3)},
                             {{"strides", std::vector<int64_t>{1, 1, 1, 1}}, {"padding", "SAME"}});
    const Endpoint normal =
        g.Add("BatchNormWithGlobalNormalization",
              {y, g.Weights({8}), g.Weights({8}, 0.5, 2), g.Weights({8}), g.Weights({8})},
              {{"variance_epsilon", 0.001}, {"scale_after_normalization", scales}});
    g.ExpectRewrite({g.Add("Relu", {normal})}, "_FusedConv2D");
  }
}

}  // namespace
}  // namespace runnel::test
