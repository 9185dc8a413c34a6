//===- ShardCost.cpp - Whether shards pay, and how many -------------------===//
//
// To plan the kernels of each candidate would take longer than all the rest of the compile. So this
// counts the instructions of the ops, and the longest chain of those that need a kernel each.
//
//===----------------------------------------------------------------------===//

#include "ShardCost.h"

#include "HloGpu/Dialect/Hlo/Precision.h"
#include "HloGpu/Dialect/Kernel/Tiles.h"
#include "HloGpu/Schedule/Planner.h"
#include "HloGpu/Support/Inputs.h"
#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Transforms/CountedLoop.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

namespace {

/// One op, in all the trips that it runs in.
struct Work {
  Operation *op;
  double runs, points, instructions;
};

bool endsKernel(Operation *op) {
  return isa<DotGeneralOp, ReduceOp, ReduceWindowOp, ConvolutionOp, ScatterOp, ScanOp,
             SelectAndScatterOp>(op);
}

class Estimate {
public:
  /// `runs` says how often the loops around this one start it.
  Estimate(WhileOp loop, const BatchDims &dims, const TargetInfo &target,
           ThreadWorkFinder findThreadWork, double runs)
      : root(loop), dims(dims), target(target), findThreadWork(findThreadWork), starts(runs),
        phases(runs * addControl(loop, runs)) {}

  /// The best way to run the loop, and the time that another way would have to beat.
  std::pair<std::optional<Sharding>, double> choose() const;

private:
  double getWithLaunches() const;
  double getWithShards(const Sharding &sharding) const;
  /// The most bytes with the batch that wait for a later kernel at any time, in all shards.
  double countHeld(BatchDims::Batch batch) const;
  bool usesMatrixUnit(Operation *op) const;
  /// The most blocks that all run at once and take equally many shards, if there are sums to share.
  int64_t countTurns(const Sharding &sharding) const;
  /// These return the phases of one run.
  double addControl(Operation *op, double runs);
  double addBlock(Block &block, double runs);

  WhileOp root;
  const BatchDims &dims;
  const TargetInfo &target;
  ThreadWorkFinder findThreadWork;
  std::vector<Work> works;
  /// The loops that no other loop in this one holds, and how often each starts.
  SmallVector<std::pair<WhileOp, double>> innerLoops;
  unsigned nesting = 0;
  bool isOnce = false;
  mutable std::map<BatchDims::Batch, double> held;
  double starts;
  /// The conditions that are tested, and the kernels that wait for each other, in all trips.
  double tests = 0, phases;
};

double Estimate::addControl(Operation *op, double runs) {
  // Inner loops with a condition tend to be short.
  constexpr double kInnerTrips = 8;
  auto loop = dyn_cast<WhileOp>(op);
  std::optional<CountedLoop> counted = loop ? CountedLoop::match(loop) : std::nullopt;
  double each = counted    ? double(counted->getTrips())
                : !loop    ? 1.0 / op->getNumRegions()
                : runs > 1 ? kInnerTrips
                           : double(kUsualTrips);
  tests += counted ? 0 : runs * std::max(each, 1.0);
  if (std::optional<ThreadWork> work =
          counted && nesting > 0 ? findThreadWork(loop) : std::nullopt) {
    works.push_back({op, runs, work->threads, work->instructions});
    return 1;
  }
  isOnce |= nesting == 0 && counted && each == 1;
  if (loop && nesting == 1)
    innerLoops.emplace_back(loop, runs);
  llvm::SaveAndRestore deeper(nesting, nesting + bool(loop));
  double chain = 0;
  for (Region &region : op->getRegions().drop_front(counted.has_value()))
    chain += each * addBlock(region.front(), runs * each);
  return chain;
}

double Estimate::addBlock(Block &block, double runs) {
  DenseMap<Operation *, double> depths;
  double longest = 1;
  for (Operation &op : block.without_terminator()) {
    double depth = 0;
    for (Value input : getInputs(&op))
      depth = std::max(depth, depths.lookup(input.getDefiningOp()));
    if (isControl(&op)) {
      // A block runs its loops one after the other.
      depth = longest + addControl(&op, runs);
    } else {
      depth += endsKernel(&op);
      works.push_back({&op, runs, countPoints(&op), countInstructions(&op)});
    }
    longest = std::max(longest, depths[&op] = depth);
  }
  return longest;
}

double Estimate::getWithLaunches() const {
  constexpr double kTestLaunches = 2;
  double microseconds = (phases + kTestLaunches * tests) * target.launchMicroseconds;
  // A loop with a condition can become a persistent kernel, but not if it holds a stretch.
  if (auto outer = dyn_cast<WhileOp>(root->getParentOp());
      isOnce && outer && !CountedLoop::match(outer))
    microseconds = 0;
  double latency = double(target.sms * target.getShardWarpsPerSm() * target.warpSize) /
                   target.instructionsPerMicrosecond;
  for (const Work &work : works) {
    double rate = target.instructionsPerMicrosecond / std::max(1.0, work.instructions);
    if (isa<DotGeneralOp, ConvolutionOp>(work.op))
      rate = getElementTypeOrSelf(work.op->getOperand(0)).getIntOrFloatBitWidth() < 32 ||
                     usesMatrixUnit(work.op)
                 ? std::max(rate, target.productsPerMicrosecond / 4)
                 : target.instructionsPerMicrosecond;
    double bytes = isa<DotGeneralOp, ReduceOp>(work.op) ? countBytes(work.op->getOperands()) : 0;
    // The state of a loop tends to stay in the cache, while a stretch passes over large arrays.
    if (isOnce && isa<DotGeneralOp, WhileOp>(work.op))
      bytes += (1 + isControl(work.op)) * countBytes(work.op->getResults());
    microseconds += work.runs * (work.instructions > 0) *
                    std::max({work.points / rate, bytes / target.bytesPerMicrosecond,
                              isControl(work.op) ? work.instructions * latency : 0});
  }
  return microseconds;
}

bool Estimate::usesMatrixUnit(Operation *op) const {
  if (!isa<DotGeneralOp>(op) || target.getOneBlock(1).productsPerMicrosecond == 0)
    return false;
  Type element = getElementTypeOrSelf(op->getOperand(0));
  return element.isF16() || element.isBF16() ||
         (element.isF32() && mayUseTf32(op, countPoints(op)));
}

double Estimate::countHeld(BatchDims::Batch batch) const {
  auto [known, isNew] = held.try_emplace(batch, 0);
  if (!isNew)
    return known->second;
  // Going backwards, an element-wise op is taken to be computed where it is used.
  DenseSet<Value> needed;
  double bytes = 0;
  for (const Work &work : llvm::reverse(works)) {
    for (Value result : work.op->getResults())
      bytes -= needed.erase(result) ? countBytes(result) : 0;
    for (Value input : getInputs(work.op))
      if (dims.find(batch, input) && !input.getDefiningOp<BroadcastInDimOp>() &&
          needed.insert(input).second)
        bytes += countBytes(input);
    if (endsKernel(work.op) || isControl(work.op))
      known->second = std::max(known->second, bytes);
  }
  return known->second;
}

int64_t Estimate::countTurns(const Sharding &sharding) const {
  auto isSum = [&](unsigned number) { return dims.isPartial(*sharding.batch, number); };
  if (!isOnce || !sharding.batch || llvm::none_of(llvm::seq(root->getNumResults()), isSum))
    return 1;
  int64_t blocks =
      std::min(sharding.shards, target.sms * target.getShardWarpsPerSm() / sharding.warps);
  while (sharding.shards % blocks)
    --blocks;
  return sharding.shards / blocks;
}

double Estimate::getWithShards(const Sharding &sharding) const {
  // The shared cache gives an SM a quarter of a byte for each instruction that it could run.
  constexpr double kPerStreamedByte = 4;
  // What a matrix unit's multiplication is worth, for each byte of a factor that must be loaded.
  constexpr double kPerFactorByte = 0.15;
  TargetInfo block = target.getOneBlock(sharding.warps);
  auto threads = double(block.getResidentThreads());
  int64_t perSm = llvm::divideCeilSigned(sharding.getBlocks(), target.sms);
  int64_t resident = std::min(perSm, target.getShardWarpsPerSm() / sharding.warps);
  auto getShare = [&](auto &&value) {
    return sharding.batch && dims.find(*sharding.batch, value) ? 1 / double(sharding.shards) : 1;
  };

  double waiting = (phases + tests) * block.launchMicroseconds, instructions = 0;
  double footprint = 0, read = 0;
  DenseSet<Value> counted;
  for (const Work &work : works) {
    double results = getShare(Value(work.op->getResults().back())), points = work.points * results;
    for (OpOperand &use : work.op->getOpOperands())
      points = std::min(points, work.points * getShare(use));
    // One warp finishes each sum.
    double sharing = threads, each = work.runs * work.instructions;
    auto sums = double(getSize(work.op->getResult(0)) * target.warpSize) * results;
    if (endsKernel(work.op) && !isa<ScatterOp>(work.op))
      sharing = std::min(threads, sums);
    if (usesMatrixUnit(work.op)) {
      // The unit takes whole squares, however few members a shard has.
      double members = kernel::kGranule;
      for (OpOperand &use : work.op->getOpOperands())
        if (std::optional<int64_t> dim =
                sharding.batch ? dims.find(*sharding.batch, use) : std::nullopt)
          members = std::min(members, double(getSizes(use.get())[*dim]) / double(sharding.shards));
      double padding = kernel::kGranule / members;
      double bytes = countBytes(work.op->getOperand(0)) / double(getSize(work.op->getOperand(0)));
      if (double tiled = work.runs * kPerFactorByte * bytes * padding; tiled < each) {
        each = tiled;
        sharing =
            std::clamp(sums * (results < 1 ? padding : 1) / (kernel::kGranule * kernel::kGranule),
                       double(target.warpSize), threads);
      }
    }
    waiting += each * std::ceil(points / sharing) * threads / block.instructionsPerMicrosecond;
    instructions += each * double(llvm::alignTo(uint64_t(std::ceil(points)), target.warpSize));
    for (OpOperand &use : work.op->getOpOperands().take_front(
             isa<DotGeneralOp, ConvolutionOp, ReduceOp>(work.op) ? 2 : 0)) {
      double share = getShare(use), bytes = countBytes(use.get()) * share;
      read += work.runs * bytes;
      if (counted.insert(use.get()).second && (share == 1 || !isOnce))
        footprint += bytes * (share < 1 ? double(resident) : 1);
    }
  }
  double moved = 0, copied = 0;
  for (Value result : root->getResults())
    if (!result.use_empty() || isOnce)
      (getShare(result) == 1 ? copied : moved) += countBytes(result);
  if (isOnce && sharding.batch) {
    // A stretch gains only by keeping its tensors on chip.
    double own = countHeld(*sharding.batch) / double(sharding.shards) * double(resident);
    if (own > double(target.sharedBytesPerSm))
      return INFINITY;
    footprint += own + copied * double(resident);
    waiting += target.roundTripMicroseconds;
  }
  double each = double(perSm * target.sms) / target.instructionsPerMicrosecond;
  double issuing = each * instructions;
  double streaming = each * kPerStreamedByte * read *
                     std::max(0.0, 1 - double(target.sharedBytesPerSm) / std::max(footprint, 1.0));
  waiting *= double(llvm::divideCeilSigned(perSm, resident));
  // Only other shards on the same SM fill the gaps of one in a loop. The ops of a stretch are wide
  // enough to fill each other's.
  double microseconds = isOnce ? (std::max(waiting, issuing) + streaming) * double(sharding.turns)
                               : std::hypot(waiting, issuing + streaming);
  double around = 2 * target.launchMicroseconds;
  if (isOnce) {
    // The ops before and behind a stretch can no longer fuse with it. They take kernels of their
    // own, which store its inputs and load its results.
    double cut = moved;
    for (Value input : getInputs(root))
      if (!input.getDefiningOp<BroadcastInDimOp>()) {
        moved += countBytes(input);
        cut += input.getDefiningOp() ? countBytes(input) : 0;
      }
    microseconds = std::hypot(microseconds, starts * moved / target.bytesPerMicrosecond);
    around += 2 * target.launchMicroseconds + cut / target.bytesPerMicrosecond;
  }
  // Each block stores its own copy of a result without the batch.
  microseconds += starts * double(sharding.getBlocks() - 1) * copied / target.bytesPerMicrosecond;
  // Every warp passes each barrier and tests each condition, whether it has work or not.
  constexpr double kPerDoubling = 0.02;
  return starts * around + microseconds * (1 + kPerDoubling * std::log2(sharding.warps));
}

std::pair<std::optional<Sharding>, double> Estimate::choose() const {
  // Loops tend to be slower in shards than estimated.
  double gain = isOnce ? 1 : 0.8;
  double least = gain * getWithLaunches();
  // If this loop stays outside kernels, those in it can still run in shards of their own.
  for (auto [loop, runs] : innerLoops) {
    BatchDims own(loop);
    Estimate inner(loop, own, target, findThreadWork, runs);
    least -= gain * inner.getWithLaunches() - inner.choose().second;
  }
  std::optional<Sharding> best;
  auto consider = [&](std::optional<BatchDims::Batch> batch, int64_t shards) {
    for (int64_t warps = 1;
         warps <= target.getShardWarpsPerSm() && warps * target.warpSize <= target.maxThreads;
         warps *= 2) {
      Sharding sharding{batch, shards, warps};
      sharding.turns = countTurns(sharding);
      if (double microseconds = getWithShards(sharding); microseconds < least)
        std::tie(least, best) = std::pair(microseconds, sharding);
    }
  };
  consider(std::nullopt, 1);
  for (auto [batch, most] : dims.getBatches())
    for (int64_t divisor = 1; divisor * divisor <= most; ++divisor)
      for (int64_t shards : {divisor, most / divisor})
        if (most % divisor == 0 && shards > 1 && shards <= target.maxGridBlocks / target.maxThreads)
          consider(batch, shards);
  return {best, least};
}

} // namespace

std::optional<Sharding> hlogpu::chooseSharding(WhileOp loop, const BatchDims &dims,
                                               const TargetInfo &target,
                                               ThreadWorkFinder findThreadWork) {
  return Estimate(loop, dims, target, findThreadWork, 1).choose().first;
}
