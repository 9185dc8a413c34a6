#include "Workers.h"

#include "HloGpu/Runtime/Fork.h"

#include <unsupported/Eigen/CXX11/ThreadPool>

#include <sched.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace hlogpu::runtime {
namespace {

struct Job {
  /// Gone once all tasks are done.
  const std::function<void(int64_t, int64_t)> &body;
  int64_t count, chunk;
  std::atomic<int64_t> next = 0, done = 0;

  /// Returns how many tasks this thread ran.
  int64_t work() {
    int64_t own = 0;
    for (int64_t first; (first = next.fetch_add(chunk)) < count;) {
      int64_t end = std::min(first + chunk, count);
      body(first, end);
      done += end - first;
      own += end - first;
    }
    return own;
  }
};

/// The threads that work beside the one that runs a plan.
struct Helpers : Eigen::ThreadPool {
  Helpers() : Eigen::ThreadPool(std::max(1, int(countCores()) - 1)) {}
};
PerProcess<Helpers> pool;

} // namespace

int64_t countCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
}

double runOnAllCores(int64_t cores, int64_t count,
                     const std::function<void(int64_t, int64_t)> &work) {
  constexpr int64_t kChunksPerCore = 16;
  // A helper that wakes after the work is done still looks at the job, so it shares ownership.
  std::shared_ptr<Job> job(new Job{work, count, 1 + count / (cores * kChunksPerCore)});
  for (int64_t i = 1; i < std::min(cores, count); ++i)
    pool.get().Schedule([job] { job->work(); });
  auto start = std::chrono::steady_clock::now();
  int64_t own = job->work();
  std::chrono::duration<double, std::micro> spent = std::chrono::steady_clock::now() - start;
  while (job->done < count)
    std::this_thread::yield();
  return own ? spent.count() * double(count) / double(own) : 0;
}

} // namespace hlogpu::runtime
