// Image files: round trips, and files that are cut, damaged or too large.

#include <array>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_images.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

std::string Bytes(std::initializer_list<int> values) { return {values.begin(), values.end()}; }

absl::StatusOr<Tensor> Decode(const std::string& file, const AttrMap& attrs = {}) {
  return RunOp("DecodeImage", {Tensor(file)}, attrs);
}

// 2 x 1 pixels in the palette (red, green, blue, white). The first frame is red and green; the
// second is transparent and blue.
std::string TwoFrameGif() {
  const std::string frame = Bytes({',', 0, 0, 0, 0, 2, 0, 1, 0, 0});
  return "GIF89a" + Bytes({2, 0, 1, 0, 0x81, 0, 0}) +
         Bytes({255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 255}) + frame +
         Bytes({2, 2, 0x44, 0x0a, 0}) + Bytes({'!', 0xf9, 4, 1, 0, 0, 3, 0}) + frame +
         Bytes({2, 2, 0x9c, 0x0a, 0}) + ";";
}

// One pixel wide, with the stored rows (1, 2, 3) and (4, 5, 6).
std::string Bmp(int32_t height = 2) {
  std::string file = "BM" + std::string(52, 0) + Bytes({1, 2, 3, 0, 4, 5, 6, 0});
  file[10] = 54;
  file[14] = 40;
  file[18] = 1;
  for (int i = 0; i < 4; ++i) file[22 + i] = static_cast<char>(height >> 8 * i);
  file[28] = 24;
  return file;
}

std::string ProgressiveJpeg() {
  const Tensor pixels = RandomTensor(DT_UINT8, {9, 9, 3}, 1, 0, 256);
  return RunOp("EncodeJpeg", {pixels}, {{"progressive", true}})->scalar<std::string>()();
}

std::vector<std::string> OneFileOfEachKind() {
  return {RandomPng({5, 6, 3}, 1).file, RandomJpeg({9, 9, 3}, 1).file, ProgressiveJpeg(),
          TwoFrameGif(), Bmp()};
}

uint32_t Crc32(absl::string_view bytes) {
  uint32_t crc = ~0u;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

TEST(TestImages, PngComesBackExactly) {
  for (int channels = 1; channels <= 4; ++channels) {
    const TestImage image = RandomPng({13, 7, channels}, channels);
    ExpectEqual(RunOp("DecodePng", {Tensor(image.file)}), image.pixels);
  }
}

TEST(TestImages, JpegComesBackWithinItsTolerance) {
  for (int seed = 0; seed < 20; ++seed) {
    const TestImage image = RandomJpeg({50 + seed, 81, seed % 4 == 0 ? 1 : 3}, seed);
    ExpectClose(RunOp("DecodeJpeg", {Tensor(image.file)}, {{"dct_method", "INTEGER_ACCURATE"}}),
                image.pixels, kJpegTolerance, 0);
  }
}

TEST(TestImages, FollowTheSeedAndRefuseOtherShapes) {
  EXPECT_EQ(RandomPng({4, 4, 3}, 1).file, RandomPng({4, 4, 3}, 1).file);
  EXPECT_NE(RandomPng({4, 4, 3}, 1).file, RandomPng({4, 4, 3}, 2).file);
  EXPECT_THROW(RandomPng({4, 4}, 1), std::invalid_argument);
  EXPECT_THROW(RandomJpeg({4, 4, 2}, 1), std::invalid_argument);
}

TEST(Codecs, GifFramesAreDrawnOverEachOther) {
  ExpectEqual(Decode(TwoFrameGif()),
              AsTensor<uint8_t>({255, 0, 0, 0, 255, 0, 255, 0, 0, 0, 0, 255}, {2, 1, 2, 3}));
}

TEST(Codecs, BmpRowsGoUpUnlessTheHeightIsNegative) {
  ExpectEqual(Decode(Bmp(2)), AsTensor<uint8_t>({6, 5, 4, 3, 2, 1}, {2, 1, 3}));
  ExpectEqual(Decode(Bmp(-2)), AsTensor<uint8_t>({3, 2, 1, 6, 5, 4}, {2, 1, 3}));
}

TEST(Codecs, EveryCutIsCalledTruncated) {
  for (const std::string& file : OneFileOfEachKind()) {
    // A JPEG's pixels may be whole without its last marker.
    const size_t needed = file.size() - (file[0] == '\xff' ? 2 : 0);
    for (size_t size = 1; size < needed; ++size) {
      RUNNEL_EXPECT_ERROR(Decode(file.substr(0, size)), "truncated", std::to_string(size));
    }
  }
  RUNNEL_EXPECT_ERROR(Decode(""), "empty");
}

TEST(Codecs, ARecoveredJpegIsGreyAfterTheCut) {
  std::string file = RandomJpeg({64, 16, 3}, 1).file;
  file.resize(file.size() / 2);
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const Tensor image, RunOp("DecodeJpeg", {Tensor(file)}, {{"try_recover_truncated", true}}));
  EXPECT_EQ(image.tensor_data().substr(48 * 16 * 3), std::string(16 * 16 * 3, '\x80'));
}

TEST(Codecs, DamageGivesPixelsOrAnErrorAndPrintsNothing) {
  std::mt19937 random(1);
  testing::internal::CaptureStderr();
  for (const std::string& file : OneFileOfEachKind()) {
    int refused = 0;
    for (int trial = 0; trial < 300; ++trial) {
      std::string damaged = file;
      damaged[random() % file.size()] ^= static_cast<char>(1 << random() % 8);
      const absl::Status status = Decode(damaged).status();
      EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
      refused += !status.ok();
    }
    EXPECT_GT(refused, 0);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Codecs, HeadersThatClaimTooMuchAreRefused) {
  std::string png = RandomPng({1, 1, 3}, 1).file;
  png.replace(16, 8, Bytes({0x7f, 255, 255, 255, 0, 0, 0, 9}));
  const uint32_t crc = Crc32(png.substr(12, 17));
  for (int i = 0; i < 4; ++i) png[29 + i] = static_cast<char>(crc >> (24 - 8 * i));
  RUNNEL_EXPECT_ERROR(Decode(png), "268435456 pixels", "2147483647 wide and 9 high");

  std::string jpeg = RandomJpeg({1, 1, 3}, 1).file;
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, Bytes({0x80, 0, 0x90, 0}));
  RUNNEL_EXPECT_ERROR(Decode(jpeg), "268435456 pixels", "36864 wide and 32768 high");
  ExpectEqual(RunOp("ExtractJpegShape", {Tensor(jpeg)}), AsTensor<int32_t>({32768, 36864, 3}));

  std::string gif = TwoFrameGif();
  gif.replace(gif.find(',') + 5, 4, Bytes({0, 0x40, 0, 0x40}));
  RUNNEL_EXPECT_ERROR(Decode(gif), "268435456 pixels", "16384 high, with 2 frames");

  RUNNEL_EXPECT_ERROR(Decode(Bmp(INT32_MIN)), "268435456 pixels", "2147483648 high");
}

TEST(Codecs, AJpegOfEndlessScansIsRefused) {
  std::string file = ProgressiveJpeg();
  file.resize(file.size() - 2);
  const std::string last_scan = file.substr(file.rfind("\xff\xda"));
  for (int i = 0; i < 600; ++i) file += last_scan;
  RUNNEL_EXPECT_ERROR(Decode(file + "\xff\xd9"), "at most 500 scans");
}

TEST(Codecs, ACropIsThatPartOfTheWholeImage) {
  const Tensor file(RandomJpeg({30, 41, 3}, 1).file);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor whole, RunOp("DecodeJpeg", {file}));
  for (const auto& [y, x, height, width] :
       {std::array{0, 0, 30, 41}, {29, 40, 1, 1}, {7, 9, 12, 20}, {16, 8, 3, 8}}) {
    ExpectEqual(RunOp("DecodeAndCropJpeg", {file, AsTensor<int32_t>({y, x, height, width})}),
                RunOp("Slice", {whole, AsTensor<int32_t>({y, x, 0}),
                                AsTensor<int32_t>({height, width, 3})}));
  }
  RUNNEL_EXPECT_ERROR(RunOp("DecodeAndCropJpeg", {file, AsTensor<int32_t>({INT32_MAX, 0, 1, 1})}),
                      "[2147483647,0,1,1]", "41 wide and 30 high");
}

TEST(Codecs, BadAttrsAndShapesAreRefused) {
  const Tensor jpeg(RandomJpeg({2, 2, 3}, 1).file);
  RUNNEL_EXPECT_ERROR(RunOp("DecodePng", {jpeg}, {{"channels", 2}}), "channels", "got 2");
  RUNNEL_EXPECT_ERROR(RunOp("DecodeJpeg", {jpeg}, {{"channels", 4}}), "1 or 3 channels, not 4");
  RUNNEL_EXPECT_ERROR(RunOp("DecodeJpeg", {jpeg}, {{"ratio", 3}}), "ratio", "got 3");
  RUNNEL_EXPECT_ERROR(RunOp("EncodePng", {Tensor(DT_UINT8, {0, 2, 3})}), "[0,2,3]");
  RUNNEL_EXPECT_ERROR(RunOp("EncodeJpeg", {Tensor(DT_UINT8, {1, 70000, 1})}), "65500");
  RUNNEL_EXPECT_ERROR(RunOp("EncodeJpeg", {Tensor(DT_UINT8, {1, 1, 1})}, {{"quality", 101}}),
                      "quality", "got 101");
}

}  // namespace
}  // namespace runnel::test
