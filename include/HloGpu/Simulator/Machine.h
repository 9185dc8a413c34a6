// The simulated GPU, and what it knows of the kernels that Instrument.h has prepared for it.

#ifndef HLOGPU_SIMULATOR_MACHINE_H
#define HLOGPU_SIMULATOR_MACHINE_H

#include "HloGpu/Runtime/Executable.h"

#include <map>

namespace hlogpu::sim {

/// The blocks that the machine runs at once: as few as any GPU.
constexpr int64_t kResidentBlocks = 8;

/// What an op asks of the machine, with the operands that it passes.
enum class Request : uint8_t {
  ThreadId,
  GridSize,
  /// The index of the first element.
  Read,
  Write,
  Atomic,
  /// The index and the rank. Answered with the element's bits.
  ClusterLoad,
  Barrier,
  ClusterBarrier,
  /// The value, the offset and the width. Answered with a value, and above it a bit for "valid".
  ShuffleXor,
  ShuffleUp,
  ShuffleDown,
  ShuffleIndex,
  /// The value, its bits and the width. Answered with a bit for each lane.
  Match,
  /// The counter's value and the one awaited. Answered with 1 if the thread must look again.
  Await,
  /// The index of an mbarrier, and its arrivals in each round.
  Mbarrier,
  /// The index, and whether the thread stands for its whole warp.
  Arrive,
  /// The index, and the parity of the round.
  Pass,
};

/// An op that calls the machine.
struct Site {
  Request request = Request::ThreadId;
  /// The `file:line:column` and name of the HLO instruction, where known.
  std::string place, instruction;

  /// For an access: "argument 2" or "shared buffer 0".
  std::string buffer;
  int64_t elements = 0, elementBytes = 0, lanes = 1, alignment = 1;
  bool isReadOnly = false;
  /// For shared memory: where it starts in all that the block has, in elements and in bytes.
  int64_t firstCell = -1, sharedOffset = 0;
};

/// How a kernel calls the machine. `site` is an index into KernelInfo::sites.
using Hook = int64_t (*)(int64_t site, int64_t first, int64_t second, int64_t third);

/// After its own arguments, an instrumented kernel takes its shared buffers and then the Hook.
struct KernelInfo {
  std::vector<Site> sites;
  std::vector<int64_t> sharedOffsets;
  int64_t sharedBytes = 0, sharedCells = 0;
  /// Whether threads wait for each other, so that each needs its own stack.
  bool isCooperative = false;
};

/// By the kernels' symbols in the plan.
using Instrumentation = std::map<std::string, KernelInfo>;

/// Its runs throw at the first fault, with that fault's place.
std::unique_ptr<runtime::Executable> loadOnSimulator(runtime::PlanT plan, Instrumentation kernels,
                                                     int64_t warpSize);

} // namespace hlogpu::sim

#endif // HLOGPU_SIMULATOR_MACHINE_H
