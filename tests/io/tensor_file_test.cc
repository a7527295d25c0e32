#include "runnel/io/tensor_file.h"

#include <fstream>
#include <random>

#include "runnel/io/npy/npy.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

using namespace std::string_literals;
using test::AsTensor;
using test::ExpectEqual;
using TensorFile = test::InScratchFolder;

std::string Npy(const std::string& descr, const std::string& shape, const std::string& data,
                const std::string& fortran_order = "False", char version = 1) {
  const std::string dict = "{'descr': " + descr + ", 'fortran_order': " + fortran_order +
                           ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(dict.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + dict + data;
}

TEST(Npy, IsWrittenAsNumPyWritesIt) {
  const std::string dict = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  EXPECT_EQ(SerializeNpy(AsTensor<int16_t>({1, -2})).value(),
            "\x93NUMPY\1\0v\0"s + dict + std::string(117 - dict.size(), ' ') + "\n\1\0\xfe\xff"s);
}

// See write_numpy_arrays.py.
TEST(Npy, AllThatNumPyWritesIsReadAndWrittenBackInItsPlainForm) {
  std::ifstream file("tests/io/numpy_arrays.bin", std::ios::binary);
  std::string plain;
  int count = 0;
  for (std::string kind; file >> kind; ++count) {
    size_t size = 0;
    (file >> size).ignore();
    std::string bytes(size, '\0');
    ASSERT_TRUE(file.read(bytes.data(), std::ssize(bytes)));
    SCOPED_TRACE(bytes.substr(12, 70));
    const absl::StatusOr<Tensor> tensor = ParseNpy(bytes);
    if (kind == "plain") plain = bytes;
    if (kind == "plain" || kind == "same") {
      RUNNEL_ASSERT_OK(tensor);
      EXPECT_EQ(SerializeNpy(*tensor).value(), plain);
    } else {
      RUNNEL_EXPECT_ERROR(tensor, kind);
    }
  }
  EXPECT_GT(count, 200);
}

TEST(Npy, ReadsEveryVersion) {
  for (const char version : {1, 2, 3}) {
    ExpectEqual(ParseNpy(Npy("'|u1'", "(2L,)", "\7\11", "False", version)),
                AsTensor<uint8_t>({7, 9}));
  }
  RUNNEL_EXPECT_ERROR(ParseNpy(Npy("'|u1'", "()", "\7", "False", 4)), "version 4");
}

TEST(Npy, ReadsFortranOrder) {
  ExpectEqual(ParseNpy(Npy("'|i1'", "(2, 3, 2)", "\0\6\2\10\4\12\1\7\3\11\5\13"s, "True")),
              test::IotaTensor(DT_INT8, {2, 3, 2}));
  ExpectEqual(ParseNpy(Npy("'<f4'", "(0, 3)", "", "True")), Tensor(DT_FLOAT, {0, 3}));
}

TEST(Npy, ReadsBigEndianNumbers) {
  ExpectEqual(ParseNpy(Npy("'>i4'", "()", "\0\0\1\2"s)), Tensor(258));
  ExpectEqual(ParseNpy(Npy("'>c8'", "()", "\x3f\x80\0\0\xc0\0\0\0"s)), Tensor(complex64(1, -2)));
}

TEST(Npy, ReadsByteAndUnicodeStrings) {
  ExpectEqual(ParseNpy(Npy("'|S3'", "(3,)", "a\0bc\0\0\0\0\0"s)),
              AsTensor<std::string>({"a\0b"s, "c", ""}));
  ExpectEqual(ParseNpy(Npy("'<U3'", "()", "\x7c\1\0\0\xac\x20\0\0\0\0\0\0"s)), Tensor("ż€"));
  ExpectEqual(ParseNpy(Npy("'>U2'", "()", "\0\1\xd1\x1e\0\0\0x"s)), Tensor("\U0001d11ex"));
  ExpectEqual(ParseNpy(Npy("'|S0'", "(2,)", "")), AsTensor<std::string>({"", ""}));
}

TEST(Npy, RefusalsSayWhatIsWrong) {
  RUNNEL_EXPECT_ERROR(ParseNpy("1,2,3"), "does not begin");
  RUNNEL_EXPECT_ERROR(ParseNpy("PK\3\4"), ".npz");
  RUNNEL_EXPECT_ERROR(ParseNpy(Npy("'|O'", "(1,)", "")), "pickled");
  RUNNEL_EXPECT_ERROR(ParseNpy(Npy("[('a', '<f4')]", "(1,)", "abcd")), "structured");
  RUNNEL_EXPECT_ERROR(ParseNpy(Npy("'<M8[s]'", "()", "abcdefgh")), "'<M8[s]'");
  RUNNEL_EXPECT_ERROR(ParseNpy(Npy("'<f4'", "(2,)", "abcd")), "4 bytes of data", "[2]");
  RUNNEL_EXPECT_ERROR(ParseNpy(Npy("'<f4'", "(-1,)", "")), "damaged header");
  RUNNEL_EXPECT_ERROR(ParseNpy(Npy("'<f4'", "(4000000000000, 4000000000000)", "")),
                      "4000000000000");
  RUNNEL_EXPECT_ERROR(ParseNpy(Npy("'|S0'", "(4000000000,)", "")), "4000000000");
  RUNNEL_EXPECT_ERROR(ParseNpy(Npy("'<U1'", "()", "\0\xd8\0\0"s)), "not a Unicode character");
  RUNNEL_EXPECT_ERROR(SerializeNpy(Tensor("a\0"s)), "zero byte");
}

TEST(Npy, EveryTruncationIsRefusedAndDamageDoesNoHarm) {
  const std::string whole = Npy("'>i2'", "(2, 2)", "abcdefgh", "True");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(ParseNpy(whole.substr(0, size)).ok()) << size;
  }
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    if (const auto tensor = ParseNpy(bytes); tensor.ok()) {
      EXPECT_EQ(tensor->NumElements(), 4);
    }
  }
}

TEST_F(TensorFile, EveryTypeAndShapeComesBack) {
  for (const DataType type :
       {DT_FLOAT, DT_DOUBLE, DT_HALF, DT_INT8, DT_INT16, DT_INT32, DT_INT64, DT_UINT8, DT_UINT16,
        DT_UINT32, DT_UINT64, DT_BOOL, DT_COMPLEX64, DT_COMPLEX128, DT_STRING}) {
    for (const TensorShape& shape : {TensorShape(), {5}, {2, 0}, {3, 4}}) {
      for (const char* name : {"t.npy", "t.NPY", "t.pb", "t.pbtxt"}) {
        const Tensor tensor = test::IotaTensor(type, shape);
        RUNNEL_ASSERT_OK(WriteTensor(name, tensor));
        ExpectEqual(ReadTensor(name), tensor);
      }
    }
  }
}

TEST_F(TensorFile, BFloat16BecomesFloatForNumPy) {
  RUNNEL_ASSERT_OK(WriteTensor("t.npy", Tensor(bfloat16(1.5f))));
  ExpectEqual(ReadTensor("t.npy"), Tensor(1.5f));
}

TEST_F(TensorFile, ErrorsNameTheFile) {
  Put("empty.npy", "");
  Put("empty.pb", "");
  RUNNEL_EXPECT_ERROR(ReadTensor("empty.npy"), "empty.npy: ");
  RUNNEL_EXPECT_ERROR(ReadTensor("empty.pb"), "empty.pb: ", "no dtype");
  RUNNEL_EXPECT_ERROR(WriteTensor("t.pb", Tensor()), "t.pb: ", "holds nothing");
}

TEST_F(TensorFile, NoFileIsReplacedUnlessAllCanBe) {
  Put("a.npy", "old");
  RUNNEL_EXPECT_ERROR(WriteTensors({{"a.npy", Tensor(1)}, {"absent/b.npy", Tensor(2)}}),
                      "absent/b.npy");
  EXPECT_EQ(Get("a.npy"), "old");
  EXPECT_EQ(Listing(), std::set<std::string>{"a.npy"});
}

}  // namespace
}  // namespace runnel
