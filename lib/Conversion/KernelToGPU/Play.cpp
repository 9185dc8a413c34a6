#include "Play.h"

#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace hlogpu;

Value Window::locate(BlockBuilder &b, Value index) const {
  if (!isSwizzled)
    return offset ? b.join(offset, 1, index) : index;
  int64_t line = kLineBytes * 8 / getElementTypeOrSelf(memref).getIntOrFloatBitWidth();
  auto flip = [&](Value x, Value y) { return b.createOrFold<arith::XOrIOp>(x, y); };
  // Each bit of an index flips its own bits, so a constant can stay a part of the address.
  if (auto sum = index.getDefiningOp<arith::AddIOp>(); sum && sum->hasAttr(kernel::kDisjointAttr))
    if (std::optional<int64_t> rest = getConstantIntValue(locate(b, sum.getRhs()))) {
      int64_t flipped = *rest & 3 * line / 4;
      return b.join(flip(locate(b, sum.getLhs()), b.index(flipped)), 1, b.index(*rest - flipped));
    }
  // Bit 1 becomes the parity of all of the line's six lowest bits, and bit 0 that of the even ones.
  Value even = b.div(index, line);
  even = flip(even, flip(b.div(even, 4), b.div(even, 16)));
  Value piece = b.rem(flip(even, b.join(even, 2, b.index(0))), 4);
  return flip(index, b.join(piece, line / 4, b.index(0)));
}

bool hlogpu::hasMatrixStep(gpu::GPUFuncOp kernel) {
  auto look = [](Operation *op) {
    return isa<kernel::MmaOp, kernel::WarpMmaOp>(op) ? WalkResult::interrupt()
                                                     : WalkResult::advance();
  };
  return kernel.walk(look).wasInterrupted();
}

void hlogpu::playThread(BlockBuilder &b, gpu::GPUFuncOp kernel, ArrayRef<Window> windows,
                        Value number, int64_t threads) {
  Value block = b.div(number, threads), thread = b.rem(number, threads);
  IRMapping mapping;
  for (auto [argument, window] : llvm::zip_equal(kernel.front().getArguments(), windows))
    mapping.map(argument, window.memref);
  for (Operation &op : kernel.front().without_terminator())
    b.clone(op, mapping);
  OpBuilder::InsertionGuard restore(b);
  // Every access names its index right after its buffer.
  for (auto [argument, window] : llvm::zip_equal(kernel.front().getArguments(), windows))
    for (OpOperand &use : argument.getUses())
      if (Operation *access = mapping.lookup(use.getOwner()); window.offset || window.isSwizzled) {
        OpOperand &index = access->getOpOperand(use.getOperandNumber() + 1);
        b.setInsertionPoint(access);
        index.set(window.locate(b, index.get()));
      }
  kernel.walk([&](Operation *op) {
    if (isa<gpu::BlockIdOp, gpu::ThreadIdOp>(op))
      mapping.lookup(op->getResult(0)).replaceAllUsesWith(isa<gpu::BlockIdOp>(op) ? block : thread);
  });
}

void Hazards::order(ArrayRef<unsigned> reads, ArrayRef<unsigned> writes,
                    function_ref<void()> meet) {
  if (llvm::any_of(reads, [&](unsigned buffer) { return written.contains(buffer); }) ||
      llvm::any_of(writes, [&](unsigned buffer) {
        return read.contains(buffer) || written.contains(buffer);
      }))
    meet();
  read.insert_range(reads);
  written.insert_range(writes);
}

StringRef hlogpu::getLoopName(Location loc) {
  auto name = loc->findInstanceOf<NameLoc>();
  return name ? name.getName().strref() : "loop";
}

void hlogpu::dropPlayedKernels(ModuleOp program, function_ref<void()> rewrite) {
  auto listLaunched = [&] {
    SymbolTableCollection symbols;
    llvm::SetVector<Operation *> kernels;
    program.walk([&](kernel::LaunchOp launch) {
      kernels.insert(symbols.lookupNearestSymbolFrom(launch, launch.getKernel()));
    });
    return kernels;
  };
  llvm::SetVector<Operation *> unused = listLaunched();
  rewrite();
  unused.set_subtract(listLaunched());
  for (Operation *kernel : unused)
    kernel->erase();
}
