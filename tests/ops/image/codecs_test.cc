// Image files: round trips, and files that are cut, damaged or too large.

#include <array>
#include <functional>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "runnel/base/memory_budget.h"
#include "runnel/ops/image/codecs.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_images.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/setting.h"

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

// Limits the calling thread's memory, as a session would.
class Budget {
 public:
  explicit Budget(size_t limit)
      : budget_(std::make_shared<internal::MemoryBudget>(limit, [] {})), scope_(budget_.get()) {}

 private:
  std::shared_ptr<internal::MemoryBudget> budget_;
  internal::MemoryBudget::Scope scope_;
};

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

// So that damage gets past libpng's check of each chunk.
void RepairPngChecksums(std::string& file) {
  for (size_t at = 8; file.size() >= at + 12;) {
    size_t length = 0;
    for (int i = 0; i < 4; ++i) length = length << 8 | static_cast<uint8_t>(file[at + i]);
    if (length > file.size() - at - 12) return;
    const uint32_t crc = Crc32(file.substr(at + 4, length + 4));
    for (int i = 0; i < 4; ++i) file[at + 8 + length + i] = static_cast<char>(crc >> (24 - 8 * i));
    at += length + 12;
  }
}

std::string Damaged(std::string file, std::mt19937& random) {
  for (int edits = 1 + random() % 3; edits > 0 && !file.empty(); --edits) {
    const size_t at = random() % file.size(), length = 1 + random() % 16;
    switch (random() % 8) {
      case 0:
        file.resize(at);
        break;
      case 1:
        file.erase(at, length);
        break;
      case 2:
        file.insert(at, file.substr(random() % file.size(), length));
        break;
      case 3:
        file[at] = "\0\1\x7f\xff"[random() % 4];
        break;
      default:
        file[at] ^= static_cast<char>(1 << random() % 8);
    }
  }
  if (file.starts_with("\x89PNG")) RepairPngChecksums(file);
  return file;
}

absl::StatusOr<Tensor> DecodeAnyhow(const std::string& file, std::mt19937& random) {
  const auto below = [&](int limit) { return static_cast<int32_t>(random() % limit); };
  const int channels = std::array{0, 1, 3, 4}[below(4)];
  if (!file.starts_with('\xff')) {
    return Decode(file, {{"channels", channels},
                         {"dtype", std::array{DT_UINT8, DT_UINT16, DT_FLOAT}[below(3)]}});
  }
  const AttrMap attrs = {{"channels", channels % 4},
                         {"ratio", 1 << below(2) * below(4)},
                         {"fancy_upscaling", below(2) == 0},
                         {"try_recover_truncated", below(2) == 0},
                         {"acceptable_fraction", 0.5f * static_cast<float>(below(3))}};
  if (below(2) == 0) return RunOp("DecodeJpeg", {Tensor(file)}, attrs);
  const Tensor window = AsTensor<int32_t>({below(5), below(5), 1 + below(5), 1 + below(5)});
  return RunOp("DecodeAndCropJpeg", {Tensor(file), window}, attrs);
}

TEST(Codecs, DamageGivesPixelsOrAnErrorAndPrintsNothing) {
  std::mt19937 random(Setting("RUNNEL_SEED", 1));
  const uint64_t cases = Setting("RUNNEL_CASES", 5000);
  const std::vector<std::string> files = OneFileOfEachKind();
  const Budget budget(1 << 20);
  uint64_t refused = 0;
  testing::internal::CaptureStderr();
  for (uint64_t i = 0; i < cases; ++i) {
    const absl::Status status =
        DecodeAnyhow(Damaged(files[i % files.size()], random), random).status();
    EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status))
        << status;
    refused += !status.ok();
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, cases);
}

TEST(Codecs, TheLibrariesOwnBuffersCountAgainstTheMemoryLimit) {
  const Tensor row(DT_UINT8, {1, 600'000, 1}), square(DT_UINT8, {800, 800, 1});
  const Tensor png = RunOp("EncodePng", {row}).value();
  const Tensor baseline = RunOp("EncodeJpeg", {square}).value();
  const Tensor progressive = RunOp("EncodeJpeg", {square}, {{"progressive", true}}).value();
  const Budget budget(1 << 20);
  RUNNEL_EXPECT_OK(RunOp("DecodeJpeg", {baseline}));
  RUNNEL_EXPECT_ERROR(RunOp("DecodeJpeg", {progressive}), "RESOURCE_EXHAUSTED", "several passes");
  RUNNEL_EXPECT_ERROR(RunOp("EncodeJpeg", {square}, {{"optimize_size", true}}),
                      "RESOURCE_EXHAUSTED", "several passes");
  RUNNEL_EXPECT_ERROR(RunOp("DecodePng", {png}), "RESOURCE_EXHAUSTED", "libpng");
  RUNNEL_EXPECT_ERROR(RunOp("EncodePng", {row}), "RESOURCE_EXHAUSTED", "libpng");
}

// Interrupts `work` at each of its checks in turn, until it has none left.
void ExpectEveryInterruptToStop(const std::function<absl::Status(internal::InterruptCheck)>& work) {
  for (int allowed = 0;; ++allowed) {
    int checks = 0;
    const absl::Status status =
        work([&] { return checks++ < allowed ? absl::OkStatus() : absl::CancelledError("stop"); });
    if (checks <= allowed) {
      RUNNEL_EXPECT_OK(status);
      EXPECT_GT(checks, 3);
      return;
    }
    ASSERT_EQ(status, absl::CancelledError("stop")) << allowed;
  }
}

TEST(Codecs, AnInterruptEndsTheWorkAndIsItsResult) {
  const TestImage image = RandomPng({20, 9, 3}, 1);
  const internal::Pixels pixels = {image.pixels.data(), DT_UINT8, 20, 9, 3};
  std::string cut = RandomJpeg({64, 9, 3}, 1).file;
  cut.resize(cut.size() - 100);
  const internal::JpegReadOptions lenient = {.recover_truncated = true, .acceptable_fraction = 0};
  ExpectEveryInterruptToStop(
      [&](auto check) { return internal::ReadPng(image.file, 0, DT_UINT8, check).status(); });
  ExpectEveryInterruptToStop(
      [&](auto check) { return internal::ReadJpeg(cut, lenient, check).status(); });
  ExpectEveryInterruptToStop(
      [&](auto check) { return internal::ReadGif(TwoFrameGif(), false, check).status(); });
  ExpectEveryInterruptToStop(
      [&](auto check) { return internal::WritePng(pixels, -1, check).status(); });
  ExpectEveryInterruptToStop(
      [&](auto check) { return internal::WriteJpeg(pixels, {}, check).status(); });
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

TEST(Codecs, ANarrowCropOfSubsampledColourIsThatPartOfTheWholeImage) {
  const Tensor file = RunOp("EncodeJpeg", {RandomTensor(DT_UINT8, {40, 40, 3}, 1, 0, 256)}).value();
  for (const int ratio : {1, 2, 4}) {
    const AttrMap attrs = {{"fancy_upscaling", false}, {"ratio", ratio}};
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor whole, RunOp("DecodeJpeg", {file}, attrs));
    for (int width = 1; width <= 6; ++width) {
      for (const int corner : {0, 1, 16 / ratio}) {
        ExpectEqual(RunOp("DecodeAndCropJpeg",
                          {file, AsTensor<int32_t>({corner, corner, 5, width})}, attrs),
                    RunOp("Slice", {whole, AsTensor<int32_t>({corner, corner, 0}),
                                    AsTensor<int32_t>({5, width, 3})}));
      }
    }
  }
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
