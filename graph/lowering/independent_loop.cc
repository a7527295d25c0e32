#include "runnel/graph/lowering/independent_loop.h"

#include <algorithm>

#include "runnel/graph/lowering/sketch.h"

namespace runnel::internal {
namespace {

// Running in stages takes more stack for each level of nesting.
constexpr int kMaxHeight = 3;

enum class Part {
  kFeed,
  kGlue,  // Costs nothing, so each stage that needs it has a copy.
  kRead,
  kWork,
  kWrite,
};

Part PartOf(const Node& node, const Subgraph& body) {
  const std::string& op = node.type_string();
  if (node.id() < std::ssize(body.feeds)) return Part::kFeed;
  if (op == "Const" || op == "Identity" || op == "NoOp" || &node == body.results)
    return Part::kGlue;
  if (op == "TensorArrayReadV3") return Part::kRead;
  const bool writes =
      op == "TensorArrayWriteV3" || op == "TensorListSetItem" || op == "TensorListPushBack";
  return writes ? Part::kWrite : Part::kWork;
}

// Even reading a tensor array changes it.
bool IsPure(const Node* node) {
  if (node->schema().traits.has_effect() || node->type_string().starts_with("TensorArray")) {
    return false;
  }
  const Region* region = SpecOf(*node).region.get();
  return !region || std::ranges::all_of(region->bodies, [](const auto& body) {
    return std::ranges::all_of(body->graph->nodes(), IsPure);
  });
}

// What `next` adds to `variable`, if that is a constant integer.
std::optional<int64_t> StepOf(const Node& next, const Node& variable,
                              const IdentityChains& chains) {
  const bool subtracts = next.type_string() == "Sub";
  if (!subtracts && next.type_string() != "Add" && next.type_string() != "AddV2") return {};
  const int other = chains.Skip(next.input(0)).node == &variable ? 1 : 0;
  const Node& constant = *chains.Skip(next.input(other)).node;
  if (chains.Skip(next.input(1 - other)).node != &variable || !constant.IsConstant()) return {};
  const Tensor& value = constant.attrs()["value"].TensorValue();
  if (value.dims() != 0 || (subtracts && other == 0)) return {};
  if (value.dtype() != DT_INT32 && value.dtype() != DT_INT64) return {};
  const uint64_t step =
      value.dtype() == DT_INT32 ? value.scalar<int32_t>()() : value.scalar<int64_t>()();
  return static_cast<int64_t>(subtracts ? -step : step);
}

class Splitter {
 public:
  explicit Splitter(const Region& loop)
      : loop_(loop), body_(*loop.bodies[1]), chains_(body_), is_step_(body_.graph->num_nodes()) {
    for (Node* feed : body_.feeds) Number({feed, 0});
  }

  std::optional<IndependentLoop> Run() && {
    if (!SortVariables() || !SortNodes() || !ConditionIsIndependent()) return std::nullopt;
    // From the last stage to the first, since each tells what the one before must give.
    std::optional<ExtractedBody> write = Extract(Part::kWrite, collected_, writes_);
    if (!write) return std::nullopt;
    Endpoints worked;
    for (const Endpoint& value : write->captures) {
      if (part(value) == Part::kWork) worked.push_back(value);
    }
    if (worked.empty()) return std::nullopt;
    const bool is_split = Finish(Extract(Part::kRead, reads_, {}), reads_, split_.read) &&
                          Finish(Extract(Part::kWork, worked, awaited_), worked, split_.work) &&
                          !SeesCollector(split_.read) && !SeesCollector(split_.work);
    if (!is_split || !Finish(std::move(write), {}, split_.write)) return std::nullopt;
    return std::move(split_);
  }

 private:
  Part part(const Endpoint& value) const { return PartOf(*value.node, body_); }

  void Number(const Endpoint& value) { numbers_.emplace(value, std::ssize(numbers_)); }

  bool SortVariables() {
    for (int i = 0; i < std::ssize(loop_.carried); ++i) {
      const int feed = loop_.carried[i];
      const Endpoint next = chains_.Skip(body_.results->input(i));
      if (const std::optional<int64_t> step = StepOf(*next.node, *body_.feeds[feed], chains_)) {
        split_.counters.push_back({feed, *step});
        is_step_[next.node->id()] = true;
      } else if (part(next) == Part::kWrite) {
        split_.collectors.push_back(feed);
        collected_.push_back(next);
      } else {
        return false;
      }
    }
    return true;
  }

  bool SortNodes() {
    for (Node* node : body_.graph->nodes()) {
      const Part own = part({node, 0});
      if (own == Part::kWork && !IsPure(node)) return false;
      if (own == Part::kRead) {
        if (!AddArray(*node, split_.read_arrays)) return false;
        reads_.push_back({node, 0});
      } else if (own == Part::kWrite) {
        if (!AddsElement(*node)) return false;
        writes_.push_back(node);
      }
      for (Node* input : node->control_inputs()) {
        const Endpoint source = chains_.Skip({input, 0});
        if (part(source) == Part::kWork && !is_step_[source.node->id()]) {
          awaited_.push_back(source.node);
        }
      }
    }
    return true;
  }

  // Whether the write leaves the earlier iterations' elements in place. Working ahead then holds no
  // memory that the loop would not come to hold anyway.
  bool AddsElement(const Node& write) {
    if (write.type_string() == "TensorArrayWriteV3") return AddArray(write, split_.written_arrays);
    if (!IsCollector(chains_.Skip(write.input(0)).node->id())) return false;
    const int index = chains_.Skip(write.input(1)).node->id();
    const auto is_index = [&](const auto& each) { return each.feed == index && each.step != 0; };
    return write.type_string() == "TensorListPushBack" ||
           std::ranges::any_of(split_.counters, is_index);
  }

  bool AddArray(const Node& user, std::vector<int>& arrays) const {
    const Endpoint handle = chains_.Skip(user.input(0));
    if (part(handle) != Part::kFeed) return false;
    if (std::ranges::count(arrays, handle.node->id()) == 0) arrays.push_back(handle.node->id());
    return true;
  }

  bool ConditionIsIndependent() const {
    const Subgraph& condition = *loop_.bodies[0];
    std::vector<bool> is_read(condition.feeds.size());
    MarkReadFeeds(condition, is_read);
    return std::ranges::all_of(condition.graph->nodes(), IsPure) &&
           std::ranges::none_of(split_.collectors, [&](int feed) -> bool { return is_read[feed]; });
  }

  bool IsCollector(int value) const { return std::ranges::count(split_.collectors, value) > 0; }
  bool SeesCollector(const IndependentLoop::Stage& stage) const {
    return std::ranges::any_of(stage.sources, [&](int value) { return IsCollector(value); });
  }

  // Control edges between stages are dropped. They order nothing but the stages' failures.
  std::optional<ExtractedBody> Extract(Part wanted, const Endpoints& fetches,
                                       const std::vector<Node*>& targets) const {
    absl::StatusOr<ExtractedBody> stage =
        ExtractBody(*body_.graph, {}, fetches, targets, [&](const Node& node) {
          return PartOf(node, body_) == wanted || PartOf(node, body_) == Part::kGlue;
        });
    if (!stage.ok()) return std::nullopt;
    return *std::move(stage);
  }

  // Fails if the stage needs a value of a later one.
  bool Finish(std::optional<ExtractedBody> extracted, const Endpoints& results,
              IndependentLoop::Stage& stage) {
    if (!extracted) return false;
    for (const Endpoint& value : extracted->captures) {
      const auto found = numbers_.find(value);
      if (found == numbers_.end()) return false;
      stage.sources.push_back(found->second);
    }
    stage.body = std::make_shared<Subgraph>(std::move(extracted->body));
    for (const Endpoint& value : results) Number(value);
    return true;
  }

  const Region& loop_;
  const Subgraph& body_;
  const IdentityChains chains_;
  IndependentLoop split_;
  std::vector<bool> is_step_;       // By node id: whether it gives a counter's next value.
  HashMap<Endpoint, int> numbers_;  // Of the values that stages may take.
  Endpoints reads_;
  Endpoints collected_;
  std::vector<Node*> writes_;
  std::vector<Node*> awaited_;  // Work that a control edge needs.
};

}  // namespace

std::optional<IndependentLoop> AsIndependentLoop(const Region& loop) {
  // Lists of feeds are searched from end to end.
  constexpr size_t kMaxFeeds = 1024;
  if (loop.height > kMaxHeight || loop.bodies[1]->feeds.size() > kMaxFeeds) return std::nullopt;
  return Splitter(loop).Run();
}

}  // namespace runnel::internal
