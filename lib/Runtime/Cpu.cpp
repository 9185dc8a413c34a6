// The host as a device, and kernels spread over its cores.

#include "HostCalls.h"
#include "Workers.h"

#include "HloGpu/Runtime/Executable.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>

namespace hlogpu::runtime {
namespace {

class HostDevice final : public Device {
public:
  Memory allocate(uint64_t bytes) override {
    constexpr size_t kCacheLine = 64, kHugePage = 2 << 20;
    // Linux grants more than it has, and kills the process when that is used.
    uint64_t installed = uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    bool isLarge = bytes >= 2 * kHugePage;
    void *address = nullptr;
    if (bytes > installed || posix_memalign(&address, isLarge ? kHugePage : kCacheLine, bytes))
      fail("out of memory: ", bytes, " bytes are needed on a host that has ", installed);
    if (isLarge)
      madvise(address, bytes, MADV_HUGEPAGE);
    return {static_cast<std::byte *>(address), std::free};
  }

  void copy(void *target, const void *source, uint64_t bytes, Stream) override {
    if (bytes)
      std::memmove(target, source, bytes);
  }

  void wait(Stream) override {}

  double time(const std::function<void()> &queue, Stream) override {
    auto start = std::chrono::steady_clock::now();
    queue();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
  }
};

class CpuExecutable final : public Executable {
public:
  explicit CpuExecutable(PlanT plan)
      : Executable(std::move(plan), getHostDevice()), code(getPlan()) {
    for (const auto &kernel : getPlan().kernels)
      if (kernel->threads != 1)
        fail("kernel '", kernel->symbol, "' has blocks of ", kernel->threads,
             " threads, expected 1 on a CPU");
    walk(getPlan().steps, [&](const StepT &step) {
      if (const LaunchT *launch = step.action.AsLaunch())
        microsecondsAlone[launch] = kShortMicroseconds;
      if (const CallT *call = step.action.AsCall())
        calls[call] =
            prepareHostCall(*call, getPlan().buffers[call->arguments.back()]->bytes, cores);
    });
  }

private:
  void launch(const LaunchT &launch, Stream) override {
    int64_t blocks = int64_t(launch.grid_x) * launch.grid_y;
    std::vector<void *> arguments = getAddresses(launch.arguments);
    auto run = [&, kernel = code.getKernel(launch.kernel)](int64_t first, int64_t end) {
      kernel(arguments.data(), first, end, launch.grid_x);
    };
    if (std::min(cores, blocks) == 1)
      return run(0, blocks);
    double &alone = microsecondsAlone.at(&launch);
    if (alone < kShortMicroseconds)
      alone = getDevice().time([&] { run(0, blocks); }, nullptr);
    else if (double estimate = runOnAllCores(cores, blocks, run); estimate > 0)
      alone = estimate;
  }

  void call(const CallT &call, Stream) override { calls.at (&call)(getAddresses(call.arguments)); }

  HostCode code;
  int64_t cores = countCores();
  std::unordered_map<const CallT *, HostCall> calls;
  /// How long each launch would take on one core, judged by its last run. Runs add no entry, so a
  /// fork finds the table whole.
  std::unordered_map<const LaunchT *, double> microsecondsAlone;
};

} // namespace

std::shared_ptr<Device> getHostDevice() { return std::make_shared<HostDevice>(); }

Card describeHostCard() {
  Card card{.architecture = "host",
            .sms = countCores(),
            .cacheBytes =
                std::max({0L, sysconf(_SC_LEVEL2_CACHE_SIZE), sysconf(_SC_LEVEL3_CACHE_SIZE)}),
            .vectorBytes = 32};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f"))
    card.vectorBytes = 64;
#endif
  return card;
}

std::unique_ptr<Executable> loadOnCpu(PlanT plan) {
  return std::make_unique<CpuExecutable>(std::move(plan));
}

} // namespace hlogpu::runtime
