// Which ops of a StableHLO module HloGpu takes from the compiler that hosts it. The ops need not be
// registered, so they are told apart by name.

#ifndef HLOGPU_LIB_CONVERSION_STABLEHLOTOHLO_CLAIMS_H
#define HLOGPU_LIB_CONVERSION_STABLEHLOTOHLO_CLAIMS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace hlogpu {

/// Whether `convertStableHloToHlo` has an hlo op for this one.
bool hasHloForm(mlir::Operation *op);

/// Whether the op has one of these names after its dialect's.
inline bool isNamed(mlir::Operation *op, llvm::ArrayRef<llvm::StringRef> names) {
  return llvm::is_contained(names, op->getName().stripDialect());
}

inline bool movesDataBetweenDevices(mlir::Operation *op) {
  return op && isNamed(op, {"all_gather", "all_reduce", "all_to_all", "collective_broadcast",
                            "collective_permute", "reduce_scatter"});
}

/// Whether it is a tensor of numbers with a static shape.
bool isPlainArray(mlir::Type type);

/// The key in the name `hlogpu_KEY_...` of a function that is marked as ours; empty for any other.
llvm::StringRef getMark(mlir::func::FuncOp function);

class Claims {
public:
  /// What an op holds: itself, its regions and the functions that they name.
  struct Contents {
    /// Why the first op that must stay with the host does so; null if there is none.
    mlir::StringAttr obstacle;
    /// Whether there is a region that runs once for each device.
    bool hasManual = false;
    bool isRecursive = false;
    llvm::SmallSetVector<llvm::StringRef, 1> marks;
    llvm::SmallSetVector<mlir::func::FuncOp, 2> callees;
    /// With all calls inlined, and without constants.
    double ops = 0;
  };

  explicit Claims(mlir::ModuleOp module);

  Contents get(mlir::Operation *op);
  /// Null unless `op` is a call.
  mlir::func::FuncOp getCallee(mlir::Operation *op) const;

  mlir::SymbolTable symbols;

private:
  Contents getOfFunction(mlir::func::FuncOp function);
  /// Why the op itself stays with the host; empty if it need not.
  std::string findObstacle(mlir::Operation *op) const;
  bool takesFactorization(mlir::Operation *op, llvm::StringRef name) const;

  llvm::StringRef platform;
  bool hasSeveralDevices = false;
  llvm::DenseMap<mlir::Operation *, Contents> functions;
};

} // namespace hlogpu

#endif // HLOGPU_LIB_CONVERSION_STABLEHLOTOHLO_CLAIMS_H
