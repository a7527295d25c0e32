// Branches, loops, calls and frozen variables: what TensorFlow's recorded answers cannot show.

#include <sys/resource.h>

#include <thread>

#include "runnel/graph/graphdef/import.h"
#include "runnel/io/graph_file.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/executor/test_functions.h"

namespace runnel::test {
namespace {

using internal::FunctionAttr;

Endpoint Branch(TestGraph& g, const Endpoint& flag, const Endpoint& x, const Body& yes,
                const Body& no) {
  return g.Add("If", {flag, x},
               {{"Tout", DataTypeVector{DT_FLOAT}},
                {"then_branch", Define(g, "yes", {DT_FLOAT}, yes)},
                {"else_branch", Define(g, "no", {DT_FLOAT}, no)}});
}

int64_t PeakKilobytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

TEST(BranchTest, ABranchThatIsSureToBeTakenStillKeepsToItsDeclaredShape) {
  TestGraph g;
  const Body first_two = [](TestGraph& f, const Endpoints& in) {
    return Endpoints{f.Add("Slice", {in[0], f.Ints({0}), f.Ints({2})})};
  };
  const Endpoint y = g.Add("If", {g.Const(Tensor(true)), g.Feed({3})},
                           {{"Tout", DataTypeVector{DT_FLOAT}},
                            {"output_shapes", std::vector{PartialShape({2})}},
                            {"then_branch", Define(g, "yes", {DT_FLOAT}, Unary("Neg"))},
                            {"else_branch", Define(g, "no", {DT_FLOAT}, first_two)}});
  for (const bool optimize : {false, true}) {
    RUNNEL_EXPECT_ERROR(g.Run({y}, {.optimize = optimize}), "[3]", "[2]");
  }
}

TEST(LoopTest, AMillionIterationsTakeConstantMemoryThoughTheBodyFillsAnUnusedList) {
  TestGraph g;
  const Endpoint list = g.Add("EmptyTensorList", {g.Const(Tensor(-1)), g.Const(Tensor(-1))},
                              {{"element_dtype", DT_FLOAT}});
  Node* loop = Repeat(g, g.Feed(Tensor(1000000)), {g.Const(Tensor(DT_FLOAT, {256})), list},
                      [](TestGraph& f, const Endpoints& in) {
                        return Endpoints{f.Add("AddV2", {in[0], f.Scalar(1)}),
                                         f.Add("TensorListPushBack", {in[1], in[0]})};
                      });
  const int64_t before = PeakKilobytes();
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({{loop, 2}}, {.optimize = false}));
  EXPECT_EQ(out[0].flat<float>()(255), 1000000);
  EXPECT_LT(PeakKilobytes() - before, 16 << 10);  // The list would take a gigabyte.
}

TEST(LoopTest, GrowingTensorsGoOnPastTheExactPlans) {
  TestGraph g;
  Node* loop = Repeat(g, g.Feed(Tensor(40)), {g.Feed(AsTensor<float>({1}))},
                      [](TestGraph& f, const Endpoints& in) {
                        const Endpoint one = f.Const(AsTensor<float>({0}));
                        const Endpoint longer = f.Add("ConcatV2", {in[0], one, f.Const(Tensor(0))});
                        return Endpoints{f.Add("AddV2", {longer, f.Scalar(1)})};
                      });
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({{loop, 2}}));
  ASSERT_EQ(out[0].shape(), TensorShape({41}));
  for (int i = 0; i <= 40; ++i) EXPECT_EQ(out[0].flat<float>()(i), 41 - i);
}

TEST(LoopTest, SwappedVariablesAndFeedsAreNeverOverwritten) {
  TestGraph g;
  const Tensor a = AsTensor<float>({1, 2});
  Node* loop = Repeat(g, g.Feed(Tensor(10)), {g.Feed(a), g.Const(AsTensor<float>({1, 1}))},
                      [](TestGraph& f, const Endpoints& in) {
                        return Endpoints{f.Add("AddV2", {in[0], in[1]}), in[0]};
                      });
  for (int run = 0; run < 2; ++run) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({{loop, 2}, {loop, 3}}));
    ExpectEqual(out[0], AsTensor<float>({144, 233}));
    ExpectEqual(out[1], AsTensor<float>({89, 144}));
  }
  ExpectEqual(a, AsTensor<float>({1, 2}));
}

TEST(LoopTest, AnEndlessLoopEndsAtTheDeadlineOrOnCancellation) {
  TestGraph g;
  const Body same = [](TestGraph&, const Endpoints& in) { return in; };
  const Endpoint forever =
      g.Add("While", {g.Feed(Tensor(true))},
            {{"cond", Define(g, "same", {DT_BOOL}, same)}, {"body", FunctionAttr("same")}});
  const auto soon = RunOptions::Clock::now() + std::chrono::milliseconds(20);
  EXPECT_TRUE(absl::IsDeadlineExceeded(g.Run({forever}, {}, {.deadline = soon}).status()));
  Cancellation stop;
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    stop.Cancel();
  });
  EXPECT_TRUE(absl::IsCancelled(g.Run({forever}, {}, {.cancellation = &stop}).status()));
}

TEST(LoopTest, BodiesAreRewrittenWithTheWeightsThatPassThrough) {
  TestGraph g;
  Node* loop = Repeat(g, g.Feed(Tensor(2)), {g.Feed({1, 8}), g.Weights({8, 8})},
                      [](TestGraph& f, const Endpoints& in) {
                        const Endpoint product = f.Add("MatMul", {in[0], in[1]});
                        return Endpoints{f.Add("Relu", {product}), in[1]};
                      });
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable callable,
                              Session(g.graph()).Prepare(g.feeds(), {{loop, 2}}, {}));
  std::vector<Tensor> out;
  Profile profile;
  RUNNEL_ASSERT_OK(callable.Run(g.feed_values(), &out, {}, &profile));
  EXPECT_EQ(std::ranges::count(profile.events, "_FusedMatMul", &Profile::Event::op), 2);
  g.ExpectSameAsPlain({{loop, 2}});
}

TEST(BranchTest, AFaultInABranchFailsOnlyTheRunsThatTakeIt) {
  TestGraph g;
  const Endpoint flag = g.Feed(Tensor(false));
  const Body wrong = [](TestGraph& f, const Endpoints& in) {
    return Endpoints{f.Add("Reshape", {in[0], f.Ints({7})})};
  };
  const Endpoint y = Branch(g, flag, g.Feed({2, 3}), wrong, Unary("Neg"));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable callable,
                              Session(g.graph()).Prepare(g.feeds(), {y}, {}));
  std::vector<Tensor> out;
  RUNNEL_EXPECT_ERROR(callable.Run({Tensor(true), g.feed_values()[1]}, &out), "then/Reshape",
                      "[2,3]");
  RUNNEL_EXPECT_OK(callable.Run(g.feed_values(), &out));
}

TEST(BranchTest, AConstantConditionLeavesOnlyItsBranch) {
  TestGraph functional;
  const Endpoint yes = functional.Const(Tensor(true));
  functional.ExpectRewrite(
      {Branch(functional, yes, functional.Feed({4}), Unary("Exp"), Unary("Neg"))}, "Exp");
  TestGraph g;
  const Endpoint no = g.Add("Switch", {g.Feed({4}), g.Const(Tensor(false))});
  g.ExpectRewrite({g.Add("Merge", {g.Add("Exp", {{no.node, 1}}), g.Add("Neg", {no})})}, "Neg");
}

TEST(CallTest, CallsAreInlinedAndUnusedFunctionsAreNotRead) {
  TestGraph g;
  FunctionDef broken;
  broken.mutable_signature()->set_name("broken");
  broken.add_node_def()->set_op("PyFunc");
  broken.add_node_def()->set_op("EagerPyFunc");
  internal::LibraryOf(*g.graph()).Add(broken);
  Define(g, "negate", {DT_FLOAT}, Unary("Neg"));
  g.ExpectRewrite({Call(g, "negate", g.Feed({3}))}, "Neg");
  RUNNEL_EXPECT_ERROR(g.Run({Call(g, "absent", g.Feed({3}))}), "no function \"absent\"");
  RUNNEL_EXPECT_ERROR(g.Run({Call(g, "negate", g.Const(Tensor(1)))}), "takes (float), got (int32)");
}

// Runs a counting loop of the first form, with `from` in its text replaced by `to`.
absl::Status RunFrame(const std::string& from, const std::string& to, const std::string& fetch) {
  std::string text = R"(
      node { name: 'one' op: 'Const' attr { key: 'dtype' value { type: DT_INT32 } }
             attr { key: 'value' value { tensor { dtype: DT_INT32 int_val: 1 } } } }
      node { name: 'first' op: 'Enter' input: 'one' attr { key: 'frame_name' value { s: 'f' } } }
      node { name: 'step' op: 'Enter' input: 'one' attr { key: 'is_constant' value { b: true } }
             attr { key: 'frame_name' value { s: 'f' } } }
      node { name: 'i' op: 'Merge' input: ['first', 'next'] }
      node { name: 'test' op: 'LessEqual' input: ['i', 'step'] }
      node { name: 'cond' op: 'LoopCond' input: 'test' }
      node { name: 'switch' op: 'Switch' input: ['i', 'cond'] }
      node { name: 'sum' op: 'AddV2' input: ['switch:1', 'step'] }
      node { name: 'next' op: 'NextIteration' input: 'sum' }
      node { name: 'exit' op: 'Exit' input: 'switch' })";
  text.replace(text.find(from), from.size(), to);
  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(ParseGraph(text, MessageFormat::kText, &graph));
  Session session;
  RUNNEL_RETURN_IF_ERROR(session.Create(graph));
  std::vector<Tensor> out;
  RUNNEL_RETURN_IF_ERROR(session.Run({}, {fetch}, {}, &out));
  ExpectEqual(out[0], Tensor(2));
  return absl::OkStatus();
}

TEST(FrameTest, MalformedFramesAreRefused) {
  RUNNEL_EXPECT_OK(RunFrame("", "", "exit"));
  RUNNEL_EXPECT_ERROR(RunFrame("", "", "sum"), "cannot fetch \"sum\"", "in loop \"f\"");
  RUNNEL_EXPECT_ERROR(RunFrame("'switch:1', 'step'", "'switch:1', 'one'", "exit"), "\"sum\"",
                      "\"one\" is outside any loop");
  RUNNEL_EXPECT_ERROR(RunFrame("'switch:1', 'step'", "'switch:1', 'first'", "exit"),
                      "only a loop's Merge may read \"first\"");
  RUNNEL_EXPECT_ERROR(RunFrame("'first', 'next'", "'step', 'next'", "exit"), "not constant");
  RUNNEL_EXPECT_ERROR(RunFrame("'first', 'next'", "'next', 'next'", "exit"), "no input enters");
  RUNNEL_EXPECT_ERROR(RunFrame("'LoopCond'", "'Identity'", "exit"), "Switch on the LoopCond");
  RUNNEL_EXPECT_ERROR(RunFrame("input: 'switch' }", "input: 'sum' }", "exit"), "only an Exit");
  RUNNEL_EXPECT_ERROR(RunFrame("'NextIteration'", "'Identity'", "exit"), "cycle");
  RUNNEL_EXPECT_ERROR(RunFrame("input: 'sum'", "input: 'test'", "exit"), "cannot become bool");
  RUNNEL_EXPECT_ERROR(RunFrame("input: 'sum'", "input: 'exit'", "exit"), "inside a loop");
}

TEST(CallTest, AControlEdgeFromACallWaitsForItsReads) {
  TestGraph g;
  const Endpoint v = g.Add("VarHandleOp", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape()}});
  Define(g, "read", {DT_RESOURCE}, [](TestGraph& f, const Endpoints& in) {
    return Endpoints{f.Add("ReadVariableOp", in, {{"dtype", DT_FLOAT}})};
  });
  Node* first = g.Add("AssignVariableOp", {v, g.Scalar(1)}).node;
  const Endpoint read = Call(g, "read", g.Add("Identity", {v}, {}, {first}));
  Node* second = g.Add("AssignVariableOp", {v, g.Scalar(2)}, {}, {read.node}).node;
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out,
                              g.Run({g.Add("Identity", {g.Scalar(0)}, {}, {second}), read}));
  ExpectEqual(out[1], Tensor(1.f));
}

TEST(CallTest, AnUnreadArgumentStillHasItsEffect) {
  for (const bool in_branch : {false, true}) {
    TestGraph g;
    const Endpoint v = g.Add("VariableV2", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape()}});
    const Endpoint assigned = g.Add("Assign", {v, g.Scalar(2)});
    const Body zero = [](TestGraph& f, const Endpoints&) { return Endpoints{f.Scalar(0)}; };
    Define(g, "zero", {DT_FLOAT}, zero);
    const Endpoint call = in_branch ? Branch(g, g.Feed(Tensor(true)), assigned, zero, zero)
                                    : Call(g, "zero", assigned);
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({g.Add("Identity", {v}, {}, {call.node})}));
    ExpectEqual(out[0], Tensor(2.f));
  }
}

TEST(CallTest, WhatACallWaitsForTakesPlaceThoughItsResultIsConstant) {
  TestGraph g;
  const Endpoint v = g.Add("VariableV2", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape()}});
  const Body zero = [](TestGraph& f, const Endpoints&) { return Endpoints{f.Scalar(0)}; };
  const Endpoint call =
      g.Add("PartitionedCall", {},
            {{"Tout", DataTypeVector{DT_FLOAT}}, {"f", Define(g, "zero", {}, zero)}},
            {g.Add("Assign", {v, g.Scalar(2)}).node});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({g.Add("Identity", {v}, {}, {call.node})}));
  ExpectEqual(out[0], Tensor(2.f));
}

TEST(BranchTest, AConstantConditionKeepsTheEffectsBeforeTheOtherBranch) {
  for (const bool with_switches : {false, true}) {
    TestGraph g;
    const Endpoint v = g.Add("VariableV2", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape()}});
    const Endpoint assigned = g.Add("Assign", {v, g.Scalar(2)});
    const Endpoint no = g.Const(Tensor(false));
    const Body zero = [](TestGraph& f, const Endpoints&) { return Endpoints{f.Scalar(0)}; };
    const Endpoint result = with_switches
                                ? g.Add("Merge", {{g.Add("Switch", {assigned, no}).node, 1},
                                                  g.Add("Switch", {g.Scalar(0), no})})
                                : Branch(g, no, assigned, Unary("Neg"), zero);
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({g.Add("Identity", {v}, {}, {result.node})}));
    ExpectEqual(out[0], Tensor(2.f));
  }
}

TEST(FrameTest, RunsInAFunctionThatListsNoEffects) {
  TestGraph g;
  const Endpoint v = g.Add("VarHandleOp", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape()}});
  Define(g, "store", {DT_RESOURCE}, [](TestGraph& f, const Endpoints& in) {
    const auto step = [&](const Endpoint& x) {
      const Endpoint handle = f.Add("Enter", in, {{"frame_name", "f"}, {"is_constant", true}});
      return f.Add("Neg", {x}, {}, {f.Add("AssignVariableOp", {handle, x}).node});
    };
    return Endpoints{OnceInAFrame(f, "f", f.Scalar(3), step)};
  });
  const Endpoint call = Call(g, "store", v);
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const auto out,
      g.Run({call, g.Add("ReadVariableOp", {v}, {{"dtype", DT_FLOAT}}, {call.node})}));
  ExpectEqual(out[0], Tensor(-3.f));
  ExpectEqual(out[1], Tensor(3.f));
}

TEST(FrameTest, LeavesABranchItsUnlistedEffectsOutsideTheFrame) {
  TestGraph g;
  const Endpoint v = g.Add("VarHandleOp", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape()}});
  const Attribute store = Define(g, "store", {DT_RESOURCE}, [](TestGraph& f, const Endpoints& in) {
    const auto step = [&](const Endpoint& x) {
      const Endpoint handle = f.Add("Enter", in, {{"frame_name", "f"}, {"is_constant", true}});
      return f.Add("Neg", {x}, {}, {f.Add("AssignVariableOp", {handle, x}).node});
    };
    const Endpoint result = OnceInAFrame(f, "f", f.Scalar(3), step);
    f.Add("AssignSubVariableOp", {in[0], result});
    return Endpoints{result};
  });
  const Endpoint branch =
      g.Add("If", {g.Feed(Tensor(true)), v},
            {{"Tout", DataTypeVector{DT_FLOAT}}, {"then_branch", store}, {"else_branch", store}});
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const auto out, g.Run({g.Add("ReadVariableOp", {v}, {{"dtype", DT_FLOAT}}, {branch.node})}));
  ExpectEqual(out[0], Tensor(6.f));
}

TEST(LoopTest, AnEndlessChainOfGradientArraysIsRefused) {
  TestGraph g;
  const Endpoint array = g.Add("TensorArrayV3", {g.Const(Tensor(0))}, {{"dtype", DT_FLOAT}});
  Node* loop = Repeat(g, g.Feed(Tensor(300000)), {array}, [](TestGraph& f, const Endpoints& in) {
    return Endpoints{f.Add("TensorArrayGradV3", {in[0], f.Scalar(0)}, {{"source", "s"}})};
  });
  RUNNEL_EXPECT_ERROR(g.Run({{loop, 2}}), "order 64 at most");
}

TEST(ReferenceTest, AnAssignThatChecksNoShapeMayChangeIt) {
  TestGraph g;
  const Endpoint v = g.Add("VariableV2", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape({2})}});
  const Tensor longer = AsTensor<float>({1, 2, 3});
  const Endpoint assign = g.Add("Assign", {v, g.Const(longer)}, {{"validate_shape", false}});
  const Session session(g.graph(), {.optimize = false});
  std::vector<Tensor> out;
  RUNNEL_ASSERT_OK(session.Run({}, {}, {assign.name()}, &out));
  RUNNEL_ASSERT_OK(session.Run({}, {v.name()}, {}, &out));
  ExpectEqual(out[0], longer);
}

TEST(FreezeTest, AHandleThatComesAfterAnEffectGoesAndTheEffectStays) {
  TestGraph g;
  const Endpoint handle = g.Add("VarHandleOp", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape()}});
  const Endpoint flag = g.Feed(Tensor(true));
  const Endpoint late = g.Add("Identity", {handle}, {}, {g.Add("Assert", {flag, flag}).node});
  const Attribute read = Define(g, "read", {DT_RESOURCE}, [](TestGraph& f, const Endpoints& in) {
    return Endpoints{f.Add("ReadVariableOp", in, {{"dtype", DT_FLOAT}})};
  });
  const Endpoint y =
      g.Add("If", {g.Const(Tensor(true)), late},
            {{"Tout", DataTypeVector{DT_FLOAT}}, {"then_branch", read}, {"else_branch", read}});
  const Endpoint assign = g.Add("AssignVariableOp", {handle, g.Scalar(3)});
  const Session session(g.graph());
  RUNNEL_ASSERT_OK(session.Run({}, {}, {assign.node->name()}, nullptr));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const GraphDef graph, session.Freeze({{flag.name()}, {y.name()}}));

  Session frozen;
  RUNNEL_ASSERT_OK(frozen.Create(graph));
  std::vector<Tensor> out;
  RUNNEL_ASSERT_OK(frozen.Run({{flag.name(), Tensor(true)}}, {y.name()}, {}, &out));
  ExpectEqual(out[0], Tensor(3.f));
  RUNNEL_EXPECT_ERROR(frozen.Run({{flag.name(), Tensor(false)}}, {y.name()}, {}, &out), "Assert");
}

class FrozenVariableTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const Endpoint handle =
        g_.Add("VarHandleOp", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape({64, 64})}});
    const Endpoint read = g_.Add("ReadVariableOp", {handle}, {{"dtype", DT_FLOAT}});
    product_ = g_.Add("MatMul", {g_.Feed({1, 64}), read});
    const Endpoint value = g_.Feed({64, 64});
    multiply_ = session_.Prepare({g_.feeds()[0]}, {product_}, {}).value();
    assign_ =
        session_.Prepare({value}, {}, {g_.Add("AssignVariableOp", {handle, value}).node}).value();
    add_ = session_.Prepare({value}, {}, {g_.Add("AssignAddVariableOp", {handle, value}).node})
               .value();
  }

  static Tensor Filled(const TensorShape& shape, float value) {
    Tensor tensor(DT_FLOAT, shape);
    std::ranges::fill(tensor.flat<float>(), value);
    return tensor;
  }

  static void Write(const Callable& writer, float value) {
    RUNNEL_EXPECT_OK(writer.Run({Filled({64, 64}, value)}, nullptr));
  }

  // The variable's one value, as the product shows it.
  float Seen(Profile* profile = nullptr) const {
    std::vector<Tensor> out;
    RUNNEL_EXPECT_OK(multiply_.Run({Filled({1, 64}, 1)}, &out, {}, profile));
    EXPECT_EQ(std::ranges::min(out.at(0).flat<float>()), std::ranges::max(out[0].flat<float>()));
    return out[0].flat<float>()(0) / 64;
  }

  TestGraph g_;
  Session session_{g_.graph()};
  Endpoint product_;
  Callable multiply_, assign_, add_;
};

TEST_F(FrozenVariableTest, IsAConstantOnceItHasAValue) {
  std::vector<Tensor> out;
  RUNNEL_EXPECT_ERROR(multiply_.Run({Filled({1, 64}, 1)}, &out), "VarHandleOp_0", "uninitialised");
  Write(assign_, 2);
  Profile profile;
  EXPECT_EQ(Seen(&profile), 2);
  EXPECT_EQ(std::ranges::count(profile.events, "ReadVariableOp", &Profile::Event::op), 0);
}

TEST_F(FrozenVariableTest, EveryLaterWriteIsSeen) {
  Write(assign_, 0);
  for (int i = 0; i < 12; i += 2) {
    EXPECT_EQ(Seen(), i);
    Write(add_, 1);
    EXPECT_EQ(Seen(), i + 1);
    Write(assign_, static_cast<float>(i + 2));
  }
}

TEST_F(FrozenVariableTest, ConcurrentReadersSeeWholeValuesThatNeverGoBack) {
  Write(assign_, 0);
  constexpr float kWrites = 200;
  std::vector<std::jthread> readers;
  for (int i = 0; i < 3; ++i) {
    readers.emplace_back([&] {
      for (float last = 0; last < kWrites;) {
        const float seen = Seen();
        ASSERT_GE(seen, std::exchange(last, seen));
      }
    });
  }
  for (int i = 0; i < kWrites; ++i) {
    Write(add_, 1);
    EXPECT_EQ(Seen(), i + 1);
  }
}

TEST_F(FrozenVariableTest, FreezingRefusesAVariableWithNoValue) {
  const CallableOptions names{.feeds = {g_.feeds()[0].name()}, .fetches = {product_.name()}};
  RUNNEL_EXPECT_ERROR(session_.Freeze(names), "uninitialised");
  Write(assign_, 1);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const GraphDef frozen, session_.Freeze(names));
  EXPECT_EQ(frozen.node_size(), 4);  // The input, the weights, the product and the output.
}

}  // namespace
}  // namespace runnel::test
