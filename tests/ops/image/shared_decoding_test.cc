// The quick ways to decode give the pixels, and the errors, of the plain ones.

#include <algorithm>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/ops/image/codecs.h"
#include "runnel/ops/image/plain_png.h"
#include "runnel/ops/image/png_filters.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

// As if the last unit of each loop went to another thread, and that one were quicker.
class Backwards final : public internal::RunEnvironment {
 public:
  int num_threads() const override { return 2; }
  void ParallelFor(int64_t count, double, internal::LoopBody body) override {
    ++loops;
    for (int64_t i = count; i-- > 0;) body(i, i + 1);
  }
  absl::Status CheckInterrupt() override { return absl::OkStatus(); }

  int loops = 0;
};

constexpr auto kGoOn = [] { return absl::OkStatus(); };

// Ramps with some noise, for which encoders use all their means.
Tensor Photo(int64_t height, int64_t width, int64_t channels) {
  std::minstd_rand random(1);
  Tensor photo(DT_UINT8, {height, width, channels});
  uint8_t* sample = photo.flat<uint8_t>().data();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t i = 0; i < width * channels; ++i) {
      *sample++ = (y * (1 + i % channels) + i / 7) % 240 + random() % (1 + y % 16);
    }
  }
  return photo;
}

std::string Encoded(const char* op, const Tensor& pixels, const AttrMap& attrs = {}) {
  return RunOp(op, {pixels}, attrs)->scalar<std::string>()();
}

TEST(PngFilters, EachUndoesThePredictionOfTheSpecification) {
  std::minstd_rand random(1);
  for (int repeat = 0; repeat < 30; ++repeat) {
    constexpr size_t kPixelBytes[] = {1, 2, 3, 4, 6, 8};
    const size_t filter = repeat % 5, pixel = kPixelBytes[repeat / 5], count = 501 * pixel;
    std::vector<uint8_t> above(count), row(count), stored(count), got(count);
    for (size_t i = 0; i < count; ++i) {
      const int range = i < count / 2 ? 256 : 5;  // Small numbers often tie.
      above[i] = random() % range;
      row[i] = random() % range;
      const int a = i < pixel ? 0 : row[i - pixel], b = above[i];
      const int c = i < pixel ? 0 : above[i - pixel];
      const auto distance = [&](int x) { return std::abs(a + b - c - x); };
      const int predictions[] = {0, a, b, (a + b) / 2, std::ranges::min({a, b, c}, {}, distance)};
      stored[i] = row[i] - predictions[filter];
    }
    ASSERT_TRUE(
        internal::UndoPngFilter(filter, pixel, stored.data(), above.data(), count, got.data()));
    EXPECT_EQ(got, row) << "filter " << filter;
    EXPECT_FALSE(internal::UndoPngFilter(5, pixel, stored.data(), above.data(), count, got.data()));
  }
}

TEST(PlainPng, ReadsASoundFileAndLeavesAnyOtherToLibpng) {
  for (const auto& [channels, compression] : {std::pair(1, 0), {2, 1}, {3, -1}, {4, 1}}) {
    const Tensor photo = Photo(230, 301, channels);
    const std::string file = Encoded("EncodePng", photo, {{"compression", compression}});
    const std::string chunks = file.substr(file.find("IDAT") - 4);
    const auto read = [&](const std::string& bytes, int64_t height) -> std::optional<Tensor> {
      Backwards threads;
      Tensor image(DT_UINT8, {height, 301, photo.dim_size(2)});
      const internal::PngRows rows{image.flat<uint8_t>().data(), static_cast<size_t>(height), 301,
                                   static_cast<size_t>(photo.dim_size(2))};
      if (!internal::ReadPlainPng(bytes, rows, kGoOn, threads).value()) return std::nullopt;
      return image;
    };
    EXPECT_EQ(read(chunks, 230).value().tensor_data(), photo.tensor_data());
    EXPECT_FALSE(read(chunks, 229));
    EXPECT_FALSE(read(chunks, 231));
    for (const size_t at : {chunks.size() / 2, chunks.size() - 13, chunks.size() - 1}) {
      EXPECT_FALSE(read(chunks.substr(0, at), 230));
      EXPECT_FALSE(read(std::string(chunks).replace(at, 1, 1, ~chunks[at]), 230));
    }
  }
}

TEST(PlainPng, GivesSixteenBitsFromEitherDepth) {
  for (const int64_t channels : {1, 3, 4}) {
    const Tensor deep = RandomTensor(DT_UINT16, {9, 11, channels}, 1, 0, 65536);
    const Tensor shallow = Photo(9, 11, channels);
    Tensor doubled(DT_UINT16, shallow.shape());
    FillFn<uint16_t>(&doubled, [&](int i) { return shallow.flat<uint8_t>()(i) * 257; });
    const AttrMap attrs = {{"dtype", DT_UINT16}};
    ExpectEqual(RunOp("DecodePng", {Tensor(Encoded("EncodePng", deep))}, attrs), deep);
    ExpectEqual(RunOp("DecodePng", {Tensor(Encoded("EncodePng", shallow))}, attrs), doubled);
  }
}

void ExpectSameWhenShared(const std::string& file, const internal::JpegReadOptions& options) {
  Backwards threads;
  const absl::StatusOr<Tensor> shared = internal::ReadJpeg(file, options, kGoOn, threads);
  const absl::StatusOr<Tensor> alone = internal::ReadJpeg(file, options, kGoOn);
  EXPECT_EQ(threads.loops, 1);
  ASSERT_EQ(shared.status(), alone.status());
  EXPECT_TRUE(!alone.ok() || shared->tensor_data() == alone->tensor_data());
}

TEST(SharedJpeg, TwoDecodersGiveTheResultOfOneEvenForADamagedFile) {
  std::minstd_rand random(1);
  for (int repeat = 0; repeat < 9; ++repeat) {
    const std::string file =
        Encoded("EncodeJpeg", Photo(260 + 7 * repeat, 401 + repeat, repeat % 3 == 0 ? 1 : 3),
                {{"quality", 60}, {"chroma_downsampling", repeat % 3 == 1}});
    ExpectSameWhenShared(file, {});
    ExpectSameWhenShared(file, {.channels = 1, .accurate_dct = true});
    const size_t at = 1000 + random() % (file.size() - 1000);
    ExpectSameWhenShared(file.substr(0, at), {});
    ExpectSameWhenShared(file.substr(0, at), {.recover_truncated = true});
    ExpectSameWhenShared(file.substr(0, at), {.acceptable_fraction = 0.1f});
    ExpectSameWhenShared(std::string(file).replace(at, 2, "\xff\xd3"), {});
    ExpectSameWhenShared(std::string(file).replace(at, 2, "ab"), {});
  }
}

}  // namespace
}  // namespace runnel::test
