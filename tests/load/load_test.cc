// Many threads that do everything to one session at once. RUNNEL_SECONDS says for how long, and
// RUNNEL_SEED picks what each thread does.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "runnel/executor/session.h"
#include "runnel/io/graph_file.h"
#include "runnel/proto/graph.pb.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/load/service.h"
#include "runnel/tests/setting.h"

namespace runnel::test {
namespace {

using absl::StatusCode;
using internal::SameBits;
using internal::Text;
using Clock = RunOptions::Clock;
using Tally = std::map<std::string, int64_t>;

constexpr int kCallers = 16;
constexpr int kIterations = 2;
constexpr size_t kTightLimit = 1 << 20;

// A batch, and what one thread makes of it.
struct Example {
  Tensor x, chain, towers, recurrent;
};

struct Model {
  Model() {
    AllowThreads();
    RUNNEL_EXPECT_OK(BuildService().ToGraphDef(&graph));
    Session serial({.num_threads = 1});
    RUNNEL_EXPECT_OK(serial.Create(graph));
    for (const int64_t batch : {0, 1, 2, 7, 24, 50, 97, 160}) {
      Example& example = examples.emplace_back();
      example.x = RandomTensor(DT_FLOAT, {batch, kFeatures}, batch);
      const auto answer = [&](const char* fetch) {
        std::vector<Tensor> out;
        RUNNEL_EXPECT_OK(
            serial.Run({{"x", example.x}, {"n", Tensor(kIterations)}}, {fetch}, {}, &out));
        return out.at(0);
      };
      example = {example.x, answer("chain"), answer("towers"), answer("recurrent")};
    }
  }

  GraphDef graph;
  std::vector<Example> examples;
};

// A node called `name` that squares the feed "n".
GraphDef Square(const std::string& name) {
  GraphDef graph;
  RUNNEL_EXPECT_OK(ParseGraph(Text("node { name: '", name, "' op: 'Square' input: 'n' ",
                                   "attr { key: 'T' value { type: DT_INT32 } } }"),
                              MessageFormat::kText, &graph));
  return graph;
}

int32_t Scalar(const Tensor& tensor) { return tensor.scalar<int32_t>()(); }

// The value that all the elements should have.
int32_t Uniform(const Tensor& tensor) {
  const auto values = tensor.flat<int32_t>();
  EXPECT_EQ(std::count(values.begin(), values.end(), values(0)), tensor.NumElements());
  return values(0);
}

// What the callers share.
struct Server {
  Server(const Model& model, int threads)
      : model(model),
        session({.num_threads = threads}),
        tight({.num_threads = threads, .memory_limit = kTightLimit}) {
    RUNNEL_EXPECT_OK(session.Create(model.graph));
    RUNNEL_EXPECT_OK(tight.Create(model.graph));
    RUNNEL_EXPECT_OK(session.Run({}, {}, {"initialize"}, nullptr));
    towers = session.Prepare({{"x"}, {"towers"}}).value();
  }

  // One that CancelRuns will soon cancel.
  std::shared_ptr<Cancellation> NextCancellation() {
    const std::lock_guard lock(mutex);
    return cancellation;
  }
  void CancelRuns() {
    const std::lock_guard lock(mutex);
    std::exchange(cancellation, std::make_shared<Cancellation>())->Cancel();
  }

  const Model& model;
  Session session;
  Session tight;
  Callable towers;
  std::mutex mutex;
  std::shared_ptr<Cancellation> cancellation = std::make_shared<Cancellation>();
};

// One thread's requests. It shares no count with the others, which would hide races from
// ThreadSanitizer by ordering them.
class Caller {
 public:
  Caller(Server& server, int id)
      : server_(server), id_(id), random_(Setting("RUNNEL_SEED", 1) * kCallers + id) {}

  // Does everything once, however slow the machine is, and then whatever comes up until `end`.
  void ActUntil(Clock::time_point end) {
    static constexpr void (Caller::* kActions[])() = {
        &Caller::Chain,    &Caller::Towers,  &Caller::Call,      &Caller::Recur,   &Caller::Loop,
        &Caller::LoopEver, &Caller::Divide,  &Caller::Misfeed,   &Caller::Unique,  &Caller::Draw,
        &Caller::Count,    &Caller::ReadAll, &Caller::Overwrite, &Caller::Squeeze, &Caller::Extend};
    constexpr size_t kCount = std::size(kActions);
    for (size_t i = 0; (i < kCount || Clock::now() < end) && !::testing::Test::HasFailure(); ++i) {
      example_ = &server_.model.examples[Below(server_.model.examples.size())];
      profile_ = {};
      is_profiled_ = Below(4) == 0;
      options_ = {};
      if (Below(4) == 0) Interrupt();
      (this->*kActions[i < kCount ? (id_ + i) % kCount : Below(kCount)])();
    }
  }

  Tally outcomes;
  int64_t sure_counts = 0;
  int64_t possible_counts = 0;  // An interrupted run may have had its effect.

 private:
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }

  void Interrupt() {
    if (Below(2) == 0) {
      options_.deadline = Clock::now() + std::chrono::microseconds(1 << Below(15));
    } else {
      cancellation_ = server_.NextCancellation();
      options_.cancellation = cancellation_.get();
    }
  }

  // Whether the run gave results. If not, it was rightly interrupted, or failed with `allowed`.
  bool Accept(const absl::Status& status, StatusCode allowed = StatusCode::kOk) {
    ++outcomes[absl::StatusCodeToString(status.code())];
    if (status.ok()) return true;
    EXPECT_TRUE(out_.empty());
    if (absl::IsCancelled(status)) {
      EXPECT_TRUE(options_.cancellation && options_.cancellation->IsCancelled());
    } else if (absl::IsDeadlineExceeded(status)) {
      EXPECT_TRUE(options_.deadline && *options_.deadline <= Clock::now());
    } else {
      EXPECT_EQ(status.code(), allowed) << status;
    }
    return false;
  }

  absl::Status RunIn(const Session& session, int32_t n, const std::vector<std::string>& fetches,
                     const std::vector<std::string>& targets = {}) {
    return session.Run(options_, {{"x", example_->x}, {"n", Tensor(n)}}, fetches, targets, &out_,
                       is_profiled_ ? &profile_ : nullptr);
  }
  bool Run(int32_t n, const std::vector<std::string>& fetches,
           const std::vector<std::string>& targets = {}, StatusCode allowed = StatusCode::kOk) {
    return Accept(RunIn(server_.session, n, fetches, targets), allowed);
  }

  void Chain() { EXPECT_TRUE(!Run(0, {"chain"}) || SameBits(out_[0], example_->chain)); }

  void Towers() {
    if (!Run(0, {"towers"})) return;
    EXPECT_TRUE(SameBits(out_[0], example_->towers));
    EXPECT_EQ(profile_.runs, is_profiled_ ? 1 : 0);
    EXPECT_TRUE(!is_profiled_ || example_->x.NumElements() == 0 || profile_.events.size() >= 4);
  }

  void Call() {
    if (!Accept(server_.towers.Run({example_->x}, &out_, options_))) return;
    EXPECT_TRUE(SameBits(out_[0], example_->towers));
  }

  void Recur() {
    EXPECT_TRUE(!Run(kIterations, {"recurrent"}) || SameBits(out_[0], example_->recurrent));
  }

  void Loop() {
    const int32_t n = Below(100);
    EXPECT_TRUE(!Run(n, {"triangle"}) || Scalar(out_[0]) == n * (n - 1) / 2);
  }

  void LoopEver() {
    Interrupt();
    EXPECT_FALSE(Run(std::numeric_limits<int32_t>::max(), {"recurrent", "towers"}));
  }

  // One task fails while others are under way.
  void Divide() {
    const int32_t n = Below(3);
    if (!Run(n, {"towers", "quotient"}, {}, n ? StatusCode::kOk : StatusCode::kInvalidArgument)) {
      return;
    }
    ASSERT_NE(n, 0);
    EXPECT_TRUE(SameBits(out_[0], example_->towers));
    EXPECT_EQ(Scalar(out_[1]), 840 / n);
  }

  void Misfeed() {
    EXPECT_FALSE(Accept(server_.towers.Run({Tensor(1.f)}, &out_), StatusCode::kInvalidArgument));
  }

  // More shapes than a program keeps plans for, or a step kernels.
  void Unique() {
    const Tensor ids = RandomTensor(DT_INT32, {Below(2000)}, random_(), 0, 1 + Below(100));
    if (!Accept(server_.session.Run(options_, {{"ids", ids}}, {"distinct"}, {}, &out_))) return;
    int32_t sum = 0;
    for (const int32_t id : std::set(ids.flat<int32_t>().begin(), ids.flat<int32_t>().end())) {
      sum += id;
    }
    EXPECT_EQ(Scalar(out_[0]), sum);
  }

  void Draw() {
    if (!Run(id_, {"noise", "text"})) return;
    for (const float number : out_[0].flat<float>()) EXPECT_TRUE(number >= 0 && number < 1);
    EXPECT_EQ(out_[1].scalar<std::string>()(), Text(id_));
  }

  // Some runs hold the variable's lock outside the arena, while the tasks of others wait for it.
  void Count() {
    ++possible_counts;
    sure_counts += Below(2) ? Run(0, {}, {"count"}) : Run(0, {"towers"}, {"count"});
  }

  void ReadAll() {
    if (!Run(0, {"counted", "doubled", "found"})) return;
    const int32_t before = std::exchange(last_count_, Uniform(out_[0]));
    EXPECT_GE(last_count_, std::max<int64_t>(before, sure_counts));
    EXPECT_EQ(Uniform(out_[1]) % 14, 0);
    EXPECT_EQ(Uniform(out_[2]) % 7, 0);
  }

  void Overwrite() { Run(7 * Below(1000), {"towers"}, {Below(2) ? "set_level" : "insert"}); }

  // Whether a run fits depends on the others, unless it could not even fit alone.
  void Squeeze() {
    const int32_t n = Below(kTightLimit / 3);
    if (!Accept(RunIn(server_.tight, n, {"ones", "towers"}), StatusCode::kResourceExhausted))
      return;
    EXPECT_LE(n * sizeof(int32_t), kTightLimit);
    EXPECT_EQ(Scalar(out_[0]), n);
    EXPECT_TRUE(SameBits(out_[1], example_->towers));
  }

  // Each new program also pushes an old one out of the session, while others may be running it.
  void Extend() {
    const std::string name = Text("square_", id_, "_", outcomes["extensions"]++);
    RUNNEL_ASSERT_OK(server_.session.Extend(Square(name)));
    RUNNEL_EXPECT_ERROR(server_.session.Extend(Square(name)), name);
    EXPECT_TRUE(!Run(id_, {name}) || Scalar(out_[0]) == id_ * id_);
  }

  Server& server_;
  const int id_;
  std::mt19937 random_;
  int32_t last_count_ = 0;

  const Example* example_ = nullptr;
  RunOptions options_;
  std::shared_ptr<Cancellation> cancellation_;
  bool is_profiled_ = false;
  Profile profile_;
  std::vector<Tensor> out_;
};

class LoadTest : public ::testing::Test {
 protected:
  static const Model& model() {
    static const Model* const model = new Model();
    return *model;
  }

  static void Serve(int threads, Clock::duration time, Tally& outcomes) {
    Server server(model(), threads);
    std::vector<Caller> callers;
    for (int id = 0; id < kCallers; ++id) callers.emplace_back(server, id);
    const Clock::time_point end = Clock::now() + time;
    std::atomic<int> active = kCallers;
    std::vector<std::jthread> running;
    for (Caller& caller : callers) {
      running.emplace_back([&] {
        caller.ActUntil(end);
        --active;
      });
    }
    for (; active > 0; server.CancelRuns())
      std::this_thread::sleep_for(std::chrono::milliseconds(3));
    running.clear();

    int64_t sure = 0, possible = 0;
    for (const Caller& caller : callers) {
      for (const auto& [outcome, count] : caller.outcomes) outcomes[outcome] += count;
      sure += caller.sure_counts;
      possible += caller.possible_counts;
    }
    std::vector<Tensor> out;
    RUNNEL_ASSERT_OK(server.session.Run({}, {"counted"}, {}, &out));
    EXPECT_GE(Uniform(out[0]), sure);
    EXPECT_LE(Uniform(out[0]), possible);
    // Nothing that a failed run took is still counted against the limit.
    RUNNEL_EXPECT_OK(
        server.tight.Run({{"n", Tensor(int32_t{kTightLimit / 8})}}, {"ones"}, {}, &out));
  }
};

TEST_F(LoadTest, SixteenCallersGetRightAnswersOrTheErrorsThatTheyAskedFor) {
  const std::chrono::milliseconds time(1000 * Setting("RUNNEL_SECONDS", 2));
  Tally outcomes;
  for (const int threads : {2, 8}) Serve(threads, time / 2, outcomes);
  for (const auto& [outcome, count] : outcomes) std::cout << outcome << ": " << count << "\n";
  for (const char* outcome : {"OK", "CANCELLED", "DEADLINE_EXCEEDED", "INVALID_ARGUMENT",
                              "RESOURCE_EXHAUSTED", "extensions"}) {
    EXPECT_GT(outcomes[outcome], 0) << outcome;
  }
}

TEST_F(LoadTest, CloseEndsLaterCallsAndLeavesRunsAndCallablesAlone) {
  for (int round = 0; round < 12; ++round) {
    Session session({.num_threads = 4, .memory_limit = round % 2 ? size_t{1} << 30 : 0});
    RUNNEL_ASSERT_OK(session.Create(model().graph));
    std::atomic<int> calls = 0;
    const auto call_until_closed = [&](int id) {
      const Example& example = model().examples[id];
      Callable callable;
      std::vector<Tensor> out;
      absl::Status status;
      for (int i = 0; status.ok(); ++i, calls.fetch_add(1, std::memory_order_relaxed)) {
        // A new node makes a new program, so that Close also meets preparations.
        const std::string name = Text("square_", id, "_", i);
        status = session.Extend(Square(name));
        if (status.ok()) {
          const absl::StatusOr<Callable> prepared = session.Prepare({{"x", "n"}, {"towers", name}});
          status = prepared.status();
          callable = prepared.value_or(callable);
        }
        if (i == 0 && !status.ok()) break;
        RUNNEL_EXPECT_OK(callable.Run({example.x, Tensor(id)}, &out));
        EXPECT_TRUE(out.size() == 2 && SameBits(out[0], example.towers));
      }
      RUNNEL_EXPECT_ERROR(status, "FAILED_PRECONDITION", "closed");
    };
    std::vector<std::jthread> callers;
    for (int id = 0; id < std::ssize(model().examples); ++id) {
      callers.emplace_back(call_until_closed, id);
    }
    while (calls.load(std::memory_order_relaxed) < round && !HasFailure())
      std::this_thread::yield();
    RUNNEL_EXPECT_OK(session.Close());
  }
}

}  // namespace
}  // namespace runnel::test
