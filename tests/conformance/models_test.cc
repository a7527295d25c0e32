// Replays whole models: those in models/, and those under the folder $RUNNEL_MODELS if it is set.
// model_zoo.py describes a model's folder.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "gtest/gtest.h"
#include "runnel/base/files/file.h"
#include "runnel/cc_api/models/saved_model.h"
#include "runnel/io/tensor_file.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/testing/expect_status.h"
#include "runnel/tests/conformance/difference.h"

namespace runnel::conformance {
namespace {

namespace fs = std::filesystem;
using internal::Text;

constexpr double kSlack = 10;  // Rounding adds up over a model's layers.

std::vector<std::string> ModelFolders() {
  std::vector<std::string> folders;
  for (const char* top :
       std::vector<const char*>{"tests/conformance/models", getenv("RUNNEL_MODELS")}) {
    if (!top) continue;
    for (const auto& entry : fs::directory_iterator(top)) {
      if (fs::exists(entry.path() / "case.json")) folders.push_back(entry.path());
    }
  }
  std::ranges::sort(folders);
  return folders;
}

class Model : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const fs::path folder = GetParam();
    google::protobuf::Struct json;
    const std::string text = ReadFile(folder / "case.json").value();
    ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(text, &json).ok());
    path_ = folder / json.fields().at("model").string_value();
    signature_ = json.fields().at("signature").string_value();
    for (const auto& name : json.fields().at("feeds").list_value().values()) {
      const Tensor value = ReadTensor(folder / Text("feed_", feeds_.size(), ".pb")).value();
      feeds_.emplace_back(name.string_value(), value);
      names_.feeds.push_back(name.string_value());
    }
    for (const auto& name : json.fields().at("fetches").list_value().values()) {
      want_.push_back(ReadTensor(folder / Text("want_", want_.size(), ".pb")).value());
      names_.fetches.push_back(name.string_value());
    }
  }

  absl::StatusOr<SavedModelBundleLite> Load(const SessionOptions& options) const {
    return LoadModel(path_, {.session = options});
  }

  void ExpectAnswers(const Session& session) const {
    std::vector<Tensor> got;
    RUNNEL_ASSERT_OK(session.Run(feeds_, names_.fetches, {}, &got));
    for (size_t i = 0; i < got.size(); ++i) ExpectAnswer(i, got[i]);
  }

  void ExpectAnswers(const SessionOptions& options) const {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const SavedModelBundleLite model, Load(options));
    if (signature_.empty()) return ExpectAnswers(*model.GetSession());
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto got, model.Run(feeds_, signature_));
    for (size_t i = 0; i < want_.size(); ++i) ExpectAnswer(i, got.at(names_.fetches[i]));
  }

  void ExpectAnswer(size_t i, const Tensor& got) const {
    EXPECT_EQ(Difference(got, want_[i], kSlack), "") << names_.fetches[i];
  }

  // As a recurrent model may, from one call to the next.
  bool CarriesState(const SavedModelBundleLite& model) const {
    const auto call = [&] { return model.Run(feeds_, signature_).value().at(names_.fetches[0]); };
    return !internal::SameBits(call(), call());
  }

  std::string path_;
  std::string signature_;  // Or a function. Empty for a GraphDef or a .meta file.
  CallableOptions names_;
  Session::NamedTensors feeds_;
  std::vector<Tensor> want_;
};

TEST_P(Model, MatchesTensorFlowWhenOptimised) { ExpectAnswers(SessionOptions()); }

TEST_P(Model, MatchesTensorFlowWhenPlain) { ExpectAnswers(SessionOptions{.optimize = false}); }

TEST_P(Model, MatchesTensorFlowWhenFrozen) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const SavedModelBundleLite model, Load({}));
  const absl::StatusOr<GraphDef> frozen =
      signature_.empty() ? model.GetSession()->Freeze(names_) : model.Freeze(signature_);
  if (!signature_.empty() && CarriesState(model)) {
    RUNNEL_EXPECT_ERROR(frozen, "cannot be frozen");
    return;
  }
  RUNNEL_ASSERT_OK(frozen);
  Session session;
  RUNNEL_ASSERT_OK(session.Create(*frozen));
  ExpectAnswers(session);
}

INSTANTIATE_TEST_SUITE_P(Whole, Model, testing::ValuesIn(ModelFolders()),
                         [](const auto& info) { return fs::path(info.param).filename().string(); });

}  // namespace
}  // namespace runnel::conformance
