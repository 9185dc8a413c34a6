// Starts a kernel's first loads of its weights before it waits for its other inputs. This works on
// the finished kernel, so it serves any schedule.
//
// The loads go to where the kernel wants them. A prefetch into the cache would be simpler, but an
// SM reads the cache of an H200 hardly faster than its memory, and so the prefetch only adds work.

#include "EarlyLoads.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace hlogpu;

namespace {

class Hoister {
public:
  Hoister(ArrayRef<Value> ready, int64_t bytes, function_ref<void(OpBuilder &)> wait)
      : ready(ready), bytes(bytes), wait(wait) {}

  void run(Block &block, int64_t used = 0);

  bool hasMoved = false;

private:
  /// The bytes of registers that the op fills from a ready buffer, if that is all it does.
  std::optional<int64_t> getLoaded(Operation *op) const;
  bool isEarly(Value value) const;
  /// Moves an op, and what it is computed from, ahead of `place`.
  void move(Operation *op, Operation *&place);

  ArrayRef<Value> ready;
  int64_t bytes;
  function_ref<void(OpBuilder &)> wait;
  /// The ops that could stand before the wait.
  DenseSet<Operation *> early;
};

} // namespace

std::optional<int64_t> Hoister::getLoaded(Operation *op) const {
  if (!isa<memref::LoadOp, vector::LoadOp, kernel::CopyOp>(op) ||
      !llvm::is_contained(ready, op->getOperand(0)))
    return std::nullopt;
  if (isa<kernel::CopyOp>(op))
    return 0;
  return DataLayout().getTypeSize(op->getResult(0).getType());
}

bool Hoister::isEarly(Value value) const {
  return isa<BlockArgument>(value) || early.contains(value.getDefiningOp());
}

void Hoister::move(Operation *op, Operation *&place) {
  if (op->getBlock() != place->getBlock() || op->isBeforeInBlock(place))
    return;
  for (Value operand : op->getOperands())
    if (Operation *source = operand.getDefiningOp())
      move(source, place);
  if (op == place)
    place = op->getNextNode();
  else
    op->moveBefore(place);
}

void Hoister::run(Block &block, int64_t used) {
  Operation *place = &block.front();
  // A copy must not pass any other use of shared memory.
  bool mayCopy = true, isUntouched = true;
  for (Operation *next = place, *op = nullptr; (op = next) != &block.back();) {
    next = op->getNextNode();
    bool isKnown = llvm::all_of(op->getOperands(), [&](Value operand) { return isEarly(operand); });
    std::optional<int64_t> loaded = getLoaded(op);
    // The registers of a matrix step are free again only after it.
    if (isa<kernel::WarpMmaOp>(op) || (loaded && used + *loaded > bytes))
      break;
    if (loaded && isKnown && (mayCopy || *loaded)) {
      used += *loaded;
      hasMoved = true;
      early.insert(op);
      move(op, place);
    } else if (isPure(op) && !op->getNumRegions()) {
      if (isKnown)
        early.insert(op);
    } else if (auto parts = dyn_cast<scf::IfOp>(op);
               parts && isKnown && isUntouched && next == &block.back()) {
      if (!parts.elseBlock()) {
        OpBuilder b(op);
        scf::IfOp::ensureTerminator(parts.getElseRegion(), b, op->getLoc());
      }
      for (Region &part : op->getRegions())
        run(part.front(), used);
      return;
    } else {
      isUntouched = false;
      mayCopy &= isa<kernel::CopyOp, kernel::CommitOp>(op) ||
                 (isa<memref::LoadOp, vector::LoadOp>(op) &&
                  !gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(
                      cast<MemRefType>(op->getOperand(0).getType())));
    }
  }
  OpBuilder b(place);
  wait(b);
}

bool hlogpu::loadEarly(Block &body, ArrayRef<Value> ready, int64_t bytes,
                       function_ref<void(OpBuilder &)> wait) {
  Hoister hoister(ready, bytes, wait);
  hoister.run(body);
  return hoister.hasMoved;
}
