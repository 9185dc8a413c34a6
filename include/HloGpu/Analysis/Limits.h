#ifndef HLOGPU_ANALYSIS_LIMITS_H
#define HLOGPU_ANALYSIS_LIMITS_H

#include "HloGpu/Analysis/KernelPlan.h"

namespace hlogpu {

/// `value`, with the knowledge that any other would do where `condition` is false. It is a select
/// between equal operands, so whatever does not know of it is right too.
NodeId getLiveValue(ScalarGraph &graph, NodeId condition, NodeId value, mlir::Location loc);
bool isLiveValue(const Node &node);

/// Position `p` of an axis needs no work unless `(p / stride) mod period < size`. For the flat
/// order of `f32[64,<=100,8]`, the stride is 8 and the period is 100.
struct Limit {
  /// An integer that each thread can compute at the start, and that all get alike.
  NodeId size;
  /// The node that compares a position with it.
  NodeId condition;
  int64_t stride = 1;
  /// 0 if the dimension is the axis's major one, so that all work comes first.
  int64_t period = 0;
};

/// The limits past which a part stores nothing that matters and adds nothing to a reduction.
/// Whoever skips work must still visit the axis's first tile, where its totals are stored.
std::array<llvm::SmallVector<Limit, 1>, 2> findLimits(const Part &part);

inline bool hasLimits(const Part &part) {
  return llvm::any_of(findLimits(part), [](const auto &limits) { return !limits.empty(); });
}

/// As many blocks as may find only padding before their launches cost more than a few microseconds.
inline int64_t getMostIdleBlocks(const TargetInfo &target) {
  constexpr int64_t kPerSm = 64;
  return kPerSm * target.sms;
}

} // namespace hlogpu

#endif // HLOGPU_ANALYSIS_LIMITS_H
