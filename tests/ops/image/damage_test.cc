// Files that are damaged in ways that their headers do not show.

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_images.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

using namespace std::string_literals;

TEST(DamagedJpeg, AScanThatRunsIntoAMarkerIsRefused) {
  const std::string whole = RandomJpeg({24, 24, 3}, 1).file;
  const size_t middle = (whole.find("\xff\xda") + whole.size()) / 2;
  for (const char* marker : {"\xff\xd8", "\xff\xc0", "\xff\xc4", "\xff\xda", "\xff\x02"}) {
    const Tensor file(std::string(whole).replace(middle, 4, marker + "\0\5"s));
    RUNNEL_EXPECT_ERROR(RunOp("DecodeJpeg", {file}), "cannot decode the JPEG");
    RUNNEL_EXPECT_ERROR(RunOp("DecodeImage", {file}), "cannot decode the JPEG");
    RUNNEL_EXPECT_ERROR(RunOp("DecodeJpeg", {file}, {{"try_recover_truncated", true}}), "JPEG");
    RUNNEL_EXPECT_ERROR(RunOp("DecodeAndCropJpeg", {file, AsTensor<int>({16, 0, 8, 8})}),
                        "cannot decode the JPEG");
  }
}

TEST(DamagedJpeg, ACommentThatSwallowsTheEndIsRefused) {
  std::string file = RandomJpeg({24, 24, 3}, 1).file;
  file.replace(file.size() - 100, 4, "\xff\xfe\x7f\x7f");
  RUNNEL_EXPECT_ERROR(RunOp("DecodeJpeg", {Tensor(file)}, {{"acceptable_fraction", 0.5f}}),
                      "truncated");
}

TEST(DamagedJpeg, BytesAfterTheEndAreNoDamage) {
  const std::string file = RandomJpeg({24, 24, 3}, 1).file;
  ExpectEqual(RunOp("DecodeJpeg", {Tensor(file + file)}),
              RunOp("DecodeJpeg", {Tensor(file)}).value());
}

// Two rows of four grey pixels, under a header that states `width`.
std::string Bmp(char width, int info_bytes = 40) {
  std::string file = "BM" + std::string(12 + info_bytes, '\0');
  file[10] = static_cast<char>(file.size());
  file[14] = static_cast<char>(info_bytes);
  file[18] = width;
  file[22] = 2;
  file[28] = 24;
  return file + std::string(24, 'x');
}

TEST(DamagedBmp, SizesThatDoNotAccountForItsBytesAreRefused) {
  RUNNEL_EXPECT_ERROR(RunOp("DecodeBmp", {Tensor(Bmp(2))}), "damaged", "2 x 2", "70 bytes", "78");
  RUNNEL_EXPECT_OK(RunOp("DecodeBmp", {Tensor(Bmp(4) + "\0\0"s)}));
  std::string with_profile = Bmp(4, 124) + "a profile";
  with_profile[130] = 9;
  RUNNEL_EXPECT_OK(RunOp("DecodeBmp", {Tensor(with_profile)}));
}

TEST(DamagedWav, FieldsThatContradictEachOtherAreRefused) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor encoded,
                              RunOp("EncodeWav", {IotaTensor(DT_FLOAT, {4, 2}), Tensor(8000)}));
  const std::string whole = encoded.scalar<std::string>()();
  const auto decode = [](const std::string& file) {
    return RunOpOutputs("DecodeWav", {Tensor(file)});
  };
  RUNNEL_EXPECT_ERROR(decode(std::string(whole).replace(26, 1, "\1")), "32000 bytes a second",
                      "73536 Hz");
  RUNNEL_EXPECT_ERROR(decode(std::string(whole).replace(40, 1, "\6")), "6 bytes",
                      "no whole frames");
  RUNNEL_EXPECT_ERROR(decode(whole + whole.substr(36)), "two chunks");
  RUNNEL_EXPECT_OK(decode(whole + "LIST\1\0\0\0a\0"s));
}

}  // namespace
}  // namespace runnel::test
