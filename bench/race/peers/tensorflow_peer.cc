// TensorFlow's C++ runtime behind the options of `runnel run` and `runnel bench`, through its
// fastest entry point, a prepared callable. `build N` times building a graph of N nodes.
// `serve` saves the start of a process for each of many commands: it reads one from each line of
// its input, with tabs between the words, and answers each with one line.

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tensorflow/cc/ops/const_op.h"
#include "tensorflow/cc/ops/math_ops.h"
#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/core/public/session.h"

namespace {

namespace tf = tensorflow;
using Clock = std::chrono::steady_clock;

struct Request {
  tf::SessionOptions options;
  tf::CallableOptions names;
  std::vector<tf::Tensor> feeds;
  std::vector<std::string> fetch_files;
  std::vector<std::string> inits;
  std::string signature = "serving_default";
  double seconds = 1;
};

void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(absl::StrReplaceAll(status.ToString(), {{"\n", " "}}));
}

double MicrosSince(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

std::string TimeBuilding(int nodes) {
  const auto start = Clock::now();
  const tf::Scope root = tf::Scope::NewRootScope();
  tf::Output sum = tf::ops::Const(root, 0.0f);
  for (int i = 0; i < nodes / 2; ++i) sum = tf::ops::Add(root, sum, tf::ops::Const(root, 1.0f));
  tf::GraphDef graph;
  Must(root.ToGraphDef(&graph));
  return absl::StrCat("{\"ns_per_node\": ", 1e3 * MicrosSince(start) / graph.node_size(), "}");
}

void ApplyOption(const std::string& flag, const std::string& value, Request& request) {
  const size_t equals = value.find('=');
  const std::string name = value.substr(0, equals), file = value.substr(equals + 1);
  tf::ConfigProto& config = request.options.config;
  if (flag == "--feed") {
    tf::TensorProto proto;
    Must(tf::ReadBinaryProto(tf::Env::Default(), file, &proto));
    if (!request.feeds.emplace_back().FromProto(proto)) Must(absl::InvalidArgumentError(file));
    request.names.add_feed(name);
  } else if (flag == "--fetch") {
    request.names.add_fetch(name);
    request.fetch_files.push_back(file);
  } else if (flag == "--init") {
    request.inits.push_back(value);
  } else if (flag == "--signature") {
    request.signature = value;
  } else if (flag == "--seconds") {
    request.seconds = std::stod(value);
  } else if (flag == "--threads") {
    config.set_intra_op_parallelism_threads(std::stoi(value));
    if (config.inter_op_parallelism_threads() == 0) {
      config.set_inter_op_parallelism_threads(std::stoi(value));
    }
  } else if (flag == "--inter-op") {  // -1 runs the nodes on the calling thread.
    config.set_inter_op_parallelism_threads(std::stoi(value));
  } else {
    Must(absl::InvalidArgumentError("unknown option " + flag));
  }
}

template <typename Call>
double MedianMicros(Call call, double seconds) {
  call();
  std::vector<double> times;
  for (const auto start = Clock::now(); times.empty() || MicrosSince(start) < seconds * 1e6;) {
    const auto before = Clock::now();
    call();
    times.push_back(MicrosSince(before));
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

std::unique_ptr<tf::Session> LoadGraph(const std::string& file, const Request& request) {
  tf::GraphDef graph;
  Must(file.ends_with(".pbtxt") ? tf::ReadTextProto(tf::Env::Default(), file, &graph)
                                : tf::ReadBinaryProto(tf::Env::Default(), file, &graph));
  for (tf::NodeDef& node : *graph.mutable_node()) node.clear_device();
  std::unique_ptr<tf::Session> session(tf::NewSession(request.options));
  Must(session->Create(std::move(graph)));
  return session;
}

// Also turns the signature's keys in `request` into the names of tensors.
std::unique_ptr<tf::Session> LoadFolder(const std::string& folder, Request& request) {
  tf::SavedModelBundle bundle;
  Must(tf::LoadSavedModel(request.options, {}, folder, {"serve"}, &bundle));
  const tf::SignatureDef& signature = bundle.GetSignatures().at(request.signature);
  for (std::string& name : *request.names.mutable_feed()) name = signature.inputs().at(name).name();
  for (std::string& name : *request.names.mutable_fetch()) {
    name = signature.outputs().at(name).name();
  }
  return std::move(bundle.session);
}

std::string Run(const std::string& model, Request& request, bool is_timed) {
  const auto start = Clock::now();
  const std::unique_ptr<tf::Session> session =
      std::filesystem::is_directory(model) ? LoadFolder(model, request) : LoadGraph(model, request);
  std::vector<std::pair<std::string, tf::Tensor>> feeds;
  for (const tf::Tensor& feed : request.feeds) {
    feeds.emplace_back(request.names.feed(feeds.size()), feed);
  }
  for (const std::string& node : request.inits) Must(session->Run(feeds, {}, {node}, nullptr));
  tf::Session::CallableHandle handle;
  Must(session->MakeCallable(request.names, &handle));
  std::vector<tf::Tensor> results;
  const auto call = [&] { Must(session->RunCallable(handle, request.feeds, &results, nullptr)); };
  call();
  const double load = MicrosSince(start);
  const double median = is_timed ? MedianMicros(call, request.seconds) : 0;
  for (size_t i = 0; i < results.size(); ++i) {
    if (request.fetch_files[i] == "/dev/null") continue;
    tf::TensorProto proto;
    if (results[i].dtype() == tf::DT_STRING) {
      results[i].AsProtoField(&proto);
    } else {
      results[i].AsProtoTensorContent(&proto);
    }
    Must(tf::WriteBinaryProto(tf::Env::Default(), request.fetch_files[i], proto));
  }
  return absl::StrCat("{\"median_us\": ", median, ", \"load_us\": ", load, "}");
}

// Prints a line of JSON, or the error to `errors`. Tells whether the command succeeded.
bool Obey(std::vector<std::string> words, std::ostream& errors) try {
  std::erase(words, "--json");
  if (words.empty() || words.size() % 2 != 0) {
    Must(
        absl::InvalidArgumentError("usage: run|bench MODEL [--OPTION VALUE]... | build N | serve"));
  }
  Request request;
  for (size_t i = 2; i < words.size(); i += 2) ApplyOption(words[i], words[i + 1], request);
  std::cout << (words[0] == "build" ? TimeBuilding(std::stoi(words[1]))
                                    : Run(words[1], request, words[0] == "bench"))
            << std::endl;
  return true;
} catch (const std::exception& error) {
  errors << error.what() << std::endl;
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  // TensorFlow's static destructors are no part of a run.
  if (words != std::vector<std::string>{"serve"}) std::_Exit(Obey(words, std::cerr) ? 0 : 1);
  // Otherwise what earlier commands left in the heap would decide whether each call of a later one
  // gives its memory back to the system, and faults it in again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  for (std::string line; std::getline(std::cin, line);) Obey(absl::StrSplit(line, '\t'), std::cout);
  std::_Exit(0);
}
