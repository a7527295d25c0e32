#include <stdexcept>
#include <utility>

#include "gmock/gmock.h"
#include "runnel/tensor/tensor.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

static_assert(!std::is_copy_assignable_v<TensorView<const float, 1>>);
static_assert(!std::is_assignable_v<TensorView<float, 1>, TensorView<int32_t, 1>>);

TEST(TensorViewTest, AssignmentCopiesTheElements) {
  Tensor a(DT_FLOAT, {2}), b = AsTensor<float>({1, 2});
  a.flat<float>() = b.flat<float>();
  EXPECT_THAT(a.checked_flat<float>().value(), ElementsAre(1, 2));

  Tensor word(DT_STRING, {});
  const Tensor source("text");
  word.scalar<std::string>() = source.scalar<std::string>();
  EXPECT_EQ(word.scalar<std::string>()(), "text");
}

TEST(TensorViewTest, AnAssignedViewStaysOnItsTensor) {
  Tensor a(DT_FLOAT, {2}), c = AsTensor<float>({1, 2});
  auto view = a.vec<float>();
  view = c.vec<float>();
  view(0) = 7;
  EXPECT_THAT(a.checked_flat<float>().value(), ElementsAre(7, 2));
  EXPECT_THAT(c.checked_flat<float>().value(), ElementsAre(1, 2));
}

TEST(TensorViewTest, OverlappingViewsCopyInEitherDirection) {
  std::string words[] = {"a", "b", "c"};
  TensorView<std::string, 1> front(words, {2}), back(words + 1, {2});
  back = front;
  EXPECT_THAT(words, ElementsAre("a", "a", "b"));
  front = back;
  EXPECT_THAT(words, ElementsAre("a", "b", "b"));
}

TEST(TensorViewTest, DifferentShapesThrowAndChangeNothing) {
  Tensor a(DT_FLOAT, {1, 2}), b = AsTensor<float>({1, 2}, {2, 1});
  EXPECT_THAT([&] { a.matrix<float>() = b.matrix<float>(); },
              ThrowsMessage<std::invalid_argument>(
                  HasSubstr("shape [2,1] cannot be assigned to one of shape [1,2]")));
  EXPECT_THAT(a.checked_flat<float>().value(), ElementsAre(0, 0));
}

}  // namespace
}  // namespace runnel::test
