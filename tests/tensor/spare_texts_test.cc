#include "runnel/tensor/spare_texts.h"

#include <set>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {
namespace {

TEST(SpareTextsTest, HandsOutTheMemoryOfADestroyedTensorOnceEach) {
  constexpr int kCount = 1000;
  std::set<const char*> addresses;
  {
    Tensor tensor(DT_STRING, {kCount});
    SpareTexts spares;
    for (int i = 0; i < kCount; ++i) {
      spares.Take(16 + i % 24, tensor.flat<std::string>()(i));
      addresses.insert(tensor.flat<std::string>()(i).data());
    }
  }
  // Had the memory been freed, these would now have it.
  const std::vector<std::string> others(kCount, std::string(SpareTexts::kCapacity, 'x'));
  std::vector<std::string> texts(kCount);
  SpareTexts spares;
  for (int i = 0; i < kCount; ++i) {
    spares.Take(39 - i % 24, texts[i]);
    EXPECT_EQ(texts[i].size(), 39 - i % 24);
    EXPECT_EQ(addresses.erase(texts[i].data()), 1);
  }
}

}  // namespace
}  // namespace runnel::internal
