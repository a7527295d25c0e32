// Checkpoints in the single-file format, and tables that are compressed.

#include <filesystem>

#include "gmock/gmock.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/io/checkpoint/sorted_table.h"
#include "runnel/io/crc32c.h"
#include "runnel/proto/saver.pb.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;
using internal::BlockCompression;
using test::AsTensor;
using test::ExpectEqual;

constexpr char kFirstShard[] = "model.ckpt-00000-of-00002";

class OlderFormats : public test::InScratchFolder {
 protected:
  OlderFormats() { fs::copy(start_ / "tests/conformance/models/meta_single_file", "."); }

  static void Rewrite(const std::string& path, BlockCompression compression,
                      const std::function<void(SavedTensorSlices&)>& change = nullptr) {
    std::vector<std::pair<std::string, std::string>> rows;
    RUNNEL_ASSERT_OK(
        internal::ForEachRow(Get(path), [&](absl::string_view key, absl::string_view value) {
          std::string& stored = rows.emplace_back(key, value).second;
          if (SavedTensorSlices row; change && row.ParseFromString(stored)) {
            change(row);
            stored = row.SerializeAsString();
          }
          return absl::OkStatus();
        }));
    Put(path, internal::BuildTable({rows.begin(), rows.end()}, compression));
  }

  static absl::StatusOr<Tensor> Read(const std::string& prefix, const std::string& name,
                                     const char* slice = "") {
    RUNNEL_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(prefix));
    return reader.Read(name, slice);
  }

  static void ExpectEachType() {
    ExpectEqual(Read("model.ckpt", "bool"), AsTensor<bool>({false, true, true}));
    ExpectEqual(Read("model.ckpt", "complex64"), AsTensor<complex64>({0.f, 1.f, 2.f}));
    ExpectEqual(Read("model.ckpt", "float16"), AsTensor<half>({half(0.f), half(1.f), half(2.f)}));
    ExpectEqual(Read("model.ckpt", "float64"), AsTensor<double>({0, 1, 2}));
    ExpectEqual(Read("model.ckpt", "int8"), AsTensor<int8_t>({0, 1, 2}));
    ExpectEqual(Read("model.ckpt", "int64", "3 1,2"), AsTensor<int64_t>({1, 2}));
    ExpectEqual(Read("model.ckpt", "string"), Tensor("text"));
    ExpectEqual(Read("model.ckpt", "bias"), AsTensor<float>({1.5, -1}));
  }
};

TEST_F(OlderFormats, ReadsTensorFlowsSingleFiles) {
  ExpectEachType();
  EXPECT_EQ(Read("model.ckpt", "rows", "80 2 30,20:-").value().shape(), TensorShape({20, 2}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto reader,
                              CheckpointReader::Open("model.ckpt-????\?-of-00002"));
  EXPECT_EQ(reader.Entries().size(), 12);
  EXPECT_EQ(reader.Entries()[0].shape, TensorShape({2}));
  RUNNEL_EXPECT_OK(Read(kFirstShard, "rows"));
  RUNNEL_EXPECT_ERROR(reader.Read("bais"), "model.ckpt", "did you mean \"bias\"");
}

TEST_F(OlderFormats, ReadsEitherFormatWithSnappy) {
  const size_t plain = Get(kFirstShard).size();
  Rewrite(kFirstShard, BlockCompression::kSnappy);
  EXPECT_LT(Get(kFirstShard).size(), plain);
  ExpectEachType();

  const std::string name(1000, 'a');
  RUNNEL_ASSERT_OK(WriteCheckpoint("new", {{name, Tensor(3.f)}}));
  Rewrite("new.index", BlockCompression::kSnappy);
  EXPECT_LT(Get("new.index").size(), name.size());
  ExpectEqual(Read("new", name), Tensor(3.f));
}

TEST_F(OlderFormats, NamesWhatIsMissingOrDamaged) {
  std::string bytes = Get(kFirstShard);
  bytes[bytes.size() / 2] ^= 1;
  Put(kFirstShard, bytes);
  RUNNEL_EXPECT_ERROR(Read("model.ckpt", "rows"), "DATA_LOSS", kFirstShard, "checksum");
  Put(kFirstShard, "version https://git-lfs.github.com/spec/v1\n");
  RUNNEL_EXPECT_ERROR(Read("model.ckpt", "rows"), kFirstShard, "Git LFS");
  fs::remove(kFirstShard);
  RUNNEL_EXPECT_ERROR(Read("model.ckpt", "rows"), "NOT_FOUND", kFirstShard);
}

TEST_F(OlderFormats, RefusesSizesThatTheFileDoesNotHold) {
  Rewrite(kFirstShard, BlockCompression::kNone, [](SavedTensorSlices& row) {
    if (row.has_data()) row.mutable_data()->mutable_data()->clear_double_val();
  });
  RUNNEL_EXPECT_ERROR(Read("model.ckpt", "float64"), "3 elements, but 0 are stored");
  Rewrite(kFirstShard, BlockCompression::kNone, [](SavedTensorSlices& row) {
    if (!row.has_meta()) return;
    row.mutable_meta()->mutable_tensor(0)->mutable_shape()->mutable_dim(0)->set_size(1 << 30);
  });
  RUNNEL_EXPECT_ERROR(Read("model.ckpt", "bias"), "more tensors than it can hold");
}

TEST(SortedTable, RefusesACompressedBlockThatClaimsAHugeSize) {
  std::string table =
      internal::BuildTable({{"key", std::string(1000, 'x')}}, BlockCompression::kSnappy);
  const auto checksum_of = [&](size_t size) {
    const uint32_t crc = internal::MaskedCrc32c(table.substr(0, size));
    return std::string(reinterpret_cast<const char*>(&crc), sizeof(crc));
  };
  size_t end = 1;  // Of the first block, which its checksum follows.
  while (table.substr(end, 4) != checksum_of(end)) ++end;
  table.replace(0, 5, "\xff\xff\xff\xff\x0f");
  table.replace(end, 4, checksum_of(end));
  const auto ignore = [](absl::string_view, absl::string_view) { return absl::OkStatus(); };
  RUNNEL_EXPECT_ERROR(internal::ForEachRow(table, ignore), "a compressed block is malformed");
}

}  // namespace
}  // namespace runnel
