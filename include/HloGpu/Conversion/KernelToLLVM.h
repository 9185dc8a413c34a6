#ifndef HLOGPU_CONVERSION_KERNELTOLLVM_H
#define HLOGPU_CONVERSION_KERNELTOLLVM_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace hlogpu {

/// Adds what only one target knows: patterns for the `gpu` ops and for math beyond LLVM's
/// intrinsics, address spaces, and its own legal dialects.
using ConfigureTarget = llvm::function_ref<void(
    mlir::LLVMTypeConverter &, mlir::RewritePatternSet &, mlir::ConversionTarget &)>;

/// Converts every function in `kernels` to the LLVM dialect, with a bare pointer for each memref
/// and `index` as wide as the function's `kernel.index_bits`. Atomics and fences get
/// `deviceScope`, the LLVM sync scope that spans all blocks.
mlir::LogicalResult convertKernelsToLLVM(mlir::gpu::GPUModuleOp kernels,
                                         llvm::StringRef deviceScope, ConfigureTarget configure);

/// Lowers `kernel.signal`, `kernel.await` and the atomic updates that LLVM lacks.
void populateAtomicsToLLVMPatterns(const mlir::LLVMTypeConverter &converter,
                                   mlir::RewritePatternSet &patterns);

/// Reads the `pointer` that is argument `number`, an i64, of the running `kernel`.
using ReadArgument = mlir::Value (*)(mlir::ImplicitLocOpBuilder &b, mlir::Type pointer,
                                     mlir::Value number, llvm::StringRef kernel);

/// Lowers `kernel.lookup` and `kernel.pick`. With `read`, a pick that `numberPickedArguments` has
/// prepared becomes a load; any other becomes a switch.
void populatePicksToLLVMPatterns(const mlir::LLVMTypeConverter &converter,
                                 mlir::RewritePatternSet &patterns, ReadArgument read = nullptr);
void numberPickedArguments(mlir::gpu::GPUModuleOp kernels);

/// Makes a compare-and-swap loop of each atomic update that `filter` accepts.
void populateAtomicLoopPatterns(mlir::RewritePatternSet &patterns,
                                bool (*filter)(mlir::memref::AtomicRMWOp));

/// Makes the f32 instructions of every function in `kernels` flush subnormals.
void setFlushToZero(mlir::gpu::GPUModuleOp kernels);

} // namespace hlogpu

#endif // HLOGPU_CONVERSION_KERNELTOLLVM_H
