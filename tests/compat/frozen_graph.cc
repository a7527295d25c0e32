// Loads a frozen graph with TensorFlow's C++ API, and runs it.
#include <iostream>
#include <memory>
#include <vector>

#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/graph/default_device.h"
#include "tensorflow/core/lib/core/errors.h"
#include "tensorflow/core/lib/io/path.h"
#include "tensorflow/core/lib/strings/str_util.h"
#include "tensorflow/core/platform/env.h"
#include "tensorflow/core/platform/init_main.h"
#include "tensorflow/core/platform/logging.h"
#include "tensorflow/core/public/session.h"
#include "tensorflow/core/util/command_line_flags.h"

using tensorflow::Status;
using tensorflow::string;
using tensorflow::Tensor;

static Status LoadGraph(const string& path, std::unique_ptr<tensorflow::Session>* session) {
  tensorflow::GraphDef graph;
  TF_RETURN_IF_ERROR(ReadBinaryProto(tensorflow::Env::Default(), path, &graph));
  for (const tensorflow::NodeDef& node : graph.node()) {
    if (node.op() != "Placeholder") continue;
    tensorflow::DataType type;
    TF_RETURN_IF_ERROR(tensorflow::GetNodeAttr(node, "dtype", &type));
    std::cout << "input " << node.name() << ": " << tensorflow::DataTypeString(type) << "\n";
  }
  TF_RETURN_IF_ERROR(WriteTextProto(tensorflow::Env::Default(), path + "txt", graph));
  TF_RETURN_IF_ERROR(ReadTextProto(tensorflow::Env::Default(), path + "txt", &graph));
  tensorflow::graph::SetDefaultDevice("/cpu:0", &graph);

  tensorflow::SessionOptions options;
  options.config.set_allow_soft_placement(true);
  options.config.mutable_gpu_options()->set_allow_growth(true);
  session->reset(tensorflow::NewSession(options));
  return (*session)->Create(graph);
}

int main(int argc, char* argv[]) {
  string folder;
  float scale = 1;
  const std::vector<tensorflow::Flag> flags = {
      tensorflow::Flag("folder", &folder, "where frozen.pb is"),
      tensorflow::Flag("scale", &scale, "multiplies the input")};
  const bool parsed = tensorflow::Flags::Parse(&argc, argv, flags);
  tensorflow::port::InitMain(argv[0], &argc, &argv);
  if (!parsed || argc > 1) {
    LOG(ERROR) << tensorflow::Flags::Usage(argv[0], flags);
    return 2;
  }

  std::unique_ptr<tensorflow::Session> session;
  const Status absent = LoadGraph(tensorflow::io::JoinPath(folder, "absent.pb"), &session);
  std::cout << "absent: " << tensorflow::errors::IsNotFound(absent) << "\n";
  TF_CHECK_OK(LoadGraph(tensorflow::io::JoinPath(folder, "frozen.pb"), &session));

  Tensor x(tensorflow::DT_FLOAT, tensorflow::TensorShape({2, 2}));
  auto values = x.tensor<float, 2>();
  for (int i = 0; i < 4; ++i) values(i / 2, i % 2) = scale * i;
  std::vector<Tensor> outputs;
  TF_CHECK_OK(session->Run({{"x", x}}, {"y:0"}, {}, &outputs));
  std::cout << outputs[0].matrix<float>() << "\n";

  tensorflow::CallableOptions names;
  names.add_feed("x:0");
  names.add_fetch("y:0");
  tensorflow::Session::CallableHandle handle;
  TF_CHECK_OK(session->MakeCallable(names, &handle));
  TF_CHECK_OK(session->RunCallable(handle, {x}, &outputs, nullptr));
  TF_CHECK_OK(session->ReleaseCallable(handle));
  std::cout << tensorflow::strings::StrCat("last of ", outputs[0].NumElements(), ": ",
                                           outputs[0].flat<float>()(5), ", a third: ", 1.0 / 3,
                                           " or ", 1.f / 3, "\n");
  TF_CHECK_OK(session->Close());
}
