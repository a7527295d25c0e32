// What recorded answers cannot show of variables, tables and random ops: failures that change
// nothing, concurrent runs, and large tensors on several threads.

#include <algorithm>
#include <chrono>
#include <map>
#include <random>
#include <shared_mutex>

#include "oneapi/tbb/global_control.h"
#include "runnel/base/fair_shared_mutex.h"
#include "runnel/ops/tables/vocabulary.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/testing/run_op.h"
#include "tests/cc_api/training/stateful_graph.h"

namespace runnel::test {
namespace {

using Variables = StatefulGraph;
using Tables = StatefulGraph;
using RandomOps = StatefulGraph;

bool IsUniform(const Tensor& tensor) {
  const auto values = tensor.flat<float>();
  return std::ranges::count(values, values(0)) == tensor.NumElements();
}

TEST_F(Variables, FailedScattersChangeNothing) {
  const ResourceVariable v(root, {8, 6, 4});
  RUNNEL_ASSERT_OK(Initialize());
  RUNNEL_EXPECT_ERROR(Do(Add("ResourceScatterAdd", {v.handle(), {0, 3}, {1, 1}})),
                      "indices[1] = 3");
  RUNNEL_EXPECT_ERROR(Do(Add("ResourceScatterDiv", {v.handle(), {0, 1}, {2, 0}})), "by zero");
  ExpectEqual(Get(v), AsTensor<int32_t>({8, 6, 4}));
}

TEST_F(Variables, AScatterOfManyRepeatedIndicesEndsWholeOrAtTheDeadline) {
  const ResourceVariable v(root, Tensor(DT_FLOAT, {1, 1 << 16}));
  RUNNEL_ASSERT_OK(Initialize());
  const auto add_ones = [&](int times) {
    return Add("ResourceScatterAdd", {v.handle(), Tensor(DT_INT32, {times}), 1.f});
  };
  RUNNEL_ASSERT_OK(Do(add_ones(20)));
  const Operation endless = add_ones(1 << 22).op();
  const RunOptions soon = {.deadline = RunOptions::Clock::now() + std::chrono::milliseconds(200)};
  RUNNEL_EXPECT_ERROR(session.Run(soon, {}, {}, {endless}, nullptr), "DEADLINE_EXCEEDED");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor value, Get(v));
  EXPECT_TRUE(IsUniform(value));
  EXPECT_EQ(value.flat<float>()(0), 20);
}

TEST_F(Variables, IntegersWrapAround) {
  const ResourceVariable v(root, {INT32_MIN, INT32_MAX});
  RUNNEL_ASSERT_OK(Initialize());
  RUNNEL_ASSERT_OK(Do(Add("ResourceScatterDiv", {v.handle(), 0, -1})));
  RUNNEL_ASSERT_OK(Do(Add("ResourceScatterAdd", {v.handle(), 1, 1})));
  ExpectEqual(Get(v), AsTensor<int32_t>({INT32_MIN, INT32_MIN}));
}

TEST_F(Variables, ShareNoMemoryWithFeedsOrResults) {
  const ResourceVariable v(root, {0.f, 0.f});
  const Output x = Placeholder(DT_FLOAT);
  Tensor fed = AsTensor<float>({1, 2});
  RUNNEL_ASSERT_OK(Do(v.Assign(root, x).output(0), {{x, fed}}));
  fed.flat<float>()(0) = 9;
  Tensor fetched = Get(v).value();
  fetched.flat<float>()(1) = 9;
  ExpectEqual(Get(v), AsTensor<float>({1, 2}));
}

TEST_F(Variables, UpdatesLeaveTheInitialConstantAlone) {
  const ResourceVariable v(root, {1.f, 2.f});
  RUNNEL_ASSERT_OK(Initialize());
  RUNNEL_ASSERT_OK(Do(v.AssignAdd(root, v).output(0)));
  ExpectEqual(Get(v), AsTensor<float>({2, 4}));
  RUNNEL_ASSERT_OK(Initialize());
  ExpectEqual(Get(v), AsTensor<float>({1, 2}));
}

TEST_F(Variables, RefuseAValueOfAnotherShape) {
  const ResourceVariable v(root.WithOpName("w"), {1.f, 2.f});
  const Output x = Placeholder(DT_FLOAT);
  RUNNEL_EXPECT_ERROR(Do(v.Assign(root, x).output(0), {{x, {1.f, 2.f, 3.f}}}), "[2]", "[3]");
  RUNNEL_EXPECT_ERROR(Get(v), "\"w\" is uninitialised");
}

TEST_F(Variables, WithTheAnonymousNameAreApart) {
  const AttrMap attrs = {{"dtype", DT_FLOAT},
                         {"shape", TensorShape()},
                         {"shared_name", "cd2c89b7-88b7-44c8-ad83-06c2a9158347"}};
  const Output a = Add("VarHandleOp", {}, attrs), b = Add("VarHandleOp", {}, attrs);
  const Scope later = root.WithControlDependencies(Add("AssignVariableOp", {a, 1.f}));
  ExpectEqual(Get(AddOp(later, "VarIsInitializedOp", {a}).output(0)), Tensor(true));
  ExpectEqual(Get(AddOp(later, "VarIsInitializedOp", {b}).output(0)), Tensor(false));
}

TEST_F(Variables, CountOnlyUpToTheLimit) {
  const ResourceVariable v(root, 0);
  const Output count = Add("ResourceCountUpTo", {v.handle()}, {{"limit", 1}, {"T", DT_INT32}});
  RUNNEL_ASSERT_OK(Initialize());
  ExpectEqual(Get(count), Tensor(0));
  RUNNEL_EXPECT_ERROR(Get(count), "OUT_OF_RANGE", "limit of 1");
}

TEST_F(Variables, ARefInputCannotBeAValue) {
  RUNNEL_EXPECT_ERROR(RunOp("AssignAdd", {Tensor(1.f), Tensor(1.f)}), "ref must be a variable");
}

TEST_F(Variables, ConcurrentUpdatesAreWholeAndNoneIsLost) {
  const Input::Initializer ones(1.f, {50000});
  const ResourceVariable v(root, Input::Initializer(0.f, {50000}));
  const Output add = v.AssignAdd(root, ones).output(0);
  RUNNEL_ASSERT_OK(Initialize());
  const auto write = [&] { RUNNEL_EXPECT_OK(Do(add)); };
  const auto read = [&] { EXPECT_TRUE(IsUniform(Get(v).value())); };
  Concurrently(50, {write, read, write, read});
  ExpectEqual(Get(v), Input::Initializer(100.f, {50000}).tensor);
}

TEST_F(Variables, ADeadlineNeverLeavesAnUpdateHalfDone) {
  constexpr int kSize = 6000000;  // Another loop this long would be interrupted.
  const Input::Initializer ones(int8_t{1}, {kSize});
  const ResourceVariable v(root, ones);
  const Operation add = v.AssignAdd(root, ones);
  RUNNEL_ASSERT_OK(Initialize());
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable call, session.Prepare({}, {}, {add}));
  RUNNEL_ASSERT_OK(call.Run({}, nullptr));
  for (const int time : {20, 100, 500, 2500}) {
    const auto deadline = RunOptions::Clock::now() + std::chrono::microseconds(time);
    const absl::Status status = call.Run({}, nullptr, {.deadline = deadline});
    EXPECT_TRUE(status.ok() || absl::IsDeadlineExceeded(status)) << status;
  }
  const Tensor value = Get(v).value();
  EXPECT_TRUE(value.tensor_data().substr(1) == value.tensor_data().substr(0, kSize - 1));
}

TEST_F(Variables, OptimiserStepsInOppositeOrdersDoNotDeadlock) {
  const ResourceVariable a(root, 0.f), b(root, 0.f);
  const auto step = [&](const ResourceVariable& weights, const ResourceVariable& slot) {
    return Add("ResourceApplyMomentum", {weights.handle(), slot.handle(), 0.f, 1.f, 1.f});
  };
  const Output ab = step(a, b), ba = step(b, a), aa = step(a, a);
  RUNNEL_ASSERT_OK(Initialize());
  Concurrently(3000, {[&] { RUNNEL_EXPECT_OK(Do(ab)); }, [&] { RUNNEL_EXPECT_OK(Do(ba)); }});
  RUNNEL_EXPECT_ERROR(Do(aa), "given twice");
  ExpectEqual(Get(a), Tensor(3000.f));
  ExpectEqual(Get(b), Tensor(3000.f));
}

TEST_F(RandomOps, AndAdamGiveTheSameBitsOnAnyNumberOfThreads) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 5);
  const auto draw = [&](const char* op) {
    return Add(op, {Input({100003})}, {{"dtype", DT_FLOAT}, {"seed", 1}});
  };
  const ResourceVariable w(root, draw("TruncatedNormal")), m(root, draw("RandomStandardNormal")),
      v(root, draw("RandomUniform"));
  const Operation init = InitializeVariables(root);
  const Output step = Add("ResourceApplyAdam", {w.handle(), m.handle(), v.handle(), .9f, .9f, .1f,
                                                .9f, .9f, .1f, w.value()});
  const Output classes =
      Add("Multinomial", {Add("Reshape", {Add("Slice", {w.value(), {0}, {9990}}), {999, 10}}), 7},
          {{"seed", 1}});
  std::vector<Tensor> results[2];
  for (const int threads : {1, 5}) {
    const ClientSession run(root, {.num_threads = threads});
    RUNNEL_ASSERT_OK(run.Run({}, {}, {init}, nullptr));
    RUNNEL_ASSERT_OK(run.Run({}, {}, {step.op()}, nullptr));
    RUNNEL_ASSERT_OK(run.Run({w, m, v, classes}, &results[threads > 1]));
  }
  EXPECT_TRUE(std::ranges::equal(results[0], results[1], internal::SameBits));
}

TEST_F(RandomOps, WithoutSeedsDifferBetweenSessions) {
  const Output numbers = Add("RandomUniform", {Input({8})}, {{"dtype", DT_DOUBLE}});
  std::vector<Tensor> other;
  RUNNEL_ASSERT_OK(ClientSession(root).Run({numbers}, &other));
  EXPECT_FALSE(internal::SameBits(Get(numbers).value(), other[0]));
}

TEST_F(RandomOps, NeverGiveConcurrentRunsTheSameNumbers) {
  const Output number = Add("RandomUniform", {Input({1})}, {{"dtype", DT_DOUBLE}, {"seed", 1}});
  std::vector<double> seen[2];
  const auto into = [&](int i) {
    return [&, i] { seen[i].push_back(Get(number)->flat<double>()(0)); };
  };
  Concurrently(1000, {into(0), into(1)});
  seen[0].insert(seen[0].end(), seen[1].begin(), seen[1].end());
  std::ranges::sort(seen[0]);
  EXPECT_EQ(std::ranges::adjacent_find(seen[0]), seen[0].end());
}

TEST_F(Tables, BehaveLikeAMapThroughRandomChanges) {
  const Output table =
      Add("MutableHashTableV2", {}, {{"key_dtype", DT_STRING}, {"value_dtype", DT_INT64}});
  const Output key = Placeholder(DT_STRING), value = Placeholder(DT_INT64);
  const Output insert = Add("LookupTableInsertV2", {table, key, value});
  const Output remove = Add("LookupTableRemoveV2", {table, key});
  const Output find = Add("LookupTableFindV2", {table, key, int64_t{-1}});
  std::map<std::string, int64_t> model;
  std::mt19937 random(1);
  const auto word = [&] { return std::string(1 + random() % 30, "abcd"[random() % 4]); };
  for (int64_t i = 0; i < 2000; ++i) {
    const std::string changed = word(), asked = word();
    const bool inserts = random() % 3 > 0;
    RUNNEL_ASSERT_OK(Do(inserts ? insert : remove, {{key, changed}, {value, i}}));
    inserts ? void(model[changed] = i) : void(model.erase(changed));
    ExpectEqual(Get(find, {{key, asked}}), Tensor(model.contains(asked) ? model[asked] : -1));
  }
  std::vector<Tensor> pairs;
  const Operation all =
      Add("LookupTableExportV2", {table}, {{"Tkeys", DT_STRING}, {"Tvalues", DT_INT64}}).op();
  RUNNEL_ASSERT_OK(session.Run({all.output(0), all.output(1)}, &pairs));
  std::map<std::string, int64_t> exported;
  for (int64_t i = 0; i < pairs[0].NumElements(); ++i)
    exported[pairs[0].flat<std::string>()(i)] = pairs[1].flat<int64_t>()(i);
  EXPECT_EQ(exported, model);
}

TEST_F(Tables, LookupsSeeAConcurrentChangeWholeOrNotAtAll) {
  const Output table =
      Add("MutableHashTableV2", {}, {{"key_dtype", DT_INT32}, {"value_dtype", DT_FLOAT}});
  const Output keys = Add("Range", {0, 3000, 1});
  const Output insert = Add("LookupTableInsertV2", {table, keys, Add("Fill", {{3000}, 1.f})});
  const Output import = Add("LookupTableImportV2", {table, keys, Add("Fill", {{3000}, 2.f})});
  const Output remove = Add("LookupTableRemoveV2", {table, keys});
  const Output find = Add("LookupTableFindV2", {table, keys, 0.f});
  const auto run = [&](Output node) { return [=, this] { RUNNEL_EXPECT_OK(Do(node)); }; };
  const auto read = [&] { EXPECT_TRUE(IsUniform(Get(find).value())); };
  Concurrently(100, {run(insert), read, run(import), read, run(remove)});
}

TEST_F(Tables, RefuseWrongTypesAndChangesToAFixedTable) {
  const Output table = Add("HashTableV2", {}, {{"key_dtype", DT_INT32}, {"value_dtype", DT_FLOAT}});
  RUNNEL_ASSERT_OK(Do(Add("LookupTableImportV2", {table, {1}, {2.f}})));
  RUNNEL_EXPECT_ERROR(Get(Add("LookupTableFindV2", {table, "a", 0.f})), "int32, not string");
  RUNNEL_EXPECT_ERROR(Get(Add("LookupTableFindV2", {table, 1, 0.0})), "float[]", "double[]");
  RUNNEL_EXPECT_ERROR(Do(Add("LookupTableImportV2", {table, {1}, {3.f}})), "different data");
  RUNNEL_EXPECT_ERROR(Do(Add("LookupTableInsertV2", {table, 1, 0.f})), "not mutable");
  RUNNEL_EXPECT_ERROR(Get(Add("VarIsInitializedOp", {table})), "a variable", "table");
}

TEST(FairSharedMutex, LetsAWriterInThoughReadersAlwaysOverlap) {
  internal::FairSharedMutex mutex;
  bool is_written = false;
  std::atomic<int> reads = 0;
  const auto limit = RunOptions::Clock::now() + std::chrono::seconds(30);
  std::vector<std::jthread> readers;
  for (int i = 0; i < 8; ++i) {
    readers.emplace_back([&] {
      for (;; ++reads) {
        const std::shared_lock lock(mutex);
        if (is_written) return;
        ASSERT_LT(RunOptions::Clock::now(), limit);
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
    });
  }
  while (reads < 20) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  const std::unique_lock lock(mutex);
  is_written = true;
}

absl::StatusOr<Tensor> Words(const std::string& text) {
  Tensor words, numbers;
  RUNNEL_RETURN_IF_ERROR(internal::ParseVocabulary(
      text, {{internal::kWholeLine, DT_STRING}, {internal::kLineNumber, DT_INT64}}, words,
      numbers));
  return words;
}

TEST(Vocabulary, IsTheSameHoweverAnEditorSavedIt) {
  for (const char* text : {"a b\nc\n", "a b\nc", "a b\rc\r", "a b\nc\n\n", "a b\r\nc\r\n",
                           "\xef\xbb\xbf"
                           "a b\r\nc"}) {
    ExpectEqual(Words(text), AsTensor<std::string>({"a b", "c"}));
  }
  RUNNEL_EXPECT_ERROR(Words(""), "file is empty");
  RUNNEL_EXPECT_ERROR(Words("a\n\nb"), "line 2 is empty");
  RUNNEL_EXPECT_ERROR(Words("\xff\xfe"
                            "a"),
                      "UTF-16");
}

}  // namespace
}  // namespace runnel::test
