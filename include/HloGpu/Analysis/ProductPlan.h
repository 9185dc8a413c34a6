#ifndef HLOGPU_ANALYSIS_PRODUCTPLAN_H
#define HLOGPU_ANALYSIS_PRODUCTPLAN_H

#include "HloGpu/Analysis/Limits.h"
#include "HloGpu/Dialect/Kernel/Tiles.h"

namespace hlogpu {

/// The axes of a product. It sums along the depth, and each of its inner products along features of
/// its own. In an attention, the rows are the queries and the depth runs over the keys.
enum Dim : uint8_t { kBatch, kRow, kColumn, kDepth, kFeature, kSecondFeature };
template <typename T>
using PerDim = std::array<T, kSecondFeature + 1>;
constexpr size_t kMostInnerProducts = 2;

/// A matrix that a block computes element by element, and keeps in shared memory.
struct Factor {
  NodeId value;
  Dim kept, summed;
  /// Whether its data is contiguous along the `kept` axis.
  bool isTransposed = false;
  /// The neighbouring elements that a thread takes at once.
  int64_t vector = 1;
  /// A `Load` that is the value wherever all `conditions` hold, and that can be copied as it is.
  /// The value is zero elsewhere.
  std::optional<NodeId> copied = {};
  Nodes conditions = {};
  /// Set if that load reads plain matrices, which bulk copies can take. They start at multiples of
  /// `stride` below `count * stride`, and their lines lie `pitch` apart.
  struct Matrices {
    int64_t count, stride, pitch;
  };
  std::optional<Matrices> matrices = {};
  /// What one element costs.
  double bytes = 0, instructions = 0;

  Dim getLines() const { return isTransposed ? summed : kept; }
  Dim getContiguous() const { return isTransposed ? kept : summed; }
};

/// What a thread keeps that only starts bulk copies.
constexpr int64_t kProducerRegisters = 32;

/// The rows of a *band*, whose results a product can sum before it stores them. They are those of
/// one `wgmma`.
constexpr int64_t kBandRows = kernel::kWarpGroup * kernel::kGranule;

/// The exponential of this, and of anything lower, is 0 in f32.
constexpr double kExpUnderflow = -104;

/// A left factor that follows element-wise from *inner products*, as the weights of an attention
/// follow from the products of queries and keys. It exists only in registers.
struct Chain {
  /// For each inner product, the factor that belongs to the rows, and the node for its sum.
  llvm::SmallVector<Factor, kMostInnerProducts> held;
  Nodes sums;
  /// The left factor, or the logit of a softmax.
  NodeId term = 0;
  /// Results with an element for each row and each position along the depth.
  llvm::SmallVector<Output, 1> outputs = {};
  /// An f32 that is summed along the depth besides, such as a likelihood beside its gradient.
  std::optional<NodeId> summand = {};
  /// The nodes that stand for that sum, or for the sum of a softmax's numerators.
  Nodes totals = {};
  /// The inner product whose other factor is the right factor too, and lies the same way.
  std::optional<size_t> sharing = {};
  /// A second product along the same axes. Its right factor is the other factor of inner product
  /// number `sharing`.
  struct Sibling {
    NodeId term, right, sum;
    size_t sharing = 0;
    NodeId padded = 0;
  };
  std::optional<Sibling> sibling = {};

  /// The `term`, but 0 past the depth. For a softmax it is in f32, and -inf there.
  NodeId padded = 0;
  /// The same of the `summand`.
  NodeId paddedSummand = 0;
  /// For one row, as i32: the masks leave the keys from `first` to before `end`, and those from
  /// `innerFirst` to before `innerEnd` give each of the `tests` its outcome.
  NodeId first = 0, end = 0, innerFirst = 0, innerEnd = 0;
  llvm::SmallVector<std::pair<NodeId, bool>> tests = {};
  /// Outside the first range the `term` is 0, unless this holds anywhere along the depth. It does
  /// not depend on the row.
  std::optional<NodeId> leaks = {};
  /// About the share of all terms that lie in the first range, and whether the last rows have more
  /// of them than the first.
  double density = 1;
  bool widens = true;
  double instructions = 0;
};

/// Weights `exp(logit - maximum)`. The maximum is that of the keys so far, and the sums are scaled
/// down whenever it rises.
struct Softmax {
  /// Where it is false, a key takes no part at all, like those past a bounded dimension.
  std::optional<NodeId> live = {};
  /// What the maximum is taken of.
  NodeId candidate = 0;
  /// The nodes that stand for a row's maximum.
  Nodes maxima = {};
  /// Whether an output has one of them. Otherwise it may pass over NaN, which is quicker on some
  /// GPUs.
  bool needsMaximum = false;
  /// Whether the weights are divided by their total.
  bool isNormalized = false;
  /// If the program goes on to scale each weight, as dropout does: the weight before and after.
  std::optional<std::array<NodeId, 2>> scaling = {};
  /// The latter, but 0 past the depth.
  NodeId scaled = 0;
  /// The highest logit outside the chain's first range. Unless it is -inf, only a row's maximum can
  /// show that those keys weigh nothing, and a block whose rows do not all show it goes back for
  /// them.
  double ceiling = -INFINITY;
};

/// A kernel around one matrix product, and any inner products in its left factor.
struct ProductPlan {
  /// Has the graph of all values, and the outputs. Its axes are the rows and the columns. What
  /// follows from a chain's maxima and totals spans only the rows.
  Part part;
  PerDim<Axis> axes;
  /// The type of all factors.
  mlir::Type element;
  bool mayUseTf32 = false;
  /// The factors of which each step along the depth takes a new tile: the left one, or one of each
  /// inner product, and then the right one. Those of an attention are the keys and the values.
  llvm::SmallVector<Factor, kMostInnerProducts + 1> factors;
  std::optional<Chain> chain;
  /// Needs a chain.
  std::optional<Softmax> softmax;
  /// Stands for the sum in the outputs.
  NodeId sum = 0;
  /// Whether the outputs are contiguous along the rows.
  bool isTransposed = false;
  /// Whether the factors have changed sides, so that the results have contiguous rows.
  bool isSwapped = false;
  /// The run-time sizes at which it may stop. Those along the depth have no period.
  PerDim<llvm::SmallVector<Limit, 1>> limits;
  /// For one element of the outputs.
  double instructions = 0;
  /// The bytes that one element of the outputs loads and stores for itself alone.
  double loadedBytes = 0, storedBytes = 0;
  /// What it reads and writes of its arguments.
  double bytes = 0;

  kernel::Tiling tiling;
  /// If there are fewer than tiles of the results, they take several in turn.
  int64_t blocks = 0;
  /// With bulk copies: the blocks on one SM, and the registers of a thread with sums. That
  /// is 0 if an equal share is enough.
  int64_t residentBlocks = 0, sumRegisters = 0;
  /// Those of its registers that the product itself does not need.
  int64_t spareRegisters = 0;
  /// The buffer for the partial sums of blocks that share the depth, or for the maps of bulk
  /// copies.
  unsigned scratch = 0;

  Axis addAxis(int64_t extent) { return {part.graph.algebra.addVariable({0, extent - 1}), extent}; }
  int64_t getElementBytes() const { return element.getIntOrFloatBitWidth() / 8; }
  int64_t getSumBytes() const { return kernel::getSumType(element).getIntOrFloatBitWidth() / 8; }
  int64_t getTile(Dim dim) const;
  int64_t countTiles(Dim dim) const {
    return llvm::divideCeilSigned(axes[dim].extent, getTile(dim));
  }
  /// The most tiles along the depth that one block takes.
  int64_t getTrips() const { return llvm::divideCeilSigned(countTiles(kDepth), tiling.splits); }
  int64_t countResultTiles() const {
    return axes[kBatch].extent * countTiles(kRow) * countTiles(kColumn);
  }
  /// The blocks of a cluster that share a factor's tiles. Their own tiles follow each other along
  /// the other factor's axis.
  int64_t countSharers(Dim dim) const {
    return dim != kBatch && tiling.multicasts[dim == kRow] ? kernel::kMulticastBlocks : 1;
  }
  int64_t countSharers() const { return countSharers(kRow) * countSharers(kColumn); }
  /// The same as `countTiles` and `countResultTiles`, if those of such a cluster count as one.
  int64_t countJointTiles(Dim dim) const {
    return llvm::divideCeilSigned(countTiles(dim), countSharers(dim));
  }
  int64_t countJointTiles() const {
    return axes[kBatch].extent * countJointTiles(kRow) * countJointTiles(kColumn);
  }
  int64_t countBandSums() const {
    return llvm::count_if(part.outputs, std::mem_fn(&Output::isBandSum));
  }
  /// The f32 in shared memory through which the warps of one team add those up.
  int64_t getBandSumsSize() const {
    return countBandSums() * tiling.rows / kernel::kGranule * tiling.columns;
  }
  int64_t getBlocks() const { return blocks; }
  /// Those of one team.
  int64_t getSumWarps() const { return tiling.rowWarps * tiling.columnWarps * tiling.depthWarps; }
  int64_t getCluster() const { return tiling.isCluster ? tiling.splits : 1; }
  /// Whether the blocks that share the depth hand their sums over through the `scratch`.
  bool splitsThroughMemory() const { return tiling.splits > getCluster(); }
  int64_t getWarps() const {
    return tiling.teams * getSumWarps() + (tiling.isBulk ? kernel::kWarpGroup : 0);
  }
  /// The factors that stay in shared memory for all steps.
  llvm::ArrayRef<Factor> getHeld() const { return chain ? chain->held : llvm::ArrayRef<Factor>(); }
  /// Whether bulk copies can bring all of them.
  bool hasHeldMatrices() const {
    return llvm::all_of(getHeld(), [](const Factor &held) { return held.matrices.has_value(); });
  }
  /// The `factors` that have tiles of their own, and the number of the right one among them.
  llvm::ArrayRef<Factor> getStreamed() const;
  size_t getRightSlot() const;
  int64_t countTiled() const { return std::ssize(getHeld()) + std::ssize(getStreamed()); }
  /// With those that are held.
  llvm::SmallVector<Factor *> getFactors();
  /// All that a chain computes for each row and each position along the depth.
  Nodes getTerms() const;
  /// The nodes that stand for the sums of the product and of its sibling.
  Nodes getSums() const {
    return chain && chain->sibling ? Nodes{sum, chain->sibling->sum} : Nodes{sum};
  }
  /// Makes it the product of the transposed factors. It must be no chain, and sum no bands.
  void swapSides();
  bool hasTotals() const { return softmax || (chain && chain->summand); }
  bool mayGoBack() const { return softmax && !std::isinf(softmax->ceiling); }
  bool dependsOn(NodeId id, Dim dim) const { return part.graph[id].dependsOn(axes[dim].variable); }
  /// The axes of the results, the contiguous one last.
  std::array<Dim, 2> getResultOrder() const {
    return {isTransposed ? kColumn : kRow, isTransposed ? kRow : kColumn};
  }
  /// Whether it has so much to reuse that a plan without tiles is not worth the time to make it.
  bool needsTiles() const;
  /// That of an inner product, of which each column of warps computes all.
  kernel::Tiling getInnerTiling(const Factor &held) const;

  /// Whether the factor's tiles are contiguous along its `kept` axis. AMD's units have no load that
  /// transposes narrow elements, so for them the threads that fill a tile do that.
  bool liesTransposed(const Factor &factor) const {
    return factor.isTransposed &&
           (factor.copied || !kernel::isAmdUnit(tiling.unit) || getElementBytes() >= 4);
  }
  kernel::SwizzledTile getLayout(const Factor &factor) const {
    int64_t kept = getTile(factor.kept), summed = getTile(factor.summed);
    return liesTransposed(factor) ? kernel::SwizzledTile{summed, kept, getElementBytes()}
                                  : kernel::SwizzledTile{kept, summed, getElementBytes()};
  }
  /// Under a direct tiling: the neighbouring rows or columns of a factor that a lane takes.
  int64_t getSideRun(const Factor &factor) const;
  /// And its neighbouring positions along the depth, which both factors must divide alike.
  int64_t getDepthRun() const;
  /// What it loads of a factor at once.
  int64_t getRun(const Factor &factor) const {
    return factor.isTransposed ? getSideRun(factor) : std::gcd(factor.vector, getDepthRun());
  }
  /// A factor that is computed waits in registers instead of in further stages.
  int64_t getStages(const Factor &factor) const {
    return factor.copied ? tiling.stages : std::min<int64_t>(tiling.stages, 2);
  }

  /// The sums of some rows on their way from the threads that added them to those that store them.
  /// A chain's maxima and totals follow them.
  struct Handover {
    int64_t rows, rowStride, columnStride, maxima, size;
  };
  Handover getHandover() const;
  /// The elements of the block's shared memory. It holds the factors, and then the handover.
  int64_t getSharedSize() const;
  /// With the arrays beside those, in which warps and the blocks of a cluster exchange their sums.
  int64_t getSharedBytes() const;
  /// Bulk copies bring small held factors one tile of the results ahead.
  int64_t getHeldStages() const;
  /// The held factors come first in it. These are the elements of the first `count` of them.
  int64_t getHeldSize(size_t count = kMostInnerProducts) const;
  /// Where the stages of a streamed factor start.
  int64_t getStagesStart(size_t number) const;

private:
  int64_t getFactorsSize() const { return getStagesStart(getStreamed().size()); }
};

/// Whether the stage sums products of two values.
bool isContraction(mlir::Operation *stage);

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_PRODUCTPLAN_H
