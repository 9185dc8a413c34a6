// The part of the way from the gpu level to the LLVM dialect that all targets share.

#include "HloGpu/Conversion/KernelToLLVM.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Conversion/ArithCommon/AttrToLLVMConverter.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMInterface.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/VectorPattern.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// A lost `nsw` costs a sign extension and a 64-bit addition for each access, where a constant
/// offset would have gone into the instruction.
void markIndicesNoWrap(Operation *function) {
  function->walk([](arith::ArithIntegerOverflowFlagsInterface op) {
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp>(op) ||
        !getElementTypeOrSelf(op->getResult(0)).isIndex())
      return;
    auto flags = op.getOverflowAttr().getValue() | arith::IntegerOverflowFlags::nsw;
    op->setAttr(op.getIntegerOverflowAttrName(),
                arith::IntegerOverflowFlagsAttr::get(op->getContext(), flags));
  });
}

template <typename From, typename To>
using OneToOne = VectorConvertToLLVMPattern<From, To, arith::AttrConvertFastMathToLLVM>;

/// These have one right answer, which LLVM gives in line. They outrank a device library's
/// functions, which work on scalars only and, like libdevice's square root, may be approximate.
void populateExactMathPatterns(const LLVMTypeConverter &converter, RewritePatternSet &patterns) {
  patterns.add<OneToOne<math::AbsFOp, LLVM::FAbsOp>, OneToOne<math::CeilOp, LLVM::FCeilOp>,
               OneToOne<math::CopySignOp, LLVM::CopySignOp>,
               VectorConvertToLLVMPattern<math::CtPopOp, LLVM::CtPopOp>,
               OneToOne<math::FloorOp, LLVM::FFloorOp>, OneToOne<math::FmaOp, LLVM::FMAOp>,
               OneToOne<math::RoundEvenOp, LLVM::RoundEvenOp>, OneToOne<math::SqrtOp, LLVM::SqrtOp>,
               OneToOne<math::TruncOp, LLVM::FTruncOp>, OneToOne<arith::MaxNumFOp, LLVM::MaxNumOp>,
               OneToOne<arith::MinNumFOp, LLVM::MinNumOp>>(converter,
                                                           /*benefit=*/3);
}

/// Another compiler's scalar ops bring their own lowering.
void populateForeignPatterns(ArrayRef<Operation *> functions, ConversionTarget &target,
                             LLVMTypeConverter &converter, RewritePatternSet &patterns) {
  llvm::SmallSetVector<Dialect *, 8> dialects;
  for (Operation *function : functions)
    function->walk([&](Operation *op) { dialects.insert(op->getDialect()); });
  constexpr std::array<StringLiteral, 10> kOwn{"arith", "cf",     "func", "gpu", "llvm",
                                               "math",  "memref", "nvvm", "ub",  "vector"};
  for (Dialect *dialect : dialects)
    if (auto *lowering = dyn_cast_if_present<ConvertToLLVMPatternInterface>(dialect);
        lowering && !llvm::is_contained(kOwn, dialect->getNamespace()))
      lowering->populateConvertToLLVMConversionPatterns(target, converter, patterns);
}

LogicalResult convertFunctions(ArrayRef<Operation *> functions, unsigned indexBits,
                               ConfigureTarget configure) {
  MLIRContext *context = functions.front()->getContext();
  LowerToLLVMOptions options(context);
  options.useBarePtrCallConv = true;
  options.overrideIndexBitwidth(indexBits);
  LLVMTypeConverter converter(context, options);
  LLVMConversionTarget target(*context);
  RewritePatternSet patterns(context);
  configure(converter, patterns, target);

  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
  populateSCFToControlFlowConversionPatterns(patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  populateExactMathPatterns(converter, patterns);
  populateAtomicsToLLVMPatterns(converter, patterns);
  populateForeignPatterns(functions, target, converter, patterns);
  return applyFullConversion(functions, target, std::move(patterns));
}

/// Upstream's atomics order all memory for the whole system. Ours only have to be atomic within
/// the device: `kernel.signal` brings its own fences.
void relaxAtomics(Operation *root, StringRef deviceScope) {
  auto setScope = [&](auto op) {
    if (!deviceScope.empty())
      op.setSyncscope(deviceScope);
  };
  root->walk([&](Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](LLVM::AtomicRMWOp update) {
          update.setOrdering(LLVM::AtomicOrdering::monotonic);
          setScope(update);
        })
        .Case([&](LLVM::LoadOp load) {
          if (load.getOrdering() != LLVM::AtomicOrdering::not_atomic)
            setScope(load);
        })
        .Case([&](LLVM::FenceOp fence) {
          if (!fence.getSyncscope())
            setScope(fence);
        })
        .Case<LLVM::AtomicCmpXchgOp>(setScope);
  });
}

} // namespace

LogicalResult hlogpu::convertKernelsToLLVM(gpu::GPUModuleOp kernels, StringRef deviceScope,
                                           ConfigureTarget configure) {
  numberPickedArguments(kernels);
  SmallVector<Operation *> narrow, wide;
  for (auto function : kernels.getOps<FunctionOpInterface>()) {
    auto bits = dyn_cast_or_null<IntegerAttr>(function->removeAttr(kernel::kIndexBitsAttr));
    bool isNarrow = bits && bits.getValue() == 32;
    if (isNarrow)
      markIndicesNoWrap(function);
    (isNarrow ? narrow : wide).push_back(function);
  }
  if ((!narrow.empty() && failed(convertFunctions(narrow, 32, configure))) ||
      (!wide.empty() && failed(convertFunctions(wide, 64, configure))))
    return failure();

  relaxAtomics(kernels, deviceScope);
  // Shared memory is accessed as widely as any other.
  for (auto global : kernels.getOps<LLVM::GlobalOp>())
    global.setAlignment(std::max<uint64_t>(global.getAlignment().value_or(0), 16));
  return success();
}

void hlogpu::setFlushToZero(gpu::GPUModuleOp kernels) {
  for (auto function : kernels.getOps<LLVM::LLVMFuncOp>())
    if (!function.isExternal())
      function.setDenormalFpMathF32("preserve-sign,preserve-sign");
}
