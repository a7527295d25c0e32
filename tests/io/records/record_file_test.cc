#include "runnel/io/records/record_file.h"

#include <sys/resource.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "runnel/io/crc32c.h"
#include "runnel/io/records/example.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Records = std::vector<std::string>;

class RecordFileTest : public InScratchFolder {
 protected:
  static void Write(const std::string& path, const Records& records) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(RecordWriter writer, RecordWriter::Open(path));
    for (const std::string& record : records) RUNNEL_ASSERT_OK(writer.Write(record));
    RUNNEL_ASSERT_OK(writer.Close());
  }

  // Leaves in `read_` the records that came before any error.
  absl::Status Read(const std::string& path, const RecordReaderOptions& options = {}) {
    read_.clear();
    RUNNEL_ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(path, options));
    for (std::string record; reader.Next(&record);) read_.push_back(record);
    return reader.status();
  }

  static std::string Noise(size_t size) {
    std::mt19937 random(size);
    std::string bytes(size, 0);
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  }

  Records read_;
};

constexpr const char* kNames[] = {"a.tfrecord", "a.tfrecord.gz", "a.tfrecord.zlib"};

TEST_F(RecordFileTest, WritesTensorFlowsBytes) {
  Write("a.tfrecord", {"abc"});
  EXPECT_EQ(
      Get("a.tfrecord"),
      std::string("\003\000\000\000\000\000\000\000\260\231\111\016\141\142\143\156\127\361\041",
                  19));
}

TEST_F(RecordFileTest, ReadsBackWhatItWrote) {
  for (const char* name : kNames) {
    for (const Records& records :
         {Records(), Records{""}, Records{"a", Noise(300'000), "", std::string(3'500'000, 'z')}}) {
      Write(name, records);
      RUNNEL_EXPECT_OK(Read(name));
      EXPECT_TRUE(read_ == records) << name;
    }
  }
}

TEST_F(RecordFileTest, ReadsFilesThatWereJoined) {
  for (const char* name : kNames) {
    Write(name, {"a", "b"});
    Put(name, Get(name) + Get(name));
    RUNNEL_EXPECT_OK(Read(name));
    EXPECT_THAT(read_, ElementsAre("a", "b", "a", "b"));
  }
}

TEST_F(RecordFileTest, DamageGivesTheRecordsBeforeItAndItsPlace) {
  Write("a.tfrecord", {"first", "second"});
  const std::string whole = Get("a.tfrecord");
  for (size_t at = 21; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 4;
    Put("a.tfrecord", flipped);
    RUNNEL_EXPECT_ERROR(Read("a.tfrecord"), "DATA_LOSS", "a.tfrecord: record 1 at offset 21",
                        "damaged");
    EXPECT_THAT(read_, ElementsAre("first"));
    if (at == 21) continue;
    Put("a.tfrecord", whole.substr(0, at));
    RUNNEL_EXPECT_ERROR(Read("a.tfrecord"), "record 1 at offset 21", "truncated");
    EXPECT_THAT(read_, ElementsAre("first"));
  }
}

TEST_F(RecordFileTest, CutCompressedFilesAreCalledTruncated) {
  for (const char* name : {kNames[1], kNames[2]}) {
    Write(name, {"first", Noise(200)});
    const std::string whole = Get(name);
    for (size_t size = 1; size < whole.size(); ++size) {
      Put(name, whole.substr(0, size));
      RUNNEL_EXPECT_ERROR(Read(name), name, "truncated");
      EXPECT_TRUE(size < 150 || !read_.empty()) << size;
    }
  }
}

TEST_F(RecordFileTest, SaysWhenTheCompressionIsAnother) {
  for (const char* name : kNames) Write(name, {"a"});
  RUNNEL_EXPECT_ERROR(Read(kNames[1], {Compression::kNone}), "looks compressed with gzip");
  RUNNEL_EXPECT_ERROR(Read(kNames[2], {Compression::kNone}), "looks compressed with zlib");
  RUNNEL_EXPECT_ERROR(Read(kNames[0], {Compression::kGzip}), "not compressed with gzip");
  RUNNEL_EXPECT_ERROR(Read(kNames[1], {Compression::kZlib}), "not compressed with zlib");
  Put("text", "label,width\n1,2\n");
  RUNNEL_EXPECT_ERROR(Read("text"), "not a TFRecord file");
}

TEST_F(RecordFileTest, ALengthThatResemblesGzipIsStillRead) {
  Write("a.tfrecord", {Noise(0x8b1f)});
  RUNNEL_EXPECT_OK(Read("a.tfrecord"));
}

TEST_F(RecordFileTest, RefusesARecordPastTheLimit) {
  std::string header("\0\0\0\0\0\1\0\0", 8);
  const uint32_t checksum = internal::MaskedCrc32c(header);
  for (int i = 0; i < 4; ++i) header += static_cast<char>(checksum >> (8 * i));
  Put("huge", header);
  RUNNEL_EXPECT_ERROR(Read("huge"), "claims 1099511627776 bytes", "limit is 268435456");
  RUNNEL_EXPECT_ERROR(Read("huge", {.max_record_bytes = ~uint64_t{0}}), "truncated after 0");
}

TEST_F(RecordFileTest, InflatesNoRecordPastTheLimit) {
  Write("a.gz", {"first", std::string(4 << 20, '\0')});
  RUNNEL_EXPECT_ERROR(Read("a.gz", {.max_record_bytes = 1 << 20}), "record 1", "claims 4194304");
}

TEST_F(RecordFileTest, AnOldFileStaysWholeUntilTheNewOneIs) {
  for (const char* name : kNames) {
    Write(name, {"old"});
    RUNNEL_ASSERT_OK_AND_ASSIGN(RecordWriter writer, RecordWriter::Open(name));
    RUNNEL_EXPECT_OK(writer.Write(Noise(100'000)));
    RUNNEL_EXPECT_OK(Read(name));
    EXPECT_THAT(read_, ElementsAre("old"));

    rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small = {1000, usual.rlim_max};
    const auto handler = signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    writer.Write(Noise(100'000)).IgnoreError();
    const absl::Status status = writer.Close();
    setrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, handler);
    RUNNEL_EXPECT_ERROR(status, name, "cannot write");
    RUNNEL_EXPECT_OK(Read(name));
    EXPECT_THAT(read_, ElementsAre("old"));
  }
  EXPECT_THAT(Listing(), testing::ElementsAreArray(kNames));
}

TEST_F(RecordFileTest, WithoutCloseTheRecordsReplaceNoFile) {
  const std::vector<std::vector<std::string>> series = {
      {"a", "a.unfinished", "a.unfinished-2"}, {"b.gz", "b.unfinished.gz", "b.unfinished-2.gz"}};
  for (const std::vector<std::string>& names : series) {
    for (const std::string& record : names) {
      RUNNEL_EXPECT_OK(RecordWriter::Open(names[0])->Write(record));
    }
    for (const std::string& name : names) {
      RUNNEL_EXPECT_OK(Read(name));
      EXPECT_THAT(read_, ElementsAre(name));
    }
  }
  RUNNEL_EXPECT_OK(RecordWriter::Open("a"));  // With no records there is nothing to keep.
  EXPECT_EQ(Listing().size(), 6);
}

TEST_F(RecordFileTest, NeitherAnExceptionNorAnAssignmentReplacesAFile) {
  Write("a", {"old"});
  EXPECT_ANY_THROW({
    RecordWriter writer = RecordWriter::Open("a").value();
    RUNNEL_EXPECT_OK(writer.Write("thrown"));
    throw 1;
  });
  RUNNEL_ASSERT_OK_AND_ASSIGN(RecordWriter writer, RecordWriter::Open("a"));
  RUNNEL_EXPECT_OK(writer.Write("assigned"));
  writer = RecordWriter::Open("b").value();
  for (const auto& [name, record] : {std::pair("a", "old"), std::pair("a.unfinished", "thrown"),
                                     std::pair("a.unfinished-2", "assigned")}) {
    RUNNEL_EXPECT_OK(Read(name));
    EXPECT_THAT(read_, ElementsAre(record));
  }
}

TEST_F(RecordFileTest, WithoutCloseRecordsThatMetAFullDiskDoNotPassForWhole) {
  rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {1000, usual.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status reported = RecordWriter::Open("a")->Write(Noise(300'000));
  const absl::Status unreported = RecordWriter::Open("b")->Write(Noise(2000));
  setrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, handler);
  RUNNEL_EXPECT_ERROR(reported, "a: cannot write");
  RUNNEL_EXPECT_OK(unreported);
  EXPECT_THAT(Listing(), ElementsAre("b.unfinished"));
}

TEST_F(RecordFileTest, TheFileDoesNotMoveWithTheCurrentFolder) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(RecordWriter writer, RecordWriter::Open("a"));
  std::filesystem::create_directory("inner");
  std::filesystem::current_path("inner");
  RUNNEL_EXPECT_OK(writer.Close());
  RUNNEL_EXPECT_OK(Read("../a"));
}

TEST_F(RecordFileTest, RefusesAnExampleThatCouldNotBeReadBack) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(RecordWriter writer, RecordWriter::Open("a"));
  RUNNEL_EXPECT_ERROR(writer.Write(MakeExample({{"caf\xe9", 1}})), "UTF-8", "caf\\xe9");
  RUNNEL_EXPECT_OK(writer.Write(MakeExample({{"caf\xc3\xa9", 1}})));
}

TEST_F(RecordFileTest, ReportsWhatTheSystemRefuses) {
  RUNNEL_EXPECT_ERROR(Read("absent"), "NOT_FOUND", "absent");
  RUNNEL_EXPECT_ERROR(Read("."), "directory");
  RUNNEL_EXPECT_ERROR(RecordWriter::Open("absent/a"), "absent/a: cannot write");
  RUNNEL_ASSERT_OK_AND_ASSIGN(RecordWriter full, RecordWriter::Open("/dev/full"));
  RUNNEL_EXPECT_OK(full.Write("buffered"));
  RUNNEL_EXPECT_ERROR(full.Close(), "No space");
  RUNNEL_ASSERT_OK_AND_ASSIGN(RecordWriter closed, RecordWriter::Open("a.gz"));
  RUNNEL_EXPECT_OK(closed.Close());
  RUNNEL_EXPECT_ERROR(closed.Write("late"), "closed");
}

TEST_F(RecordFileTest, CarriesExamples) {
  const std::string png("\x89PNG\0", 5);
  RUNNEL_ASSERT_OK_AND_ASSIGN(RecordWriter writer, RecordWriter::Open("a.gz"));
  RUNNEL_ASSERT_OK(
      writer.Write(MakeExample({{"image/encoded", png}, {"label", {1, 2}}, {"score", 0.5f}})));
  RUNNEL_ASSERT_OK(writer.Close());
  RUNNEL_ASSERT_OK(Read("a.gz"));
  Example example;
  ASSERT_TRUE(example.ParseFromString(read_.at(0)));
  EXPECT_EQ(*GetFeatureValue<std::string>(example, "image/encoded"), png);
  EXPECT_THAT(*GetFeatureValues<int64_t>(example, "label"), ElementsAre(1, 2));
  EXPECT_EQ(*GetFeatureValue<float>(example, "score"), 0.5f);
}

TEST(ExampleTest, TakesTheKindFromTheType) {
  const Example example = MakeExample({{"literal", "text"},
                                       {"literals", {"a", "b"}},
                                       {"view", std::string_view("v")},
                                       {"strings", std::vector<std::string>{"c"}},
                                       {"zero", 0},
                                       {"flags", std::vector<bool>{true, false}},
                                       {"doubles", std::array{0.25, 2.0}},
                                       {"empty", std::vector<float>()}});
  EXPECT_THAT(*GetFeatureValues<std::string>(example, "literal"), ElementsAre("text"));
  EXPECT_THAT(*GetFeatureValues<std::string>(example, "literals"), ElementsAre("a", "b"));
  EXPECT_THAT(*GetFeatureValues<std::string>(example, "view"), ElementsAre("v"));
  EXPECT_THAT(*GetFeatureValues<std::string>(example, "strings"), ElementsAre("c"));
  EXPECT_THAT(*GetFeatureValues<int64_t>(example, "zero"), ElementsAre(0));
  EXPECT_THAT(*GetFeatureValues<int64_t>(example, "flags"), ElementsAre(1, 0));
  EXPECT_THAT(*GetFeatureValues<float>(example, "doubles"), ElementsAre(0.25f, 2.f));
  EXPECT_THAT(*GetFeatureValues<float>(example, "empty"), IsEmpty());
  RUNNEL_EXPECT_ERROR(GetFeatureValues<int64_t>(example, "empty"), "float values, not int64");
}

TEST(ExampleTest, ErrorsNameTheFeature) {
  const Example example = MakeExample({{"label", {1, 2}}});
  RUNNEL_EXPECT_ERROR(GetFeatureValue<int64_t>(example, "label"), "\"label\" has 2 values");
  RUNNEL_EXPECT_ERROR(GetFeatureValues<float>(example, "score"), "NOT_FOUND", "\"score\"");
}

}  // namespace
}  // namespace runnel::test
