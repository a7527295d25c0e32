#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "runnel/io/checkpoint/checkpoint_index.h"
#include "runnel/io/checkpoint/checkpoint_merge.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/io/checkpoint/tensor_slice.h"
#include "runnel/io/checkpoint/varint.h"
#include "runnel/io/crc32c.h"
#include "runnel/io/saved_model/saved_model_file.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;
using internal::Text;
using test::AsTensor;
using test::ExpectEqual;
using testing::ElementsAre;

constexpr char kShard[] = "c.data-00000-of-00001";

absl::StatusOr<Tensor> Read(const std::string& prefix, const std::string& name,
                            absl::string_view slice = "") {
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(prefix));
  return reader.Read(name, slice);
}

using Checkpoint = test::InScratchFolder;

TEST_F(Checkpoint, KeepsEveryTypeAndShape) {
  std::vector<CheckpointTensor> tensors = {
      {"long", AsTensor<std::string>({std::string(300'000, 'x'), "", std::string(1, '\0')})},
      {"large", test::RandomTensor(DT_FLOAT, {100'000}, 1)}};
  for (const DataType type : {DT_FLOAT, DT_HALF, DT_INT8, DT_INT64, DT_BOOL, DT_STRING}) {
    for (const TensorShape& shape : {TensorShape(), TensorShape{3, 5}, TensorShape{0, 1 << 30}}) {
      tensors.push_back({Text(type, shape), test::RandomTensor(type, shape, 2, 0, 2)});
    }
  }
  RUNNEL_ASSERT_OK(WriteCheckpoint("new/folder/c", tensors));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::Open("new/folder/c"));
  EXPECT_EQ(reader.Names().size(), tensors.size());
  for (const CheckpointTensor& tensor : tensors) {
    ExpectEqual(reader.Read(tensor.name), tensor.value, test::Tolerance::kNone);
  }
  RUNNEL_EXPECT_ERROR(reader.Read("larg"), "c.index", "did you mean \"large\"");
}

// The part of a 6 x 5 x 4 tensor whose elements count up.
CheckpointTensor Block(DataType type, const Dims& start, const Dims& end) {
  std::vector<double> values;
  for (int64_t i = start[0]; i < end[0]; ++i) {
    for (int64_t j = start[1]; j < end[1]; ++j) {
      for (int64_t k = start[2]; k < end[2]; ++k) values.push_back((i * 5 + j) * 4 + k);
    }
  }
  const Dims size = {end[0] - start[0], end[1] - start[1], end[2] - start[2]};
  return {"v", test::TensorOf(type, size, values),
          Text("6 5 4 ", start[0], ",", size[0], ":", start[1], ",", size[1], ":", start[2], ",",
               size[2])};
}

TEST_F(Checkpoint, GivesAnySliceOfATensorThatWasSavedInOthers) {
  std::mt19937 random(1);
  for (const DataType type : {DT_INT16, DT_STRING}) {
    RUNNEL_ASSERT_OK(WriteCheckpoint(
        "c", {Block(type, {0, 0, 0}, {2, 5, 4}), Block(type, {2, 0, 0}, {6, 3, 4}),
              Block(type, {2, 3, 0}, {6, 5, 1}), Block(type, {2, 3, 1}, {6, 5, 4})}));
    ExpectEqual(Read("c", "v"), test::IotaTensor(type, {6, 5, 4}));
    for (int trial = 0; trial < 100; ++trial) {
      Dims start, end;
      for (const int size : {6, 5, 4}) {
        start.push_back(random() % size);
        end.push_back(start.back() + random() % (size - start.back() + 1));
      }
      const CheckpointTensor wanted = Block(type, start, end);
      ExpectEqual(Read("c", "v", wanted.slice), wanted.value);
    }
  }
  EXPECT_THAT(CheckpointReader::Open("c")->Names(), ElementsAre("v"));
}

TEST_F(Checkpoint, RefusesSlicesThatDoNotFit) {
  const Tensor two = AsTensor<float>({1, 2});
  RUNNEL_ASSERT_OK(WriteCheckpoint("c", {{"v", two, "4 0,2"}}));
  RUNNEL_EXPECT_ERROR(Read("c", "v"), "lack 2");
  RUNNEL_EXPECT_ERROR(Read("c", "v", "5 0,2"), "[4]", "[5]");
  for (const char* spec : {"4", "4 1", "4 1,x", "4 0,-2", "4 3,2", "4 -:-", "-4 -"}) {
    RUNNEL_EXPECT_ERROR(Read("c", "v", spec), "slice");
  }
  RUNNEL_ASSERT_OK(WriteCheckpoint("c", {{"v", two, "4 0,2"}, {"v", two, "4 1,2"}}));
  RUNNEL_EXPECT_ERROR(Read("c", "v"), "overlap");
  RUNNEL_EXPECT_ERROR(WriteCheckpoint("c", {{"v", two, "4 0,3"}}), "[3]", "[2]");
  RUNNEL_EXPECT_ERROR(WriteCheckpoint("c", {{"v", two}, {"v", two}}), "two tensors", "\"v\"");
  RUNNEL_EXPECT_ERROR(WriteCheckpoint("c/", {{"v", two}}), "must end in a name");
}

TEST_F(Checkpoint, MergesShards) {
  const auto at = [](const char* prefix) {
    return internal::CheckpointPlace::Open(prefix, internal::Folder::Missing::kFails).value();
  };
  RUNNEL_ASSERT_OK(WriteCheckpoint("a", {{"x", Tensor(1)}}));
  RUNNEL_ASSERT_OK(WriteCheckpoint("b", {{"y", Tensor(2)}}));
  RUNNEL_EXPECT_ERROR(internal::MergeCheckpoints({{at("a")}, {at("b")}}, at("./a")), "itself");
  RUNNEL_ASSERT_OK(internal::MergeCheckpoints({{at("a")}, {at("b")}}, at("c")));
  EXPECT_THAT(Listing(), ElementsAre("c.data-00000-of-00002", "c.data-00001-of-00002", "c.index"));
  ExpectEqual(Read("c", "y"), Tensor(2));
  fs::remove("c.data-00001-of-00002");
  RUNNEL_EXPECT_ERROR(Read("c", "x"), "NOT_FOUND", "c.data-00001-of-00002");
}

TEST_F(Checkpoint, NamesTheFileInWhichAnyByteIsDamaged) {
  const std::vector<CheckpointTensor> tensors = {{"numbers", AsTensor<float>({1, 2, 3})},
                                                 {"words", AsTensor<std::string>({"ab", "c"})}};
  RUNNEL_ASSERT_OK(WriteCheckpoint("c", tensors));
  for (const std::string file : {"c.index", kShard}) {
    const std::string whole = Get(file);
    for (size_t at = 0; at < whole.size(); ++at) {
      std::string changed = whole;
      changed[at] ^= 0x81;
      for (const std::string& bytes : {changed, whole.substr(0, at)}) {
        Put(file, bytes);
        absl::Status status;
        for (const CheckpointTensor& tensor : tensors) {
          const absl::StatusOr<Tensor> value = Read("c", tensor.name);
          value.ok() ? ExpectEqual(value, tensor.value) : status.Update(value.status());
        }
        // Some of the index is padding.
        if (file != kShard && status.ok()) continue;
        RUNNEL_EXPECT_ERROR(status, file) << at;
      }
    }
    Put(file, "version https://git-lfs.github.com/spec/v1\n");
    RUNNEL_EXPECT_ERROR(Read("c", "numbers"), file, "Git LFS");
    Put(file, whole);
  }
}

TEST_F(Checkpoint, AllocatesNothingForAnEntryThatLies) {
  RUNNEL_ASSERT_OK(WriteCheckpoint("c", {{"v", AsTensor<float>({1, 2})}}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(auto index, internal::CheckpointIndex::Read("c"));
  index.entries["v"].mutable_shape()->mutable_dim(0)->set_size(int64_t{1} << 50);
  for (const DataType type : {DT_FLOAT, DT_STRING}) {
    index.entries["v"].set_dtype(type);
    Put("c.index", index.Serialize().value());
    RUNNEL_EXPECT_ERROR(Read("c", "v"), "c.index", "size");
  }
}

TEST_F(Checkpoint, RefusesAnIndexThatUsesBytesTwice) {
  const Tensor two = AsTensor<float>({1, 2});
  RUNNEL_ASSERT_OK(WriteCheckpoint("c", {{"v", two, "4 0,2"}, {"w", two}}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(auto index, internal::CheckpointIndex::Read("c"));
  *index.entries["v"].add_slices() = index.entries["v"].slices(0);
  Put("c.index", index.Serialize().value());
  RUNNEL_EXPECT_ERROR(Read("c", "v"), "c.index", "overlap");
  index.entries["x"] = index.entries["w"];
  Put("c.index", index.Serialize().value());
  RUNNEL_EXPECT_ERROR(Read("c", "w"), kShard, "more tensors", "16 bytes");
}

std::string Varint(uint64_t number) {
  std::string bytes;
  internal::AppendVarint(number, bytes);
  return bytes;
}

std::string Word(uint32_t word) { return {reinterpret_cast<const char*>(&word), sizeof word}; }

std::string Entry(size_t shared, const std::string& key, const std::string& value = "") {
  return Varint(shared) + Varint(key.size()) + Varint(value.size()) + key + value;
}

std::string TableBlock(std::string entries, const std::vector<uint32_t>& restarts = {0}) {
  for (const uint32_t restart : restarts) entries += Word(restart);
  return entries + Word(restarts.size());
}

// A table with right checksums. It holds `block` twice, and its list names the two in turn.
std::string Table(const std::string& block, char compression = 0, int listed = 1) {
  const auto seal = [](const std::string& bytes) {
    return bytes + Word(internal::MaskedCrc32c(bytes));
  };
  const std::string sealed = seal(block + compression), data = sealed + sealed;
  std::string list;
  for (int i = 0; i < listed; ++i) {
    list += Entry(0, "z", Varint(i % 2 * sealed.size()) + Varint(block.size()));
  }
  list = TableBlock(list);
  std::string footer = Varint(0) + Varint(0) + Varint(data.size()) + Varint(list.size());
  footer.resize(40);
  return data + seal(list + '\0') + footer + Word(0x8b80fb57) + Word(0xdb477524);
}

class Index : public test::InScratchFolder {
 protected:
  static absl::Status Parse(const std::string& table) {
    Put("c.index", table);
    return internal::CheckpointIndex::Read("c").status();
  }

  const std::string header = Entry(0, "", "\x08\x01");  // One shard.
};

TEST_F(Index, RefusesMalformedBlocksWhoseChecksumsAreRight) {
  const std::string good = header + Entry(0, "a") + Entry(1, "b");
  RUNNEL_EXPECT_OK(Parse(Table(TableBlock(good, {0, 5}))));
  const std::string long_key = Varint(0) + Varint(UINT32_MAX) + Varint(1);
  const std::string long_value = Varint(0) + Varint(1) + Varint(UINT32_MAX);
  for (const std::string& block :
       {TableBlock(long_key), TableBlock(header + long_key), TableBlock(header + long_value),
        TableBlock(Entry(0, "", long_key), {3}), TableBlock(header + Entry(1, "a")),
        TableBlock(header + "\x80"), TableBlock(good, {}), TableBlock(good, {0, 6}),
        TableBlock(good, {0, 9}), TableBlock(good, {0, 1000}), good + Word(1 << 30),
        std::string("ab")}) {
    RUNNEL_EXPECT_ERROR(Parse(Table(block)), "DATA_LOSS", "c.index", "malformed");
  }
  RUNNEL_EXPECT_ERROR(Parse(Table(TableBlock(good), 1)), "c.index", "compressed block");
  RUNNEL_EXPECT_ERROR(Parse(Table(TableBlock(good), 2)), "c.index", "not with Snappy");
  RUNNEL_EXPECT_ERROR(Parse(Table(TableBlock(""), 0, 100)), "overlap");
}

TEST_F(Index, AllocatesNothingForABlockThatLies) {
  for (const uint64_t size : {uint64_t{1} << 40, UINT64_MAX - 4, UINT64_MAX}) {
    std::string table = Table(TableBlock(header));
    const std::string places = Varint(0) + Varint(0) + Varint(0) + Varint(size);
    table.replace(table.size() - 48, places.size(), places);
    RUNNEL_EXPECT_ERROR(Parse(table), "DATA_LOSS", "outside the file");
  }
}

TEST_F(Index, HasALimitOnItsEntries) {
  const std::string empty_rows(3 * ((1 << 21) + 1), '\0');
  RUNNEL_EXPECT_ERROR(Parse(Table(TableBlock(header + empty_rows))), "c.index", "limit of 2097152");
}

TEST_F(Index, HasLimitsOnItsSizeAndItsKeys) {
  constexpr size_t kPrefixBytes = 1 << 20;
  std::string entries = header + Entry(0, std::string(kPrefixBytes, 'a'));
  for (size_t i = 0; i < 260; ++i) entries += Entry(kPrefixBytes + i, "a");
  RUNNEL_EXPECT_ERROR(Parse(Table(TableBlock(entries))), "c.index", "names", "268435456");
  fs::resize_file("c.index", (256 << 20) + 1);  // Sparse.
  RUNNEL_EXPECT_ERROR(internal::CheckpointIndex::Read("c"), "268435457 bytes", "268435456");

  internal::CheckpointIndex index;
  index.entries[std::string((256 << 20) + 1, 'a')];
  RUNNEL_EXPECT_ERROR(index.Serialize(), "names", "268435456");
}

TEST_F(Checkpoint, AReaderOutlastsANewSave) {
  RUNNEL_ASSERT_OK(WriteCheckpoint("c", {{"v", Tensor(1)}}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::Open("c"));
  RUNNEL_ASSERT_OK(WriteCheckpoint("c", {{"v", Tensor(2)}}));
  ExpectEqual(reader.Read("v"), Tensor(1));
  ExpectEqual(Read("c", "v"), Tensor(2));
}

TEST_F(Checkpoint, AFullDiskLeavesTheOldOne) {
  RUNNEL_ASSERT_OK(WriteCheckpoint("c", {{"v", Tensor(1)}}));
  rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {1000, usual.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status status = WriteCheckpoint("c", {{"v", Tensor(DT_FLOAT, {1000})}});
  setrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, handler);
  RUNNEL_EXPECT_ERROR(status, "c: cannot write");
  ExpectEqual(Read("c", "v"), Tensor(1));
  EXPECT_THAT(Listing(), ElementsAre(kShard, "c.index"));
}

using ModelText = test::InScratchFolder;

TEST_F(ModelText, DeepNestingInAnAnyIsRefused) {
  const auto read = [](const std::string& outer, const std::string& repeated) {
    std::string text = "meta_graphs { meta_info_def { any_info { " + outer;
    for (int i = 0; i < 100'000; ++i) text += repeated;
    Put("saved_model.pbtxt", text);
    MetaGraphDef graph;
    return ReadMetaGraphDefFromSavedModel(".", {}, &graph);
  };
  const std::string any = "[type.googleapis.com/google.protobuf.Any]{";
  RUNNEL_EXPECT_ERROR(read("", any), "saved_model.pbtxt:1:");
  RUNNEL_EXPECT_ERROR(read("", "[type.googleapis.com/tensorflow.CollectionDef.AnyList]{value{"),
                      "too deep");
  for (const std::string& skipped :
       {any, std::string("a{"), std::string("a:[<"), std::string("[a.b]{")}) {
    RUNNEL_EXPECT_ERROR(read(any + "later{", skipped), "too deep") << skipped;
  }
}

TEST(TensorSlice, HasTensorFlowsKeys) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto slice, internal::TensorSlice::Parse("9000 2 8192,64:-"));
  EXPECT_EQ(slice.KeyFor("v"), std::string("\0v\0\1\1\2\xe0\x20\0\xc0\x40\x80\x7f", 13));
}

}  // namespace
}  // namespace runnel
