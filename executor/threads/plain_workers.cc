#include "runnel/executor/threads/plain_workers.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "runnel/executor/threads/spin.h"

namespace runnel::internal {
namespace {

constinit thread_local int thread_number = 0;

class PlainWorkers final : public Workers {
 public:
  explicit PlainWorkers(int num_threads) : num_threads_(num_threads) {}

  bool Start() override {
    try {
      for (int i = std::ssize(threads_) + 1; i < num_threads_; ++i) {
        threads_.emplace_back(&PlainWorkers::Serve, this, i);
      }
    } catch (const std::system_error&) {
      // Those that have started do the work.
    }
    return !threads_.empty();
  }

  bool Finish() override {
    std::unique_lock lock(mutex_);
    is_finished_ = true;
    lock.unlock();
    for_threads_.notify_all();
    for (std::thread& thread : threads_) thread.join();
    return true;
  }

  void Execute(absl::FunctionRef<void()> work) override {
    CountedGroup group(this);
    const std::exception_ptr exception = group.Join(work);
    std::unique_lock lock(mutex_);
    while (group.unfinished > 0) {
      const auto has_news = [&] { return group.unfinished == 0 || group.queued > 0; };
      if (group.queued > 0) {
        Run(std::ranges::find(queue_, &group, &Call::group), lock);
      } else {
        Await(has_news, for_callers_, lock);
      }
    }
    if (exception) std::rethrow_exception(exception);
  }

  void Spawn(ThreadPool::Task task, void* context, int index) override {
    const bool is_awaited = is_inside();
    CountedGroup& group =
        is_awaited ? static_cast<CountedGroup&>(*TaskGroup::Current()) : from_outside_;
    std::unique_lock lock(mutex_);
    queue_.push_back({&group, task, context, index});
    ++queued_;
    ++group.queued;
    ++group.unfinished;
    lock.unlock();
    for_threads_.notify_one();
    if (is_awaited) for_callers_.notify_all();
  }

  int CurrentThread() const override { return thread_number; }

 private:
  // The atomics here change only under the mutex, and are read without it while spinning.
  struct CountedGroup : TaskGroup {
    using TaskGroup::TaskGroup;

    std::atomic<int> queued = 0;
    std::atomic<int> unfinished = 0;
  };

  struct Call {
    CountedGroup* group;
    ThreadPool::Task task;
    void* context;
    int index;
  };

  using Lock = std::unique_lock<std::mutex>;

  void Serve(int number) {
    thread_number = number;
    Lock lock(mutex_);
    while (!queue_.empty() || !is_finished_) {
      if (queue_.empty()) {
        Await([&] { return queued_ > 0 || is_finished_; }, for_threads_, lock);
      } else {
        Run(queue_.begin(), lock);
      }
    }
  }

  // Waking a thread costs more than a small task, so it spins first. On return, another thread may
  // have taken what it was waiting for.
  template <typename Ready>
  static void Await(Ready is_ready, std::condition_variable& signal, Lock& lock) {
    lock.unlock();
    const bool was_ready = SpinUntil(is_ready);
    lock.lock();
    if (!was_ready) signal.wait(lock, is_ready);
  }

  void Run(std::deque<Call>::iterator place, Lock& lock) {
    const Call call = *place;
    queue_.erase(place);
    --queued_;
    --call.group->queued;
    lock.unlock();
    call.group->Join([&] { call.task(call.context, call.index); });
    lock.lock();
    if (--call.group->unfinished == 0) for_callers_.notify_all();
  }

  const int num_threads_;
  std::vector<std::thread> threads_;
  CountedGroup from_outside_{nullptr};

  std::mutex mutex_;
  std::condition_variable for_threads_;
  std::condition_variable for_callers_;
  std::deque<Call> queue_;
  std::atomic<int> queued_ = 0;
  std::atomic<bool> is_finished_ = false;
};

}  // namespace

std::unique_ptr<Workers> MakePlainWorkers(int num_threads) {
  return std::make_unique<PlainWorkers>(num_threads);
}

}  // namespace runnel::internal
