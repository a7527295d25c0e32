#include "runnel/io/graph_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "absl/strings/str_replace.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;
using File = test::InScratchFolder;
using GraphFile = test::InScratchFolder;

constexpr char kText[] = R"(node {
  name: "w"
  op: "Const"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 0.1 } } }
}
versions { producer: 27 }
)";

std::string Binary(const GraphDef& graph) {
  return SerializeGraph(graph, MessageFormat::kBinary).value();
}

// The binary form of `text`, or why it has none.
absl::StatusOr<std::string> FromText(absl::string_view text) {
  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(ParseGraph(text, MessageFormat::kText, &graph));
  return Binary(graph);
}

GraphDef Sample() {
  GraphDef graph;
  RUNNEL_EXPECT_OK(ParseGraph(kText, MessageFormat::kText, &graph));
  return graph;
}

TEST_F(File, AFailedWriteLeavesTheOldFileAndNothingElse) {
  Put("model.pb", "old");
  rlimit original;
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit small{100, original.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status status = WriteFile("model.pb", std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &original);
  std::signal(SIGXFSZ, handler);
  RUNNEL_EXPECT_ERROR(status, "model.pb: cannot write");
  EXPECT_EQ(Get("model.pb"), "old");
  EXPECT_EQ(Listing(), Names{"model.pb"});
}

TEST_F(File, WritingKeepsPermissionsAndLinks) {
  fs::create_directory("links");
  fs::create_symlink("../real", "links/link");
  Put("links/link", "first");
  fs::permissions("real", fs::perms(0640));
  Put("links/link", "second");
  EXPECT_TRUE(fs::is_symlink("links/link"));
  EXPECT_EQ(Get("real"), "second");
  EXPECT_EQ(fs::status("real").permissions(), fs::perms(0640));
}

TEST_F(File, AnOpenDescriptorIsWrittenInPlace) {
  Put("log", "before ");
  const int descriptor = open("log", O_WRONLY | O_APPEND);
  Put("/dev/fd/" + std::to_string(descriptor), "after");
  close(descriptor);
  EXPECT_EQ(Get("log"), "before after");
}

TEST_F(File, PipesAreWrittenAndRead) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  Put("/dev/fd/" + std::to_string(ends[1]), "through a pipe");
  close(ends[1]);
  EXPECT_EQ(Get("/dev/fd/" + std::to_string(ends[0])), "through a pipe");
  close(ends[0]);
}

TEST_F(File, ErrorsGiveThePathAndTheCause) {
  fs::create_directory("folder");
  fs::create_symlink("loop", "loop");
  RUNNEL_EXPECT_ERROR(ReadFile("absent"), "NOT_FOUND", "absent: cannot open");
  RUNNEL_EXPECT_ERROR(ReadFile("folder"), "folder: cannot read", "directory");
  RUNNEL_EXPECT_ERROR(WriteFile("folder", ""), "folder: cannot write", "directory");
  RUNNEL_EXPECT_ERROR(WriteFile("absent/file", ""), "absent/file: cannot write");
  RUNNEL_EXPECT_ERROR(WriteFile("loop", ""), "symbolic links");
  EXPECT_EQ(Listing(), (Names{"folder", "loop"}));
}

TEST_F(GraphFile, TheExtensionGivesTheFormatInAnyCase) {
  GraphDef original = Sample(), copy;
  (*original.mutable_node(0)->mutable_attr())["bytes"].set_s(std::string(200'000, '\xff'));
  for (const std::string name : {"a.pb", "a", "a.pbtxt", "a.PBTXT", "a.ProtoTxt"}) {
    RUNNEL_ASSERT_OK(WriteGraph(name, original));
    EXPECT_EQ(Get(name).starts_with("node {"), name.size() > 4) << name;
    RUNNEL_ASSERT_OK(ReadGraph(name, &copy));
    EXPECT_TRUE(Binary(copy) == Binary(original)) << name;
  }
}

TEST_F(GraphFile, EqualGraphsGiveEqualBytes) {
  GraphDef forward, backward;
  auto& first = *forward.add_node()->mutable_attr();
  auto& second = *backward.add_node()->mutable_attr();
  for (int i = 0; i < 50; ++i) {
    first[std::to_string(i)].set_i(i);
    second[std::to_string(49 - i)].set_i(49 - i);
  }
  for (const MessageFormat format : {MessageFormat::kBinary, MessageFormat::kText}) {
    EXPECT_EQ(SerializeGraph(forward, format), SerializeGraph(backward, format));
  }
}

TEST_F(GraphFile, TextReadsTheSameHoweverItWasSaved) {
  const std::string clean = kText;
  for (const std::string& text :
       {"\xef\xbb\xbf" + clean, absl::StrReplaceAll(clean, {{"\n", " # note\r"}}),
        absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
        absl::StrReplaceAll(clean, {{"\n", " # \xc5\xbc\xf3\r\n\n"}}),
        absl::StrReplaceAll(clean, {{"op:", "experimental_cost { bytes: [1, 2] } op:"}})}) {
    EXPECT_EQ(FromText(text).value(), Binary(Sample())) << text;
  }
}

TEST_F(GraphFile, TextErrorsGiveThePlaceAndLeaveTheGraphEmpty) {
  Put("a.pbtxt", "node { name: \"a\" }\nnode { name: 7 }");
  GraphDef graph = Sample();
  RUNNEL_EXPECT_ERROR(ReadGraph("a.pbtxt", &graph), "a.pbtxt:2:14: ", "string");
  EXPECT_EQ(graph.ByteSizeLong(), 0);
}

TEST_F(GraphFile, AMistypedFieldIsNotSkipped) {
  for (const char* typo : {"float_vals", "flaot_val", "floatval", "Float_Val"}) {
    RUNNEL_EXPECT_ERROR(FromText(absl::StrReplaceAll(kText, {{"float_val", typo}})),
                        ":5:", "did you mean \"float_val\"?");
  }
}

TEST_F(GraphFile, FilesOfAnotherKindAreNamedAsSuch) {
  GraphDef graph;
  const auto read = [&](const std::string& name, absl::string_view bytes) {
    Put(name, bytes);
    return ReadGraph(name, &graph);
  };
  RUNNEL_EXPECT_ERROR(read("a.pb", kText), "a.pb: ", "looks like text", ".pbtxt");
  RUNNEL_EXPECT_ERROR(read("a.pbtxt", Binary(Sample())), "a.pbtxt: ", "looks binary");
  RUNNEL_EXPECT_ERROR(read("a.pb", Binary(Sample()).substr(0, 30)), "cut short");
  RUNNEL_EXPECT_ERROR(read("a.pb", "\x08\x01"), "not a binary GraphDef");
  RUNNEL_EXPECT_ERROR(read("a.pb", "version https://git-lfs"), "Git LFS");
  RUNNEL_EXPECT_ERROR(read("a.prototxt", "layer { type: \"ReLU\" }"), "no field \"layer\"");
  RUNNEL_EXPECT_ERROR(read("a.pbtxt", "\xff\xfe#"), "UTF-16");
}

TEST_F(GraphFile, DeepNestingIsRefused) {
  std::string known = "node { experimental_type { ", unknown = "node { ";
  for (int i = 0; i < 100'000; ++i) {
    known += "args { ";
    unknown += "later { ";
  }
  RUNNEL_EXPECT_ERROR(FromText(known), "too deep");
  RUNNEL_EXPECT_ERROR(FromText(unknown), "too deep");
  RUNNEL_EXPECT_ERROR(FromText("later: " + std::string(1'000'000, '[')), "too deep");

  GraphDef graph;
  FullTypeDef* type = graph.add_node()->mutable_experimental_type();
  for (int i = 0; i < 200; ++i) type = type->add_args();
  RUNNEL_EXPECT_ERROR(ParseGraph(Binary(graph), MessageFormat::kBinary, &graph), "nested");
}

TEST_F(GraphFile, FilesPast2GBAreRefusedUnread) {
  GraphDef graph;
  for (const char* name : {"vast.pb", "vast.pbtxt"}) {
    Put(name, "");
    fs::resize_file(name, int64_t{3} << 30);  // Sparse.
    RUNNEL_EXPECT_ERROR(ReadGraph(name, &graph), "3221225472 bytes", "2147483647");
  }
}

TEST_F(GraphFile, NamesThatCouldNotBeReadBackAreNotWritten) {
  GraphDef graph;
  graph.add_node()->set_name("caf\xe9");
  RUNNEL_EXPECT_ERROR(WriteGraph("a.pb", graph), "a.pb: ", "UTF-8", "caf\\xe9");
  EXPECT_EQ(Listing(), Names{});
}

TEST_F(GraphFile, DamageIsReportedWithoutLogging) {
  std::mt19937 random(1);
  GraphDef graph;
  int refused = 0;
  testing::internal::CaptureStderr();
  for (const MessageFormat format : {MessageFormat::kBinary, MessageFormat::kText}) {
    for (int i = 0; i < 2000; ++i) {
      std::string bytes = SerializeGraph(Sample(), format).value();
      bytes[random() % bytes.size()] = static_cast<char>(random());
      refused += !ParseGraph(bytes, format, &graph).ok();
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(refused, 2000);
}

}  // namespace
}  // namespace runnel
