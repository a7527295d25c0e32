#include "runnel/tests/load/probe.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <thread>

#include "runnel/ops/builtin_ops.h"

namespace runnel::test {
namespace {

std::deque<ProbeActions>& AllActions() {
  static auto* const all = [] {
    GlobalOpRegistry()
        .Define("Probe")
        .Input("x: float")
        .Output("y: float")
        .Attr("actions: int")
        .Shape(internal::UnchangedShape)
        .Kernel([](internal::KernelSetup& s) {
          const ProbeActions& actions = AllActions()[s.attr("actions").Int()];
          return [&actions, kept = actions.prepare ? actions.prepare(s) : nullptr,
                  count = s.input(0).num_elements()](internal::KernelContext& c) {
            if (actions.run) actions.run(c);
            std::copy_n(c.input<float>(0), count, c.output<float>());
          };
        });
    return new std::deque<ProbeActions>();
  }();
  return *all;
}

}  // namespace

Endpoint Probe(TestGraph& g, const Endpoint& x, ProbeActions actions) {
  AllActions().push_back(std::move(actions));
  return g.Add("Probe", {x}, {{"actions", AllActions().size() - 1}});
}

Endpoint CountPlans(TestGraph& g, const Endpoint& x, int& count) {
  return Probe(g, x, {.prepare = [&count](internal::KernelSetup&) { return ++count, nullptr; }});
}

HelperCheck::HelperCheck(TestGraph& g) : x_(g.Add("Placeholder", {}, {{"dtype", DT_FLOAT}})) {
  const auto run = [this](internal::KernelContext& c) {
    num_threads_ = c.num_threads();
    if (num_threads_ == 1) return;
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(10);
    c.ParallelFor(2, 1e6, [&, leader = std::this_thread::get_id()](int64_t, int64_t) {
      if (std::this_thread::get_id() != leader) helper_cpus_ = OwnCpus();
      while (helper_cpus_ == 0 && std::chrono::steady_clock::now() < limit) {
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
    });
  };
  y_ = Probe(g, x_, {.run = run});
}

bool HelperCheck::GetsHelp(const Session& session) {
  helper_cpus_ = 0;
  return session.Run({{x_.name(), Tensor(1.f)}}, {y_.name()}, {}, nullptr).ok() && helper_cpus_ > 0;
}

int OwnCpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 0;
}

}  // namespace runnel::test
