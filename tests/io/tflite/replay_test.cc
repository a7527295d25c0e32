// Runs small .tflite files, and compares the results with those that TensorFlow Lite gave.
#include <set>

#include "gmock/gmock.h"
#include "runnel/executor/session.h"
#include "runnel/io/saved_model/saved_model_file.h"
#include "runnel/io/tflite/operators/rules.h"
#include "runnel/io/tflite/reader.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tensor/tensor_proto.h"
#include "runnel/testing/expect_status.h"
#include "runnel/tests/conformance/difference.h"
#include "runnel/tests/conformance/recorded_case.h"

namespace runnel::internal::tflite {
namespace {

const google::protobuf::RepeatedPtrField<NameAttrList>& Cases() {
  static const auto* const files = new AttrValue::ListValue(conformance::RecordedTfLiteFiles());
  return files->func();
}

std::string Difference(const Tensor& got, const Tensor& want, double within) {
  if (within == 0 || got.dtype() != want.dtype() || got.shape() != want.shape()) {
    return conformance::Difference(got, want, 1);
  }
  const auto ours = conformance::Numbers(got), theirs = conformance::Numbers(want);
  for (size_t i = 0; i < ours.size(); ++i) {
    if (std::abs(ours[i] - theirs[i]) <= within) continue;
    return Text("element ", i, " is ", ours[i].real(), ", want ", theirs[i].real());
  }
  return "";
}

// A case, with its feeds and fetches under their names in the graph.
class Replay {
 public:
  explicit Replay(const NameAttrList& recorded) : attrs_(recorded.attr()) {}

  absl::Status Load(Session& session, const TfLiteOptions& options = {}) {
    RUNNEL_ASSIGN_OR_RETURN(const TfLiteModel model,
                            ParseTfLite(attrs_.at("file").s(), GlobalOpRegistry(), options));
    for (const std::string& name : attrs_.at("feed_names").list().s()) {
      const TensorProto& value = attrs_.at("feeds").list().tensor(feeds_.size());
      feeds_.emplace_back(model.tensors.at(name).name, TensorFromProto(value).value());
    }
    for (const std::string& name : attrs_.at("fetches").list().s()) {
      fetches_.push_back(model.tensors.at(name).name);
    }
    RUNNEL_RETURN_IF_ERROR(session.Create(model.meta_graph.graph_def()));
    const std::vector<std::string> inits = InitOps(model.meta_graph);
    std::vector<Tensor> none;
    return inits.empty() ? absl::OkStatus() : session.Run({}, {}, inits, &none);
  }

  absl::Status Run(const Session& session, bool is_second = false) const {
    std::vector<Tensor> got;
    RUNNEL_RETURN_IF_ERROR(session.Run(feeds_, fetches_, {}, &got));
    const AttrValue& want = attrs_.at(is_second && changes() ? "want_again" : "want");
    for (int i = 0; i < std::ssize(got); ++i) {
      const std::string difference = Difference(
          got[i], TensorFromProto(want.list().tensor(i)).value(), attrs_.at("within").list().f(i));
      if (!difference.empty()) return InvalidArgument("output ", i, ": ", difference);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<GraphDef> Freeze(const Session& session) const {
    CallableOptions names{.fetches = fetches_};
    for (const auto& [name, value] : feeds_) names.feeds.push_back(name);
    return session.Freeze(names);
  }

  bool changes() const { return attrs_.count("want_again") > 0; }

 private:
  const google::protobuf::Map<std::string, AttrValue>& attrs_;
  Session::NamedTensors feeds_;
  std::vector<std::string> fetches_;
};

absl::Status RunTwice(const NameAttrList& recorded, bool optimize) {
  SessionOptions options;
  options.optimize = optimize;
  Session session(options);
  Replay replay(recorded);
  RUNNEL_RETURN_IF_ERROR(replay.Load(session));
  RUNNEL_RETURN_IF_ERROR(replay.Run(session));
  return replay.Run(session, true);
}

absl::Status RunFrozenTwice(const NameAttrList& recorded) {
  Session session, frozen;
  Replay replay(recorded);
  RUNNEL_RETURN_IF_ERROR(replay.Load(session, {.keeps_state = false}));
  RUNNEL_ASSIGN_OR_RETURN(const GraphDef graph, replay.Freeze(session));
  RUNNEL_RETURN_IF_ERROR(frozen.Create(graph));
  RUNNEL_RETURN_IF_ERROR(replay.Run(frozen));
  return replay.Run(frozen);
}

std::set<std::string> OperatorsOf(const NameAttrList& recorded) {
  const ModelFile file(recorded.attr().at("file").s());
  std::set<std::string> names;
  for (const auto* code : *file.model().operator_codes()) names.insert(OperatorName(*code));
  return names;
}

TEST(TfLiteReplay, GivesTensorFlowLitesAnswersOnTwoRuns) {
  for (const NameAttrList& recorded : Cases()) {
    RUNNEL_EXPECT_OK(RunTwice(recorded, true)) << recorded.name();
    RUNNEL_EXPECT_OK(RunTwice(recorded, false)) << recorded.name() << ", not optimised";
  }
}

TEST(TfLiteReplay, AFrozenGraphStartsEachRunFromTheZeroState) {
  for (const NameAttrList& recorded : Cases()) {
    if (OperatorsOf(recorded).contains("ASSIGN_VARIABLE")) continue;
    RUNNEL_EXPECT_OK(RunFrozenTwice(recorded)) << recorded.name();
  }
}

TEST(TfLiteReplay, EveryRuleHasACase) {
  std::set<std::string> tested;
  for (const NameAttrList& recorded : Cases()) tested.merge(OperatorsOf(recorded));
  for (const auto family : kFamilies) {
    for (const Rule& rule : family()) {
      const char* name =
          rule.code == Builtin::CUSTOM ? rule.custom_name : schema::EnumNameBuiltin(rule.code);
      EXPECT_TRUE(tested.contains(name)) << name;
    }
  }
}

}  // namespace
}  // namespace runnel::internal::tflite
