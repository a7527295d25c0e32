// Makes each large call of operator new fail in turn. No exception may leave the API.

#include <string>
#include <vector>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/control_flow.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/cc_api/inspection/drawing.h"
#include "runnel/cc_api/models/checkpoint.h"
#include "runnel/cc_api/models/model_export.h"
#include "runnel/cc_api/models/saved_model.h"
#include "runnel/cc_api/training/variables.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/io/graph_file.h"
#include "runnel/io/records/record_file.h"
#include "runnel/io/tensor_file.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/io/scratch_folder.h"
#include "tests/memory/failing_new.h"

namespace runnel::test {
namespace {

constexpr size_t kLargeBytes = 100'000;

class LargeAllocations : public InScratchFolder {
 protected:
  static void FailEach(absl::FunctionRef<absl::Status()> work) {
    int refusals = 0;
    for (Failure failure{0, kLargeBytes, true}; const auto status = WithFailure(failure, work);
         ++failure.which) {
      refusals += !status->ok();
    }
    EXPECT_GT(refusals, 0);
  }

  const std::string long_name = std::string(kLargeBytes, 'n');
  const Tensor long_text = Tensor(long_name);
};

TEST_F(LargeAllocations, FailTheScope) {
  FailEach([&] {
    const Scope root = Scope::NewRootScope();
    const auto branch = [&](const Scope& inner) {
      return AddOp(inner, "Add", {ops::Const(inner, long_text), long_text}).output(0);
    };
    Cond(root, true, branch, branch);
    return root.ToGraph(NewGraph().get());
  });
}

TEST_F(LargeAllocations, FailGradientsAndPictures) {
  const Scope root = Scope::NewRootScope();
  const Output x = ops::Const(root, 1.f);
  const Output y = AddOp(root.WithOpName(long_name), "Neg", {x}).output(0);
  FailEach([&] { return GraphToDot(*root.graph()).status(); });
  OutputList gradients;
  const auto differentiate = [&] { return AddSymbolicGradients(root, {y}, {x}, &gradients); };
  RUNNEL_EXPECT_ERROR(WithFailure({0, kLargeBytes}, differentiate).value(), "RESOURCE_EXHAUSTED");
}

TEST_F(LargeAllocations, FailSavingAndLoading) {
  const Scope root = Scope::NewRootScope();
  const ResourceVariable text(root, long_text);
  const ClientSession session(root);
  RUNNEL_ASSERT_OK(session.Run({}, {}, {InitializeVariables(root)}, nullptr));
  const std::vector<ExportedSignature> signatures = {{.outputs = {{long_name, text}}}};
  FailEach([&] { return SaveCheckpoint(session, "c"); });
  FailEach([&] { return RestoreCheckpoint(session, "c"); });
  FailEach([&] { return ExportFrozenGraph(session, "frozen.pb", signatures[0]); });
  FailEach([&] { return ExportSavedModel(session, "m", signatures); });
  FailEach([&] { return LoadSavedModel("m").status(); });
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto model, LoadSavedModel("m"));
  FailEach([&] { return model.Run({}).status(); });
  FailEach([&] { return model.Prepare().status(); });
  FailEach([&] { return model.Freeze().status(); });
}

TEST_F(LargeAllocations, FailReadingAndWritingFiles) {
  GraphDef graph;
  graph.add_node()->set_name(long_name);
  for (const char* path : {"graph.pb", "graph.pbtxt"}) {
    FailEach([&] { return WriteGraph(path, graph); });
    GraphDef read;
    FailEach([&] { return ReadGraph(path, &read); });
  }
  for (const char* path : {"text.npy", "text.pb", "text.pbtxt"}) {
    FailEach([&] { return WriteTensor(path, long_text); });
    FailEach([&] { return ReadTensor(path).status(); });
  }
  const std::vector<CheckpointTensor> tensors = {{long_name, long_text}};
  FailEach([&] { return WriteCheckpoint("c", tensors); });
  FailEach([&]() -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open("c"));
    return reader.Read(long_name).status();
  });
  FailEach([&]() -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(RecordWriter writer, RecordWriter::Open("records.gz"));
    RUNNEL_RETURN_IF_ERROR(writer.Write(graph));
    return writer.Close();
  });
  FailEach([&]() -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open("records.gz"));
    std::string record;
    EXPECT_TRUE(!reader.Next(&record) || record.size() == graph.ByteSizeLong());
    return reader.status();
  });
}

}  // namespace
}  // namespace runnel::test
