#ifndef HLOGPU_RUNTIME_EXECUTABLE_H
#define HLOGPU_RUNTIME_EXECUTABLE_H

#include "HloGpu/Runtime/CustomCalls.h"
#include "HloGpu/Runtime/Device.h"
#include "HloGpu/Runtime/Plan.h"

#include <mutex>
#include <span>
#include <unordered_map>

namespace hlogpu::runtime {

struct StepTime {
  uint64_t calls = 0;
  double microseconds = 0;
};

/// The time taken by each launch, call and copy that ran.
using Profile = std::unordered_map<const StepT *, StepTime>;

struct RunOptions {
  Stream stream = nullptr;
  /// If given, the steps run one at a time, and their times are added to it.
  Profile *profile = nullptr;
  /// Reading an assertion waits for the device. A run that fails one still stays in its buffers.
  bool checksAssertions = true;
  /// Scratch memory of the plan's `arena_bytes`, lent for this run. Else the executable's own.
  void *arena = nullptr;
};

/// A plan that is ready to run on a device, with its own constants, arena and counters. A subclass
/// says how a kernel is launched. Runs share the arena, so they take turns.
class Executable {
public:
  using Pointers = std::span<void *const>;

  virtual ~Executable() = default;

  const PlanT &getPlan() const { return plan; }
  Device &getDevice() const { return *device; }

  /// Queues one run on buffers in the device's memory, laid out as the plan says. Thread-safe.
  void run(Pointers parameters, Pointers results, const RunOptions &options = {});

  /// Where the plan's buffers lie. It holds only during a run.
  std::byte *getAddress(uint32_t buffer) const;
  std::vector<void *> getAddresses(std::span<const uint32_t> buffers) const;

protected:
  Executable(PlanT plan, std::shared_ptr<Device> device,
             HloGpuPlatform platform = HloGpuPlatformCpu);

  bool hasCustomCalls() const { return !customCallers.empty(); }

  /// Surrounds all the work of one run, which `queue` puts on the stream.
  virtual void takeTurn(Stream stream, const std::function<void()> &queue) { queue(); }
  /// Queues the plan's steps. By default the host follows the loops and branches.
  virtual void runPlan(Stream stream) { interpret(plan.steps, stream, nullptr); }
  virtual void launch(const LaunchT &launch, Stream stream) = 0;
  virtual void call(const CallT &, Stream) { fail("only the cuda device runs library calls"); }
  /// Stands for all the addresses of the current run.
  uint64_t hashAddresses() const;

private:
  void bind(Pointers parameters, Pointers results, Stream stream);
  void interpret(const Steps &steps, Stream stream, Profile *profile);
  /// The value of a predicate or selector, once the stream has computed it.
  uint32_t read(uint32_t buffer, Stream stream);

  PlanT plan;
  std::shared_ptr<Device> device;
  std::vector<Memory> constants;
  Memory arena, counters;
  std::unordered_map<const StepT *, CustomCaller> customCallers;

  std::mutex turn;
  std::vector<void *> boundParameters, boundResults;
  uint64_t runs = 0;
  void *boundArena = nullptr;
};

/// The function that a CPU kernel compiles to; see `Kernel` in Plan.fbs.
using HostKernel = void (*)(void *const *arguments, int64_t firstBlock, int64_t endBlock,
                            int64_t gridX);

/// The shared libraries in a plan, loaded into this process.
class HostCode {
public:
  explicit HostCode(const PlanT &plan);
  HostKernel getKernel(uint32_t index) const { return kernels[index]; }

private:
  std::vector<std::shared_ptr<void>> libraries;
  std::vector<HostKernel> kernels;
};

/// Runs the blocks of each launch on all cores.
std::unique_ptr<Executable> loadOnCpu(PlanT plan);

/// On the CPU or on the CUDA device `gpu`, whichever the plan's target is for.
std::unique_ptr<Executable> load(PlanT plan, int gpu);

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_EXECUTABLE_H
