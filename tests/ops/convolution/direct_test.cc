// Depthwise and thin layers, and their gradients.

#include <random>
#include <string>
#include <vector>

#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

// Whole numbers, whose sums are exact in any order.
Tensor SmallIntegers(DataType type, const TensorShape& shape, std::mt19937& random) {
  std::vector<double> values(shape.num_elements());
  for (double& value : values) value = static_cast<int>(random() % 7) - 3;
  return TensorOf(type, shape, values);
}

Endpoint Dot(TestGraph& g, const Endpoint& a, const Endpoint& b) {
  const Endpoint products = g.Add("Cast", {g.Add("Mul", {a, b})}, {{"DstT", DT_INT64}});
  return g.Add("Sum", {products, g.Ints({0, 1, 2, 3})});
}

// Integers are convolved by a matrix product. A gradient is a transpose, so that
// <convolve(x, w), dy> = <x, dx> = <w, dw>.
TEST(DirectConvolutionTest, MatchesIntegersAndHasItsTransposesOnAnyThreads) {
  std::mt19937 random(1);
  const auto draw = [&](int low, int high) -> int64_t { return low + random() % (high - low + 1); };
  for (int trial = 0; trial < 90; ++trial) {
    const DataType type = trial % 2 == 0 ? DT_FLOAT : DT_DOUBLE;
    const bool is_depthwise = trial % 3 != 0, has_strides = trial % 5 < 2;
    const int64_t channels = trial % 3 == 2 ? draw(9, 37) : draw(1, 5);
    const TensorShape image{draw(1, 2), draw(9, 40), draw(9, 40), channels};
    const TensorShape filter{draw(1, 5), draw(1, 5), channels, draw(0, 1) ? 1 : draw(2, 3)};
    const Dims steps = {1, draw(1, has_strides ? 3 : 2), draw(1, has_strides ? 3 : 2), 1};
    const AttrMap attrs = {{"strides", has_strides ? steps : Dims(4, 1)},
                           {"dilations", has_strides ? Dims(4, 1) : steps},
                           {"padding", draw(0, 1) ? "SAME" : "VALID"}};
    const std::string op = is_depthwise ? "DepthwiseConv2dNative" : "Conv2D";
    SCOPED_TRACE(internal::Text(op, " ", image, filter, steps, has_strides, " ", type));

    TestGraph g;
    const Tensor weights = SmallIntegers(type, filter, random);
    const Endpoint x = g.Feed(SmallIntegers(type, image, random));
    const Endpoint w = draw(0, 1) ? g.Feed(weights) : g.Const(weights);
    const Endpoint y = g.Add(op, {x, w}, attrs);
    const auto as_int = [&](const Endpoint& t) { return g.Add("Cast", {t}, {{"DstT", DT_INT32}}); };
    const auto sizes = [&](const TensorShape& shape) {
      return g.Const(internal::MakeInts(DT_INT32, {4}, shape.dim_sizes()));
    };
    const TensorShape grouped{filter.dim(0), filter.dim(1), 1, channels * filter.dim(3)};
    const Endpoint int_filter =
        g.Add("Reshape", {as_int(w), sizes(is_depthwise ? grouped : filter)});
    const std::vector<Tensor> outputs =
        g.Run({as_int(y), g.Add("Conv2D", {as_int(x), int_filter}, attrs)}).value();
    ASSERT_TRUE(outputs[0].tensor_data() == outputs[1].tensor_data());

    const Endpoint dy = g.Feed(SmallIntegers(type, outputs[0].shape(), random));
    const Endpoint dx = g.Add(op + "BackpropInput", {sizes(image), w, dy}, attrs);
    const Endpoint dw = g.Add(op + "BackpropFilter", {x, sizes(filter), dy}, attrs);
    const std::vector<Tensor> dots =
        g.Run({Dot(g, y, dy), Dot(g, x, dx), Dot(g, w, dw)}, {.num_threads = 1 + trial % 4})
            .value();
    ExpectEqual(dots[1], dots[0]);
    ExpectEqual(dots[2], dots[0]);
  }
}

TEST(DirectConvolutionTest, TheFiltersGradientHasTheSameBitsOnAnyThreads) {
  for (const int32_t channels : {3, 20}) {
    TestGraph g;
    const Endpoint x = g.Feed({2, 60, 70, channels}), dy = g.Feed({2, 60, 70, channels});
    const Endpoint dw =
        g.Add("DepthwiseConv2dNativeBackpropFilter", {x, g.Ints({3, 3, channels, 1}), dy},
              {{"strides", Dims(4, 1)}, {"padding", "SAME"}});
    EXPECT_TRUE(g.Run({dw}, {.num_threads = 1})->at(0).tensor_data() ==
                g.Run({dw}, {.num_threads = 3})->at(0).tensor_data());
  }
}

}  // namespace
}  // namespace runnel::test
