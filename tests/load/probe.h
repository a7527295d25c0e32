// Watching how a graph is planned and run.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "runnel/ops/kernel/kernel.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {

struct ProbeActions {
  // For each kernel that is prepared, which then keeps the result alive.
  std::function<std::shared_ptr<const void>(internal::KernelSetup&)> prepare;
  std::function<void(internal::KernelContext&)> run;
};

// A node that copies the floats `x`, and that is folded like any other.
Endpoint Probe(TestGraph& g, const Endpoint& x, ProbeActions actions);
// One that counts the kernels that are prepared for it.
Endpoint CountPlans(TestGraph& g, const Endpoint& x, int& count);

// Whether a run of the session shares a loop with another thread. It waits long for one to come.
class HelperCheck {
 public:
  explicit HelperCheck(TestGraph& g);

  bool GetsHelp(const Session& session);
  // The threads that the last such run might use, and the CPUs that its helper might.
  int num_threads() const { return num_threads_; }
  int helper_cpus() const { return helper_cpus_; }

 private:
  const Endpoint x_;
  Endpoint y_;
  int num_threads_ = 0;
  std::atomic<int> helper_cpus_ = 0;
};

// How many the calling thread may run on.
int OwnCpus();

}  // namespace runnel::test
