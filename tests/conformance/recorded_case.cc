#include "runnel/tests/conformance/recorded_case.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>

#include "google/protobuf/io/gzip_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "runnel/tensor/tensor_proto.h"

namespace runnel::conformance {
namespace {

// Absolute, since the cases run in a scratch folder.
const std::string& Folder() {
  static const auto* const folder =
      new std::string(std::filesystem::absolute("tests/conformance/recorded/"));
  return *folder;
}

template <typename Message>
Message ReadRecorded(const std::string& name) {
  const std::string path = Folder() + name + ".pb.gz";
  std::ifstream file(path, std::ios::binary);
  google::protobuf::io::IstreamInputStream packed(&file);
  google::protobuf::io::GzipInputStream unpacked(&packed);
  Message message;
  if (!file || !message.ParseFromZeroCopyStream(&unpacked) || unpacked.ZlibErrorCode() < 0) {
    throw std::runtime_error("cannot read " + path);
  }
  return message;
}

RecordedCase Decode(NameAttrList& proto) {
  auto& attr = *proto.mutable_attr();
  const auto strings = [&](const char* name) {
    return std::vector<std::string>(attr[name].list().s().begin(), attr[name].list().s().end());
  };
  const auto tensors = [&](const char* name) {
    std::vector<Tensor> values;
    for (const TensorProto& value : attr[name].list().tensor()) {
      values.push_back(TensorFromProto(value).value());
    }
    return values;
  };
  RecordedCase decoded{.name = proto.name(),
                       .feed_names = strings("feed_names"),
                       .feeds = tensors("feeds"),
                       .fetches = strings("fetches"),
                       .want = tensors("want"),
                       .mentions = strings("mentions"),
                       .slack = attr["slack"].f(),
                       .inits = strings("inits")};
  if (attr.count("want_again") > 0) decoded.want_again = tensors("want_again");
  for (const TensorShapeProto& shape : attr["shapes"].list().shape())
    decoded.shapes.emplace_back(shape);
  if (!decoded.graph.ParseFromString(attr["graph"].s())) {
    throw std::runtime_error("cannot parse the graph of " + proto.name());
  }
  return decoded;
}

std::vector<std::string> NamesIn(const std::string& subfolder) {
  std::vector<std::string> names;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::path(Folder()) / subfolder)) {
    if (!entry.is_directory()) names.push_back(entry.path().stem().stem());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

std::vector<std::string> FamilyNames() { return NamesIn(""); }

const std::vector<RecordedCase>& FamilyCases(const std::string& family) {
  static std::map<std::string, std::vector<RecordedCase>> families;
  std::vector<RecordedCase>& cases = families[family];
  if (!cases.empty()) return cases;
  auto list = ReadRecorded<AttrValue::ListValue>(family);
  for (NameAttrList& proto : *list.mutable_func()) cases.push_back(Decode(proto));
  if (cases.empty()) throw std::runtime_error("the family " + family + " has no cases");
  return cases;
}

OpList RecordedSignatures(const std::string& family) {
  return ReadRecorded<OpList>("signatures/" + family);
}

AttrValue::ListValue RecordedSweeps() {
  AttrValue::ListValue sweeps;
  for (const std::string& group : NamesIn("special_values")) {
    sweeps.MergeFrom(ReadRecorded<AttrValue::ListValue>("special_values/" + group));
  }
  return sweeps;
}

AttrValue::ListValue RecordedTfLiteFiles() {
  return ReadRecorded<AttrValue::ListValue>("tflite/files");
}

}  // namespace runnel::conformance
