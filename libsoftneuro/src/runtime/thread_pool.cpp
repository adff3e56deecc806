#include "runtime/thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <system_error>
#include <thread>

#include "runtime/float_mode.hpp"

namespace softneuro {
namespace {

/// Longer than the serial stretches within a run, and short enough that a model run now and then costs little.
constexpr std::chrono::microseconds kSpinTime{1000};
constexpr int kSpinsPerYield = 256;

void pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

/// Each worker starts on its own run of tasks, so that it meets the same data from one layer to the next, and then
/// helps the others. The caller waits only for workers that have started, never for one that is still waking up.
class ThreadPool {
 public:
  /// False if the pool is busy.
  bool try_run(int threads, int64_t count, sn_task task, void* context) {
    if (busy_.test_and_set(std::memory_order_acquire)) return false;
    threads = start_workers(threads);
    job_ = {task, context, threads};
    for (int index = 0; index < threads; ++index) {
      Worker& worker = workers_[index];
      worker.next.store(count * index / threads, std::memory_order_relaxed);
      worker.end = count * (index + 1) / threads;
    }
    for (int index = 1; index < threads; ++index) {
      if (workers_[index].state.exchange(kPosted) == kAsleep) workers_[index].state.notify_one();
    }
    work(0);
    for (int index = 1; index < threads; ++index) recall(workers_[index]);
    busy_.clear(std::memory_order_release);
    return true;
  }

 private:
  enum State : int { kIdle, kPosted, kWorking, kAsleep };  // NOLINT(performance-enum-size): the size of a futex

  struct alignas(128) Worker {
    std::atomic<State> state = kIdle;
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  struct alignas(128) Job {
    sn_task task = nullptr;
    void* context = nullptr;
    int threads = 0;
  };

  static bool change(Worker& worker, State from, State to) { return worker.state.compare_exchange_strong(from, to); }

  /// Returns how many threads there are to use, which is fewer if the system refuses more.
  int start_workers(int threads) {
    try {
      for (; started_ < threads; ++started_) std::thread([this, index = started_] { serve(index); }).detach();
    } catch (const std::system_error&) {
      return started_;
    }
    return threads;
  }

  void work(int index) {
    const Job job = job_;
    for (int offset = 0; offset < job.threads; ++offset) {
      Worker& owner = workers_[(index + offset) % job.threads];
      while (owner.next.load(std::memory_order_relaxed) < owner.end) {
        const int64_t task = owner.next.fetch_add(1, std::memory_order_relaxed);
        if (task < owner.end) job.task(job.context, task, index);
      }
    }
  }

  static void recall(Worker& worker) {
    if (worker.state.load() == kPosted && change(worker, kPosted, kIdle)) return;
    for (int spins = 1; worker.state.load(std::memory_order_acquire) == kWorking; ++spins) {
      spins % kSpinsPerYield == 0 ? std::this_thread::yield() : pause();
    }
  }

  static void await_job(Worker& worker) {
    auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    for (int spins = 1; worker.state.load() != kPosted || !change(worker, kPosted, kWorking); ++spins) {
      pause();
      if (spins % kSpinsPerYield != 0) continue;
      if (std::chrono::steady_clock::now() < deadline) {
        std::this_thread::yield();
      } else if (change(worker, kIdle, kAsleep)) {
        worker.state.wait(kAsleep);
        deadline = std::chrono::steady_clock::now() + kSpinTime;
      }
    }
  }

  [[noreturn]] void serve(int index) {
    pthread_setname_np(pthread_self(), "softneuro");
    const FlushDenormals flush;
    while (true) {
      await_job(workers_[index]);
      work(index);
      workers_[index].state.store(kIdle, std::memory_order_release);
    }
  }

  Job job_;
  std::array<Worker, kMaxThreads> workers_;
  std::atomic_flag busy_;
  int started_ = 1;
};

/// Never destroyed, as its workers never end. The child of a fork has none of them, so it starts afresh.
ThreadPool& process_pool() {
  static ThreadPool* const kPool = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&process_pool()) ThreadPool(); });
    return new ThreadPool();
  }();
  return *kPool;
}

}  // namespace

void parallel_for(int threads, int64_t count, sn_task task, void* context) {
  threads = static_cast<int>(std::min<int64_t>(threads, count));
  if (threads > 1 && process_pool().try_run(threads, count, task, context)) return;
  for (int64_t index = 0; index < count; ++index) task(context, index, 0);
}

sn_run lend_threads(int threads) {
  sn_run run{};
  run.size = sizeof(sn_run);
  run.threads = threads;
  run.parallel_for = [](const sn_run* self, int64_t count, sn_task task, void* context) {
    parallel_for(self->threads, count, task, context);
  };
  return run;
}

}  // namespace softneuro
