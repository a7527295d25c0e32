// Dilation, pooling with indices and fractional pooling.

#include <set>
#include <vector>

#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

using Ints = std::vector<int64_t>;

TEST(DilationTest, AFlatFilterGivesMaxPoolForAnyNumberOfChannels) {
  const Ints ones = {1, 1, 1, 1};
  for (const int channels : {1, 3, 8, 9, 40}) {
    const Tensor images = RandomTensor(DT_FLOAT, {2, 5, 53, channels}, channels);
    const Tensor flat = RandomTensor(DT_FLOAT, {3, 4, channels}, 1, 0, 0);
    const Tensor wanted = *RunOp(
        "MaxPool", {images}, {{"ksize", Ints{1, 3, 4, 1}}, {"strides", ones}, {"padding", "SAME"}});
    ExpectEqual(RunOp("Dilation2D", {images, flat},
                      {{"strides", ones}, {"rates", ones}, {"padding", "SAME"}}),
                wanted);
  }
}

TEST(ArgmaxPoolingTest, TheGradientsRefuseAnIndexOutsideItsImage) {
  const Tensor images = RandomTensor(DT_FLOAT, {2, 2, 2, 1}, 1);
  const Tensor indices = AsTensor<int64_t>({3, 2}, {2, 1, 1, 1});
  const AttrMap attrs = {{"ksize", Ints{1, 2, 2, 1}},
                         {"strides", Ints{1, 2, 2, 1}},
                         {"padding", "VALID"},
                         {"include_batch_in_index", true}};
  RUNNEL_EXPECT_ERROR(RunOp("MaxPoolGradWithArgmax",
                            {images, AsTensor<float>({1, 2}, {2, 1, 1, 1}), indices}, attrs),
                      "[4, 8)", "got 2");
  RUNNEL_EXPECT_ERROR(RunOp("MaxPoolGradGradWithArgmax", {images, images, indices}, attrs),
                      "[4, 8)", "got 2");
}

TEST(FractionalPoolingTest, WithoutSeedsTheWindowsVaryButKeepToTwoLengths) {
  const Tensor images = RandomTensor(DT_FLOAT, {1, 100, 2, 1}, 1);
  for (const bool pseudo_random : {false, true}) {
    std::set<Ints> seen;
    for (int call = 0; call < 20; ++call) {
      const Tensor rows = (*RunOpOutputs("FractionalMaxPool", {images},
                                         {{"pooling_ratio", std::vector<float>{1, 2.3, 1, 1}},
                                          {"pseudo_random", pseudo_random}}))[1];
      const Ints bounds(rows.flat<int64_t>().begin(), rows.flat<int64_t>().end());
      ASSERT_EQ(bounds.size(), 44u);
      EXPECT_TRUE(bounds.front() == 0 && bounds.back() == 100);
      for (int i = 0; i < 43; ++i) EXPECT_EQ((bounds[i + 1] - bounds[i]) / 2, 1);
      seen.insert(bounds);
    }
    EXPECT_GT(seen.size(), 1u);
  }
}

TEST(FractionalPoolingTest, TheGradientRefusesBoundsOutsideTheImage) {
  RUNNEL_EXPECT_ERROR(
      RunOp("FractionalAvgPoolGrad",
            {AsTensor<int64_t>({1, 3, 3, 1}), RandomTensor(DT_FLOAT, {1, 2, 1, 1}, 1),
             AsTensor<int64_t>({0, 5, 6}), AsTensor<int64_t>({0, 3})}),
      "row_pooling_sequence", "3 pixels", "5");
}

}  // namespace
}  // namespace runnel::test
