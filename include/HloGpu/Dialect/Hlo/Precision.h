#ifndef HLOGPU_DIALECT_HLO_PRECISION_H
#define HLOGPU_DIALECT_HLO_PRECISION_H

#include "mlir/IR/Operation.h"

namespace hlogpu::hlo {

/// On a dot or a convolution: a `DotAlgorithmAttr`. `hlo-expand` restates it in other ops.
constexpr llvm::StringLiteral kAlgorithmAttr = "algorithm";

/// On a math function: a `ResultAccuracy`. `hlo-expand` restates it in other ops.
constexpr llvm::StringLiteral kAccuracyAttr = "result_accuracy";

/// On a shard of a dot: the whole is large enough for TF32.
constexpr llvm::StringLiteral kLargeAttr = "hlogpu.large";

/// How near a math function's result must be to the exact one. In the IR it is a dictionary of
/// these fields.
struct ResultAccuracy {
  enum Mode : uint8_t { Default, Highest, Tolerance };

  /// From StableHLO's name, such as `HIGHEST`.
  static std::optional<Mode> getMode(llvm::StringRef name);
  /// What `op` asks for; nothing if its attribute is malformed.
  static std::optional<ResultAccuracy> of(mlir::Operation *op);
  mlir::Attribute toAttribute(mlir::MLIRContext *context) const;

  Mode mode = Default;
  /// An error within any of these is tolerated.
  double atol = 0, rtol = 0;
  int64_t ulps = 0;
};

/// Whether a dot or a convolution of that many multiplications may round f32 factors to TF32. Large
/// ones may, unless they ask for the highest precision or have an algorithm.
bool mayUseTf32(mlir::Operation *contraction, double products);

} // namespace hlogpu::hlo

#endif // HLOGPU_DIALECT_HLO_PRECISION_H
