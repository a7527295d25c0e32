#include <memory>
#include <string>
#include <vector>

#include "tensorflow/cc/client/client_session.h"
#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/core/platform/test.h"
#include "tensorflow/core/util/command_line_flags.h"

namespace tensorflow {
namespace {

using ::testing::ElementsAre;

TEST(Checks, EndTheProgramWithTheValues) {
  EXPECT_DEATH(CHECK_EQ(1 + 1, 3) << "sums", "1 \\+ 1 == 3 \\(2 vs. 3\\) sums");
  EXPECT_DEATH(CHECK_GT(-1, 1u), "-1 vs. 1");
  EXPECT_DEATH(CHECK(string("a").empty()), "Check failed");
  EXPECT_DEATH(TF_CHECK_OK(errors::NotFound("no ", 7)), "NOT_FOUND: no 7");
}

TEST(Logging, EvaluatesOnlyWhatItPrints) {
  int calls = 0;
  ::testing::internal::CaptureStderr();
  CHECK_EQ(++calls, 1) << ++calls;
  VLOG(99) << ++calls;
  for (int i = 0; i < 5; ++i) LOG_EVERY_N(ERROR, 3) << "step " << i;
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::MatchesRegex("E [^\n]*step 0\nE [^\n]*step 3\n"));
  EXPECT_EQ(calls, 1);
}

TEST(Strings, SplitAndJoin) {
  EXPECT_EQ(io::JoinPath("", "/a/", "/b", "", "c.pb"), "/a/b/c.pb");
  EXPECT_EQ(io::Dirname("/a"), "/");
  EXPECT_EQ(io::Extension("a.b/c"), "");
  EXPECT_THAT(str_util::Split("a,;b", ",;"), ElementsAre("a", "", "b"));
  EXPECT_THAT(str_util::Split("a,,b", ',', str_util::SkipEmpty()), ElementsAre("a", "b"));
  EXPECT_EQ(strings::StrCat(uint8{7}, " ", 0.1f, " ", TensorShape({2, 3})), "7 0.1 [2,3]");
}

TEST(FlagsTest, LeavesWhatItDoesNotKnow) {
  bool fast = false;
  int32 size = 0;
  const std::vector<Flag> flags = {Flag("fast", &fast, ""), Flag("size", &size, "")};
  std::vector<string> words = {"run", "--fast", "--sizes=1", "--size=2", "--", "--size=x"};
  std::vector<char*> argv;
  for (string& word : words) argv.push_back(word.data());
  int argc = 6;
  EXPECT_TRUE(Flags::Parse(&argc, argv.data(), flags));
  EXPECT_TRUE(fast);
  EXPECT_EQ(size, 2);
  EXPECT_THAT(std::vector<string>(argv.begin(), argv.begin() + argc),
              ElementsAre("run", "--sizes=1", "--", "--size=x"));
  argv[2] = argv[3];
  EXPECT_FALSE(Flags::Parse(&argc, argv.data(), flags));
  EXPECT_EQ(size, 2);
}

TEST(EnvTest, ReadsFilesAndRefusesBadOnes) {
  Env* env = Env::Default();
  const string folder = io::JoinPath(testing::TmpDir(), "env", "files");
  const string path = io::JoinPath(folder, "bad");
  TF_ASSERT_OK(env->RecursivelyCreateDir(folder));
  TF_ASSERT_OK(WriteStringToFile(env, path, "node {"));
  std::vector<string> names;
  TF_EXPECT_OK(env->GetChildren(folder, &names));
  EXPECT_THAT(names, ElementsAre("bad"));

  std::unique_ptr<RandomAccessFile> file;
  TF_ASSERT_OK(env->NewRandomAccessFile(path, &file));
  char scratch[8];
  StringPiece read;
  EXPECT_TRUE(errors::IsOutOfRange(file->Read(2, 8, &read, scratch)));
  EXPECT_EQ(read, "de {");

  GraphDef graph;
  EXPECT_TRUE(errors::IsDataLoss(ReadBinaryProto(env, path, &graph)));
  EXPECT_TRUE(errors::IsDataLoss(ReadTextProto(env, path, &graph)));
  string nested;
  for (int i = 0; i < 200000; ++i) nested += "a {";
  TF_ASSERT_OK(WriteStringToFile(env, path, nested));
  EXPECT_TRUE(errors::IsDataLoss(ReadTextProto(env, path, &graph)));
  nested = "meta_info_def { any_info {";
  for (int i = 0; i < 200000; ++i) nested += "[type.googleapis.com/google.protobuf.Any] {";
  TF_ASSERT_OK(WriteStringToFile(env, path, nested));
  MetaGraphDef model;
  EXPECT_TRUE(errors::IsDataLoss(ReadTextProto(env, path, &model)));
  TF_ASSERT_OK(WriteStringToFile(env, path, "\xef\xbb\xbfnode {}\r\n"));
  TF_EXPECT_OK(ReadTextProto(env, path, &graph));
  TF_ASSERT_OK(WriteStringToFile(env, path, "# A comment.\rnode {}\rnode {}\r"));
  TF_EXPECT_OK(ReadTextProto(env, path, &graph));
  EXPECT_EQ(graph.node_size(), 2);
  TF_EXPECT_OK(env->DeleteFile(path));
  EXPECT_EQ(env->FileExists(path).code(), error::NOT_FOUND);
}

TEST(Sessions, TakeOneVectorForFeedsAndResults) {
  GraphDef graph;
  ASSERT_TRUE(protobuf::TextFormat::ParseFromString(
      "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
      "node { name: 'y' op: 'Neg' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }",
      &graph));
  const std::unique_ptr<Session> session(NewSession(SessionOptions()));
  TF_ASSERT_OK(session->Create(graph));
  CallableOptions names;
  names.add_feed("x");
  names.add_fetch("y");
  Session::CallableHandle handle;
  TF_ASSERT_OK(session->MakeCallable(names, &handle));
  std::vector<Tensor> state = {Tensor(2.f)};
  TF_ASSERT_OK(session->RunCallable(handle, state, &state, nullptr));
  EXPECT_EQ(state[0].scalar<float>()(), -2.f);
}

TEST(Sessions, RefuseATargetAndAnUnknownHandle) {
  SessionOptions options;
  const std::unique_ptr<Session> session(NewSession(options));
  RUNNEL_EXPECT_ERROR(session->RunCallable(3, {}, nullptr, nullptr), "handle 3");
  options.target = "elsewhere";
  Session* remote = nullptr;
  RUNNEL_EXPECT_ERROR(NewSession(options, &remote), "elsewhere");
  SavedModelBundleLite bundle;
  RUNNEL_EXPECT_ERROR(LoadSavedModel(options, {}, "model", {}, &bundle), "elsewhere");
}

TEST(Sessions, EndARunAtItsTimeout) {
  const Scope root = Scope::NewRootScope();
  const auto always = [](const Scope&, const OutputList& in, Output* out) {
    *out = in[0];
    return OkStatus();
  };
  const auto same = [](const Scope&, const OutputList& in, OutputList* out) {
    *out = in;
    return OkStatus();
  };
  const Output start = runnel::AddOp(root, "Placeholder", {}, {{"dtype", DT_BOOL}}).output(0);
  OutputList results;
  TF_ASSERT_OK(ops::BuildWhileLoop(root, {start}, always, same, "endless", &results));
  SessionOptions options;
  options.config.set_operation_timeout_in_ms(20);
  EXPECT_EQ(ClientSession(root, options).Run({{start, true}}, results, nullptr).code(),
            error::DEADLINE_EXCEEDED);
}

TEST(ClientSessionTest, RunsAnOpByNameThroughACallable) {
  const Scope root = Scope::NewRootScope();
  Output negated;
  TF_ASSERT_OK(CreateOutputWithScope("Neg", {ops::Const(root, 2.f)}, root, &negated));
  const ClientSession session(root);
  CallableOptions names;
  names.add_fetch(negated.name());
  ClientSession::CallableHandle handle;
  TF_ASSERT_OK(session.MakeCallable(names, &handle));
  std::vector<Tensor> outputs;
  TF_ASSERT_OK(session.RunCallable(handle, {}, &outputs, nullptr));
  EXPECT_EQ(outputs[0].scalar<float>()(), -2);
  TF_ASSERT_OK(session.ReleaseCallable(handle));
  RUNNEL_EXPECT_ERROR(session.RunCallable(handle, {}, &outputs, nullptr), "released");

  RUNNEL_EXPECT_ERROR(session.MakeCallable(names, nullptr), "handle must not");
  RUNNEL_EXPECT_ERROR(CreateOutputWithScope("NoOp", {}, root, nullptr), "output must not");
  RUNNEL_EXPECT_ERROR(NodeBuilder("n", "NoOp").Finalize(nullptr, nullptr), "graph must not");
}

TEST(NodeBuilderTest, TakesTheScopesSettingsAndReportsMistakes) {
  const Scope root = Scope::NewRootScope();
  const Output x = ops::Const(root, {1, 2});
  auto builder = NodeBuilder("sum", "AddN").Input(ops::AsNodeOutList(root, {x, {3, 4}}));
  root.WithDevice("/cpu:0").WithControlDependencies(x).UpdateBuilder(&builder);
  Node* node = nullptr;
  TF_ASSERT_OK(builder.Finalize(root.graph(), &node));
  EXPECT_EQ(node->requested_device(), "/cpu:0");
  EXPECT_THAT(node->control_inputs(), ElementsAre(x.node()));
  int32 count = 0;
  TF_EXPECT_OK(GetNodeAttr(node->def(), "N", &count));
  EXPECT_EQ(count, 2);
  RUNNEL_EXPECT_ERROR(GetNodeAttr(node->def(), "M", &count), "\"sum\" has no attr \"M\"");

  Graph copy(OpRegistry::Global());
  TF_ASSERT_OK(root.ToGraph(&copy));
  EXPECT_EQ(copy.num_nodes(), 3);
  RUNNEL_EXPECT_ERROR(NodeBuilder("y", "Neg").Input(node, 1).Finalize(root.graph(), nullptr),
                      "does not exist");
  EXPECT_FALSE(NodeBuilder("y", "Neg").Input(node).Finalize(&copy, &node).ok());
  EXPECT_EQ(node, nullptr);
}

}  // namespace
}  // namespace tensorflow
