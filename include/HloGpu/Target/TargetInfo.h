#ifndef HLOGPU_TARGET_TARGETINFO_H
#define HLOGPU_TARGET_TARGETINFO_H

#include "mlir/IR/Location.h"
#include "mlir/Support/LLVM.h"

#include <cstdint>
#include <string>

namespace hlogpu {

enum class Vendor : uint8_t { Nvidia, Amd, Cpu };

/// Every hardware fact that a pass may rely on. A CPU is described as a machine whose blocks
/// have one thread with wide vectors, so that one scheduler serves all targets.
struct TargetInfo {
  std::string name;
  Vendor vendor = Vendor::Cpu;

  // Limits, which a schedule must respect.
  int64_t warpSize = 1;
  /// The lanes among which a shuffle is cheapest; 0 where all cost the same.
  int64_t rowSize = 0;
  int64_t maxThreads = 1;
  /// Blocks that can read each other's shared memory; 1 where there are no clusters.
  int64_t maxCluster = 1;
  int64_t maxSharedBytes = 0;
  /// The most blocks, and the most threads, along the first dimension of a grid.
  int64_t maxGridBlocks = INT32_MAX;
  int64_t maxGridThreads = INT64_MAX;
  /// The widest access of one thread.
  int64_t vectorBytes = 16;
  /// The most floats, in bytes, that one atomic instruction adds; 0 where it adds only one.
  int64_t atomicAddBytes = 0;
  /// The best unit for products of 16-bit floats, as `#kernel.tiling` spells it.
  llvm::StringRef matrixUnit = "fma";
  /// The shared memory that a block may fill with the tiles of such products.
  int64_t maxTileBytes = 0;
  /// Whether a thread can copy to shared memory without waiting for the data.
  bool hasAsyncCopy = false;
  /// Whether a kernel can be started before the one ahead of it has ended.
  bool hasDependentLaunch = false;

  // Figures of a typical part, which only steer the cost model.
  int64_t sms = 1;
  int64_t threadsPerSm = 1;
  int64_t registersPerSm = 0;
  /// What a thread may need by our estimates, which are fitted to `ptxas`, before it spills.
  int64_t registersPerThread = 256;
  int64_t sharedBytesPerSm = 0;
  int64_t cacheBytes = 0;
  /// Whether f64 arithmetic runs at half the rate of f32, rather than at a 32nd or less.
  bool hasFastF64 = true;
  double bytesPerMicrosecond = 0;
  double instructionsPerMicrosecond = 0;
  /// Multiplications of 16-bit floats in the matrix units.
  double productsPerMicrosecond = 0;
  double launchMicroseconds = 0;
  double roundTripMicroseconds = 0;

  /// Whether this describes the inside of one block; see `getOneBlock`.
  bool isOneBlock = false;

  /// An SM holds this many warps of shards at once, which leaves each thread 128 registers.
  int64_t getShardWarpsPerSm() const {
    return std::max<int64_t>(1, registersPerSm / 128 / warpSize);
  }
  /// A block of `warps` warps as a machine of its own, on which the kernels of a shard run. Each
  /// warp stands for an SM, and plays blocks that have one warp and no shared memory.
  TargetInfo getOneBlock(int64_t warps) const;

  int64_t getResidentThreads() const { return sms * threadsPerSm; }
  /// The SMs that clusters of that many blocks can fill. A cluster lies within one group of SMs,
  /// and only pairs divide each group evenly.
  int64_t countSmsFor(int64_t cluster) const { return cluster > 2 ? sms - sms / 11 : sms; }
  bool isGpu() const { return vendor != Vendor::Cpu; }
  bool hasWgmma() const { return matrixUnit == "wgmma"; }

  /// Looks up `sm_90a`, `gfx942`, `host`, a CPU triple and so on, or `sm_89:sms=58:cache=48` for
  /// one card. An unknown name is reported at `loc`, with the choices.
  static mlir::FailureOr<TargetInfo> get(llvm::StringRef name, mlir::Location loc);
};

} // namespace hlogpu

#endif // HLOGPU_TARGET_TARGETINFO_H
