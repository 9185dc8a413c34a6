#ifndef HLOGPU_RUNTIME_EXECUTABLE_H
#define HLOGPU_RUNTIME_EXECUTABLE_H

#include "HloGpu/Runtime/Card.h"
#include "HloGpu/Runtime/CustomCalls.h"
#include "HloGpu/Runtime/Device.h"
#include "HloGpu/Runtime/Fork.h"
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
  /// The caller calls `prepare` whenever `needsPreparing`, so the run leaves that work to it.
  bool isPrepared = false;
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

  /// Does ahead of such a run what may wait for all the work on a GPU: it allocates, loads kernels
  /// and instantiates a graph. That work may be a collective, which in turn waits for the run.
  /// The buffers are neither read nor written. Thread-safe.
  void prepare(Pointers parameters, Pointers results, const RunOptions &options);
  /// Whether `prepare` has anything to do, as it may again after a run on other buffers.
  virtual bool needsPreparing() const { return false; }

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
  virtual void runPlan(const RunOptions &options) {
    interpret(plan.steps, options.stream, nullptr);
  }
  virtual void preparePlan(Stream) {}
  virtual void launch(const LaunchT &launch, Stream stream) = 0;
  virtual void call(const CallT &, Stream) { fail("this device runs no library calls"); }
  /// Whether a loop's condition runs although its count is known. On a GPU that waits for each
  /// trip.
  virtual bool checksTripCounts() const { return true; }
  /// Stands for all the addresses of the current run.
  uint64_t hashAddresses() const;

private:
  /// All that a run may leave half changed.
  struct Scratch {
    std::mutex turn;
    Memory ownArena, counters;
    std::vector<void *> parameters, results;
    void *arena = nullptr;
  };

  /// Waits for its turn, and makes `getAddress` hold until that ends.
  [[nodiscard]] std::unique_lock<std::mutex> bind(Pointers parameters, Pointers results,
                                                  void *arena);
  void interpret(const Steps &steps, Stream stream, Profile *profile);
  /// The value of a predicate or selector, once the stream has computed it.
  uint32_t read(uint32_t buffer, Stream stream);

  PlanT plan;
  std::shared_ptr<Device> device;
  std::vector<Memory> constants;
  std::unordered_map<const StepT *, CustomCaller> customCallers;

  PerProcess<Scratch> scratch;
  Scratch *bound = nullptr;
  uint64_t runs = 0;
};

/// The address of each argument, which is how drivers take those of a kernel.
std::vector<void *> pointAt(std::vector<void *> &arguments);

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

/// The cores that this process may use, the largest cache and the widest vectors.
Card describeHostCard();

/// Whether oneDNN can be loaded, for the library calls of a plan for the CPU.
bool hasHostLibraries();

/// Runs the blocks of each launch on all cores.
std::unique_ptr<Executable> loadOnCpu(PlanT plan);

/// On the CPU or on the CUDA or HIP device `gpu`, whichever the plan's target is for.
std::unique_ptr<Executable> load(PlanT plan, int gpu);

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_EXECUTABLE_H
