#ifndef HLOGPU_ANALYSIS_PRODUCTPLAN_H
#define HLOGPU_ANALYSIS_PRODUCTPLAN_H

#include "HloGpu/Analysis/Limits.h"
#include "HloGpu/Dialect/Kernel/Tiles.h"

namespace hlogpu {

/// The axes of a product. It sums along the depth. In an attention, the rows are the queries, the
/// depth runs over the keys, and each score is a sum along the features.
enum Dim : uint8_t { kBatch, kRow, kColumn, kDepth, kFeature };
template <typename T>
using PerDim = std::array<T, kFeature + 1>;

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
constexpr int64_t kProducerRegisters = 40;

/// The exponential of this, and of anything lower, is 0 in f32.
constexpr double kExpUnderflow = -104;

/// Weights `exp(score - maximum)`, which are never stored. The maximum is that of the keys so far,
/// and the sums are scaled down whenever it rises.
struct Softmax {
  Factor queries;
  /// The sum along the features, and the score that the program makes of it.
  NodeId product, logit;
  /// Where it is false, a key takes no part at all, like those past a bounded dimension.
  std::optional<NodeId> live = {};
  /// The logit in f32, and -inf past the keys. The maximum is taken of the `candidate`.
  NodeId score = 0, candidate = 0;
  /// The nodes that stand for a row's maximum and for the sum of its weights.
  Nodes maxima = {}, totals = {};
  /// Whether the weights are divided by that sum.
  bool isNormalized = false;

  /// For one row, as i32: the masks leave the keys from `first` to before `end`, and those from
  /// `innerFirst` to before `innerEnd` give each of the `tests` its outcome.
  NodeId first = 0, end = 0, innerFirst = 0, innerEnd = 0;
  llvm::SmallVector<std::pair<NodeId, bool>> tests = {};
  /// The highest score outside the first range. Unless it is -inf, only a row's maximum can show
  /// that those keys weigh nothing, and a block whose rows do not all show it goes back for them.
  double ceiling = -INFINITY;
  /// About the share of all scores that lie in the first range.
  double density = 1;
  double instructions = 0;

  bool mayGoBack() const { return !std::isinf(ceiling); }
};

/// A kernel around one matrix product, or around the two of an attention.
struct ProductPlan {
  /// Has the graph of all values, and the outputs. Its axes are the rows and the columns.
  Part part;
  PerDim<Axis> axes;
  /// The type of all factors.
  mlir::Type element;
  bool mayUseTf32 = false;
  /// The factors of which each step along the depth takes a new tile. Those of an attention are the
  /// keys and the values.
  std::array<Factor, 2> factors;
  std::optional<Softmax> softmax;
  /// Stands for the sum in the outputs.
  NodeId sum = 0;
  /// Whether the outputs are contiguous along the rows.
  bool isTransposed = false;
  /// The run-time sizes at which it may stop. Those along the depth have no period.
  PerDim<llvm::SmallVector<Limit, 1>> limits;
  /// For one element of the outputs.
  double instructions = 0;
  /// What it reads and writes of its arguments.
  double bytes = 0;

  kernel::Tiling tiling;
  /// If there are fewer than tiles of the results, they take several in turn.
  int64_t blocks = 0;
  /// With bulk copies: the blocks on one SM, and the registers of a thread with sums. That
  /// is 0 if an equal share is enough.
  int64_t residentBlocks = 0, sumRegisters = 0;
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
  int64_t getBlocks() const { return blocks; }
  int64_t getSumWarps() const { return tiling.rowWarps * tiling.columnWarps; }
  int64_t getWarps() const { return getSumWarps() + (tiling.isBulk ? kernel::kWarpGroup : 0); }
  int64_t countFactors() const { return softmax ? 3 : 2; }
  /// With an attention's queries.
  llvm::SmallVector<Factor *, 3> getFactors();
  bool dependsOn(NodeId id, Dim dim) const { return part.graph[id].dependsOn(axes[dim].variable); }
  /// The axes of the results, the contiguous one last.
  std::array<Dim, 2> getResultOrder() const {
    return {isTransposed ? kColumn : kRow, isTransposed ? kRow : kColumn};
  }
  /// Whether it has so much to reuse that a plan without tiles is not worth the time to make it.
  bool needsTiles() const;
  /// That of the product of queries and keys, of which each column of warps computes all.
  kernel::Tiling getScoreTiling() const;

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
  /// A factor that is computed waits in registers instead of in further stages.
  int64_t getStages(const Factor &factor) const {
    return factor.copied ? tiling.stages : std::min<int64_t>(tiling.stages, 2);
  }

  /// The sums of some rows on their way from the threads that added them to those that store them.
  /// An attention's maxima and totals follow them.
  struct Handover {
    int64_t rows, rowStride, columnStride, maxima, size;
  };
  Handover getHandover() const;
  /// The elements of the block's shared memory. It holds the factors, and then the handover.
  int64_t getSharedSize() const;
  /// The queries come first in it.
  int64_t getQueriesSize() const { return softmax ? getLayout(softmax->queries).getSize() : 0; }

private:
  int64_t getFactorsSize() const;
};

/// Whether the stage sums products of two values.
bool isContraction(mlir::Operation *stage);

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_PRODUCTPLAN_H
