#include "gmock/gmock.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "runnel/io/records/example.h"
#include "runnel/io/records/record_file.h"
#include "runnel/io/tensor_file.h"
#include "runnel/proto/op_def.pb.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/cli/command_fixture.h"

namespace runnel {
namespace {

using test::AsTensor;
using test::Command, test::CommandOnSavedModel;
using test::Input, test::kScale, test::Op;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

google::protobuf::Struct ParseJson(const std::string& text) {
  google::protobuf::Struct object;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(text, &object).ok()) << text;
  return object;
}

TEST_F(Command, RunPrintsTheSinksWithAnyOptions) {
  for (const std::string options : {"", "--threads 1", "--threads 64", "--no-optimize",
                                    "--precision bfloat16", "--timeout 60", "--init w --init y"}) {
    EXPECT_EQ(Output("run " + options + " m.pbtxt --feed x=[[1,2]]"), "y: float[1,2] [[1, 20]]\n");
  }
}

TEST_F(Command, RecordsAreShownCountedAndFed) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(RecordWriter writer, RecordWriter::Open("a.tfrecord.gz"));
  RUNNEL_ASSERT_OK(writer.Write(MakeExample({{"word", "cat"}, {"label", {1, 2}}, {"x", 0.5f}})));
  RUNNEL_ASSERT_OK(writer.Write("plain"));
  RUNNEL_ASSERT_OK(writer.Close());
  EXPECT_EQ(Output("records a.tfrecord.gz"), R"(record 0: Example
  label: int64[2] [1, 2]
  word: bytes[1] ["cat"]
  x: float[1] [0.5]
record 1: "plain"
2 records
)");
  EXPECT_EQ(Output("records a.tfrecord.gz --head 0"), "2 records\n");
  EXPECT_THAT(Output(Echo("DT_STRING", "a.tfrecord.gz")),
              AllOf(HasSubstr("string[2]"), HasSubstr("\"plain\"")));

  Put("b.tfrecord", Get("a.tfrecord.gz"));
  EXPECT_THAT(Error("records b.tfrecord"), HasSubstr("looks compressed"));
  EXPECT_THAT(Error(Echo("DT_STRING", "b.tfrecord")), HasSubstr("looks compressed"));
  EXPECT_EQ(Output("records b.tfrecord --compression gzip --head 0"), "2 records\n");
  EXPECT_THAT(Error("records b.tfrecord --head -1", 2), HasSubstr("--head"));
}

TEST_F(Command, RunWritesSomeFetchesAndPrintsTheOthers) {
  EXPECT_EQ(Output("run m.pbtxt --feed x=[[1,2]] --fetch y=y.npy --fetch w --fetch y:0=y.pb"),
            "w: float[2] [1, 10]\n");
  test::ExpectEqual(ReadTensor("y.npy"), AsTensor<float>({1, 20}, {1, 2}));
  test::ExpectEqual(ReadTensor("y.pb"), AsTensor<float>({1, 20}, {1, 2}));
}

TEST_F(CommandOnSavedModel, RunTakesKeysAndTheSignaturesDefaults) {
  EXPECT_EQ(Output("run m/saved_model.pb --fetch prices --fetch ids" + feed_),
            "prices: float[2] [5, 0]\nids: int64[2] [-1, 2]\n");
  EXPECT_THAT(Output("run m --feed serving_default_scale=4" + feed_), HasSubstr("[10, 0]"));
  EXPECT_THAT(Output("bench m --seconds 0"), HasSubstr("median"));
  EXPECT_THAT(Error("run m"), HasSubstr("--feed words=VALUE"));
  EXPECT_THAT(Error("run m --fetch price"), HasSubstr("ids, labels, prices"));
  EXPECT_THAT(Error("run m --signature other"), HasSubstr("it has \"serving_default\""));
  EXPECT_THAT(Error("run m --tag gpu"), HasSubstr("it has {serve}"));
  EXPECT_THAT(Error("run m.pbtxt --signature other"), HasSubstr("is a GraphDef"));
}

TEST_F(CommandOnSavedModel, InspectShowsSignaturesAndWhatTheInitOpNeeds) {
  EXPECT_THAT(Output("inspect m"), AllOf(HasSubstr("serving_default\n    in  scale: float[]"),
                                         HasSubstr("InitializeTableFromTextFileV2")));
  const std::string json = Output("inspect m --json --fetch ids");
  EXPECT_THAT(json, HasSubstr(R"("outputs":[{"name":"ids","dtype":"int64","shape":[-1]}])"));
  EXPECT_TRUE(ParseJson(json).fields().contains("signatures"));
}

TEST_F(CommandOnSavedModel, ConvertAndFreezeKeepTheResults) {
  const std::string results = Output("run m" + feed_);
  Output("convert m m/saved_model.pbtxt");
  EXPECT_EQ(Output("run m/saved_model.pbtxt" + feed_), results);
  Output("freeze m frozen.pb");
  std::filesystem::remove_all("m");
  EXPECT_EQ(Output("run frozen.pb --feed scale=2" + feed_), results);
}

TEST_F(Command, AGraphReadsOnlyWhereItIsAllowed) {
  Put("r.pbtxt", Input("x", "DT_STRING") + "node { name: 'y' op: 'ReadFile' input: 'x' }");
  Put("note", "hello");
  const std::string run = R"(run r.pbtxt --feed 'x="note"')";
  EXPECT_THAT(Error(run), HasSubstr("--allow-read"));
  EXPECT_THAT(Output(run + " --allow-read ."), HasSubstr("hello"));
}

TEST_F(Command, AMemoryLimitRefusesARunThatNeedsMore) {
  // The sum of a column and a row of 1,024 floats takes 4 MiB.
  Put("m.pbtxt", Input("a", "DT_FLOAT") + Input("b", "DT_FLOAT") + Op("y", "AddV2", "'a', 'b'"));
  const std::string words =
      " m.pbtxt --feed a=random:1024x1 --feed b=random:1024 --fetch y=y.npy --memory-limit ";
  for (const std::string size : {"1572864", "1536k", "1.5MiB"}) {
    EXPECT_THAT(Error("run" + words + size), HasSubstr("memory limit is 1572864"));
  }
  EXPECT_THAT(Error("bench" + words + "1MB"), HasSubstr("memory limit is 1048576"));
  EXPECT_EQ(Output("run" + words + "2G"), "");
  for (const std::string size : {"0", "-1G", "1,5G", "2X", "G", "1e30"}) {
    EXPECT_THAT(Error("freeze m.pbtxt f.pb --memory-limit=" + size, 2),
                HasSubstr("such as 512M or 2G, got \"" + size));
  }
}

TEST_F(Command, NamesAndLiteralsMayComeFromAnyEditor) {
  Put("żółw 1.PBTXT", "\xef\xbb\xbf# Größe\r\n\t" + Input("größe", "DT_FLOAT") + "\r\n");
  RUNNEL_ASSERT_OK(WriteTensor("données.NPY", AsTensor<double>({1.5, 2})));
  for (const std::string value : {"données.NPY", "\xef\xbb\xbf[1.5,\t// First.\r\n2]\r\n"}) {
    EXPECT_EQ(Output("run 'żółw 1.PBTXT' --feed 'größe=" + value + "'"),
              "größe: float[2] [1.5, 2]\n");
  }
  EXPECT_THAT(Error(Echo("DT_FLOAT", "1,5")), HasSubstr("unexpected ','"));
}

TEST_F(Command, AFailedRunWritesNoFile) {
  Put("y.npy", "old");
  EXPECT_THAT(Error("run m.pbtxt --feed x=[[1,2]] --fetch y=y.npy --fetch w=absent/w.npy"),
              HasSubstr("absent/w.npy"));
  EXPECT_THAT(Error("run m.pbtxt --fetch w=w.npy --fetch y=y.npy"), HasSubstr("\"x\""));
  EXPECT_EQ(Get("y.npy"), "old");
  EXPECT_THAT(Listing(), testing::ElementsAre("err", "m.pbtxt", "out", "y.npy"));
}

TEST_F(Command, LiteralsTakeTheInputsType) {
  EXPECT_EQ(Output(Echo("DT_DOUBLE", "[1, 0.1]")), "x: double[2] [1, 0.1]\n");
  EXPECT_EQ(Output(Echo("DT_HALF", "-2.5")), "x: half[] -2.5\n");
  EXPECT_EQ(Output(Echo("DT_UINT64", "18446744073709551615")),
            "x: uint64[] 18446744073709551615\n");
  EXPECT_EQ(Output(Echo("DT_BOOL", "[true, 0]")), "x: bool[2] [true, false]\n");
  EXPECT_EQ(Output(Echo("DT_INT8", "[[], []]")), "x: int8[2,0] []\n");
  EXPECT_EQ(Output(Echo("DT_STRING", R"(["a=b", "c.npy"])")),
            "x: string[2] [\"a=b\", \"c.npy\"]\n");
  Put("note.npy", "any bytes");
  EXPECT_EQ(Output(Echo("DT_STRING", "@note.npy")), "x: string[] \"any bytes\"\n");
}

TEST_F(Command, LiteralsThatDoNotFitAreRefused) {
  EXPECT_THAT(Error(Echo("DT_UINT8", "[1, 256]")),
              AllOf(HasSubstr("feed \"x\""), HasSubstr("256")));
  EXPECT_THAT(Error(Echo("DT_INT32", "1.5")), HasSubstr("1.5"));
  EXPECT_THAT(Error(Echo("DT_FLOAT", "1e39")), HasSubstr("1e+39"));
  EXPECT_THAT(Error(Echo("DT_FLOAT", "[[1], [2, 3]]")), HasSubstr("1 and 2"));
  EXPECT_THAT(Error(Echo("DT_FLOAT", "[1, [2]]")), HasSubstr("mixed"));
  EXPECT_THAT(Error(Echo("DT_FLOAT", "null")), HasSubstr("null"));
  EXPECT_THAT(Error(Echo("DT_FLOAT", "data.csv")), HasSubstr("not a .npy file"));
  EXPECT_THAT(Error(Echo("DT_FLOAT", std::string(50'000, '[') + std::string(50'000, ']'))),
              HasSubstr("nested"));
}

TEST_F(Command, NumPyFilesAreConvertedAndTensorProtosAreNot) {
  RUNNEL_ASSERT_OK(WriteTensors({{"real.npy", Tensor(0.5)},
                                 {"real.pb", Tensor(0.5)},
                                 {"small.npy", Tensor(int64_t{7})},
                                 {"large.npy", Tensor(int64_t{1} << 32)}}));
  EXPECT_EQ(Output(Echo("DT_FLOAT", "real.npy")), "x: float[] 0.5\n");
  EXPECT_EQ(Output(Echo("DT_INT32", "small.npy")), "x: int32[] 7\n");
  EXPECT_THAT(Error(Echo("DT_INT32", "large.npy")), HasSubstr("4294967296"));
  EXPECT_THAT(Error(Echo("DT_FLOAT", "real.pb")), AllOf(HasSubstr("double"), HasSubstr("float")));
}

TEST_F(Command, RefusalsExitWith1AndSayWhy) {
  EXPECT_THAT(Error("run absent.pb"), HasSubstr("runnel: absent.pb: cannot open"));
  EXPECT_THAT(Error("run m.pbtxt --feed xx=1"), HasSubstr("did you mean \"x\"?"));
  EXPECT_THAT(Error("run m.pbtxt --fetch w --init y"), HasSubstr("\"x\""));
  EXPECT_THAT(Error("run m.pbtxt --feed x=[[1,2]] --timeout 0"), HasSubstr("deadline"));
  EXPECT_THAT(Error("run m.pbtxt --fetch w >/dev/full"), HasSubstr("standard output"));
  Put("empty.pb", "");
  EXPECT_THAT(Error("run empty.pb"), HasSubstr("no nodes"));
}

TEST_F(Command, WrongUsageExitsWith2) {
  for (const char* words :
       {"", "fly", "run", "run m.pbtxt --fast", "run m.pbtxt --feed x", "run m.pbtxt --fetch y=",
        "run m.pbtxt --fetch y w", "run m.pbtxt --threads 0", "run m.pbtxt --timeout nan",
        "bench m.pbtxt --seconds -1", "inspect m.pbtxt --fetch y=y.pb", "convert m.pbtxt"}) {
    EXPECT_THAT(Error(words, 2), HasSubstr("--help")) << words;
  }
}

TEST_F(Command, EveryCommandHasHelp) {
  for (const std::string name : {"run", "bench", "profile", "inspect", "convert", "ops"}) {
    EXPECT_THAT(Output("--help"), HasSubstr("  " + name + " "));
    EXPECT_THAT(Output(name + " --help"), HasSubstr("Usage: runnel " + name));
  }
}

TEST_F(Command, BenchInventsTheSameFeedsEachTime) {
  const auto times = ParseJson(Output("bench m.pbtxt --seconds 0.01 --json --fetch y=a.npy"));
  EXPECT_GT(times.fields().at("load_us").number_value(), 0);
  EXPECT_GT(times.fields().at("min_us").number_value(), 0);
  EXPECT_GE(times.fields().at("median_us").number_value(),
            times.fields().at("min_us").number_value());
  EXPECT_THAT(Output("bench m.pbtxt --seconds 0 --fetch y=b.npy"), HasSubstr("median "));
  EXPECT_EQ(ReadTensor("a.npy")->shape(), TensorShape({1, 2}));
  EXPECT_EQ(Get("a.npy"), Get("b.npy"));
  Put("m.pbtxt", Input("x", "DT_FLOAT"));
  EXPECT_THAT(Error("bench m.pbtxt"), HasSubstr("input \"x\": its rank is unknown"));
}

TEST_F(Command, ProfileListsNodesAndWritesATrace) {
  EXPECT_THAT(Output("profile m.pbtxt --no-optimize --trace t.json"),
              ContainsRegex("100.0% .* 1  y \\(Mul\\)"));
  EXPECT_GT(ParseJson(Get("t.json")).fields().at("traceEvents").list_value().values_size(), 2);
}

TEST_F(Command, InspectDescribesTheGraph) {
  EXPECT_EQ(Output("inspect m.pbtxt --json"),
            R"({"inputs":[{"name":"x","dtype":"float","shape":[-1,2]}],)"
            R"("outputs":[{"name":"y","dtype":"float","shape":[-1,2]}],)"
            R"("nodes":3,"weight_bytes":8,"ops":{"Const":1,"Mul":1,"Placeholder":1},)"
            R"("unsupported_ops":[],"problems":[],"signatures":{}})"
            "\n");
  EXPECT_THAT(Output("inspect m.pbtxt --fetch w"),
              AllOf(HasSubstr("Nodes: 1\n"), HasSubstr("w: float[2]\n")));
  EXPECT_THAT(Error("inspect m.pbtxt --fetch yy"), HasSubstr("did you mean \"y\"?"));
}

TEST_F(Command, InspectShowsEveryFaultAndAllThatIsSound) {
  Put("m.pbtxt", kScale + Op("q", "Unheard", "'x'") + Op("c", "Novel", "'q'") +
                     Op(R"(a\"\377)", "Neg", "'c'") + Op("lonely", "Mul", "'x'") +
                     Op("ping", "Neg", "'pong'") + Op("pong", "Neg", "'ping'"));
  EXPECT_THAT(
      Output("inspect m.pbtxt"),
      AllOf(HasSubstr("y: float[?,2]\n"), HasSubstr("Novel (node \"c\")\n  Unheard (node \"q\")"),
            HasSubstr("node \"lonely\" (Mul): "), HasSubstr("cycle")));
  const auto summary = ParseJson(Output("inspect m.pbtxt --json"));
  EXPECT_EQ(summary.fields().at("problems").list_value().values_size(), 2);
}

TEST_F(Command, ConvertKeepsAGraphOfUnknownOps) {
  const std::string text = "node {\n  name: \"a\"\n  op: \"Unheard\"\n  input: \"nowhere\"\n}\n";
  Put("a.pbtxt", text);
  EXPECT_EQ(Output("convert a.pbtxt b.pb"), "");
  EXPECT_EQ(Output("convert b.pb c.pbtxt"), "");
  EXPECT_EQ(Get("c.pbtxt"), text);
  EXPECT_EQ(Output("convert c.pbtxt /dev/stdout"), Get("b.pb"));
}

TEST_F(Command, OpsListsDescribesAndWrites) {
  EXPECT_THAT(Output("ops"), AllOf(HasSubstr("\nMatMul "), testing::Not(HasSubstr("\n_"))));
  EXPECT_THAT(Output("ops MatMul"),
              AllOf(HasSubstr("a: T\n"), HasSubstr("transpose_a: bool = false")));
  EXPECT_THAT(Error("ops matmul"), HasSubstr("did you mean \"MatMul\"?"));
  EXPECT_EQ(Output("ops --out ops.pb"), "");
  OpList list;
  ASSERT_TRUE(list.ParseFromString(Get("ops.pb")));
  EXPECT_EQ(list.op_size(), std::ranges::count(Output("ops"), '\n'));
}

}  // namespace
}  // namespace runnel
