#include <sched.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <ctime>
#include <limits>
#include <thread>

#include "runtime/machine.hpp"
#include "runtime/thread_pool.hpp"
#include "sketch.hpp"

namespace softneuro::sketch {
namespace {

using std::chrono::milliseconds;

template <class Body>
void for_tasks(int threads, int64_t count, Body body) {
  const sn_task task = [](void* context, int64_t index, int32_t worker) {
    (*static_cast<Body*>(context))(index, worker);
  };
  parallel_for(threads, count, task, &body);
}

/// Each of two tasks waits for the other, which takes two threads.
bool two_tasks_meet() {
  std::atomic<int> arrived = 0;
  std::atomic<bool> met = true;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  for_tasks(2, 2, [&](int64_t /*task*/, int /*worker*/) {
    for (++arrived; arrived < 2 && met; std::this_thread::yield()) {
      if (std::chrono::steady_clock::now() > deadline) met = false;
    }
  });
  return met;
}

TEST(ThreadPool, RunsEachTaskOnceOnAWorkerInRange) {
  for (const int threads : {5, 1, 2, 3}) {
    for (const int64_t count : {0, 1, 2, 7, 1000}) {
      std::vector<std::atomic<int>> runs(count);
      for_tasks(threads, count, [&](int64_t task, int worker) { runs[task] += worker < threads ? 1 : 100; });
      EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), count);
    }
  }
}

TEST(ThreadPool, ANestedJobRunsOnItsCaller) {
  std::atomic<int> runs = 0;
  for_tasks(3, 6, [&](int64_t, int) { for_tasks(3, 5, [&](int64_t, int) { ++runs; }); });
  EXPECT_EQ(runs, 30);
}

TEST(ThreadPool, WorkersSleepWhenIdleAndWakeAgain) {
  ASSERT_TRUE(two_tasks_meet());
  std::this_thread::sleep_for(milliseconds(50));
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(milliseconds(100));
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 100);
  EXPECT_TRUE(two_tasks_meet());
}

TEST(ThreadPool, TheAffinityMaskLimitsTheThreads) {
  const auto pinned_count = [] {
    cpu_set_t mask{};
    CPU_SET(sched_getcpu(), &mask);
    sched_setaffinity(0, sizeof(mask), &mask);
    return available_threads();
  };
  EXPECT_EXIT(_exit(pinned_count()), testing::ExitedWithCode(1), "");
}

class Threads : public testing::Test, public Sketch {
 protected:
  Threads() { output(add("sigmoid", {dense(input({200, 64}), 64, 64)})); }
};

TEST_F(Threads, TheChildOfAForkRunsAndExits) {
  const Session tested = session({.threads = 3});
  const Tensors expected = tested.run(inputs);
  const auto in_child = [&] {
    alarm(20);
    return is_close(tested.run(inputs), expected, 0) && two_tasks_meet() ? 0 : 1;
  };
  EXPECT_EXIT(std::exit(in_child()), testing::ExitedWithCode(0), "");
  EXPECT_TRUE(is_close(tested.run(inputs), expected, 0));
}

TEST_F(Threads, OneSessionServesManyCallersAndShapes) {
  const Session tested = session({.threads = 3});
  std::vector<std::pair<Tensor, Tensors>> jobs;
  for (int64_t rows = 1; rows < 200; rows += 9) {  // more shapes than there are cached plans
    const Tensor x = uniform({rows, 64});
    jobs.emplace_back(x, session({.threads = 1}).run(x));
  }
  std::vector<std::jthread> callers;
  for (const size_t stride : {1, 1, 3, 5}) {
    callers.emplace_back([&, stride] {
      for (size_t run = 0; run < 50; ++run) {
        const auto& [x, expected] = jobs[run * stride % jobs.size()];
        ASSERT_TRUE(is_close(tested.run(x), expected, 0));
      }
    });
  }
}

TEST_F(Threads, TheCallersFloatingPointModeNeitherChangesNorMatters) {
  const Tensors expected = session({.threads = 1}).run(inputs);
  std::fesetround(FE_UPWARD);
  const Tensors actual = session({.threads = 3}).run(inputs);
  const volatile float tiny = std::numeric_limits<float>::denorm_min();
  const volatile float doubled = tiny + tiny;
  const volatile float rounded = 1 + tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(doubled, 0);
  EXPECT_GT(rounded, 1);
  EXPECT_TRUE(is_close(actual, expected, 0));
}

TEST_F(Threads, TheCountIsChecked) {
  EXPECT_EQ(session().threads(), std::min(available_threads(), kMaxThreads));
  for (const int threads : {-1, kMaxThreads + 1}) {
    EXPECT_THAT([&] { session({.threads = threads}); }, fails_with<UsageError>("thread count"));
  }
}

}  // namespace
}  // namespace softneuro::sketch
