#include "HloGpu/Target/TargetInfo.h"
#include "HloGpu/Target/NearestTarget.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/TargetParser/TargetParser.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// What differs between the chips of one vendor.
struct Chip {
  StringRef name;
  Vendor vendor;
  StringRef matrixUnit;
  /// Of one SM.
  int64_t productsPerCycle, sharedKilobytes;
  int64_t warpSize, maxCluster, sms, threadsPerSm, cacheMegabytes;
  double terabytesPerSecond;
  bool hasFastF64 = false;
  int64_t megahertz = 1700, kiloregisters = 64;
  /// Of one block, if the card has been asked.
  int64_t blockKilobytes = 0;
  /// Of a CPU's widest registers.
  int64_t vectorBytes = 64;

  /// From sm_80 on, the driver keeps a kilobyte.
  int64_t getBlockKilobytes() const {
    bool keepsOne = vendor == Vendor::Nvidia && name != "sm_75";
    return blockKilobytes ? blockKilobytes : sharedKilobytes - keepsOne;
  }
};

constexpr Chip kChips[] = {
    {"sm_75", Vendor::Nvidia, "fma", 64, 64, 32, 1, 40, 1024, 4, 0.27},
    {"sm_80", Vendor::Nvidia, "mma_sync", 1024, 164, 32, 1, 108, 2048, 40, 1.7, true},
    {"sm_86", Vendor::Nvidia, "mma_sync", 256, 100, 32, 1, 82, 1536, 6, 0.8},
    {"sm_87", Vendor::Nvidia, "mma_sync", 512, 164, 32, 1, 16, 1536, 4, 0.2},
    {"sm_89", Vendor::Nvidia, "mma_sync", 256, 100, 32, 1, 128, 1536, 72, 0.9},
    {"sm_90", Vendor::Nvidia, "mma_sync", 1280, 228, 32, 8, 132, 2048, 50, 3.0, true},
    {"sm_90a", Vendor::Nvidia, "wgmma", 2048, 228, 32, 8, 132, 2048, 50, 3.0, true},
    {"sm_100", Vendor::Nvidia, "mma_sync", 1024, 228, 32, 8, 148, 2048, 126, 7.0, true},
    {"sm_100a", Vendor::Nvidia, "mma_sync", 1024, 228, 32, 8, 148, 2048, 126, 7.0, true},
    {"sm_103", Vendor::Nvidia, "mma_sync", 1024, 228, 32, 8, 148, 2048, 126, 7.0},
    {"sm_103a", Vendor::Nvidia, "mma_sync", 1024, 228, 32, 8, 148, 2048, 126, 7.0},
    {"sm_110", Vendor::Nvidia, "mma_sync", 1024, 228, 32, 8, 20, 1536, 32, 0.25},
    {"sm_120", Vendor::Nvidia, "mma_sync", 256, 100, 32, 8, 170, 1536, 96, 1.6},
    {"sm_120a", Vendor::Nvidia, "mma_sync", 256, 100, 32, 8, 170, 1536, 96, 1.6},
    {"sm_121", Vendor::Nvidia, "mma_sync", 256, 100, 32, 8, 48, 1536, 24, 0.25},
    {"sm_121a", Vendor::Nvidia, "mma_sync", 256, 100, 32, 8, 48, 1536, 24, 0.25},
    {"gfx908", Vendor::Amd, "mfma", 512, 64, 64, 1, 120, 2560, 8, 1.0, true, 1500},
    {"gfx90a", Vendor::Amd, "mfma", 512, 64, 64, 1, 104, 2048, 8, 1.4, true, 1700, 128},
    {"gfx942", Vendor::Amd, "mfma", 1024, 64, 64, 1, 304, 2048, 256, 4.3, true, 2100, 128},
    {"gfx950", Vendor::Amd, "mfma", 2048, 160, 64, 1, 256, 2048, 256, 6.5, true, 2200, 128},
    {"gfx1030", Vendor::Amd, "fma", 64, 64, 32, 1, 80, 1024, 128, 0.45, false, 2250},
    {"gfx1100", Vendor::Amd, "wmma", 256, 64, 32, 1, 96, 1024, 96, 0.8, false, 2500, 96},
    {"gfx1101", Vendor::Amd, "wmma", 256, 64, 32, 1, 60, 1024, 64, 0.55, false, 2400, 96},
    {"gfx1102", Vendor::Amd, "wmma", 256, 64, 32, 1, 32, 1024, 32, 0.25, false, 2650},
    {"gfx1103", Vendor::Amd, "wmma", 256, 64, 32, 1, 12, 1024, 2, 0.08, false, 2700},
    {"gfx1150", Vendor::Amd, "wmma", 256, 64, 32, 1, 16, 1024, 2, 0.1, false, 2900},
    {"gfx1151", Vendor::Amd, "wmma", 256, 64, 32, 1, 40, 1024, 32, 0.22, false, 2900, 96},
    {"gfx1200", Vendor::Amd, "wmma_rdna4", 512, 64, 32, 1, 32, 1024, 32, 0.28, false, 3100, 96},
    {"gfx1201", Vendor::Amd, "wmma_rdna4", 512, 64, 32, 1, 64, 1024, 64, 0.57, false, 2950, 96},
};

TargetInfo describe(const Chip &chip) {
  bool isAmd = chip.vendor == Vendor::Amd;
  constexpr int64_t kLanes = 128;
  int64_t sharedBytes = (isAmd ? chip.sharedKilobytes : 48) << 10;
  bool addsPairs = llvm::is_contained({"gfx942", "gfx950", "gfx1200", "gfx1201"}, chip.name);
  return {.name = chip.name.str(),
          .vendor = chip.vendor,
          .warpSize = chip.warpSize,
          .rowSize = isAmd ? 16 : 0,
          .maxThreads = 1024,
          .maxCluster = chip.maxCluster,
          .maxSharedBytes = sharedBytes,
          .maxGridThreads = isAmd ? UINT32_MAX : INT64_MAX,
          // Clusters, vector atomics and dependent launch all came with sm_90.
          .atomicAddBytes = chip.maxCluster > 1 ? 16
                            : addsPairs         ? 4
                                                : 0,
          .matrixUnit = chip.matrixUnit,
          .maxTileBytes = std::max(sharedBytes, chip.getBlockKilobytes() << 10),
          // It came with the same generation as the matrix instructions that we use.
          .hasAsyncCopy = !isAmd && chip.matrixUnit != "fma",
          .hasDependentLaunch = chip.maxCluster > 1,
          .sms = chip.sms,
          .threadsPerSm = chip.threadsPerSm,
          .registersPerSm = chip.kiloregisters << 10,
          // LLVM takes about a third more, and only CDNA has a second file of registers for that.
          .registersPerThread = isAmd && chip.warpSize == 32 ? 176 : 256,
          .sharedBytesPerSm = chip.sharedKilobytes << 10,
          .cacheBytes = chip.cacheMegabytes << 20,
          .hasFastF64 = chip.hasFastF64,
          .bytesPerMicrosecond = chip.terabytesPerSecond * 1e6,
          .instructionsPerMicrosecond = double(kLanes * chip.megahertz * chip.sms),
          .productsPerMicrosecond = double(chip.megahertz * chip.productsPerCycle * chip.sms),
          .launchMicroseconds = 2,
          .roundTripMicroseconds = 0.6};
}

/// A typical processor, not the compiling machine, so that an object file is the same wherever it
/// is compiled.
constexpr Chip kProcessor{"", Vendor::Cpu, "fma", 0, 0, 1, 1, 16, 1, 32, 0.05};

TargetInfo describeCpu(const Chip &chip) {
  constexpr double kInstructionsEach = 2.5e4;
  return {.name = chip.name.str(),
          .vectorBytes = chip.vectorBytes,
          .sms = chip.sms,
          .registersPerSm = 256,
          .cacheBytes = chip.cacheMegabytes << 20,
          .bytesPerMicrosecond = chip.terabytesPerSecond * 1e6,
          .instructionsPerMicrosecond = kInstructionsEach * double(chip.sms),
          .launchMicroseconds = 2};
}

/// A chip of the table, a CPU, or for another of AMD's that LLVM knows, the one that stands for it.
/// Code for AMD runs on one chip only, so such a chip keeps its own name.
std::optional<Chip> findChip(StringRef name) {
  const Chip *found = llvm::find_if(kChips, [&](const Chip &chip) { return chip.name == name; });
  if (found != std::end(kChips))
    return *found;
  llvm::Triple triple(name);
  if (name == "host" ||
      (name.contains('-') && (triple.isX86() || triple.isARM() || triple.isAArch64()))) {
    Chip processor = kProcessor;
    processor.name = name;
    return processor;
  }
  llvm::AMDGPU::IsaVersion isa = llvm::AMDGPU::getIsaVersion(name);
  found = llvm::find_if(kChips, [&](const Chip &chip) {
    return chip.vendor == Vendor::Amd && llvm::AMDGPU::getIsaVersion(chip.name).Major == isa.Major;
  });
  if (found == std::end(kChips) || !name.starts_with("gfx") || name.contains('-'))
    return std::nullopt;
  Chip like = *found;
  like.name = name;
  // Within a generation, only RDNA 3's matrix units are the same in every chip.
  if (isa.Major != 11 || isa.Minor > 5)
    like.matrixUnit = "fma";
  return like;
}

/// Reads `sms=58:cache=48:shared=99`.
LogicalResult readFigures(StringRef figures, Chip &chip) {
  constexpr int64_t kMost = 4096;
  for (StringRef figure : llvm::split(figures, ':')) {
    auto [key, number] = figure.split('=');
    int64_t *field = llvm::StringSwitch<int64_t *>(key)
                         .Case("sms", &chip.sms)
                         .Case("cache", &chip.cacheMegabytes)
                         .Case("shared", &chip.blockKilobytes)
                         .Case("vector", &chip.vectorBytes)
                         .Default(nullptr);
    if (!field || number.getAsInteger(10, *field) || *field < 1 || *field > kMost)
      return failure();
  }
  return success(llvm::is_contained({32, 64}, chip.vectorBytes));
}

} // namespace

TargetInfo TargetInfo::getOneBlock(int64_t warps) const {
  // A barrier, and the time in which the first loads after it come from the SM's own memory.
  constexpr double kPhaseMicroseconds = 0.08;
  // The most multiplications that `mma_sync` makes in the time of one instruction.
  constexpr double kProductsEach = 16;
  double instructions =
      instructionsPerMicrosecond * double(warps) / double(sms * getShardWarpsPerSm());
  // A warp that is alone can only use a unit that takes its factors from registers.
  bool hasUnit = vendor == Vendor::Nvidia && matrixUnit != "fma";
  return {.name = name,
          .vendor = vendor,
          .warpSize = warpSize,
          .rowSize = rowSize,
          .maxThreads = warpSize,
          .vectorBytes = vectorBytes,
          .matrixUnit = hasUnit ? "mma_sync" : "fma",
          .sms = warps,
          .threadsPerSm = warpSize,
          .registersPerSm = registersPerSm / getShardWarpsPerSm(),
          .cacheBytes = cacheBytes,
          .hasFastF64 = hasFastF64,
          .bytesPerMicrosecond = instructions,
          .instructionsPerMicrosecond = instructions,
          .productsPerMicrosecond =
              hasUnit
                  ? std::min(productsPerMicrosecond / instructionsPerMicrosecond, kProductsEach) *
                        instructions
                  : 0,
          .launchMicroseconds = kPhaseMicroseconds,
          .isOneBlock = true};
}

FailureOr<TargetInfo> TargetInfo::get(StringRef text, Location loc) {
  auto [name, figures] = text.split(':');
  if (std::optional<Chip> chip = findChip(name)) {
    if (text != name && failed(readFigures(figures, *chip)))
      return emitError(loc) << "expected the count of SMs or other figures after the target, as in "
                               "sm_89:sms=58:cache=48:shared=99 or host:sms=8:vector=32, found '"
                            << figures << "'";
    return chip->vendor == Vendor::Cpu ? describeCpu(*chip) : describe(*chip);
  }

  InFlightDiagnostic error = emitError(loc) << "unknown target '" << text << "'; choose from ";
  for (const Chip &chip : kChips)
    error << chip.name << ", ";
  return error << "host, or an x86 or Arm triple such as x86_64-pc-linux";
}

std::string hlogpu::findNearestTarget(const runtime::Card &card) {
  auto getGeneration = [](StringRef name) {
    unsigned number = 0;
    return name.consume_front("sm_") && !name.consumeInteger(10, number) ? number : 0;
  };
  std::optional<Chip> nearest = findChip(card.architecture);
  if (!nearest)
    for (const Chip &chip : kChips)
      if (chip.vendor == Vendor::Nvidia && !chip.name.ends_with("a") &&
          getGeneration(chip.name) <= getGeneration(card.architecture))
        nearest = chip;
  if (!nearest)
    return card.architecture;
  std::string target = nearest->name.str();
  if (card.sms && card.sms != nearest->sms)
    target += ":sms=" + std::to_string(card.sms);
  if (int64_t megabytes = card.cacheBytes >> 20; megabytes && megabytes != nearest->cacheMegabytes)
    target += ":cache=" + std::to_string(megabytes);
  if (int64_t kilobytes = card.sharedBytesPerBlock >> 10;
      kilobytes && kilobytes != nearest->getBlockKilobytes())
    target += ":shared=" + std::to_string(kilobytes);
  if (card.vectorBytes && card.vectorBytes != nearest->vectorBytes)
    target += ":vector=" + std::to_string(card.vectorBytes);
  return target;
}
